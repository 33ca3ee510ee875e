import { Injectable } from '@nestjs/common';
import { EntityManager } from 'typeorm';
import type { Product } from './product.entity.js';

@Injectable()
export class ProductStore {
  constructor(private readonly manager: EntityManager) {}

  /** Writers take turns, each until its transaction ends. Two that add to one gap of an index would deadlock. */
  async lockCatalogue(): Promise<void> {
    await this.manager.query('INSERT INTO eshop_catalogue_lock (id) VALUES (1) ON DUPLICATE KEY UPDATE id = id');
  }

  /** Answers the new products by their codes. */
  async insert(namesByCode: Map<string, string>): Promise<Map<string, Product>> {
    if (namesByCode.size === 0) return new Map();
    await this.manager.query('INSERT INTO eshop_products (code, name) VALUES ?', [[...namesByCode]]);
    return this.findByCode([...namesByCode.keys()]);
  }

  /** The products must exist. This is an upsert only because that renames them all in one statement. */
  async rename(products: Product[]): Promise<void> {
    if (products.length === 0) return;
    await this.manager.query(
      'INSERT INTO eshop_products (id, code, name) VALUES ? ON DUPLICATE KEY UPDATE name = VALUES(name)',
      [products.map(({ id, code, name }) => [id, code, name])],
    );
  }

  async findByCode(codes: string[]): Promise<Map<string, Product>> {
    if (codes.length === 0) return new Map();
    // A locking read, because the transaction's snapshot can be older than its turn.
    const rows = await this.manager.query<Product[]>(
      'SELECT id, code, name FROM eshop_products FORCE INDEX (by_code) WHERE code IN (?) LOCK IN SHARE MODE',
      [codes],
    );
    return new Map(rows.map((product) => [product.code, product]));
  }
}
