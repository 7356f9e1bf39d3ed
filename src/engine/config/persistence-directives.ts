import { directive, FIXED, MB, PROTECTED } from './directive.ts';
import { INT32_MAX, integer, memory, oneOf, refusing, yesOrNo } from './formats.ts';
import { fileName, folder, saveRules } from './structured-formats.ts';

export const PERSISTENCE = {
  dir: directive(folder, '.', PROTECTED),
  dbfilename: directive(fileName, 'dump.rdb', PROTECTED),
  save: directive(saveRules, [], {
    caveat: 'no snapshot is written, and the data is lost when the process ends',
  }),
  'stop-writes-on-bgsave-error': directive(yesOrNo, true),
  appendonly: directive(
    refusing(
      yesOrNo,
      (isOn) => isOn,
      'Redstart keeps its data in memory alone. Use Redis for data that must outlive the process',
    ),
    false,
  ),
  appendfsync: directive(oneOf('everysec', 'always', 'no'), 'everysec'),
  appendfilename: directive(fileName, 'appendonly.aof', FIXED),
  appenddirname: directive(fileName, 'appendonlydir', FIXED),
  'auto-aof-rewrite-percentage': directive(integer(0, INT32_MAX), 100),
  'auto-aof-rewrite-min-size': directive(memory(), 64 * MB),
  'aof-load-truncated': directive(yesOrNo, true),
};
