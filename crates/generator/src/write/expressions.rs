//! The expressions that need more than a template.

use super::features::Feature;
use super::types::{Class, Role, Routine, Type};
use super::{HOOK, LAMBDA, LEAF, Writer, rules, twins};
use crate::draft::mark;

const MAX_DEPTH: u32 = 3;

const INTEGER_EDGES: [&str; 10] = [
    "9223372036854775807",
    "(-9223372036854775808)",
    "9223372036854775806",
    "4611686018427387904",
    "9007199254740993",
    "4294967296",
    "2147483647",
    "(-2147483648)",
    "3037000500",
    "64",
];

const FLOAT_EDGES: [&str; 7] = [
    "(-0.0)",
    "1e308",
    "5e-324",
    "9007199254740992.0",
    "9223372036854775808.0",
    "(1e308 * 10)",
    "(1e308 * 10 * 0)",
];

impl Writer {
    pub(super) fn expression(&mut self, ty: Type) -> String {
        let is_leaf = self.fuel == 0 || self.random.u32(..MAX_DEPTH) < self.place.depth;
        let text = self.within(
            |place| place.depth += 1,
            |writer| {
                let composed = if is_leaf { None } else { writer.composed(ty) };
                composed.unwrap_or_else(|| writer.leaf(ty))
            },
        );
        mark(ty.letter(), &text)
    }

    fn composed(&mut self, ty: Type) -> Option<String> {
        match self.place.yields.filter(|_| self.chance(12)) {
            Some(element) => {
                self.fuel -= 1;
                Some(format!("({{ yield {}; {} }})", self.leaf(element.ty()), self.expression(ty)))
            }
            _ if self.place.is_twin => self.apply(&[twins::of_type(ty)], ty),
            _ => self.apply(&rules::expressions(ty, &self.features), ty),
        }
    }

    pub(super) fn expressions(&mut self, types: &[Type]) -> String {
        types.iter().map(|&ty| self.expression(ty)).collect::<Vec<_>>().join(", ")
    }

    /// A condition that goes both ways more often than any does, and that the compiler can seldom decide.
    pub(super) fn toss(&mut self) -> String {
        if self.chance(75) { "flip()".to_owned() } else { self.expression(Type::Bool) }
    }

    /// A variable, a field of one, or a literal.
    pub(super) fn leaf(&mut self, ty: Type) -> String {
        let found = match self.random.u32(..10) {
            0..2 if ty.is_scalar() => None,
            0..4 if matches!(ty, Type::Object(_)) => {
                let both = self.field_of_variable(ty, false).zip(self.variable_of(ty));
                both.map(|(field, variable)| format!("({field} ?? {variable})"))
                    .or_else(|| self.variable_of(ty))
            }
            0..4 => self.field_of_variable(ty, false).or_else(|| self.variable_of(ty)),
            _ => self.variable_of(ty),
        };
        found.unwrap_or_else(|| self.literal(ty))
    }

    pub(super) fn literal(&mut self, ty: Type) -> String {
        let at_edge = !self.place.is_twin && self.chance(3 * self.daring);
        match ty {
            Type::Integer if at_edge => self.one_of(INTEGER_EDGES).into(),
            Type::Integer => {
                self.one_of(["0", "1", "1", "2", "3", "5", "7", "12", "100", "(-1)", "(-6)"]).into()
            }
            Type::Float if at_edge || self.chance(4) => self.one_of(FLOAT_EDGES).into(),
            Type::Float => self.one_of(["0.0", "0.5", "1.0", "0.1", "2.5", "(-1.5)", "3.0"]).into(),
            Type::Bool => self.random.bool().to_string(),
            // Short text is packed into two words.
            Type::Text if self.chance(15) => {
                format!("{:?}", &"abababababababababab"[..self.one_of([7, 8, 14, 15, 16, 17])])
            }
            Type::Text => {
                format!(
                    "{:?}",
                    self.one_of(["", "a", "b", "ab", "12", " x ", "é√", "a longer piece of text"])
                )
            }
            Type::Any => {
                let ty = self.some_type();
                self.leaf(if ty.is_scalar() || matches!(ty, Type::Object(_)) { ty } else { Type::Integer })
            }
            Type::Object(_) => self.construction(ty).unwrap_or_else(|| "null".into()),
            Type::Function => format!("(fn(n) {{ n + {} }})", self.random.u32(..9)),
            Type::Enum => format!("E::Number({})", self.expression(Type::Integer)),
            Type::Result => format!("ResultBox.ok({})", self.expression(Type::Integer)),
            Type::Weak => self.fill("(weak $&)", ty).unwrap_or_else(|| "null".into()),
            Type::Set => "new SetBox()".into(),
            Type::Buffer => "new BufferBox(2)".into(),
            Type::Array(element) => {
                let count = self.random.usize(1..4);
                format!("([{}])", self.expressions(&vec![element.ty(); count]))
            }
            Type::Map(element) => format!("({{a: {}}})", self.expression(element.ty())),
            Type::Pair(element) => format!("({})", self.expressions(&[Type::Integer, element.ty()])),
            Type::Iterator(element) => {
                let items = self.expressions(&[element.ty(); 2]);
                if self.chance(70) { format!("twoOf({items})") } else { format!("([{items}]).iterator()") }
            }
            Type::Amount => format!("new Amount({})", self.expression(Type::Integer)),
        }
    }

    pub(super) fn construction(&mut self, ty: Type) -> Option<String> {
        // A `birth` may take a box of its own class, so the nesting must end somewhere.
        if self.place.budget <= HOOK || self.place.depth > MAX_DEPTH + 2 {
            return None;
        }
        let classes = (0..self.classes.len()).filter(|&class| self.fits(Type::Object(class), ty));
        let class = self.pick(&classes.collect::<Vec<_>>())?;
        let Class { birth, leeway, .. } = self.classes[class].clone();
        let args = self.within(|place| place.depth += 1, |writer| writer.arguments(&birth, leeway));
        Some(format!("new C{class}({args})"))
    }

    fn field_name(&mut self, class: usize, ty: Type, to_assign: bool) -> Option<String> {
        let fields = self.classes[class].fields.iter().map(|&field| &self.fields[field]);
        let fields = fields
            .filter(|field| if to_assign { field.ty == ty } else { self.fits(field.ty, ty) })
            .filter(|field| !field.is_property || !to_assign && self.place.budget > LEAF);
        self.pick(&fields.map(|field| field.name.clone()).collect::<Vec<_>>())
    }

    pub(super) fn field_of_variable(&mut self, ty: Type, to_assign: bool) -> Option<String> {
        let holder = self.box_variable()?;
        let Type::Object(class) = holder.ty else { return None };
        Some(format!("{}.{}", holder.name, self.field_name(class, ty, to_assign)?))
    }

    /// A declared box, unless it could only be null here.
    pub(super) fn receiver(&mut self, class: usize) -> Option<String> {
        let (ty, can_make) = (Type::Object(class), self.place.budget > HOOK);
        match self.variable(|writer, variable| writer.fits(variable.ty, ty) && variable.role != Role::Unsure)
        {
            Some(variable) if !can_make || self.chance(70) => Some(variable.name),
            _ => can_make.then(|| self.expression(ty)),
        }
    }

    pub(super) fn field(&mut self, ty: Type) -> Option<String> {
        let class = self.some_class()?;
        let (name, holder) = (self.field_name(class, ty, false)?, self.receiver(class)?);
        let holder = self.perhaps_foreign(5, holder);
        Some(match self.chance(if matches!(ty, Type::Object(_)) { 90 } else { 10 }) {
            true => format!("({holder}?.{name} ?? {})", self.expression(ty)),
            false => format!("{holder}.{name}"),
        })
    }

    /// Uses a value that may be of any class as if it were a declared box.
    pub(super) fn member_of_any(&mut self, _: Type) -> Option<String> {
        let holder = self.expression(Type::Any);
        if self.chance(50) {
            let field = self.pick(&self.fields.clone())?;
            let suits = field.ty.is_scalar() && (!field.is_property || self.place.budget > LEAF);
            return suits.then(|| format!("{holder}.{}", field.name));
        }
        let method = self.pick(&self.methods.clone())?;
        (self.may_call(&method, None) && method.result.is_scalar())
            .then(|| format!("{holder}.{}({})", method.name, self.arguments(&method.params, method.leeway)))
    }

    /// A declared function or a bound method, as a value.
    pub(super) fn named_function(&mut self, _: Type) -> Option<String> {
        let suits = |routine: &Routine| {
            routine.params == [Type::Integer]
                && routine.result == Type::Integer
                && routine.budget <= LAMBDA
                && !routine.is_recursive
        };
        match self.some_class().filter(|_| self.features.has(Feature::BoundMethods) && self.chance(70)) {
            Some(class) => {
                let mut methods = self.classes[class].methods.iter().map(|&method| &self.methods[method]);
                let name = methods.find(|method| suits(method))?.name.clone();
                self.bound_method(class, &name)
            }
            None => Some(self.functions.iter().find(|function| suits(function))?.name.clone()),
        }
    }

    pub(super) fn lambda(&mut self, params: &[Type], result: Type, budget: u32) -> String {
        self.within(
            |place| {
                *place = place.closed();
                (place.budget, place.result) = (budget, Some(result));
            },
            |writer| {
                let params = writer.lambda_parameters(params);
                match writer.chance(50) {
                    true => format!("(fn({params}) {{ {} }})", writer.expression(result)),
                    false => format!("(fn({params}) {})", writer.block(Some(result))),
                }
            },
        )
    }

    /// A lambda that a library method calls a few times, and that nothing keeps.
    pub(super) fn callback(&mut self, params: &[Type], result: Type) -> String {
        self.lambda(params, result, (self.place.budget / 4).max(LEAF))
    }

    pub(super) fn called_lambda(&mut self, ty: Type) -> Option<String> {
        let param = self.some_type();
        Some(format!("{}({})", self.lambda(&[param], ty, self.place.budget), self.expression(param)))
    }

    /// Postfix `?`, in a lambda of its own unless the function may give a result.
    pub(super) fn unwrapped(&mut self, ty: Type) -> Option<String> {
        match self.place.result? {
            Type::Result => self.fill("(($b ? ResultBox.ok($T) : ResultBox.err($i))?)", ty),
            _ => {
                let inner = self.lambda(&[], Type::Result, self.place.budget);
                self.fill("$T", ty).map(|value| format!("({inner}().isOk() ? {value} : {})", self.leaf(ty)))
            }
        }
    }

    pub(super) fn match_enum(&mut self, ty: Type) -> Option<String> {
        let subject = self.expression(Type::Enum);
        let mut arm = |pattern: &str, bound: Type| {
            let name = self.fresh("b");
            self.within(
                |_| (),
                |writer| {
                    writer.declare(&name, bound, Role::Fixed);
                    format!("{} => {}", pattern.replace('_', &name), writer.expression(ty))
                },
            )
        };
        let arms = [
            arm("E::Number(_) if _ > 2", Type::Integer),
            arm("Pair { left: IntegerBox(_), right }", Type::Integer),
            arm("E::Pair { left: _, right }", Type::Any),
            arm("Number(_)", Type::Integer),
        ];
        Some(format!("(match {subject} {{\n{},\nE::None => {}\n}})", arms.join(",\n"), self.expression(ty)))
    }
}
