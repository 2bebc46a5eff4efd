//! Nyash inside a C program. `include/nyash.h` is generated from this crate, and its comments are those below.
//!
//! Each function checks its pointers for null, catches any panic, and gives a status. C never holds a pointer into a
//! heap: boxes are handles, which are checked at each use. A reply is lent from a buffer of the session, so that no
//! call has to be made twice for want of room.
//!
//! # Safety
//! Every function has one contract: each pointer is null or valid for its type, strings end in a NUL, what has been
//! freed is not used again, and a session is used by one thread.

#![allow(clippy::missing_safety_doc, reason = "the contract is stated once, above")]

mod boxes;
mod functions;
mod handles;
mod session;
mod status;
mod tasks;
mod values;

pub use boxes::*;
pub use functions::{NyCallback, NyFunction};
pub use session::*;
pub use status::NyStatus;
pub use tasks::*;
pub use values::*;
