// Gathers the script calls of one event-loop turn into batches.
//
// Order is kept by lanes. A call names its lane with a hash of what it works on, and a lane is in at most one
// batch under way. Later calls are parked until that batch is answered. So a batch can be sent again, as after
// NOSCRIPT, and nothing overtakes it. A call that its reader makes again goes behind the parked ones, but readers
// hear before those leave, and can turn them back. Two keys that happen to share a lane only wait for each other.
// Batches that only read are the exception: a lane may be in several, and its next write waits for them all.
//
// Several batches are built side by side, one for each group: a Cluster's slot, and whether replicas confirm.

import type { Argument, Backend, BytesReply } from './backend.ts';
import { Batch, Call, type Reader } from './batch.ts';
import { afterFailure, afterScriptError } from './batch-outcome.ts';
import { RedstartError, Refusal, tooManyWaiting } from './errors.ts';
import { batchChannel, publishOutcome, publishRetry } from './events.ts';
import type { Input, Script } from './script.ts';
import type { EvictionCheck } from './server-info.ts';

const LANES = 2 ** 14;

/** A lane's state is one of these, or the place (from 1) of its last call in the batch being built. */
const FREE = 0;
const WRITE_WAITS = 254;
const SENT = 255;
/** The group of a call that shares its batch with no other. */
const ALONE = 0xffff;
/**
 * On a Cluster, replies from one node start calls for all of them, and batches would get ever smaller. So with more
 * calls than this under way, a batch goes on filling until the last one of its group is answered.
 */
const BUSY_CALLS = 64;
/** With fewer calls in a batch that is not full, its callers are done before a server would gain from a head start. */
const HEAD_START_CALLS = 32;

export interface BatcherSettings {
  readonly timeoutMs: number;
  readonly maxWaiting: number;
}

export class Batcher {
  readonly #backend: Backend;
  readonly #settings: BatcherSettings;
  readonly #evictionCheck: EvictionCheck | undefined;
  readonly #lanes = new Uint8Array(LANES);
  /** How many of each lane's calls are under way in batches that only read. */
  readonly #reads = new Uint32Array(LANES);
  /** The group of each lane that is in a batch being built. */
  readonly #groups = new Uint16Array(LANES);
  readonly #parked = new Map<number, { first: Call | undefined; last: Call }>();
  /** Lanes that have parked calls and are no longer in a batch. */
  #freed: number[] = [];
  #incoming: Call[] = [];
  /** Read once for all the calls between two flushes. */
  #turnStartedAtMs = 0;
  #turnStarted = false;
  #batchesUnderWay = 0;
  readonly #lastSent = new Map<number, Batch>();
  /** The batch being built for group 0, which on one server is nearly every batch, and those of the others. */
  #usual: Batch | undefined;
  readonly #building = new Map<number, Batch>();
  #isCluster = false;
  #flushScheduled = false;
  #lastFlushWasLone = true;
  #unsettled = 0;
  #onDrained: (() => void) | undefined;

  constructor(backend: Backend, settings: BatcherSettings, evictionCheck?: EvictionCheck) {
    this.#backend = backend;
    this.#settings = settings;
    this.#evictionCheck = evictionCheck;
  }

  add(script: Script, hash: number, input: Input, reader: Reader<Input, unknown>): Promise<unknown> {
    if (!this.#turnStarted) {
      this.#turnStarted = true;
      this.#turnStartedAtMs = performance.now();
      this.#scheduleFlush();
    }
    this.#unsettled++;
    const call = new Call(script, hash & (LANES - 1), input, reader, this.#turnStartedAtMs);
    this.#incoming.push(call);
    return call.result;
  }

  async drained(): Promise<void> {
    if (this.#unsettled > 0) await new Promise<void>((resolve) => (this.#onDrained = resolve));
  }

  #scheduleFlush(): void {
    if (this.#flushScheduled) return;
    this.#flushScheduled = true;
    this.#backend.scheduleFlush(this.#flush, this.#unsettled === 0 && this.#lastFlushWasLone);
  }

  readonly #flush = (): void => {
    this.#flushScheduled = false;
    this.#lastFlushWasLone = this.#unsettled === 1;
    this.#turnStarted = false;
    const { network } = this.#backend;
    const { maxWaiting } = this.#settings;
    this.#isCluster = network?.kind === 'cluster';
    if (this.#freed.length > 0) this.#unpark();
    const incoming = this.#incoming;
    this.#incoming = [];
    const wasIdle = this.#batchesUnderWay === 0;
    for (let index = 0; index < incoming.length; index++) {
      if (wasIdle && this.#batchesUnderWay > 0) {
        // Sent together, batches are answered together, and this process and the server take turns to idle.
        // Giving the first a head start lets each work while the other does.
        this.#incoming = incoming.slice(index);
        this.#sendAll();
        return this.#scheduleFlush();
      }
      const call = incoming[index];
      const earlierCalls = this.#unsettled - (incoming.length - index);
      if (earlierCalls >= maxWaiting && network?.isAway(this.#slotOf(call))) {
        this.#hear(call, tooManyWaiting(maxWaiting), 0).settle();
      } else if (!this.#board(call)) {
        this.#park(call);
      }
    }
    this.#sendAll();
  };

  #park(call: Call): void {
    const queue = this.#parked.get(call.lane);
    if (queue) queue.last = queue.last.next = call;
    else this.#parked.set(call.lane, { first: call, last: call });
  }

  #parkFirst(call: Call): void {
    const queue = this.#parked.get(call.lane);
    if (!queue) return this.#park(call);
    call.next = queue.first;
    queue.first = call;
  }

  #unpark(): void {
    for (const lane of this.#freed) {
      const queue = this.#parked.get(lane);
      if (!queue) continue;
      while (queue.first && this.#lanes[lane] < WRITE_WAITS) {
        const call = queue.first;
        queue.first = call.next;
        call.next = undefined;
        if (!this.#board(call)) this.#parkFirst(call);
      }
      if (!queue.first) this.#parked.delete(lane);
    }
    this.#freed = [];
  }

  #slotOf({ key }: Call): number {
    return key === undefined ? 0 : (this.#backend.network?.slotOf(key) ?? 0);
  }

  /** Returns false if the call must wait for its lane. */
  #board(call: Call): boolean {
    const { lane } = call;
    const place = this.#lanes[lane];
    if (place >= WRITE_WAITS) return false;
    const { network } = this.#backend;
    const slot = this.#isCluster ? this.#slotOf(call) : 0;
    // Or else a lane that alternates reads and confirmed writes would send one call for each round trip. No other
    // write does this, since a lock's release must get through while the replicas are away.
    const ridesAlong = call.script.readOnly && place !== FREE && this.#groups[lane] === slot * 2 + 1;
    const confirmed =
      ridesAlong || (call.script.confirmed && network !== undefined && network.replicas !== 0);
    const group = call.travelsAlone ? ALONE : slot * 2 + Number(confirmed);
    const waitsForReads = !call.script.readOnly && this.#reads[lane] > 0;
    if (place !== FREE && (waitsForReads || this.#groups[lane] !== group)) {
      this.#send(this.#groups[lane]);
      return this.#board(call);
    }
    if (waitsForReads) {
      this.#lanes[lane] = WRITE_WAITS;
      return false;
    }
    let batch = group === 0 ? this.#usual : this.#building.get(group);
    if (!batch) {
      batch = new Batch(call.startedAtMs, group, slot, confirmed);
      if (group === 0) this.#usual = batch;
      else this.#building.set(group, batch);
    }
    if (!batch.add(call, place === FREE ? undefined : batch.calls[place - 1])) return true;
    this.#lanes[lane] = batch.calls.length;
    this.#groups[lane] = group;
    if (batch.isFull || group === ALONE) this.#send(group);
    return true;
  }

  #sendAll(): void {
    if (this.#usual) this.#send(0);
    if (this.#building.size === 0) return;
    const isBusy = this.#isCluster && this.#unsettled > BUSY_CALLS;
    for (const [group, { startedAtMs }] of this.#building) {
      const ahead = isBusy ? this.#lastSent.get(group) : undefined;
      // Behind a younger batch it could miss its deadline.
      if (!ahead || ahead.startedAtMs > startedAtMs) this.#send(group);
    }
  }

  #send(group: number): void {
    const batch = (group === 0 ? this.#usual : this.#building.get(group))!;
    if (group === 0) this.#usual = undefined;
    else this.#building.delete(group);
    this.#batchesUnderWay++;
    if (this.#isCluster) this.#lastSent.set(group, batch);
    for (const { lane } of batch.calls) {
      this.#lanes[lane] = batch.onlyReads ? FREE : SENT;
      if (batch.onlyReads) this.#reads[lane]++;
    }
    const command = batch.toCommand();
    if (!this.#evictionCheck || this.#evictionCheck.hasPassed(batch.slot))
      return this.#evaluate(batch, command);
    this.#evictionCheck.run(batch.slot, batch.startedAtMs).then(
      () => this.#evaluate(batch, command),
      (error: RedstartError) => this.#fail(batch, error),
    );
  }

  #evaluate(batch: Batch, command: Argument[]): void {
    const reply = this.#backend.callBytes(command, batch.startedAtMs, batch);
    if (batchChannel.hasSubscribers) {
      publishOutcome(batchChannel, { calls: batch.calls.reduce((sum, { times }) => sum + times, 0) }, reply);
    }
    reply.then(
      (replies) => this.#answer(batch, replies as (BytesReply | RedstartError)[]),
      (error: RedstartError) => {
        if (command[0] !== 'EVALSHA' || !error.message.startsWith('NOSCRIPT'))
          return this.#fail(batch, error);
        publishRetry('NOSCRIPT');
        this.#evaluate(batch, ['EVAL', batch.program.source, ...command.slice(2)]);
      },
    );
  }

  #answer(batch: Batch, replies: (BytesReply | RedstartError)[]): void {
    const { calls } = batch;
    const givesHeadStart =
      (calls.length >= HEAD_START_CALLS || batch.isFull) &&
      this.#parked.has(calls[0].lane) &&
      this.#backend.network !== undefined;
    const heard: Call[] | undefined = givesHeadStart ? [] : undefined;
    let again: Set<Call> | undefined;
    let index = 0;
    for (const run of batch.runs) {
      for (const first of run) {
        const reply = replies[index++];
        let place = 0;
        for (let call: Call | undefined = first; call; call = call.next) {
          const outcome = reply instanceof RedstartError ? afterScriptError(call, batch, reply) : reply;
          if (outcome === undefined) (again ??= new Set()).add(call);
          else if (heard) heard.push(this.#hear(call, outcome, place++));
          else this.#hear(call, outcome, place++).settle();
        }
      }
    }
    if (again)
      this.#sendAgain(
        batch.takeApart().filter((call) => again.has(call)),
        'TRYAGAIN',
      );
    if (heard) this.#settleOnceSent(batch, heard);
    else this.#release(batch);
  }

  /** A busy lane's next batch leaves first, so that the server works on it while these callers go on. */
  #settleOnceSent(batch: Batch, heard: Call[]): void {
    // They count as one more call, which `drained` waits for.
    this.#unsettled++;
    this.#release(batch);
    this.#unpark();
    this.#sendAll();
    setImmediate(() => {
      for (const call of heard) call.settle();
      if (--this.#unsettled === 0) this.#onDrained?.();
    });
  }

  #fail(batch: Batch, error: RedstartError): void {
    const again: Call[] = [];
    for (const call of batch.takeApart()) {
      const outcome = afterFailure(call, batch, error, this.#settings.timeoutMs);
      if (outcome) this.#hear(call, outcome, 0).settle();
      else again.push(call);
    }
    if (again.length > 0) this.#sendAgain(again, error instanceof Refusal ? error.reason : error.code);
    this.#release(batch);
  }

  #sendAgain(calls: Call[], reason: string): void {
    publishRetry(reason);
    for (const call of calls.reverse()) this.#parkFirst(call);
  }

  #hear(call: Call, outcome: BytesReply | RedstartError, place: number): Call {
    this.#unsettled--;
    return call.hear(outcome, place);
  }

  #release(batch: Batch): void {
    this.#batchesUnderWay--;
    if (this.#isCluster && this.#lastSent.get(batch.group) === batch) this.#lastSent.delete(batch.group);
    for (const { lane } of batch.calls) {
      if (batch.onlyReads) this.#reads[lane]--;
      if (this.#lanes[lane] === (batch.onlyReads ? WRITE_WAITS : SENT)) this.#lanes[lane] = FREE;
      if (this.#parked.size > 0 && this.#freed.at(-1) !== lane && this.#parked.has(lane))
        this.#freed.push(lane);
    }
    if (this.#freed.length + this.#building.size > 0) this.#scheduleFlush();
    if (this.#unsettled === 0) this.#onDrained?.();
  }
}
