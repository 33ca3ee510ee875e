import {
  EXCEPTION_FILTERS_METADATA,
  GUARDS_METADATA,
  INTERCEPTORS_METADATA,
  PIPES_METADATA,
} from '@nestjs/common/constants.js';

const ENHANCERS: unknown[] = [GUARDS_METADATA, INTERCEPTORS_METADATA, PIPES_METADATA, EXCEPTION_FILTERS_METADATA];

/** Gives a stand-in the metadata that it lacks. Guards and their like add up, as they do on one function. */
export function copyMetadata(original: object, standIn: object): void {
  for (const key of Reflect.getOwnMetadataKeys(original)) {
    const value: unknown = Reflect.getOwnMetadata(key, original);
    const own: unknown = Reflect.getOwnMetadata(key, standIn);
    if (own === undefined) Reflect.defineMetadata(key, value, standIn);
    else if (ENHANCERS.includes(key)) Reflect.defineMetadata(key, [...new Set([value, own].flat())], standIn);
  }
}
