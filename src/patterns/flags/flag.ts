// A flag's definition, checked and made quick to evaluate.

import { invalidArgument } from '../../core/errors.ts';
import { copyJson, isPlainObject, type Json } from '../../core/json.ts';
import { idText } from '../../core/keys.ts';
import { murmur64, type Hash64 } from '../../core/murmur64.ts';
import { checkOptions, oneOf, shown } from '../../core/options.ts';
import { compileCondition, type Test } from './conditions.ts';
import type { FlagContext, FlagDefinition, FlagExplanation, FlagReason, FlagRule } from './types.ts';

const FIELDS = ['enabled', 'description', 'deny', 'allow', 'rules', 'rolloutPercent', 'variants', 'salt'];
const BUCKETS = 10_000;
const LONGEST_NAME = 256;
const HASHES = 2 ** 32;

interface Variant {
  readonly name: string;
  readonly value: Json | undefined;
  /** Its share of the hashes ends here, and starts where the one before ends. */
  readonly end: number;
}

interface Rule {
  readonly tests: readonly { attribute: string; test: Test }[];
  readonly buckets: number;
  readonly variant: Variant | undefined;
}

/** Holds the longest salt and the longest id. */
const scratch = new Uint8Array(32 * 1024);
const encoder = new TextEncoder();

/**
 * MurmurHash64A of the UTF-8 of `salt:id`. The high half places an id in a rollout and the low half picks its
 * variant, so a wider rollout moves nobody between variants. Changing this reshuffles every user.
 */
function hash(head: string, id: string): Hash64 {
  return murmur64(scratch, 0, encoder.encodeInto(head + id, scratch).written, 0);
}

export function readName(what: string, name: unknown): string {
  if (typeof name !== 'string' || name === '' || name.length > LONGEST_NAME) {
    throw invalidArgument(`${what} must be a string of 1 to ${LONGEST_NAME} characters, not ${shown(name)}`);
  }
  return idText(what, name);
}

function readList(path: string, list: unknown = []): unknown[] {
  if (!Array.isArray(list)) throw invalidArgument(`${path} must be an array, not ${shown(list)}`);
  return list;
}

const readIds = (path: string, ids: unknown): string[] =>
  ids === undefined ? [] : Array.from(readList(path, ids), (id, index) => idText(`${path}[${index}]`, id));

function readBuckets(path: string, percent: unknown): number {
  const buckets = typeof percent === 'number' ? Math.round(percent * 100) : NaN;
  if (!(buckets >= 0 && buckets <= BUCKETS && Math.abs((percent as number) * 100 - buckets) < 1e-6)) {
    throw invalidArgument(`${path} must be from 0 to 100, in steps of 0.01, not ${shown(percent)}`);
  }
  return buckets;
}

/** In the order of their names, so that the order in which they were written does not matter. */
function readVariants(variants: unknown = {}): Variant[] {
  if (!isPlainObject(variants)) throw invalidArgument(`variants must be an object, not ${shown(variants)}`);
  let total = 0;
  const sums = Object.keys(variants)
    .sort()
    .map((name) => {
      const given = variants[readName("A variant's name", name)];
      if (isPlainObject(given)) checkOptions(`variants.${name}`, given, ['weight', 'value']);
      const { weight, value } = isPlainObject(given) ? given : { weight: given, value: undefined };
      if (typeof weight !== 'number' || weight < 0 || weight > HASHES) {
        throw invalidArgument(`The weight of variants.${name} must be from 0 to 2^32, not ${shown(weight)}`);
      }
      return { name, value: value as Json | undefined, sum: (total += weight) };
    });
  if (sums.length > 0 && total === 0) throw invalidArgument('variants needs a weight above 0');
  return sums.map(({ name, value, sum }) => ({ name, value, end: (sum / total) * HASHES }));
}

function readRule(path: string, rule: FlagRule, buckets: number, variants: Variant[]): Rule {
  checkOptions(path, rule, ['when', 'rolloutPercent', 'variant']);
  if (!isPlainObject(rule.when))
    throw invalidArgument(`${path}.when must be an object, not ${shown(rule.when)}`);
  const variant = variants.find(({ name }) => name === rule.variant);
  if (rule.variant !== undefined && !variant) {
    throw invalidArgument(`${path}.variant is ${shown(rule.variant)}, which is not in variants`);
  }
  return {
    tests: Object.entries(rule.when).flatMap(([attribute, condition]) =>
      compileCondition(`${path}.when.${attribute}`, condition).map((test) => ({ attribute, test })),
    ),
    buckets:
      rule.rolloutPercent === undefined
        ? buckets
        : readBuckets(`${path}.rolloutPercent`, rule.rolloutPercent),
    variant,
  };
}

function matches({ tests }: Rule, context: FlagContext): boolean {
  for (const { attribute, test } of tests)
    if (!test((context as Record<string, unknown>)[attribute])) return false;
  return true;
}

export function explanation(reason: FlagReason, version: number): FlagExplanation {
  return {
    enabled: false,
    reason,
    variant: undefined,
    value: undefined,
    rule: undefined,
    onFromPercent: undefined,
    version,
  };
}

export class Flag {
  /** As it is stored: JSON, with ids as strings. */
  readonly definition: FlagDefinition;
  readonly #version: number;
  readonly #enabled: boolean;
  /** The salt and a colon. */
  readonly #head: string;
  readonly #deny: Set<string> | undefined;
  readonly #allow: Set<string> | undefined;
  readonly #buckets: number;
  readonly #rules: Rule[];
  /** Those with a weight. */
  readonly #variants: Variant[];

  /** Throws `INVALID_ARGUMENT` unless `given` is a definition. */
  constructor(name: string, given: unknown, version = 0) {
    if (!isPlainObject(given)) throw invalidArgument(`A flag must be a plain object, not ${shown(given)}`);
    checkOptions('A flag', given, FIELDS);
    const [deny, allow] = [readIds('deny', given.deny), readIds('allow', given.allow)];
    const lists = { ...(given.deny !== undefined && { deny }), ...(given.allow !== undefined && { allow }) };
    const definition = copyJson('flag', { ...given, ...lists }) as FlagDefinition;
    const { enabled, description = '', rules, rolloutPercent = 100, salt = name } = definition;
    if (typeof description !== 'string')
      throw invalidArgument(`description must be a string, not ${shown(description)}`);
    const variants = readVariants(definition.variants);
    this.definition = definition;
    this.#version = version;
    this.#enabled = oneOf('enabled', enabled, [true, false]);
    this.#head = `${readName('salt', salt)}:`;
    this.#deny = deny.length > 0 ? new Set(deny) : undefined;
    this.#allow = allow.length > 0 ? new Set(allow) : undefined;
    this.#buckets = readBuckets('rolloutPercent', rolloutPercent);
    this.#rules = readList('rules', rules).map((rule, index) =>
      readRule(`rules[${index}]`, rule as FlagRule, this.#buckets, variants),
    );
    this.#variants = variants.filter(({ end }, index) => end > (index > 0 ? variants[index - 1].end : 0));
  }

  evaluate(context: FlagContext, id: string | undefined): FlagExplanation {
    if (!this.#enabled) return explanation('disabled', this.#version);
    if (id !== undefined && this.#deny?.has(id)) return explanation('denied', this.#version);
    const result = explanation('everyone', this.#version);
    const rules = this.#rules;
    let index = 0;
    while (index < rules.length && !matches(rules[index], context)) index++;
    const rule = index < rules.length ? rules[index] : undefined;
    if (rule) {
      result.rule = index;
      result.reason = 'rule';
    }
    const buckets = rule ? rule.buckets : this.#buckets;
    let hashed: Hash64 | undefined;
    if (id !== undefined && this.#allow?.has(id)) {
      result.reason = 'allowed';
    } else if (!rule && rules.length > 0) {
      result.reason = 'no-rule';
      return result;
    } else if (buckets < BUCKETS) {
      result.reason = id === undefined && buckets > 0 ? 'no-id' : 'outside-rollout';
      if (id === undefined) return result;
      hashed = hash(this.#head, id);
      const bucket = Math.floor(((hashed.high >>> 0) / HASHES) * BUCKETS);
      result.onFromPercent = (bucket + 1) / 100;
      if (bucket >= buckets) return result;
      result.reason = 'rollout';
    }
    const variant = rule?.variant ?? this.#pick(id, hashed);
    result.enabled = true;
    result.variant = variant?.name;
    result.value = variant?.value;
    return result;
  }

  #pick(id: string | undefined, hashed: Hash64 | undefined): Variant | undefined {
    const variants = this.#variants;
    if (variants.length <= 1) return variants.at(0);
    if (id === undefined) return undefined;
    const place = (hashed ?? hash(this.#head, id)).low >>> 0;
    return variants.find(({ end }) => place < end);
  }
}
