import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { startSite } from './site.js';

it('stops the start when something has led a way into TypeORM past the seam', async () => {
  @Injectable()
  class OwnPool {
    constructor(dataSource: DataSource) {
      dataSource.query = async (sql: string) => (await (dataSource.driver as any).pool.promise().query(sql))[0];
    }
  }
  await expect(startSite({ providers: [OwnPool] })).rejects.toThrow(/dataSource.query does not join Orloj's/);
});
