//! The boxes and functions that every program has. Each module is one provider, and uses only what the kernel offers
//! to any embedder's.
//!
//! Two rules hold throughout:
//! - A method's [`Signature`](nyash_kernel::Signature) is all that it does, since the optimiser trusts it unchecked.
//! - Releasing a value or calling back runs Nyash code, so neither happens while a box's state is borrowed.

#![forbid(unsafe_code)]

mod array;
mod buffer;
mod call;
mod collection;
mod console;
mod error;
mod float;
mod function;
mod future;
mod gives;
mod integer;
mod map;
mod math;
mod plain;
mod result;
mod scratch;
mod set;
mod sort;
mod string;
mod table;
mod weak;

use std::sync::Arc;

pub use buffer::{buffer_bytes, new_buffer};
pub use map::{map_entries, map_get, new_map};
use nyash_kernel::BoxFactory;
pub use set::set_members;

/// The whole library. Add these to a runtime first, so that later providers can replace them.
pub fn providers() -> Vec<Arc<dyn BoxFactory>> {
    let providers = [
        plain::null_provider,
        plain::bool_provider,
        integer::provider,
        float::provider,
        string::provider,
        array::provider,
        map::provider,
        set::provider,
        buffer::provider,
        function::provider,
        error::provider,
        result::provider,
        future::provider,
        weak::provider,
        console::provider,
        math::provider,
    ];
    providers.into_iter().map(|provider| Arc::new(provider()) as _).collect()
}
