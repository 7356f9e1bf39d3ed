import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createAdaptorServer } from '@hono/node-server';
import express5 from 'express';
import express4 from 'express4';
import fastify5 from 'fastify';
import fastify4 from 'fastify4';
import { Hono } from 'hono';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { openForTest } from '../../test/support/backends.ts';
import type { Limiter, LimiterOptions } from '../index.ts';
import { manualClock } from '../testing/index.ts';
import { addressKey } from './client-address.ts';
import { rateLimit as forExpress } from './express.ts';
import { rateLimit as forFastify } from './fastify.ts';
import { rateLimit as forHono } from './hono.ts';
import type { LimitOptions } from './rate-limit.ts';

type Limits = [Limiter, LimitOptions<unknown>?][];
interface Setup {
  limits: Limits;
  handle: () => void;
  behindProxy?: boolean;
  ownRefusal?: boolean;
}

async function listen(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

async function onExpress(express: typeof express5, { limits, handle, behindProxy, ownRefusal }: Setup) {
  const app = express()
    .set('trust proxy', behindProxy ? 1 : false)
    .set('env', 'test');
  for (const [limiter, options] of limits) {
    app.use(
      forExpress(limiter, {
        ...options,
        onRefused: ownRefusal ? (_, response, { banned }) => response.json({ banned }) : undefined,
      }),
    );
  }
  app.get('/', (_, response) => void (handle(), response.send('ok')));
  return listen(createServer(app));
}

async function onFastify(fastify: typeof fastify5, { limits, handle, behindProxy, ownRefusal }: Setup) {
  const app = fastify({ trustProxy: behindProxy ? 'loopback' : false });
  for (const [limiter, options] of limits) {
    app.addHook(
      'onRequest',
      forFastify(limiter, {
        ...options,
        onRefused: ownRefusal ? (_, reply, { banned }) => reply.send({ banned }) : undefined,
      }),
    );
  }
  app.addHook('onSend', () => new Promise<void>((resolve) => setTimeout(resolve, 1)));
  app.get('/', async () => (handle(), 'ok'));
  await app.ready();
  return listen(app.server);
}

const frameworks = {
  'Express 4': (setup: Setup) => onExpress(express4, setup),
  'Express 5': (setup: Setup) => onExpress(express5, setup),
  'Fastify 4': (setup: Setup) => onFastify(fastify4 as never, setup),
  'Fastify 5': (setup: Setup) => onFastify(fastify5, setup),

  async Hono({ limits, handle, behindProxy, ownRefusal }: Setup) {
    const app = new Hono().onError((_, context) => context.text('failed', 500));
    for (const [limiter, options] of limits) {
      app.use(
        forHono(limiter, {
          ...options,
          address: behindProxy ? ({ req }) => req.header('X-Forwarded-For')?.split(',').at(-1) : undefined,
          onRefused: ownRefusal ? (context, { banned }) => context.json({ banned }) : undefined,
        }),
      );
    }
    app.get('/', () => (handle(), new Response('ok')));
    return listen(createAdaptorServer({ fetch: app.fetch, overrideGlobalObjects: false }) as Server);
  },
};

describe.each(Object.keys(frameworks) as (keyof typeof frameworks)[])('%s', (framework) => {
  async function start(
    rules: Partial<LimiterOptions>,
    options?: LimitOptions<unknown>,
    setup?: Partial<Setup>,
  ) {
    const clock = manualClock();
    const store = await openForTest('memory:', { clock });
    const limiter = store.limiter('api', { limit: 1, per: '10s', ...rules });
    const handle = vi.fn<() => void>();
    const url = await frameworks[framework]({
      ...setup,
      handle,
      limits: [[limiter, options], ...(setup?.limits ?? [])],
    });
    const get = async (forwardedFor = '') => {
      const response = await fetch(url, { headers: { 'X-Forwarded-For': forwardedFor } });
      return [
        response.status,
        response.headers.get('RateLimit'),
        response.headers.get('Retry-After'),
        await response.text(),
      ];
    };
    const statuses = async (...clients: string[]) => {
      const found = [];
      for (const client of clients) found.push((await get(client))[0]);
      return found;
    };
    return { store, clock, limiter, handle, get, statuses, url };
  }

  it('counts down, refuses without running the route, and admits after Retry-After', async () => {
    const { clock, handle, get } = await start({ limit: 2 });
    expect(await get()).toEqual([200, '"default";r=1;t=10', null, 'ok']);
    await clock.advance(3500);
    expect(await get()).toEqual([200, '"default";r=0;t=10', null, 'ok']);
    expect(await get()).toEqual([429, '"default";r=0;t=7', '7', 'Too many requests']);
    expect(handle).toHaveBeenCalledTimes(2);
    await clock.advance('7s');
    expect((await get())[0]).toBe(200);
  });

  it('states each limit as a policy, in whole seconds', async () => {
    const limits = [
      { limit: 1000, per: '1h' },
      { limit: 1, per: 300 },
      { limit: 3, per: 1500 },
    ];
    const { url } = await start({ limit: undefined, per: undefined, limits }, { policy: 'api' });
    for (const status of [200, 429]) {
      const response = await fetch(url);
      expect([response.status, response.headers.get('RateLimit-Policy')]).toEqual([
        status,
        '"api";q=3;w=1, "api-2";q=3;w=2, "api-3";q=1000;w=3600',
      ]);
    }
  });

  it('ignores a forwarded address by default', async () => {
    const { statuses, limiter } = await start({});
    expect(await statuses('192.0.2.1', '192.0.2.2')).toEqual([200, 429]);
    expect(await limiter.peek('127.0.0.1')).toMatchObject({ allowed: false });
  });

  it("takes a trusted proxy's word and no more, and groups IPv6", async () => {
    const { statuses } = await start({}, {}, { behindProxy: true });
    expect(await statuses('192.0.2.1', '192.0.2.2', '192.0.2.3, 192.0.2.1')).toEqual([200, 200, 429]);
    expect(await statuses('2001:db8:0:100::1', '2001:db8:0:1ff::2', '2001:db8:0:200::1')).toEqual([
      200, 429, 200,
    ]);
  });

  it('takes a key, a cost and a skip, and stacks with another limit', async () => {
    const other = (await openForTest('memory:')).limiter('day', { limit: 9, per: '1d' });
    const skip = vi.fn<() => boolean>().mockReturnValueOnce(true);
    const options = { key: async (_: unknown, address: string) => `login:${address}`, cost: () => 2, skip };
    const { get, limiter } = await start({ limit: 5 }, options, {
      limits: [[other, { policy: 'day', key: () => undefined }]],
    });
    expect((await get())[1]).toBe('"day";r=8;t=86400');
    expect(
      String((await get())[1])
        .split(', ')
        .sort(),
    ).toEqual(['"day";r=7;t=86400', '"default";r=3;t=10']);
    expect(await limiter.peek('login:127.0.0.1')).toMatchObject({ remaining: 3 });
  });

  it('lets the application word a refusal', async () => {
    const { get } = await start({ ban: '1m' }, {}, { ownRefusal: true });
    await get();
    expect(await get()).toEqual([429, '"default";r=0;t=60', '60', '{"banned":true}']);
  });

  it.each([
    ['throw', [500, null, null]],
    ['allow', [200, null, null]],
    ['deny', [429, null, '1']],
  ] as const)("follows onFailure: '%s', and claims no quota", async (onFailure, expected) => {
    const { get, store } = await start({ onFailure });
    await store.call('CONFIG', 'SET', 'maxmemory', 1);
    expect((await get()).slice(0, 3)).toEqual(expected);
  });

  it('does not run the route when a function of the application fails', async () => {
    const key = vi
      .fn<() => Promise<string>>()
      .mockRejectedValueOnce(new Error('broken'))
      .mockRejectedValue(undefined);
    const { statuses, handle } = await start({}, { key });
    expect(await statuses('', '')).toEqual([500, 500]);
    expect(handle).not.toHaveBeenCalled();
  });
});

it.each([
  ['192.0.2.1', '192.0.2.1'],
  ['192.0.2.1:50123', '192.0.2.1'],
  ['::ffff:192.0.2.1', '192.0.2.1'],
  ['::FFFF:c000:201', '192.0.2.1'],
  ['64:ff9b::192.0.2.1', '192.0.2.1'],
  ['2001:DB8:0:01ab:1:2:3:4', '2001:db8:0:100::/56'],
  ['[2001:db8:0:1ab::1]:443', '2001:db8:0:100::/56'],
  ['fe80::1%eth0', 'fe80::/56'],
  ['nobody', 'unknown'],
  ['1'.repeat(10_000), 'unknown'],
  [undefined, 'unknown'],
])('finds the key of address %#', (address, key) => {
  expect(addressKey(address, 56)).toBe(key);
});

it('refuses bad options at once, and a Hono request with no socket', async () => {
  const limiter = (await openForTest('memory:')).limiter('api', { limit: 1, per: '1s' });
  for (const options of [
    { keys: 1 },
    { key: 'ip' },
    { cost: 0 },
    { ipv6Subnet: 129 },
    { policy: 'a"\r\n' },
  ]) {
    expect(() => forExpress(limiter, options as never)).toThrow(Object.keys(options)[0]);
  }
  expect(() => forFastify({} as never)).toThrow('store.limiter()');
  const app = new Hono().use(forHono(limiter)).onError((error, context) => context.text(error.message, 500));
  expect(await (await app.request('/')).text()).toContain('needs the address option');
});
