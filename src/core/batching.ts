// Gathers the script calls of one event-loop turn into batches.
//
// Order is kept by lanes. A call names its lane with a hash of what it works on, and a lane is in at most one
// batch under way. Later calls are parked until that batch is answered. So a batch can be sent again, as after
// NOSCRIPT, and nothing overtakes it. Two keys that happen to share a lane only wait for each other.

import type { Argument, Backend, BytesReply } from './backend.ts';
import { hasCode, RedstartError, storeClosed } from './errors.ts';
import { canMerge, canShareRun, encodeRun, type Input, type Library, type Script } from './script.ts';

/** Calls that were merged into another do not count. */
const MOST_CALLS = 128;
/** A batch is sent once its arguments reach this size. */
const FULL_BYTES = 256 * 1024;
/** How many runs back a call looks for one that it can join. */
const RUNS_SEARCHED = 8;
const LANES = 2 ** 14;

/** A lane's state is FREE, SENT, or the place (from 1) of its last call in the batch being built. */
const FREE = 0;
const SENT = 255;

/** Makes a call's result, with no promise in between. Whatever a method throws rejects the call. */
export interface Reader<In, Result> {
  /** `place` counts from 0 among merged calls. */
  reply(reply: BytesReply, input: In, place: number): Result;
  failure?(error: RedstartError, input: In): Result;
}

interface Call {
  readonly script: Script;
  readonly lane: number;
  readonly input: Input;
  readonly reader: Reader<Input, unknown>;
  readonly startedAtMs: number;
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: unknown) => void;
  /** The call parked behind this one, or in a batch the next one merged with it. */
  next: Call | undefined;
  /** In a batch: the last call merged into this one, how many they are in all, and the index of their run. */
  last: Call | undefined;
  times: number;
  run: number;
}

interface Batch {
  readonly runs: Call[][];
  readonly calls: Call[];
  bytes: number;
  /** When its oldest call was made, which sets its deadline. */
  startedAtMs: number;
}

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

  /** Puts a call in the batch being built, nowhere before the last call of its lane. */
  #board(call: Call): void {
    const { script, lane, input, startedAtMs } = call;
    const batch = (this.#building ??= { runs: [], calls: [], bytes: 0, startedAtMs });
    if (startedAtMs < batch.startedAtMs) batch.startedAtMs = startedAtMs;
    const { runs, calls } = batch;
    const previous = this.#lanes[lane] === FREE ? undefined : calls[this.#lanes[lane] - 1];
    if (previous?.script === script && canMerge(script, previous.input, input)) {
      previous.last = (previous.last ?? previous).next = call;
      previous.times++;
      return;
    }

    const earliest = Math.max(previous?.run ?? 0, runs.length - RUNS_SEARCHED);
    let run = runs.length - 1;
    while (
      run >= earliest &&
      !(runs[run][0].script === script && canShareRun(script, runs[run][0].input, input))
    )
      run--;
    if (run >= earliest) runs[run].push(call);
    else run = runs.push([call]) - 1;
    call.run = run;
    this.#lanes[lane] = calls.push(call);

    for (const name of script.args) {
      const value = input[name] as string | Uint8Array | number;
      if (typeof value !== 'number') batch.bytes += value.length;
    }
    if (calls.length === MOST_CALLS || batch.bytes >= FULL_BYTES) this.#send(batch);
  }

  #send(batch: Batch): void {
    this.#building = undefined;
    const command: Argument[] = ['EVALSHA', this.#library.program.sha, 0];
    const args: Argument[] = [];
    this.#batchesUnderWay++;
    for (const call of batch.calls) this.#lanes[call.lane] = SENT;
    for (const run of batch.runs) encodeRun(run[0].script, run, command, args);
    command[2] = command.length - 3;
    for (const argument of args) command.push(argument);
    this.#evaluate(batch, command);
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
    const calls = batch.calls.flatMap(unmerged);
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

function unmerged(first: Call): Call[] {
  const calls: Call[] = [];
  for (let call: Call | undefined = first; call; call = call.next) calls.push(call);
  for (const call of calls) call.next = call.last = undefined;
  first.times = 1;
  return calls;
}

function scriptError(error: RedstartError): RedstartError {
  const found = /^(?:ERR )?BADDATA (.*)/.exec(error.message);
  return found ? new RedstartError('BAD_DATA', found[1]) : error;
}
