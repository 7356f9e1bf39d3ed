import { sets } from './families/sets.ts';
import { describeFamily } from './harness/suite.ts';

describeFamily('sets', sets);

const { SADD, SREM, SDIFF, SDIFFSTORE, SINTERSTORE, SUNIONSTORE } = sets;
describeFamily('set algebra', { SADD, SREM, SDIFF, SDIFFSTORE, SINTERSTORE, SUNIONSTORE });
