import { once } from 'node:events';
import { connect } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { serve } from '../../src/server/index.ts';

it('reads a client that takes its replies no faster than its commands run', async () => {
  const server = await serve({ port: 0 });
  onTestFinished(() => server.close());
  const count = 400_000;
  await server.store.call('SET', 'key', 'v'.repeat(93));
  const socket = connect(server.port, '127.0.0.1');
  onTestFinished(() => void socket.destroy());
  await once(socket, 'connect');
  let receivedBytes = 0;
  socket.on('data', (chunk) => (receivedBytes += chunk.length));
  socket.write('*2\r\n$3\r\nGET\r\n$3\r\nkey\r\n'.repeat(count));

  let mostHeldBytes = 0;
  while (receivedBytes < count * 100) {
    await nextTurn();
    const clients = (await server.store.call('CLIENT', 'LIST')) as string;
    for (const [, held] of clients.matchAll(/ qbuf=(\d+)/g))
      mostHeldBytes = Math.max(mostHeldBytes, Number(held));
  }
  expect(receivedBytes).toBe(count * 100);
  expect(mostHeldBytes).toBeLessThan(2 ** 22);
});
