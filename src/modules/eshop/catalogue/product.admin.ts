import { Body, Get, Param, Post, Query } from '@nestjs/common';
import { AdminController } from '../../../core/index.js';
import { type Page, PageQuery } from '../../shared/index.js';
import { ProductManager, type VariantView } from './product.manager.js';
import { SaveVariantInput } from './variant.input.js';

@AdminController('eshop/products')
export class ProductAdmin {
  constructor(private readonly products: ProductManager) {}

  @Get()
  list(@Query() query: PageQuery): Promise<Page<VariantView>> {
    return this.products.list(query);
  }

  @Get(':sku')
  get(@Param('sku') sku: string): Promise<VariantView> {
    return this.products.get(sku);
  }

  @Post()
  save(@Body() input: SaveVariantInput): Promise<VariantView> {
    return this.products.save(input);
  }
}
