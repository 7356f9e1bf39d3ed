import { sortedSets } from './families/sorted-sets.ts';
import { describeFamily } from './harness/suite.ts';

describeFamily('sorted sets', sortedSets);
