//! The virtual machine: register bytecode with inline caches, which starts at once and is all that a browser needs.
//!
//! An instruction does only its common cases itself. For any other it falls back on its *site*, which names the MIR
//! operation that it came from, and [`nyash_mir::perform`] does that by the kernel's general route. Nyash frames live on the VM's
//! own stack, so calls between Nyash functions use no native stack. The VM counts calls and loop passes, and offers what
//! gets hot to a [`Tier`].

mod bytecode;
mod cases;
mod compile;
mod frame;
mod function;
mod machine;
mod plain;
mod print;
mod profile;
mod run;
mod slow;
mod tier;
mod traced;

pub use bytecode::BytecodeModule;
pub use machine::Vm;
pub use tier::{Answer, Profile, Progress, Tier};
pub use traced::BytecodePlace;
