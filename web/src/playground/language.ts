// Nyash for CodeMirror: colours and indentation from the tokens alone. Errors come from the real compiler.

import { StreamLanguage, type StringStream } from "@codemirror/language";

const words = (list: string) => new Set(list.split(" "));
const RESERVED = words("and box break continue else function if local loop match new not or return static using");
const CONSTANTS = words("true false null void me this");
/** These are also valid names, so they count only where a name would not fit. */
const CONTEXTUAL = words(
  "as await birth birth_once catch cleanup enum fini flow fn for from global implements in include init " +
    "interface method nowait once outbox override private public throw try weak while",
);

/** A string or comment that is still open, or the braces of an expression in a format string. */
type Enclosure = { kind: "comment" | "raw" | "string" | "format"; end: string } | { kind: "braces" };

interface State {
  open: Enclosure[];
  depth: number;
  follows: string;
}

function token(stream: StringStream, state: State): string | null {
  const inner = state.open.at(-1);
  if (inner && inner.kind !== "braces") return enclosed(stream, state, inner);
  if (stream.eatSpace()) return null;
  const style = code(stream, state);
  state.follows = stream.current();
  return style;
}

function enclosed(stream: StringStream, state: State, { kind, end }: Enclosure & { end: string }): string {
  while (!stream.eol()) {
    if (stream.match(end)) {
      state.open.pop();
      break;
    }
    const character = stream.next();
    if (character === "\\" && (kind === "string" || kind === "format")) stream.next();
    if (character === "{" && kind === "format" && !stream.eat("{")) {
      state.open.push({ kind: "braces" });
      break;
    }
  }
  return kind === "comment" ? "comment" : "string";
}

function code(stream: StringStream, state: State): string | null {
  if (stream.match(/^(\/\/|#).*/)) return "comment";
  if (stream.match("/*")) {
    state.open.push({ kind: "comment", end: "*/" });
    return "comment";
  }
  if (stream.match(/^(r#*|f)?["']/)) {
    const opening = stream.current();
    const kind = opening[0] === "r" ? "raw" : opening[0] === "f" ? "format" : "string";
    state.open.push({ kind, end: opening.slice(-1) + opening.slice(1, -1) });
    return "string";
  }
  if (stream.match(/^(0x[\da-f_]+|0o[0-7_]+|0b[01_]+|\d[\d_]*(\.\d[\d_]*)?(e[+-]?\d+)?)/i)) return "number";
  if (stream.match(/^[\p{ID_Start}_]\p{ID_Continue}*/u)) return name(stream, state);
  if (stream.match(/^(\.\.[.=]?|\*\*)/)) return null;

  const character = stream.next() ?? "";
  if (state.open.length > 0) {
    if (character === "{") state.open.push({ kind: "braces" });
    if (character === "}") state.open.pop();
    if (character === "}" && state.open.at(-1)?.kind === "format") return "string";
  } else if ("([{".includes(character)) state.depth += 1;
  else if (")]}".includes(character)) state.depth = Math.max(0, state.depth - 1);
  return null;
}

/** The words that are keywords in just one place, and common names anywhere else. */
function isPlacedKeyword(word: string, stream: StringStream): boolean {
  const before = () => stream.string.slice(0, stream.start);
  const isNext = (pattern: RegExp) => Boolean(stream.match(pattern, false));
  switch (word) {
    case "yield":
      return /(^|[{};])\s*$/.test(before()) && !isNext(/^\s*([-+*/%]?=|[,):]|\.(?!\.\.))/);
    case "step":
      return /(?<!\.)\.\.(?!\.)[^{};]*[\p{ID_Continue})\]]\s+$/u.test(before());
    case "operator":
      return isNext(/^\s*[-+*/%]\s*\(/);
    default:
      return false;
  }
}

function name(stream: StringStream, state: State): string {
  const word = stream.current();
  if (state.follows !== ".") {
    if (CONSTANTS.has(word)) return "atom";
    const isName = state.follows === "local" || stream.match(/^\s*([-+*/%]?=|[.,)]|$)/, false);
    if (RESERVED.has(word) || (CONTEXTUAL.has(word) && !isName) || isPlacedKeyword(word, stream)) return "keyword";
  }
  if (/^\p{Lu}.*\p{Ll}/u.test(word)) return "typeName";
  return stream.peek() === "(" ? "variableName.function" : "variableName";
}

export const nyash = StreamLanguage.define<State>({
  name: "nyash",
  startState: () => ({ open: [], depth: 0, follows: "" }),
  copyState: (state) => ({ ...state, open: [...state.open] }),
  token,
  indent: (state, line, { unit }) =>
    state.open.length > 0 ? null : Math.max(0, state.depth - Number(/^\s*[)\]}]/.test(line))) * unit,
  languageData: { commentTokens: { line: "//" }, indentOnInput: /^\s*[)\]}]$/ },
});
