import { Library, type Script } from '../../core/script.ts';
import { ITEM_BYTES } from './blocks.ts';
import { FILTER } from './filter.ts';

export interface FilterKeys {
  readonly head: string;
  readonly first: string;
  readonly second: string;
  readonly shared: { readonly shape: Uint8Array };
}

/** Gives one `ANSWER` for each item. */
export type Question = Script<FilterKeys & { items: Uint8Array | string }>;

type FilterScripts = Record<'has' | 'add' | 'mayHold' | 'admit' | 'pour', Question> &
  Record<'startFill' | 'endFill', Script<FilterKeys & { mark: number }>> &
  Record<'info' | 'clear', Script<FilterKeys>>;

/** What a script answers in place of its result. */
export const REFUSAL = { lost: -1, otherWindow: -2, cleared: -3, unfilled: -4 } as const;

/** One byte of the answer for each item. */
export const ANSWER = { no: 48, yes: 49, full: 50 } as const;

const KEYS = ['head', 'first', 'second'] as const;
const SHAPED = { keys: KEYS, shared: { shape: 'bytes' } } as const;
const ASKING = {
  ...SHAPED,
  args: { items: 'bytes' },
  weigh: ({ items }: { items: Uint8Array | string }) => items.length / ITEM_BYTES,
} as const;
const LOOKING = { ...ASKING, readOnly: true } as const;
const MARKING = { ...SHAPED, args: { mark: 'number' } } as const;
const LOAD = /* lua */ `local filter = load(head, first, second, shape)`;
const REFUSE_OTHER_WINDOW = /* lua */ `if filter.window ~= decode('<I6', shape) then return ${REFUSAL.otherWindow} end`;
const REFUSE_DAMAGED = /* lua */ `if filter.status == DAMAGED then return ${REFUSAL.lost} end`;
const REFUSE_UNFILLED = /* lua */ `if filter.status ~= FILLED then return ${REFUSAL.unfilled} end`;

const LOOK_UP = /* lua */ `
  local key, layers, old_key, old_layers = filter.key, filter.layers, filter.old_key, filter.old_layers
  local answers, done = {}, 0
  for at = 1, #items, ${ITEM_BYTES} do
    done = done + 1
    answers[done] = (holds(key, layers, #layers, items, at) or holds(old_key, old_layers, #old_layers, items, at))
      and '1' or '0'
  end
  return table.concat(answers)`;

/** Answers yes for an item that is new. With `overfills` the last layer takes what no layer has room for. */
function insert(overfills: boolean): string {
  return /* lua */ `
    if filter.is_blank or filter.has_turned then save(head, filter) end
    local key, layers, old_key, old_layers = filter.key, filter.layers, filter.old_key, filter.old_layers
    local count, layer = filter.count, layers[#layers]
    local answers, done = {}, 0
    for at = 1, #items, ${ITEM_BYTES} do
      local answer = '0'
      local has_room = layer and count < layer.room
      if not holds(key, layers, has_room and #layers - 1 or #layers, items, at) then
        if not has_room then
          local added = next_layer(filter.shape, layers)
          if added then
            -- The server may refuse a string this long, and what was added so far must stay counted.
            filter.count = count
            save(head, filter)
            call('SETRANGE', key, added.finish - 1, '\\0')
            layers[#layers + 1], layer, has_room = added, added, true
          end
        end
        if has_room or ${overfills} then
          local block, offset = block_at(key, layer, (decode('<d', items, at)))
          local changed = with_bits(block, layer, items, at)
          if changed ~= block then
            call('SETRANGE', key, offset, changed)
            count = count + 1
            if not holds(old_key, old_layers, #old_layers, items, at) then answer = '1' end
          end
        else
          answer = '2'
        end
      end
      done = done + 1
      answers[done] = answer
    end
    if count > filter.count then
      filter.count = count
      save(head, filter)
    end
    return table.concat(answers)`;
}

function defineScripts(irreplaceable: boolean): FilterScripts {
  const library = new Library([FILTER], { irreplaceable });
  // What a guard has once taken must survive a failover, or it would refuse a row that exists.
  const lasting = { repeatable: true, confirmed: true };
  return {
    has: library.script({
      ...LOOKING,
      lua: [LOAD, REFUSE_OTHER_WINDOW, REFUSE_DAMAGED, irreplaceable ? '' : REFUSE_UNFILLED, LOOK_UP].join(
        '\n',
      ),
    }),

    add: library.script({
      ...ASKING,
      lua: [LOAD, REFUSE_OTHER_WINDOW, REFUSE_DAMAGED, insert(false)].join('\n'),
    }),

    mayHold: library.script({
      ...LOOKING,
      lua: /* lua */ `
        ${LOAD}
        if filter.status ~= FILLED or filter.window > 0 then return ('1'):rep(#items / ${ITEM_BYTES}) end
        ${LOOK_UP}`,
    }),

    // A damaged filter takes these too, so that they are there when a fill has mended it.
    admit: library.script({ ...ASKING, ...lasting, lua: [LOAD, insert(true)].join('\n') }),

    pour: library.script({ ...ASKING, ...lasting, lua: [LOAD, insert(false)].join('\n') }),

    // The mark is gone if the filter is cleared or loses a key before the fill ends. Fills that overlap share one.
    startFill: library.script({
      ...MARKING,
      ...lasting,
      lua: /* lua */ `
        ${LOAD}
        ${REFUSE_OTHER_WINDOW}
        if filter.mark == 0 then filter.mark = mark end
        save(head, filter)
        return filter.mark`,
    }),

    endFill: library.script({
      ...MARKING,
      ...lasting,
      lua: /* lua */ `
        ${LOAD}
        if filter.mark ~= mark then return filter.status == DAMAGED and ${REFUSAL.lost} or ${REFUSAL.cleared} end
        filter.status = FILLED
        save(head, filter)
        return mark`,
    }),

    info: library.script({
      ...SHAPED,
      readOnly: true,
      lua: /* lua */ `
        ${LOAD}
        return {filter.shape, filter.status, filter.count, filter.old_count, #filter.layers, #filter.old_layers}`,
    }),

    clear: library.script({ ...SHAPED, lua: `call('UNLINK', head, first, second)` }),
  };
}

/** For a filter whose "no" is trusted as it stands. A server that may evict any key could take all of it unseen. */
export const STRICT = defineScripts(true);
/** For a guard, whose "no" is trusted only while it bears the status of a finished fill. */
export const EVICTABLE = defineScripts(false);
