import { getRandomValues } from 'node:crypto';

/** A fast generator that can be seeded (Chris Doty-Humphrey's SFC32). It is not for secrets. */
export class Random {
  private readonly state: Int32Array;

  constructor(seed?: number) {
    this.state = seed === undefined ? getRandomValues(new Int32Array(4)) : Int32Array.of(0, seed, 0, 1);
    for (let round = 0; round < 12; round++) this.int32();
  }

  int32(): number {
    const { state } = this;
    const result = (state[0] + state[1] + state[3]++) | 0;
    state[0] = state[1] ^ (state[1] >>> 9);
    state[1] = state[2] + (state[2] << 3);
    state[2] = ((state[2] << 21) | (state[2] >>> 11)) + result;
    return result;
  }

  /** At least 0 and below 1. */
  fraction(): number {
    return (this.int32() >>> 0) / 2 ** 32;
  }

  /** An integer from 0 to `bound - 1`. */
  below(bound: number): number {
    return Math.floor(this.fraction() * bound) | 0;
  }
}
