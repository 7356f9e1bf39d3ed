/** Writes the operators: inline where the operands are numbers, and through the runtime otherwise. */
import type { ArithmeticOperator, BinaryNode, Expression, OrderOperator, UnaryNode } from '../syntax/ast.ts';
import { isShortString, sequence, type Code, type Helper, type Unit } from './unit.ts';

const GENERAL_ARITHMETIC: Record<ArithmeticOperator, Helper> = {
  '+': 'addAny',
  '-': 'subtractAny',
  '*': 'multiplyAny',
  '/': 'divideAny',
  '%': 'moduloAny',
  '^': 'powerAny',
};
const MAX_CONDITION_DEPTH = 16;

function numberTest(operands: Code[]): string {
  return operands
    .filter(({ type }) => type !== 'number')
    .map(({ js }) => `typeof ${js}==='number'`)
    .join('&&');
}

/** Whether `===` decides equality with this value: it can have no `__eq`, and is quick to compare. */
function isPlain(code: Code): boolean {
  if (code.type === 'any') return code.constant !== undefined;
  return code.type === 'string' ? isShortString(code) : code.type !== 'table';
}

/** Lua's messages call `a and b or c` by the name of `c`, and `1 and c` too. */
function isNamedAfterRight({ operator, left }: BinaryNode): boolean {
  if (operator === 'or') return left.kind === 'binary' && left.operator === 'and';
  return left.kind === 'constant';
}

export abstract class OperationWriter {
  protected readonly unit: Unit;

  constructor(unit: Unit) {
    this.unit = unit;
  }

  abstract value(node: Expression): Code;

  /** A JavaScript boolean that says whether the expression is true to Lua. */
  condition(node: Expression, depth = 0): string {
    if (depth < MAX_CONDITION_DEPTH && !this.unit.substitutes.has(node)) {
      if (node.kind === 'parentheses') return this.condition(node.inner, depth + 1);
      if (node.kind === 'binary' && (node.operator === 'and' || node.operator === 'or')) {
        const joiner = node.operator === 'and' ? '&&' : '||';
        return `(${this.condition(node.left, depth + 1)}${joiner}${this.condition(node.right, depth + 1)})`;
      }
    }
    return this.unit.withTemporaries(() => {
      const code = this.value(node);
      if (code.type === 'boolean') return code.js;
      const steps: string[] = [];
      const { js } = this.unit.hold(code, steps);
      return sequence(steps, `${js}!==undefined&&${js}!==false`);
    });
  }

  protected unary({ operator, operand: node, line }: UnaryNode): Code {
    const { unit } = this;
    if (operator === 'not') return { js: `(!${this.condition(node)})`, type: 'boolean' };
    const operand = this.value(node);
    const site = { line, operands: [operand.name] };
    if (operator === '#') return { js: unit.fallible('length', [operand.js], site), type: 'number' };
    if (operand.type === 'number') return { js: `(-${operand.js})`, type: 'number' };
    const steps: string[] = [];
    const { js } = unit.hold(operand, steps);
    const general = unit.fallible('negateAny', [js, js], site);
    return { js: sequence(steps, `typeof ${js}==='number'?-${js}:${general}`), type: 'any' };
  }

  protected binary(node: BinaryNode): Code {
    switch (node.operator) {
      case 'and':
      case 'or':
        return this.logical(node);
      case '==':
      case '~=':
        return this.equality(node);
      case '..':
        return this.concatenation(node);
      case '<':
      case '<=':
      case '>':
      case '>=':
        return this.order(node, node.operator);
      default:
        return this.arithmetic(node, node.operator);
    }
  }

  private logical(node: BinaryNode): Code {
    const steps: string[] = [];
    const left = this.unit.hold(this.value(node.left), steps);
    const right = this.value(node.right);
    const [ifTrue, ifFalse] = node.operator === 'and' ? [right, left] : [left, right];
    return {
      js: sequence(steps, `${left.js}!==undefined&&${left.js}!==false?${ifTrue.js}:${ifFalse.js}`),
      type: left.type === right.type ? left.type : 'any',
      name: isNamedAfterRight(node) ? right.name : undefined,
    };
  }

  private equality(node: BinaryNode): Code {
    const [left, right] = [this.value(node.left), this.value(node.right)];
    const equal =
      isPlain(left) || isPlain(right)
        ? `(${left.js}===${right.js})`
        : this.unit.fallible('equals', [left.js, right.js], { line: node.line });
    return { js: node.operator === '==' ? equal : `(!${equal})`, type: 'boolean' };
  }

  private concatenation(node: BinaryNode): Code {
    const operands = [this.value(node.left), this.value(node.right)];
    const site = { line: node.line, operands: operands.map(({ name }) => name) };
    return {
      js: this.unit.fallible('concat', [operands[0].js, operands[1].js], site),
      type: operands.every(({ type }) => type === 'string' || type === 'number') ? 'string' : 'any',
    };
  }

  private heldOperands(node: BinaryNode, steps: string[]): Code[] {
    const left = this.unit.hold(this.value(node.left), steps);
    return [left, this.unit.hold(this.value(node.right), steps)];
  }

  private order(node: BinaryNode, operator: OrderOperator): Code {
    const steps: string[] = [];
    const operands = this.heldOperands(node, steps);
    const [left, right] = operands.map(({ js }) => js);
    const test = numberTest(operands);
    let js = `${left}${operator}${right}`;
    if (test) {
      const helper = operator.endsWith('=') ? 'lessOrEqual' : 'lessThan';
      const args = operator.startsWith('<') ? [left, right] : [right, left];
      js = `${test}?${js}:${this.unit.fallible(helper, args, { line: node.line })}`;
    }
    return { js: sequence(steps, js), type: 'boolean' };
  }

  private arithmetic(node: BinaryNode, operator: ArithmeticOperator): Code {
    const steps: string[] = [];
    const operands = this.heldOperands(node, steps);
    const [left, right] = operands.map(({ js }) => js);
    const test = numberTest(operands);
    let js = `${left}${operator}${right}`;
    if (operator === '%') js = `${this.unit.helper('modulo')}(${left},${right})`;
    if (operator === '^') js = `${this.unit.helper('power')}(${left},${right})`;
    if (test) {
      const site = { line: node.line, operands: operands.map(({ name }) => name) };
      js = `${test}?${js}:${this.unit.fallible(GENERAL_ARITHMETIC[operator], [left, right], site)}`;
    }
    return { js: sequence(steps, js), type: test ? 'any' : 'number' };
  }
}
