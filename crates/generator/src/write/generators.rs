//! Generators, iterators and ranges.
//!
//! An iterator runs only once, so its work counts against the budget of the code that made it, and any code may resume
//! it. It may be long, so whatever calls back for each item, or keeps them, takes only a few.

use super::rules::{always, code, daring, some};
use super::types::{Element, Role, Type};
use super::{Rule, Usage, Writer};
use crate::draft::line;

pub const ITERATOR: &[Rule] = &[
    code(120, Usage::Always, Writer::generator_lambda),
    some(6, "$A.iterator()"),
    some(3, "$M.values().iterator()"),
    some(3, "($E, $E).iterator()"),
    some(3, "new Rack($A).iterator().iterator()"),
    some(3, "cycled($E, $E).take(5)"),
    some(3, "nested(2, $E)"),
    some(2, "ConsoleBox.lines().zip($I).map(fn($1) { $1[1] })"),
    some(8, "$I.map($V).take(4)"),
    some(4, "$I.take(4).map($V)"),
    some(6, "$I.take(4).filter($P)"),
    some(3, "$I.takeWhile($P).take(4)"),
    some(4, "$I.skip($i & 3)"),
    some(3, "$I.flatMap(fn($1) { [$1, $1] }).take(5)"),
    some(3, "$I.zip($G).map(fn(($1, _)) { $1 })"),
    some(2, "$A.iterator().zip($I).map(fn($1) { $1[1] })"),
    some(3, "$I.enumerate().filter(fn(($1, _)) { $1 != 1 }).map(fn([_, $1]) { $1 })"),
    some(3, "$I.chunks(2).map(fn($1) { $1.last() })"),
    daring(2, "$I.take($n)"),
    daring(2, "$a.iterator().take(0)"),
];

const INTEGER_ITERATOR: &[Rule] = &[always(10, "$G.iterator()"), some(8, "$G.map($K).take(4)")];

/// The library's own kind of iterator.
const TEXT_ITERATOR: &[Rule] = &[
    some(12, "ConsoleBox.lines()"),
    some(6, "new ConsoleBox().lines()"),
    some(6, "$J(new ConsoleBox()).lines()"),
];

/// Each has a few items.
pub const RANGE: &[Rule] = &[
    always(4, "(0..($n) % 9)"),
    always(4, "(($i & 3)..=5)"),
    always(4, "(-4..($i & 7) step 2)"),
    always(4, "(($i & 7)..=-3 step $d)"),
    always(1, "(9223372036854775800..=9223372036854775807 step $d)"),
    always(1, "(-9223372036854775803..=-9223372036854775808 step -2)"),
    daring(2, "(0..6 step $n)"),
    daring(1, "(0..$f % 5)"),
];

const EVERY_TYPE: &[Rule] = &[
    always(6, "$=($I.next() ?? $T)"),
    some(2, "$=($I.take(4).find($P) ?? $T)"),
    some(1, "twoOf($T, $x).next()"),
    some(1, "$=($J($I).next() ?? $T)"),
    some(1, "$=(hostSend($I, \"next\") ?? $T)"),
    some(1, "$=(bound($I.next)() ?? $T)"),
];

const INTEGER: &[Rule] = &[
    always(3, "$I.count()"),
    some(2, "$G.length()"),
    some(2, "$I.take(4).map($K).sum()"),
    some(2, "$I.take(4).reduce($i, $R)"),
    some(1, "($G.max() ?? $i)"),
];

const BOOL: &[Rule] = &[
    always(4, "$I.isDone()"),
    some(3, "$G.contains($i)"),
    some(2, "$I.take(4).any($P)"),
    some(2, "$I.take(4).all($P)"),
];

const TEXT: &[Rule] = &[some(3, "$I.take(4).join($t).slice(0, 40)"), some(1, "(\"\" + $G)")];

const ARRAY: &[Rule] = &[always(8, "$I.take(6).toArray()"), some(4, "([...$I.take(5), $E])")];

pub fn of_type(ty: Type) -> &'static [&'static [Rule]] {
    match ty {
        Type::Integer => &[EVERY_TYPE, INTEGER],
        Type::Bool => &[EVERY_TYPE, BOOL],
        Type::Text => &[EVERY_TYPE, TEXT],
        Type::Array(_) => &[EVERY_TYPE, ARRAY],
        Type::Iterator(Element::Integer) => &[INTEGER_ITERATOR],
        Type::Iterator(Element::Text) => &[TEXT_ITERATOR],
        _ => &[EVERY_TYPE],
    }
}

pub const SIMPLE_STATEMENTS: &[Rule] = &[
    code(20, Usage::Always, Writer::twins),
    always(12, "print($I.take(6).toArray())"),
    always(8, "print($I.next())"),
    some(3, "$I.fini()"),
    some(3, "{ local $1 = $I; print($1.next()); $1.fini(); print($1.next(), $1.isDone()) }"),
    some(2, "{ local $1 = $I, $2 = $I; print($1.next(), $2.next(), $1.next(), $2.next()) }"),
    some(2, "$!{ local $1 = [$I]; $1.push(twoOf($1, $1)); $1[0].next(); $1[1].next() }"),
    some(2, "{ local $1 = $G; print([...$1], $1.count(), $1) }"),
    some(2, "for $1, $2 in ($b ? $I.take(3) : $b ? $G : $b ? new Rack($M) : $A) { print($1, $2) }"),
    some(2, "{ local $1 = new Stack(); $1.push($x); for $2 in $1 { print($2) }; print([...new Table($x)]) }"),
    some(2, "{ local $1 = $@.iterator(); print($1.next()); $@.pop(); print($1.take(3).toArray()) }"),
    daring(2, "{ local $1 = [null]; $1[0] = $I.map(fn($2) { $1.pop().next() }); print($1[0].next()) }"),
];

pub const COMPOUND_STATEMENTS: &[Rule] = &[
    always(8, "{\nlocal $1 = $I\nprint($1.next())\n$B\nprint($1.next())\n}"),
    some(2, "{\nlocal $1 = new HostCell($I)\nprint(hostSend($1.get(), \"next\"))\n$B\n}"),
    some(2, "$I.take(3).forEach($K)"),
    code(4, Usage::Always, Writer::self_aware_generator),
];

/// For these, `T` is the type of the items.
const SIMPLE_YIELDS: &[Rule] = &[
    always(30, "yield $T"),
    always(5, "if $b { yield $T }"),
    some(3, "$=yield ...$I"),
    some(2, "$=yield ...$A.slice(0, 3)"),
    some(2, "{ local $1 = new Noisy($x); yield $T; print($1.held) }"),
    some(2, "{ local $1 = $T; local $2 = fn(given) { $1 = given }; yield $1; $2($T); yield $1 }"),
    some(2, "if $b { return }"),
    daring(2, "yield"),
];

const COMPOUND_YIELDS: &[Rule] = &[
    always(4, "try {\nyield $T\n$B\n}$H"),
    always(3, "{\nfini $F\nyield $T\n}"),
    some(2, "try {\nif $b { throw $a ?? 0 }\nyield $T\n} catch ($1) {\nyield $T\nprint($1)\n}"),
    some(2, "try {\nyield $T\n} cleanup $F"),
    some(2, "match $i {\n0 | 1 => { yield $T }\n$1 if $b => { yield $T; print($1) }\n_ => $B\n}"),
    some(1, "{\nlocal $1 = $D\nyield $T\n}"),
];

impl Writer {
    pub(super) fn yield_statement(&mut self, element: Element) -> String {
        let tables: &[_] = if self.fuel > 0 { &[SIMPLE_YIELDS, COMPOUND_YIELDS] } else { &[SIMPLE_YIELDS] };
        self.apply(tables, element.ty()).map(line).unwrap_or_default()
    }

    /// The statements of a function that is being written, which make it a generator.
    pub(super) fn generator_body(&mut self, element: Element) -> String {
        (self.place.result, self.place.yields) = (None, Some(element));
        let mut text = if self.chance(40) { self.statements(2) } else { String::new() };
        let item = |writer: &mut Self| line(format!("yield {}", writer.expression(element.ty())));
        let looped = self.chance(50).then(|| {
            self.looping(|writer| {
                let before = if writer.chance(60) { writer.statements(2) } else { String::new() };
                before + &item(writer)
            })
        });
        text += &looped.flatten().map_or_else(|| item(self), line);
        text += &self.perhaps_tick(40);
        if self.chance(50) {
            text += &self.yield_statement(element);
        }
        text
    }

    fn generator_lambda(&mut self, ty: Type) -> Option<String> {
        let Type::Iterator(element) = ty else { return None };
        let types: Vec<_> = (0..self.one_of([0, 1, 1, 2])).map(|_| self.some_type()).collect();
        let lambda = self.within(
            |place| (*place, place.depth) = (place.closed(), 0),
            |writer| {
                let params = writer.lambda_parameters(&types);
                format!("(fn({params}) {{\n{}}})", writer.generator_body(element))
            },
        );
        Some(format!("{lambda}({})", self.expressions(&types)))
    }

    /// A generator that can reach itself, so it is in a cycle, and may resume or finalise itself.
    fn self_aware_generator(&mut self, _: Type) -> Option<String> {
        let (name, element) = (self.fresh("v"), self.some_element());
        let ty = Type::Iterator(element);
        self.declare(&name, ty, Role::Local);
        let value = self.generator_lambda(ty)?;
        Some(format!("local {name}\n{name} = {value}\nprint({name}.next())"))
    }

    /// The head of a loop of at most so many passes, over an iterator or a range.
    pub(super) fn lazy_loop_head(&mut self, counter: &str, passes: u32) -> Option<String> {
        let (item, element) = (self.fresh("x"), self.some_element());
        let ty = Type::Iterator(element);
        if self.chance(20) {
            let range =
                self.one_of(["0..=N", "N..0 step -1", "0..N * 2 step 2", "N..=-N step -2", "(0..N).skip(1)"]);
            return Some(format!("for {counter} in {} {{", range.replace('N', &passes.to_string())));
        }
        let subject = self.one_of(["$T", "$T", "$T", "$T", "new Rack($T)", "($b ? $T : $A)"]);
        let subject = self.fill(subject, ty)?;
        self.declare(&item, element.ty(), Role::Fixed);
        let limit = format!("if {counter} >= {passes} {{ break }}");
        Some(match self.random.u32(..4) {
            0 => format!("for {counter}, {item} in {subject} {{\n{limit}"),
            1 => format!("for ({counter}, {item}) in {subject}.iterator().enumerate() {{\n{limit}"),
            _ => format!("local {counter} = 0\nfor {item} in {subject} {{\n{limit}\n{counter} += 1"),
        })
    }
}
