import { type BatchResult, CronAction, CronController, type CronRun } from '../../../core/index.js';
import { ExpiryNoticeManager } from '../expiry-notice.manager.js';

@CronController('bazaar/company')
export class CompanyCron {
  constructor(private readonly notices: ExpiryNoticeManager) {}

  @CronAction('notify-expiring', { schedule: '15 * * * *', description: 'Mails companies whose listing ends soon.' })
  notifyExpiring({ signal }: CronRun): Promise<BatchResult> {
    return this.notices.notifyCompanies(signal);
  }
}
