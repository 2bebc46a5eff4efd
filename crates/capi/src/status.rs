//! Failures as statuses, and the checks at the edge of every function.

use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use nyash::Error;

/// Down to -8, these are the numbers that plugins use.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NyStatus {
    Ok = 0,
    /// An unknown type, or a receiver of another type.
    BadType = -2,
    /// An id that `ny_method_id` did not give.
    BadMethod = -3,
    /// A null pointer, a malformed message, or a second run.
    BadArguments = -4,
    /// The program raised an error. The session can go on.
    Raised = -5,
    BadUtf8 = -7,
    /// A handle that has been released, or was never given.
    BadHandle = -8,
    /// The source has mistakes, or a file or a provider cannot be used.
    CompileError = -10,
    /// The program called `exit`.
    Exited = -11,
    /// A limit was passed or the session was interrupted. It runs no more code.
    Halted = -12,
    /// A fault in Nyash itself. The session can only be freed.
    Internal = -13,
}

pub(crate) struct Refusal {
    pub status: NyStatus,
    pub message: String,
    /// What the program or the session has reported, if that is the reason.
    pub cause: Option<Error>,
}

pub(crate) type Attempt<T = ()> = Result<T, Refusal>;

impl NyStatus {
    pub(crate) fn because(self, message: impl std::fmt::Display) -> Refusal {
        Refusal { status: self, message: message.to_string(), cause: None }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Setup(_) | Error::Compile(_) => NyStatus::CompileError,
            Error::Raised(_) => NyStatus::Raised,
            Error::Exit(_) => NyStatus::Exited,
            Error::Halted(_) => NyStatus::Halted,
            _ => NyStatus::BadArguments,
        };
        let refusal = status.because(error.report(false).trim_start_matches("error: ").trim_end());
        Self { cause: Some(error), ..refusal }
    }
}

impl Refusal {
    pub fn c_message(&self) -> CString {
        CString::new(self.message.replace('\0', "\\0")).unwrap_or_default()
    }
}

pub(crate) fn without_panic(work: impl FnOnce() -> Attempt) -> Attempt {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(NyStatus::Internal.because("Nyash panicked")))
}

pub(crate) fn required<T>(pointer: Option<T>, name: &str) -> Attempt<T> {
    pointer.ok_or_else(|| NyStatus::BadArguments.because(format_args!("`{name}` is null")))
}

/// # Safety
/// The pointer is null, or to a string that ends in a NUL and outlives the result.
pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Attempt<&'a str> {
    // SAFETY: by the contract.
    let text = required((!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }), name)?;
    text.to_str().map_err(|_| NyStatus::BadUtf8.because(format_args!("`{name}` is not UTF-8")))
}
