//! The gate to the machine. Every method that reaches a file or a process is made here, so that a sandbox, or a build
//! without the `system` feature, refuses them all.

use std::fmt::Display;
use std::fs::{self, Metadata};
use std::io;

use nyash_kernel::{Arity, ErrorKind, NativeMethod, Raised, Session, Signature, Value};

use crate::call::{Call, method};

/// As many as Linux follows.
pub const MAX_LINKS: usize = 40;

/// How often a call may hold a path at once, if its message quotes it too.
const PATH_COPIES: usize = 4;

/// As [`method`], for one that needs files or processes. It finds there all that the program has written.
pub fn system_method<R: Into<Value>>(
    name: &'static str,
    arity: impl Into<Arity>,
    signature: Signature,
    body: impl Fn(&Call) -> Result<R, Raised> + Send + Sync + 'static,
) -> NativeMethod {
    buffered_method(name, arity, signature, move |c| c.session.send_held().and_then(|()| body(c)))
}

/// As [`system_method`], for one that seldom makes a system call, and itself sends the held bytes before it does.
pub fn buffered_method<R: Into<Value>>(
    name: &'static str,
    arity: impl Into<Arity>,
    signature: Signature,
    body: impl Fn(&Call) -> Result<R, Raised> + Send + Sync + 'static,
) -> NativeMethod {
    gated(name, name, arity, signature, body)
}

/// As [`buffered_method`], for one that a refusal calls `shown`.
pub fn gated<R: Into<Value>>(
    name: &'static str,
    shown: &'static str,
    arity: impl Into<Arity>,
    signature: Signature,
    body: impl Fn(&Call) -> Result<R, Raised> + Send + Sync + 'static,
) -> NativeMethod {
    if cfg!(feature = "system") {
        method(name, arity, signature, move |c| outside_sandbox(c.session, shown).and_then(|()| body(c)))
    } else {
        refusing(name, shown, arity.into(), signature)
    }
}

/// It is not generic, so the browser's module has one body for all such methods.
pub fn refusing(name: &'static str, shown: &'static str, arity: Arity, signature: Signature) -> NativeMethod {
    method(name, arity, signature, move |c| Err::<(), _>(lacks(c.session, shown)))
}

pub fn lacks(session: &Session, name: &str) -> Raised {
    session.raise(ErrorKind::Io, format!("`{name}` needs files or processes, which this host lacks"))
}

/// The body of a method whose code is compiled only with the `system` feature.
macro_rules! with_system {
    ($body:expr) => {{
        #[cfg(feature = "system")]
        let body = $body;
        #[cfg(not(feature = "system"))]
        let body = |c: &crate::call::Call| Err::<(), _>(crate::system::lacks(c.session, c.name));
        body
    }};
}
pub(crate) use with_system;

/// The module of a box whose code is compiled only there, for other builds. `new` raises.
#[cfg(not(feature = "system"))]
macro_rules! lacking_box {
    ($module:ident, $name:literal) => {
        mod $module {
            use nyash_kernel::{Of, Provider, Signature, Storage};

            pub fn provider() -> Provider {
                let class = crate::class::LazyClass::new($name, Storage::Other, |class| {
                    let never = Signature::gives(Of::Nothing);
                    class.constructor(crate::system::refusing($name, $name, (0..).into(), never))
                });
                Provider::new(concat!("kernel:", stringify!($module), "@1.0")).class(class)
            }
        }
    };
}
#[cfg(not(feature = "system"))]
pub(crate) use lacking_box;

pub fn outside_sandbox(session: &Session, name: &str) -> Result<(), Raised> {
    if session.limits().sandbox {
        let message = format!("`{name}` is refused: the sandbox has no files, processes or environment");
        return Err(session.raise(ErrorKind::Io, message));
    }
    Ok(())
}

/// An argument that is a path. Building on it, or handing it to the system, copies it outside the heap.
pub fn path<'a>(c: &Call<'a>, index: usize) -> Result<&'a str, Raised> {
    let path = c.str(index)?;
    c.session.admit(path.len().saturating_mul(PATH_COPIES)).map(|()| path)
}

/// Raises an IOError such as ``cannot open `notes.txt`: Permission denied``.
#[cold]
pub fn failed(session: &Session, action: &str, path: &str, reason: impl Display) -> Raised {
    session.raise(ErrorKind::Io, format!("cannot {action} `{path}`: {reason}"))
}

/// What a path leads to, or none if that is absent. It raises if the system cannot tell, as without the right to look.
pub fn look_up(session: &Session, path: &str) -> Result<Option<Metadata>, Raised> {
    look_up_with(session, path, fs::metadata)
}

pub fn look_up_with<'a>(
    session: &Session,
    path: &'a str,
    look: fn(&'a str) -> io::Result<Metadata>,
) -> Result<Option<Metadata>, Raised> {
    match look(path) {
        Ok(about) => Ok(Some(about)),
        Err(error) if is_absence(&error) => Ok(None),
        Err(error) => Err(failed(session, "look for", path, error)),
    }
}

pub fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
