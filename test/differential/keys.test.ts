import { keyspace } from './families/keys.ts';
import { describeFamily } from './harness/suite.ts';

describeFamily('keys', keyspace);
