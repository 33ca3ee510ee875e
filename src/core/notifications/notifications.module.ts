import { Module } from '@nestjs/common';
import { DatabaseModule } from '../database/database.module.js';
import { RuntimeModule } from '../runtime/runtime.module.js';
import { NotificationStore } from './notification.store.js';
import { Webhook } from './webhook.js';

const shared = [NotificationStore];

@Module({ imports: [RuntimeModule, DatabaseModule], providers: [...shared, Webhook], exports: shared })
export class NotificationsModule {}
