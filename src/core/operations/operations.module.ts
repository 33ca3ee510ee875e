import { Module } from '@nestjs/common';
import { ApplicationConfig, DiscoveryModule, DiscoveryService } from '@nestjs/core';
import { fitOwnControllers } from '../http/own-routes.js';
import { Settings } from '../options.js';
import { OperationInterceptor } from './operation.interceptor.js';

@Module({ imports: [DiscoveryModule], providers: [OperationInterceptor] })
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
