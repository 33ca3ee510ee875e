import { IsInt } from 'class-validator';
import { Job } from '../../../core/index.js';
import { MAIL_JOB } from '../../shared/index.js';

@Job('payment.mail-invoice', MAIL_JOB)
export class MailInvoice {
  @IsInt()
  invoiceId!: number;
}
