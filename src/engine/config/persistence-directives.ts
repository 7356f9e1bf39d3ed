import { directive, FIXED, MB, PROTECTED } from './directive.ts';
import { INT32_MAX, integer, memory, oneOf, yesOrNo } from './formats.ts';
import { fileName, folder, saveRules } from './structured-formats.ts';

export const PERSISTENCE = {
  dir: directive(folder, '.', PROTECTED),
  dbfilename: directive(fileName, 'dump.rdb', PROTECTED),
  save: directive(saveRules, []),
  'stop-writes-on-bgsave-error': directive(yesOrNo, true),
  appendonly: directive(yesOrNo, false),
  appendfsync: directive(oneOf('everysec', 'always', 'no'), 'everysec'),
  appendfilename: directive(fileName, 'appendonly.aof', FIXED),
  appenddirname: directive(fileName, 'appendonlydir', FIXED),
  'auto-aof-rewrite-percentage': directive(integer(0, INT32_MAX), 100),
  'auto-aof-rewrite-min-size': directive(memory(), 64 * MB),
  'aof-load-truncated': directive(yesOrNo, true),
};

/** Redis's own rules, for a folder that has no AOF and was given none. */
export const USUAL_SAVE_RULES = '3600 1 300 100 60 10000';
export const NEEDS_FOLDER = "there is no folder to keep data in. Start with 'dir', or open a file: URL";
