//! A program that has stopped, as a front end sees it.

use std::sync::atomic::Ordering::SeqCst;

use foldhash::HashSet;
use nyash_kernel::{Failure, Raised, Session, Value};
use nyash_model::hir::{Constant, Function};
use nyash_model::{Program, Span, Static};

use crate::evaluate::{Expression, Scope};
use crate::holders::{self, Root};
use crate::stacks::Stack;
use crate::values::variable;
use crate::{Care, Debugger, MAIN_TASK, Part, Reason, TaskId, Viewer};

pub struct Stop<'a> {
    pub(crate) debugger: &'a Debugger,
    pub(crate) session: &'a Session,
    /// The one whose turn it is.
    pub task: TaskId,
    pub reason: Reason,
}

pub struct Task {
    pub id: TaskId,
    pub name: String,
}

/// It is good until the program goes on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FrameId {
    pub(crate) task: TaskId,
    pub(crate) depth: usize,
}

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub id: FrameId,
    pub name: &'a str,
    pub place: Span,
}

impl<'a> Stop<'a> {
    pub fn program(&self) -> &'a Program {
        self.session.program()
    }

    pub fn viewer(&self) -> Viewer<'a> {
        Viewer { session: self.session }
    }

    /// What the program has printed comes before what the debugger says. If that fails, so will the program's next write.
    pub(crate) fn flush(&self) {
        _ = self.session.host().flush();
    }

    /// The one that has stopped comes first.
    pub fn tasks(&self) -> Vec<Task> {
        let mut stacks = self.debugger.stacks.borrow_mut();
        // An expression may have started another since.
        stacks.running(self.session);
        stacks.all().into_iter().map(|stack| Task { id: stack.task, name: self.name_of(stack) }).collect()
    }

    fn name_of(&self, stack: &Stack) -> String {
        // The lambda of a `nowait` has no statement.
        let telling = stack.calls.iter().find(|call| call.mark.is_some()).or(stack.calls.first());
        match telling {
            _ if stack.task == MAIN_TASK => "main".into(),
            Some(call) => format!("task {}: {}", stack.task, self.program()[call.function].name),
            None => format!("task {}", stack.task),
        }
    }

    /// Innermost first, or nothing if there is no such task.
    pub fn frames(&self, task: TaskId) -> Option<Vec<Frame<'a>>> {
        let (program, stacks) = (self.program(), self.debugger.stacks.borrow());
        let stack = stacks.of(task)?;
        let calls = stack.calls.iter().enumerate().rev().filter(|&(depth, call)| {
            call.function != program.start || call.mark.is_some() || !stack.variables(depth).is_empty()
        });
        let frames = calls.map(|(depth, call)| {
            let function = &program[call.function];
            let place = call.mark.map_or(function.span, |mark| program[mark].span);
            Frame { id: FrameId { task, depth }, name: &function.name, place }
        });
        let mut frames: Vec<_> = frames.collect();
        if let (&Reason::Error { place, .. }, Some(innermost)) = (&self.reason, frames.first_mut())
            && task == self.task
        {
            innermost.place = place;
        }
        Some(frames)
    }

    fn with_stack<R>(&self, frame: FrameId, work: impl FnOnce(&Stack, &'a Function) -> R) -> R {
        let stacks = self.debugger.stacks.borrow();
        let stack = stacks.of(frame.task).expect("no task ends during a stop");
        work(stack, &self.program()[stack.calls[frame.depth].function])
    }

    /// `me`, the parameters, the variables that are in sight, and then what a lambda has captured.
    pub fn locals(&self, frame: FrameId) -> Vec<Part> {
        let program = self.program();
        let (own, captured) = self.with_stack(frame, |stack, function| {
            let here = stack.calls[frame.depth].mark.map(|mark| program[mark].span);
            let captured = self.viewer().captures(function, &stack.closure(frame.depth));
            let mut own: Vec<Part> = Vec::new();
            for (id, value) in stack.variables(frame.depth) {
                let (local, value) = (&function.locals[id.0 as usize], variable(value));
                let name = &program[local.name];
                let hides_another = || {
                    own.iter().chain(&captured).any(|part| part.name == name)
                        || !program.declarations_named(local.name).is_empty()
                };
                // One that follows a handler exists, as null, before its declaration. The handler does not see it, even later.
                let is_out_of_sight = here.is_some_and(|here| {
                    local.span.start > here.start && value.is_null()
                        || local.span.start >= here.end && hides_another()
                });
                if !is_out_of_sight {
                    own.push(Part::variable(name, value));
                }
            }
            (own, captured)
        });
        let mut seen = HashSet::default();
        let mut parts: Vec<_> = own.into_iter().rev().filter(|part| seen.insert(part.name.clone())).collect();
        parts.reverse();
        parts.extend(captured.into_iter().filter(|part| !seen.contains(&part.name)));
        parts.retain(|part| part.name != "_" && part.access.is_some());
        parts
    }

    /// The globals and the static boxes of all files.
    pub fn globals(&self) -> Vec<Part> {
        let (session, program) = (self.session, self.program());
        let parts = program.statics.iter().filter_map(|&held| match held {
            Static::Global(id) => Some(Part::variable(&program[program[id].name], session.global(id))),
            Static::Fields(id) if program[id].fields.is_empty() => None,
            Static::Fields(id) => {
                Some(Part::variable(&program[id].name, session.constant(Constant::StaticBox(id))))
            }
        });
        parts.collect()
    }

    /// Without a frame, names mean what they do at the top of the first file.
    pub fn evaluate(&self, frame: Option<FrameId>, text: &str, care: Care) -> Result<Value, String> {
        let expression = Expression::parse(text)?;
        let result = self.in_scope(frame, care, |scope| scope.value(&expression.tree));
        if care == Care::MayRunCode {
            self.debugger.controls.pause().store(false, SeqCst);
            self.flush();
        }
        result
    }

    /// In the innermost frame.
    pub(crate) fn holds(&self, condition: &Expression) -> Result<bool, String> {
        let depth = self.debugger.stacks.borrow_mut().running(self.session).calls.len().checked_sub(1);
        let frame = depth.map(|depth| FrameId { task: self.task, depth });
        self.in_scope(frame, Care::MayRunCode, |scope| self.session.truth(&scope.value(&condition.tree)?))
    }

    fn in_scope<R>(
        &self,
        frame: Option<FrameId>,
        care: Care,
        work: impl FnOnce(&Scope) -> Result<R, Raised>,
    ) -> Result<R, String> {
        let start = &self.program()[self.program().start];
        let scope = Scope {
            session: self.session,
            function: frame.map_or(start, |frame| self.with_stack(frame, |_, function| function)),
            locals: &|| frame.map(|frame| self.locals(frame)).unwrap_or_default(),
            care,
        };
        self.session.aside(|| work(&scope)).map_err(explain)
    }

    /// A line for each reference to a box, with the shortest chain of variables and fields that leads there. The shortest comes first.
    pub fn holders(&self, value: &Value) -> Vec<String> {
        let (program, mut roots) = (self.program(), Vec::new());
        for stack in self.debugger.stacks.borrow().all() {
            let task =
                if stack.task == self.task { String::new() } else { format!(" in {}", self.name_of(stack)) };
            for (depth, call) in stack.calls.iter().enumerate().rev() {
                let function = &program[call.function];
                let variables = stack.variables(depth).into_iter().map(|(id, value)| {
                    Part::variable(&program[function.locals[id.0 as usize].name], variable(value))
                });
                // A generator works on copies of its parameters.
                let mut parts: Vec<_> = variables.collect();
                let mut captured = self.viewer().captures(function, &stack.closure(depth));
                captured.retain(|copy| {
                    !parts
                        .iter()
                        .any(|own| own.name == copy.name && own.value.identity() == copy.value.identity())
                });
                parts.extend(captured);
                let root = |part| Root { part, home: format!("a variable of {}{task}", function.name) };
                roots.extend(parts.into_iter().filter(|part| part.value.identity().is_some()).map(root));
            }
        }
        roots.extend(self.globals().into_iter().map(|part| Root { part, home: "a global".into() }));
        holders::search(self.viewer(), roots, value)
    }
}

fn explain(failure: Failure) -> String {
    match failure {
        Failure::Error { kind, message, .. } => format!("{kind}: {message}"),
        Failure::Exit(status) => format!("the program will exit with status {status} when it goes on"),
        Failure::Halted(halt, _) => halt.to_string(),
    }
}
