"""Writes a large program with a flat profile, in the manner of a compiler that was written by hand.

The program is a row of stages. Each has a node box, a static box of helpers and a box with the stage's own
state. A method is a few phrases, each of which makes a new variable from those at hand. Calls lead only to a
lower level, so every stage costs about the same. Nearly a third of the methods never run.
"""

import random
import re
from dataclasses import dataclass, field

Phrase = tuple[str, str]

NOUNS = """alias array block bound branch call cast const edge entry field frame guard import label local loop
    macro method module param phi range record scope slot symbol token tuple value""".split()
JOBS = "Binder Checker Emitter Folder Lowerer Planner Resolver Scanner".split()
VERBS = "apply build check collect emit find fold lower mark merge pick read scan split trim visit".split()
NAMES = {
    "text": "name head rest body label out piece line".split(),
    "int": "count depth at width total rank score limit".split(),
    "list": "parts items names fields words".split(),
    "map": "table seen attrs index".split(),
    "node": "node item entry child".split(),
}

# What a phrase makes, and its lines. `$new` is the variable that it makes; `$text`, `$int`, `$list`, `$map`
# and `$node` are variables at hand, with a 2 for a second one; `$word`, `$mark` and `$small` are literals;
# `$i` and `$it` are fresh names.
PHRASES = [
    ("text", 'local $new = $text.substring(0, $small) + "$mark" + $text2.slice(-$small2)'),
    ("text", 'local $new = "{\\"$word\\":" + $int + ",\\"$word2\\":\\"" + $text.slice(0, $small) + "\\"}"'),
    ("text", 'local $new = $text\nif $new.startsWith("$word") {\n$new = $new.slice($small)\n'
             '} else if $int % $small2 == 0 {\n$new = "$word2$mark" + $new.slice(0, 20)\n}'),
    ("text", 'local $it = $text.indexOf("$mark")\nlocal $new = "$word"\nif $it >= 0 {\n'
             '$new = $text.substring($it + 1, $text.length())\n}'),
    ("text", 'local $new = ""\nlocal $i = 0\nloop ($i < $text.length() && $i < $small) {\n'
             'local $it = $text.substring($i, $i + 1)\nif $it == "$mark" || $it == " " {\n$new = $new + "_"\n'
             '} else {\n$new = $new + $it\n}\n$i = $i + 1\n}'),
    ("text", 'local $new = "["\nfor $it in $list {\nif $new.length() > 2$small { break }\n'
             '$new = $new + $it + "$mark"\n}'),
    ("text", 'local $new = match $int % 4 {\n0 => "$word",\n1 => "$word2$mark" + $int2,\n'
             '2 => $text.toUpperCase(),\n_ => $text2,\n}'),
    ("text", 'local $new = $text.replace("$mark", "$mark2").trim()'),
    ("text", 'local $new = $node.kind + "$mark" + $node.describe()'),
    ("text", 'local $new = f"$word {$int}$mark{$map.size()} {$text.slice(0, $small)}"'),
    ("int", "local $new = ($int * $small + $text.length()) % 9$small2"),
    ("int", 'local $new = 0\nlocal $i = 0\nloop ($i < $text.length()) {\n'
            'local $it = $text.substring($i, $i + 1)\nif $it == "$mark" || $i > $small { break }\n'
            'if $it >= "a" && $it <= "z" { $new = $new + $small2 }\n$i = $i + 1\n}'),
    ("int", 'local $new = $map.get("$word")\nif $new == null {\n$new = $map.size() + $small\n}'),
    ("int", "local $new = $small\nlocal $i = 0\nloop ($i < $list.length()) {\n"
            "$new = ($new * 31 + $list.get($i).length()) % 1009\n$i = $i + 1\n}"),
    ("int", 'local $new = $int\nif $text.contains("$word") {\n$new = $new + $small\n'
            '} else if $text2.endsWith("$mark") {\n$new = $new / 2\n}'),
    ("int", "local $new = $node.weight() + $node.line % $small"),
    ("list", 'local $new = $text.slice(0, 2$small).split("$mark")'),
    ("list", 'local $new = new ArrayBox()\n$new.push("$word")\n$new.push($text)\n'
             'if $int > $small { $new.push("$word2" + $int) }'),
    ("list", 'local $new = []\nfor $it in $list {\nif $it.length() > 1 && $it != "$word" {\n'
             "$new.push($it.slice(0, $small))\n}\n}"),
    ("list", "local $new = $map.keys()"),
    ("map", 'local $new = new MapBox()\n$new.set("$word", $int)\n$new.set($text.slice(0, $small), $small2)'),
    ("map", "local $new = {}\nfor $it in $list {\n$new.set($it, $new.get($it, 0) + $small)\n}"),
    ("map", 'local $new = {"$word": $int, "$word2s": $text.length()}'),
    ("node", 'local $new = new $Node("$word", $text, $int)'),
    ("node", 'local $new = new $Node($text.slice(0, $small), "$word", $small2)\n$new.add($text2)'),
]  # fmt: skip
# The same for a stage's own methods, which have its state.
STATEFUL = [
    ("int", 'local $new = me.symbols.get("$word", 0)\nme.symbols.set("$word", ($new + $int) % 9$small)'),
    ("int", "me.counter = (me.counter + $small) % 1000\nlocal $new = me.counter + $int % $small2"),
    ("text", 'local $new = me.last + "$mark" + $int\nme.last = $text.slice(0, $small)'),
]
# Paths that never run.
FAULTS = [
    'if $text == null {\nthrow new ErrorBox("$word: no $word2 in " + $int)\n}',
    'if $int < 0 {\nReport.error("$word", "bad $word2 " + $int + " near " + $text)\n}',
    'if Report.verbose {\nprint("[$word] $word2=" + $text + " at " + $int)\n}',
    'if $text.length() > 4096 {\nthrow new ErrorBox(f"$word is too long: {$text.length()}")\n}',
]
# How to get a variable of a kind when none is at hand. Every method takes a text.
SEEDS = {
    "int": "local $new = $text.length()",
    "list": 'local $new = $text.slice(0, 1$small).split("$mark")',
    "map": 'local $new = {"$word": $text.length()}',
    "node": 'local $new = new $Node("$word", $text, $small)',
}

NODE = """box $Node {
kind
text
line
notes
birth(kind, text, line) {
me.kind = kind
me.text = text
me.line = line
me.notes = []
}
add(note) { me.notes.push(note) }
weight() { return me.text.length() + me.notes.length() * $small }
describe() { return "$word(" + me.text.slice(0, $small2) + ")" }
}
"""
STATE = """symbols = {}
counter = $small
last = "$word"
"""
REPORT = """static box Report {
verbose = false
errors = []
error(code, message) { me.errors.push(code + ": " + message) }
}
"""
MAIN = """static box Main {
main(args) {
local rounds = args.length() > 0 ? args.get(0).toInteger() : ROUNDS
local stages = []
STAGES
local lines = [LINES]
local sum = 0
local round = 0
loop (round < rounds) {
local line = lines.get(round % lines.length()) + round
for stage in stages {
sum = (sum * 31 + stage.run(line, round % 97)) % 1000000007
}
round = round + 1
}
print("checksum " + sum + ", errors " + Report.errors.length())
return 0
}
}
"""
DEFAULT_ROUNDS = 2500


@dataclass
class Method:
    owner: str
    name: str
    takes: list[str]
    gives: str


@dataclass
class Body:
    """A method that is being written, with its variables by kind."""

    rng: random.Random
    node: str
    lines: list[str] = field(default_factory=list)
    variables: dict[str, list[str]] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)

    def fresh(self, names: list[str]) -> str:
        free = [name for name in names if name not in self.used]
        name = self.rng.choice(free) if free else f"{names[0]}{len(self.used)}"
        self.used.add(name)
        return name

    def declare(self, kind: str) -> str:
        self.variables.setdefault(kind, []).append(self.fresh(NAMES[kind]))
        return self.variables[kind][-1]

    def at_hand(self, kind: str, is_latest: bool = True) -> str:
        if kind not in self.variables:
            self.add(SEEDS[kind], kind)
        return self.variables[kind][-1] if is_latest else self.rng.choice(self.variables[kind])

    def fill(self, hole: str) -> str:
        match hole.removesuffix("2"):
            case "word":
                return self.rng.choice(NOUNS)
            case "mark":
                return self.rng.choice(":,=.;")
            case "small":
                return str(self.rng.randint(3, 9))
            case "i":
                return self.fresh(["i", "j", "k"])
            case "it":
                return self.fresh(["c", "x", "y"])
            case "Node":
                return self.node
            case kind:
                return self.at_hand(kind, is_latest=kind == hole)

    def add(self, phrase: str, makes: str | None = None) -> None:
        pattern = r"\$(new|Node|it|i\b|(?:text|int|list|map|node|word|mark|small)2?)"
        holes = {hole: "" for hole in re.findall(pattern, phrase)}
        holes = {hole: self.fill(hole) for hole in holes if hole != "new"}
        if makes:
            holes["new"] = self.declare(makes)
        self.lines.append(re.sub(pattern, lambda found: holes[found[1]], phrase))

    def call(self, callee: Method, caller: Method) -> None:
        receiver = "me" if callee.owner == caller.owner else callee.owner
        arguments = ", ".join(f"${kind}" for kind in callee.takes)
        self.add(f"local $new = {receiver}.{callee.name}({arguments})", callee.gives)


def write_method(
    rng: random.Random, method: Method, node: str, phrases: list[Phrase], callees: list[Method]
) -> str:
    body = Body(rng, node)
    parameters = ", ".join(body.declare(kind) for kind in method.takes)
    if rng.random() < 0.5:
        body.add(rng.choice(FAULTS))
    if rng.random() < 0.3:
        makes, phrase = rng.choice(phrases)
        body.add(phrase, makes)
    for callee in callees:
        body.call(callee, method)
    body.add(rng.choice([phrase for makes, phrase in phrases if makes == method.gives]), method.gives)
    return "\n".join(
        [f"{method.name}({parameters}) {{", *body.lines, f"return {body.at_hand(method.gives)}", "}"]
    )


def declare_methods(rng: random.Random, owner: str, count: int) -> list[Method]:
    names = rng.sample([f"{verb}_{noun}" for verb in VERBS for noun in NOUNS], count)
    others = [[], ["int"], ["int"], ["list"], ["map"], ["int", "list"]]
    kinds = ["text", "text", "text", "int", "int", "list", "map"]
    return [Method(owner, name, ["text", *rng.choice(others)], rng.choice(kinds)) for name in names]


def write_run(rng: random.Random, stage: str, node: str, steps: list[Method]) -> str:
    run, body = Method(stage, "run", ["text", "int"], "int"), Body(rng, node)
    parameters = ", ".join(body.declare(kind) for kind in run.takes)
    measures = {"text": ".length()", "int": "", "list": ".length()", "map": ".size()"}
    results = []
    for step in steps:
        body.call(step, run)
        results.append(body.at_hand(step.gives) + measures[step.gives])
    return "\n".join([f"run({parameters}) {{", *body.lines, f"return {' + '.join(results)}", "}"])


def write_stage(rng: random.Random, stage: str, shared: list[Method]) -> str:
    """Adds the stage's live helpers to `shared`, for later stages to call."""
    node = f"{stage}Node"
    helpers, steps = declare_methods(rng, f"{stage}Util", 7), declare_methods(rng, stage, 6)
    live_helpers, live_steps = helpers[:4], steps[:4]
    fixed = Body(rng, node)
    fixed.add(NODE)
    fixed.add(STATE)
    parts = [fixed.lines[0], f"static box {stage}Util {{"]
    for number, helper in enumerate(helpers):
        callees = [helpers[number - 1]] if number >= 3 else []
        parts.append(write_method(rng, helper, node, PHRASES, callees))
    parts += ["}\n", f"box {stage} {{", fixed.lines[1]]
    for step, helper in zip(steps, [helpers[0], helpers[1], *helpers[3:]], strict=True):
        callees = [helper, *rng.sample(shared[-20:], min(len(shared), rng.randint(0, 1)))]
        parts.append(write_method(rng, step, node, PHRASES + STATEFUL * 2, callees))
    parts += [write_run(rng, stage, node, live_steps), "}\n"]
    shared += live_helpers
    return "\n".join(parts)


def indent(text: str) -> str:
    depth, lines = 0, []
    for line in text.split("\n"):
        depth -= line.startswith("}")
        lines.append("    " * depth + line if line else "")
        depth += line.endswith("{")
    return "\n".join(lines)


def write(lines: int, seed: int) -> str:
    """A program of about that many lines. Its argument is the number of rounds."""
    rng = random.Random(seed)
    names = [noun.title() + job for noun in NOUNS for job in JOBS]
    rng.shuffle(names)
    parts = [REPORT]
    stages: list[str] = []
    shared: list[Method] = []
    while lines > 0:
        lap, number = divmod(len(stages), len(names))
        stages.append(f"{names[number]}{lap or ''}")
        parts.append(write_stage(rng, stages[-1], shared))
        lines -= parts[-1].count("\n") + 2
    inputs = ("".join(rng.choice(NOUNS) + rng.choice(":,=.; ") for _ in range(5)) for _ in range(7))
    main = MAIN.replace("ROUNDS", str(DEFAULT_ROUNDS)).replace("LINES", ", ".join(f'"{x}"' for x in inputs))
    parts.append(main.replace("STAGES", "\n".join(f"stages.push(new {stage}())" for stage in stages)))
    return indent("\n".join(parts))
