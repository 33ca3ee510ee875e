import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Injectable } from '@nestjs/common';
import { DateTime } from 'luxon';
import { Clock } from '../../core/index.js';
import { BackendSettings } from '../../settings/backend.settings.js';
import { AdvertManager } from './advert/advert.manager.js';
import { CompanyManager } from './company/company.manager.js';
import { SellerManager } from './seller/seller.manager.js';

const RATES_FILE = 'sample-rates.txt';

/** Made-up rates. */
const RATES = `země|měna|množství|kód|kurz
EMU|euro|1|EUR|25,000
Japonsko|jen|100|JPY|15,500
USA|dolar|1|USD|22,250
Velká Británie|libra|1|GBP|29,125
`;

export function bazaarDemoSettings(dataDir: string): Record<string, string> {
  return { BAZAAR_RATES_URL: join(dataDir, RATES_FILE) };
}

@Injectable()
export class BazaarSampleData {
  constructor(
    private readonly adverts: AdvertManager,
    private readonly sellers: SellerManager,
    private readonly companies: CompanyManager,
    private readonly clock: Clock,
    private readonly settings: BackendSettings,
  ) {}

  /** The rates wait in a file, so the foreign adverts have no price until `rate/update` has run. */
  async load(): Promise<void> {
    // Old enough for a real list to take their place, and too new for an alarm.
    const date = DateTime.fromJSDate(this.clock.now()).minus({ days: 6 }).toFormat('dd.MM.yyyy');
    await writeFile(join(this.settings.DATA_DIR, RATES_FILE), `${date} #1\n${RATES}`);

    const { id: sellerId } = await this.sellers.create({ name: 'Ukázkové starožitnosti', email: 'antik@example.com' });
    await this.adverts.create({ title: 'Kapesní hodinky', amount: '100', currency: 'EUR', sellerId });
    await this.adverts.create({ title: 'Cestovní budík', amount: '1000', currency: 'JPY' });
    await this.adverts.create({
      title: 'Pendlovky',
      amount: '4500',
      currency: 'CZK',
      sellerId,
      expiresAt: this.inDays(2),
    });

    await this.companies.create({
      name: 'Vzorové hodinářství s.r.o.',
      email: 'hodinar@example.com',
      expiresAt: this.inDays(7),
    });
    await this.companies.create({
      name: 'Smyšlená zvonárna a.s.',
      email: 'zvony@example.com',
      expiresAt: this.inDays(200),
    });
  }

  private inDays(days: number): string {
    return DateTime.fromJSDate(this.clock.now()).plus({ days }).toISO()!;
  }
}
