import { Slice } from '../../bytes/slice.ts';
import type { Config } from '../config/config.ts';
import type { Database } from '../keyspace/database.ts';
import { EVENTS_BY_CLASS, type KeyEvent } from '../keyspace/events.ts';
import type { Keyspace } from '../keyspace/keyspace.ts';
import type { PubSub } from './pubsub.ts';

/** Publishes what happens to keys, as far as `notify-keyspace-events` asks for it. */
export function publishKeyEvents(config: Config, keyspace: Keyspace, pubsub: PubSub): void {
  let letters = '';
  let wanted = new Set<KeyEvent>();
  const observer = {
    keyEvent(db: Database, name: string, event: KeyEvent): void {
      if (!wanted.has(event)) return;
      if (letters.includes('K')) {
        pubsub.publish(Slice.fromText(`__keyspace@${db.index}__:${name}`), Slice.fromText(event));
      }
      if (letters.includes('E')) {
        pubsub.publish(Slice.fromText(`__keyevent@${db.index}__:${event}`), Slice.fromText(name));
      }
    },
  };
  config.follow('notify-keyspace-events', () => {
    letters = config.settings['notify-keyspace-events'];
    const classes = Object.entries(EVENTS_BY_CLASS).filter(([letter]) => letters.includes(letter));
    wanted = new Set(classes.flatMap(([, events]) => events));
    keyspace.setObserver(observer, wanted.size > 0 && /[KE]/.test(letters));
  });
}
