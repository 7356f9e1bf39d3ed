import { expect, it } from 'vitest';
import { encodeCommand, RespClient } from '../support/resp-client.ts';
import { Draw } from './harness/draw.ts';
import { differ, quote, showDifference } from './harness/report.ts';
import { onBoth, withFreshState, type Sides } from './harness/servers.ts';
import { describeAgainstRedis, expectNoDifference, FUZZ_TIMEOUT_MS } from './harness/suite.ts';

/** Sends the pieces, each in a read of its own, and gives all that comes back until the server hangs up. */
async function compareOutput(sides: Sides, pieces: string[], config = {}): Promise<string | undefined> {
  const [ours, theirs] = await onBoth(sides, (side) =>
    withFreshState(side, config, async () => {
      const client = await RespClient.connect(side.port);
      for (const piece of pieces) {
        client.write(piece);
        await side.control.call('PING');
      }
      return (await client.readToEnd()).map(({ raw }) => raw).join('');
    }),
  );
  const difference = differ(`the output for ${quote(pieces.join(''))}`, ours, theirs);
  return difference && showDifference(difference);
}

const QUIT = 'QUIT\r\n';

const FRAMES: Record<string, string> = {
  'an inline command': 'SET a 1\r\nGET a\n',
  'blank lines': '\r\n\n   \r\n\t\nPING\r\n',
  'inline quotes and escapes':
    String.raw`RPUSH l "a b" 'c d' "\x41\xzz\n\r\t\b\a\"\\" 'e\'f\n' "" g"h i"` + '\r\nLRANGE l 0 -1\r\n',
  'an open double quote': 'PING\r\nECHO "a\r\n',
  'an open single quote': "ECHO 'a\r\n",
  'text right after a closing quote': 'ECHO "a"b\r\n',
  'empty and negative arrays': '*0\r\n*-1\r\n*-20\r\nPING\r\n',
  'an array length that is no number': '*x\r\n',
  'an array length that is missing': '*\r\n',
  'an array length with a sign or a zero': '*+1\r\n$4\r\nPING\r\n',
  'an array length with a leading zero': '*01\r\n$4\r\nPING\r\n',
  'an array length past 31 bits': '*2147483648\r\n',
  'an array length past 64 bits': '*99999999999999999999\r\n',
  'an element that is no string': '*1\r\n:1\r\n',
  'a nested array': '*1\r\n*1\r\n',
  'a blank line for an element': '*1\r\n\r\n',
  'a negative string length': '*1\r\n$-1\r\n',
  'a string length that is no number': '*1\r\n$4x\r\n',
  'a string length with a leading zero': '*1\r\n$04\r\nPING\r\n',
  'a string length past the limit': '*1\r\n$536870913\r\n',
  'other bytes in place of CRLF': '*2\r\n$4\r\nECHOxx$1\r\nayy',
  'an empty command name': '*1\r\n$0\r\n\r\n',
  'line ends in an unknown command': encodeCommand(['a\r\nb', 'c\nd', 'e\0f']),
  'a long unknown command': encodeCommand(['n'.repeat(200), 'a'.repeat(100), 'b'.repeat(100), 'c']),
  'a subcommand by its full name': encodeCommand(['client|id']) + encodeCommand(['CLIENT']),
  'other frame types': '+PING\r\n$4\r\nPING\r\n%1\r\n',
  'good commands ahead of a bad frame': 'INCR a\r\nINCR a\r\n*1\r\n$x\r\nINCR a\r\n',
  'commands after QUIT': 'QUIT now\r\nPING\r\n',
  'QUIT in a transaction': 'MULTI\r\nPING\r\n',
  'QUIT while subscribed': 'SUBSCRIBE a\r\n',
  'commands behind waits that time out':
    'BLPOP a 0.01\r\nPING\r\nBLMOVE a b LEFT LEFT 0.001\r\nBZMPOP 0.0001 1 a MIN\r\nBZPOPMIN a 0.01\r\nINCR a\r\n',
  'a bad frame behind a wait': 'BLPOP a 0.01\r\n*x\r\n',
  'replies switched off': 'CLIENT REPLY OFF\r\nINCR a\r\nNOSUCH\r\nCLIENT REPLY ON\r\nINCR a\r\n',
  'a skipped reply': 'CLIENT REPLY SKIP\r\nINCR a\r\nINCR a\r\nCLIENT REPLY maybe\r\n',
};

const ENDLESS_LINES: Record<string, string> = {
  'an inline command': '',
  'an array length': '*',
  'a string length': '*1\r\n$',
};

const BEFORE_AUTH: Record<string, string> = {
  'eleven arguments': '*11\r\n',
  'ten arguments': encodeCommand(['DEL', ...'abcdefghi'.split('')]),
  'a string over 16 KB': '*2\r\n$4\r\nAUTH\r\n$16385\r\n',
  'a long command right behind AUTH': `AUTH secret\r\n${encodeCommand(['DEL', ...'abcdefghijkl'.split('')])}`,
};

const INLINE_PIECES = [
  ' ',
  ' ',
  '\t',
  '\v',
  '\r',
  '"',
  '"',
  "'",
  "'",
  '\\',
  '\\x',
  '4',
  'f',
  'n',
  'ab',
  '\xff',
  '""',
];

describeAgainstRedis('the wire protocol', (sides) => {
  it.each(Object.entries(FRAMES))('agrees on %s', async (_, bytes) => {
    expect(await compareOutput(sides, [bytes + QUIT])).toBeUndefined();
  });

  it.each(Object.entries(ENDLESS_LINES))('agrees on %s that never ends', async (_, start) => {
    const line = start.slice(-1).padEnd(64 * 1024 + 1, '1');
    expect(await compareOutput(sides, [start.slice(0, -1) + line])).toBeUndefined();
  });

  it.each(Object.entries(BEFORE_AUTH))('agrees on %s before AUTH', async (_, bytes) => {
    expect(await compareOutput(sides, [bytes + QUIT], { requirepass: 'secret' })).toBeUndefined();
  });

  it('splits random inline commands alike', { timeout: FUZZ_TIMEOUT_MS }, () =>
    expectNoDifference(150, (seed) => {
      const draw = new Draw(seed);
      const words = draw.times(draw.between(1, 8), () => draw.pick(INLINE_PIECES)).join('');
      return compareOutput(sides, [`RPUSH l ${words}\r\nLRANGE l 0 -1\r\n${QUIT}`]);
    }),
  );

  it('reads frames that are cut anywhere', { timeout: FUZZ_TIMEOUT_MS }, () =>
    expectNoDifference(30, (seed) => {
      const draw = new Draw(seed, { elements: 20, elementBytes: 40_000, longShare: 0.03 });
      const commands = draw.times(6, () =>
        draw.chance(0.3) ? 'LRANGE l 0 -1\r\n' : encodeCommand(['RPUSH', 'l', draw.member(), draw.member()]),
      );
      const bytes = `${commands.join('')}LRANGE l 0 -1\r\n${QUIT}`;
      const cuts = [0, ...draw.times(20, () => draw.between(0, bytes.length)).toSorted((a, b) => a - b)];
      return compareOutput(
        sides,
        cuts.map((cut, index) => bytes.slice(cut, cuts[index + 1])),
      );
    }),
  );
});
