// Never run: `npm run check:docs` compiles it, and fails where a line is accepted that should not be.
import { applyDecorators, SetMetadata } from '@nestjs/common';
import { Handles, type JobRun } from '../../src/core/index.js';

class Mail {
  to!: string;
}
class LongMail extends Mail {
  body!: string;
}
class Other {
  id!: number;
}

export class Accepted {
  @Handles(Mail) exact(_mail: Mail) {}
  @Handles(Mail) none() {}
  @Handles(Mail) async withState(_mail: Readonly<Mail>, _run: JobRun<{ page: number }>) {}
  @Handles(LongMail) @Handles(Mail) common(_mail: Mail, _run?: JobRun) {}
  @Handles(Other) @Handles(Mail) either(_params: Mail | Other) {}
  @applyDecorators(Handles(Mail), SetMetadata('a', 1)) composed(_mail: Mail) {}
}

export class Refused {
  // @ts-expect-error
  @Handles(Mail) other(_params: Other) {}
  // @ts-expect-error
  @Handles(Mail) needsMore(_mail: LongMail) {}
  // @ts-expect-error
  @Handles(Mail) wrongSecond(_mail: Mail, _run: string) {}
  // @ts-expect-error
  @Handles(Other) @Handles(Mail) oneOfTwo(_mail: Mail) {}
}
