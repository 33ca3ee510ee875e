import type { ExecutionContext } from '@nestjs/common';
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';

/** What Express's and Fastify's requests have in common. */
export interface HttpRequest {
  readonly method: string;
  readonly query: Record<string, unknown>;
  readonly body?: unknown;
  readonly user?: { readonly id?: string | number };
  readonly raw?: IncomingMessage;
}

// `switchToHttp()` would make three closures at each call.
export function requestOf(context: ExecutionContext): HttpRequest {
  return context.getArgByIndex<HttpRequest>(0);
}

export function isAction({ method }: HttpRequest): boolean {
  return method !== 'GET' && method !== 'HEAD';
}

/** The path of the route that the request matched, as it was declared. */
export function routeOf(request: HttpRequest): string {
  const { route, routeOptions } = request as { route?: { path: string }; routeOptions?: { url: string } };
  return routeOptions?.url ?? route?.path ?? '';
}

/** Node's own response, which Express extends and Fastify wraps. */
export function responseOf(context: ExecutionContext): ServerResponse {
  const response = context.getArgByIndex<ServerResponse & { raw?: ServerResponse }>(1);
  return response.raw ?? response;
}

/** Every bearer token of a request. Node's `headers` would keep the first of several and hide the rest. */
export function bearerTokens(request: HttpRequest): string[] {
  const { rawHeaders } = request.raw ?? (request as unknown as IncomingMessage);
  return rawHeaders
    .filter((_value, index) => index % 2 === 1 && rawHeaders[index - 1]?.toLowerCase() === 'authorization')
    .flatMap((header) => /^Bearer +(.+)$/i.exec(header)?.[1] ?? []);
}

const actors = new WeakMap<HttpRequest, string>();

export function setActor(request: HttpRequest, actor: string): void {
  actors.set(request, actor);
}

export function actorOf(request: HttpRequest): string {
  const userId = request.user?.id;
  return actors.get(request) ?? (userId === undefined ? 'anonymous' : `user:${userId}`);
}

function digest(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}

/** Compares in constant time. An empty secret matches nothing. */
export function matchesSecret(given: string, secret: string | undefined): boolean {
  return !!secret && timingSafeEqual(digest(given), digest(secret));
}
