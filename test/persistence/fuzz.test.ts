/** Damaged bytes under a right checksum are refused, or give a sound value. They never cost memory afterwards. */
import { expect, it } from 'vitest';
import { RdbError } from '../../src/engine/persistence/rdb/errors.ts';
import { Draw } from '../differential/harness/draw.ts';
import { contentsOf, valueOf } from './contents.ts';
import { fill, SMALL_SPECIMENS } from './specimens.ts';
import {
  bytesLeftOver,
  bytesOf,
  FIRST_SEED,
  FUZZ_TIMEOUT_MS,
  load,
  ROUNDS_FACTOR,
  save,
  startEngine,
  withChecksum,
} from './support.ts';
import { DAMAGED_VALUES, OLD_VALUES } from './values.ts';

const TELLING_BYTES = [0, 1, 2, 0x3f, 0x40, 0x7f, 0x80, 0x81, 0xc0, 0xc3, 0xe0, 0xf0, 0xf4, 0xfc, 0xfe, 0xff];
const HUGE_LENGTHS = ['\x80\x7f\xff\xff\xff', '\x80\x20\0\0\0', `\x81${'\xff'.repeat(8)}`, '\xff'.repeat(8)];

function mutate(draw: Draw, original: string, others: string[]): string {
  let text = original;
  do {
    const at = draw.between(0, draw.chance(0.2) ? Math.min(16, text.length) : text.length);
    const put = (inserted: string, removed: number) =>
      text.slice(0, at) + inserted + text.slice(at + removed);
    const byte = (code: number) => put(String.fromCharCode(code & 0xff), 1);
    const piece = draw
      .pick([text, draw.pick(others)])
      .slice(draw.between(0, 60))
      .slice(0, draw.between(1, 20));
    text = draw.pick([
      () => byte(draw.between(0, 255)),
      () => byte(draw.pick(TELLING_BYTES)),
      () => byte(text.charCodeAt(at) ^ (1 << draw.between(0, 7))),
      () => byte(text.charCodeAt(at) + draw.pick([-1, 1])),
      () => put(draw.pick(HUGE_LENGTHS), draw.pick([1, 8])),
      () => put(piece, draw.pick([0, piece.length])),
      () => put('', draw.pick([1, 4, text.length])),
    ])();
  } while (draw.chance(0.35));
  return text;
}

async function specimens() {
  const payloads = [...OLD_VALUES, ...DAMAGED_VALUES].map(([, value]) => value);
  const files: string[] = [];
  for (const rdbcompression of ['yes', 'no']) {
    const source = startEngine({ rdbcompression, 'maxmemory-policy': 'allkeys-lru' });
    await fill(source.call, SMALL_SPECIMENS);
    for (const key of (await source.call('KEYS', '*')) as string[]) {
      payloads.push(((await source.call('DUMP', key)) as string).slice(0, -10));
    }
    files.push(
      save(source, { aux: { name: 'value' }, libraries: ['source'] })
        .toString('latin1')
        .slice(0, -8),
    );
  }
  return { payloads, files };
}

it('survives damaged payloads', { timeout: FUZZ_TIMEOUT_MS }, async () => {
  const { payloads } = await specimens();
  const ours = startEngine();
  const draw = new Draw(FIRST_SEED);
  let accepted = 0;
  for (let left = 6000 * ROUNDS_FACTOR; left > 0; left--) {
    const payload = withChecksum(bytesOf(`${mutate(draw, draw.pick(payloads), payloads)}\x0b\0`));
    const reply = await ours.call('RESTORE', 'key', 0, payload).catch((error: Error) => error.message);
    const isAccepted = reply === 'OK';
    if (isAccepted) {
      accepted++;
      await ours.call('RESTORE', 'copy', 0, (await ours.call('DUMP', 'key')) as string);
    }
    const hex = payload.toString('hex');
    const [value, copy] = [await valueOf(ours.call, 'key'), await valueOf(ours.call, 'copy')];
    expect({
      hex,
      reply,
      copy,
      keys: await ours.call('DBSIZE'),
      leftOver: await bytesLeftOver(ours),
    }).toEqual({
      hex,
      reply: expect.stringMatching(/^OK$|ERR Bad data format|ERR Cannot restore 'key'/),
      copy: value,
      keys: isAccepted ? 2 : 0,
      leftOver: 0,
    });
  }
  expect(accepted).toBeGreaterThan(300);
});

it('survives damaged files', { timeout: FUZZ_TIMEOUT_MS }, async () => {
  const { files, payloads } = await specimens();
  const [ours, copy] = [startEngine(), startEngine()];
  const draw = new Draw(FIRST_SEED);
  let accepted = 0;
  for (let left = 600 * ROUNDS_FACTOR; left > 0; left--) {
    const file = withChecksum(bytesOf(mutate(draw, draw.pick(files), payloads)));
    try {
      load(ours, file, { chunkBytes: draw.pick([100, 65_536]) });
      accepted++;
    } catch (error) {
      if (!(error instanceof RdbError && error.offset! <= file.length)) throw error;
    }
    load(copy, save(ours));
    expect(await contentsOf(copy.call)).toEqual(await contentsOf(ours.call));
    expect([await bytesLeftOver(ours), await bytesLeftOver(copy)]).toEqual([0, 0]);
  }
  expect(accepted).toBeGreaterThan(30);
});
