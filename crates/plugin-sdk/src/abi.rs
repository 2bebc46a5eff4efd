//! The types and numbers of the binary interface. `include/nyash_plugin.h` says the same in C.

use std::ffi::c_char;
use std::fmt;

/// The method that makes an instance. It is called on instance 0.
pub const BIRTH: u32 = 0;
/// The method that ends an instance.
pub const FINI: u32 = u32::MAX;

/// A method's id by its name, or 0.
pub type Resolve = unsafe extern "C" fn(method: *const c_char) -> u32;

/// `*out_len` holds the capacity on entry, the bytes written on success, and the size needed on a short buffer.
pub type Invoke = unsafe extern "C" fn(
    instance_id: u32,
    method_id: u32,
    args: *const u8,
    args_len: usize,
    out: *mut u8,
    out_len: *mut usize,
) -> i32;

/// `nyash_plugin_invoke`, the v1 entry. Here the method comes before the instance.
pub type InvokeV1 = unsafe extern "C" fn(
    type_id: u32,
    method_id: u32,
    instance_id: u32,
    args: *const u8,
    args_len: usize,
    out: *mut u8,
    out_len: *mut usize,
) -> i32;

/// What a library exports as `nyash_typebox_<BoxName>`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TypeBox {
    pub abi_tag: u32,
    pub version: u16,
    pub struct_size: u16,
    pub name: *const c_char,
    pub resolve: Option<Resolve>,
    pub invoke_id: Option<Invoke>,
    pub capabilities: u64,
}

impl TypeBox {
    pub const ABI_TAG: u32 = 0x5459_4258;
    /// It is 1, although the interface is called v2.
    pub const VERSION: u16 = 1;
    pub const SIZE: u16 = size_of::<Self>() as u16;
}

// SAFETY: a descriptor is never written, and reading through `name` takes unsafe code of its own.
unsafe impl Sync for TypeBox {}

/// What a call returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub i32);

impl Status {
    pub const OK: Self = Self(0);
    pub const SHORT_BUFFER: Self = Self(-1);
    pub const BAD_TYPE: Self = Self(-2);
    pub const BAD_METHOD: Self = Self(-3);
    pub const BAD_ARGUMENTS: Self = Self(-4);
    pub const PLUGIN_ERROR: Self = Self(-5);
    pub const NO_MEMORY: Self = Self(-6);
    pub const BAD_UTF8: Self = Self(-7);
    pub const BAD_HANDLE: Self = Self(-8);
    pub const VERSION_MISMATCH: Self = Self(-9);
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let meaning = match *self {
            Self::OK => "ok",
            Self::SHORT_BUFFER => "short buffer",
            Self::BAD_TYPE => "bad type",
            Self::BAD_METHOD => "bad method",
            Self::BAD_ARGUMENTS => "bad arguments",
            Self::PLUGIN_ERROR => "plugin error",
            Self::NO_MEMORY => "no memory",
            Self::BAD_UTF8 => "bad UTF-8",
            Self::BAD_HANDLE => "bad handle",
            Self::VERSION_MISMATCH => "version mismatch",
            _ => "unknown",
        };
        write!(f, "status {} ({meaning})", self.0)
    }
}
