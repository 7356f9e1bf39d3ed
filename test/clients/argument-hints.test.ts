import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { findTool } from '../support/real-servers.ts';
import { isMissing, useServer } from './support.ts';

const program = findTool('redis-cli');

describe.skipIf(isMissing('redis-cli', program !== undefined))("redis-cli's hints", () => {
  const server = useServer();

  it.each([
    ['set k ', 'value [NX|XX] [GET] [EX seconds|PX ms|EXAT unix-seconds|PXAT unix-ms|KEEPTTL]'],
    ['set k v nx ex ', 'seconds [GET]'],
    ['hset k ', 'field value [field value ...]'],
    ['lmove a b ', 'LEFT|RIGHT LEFT|RIGHT'],
    ['zunion 1 a ', '[key ...] [WEIGHTS weight [weight ...]] [AGGREGATE SUM|MIN|MAX] [WITHSCORES]'],
    ['hello ', '[protover [AUTH username password] [SETNAME name]]'],
    ['client setinfo ', 'LIB-NAME|LIB-VER value'],
    ['client list ', '[TYPE type|ID id [id ...]]'],
    ['command list ', '[FILTERBY MODULE|ACLCAT|PATTERN value]'],
  ])('follow "%s"', async (typed, hint) => {
    const address = ['-h', '127.0.0.1', '-p', String(server.port)];
    const { stdout } = await promisify(execFile)(program!, [...address, '--test_hint', typed]);
    expect(stdout.trim()).toBe(hint);
  });
});
