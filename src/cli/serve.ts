import type { Command } from 'commander';
import { textOfString } from '../bytes/slice.ts';
import { invalidArgument } from '../core/errors.ts';
import type { Statement } from '../engine/config/statements.ts';

/** As with redis-server, a flag's value is all the words up to the next flag. */
export function parseFlags(words: readonly string[]): Statement[] {
  const statements: { name: string; words: string[] }[] = [];
  for (const word of words.map(textOfString)) {
    const flag = /^--([^=]+)(?:=(.*))?$/s.exec(word);
    const values = statements.at(-1)?.words;
    if (flag && values?.length !== 0)
      statements.push({ name: flag[1], words: flag[2] === undefined ? [] : [flag[2]] });
    else if (values) values.push(word);
    else throw invalidArgument('Give at most one config file, then each setting as --<directive> <value>');
  }
  return statements;
}

export function addServeCommand(program: Command): void {
  program
    .command('serve')
    .description('start a server on 127.0.0.1, port 6379, that keeps its data in ./data')
    .usage('[redis.conf] [--<directive> <value>]...')
    .argument(
      '[settings...]',
      'a config file, then directives that win over it, such as --port, --dir, --bind and --requirepass',
    )
    .allowUnknownOption()
    .addHelpText(
      'after',
      '\nExamples:\n  redstart serve --port 7000 --notify-keyspace-events Ex\n  redstart serve redis.conf --maxmemory 1gb\n  redstart serve --appendonly no --save ""   # in memory alone',
    )
    .action(async (words: string[]) => {
      const configFile = words.at(0)?.startsWith('-') ? undefined : words.at(0);
      const overrides = parseFlags(configFile === undefined ? words : words.slice(1));
      // A log that nobody reads any more, as after `| head`, is no reason to stop serving.
      for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
      const { startServer } = await import('../server/start.ts');
      const signalled = new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve));
      const server = await startServer({ configFile, overrides, defaultDir: 'data', logger: console });
      await Promise.race([signalled, server.closed]);
      await server.close();
    });
}
