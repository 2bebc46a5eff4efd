//! Differential testing: random programs, on which the engines must agree.
//!
//! [`generate`] writes the program of a seed. A [`Worker`] has a child process [`compare`] the engines on it, so that a
//! crash or a hang is one more kind of [`Fault`]. [`shrink`] cuts a failing program down, and [`Coverage`] tells what a
//! batch of programs never reaches. Some programs come with the script of a host that drives them.

mod compare;
mod coverage;
mod draft;
mod excerpt;
mod files;
mod host;
mod play;
mod script;
mod shrink;
mod worker;
mod write;

pub use compare::{Engine, Fault, Kind, Mode, compare, compare_built, compile, transcript};
pub use coverage::Coverage;
pub use draft::Draft;
pub use script::is_driven;
pub use shrink::shrink;
pub use worker::{Worker, serve};
pub use write::{WRONG_NAME, generate};
