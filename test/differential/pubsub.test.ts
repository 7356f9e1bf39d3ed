import { pubsub } from './casts/pubsub.ts';
import { describeCast } from './harness/suite.ts';

describeCast('pub/sub', pubsub, {
  'leaving with no subscription': '0: UNSUBSCRIBE; 0: PUNSUBSCRIBE; 0: SUNSUBSCRIBE; 0: UNSUBSCRIBE a',
  'a message by channel and by pattern': '0: PSUBSCRIBE n*; 0: SUBSCRIBE news; 1: PUBLISH news x',
  'publishing to oneself': '0: SUBSCRIBE a; 0: PUBLISH a x; 0: PING',
  'publishing to oneself in a transaction':
    '0: HELLO 3; 0: SUBSCRIBE a; 0: MULTI; 0: PING; 0: PUBLISH a x; 0: PING; 0: EXEC',
  'subscribing in a transaction': '0: MULTI; 0: SUBSCRIBE a b; 0: GET a; 0: EXEC; 1: PUBLISH a x',
  'hearing of its own writes': `
    0: HELLO 3; 0: SUBSCRIBE __keyspace@0__:a; 0: SET a 1
    0: MULTI; 0: INCR a; 0: DEL a; 0: EXEC`,
  'channels across databases': '0: SELECT 3; 0: SUBSCRIBE a; 1: PUBLISH a x',
});
