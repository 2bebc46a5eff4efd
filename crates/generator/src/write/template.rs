//! Fills in the holes of a rule's template. `T` is the wanted type, and `E` is one element type for the whole template:
//! `T` itself where `$=` asks for that, else that of `T` if it is a collection, else any.
//!
//! | Hole | Becomes |
//! |---|---|
//! | `$i $f $b $s $a` | an integer, float, bool, string, or any value |
//! | `$o $c $e $r $w $S $U` | a declared box, lambda, enum value, result, weak reference, set or buffer |
//! | `$T $E $A $M` | a `T`, an `E`, an array of `E`, a map of `E` |
//! | `$Z $I $G $q` | a tuple of an integer and an `E`, an iterator of `E`, a short range, a box with operators |
//! | `$X $O` | a `T` and an `E` that nothing jumps out of, for a task |
//! | `$x` | a value of one of the program's types |
//! | `$n $d $k $t` | a small position, a small divisor, a key, a short string |
//! | `$h` | a condition that changes in the middle of a loop |
//! | `$v $@ $% $# $&` | a variable of `T`, of an array or map of `E`, of a loop's counter, of a declared box |
//! | `$p` | something that can be assigned a `T`; the same each time, like `$@`, `$%` and `$&` |
//! | `$P $K $V $C $R` | a lambda from `E` to a bool, integer or `E`; from two `E`s, or an integer and an `E`, to an integer |
//! | `$L` | a lambda that takes nothing and gives a `T` |
//! | `$D` | a box whose finaliser runs generated code; nothing may keep it |
//! | `$B $Y $F` | a block; one with a value of `T`; one that nothing may jump out of |
//! | `$H` | handlers |
//! | `$J` | the name of a function that gives its argument back as a foreign value |
//! | `$N` | the name of a type |
//! | `$1 $2 $3` | fresh names |
//! | `$! $~` | nothing, but only where lambdas may be called, or weak references followed |

use super::features::Feature;
use super::generators::RANGE;
use super::types::{Role, Type};
use super::{LAMBDA, Writer};

impl Writer {
    /// Gives nothing if a hole cannot be filled here, or the template needs a feature that the program leaves out.
    pub(super) fn fill(&mut self, template: &str, ty: Type) -> Option<String> {
        if !self.features.allow(template) {
            return None;
        }
        let element = match ty {
            _ if template.contains("$=") => ty.as_element()?,
            _ => ty.element().unwrap_or_else(|| self.some_element()),
        };
        let (item, mut repeated) = (element.ty(), Vec::<(char, String)>::new());
        let mut pieces = template.split('$');
        let mut text = pieces.next()?.to_owned();
        for piece in pieces {
            let hole = piece.chars().next()?;
            let known = repeated.iter().find(|known| known.0 == hole).map(|known| known.1.clone());
            let filling = match hole {
                _ if known.is_some() => known?,
                'i' => self.expression(Type::Integer),
                'f' => self.expression(Type::Float),
                'b' => self.expression(Type::Bool),
                's' => self.expression(Type::Text),
                'a' => self.expression(Type::Any),
                'o' => self.some_class().map(|class| self.expression(Type::Object(class)))?,
                'c' => self.expression(Type::Function),
                'e' => self.expression(Type::Enum),
                'r' => self.expression(Type::Result),
                'w' => self.expression(Type::Weak),
                'S' => self.expression(Type::Set),
                'U' => self.expression(Type::Buffer),
                'T' => self.expression(ty),
                'E' => self.expression(item),
                'X' => self.within(|place| *place = place.closed(), |writer| writer.expression(ty)),
                'O' => self.within(|place| *place = place.closed(), |writer| writer.expression(item)),
                'A' => self.expression(Type::Array(element)),
                'M' => self.expression(Type::Map(element)),
                'Z' => self.expression(Type::Pair(element)),
                'I' => self.expression(Type::Iterator(element)),
                'G' => self.apply(&[RANGE], Type::Integer)?,
                'q' => self.expression(Type::Amount),
                'x' => {
                    let ty = self.some_type();
                    self.expression(ty)
                }
                'n' => self.position(),
                'd' => self.one_of(["2", "3", "4", "7", "8", "10", "(-2)", "(-3)", "1", "(-1)"]).to_owned(),
                'k' => self.key(),
                't' => self.literal(Type::Text),
                'h' => {
                    let test = self.one_of(["==", "==", ">", "% 4 ==", "<"]);
                    format!("{} {test} {}", self.counter()?, self.random.u32(1..10))
                }
                'v' => self.variable_of(ty)?,
                '@' => self.variable_of(Type::Array(element))?,
                '%' => self.variable_of(Type::Map(element))?,
                '#' => self.counter()?,
                '&' => self.box_variable()?.name,
                'p' => self.target(ty)?,
                'P' => self.callback(&[item], Type::Bool),
                'K' => self.callback(&[item], Type::Integer),
                'V' => self.callback(&[item], item),
                'C' => self.callback(&[item, item], Type::Integer),
                'R' => self.callback(&[Type::Integer, item], Type::Integer),
                'L' => self.callback(&[], ty),
                'D' => format!("new Defer({})", self.callback(&[], Type::Integer)),
                'B' => self.block(None),
                'Y' => self.block(Some(ty)),
                'F' => self.closed_block(),
                'H' => self.handlers(),
                'J' => self.route()?.to_owned(),
                'N' => self.type_name(),
                '1' | '2' | '3' => self.fresh("t"),
                '=' => String::new(),
                '!' => (self.place.budget > LAMBDA).then(String::new)?,
                '~' => (!self.makes_garbage).then(String::new)?,
                _ => unreachable!("`${hole}` is no hole"),
            };
            text.extend([&filling, &piece[1..]]);
            if "p@%&123".contains(hole) {
                repeated.push((hole, filling));
            }
        }
        Some(text)
    }

    fn position(&mut self) -> String {
        match (self.counter(), self.random.u32(..10)) {
            (Some(counter), 0..2) => counter,
            (Some(counter), 2..5) => format!("{counter} % {}", self.random.u32(2..5)),
            (Some(counter), 5) => format!("{counter} {}", self.one_of(["- 1", "+ 1"])),
            _ => self.one_of(["0", "0", "0", "1", "1", "2", "3", "(-1)"]).to_owned(),
        }
    }

    fn key(&mut self) -> String {
        match self.random.u32(..10) {
            0..4 => self.one_of(["\"a\"", "\"b\"", "\"f0\""]).to_owned(),
            4..8 => self.position(),
            8 if self.features.has(Feature::Tuples) => format!("({}, \"k\")", self.position()),
            8 => format!("\"k\" + ({})", self.position()),
            _ => self.one_of(["1.0", "true", "null", "(-0.0)", "E::None"]).to_owned(),
        }
    }

    fn type_name(&mut self) -> String {
        match self.some_class().filter(|_| self.chance(50)) {
            Some(class) => format!("C{class}"),
            None => self
                .one_of(["IntegerBox", "FloatBox", "StringBox", "BoolBox", "ArrayBox", "MapBox", "NullBox"])
                .to_owned(),
        }
    }

    /// A variable or a field.
    pub(super) fn target(&mut self, ty: Type) -> Option<String> {
        let field = if self.chance(40) { self.field_of_variable(ty, true) } else { None };
        field.or_else(|| {
            let suits = |role| matches!(role, Role::Local | Role::Global);
            Some(self.variable(|_, variable| variable.ty == ty && suits(variable.role))?.name)
        })
    }
}
