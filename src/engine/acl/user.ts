import { createHash, timingSafeEqual } from 'node:crypto';
import type { Slice } from '../../bytes/slice.ts';
import type { Args } from '../commands/command.ts';
import type { Command } from '../commands/table.ts';
import type { Denial, Selector } from './selector.ts';

/** Of several selectors' denials, the one that came closest to allowing the call is reported. */
const CLOSENESS = { command: 0, key: 1, channel: 2 };

/** All that the rules say about a user. Rules change a copy, so that a bad one changes nothing. */
export interface Profile {
  isEnabled: boolean;
  takesAnyPassword: boolean;
  /** It is kept only to be shown again: RESTORE checks every payload. */
  sanitizesPayloads: boolean;
  /** SHA-256, in hexadecimal. */
  passwordHashes: Set<string>;
  /** The first is the one that rules outside parentheses change. */
  selectors: Selector[];
}

export function hashOf(password: Slice): string {
  return createHash('sha256').update(password.view()).digest('hex');
}

export class User {
  readonly name: string;
  /** False if it may do anything, so that nothing need be checked. */
  isRestricted = true;
  private current: Profile;

  constructor(name: string, profile: Profile) {
    this.name = name;
    this.current = profile;
    this.adopt(profile);
  }

  get profile(): Readonly<Profile> {
    return this.current;
  }

  adopt(profile: Profile): void {
    this.current = profile;
    this.isRestricted = !profile.selectors.some((selector) => selector.allowsEverything);
  }

  copyProfile(): Profile {
    const { passwordHashes, selectors } = this.current;
    return {
      ...this.current,
      passwordHashes: new Set(passwordHashes),
      selectors: selectors.with(0, selectors[0].clone()),
    };
  }

  /** Hashes have one length and all are compared, so the time taken tells nothing about a password. */
  accepts(passwordHash: string): boolean {
    const { isEnabled, takesAnyPassword, passwordHashes } = this.current;
    const given = Buffer.from(passwordHash);
    const matches = [...passwordHashes].filter((hash) => timingSafeEqual(Buffer.from(hash), given));
    return isEnabled && (takesAnyPassword || matches.length > 0);
  }

  denial(command: Command, args: Args): Denial | undefined {
    let closest: Denial | undefined;
    for (const selector of this.current.selectors) {
      const denial = selector.denial(command, args);
      if (!denial) return undefined;
      if (
        !closest ||
        (CLOSENESS[denial.reason] - CLOSENESS[closest.reason] || denial.index - closest.index) > 0
      )
        closest = denial;
    }
    return closest;
  }

  /** Whether a call may go on to read keys that its words do not name, as SORT does for BY and GET. */
  readsEveryKey(command: Command, args: Args): boolean {
    return this.current.selectors.some((one) => one.readsEveryKey && !one.denial(command, args));
  }

  allowsChannel(name: Slice, isPattern: boolean): boolean {
    return this.current.selectors.some((selector) => selector.allowsChannel(name, isPattern));
  }

  flags(): string[] {
    const { isEnabled, takesAnyPassword, sanitizesPayloads } = this.current;
    return [
      isEnabled ? 'on' : 'off',
      ...(takesAnyPassword ? ['nopass'] : []),
      sanitizesPayloads ? 'sanitize-payload' : 'skip-sanitize-payload',
    ];
  }

  /** Its line in ACL LIST and in the ACL file. */
  toLine(): string {
    const [root, ...others] = this.current.selectors;
    return [
      `user ${this.name}`,
      ...this.flags(),
      ...Array.from(this.current.passwordHashes, (hash) => `#${hash}`),
      root.toRules(),
      ...others.map((selector) => `(${selector.toRules()})`),
    ].join(' ');
  }
}
