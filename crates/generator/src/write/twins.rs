//! Checks a generator against its *twin*: the same body as a plain function, which calls back in place of each `yield`.
//!
//! All engines share the model's rewriting of generators, so comparing them says nothing of that. The prelude's `twins`
//! runs both, stops both at the same item, and compares their logs of items, handlers and finalisers. A body uses nothing but
//! its own variables and the log. Its handlers never raise, and no `catch` takes the text that is thrown to stop the twin.

use super::features::Feature;
use super::rules::{always, code};
use super::types::{Role, Type};
use super::{Place, Rule, Usage, Writer};
use crate::draft::{line, with_twin};

/// What a program prints when a generator and its twin differ.
pub const TWINS_DIFFER: &str = "a generator differs from its twin:";

const INTEGER: &[Rule] = &[
    always(10, "($i + $i)"),
    always(3, "($i * $i % 97)"),
    always(2, "(12 / ($i % 4))"),
    always(4, "noted(log, $i)"),
    always(3, "($b ? $i : $i)"),
    always(8, "({ yield ($i); $i })"),
    always(2, "($Y)"),
    always(2, "($p = $i % 97)"),
    always(2, "(fn() { $p = ($p + 1) % 97; $p })()"),
    always(2, "former($i, $i)"),
    always(2, "([$i, $i, $i]).sum()"),
    always(1, "([...[$i], $i])[1]"),
    always(1, "({a: $i, b: $i}).a"),
    always(1, "MathBox.max($i, $i)"),
    always(2, "(($b ? null : $i) ?? $i)"),
    always(2, "(($b ? null : [$i])?.get($i & 1) ?? $i)"),
    always(2, "(match ($i % 3, $i) { (0, $1) => $1 + $i, (1, _) if $b => $i, _ => $i })"),
    always(2, "(try $Y catch (ZeroDivisionError $1) $Y)"),
    always(2, "former($i, new Witness(log, $i))"),
    always(2, "new Witness(log, $i).plus($i)"),
];

const BOOL: &[Rule] = &[
    always(8, "($i % 2 == 0)"),
    always(4, "($i < $i)"),
    always(2, "($b && $b)"),
    always(2, "($b || $b)"),
    always(1, "(!$b)"),
];

pub fn of_type(ty: Type) -> &'static [Rule] {
    if ty == Type::Bool { BOOL } else { INTEGER }
}

pub const SIMPLE_STATEMENTS: &[Rule] = &[
    always(24, "yield ($i)"),
    always(2, "yield ...([$i, $i])"),
    always(2, "yield ...(watched(log, $i))"),
    always(5, "log.push($i)"),
    always(5, "$p = $i % 97"),
    always(3, "$p += $i % 7"),
    always(1, "{ local $1 = [$i, $i]; $1[$i & 1] += $i; log.push($1) }"),
    always(1, "{ local $1 = $i; ($1, $p) = ($p, $1 % 97) }"),
    always(8, "local $1 = new Witness(log, $i)"),
    always(2, "local $1 = new Witness(log, $i), $2 = fn() { $1 = null }\nyield ($i)\nif $b { $2() }"),
    always(4, "fini { log.push((\"$1\", $p)) }"),
    always(2, "if $b { throw new ErrorBox(\"$1\", \"ValueError\") }"),
    always(1, "if $b { return }"),
    code(8, Usage::Always, |writer, _| writer.local(Type::Integer)),
    code(3, Usage::Always, Writer::jump),
    code(3, Usage::Always, Writer::sharing_lambda),
];

pub const COMPOUND_STATEMENTS: &[Rule] = &[
    code(24, Usage::Always, Writer::twin_loop),
    always(5, "if $b $B"),
    always(5, "if $b $B else if $b $B else $B"),
    always(3, "$B"),
    always(5, "match $i % 3 {\n0 => $B\n$1 if $b => $B\n_ => $B\n}"),
    always(8, "try $B cleanup { log.push((\"$1\", $p)) }"),
    always(5, "try $B catch (ValueError $1) $B"),
    always(5, "try $B catch (ErrorBox $1) {\n$B\nlog.push($1.message())\n} cleanup { log.push($p); $p = 5 }"),
    always(4, "try {\n$B\nthrow new Witness(log, $i)\n} catch (Witness $1) $B"),
];

/// `I` is a counter.
const LOOPS: [&str; 8] = [
    "for I in 0..($i & 3) {",
    "for I in [$i, $i] {",
    "for I, _ in ($i, 0, 0) {",
    "for _, I in ({a: $i, b: 2}) {",
    "for I in 4..=0 step -2 {",
    "for I in watched(log, $i) {",
    "for I, _ in [new Witness(log, $i), new Witness(log, 0)] {",
    "local I = 0\nloop((I = I + 1) < 4 && $b) {",
];

impl Writer {
    /// Declares a generator and its twin, and gives the statement that compares them.
    pub(super) fn twins(&mut self, _: Type) -> Option<String> {
        let argument = self.fill("$#", Type::Integer).unwrap_or_else(|| "1".to_owned());
        let fuel = self.one_of([4, 8, 12, 20]);
        let outer = (std::mem::take(&mut self.variables), std::mem::replace(&mut self.fuel, fuel));
        let body = self.within(
            |place| *place = Place { is_twin: true, ..Place::default() },
            |writer| {
                writer.declare("n", Type::Integer, Role::Local);
                writer.statements(4) + "yield (n)\n" + &writer.statement()
            },
        );
        (self.variables, self.fuel) = outer;
        self.spend();
        let name = self.fresh("");
        let function = format!("function yielding{name}(log, emit, given, n) {{\n{body}}}\n");
        self.extras.push(line(with_twin(&function)));
        let given = if self.features.has(Feature::Finalisers) { "new Witness(log, -1)" } else { "null" };
        Some(format!("twins(yielding{name}, calling{name}, fn(log) {{ {given} }}, {argument} % 97)"))
    }

    fn twin_loop(&mut self, ty: Type) -> Option<String> {
        let (counter, head) = (self.fresh("i"), self.one_of(LOOPS));
        self.within(
            |place| (place.may_break, place.may_continue, place.nesting) = (false, false, place.nesting + 1),
            |writer| {
                let head = writer.fill(&head.replace('I', &counter), ty)?;
                writer.declare(&counter, Type::Integer, Role::Counter);
                (writer.place.may_break, writer.place.may_continue) = (true, true);
                Some(format!("{head}\n{}}}", writer.statements(3)))
            },
        )
    }

    /// A lambda that changes a variable whenever a later expression uses it.
    fn sharing_lambda(&mut self, ty: Type) -> Option<String> {
        let (name, lambda) = (self.fresh("t"), self.fill("fn() { $p = ($p + 1) % 97; $p }", ty)?);
        self.declare(&format!("{name}()"), Type::Integer, Role::Fixed);
        Some(format!("local {name} = {lambda}"))
    }
}
