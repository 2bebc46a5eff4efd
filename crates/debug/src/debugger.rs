//! Decides when to stop.
//!
//! A step belongs to one call. It ends at that call's next line or, if the call returns first, in the middle of its caller's statement. If
//! an error leaves the call, or the caller has no statement to show, the step passes to the caller. Past the end of a task, it ends at the
//! next statement of any.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use nyash_kernel::{ErrorKind, Extent, Observer, Raised, Session, Value};
use nyash_model::hir::{Expr, ExprKind, LocalId, Statement};
use nyash_model::{FunctionId, MarkId, Program, Span};

use crate::stacks::{Call, Stacks};
use crate::{Controls, Errors, FrameId, Stop};

pub trait FrontEnd {
    /// No value may be kept once this returns.
    fn stopped(&self, stop: &Stop) -> Resume;
}

pub enum Reason {
    Entry,
    Step,
    Pause,
    /// `env.debug.stop()`
    Asked,
    Breakpoints(Vec<u32>),
    /// That breakpoint's condition has failed in that way.
    BadCondition(u32, String),
    Error {
        error: Value,
        place: Span,
        is_caught: bool,
    },
}

#[derive(Clone, Copy)]
pub enum Resume {
    Continue,
    /// From that call. Without one, it ends at the next statement of any.
    Step(Step, Option<FrameId>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// To the next line that runs, in any call.
    In,
    Over,
    Out,
}

#[derive(Clone, Copy)]
enum Goal {
    None,
    Entry,
    AnyStatement,
    Step(Step, Call),
}

pub struct Debugger {
    pub(crate) controls: Arc<Controls>,
    pub(crate) stacks: RefCell<Stacks>,
    front_end: Rc<dyn FrontEnd>,
    goal: Cell<Goal>,
    /// Any code that runs now does so for one of the user's expressions.
    is_inside: Cell<bool>,
    entry_point: Option<FunctionId>,
}

impl Debugger {
    pub fn new(controls: Arc<Controls>, front_end: Rc<dyn FrontEnd>, stops_at_entry: bool) -> Self {
        Self {
            entry_point: entry_point(controls.program()),
            controls,
            stacks: RefCell::default(),
            front_end,
            goal: Cell::new(if stops_at_entry { Goal::Entry } else { Goal::None }),
            is_inside: Cell::new(false),
        }
    }

    fn may_stop(&self, session: &Session) -> bool {
        !self.is_inside.get() && !self.controls.is_detached() && session.signal().is_none()
    }

    fn inside<R>(&self, session: &Session, reason: Reason, work: impl FnOnce(&Stop) -> R) -> R {
        let task = self.stacks.borrow_mut().running(session).task;
        self.is_inside.set(true);
        let result = work(&Stop { debugger: self, session, task, reason });
        self.is_inside.set(false);
        result
    }

    #[cold]
    fn stop_for(&self, session: &Session, reason: Reason) {
        self.controls.pause().store(false, SeqCst);
        let resume = self.inside(session, reason, |stop| {
            stop.flush();
            self.front_end.stopped(stop)
        });
        self.goal.set(match resume {
            Resume::Continue => Goal::None,
            Resume::Step(step, frame) => {
                let call =
                    frame.and_then(|frame| Some(self.stacks.borrow().of(frame.task)?.calls[frame.depth]));
                call.map_or(Goal::AnyStatement, |call| Goal::Step(step, call))
            }
        });
    }

    fn reason_at(&self, session: &Session, mark: MarkId, call: Call) -> Option<Reason> {
        let mut hit = Vec::new();
        for breakpoint in self.controls.breakpoints_at(mark) {
            // A function may start with a loop.
            if breakpoint.is_for_entry && call.mark.is_some() {
                continue;
            }
            let holds = |condition| self.inside(session, Reason::Step, |stop| stop.holds(condition));
            match breakpoint.condition.as_deref().map_or(Ok(true), holds) {
                Ok(holds) => hit.extend(holds.then_some(breakpoint.id)),
                Err(_) if self.controls.pause().load(SeqCst) => break,
                Err(message) => return Some(Reason::BadCondition(breakpoint.id, message)),
            }
        }
        let has_moved = |from: Call| from.mark.is_none_or(|old| is_new_line(session.program(), old, mark));
        match self.goal.get() {
            _ if !hit.is_empty() => Some(Reason::Breakpoints(hit)),
            _ if self.controls.pause().load(Relaxed) => Some(Reason::Pause),
            Goal::None | Goal::Step(Step::Out, _) => None,
            Goal::Entry => Some(Reason::Entry),
            Goal::AnyStatement => Some(Reason::Step),
            Goal::Step(_, from) if from.serial == call.serial => has_moved(from).then_some(Reason::Step),
            Goal::Step(step, _) => (step == Step::In).then_some(Reason::Step),
        }
    }

    /// The call that a step belongs to has ended.
    fn pass_step_on(&self, session: &Session, step: Step) {
        let caller = self.stacks.borrow_mut().running(session).calls.last().copied();
        match caller {
            Some(Call { mark: Some(_), .. }) if !session.is_unwinding() => {
                self.stop_for(session, Reason::Step)
            }
            Some(mut caller) => {
                caller.mark = None;
                self.goal.set(Goal::Step(if step == Step::Out { Step::Over } else { step }, caller));
            }
            None => self.goal.set(Goal::AnyStatement),
        }
    }
}

impl Observer for Debugger {
    fn statement(&self, session: &Session, mark: MarkId) -> Result<(), Raised> {
        let call = self.stacks.borrow_mut().reach(session, mark);
        if self.is_inside.get() && self.controls.pause().load(Relaxed) {
            return Err(session.raise(ErrorKind::Cancelled, "the expression was interrupted"));
        }
        if let Some(call) = call.filter(|_| self.may_stop(session))
            && let Some(reason) = self.reason_at(session, mark, call)
        {
            self.stop_for(session, reason);
        }
        // A program that the user has ended runs no further statement, but for its clean-up.
        if self.controls.is_detached() { session.poll() } else { Ok(()) }
    }

    fn enter(&self, session: &Session, extent: Extent, value: &Value) {
        let mut stacks = self.stacks.borrow_mut();
        // No statement calls the entry point, so no step passes over it.
        if self.entry_point.is_some_and(|main| extent == Extent::Call(main))
            && let [top_level] = &mut stacks.running(session).calls[..]
            && top_level.function == session.program().start
        {
            top_level.mark = None;
            if matches!(self.goal.get(), Goal::Step(Step::Over, from) if from.serial == top_level.serial) {
                self.goal.set(Goal::AnyStatement);
            }
        }
        stacks.enter(session, extent, value);
    }

    fn leave(&self, session: &Session) {
        let ended = self.stacks.borrow_mut().leave(session);
        if let (Some(ended), Goal::Step(step, from)) = (ended, self.goal.get())
            && ended.serial == from.serial
            && self.may_stop(session)
        {
            self.pass_step_on(session, step);
        }
    }

    fn assign(&self, session: &Session, local: LocalId, value: &Value) {
        self.stacks.borrow_mut().assign(session, local, value);
    }

    fn raised(&self, session: &Session, error: &Value, place: Span) {
        let errors = self.controls.errors();
        if errors == Errors::None
            || !self.may_stop(session)
            || self.stacks.borrow_mut().is_internal_error(session)
        {
            return;
        }
        let is_caught = self.stacks.borrow_mut().will_catch(session);
        if errors == Errors::All || !is_caught {
            self.stop_for(session, Reason::Error { error: error.clone(), place, is_caught });
        }
    }

    fn idle(&self, session: &Session) {
        if self.may_stop(session) && self.controls.pause().load(Relaxed) {
            self.stop_for(session, Reason::Pause);
        }
    }

    fn stop(&self, session: &Session) -> Result<(), Raised> {
        if self.may_stop(session) {
            self.stop_for(session, Reason::Asked);
        }
        Ok(())
    }
}

/// A loop that comes round on one line counts too.
fn is_new_line(program: &Program, old: MarkId, new: MarkId) -> bool {
    let [from, to] = [old, new].map(|mark| program.sources.location(program[mark].span));
    old == new || from.line != to.line || to < from
}

/// The `main` that the start function calls of its own accord.
fn entry_point(program: &Program) -> Option<FunctionId> {
    match program[program.start].body.statements.last()? {
        Statement::Expr(Expr { kind: ExprKind::Return(value), span }) if *span == Span::default() => {
            if let ExprKind::Call(main, _) = value.kind {
                Some(main)
            } else {
                None
            }
        }
        _ => None,
    }
}
