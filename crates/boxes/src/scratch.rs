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

/// Makes room to write `more` bytes straight into the printer's buffer.
pub fn reserve_text(printer: &mut Printer, more: usize) -> Result<(), Raised> {
    let len = printer.out.len().saturating_add(more);
    printer.session.admit_draft(len)?;
    printer.out.try_reserve(more).map_err(|_| printer.session.out_of_memory(len))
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

/// Adds to bytes that may never end, such as a file's. They can be no more than a string holds.
pub fn append_bytes(session: &Session, bytes: &mut Vec<u8>, more: &[u8]) -> Result<(), Raised> {
    if more.len() > bytes.capacity() - bytes.len() {
        let len = bytes.len().saturating_add(more.len());
        session.admit_text(len)?;
        bytes.try_reserve(more.len()).map_err(|_| session.out_of_memory(len))?;
    }
    bytes.extend_from_slice(more);
    Ok(())
}
