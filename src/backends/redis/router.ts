// Takes work to the primary of its slot, and sends it again when a server turned it away unrun.
//
// Work that must keep its order shares a line with the rest of its slot. A line sends at once while all is well.
// After a refusal or a change of primary it holds new work back until what came earlier has settled.

import { mayPass, Refusal, storeClosed, tooManyWaiting, type RedstartError } from '../../core/errors.ts';
import { publishRetry } from '../../core/events.ts';
import { timedOut, type Server } from './failures.ts';
import type { Node } from './node.ts';
import type { Topology } from './topology.ts';

const FIRST_PAUSE_MS = 5;
const LONGEST_PAUSE_MS = 100;
/** A redirection is followed at once this many times. More suggest nodes that disagree. */
const PROMPT_TRIES = 2;

type Use<Result> = (node: Node, asking: boolean) => Promise<Result>;

interface Job {
  readonly use: Use<unknown>;
  readonly startedAtMs: number;
  readonly splits: boolean;
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: unknown) => void;
  tries: number;
  /** The node that an ASK named, for the next try only. */
  importer: Node | undefined;
}

interface Line {
  readonly slot: number;
  node: Node | undefined;
  underWay: number;
  refused: Job[];
  held: Job[];
  /** Whether the refused are on their way again, or pausing before that. */
  isRecovering: boolean;
}

export interface RouteOptions {
  /** It keeps its place among the ordered work of its slot. */
  ordered?: boolean;
  /** TRYAGAIN is for the caller to handle. */
  splits?: boolean;
  /** It was sent already, and turned away. */
  refusal?: { error: Refusal; by: Node };
}

export class Router {
  readonly #server: Server;
  readonly #topology: Topology;
  readonly #lines = new Map<number, Line>();
  readonly #pauses = new Map<NodeJS.Timeout, () => void>();
  /** Jobs that no node has. */
  #waiting = 0;
  #isClosed = false;

  constructor(server: Server, topology: Topology) {
    this.#server = server;
    this.#topology = topology;
  }

  /** Whether ordered work for `node` may go straight to it. */
  isClear(slot: number, node: Node | undefined): boolean {
    const line = this.#lines.size === 0 ? undefined : this.#lines.get(slot);
    return (
      !line || (line.node === node && !line.isRecovering && line.refused.length + line.held.length === 0)
    );
  }

  route<Result>(
    slot: number,
    startedAtMs: number,
    use: Use<Result>,
    options: RouteOptions = {},
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      const { ordered = false, splits = false, refusal } = options;
      const job = { use, startedAtMs, splits, resolve, reject, tries: 0, importer: undefined } as Job;
      const node = this.#topology.nodeOf(slot);
      const isClear = !ordered || this.isClear(slot, node);
      const { maxWaiting } = this.#server;
      if (!refusal && !(isClear && node) && this.#waiting >= maxWaiting && (node?.isAway ?? true)) {
        throw tooManyWaiting(maxWaiting);
      }
      let line = ordered ? this.#lines.get(slot) : undefined;
      line ??= { slot, node, underWay: 0, refused: [], held: [], isRecovering: false };
      if (ordered) this.#lines.set(slot, line);
      if (refusal) {
        line.underWay++;
        // The refusals that came in the same packet join before anything is sent again.
        queueMicrotask(() => this.#failed(line, job, refusal.error, refusal.by));
      } else if (isClear) {
        this.#send(line, job);
      } else {
        this.#waiting++;
        line.held.push(job);
      }
    });
  }

  close(): void {
    this.#isClosed = true;
    for (const resume of this.#pauses.values()) resume();
  }

  #send(line: Line, job: Job): void {
    const { importer } = job;
    job.importer = undefined;
    line.node = this.#topology.nodeOf(line.slot);
    line.underWay++;
    const node = importer ?? line.node;
    const sent = this.#isClosed || !node ? Promise.reject(this.#noNode()) : job.use(node, node === importer);
    sent.then(
      (result) => {
        job.resolve(result);
        this.#ended(line);
      },
      (error: unknown) => this.#failed(line, job, error, node),
    );
  }

  #noNode(): RedstartError {
    return this.#isClosed ? storeClosed() : (this.#topology.failure ?? timedOut(this.#server));
  }

  #failed(line: Line, job: Job, error: unknown, node: Node | undefined): void {
    try {
      if (node ? !(error instanceof Refusal) : !mayPass(error)) throw error;
      if (node && error instanceof Refusal) {
        const named = this.#topology.refused(error, node);
        node.noteRefusal(error);
        if (error.reason === 'TRYAGAIN' && job.splits) throw error;
        if (error.reason === 'ASK') job.importer = named;
        if (!named && error.reason !== 'RETIRED') job.tries = Math.max(job.tries, PROMPT_TRIES);
        publishRetry(error.reason);
      }
      if (this.#leftMs(job) <= FIRST_PAUSE_MS) throw error;
      job.tries++;
      this.#waiting++;
      line.refused.push(job);
    } catch (final) {
      job.reject(final);
    }
    this.#ended(line);
  }

  #ended(line: Line): void {
    if (--line.underWay > 0) return;
    line.isRecovering = line.refused.length > 0;
    if (line.isRecovering) this.#recover(line);
    else if (line.held.length > 0) this.#sendAll(line, line.held.splice(0));
    else if (this.#lines.get(line.slot) === line) this.#lines.delete(line.slot);
  }

  #recover(line: Line): void {
    const [oldest] = line.refused;
    // An ASK is good only for now, and says that the nodes agree.
    if (oldest.tries <= PROMPT_TRIES || oldest.importer || this.#isClosed) {
      return this.#sendAll(line, line.refused.splice(0));
    }
    const resume = (): void => {
      clearTimeout(timer);
      this.#pauses.delete(timer);
      this.#sendAll(line, line.refused.splice(0));
      this.#ended(line);
    };
    const pauseMs = Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (oldest.tries - PROMPT_TRIES - 1));
    const timer = setTimeout(resume, Math.min(pauseMs, this.#leftMs(oldest) - FIRST_PAUSE_MS));
    this.#pauses.set(timer, resume);
    line.underWay++;
  }

  #sendAll(line: Line, jobs: Job[]): void {
    this.#waiting -= jobs.length;
    for (const job of jobs) this.#send(line, job);
  }

  #leftMs({ startedAtMs }: Job): number {
    return startedAtMs + this.#server.timeoutMs - performance.now();
  }
}
