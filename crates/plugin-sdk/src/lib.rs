//! The binary interface of Nyash plugins.

pub mod abi;
pub mod tlv;
