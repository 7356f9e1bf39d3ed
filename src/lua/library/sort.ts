/**
 * Quicksort around the median of three. It is not stable, and a stable sort would be easier, but this one leaves equal
 * items in the order that Lua does, so a script gives the same answer on every server.
 */
import { meter, spend } from '../runtime/budget.ts';
import { first, FRAME_SLOTS } from '../runtime/calls.ts';
import { LuaError, settle } from '../runtime/errors.ts';
import { lessThan } from '../runtime/operators.ts';
import { isTruthy, type LuaFunction, type LuaTable, type LuaValue } from '../runtime/table.ts';

class Sorter {
  private readonly table: LuaTable;
  private readonly comparator: LuaFunction | undefined;

  constructor(table: LuaTable, comparator: LuaFunction | undefined) {
    this.table = table;
    this.comparator = comparator;
  }

  sort(low: number, high: number): void {
    // Recursing into the smaller side alone keeps the stack shallow.
    while (low < high) {
      const pivotAt = this.partition(low, high);
      if (pivotAt === undefined) return;
      if (pivotAt - low < high - pivotAt) {
        this.sort(low, pivotAt - 1);
        low = pivotAt + 1;
      } else {
        this.sort(pivotAt + 1, high);
        high = pivotAt - 1;
      }
    }
  }

  /** Returns where the pivot ends up, or nothing if the range was short enough to be sorted outright. */
  private partition(low: number, high: number): number | undefined {
    const { table } = this;
    const middle = (low + high) >>> 1;
    this.order(low, high);
    if (middle === low) return undefined;
    if (!this.order(low, middle)) this.order(middle, high);
    if (high - low === 2) return undefined;

    const pivot = table.get(middle);
    this.swap(middle, high - 1);
    for (let left = low, right = high - 1; ; this.swap(left, right)) {
      while (this.precedes(table.get(++left), pivot)) if (left > high) throw invalidOrder();
      while (this.precedes(pivot, table.get(--right))) if (right < low) throw invalidOrder();
      if (right < left) {
        this.swap(high - 1, left);
        return left;
      }
    }
  }

  /** Puts two items in order, and says whether that moved them. */
  private order(earlier: number, later: number): boolean {
    const isReversed = this.precedes(this.table.get(later), this.table.get(earlier));
    if (isReversed) this.swap(earlier, later);
    return isReversed;
  }

  private precedes(left: LuaValue, right: LuaValue): boolean {
    spend(2);
    const { comparator } = this;
    return comparator ? isTruthy(first(comparator(left, right))) : lessThan(left, right);
  }

  private swap(one: number, other: number): void {
    const { table } = this;
    const value = table.get(one);
    table.set(one, table.get(other));
    table.set(other, value);
  }
}

class InvalidOrder extends LuaError {}

function invalidOrder(): LuaError {
  return new InvalidOrder('invalid order function for sorting');
}

export function sort(table: LuaTable, comparator: LuaFunction | undefined): void {
  const { stackSlots } = meter;
  meter.stackSlots += 8 * FRAME_SLOTS;
  try {
    new Sorter(table, comparator).sort(1, table.length());
  } catch (thrown) {
    // A comparison that fails does so within `sort`, which has no position.
    throw thrown instanceof InvalidOrder ? thrown : settle(thrown);
  } finally {
    meter.stackSlots = stackSlots;
  }
}
