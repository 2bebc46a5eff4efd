//! The whole program: first an outline of what it declares, then the code of each part.

use super::features::Feature;
use super::statements::guarded;
use super::types::{Class, Element, Field, Role, Routine, Type};
use super::{HOOK, LAMBDA, LEAF, MAIN, Place, Writer, prelude};
use crate::draft::line;

impl Writer {
    pub(super) fn program(&mut self) -> String {
        self.outline();
        let mut own = self.globals();
        for class in 0..self.classes.len() {
            own.push(self.class(class));
        }
        for function in self.functions.clone() {
            own.push(line(format!("function {}", self.routine(&function, None))));
        }
        let mut main = self.main();
        if self.features.has(Feature::Driven) {
            main += &self.script();
        }
        let mut first = vec![
            line(format!("global LOUD = {}", !self.makes_garbage)),
            line("global FINALISED = 0"),
            line("enum E { None, Number(IntegerBox), Pair { left: Any, right: FloatBox } }"),
        ];
        if self.makes_garbage {
            first.push(line("global HEAPS = 0"));
        }
        // The program's own globals come last, since their initialisers may run code that uses the others.
        let declarations = [first, std::mem::take(&mut self.extras), own].concat();
        let declarations = [prelude::needed_by(&(declarations.concat() + &main)), declarations].concat();
        match self.features.has(Feature::Imports) {
            true => self.in_files(&declarations, &main),
            false => declarations.concat() + &main,
        }
    }

    fn outline(&mut self) {
        self.classes = vec![Class::default(); self.one_of([0, 1, 1, 2, 2, 3])];
        self.palette = vec![Type::Integer, Type::Integer];
        self.palette.extend((0..self.classes.len()).map(Type::Object));
        for _ in 0..self.random.u32(1..4) {
            let object = self.some_class().map_or(Element::Integer, Element::Object);
            let element = self.one_of([
                Element::Integer,
                Element::Float,
                Element::Text,
                Element::Any,
                Element::Function,
                object,
                object,
            ]);
            let rare =
                self.one_of([Type::Bool, Type::Enum, Type::Result, Type::Weak, Type::Set, Type::Buffer]);
            let (array, map) = (Type::Array(element), Type::Map(element));
            let ty =
                self.one_of([element.ty(), element.ty(), Type::Any, Type::Float, array, array, map, rare]);
            self.palette.push(ty);
        }
        let (paired, item) = (self.plain_element(), self.plain_element());
        let optional = [
            (Feature::Tuples, Type::Pair(paired), 60),
            (Feature::Generators, Type::Iterator(item), 90),
            (Feature::Operators, Type::Amount, 60),
        ];
        for (feature, ty, percent) in optional {
            if self.features.has(feature) && self.chance(percent) {
                self.palette.push(ty);
            }
        }
        for index in 0..4 {
            let ty = self.some_type();
            let is_property = self.features.has(Feature::Properties) && self.chance(20);
            self.fields.push(Field { name: format!("f{index}"), ty, is_property });
        }
        for index in 0..self.one_of([1, 1, 1, 2, 2, 3]) {
            let method = self.signature(format!("m{index}"));
            self.methods.push(method);
        }
        for index in 0..self.one_of([0, 0, 1, 1, 2, 3]) {
            let function = Routine { is_recursive: self.chance(15), ..self.signature(format!("g{index}")) };
            self.functions.push(function);
        }
        for class in 0..self.classes.len() {
            let parent = self
                .random
                .choice(0..class)
                .filter(|_| self.features.has(Feature::Parents) && self.chance(90));
            let inherited = parent.map(|parent| self.classes[parent].clone()).unwrap_or_default();
            let fields = self.extend_choice(inherited.fields, self.fields.len());
            let methods = self.extend_choice(inherited.methods, self.methods.len());
            let stored = fields.iter().map(|&field| &self.fields[field]).filter(|field| !field.is_property);
            let mut birth: Vec<Type> = stored.map(|field| field.ty).collect();
            birth.retain(|ty| self.chance(if ty.is_scalar() { 60 } else { 80 }));
            let leeway = self.leeway(birth.len());
            self.classes[class] = Class { parent, fields, methods, birth, leeway };
        }
    }

    /// One of the program's types that a collection may hold.
    fn plain_element(&mut self) -> Element {
        let ty = self.some_type();
        ty.as_element().or(ty.element()).unwrap_or(Element::Any)
    }

    fn extend_choice(&mut self, mut chosen: Vec<usize>, count: usize) -> Vec<usize> {
        let mut others: Vec<usize> = (0..count).filter(|index| !chosen.contains(index)).collect();
        self.random.shuffle(&mut others);
        chosen.extend(others.into_iter().filter(|_| self.chance(60)));
        chosen
    }

    fn signature(&mut self, name: String) -> Routine {
        let params: Vec<_> = (0..self.one_of([0, 1, 1, 2, 3])).map(|_| self.some_type()).collect();
        let budget = self.one_of([LEAF, LAMBDA, LAMBDA, 16, 64]);
        let iterator = self.palette.iter().copied().find(|ty| matches!(ty, Type::Iterator(_)));
        let result = iterator.filter(|_| self.chance(25)).unwrap_or_else(|| self.some_type());
        Routine { name, leeway: self.leeway(params.len()), params, result, budget, is_recursive: false }
    }

    /// Starts the code of a function.
    pub(super) fn body<R>(
        &mut self,
        budget: u32,
        fuel: u32,
        this: Option<usize>,
        write: impl FnOnce(&mut Self) -> R,
    ) -> R {
        self.fuel = fuel;
        let avoids_late_globals = budget <= HOOK && self.chance(95);
        self.within(
            |place| *place = Place { budget, avoids_late_globals, ..Place::default() },
            |writer| {
                this.inspect(|&class| writer.declare("me", Type::Object(class), Role::Fixed));
                write(writer)
            },
        )
    }

    fn globals(&mut self) -> Vec<String> {
        let mut types: Vec<Type> = (0..self.random.u32(..4)).map(|_| self.some_type()).collect();
        // A `birth` that an initialiser runs should find the numbers ready.
        types.sort_by_key(|ty| (ty.may_hold_objects(), !ty.is_scalar()));
        let mut declarations = Vec::new();
        for ty in types {
            let (name, value) =
                (self.fresh("G"), self.body(HOOK + 1, 0, None, |writer| writer.expression(ty)));
            let (declaration, name) = match self.chance(60) {
                true => (format!("global {name} = {value}"), name),
                false => (format!("static box {name} {{ held = {value} }}"), format!("{name}.held")),
            };
            declarations.push(line(declaration));
            self.declare(&name, ty, Role::Global);
        }
        declarations
    }

    /// From its name on.
    fn routine(&mut self, routine: &Routine, this: Option<usize>) -> String {
        let (Routine { name, result, .. }, fuel) = (routine, self.one_of([1, 1, 2, 3, 5, 9]));
        self.body(routine.budget, fuel, this, |writer| {
            writer.place.result = Some(*result);
            let mut params = writer.parameters(&routine.params, routine.leeway);
            let yields =
                result.element().filter(|_| matches!(result, Type::Iterator(_)) && writer.chance(80));
            if yields.is_some() {
                (writer.place.result, writer.place.yields) = (None, yields);
            }
            let handlers = if this.is_some() && writer.chance(6) { writer.handlers() } else { String::new() };
            let mut text = writer.look_into_latest(routine.params.len(), 10);
            let inherits = |class: usize| {
                let parent = writer.classes[class].parent?;
                let mut methods = writer.classes[parent].methods.iter();
                methods.any(|&method| writer.methods[method].name == *name).then_some(parent)
            };
            let inner = match this.and_then(inherits) {
                _ if routine.is_recursive => {
                    params = format!("depth, {params}");
                    writer.declare("depth", Type::Integer, Role::Counter);
                    let value = if yields.is_some() { String::new() } else { writer.expression(*result) };
                    text += &format!("if depth <= 0 {{ return {value} }}\n");
                    vec![format!("{name}(depth - 1, "); writer.random.usize(1..3)]
                }
                Some(parent) if writer.chance(50) => vec![format!("from C{parent}.{name}(")],
                _ => Vec::new(),
            };
            for call in inner {
                let local = writer.fresh("v");
                text += &line(format!(
                    "local {local} = {call}{})",
                    writer.arguments(&routine.params, routine.leeway)
                ));
                writer.declare(&local, *result, Role::Local);
                text.extend(yields.filter(|_| writer.chance(70)).map(|_| line(format!("yield ...{local}"))));
            }
            text += &writer.perhaps_tick(40);
            if let Some(element) = yields {
                text += &writer.generator_body(element);
            } else {
                if writer.chance(80) {
                    text += &writer.statements(3);
                }
                text += &line(format!("return {}", writer.expression(*result)));
            }
            format!("{name}({params}) {{\n{text}}}{handlers}")
        })
    }

    fn class(&mut self, class: usize) -> String {
        let outline = self.classes[class].clone();
        let inherited = outline.parent.map(|parent| self.classes[parent].clone()).unwrap_or_default();
        let (mut text, mut unset) = (String::new(), Vec::new());
        for &field in &outline.fields[inherited.fields.len()..] {
            let Field { name, ty, is_property } = self.fields[field].clone();
            text += &line(if is_property {
                let kind = self.one_of(["", "", "once ", "birth_once "]);
                let this = (kind != "birth_once " || self.chance(20)).then_some(class);
                format!("{kind}{name}: Any {}", self.body(LEAF, 3, this, |writer| writer.block(Some(ty))))
            } else if ty.is_scalar() && self.chance(25) {
                format!("{name} = {}", self.body(LEAF, 0, None, |writer| writer.expression(ty)))
            } else {
                unset.push((name.clone(), ty));
                if ty == Type::Weak && self.chance(50) { format!("init {{ weak {name} }}") } else { name }
            });
        }
        text += &line(self.birth(class, &unset));
        for (position, &method) in outline.methods.iter().enumerate() {
            let is_inherited = position < inherited.methods.len();
            if !is_inherited || self.chance(60) {
                let prefix = if is_inherited { "override " } else { "" };
                text += &line(prefix.to_owned() + &self.routine(&self.methods[method].clone(), Some(class)));
            }
        }
        if self.features.has(Feature::Finalisers) && self.chance(55) {
            text += &line(self.finaliser(class));
        }
        text += &self.operator_methods(class);
        let has_display = self.features.has(Feature::Display) && self.chance(40);
        if has_display {
            text += &line(self.display_method(class));
        }
        let parent = match outline.parent {
            // The inherited methods then find their fields in other slots.
            Some(parent) if self.chance(30) => format!(" from {}, C{parent}", self.padding()),
            Some(parent) => format!(" from C{parent}"),
            None if self.features.has(Feature::LibraryParents) && self.chance(20) => {
                text += &line("count() { from ArrayBox.push(1); return me.length() }");
                if self.features.has(Feature::Display) && !has_display {
                    text += &line("override toString() { return \"list of \" + me.count() }");
                }
                " from ArrayBox".to_owned()
            }
            None => String::new(),
        };
        line(format!("box C{class}{parent} {{\n{text}}}"))
    }

    /// Declares a parent that has only a field.
    fn padding(&mut self) -> String {
        let name = self.fresh("Pad");
        self.extras.push(line(format!("box {name} {{ before{name} = \"padding\" }}")));
        name
    }

    fn birth(&mut self, class: usize, fields: &[(String, Type)]) -> String {
        let Class { parent, birth, leeway, .. } = self.classes[class].clone();
        self.body(HOOK, 3, None, |writer| {
            let outer = writer.variables.len();
            let params = writer.parameters(&birth, leeway);
            writer.variables[outer..]
                .iter_mut()
                .filter(|param| matches!(param.ty, Type::Object(_)))
                .for_each(|param| param.role = Role::Unsure);
            // Code that uses `me` before its fields are set is what the optimiser must notice.
            let is_early = writer.chance(12);
            if is_early {
                writer.declare("me", Type::Object(class), Role::Fixed);
            }
            let mut lines = Vec::new();
            if let Some(parent) = parent {
                let Class { birth, leeway, .. } = writer.classes[parent].clone();
                let args = writer.arguments(&birth, leeway);
                lines.push(line(format!("from C{parent}.birth({args})")));
            }
            for (name, ty) in fields {
                let assignment = format!("me.{name} = {}", writer.expression(*ty));
                lines.push(line(match writer.chance(3 * writer.daring) {
                    true => format!("if {} {{ {assignment} }}", writer.expression(Type::Bool)),
                    false => assignment,
                }));
            }
            if is_early {
                lines.push(writer.within(|_| (), Self::statement));
                let holder = writer.one_of(["me", "former(me, 0)", "(fn() { me })()", "([me])[0]"]);
                lines.extend(writer.pick(fields).map(|field| line(format!("print({holder}.{})", field.0))));
                writer.random.shuffle(&mut lines);
            } else if writer.chance(20) {
                writer.declare("me", Type::Object(class), Role::Fixed);
                lines.push(writer.statements(2));
            }
            if writer.features.has(Feature::FailingBirths) && writer.chance(50) {
                let at = writer.random.usize(..=lines.len());
                lines.insert(at, line("if FRAGILE == true { LEAKED = me; throw \"fragile\" }"));
            }
            format!("birth({params}) {{\n{}}}", lines.concat())
        })
    }

    fn finaliser(&mut self, class: usize) -> String {
        self.body(HOOK, 4, Some(class), |writer| {
            writer.place.avoids_late_globals = false;
            let mut text = line(format!("print(\"fini C{class}\")"));
            text += &writer.observe(writer.variables.len() - 1, 80);
            if writer.chance(50) {
                text += &writer.statements(2);
            }
            if let Some(parent) = writer.classes[class].parent.filter(|_| writer.chance(50)) {
                text += &line(format!("from C{parent}.fini()"));
            }
            format!("fini() {{\n{}if LOUD == true {{\n{text}}}\n}}", line("FINALISED = (FINALISED ?? 0) + 1"))
        })
    }

    /// It may change a global, and displays only what is no box.
    fn display_method(&mut self, class: usize) -> String {
        let fields = self.classes[class].fields.iter().map(|&field| &self.fields[field]);
        let shown = fields.filter(|field| field.ty.is_scalar() && !field.is_property);
        let shown: String = shown.map(|field| format!(" {{me.{}}}", field.name)).collect();
        let counter = self.variable(|_, global| global.ty == Type::Integer).filter(|_| self.chance(50));
        let effect = counter.map(|global| line(format!("{} += 1", global.name))).unwrap_or_default();
        format!("override toString() {{\n{effect}return f\"<C{class}{shown}>\".slice(0, 40)\n}}")
    }

    fn main(&mut self) -> String {
        let text = self.body(MAIN, 0, None, |writer| {
            let mut text = String::new();
            for ty in writer.palette.clone() {
                text.extend(writer.local(ty).map(line));
            }
            for _ in 0..writer.one_of([1, 1, 1, 1, 1, 1, 1, 1, 2, 3]) {
                writer.fuel = writer.one_of([3, 3, 4, 6, 9, 18]);
                let section = writer.within(
                    |_| (),
                    |writer| {
                        let before = if writer.chance(40) { writer.statements(2) } else { String::new() };
                        before + &writer.repetition().map(line).unwrap_or_default()
                    },
                );
                text += &if writer.chance(96) { guarded(&section) } else { line(format!("{{\n{section}}}")) };
            }
            text + &writer.observe(0, 90) + &line(format!("return {}", writer.leaf(Type::Integer)))
        });
        match self.random.u32(..4) {
            0 => text,
            1 => format!("static box Main {{\nmain(args) {{\n{text}}}\n}}\n"),
            _ => format!("function main() {{\n{text}}}\n"),
        }
    }
}
