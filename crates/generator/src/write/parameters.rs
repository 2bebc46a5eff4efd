//! Lists of parameters and of arguments, with defaults, rest and spreading where the program has those.

use super::features::Feature;
use super::rules::{always, daring, some};
use super::types::{Leeway, Role, Type};
use super::{Rule, Writer};

const EVERY_TYPE: &[Rule] = &[
    always(2, "former(...[$T, $x])"),
    always(2, "latest($T)"),
    always(2, "latest($x, $x, $T)"),
    some(2, "latest(...($b ? [$T] : $b ? ($x, $T) : [$x, $x, $x, $T]))"),
    some(2, "$=latest($T, ...$A)"),
    some(1, "$J(latest)($x, $T)"),
    some(1, "latest.call(...[$x, $T])"),
    some(1, "hostCall(latest, $x, $x, $T)"),
    some(1, "new Holder(...[$T]).swap(...[$x])"),
    some(1, "Holder.of(...[$T]).held"),
    some(1, "({...{a: $x, b: $x}, a: $T}).a"),
    daring(2, "former($T, ...$A)"),
];

const INTEGER: &[Rule] = &[some(3, "MathBox.max(...[$i, $i])"), some(3, "$!$c(...[$i])")];

const ARRAY: &[Rule] = &[
    always(8, "([...$A, $E]).slice(-6)"),
    some(4, "([$E, ...$M.values(), ...$A]).slice(0, 6)"),
    some(4, "(fn(...$1) { $1 })($E, $E)"),
];

const MAP: &[Rule] =
    &[always(8, "({...$M, b: $E})"), some(4, "(%{$k => $E, ...$M})"), daring(2, "({...$a})")];

pub fn of_type(ty: Type) -> &'static [&'static [Rule]] {
    match ty {
        Type::Integer => &[EVERY_TYPE, INTEGER],
        Type::Array(_) => &[EVERY_TYPE, ARRAY],
        Type::Map(_) => &[EVERY_TYPE, MAP],
        _ => &[EVERY_TYPE],
    }
}

pub const STATEMENTS: &[Rule] = &[
    always(4, "print(...$A)"),
    some(2, "print([...$t, ...$S, ...$M].length())"),
    some(2, "print(latest(new Noisy($i), ...[new Noisy($t), new Noisy($f)], $x))"),
    daring(2, "print(...$a)"),
];

impl Writer {
    pub(super) fn leeway(&mut self, count: usize) -> Leeway {
        match self.features.has(Feature::Parameters) && self.chance(75) {
            true => Leeway { defaults: self.random.usize(..=count), has_rest: self.chance(35) },
            false => Leeway::default(),
        }
    }

    /// Declares them.
    pub(super) fn parameters(&mut self, types: &[Type], leeway: Leeway) -> String {
        let mut list = Vec::new();
        for (position, &ty) in types.iter().enumerate() {
            let default = (position + leeway.defaults >= types.len()).then(|| {
                let value = self.within(|place| *place = place.closed(), |writer| writer.expression(ty));
                format!(" = {value}")
            });
            let name = match ty {
                Type::Pair(element) if self.chance(50) => {
                    format!("({}, {})", self.parameter(Type::Integer), self.parameter(element.ty()))
                }
                _ => self.parameter(ty),
            };
            list.push(name + &default.unwrap_or_default());
        }
        list.extend(leeway.has_rest.then(|| format!("...{}", self.parameter(Type::INTEGERS))));
        list.join(", ")
    }

    fn parameter(&mut self, ty: Type) -> String {
        let name = self.fresh("p");
        self.declare(&name, ty, Role::Local);
        name
    }

    /// Those of a lambda whose callers all pass exactly these.
    pub(super) fn lambda_parameters(&mut self, types: &[Type]) -> String {
        if !self.features.has(Feature::Parameters) || self.chance(50) {
            return self.parameters(types, Leeway::default());
        }
        if self.chance(25) {
            let name = self.fresh("p");
            for (position, &ty) in types.iter().enumerate() {
                self.declare(&format!("{name}[{position}]"), ty, Role::Fixed);
            }
            return format!("...{name}");
        }
        let types = [types, &[self.some_type()]].concat();
        let leeway = Leeway { defaults: self.random.usize(1..=types.len()), has_rest: self.chance(25) };
        self.parameters(&types, leeway)
    }

    /// The types of what one call passes.
    pub(super) fn passed(&mut self, types: &[Type], leeway: Leeway) -> Vec<Type> {
        let mut passed = types[..types.len() - self.random.usize(..=leeway.defaults)].to_vec();
        if leeway.has_rest && passed.len() == types.len() {
            passed.extend(vec![Type::Integer; self.random.usize(..3)]);
        }
        passed
    }

    pub(super) fn arguments(&mut self, types: &[Type], leeway: Leeway) -> String {
        let passed = self.passed(types, leeway);
        let mut list: Vec<_> = passed.iter().map(|&ty| self.expression(ty)).collect();
        if !self.features.has(Feature::Parameters) || self.chance(70) {
            return list.join(", ");
        }
        let start = self.random.usize(..=list.len());
        let run: Vec<_> = list.drain(start..self.random.usize(start..=list.len())).collect();
        let spread = match run.len() > 1 && self.chance(40) {
            true => format!("({})", run.join(", ")),
            false => format!("[{}]", run.join(", ")),
        };
        list.insert(start, format!("...{}", self.perhaps_foreign(15, spread)));
        if leeway.has_rest && passed.len() >= types.len() && self.chance(50) {
            list.push(format!("...{}.slice(0, 3)", self.leaf(Type::INTEGERS)));
        }
        list.join(", ")
    }
}
