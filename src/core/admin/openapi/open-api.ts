import { Injectable } from '@nestjs/common';
import { DiscoveryService } from '@nestjs/core';
import { Settings } from '../../options.js';
import type { Field } from '../../runtime/validation.js';
import { type AdminRoute, adminRoutes } from './admin-routes.js';
import { ANSWER_SCHEMAS } from './answer-schemas.js';

const PATH_PARAMETER = /:(\w+)/g;

const SCHEMA_OF_TYPE: Record<Field['type'], object> = {
  string: { type: 'string' },
  number: { type: 'number' },
  boolean: { type: 'boolean' },
  date: { type: 'string', format: 'date-time' },
  other: {},
};

const REFUSAL = json({
  type: 'object',
  properties: { message: { type: ['string', 'array'], items: { type: 'string' } } },
});

/** Describes the admin routes from their own validation rules, so the two cannot drift apart. */
@Injectable()
export class OpenApi {
  constructor(
    private readonly discovery: DiscoveryService,
    private readonly settings: Settings,
  ) {}

  document(): object {
    const base = this.settings.adminPath.split('/');
    const paths: Record<string, Record<string, object>> = {};
    for (const route of adminRoutes(this.discovery)) {
      const tag = route.path.split('/')[base.length + 1];
      (paths[route.path.replace(PATH_PARAMETER, '{$1}')] ??= {})[route.method.toLowerCase()] = operationOf(route, tag);
    }
    return {
      openapi: '3.1.0',
      info: { title: 'Orloj admin API', version: '1' },
      // Relative to this document, so that it holds under any prefix.
      servers: [{ url: base.map(() => '..').join('/') }],
      security: [{ token: [] }],
      paths,
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } }, schemas: ANSWER_SCHEMAS },
    };
  }
}

function operationOf({ id, path, status, query, body, core }: AdminRoute, tag: string | undefined): object {
  const inPath = [...path.matchAll(PATH_PARAMETER)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
  }));
  const inQuery = query.map((field) => ({
    name: field.name,
    in: 'query',
    required: field.required,
    schema: fieldSchema(field),
  }));
  return {
    operationId: id,
    summary: core?.summary,
    tags: [tag],
    parameters: [...inPath, ...inQuery],
    requestBody: body && { required: body.some(({ required }) => required), content: json(bodySchema(body)) },
    responses: {
      [status]: {
        description: 'Done.',
        content: core && (core.answer === 'text' ? { 'text/plain': {} } : json(answerSchema(core.answer))),
      },
      '4XX': { description: 'Refused.', content: REFUSAL },
    },
  };
}

function json(schema: object): object {
  return { 'application/json': { schema } };
}

function fieldSchema({ type, choices, min, max, default: initial }: Field): object {
  const limits = Object.entries({ enum: choices, minimum: min, maximum: max, default: initial });
  return { ...SCHEMA_OF_TYPE[type], ...Object.fromEntries(limits.filter(([, value]) => value !== null)) };
}

function bodySchema(fields: readonly Field[]): object {
  return {
    type: 'object',
    properties: Object.fromEntries(fields.map((field) => [field.name, fieldSchema(field)])),
    required: fields.filter(({ required }) => required).map(({ name }) => name),
  };
}

function answerSchema(answer: string): object {
  if (answer === 'object') return { type: 'object' };
  if (answer.endsWith('[]')) return { type: 'array', items: answerSchema(answer.slice(0, -2)) };
  const item = /^Page<(\w+)>$/.exec(answer)?.[1];
  if (!item) return { $ref: `#/components/schemas/${answer}` };
  const properties = { items: answerSchema(`${item}[]`), next: { type: ['string', 'null'] } };
  return { type: 'object', properties, required: ['items', 'next'] };
}
