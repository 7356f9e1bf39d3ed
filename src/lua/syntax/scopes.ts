import type { FunctionNode, Variable } from './ast.ts';
import type { Lexer } from './lexer.ts';

// Lua's own limits, kept so that a script which loads here also loads there.
const MAX_LOCALS = 200;
const MAX_UPVALUES = 60;
const MAX_REGISTERS = 250;

interface FunctionScope {
  node: FunctionNode;
  locals: Variable[];
  upvalues: Set<Variable>;
}

/** Tracks which local variables are in sight as the parser moves through a chunk. */
export class Scopes {
  private readonly lexer: Lexer;
  private readonly functions: FunctionScope[] = [];
  private variableCount = 0;

  constructor(lexer: Lexer) {
    this.lexer = lexer;
  }

  get function(): FunctionNode {
    return this.current.node;
  }

  private get current(): FunctionScope {
    return this.functions[this.functions.length - 1];
  }

  inFunction(line: number, parse: (node: FunctionNode) => void): FunctionNode {
    const node: FunctionNode = {
      kind: 'function',
      parameters: [],
      isVariadic: false,
      arg: undefined,
      usesVarargs: false,
      body: [],
      line,
    };
    this.functions.push({ node, locals: [], upvalues: new Set() });
    parse(node);
    this.functions.pop();
    return node;
  }

  inBlock<T>(parse: () => T): T {
    const { locals } = this.current;
    const outerCount = locals.length;
    const parsed = parse();
    locals.length = outerCount;
    return parsed;
  }

  /** Makes a variable that is not in sight until `reveal`. `waiting` counts the others declared with it. */
  create(name: string, waiting = 0): Variable {
    const { current } = this;
    if (current.locals.length + waiting >= MAX_LOCALS)
      this.exceed(current.node, MAX_LOCALS, 'local variables');
    const depth = this.functions.length - 1;
    return { name, id: this.variableCount++, depth, isReassigned: false, isUsed: false };
  }

  reveal(variables: Variable[]): void {
    this.current.locals.push(...variables);
  }

  declare(name: string): Variable {
    const variable = this.create(name);
    this.reveal([variable]);
    return variable;
  }

  resolve(name: string): Variable | undefined {
    for (let depth = this.functions.length - 1; depth >= 0; depth--) {
      const variable = this.functions[depth].locals.findLast((local) => local.name === name);
      if (!variable) continue;
      variable.isUsed = true;
      for (const { node, upvalues } of this.functions.slice(depth + 1)) {
        if (upvalues.add(variable).size > MAX_UPVALUES) this.exceed(node, MAX_UPVALUES, 'upvalues');
      }
      return variable;
    }
    return undefined;
  }

  checkListLength(length: number): void {
    if (this.current.locals.length + length >= MAX_REGISTERS)
      this.lexer.fail('function or expression too complex');
  }

  exceed(node: FunctionNode, limit: number, what: string): never {
    const owner = node.line === 0 ? 'main function' : `function at line ${node.line}`;
    this.lexer.refuse(`${owner} has more than ${limit} ${what}`);
  }
}
