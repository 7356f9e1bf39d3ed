import type { Command } from 'commander';
import { invalidArgument } from '../core/errors.ts';

/** As with redis-server, a flag's value is all the words up to the next flag. */
function parseDirectives(words: readonly string[]): Record<string, string> {
  const directives: [name: string, values: string[]][] = [];
  for (const word of words) {
    const flag = /^--([^=]+)(?:=(.*))?$/s.exec(word);
    const values = directives.at(-1)?.[1];
    if (flag && values?.length !== 0) directives.push([flag[1], flag[2] === undefined ? [] : [flag[2]]]);
    else if (values) values.push(word);
    else throw invalidArgument('Give each setting as --<directive> <value>');
  }
  const [lastName, lastValues] = directives.at(-1) ?? [];
  if (lastValues?.length === 0) throw invalidArgument(`--${lastName} needs a value`);
  return Object.fromEntries(directives.map(([name, values]) => [name, values.join(' ')]));
}

export function addServeCommand(program: Command): void {
  program
    .command('serve')
    .description('start a server on 127.0.0.1, port 6379')
    .usage('[--<directive> <value>]...')
    .argument('[directives...]', "settings under Redis's names, such as --port, --bind and --requirepass")
    .allowUnknownOption()
    .addHelpText('after', '\nExample:\n  redstart serve --port 7000 --notify-keyspace-events Ex')
    .action(async (words: string[]) => {
      const { serve } = await import('../server/index.ts');
      const server = await serve({ config: parseDirectives(words) });
      for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void server.close());
      console.log(`Redstart is ready at ${server.url}`);
    });
}
