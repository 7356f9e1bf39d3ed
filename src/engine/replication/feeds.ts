import { Slice } from '../../bytes/slice.ts';
import { systemClock, type Timer } from '../../core/clock.ts';
import type { Client } from '../clients/client.ts';
import type { Engine } from '../engine.ts';
import type { SnapshotRequest } from '../persistence/snapshot/snapshots.ts';
import { Feed } from './feed.ts';
import { randomId, type History } from './history.ts';
import { Transfer } from './transfer.ts';

const PING = Slice.fromText('*1\r\n$4\r\nPING\r\n');
const GETACK = Slice.fromText('*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n');
const TICK_MS = 1000;

/**
 * This engine's replicas, and the stream that they are sent. On a primary that is the journal. On a replica
 * it is what its own primary sent, byte for byte, so that offsets mean the same all along a chain.
 */
export class Feeds {
  /** Those that are past their handshake. The array is replaced, never changed. */
  all: readonly Feed[] = [];
  /** The offset after the last change. Pings and requests for acknowledgement are none. */
  changedOffset = 0;
  /** How many syncs were asked for, by their outcome. A refused partial one is also a full one. */
  readonly syncs = { full: 0, partial: 0, refused: 0 };
  private readonly engine: Engine;
  private readonly history: History;
  private stopFollowing: (() => void) | undefined = undefined;
  private isSnapshotRequested = false;
  private askedOffset = -1;
  private timer: Timer | undefined = undefined;
  private ticks = 0;

  constructor(engine: Engine, history: History) {
    this.engine = engine;
    this.history = history;
  }

  /** What is known of a client that is, or is about to be, a replica. */
  of(client: Client): Feed {
    return (client.feed ??= new Feed(this.engine, client));
  }

  /** PSYNC gives the place that the replica has come to, and SYNC gives none. */
  add(feed: Feed, place: { id: string; wanted: number } | undefined): void {
    const { engine, history } = this;
    const { client } = feed;
    engine.withdraw(client);
    client.kind = 'slave';
    client.replyMode = 'off';
    feed.acknowledges = place !== undefined;
    this.all = [...this.all, feed];
    this.timer ??= systemClock.setTimer(TICK_MS, this.tick, { background: true });

    const missing = place && !feed.wantsOnlySnapshot ? history.from(place.id, place.wanted) : undefined;
    if (missing) {
      this.syncs.partial++;
      feed.enter('online');
      feed.send(feed.takesNewId ? `+CONTINUE ${history.id}\r\n` : '+CONTINUE\r\n');
      for (const bytes of missing) feed.forward(bytes);
      return;
    }
    if (place && place.id !== '?') this.syncs.refused++;
    this.syncs.full++;
    feed.enter('wait_bgsave');
    if (!this.isSnapshotRequested) engine.snapshots.request(this.beginTransfer);
    this.isSnapshotRequested = true;
  }

  remove(feed: Feed): void {
    if (feed.isGone) return;
    this.all = this.all.filter((one) => one !== feed);
    feed.close();
  }

  /** Has every replica connect again, to learn that the stream has a new id or has started afresh. */
  disconnectAll(): void {
    for (const feed of this.all) feed.client.link.close();
  }

  /** Adds to the stream. */
  send(bytes: Slice): void {
    this.history.append(bytes);
    for (const feed of this.all) feed.forward(bytes);
  }

  /** Makes the journal the stream, or stops that. */
  followJournal(isWanted: boolean): void {
    this.stopFollowing?.();
    this.stopFollowing = isWanted
      ? this.engine.journal.follow(this.sendChange, { hearsMessages: true })
      : undefined;
    this.changedOffset = this.history.offset;
    this.askedOffset = -1;
  }

  /** Has the replicas say how far they have come, unless they have been asked since the last change. */
  askForAcks(): void {
    if (!this.mayAdd || this.askedOffset >= this.changedOffset) return;
    this.askedOffset = this.changedOffset;
    this.send(GETACK);
  }

  count(isCounted: (feed: Feed) => boolean): number {
    let count = 0;
    for (const feed of this.all) if (feed.state === 'online' && isCounted(feed)) count++;
    return count;
  }

  close(): void {
    this.timer?.cancel();
    for (const feed of this.all) this.remove(feed);
  }

  /** The stream stands still while a replica is catching up in order to take over. */
  private get mayAdd(): boolean {
    return this.stopFollowing !== undefined && this.all.length > 0 && !this.engine.replication.failover;
  }

  private readonly sendChange = (bytes: Slice): void => {
    this.send(bytes);
    this.changedOffset = this.history.offset;
  };

  private readonly beginTransfer: SnapshotRequest = (begin) => {
    const { engine, history } = this;
    const waiting = this.all.filter((feed) => feed.state === 'wait_bgsave');
    this.isSnapshotRequested = false;
    if (waiting.length === 0) return;
    if (!engine.replication.upstream && waiting.some((feed) => !feed.wantsOnlySnapshot)) {
      // The extra byte stands for all earlier writes, so that an offset of zero never confirms them.
      if (!history.isRecording) history.restart(randomId(), history.offset + 1);
      // The journal names its database again for each new follower.
      this.followJournal(true);
    }
    const snapshot = begin({
      aux: {
        'repl-stream-db': String(history.databaseIndex),
        'repl-id': history.id,
        'repl-offset': String(history.offset),
      },
      libraries: Array.from(engine.scripting.libraries.byName.values(), ({ source }) => source),
    });
    for (const feed of waiting) {
      if (feed.acknowledges) feed.send(`+FULLRESYNC ${history.id} ${history.offset}\r\n`);
      feed.enter('send_bulk');
    }
    new Transfer(snapshot, waiting).start();
  };

  private readonly tick = (): void => {
    const { settings } = this.engine.config;
    if (++this.ticks % settings['repl-ping-replica-period'] === 0 && this.mayAdd) this.send(PING);
    for (const feed of this.all) {
      const isOnline = feed.state === 'online';
      if (!isOnline && !feed.hasSnapshotHeader) feed.send('\n');
      if (feed.isWaitingForUs || (isOnline && !feed.acknowledges)) feed.heard();
      if (performance.now() - feed.aliveAtMs > settings['repl-timeout'] * 1000)
        feed.drop('is a replica that has reached repl-timeout');
    }
    this.timer =
      this.all.length > 0 ? systemClock.setTimer(TICK_MS, this.tick, { background: true }) : undefined;
  };
}
