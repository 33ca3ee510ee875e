import { RequestMethod, type Type } from '@nestjs/common';
import { HTTP_CODE_METADATA, METHOD_METADATA, PATH_METADATA, ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { type DiscoveryService, MetadataScanner } from '@nestjs/core';
import { routeKindOf } from '../../http/own-routes.js';
import { type Field, fieldsOf } from '../../runtime/validation.js';
import { coreRouteOf } from '../api/core-route.js';
import { ANSWER_SCHEMAS } from './answer-schemas.js';

interface Route {
  readonly id: string;
  readonly controller: Type;
  readonly name: string;
  readonly handler: object;
  readonly method: string;
  /** From `admin.path` on, with parameters as Nest writes them. */
  readonly path: string;
}

type RouteArguments = Record<string, { index: number; data?: string }>;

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

/** Describes every `@AdminController`, the host's included, from its validation rules, so the two cannot drift apart. */
export function openApiDocument(discovery: DiscoveryService, adminPath: string): object {
  const base = adminPath.split('/');
  const paths: Record<string, Record<string, object>> = {};
  const controllers = discovery.getControllers().map(({ metatype }) => metatype as Type);
  for (const route of controllers.filter((it) => routeKindOf(it) === 'admin').flatMap(routesOf)) {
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

function routesOf(controller: Type): Route[] {
  const prototype = controller.prototype as Record<string, object>;
  const base = Reflect.getMetadata(PATH_METADATA, controller) as string;
  return new MetadataScanner().getAllMethodNames(prototype).flatMap((name) => {
    const handler = prototype[name] as object;
    const paths = Reflect.getMetadata(PATH_METADATA, handler) as string | string[] | undefined;
    const method = RequestMethod[Reflect.getMetadata(METHOD_METADATA, handler) as RequestMethod];
    return [paths ?? []].flat().map((own, index) => {
      const path = `/${`${base}/${own}`.split('/').filter(Boolean).join('/')}`;
      return { id: `${controller.name}_${name}${index || ''}`, controller, name, handler, method, path };
    });
  });
}

function operationOf({ id, controller, name, handler, method, path }: Route, tag: string | undefined): object {
  const core = coreRouteOf(handler);
  const query = inputOf(controller, name, RouteParamtypes.QUERY) ?? [];
  const body = inputOf(controller, name, RouteParamtypes.BODY);
  const status =
    (Reflect.getMetadata(HTTP_CODE_METADATA, handler) as number | undefined) ?? (method === 'POST' ? 201 : 200);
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

function inputOf(controller: Type, name: string, source: RouteParamtypes): Field[] | undefined {
  const all = (Reflect.getMetadata(ROUTE_ARGS_METADATA, controller, name) ?? {}) as RouteArguments;
  const types = (Reflect.getMetadata('design:paramtypes', controller.prototype as object, name) ??
    []) as Type<object>[];
  const fromSource = Object.entries(all).filter(([key]) => key.startsWith(`${source}:`));
  if (fromSource.length === 0) return undefined;
  return fromSource.flatMap(([, { index, data }]): Field[] =>
    data
      ? [{ name: data, type: 'other', required: false, default: null, choices: null, min: null, max: null }]
      : fieldsOf(types[index] ?? Object),
  );
}
