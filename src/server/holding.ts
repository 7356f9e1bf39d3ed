import type { Socket } from 'node:net';
import type { Client } from '../engine/clients/client.ts';
import type { Engine } from '../engine/engine.ts';
import type { Persistence } from '../engine/persistence/persistence.ts';

/** A connection with output to send. */
export interface Sender {
  readonly socket: Socket;
  readonly client: Client;
  flush(): void;
}

function outputMark({ client }: Sender): number {
  return client.link.lateReply().mark();
}

/**
 * Keeps a connection's output back until the writes that it could show are kept. Output goes all together, so
 * one that grew during an fsync has to wait for the next, and is not read from meanwhile. If messages make it
 * grow even so, the event loop waits for one fsync, or it might never go.
 */
export class Holding {
  private readonly persistence: Persistence;

  /** `unsent` gives the connections that have not been offered yet. */
  constructor({ persistence }: Engine, unsent: () => Sender[]) {
    this.persistence = persistence;
    persistence.receipts.onFailure = () => {
      for (const { socket } of unsent()) socket.destroy();
    };
  }

  flushWhenKept(sender: Sender): void {
    const { persistence } = this;
    if (persistence.receipts.answered.size > 0) persistence.receipts.answered.delete(sender.client.id);
    if (persistence.receipts.isHolding) persistence.flush();
    // What a replica's outlet gives has already waited for the fsync.
    if (persistence.receipts.isHolding && sender.client.kind !== 'slave') void this.hold(sender);
    else sender.flush();
  }

  /** If the writes are not kept, the client hears nothing, which is what tells it that their fate is unknown. */
  private async hold(sender: Sender): Promise<void> {
    const { receipts, storage } = this.persistence;
    const { socket } = sender;
    let hasPaused = false;
    try {
      for (let round = 1; receipts.isHolding; round++) {
        const mark = outputMark(sender);
        const kept = receipts.whenKept();
        if (round === 2 && !socket.isPaused()) hasPaused = Boolean(socket.pause());
        if (round > 2) storage!.log.syncNow();
        await kept;
        if (outputMark(sender) === mark) break;
        // What it gained may belong to a batch that failed in the meantime.
        if (storage!.log.trouble?.hidesData) socket.destroy();
      }
    } catch {
      socket.destroy();
    }
    if (hasPaused) socket.resume();
    receipts.answered.add(sender.client.id);
    sender.flush();
  }
}
