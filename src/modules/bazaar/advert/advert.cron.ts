import { type BatchResult, CronAction, CronController, type CronRun } from '../../../core/index.js';
import { ExpiryNoticeManager } from '../expiry-notice.manager.js';
import { AdvertPriceManager, type Recount } from './advert-price.manager.js';

@CronController('bazaar/advert')
export class AdvertCron {
  constructor(
    private readonly prices: AdvertPriceManager,
    private readonly notices: ExpiryNoticeManager,
  ) {}

  @CronAction('recount-prices', { schedule: '*/10 * * * *', description: "Recounts adverts' prices in CZK." })
  recountPrices({ signal }: CronRun): Promise<Recount> {
    return this.prices.recountPrices(signal);
  }

  @CronAction('notify-expiring', { schedule: '5 * * * *', description: 'Mails the sellers of adverts that end soon.' })
  notifyExpiring({ signal }: CronRun): Promise<BatchResult> {
    return this.notices.notifySellers(signal);
  }
}
