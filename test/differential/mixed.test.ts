import { everyBasicCommand } from './families/index.ts';
import { describeFamily } from './harness/suite.ts';

describeFamily('all basic types together', everyBasicCommand);
