//! Scenes with code of their own, which would go wrong if a proof outlived what the host has done.
//!
//! A *probe* is a loop that reads one place on both sides of a tick, and uses what it finds in a way that suits only one
//! type. It never feeds a result back, so the host may put anything there.

use serde_json::json;

use super::Writer;
use super::features::Feature;
use super::hosting::{Scene, keep, send, set};
use crate::draft::line;
use crate::script::Action;

/// A value as the program writes it and as the host makes it.
#[derive(Clone)]
struct Sample {
    source: String,
    made: Action,
    form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Number,
    Text,
    Holder,
    Array,
    Map,
    Closure,
}

const CONTAINERS: [Form; 4] = [Form::Holder, Form::Array, Form::Map, Form::Closure];

/// Where a probe finds its value.
struct Spot {
    /// In the probe, whose parameter is `x`.
    source: String,
    argument: Action,
    way: Way,
}

/// How the host reaches a spot.
enum Way {
    Argument,
    Global(String),
    Answer,
    Inside(Action, Form),
}

impl Writer {
    pub(super) fn probe(&mut self) -> Scene {
        let sample = self.sample();
        let mut setup = Vec::new();
        let spot = self.spot(&sample, &mut setup);
        let (name, body) = (self.fresh("probe"), self.probe_body(&spot.source, sample.form));
        let held = Action::Kept(name.clone());
        let style = self.random.u32(..4);
        self.extras.push(line(match style {
            0 => {
                setup.push(keep(&name, Action::New(format!("Box_{name}"), Vec::new())));
                format!("box Box_{name} {{\nrun(x) {body}\n}}")
            }
            1 => {
                setup.push(keep(&name, Action::Call(name.clone(), Vec::new())));
                format!("function {name}() {{\nreturn fn(x) {body}\n}}")
            }
            _ => {
                setup.extend((style == 2).then(|| keep(&name, Action::Function(name.clone(), 1))));
                format!("function {name}(x) {body}")
            }
        }));
        let call = |argument| match style {
            0 => send(&held, "run", vec![argument]),
            1 | 2 => Action::CallValue(held.clone().into(), vec![argument]),
            _ => Action::Call(name.clone(), vec![argument]),
        };
        let mut surprises = Vec::new();
        for _ in 0..self.random.u32(1..4) {
            let stranger = self.stranger(sample.form);
            let inner = self.reach(&spot).filter(|_| CONTAINERS.contains(&sample.form) && self.chance(40));
            surprises.push(match (&spot.way, inner) {
                (_, Some(inner)) => self.change(&inner, sample.form, stranger),
                (Way::Argument, _) => call(stranger),
                (Way::Global(name), _) => Action::SetGlobal(name.clone(), stranger.into()),
                (Way::Answer, _) => Action::Answer(stranger.into()),
                (Way::Inside(Action::Kept(name), _), _) if self.chance(15) => keep(name, stranger),
                (Way::Inside(container, form), _) => self.change(container, *form, stranger),
            });
        }
        Scene { setup, hot: call(spot.argument), surprises }
    }

    fn probe_body(&mut self, spot: &str, form: Form) -> String {
        let (earlier, again) = (self.use_of("earlier", form), self.use_of(spot, form));
        let mut pass = line(format!("local earlier = {spot}")) + &self.perhaps_tick(100);
        pass += &line(format!("last = {earlier}"));
        pass += &line(format!("print(last, {again})"));
        if self.chance(60) {
            pass = line(format!("try {{\n{pass}}} catch (e) {{ print(e) }}"));
        }
        let passes = self.one_of([1, 3, 8]);
        format!("{{\nlocal last = null\nfor i in 0..{passes} {{\n{pass}}}\nreturn last\n}}")
    }

    fn use_of(&mut self, value: &str, form: Form) -> String {
        match form {
            _ if self.chance(10) => format!("{value}.typeName()"),
            Form::Number => format!("{value} {}", self.one_of(["+ 1", "* 2", "< 2", "== 3"])),
            Form::Text => format!("{value}{}", self.one_of([".length()", " + 1"])),
            _ => self.content_of(value, form) + " + 1",
        }
    }

    fn content_of(&mut self, container: &str, form: Form) -> String {
        let access = match form {
            Form::Holder => self.one_of([".held", ".get()"]),
            Form::Array => self.one_of(["[0]", ".last()", ".map(fn(item) { item }).last()"]),
            Form::Map => self.one_of([".k", "[\"k\"]"]),
            _ => "(null)",
        };
        format!("{container}{access}")
    }

    fn spot(&mut self, sample: &Sample, setup: &mut Vec<Action>) -> Spot {
        let name = self.fresh("Spot");
        let unused = Action::Data(json!(0));
        match self.random.u32(..10) {
            0 => {
                setup.push(keep(&name, sample.made.clone()));
                let argument = if self.chance(50) { sample.made.clone() } else { Action::Kept(name) };
                Spot { source: "x".into(), argument, way: Way::Argument }
            }
            1 | 2 => {
                self.extras.push(line(format!("global {name} = {}", sample.source)));
                Spot { source: name.clone(), argument: unused, way: Way::Global(name) }
            }
            3 => {
                self.extras.push(line(format!("static box {name} {{ held = {} }}", sample.source)));
                let way = Way::Inside(Action::New(name.clone(), Vec::new()), Form::Holder);
                Spot { source: format!("{name}.held"), argument: unused, way }
            }
            4 => {
                setup.push(Action::Answer(sample.made.clone().into()));
                let source = match sample.made {
                    Action::Data(ref data) if data.is_i64() && self.chance(50) => "hostInteger()",
                    Action::Data(_) if self.chance(60) => "hostData()",
                    _ => "hostValue()",
                };
                Spot { source: source.into(), argument: unused, way: Way::Answer }
            }
            5 | 6 => {
                let form = self.one_of(CONTAINERS);
                let container = self.wrap(sample, form);
                self.extras.push(line(format!("global {name} = {}", container.source)));
                let source = self.content_of(&name, form);
                Spot { source, argument: unused, way: Way::Inside(Action::Global(name), form) }
            }
            _ => {
                let form = self.one_of(CONTAINERS);
                let container = self.wrap(sample, form);
                setup.push(keep(&name, container.made));
                let kept = Action::Kept(name);
                Spot {
                    source: self.content_of("x", form),
                    argument: kept.clone(),
                    way: Way::Inside(kept, form),
                }
            }
        }
    }

    /// How the host gets the value that is at a spot.
    fn reach(&mut self, spot: &Spot) -> Option<Action> {
        Some(match &spot.way {
            Way::Argument => spot.argument.clone(),
            Way::Global(name) => Action::Global(name.clone()),
            Way::Answer => return None,
            Way::Inside(container, Form::Holder) => Action::Get(container.clone().into(), "held".into()),
            Way::Inside(container, Form::Map) => Action::Get(container.clone().into(), "k".into()),
            Way::Inside(container, Form::Array) => send(container, "last", Vec::new()),
            Way::Inside(container, _) => {
                Action::CallValue(container.clone().into(), vec![Action::Data(json!(null))])
            }
        })
    }

    /// Puts the value into a container, or takes away what is there.
    fn change(&mut self, container: &Action, form: Form, value: Action) -> Action {
        match (form, self.random.u32(..5)) {
            (Form::Holder, 0) => send(container, "fini", Vec::new()),
            (Form::Holder, 1) => send(container, "swap", vec![value]),
            (Form::Holder, _) => set(container, "held", value),
            (Form::Array | Form::Map, 0) => send(container, "clear", Vec::new()),
            (Form::Array, 1 | 2) => send(container, "set", vec![Action::Data(json!(0)), value]),
            (Form::Array, _) => send(container, "push", vec![value]),
            (Form::Map, 1) => set(container, "other", value),
            (Form::Map, _) => set(container, "k", value),
            _ => Action::CallValue(container.clone().into(), vec![value]),
        }
    }

    fn scalar(&mut self) -> Sample {
        let (data, form) = match self.random.u32(..5) {
            0 => (json!("ab"), Form::Text),
            1 => (json!(0.5), Form::Number),
            _ => (json!(3), Form::Number),
        };
        Sample { source: data.to_string(), made: Action::Data(data), form }
    }

    fn sample(&mut self) -> Sample {
        let scalar = self.scalar();
        let form = self.one_of(CONTAINERS);
        if self.chance(50) { scalar } else { self.wrap(&scalar, form) }
    }

    /// Often it can be used as a value of that form is, so that a false proof gives a wrong answer and no error.
    fn stranger(&mut self, form: Form) -> Action {
        let scalar = self.scalar();
        match self.random.u32(..10) {
            0 => Action::Data(self.pick(&[json!(null), json!(true)]).into()),
            1 => Action::New(self.one_of(["HostSentry", "SetBox"]).into(), Vec::new()),
            2 | 3 if form == Form::Holder => Action::New("Both".into(), vec![scalar.made]),
            2..6 if CONTAINERS.contains(&form) => self.wrap(&scalar, form).made,
            2..6 => scalar.made,
            _ => self.sample().made,
        }
    }

    /// The container is made by the host, or by a function that it calls.
    fn wrap(&mut self, content: &Sample, form: Form) -> Sample {
        let holder =
            if self.features.has(Feature::Finalisers) && self.chance(50) { "Noisy" } else { "Holder" };
        let around = |content: &str| match form {
            Form::Holder => format!("new {holder}({content})"),
            Form::Array => format!("[{content}]"),
            Form::Map => format!("({{k: {content}}})"),
            _ => format!("variable({content})"),
        };
        let made = match (form, &content.made) {
            (Form::Holder, made) if self.chance(50) => Action::New(holder.into(), vec![made.clone()]),
            (Form::Array, Action::Data(data)) if self.chance(50) => Action::Data(json!([data])),
            (Form::Map, Action::Data(data)) if self.chance(50) => Action::Data(json!({"k": data})),
            _ => {
                let name = self.fresh("make");
                self.extras.push(line(format!("function {name}() {{ return {} }}", around(&content.source))));
                Action::Call(name, Vec::new())
            }
        };
        Sample { source: around(&content.source), made, form }
    }
}
