import { resolve } from 'node:path';
import { stringOfText, textOfString } from '../../bytes/slice.ts';
import { BadValueError, integer, memory, showNumber, type Format } from './formats.ts';

/** A snapshot is due after this many seconds, given this many changes. */
export interface SaveRule {
  readonly seconds: number;
  readonly changes: number;
}

/** Zero turns a limit off. */
export interface OutputLimit {
  readonly hardBytes: number;
  readonly softBytes: number;
  readonly softSeconds: number;
}

type OutputLimits = Readonly<Record<'normal' | 'replica' | 'pubsub', OutputLimit>>;

function groupsOf(size: number, text: string): string[][] {
  const words = text === '' ? [] : text.split(' ');
  return Array.from({ length: Math.ceil(words.length / size) }, (_, index) =>
    words.slice(index * size, (index + 1) * size),
  );
}

/** For a value with several parts, of which Redis does not say which is wrong. */
function failingWith<Value>(message: string, parse: () => Value): Value {
  try {
    return parse();
  } catch (error) {
    throw error instanceof BadValueError ? new BadValueError(message) : error;
  }
}

export const saveRules: Format<readonly SaveRule[]> = {
  isList: true,
  parse: (text) =>
    failingWith('Invalid save parameters', () =>
      groupsOf(2, text).map(([seconds, changes = '']) => ({
        seconds: integer(1).parse(seconds),
        changes: integer(0).parse(changes),
      })),
    ),
  show: (rules) =>
    rules
      .flatMap(({ seconds, changes }) => [seconds, changes])
      .map(showNumber)
      .join(' '),
};

export const outputLimits: Format<OutputLimits> = {
  isList: true,
  parse(text, current) {
    const groups = groupsOf(4, text);
    if (groups.at(-1)?.length !== 4)
      throw new BadValueError('Wrong number of arguments in buffer limit configuration.');
    const limits = { ...current! };
    for (const [spelling, hard, soft, seconds] of groups) {
      const name = spelling.toLowerCase().replace(/^slave$/, 'replica');
      if (name !== 'normal' && name !== 'replica' && name !== 'pubsub') {
        throw new BadValueError('Invalid client class specified in buffer limit configuration.');
      }
      limits[name] = failingWith(
        'Error in hard, soft or soft_seconds setting in buffer limit configuration.',
        () => ({
          hardBytes: memory().parse(hard),
          softBytes: memory().parse(soft),
          softSeconds: integer(0).parse(seconds),
        }),
      );
    }
    return limits;
  },
  show: ({ normal, replica, pubsub }) =>
    Object.entries({ normal, slave: replica, pubsub })
      .flatMap(([name, { hardBytes, softBytes, softSeconds }]) => [
        name,
        ...[hardBytes, softBytes, softSeconds].map(showNumber),
      ])
      .join(' '),
};

export const primaryAddress: Format<{ readonly host: string; readonly port: number } | undefined> = {
  isList: true,
  parse(text) {
    if (/^(no one)?$/i.test(text)) return undefined;
    const [host, port, ...rest] = text.split(' ');
    if (port === undefined || rest.length > 0) throw new BadValueError('it takes a host and a port');
    return { host, port: failingWith('Invalid master port', () => integer(0, 65535).parse(port)) };
  },
  show: (primary) => (primary ? `${primary.host} ${primary.port}` : ''),
};

export const fileMode: Format<number> = {
  parse(text) {
    if (!/^0*[0-7]{1,3}$/.test(text)) throw new BadValueError('argument must be an octal number up to 777');
    return parseInt(text, 8);
  },
  show: (mode) => mode.toString(8),
};

export const fileName: Format<string> = {
  parse(text) {
    if (/[/\\]|^\.{0,2}$/.test(text)) throw new BadValueError("argument can't be a path, just a filename");
    return text;
  },
  show: (name) => name,
};

/** Shown as an absolute path, by which tools find a server's files. */
export const folder: Format<string> = {
  parse: (path) => path,
  show: (path) => textOfString(resolve(stringOfText(path))),
};

export const tlsProtocols: Format<string> = {
  isList: true,
  parse(text) {
    if (text !== '' && text.split(' ').some((word) => !/^TLSv1(\.[123])?$/i.test(word))) {
      throw new BadValueError('argument(s) must be one of the following: TLSv1, TLSv1.1, TLSv1.2, TLSv1.3');
    }
    return text;
  },
  show: (text) => text,
};
