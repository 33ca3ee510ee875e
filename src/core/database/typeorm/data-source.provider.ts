import type { Provider } from '@nestjs/common';
import { getDataSourceToken } from '@nestjs/typeorm';
import type { DataSource } from 'typeorm';
import { ORLOJ_DATA_SOURCE } from '../database.js';
import { usesMysql2 } from './driver.js';

/** Finds the host's data source, and refuses one on which the guarantees would not hold. */
export function provideDataSource(name: string | undefined): Provider {
  return {
    provide: ORLOJ_DATA_SOURCE,
    inject: [{ token: getDataSourceToken(name), optional: true }],
    useFactory: (dataSource?: DataSource) => {
      const problem = problemWith(dataSource, name ? `the data source '${name}'` : 'a data source');
      if (problem) throw new Error(`OrlojModule ${problem}`);
      return dataSource;
    },
  };
}

function problemWith(dataSource: DataSource | undefined, which: string): string | undefined {
  const giveName = "to OrlojModule as { dataSource: 'name' }.";
  if (!dataSource) {
    return (
      `cannot find ${which}. Import TypeOrmModule.forRoot(…) in the root module, ` +
      `and if its data source has a name, give that ${giveName}`
    );
  }
  const { type } = dataSource.options;
  if (type !== 'mysql' && type !== 'mariadb') {
    return `needs ${which} of type 'mysql' or 'mariadb', not '${type}'. If the app has one, give its name ${giveName}`;
  }
  if (!usesMysql2(dataSource)) {
    return `needs ${which} on the mysql2 package, not on mysql. Give TypeOrmModule { connectorPackage: 'mysql2' }.`;
  }
  // Connecting replaces the data source's subscribers, one of which tells the unit of work of each save().
  if (!dataSource.isInitialized) {
    return `needs ${which} that is connected at start. Remove manualInitialization from TypeOrmModule's options.`;
  }
  if (!dataSource.driver.database) return `needs ${which} with a database. Give TypeOrmModule { database: 'name' }.`;
  return undefined;
}
