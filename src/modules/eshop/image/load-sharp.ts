import type sharp from 'sharp';
import { loadOptional, MissingPackageError } from '../../shared/index.js';

const PACKAGE = 'sharp@0.35';

/** It takes about 20 MB, which a process that meets no image is spared. */
export async function loadSharp(): Promise<typeof sharp> {
  const { default: loaded } = await loadOptional('Images', PACKAGE, () => import('sharp'));
  // The app around Orloj may have its own. One from before 0.34 would leave photos lying on their side.
  if (!('autoOrient' in loaded.prototype)) throw new MissingPackageError('Images', PACKAGE);
  return loaded;
}
