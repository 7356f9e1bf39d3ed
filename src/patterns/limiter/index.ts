export type { Decision } from './decision.ts';
export { Limiter } from './limiter.ts';
export type { Limit, LimiterOptions } from './options.ts';
export type { WaitOptions } from './waiting.ts';
