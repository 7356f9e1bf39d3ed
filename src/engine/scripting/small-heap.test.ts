import { execFileSync } from 'node:child_process';
import { expect, it } from 'vitest';

/** Runs a program that has a `store`, and gives what it prints. */
function runInSmallHeap(program: string): unknown {
  const opening = `import { open } from '${new URL('../../index.ts', import.meta.url).href}';
    const store = await open('memory:');`;
  const flags = ['--max-old-space-size=64', '--expose-gc', '--import=tsx', '--input-type=module'];
  const source = `${opening}${program}; await store.close();`;
  return JSON.parse(execFileSync(process.execPath, [...flags, '--eval', source], { encoding: 'utf8' }));
}

it(
  'serves a host whose own data fills most of the heap, with no forced collection',
  { timeout: 30_000 },
  () => {
    const outcome = runInSmallHeap(`
    await store.call('FUNCTION', 'LOAD', \`#!lua name=counters
      local step = 2
      redis.register_function('count', function(keys) return redis.call('INCRBY', keys[1], step) end)\`);
    const limiter = store.limiter('api', { limit: 1000, per: '1h' });
    await limiter.take('first');
    globalThis.own = [];
    for (gc(); process.memoryUsage().heapUsed < 0.74 * 64 * 2 ** 20; gc({ type: 'minor' })) {
      own.push(Array.from({ length: 50_000 }, () => 1));
    }
    let collections = 0;
    const collect = gc;
    globalThis.gc = (options) => (options ? collect(options) : collect(void collections++));
    let allowed = 0;
    let count;
    for (let round = 0; round < 20; round++) {
      const results = await Promise.all(Array.from({ length: 200 }, (_, key) => limiter.take(key)));
      allowed += results.filter((result) => result.allowed).length;
      for (let call = 0; call < 100; call++) count = await store.call('FCALL', 'count', 1, 'n');
    }
    console.log(JSON.stringify({ allowed, count, collections }))`);
    expect(outcome).toEqual({ allowed: 4000, count: 4000, collections: 0 });
  },
);

it('outlives a status of line breaks, and scripts that compile large', { timeout: 30_000 }, () => {
  const outcome = runInSmallHeap(`
    const status = await store.call('EVAL', "return {ok = string.rep('a\\\\n', 3e6)}", 0);
    for (let id = 0; id < 20; id++) {
      await store.call('EVAL', \`local a, t = \${id}, {} if not a then \${'t.x=t[a]-a '.repeat(1000)} end\`, 0);
    }
    const cached = Number(/cached_scripts:(\\d+)/.exec(await store.call('INFO', 'memory'))[1]);
    console.log(JSON.stringify([status.length, status.includes('\\n'), cached < 10]))`);
  expect(outcome).toEqual([6e6, false, true]);
});

it('keeps no long error alive, and stops a function that hoards its arguments', { timeout: 30_000 }, () => {
  const outcome = runInSmallHeap(`
    for (let id = 0; id < 50; id++) {
      const script = "return {err = 'A_VERY_LONG_CODE_' .. ARGV[1] .. ' ' .. string.rep('x', 2e6)}";
      await store.call('EVAL', script, 0, id).catch(() => {});
    }
    await store.call('FUNCTION', 'LOAD', \`#!lua name=hoard
      local kept = {}
      redis.register_function('keep', function(_, args) kept[#kept + 1] = args[1] end)\`);
    try {
      for (let id = 0; id < 5000; id++) await store.call('FCALL', 'keep', 0, 'x'.repeat(50_000) + id);
    } catch (error) {
      console.log(JSON.stringify(error.message));
    }`);
  expect(outcome).toContain('the JavaScript heap is nearly full');
});
