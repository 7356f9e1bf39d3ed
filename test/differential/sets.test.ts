import { sets } from './families/sets.ts';
import { describeFamily } from './harness/suite.ts';

describeFamily('sets', sets);
