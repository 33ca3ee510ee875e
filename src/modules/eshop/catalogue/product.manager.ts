import { Injectable, NotFoundException } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Repository } from 'typeorm';
import { UnitOfWork } from '../../../core/index.js';
import { findPage, type Page, type PageQuery } from '../../shared/index.js';
import { CatalogueWriter, type VariantInput } from './catalogue.writer.js';
import { ProductVariant } from './product-variant.entity.js';
import { quote } from './text.js';

@Injectable()
export class ProductManager {
  constructor(
    private readonly uow: UnitOfWork,
    private readonly catalogue: CatalogueWriter,
    @InjectRepository(ProductVariant) private readonly variants: Repository<ProductVariant>,
  ) {}

  /** Leaves out the long texts. */
  list(query: PageQuery): Promise<Page<ProductVariant>> {
    return findPage(this.variants, query, {
      select: {
        id: true,
        productId: true,
        sku: true,
        name: true,
        price: true,
        vatRate: true,
        stock: true,
        held: true,
        published: true,
      },
      order: { id: 'ASC' },
    });
  }

  async get(sku: string): Promise<ProductVariant> {
    const variant = await this.variants.findOneBy({ sku });
    if (!variant) throw new NotFoundException(`No variant has the SKU ${quote(sku)}.`);
    return variant;
  }

  /** Creates the variant or, as an import would, changes the given fields of the one with its SKU. */
  async save(input: VariantInput): Promise<ProductVariant> {
    await this.uow.transaction(() => this.catalogue.write([input]));
    return this.get(input.sku);
  }
}
