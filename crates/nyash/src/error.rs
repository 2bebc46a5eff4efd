//! All that can go wrong, as typed values that own their data and may cross threads.

use std::fmt;
use std::sync::Arc;

use nyash_kernel::{self as kernel, ErrorKind, Failure, Halt, NyashRuntime, Raised};
use nyash_model::{Diagnostic, SourceMap, Span};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A result on its way out of a call. An [`Error`] is too large for registers, which would slow every call that has none.
pub(crate) type Attempt<T> = Result<T, Box<Error>>;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// A source file, the project file, a provider or the backend cannot be used. Nothing has run.
    Setup(String),
    /// The source has mistakes. Nothing has run.
    Compile(Box<CompileErrors>),
    /// An error that the program did not catch, or a value that does not convert. The session can go on.
    Raised(Box<Exception>),
    /// The program called `exit`.
    Exit(i32),
    /// A limit was passed or the session was interrupted. It runs no more Nyash code.
    Halted(Halt),
    /// A value was handed to a session other than its own.
    ForeignValue,
    /// A value was used after its session had ended.
    SessionEnded,
    /// A session runs its program once.
    AlreadyRun,
}

impl Error {
    /// An error for a host function to return. The program sees an ErrorBox of that kind.
    pub fn new(kind: impl Into<String>, message: impl fmt::Display) -> Self {
        let (kind, message) = (kind.into(), message.to_string());
        Self::Raised(Box::new(Exception { kind, message, trace: Vec::new(), omitted: 0, runtime: None }))
    }

    /// The kind of a raised error, such as `TypeError`.
    pub fn kind(&self) -> Option<&str> {
        match self {
            Self::Raised(exception) => Some(&exception.kind),
            _ => None,
        }
    }

    /// What the command would show: the message, the source line and the call stack, with a final line end.
    pub fn report(&self, colour: bool) -> String {
        match self {
            Self::Compile(errors) => {
                let reports = errors.diagnostics.iter();
                let reports = reports.map(|found| nyash_syntax::render(found, &errors.sources, colour));
                reports.collect::<Vec<_>>().join("\n")
            }
            Self::Raised(exception) if let Some(runtime) = &exception.runtime => {
                let Exception { kind, message, trace, omitted, .. } = (**exception).clone();
                Failure::Error { kind, message, trace, omitted }.render(runtime.program(), colour)
            }
            _ => format!("error: {self}\n"),
        }
    }

    pub(crate) fn of_kind(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self::new(kind.name(), message)
    }

    pub(crate) fn compile(sources: SourceMap, diagnostics: Vec<Diagnostic>) -> Self {
        Self::Compile(Box::new(CompileErrors { sources, diagnostics }))
    }

    /// Takes the error that is under way in a session.
    #[cold]
    #[doc(hidden)]
    pub fn take(session: &kernel::Session) -> Self {
        match session.take_failure() {
            Failure::Exit(status) => Self::Exit(status),
            Failure::Halted(halt, _) => Self::Halted(halt),
            Failure::Error { kind, message, trace, omitted } => {
                let runtime = Some(session.runtime().clone());
                Self::Raised(Box::new(Exception { kind, message, trace, omitted, runtime }))
            }
        }
    }

    /// Puts it under way in a session.
    #[cold]
    #[doc(hidden)]
    pub fn raise(self, session: &kernel::Session) -> Raised {
        match self {
            _ if let Some(halt) = session.halt() => session.stop(halt),
            Self::Exit(status) => session.exit(status.into()),
            Self::Raised(exception) => {
                let (Ok(kind), Ok(message)) =
                    (session.text(&exception.kind), session.text(&exception.message))
                else {
                    return Raised;
                };
                _ = session.throw(session.error_box(kind, message));
                // An error that passes through a host function keeps the places that it has come from.
                if exception.runtime.is_some_and(|runtime| Arc::ptr_eq(&runtime, session.runtime())) {
                    exception.trace.into_iter().for_each(|place| _ = session.locate(place));
                }
                Raised
            }
            other => session.raise(ErrorKind::Value, other.to_string()),
        }
    }
}

/// Turns a failure of the kernel into the error that waits in the session.
pub(crate) trait OrError<T> {
    fn or_error(self, session: &kernel::Session) -> Result<T>;

    fn or_boxed_error(self, session: &kernel::Session) -> Attempt<T>;
}

impl<T> OrError<T> for Result<T, Raised> {
    #[inline]
    fn or_error(self, session: &kernel::Session) -> Result<T> {
        self.map_err(|Raised| Error::take(session))
    }

    #[inline(always)]
    fn or_boxed_error(self, session: &kernel::Session) -> Attempt<T> {
        #[cold]
        fn take(session: &kernel::Session) -> Box<Error> {
            Box::new(Error::take(session))
        }
        self.map_err(|Raised| take(session))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Setup(reason) => f.write_str(reason),
            Self::Compile(errors) => {
                let lines = errors.iter().map(|(place, message)| format!("{place}: {message}"));
                f.write_str(&lines.collect::<Vec<_>>().join("\n"))
            }
            Self::Raised(exception) => write!(f, "{}: {}", exception.kind, exception.message),
            Self::Exit(status) => write!(f, "the program called exit({status})"),
            Self::Halted(halt) => halt.fmt(f),
            Self::ForeignValue => f.write_str("this value belongs to another session"),
            Self::SessionEnded => f.write_str("this value's session has ended"),
            Self::AlreadyRun => f.write_str("this session has already run its program"),
        }
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::of_kind(ErrorKind::Io, error)
    }
}

impl serde::ser::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::of_kind(ErrorKind::Type, message)
    }
}

impl serde::de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::of_kind(ErrorKind::Type, message)
    }

    fn invalid_value(found: serde::de::Unexpected, wanted: &dyn serde::de::Expected) -> Self {
        Self::of_kind(ErrorKind::Value, format_args!("expected {wanted}, not {found}"))
    }

    fn invalid_type(found: serde::de::Unexpected, wanted: &dyn serde::de::Expected) -> Self {
        match found {
            serde::de::Unexpected::Unit => Self::custom(format_args!("expected {wanted}, not null")),
            _ => Self::custom(format_args!("expected {wanted}, not {found}")),
        }
    }
}

/// A place in the source. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl Place {
    fn new(sources: &SourceMap, span: Span) -> Self {
        let at = sources.location(span);
        Self { file: sources.name(span.file).to_owned(), line: at.line, column: at.column }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

#[derive(Clone)]
pub struct CompileErrors {
    pub sources: SourceMap,
    pub diagnostics: Vec<Diagnostic>,
}

impl CompileErrors {
    /// Each mistake's place and message.
    pub fn iter(&self) -> impl Iterator<Item = (Place, &str)> {
        self.diagnostics.iter().map(|found| (Place::new(&self.sources, found.span()), &*found.message))
    }
}

impl fmt::Debug for CompileErrors {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// What was thrown or raised.
#[derive(Clone)]
pub struct Exception {
    /// An ErrorBox's kind, or the type of any other thrown value.
    pub kind: String,
    pub message: String,
    trace: Vec<Span>,
    omitted: usize,
    runtime: Option<Arc<NyashRuntime>>,
}

impl Exception {
    /// Where it was raised, then each call that led there.
    pub fn trace(&self) -> Vec<Place> {
        let Some(runtime) = &self.runtime else { return Vec::new() };
        self.trace.iter().map(|&span| Place::new(&runtime.program().sources, span)).collect()
    }
}

impl fmt::Debug for Exception {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.message)?;
        self.trace().iter().try_for_each(|place| write!(f, "\n  at {place}"))
    }
}
