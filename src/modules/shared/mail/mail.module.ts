import { Module } from '@nestjs/common';
import { provideSettings } from '../../../settings/read-settings.js';
import { StandingAlarms } from '../standing-alarms.service.js';
import { JobMailer } from './job-mailer.service.js';
import { MailSettings } from './mail.settings.js';
import { Mailer } from './mailer.service.js';

@Module({
  providers: [provideSettings(MailSettings), JobMailer, Mailer, StandingAlarms],
  exports: [JobMailer, Mailer],
})
export class MailModule {}
