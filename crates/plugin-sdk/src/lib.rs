//! Write a Nyash plugin in safe Rust: implement [`PluginBox`], name the type in [`export!`], and build a `cdylib`.
//!
//! ```
//! use nyash_plugin_sdk::{Args, Method, PluginBox, Result, export};
//!
//! struct Tally(i64);
//!
//! impl PluginBox for Tally {
//!     const TYPE_ID: u32 = 100;
//!     const METHODS: &[Method<Self>] = &[
//!         ("get", |this, _| Ok(this.0.into())),
//!         ("add", |this, args| {
//!             this.0 = this.0.checked_add(args.integer(0)?).ok_or("the tally is full")?;
//!             Ok(this.0.into())
//!         }),
//!     ];
//!
//!     fn birth(_: &Args) -> Result<Self> {
//!         Ok(Self(0))
//!     }
//! }
//!
//! export!(TallyBox = Tally);
//! ```
//!
//! `fini` is the type's `Drop`. An error or a panic becomes a status, which the program sees as a PluginError.
//! [`abi`] and [`tlv`] are the binary interface itself, which the host uses too.

pub mod abi;
#[doc(hidden)]
pub mod export;
pub mod tlv;
mod values;

pub use export::Exported;
pub use values::{Args, Error, Reply, Result};

/// A method's name and its function.
pub type Method<T> = (&'static str, fn(&mut T, &Args) -> Result<Reply>);

/// The state of one instance of a box. Hosts call from any thread, one call at a time.
pub trait PluginBox: Send + Sized + 'static {
    /// What handles to this box carry: the `type_id` of its configuration.
    const TYPE_ID: u32;
    const METHODS: &[Method<Self>];

    /// Takes the arguments of `new`.
    fn birth(args: &Args) -> Result<Self>;
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/plugins.md")]
struct Manual;
