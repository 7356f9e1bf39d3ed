/** The release of Redis whose behaviour the engine has. Clients choose their commands by it. */
export const REDIS_VERSION = '7.2.6';
