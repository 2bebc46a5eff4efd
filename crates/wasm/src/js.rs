//! The functions that JavaScript supplies, behind safe ones. JavaScript never keeps a pointer or calls back.
//!
//! To send bytes, it puts them in a queue, from which [`receive`] takes them.

use std::time::Duration;

use nyash::Stream;
use serde_json::Value as Json;

mod imports {
    #[link(wasm_import_module = "nyash")]
    unsafe extern "C" {
        pub safe fn next_length() -> usize;
        pub fn take_next(into: *mut u8);
        pub fn reply(json: *const u8, length: usize);
        pub fn output(is_error: bool, bytes: *const u8, length: usize);
        /// When it gives false, the reason is in the queue.
        pub fn draw(json: *const u8, length: usize) -> bool;
        pub safe fn unix_milliseconds() -> f64;
        pub safe fn monotonic_milliseconds() -> f64;
        /// In seconds, or NaN for an unknown zone.
        pub fn zone_offset(name: *const u8, length: usize, unix_seconds: f64) -> f64;
        pub safe fn wait(milliseconds: f64);
        pub safe fn busy();
        pub safe fn random_seed() -> u64;
    }
}

pub use imports::{busy, random_seed};

pub fn receive() -> Vec<u8> {
    let mut bytes = vec![0; imports::next_length()];
    // SAFETY: it writes as many bytes as it has just announced.
    unsafe { imports::take_next(bytes.as_mut_ptr()) };
    bytes
}

pub fn reply(reply: &Json) {
    let json = reply.to_string();
    // SAFETY: it only reads those bytes.
    unsafe { imports::reply(json.as_ptr(), json.len()) }
}

pub fn write(stream: Stream, bytes: &[u8]) {
    // SAFETY: it only reads those bytes.
    unsafe { imports::output(stream == Stream::Error, bytes.as_ptr(), bytes.len()) }
}

/// Fails with JavaScript's reason.
pub fn draw(drawing: &Json) -> Result<(), String> {
    let json = drawing.to_string();
    // SAFETY: it only reads those bytes.
    let drawn = unsafe { imports::draw(json.as_ptr(), json.len()) };
    if drawn { Ok(()) } else { Err(String::from_utf8_lossy(&receive()).into_owned()) }
}

pub fn unix_time() -> Duration {
    duration(imports::unix_milliseconds())
}

pub fn monotonic_time() -> Duration {
    duration(imports::monotonic_milliseconds())
}

pub fn zone_offset(name: &str, unix_seconds: i64) -> Option<i32> {
    // SAFETY: it only reads those bytes.
    let offset = unsafe { imports::zone_offset(name.as_ptr(), name.len(), unix_seconds as f64) };
    (!offset.is_nan()).then_some(offset as i32)
}

pub fn wait(duration: Duration) {
    imports::wait(duration.as_secs_f64() * 1e3);
}

fn duration(milliseconds: f64) -> Duration {
    Duration::from_micros((milliseconds * 1e3) as u64)
}
