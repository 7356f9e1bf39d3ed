import { strings } from './families/strings.ts';
import { describeFamily } from './harness/suite.ts';

describeFamily('strings', strings);
