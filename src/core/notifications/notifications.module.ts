import { Global, Module } from '@nestjs/common';
import { NotificationStore } from './notification.store.js';
import { Notifications } from './notifications.js';
import { Webhook } from './webhook.js';

const providers = [NotificationStore, Notifications, Webhook];

@Global()
@Module({ providers, exports: providers })
export class NotificationsModule {}
