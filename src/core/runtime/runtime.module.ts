import { Global, Module } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { Clock } from './clock.js';
import { Events } from './events.js';
import { Shutdown } from './shutdown.js';

const providers = [Clock, Shutdown, Events];

@Global()
@Module({ imports: [DiscoveryModule], providers, exports: providers })
export class RuntimeModule {}
