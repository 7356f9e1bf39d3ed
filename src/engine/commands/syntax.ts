/**
 * Reads a command's syntax into the arguments that COMMAND DOCS gives, from which redis-cli makes its hints.
 * Capitals are literal, `[ ]` is optional, `( )` groups, `...` repeats, and `|` is a choice: between whole
 * runs of words inside brackets, and between single words outside them or after a literal such as `AGGREGATE`.
 */
import { statusSet, type Fields } from './structured-reply.ts';

interface Argument {
  name: string;
  type: 'string' | 'key' | 'pure-token' | 'oneof' | 'block';
  token?: string;
  isOptional?: boolean;
  isRepeated?: boolean;
  parts?: Argument[];
}

const SYMBOL = /\.\.\.|[[\]()|]|(?:(?!\.\.\.)[^[\]()| ])+/g;
const KEY_NAME = /^(\w*key\d?|source|destination)$/;

function word(text: string): Argument {
  if (!/[a-z]/.test(text)) return { name: text.toLowerCase(), type: 'pure-token', token: text };
  return { name: text, type: KEY_NAME.test(text) ? 'key' : 'string' };
}

function choice(parts: Argument[]): Argument {
  return parts.length === 1
    ? parts[0]
    : { name: parts.map(({ name }) => name).join('-or-'), type: 'oneof', parts };
}

function isLiteral({ type, isOptional, isRepeated }: Argument): boolean {
  return type === 'pure-token' && !isOptional && !isRepeated;
}

function run(parts: Argument[]): Argument {
  if (parts.length === 1) return parts[0];
  const [first, second] = parts;
  if (parts.length === 2 && isLiteral(first) && !second.token && !second.isOptional)
    return { ...second, token: first.token };
  return { name: first.name, type: 'block', parts };
}

/** Joins the words on both sides of each bar. */
function withNarrowChoices(runs: Argument[][]): Argument[] {
  const slots = runs[0].map((part) => [part]);
  for (const [first, ...rest] of runs.slice(1)) {
    slots.at(-1)!.push(first);
    slots.push(...rest.map((part) => [part]));
  }
  return slots.map(choice);
}

function group(runs: Argument[][]): Argument {
  const [first] = runs;
  const isNarrow =
    runs.length > 1 && (first.length > 1 ? first.every(isLiteral) : runs.length > 2 && isSharedTail(runs));
  return isNarrow ? run(withNarrowChoices(runs)) : choice(runs.map(run));
}

/** As in `(ID|TYPE|ADDR value)`, where the value goes with each of the literals. */
function isSharedTail(runs: Argument[][]): boolean {
  return runs.every(
    (parts, index) => isLiteral(parts[0]) && parts.length > 1 === (index === runs.length - 1),
  );
}

/** Takes symbols up to and with the next closing bracket, and returns the runs that bars set apart. */
function readRuns(symbols: string[]): Argument[][] {
  const runs: Argument[][] = [[]];
  for (let symbol = symbols.shift(); symbol && symbol !== ']' && symbol !== ')'; symbol = symbols.shift()) {
    const parts = runs.at(-1)!;
    if (symbol === '|') runs.push([]);
    else if (symbol === '...') parts.at(-1)!.isRepeated = true;
    else if (symbol === '[') parts.push({ ...group(readRuns(symbols)), isOptional: true });
    else parts.push(symbol === '(' ? repeatable(group(readRuns(symbols))) : word(symbol));
  }
  return runs;
}

/** A literal that is attached to its value would stand only before the first of several. */
function repeatable(argument: Argument): Argument {
  const { name, token, type } = argument;
  return token && type !== 'pure-token' ? { name, type: 'block', parts: [argument] } : argument;
}

function describe({ name, type, token, isOptional, isRepeated, parts }: Argument): Fields {
  const flags = [...(isOptional ? ['optional'] : []), ...(isRepeated ? ['multiple'] : [])];
  return {
    name,
    type,
    ...(!parts && { display_text: name }),
    ...(token && { token }),
    ...(flags.length > 0 && { flags: statusSet(flags) }),
    ...(parts && { arguments: parts.map(describe) }),
  };
}

/** `syntax` is what follows the command's name. */
export function describeArguments(syntax: string): Fields[] {
  return withNarrowChoices(readRuns(syntax.match(SYMBOL) ?? [])).map(describe);
}
