import { Body, Get, NotFoundException, Put } from '@nestjs/common';
import { AdminController } from '../../../core/index.js';
import { type SupplierParty, SupplierInput } from './party.js';
import { NO_SUPPLIER, SupplierManager } from './supplier.manager.js';

@AdminController('payment/supplier')
export class SupplierAdmin {
  constructor(private readonly suppliers: SupplierManager) {}

  @Get()
  async show(): Promise<SupplierParty> {
    const supplier = await this.suppliers.find();
    if (!supplier) throw new NotFoundException(NO_SUPPLIER);
    return supplier;
  }

  @Put()
  async set(@Body() supplier: SupplierInput): Promise<SupplierParty> {
    await this.suppliers.set(supplier);
    return supplier;
  }
}
