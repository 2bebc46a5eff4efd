//! The boxes and functions that every program has. Each module is one provider, and uses only what the kernel offers
//! to any embedder's.
//!
//! Two rules hold throughout:
//! - A method's [`Signature`](nyash_kernel::Signature) is all that it does, since the optimiser trusts it unchecked.
//!   `promise` and `class` are where that is vouched for, and with `sqlite` have all the unsafe code.
//! - Releasing a value or calling back runs Nyash code, so neither happens while a box's state is borrowed.

#![deny(unsafe_code)]

mod array;
mod buffer;
mod bytes;
mod call;
mod canvas;
mod channel;
#[cfg(any(feature = "csv", feature = "encodings"))]
mod charset;
#[allow(unsafe_code)]
mod class;
mod collection;
mod console;
#[cfg(feature = "csv")]
mod csv;
mod difference;
mod elementary;
mod encoding;
mod env;
mod error;
mod file;
mod float;
mod function;
mod future;
mod gives;
#[cfg(feature = "hashes")]
mod hash;
mod heap;
mod holders;
mod integer;
mod iterator;
mod jit;
mod json;
mod left_out;
mod lines;
mod map;
mod math;
#[cfg(feature = "network")]
mod network;
mod options;
mod path;
mod patience;
mod plain;
mod process;
#[allow(unsafe_code)]
mod promise;
mod random;
mod regex;
mod result;
mod scratch;
mod search;
mod secure;
mod set;
mod sort;
#[cfg(feature = "sqlite")]
mod sqlite;
mod stdin;
mod string;
mod system;
mod time;
mod timer;
#[cfg(feature = "toml")]
mod toml;
#[cfg(any(feature = "sqlite", feature = "system"))]
mod turns;
mod variant;
mod weak;
mod words;
mod worker;

cfg_select! {
    feature = "system" => {
        mod args;
        pub mod draft;
        mod temp_dir;
    }
    _ => {
        system::lacking_box!(args, "ArgsBox");
        system::lacking_box!(temp_dir, "TempDirBox");
    }
}

use std::sync::Arc;

pub use buffer::{buffer_bytes, new_buffer};
pub use canvas::{Draw, Drawing, canvas_provider};
#[cfg(not(feature = "csv"))]
use left_out::csv;
#[cfg(not(feature = "hashes"))]
use left_out::hash;
#[cfg(not(feature = "sqlite"))]
use left_out::sqlite;
#[cfg(not(feature = "toml"))]
use left_out::toml;
#[cfg(not(feature = "network"))]
use left_out::{http as network, tcp};
pub use lines::lines;
pub use map::{map_entries, map_get, new_map};
#[cfg(feature = "network")]
use network::tcp;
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
        heap::provider,
        buffer::provider,
        iterator::provider,
        function::provider,
        error::provider,
        result::provider,
        future::provider,
        channel::provider,
        worker::provider,
        weak::provider,
        console::provider,
        math::provider,
        random::provider,
        time::provider,
        timer::provider,
        json::provider,
        regex::provider,
        hash::provider,
        encoding::provider,
        csv::provider,
        toml::provider,
        sqlite::provider,
        file::provider,
        path::provider,
        temp_dir::provider,
        env::provider,
        args::provider,
        process::provider,
        network::provider,
        tcp::provider,
        canvas::provider,
        jit::provider,
    ];
    providers.into_iter().map(|provider| Arc::new(provider()) as _).collect()
}
