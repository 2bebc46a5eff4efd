//! The runtime under every engine. It implements no box: what a program can call on a value comes from providers.
//!
//! - A [`NyashRuntime`] is a program with its classes. It is immutable, and threads share it.
//! - An [`ExecutionSession`] owns all that changes in one run. It lends itself to engines and providers as a
//!   [`Session`], always by shared reference, since any release may run a finaliser that uses it again.
//! - A [`Value`] holds one count on its cell. Cloning retains and dropping releases, so **dropping a value can run
//!   Nyash code**: never do it while a `RefCell` that the program can reach is borrowed.
//! - A failure is `Err(Raised)`. The error itself waits in the session until something catches it.
//!
//! [`Session::ny_new_box`] and [`Session::ny_call_method`] are the general route to every box. An engine's fast paths
//! are cached answers of [`NyashRuntime::resolve_method`] and [`NyashRuntime::resolve_field`], which that route uses.
//!
//! Three things are taken on trust, and so are `unsafe`: what only engines call ([`unchecked`], [`Engine::call`], and
//! giving a session its engine); what a provider promises the optimiser ([`BoxClass`], [`Signature`], [`Intrinsic`],
//! [`Storage`]); and what it shows the collector ([`Contents`]).

mod activity;
mod arguments;
mod callback;
mod crossing;
mod declared;
mod dispatch;
mod display;
mod ending;
mod engine;
mod errors;
mod format;
mod habits;
mod handles;
mod hash;
mod heap;
mod held;
mod host;
mod iterate;
mod native_code;
mod observer;
mod operators;
pub mod protocol;
mod provider;
mod ranges;
mod resolve;
mod run;
mod runtime;
mod safepoint;
mod session;
mod stack;
mod tag_set;
mod tasks;
mod tuples;
pub mod unchecked;
mod universal;
mod value;
mod workers;

pub use activity::{Activity, Doing};
pub use callback::Callback;
pub use crossing::{Action, Crossing, Sort};
pub use display::Printer;
pub use ending::READER_GONE;
pub use engine::{Callers, Engine, FunctionStats, JitSettings, JitStats, Pace, Stopped};
pub use errors::{ErrorKind, Failure, Halt, Outcome, Raised};
pub use handles::{Handle, HandleRegistry, Slot};
pub use heap::{Bytes, Counted, Garbage, List, Map, Record, Table, Text, destroy, layout};
pub use held::Destination;
pub use host::{CapturedHost, Host, Stream};
pub use native_code::{DirectEntry, JitValue, NativeCode};
pub use nyash_model::BoxDeclaration;
pub use nyash_os::memory::address_space;
pub use observer::{Extent, Observer, ObserverMaker};
pub use operators::{MAX_DATA_DEPTH, compare_integer_to_float};
pub use provider::*;
pub use resolve::{Access, Callee, Selector, arities, arity_message};
pub use run::ExecutionSession;
pub use runtime::{BoxRegistry, Class, ClassId, ClassKind, NyashRuntime, NyashRuntimeBuilder};
pub use safepoint::Interrupter;
pub use session::{Limits, Session};
pub use stack::on_large_stack;
pub use tag_set::TagSet;
pub use tasks::{Due, Joins, POLL_INTERVAL, Reactor, Ticket, Wait};
pub use value::{Raw, Tag, Value};
pub use workers::{EngineMaker, Parcel, Portable};
