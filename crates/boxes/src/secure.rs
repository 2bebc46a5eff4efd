//! RandomBox's methods for secrets. They draw on the host's secure source, which no seed affects.

use std::cell::RefCell;

use nyash_kernel::{ErrorKind, Outcome, Raised, Session};

use crate::buffer;
use crate::bytes::PIECE;
use crate::call::Call;
use crate::scratch::collect;

/// Asking the system takes longer than making a UUID, so it is asked for this many at once.
const BATCH: usize = 64;

#[derive(Default)]
struct Unused(RefCell<Vec<[u8; 16]>>);

fn fill(session: &Session, bytes: &mut [u8]) -> Result<(), Raised> {
    let failed = |error| session.raise(ErrorKind::Io, format!("cannot get secure random bytes: {error}"));
    session.poll()?;
    session.host().secure_bytes(bytes).map_err(failed)
}

pub fn bytes(c: &Call) -> Outcome {
    let len = c.count(0)?;
    let mut bytes = collect(c.session, len, std::iter::repeat_n(0, len))?;
    bytes.chunks_mut(PIECE).try_for_each(|piece| fill(c.session, piece))?;
    buffer::adopt(c.session, bytes)
}

/// Version 4 of RFC 9562.
pub fn uuid(c: &Call) -> Outcome {
    let unused = c.session.local(Unused::default);
    if unused.0.borrow().is_empty() {
        let mut batch = vec![[0; 16]; BATCH];
        fill(c.session, batch.as_flattened_mut())?;
        unused.0.replace(batch);
    }
    let mut bytes = unused.0.borrow_mut().pop().expect("it has just been filled");
    bytes[6] = bytes[6] & 0x0F | 0x40;
    bytes[8] = bytes[8] & 0x3F | 0x80;
    let mut digits = const_hex::Buffer::<16>::new();
    let (digits, mut text) = (digits.format(&bytes).as_bytes(), [b'-'; 36]);
    for (dashes, group) in [0..8, 8..12, 12..16, 16..20, 20..32].into_iter().enumerate() {
        text[group.start + dashes..group.end + dashes].copy_from_slice(&digits[group]);
    }
    c.session.text_of_utf_8(&text).expect("it is ASCII")
}
