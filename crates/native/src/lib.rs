//! What compiled code needs at run time, whichever compiler made it.
//!
//! Compiled code knows the kernel's layouts but no addresses: it names [`Symbol`]s, which a [`Linker`] resolves. What it does not do inline, it asks of a [`Helper`]. The VM enters it through an [`Entry`], and values
//! cross in either direction only as [`JitValue`]s.

mod claim;
mod entry;
mod helpers;
mod linker;

pub use claim::{Claim, Claimed, Members};
pub use entry::{Entry, Guard};
pub use helpers::Helper;
pub use linker::{Link, Linker, SiteKey, Symbol};
pub use nyash_kernel::JitValue;
