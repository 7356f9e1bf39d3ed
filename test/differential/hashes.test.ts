import { hashes } from './families/hashes.ts';
import { describeFamily } from './harness/suite.ts';

describeFamily('hashes', hashes);
