import { Global, Module } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { AdminGuard } from './admin.guard.js';
import { HostGuard } from './host-guard.js';
import { OpenApi } from './openapi/open-api.js';

const providers = [AdminGuard, HostGuard, OpenApi];

@Global()
@Module({ imports: [DiscoveryModule], providers, exports: providers })
export class AdminModule {}
