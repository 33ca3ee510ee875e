import { IsString } from 'class-validator';
import { Job } from '../../../core/index.js';

@Job('mail.report-waiting', { dedupe: true })
export class ReportWaitingMail {
  @IsString()
  reason!: string;
}
