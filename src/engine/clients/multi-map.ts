/** Sets of members by name, with no empty set kept. A set's members stay in the order of their arrival. */
export class MultiMap<Member> {
  private readonly sets = new Map<string, Set<Member>>();

  /** The number of names. */
  get size(): number {
    return this.sets.size;
  }

  get(name: string): ReadonlySet<Member> | undefined {
    return this.sets.get(name);
  }

  entries(): Iterable<[string, ReadonlySet<Member>]> {
    return this.sets;
  }

  add(name: string, member: Member): void {
    const members = this.sets.get(name);
    if (members) members.add(member);
    else this.sets.set(name, new Set([member]));
  }

  delete(name: string, member: Member): void {
    const members = this.sets.get(name);
    if (members?.delete(member) && members.size === 0) this.sets.delete(name);
  }
}
