//! Nyash inside a Rust program. This crate never reads the environment and never prints.
//!
//! - [`Nyash`] holds the host's functions and boxes, and compiles a [`Source`].
//! - A [`Program`] is immutable, and threads share it.
//! - A [`Session`] is one run of a program, with its own heap, globals, output and limits.
//! - A [`Prompt`] is a session that takes its program entry by entry.
//! - A [`Value`] is a checked reference to a box of one session. Other data is copied through `serde`.
//!
//! `docs/embedding.md` is the guide.

mod backend;
mod binding;
mod compile;
mod console;
mod convert;
#[doc(hidden)]
pub mod crossing;
mod dump;
mod error;
mod future;
#[cfg(feature = "llvm")]
mod llvm;
#[cfg(feature = "plugins")]
pub mod plugins;
mod prompt;
mod session;
mod setup;
mod stack;
#[cfg(feature = "llvm")]
mod standalone;
mod value;
mod watchdog;

pub use backend::Backend;
pub use binding::{Answer, Boxed, Class, HostFunction, HostMethod, Returns};
pub use compile::{Nyash, Program, Source};
pub use convert::{Arguments, FromNyash, IntoNyash};
pub use dump::Form;
pub use error::{CompileErrors, Error, Exception, Place, Result};
pub use future::{Completer, HostFuture, future};
/// The layer that providers and engines are written against.
pub use nyash_kernel as kernel;
pub use nyash_kernel::{
    BoxClass, BoxFactory, BoxLifecycle, Due, ExecutionSession, Halt, Host, Interrupter, JitSettings,
    JitStats, NyashBox, NyashRuntime, NyashRuntimeBuilder, Stream,
};
#[doc(hidden)]
pub use nyash_model::{Mark, MarkId, Observation, Span, hir::LocalId};
pub use prompt::Prompt;
pub use session::{Captured, Session, SessionBuilder, WholeRun};
#[cfg(feature = "llvm")]
pub use standalone::{RunLimits, Standalone};
pub use value::{Method, Value};

#[cfg(doctest)]
#[doc = include_str!("../tests/refused.md")]
struct Refused;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct Guide;
