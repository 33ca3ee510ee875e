import { ConsoleLogger } from '@nestjs/common';
import { currentOperation, operationThatThrew } from './operation.js';

export interface OperationIds {
  readonly operationId?: string;
  /** The operation that pushed the running job. */
  readonly parentOperationId?: string;
}

/** The ids of the running operation, for a logger of the host's own. It is empty outside an operation. */
export function operationIds(): OperationIds {
  const operation = currentOperation.get();
  if (!operation) return {};
  const { parentId } = operation.origin;
  return { operationId: operation.id, ...(parentId && { parentOperationId: parentId }) };
}

/** Nest's console logger, with the operation's id on every line, in text and in JSON. */
export class OrlojLogger extends ConsoleLogger {
  // Nest logs a request's exception after its operation has ended.
  override error(message: unknown, ...details: unknown[]): void {
    const operation = currentOperation.get() ?? operationThatThrew(message);
    currentOperation.run(operation, () => super.error(message, ...details));
  }

  /** @internal Early releases of Nest 11 have no such method. */
  protected override getJsonLogObject(
    ...line: Parameters<ConsoleLogger['getJsonLogObject']>
  ): ReturnType<ConsoleLogger['getJsonLogObject']> {
    return { ...super.getJsonLogObject(...line), ...operationIds() };
  }

  protected override formatContext(context: string): string {
    const { operationId, parentOperationId } = operationIds();
    const parent = parentOperationId ? ` from ${parentOperationId}` : '';
    return super.formatContext(context) + (operationId ? `[${operationId}${parent}] ` : '');
  }
}
