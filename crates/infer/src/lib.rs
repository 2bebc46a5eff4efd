//! Type inference over the whole program.
//!
//! There is no `eval` and a box never gains a member, so everything that can run is known. The [`Solver`] starts at the
//! start function and follows calls, making an *instance* of a function for each list of argument types, up to a cap.
//! Inside an instance types follow the flow (`flow`). The heap has one type for each slot of each atom (`heap`). Whoever
//! read a slot or a result is analysed again when that grows, until nothing does.
//!
//! Whatever reaches code that we cannot see *escapes*: it may hold anything and be called with anything. In an *open*
//! world everything has escaped, so only what is local to a call tree is known. That is where the solver starts when other
//! code may do anything at all, and where it ends up when the program is too large even for its coarser types. What a host
//! does through the embedding API is followed like the program's own code (`host`). A worker's call is followed as a call
//! with the originals of its copies; the kernel's `workers` says why that is sound.
//!
//! # What compiled code relies on
//!
//! 1. In every real run, each value is a member of its type, and each slot holds a member of the slot's type.
//! 2. A *foreign* tag in a type stands for escaped cells only. So a cell that has not escaped is always named by its atom,
//!    and two types that share no atom, and not both something escaped, share no cell.
//! 3. An operation writes no slot outside its [`Locations`].
//!
//! Once solved, the heap's types are *frozen*. The compiler may still ask for new instances, such as a loop entered from
//! the VM or a method of a class that it guesses a foreign receiver to have. Their stores are ignored, so they must show
//! nothing that solving has not covered: **what an instruction makes of a foreign operand has escaped**, whichever class
//! the operand turns out to have. `heap` keeps that true.

mod arguments;
mod body;
mod builtin;
mod calls;
mod construction;
mod effects;
mod flow;
mod heap;
mod host;
mod meter;
mod numbers;
mod operators;
mod records;
mod solver;
mod transfer;
mod types;

pub use body::{BodyId, LoopBody, home_slot};
pub use calls::Target;
pub use effects::Locations;
pub use heap::{ITEMS, KEYS};
pub use meter::{Meter, has_headroom};
pub use records::record_keys;
pub use solver::{Instance, InstanceId, Solver};
pub use types::{Atom, Case, Origin, Shape, Type, TypeList, Types, tag_of};
