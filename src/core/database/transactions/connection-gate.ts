import type { Connection } from 'mysql2';
import type { PooledConnection } from '../wire.js';

/** A connection that goes from one transaction to the next. Whatever is sent on it runs in a new transaction. */
export interface Begun {
  readonly connection: PooledConnection;
  /** Set if the last holder's commit was not answered yet. It resolves once that is over, for better or worse. */
  readonly afterCommit?: Promise<unknown>;
}

/** The right to one of the pool's connections. */
export interface Place {
  readonly begun: Begun | undefined;
  /** Whether another transaction waits, to which the connection could be handed on. That saves it round trips. */
  isWanted(): boolean;
  leave(begun?: Begun): void;
}

/** Lets whoever opens a transaction ration its connection. */
export interface ConnectionGate {
  /** Awaited before the pool is asked. */
  enter(takesBegun: boolean): Promise<Place>;
  /** Whether the connection may be handed from one transaction to the next. */
  mayChain(connection: Connection): boolean;
}
