import { Global, Module } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { NotificationStore } from './notification.store.js';
import { Notifications } from './notifications.js';
import { Webhook } from './webhook.js';

const providers = [NotificationStore, Notifications, Webhook];

@Global()
@Module({ imports: [DiscoveryModule], providers, exports: providers })
export class NotificationsModule {}
