import { Injectable, type Type } from '@nestjs/common';
import { DateTime } from 'luxon';
import { Between, type FindOptionsWhere, IsNull, Not, Raw } from 'typeorm';
import { type BatchResult, Batches, Clock, UnitOfWork } from '../../core/index.js';
import { BackendSettings } from '../../settings/backend.settings.js';
import { type Mail, Mailer } from '../shared/index.js';
import { Advert } from './advert/advert.entity.js';
import { BazaarSettings } from './bazaar.settings.js';
import { Company } from './company/company.entity.js';
import { SellerManager } from './seller/seller.manager.js';

interface Expiring {
  id: number;
  expiresAt: Date;
  notifiedExpiry: Date | null;
}

interface Notice<Item> {
  queue: string;
  entity: Type<Item>;
  where?: FindOptionsWhere<Item>;
  daysAhead: number;
  compose(item: Item, end: string): Mail | Promise<Mail>;
}

const NOT_NOTIFIED = Raw((notifiedExpiry) => `NOT ${notifiedExpiry} <=> expires_at`);

/** Sends one mail for each expiry date, and so a new one after a renewal. */
@Injectable()
export class ExpiryNoticeManager {
  constructor(
    private readonly batches: Batches,
    private readonly unitOfWork: UnitOfWork,
    private readonly clock: Clock,
    private readonly mailer: Mailer,
    private readonly sellers: SellerManager,
    private readonly settings: BazaarSettings,
    private readonly backend: BackendSettings,
  ) {}

  notifySellers(signal: AbortSignal): Promise<BatchResult> {
    return this.notify(signal, {
      queue: 'bazaar.advert.notify-expiring',
      entity: Advert,
      where: { sellerId: Not(IsNull()) },
      daysAhead: this.settings.BAZAAR_ADVERT_NOTICE_DAYS,
      compose: async ({ title, sellerId }, end) => ({
        to: (await this.sellers.get(sellerId!)).email,
        subject: `Váš inzerát brzy skončí: ${title}`,
        text: `Dobrý den,\n\nváš inzerát „${title}“ skončí ${end}. Má-li v bazaru zůstat, prodlužte ho prosím.\n`,
      }),
    });
  }

  notifyCompanies(signal: AbortSignal): Promise<BatchResult> {
    return this.notify(signal, {
      queue: 'bazaar.company.notify-expiring',
      entity: Company,
      daysAhead: this.settings.BAZAAR_COMPANY_NOTICE_DAYS,
      compose: ({ name, email }, end) => ({
        to: email,
        subject: `Váš zápis v katalogu brzy skončí: ${name}`,
        text: `Dobrý den,\n\nzápis firmy ${name} skončí ${end}. Má-li v katalogu zůstat, prodlužte ho prosím.\n`,
      }),
    });
  }

  private notify<Item extends Expiring>(signal: AbortSignal, notice: Notice<Item>): Promise<BatchResult> {
    const now = this.clock.now();
    const horizon = DateTime.fromJSDate(now).plus({ days: notice.daysAhead }).toJSDate();
    const due = { ...notice.where, expiresAt: Between(now, horizon), notifiedExpiry: NOT_NOTIFIED };
    return this.batches.process<Item>({
      queue: notice.queue,
      size: this.settings.BAZAAR_BATCH_SIZE,
      select: ({ notParked, take }) =>
        this.unitOfWork.find<Expiring>(notice.entity, { where: { ...due, id: notParked }, take }) as Promise<Item[]>,
      handle: async (item) => {
        const mail = await notice.compose(item, this.format(item.expiresAt));
        const key = `${notice.queue}:${item.id}:${item.expiresAt.toISOString()}`;
        await this.mailer.send({ ...mail, key }, signal);
        item.notifiedExpiry = item.expiresAt;
      },
      dismiss: (item) => (item.notifiedExpiry = item.expiresAt),
      restore: (item) => (item.notifiedExpiry = null),
    });
  }

  private format(time: Date): string {
    return DateTime.fromJSDate(time, { zone: this.backend.TIME_ZONE })
      .setLocale('cs')
      .toFormat('d. MMMM y, H:mm (ZZZZ)');
  }
}
