/** For each method that is provided for: what to do before it runs, given its arguments. */
export type Precautions<Target> = {
  readonly [Name in keyof Target]?: Target[Name] extends (...args: infer Args) => unknown
    ? (...args: Args) => void
    : never;
};

/** The precaution for a method that changes nothing that is yet to be saved. */
export function harmless(): void {}

/**
 * An object that behaves as `target` does, and calls `before` ahead of each of its methods. It takes the place
 * of a structure only while that is being saved, so the structures need no hooks and pay nothing otherwise.
 */
export function standIn<Target extends object>(
  target: Target,
  before: (method: PropertyKey, args: unknown[]) => void,
  replacements: Partial<Target> = {},
): Target {
  const members = new Map<PropertyKey, unknown>(Object.entries(replacements));
  return new Proxy(target, {
    get(_, name) {
      if (members.has(name)) return members.get(name);
      const member: unknown = Reflect.get(target, name);
      if (typeof member !== 'function') return member;
      const method = (...args: unknown[]): unknown => {
        before(name, args);
        return Reflect.apply(member, target, args);
      };
      members.set(name, method);
      return method;
    },
  });
}
