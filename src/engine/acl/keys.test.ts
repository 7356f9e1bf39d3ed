import { expect, it } from 'vitest';
import { embeddedEngine } from '../../../test/support/embedded-engine.ts';
import { Slice } from '../../bytes/slice.ts';

it('checks a key at a fixed place, however few words follow it', async () => {
  const { call, engine } = embeddedEngine();
  await call('ACL', 'SETUSER', 'guest', '+@all', '~guest:*');
  const guest = engine.acl.find('guest')!;
  const unchecked = engine.commands.all.filter((command) => {
    if (typeof command.keys[0]?.begin !== 'number' || command.keys[0].use === 'not_key') return false;
    const name = command.name.split('|');
    const words = [...name, ...Array.from({ length: Math.abs(command.arity) - name.length }, () => '1')];
    return (
      guest.denial(
        command,
        words.map((word) => Slice.fromText(word)),
      )?.reason !== 'key'
    );
  });
  // The shortest call of each of these has no room for a key.
  expect(unchecked.map(({ name }) => name).filter((name) => !/^(eval|fcall)/.test(name))).toEqual([]);
});
