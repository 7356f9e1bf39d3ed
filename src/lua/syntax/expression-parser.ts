import { parseNumber } from '../runtime/numbers.ts';
import type {
  BinaryOperator,
  CallNode,
  Expression,
  FunctionNode,
  Statement,
  TableNode,
  Target,
} from './ast.ts';
import { Lexer } from './lexer.ts';
import { Scopes } from './scopes.ts';

export const MAX_NESTING = 198;

const PRECEDENCE = new Map(
  ['or', 'and', '< > <= >= ~= ==', '..', '+ -', '* / %', '', '^'].flatMap((operators, level) =>
    operators.split(' ').map((operator) => [operator, level + 1] as const),
  ),
);
const UNARY_PRECEDENCE = 7;
const LITERALS = new Map([
  ['nil', undefined],
  ['true', true],
  ['false', false],
]);

export abstract class ExpressionParser {
  protected readonly lexer: Lexer;
  protected readonly scopes: Scopes;
  protected nesting = 0;

  constructor(source: string, label: string) {
    this.lexer = new Lexer(source, label);
    this.scopes = new Scopes(this.lexer);
  }

  protected abstract functionStatements(): Statement[];

  protected nest(): void {
    if (++this.nesting > MAX_NESTING) this.lexer.refuse('chunk has too many syntax levels');
  }

  /** Parses operators that bind tighter than `floor`. */
  protected expression(floor = 0): Expression {
    const { lexer } = this;
    this.nest();
    let left = this.operand();
    for (let level; (level = PRECEDENCE.get(lexer.token.type) ?? 0) > floor;) {
      const operator = lexer.next().type as BinaryOperator;
      const right = this.expression(operator === '..' || operator === '^' ? level - 1 : level);
      left = { kind: 'binary', operator, left, right, line: lexer.previousLine };
    }
    this.nesting--;
    return left;
  }

  protected expressionList(): Expression[] {
    const list = [this.expression()];
    while (this.lexer.accept(',')) {
      this.scopes.checkListLength(list.length);
      list.push(this.expression());
    }
    return list;
  }

  private operand(): Expression {
    const { lexer } = this;
    const { type } = lexer.token;
    switch (type) {
      case '-':
      case 'not':
      case '#': {
        lexer.next();
        const operand = this.expression(UNARY_PRECEDENCE);
        if (type === '-' && operand.kind === 'constant' && typeof operand.value === 'number') {
          return { kind: 'constant', value: -operand.value };
        }
        return { kind: 'unary', operator: type, operand, line: lexer.previousLine };
      }
      case '<number>':
        return { kind: 'constant', value: parseNumber(lexer.next().value) };
      case '<string>':
        return { kind: 'constant', value: lexer.next().value };
      case 'nil':
      case 'true':
      case 'false':
        return { kind: 'constant', value: LITERALS.get(lexer.next().type) };
      case '...':
        if (!this.scopes.function.isVariadic) lexer.fail("cannot use '...' outside a vararg function");
        this.scopes.function.usesVarargs = true;
        lexer.next();
        return { kind: 'varargs' };
      case '{':
        return this.table();
      case 'function':
        lexer.next();
        return this.functionBody(lexer.line, false);
      default:
        return this.suffixed();
    }
  }

  protected variable(): Target {
    const name = this.lexer.expect('<name>');
    const variable = this.scopes.resolve(name);
    return variable ? { kind: 'local', variable } : { kind: 'global', name, line: this.lexer.previousLine };
  }

  /** Parses the name after a dot or colon. */
  protected fieldOf(object: Expression): Target {
    const key: Expression = { kind: 'constant', value: this.lexer.expect('<name>') };
    return { kind: 'index', object, key, line: this.lexer.previousLine };
  }

  private primary(): Expression {
    const { lexer } = this;
    if (lexer.token.type === '<name>') return this.variable();
    const { line } = lexer;
    if (!lexer.accept('(')) lexer.fail('unexpected symbol');
    const inner = this.expression();
    lexer.expectClosing(')', '(', line);
    return { kind: 'parentheses', inner };
  }

  /** A name or parenthesised expression, with any indexing and calls after it. */
  protected suffixed(): Expression {
    const { lexer } = this;
    let node = this.primary();
    for (;;) {
      const { type } = lexer.token;
      if (lexer.accept('.')) node = this.fieldOf(node);
      else if (type === '[')
        node = { kind: 'index', object: node, key: this.bracketed(), line: lexer.previousLine };
      else if (lexer.accept(':')) node = this.call(node, lexer.expect('<name>'));
      else if (type === '(' || type === '{' || type === '<string>') node = this.call(node, undefined);
      else return node;
    }
  }

  private bracketed(): Expression {
    this.lexer.next();
    const key = this.expression();
    this.lexer.expect(']');
    return key;
  }

  private call(callee: Expression, method: string | undefined): CallNode {
    const { lexer } = this;
    const { line } = lexer;
    const { type } = lexer.token;
    if (type === '{' || type === '<string>')
      return { kind: 'call', callee, method, args: [this.operand()], line };
    if (type !== '(') lexer.fail('function arguments expected');
    if (line !== lexer.previousLine) lexer.fail('ambiguous syntax (function call x new statement)');
    lexer.next();
    const args = lexer.token.type === ')' ? [] : this.expressionList();
    lexer.expectClosing(')', '(', line);
    this.scopes.checkListLength(args.length + 1);
    return { kind: 'call', callee, method, args, line };
  }

  private table(): TableNode {
    const { lexer } = this;
    const { line } = lexer;
    const fields: TableNode['fields'] = [];
    lexer.next();
    while (lexer.token.type !== '}') {
      let key: Expression | undefined;
      if (lexer.token.type === '[') key = this.bracketed();
      else if (lexer.token.type === '<name>' && lexer.peek().type === '=') {
        key = { kind: 'constant', value: lexer.next().value };
      }
      if (key) lexer.expect('=');
      fields.push({ key, value: this.expression() });
      if (!lexer.accept(',') && !lexer.accept(';')) break;
    }
    lexer.expectClosing('}', '{', line);
    return { kind: 'table', fields, line };
  }

  protected functionBody(line: number, isMethod: boolean): FunctionNode {
    const { lexer, scopes } = this;
    return scopes.inFunction(line, (node) => {
      lexer.expect('(');
      if (isMethod) node.parameters.push(scopes.declare('self'));
      if (lexer.token.type !== ')') {
        do {
          node.isVariadic = lexer.accept('...');
          if (node.isVariadic) node.arg = scopes.declare('arg');
          else if (lexer.token.type === '<name>') node.parameters.push(scopes.declare(lexer.next().value));
          else lexer.fail("<name> or '...' expected");
        } while (!node.isVariadic && lexer.accept(','));
      }
      lexer.expect(')');
      node.body = this.functionStatements();
      lexer.expectClosing('end', 'function', line);
    });
  }
}
