//! The requests that look at a program that has stopped, or make it go on.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use nyash::kernel::Value as Held;
use nyash_debug::{Care, FrameId, Part, Reason, Resume, Step, Stop};
use serde_json::{Value, json};

use super::breakpoints::Debuggee;
use super::route::{List, Route};
use super::wire::{Reply, Request, Wire, as_u32};

pub const COMMANDS: [&str; 9] = [
    "continue",
    "next",
    "stepIn",
    "stepOut",
    "stackTrace",
    "scopes",
    "variables",
    "evaluate",
    "exceptionInfo",
];

/// An editor that asks for all the items of a larger collection gets them in groups.
const PAGE: usize = 100;
/// The most tasks, frames or items in one answer.
const MOST: usize = 1000;
/// In the debug console, it comes before an expression.
const HOLDERS: &str = ".holders";

/// What an id stands for.
#[derive(Clone)]
enum Node {
    Frame(FrameId),
    Locals(FrameId),
    Globals,
    /// With the expression that reads it.
    Value(Rc<Route>, Option<String>),
    Items(Rc<Route>, Option<String>, Range<usize>),
    Holders(Rc<Route>),
}

pub struct Inspection<'a> {
    stop: &'a Stop<'a>,
    debuggee: &'a Debuggee,
    latest_id: &'a AtomicU32,
    /// In order, since that is also the order in which computed values are finalised.
    nodes: BTreeMap<u32, Node>,
    pub resume: Option<Resume>,
}

impl<'a> Inspection<'a> {
    pub fn new(stop: &'a Stop<'a>, debuggee: &'a Debuggee, latest_id: &'a AtomicU32) -> Self {
        Self { stop, debuggee, latest_id, nodes: BTreeMap::new(), resume: None }
    }

    pub fn announce(&self, wire: &Wire) {
        let mut body = match &self.stop.reason {
            Reason::Entry => json!({ "reason": "entry" }),
            Reason::Step => json!({ "reason": "step" }),
            Reason::Pause => json!({ "reason": "pause" }),
            Reason::Asked => json!({ "reason": "breakpoint", "description": "Paused by env.debug.stop()" }),
            Reason::Breakpoints(ids) => json!({ "reason": "breakpoint", "hitBreakpointIds": ids }),
            Reason::BadCondition(id, message) => {
                wire.say(&format!("the breakpoint's condition has failed: {message}"));
                json!({ "reason": "breakpoint", "hitBreakpointIds": [id] })
            }
            Reason::Error { error, .. } => {
                json!({ "reason": "exception", "text": self.stop.viewer().summary(error) })
            }
        };
        (body["threadId"], body["allThreadsStopped"]) = (self.stop.task.into(), true.into());
        wire.event("stopped", body);
    }

    /// Nothing for a request that is answered in the same way without a stop.
    pub fn reply(&mut self, request: &Request) -> Option<Reply> {
        Some(match &*request.command {
            "continue" => {
                self.resume = Some(Resume::Continue);
                Ok(json!({ "allThreadsContinued": true }))
            }
            "next" => self.step(request, Step::Over),
            "stepIn" => self.step(request, Step::In),
            "stepOut" => self.step(request, Step::Out),
            "pause" => {
                self.debuggee.controls.pause().store(false, SeqCst);
                Ok(Value::Null)
            }
            "threads" => {
                let tasks = self.stop.tasks().into_iter().take(MOST);
                Ok(
                    json!({ "threads": tasks.map(|task| json!({ "id": task.id, "name": task.name })).collect::<Vec<_>>() }),
                )
            }
            "stackTrace" => self.stack_trace(request),
            "scopes" => self.scopes(request),
            "variables" => self.variables(request),
            "evaluate" => self.evaluate(request),
            "exceptionInfo" => self.exception(),
            _ => return None,
        })
    }

    fn add(&mut self, node: Node) -> u32 {
        let id = self.latest_id.fetch_add(1, SeqCst) % i32::MAX as u32 + 1;
        self.nodes.insert(id, node);
        id
    }

    fn frame(&self, id: u32) -> Result<FrameId, String> {
        match self.nodes.get(&id) {
            Some(&Node::Frame(frame)) => Ok(frame),
            _ => Err(format!("there is no frame {id} at this stop")),
        }
    }

    fn step(&mut self, request: &Request, step: Step) -> Reply {
        let task = request.required("threadId", as_u32)?;
        let frames = self.stop.frames(task).ok_or_else(|| format!("there is no task {task}"))?;
        self.resume = Some(Resume::Step(step, frames.first().map(|frame| frame.id)));
        Ok(Value::Null)
    }

    fn stack_trace(&mut self, request: &Request) -> Reply {
        let task = request.required("threadId", as_u32)?;
        let all = self.stop.frames(task).ok_or_else(|| format!("there is no task {task}"))?;
        let (start, count) = window(request, "startFrame", "levels")?;
        let frames = all.iter().skip(start).take(count.unwrap_or(MOST)).map(|frame| {
            self.debuggee
                .placed(frame.place, json!({ "id": self.add(Node::Frame(frame.id)), "name": frame.name }))
        });
        Ok(json!({ "stackFrames": frames.collect::<Vec<_>>(), "totalFrames": all.len() }))
    }

    fn scopes(&mut self, request: &Request) -> Reply {
        let locals = self.add(Node::Locals(self.frame(request.required("frameId", as_u32)?)?));
        let mut scopes = vec![
            json!({ "name": "Locals", "presentationHint": "locals", "variablesReference": locals, "expensive": false }),
        ];
        if !self.stop.globals().is_empty() {
            scopes.push(json!({ "name": "Globals", "variablesReference": self.add(Node::Globals), "expensive": false }));
        }
        Ok(json!({ "scopes": scopes }))
    }

    fn variables(&mut self, request: &Request) -> Reply {
        let (id, viewer) = (request.required("variablesReference", as_u32)?, self.stop.viewer());
        let (filter, (start, count)) =
            (request.optional("filter", Value::as_str)?, window(request, "start", "count")?);
        let unknown = || format!("there are no variables {id} at this stop");
        let (mut named, collection) = match self.nodes.get(&id).ok_or_else(unknown)?.clone() {
            Node::Frame(_) => return Err(unknown()),
            Node::Locals(frame) => {
                (self.parts(&List::Locals(frame), 0, self.stop.locals(frame), Some("")), None)
            }
            Node::Globals => (self.parts(&List::Globals, 0, self.stop.globals(), Some("")), None),
            Node::Holders(route) => {
                let line = |(number, line)| json!({ "name": format!("{number}"), "value": line, "variablesReference": 0 });
                ((1..).zip(self.stop.holders(&route.value(self.stop)?)).map(line).collect(), None)
            }
            Node::Items(route, path, positions) => (Vec::new(), Some((route, path, positions))),
            Node::Value(route, path) => {
                let value = route.value(self.stop)?;
                let mut fields =
                    self.parts(&List::Fields(route.clone()), 0, viewer.fields(&value), path.as_deref());
                if viewer.is_declared(&value) {
                    let (holders, hint) =
                        (self.add(Node::Holders(route.clone())), json!({ "kind": "virtual" }));
                    fields.push(json!({ "name": "(held by)", "value": "", "variablesReference": holders, "presentationHint": hint }));
                }
                (fields, viewer.length(&value).map(|length| (route, path, 0..length)))
            }
        };
        let variables = match collection.filter(|_| filter != Some("named")) {
            Some((route, path, all)) => {
                let start = all.end.min(all.start + start);
                match count {
                    Some(count) => self.page(&route, path, start..all.end.min(start + count))?,
                    None => self.items(&route, path, start..all.end)?,
                }
            }
            None if filter == Some("indexed") => Vec::new(),
            None => named.drain(..).skip(start).take(count.unwrap_or(usize::MAX)).collect(),
        };
        Ok(json!({ "variables": variables }))
    }

    fn page(
        &mut self,
        route: &Rc<Route>,
        path: Option<String>,
        positions: Range<usize>,
    ) -> Result<Vec<Value>, String> {
        let items = self.stop.viewer().items(&route.value(self.stop)?, positions.clone());
        Ok(self.parts(&List::Items(route.clone()), positions.start, items, path.as_deref()))
    }

    fn items(
        &mut self,
        route: &Rc<Route>,
        path: Option<String>,
        positions: Range<usize>,
    ) -> Result<Vec<Value>, String> {
        if positions.len() <= PAGE {
            return self.page(route, path, positions);
        }
        let size = PAGE.pow((positions.len() - 1).ilog(PAGE));
        let groups = positions.clone().step_by(size).map(|start| {
            let end = positions.end.min(start + size);
            let id = self.add(Node::Items(route.clone(), path.clone(), start..end));
            json!({ "name": format!("[{start}..{end}]"), "value": "", "variablesReference": id })
        });
        Ok(groups.collect())
    }

    /// Those of that list, from that position on.
    fn parts(&mut self, list: &List, start: usize, parts: Vec<Part>, holder: Option<&str>) -> Vec<Value> {
        let variable = |(position, Part { name, access, value })| {
            let route = Route::Part(list.clone(), position, name.clone());
            let path = holder.zip(access).map(|(holder, access)| format!("{holder}{access}"));
            let mut variable = self.shown(&value, route, "value", path.clone());
            variable["name"] = name.into();
            path.into_iter().for_each(|path| variable["evaluateName"] = path.into());
            variable
        };
        (start..).zip(parts).map(variable).collect()
    }

    /// The summary goes under that key.
    fn shown(&mut self, value: &Held, route: Route, key: &str, path: Option<String>) -> Value {
        let viewer = self.stop.viewer();
        let mut shown =
            json!({ key: viewer.summary(value), "type": viewer.type_name(value), "variablesReference": 0 });
        let length = viewer.length(value);
        length.inspect(|&length| shown["indexedVariables"] = length.min(i32::MAX as usize).into());
        if length > Some(0) || viewer.is_declared(value) || !viewer.fields(value).is_empty() {
            shown["variablesReference"] = self.add(Node::Value(Rc::new(route), path)).into();
        }
        shown
    }

    fn evaluate(&mut self, request: &Request) -> Reply {
        let text = request.required("expression", Value::as_str)?.trim();
        let frame = request.optional("frameId", as_u32)?.map(|id| self.frame(id)).transpose()?;
        let is_hover = request.optional("context", Value::as_str)? == Some("hover");
        let care = if is_hover { Care::OnlyLooks } else { Care::MayRunCode };
        if let Some(text) = text.strip_prefix(HOLDERS) {
            let holders = self.stop.holders(&self.stop.evaluate(frame, text, care)?);
            return Ok(json!({ "result": holders.join("\n"), "variablesReference": 0 }));
        }
        let (value, route) = match self.stop.evaluate(frame, text, Care::OnlyLooks) {
            Ok(value) => (value, Route::Read(frame, text.into())),
            Err(_) => {
                self.stop.evaluate(frame, text, care).map(|value| (value.clone(), Route::Computed(value)))?
            }
        };
        let is_path = text.chars().all(|c| c.is_alphanumeric() || "_.[]".contains(c));
        Ok(self.shown(&value, route, "result", Some(if is_path { text.into() } else { format!("({text})") })))
    }

    fn exception(&self) -> Reply {
        let Reason::Error { error, is_caught, .. } = &self.stop.reason else {
            return Err("the program has not stopped at an error".into());
        };
        let (viewer, text) = (self.stop.viewer(), |text: Held| text.as_str().unwrap_or_default().to_owned());
        let (kind, message) = match error.as_error() {
            Some((kind, message)) => (text(kind), text(message)),
            None => (viewer.type_name(error).into(), viewer.summary(error)),
        };
        Ok(
            json!({ "exceptionId": kind, "description": message, "breakMode": if *is_caught { "always" } else { "unhandled" } }),
        )
    }
}

/// Where a part of a list starts, and how long it is unless all the rest is wanted.
fn window(request: &Request, start: &str, count: &str) -> Result<(usize, Option<usize>), String> {
    let count =
        request.optional(count, as_u32)?.filter(|&count| count > 0).map(|count| MOST.min(count as usize));
    Ok((request.optional(start, as_u32)?.unwrap_or(0) as usize, count))
}
