import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Repository } from 'typeorm';
import { Clock, Handles, type JobRun, PermanentError } from '../../../core/index.js';
import { JobMailer, PackageWaiter } from '../../shared/index.js';
import { czechAmount, czechDay, variableSymbol } from './czech.js';
import { Invoice } from './invoice.entity.js';
import { pdfName, renderInvoice } from './invoice.pdf.js';
import { MailInvoice } from './mail-invoice.job.js';

@Injectable()
export class InvoiceMailer {
  constructor(
    @InjectRepository(Invoice) private readonly invoices: Repository<Invoice>,
    private readonly mailer: JobMailer,
    private readonly clock: Clock,
    private readonly packages: PackageWaiter,
  ) {}

  @Handles(MailInvoice)
  handle(job: MailInvoice, run: JobRun): Promise<void> {
    return this.packages.runOrPostpone(MailInvoice, job, () => this.send(job, run));
  }

  private async send({ invoiceId }: MailInvoice, run: JobRun): Promise<void> {
    const invoice = await this.invoices.findOneBy({ id: invoiceId });
    if (!invoice) throw new PermanentError(`Invoice ${invoiceId} does not exist.`);
    if (invoice.mailedAt) return;

    const mail = {
      key: `invoice:${invoice.number}`,
      to: invoice.customer.email,
      subject: `Faktura ${invoice.number}`,
      text: coveringNote(invoice),
      attachments: [
        { filename: pdfName(invoice), contentType: 'application/pdf', content: await renderInvoice(invoice) },
      ],
    };
    await this.mailer.send(mail, run);
    await this.invoices.update(invoiceId, { mailedAt: this.clock.now() });
  }
}

function coveringNote({ number, total, dueOn, supplier }: Invoice): string {
  const account = supplier.bankAccount ? ` na účet ${supplier.bankAccount}` : '';
  const request = dueOn
    ? `Uhraďte ji prosím do ${czechDay(dueOn)}${account} s variabilním symbolem ${variableSymbol(number)}.`
    : 'Je již uhrazena, děkujeme.';
  return `Dobrý den,\n\nv příloze posíláme fakturu ${number} na ${czechAmount(total)} Kč.\n${request}\n\n${supplier.name}\n`;
}
