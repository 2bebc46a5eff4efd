//! Boxes from shared libraries. Engines reach boxes only through the kernel, so all that this crate makes is
//! factories: [`Plugins::install`] adds them to a runtime, after the linked-in ones.
//!
//! | Module | Its job |
//! |---|---|
//! | `config` | The tables of `nyash.toml` and `nyash_box.toml` |
//! | `library` | Loading, descriptors and the raw call |
//! | `port` | One box of a loaded library, and the protocol of a call |
//! | `source` | A configured library: finding it, and loading it when it is first wanted |
//! | `select` | Which provider each type gets, and verification before the run |
//! | `install` | The factories that those choices add to a runtime |
//! | `call`, `instance` | Values to TLV and back; who holds each instance |
//! | `class`, `value_class` | What the kernel sees: plugin boxes, and strings and numbers with a plugin's methods |
//! | `verify` | The checks of `nyash plugin verify` |
//!
//! A library is trusted not to break memory. All else that it says is checked.

#![deny(unsafe_code)]

mod call;
#[allow(unsafe_code)]
mod class;
mod config;
mod install;
#[allow(unsafe_code)]
mod instance;
#[allow(unsafe_code)]
mod library;
mod port;
mod select;
mod source;
#[allow(unsafe_code)]
mod value_class;
mod verify;

pub use config::Plugins;
pub use install::Selection;
pub use nyash_plugin_sdk::{abi, tlv};
pub use port::MAX_LONG_REPLY;
pub use verify::{Check, Verdict};
