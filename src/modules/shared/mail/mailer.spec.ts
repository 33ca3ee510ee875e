import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createTempDir } from '../../../../test/support/cleanup.js';
import { readMailFolder, startSmtpServer } from '../../../../test/support/mail.js';
import { waitFor } from '../../../../test/support/wait-for.js';
import { PermanentError } from '../../../core/index.js';
import { readSettings } from '../../../settings/read-settings.js';
import { MailSettings } from './mail.settings.js';
import { MAIL_DRAFTS, Mailer } from './mailer.service.js';

const mail = { to: 'buyer@example.com', subject: 'Příliš žluťoučký kůň', text: 'úpěl ďábelské ódy\n' };

function mailerWith(env: Record<string, string>, DATA_DIR = createTempDir()) {
  return new Mailer(readSettings(MailSettings, { MAIL_FROM: 'Obchod <shop@example.com>', ...env }), {
    DATA_DIR,
    NODE_ENV: env.NODE_ENV ?? 'development',
  } as any);
}

describe('Mailer with an SMTP server', () => {
  let smtp: Awaited<ReturnType<typeof startSmtpServer>>;
  let mailer: Mailer;

  beforeEach(async () => {
    smtp = await startSmtpServer();
    mailer = mailerWith({ SMTP_URL: smtp.url });
  });

  it('delivers Czech text, and repeats the Message-ID for the same key', async () => {
    for (const key of ['a', 'a', 'b']) await mailer.send({ ...mail, key });

    const [first, repeat, other] = smtp.received;
    expect(first).toMatchObject({ subject: mail.subject, text: mail.text, recipients: [mail.to] });
    expect(first!.messageId).toMatch(/^<\w+@example\.com>$/);
    expect(repeat!.messageId).toBe(first!.messageId);
    expect(other!.messageId).not.toBe(first!.messageId);
  });

  it.each([
    ['RCPT TO', 451, 'Try later', false],
    ['RCPT TO', 550, 'No such person', true],
    ['RCPT TO', 550, '<sender@example.com> is not known here', true],
    ['RCPT TO', 550, '5.1.1 User unknown in relay recipient table', true],
    ['RCPT TO', 552, '5.2.2 Over quota', true],
    ['RCPT TO', 552, 'Mailbox quota exceeded', true],
    ['DATA', 552, 'Message size exceeds fixed limit', true],
    ['DATA', 554, '5.7.1 Rejected as spam', true],
    ['MAIL FROM', 530, 'Log in first', false],
    ['MAIL FROM', 553, 'Not your address', false],
    ['RCPT TO', 530, 'Log in first', false],
    ['RCPT TO', 550, 'relay not permitted', false],
    ['RCPT TO', 554, '5.7.1 Client host rejected', false],
    ['RCPT TO', 504, '5.5.2 Sender address rejected: need fully-qualified address', false],
    ['RCPT TO', 554, '5.7.1 Recipient address rejected: You have exceeded your quota', false],
    ['DATA', 550, '5.4.5 Daily user sending quota exceeded', false],
    ['DATA', 554, '5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException', false],
    ['DATA', 554, 'Message rejected: Email address is not verified', false],
  ] as const)('takes %s answered by "%d %s" as permanent: %p', async (command, responseCode, text, isPermanent) => {
    smtp.hooks[command] = () => Promise.reject(Object.assign(new Error(text), { responseCode }));
    const error = await mailer.send(mail).catch((thrown) => thrown);

    expect(error.message).toContain(`${responseCode} ${text}`);
    expect(error instanceof PermanentError).toBe(isPermanent);
  });

  it('hangs up when its signal aborts, and sends nothing', async () => {
    const stop = new AbortController();
    const reason = new Error('Cancelled');
    smtp.hooks['RCPT TO'] = () => new Promise(() => stop.abort(reason));

    await expect(mailer.send(mail, stop.signal)).rejects.toBe(reason);

    await waitFor(() => smtp.connections.size === 0);
    expect(smtp.received).toEqual([]);
  });

  it('sends a password over a connection without TLS only when the URL allows it', async () => {
    const url = smtp.url.replace('//', '//shop:secret@');
    const refused = mailerWith({ SMTP_URL: url }).send(mail);
    await expect(refused).rejects.toThrow('STARTTLS');
    await expect(refused).rejects.not.toBeInstanceOf(PermanentError);
    expect(smtp.passwords).toEqual([]);

    await mailerWith({ SMTP_URL: `${url}?requireTLS=false` }).send(mail);
    expect(smtp.passwords).toEqual(['secret']);
  });

  it('takes a server that is down as transient', async () => {
    await smtp.close();
    const error = await mailer.send(mail).catch((thrown) => thrown);

    expect(error.message).toContain('ECONNREFUSED');
    expect(error).not.toBeInstanceOf(PermanentError);
  });

  it('keeps a line break in a subject, or a list in an address, from adding a recipient', async () => {
    await mailer.send({ ...mail, subject: 'Hello\r\nBcc: other@example.com' });
    await expect(mailer.send({ ...mail, to: 'a@example.com, b@example.com' })).rejects.toThrow(PermanentError);

    expect(smtp.received).toHaveLength(1);
    expect(smtp.received[0]!.recipients).toEqual([mail.to]);
    expect(smtp.received[0]!.bcc).toBeUndefined();
  });
});

describe('Mailer with no SMTP_URL', () => {
  it('writes one .eml file for each occasion', async () => {
    const dataDir = createTempDir();
    for (const key of ['a', 'a', undefined, undefined]) await mailerWith({}, dataDir).send({ ...mail, key });

    expect((await readMailFolder(dataDir)).map(({ subject }) => subject)).toEqual(Array(3).fill(mail.subject));
  });

  it.each([
    [{ NODE_ENV: 'production' }, 0],
    [{ NODE_ENV: 'staging' }, 0],
    [{ MAIL_FILES: 'off' }, 0],
    [{ NODE_ENV: 'production', MAIL_FILES: 'on' }, 1],
  ])('with %j writes %d files, and otherwise has the mail wait', async (env, files) => {
    const dataDir = createTempDir();
    const error = await mailerWith(env, dataDir)
      .send(mail)
      .catch((thrown) => thrown);

    expect(await readMailFolder(dataDir)).toHaveLength(files);
    expect(error?.message).toEqual(files ? undefined : expect.stringContaining('SMTP_URL is not set'));
    expect(error).not.toBeInstanceOf(PermanentError);
  });

  it('leaves a mail that was cut short among the drafts', async () => {
    const dataDir = createTempDir();
    const send = () => mailerWith({}, dataDir).send({ ...mail, key: 'a' });
    await send();
    const names = readdirSync(join(dataDir, 'mail')).sort();
    // A folder in the mail's place stops the last step, as a crash would.
    rmSync(join(dataDir, 'mail', names.at(-1)!));
    mkdirSync(join(dataDir, 'mail', names.at(-1)!));

    await expect(send()).rejects.toThrow('rename');

    expect(readdirSync(join(dataDir, 'mail')).sort()).toEqual(names);
    expect(readdirSync(join(dataDir, MAIL_DRAFTS))).toHaveLength(1);
  });
});

it.each([
  [{}, []],
  [{ NODE_ENV: 'production', SMTP_URL: 'smtp://localhost' }, []],
  [{ NODE_ENV: 'production', SMTP_URL: 'smtp://localhost', MAIL_FROM: '' }, [expect.stringContaining('MAIL_FROM')]],
])('finds the problems of the settings %j', (env, problems) => {
  expect(mailerWith(env).problems()).toEqual(problems);
});

it('names a bad mail setting without showing its password', () => {
  expect(() => mailerWith({ SMTP_URL: 'user:secret@example.com' })).toThrow(/^(?!.*secret).*SMTP_URL must look like/);
  expect(() => mailerWith({ MAIL_FROM: 'Obchod' })).toThrow('MAIL_FROM must be an address');
  expect(readSettings(MailSettings, {}).MAIL_FROM).toContain('@localhost');
});
