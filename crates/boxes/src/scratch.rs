//! Working memory whose size the program chooses. It is asked for first, so that too much is an error and no abort.

use std::cell::Cell;

use nyash_kernel::{Outcome, Printer, Raised, Session};

/// A buffer that has grown past this is not kept for the next call.
const MAX_KEPT: usize = 64 * 1024;

#[derive(Default)]
struct Spare(Cell<String>);

/// Lends a printer whose buffer the session reuses, so that short texts are put together without allocating.
#[inline]
pub fn with_printer<R>(session: &Session, write: impl FnOnce(&mut Printer) -> R) -> R {
    let spare = session.local(Spare::default);
    let mut printer = Printer::new(session);
    printer.out = spare.0.take();
    let result = write(&mut printer);
    if printer.out.capacity() <= MAX_KEPT {
        printer.out.clear();
        spare.0.set(printer.out);
    }
    result
}

/// The string that `write` puts together.
#[inline]
pub fn build_text(session: &Session, write: impl FnOnce(&mut Printer) -> Result<(), Raised>) -> Outcome {
    with_printer(session, |printer| {
        write(printer)?;
        session.text(&printer.out)
    })
}

pub fn vec_with_capacity<T>(session: &Session, capacity: usize) -> Result<Vec<T>, Raised> {
    let bytes = capacity.saturating_mul(size_of::<T>());
    session.admit(bytes)?;
    let mut items = Vec::new();
    items.try_reserve_exact(capacity).map_err(|_| session.out_of_memory(bytes))?;
    Ok(items)
}

/// Collects at most `len` items.
pub fn collect<T>(session: &Session, len: usize, items: impl Iterator<Item = T>) -> Result<Vec<T>, Raised> {
    let mut collected = vec_with_capacity(session, len)?;
    collected.extend(items);
    Ok(collected)
}
