//! Operators and `compareTo` on boxes, `**`, and a map's absent keys.
//!
//! Any arithmetic may reach the operator of a declared box, whatever its budget. So those use no operator themselves, and
//! give only numbers. The prelude's `Amount`, whose operators give boxes, never passes for a value of another type.

use super::features::Feature;
use super::rules::{always, daring, some};
use super::types::{Role, Type};
use super::{LEAF, Rule, Writer};
use crate::draft::line;

pub const AMOUNT: &[Rule] = &[
    always(15, "new Amount($i)"),
    always(25, "($q + $q)"),
    some(5, "new Amount($f)"),
    some(5, "new Debt($i)"),
    some(8, "($q - $i)"),
    some(5, "($q + $f + $q)"),
    some(5, "($q * $d % 1009)"),
    some(4, "($q / $d)"),
    some(5, "(-$q)"),
    some(4, "([$q, $q, $q]).max()"),
    some(3, "([$q, $q]).iterator().min()"),
    some(3, "([$q, $q, $q]).sort()[1]"),
    some(3, "([($q, 1), ($q, 0)]).min()[0]"),
    daring(3, "($q / $i)"),
    daring(3, "($i + $q)"),
];

const EVERY_TYPE: &[Rule] = &[
    always(3, "$=($M.b ?? $T)"),
    some(2, "$=($M?.f0 ?? $M.a ?? $T)"),
    some(2, "(($b ? {a: {b: $T}} : $b ? {a: {}} : {b: $x}).a?.b ?? $T)"),
    some(2, "(($b ? {held: $T} : $b ? new Holder($T) : $b ? {} : null)?.held ?? $T)"),
    daring(2, "(($b ? {a: {b: $T}} : {}).a.b ?? $T)"),
];

const INTEGER: &[Rule] = &[
    always(5, "(($i % 50) ** 2)"),
    always(5, "($q.n % 1000).floor()"),
    always(4, "($o + $i)"),
    some(3, "(($i % 9) ** ($i & 7))"),
    some(2, "(-2 ** ($# & 3) ** 2)"),
    some(2, "(2 ** ($n))"),
    some(3, "(($b ? $o : $i) - $i)"),
    some(2, "($o * $x)"),
    some(2, "(-$o)"),
    daring(4, "($i ** $i)"),
    daring(2, "(3 ** ($# * 7))"),
];

const FLOAT: &[Rule] =
    &[always(5, "($f ** 2)"), always(5, "$q.n"), some(3, "($i ** $f)"), some(3, "($f ** $d)")];

const BOOL: &[Rule] = &[
    always(8, "($q < $q)"),
    always(4, "($o <= $o)"),
    some(4, "($q >= $i)"),
    some(4, "(($b ? $q : $f) > $i)"),
    some(3, "(($q, $i) <= ($q, $i))"),
    some(2, "($q == $q)"),
];

pub fn of_type(ty: Type) -> &'static [&'static [Rule]] {
    match ty {
        Type::Integer => &[EVERY_TYPE, INTEGER],
        Type::Float => &[EVERY_TYPE, FLOAT],
        Type::Bool => &[EVERY_TYPE, BOOL],
        _ => &[EVERY_TYPE],
    }
}

pub const STATEMENTS: &[Rule] = &[
    always(
        8,
        "{ local $1 = $i; for $2 in 0..7 { if $2 == 4 { $1 = $q }; $1 += $2; $1 = -$1 }; print($1 > 3) }",
    ),
    always(4, "print(([$o, $o, $o]).sort(), ([$o, $o]).min())"),
    some(4, "{ local $1 = [$q], $2 = {a: $q}; $1[0] *= $d; $2.a -= $1[0]; print($2.a.n) }"),
    some(4, "{ local $1 = new Holder($o); $1.held += $i; print($1.held) }"),
];

impl Writer {
    /// The operators and `compareTo` of a declared box. A child overrides some of them.
    pub(super) fn operator_methods(&mut self, class: usize) -> String {
        if !self.features.has(Feature::Operators) {
            return String::new();
        }
        let (prefix, percent) =
            if self.classes[class].parent.is_some() { ("override ", 40) } else { ("", 100) };
        let heads = [
            "operator +(other)",
            "operator -(other)",
            "operator *(other)",
            "operator -()",
            "compareTo(other)",
        ];
        let mut text = String::new();
        for head in heads {
            if self.chance(percent) {
                let body = self.body(LEAF, 0, Some(class), |writer| writer.operator_body(head));
                text += &line(format!("{prefix}{head} {{\n{body}}}"));
            }
        }
        text
    }

    fn operator_body(&mut self, head: &str) -> String {
        let target = self.target(Type::Integer).filter(|_| self.chance(30));
        let effect = target.map(|target| line(format!("{target} = {target}.wrappingAdd(1)")));
        if head.ends_with("(other)") {
            self.declare("(other.is(\"IntegerBox\") ? other : 2)", Type::Integer, Role::Fixed);
        }
        let (left, right) = (self.leaf(Type::Integer), self.leaf(Type::Integer));
        format!("{}return MathBox.min({left}, {right})\n", effect.unwrap_or_default())
    }
}
