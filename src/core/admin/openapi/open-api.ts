import { RequestMethod, type Type } from '@nestjs/common';
import { HTTP_CODE_METADATA, PATH_METADATA, ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import type { DiscoveryService } from '@nestjs/core';
import type { RouteDefinition } from '@nestjs/core/router/paths-explorer.js';
import { plainToInstance } from 'class-transformer';
import { getMetadataStorage } from 'class-validator';
import { routeKindOf, routesIn } from '../../http/own-routes.js';
import { type Field, fieldsOf } from '../../runtime/validation.js';
import { coreRouteOf } from '../api/core-route.js';
import { ANSWER_SCHEMAS } from './answer-schemas.js';

type RouteArguments = Record<string, { index: number; data?: string }>;

interface InputField extends Field {
  /** Of a field that holds objects of another validated class. */
  readonly nested?: object;
}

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

/** The field's name is known only to the route's interceptor, so this gives the usual one. */
const UPLOAD = {
  required: true,
  content: {
    'multipart/form-data': {
      schema: { type: 'object', properties: { file: { type: 'string', format: 'binary' } }, required: ['file'] },
    },
  },
};

/** Describes every `@AdminController`, the host's included, from its validation rules, so the two cannot drift apart. */
export function openApiDocument(discovery: DiscoveryService, adminPath: string): object {
  const base = adminPath.split('/');
  const paths: Record<string, Record<string, object>> = {};
  const controllers = discovery.getControllers().map(({ metatype }) => metatype as Type);
  for (const controller of controllers.filter((it) => routeKindOf(it) === 'admin')) {
    const own = Reflect.getMetadata(PATH_METADATA, controller) as string;
    for (const route of routesIn(controller)) {
      for (const [index, below] of route.path.entries()) {
        const segments = `${own}/${below}`.split('/').filter(Boolean);
        const path = `/${segments.join('/')}`;
        (paths[path.replace(PATH_PARAMETER, '{$1}')] ??= {})[RequestMethod[route.requestMethod].toLowerCase()] = {
          operationId: `${controller.name}_${route.methodName}${index || ''}`,
          tags: [segments[base.length]],
          ...operationOf(controller, route, path),
        };
      }
    }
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

function operationOf(controller: Type, route: RouteDefinition, path: string): object {
  const { methodName, requestMethod, targetCallback: handler } = route;
  const core = coreRouteOf(handler);
  const query = inputOf(controller, methodName, RouteParamtypes.QUERY) ?? [];
  const body = inputOf(controller, methodName, RouteParamtypes.BODY);
  const takesFile = inputOf(controller, methodName, RouteParamtypes.FILE) !== undefined;
  const usualStatus = requestMethod === RequestMethod.POST ? 201 : 200;
  const status = (Reflect.getMetadata(HTTP_CODE_METADATA, handler) as number | undefined) ?? usualStatus;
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
    summary: core?.summary,
    parameters: [...inPath, ...inQuery],
    requestBody: takesFile
      ? UPLOAD
      : body && { required: body.some(({ required }) => required), content: json(bodySchema(body)) },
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

function fieldSchema({ type, choices, min, max, default: initial, nested }: InputField): object {
  const limits = Object.entries({ enum: choices, minimum: min, maximum: max, default: initial });
  return { ...(nested ?? SCHEMA_OF_TYPE[type]), ...Object.fromEntries(limits.filter(([, value]) => value !== null)) };
}

function bodySchema(fields: readonly InputField[]): object {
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

function inputOf(controller: Type, name: string, source: RouteParamtypes): InputField[] | undefined {
  const all = (Reflect.getMetadata(ROUTE_ARGS_METADATA, controller, name) ?? {}) as RouteArguments;
  const types = (Reflect.getMetadata('design:paramtypes', controller.prototype as object, name) ??
    []) as Type<object>[];
  const fromSource = Object.entries(all).filter(([key]) => key.startsWith(`${source}:`));
  if (fromSource.length === 0) return undefined;
  return fromSource.flatMap(([, { index, data }]): InputField[] =>
    data
      ? [{ name: data, type: 'other', required: false, default: null, choices: null, min: null, max: null }]
      : inputFields(types[index] ?? Object),
  );
}

/** `outer` holds the classes around this one, so that one which contains itself comes to an end. */
function inputFields(type: Type<object>, outer: Type<object>[] = []): InputField[] {
  const rules = getMetadataStorage().getTargetValidationMetadatas(type, '', true, false);
  return fieldsOf(type).map((field) => {
    const { name } = field;
    const isNested = rules.some((rule) => rule.propertyName === name && rule.type === 'nestedValidation');
    if (!isNested || outer.includes(type)) return field;
    // class-transformer tells what `@Type` names only by making one.
    const [sample] = [(plainToInstance(type, { [name]: {} }) as Record<string, object | undefined>)[name]].flat();
    const item = bodySchema(inputFields((sample?.constructor ?? Object) as Type<object>, [...outer, type]));
    const isList = Reflect.getMetadata('design:type', type.prototype as object, name) === Array;
    return { ...field, nested: isList ? { type: 'array', items: item } : item };
  });
}
