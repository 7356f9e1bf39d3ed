/** Tells from a chunk's source whether its functions have anywhere to keep a value from one call to the next. */
import type { Expression, FunctionNode, Statement } from './ast.ts';

/**
 * Globals are read-only, so that takes a local of the chunk's that can change, or a table that one holds. The
 * answer is no only for a chunk that defines constants and functions, and hands them to the host's own functions.
 */
export function mayKeepValues(main: FunctionNode): boolean {
  return !main.body.every(isDefinition);
}

function isDefinition(statement: Statement): boolean {
  if (statement.kind === 'localFunction') return !statement.variable.isReassigned;
  if (statement.kind === 'local') {
    return statement.variables.every((variable) => !variable.isReassigned) && statement.values.every(isFixed);
  }
  if (statement.kind !== 'call' || statement.method !== undefined) return false;
  const { callee, args } = statement;
  return callee.kind === 'index' && callee.object.kind === 'global' && args.every(isFixedOrPassing);
}

/** It runs no Lua code and makes no table. */
function isFixed(expression: Expression): boolean {
  if (expression.kind === 'parentheses') return isFixed(expression.inner);
  if (expression.kind === 'unary') return isFixed(expression.operand);
  if (expression.kind === 'binary') return isFixed(expression.left) && isFixed(expression.right);
  if (expression.kind === 'index') return isFixed(expression.object) && isFixed(expression.key);
  return expression.kind !== 'call' && expression.kind !== 'table';
}

/** A table that is made as an argument has no name by which a function could reach it later. */
function isFixedOrPassing(expression: Expression): boolean {
  if (expression.kind !== 'table') return isFixed(expression);
  return expression.fields.every(({ key, value }) => (!key || isFixed(key)) && isFixedOrPassing(value));
}
