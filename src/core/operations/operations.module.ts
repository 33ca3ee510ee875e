import { Global, Module } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { Contract } from './contract.js';
import { DeferredUpdates } from './deferred-updates.js';
import { OperationInterceptor } from './operation.interceptor.js';
import { Operations } from './operations.js';

const providers = [DeferredUpdates, Contract, OperationInterceptor, Operations];

@Global()
@Module({ imports: [DiscoveryModule], providers, exports: providers })
export class OperationsModule {}
