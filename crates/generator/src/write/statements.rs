//! Blocks, loops, handlers, and the statements that need more than a template.

use super::features::Feature;
use super::types::{Element, Leeway, Role, Type};
use super::{LAMBDA, LEAF, Writer, rules, twins};
use crate::draft::line;

const MAX_NESTING: u32 = 4;
const MAX_PASSES: u32 = 24;

/// A loop with a counter: what goes before the body's statements, and what after. `I` is the counter, `N` the passes.
const COUNTED_LOOPS: [(&str, &str); 17] = [
    ("for I in 0..N {", ""),
    ("for I in 0..N {", ""),
    ("loop(I in -2..N) {", ""),
    ("for I in 9223372036854775807 - N..9223372036854775807 {", ""),
    ("local I = 0\nloop(I < N) {", "I = I + 1"),
    ("local I = 0\nloop(I < N) {\nI += 1", ""),
    ("local I = 0\nwhile I <= N {", "I += 2"),
    ("local I = N\nloop I > 0 {\nI -= 1", ""),
    ("local I = N\nloop(I >= 0) {", "I = I - 1"),
    ("local I = 0\nloop(I != N) {", "I += 1"),
    ("local I = 0\nloop {\nif I >= N { break }\nI += 1", ""),
    ("local I = 0\nloop(true) {", "I += 1\nif I > N { break }"),
    ("local I = 0\nloop((I = I + 1) < N) {", ""),
    ("local I = 0\nloop(I < N) {", "I += (I == 6 ? 1.5 : 1)"),
    ("local I = 0\nloop(I < N) {\nif I == 4 { I += 0.5 }", "I += 1"),
    ("local I = 9223372036854775807 - N\nloop(I <= 9223372036854775807) {", "I += 1"),
    ("local I = -9223372036854775807 + N\nloop(I < 0) {", "I -= 3"),
];

impl Writer {
    pub(super) fn statement(&mut self) -> String {
        let may_nest = self.fuel > 0 && self.random.u32(1..=MAX_NESTING) > self.place.nesting;
        let (tables, ty) = match self.place.yields.filter(|_| self.chance(35)) {
            Some(element) => return self.yield_statement(element),
            _ if self.place.is_twin => {
                let compound = if may_nest { twins::COMPOUND_STATEMENTS } else { &[] };
                (vec![twins::SIMPLE_STATEMENTS, compound], Type::Integer)
            }
            _ => (rules::statements(may_nest, &self.features), self.some_type()),
        };
        self.apply(&tables, ty).map(line).unwrap_or_default()
    }

    /// Up to `most` statements, and then a look at some of the variables that they declared.
    pub(super) fn statements(&mut self, most: u32) -> String {
        let outer = self.variables.len();
        let count = if self.fuel == 0 { 1 } else { self.random.u32(1..=most) };
        let text: String = (0..count).map(|_| self.statement()).collect();
        text + &self.observe(outer, 40)
    }

    /// Prints some of the variables from a position on. A declared box shows a field, so it need not escape.
    pub(super) fn observe(&mut self, from: usize, percent: u32) -> String {
        let mut text = String::new();
        for index in from..self.variables.len() {
            let variable = self.variables[index].clone();
            let field = match variable.ty {
                Type::Object(class) => self.pick(&self.classes[class].fields.clone()),
                _ => None,
            };
            if self.chance(percent) {
                text +=
                    &line(match field.map(|field| &self.fields[field]).filter(|field| !field.is_property) {
                        Some(field) => format!("print({}?.{})", variable.name, field.name),
                        None => format!("print({})", variable.name),
                    });
            }
        }
        text
    }

    pub(super) fn block(&mut self, value: Option<Type>) -> String {
        self.within(
            |place| (place.nesting, place.depth) = (place.nesting + 1, place.depth.min(1)),
            |writer| {
                // Without fuel there may be no statement, since one could hold a lambda and so another block.
                let is_empty = value.is_some() && writer.fuel == 0;
                let statements = if is_empty { String::new() } else { writer.statements(2) };
                let last = value.map(|ty| writer.expression(ty) + "\n").unwrap_or_default();
                format!("{{\n{statements}{last}}}")
            },
        )
    }

    /// The block of a `fini` or `cleanup` handler.
    pub(super) fn closed_block(&mut self) -> String {
        let block = self.within(|place| *place = place.closed(), |writer| writer.block(None));
        // The collector may be what finalises a generator.
        if self.place.yields.is_some() { format!("{{\nif LOUD == true {block}\n}}") } else { block }
    }

    pub(super) fn handlers(&mut self) -> String {
        let mut text = String::new();
        if self.chance(25) {
            let kind =
                self.one_of(["TypeError", "OverflowError", "ValueError", "UseAfterFini", "IntegerBox"]);
            text += &format!(" catch ({kind} e) {}", self.block(None));
        }
        match self.random.u32(..10) {
            0..4 => text += " catch (e) { print(e) }",
            4 => text += &format!(" catch {}", self.block(None)),
            5..7 => {
                let name = self.fresh("e");
                let block = self.within(
                    |_| (),
                    |writer| {
                        writer.declare(&name, Type::Any, Role::Fixed);
                        writer.block(None)
                    },
                );
                text += &format!(" catch ({name}) {block}");
            }
            7 => text += " catch (e) { print(e); throw e }",
            _ => {}
        }
        if text.is_empty() || self.chance(30) {
            text += &format!(" cleanup {}", self.closed_block());
        }
        text
    }

    pub(super) fn local(&mut self, ty: Type) -> Option<String> {
        let (name, value) = (self.fresh("v"), self.expression(ty));
        self.declare(&name, ty, Role::Local);
        Some(match self.chance(5) {
            true => format!("local {name}\n{name} = {value}"),
            false => format!("local {name} = {value}"),
        })
    }

    pub(super) fn discarding(&mut self, call: &str) -> String {
        match self.chance(30) {
            true => format!("print({call})"),
            false => call[1..call.len() - 1].to_owned(),
        }
    }

    pub(super) fn update(&mut self, ty: Type) -> Option<String> {
        let template = match ty {
            Type::Integer => {
                self.one_of(["$p += $i", "$p += 1", "$p -= $i", "$p %= 1000", "$p = ($p * 31 + $i) % 9973"])
            }
            Type::Float => self.one_of(["$p += $f", "$p *= $f", "$p /= $d"]),
            Type::Amount => self.one_of(["$p += $q", "$p -= $i", "$p %= 1000", "$p /= $d"]),
            Type::Text => self.one_of(["$p += $t", "$p = $p + $t + $i"]),
            Type::Array(Element::Integer | Element::Float) => "if $@.length() > 0 { $@[0] += $E }",
            Type::Map(Element::Integer) => "$%[$k] = $%.get(\"a\", 0) + 1",
            _ => return None,
        };
        self.fill(template, ty)
    }

    pub(super) fn jump(&mut self, _: Type) -> Option<String> {
        let jump = match self.random.u32(..3) {
            0 if self.place.may_break => "break".to_owned(),
            1 if self.place.may_continue => "continue".to_owned(),
            _ => format!("return {}", self.place.result.map(|ty| self.expression(ty))?),
        };
        Some(format!("if {} {{ {jump} }}", self.expression(Type::Bool)))
    }

    /// A cycle that is large enough to have the next safepoint collect.
    pub(super) fn garbage(&mut self, _: Type) -> Option<String> {
        let text = "if HEAPS < 3 { HEAPS += 1; local heap = [new BufferBox(9000000)]; heap.push(heap) }";
        let condition = self.makes_garbage.then(|| self.fill("$h", Type::Bool))?;
        Some(format!("if {} {{ {text} }}", condition.as_deref().unwrap_or("true")))
    }

    /// The future has no name that other code could use, so no cycle can delay the report of its error.
    pub(super) fn future(&mut self, ty: Type) -> Option<String> {
        let template = self.one_of([
            "{\nnowait $1 = $X\nif $b $B\n$p = await $1\n}",
            "{\nnowait $1 = $X\nif $b { print($1.get()) }\n}",
        ]);
        self.within(|place| place.yields = None, |writer| writer.fill(template, ty))
    }

    pub(super) fn local_function(&mut self, _: Type) -> Option<String> {
        let name = self.fresh("inner");
        let (params, body) = self.within(
            |place| *place = place.closed(),
            |writer| {
                (writer.place.budget, writer.place.result) = (LEAF, Some(Type::Integer));
                (writer.parameters(&[Type::Integer], Leeway::default()), writer.statements(2))
            },
        );
        let recursion = format!("if depth > 0 {{ return {name}(depth - 1, {params}) + 1 }}");
        let call = self.fill("$!$i", Type::Integer)?;
        Some(format!(
            "function {name}(depth, {params}) {{\n{recursion}\n{body}return {params}\n}}\nprint({name}(3, {call}))"
        ))
    }

    /// Uses a value as what a test has shown it to be.
    pub(super) fn type_test(&mut self, ty: Type) -> Option<String> {
        let tested = ty.box_name()?;
        let (subject, name) = (self.expression(Type::Any), self.fresh("b"));
        let block = self.within(
            |_| (),
            |writer| {
                writer.declare(&name, ty, Role::Fixed);
                writer.block(None)
            },
        );
        Some(match self.chance(50) {
            true => format!("local {name} = {subject}\nif {name}.is(\"{tested}\") {block}"),
            false => format!("match {subject} {{\n{tested}({name}) => {block}\n_ => null\n}}"),
        })
    }

    pub(super) fn repetition(&mut self) -> Option<String> {
        self.looping(|writer| writer.statements(4))
    }

    /// A loop of any shape around what `body` writes.
    pub(super) fn looping(&mut self, body: impl FnOnce(&mut Self) -> String) -> Option<String> {
        let most = self.place.budget.min(MAX_PASSES);
        let passes = self.random.choice(2..most + 1)?.max(self.random.u32(2..=most));
        let counter = self.fresh("i");
        self.within(
            |place| place.nesting += 1,
            |writer| {
                writer.place.budget = (writer.place.budget / passes).max(LEAF);
                // A loop's head belongs to neither this loop nor an outer one.
                (writer.place.may_break, writer.place.may_continue) = (false, false);
                let (head, tail) = writer.loop_head(&counter, passes)?;
                writer.declare(&counter, Type::Integer, Role::Counter);
                (writer.place.may_break, writer.place.may_continue) = (true, tail.is_empty());
                let body = match writer.chance(25 + 15 * writer.daring) {
                    true => writer.within(|_| (), |writer| guarded(&body(writer))),
                    false => body(writer),
                };
                let tick = writer.perhaps_tick(40);
                Some(format!("{head}\n{tick}{body}{tail}\n}}"))
            },
        )
    }

    fn loop_head(&mut self, counter: &str, passes: u32) -> Option<(String, String)> {
        if self.features.has(Feature::Generators) && self.chance(40) {
            return Some((self.lazy_loop_head(counter, passes)?, String::new()));
        }
        let spell = |text: &str| text.replace('I', counter).replace('N', &passes.to_string());
        let (item, element) = (self.fresh("x"), self.some_element());
        let limit = spell("if I >= N { break }");
        match self.random.u32(..12) {
            0..2 => {
                let subject = self.expression(Type::Array(element));
                self.declare(&item, element.ty(), Role::Fixed);
                Some((format!("for {counter}, {item} in {subject} {{\n{limit}"), String::new()))
            }
            2..4 => {
                let (subject, names, ty) = match self.random.u32(..6) {
                    0 => (Type::Text, item.clone(), Type::Text),
                    1 => (Type::Map(element), format!("key, {item}"), element.ty()),
                    2 => (self.one_of([Type::Set, Type::Buffer]), format!("{item}s"), Type::Any),
                    _ => (Type::Array(element), item.clone(), element.ty()),
                };
                let subject = self.expression(subject);
                if names.ends_with(&item) {
                    self.declare(&item, ty, Role::Fixed);
                }
                let head =
                    format!("local {counter} = 0\nfor {names} in {subject} {{\n{limit}\n{counter} += 1");
                Some((head, String::new()))
            }
            4 => {
                let array = self.variable_of(Type::Array(element))?;
                let test = self.one_of(["<", "<", "<="]);
                let head =
                    format!("local {counter} = 0\nloop({counter} {test} {array}.length()) {{\n{limit}");
                self.declare(&format!("{array}[{counter}]"), element.ty(), Role::Fixed);
                Some((head, spell("I += 1")))
            }
            5 => {
                let (low, high) = (self.expression(Type::Integer), self.expression(Type::Integer));
                Some((format!("for {counter} in {low} % 3..{passes} - {high} % 3 {{"), String::new()))
            }
            6 if self.place.budget > LAMBDA => {
                let condition = self.expression(Type::Bool);
                let head = format!(
                    "local {counter} = 0\nloop({counter} < {passes} && ({condition} || {counter} < 5)) {{"
                );
                Some((head, spell("I += 1")))
            }
            _ => {
                // The last two end by overflowing.
                let usable = COUNTED_LOOPS.len() - if self.daring == 0 { 2 } else { 0 };
                let (head, tail) = COUNTED_LOOPS[self.random.usize(..usable)];
                Some((spell(head), spell(tail)))
            }
        }
    }
}

/// Statements whose error is shown, with where it was raised, and goes no further.
pub fn guarded(statements: &str) -> String {
    line(format!("try {{\n{statements}}} catch (e) {{ print(e, e.is(\"ErrorBox\") ? e.trace() : 0) }}"))
}
