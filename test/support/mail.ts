import { readdir, readFile } from 'node:fs/promises';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import PostalMime, { type Email } from 'postal-mime';
import { SMTPServer } from 'smtp-server';
import { onCleanup } from './cleanup.js';

/** A real SMTP server on a free local port. It is closed at clean-up. */
export async function startSmtpServer() {
  const received: (Email & { recipients: string[] })[] = [];
  /** The code to answer for an address, in place of taking its mail. */
  const refusals = new Map<string, number>();
  const passwords: (string | undefined)[] = [];
  /** Awaited before the server answers a command. One that rejects refuses it, with the error's `responseCode`. */
  const hooks: Partial<Record<'MAIL FROM' | 'RCPT TO' | 'DATA', () => Promise<unknown>>> = {};
  const heard = async (command: keyof typeof hooks) => hooks[command]?.();
  const server = new SMTPServer({
    authOptional: true,
    disabledCommands: ['STARTTLS'],
    disableReverseLookup: true,
    closeTimeout: 100,
    onAuth({ username, password }, _session, done) {
      passwords.push(password);
      done(null, { user: username });
    },
    onMailFrom(_address, _session, done) {
      heard('MAIL FROM').then(() => done(), done);
    },
    onRcptTo({ address }, _session, done) {
      const responseCode = refusals.get(address);
      const refusal = responseCode ? Object.assign(new Error('Not for this mailbox'), { responseCode }) : null;
      heard('RCPT TO').then(() => done(refusal), done);
    },
    onData(stream, { envelope }, done) {
      const recipients = envelope.rcptTo.map(({ address }) => address);
      buffer(stream)
        .then((raw) => heard('DATA').then(() => raw))
        .then(async (raw) => received.push({ ...(await PostalMime.parse(raw)), recipients }))
        .then(() => done(), done);
    },
  });
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  const close = () => new Promise<void>((resolve) => server.close(resolve));
  onCleanup(close);
  return {
    url: `smtp://127.0.0.1:${(server.server.address() as AddressInfo).port}`,
    received,
    refusals,
    hooks,
    connections: server.connections,
    passwords,
    close,
  };
}

/** The mail that a backend with no SMTP_URL has written, in no particular order. */
export async function readMailFolder(dataDir: string): Promise<Email[]> {
  const names = await readdir(dataDir, { recursive: true });
  const mails = names.filter((name) => name.startsWith('mail') && name.endsWith('.eml'));
  return Promise.all(mails.map(async (name) => PostalMime.parse(await readFile(join(dataDir, name)))));
}
