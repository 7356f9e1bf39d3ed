import { Opaque } from '../runtime/table.ts';

/** `cjson.null`. */
export const JSON_NULL = new Opaque('userdata');

export class JsonSettings {
  encodeMaxDepth = 1000;
  decodeMaxDepth = 1000;
  numberPrecision = 14;
  /** An array is too sparse if its highest key passes both `sparseSafe` and `sparseRatio` times its count. */
  sparseRatio = 2;
  sparseSafe = 10;
  convertsSparse: boolean | string = false;
  encodesInvalidNumbers: boolean | string = false;
  decodesInvalidNumbers: boolean | string = true;
  keepsBuffer: boolean | string = true;
}
