import { Module } from '@nestjs/common';
import { Events } from './events.js';
import { Shutdown } from './shutdown.js';

const shared = [Shutdown, Events];

@Module({ providers: shared, exports: shared })
export class RuntimeModule {}
