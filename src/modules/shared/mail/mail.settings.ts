import { IsEmail, IsIn, IsOptional, IsUrl } from 'class-validator';

export const DEFAULT_SENDER = 'Orloj <orloj@localhost>';

export class MailSettings {
  @IsOptional()
  @IsUrl(
    { protocols: ['smtp', 'smtps'], require_protocol: true, require_tld: false, allow_underscores: true },
    { message: '$property must look like smtp://user:password@host:587 or smtps://user:password@host' },
  )
  SMTP_URL?: string;

  /** Whether mail is written to files while `SMTP_URL` is unset. By default it is, in development and in tests. */
  @IsOptional()
  @IsIn(['on', 'off'])
  MAIL_FILES?: 'on' | 'off';

  @IsEmail(
    { allow_display_name: true, require_tld: false },
    { message: '$property must be an address, such as Shop <shop@example.com>' },
  )
  MAIL_FROM: string = DEFAULT_SENDER;
}
