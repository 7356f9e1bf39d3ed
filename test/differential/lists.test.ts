import { lists } from './families/lists.ts';
import { describeFamily } from './harness/suite.ts';

describeFamily('lists', lists);
