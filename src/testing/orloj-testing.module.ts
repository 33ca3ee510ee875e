import { Global, Module } from '@nestjs/common';
import { FOREGROUND_ONLY } from '../core/options.js';
import { OrlojTester } from './orloj-tester.js';
import { TableKeeper } from './table-keeper.js';

/** Import it beside the app's module. It provides `OrlojTester`, and no schedule or job then starts by itself. */
@Global()
@Module({
  providers: [OrlojTester, TableKeeper, { provide: FOREGROUND_ONLY, useValue: true }],
  exports: [OrlojTester, FOREGROUND_ONLY],
})
export class OrlojTestingModule {}
