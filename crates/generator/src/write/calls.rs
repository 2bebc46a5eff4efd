//! Calls of declared functions and methods, by name and in the ways that hide the callee from inference.
//!
//! A value is *foreign* once it has come back from a library parent, `call` or the host, and nearly so from JSON. The compiler can then
//! only guess its class, and what it compiles for a guess must hold as well as what it has proved.

use super::Writer;
use super::features::Feature;
use super::types::{Role, Routine, Type, Variable};
use crate::draft::line;

impl Writer {
    /// The name of a function that gives its argument back as a foreign value.
    pub(super) fn route(&mut self) -> Option<&'static str> {
        self.pick(&self.features.routes())
    }

    /// The same value, made foreign so many times in a hundred if the program has a route.
    pub(super) fn perhaps_foreign(&mut self, percent: u32, value: String) -> String {
        match self.route().filter(|_| self.chance(percent)) {
            Some(route) => format!("{route}({value})"),
            None => value,
        }
    }

    pub(super) fn may_call(&self, routine: &Routine, result: Option<Type>) -> bool {
        routine.budget < self.place.budget && result.is_none_or(|ty| self.fits(routine.result, ty))
    }

    pub(super) fn call(&mut self, result: Option<Type>) -> Option<String> {
        let methods =
            self.classes.iter().enumerate().flat_map(|(class, outline)| {
                outline.methods.iter().map(move |&method| (Some(class), method))
            });
        let routines = methods
            .map(|(class, method)| (class, &self.methods[method]))
            .chain(self.functions.iter().map(|function| (None, function)))
            .filter(|(_, routine)| self.may_call(routine, result));
        let (class, routine) =
            self.pick(&routines.map(|(class, routine)| (class, routine.clone())).collect::<Vec<_>>())?;
        let Routine { name, params, leeway, is_recursive, .. } = routine;
        let start = match class {
            Some(class) => self.method_call(class, &name)?,
            None => self.value_call(name),
        };
        let depth = if is_recursive { format!("{}, ", self.random.u32(..5)) } else { String::new() };
        Some(format!("({start}{depth}{}))", self.arguments(&params, leeway)))
    }

    /// What goes before the arguments.
    fn method_call(&mut self, class: usize, name: &str) -> Option<String> {
        if self.features.has(Feature::BoundMethods) && self.chance(25) {
            let method = self.bound_method(class, name)?;
            return Some(self.value_call(format!("bound({method})")));
        }
        let receiver = self.receiver(class)?;
        if self.features.has(Feature::Host) && self.chance(20) {
            return Some(format!("hostSend({receiver}, \"{name}\", "));
        }
        let receiver = self.perhaps_foreign(15, receiver);
        Some(format!("{receiver}{}{name}(", self.one_of([".", ".", ".", ".", "?."])))
    }

    /// What goes before the arguments.
    fn value_call(&mut self, callee: String) -> String {
        match self.random.u32(..10) {
            0 if self.features.has(Feature::Call) => format!("{callee}.call("),
            1 | 2 if self.features.has(Feature::Host) => format!("hostCall({callee}, "),
            _ => self.perhaps_foreign(10, callee) + "(",
        }
    }

    /// Often it is bound to one of two boxes, which may share the method and not the layout.
    pub(super) fn bound_method(&mut self, class: usize, name: &str) -> Option<String> {
        let first = self.receiver(class)?;
        let owners: Vec<usize> = (0..self.classes.len())
            .filter(|&other| self.classes[other].methods.iter().any(|&at| self.methods[at].name == name))
            .collect();
        let other = self.pick(&owners).filter(|_| self.chance(60));
        Some(match other.and_then(|other| self.receiver(other)) {
            Some(second) => {
                let second = self.perhaps_foreign(70, second);
                format!("({} ? {first}.{name} : {second}.{name})", self.toss())
            }
            None => format!("{}.{name}", self.perhaps_foreign(20, first)),
        })
    }

    /// Moves an expression into the method of a box of its own. It has no other caller, so if the receiver is foreign,
    /// only the compiler's guess sees the types of its arguments.
    pub(super) fn service(&mut self, ty: Type) -> Option<String> {
        self.spend();
        let element = self.some_element();
        let first = match self.random.u32(..4) {
            0 => self.some_type(),
            1 => Type::Map(element),
            _ => Type::Array(element),
        };
        let mut types = vec![first];
        types.extend(self.chance(30).then(|| self.some_type()));
        let leeway = self.leeway(types.len());
        let globals =
            self.variables.iter().filter(|variable| variable.role == Role::Global).cloned().collect();
        let outer = std::mem::replace(&mut self.variables, globals);
        let method = self.within(
            |place| (*place, place.result) = (place.closed(), Some(ty)),
            |writer| {
                let params = writer.parameters(&types, leeway);
                let looks = writer.look_into_latest(types.len(), 90);
                format!("run({params}) {{\n{looks}return {}\n}}", writer.expression(ty))
            },
        );
        self.variables = outer;
        let name = self.fresh("Service");
        self.extras.push(line(format!("box {name} {{\n{method}\n}}")));
        let receiver = self.perhaps_foreign(85, format!("new {name}()"));
        Some(format!("{receiver}.run({})", self.arguments(&types, leeway)))
    }

    /// Has the library make something from some of the latest variables, and prints a part of that.
    pub(super) fn look_into_latest(&mut self, count: usize, percent: u32) -> String {
        let mut text = String::new();
        let latest = self.variables[self.variables.len() - count..].to_vec();
        for variable in latest {
            if self.chance(percent) {
                text.extend(self.look_into(&variable).map(|part| line(format!("print({part})"))));
            }
        }
        text
    }

    fn look_into(&mut self, variable: &Variable) -> Option<String> {
        let path = match variable.ty {
            Type::Array(_) => self.one_of([
                "copy()[0]",
                "slice(-2).last()",
                "concat([]).pop()",
                "filter(fn(x) { true })[0]",
                "map(fn(x) { x })[0]",
            ]),
            Type::Map(_) => self.one_of(["copy()[\"a\"]", "values()[0]", "keys()[0]", "entries()[0]"]),
            Type::Set => "values()[0]",
            Type::Text => "split(\"b\")[0]",
            Type::Object(class) if self.features.has(Feature::BoundMethods) => {
                let method = self.pick(&self.classes[class].methods.clone())?;
                let method =
                    Some(self.methods[method].clone()).filter(|method| self.may_call(method, None))?;
                let args = self.arguments(&method.params, method.leeway);
                return Some(format!("bound({}.{})({args})", variable.name, method.name));
            }
            _ => return None,
        };
        Some(format!("{}.{path}", variable.name))
    }
}
