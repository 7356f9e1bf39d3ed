import { writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { RedstartError } from '../../src/core/errors.ts';
import { allDirectives } from '../../src/engine/config/catalog.ts';
import { Config } from '../../src/engine/config/config.ts';
import { ConfReader, parseConf } from '../../src/server/conf-file.ts';
import { rewriteConf } from '../../src/server/conf-rewrite.ts';
import { rewriteUntilSettled } from '../../src/server/files.ts';
import { confFile } from './support.ts';

const ROUNDS = Number(process.env.REDSTART_FUZZ_ROUNDS ?? 1);
const TIMEOUT_MS = 60_000 * ROUNDS;

const bytes = fc.uint8Array({ maxLength: 8 }).map((array) => Buffer.from(array).toString('latin1'));
const name = fc.constantFrom(
  ...allDirectives().keys(),
  'user',
  'save',
  'SAVE',
  'constructor',
  '__proto__',
  '#',
);
const word = fc.oneof(
  fc.constantFrom(
    'yes',
    'NO',
    '""',
    "''",
    '"',
    '\\',
    '#',
    '"#"',
    '1gb',
    '10%',
    'pubsub',
    '"a\\x00\\n"',
    '9'.repeat(400),
    '9223372036854775807',
  ),
  fc.integer({ min: -2, max: 99 }).map(String),
  bytes,
);
const line = fc
  .tuple(
    name,
    fc.oneof(fc.tuple(word), fc.array(word, { maxLength: 4 })),
    fc.constantFrom('\n', '\r\n', '\r'),
  )
  .map(([first, rest, ending]) => `${first} ${rest.join(' ')}${ending}`);

function load(text: string): Config | RedstartError {
  try {
    return new Config(parseConf(text, 'fuzz.conf'));
  } catch (error) {
    if (error instanceof RedstartError) return error;
    throw error;
  }
}

const shown = (config: Config) => [...allDirectives().values()].map((directive) => config.show(directive));

it('loads any redis.conf, or refuses it in one line that gives the place', { timeout: TIMEOUT_MS }, () => {
  fc.assert(
    fc.property(fc.array(fc.oneof(line, bytes), { maxLength: 3 }), (lines) => {
      const result = load(lines.join(''));
      return result instanceof Config || /^fuzz\.conf, line \d+: [ -~]+$/.test(result.message);
    }),
    { seed: 1, numRuns: 2000 * ROUNDS },
  );
});

it('rewrites any file so that it loads as any settings', { timeout: TIMEOUT_MS }, () => {
  const file = confFile('');
  const text = fc
    .array(line, { minLength: 20, maxLength: 40 })
    .map((lines) => lines.filter((one) => !one.startsWith('user') && load(one) instanceof Config).join(''));
  fc.assert(
    fc.property(text, text, (before, wanted) => {
      const config = load(wanted) as Config;
      writeFileSync(file, before, 'latin1');
      rewriteUntilSettled(file, () =>
        rewriteConf(file, { config, users: new Map(), usersAtStart: new Map(), unsaved: [] }),
      );
      expect(shown(new Config(new ConfReader().addFile(file).statements))).toEqual(shown(config));
    }),
    { seed: 2, numRuns: 40 * ROUNDS },
  );
});
