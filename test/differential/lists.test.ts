import { lists } from './families/lists.ts';
import { describeFamily } from './harness/suite.ts';

describeFamily('lists', lists);

// With nothing removed, a list must leave its listpack at the same length on both servers.
const { LPUSH, RPUSH, LINSERT, 'OBJECT ENCODING': encoding } = lists;
describeFamily('growing lists', { LPUSH, RPUSH, LINSERT, 'OBJECT ENCODING': encoding });
