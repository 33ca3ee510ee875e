import { IsInt } from 'class-validator';
import { Job } from '../../../core/index.js';
import { MAIL_JOB } from '../../shared/index.js';

/** Carries no key: a job's parameters are stored and shown. */
@Job('system.mail-activation', { ...MAIL_JOB, dedupe: true })
export class MailActivation {
  @IsInt()
  accountId!: number;
}
