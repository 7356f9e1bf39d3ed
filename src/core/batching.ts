// Gathers the script calls of one event-loop turn into batches.
//
// Order is kept by lanes. A call names its lane with a hash of what it works on, and a lane is in at most one
// batch under way. Later calls are parked until that batch is answered. So a batch can be sent again, as after
// NOSCRIPT, and nothing overtakes it. Two keys that happen to share a lane only wait for each other.

import type { Argument, Backend, BytesReply } from './backend.ts';
import { Batch, type Call, type Reader } from './batch.ts';
import { hasCode, RedstartError, storeClosed } from './errors.ts';
import type { Input, Library, Script } from './script.ts';

const LANES = 2 ** 14;

/** A lane's state is FREE, SENT, or the place (from 1) of its last call in the batch being built. */
const FREE = 0;
const SENT = 255;

/** Runs scripts for one store. */
export class ScriptRunner {
  readonly #backend: Backend;
  readonly #timeoutMs: number;
  readonly #batchers = new Map<Library, Batcher>();
  #closed = false;

  constructor(backend: Backend, timeoutMs: number) {
    this.#backend = backend;
    this.#timeoutMs = timeoutMs;
  }

  /** Calls of one library with the same `lane`, a 32-bit hash, run in the order made. */
  run<Declared, In extends Declared, Result>(
    script: Script<Declared>,
    lane: number,
    input: In,
    reader: Reader<In, Result>,
  ): Promise<Result> {
    if (this.#closed) return Promise.reject(storeClosed());
    let batcher = this.#batchers.get(script.library);
    if (!batcher) {
      batcher = new Batcher(this.#backend, script.library, this.#timeoutMs);
      this.#batchers.set(script.library, batcher);
    }
    return batcher.add(script, lane, input as Input, reader as Reader<Input, Result>) as Promise<Result>;
  }

  /** Refuses new calls, and resolves when the earlier ones have settled. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const batcher of this.#batchers.values()) await batcher.drained();
  }
}

class Batcher {
  readonly #backend: Backend;
  readonly #library: Library;
  readonly #timeoutMs: number;
  readonly #lanes = new Uint8Array(LANES);
  readonly #parked = new Map<number, { first: Call | undefined; last: Call }>();
  /** Lanes that have parked calls and are no longer in a batch. */
  #freed: number[] = [];
  #incoming: Call[] = [];
  /** Read once for all the calls between two flushes. */
  #turnStartedAtMs = 0;
  #turnStarted = false;
  #batchesUnderWay = 0;
  #building: Batch | undefined;
  #flushScheduled = false;
  #lastFlushWasLone = true;
  #unsettled = 0;
  #onDrained: (() => void) | undefined;

  constructor(backend: Backend, library: Library, timeoutMs: number) {
    this.#backend = backend;
    this.#library = library;
    this.#timeoutMs = timeoutMs;
  }

  add(script: Script, hash: number, input: Input, reader: Reader<Input, unknown>): Promise<unknown> {
    if (!this.#turnStarted) {
      this.#turnStarted = true;
      this.#turnStartedAtMs = performance.now();
      this.#scheduleFlush();
    }
    this.#unsettled++;
    return new Promise((resolve, reject) => {
      const lane = hash & (LANES - 1);
      const startedAtMs = this.#turnStartedAtMs;
      this.#incoming.push({
        script,
        lane,
        input,
        reader,
        startedAtMs,
        resolve,
        reject,
        next: undefined,
        last: undefined,
        times: 1,
        run: 0,
      });
    });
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
    if (this.#freed.length > 0) this.#unpark();
    const incoming = this.#incoming;
    this.#incoming = [];
    const wasIdle = this.#batchesUnderWay === 0;
    for (let index = 0; index < incoming.length; index++) {
      if (wasIdle && this.#batchesUnderWay > 0) {
        // Sent together, batches are answered together, and this process and the server take turns to idle.
        // Giving the first a head start lets each work while the other does.
        this.#incoming = incoming.slice(index);
        return this.#scheduleFlush();
      }
      const call = incoming[index];
      if (this.#lanes[call.lane] === SENT) this.#park(call);
      else this.#board(call);
    }
    if (this.#building) this.#send(this.#building);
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
      const queue = this.#parked.get(lane)!;
      while (queue.first && this.#lanes[lane] !== SENT) {
        const call = queue.first;
        queue.first = call.next;
        call.next = undefined;
        this.#board(call);
      }
      if (!queue.first) this.#parked.delete(lane);
    }
    this.#freed = [];
  }

  #board(call: Call): void {
    const batch = (this.#building ??= new Batch(call.startedAtMs));
    const place = this.#lanes[call.lane];
    if (!batch.add(call, place === FREE ? undefined : batch.calls[place - 1])) return;
    this.#lanes[call.lane] = batch.calls.length;
    if (batch.isFull) this.#send(batch);
  }

  #send(batch: Batch): void {
    this.#building = undefined;
    this.#batchesUnderWay++;
    for (const call of batch.calls) this.#lanes[call.lane] = SENT;
    this.#evaluate(batch, batch.toCommand(this.#library.program.sha));
  }

  #evaluate(batch: Batch, command: Argument[]): void {
    this.#backend.callBytes(command, batch.startedAtMs).then(
      (replies) => this.#answer(batch, replies as (BytesReply | RedstartError)[]),
      (error: RedstartError) => {
        if (command[0] === 'EVALSHA' && error.message.startsWith('NOSCRIPT')) {
          this.#evaluate(batch, ['EVAL', this.#library.program.source, ...command.slice(2)]);
        } else {
          this.#fail(batch, error);
        }
      },
    );
  }

  #answer(batch: Batch, replies: (BytesReply | RedstartError)[]): void {
    let index = 0;
    for (const run of batch.runs) {
      for (const first of run) {
        const reply = replies[index++];
        const outcome = reply instanceof RedstartError ? scriptError(reply) : reply;
        let place = 0;
        for (let call: Call | undefined = first; call; call = call.next) this.#settle(call, outcome, place++);
      }
    }
    this.#release(batch);
  }

  #fail(batch: Batch, error: RedstartError): void {
    // When the oldest call ran out of time before the batch could be sent, clearly younger ones wait on.
    const neverSent = hasCode(error, 'TIMEOUT') || hasCode(error, 'UNAVAILABLE');
    const youngAfterMs = neverSent ? batch.startedAtMs + this.#timeoutMs / 20 : Infinity;
    const calls = batch.takeApart();
    for (const call of calls) {
      if (call.startedAtMs > youngAfterMs) continue;
      const harmless = call.script.readOnly && error.code === 'OUTCOME_UNKNOWN';
      this.#settle(call, harmless ? (error.cause as RedstartError) : error, 0);
    }
    for (const call of calls.reverse()) if (call.startedAtMs > youngAfterMs) this.#parkFirst(call);
    this.#release(batch);
  }

  #settle(
    { reader, input, resolve, reject }: Call,
    outcome: BytesReply | RedstartError,
    place: number,
  ): void {
    this.#unsettled--;
    try {
      if (!(outcome instanceof RedstartError)) resolve(reader.reply(outcome, input, place));
      else if (reader.failure) resolve(reader.failure(outcome, input));
      else reject(outcome);
    } catch (error) {
      reject(error);
    }
  }

  #release(batch: Batch): void {
    this.#batchesUnderWay--;
    for (const { lane } of batch.calls) {
      if (this.#lanes[lane] === FREE) continue;
      this.#lanes[lane] = FREE;
      if (this.#parked.size > 0 && this.#parked.has(lane)) this.#freed.push(lane);
    }
    if (this.#freed.length > 0) this.#scheduleFlush();
    if (this.#unsettled === 0) this.#onDrained?.();
  }
}

function scriptError(error: RedstartError): RedstartError {
  const found = /^(?:ERR )?BADDATA (.*)/.exec(error.message);
  return found ? new RedstartError('BAD_DATA', found[1]) : error;
}
