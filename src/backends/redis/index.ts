import type { Backend, Logger } from '../../core/backend.ts';
import { RedisBackend } from './backend.ts';
import { checkRedisOptions, type Endpoint, type RedisOptions } from './options.ts';

export interface RedisSettings {
  redis?: RedisOptions;
  logger: Logger;
  timeoutMs: number;
  maxWaiting: number;
  replicas?: number;
  requireServer: boolean;
}

/**
 * Connects to a server, a Cluster or a Sentinel group, trying for up to `timeoutMs`. A refusal that trying again
 * cannot cure rejects at once.
 */
export async function openRedis(endpoint: Endpoint, settings: RedisSettings): Promise<Backend> {
  const { redis = {}, logger, timeoutMs, maxWaiting, replicas, requireServer } = settings;
  checkRedisOptions(endpoint, redis);
  const backend = new RedisBackend({ endpoint, redis, logger, timeoutMs, maxWaiting }, replicas);
  try {
    await backend.open(requireServer);
  } catch (error) {
    await backend.close();
    throw error;
  }
  return backend;
}
