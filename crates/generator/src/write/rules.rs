//! The ways to write an expression of each type, and a statement. `template.rs` explains the holes.
//!
//! Every expression is one that `.method()` can follow.

use super::features::{Feature, Features};
use super::types::{Element, Type};
use super::{Form, Rule, Usage, Writer, carried, generators, operators, parameters, tuples};

pub const fn always(weight: u32, text: &'static str) -> Rule {
    Rule { weight, usage: Usage::Always, form: Form::Template(text) }
}

pub const fn some(weight: u32, text: &'static str) -> Rule {
    Rule { weight, usage: Usage::InSomePrograms, form: Form::Template(text) }
}

pub const fn daring(weight: u32, text: &'static str) -> Rule {
    Rule { weight, usage: Usage::Daring, form: Form::Template(text) }
}

pub const fn code(weight: u32, usage: Usage, write: fn(&mut Writer, Type) -> Option<String>) -> Rule {
    Rule { weight, usage, form: Form::Code(write) }
}

pub const EVERY_TYPE: &[Rule] = &[
    code(30, Usage::Always, |writer, ty| Some(writer.leaf(ty))),
    code(30, Usage::Always, Writer::field),
    code(30, Usage::Always, |writer, ty| writer.call(Some(ty))),
    code(2, Usage::InSomePrograms, Writer::match_enum),
    code(1, Usage::InSomePrograms, Writer::called_lambda),
    code(1, Usage::InSomePrograms, Writer::unwrapped),
    code(2, Usage::Always, |writer, ty| writer.route().and_then(|_| writer.service(ty))),
    some(2, "$J($T)"),
    always(1, "bound(flip() ? new Holder($T).get : $J(new Both($T)).get)()"),
    some(1, "bound(flip() ? new Holder($T).swap : new Both($T).swap)($x)"),
    some(1, "$J(new Holder($T)).held"),
    some(1, "$J(former)($T, $x)"),
    some(1, "former.call($T, $x)"),
    some(2, "hostGet(new Holder($T), \"held\")"),
    some(2, "hostCall(fn($1) { $1 }, $T)"),
    some(3, "($b ? $T : $T)"),
    some(3, "($h ? $T : $T)"),
    some(1, "(if $b $Y else $Y)"),
    some(1, "($Y)"),
    some(1, "(try $Y catch ($1) $Y)"),
    some(1, "($p = $T)"),
    some(1, "(match $i { 0 | 1 => $T, $1 if $b => $T, _ => $T })"),
    some(1, "(match $a { $N($1) if $b => $T, \"a\" => $T, null => $T, _ => $T })"),
    some(5, "$=($@[$n] ?? $T)"),
    some(1, "$=($A.at($n) ?? $T)"),
    some(1, "$=($A.first() ?? $A.last() ?? $T)"),
    some(2, "$=($@.pop() ?? $T)"),
    some(1, "$=($A.slice(0, 4).find($P) ?? $T)"),
    some(2, "$=($%[$k] ?? $T)"),
    some(1, "$=$M.get($k, $T)"),
    some(1, "$=($%.remove($k) ?? $T)"),
    some(1, "({a: $T, b: $x}).a"),
    some(1, "({b: $x, a: $T})[\"a\"]"),
    some(1, "($b ? {a: $T, b: $x} : {b: $x, a: $T}).a"),
    some(1, "({a: $x, a: $T}).copy().a"),
    some(1, "([$x, $T])[1]"),
    some(1, "(([$T, $T])[$n] ?? $T)"),
    some(1, "(($b ? {a: $T} : $b ? {b: $x, a: $T} : {c: $x})[\"a\"] ?? $T)"),
    some(1, "$=($M.values()[$n] ?? $T)"),
    some(1, "ResultBox.ok($T).unwrap()"),
    some(1, "([[$T], [$x]])[0][0]"),
    some(1, "former($T, $x)"),
    some(1, "former($T, $D)"),
    some(1, "former($p, former(0, new Defer(fn() { $p = $v })))"),
    some(1, "new Link(new Noisy($T), new Noisy(null)).item.held"),
    some(2, "former($p, ($p = $T))"),
    some(1, "apply(fn($1) { $1 }, $T)"),
    some(1, "descend(2, $T)"),
    some(1, "new Holder($T).held"),
    some(1, "Holder.of($T).swap($x)"),
    some(1, "new Noisy($T).get()"),
    some(1, "($b ? new Both($T) : new Holder($T)).get()"),
    some(1, "counting($x)($T)"),
    daring(4, "$=$@[$n]"),
    daring(1, "$=$@.remove($n)"),
    daring(1, "$=$%.a"),
    daring(1, "($h ? {b: $x} : {b: $x, a: $T}).a"),
    daring(4, "($h ? null : $T)"),
    daring(1, "(match $i { 0 => $T, 1 | 2 | 3 => $T })"),
];

const INTEGER: &[Rule] = &[
    always(20, "($i + $i)"),
    always(10, "($i - $i)"),
    some(6, "($i * $i % 1009)"),
    some(3, "($i * $d)"),
    some(4, "($i / $d)"),
    some(4, "($i % $d)"),
    some(2, "($i & $i)"),
    some(1, "($i | $i)"),
    some(1, "($i ^ $i)"),
    some(1, "($i << ($i & 63))"),
    some(1, "($i >> ($i & 63))"),
    some(1, "(-$i)"),
    some(1, "(~$i)"),
    some(1, "$i.abs()"),
    some(1, "$i.floorDiv($d)"),
    some(1, "$i.mod($d)"),
    some(1, "$i.mod($i | 1)"),
    some(1, "($i ^ 0xcbf29ce484222325 & 0o777)"),
    some(1, "$i.wrappingAdd($i)"),
    some(1, "$i.wrappingMul($i)"),
    some(1, "MathBox.min($i, $i)"),
    some(1, "MathBox.max($i, $i)"),
    some(1, "MathBox.abs($i)"),
    some(2, "$s.length()"),
    some(2, "$s.charCodeAt($n)"),
    some(1, "$s.indexOf($t)"),
    some(3, "$A.length()"),
    some(1, "$A.indexOf($E)"),
    some(1, "$A.slice(0, 4).reduce($i, $R)"),
    some(1, "$A.slice(0, 4).findIndex($P)"),
    some(1, "$A.slice(0, 4).map($K).sum()"),
    some(1, "$M.size()"),
    some(1, "$S.size()"),
    some(1, "($U.get($n) ?? $U.length())"),
    some(8, "$!$c($i)"),
    some(1, "$!$c.call($i)"),
    some(1, "$!($i |> $c)"),
    some(2, "($h ? $f : $i)"),
    some(1, "($f % 1000.0).floor()"),
    some(1, "MathBox.round($f % 1000.0)"),
    some(1, "($f % 1000.0).ceil()"),
    some(2, "($p < $i ? $p + 1 : $p - 1)"),
    some(1, "($p >= $i ? $p - $d : $p % $d)"),
    some(2, "(($# - 4) / $d + ($# - 5) % $d)"),
    some(1, "(($i & 15) - ($# ^ 3) >> 1)"),
    daring(2, "($p <= $i ? $p + 1 : -$p)"),
    daring(4, "($i * $i)"),
    daring(4, "($i / $i)"),
    daring(4, "($i % $i)"),
    daring(2, "($i << $i)"),
    daring(2, "($i >> $n)"),
    daring(4, "(9223372036854775800 + $#)"),
    daring(4, "(-9223372036854775800 - $#)"),
    daring(2, "($# * 1537228672809129301)"),
    daring(2, "$f.toInteger()"),
    daring(1, "$f.round()"),
    daring(1, "MathBox.ceil($f)"),
    daring(1, "$s.toInteger()"),
    daring(2, "($a - $i)"),
    daring(2, "$a.length()"),
    daring(1, "$a.as(\"IntegerBox\")"),
    daring(1, "($h ? $b : $i)"),
    daring(1, "$!$c($i, $i)"),
    daring(1, "$!$a($i)"),
    daring(2, "missing($x)"),
    daring(6, "($h ? former($x) : $i)"),
    daring(8, "($b ? Missing : $i)"),
];

const FLOAT: &[Rule] = &[
    always(15, "($f + $f)"),
    always(10, "($f * $f)"),
    some(4, "($f - $f)"),
    some(3, "($f + $i)"),
    some(3, "($i * $f)"),
    some(3, "($f / $d)"),
    some(1, "($f % $d)"),
    some(2, "(-$f)"),
    some(2, "$i.toFloat()"),
    some(3, "$i"),
    some(3, "($b ? $i : $f)"),
    some(1, "$f.abs()"),
    some(2, "MathBox.sqrt($f)"),
    some(1, "MathBox.sin($f)"),
    some(1, "MathBox.min($f, $f)"),
    some(1, "MathBox.max($f, $i)"),
    some(1, "MathBox.pow($f, 2)"),
    some(1, "MathBox.pow($f, $f)"),
    some(1, "MathBox.exp($f % 9)"),
    some(1, "MathBox.log($f)"),
    some(1, "MathBox.atan2($f, $i)"),
    some(1, "(MathBox.pi() * $f)"),
    daring(1, "MathBox.cos($a)"),
    daring(4, "($f / $f)"),
    daring(2, "($i % $f)"),
    daring(2, "($a * 1.5)"),
    daring(1, "(-$a)"),
];

const BOOL: &[Rule] = &[
    always(20, "($i < $i)"),
    always(20, "($h)"),
    some(3, "flip()"),
    some(3, "($i <= $i)"),
    some(3, "($i > $i)"),
    some(3, "($i >= $n)"),
    some(4, "($i == $i)"),
    some(3, "($i % 2 != 0)"),
    some(2, "($f < $f)"),
    some(2, "($f >= $f)"),
    some(2, "($f != $f)"),
    some(1, "($i <= $f)"),
    some(1, "($f == $i)"),
    some(1, "($s < $s)"),
    some(2, "($s == $s)"),
    some(3, "($a == $a)"),
    some(2, "($x != $x)"),
    some(2, "($o == $o)"),
    some(1, "($e == $e)"),
    some(1, "($w == $w)"),
    some(3, "($x == null)"),
    some(4, "($b && $b)"),
    some(4, "($b || $b)"),
    some(1, "($i and $s or $f)"),
    some(3, "(!$b)"),
    some(1, "(not $i)"),
    some(3, "$a.is(\"$N\")"),
    some(1, "$o.is(\"$N\")"),
    some(1, "$x.equals($x)"),
    some(1, "$f.isNaN()"),
    some(1, "$s.contains($t)"),
    some(1, "$s.startsWith($t)"),
    some(1, "$A.isEmpty()"),
    some(1, "($M.isEmpty() == $S.isEmpty() || $s.isEmpty())"),
    some(1, "$A.contains($E)"),
    some(1, "$A.slice(0, 4).any($P)"),
    some(1, "$A.slice(0, 4).all($P)"),
    some(2, "$M.has($k)"),
    some(1, "$S.add($k)"),
    some(1, "$S.remove($k)"),
    some(1, "$r.isOk()"),
    some(3, "$~($w?.weak_to_strong() == null)"),
    daring(3, "($a < $a)"),
    daring(2, "(!$a)"),
];

const TEXT: &[Rule] = &[
    always(15, "($s + $t)"),
    always(10, "($s + $i)"),
    some(2, "($t + $s + $b)"),
    some(1, "($f + $s)"),
    some(3, "($s + $s).substring(0, 40)"),
    some(2, "($t + ($x ?? 0) + $t).slice(-40)"),
    some(2, "$x.toString().slice(0, 40)"),
    some(2, "f\"<{$v}>\""),
    some(1, "f\"{$#:04}|{$#:>3x}\""),
    some(1, "f\"{$#:+{$# & 7}X}\\x7c{$#:.{$# & 3}e}|{$#: .1%}\""),
    some(1, "f\"{$&} {$@} {$#}\".slice(0, 40)"),
    some(2, "$s.substring($n, $i % 9)"),
    some(2, "$s.charAt($n)"),
    some(1, "$s[$n]"),
    some(1, "($i & 255 | 32).toChar()"),
    some(1, "$s.toUpperCase()"),
    some(1, "$s.trim()"),
    some(1, "$s.replace(\"a\", \"é\")"),
    some(1, "$s.padStart(6, \"ab\")"),
    some(1, "($t * 2)"),
    some(1, "$f.toFixed(2)"),
    some(1, "$A.join(\",\").slice(0, 40)"),
    some(2, "$x.typeName()"),
    some(1, "([$s, $f, $i]).inspect().slice(0, 40)"),
    some(1, "JSONBox.stringify({a: $i, b: [$t]})"),
    daring(1, "($t * ($n))"),
    daring(2, "($h ? $i : $s)"),
    daring(2, "($t + $a).slice(0, 40)"),
];

const ANY: &[Rule] = &[
    always(20, "$i"),
    always(10, "$s"),
    some(10, "$f"),
    some(4, "$b"),
    some(4, "null"),
    some(20, "$o"),
    some(4, "new Noisy($i)"),
    some(3, "$c"),
    some(2, "$w"),
    some(2, "([$i, $s])"),
    some(2, "({f0: $i, f1: $f})"),
    some(4, "($a ?? $a)"),
    some(4, "$~$w?.weak_to_strong()"),
    some(1, "$r.getValue()"),
    some(1, "JSONBox.parse('[1, 2.5, {\"f0\": \"x\"}]')[$n]"),
    some(1, "new ErrorBox($t)"),
    code(3, Usage::Daring, Writer::member_of_any),
    daring(8, "($a + 1)"),
    daring(2, "($a + $t)"),
    daring(2, "($a * 1)"),
    daring(2, "$a[$n]"),
    daring(1, "$e.left"),
];

const OBJECT: &[Rule] = &[
    code(40, Usage::Always, Writer::construction),
    some(2, "$~((weak $v)?.weak_to_strong() ?? $T)"),
    // Too many arguments, unless `birth` has a rest. Then it could be calling itself.
    code(8, Usage::Daring, |writer, ty| match writer.classes.first()?.leeway.has_rest {
        true => None,
        false => writer.fill("new C0(1, 2, 3, 4, $x)", ty),
    }),
];

const FUNCTION: &[Rule] = &[
    code(40, Usage::Always, |writer, _| Some(writer.lambda(&[Type::Integer], Type::Integer, super::LAMBDA))),
    code(10, Usage::InSomePrograms, Writer::named_function),
];

const ENUM: &[Rule] = &[
    always(5, "E::None"),
    always(20, "E::Number($i)"),
    always(20, "(E::Pair { left: $a, right: $f })"),
    some(2, "(E::Pair { right: $f, left: $a })"),
];

const RESULT: &[Rule] = &[always(30, "ResultBox.ok($a)"), always(15, "ResultBox.err($a)")];

const WEAK: &[Rule] =
    &[always(30, "(weak $&)"), some(5, "(weak $o)"), some(2, "(weak $A)"), daring(2, "(weak $a)")];

const SET: &[Rule] = &[
    always(20, "new SetBox([$k, $k])"),
    some(3, "new SetBox([$o])"),
    some(3, "$S.union($S)"),
    some(3, "$S.difference($S)"),
];

const BUFFER: &[Rule] = &[always(20, "new BufferBox(3)"), some(5, "$t.toBytes()"), some(3, "$U.slice(1)")];

const ARRAY: &[Rule] = &[
    always(20, "([$E, $E])"),
    some(5, "([$E])"),
    some(3, "([$E, $E, $E, $E])"),
    some(2, "new ArrayBox()"),
    some(4, "new ArrayBox(5, $E)"),
    some(2, "$A.copy()"),
    some(2, "$A.slice($n)"),
    some(2, "$A.concat($A).slice(0, 6)"),
    some(2, "$A.reverse()"),
    some(3, "$A.slice(0, 4).map($V)"),
    some(3, "$A.slice(0, 4).filter($P)"),
    some(1, "$A.slice(0, 4).sort($C)"),
    some(1, "$A.slice(0, 4).sortBy($K)"),
    some(2, "$M.values()"),
    daring(2, "$A.sort()"),
];

const TEXT_ARRAY: &[Rule] = &[some(5, "$s.slice(0, 9).split($t)")];

const MAP: &[Rule] = &[
    always(20, "({a: $E, b: $E})"),
    some(8, "(%{$k => $E, $k => $E})"),
    some(2, "(%{$x => $E})"),
    some(4, "new MapBox()"),
    some(2, "$M.copy()"),
];

/// The tables for an expression, in a program with those features.
pub fn expressions(ty: Type, features: &Features) -> Vec<&'static [Rule]> {
    let optional = [
        (Feature::Tuples, tuples::of_type(ty)),
        (Feature::Parameters, parameters::of_type(ty)),
        (Feature::Generators, generators::of_type(ty)),
        (Feature::Operators, operators::of_type(ty)),
    ];
    let chosen = optional.into_iter().filter(|tables| features.has(tables.0));
    of_type(ty).iter().chain(chosen.flat_map(|tables| tables.1)).copied().collect()
}

/// The same for a statement.
pub fn statements(may_nest: bool, features: &Features) -> Vec<&'static [Rule]> {
    let optional = [
        (Feature::Tuples, [tuples::SIMPLE_STATEMENTS, tuples::COMPOUND_STATEMENTS]),
        (Feature::Parameters, [parameters::STATEMENTS, &[]]),
        (Feature::Generators, [generators::SIMPLE_STATEMENTS, generators::COMPOUND_STATEMENTS]),
        (Feature::Operators, [operators::STATEMENTS, &[]]),
    ];
    let chosen = optional.into_iter().filter(|tables| features.has(tables.0)).map(|tables| tables.1);
    let all = chosen.chain([[SIMPLE_STATEMENTS, COMPOUND_STATEMENTS], [&[], carried::STATEMENTS]]);
    all.flat_map(|[simple, compound]| [simple, if may_nest { compound } else { &[] }]).collect()
}

fn of_type(ty: Type) -> &'static [&'static [Rule]] {
    match ty {
        Type::Integer => &[EVERY_TYPE, INTEGER],
        Type::Float => &[EVERY_TYPE, FLOAT],
        Type::Bool => &[EVERY_TYPE, BOOL, BOOL],
        Type::Text => &[EVERY_TYPE, TEXT],
        Type::Any => &[EVERY_TYPE, ANY],
        Type::Object(_) => &[EVERY_TYPE, OBJECT],
        Type::Function => &[EVERY_TYPE, FUNCTION],
        Type::Enum => &[EVERY_TYPE, ENUM],
        Type::Result => &[EVERY_TYPE, RESULT],
        Type::Weak => &[EVERY_TYPE, WEAK],
        Type::Set => &[EVERY_TYPE, SET],
        Type::Buffer => &[EVERY_TYPE, BUFFER],
        Type::Array(Element::Text) => &[EVERY_TYPE, ARRAY, TEXT_ARRAY],
        Type::Array(_) => &[EVERY_TYPE, ARRAY],
        Type::Map(_) => &[EVERY_TYPE, MAP],
        Type::Pair(_) => &[EVERY_TYPE, tuples::PAIR],
        Type::Iterator(_) => &[EVERY_TYPE, generators::ITERATOR],
        Type::Amount => &[EVERY_TYPE, operators::AMOUNT],
    }
}

const SIMPLE_STATEMENTS: &[Rule] = &[
    code(40, Usage::Always, Writer::local),
    code(30, Usage::Always, |writer, _| writer.call(None).map(|call| writer.discarding(&call))),
    code(12, Usage::Always, Writer::update),
    code(6, Usage::InSomePrograms, Writer::jump),
    code(6, Usage::Always, Writer::garbage),
    code(4, Usage::Always, Writer::moved_value),
    code(2, Usage::Always, Writer::abandoned_box),
    code(4, Usage::InSomePrograms, Writer::fragile_construction),
    code(9, Usage::Always, Writer::revived_value),
    always(50, "$p = $T"),
    always(4, "for $1 in 0..2 { print(bound($1 == 0 ? new Holder($T).get : $J(new Both($T)).get)()) }"),
    always(6, "print(SHELF?.swap($x)?.typeName())"),
    some(4, "{ local $1 = new Holder($T); local $2 = $1.held; hostSet($1, \"held\", $x); print($2) }"),
    always(10, "print($x)"),
    some(1, "print(f\"{$#:>4}\")"),
    some(4, "if $h { $p = $T }"),
    some(2, "{ local $1 = $p; $p = $T; print($1) }"),
    some(2, "{ local $1 = new Noisy($x); $p = $T; print($1.held) }"),
    some(1, "{ local $1 = $t + \"-\" * 300; local $2 = $1 + $s; print(($1 + $s).slice(-9), $2.slice(-9)) }"),
    some(2, "{ local $1 = new Link(new Noisy($i), new Noisy($t)); $p = $T }"),
    some(2, "{ local $1 = new Defer(fn() { $p = $v }); local $2 = $p; $1 = null; print($2, $p) }"),
    some(
        1,
        "{ local $1 = [new Defer(fn() { $@.pop() })]; local $2 = $@[0]; $1[0] = 0; print($2, $@.length()) }",
    ),
    some(2, "$~{ local $1 = FINALISED; { local $2 = new Noisy($x) }; print($1, FINALISED) }"),
    some(1, "print($x, $x)"),
    some(1, "externcall \"print\"($x)"),
    some(1, "try { hostbridge.absent($x, $x) } catch (NameError $1) { print($1.message()) }"),
    some(1, "print((fn(box) { [box] })($x))"),
    some(6, "if $@.length() < 9 { $@.push($E) }"),
    some(5, "if $@.length() > 2 { $@[$# % 3] = $E }"),
    some(3, "$@[0] = $E"),
    some(2, "$@.pop()"),
    some(1, "$@.clear()"),
    some(2, "if $@.length() > 1 { print($@.remove(0)) }"),
    some(2, "{ local $1 = $E; for $2 in 0..24 { $@.push($1); if $@.length() > 5 { $1 = $@.remove(0) } } }"),
    some(1, "$@.reverse()"),
    some(
        1,
        "{ local $1 = new ArrayBox(40, $x); for $2 in 0..9 { $1.insert($2, $b ? $x : $b); $1[$2 * 4] = $1.remove(3) }; print($1.slice(0, 9)) }",
    ),
    some(
        1,
        "$!{ local $1 = LOUD; LOUD = false; { local load = [$v]; for $2 in 0..20 { local ring = [new ArrayBox(99999, null), $2 % 7 == 6 ? load.pop() : load]; ring.push(ring) } }; env.gc.collect(); LOUD = $1 }",
    ),
    some(1, "if $@.length() < 9 { $@.insert(0, $E) }"),
    some(4, "$%[$k] = $E"),
    some(1, "$%.a = $E"),
    some(1, "$%.remove($k)"),
    some(1, "$%.fini()"),
    some(3, "{ local $1 = $k; if $%.has($1) { print($%[$1]); $%.remove($k) }; $%[$1] = $%.get($1, $E) }"),
    some(2, "if $%.has(\"a\") { local $1 = $%.a; $%.remove($k); $%.b = $1; $%.a = $E; print($%.a, $%.b) }"),
    some(1, "{ local $1 = $E; for $2 in 0..20 { $%[$2] = $1; $%.remove($2 - 2 - $2 % 3) } }"),
    some(
        1,
        "{ local $1 = [0]; for $2 in 0..28 { $1 = [$2 % 13 == 0 ? new Noisy($1) : $1, $2 == 2 ? new Noisy(1) : $t] } }",
    ),
    some(2, "for $1, $2 in $% { print($1, $2); if $b { $p = $T } }"),
    some(1, "for $1 in $M.values() { print($1); if $h { $%.remove($k) } }"),
    some(1, "for $1, $2 in ($b ? $S : $b ? $A : $t) { print($1, $2) }"),
    some(
        1,
        "for $1, $2 in JSONBox.parse($b ? '{\"a\": [1], \"b\": 2.5}' : '[null, {}]') { print($1, $2, $2.is(\"Map\")) }",
    ),
    some(1, "for $1 in [$i, $f, $b] { print($1) }"),
    some(
        2,
        "{ local $1 = {a: [$i]}; local $2 = weak $1.a; for key in $1.keys() { if $b { $1 = null }; print(key, $2.upgrade()) } }",
    ),
    some(
        1,
        "{ local $1 = {}; for $2 in 0..30 { $1[$2 * 7 % 23 + ($2 == 21 ? $i % 999 : 0)] = $2; $1.remove($2 - 9) }; print($1.keys(), $1[$k], $1[3.0]) }",
    ),
    some(1, "local $1 = $U.push($i & 255)"),
    some(
        1,
        "{ local $1 = $U; for $2 in $1 { if $1.length() < 6 { $1[$n] = $2 + 85 } }; print($1.readAll()) }",
    ),
    some(1, "if $h { $&.fini() }"),
    some(1, "$!{ local $1 = [$x]; $1.push($1) }"),
    some(1, "$!{ local $1 = {a: $x}; $1.b = fn() { $1 } }"),
    some(1, "$!{ local $1 = LOUD; LOUD = false; env.gc.collect(); LOUD = $1; print(FINALISED) }"),
    daring(3, "$@[$n] = $E"),
    daring(3, "$&.fini()"),
    daring(4, "if $h { throw $a ?? 0 }"),
    daring(2, "if $b { throw new ErrorBox($t, \"ValueError\") }"),
    daring(1, "if $h { throw $o }"),
    daring(1, "assert($b, $t)"),
    daring(1, "if $h { assert($A.equals($A)) }"),
    daring(1, "if $h { exit($n) }"),
    daring(1, "$&.absent = $x"),
];

const COMPOUND_STATEMENTS: &[Rule] = &[
    code(30, Usage::Always, |writer, _| writer.repetition()),
    code(2, Usage::InSomePrograms, Writer::future),
    code(2, Usage::InSomePrograms, Writer::local_function),
    code(4, Usage::InSomePrograms, Writer::type_test),
    code(16, Usage::Always, Writer::nested_match),
    always(15, "if $b $B"),
    some(3, "{\nlocal $1 = new Stack()\n$1.push($T)\n$B\n$p = $1.peek()\n}"),
    some(4, "{\nlocal $1 = new HostCell($T)\n$B\n$p = $1.swap($T)\n}"),
    always(10, "if $b $B else $B"),
    some(2, "if $b $B else if $b $B else $B"),
    some(2, "if $v != null $B"),
    some(3, "$B"),
    some(3, "{\nlocal $1 = $k\nlocal $2 = $%[$1]\n$B\nprint($%[$1])\n$%[$1] = $E\nprint($2, $%[$1])\n}"),
    some(2, "{\nlocal $1 = $n\nlocal $2 = $@[$1]\n$B\nprint($2, $@[$1])\n}"),
    some(2, "{\nlocal $1 = $D\n$B\n}"),
    some(5, "{\nlocal $1 = $p\n$B\n$p = $T\nprint($1)\n}"),
    some(2, "{\nlocal $1 = $@[0]\n$B\n$@[0] = $E\nprint($1)\n}"),
    some(
        2,
        "{\nlocal $1 = new Holder($T)\nlocal $2 = $1.held\nif $b { $1.held = $T }\n$B\nprint($2, $1.held)\n}",
    ),
    some(
        2,
        "{\nlocal $1 = new Holder($T)\nfor $2 in 0..2 { if $b { $p = $1.swap($T) } }\nprint($1.get())\n}",
    ),
    some(
        1,
        "{\nlocal $1 = new Holder(new Holder($x))\nlocal $2 = $1.held.held\n$B\n$1.held.held = $x\nprint($2)\n}",
    ),
    some(2, "{\nlocal $1 = $T\nfor $2 in 0..3 { local old = $1; $1 = $p; $p = old }\nprint($1)\n}"),
    some(
        1,
        "{\nlocal $1 = new Link($T, new Link($T, null))\nloop($1 != null) { $p = $1.item; $1 = $1.next }\n}",
    ),
    some(
        1,
        "{\nlocal $1 = null\nfor $2 in 0..3 { $1 = new Link($x, $1) }\n$1.next = $1.next.next\nprint($1.next.item)\n}",
    ),
    some(
        2,
        "{\nlocal $1 = [$i, $i % 2]\nlocal top = $1[0], low = $1[1]\nfor $2 in 0..3 { if low != 0 { $1[0] = top / low + top % low } }\nprint($1)\n}",
    ),
    some(
        3,
        "{\nlocal $1 = {a: $T, b: $x}\nfor $2 in 0..3 { if $b { $1.a = $T }; $1.b = $x; $p = $1.a }\n$B\nprint($1.b)\n}",
    ),
    some(
        2,
        "{\nlocal $1 = {a: $x, b: $T}\n$B\nif $b { $1[$k] = $T }\nprint($1.a, $1[$k], $1.get(\"c\", 0))\n}",
    ),
    some(
        2,
        "{\nlocal $1 = {a: $x, b: $T}\nfor $2 in 0..3 { print($1[\"b\"]); if $b { $1.remove($k); $1.c = $x } }\n}",
    ),
    some(
        2,
        "{\nlocal $1 = []\nfor $2 in 0..3 { $1.push($2 == 1 ? {b: $i, a: $T} : {a: $T, b: $f}) }\nfor row in $1 { row.b += 1; $p = row.a }\nprint($1[1].b, $1[0].keys())\n}",
    ),
    some(1, "{\nlocal $1 = {a: $T, b: $D}\nlocal $2 = $1.a\n$1.b = $x\n$1.a = $T\nprint($2, $1.a)\n}"),
    some(
        1,
        "{\nlocal $1 = {a: $T, b: $i}\nfor $2 in 0..3 { $p = $1[\"a\"] ?? $T; if $b { $J($1).clear() } }\n}",
    ),
    some(
        1,
        "{\nlocal $1 = {a: new Noisy(1), b: new Noisy($x), c: $x}\nfor $2 in 0..12 { if $b { $1[$2] = $1.a } }\n}",
    ),
    some(1, "{\nlocal $1 = new RandomBox($i)\nfor $2 in 0..3 { print($1.random(), $1.random() < 0.5) }\n}"),
    some(1, "{\nlocal $1 = [[$T], [$T]]\nfor $2 in 0..2 { $p = $1[$2][0]; $1[1 - $2] = [$T] }\n}"),
    // Loops that call nothing, with a rare case that changes what the other passes take as fixed.
    always(
        3,
        "{\nlocal $1 = [1.5, 2.5, $f, 4.5], row = $i.toInteger(), width = $b ? 2 : $i.toInteger(), sum = 0.0\nfor $2 in 0..7 { sum += $1[row * width + $2 + 1] ?? $1[$2 - row] ?? 0.5 }\nprint(sum)\n}",
    ),
    always(
        3,
        "{\nlocal $1 = [[$i, 1, 2, 3], [4, $h ? $f : 5, 6], $b ? [7] : [8, 9, $i, 0]]\nlocal row = $n, sum = $i, step = $d\nfor $2 in 0..9 { sum += $1[row % 3][$2 % 3] * step + $1[0][1]; if $2 == 5 { $1[0][1] = sum % 7; row += 1 } }\nprint(sum)\n}",
    ),
    always(
        3,
        "{\nlocal $1 = new Holder([$i, $i, 3]), other = $b ? $1 : new Holder([1.5, 2, 3, 4])\nlocal sum = 0, spare = $b ? [$i] : null\nfor $2 in 0..8 { sum += $1.held[$2 & 1] + other.held.length(); if $2 == 3 { other.held = [$2, 2.5] }; if spare != null { sum -= spare[0] } }\nprint(sum)\n}",
    ),
    always(
        2,
        "{\nlocal $1 = $b ? new Holder($i) : $b ? {held: $f} : new Both($i), list = [$i, 2, 3, 4]\nlocal sum = 0, base = $i\nfor $2 in 0..7 { sum += $1.held + (list[$2] ?? list.length()) * base; if $2 == 2 { $1.held = $2; list.pop() } }\nprint(sum)\n}",
    ),
    always(
        2,
        "{\nlocal scale = $i, shift = $f, $1 = [fn(n) { n * scale }, fn(n) { n + shift + scale }, fn(n) { n }]\nlocal step = $1[$# % 3], sum = 0\nfor $2 in 0..7 { sum += step($2) + step(1); if $2 == 4 { step = $1[1] } }\nprint(sum)\n}",
    ),
    always(
        3,
        "{\nlocal $1 = troupe($T)\nfor $2 in 0..14 { if $2 == 9 and $b { $1[3] = $b ? new Both($x) : $1[4] }; print($1[$2 % 7].swap($b ? $x : $2)?.typeName()) }\n}",
    ),
    daring(
        1,
        "{\nlocal $1 = troupe($T)\nfor $2 in 0..14 { if $2 == 9 { $1[4].fini() }; print($1[$2 % 7].swap($2)?.typeName()) }\n}",
    ),
    some(1, "{\nlocal $1 = counting($x)\nprint($1($x))\n$B\nprint($1($x))\n}"),
    always(10, "try $B$H"),
    some(2, "$B$H"),
    some(1, "print($x)$H"),
    some(3, "fini $F"),
    some(1, "local $1 = $x fini $F"),
    some(2, "match $i {\n0 => $B\n1 | 2 => $B\n_ => $B\n}"),
    some(2, "if $@.length() < 9 { $@.forEach($K) }"),
    some(2, "if $@.length() < 9 { print($@.map($V).filter($P).reduce($E, fn($1, $2) { $@.pop() ?? $2 })) }"),
    daring(1, "if $@.length() < 9 { print($@.find(fn($1) { $@.clear(); $1 })) }"),
];
