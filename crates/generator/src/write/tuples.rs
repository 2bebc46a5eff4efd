//! Tuples, and patterns that take values apart.
//!
//! A subject and its pattern are written from one random [`Layout`], so they fit unless the subject is spoilt on purpose.

use super::rules::{always, code, daring, some};
use super::types::{Role, Type};
use super::{Rule, Usage, Writer};
use crate::draft::line;

pub const PAIR: &[Rule] = &[
    always(60, "($i, $E)"),
    some(4, "($Z[0] + 1, $Z[1])"),
    some(3, "([$Z, $Z]).sortBy(fn((n, _)) { (n % 3, n) })[0]"),
    some(3, "($h ? [$i, $E] : $Z)"),
    daring(3, "($h ? ($i, $E, $x) : $Z)"),
];

const EVERY_TYPE: &[Rule] = &[
    always(4, "$=$Z[1]"),
    some(2, "($x, $T)[1]"),
    some(1, "(($T, $T, $T)[$n] ?? $T)"),
    some(1, "($T, $x).toArray()[0]"),
    some(2, "(fn(($1, _)) { $1 })(($T, $x))"),
    some(1, "(fn({held}) { held })(new Holder($T))"),
    some(2, "$=(match $Z { (0, $1) | ($1, null) => $T, ($1, $2) if $1 > 2 => $2, _ => $T })"),
    some(2, "(match ($i, $b) { (0 | 1, true) => $T, (_, false) => $T, _ => $T })"),
    some(2, "$=(match $A { [] => $T, [$1] => $1, [_, ..., $1] => $1, _ => $T })"),
    some(1, "$=(match $M { {a: $1, b: _} => $1, {b} => b, _ => $T })"),
    some(1, "((%{(1, \"a\") => $T, ($i, $t) => $T})[($n, \"a\")] ?? $T)"),
];

const INTEGER: &[Rule] =
    &[always(6, "$Z[0]"), some(2, "$Z.length()"), some(2, "([($i, $f), ($i, $i)]).max()[0]")];

const BOOL: &[Rule] = &[
    always(5, "($Z == $Z)"),
    always(5, "(($i, $s) < ($i, $s))"),
    some(3, "(($f, ($i, $b)) != ($i, ($f, $b)))"),
    some(3, "(($i, $f) >= ($i, $f, $i))"),
    some(2, "($x, $A).equals(($x, $A))"),
    some(2, "new SetBox([$Z, ($i, $k)]).has($Z)"),
    daring(3, "($Z <= $Z)"),
];

const ANY: &[Rule] = &[always(6, "($i, $s)"), some(3, "($f, ($b, $o))")];

pub fn of_type(ty: Type) -> &'static [&'static [Rule]] {
    match ty {
        Type::Integer => &[EVERY_TYPE, INTEGER],
        Type::Bool => &[EVERY_TYPE, BOOL],
        Type::Any => &[EVERY_TYPE, ANY],
        _ => &[EVERY_TYPE],
    }
}

pub const SIMPLE_STATEMENTS: &[Rule] = &[
    code(25, Usage::Always, Writer::declared_apart),
    code(15, Usage::Always, Writer::assigned_apart),
    some(3, "{ local $1 = $T; ($1, $p) = ($p, $1); print($1) }"),
    some(2, "if $@.length() > 1 { ($@[0], $@[1]) = ($@[1], $@[0]) }"),
    some(2, "{ local $1 = ($# % 2, $k); $%[$1] = $E; print($%[(0, $k)], $%.remove($1)) }"),
    some(2, "{ local ($1, _, $2) = (new Noisy($i), new Noisy($t), new Noisy($f)); $p = $T }"),
    some(1, "print(([($i, $s), ($f, $t), ($i, $t)]).sort(), JSONBox.stringify(($i, ($t, $b))))"),
    some(1, "for $1, $2 in $Z { print($1, $2) }"),
    daring(2, "{ local [$1, $2] = $A; print($1, $2) }"),
    daring(1, "{ local {f0} = $a; print(f0) }"),
];

pub const COMPOUND_STATEMENTS: &[Rule] =
    &[code(15, Usage::Always, Writer::matched_apart), code(15, Usage::Always, Writer::walked_apart)];

enum Layout {
    Leaf(Type),
    /// With the position of a run of integers that `...` takes, if there is one.
    Sequence(Vec<Layout>, Option<usize>),
    /// By the keys `item` and `next`, which are also the fields of a `Link`.
    Record(Box<[Layout; 2]>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Declare(Role),
    Assign,
    Test,
}

impl Writer {
    fn layout(&mut self, levels: u32) -> Layout {
        let part = |writer: &mut Self| match levels > 1 && writer.chance(25) {
            true => writer.layout(levels - 1),
            false => Layout::Leaf(writer.some_type()),
        };
        if self.chance(20) {
            return Layout::Record(Box::new([part(self), part(self)]));
        }
        let parts: Vec<_> = (0..self.one_of([2, 2, 2, 3])).map(|_| part(self)).collect();
        let rest = self.chance(25).then(|| self.random.usize(..=parts.len()));
        Layout::Sequence(parts, rest)
    }

    /// So many times in a hundred, a level is something else unless a condition holds.
    fn laid_out(&mut self, layout: &Layout, percent: u32) -> String {
        let value = match layout {
            Layout::Leaf(ty) if self.chance(50) => return self.leaf(*ty),
            Layout::Leaf(ty) => return self.expression(*ty),
            Layout::Sequence(parts, rest) => {
                let mut parts: Vec<_> = parts.iter().map(|part| self.laid_out(part, percent)).collect();
                for &at in rest.iter().cycle().take(self.random.usize(..3)) {
                    parts.insert(at, self.leaf(Type::Integer));
                }
                let parts = parts.join(", ");
                if self.chance(70) { format!("({parts})") } else { format!("([{parts}])") }
            }
            Layout::Record(parts) => {
                let [item, next] = parts.each_ref().map(|part| self.laid_out(part, percent));
                match self.random.u32(..3) {
                    0 => format!("new Link({item}, {next})"),
                    1 => format!("({{item: {item}, next: {next}}})"),
                    _ => format!("({{next: {next}, other: 0, item: {item}}})"),
                }
            }
        };
        if !self.chance(percent) {
            return self.perhaps_foreign(8, value);
        }
        let misfit = self.one_of(["null", "7", "[]", "[1]", "({item: 1})", "E::Number(1)", "new Holder(1)"]);
        format!("({} ? {value} : {misfit})", self.toss())
    }

    /// Declares what it binds.
    fn apart(&mut self, layout: &Layout, purpose: Purpose) -> String {
        match *layout {
            Layout::Leaf(_) if self.chance(12) => "_".to_owned(),
            Layout::Leaf(Type::Integer) if purpose == Purpose::Test && self.chance(15) => {
                self.one_of(["1", "0 | 1 | 2"]).to_owned()
            }
            Layout::Leaf(ty) => {
                let name = self.part_name(ty, purpose);
                match ty.box_name().filter(|_| purpose == Purpose::Test && self.chance(40)) {
                    Some(tested) => format!("{tested}({name})"),
                    None => name,
                }
            }
            Layout::Sequence(ref parts, rest) => {
                let mut parts: Vec<_> = parts.iter().map(|part| self.apart(part, purpose)).collect();
                if let Some(at) = rest {
                    let name = self.chance(70).then(|| self.part_name(Type::INTEGERS, purpose));
                    parts.insert(at, format!("...{}", name.filter(|name| name != "_").unwrap_or_default()));
                }
                let parts = parts.join(", ");
                if self.chance(60) { format!("({parts})") } else { format!("[{parts}]") }
            }
            Layout::Record(ref parts) => {
                let [item, next] = parts.each_ref().map(|part| self.apart(part, purpose));
                format!("{{item: {item}, next: {next}}}")
            }
        }
    }

    fn part_name(&mut self, ty: Type, purpose: Purpose) -> String {
        let role = match purpose {
            Purpose::Assign => return self.target(ty).unwrap_or_else(|| "_".to_owned()),
            Purpose::Declare(role) => role,
            Purpose::Test => Role::Fixed,
        };
        let name = self.fresh("b");
        self.declare(&name, ty, role);
        name
    }

    fn declared_apart(&mut self, _: Type) -> Option<String> {
        let layout = self.layout(2);
        let value = self.laid_out(&layout, 4 * self.daring);
        Some(format!("local {} = {value}", self.apart(&layout, Purpose::Declare(Role::Local))))
    }

    fn assigned_apart(&mut self, _: Type) -> Option<String> {
        let layout = self.layout(2);
        let value = self.laid_out(&layout, 4 * self.daring);
        Some(format!("{} = {value}", self.apart(&layout, Purpose::Assign)))
    }

    /// The pattern, and a block that uses what it binds.
    fn apart_and_block(&mut self, layout: &Layout, purpose: Purpose) -> (String, String) {
        self.within(
            |place| place.nesting += 1,
            |writer| {
                let outer = writer.variables.len();
                let pattern = writer.apart(layout, purpose);
                let shown = writer.observe(outer, 60);
                (pattern, format!("{{\n{shown}{}}}", writer.statement()))
            },
        )
    }

    fn matched_apart(&mut self, _: Type) -> Option<String> {
        self.spend();
        let layout = self.layout(2);
        let subject = self.laid_out(&layout, 40);
        let mut arms = String::new();
        for _ in 0..self.one_of([1, 1, 2]) {
            let guard = if self.chance(20) { format!(" if {}", self.toss()) } else { String::new() };
            let (pattern, block) = self.apart_and_block(&layout, Purpose::Test);
            arms += &line(format!("{pattern}{guard} => {block}"));
        }
        Some(format!("match {subject} {{\n{arms}_ => print(\"no arm\")\n}}"))
    }

    /// As the variables of a loop, or the parameter of a callback.
    fn walked_apart(&mut self, _: Type) -> Option<String> {
        self.spend();
        let layout = self.layout(2);
        let items = format!("[{}, {}]", self.laid_out(&layout, 0), self.laid_out(&layout, 8 * self.daring));
        let is_loop = self.chance(65);
        let (pattern, block) = self.within(
            |place| {
                *place = if is_loop { *place } else { place.closed() };
                place.budget = place.budget.div_ceil(2);
            },
            |writer| writer.apart_and_block(&layout, Purpose::Declare(Role::Fixed)),
        );
        Some(match is_loop {
            true => format!("for {}{pattern} in {items} {block}", self.one_of(["", "", "position, "])),
            false => format!("({items}).forEach(fn({pattern}) {block})"),
        })
    }
}
