//! Writes the [script](crate::script) of a host that drives the program.
//!
//! A script is a few *scenes*. Each makes some code hot with values of one type, springs *surprises* on it, and runs it
//! again. A surprise comes between two calls or at a tick in the middle of one, and often to only one of two sessions.
//! The scenes here use the program's own functions, boxes and globals; [`super::probes`] writes code to be surprised.

use serde_json::json;

use super::features::Feature;
use super::types::{Role, Routine, Type};
use super::{LAMBDA, Writer};
use crate::draft::line;
use crate::script::{Action, Step, When};

/// Enough calls for code to be compiled at any threshold of [`crate::Engine::for_seed`].
const WARMING_CALLS: u32 = 7;

pub(super) struct Scene {
    pub setup: Vec<Action>,
    pub hot: Action,
    pub surprises: Vec<Action>,
}

pub(super) fn keep(name: &str, value: Action) -> Action {
    Action::Keep(name.to_owned(), value.into())
}

pub(super) fn send(receiver: &Action, name: &str, args: Vec<Action>) -> Action {
    Action::Send(receiver.clone().into(), name.to_owned(), args)
}

pub(super) fn set(holder: &Action, name: &str, value: Action) -> Action {
    Action::Set(holder.clone().into(), name.to_owned(), value.into())
}

impl Writer {
    pub(super) fn script(&mut self) -> String {
        let everyone: Vec<usize> = (0..self.one_of([1, 1, 2])).collect();
        let mut steps = Vec::new();
        for _ in 0..self.one_of([1, 2, 2, 3]) {
            let own = match self.random.u32(..10) {
                0..4 => self.own_scene(),
                4..7 if self.features.has(Feature::Generators) => Some(self.iterator_scene()),
                _ => None,
            };
            let Scene { setup, hot, surprises } = own.unwrap_or_else(|| self.probe());
            let now = |times, action| Step(everyone.clone(), When::Now(times), action);
            steps.extend(setup.into_iter().map(|action| now(1, action)));
            steps.push(now(self.one_of([1, WARMING_CALLS, WARMING_CALLS]), hot.clone()));
            for surprise in surprises {
                let session = self.random.usize(..everyone.len());
                let when = if self.chance(50) { When::Now(1) } else { When::AtTick(self.random.u32(..6)) };
                steps.push(Step(vec![session], when, surprise));
                if self.features.has(Feature::Tasks) && self.chance(60) {
                    steps.push(now(self.one_of([1, 3]), Action::Poll));
                }
                steps.push(now(2, hot.clone()));
            }
        }
        // The top level and `main` run as the first step begins, and they tick too.
        if let Some(early) = self.change_global().filter(|_| self.chance(40)) {
            steps.insert(0, Step(vec![0], When::AtTick(self.random.u32(..20)), early));
        }
        steps.iter().map(|step| line(step.to_comment())).collect()
    }

    /// A statement in which the host's code runs, so many times in a hundred if a host drives the program.
    pub(super) fn perhaps_tick(&mut self, percent: u32) -> String {
        if !self.features.has(Feature::Driven) || !self.chance(percent) {
            return String::new();
        }
        line(self.one_of([
            "hostTick()",
            "hostTick()",
            "new HostSentry()",
            "new HostSentry().tick()",
            "new Watchman()",
            "new Watchman().tick()",
        ]))
    }

    fn own_scene(&mut self) -> Option<Scene> {
        let class = self.some_class().filter(|_| self.chance(60));
        let routine = match class {
            Some(class) => self.pick(&self.classes[class].methods.clone()).map(|at| self.methods[at].clone()),
            None => self.pick(&self.functions.clone()),
        };
        let Routine { name, params, leeway, is_recursive, .. } = routine?;
        let params = self.passed(&params, leeway);
        let mut setup = Vec::new();
        let receiver = class.map(|class| self.kept_value(Type::Object(class), &mut setup));
        let args: Vec<Action> = params.iter().map(|&ty| self.kept_value(ty, &mut setup)).collect();
        let call = |mut args: Vec<Action>| {
            args.splice(..0, is_recursive.then(|| Action::Data(json!(2))));
            match &receiver {
                Some(receiver) => send(receiver, &name, args),
                None => Action::Call(name.clone(), args),
            }
        };
        let mut held: Vec<(Action, Type)> = args.iter().cloned().zip(params.iter().copied()).collect();
        held.extend(receiver.clone().zip(class.map(Type::Object)));
        let mut surprises = Vec::new();
        for _ in 0..self.random.u32(1..4) {
            surprises.extend(match self.random.u32(..5) {
                0 => self.change_global(),
                1 | 2 => self.pick(&held).and_then(|(value, ty)| self.change_held(&value, ty)),
                _ => self.random.choice(0..args.len()).map(|position| {
                    let mut args = args.clone();
                    args[position] = self.stranger_to(params[position]);
                    call(args)
                }),
            });
        }
        Some(Scene { setup, hot: call(args), surprises })
    }

    /// The host resumes an iterator, perhaps while it runs, and finalises or replaces it.
    fn iterator_scene(&mut self) -> Scene {
        let (name, ty) = (self.fresh("kept"), Type::Iterator(self.some_element()));
        let (start, held) = (keep(&name, self.maker(ty, 16, 4)), Action::Kept(name));
        let mut surprises = Vec::new();
        for _ in 0..self.random.u32(1..4) {
            surprises.extend(match self.random.u32(..4) {
                0 => self.change_global(),
                1 => self.change_held(&held, ty),
                _ => Some(start.clone()),
            });
        }
        Scene { setup: vec![start], hot: send(&held, "next", Vec::new()), surprises }
    }

    /// A value of that type for the host to pass many times.
    fn kept_value(&mut self, ty: Type, setup: &mut Vec<Action>) -> Action {
        let made = self.value_of(ty);
        if matches!(made, Action::Data(_)) {
            return made;
        }
        let name = self.fresh("kept");
        setup.push(keep(&name, made));
        Action::Kept(name)
    }

    fn value_of(&mut self, ty: Type) -> Action {
        match ty {
            Type::Integer => Action::Data(json!(self.random.i64(-2..9))),
            Type::Float => Action::Data(json!(1.5)),
            Type::Bool => Action::Data(json!(self.random.bool())),
            Type::Text => Action::Data(json!("ab")),
            Type::Object(class)
                if self.chance(50) && self.classes[class].birth.iter().all(|ty| ty.is_scalar()) =>
            {
                let args = self.classes[class].birth.clone().into_iter().map(|ty| self.value_of(ty));
                Action::New(format!("C{class}"), args.collect())
            }
            _ => self.maker(ty, LAMBDA + 1, 1),
        }
    }

    /// The call of a new function that gives such a value.
    fn maker(&mut self, ty: Type, budget: u32, fuel: u32) -> Action {
        let name = self.fresh("make");
        let value = self.body(budget, fuel, None, |writer| writer.expression(ty));
        self.extras.push(line(format!("function {name}() {{ return {value} }}")));
        Action::Call(name, Vec::new())
    }

    /// A value that is probably not of that type. It brings in no text, which arithmetic could double without end.
    fn stranger_to(&mut self, ty: Type) -> Action {
        match self.random.u32(..8) {
            0 | 1 if let Some(class) = self.some_class() => self.value_of(Type::Object(class)),
            2 => self.value_of(Type::Function),
            3 => Action::Data(json!([1, 2.5, null])),
            4 if !matches!(ty, Type::Array(_) | Type::Set | Type::Buffer) => Action::Data(json!({"a": 2.5})),
            _ => {
                Action::Data(self.pick(&[json!(null), json!(true), json!(7), json!(2.5), json!(2.5)]).into())
            }
        }
    }

    fn change_global(&mut self) -> Option<Action> {
        let global = self.variable(|_, variable| variable.role == Role::Global)?;
        let value = self.stranger_to(global.ty);
        Some(match global.name.split_once('.') {
            Some((owner, field)) => set(&Action::New(owner.to_owned(), Vec::new()), field, value),
            None => Action::SetGlobal(global.name, value.into()),
        })
    }

    fn change_held(&mut self, held: &Action, ty: Type) -> Option<Action> {
        Some(match ty {
            Type::Object(_) if self.chance(20) => send(held, "fini", Vec::new()),
            Type::Object(_) if self.chance(15) => Action::Display(held.clone().into()),
            Type::Object(class) => {
                let field = self.pick(&self.classes[class].fields.clone())?;
                let field = self.fields[field].clone();
                match field.is_property {
                    true => Action::Get(held.clone().into(), field.name),
                    false => set(held, &field.name, self.stranger_to(field.ty)),
                }
            }
            Type::Iterator(_) => send(held, self.one_of(["next", "fini", "count"]), Vec::new()),
            Type::Array(element) => send(held, "push", vec![self.stranger_to(element.ty())]),
            Type::Map(element) => set(held, self.one_of(["a", "b", "z"]), self.stranger_to(element.ty())),
            _ => return None,
        })
    }
}
