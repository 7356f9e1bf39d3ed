import { joined, spend } from '../runtime/budget.ts';
import { LuaError } from '../runtime/errors.ts';
import { isSpace, parseNumber } from '../runtime/numbers.ts';

/** Bounds the time and memory that V8 takes to compile the result, which no budget can interrupt. */
const MAX_TOKENS = 250_000;

const KEYWORDS = new Set(
  'and break do else elseif end false for function if in local nil not or repeat return then true until while'.split(
    ' ',
  ),
);
const ESCAPES = new Map(Object.entries({ a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' }));
const NAME = /[A-Za-z_]\w*/y;
const NUMERAL = /(?=\.?\d)[\d.]+(?:[eE][+-]?)?\w*/y;
const SYMBOL = /\.{1,3}|[=<>~]=|[^]/y;
const REST_OF_LINE = /[^\r\n]*/y;
const PLAIN_TEXT = /[^\r\n\\"']*/y;
const PLAIN_LONG_TEXT = /[^\r\n\]]*/y;
const BRACKET = /\[=*|\]=*/y;
const DECIMAL_ESCAPE = /\d{1,3}/y;

interface Token {
  /** A keyword or symbol as written, or `<name>`, `<string>`, `<number>` or `<eof>`. */
  type: string;
  value: string;
  /** How an error message shows it. */
  text: string;
}

export class Lexer {
  token: Token;
  /** The line that reading has reached. */
  line = 1;
  /** The line on which the token before this one ended. */
  previousLine = 1;
  hasSeenCoroutine = false;
  private readonly source: string;
  private readonly label: string;
  private at = 0;
  private tokenCount = 0;
  private peeked: Token | undefined = undefined;

  constructor(source: string, label: string) {
    this.source = source;
    this.label = label;
    this.token = this.read();
  }

  /** Moves on, and returns the token that was current. */
  next(): Token {
    const { token } = this;
    this.previousLine = this.line;
    this.hasSeenCoroutine ||= token.value === 'coroutine';
    this.token = this.peeked ?? this.read();
    this.peeked = undefined;
    return token;
  }

  peek(): Token {
    return (this.peeked ??= this.read());
  }

  accept(type: string): boolean {
    if (this.token.type !== type) return false;
    this.next();
    return true;
  }

  expect(type: string): string {
    if (this.token.type !== type) this.fail(`'${type}' expected`);
    return this.next().value;
  }

  expectClosing(type: string, opener: string, openedAtLine: number): void {
    if (this.token.type !== type && openedAtLine !== this.line) {
      this.fail(`'${type}' expected (to close '${opener}' at line ${openedAtLine})`);
    }
    this.expect(type);
  }

  fail(message: string, near = this.token.text): never {
    this.refuse(`${message} near '${near.split('\0', 1)[0]}'`);
  }

  /** Fails without pointing at a token. */
  refuse(message: string): never {
    throw new LuaError(`${this.label}:${this.line}: ${message}`, 0);
  }

  private take(pattern: RegExp): string {
    pattern.lastIndex = this.at;
    if (!pattern.test(this.source)) return '';
    const start = this.at;
    this.at = pattern.lastIndex;
    spend((this.at - start) >> 4);
    return this.source.slice(start, this.at);
  }

  private takeNewline(): boolean {
    const char = this.source[this.at];
    if (char !== '\n' && char !== '\r') return false;
    this.at += this.source[this.at + 1] === (char === '\n' ? '\r' : '\n') ? 2 : 1;
    this.line++;
    return true;
  }

  private skipBlanks(): void {
    for (;;) {
      spend(1);
      if (this.takeNewline()) continue;
      if (isSpace(this.source.charCodeAt(this.at))) {
        this.at++;
      } else if (this.source.startsWith('--', this.at)) {
        this.at += 2;
        const bracket = this.take(BRACKET);
        if (bracket[0] === '[' && this.source[this.at] === '[') this.readLongText(bracket, 'comment');
        else this.take(REST_OF_LINE);
      } else {
        return;
      }
    }
  }

  private read(): Token {
    this.skipBlanks();
    if (++this.tokenCount > MAX_TOKENS) this.refuse(`chunk has more than ${MAX_TOKENS} tokens`);
    if (this.at >= this.source.length) return { type: '<eof>', value: '', text: '<eof>' };
    const name = this.take(NAME);
    if (name) return { type: KEYWORDS.has(name) ? name : '<name>', value: name, text: name };
    const numeral = this.take(NUMERAL);
    if (numeral) {
      if (parseNumber(numeral) === undefined) this.fail('malformed number', numeral);
      return { type: '<number>', value: numeral, text: numeral };
    }
    const char = this.source[this.at];
    if (char === '"' || char === "'") return this.readString(char);
    if (char === '[') return this.readBracket();
    const symbol = this.take(SYMBOL);
    const code = symbol.charCodeAt(0);
    return { type: symbol, value: symbol, text: code < 32 || code === 127 ? `char(${code})` : symbol };
  }

  private readBracket(): Token {
    const bracket = this.take(BRACKET);
    if (this.source[this.at] === '[') {
      const value = this.readLongText(bracket, 'string');
      return { type: '<string>', value, text: `${bracket}[${value}]${bracket.slice(1)}]` };
    }
    if (bracket.length > 1) this.fail('invalid long string delimiter', bracket);
    return { type: '[', value: '[', text: '[' };
  }

  /** Reads on from the second bracket of an opening such as `[==[`. */
  private readLongText(opening: string, what: string): string {
    this.at++;
    this.takeNewline();
    let text = '';
    for (;;) {
      spend(1);
      text += this.take(PLAIN_LONG_TEXT);
      if (this.at >= this.source.length) this.fail(`unfinished long ${what}`, '<eof>');
      if (this.takeNewline()) {
        text += '\n';
        continue;
      }
      const bracket = this.take(BRACKET);
      if (bracket.length === opening.length && this.source[this.at] === ']') break;
      text += bracket;
    }
    this.at++;
    return joined(text);
  }

  private readString(quote: string): Token {
    this.at++;
    let value = '';
    for (;;) {
      spend(1);
      value += this.take(PLAIN_TEXT);
      if (this.at >= this.source.length) this.fail('unfinished string', '<eof>');
      const char = this.source[this.at];
      if (char === '\n' || char === '\r') this.fail('unfinished string', quote + value);
      this.at++;
      if (char === quote) return { type: '<string>', value: joined(value), text: quote + value + quote };
      value += char === '\\' ? this.readEscape(quote + value) : char;
    }
  }

  private readEscape(textSoFar: string): string {
    if (this.takeNewline()) return '\n';
    const digits = this.take(DECIMAL_ESCAPE);
    if (Number(digits) > 255) this.fail('escape sequence too large', textSoFar);
    if (digits) return String.fromCharCode(Number(digits));
    const char = this.source.charAt(this.at++);
    return ESCAPES.get(char) ?? char;
  }
}
