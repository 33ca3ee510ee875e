import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Repository } from 'typeorm';
import { Handles, type JobRun } from '../../../core/index.js';
import { JobMailer } from '../../shared/index.js';
import { SystemSettings } from '../system.settings.js';
import { Account } from './account.entity.js';
import { MailActivation } from './mail-activation.job.js';

@Injectable()
export class ActivationMailer {
  constructor(
    @InjectRepository(Account) private readonly accounts: Repository<Account>,
    private readonly mailer: JobMailer,
    private readonly settings: SystemSettings,
  ) {}

  @Handles(MailActivation)
  async send({ accountId }: MailActivation, run: JobRun): Promise<void> {
    const account = await this.accounts.findOneBy({ id: accountId });
    // It may have been activated, cancelled or removed while the job waited.
    if (!account?.activationKey) return;

    const mail = {
      key: `activation:${account.activationKey}`,
      to: account.email,
      subject: 'Aktivace účtu',
      text: `Dobrý den,\n\n${this.instruction(account.activationKey)}\n\nPokud jste o účet nežádali, nic nedělejte.\n`,
    };
    await this.mailer.send(mail, run);
  }

  private instruction(key: string): string {
    if (!this.settings.SYSTEM_ACTIVATION_URL) return `svůj účet aktivujete tímto klíčem:\n${key}`;
    const link = new URL(this.settings.SYSTEM_ACTIVATION_URL);
    link.searchParams.set('key', key);
    return `svůj účet aktivujete na této adrese:\n${link.href}`;
  }
}
