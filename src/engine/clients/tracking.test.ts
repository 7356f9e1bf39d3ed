import { expect, it } from 'vitest';
import { Session } from '../../backends/embedded/session.ts';
import { Engine } from '../engine.ts';

it('bounds the memory that the names of tracked keys take', { timeout: 30_000 }, async () => {
  const engine = new Engine();
  const session = new Session(engine);
  await session.run(['CLIENT', 'TRACKING', 'ON'], false);
  const name = Buffer.alloc(2 ** 24);
  for (name[0] = 0; name[0] < 20; name[0]++) await session.run(['GET', name], false);
  expect(engine.tracking.readers.keyCount).toBe(15);
  engine.close();
  expect(engine.tracking.readers.byteSize).toBe(0);
});
