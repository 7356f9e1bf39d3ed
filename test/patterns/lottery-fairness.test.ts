import { createCipheriv, randomBytes, randomInt } from 'node:crypto';
import { beforeEach, expect, it, vi } from 'vitest';
import { describeBackends } from '../support/backends.ts';

vi.mock('node:crypto', async (original) => {
  const crypto = await original<typeof import('node:crypto')>();
  return {
    ...crypto,
    randomBytes: vi.fn<typeof randomBytes>(crypto.randomBytes),
    randomInt: vi.fn<typeof randomInt>(crypto.randomInt),
  };
});

/** What chi-squared passes with a chance of 1 in 1,000, by its degrees of freedom. */
const CRITICAL = { 2: 13.82, 6: 22.46, 59: 98.32 };

const named = (start: string, count: number) => Array.from({ length: count }, (_, index) => start + index);

function chiSquared(outcomes: string[], chanceOf: (outcome: string) => number) {
  const counts = new Map<string, number>();
  for (const outcome of outcomes) counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
  let sum = 0;
  for (const [outcome, count] of counts) {
    const expected = chanceOf(outcome) * outcomes.length;
    sum += (count - expected) ** 2 / expected;
  }
  return { kinds: counts.size, sum };
}

/** Call it once the store is open, so that only the lottery takes from the stream. */
function seedRandomness() {
  const stream = createCipheriv('aes-128-ctr', Buffer.alloc(16, 7), Buffer.alloc(16));
  const bytes = (length: number) => stream.update(Buffer.alloc(length));
  vi.mocked(randomBytes).mockImplementation(bytes);
  vi.mocked(randomInt).mockImplementation(((below: number) =>
    Number(bytes(8).readBigUInt64LE() % BigInt(below))) as typeof randomInt);
}

beforeEach(() => () => void vi.resetAllMocks());

describeBackends((bed) => {
  it.each([0, 3])('draws every order of three in five equally often, with %i stored', async (stored) => {
    const { store } = await bed.site({ timeout: '1m' });
    const raffle = store.raffle('r');
    await raffle.size();
    seedRandomness();
    const entrants = ['a', 'b', 'c', 'd', 'e'];
    const draws = named('d', 900).map((id) =>
      Promise.all([
        raffle.clear(),
        // Counting keeps the first entries from travelling with the draws.
        stored > 0 && Promise.all([raffle.enter(entrants.slice(0, stored)), raffle.size()]),
        raffle.enter(entrants),
        raffle.draw(id, 2),
        raffle.draw('next', 1),
      ]),
    );
    const orders = (await Promise.all(draws)).map(
      ([, , , one, other]) => one.winners.join('') + other.winners[0],
    );
    const { kinds, sum } = chiSquared(orders, () => 1 / 60);
    expect(kinds).toBe(60);
    expect(sum).toBeLessThan(CRITICAL[59]);
  });

  it('samples each entrant equally often', async () => {
    const raffle = (await bed.site()).store.raffle('r');
    await raffle.enter(named('user', 7));
    seedRandomness();
    const samples = await Promise.all(named('', 1400).map(() => raffle.sample(1)));
    const { kinds, sum } = chiSquared(samples.flat(), () => 1 / 7);
    expect(kinds).toBe(7);
    expect(sum).toBeLessThan(CRITICAL[6]);
  });

  it('passes over a random word that would favour the first entrants', async () => {
    const raffle = (await bed.site()).store.raffle('r');
    await raffle.enter(['a', 'b', 'c']);
    // 2^48 leaves 1 when divided by 3, so only the highest word is one too many.
    const sampleWith = (...words: number[]) => {
      const random = Buffer.alloc(60);
      for (const [index, word] of words.entries()) random.writeUIntLE(word, index * 6, 6);
      vi.mocked(randomBytes).mockImplementationOnce(() => random);
      return raffle.sample(1);
    };
    expect([await sampleWith(2 ** 48 - 1, 1), await sampleWith(2 ** 48 - 2, 1)]).toEqual([['b'], ['c']]);
  });

  it("keeps a prize's odds when another has run out", async () => {
    const prizes = { car: { chance: 0.5, stock: 1 }, pen: { chance: 0.2 }, cap: { chance: 0.05 } };
    const wheel = (await bed.site()).store.wheel('w', { prizes });
    await wheel.remaining();
    seedRandomness();
    const spins = await Promise.all(named('s', 3000).map((id) => wheel.spin('u', id)));
    const afterCar = spins.slice(spins.findIndex(({ prize }) => prize === 'car') + 1);
    const chances: Record<string, number> = { pen: 0.2, cap: 0.05, lost: 0.75 };
    const { kinds, sum } = chiSquared(
      afterCar.map(({ status, prize }) => prize ?? status),
      (outcome) => chances[outcome],
    );
    expect(kinds).toBe(3);
    expect(sum).toBeLessThan(CRITICAL[2]);
  });

  it('gives each prize exactly its share of the tickets', async () => {
    const prizes = { a: { chance: 0.1 }, none: { chance: 0 }, b: { chance: 0.2 }, c: { chance: 1e-14 } };
    const wheel = (await bed.site()).store.wheel('w', { prizes });
    const spins = [0, 1e13 - 1, 1e13, 3e13 - 1, 3e13, 3e13 + 1].map((ticket) => {
      vi.mocked(randomInt).mockImplementationOnce(() => ticket);
      return wheel.spin('u', ticket);
    });
    expect((await Promise.all(spins)).map(({ prize }) => prize)).toEqual([
      'a',
      'a',
      'b',
      'b',
      'c',
      undefined,
    ]);
    expect(randomInt).toHaveBeenLastCalledWith(1e14);
  });
});
