//! The stack on which programs are compiled.

use crate::{Error, Result};

/// Whatever thread the host calls from, source may be nested to the limit.
pub(crate) fn on_large_stack<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    nyash_kernel::on_large_stack(work)
        .map_err(|error| Error::Setup(format!("cannot reserve a stack: {error}")))?
}
