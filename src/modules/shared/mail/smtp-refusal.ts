/** What nodemailer adds to an error that a server's answer caused. */
export interface SmtpFailure {
  command?: string;
  responseCode?: number;
  response?: string;
}

/** RFC 3463: no such mailbox or domain, or one that is closed or full. */
const BAD_RECIPIENT = /^5\.(1\.([1-46]|10)|2\.[12])$/;
/** RFC 3463: too large, or in a form that the server does not carry. */
const BAD_MESSAGE = /^5\.(2\.3|3\.4|6\.\d+)$/;
/** RFC 3463: the sender's address, a congested system, or the server's policy on who may send. */
const BAD_SENDER = /^5\.(1\.[78]|4\.5|7\.\d+)$/;
const LOGIN_CODES = [530, 534, 535, 538];

// Many servers give no status, or a vague one, and say the rest in words.
const ABOUT_MAILBOX = /mailbox.*(full|quota)|user unknown/i;
const ABOUT_CONTENT = /\bsize\b|too (large|big)|virus|as spam/i;
const ABOUT_SENDER = /sender|sending|relay|\bauth|TLS|quota|limit|exceed|too many|not verified/i;

/**
 * Whether the server has refused this one mail for good. A 5xx answer does not settle that: servers also give it for
 * a missing login or a spent quota, and they may wait with it until they hear the recipient or the message.
 */
export function isRefusedForGood({ command, responseCode = 0, response = '' }: SmtpFailure): boolean {
  if (responseCode < 500 || LOGIN_CODES.includes(responseCode)) return false;
  const status = /^\d{3}[ -]#?(5\.\d+\.\d+)/.exec(response)?.[1] ?? '';
  const words = response
    .split(/\s/)
    .filter((word) => !word.includes('@'))
    .join(' ');
  const blamesSender = BAD_SENDER.test(status) || ABOUT_SENDER.test(words);

  if (command === 'RCPT TO') return BAD_RECIPIENT.test(status) || ABOUT_MAILBOX.test(words) || !blamesSender;
  if (command === 'DATA') return BAD_MESSAGE.test(status) || ABOUT_CONTENT.test(words) || !blamesSender;
  return false;
}
