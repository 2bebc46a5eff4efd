//! Boxes from shared libraries.

pub use nyash_plugin_sdk::{abi, tlv};
