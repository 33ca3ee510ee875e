import type { Socket } from 'node:net';
import { type Connection, createConnection, type PoolOptions } from 'mysql2';
import { detached } from '../runtime/scope.js';

// mysql2's internals, as far as Orloj leans on them. test/core/stalls and own-transaction.spec.ts pin them.

export type PooledConnection = Connection & { release(): void };

interface Command {
  readonly sql?: string;
  /** Reads a packet of its answer, and tells whether that was the last. */
  execute(packet: object, connection: Connection): boolean;
  onResult(error: Error): void;
}

interface Inside {
  readonly stream: Socket;
  _command?: Command | null;
  readonly _paused: boolean;
  readonly _closing?: boolean;
  /** With no packet, it starts the command. */
  handlePacket(packet?: object): void;
}

/** The commands that were sent ahead and are not answered yet, oldest first. */
const sentAhead = new WeakMap<Connection, Command[]>();

interface Connections {
  readonly length: number;
  toArray(): PooledConnection[];
}

export interface DriverPool {
  readonly config: { readonly connectionLimit: number };
  readonly _allConnections: Connections;
  readonly _freeConnections: Connections;
  readonly _connectionQueue: { readonly length: number };
  on(event: 'connection', listener: (connection: PooledConnection) => void): void;
}

function inside(connection: Connection): Inside {
  return connection as unknown as Inside;
}

/** A connection outside any pool. Its errors reach the statements that they fail, and end no process. */
export function connect(options: PoolOptions): Connection {
  return detached(() => createConnection({ ...options, flags: [], trace: false })).on('error', () => {});
}

/** Fails the statement under way and closes the connection. mysql2's `destroy()` would leave it unanswered. */
export function cut(connection: Connection): void {
  inside(connection).stream.destroy();
}

/** Older releases of mysql2 do not tell TypeORM that an error was fatal. */
export function isClosed(connection: Connection): boolean {
  const { stream, _closing } = inside(connection);
  return !!_closing || stream.destroyed;
}

/** The listener is told whether the server has closed its side too, and so has ended the session. */
export function onClose(connection: Connection, listener: (isMutual: boolean) => void): void {
  const { stream } = inside(connection);
  if (stream.closed) listener(stream.readableEnded);
  else stream.once('close', () => listener(stream.readableEnded));
}

/** A text that changes whenever bytes move. Undefined while the connection waits for nothing from the server. */
export function progressOf(connection: Connection): string | undefined {
  const { stream, _paused, _closing } = inside(connection);
  const isWaiting = _closing || stream.writableEnded || (!!commandOf(connection) && !_paused);
  return isWaiting ? `${stream.bytesRead} ${stream.writableLength}` : undefined;
}

/** The statement under way. A ping is none. */
export function statementOf(connection: Connection): string | undefined {
  return commandOf(connection)?.sql;
}

function commandOf(connection: Connection): Command | null | undefined {
  return sentAhead.get(connection)?.[0] ?? inside(connection)._command;
}

/**
 * Has `send` send a statement, and lets the next go out without waiting for its answer. The server still runs them in
 * order. mysql2's own pipelining is not for transactions.
 */
export function sendAhead<T>(connection: Connection, send: () => T): T {
  const driver = inside(connection);
  const { stream } = driver;
  if (driver._command || stream.destroyed) return send();
  // What follows before the next turn of the event loop then shares its packet. A host's own stream may not do that.
  stream.cork?.();
  process.nextTick(() => stream.uncork?.());
  const answer = send();
  if (driver._command) (sentAhead.get(connection) ?? answerAheadFirst(connection)).push(driver._command);
  driver._command = undefined;
  return answer;
}

function answerAheadFirst(connection: Connection): Command[] {
  const [driver, commands] = [inside(connection), [] as Command[]];
  const handlePacket = driver.handlePacket.bind(driver);
  driver.handlePacket = (packet) => {
    if (!packet || commands.length === 0) handlePacket(packet);
    else if (commands[0]?.execute(packet, connection)) commands.shift();
  };
  onClose(connection, () => {
    const lost = { fatal: true, code: 'PROTOCOL_CONNECTION_LOST' };
    for (const command of commands.splice(0)) command.onResult(Object.assign(new Error('Connection lost.'), lost));
  });
  sentAhead.set(connection, commands);
  return commands;
}

const KEEP_ALIVE_AFTER = 20_000;

/** Has the system probe a quiet connection after seconds in place of hours, unless the host has said otherwise. */
export function keepAlive(connection: Connection): void {
  const { enableKeepAlive, keepAliveInitialDelay } = connection.config;
  // A host's own kind of stream may have no such method.
  if (enableKeepAlive && !keepAliveInitialDelay) inside(connection).stream.setKeepAlive?.(true, KEEP_ALIVE_AFTER);
}

export function isFull({ config: { connectionLimit }, _allConnections, _freeConnections }: DriverPool): boolean {
  return _freeConnections.length === 0 && connectionLimit > 0 && _allConnections.length >= connectionLimit;
}
