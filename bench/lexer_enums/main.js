"use strict";

class Random {
  constructor(seed) { this.seed = seed; }
  below(n) {
    this.seed = this.seed * 48271 % 2147483647;
    return (this.seed | 0) % n;
  }
}

const MODULUS = 10007;
const NAMES = ["alpha", "beta", "gamma", "delta", "width", "height", "count", "total"];

const NUMBER = 0, NAME = 1, LET = 2, PLUS = 3, MINUS = 4, STAR = 5;
const OPEN = 6, CLOSE = 7, EQUALS = 8, SEMICOLON = 9, END = 10;
const LITERAL = 0, VARIABLE = 1, NEGATE = 2, ADD = 3, MULTIPLY = 4;

const token = (kind, value) => ({ kind, value });
const node = (kind, left, right) => ({ kind, left, right });
// A token without a value is made once.
const PLAIN = Array.from({ length: END + 1 }, (_, kind) => token(kind, null));

function isDigit(c) { return c >= 48 && c <= 57; }
function isLetter(c) { return c >= 97 && c <= 122; }

function symbol(c) {
  switch (c) {
    case "+": return PLUS;
    case "-": return MINUS;
    case "*": return STAR;
    case "(": return OPEN;
    case ")": return CLOSE;
    case "=": return EQUALS;
    case ";": return SEMICOLON;
    default: throw new Error(`unexpected ${c}`);
  }
}

function tokenize(source) {
  const tokens = [];
  let at = 0;
  while (at < source.length) {
    const c = source.charCodeAt(at), start = at++;
    if (c === 32 || c === 10) continue;
    if (isDigit(c)) {
      while (isDigit(source.charCodeAt(at))) at++;
      tokens.push(token(NUMBER, Number(source.substring(start, at))));
    } else if (isLetter(c)) {
      while (isLetter(source.charCodeAt(at))) at++;
      const word = source.substring(start, at);
      tokens.push(word === "let" ? PLAIN[LET] : token(NAME, word));
    } else {
      tokens.push(PLAIN[symbol(source[start])]);
    }
  }
  tokens.push(PLAIN[END]);
  return tokens;
}

class Parser {
  constructor(tokens) {
    this.tokens = tokens;
    this.at = 0;
  }
  next() { return this.tokens[this.at++]; }
  accept(kind) {
    if (this.tokens[this.at].kind !== kind) return false;
    this.at++;
    return true;
  }
  require(kind) {
    if (!this.accept(kind)) throw new Error(`unexpected token at ${this.at}`);
  }
  sum() {
    let left = this.product();
    for (;;) {
      if (this.accept(PLUS)) left = node(ADD, left, this.product());
      else if (this.accept(MINUS)) left = node(ADD, left, node(NEGATE, this.product(), null));
      else return left;
    }
  }
  product() {
    let left = this.atom();
    while (this.accept(STAR)) left = node(MULTIPLY, left, this.atom());
    return left;
  }
  atom() {
    const { kind, value } = this.next();
    switch (kind) {
      case NUMBER: return node(LITERAL, value, null);
      case NAME: return node(VARIABLE, value, null);
      case MINUS: return node(NEGATE, this.atom(), null);
      case OPEN: {
        const inner = this.sum();
        this.require(CLOSE);
        return inner;
      }
      default: throw new Error(`expected a value at ${this.at}`);
    }
  }
}

function evaluate(expr, variables) {
  switch (expr.kind) {
    case LITERAL: return expr.left;
    case VARIABLE: return variables.get(expr.left) ?? 1;
    case NEGATE: return (MODULUS - evaluate(expr.left, variables)) % MODULUS;
    case ADD: return (evaluate(expr.left, variables) + evaluate(expr.right, variables)) % MODULUS;
    case MULTIPLY: return evaluate(expr.left, variables) * evaluate(expr.right, variables) % MODULUS;
  }
}

function run(tokens, variables) {
  const parser = new Parser(tokens);
  let total = 0;
  while (parser.accept(LET)) {
    const target = parser.next();
    if (target.kind !== NAME) throw new Error(`expected a name at ${parser.at}`);
    parser.require(EQUALS);
    const value = evaluate(parser.sum(), variables);
    parser.require(SEMICOLON);
    variables.set(target.value, value);
    total += value;
  }
  parser.require(END);
  return total;
}

function makeExpression(random, depth) {
  const choice = random.below(depth === 0 ? 2 : 8);
  if (choice === 0) return String(random.below(1000));
  if (choice === 1) return NAMES[random.below(8)];
  const left = makeExpression(random, depth - 1);
  if (choice === 2) return `-(${left})`;
  const right = makeExpression(random, depth - 1);
  if (choice === 3) return `(${left} - ${right})`;
  return choice < 6 ? `${left} + ${right}` : `${left} * ${right}`;
}

function main(rounds) {
  const random = new Random(42), lines = [];
  for (let i = 0; i < 400; i++) {
    const name = NAMES[random.below(8)];
    lines.push(`let ${name} = ${makeExpression(random, 4)};`);
  }
  const source = lines.join("\n"), variables = new Map();
  let count = 0, checksum = 0;
  for (let round = 0; round < rounds; round++) {
    const tokens = tokenize(source);
    count += tokens.length;
    checksum = (checksum * 31 + run(tokens, variables)) % 1000003;
  }
  console.log(`tokens ${count}\nchecksum ${checksum}`);
}

main(parseInt(process.argv[2], 10));
