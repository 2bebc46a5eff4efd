//! A `match` on nested variants.
//!
//! The subject and the patterns are written from one random [`Shape`]. Each of its variants has an enum of its own, so
//! inference knows the parts exactly, and may drop every test but those that the subject can really fail.

use super::Writer;
use super::features::Feature;
use super::types::{Role, Type};
use crate::draft::line;

/// Inference remembers the outcomes of 16 tests, so a long pattern has more parts than that.
const LONG: std::ops::Range<usize> = 17..21;

enum Shape {
    Leaf(Type),
    /// The variant `Of` of the enum with that name, whose other variant is `Other`.
    Variant {
        name: String,
        has_names: bool,
        parts: Vec<Shape>,
    },
}

impl Writer {
    pub(super) fn nested_match(&mut self, _: Type) -> Option<String> {
        if !self.features.has(Feature::Patterns) {
            return None;
        }
        self.spend();
        let levels = self.one_of([1, 2, 2, 2, 3]);
        let shape = self.shape(levels);
        let subject = self.fresh("s");
        let value = self.subject(&shape, 25);
        let value = self.perhaps_foreign(15, value);
        let looped = match self.chance(75) {
            true => self.looping(|writer| writer.match_on(&subject, &shape)),
            false => None,
        };
        let matching = looped.unwrap_or_else(|| self.match_on(&subject, &shape));
        Some(format!("local {subject} = {value}\n{matching}"))
    }

    fn shape(&mut self, levels: u32) -> Shape {
        if levels == 0 {
            return Shape::Leaf(self.some_type());
        }
        let mut parts = vec![self.shape(levels - 1)];
        if self.chance(8) {
            let count = self.random.usize(LONG);
            parts.extend((0..count).map(|_| Shape::Leaf(Type::Integer)));
        } else if self.chance(40) {
            let levels = self.random.u32(..levels.min(2));
            parts.push(self.shape(levels));
        }
        self.random.shuffle(&mut parts);
        let name = self.fresh("V");
        let has_names = self.chance(25);
        let variant = variant(has_names, vec!["Any".to_owned(); parts.len()]);
        self.extras.push(line(format!("enum {name} {{ Other, {variant} }}")));
        Shape::Variant { name, has_names, parts }
    }

    /// A value of that shape. So many times in a hundred, it is something else unless a condition holds.
    fn subject(&mut self, shape: &Shape, percent: u32) -> String {
        let (name, has_names, parts) = match shape {
            Shape::Leaf(ty) => return self.leaf(*ty),
            Shape::Variant { name, has_names, parts } => (name, *has_names, parts),
        };
        let parts = parts.iter().map(|part| self.subject(part, 75)).collect();
        let value = format!("({name}::{})", variant(has_names, parts));
        if !self.chance(percent) {
            return value;
        }
        let other = format!("{name}::Other");
        let misfit = self.one_of([
            "null",
            "null",
            "null",
            "7",
            &other,
            "fn() { 0 }",
            "ResultBox.ok(1)",
            "E::Number(1)",
        ]);
        format!("({} ? {value} : {misfit})", self.toss())
    }

    fn match_on(&mut self, subject: &str, shape: &Shape) -> String {
        let arms: String = (0..self.one_of([1, 1, 1, 2])).map(|_| line(self.arm(shape))).collect();
        line(format!("match {subject} {{\n{arms}_ => print(\"no arm\")\n}}"))
    }

    fn arm(&mut self, shape: &Shape) -> String {
        self.within(
            |place| place.nesting += 1,
            |writer| {
                let outer = writer.variables.len();
                let pattern = writer.pattern(shape);
                let mut bound: Vec<_> = writer.variables[outer..].iter().map(|it| it.name.clone()).collect();
                writer.random.shuffle(&mut bound);
                bound.truncate(3);
                let guard = writer.chance(15).then(|| format!(" if {}", writer.expression(Type::Bool)));
                let mut body = line(format!("print({})", bound.join(", ")));
                if writer.fuel > 0 && writer.chance(40) {
                    body += &writer.statement();
                }
                format!("{pattern}{} => {{\n{body}}}", guard.unwrap_or_default())
            },
        )
    }

    /// Declares what it binds.
    fn pattern(&mut self, shape: &Shape) -> String {
        match *shape {
            Shape::Variant { ref name, has_names, ref parts } => {
                let parts = parts.iter().map(|part| self.pattern(part)).collect();
                format!("{name}::{}", variant(has_names, parts))
            }
            Shape::Leaf(_) if self.chance(5) => "_".to_owned(),
            Shape::Leaf(Type::Integer) if self.chance(3) => "0 | 1 | 2".to_owned(),
            Shape::Leaf(ty) => {
                let name = self.fresh("b");
                self.declare(&name, ty, Role::Fixed);
                match ty.box_name().filter(|_| self.chance(85)) {
                    Some(tested) => format!("{tested}({name})"),
                    None => name,
                }
            }
        }
    }
}

/// A variant is spelled alike in its declaration, its values and its patterns.
fn variant(has_names: bool, parts: Vec<String>) -> String {
    if !has_names {
        return format!("Of({})", parts.join(", "));
    }
    let named: Vec<_> = parts.iter().enumerate().map(|(index, part)| format!("n{index}: {part}")).collect();
    format!("Of {{ {} }}", named.join(", "))
}
