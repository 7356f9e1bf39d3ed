import type { Command } from 'commander';
import { parseFlags } from './serve.ts';

export function addCheckCommand(program: Command): void {
  program
    .command('check')
    .description('check that a data folder loads, and repair an AOF that does not')
    .usage('DIR [--repair] [--<directive> <value>]...')
    .argument('<dir>', 'a folder that no server or store has open')
    .argument('[settings...]', 'file names that are not the usual ones, such as --dbfilename cache.rdb')
    .option('--repair', 'keep a copy of a damaged AOF, then cut it where the damage starts')
    .allowUnknownOption()
    .action(async (dir: string, words: string[], { repair = false }: { repair?: boolean }) => {
      const { checkFolder } = await import('../engine/persistence/check.ts');
      const statements = parseFlags([`--dir=${dir}`, ...words]);
      if (!(await checkFolder({ statements, repairs: repair, say: console.log }))) process.exitCode = 1;
    });
}
