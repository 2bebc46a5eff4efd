//! Errors under way. They travel as a status, not by unwinding: the session holds the cause, a failing operation gives
//! `Err(Raised)`, and the engine adds that operation's place to the trace with [`Session::locate`].
//!
//! `exit`, a task's cancellation and a host's limits travel the same way, but cannot be caught.

use std::fmt;

use nyash_model::hir::Fault;
use nyash_model::{Diagnostic, FileId, Program, Span, TypeTest};

use crate::dispatch::slots_of;
use crate::ending::exit_status;
use crate::{ClassId, Session, Stream, Tag, Value, layout};

/// Says that an error is under way in the session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Raised;

pub type Outcome = Result<Value, Raised>;

/// The kinds of ErrorBox that the runtime raises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Type,
    Value,
    Index,
    Name,
    Argument,
    Overflow,
    ZeroDivision,
    Match,
    UseAfterFini,
    Io,
    Plugin,
    StackOverflow,
    Memory,
    Assertion,
    Timeout,
    Cancelled,
    Deadlock,
}

impl ErrorKind {
    pub const ALL: [Self; 17] = {
        use ErrorKind::*;
        [
            Type,
            Value,
            Index,
            Name,
            Argument,
            Overflow,
            ZeroDivision,
            Match,
            UseAfterFini,
            Io,
            Plugin,
            StackOverflow,
            Memory,
            Assertion,
            Timeout,
            Cancelled,
            Deadlock,
        ]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Type => "TypeError",
            Self::Value => "ValueError",
            Self::Index => "IndexError",
            Self::Name => "NameError",
            Self::Argument => "ArgumentError",
            Self::Overflow => "OverflowError",
            Self::ZeroDivision => "ZeroDivisionError",
            Self::Match => "MatchError",
            Self::UseAfterFini => "UseAfterFini",
            Self::Io => "IOError",
            Self::Plugin => "PluginError",
            Self::StackOverflow => "StackOverflow",
            Self::Memory => "MemoryError",
            Self::Assertion => "AssertionError",
            Self::Timeout => "TimeoutError",
            Self::Cancelled => "CancelledError",
            Self::Deadlock => "DeadlockError",
        }
    }
}

impl From<Fault> for ErrorKind {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Name => Self::Name,
            Fault::Argument => Self::Argument,
            Fault::Type => Self::Type,
            Fault::Value => Self::Value,
            Fault::Match => Self::Match,
            Fault::Depth => Self::StackOverflow,
        }
    }
}

/// Why a run was ended from outside. No more Nyash code runs after it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    Timeout,
    Interrupted,
    MemoryLimit,
    /// The system refused memory for the heap itself, where no MemoryError can be raised.
    OutOfMemory,
    /// A fault in Nyash itself, or a function that had to be compiled and could not be.
    Internal(String),
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Timeout => f.write_str("the run passed its time limit"),
            Self::Interrupted => f.write_str("the run was interrupted"),
            Self::MemoryLimit => f.write_str("the run passed its memory limit"),
            Self::OutOfMemory => f.write_str("the system has no more memory for the run"),
            Self::Internal(reason) => write!(f, "internal error: {reason}"),
        }
    }
}

/// What ended a run or a host's call, as plain data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// `kind` is an ErrorBox's kind, or the type of any other thrown value. `trace` starts with the innermost place,
    /// and lacks the `omitted` outermost.
    Error {
        kind: String,
        message: String,
        trace: Vec<Span>,
        omitted: usize,
    },
    Exit(i32),
    Halted(Halt, Vec<Span>),
}

impl Failure {
    /// The report that a user sees: kind and message, the place with its source line, and the call stack.
    pub fn render(&self, program: &Program, colour: bool) -> String {
        let (headline, trace, omitted) = match self {
            Self::Exit(_) => return String::new(),
            Self::Error { kind, message, trace, omitted } => (format!("{kind}: {message}"), trace, *omitted),
            Self::Halted(halt, trace) => (halt.to_string(), trace, 0),
        };
        let Some(&place) = trace.first() else { return format!("error: {headline}\n") };
        let more = if omitted == 0 { String::new() } else { format!("\n  ... and {omitted} more") };
        let stack = format!("call stack:\n  {}{more}", describe(program, trace).join("\n  "));
        nyash_syntax::render(&Diagnostic::error(place, headline).with_note(stack), &program.sources, colour)
    }
}

/// A line such as `at add (sum.nyash:3:12)` for each place, with repeats folded.
pub(crate) fn describe(program: &Program, trace: &[Span]) -> Vec<String> {
    let lines = trace.chunk_by(|a, b| a == b).map(|run| {
        let place = run[0];
        let around = program.functions.iter().filter(|function| {
            function.span.file == place.file && function.span.range().contains(&(place.start as usize))
        });
        let function = around.min_by_key(|function| function.span.range().len());
        let name = function.map_or("<top level>", |function| &function.name);
        let (file, at) = (program.sources.name(place.file), program.sources.location(place));
        let repeats = if run.len() > 1 { format!(", {} times", run.len()) } else { String::new() };
        format!("at {name} ({file}:{}:{}){repeats}", at.line, at.column)
    });
    lines.collect()
}

/// A report is copied several times on its way out of the heap, so under a memory limit a huge text is cut short.
fn abridge(text: &str, max_memory: usize) -> String {
    const ALWAYS_SHOWN: usize = 4 << 10;
    match text.split_at(text.floor_char_boundary(ALWAYS_SHOWN.max(max_memory / 64))) {
        (whole, "") => whole.to_owned(),
        (start, rest) => format!("{start}... and {} more bytes", rest.len()),
    }
}

/// Places past this many are only counted.
const MAX_TRACE: usize = 40;
/// Null, or once the error has been caught, an array of two integers for each place.
const TRACE: u32 = 2;

pub(crate) enum Cause {
    Thrown(Value),
    Exit(i32),
    Halted(Halt),
    /// The task is leaving, as a run does at an `exit`.
    Cancelled,
    /// No error, but a result that compiled code must not look at, since its world has ended. See [`crate::Crossing`].
    Detour(Value),
}

pub(crate) struct Pending {
    cause: Cause,
    trace: smallvec::SmallVec<[Span; 4]>,
    omitted: usize,
}

impl Pending {
    pub fn is_cancellation(&self) -> bool {
        matches!(self.cause, Cause::Cancelled)
    }

    pub fn trace(&self) -> &[Span] {
        &self.trace
    }
}

impl Value {
    /// The kind and the message of an ErrorBox, both strings.
    pub fn as_error(&self) -> Option<(Value, Value)> {
        (self.class() == ClassId::ERROR)
            .then(|| (slots_of(self).get(layout::ERROR_KIND), slots_of(self).get(layout::ERROR_MESSAGE)))
    }

    /// The error that a function reports by returning this value: the contents of an `Err`, or an ErrorBox itself.
    pub fn returned_error(&self) -> Option<Value> {
        match self.as_result() {
            Some(result) => result.err(),
            None => self.as_error().map(|_| self.clone()),
        }
    }
}

impl Session {
    /// An ErrorBox of two strings. It panics for other values.
    pub fn error_box(&self, kind: Value, message: Value) -> Value {
        assert!([kind.tag(), message.tag()] == [Tag::Text; 2], "an error's kind and message are strings");
        self.record(Tag::Record, ClassId::ERROR, 0, [kind, message, Value::NULL].into_iter())
    }

    #[cold]
    pub fn raise(&self, kind: ErrorKind, message: impl AsRef<str>) -> Raised {
        // A system call may have failed only because a signal or a limit has interrupted it, and that cannot be caught.
        if matches!(kind, ErrorKind::Io | ErrorKind::Plugin) && self.poll().is_err() {
            return Raised;
        }
        match (self.text(kind.name()), self.text(message.as_ref())) {
            (Ok(kind), Ok(message)) => self.throw(self.error_box(kind, message)),
            _ => Raised,
        }
    }

    /// `throw value`
    pub fn throw(&self, value: Value) -> Raised {
        if value.is_null() {
            return self.raise(ErrorKind::Type, "null cannot be thrown");
        }
        self.set_pending(Cause::Thrown(value))
    }

    /// `exit(status)`
    pub fn exit(&self, status: i64) -> Raised {
        self.set_pending(Cause::Exit(exit_status(status)))
    }

    pub(crate) fn begin_to_leave(&self) -> Raised {
        self.set_pending(Cause::Cancelled)
    }

    /// Ends the run for good.
    #[cold]
    pub fn stop(&self, halt: Halt) -> Raised {
        let halt = self.halted.borrow_mut().get_or_insert(halt).clone();
        self.request_attention();
        self.set_pending(Cause::Halted(halt))
    }

    /// Why the run was ended, if it was.
    pub fn halt(&self) -> Option<Halt> {
        self.halted.borrow().clone()
    }

    /// Sends a result the way that an error would go.
    pub(crate) fn detour(&self, result: Value) -> Raised {
        self.set_pending(Cause::Detour(result))
    }

    /// That result, unless it is an error that is under way.
    pub(crate) fn end_detour(&self) -> Outcome {
        let detour = self.pending.borrow_mut().take_if(|pending| matches!(pending.cause, Cause::Detour(_)));
        match detour {
            Some(Pending { cause: Cause::Detour(result), .. }) => Ok(result),
            _ => Err(Raised),
        }
    }

    fn set_pending(&self, cause: Cause) -> Raised {
        drop(self.pending.replace(Some(Pending { cause, trace: Default::default(), omitted: 0 })));
        Raised
    }

    /// Adds the place of an operation that has just failed to the trace. A default span stands for no place.
    pub fn locate(&self, place: Span) -> Raised {
        match &mut *self.pending.borrow_mut() {
            Some(_) if place == Span::default() => {}
            Some(pending) if pending.trace.len() < MAX_TRACE => pending.trace.push(place),
            Some(pending) => pending.omitted += 1,
            None => {}
        }
        Raised
    }

    /// The error under way, if that is the only place that it has passed.
    pub(crate) fn error_that_began_at(&self, place: Span) -> Option<Value> {
        match &*self.pending.borrow() {
            Some(Pending { cause: Cause::Thrown(error), trace, .. }) if trace[..] == [place] => {
                Some(error.clone())
            }
            _ => None,
        }
    }

    /// Whether a `catch` with this filter handles the error under way.
    pub fn error_fits(&self, filter: Option<TypeTest>) -> bool {
        let Some(Pending { cause: Cause::Thrown(error), .. }) = &*self.pending.borrow() else { return false };
        filter.is_none_or(|test| {
            let (runtime, name) = (self.runtime(), self.program().name_of_test(test));
            let has_kind = || self.error_parts(error).is_some_and(|(kind, _)| kind.as_str() == Some(name));
            runtime.passes(error.class(), test)
                || match test {
                    TypeTest::Library(_) => has_kind(),
                    // Another file's box of that name is likely to have it as its kind too.
                    TypeTest::Either(_) => has_kind() && !runtime.has_type_named(error.class(), name),
                    _ => false,
                }
        })
    }

    /// The kind and message of an ErrorBox, or of the one that a declared box has as its parent.
    fn error_parts(&self, error: &Value) -> Option<(Value, Value)> {
        error.as_error().or_else(|| {
            let parents = &self.program()[self.runtime().declared_box(error.class())?].library_parents;
            parents.iter().find_map(|parent| slots_of(error).get(parent.slot).as_error())
        })
    }

    /// Takes the error under way, for which [`Self::error_fits`] has held.
    pub fn catch(&self) -> Value {
        let Some(Pending { cause: Cause::Thrown(error), trace, .. }) = self.pending.take() else {
            return Value::NULL;
        };
        if error.class() == ClassId::ERROR && slots_of(&error).get(TRACE).is_null() {
            let places = trace.iter().flat_map(|place| {
                [i64::from(place.file.0), (u64::from(place.start) << 32 | u64::from(place.end)) as i64]
            });
            // Without memory for its trace, the error is still worth having.
            let places = self.list(places.map(Value::from)).inspect_err(|_| drop(self.pending.take()));
            slots_of(&error).replace(TRACE, places.unwrap_or_default());
        }
        error
    }

    fn first_trace(&self, error: &Value) -> Vec<Span> {
        let trace = if error.class() == ClassId::ERROR { slots_of(error).get(TRACE) } else { Value::NULL };
        let numbers: Vec<u64> =
            trace.as_list().iter().flat_map(|list| list.iter()).map(|n| n.raw().bits).collect();
        numbers.chunks(2).map(|n| Span::new(FileId(n[0] as u32), (n[1] >> 32) as u32, n[1] as u32)).collect()
    }

    /// Where an ErrorBox was first raised, a line for each call up to the one that caught it.
    pub fn error_trace(&self, error: &Value) -> String {
        describe(self.program(), &self.first_trace(error)).join("\n")
    }

    /// Sets the error under way aside, so that a `cleanup` or `fini { }` body can run.
    /// Once the run is halted it fails, leaving that error in place, and the body must be skipped.
    pub fn suspend_error(&self) -> Result<(), Raised> {
        if self.halted.borrow().is_some() {
            return Err(Raised);
        }
        self.suspended.borrow_mut().push(self.pending.take());
        Ok(())
    }

    /// After that body has ended, puts the error under way again.
    pub fn resume_error(&self) -> Raised {
        let suspended = self.suspended.borrow_mut().pop().flatten();
        drop(self.pending.replace(suspended));
        Raised
    }

    /// After that body has failed: its error replaces the suspended one, unless that is an `exit` or a cancellation, which goes on.
    pub fn supersede_error(&self) -> Raised {
        let suspended = self.suspended.borrow_mut().pop().flatten();
        if matches!(suspended, Some(Pending { cause: Cause::Exit(_) | Cause::Cancelled, .. }))
            && self.error_fits(None)
        {
            self.report_and_go_on();
            drop(self.pending.replace(suspended));
        }
        Raised
    }

    /// Runs code that has no caller to raise to, such as an implicit finaliser. Any error under way waits meanwhile.
    #[inline(always)]
    pub(crate) fn reporting_errors(&self, run: impl FnOnce() -> Result<(), Raised>) {
        let is_under_way = self.pending.borrow().is_some();
        if is_under_way {
            self.suspended.borrow_mut().push(self.pending.take());
        }
        let depth = self.data_depth.take();
        self.finalising.set(self.finalising.get() + 1);
        if run().is_err() {
            self.report_and_go_on();
        }
        self.finalising.set(self.finalising.get() - 1);
        self.data_depth.set(depth);
        if is_under_way {
            _ = self.resume_error();
        }
    }

    fn report_and_go_on(&self) {
        match self.take_failure() {
            Failure::Exit(status) => {
                self.deferred_exit.set(Some(status));
                self.request_attention();
            }
            Failure::Halted(..) => {}
            failure => self.report(&failure),
        }
    }

    /// Writes a failure to stderr. An exit status of 0 becomes 1.
    pub fn report(&self, failure: &Failure) {
        self.reported.set(true);
        self.relay_output();
        // There is nowhere left to say that stderr failed.
        _ = self
            .host()
            .write(Stream::Error, failure.render(self.program(), self.host().colours_errors()).as_bytes());
    }

    /// Takes what is under way, for a host.
    pub fn take_failure(&self) -> Failure {
        let Some(Pending { cause, trace, omitted }) = self.pending.take() else {
            return Failure::Halted(Halt::Internal("a provider failed without raising".into()), Vec::new());
        };
        let error = match cause {
            Cause::Thrown(error) => error,
            Cause::Exit(status) => return Failure::Exit(status),
            Cause::Halted(halt) => return Failure::Halted(halt, trace.to_vec()),
            Cause::Cancelled => unreachable!("no task is cancelled inside a finaliser or the host's code"),
            Cause::Detour(_) => unreachable!("a detour ends where compiled code was entered"),
        };
        let memory = self.limits.max_memory.min(crate::address_space());
        let owned = |text: Value| abridge(text.as_str().unwrap_or_default(), memory);
        let (kind, message) = match self.error_parts(&error) {
            Some((kind, message)) if error.class() == ClassId::ERROR => (owned(kind), owned(message)),
            Some((_, message)) => (self.type_name(&error).to_owned(), owned(message)),
            None => {
                // A cancellation, or another task's `exit`, would be lost here.
                let shown =
                    self.undisturbed(|| self.display(&error)).inspect_err(|_| drop(self.pending.take()));
                (
                    self.type_name(&error).to_owned(),
                    shown.map_or_else(|_| "it cannot be displayed".into(), owned),
                )
            }
        };
        // An error that was caught and thrown again is shown from where it began.
        let mut places = self.first_trace(&error);
        places.extend(trace);
        Failure::Error { kind, message: self.with_places_of_waits(message), trace: places, omitted }
    }
}
