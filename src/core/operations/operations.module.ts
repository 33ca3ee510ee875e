import { Global, Module } from '@nestjs/common';
import { ApplicationConfig, DiscoveryModule, DiscoveryService } from '@nestjs/core';
import { fitOwnControllers } from '../http/own-routes.js';
import { Settings } from '../options.js';
import { DeferredUpdates } from './deferred-updates.js';
import { OperationInterceptor } from './operation.interceptor.js';
import { Operations } from './operations.js';

const providers = [DeferredUpdates, OperationInterceptor, Operations];

@Global()
@Module({ imports: [DiscoveryModule], providers, exports: providers })
export class OperationsModule {
  constructor(
    interceptor: OperationInterceptor,
    config: ApplicationConfig,
    discovery: DiscoveryService,
    settings: Settings,
  ) {
    interceptor.install(config, fitOwnControllers(discovery, settings));
  }
}
