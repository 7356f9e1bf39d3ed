import type { Reader } from '../../core/batch.ts';
import type { Context } from '../../core/context.ts';
import { invalidArgument } from '../../core/errors.ts';
import { escapedName, idText, type Id } from '../../core/keys.ts';
import { checkOptions, shown, wholeNumber } from '../../core/options.ts';
import * as scripts from './edge-scripts.ts';
import { STEP_IDS } from './library.ts';
import { Link } from './link.ts';
import { pageOf, readStart, sharedPage, type IdPage, type IdPageOptions } from './pages.ts';
import { finishAbandoned, remove } from './removal.ts';
import { suggestRanked, suggestVia, type Suggestion, type SuggestOptions } from './suggestions.ts';

type FollowResult = { status: 'followed' | 'already' | 'blocked' | 'removing' };
type BlockResult = { status: 'blocked' | 'already' | 'removing' };
type Counts = { following: number; followers: number };

const FOLLOW_STATUSES: Record<number, FollowResult['status']> = {
  [scripts.UNCHANGED]: 'already',
  [scripts.CHANGED]: 'followed',
  [scripts.BLOCKED]: 'blocked',
  [scripts.REMOVING]: 'removing',
};
const BLOCK_STATUSES: Record<number, BlockResult['status']> = {
  [scripts.UNCHANGED]: 'already',
  [scripts.CHANGED]: 'blocked',
  [scripts.REMOVING]: 'removing',
};

const FOLLOWED: Reader<unknown, FollowResult> = {
  reply: (code) => ({ status: FOLLOW_STATUSES[code as number] }),
};
const BLOCKED: Reader<unknown, BlockResult> = {
  reply: (code) => ({ status: BLOCK_STATUSES[code as number] }),
};
const IS_ONE: Reader<unknown, boolean> = { reply: (code) => code === 1 };
/** Only the score 0 starts with that digit. */
const IS_LISTED: Reader<unknown, boolean> = {
  reply: (reply) => (typeof reply === 'number' ? reply === 1 : reply !== null && (reply as Buffer)[0] !== 48),
};
const COUNTS: Reader<unknown, Counts> = {
  reply: (pair) => ({ following: (pair as number[])[0], followers: (pair as number[])[1] }),
};

const userId = (id: Id): string => idText("A user's id", id);

function otherThan(user: string, other: Id): string {
  const id = userId(other);
  if (id === user) throw invalidArgument(`The user ${shown(id)} cannot follow or block themselves`);
  return id;
}

/**
 * Who follows whom, and who blocks whom. Both directions of an edge always agree, and counts always equal lists.
 *
 * @example
 * const graph = store.graph('follows');
 * await graph.follow(readerId, authorId);
 * const { ids, cursor } = await graph.followers(authorId, { limit: 50 });
 */
export class Graph {
  readonly #link: Link;

  /** @internal */
  constructor(context: Context, name: string) {
    this.#link = new Link(context, escapedName("A graph's name", name));
    context.registry.record('graph', name, {});
  }

  /** Makes `user` follow `other`, unless either blocks the other or is being removed. */
  follow(user: Id, other: Id): Promise<FollowResult> {
    // Not async: a second promise would be a large part of what a call costs.
    try {
      const link = this.#link;
      const a = userId(user);
      const b = otherThan(a, other);
      finishAbandoned(link);
      return link.run(
        scripts.follow,
        {
          outA: link.outOf(a),
          inB: link.into(b),
          barsA: link.barsOf(a),
          state: link.state,
          shared: link.shared,
        },
        FOLLOWED,
      );
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Resolves to whether `user` did follow `other`. */
  async unfollow(user: Id, other: Id): Promise<boolean> {
    const link = this.#link;
    const [a, b] = [userId(user), userId(other)];
    finishAbandoned(link);
    return await link.run(scripts.unfollow, { outA: link.outOf(a), inB: link.into(b), a, b }, IS_ONE);
  }

  /** Ends the follows between the two, both ways, and refuses new ones until `unblock`. */
  async block(user: Id, other: Id): Promise<BlockResult> {
    const link = this.#link;
    const a = userId(user);
    const b = otherThan(a, other);
    finishAbandoned(link);
    return await link.run(scripts.block, link.between(a, b), BLOCKED);
  }

  /** Resolves to whether `user` did block `other`. Follows that the block ended do not come back. */
  async unblock(user: Id, other: Id): Promise<boolean> {
    const link = this.#link;
    const [a, b] = [userId(user), userId(other)];
    finishAbandoned(link);
    return await link.run(scripts.unblock, { barsA: link.barsOf(a), barsB: link.barsOf(b), a, b }, IS_ONE);
  }

  /** Whether `user` follows `other`. */
  follows(user: Id, other: Id): Promise<boolean> {
    try {
      const link = this.#link;
      return link.run(scripts.isListed, { list: link.outOf(userId(user)), id: userId(other) }, IS_LISTED);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Whether `user` blocks `other`. */
  async blocks(user: Id, other: Id): Promise<boolean> {
    const link = this.#link;
    return await link.run(
      scripts.isListed,
      { list: link.barsOf(userId(user)), id: userId(other) },
      IS_LISTED,
    );
  }

  /** The lengths of the user's two lists. */
  counts(user: Id): Promise<Counts> {
    try {
      const link = this.#link;
      const id = userId(user);
      return link.run(scripts.counts, { outA: link.outOf(id), inA: link.into(id) }, COUNTS);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Whom the user follows, newest first. */
  async following(user: Id, options: IdPageOptions = {}): Promise<IdPage> {
    return await pageOf(this.#link, this.#link.outOf(userId(user)), readStart('following()', options, 1));
  }

  /** Who follows the user, newest first. */
  async followers(user: Id, options: IdPageOptions = {}): Promise<IdPage> {
    return await pageOf(this.#link, this.#link.into(userId(user)), readStart('followers()', options, 1));
  }

  /** Whom the user blocks, newest first. */
  async blocked(user: Id, options: IdPageOptions = {}): Promise<IdPage> {
    return await pageOf(this.#link, this.#link.barsOf(userId(user)), readStart('blocked()', options, 1));
  }

  /** Whom the user follows that follow back. It walks the shorter of the user's lists. */
  async mutuals(user: Id, options: IdPageOptions = {}): Promise<IdPage> {
    const link = this.#link;
    const id = userId(user);
    return await sharedPage(link, link.outOf(id), link.into(id), readStart('mutuals()', options, 2));
  }

  /** Whom both users follow. It walks the shorter of their lists. */
  async common(user: Id, other: Id, options: IdPageOptions = {}): Promise<IdPage> {
    const link = this.#link;
    const start = readStart('common()', options, 2);
    return await sharedPage(link, link.outOf(userId(user)), link.outOf(userId(other)), start);
  }

  /**
   * Whom the user might follow: never themselves, one whom they follow, or one with a block between them.
   *
   * @example
   * const friendsOfFriends = await graph.suggest(userId, { limit: 10 });
   * const alsoFollowed = await graph.suggest(userId, { via: authorId });
   */
  async suggest(user: Id, options: SuggestOptions = {}): Promise<Suggestion[]> {
    checkOptions('suggest()', options, ['via', 'limit']);
    const limit = wholeNumber('limit', options.limit ?? 20, STEP_IDS);
    const [link, id] = [this.#link, userId(user)];
    const via = options.via === undefined ? undefined : idText('via', options.via);
    return await link.inSteps(() =>
      via === undefined ? suggestRanked(link, id, limit) : suggestVia(link, id, via, limit),
    );
  }

  /**
   * Ends every follow and block from or to the user, in short steps, and resolves when none is left.
   * If it is cut short, as when `close()` has waited its `timeout`, later writes to the graph finish it, from any process.
   */
  async remove(user: Id): Promise<void> {
    const id = userId(user);
    finishAbandoned(this.#link);
    await this.#link.inSteps(() => remove(this.#link, id));
  }
}
