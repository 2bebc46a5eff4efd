//! BufferBox: bytes that can grow.

use std::any::TypeId;
use std::cell::Ref;

use memchr::memchr;
use nyash_kernel::{
    Bytes, ErrorKind, Intrinsic, Iteration, NyashBox, Of, Outcome, Packed, Portable, ProvidedClass, Provider,
    Raised, Session, Signature, Storage, Value,
};

use crate::call::{Call, clamp, clamp_from_end, method, position_or_minus_one, quoted, to_index};
use crate::class::LazyClass;
use crate::gives;
use crate::promise::Inlined;
use crate::scratch::{CountedVec, collect, vec_with_capacity};
use crate::search::find_bytes;

pub const FRESH: Signature = gives::fresh("BufferBox");

#[repr(transparent)]
struct Buffer(Bytes);

impl NyashBox for Buffer {
    fn bytes(&self) -> Option<Ref<'_, [u8]>> {
        Some(self.0.borrow())
    }

    fn pack(&self, session: &Session, _: &mut Vec<Value>) -> Packed {
        let bytes = self.0.borrow();
        let mut copy = vec_with_capacity(session, bytes.len())?;
        copy.extend_from_slice(&bytes);
        Ok(Some(Box::new(PackedBuffer(copy))))
    }
}

struct PackedBuffer(Vec<u8>);

impl Portable for PackedBuffer {
    fn unpack(&self, session: &Session) -> Outcome {
        new_buffer(session, &self.0)
    }

    fn footprint(&self) -> usize {
        self.0.capacity()
    }
}

pub fn provider() -> Provider {
    let class = LazyClass::new("BufferBox", Storage::State(TypeId::of::<Buffer>()), methods)
        .with_iteration(Iteration::Indexed);
    Provider::new("kernel:buffer@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .constructor(method("BufferBox", 0..=1, FRESH, |c| {
            let len = c.optional(0, Call::count)?.unwrap_or(0);
            adopt(c.session, collect(c.session, len, std::iter::repeat_n(0, len))?)
        }))
        .method(
            method("length / size / len", 0, gives::INTEGER, |c| Ok(this(c).borrow().len()))
                .inlined_as(Intrinsic::BytesLength),
        )
        .method(
            method("get", 1, gives::INTEGER_OR_NULL, |c| {
                Ok(this(c)
                    .borrow()
                    .get(to_index(c.integer(0)?))
                    .map_or(Value::NULL, |&byte| i64::from(byte).into()))
            })
            .inlined_as(Intrinsic::BytesGet),
        )
        .method(method("set", 2, gives::NULL.changing(), set).inlined_as(Intrinsic::BytesSet))
        .method(
            method("push", 1, gives::NULL.changing(), |c| push(c, byte(c.session, &c.args[0])?))
                .inlined_as(Intrinsic::BytesPush),
        )
        .method(method("write / append", 1, gives::INTEGER.changing(), write))
        .method(method("indexOf", 1..=2, gives::INTEGER, index_of))
        .method(method("readInt", 2, gives::INTEGER, read_integer).inlined_as(Intrinsic::BytesRead))
        .method(method("readInt", 3, gives::INTEGER, read_integer))
        .method(
            method("writeInt", 3, gives::NULL.changing(), write_integer).inlined_as(Intrinsic::BytesWrite),
        )
        .method(method("writeInt", 4, gives::NULL.changing(), write_integer))
        .method(method("readAll", 0, Signature::gives(Of::List(&Of::Integer)), |c| {
            c.session.list(this(c).borrow().iter().map(|&byte| i64::from(byte).into()))
        }))
        .method(method("slice", 1..=2, FRESH, |c| {
            let bytes = this(c).borrow();
            new_buffer(c.session, &bytes[c.range(bytes.len(), clamp_from_end)?])
        }))
        .method(method("clear / fini", 0, gives::NULL.changing(), |c| {
            this(c).change(|bytes| *bytes = Vec::new());
            c.session.set_footprint(c.this, 0)
        }))
        .method(method("toText", 0, gives::TEXT, |c| match str::from_utf8(&this(c).borrow()) {
            Ok(text) => c.session.text(text),
            Err(error) => {
                Err(c.unusable(format_args!("needs UTF-8, which byte {} is not", error.valid_up_to())))
            }
        }))
        .method(method("equals", 1, gives::BOOL, |c| {
            Ok(buffer_bytes(&c.args[0]).is_some_and(|other| *other == *this(c).borrow()))
        }))
}

#[inline]
fn this<'a>(c: &Call<'a>) -> &'a Bytes {
    &c.state::<Buffer>().0
}

#[inline]
fn byte(session: &Session, value: &Value) -> Result<u8, Raised> {
    let Some(integer) = value.as_integer() else {
        return Err(
            session.raise(ErrorKind::Type, format!("a byte is an integer, not {}", session.type_name(value)))
        );
    };
    integer
        .try_into()
        .map_err(|_| session.raise(ErrorKind::Value, format!("a byte is from 0 to 255, not {integer}")))
}

fn set(c: &Call) -> Result<(), Raised> {
    let position = c.integer(0)?;
    let byte = byte(c.session, &c.args[1])?;
    let len = this(c).borrow().len();
    if to_index(position) < len {
        this(c).change(|bytes| bytes[to_index(position)] = byte);
        return Ok(());
    }
    if to_index(position) == len { push(c, byte) } else { Err(c.outside(position, len)) }
}

#[inline]
fn reserve(c: &Call, bytes: &mut Vec<u8>, more: usize) -> Result<(), Raised> {
    if more > bytes.capacity() - bytes.len() {
        let capacity = bytes.len().saturating_add(more).max(bytes.capacity() * 2).max(64);
        c.session.set_footprint(c.this, capacity)?;
        bytes.try_reserve_exact(capacity - bytes.len()).map_err(|_| c.session.out_of_memory(capacity))?;
    }
    Ok(())
}

#[inline]
fn push(c: &Call, byte: u8) -> Result<(), Raised> {
    this(c).change(|bytes| reserve(c, bytes, 1).map(|()| bytes.push(byte)))
}

#[inline]
fn append(c: &Call, more: &[u8]) -> Result<(), Raised> {
    this(c).change(|bytes| reserve(c, bytes, more.len()).map(|()| bytes.extend_from_slice(more)))
}

fn write(c: &Call) -> Result<usize, Raised> {
    let source = &c.args[0];
    if source.identity() == c.this.identity() {
        this(c).change(|bytes| reserve(c, bytes, bytes.len()).map(|()| bytes.extend_from_within(..)))?;
    } else if let Some(text) = source.as_str() {
        append(c, text.as_bytes())?;
    } else if let Some(bytes) = buffer_bytes(source) {
        append(c, &bytes)?;
    } else {
        let list =
            source.as_list().ok_or_else(|| c.wrong_type(0, "a string, a buffer or an array of bytes"))?;
        let mut bytes = CountedVec::with_capacity(c.session, list.len())?;
        for item in list.iter() {
            bytes.push(byte(c.session, &item)?);
        }
        append(c, &bytes)?;
    }
    Ok(this(c).borrow().len())
}

fn index_of(c: &Call) -> Result<i64, Raised> {
    let (bytes, sought) = (this(c).borrow(), &c.args[0]);
    let from = c.optional(1, Call::integer)?.map_or(0, |from| clamp(from, bytes.len()));
    let rest = &bytes[from..];
    let found = match sought.as_str() {
        _ if sought.as_integer().is_some() => memchr(byte(c.session, sought)?, rest),
        Some(text) => find_bytes(rest, text.as_bytes()),
        None => {
            let other =
                buffer_bytes(sought).ok_or_else(|| c.wrong_type(0, "a byte, a string or a buffer"))?;
            find_bytes(rest, &other)
        }
    };
    Ok(position_or_minus_one(found.map(|offset| from + offset)))
}

/// The width of an integer, from the second argument, and whether it is big-endian, from the one at `order`.
#[inline]
fn integer_layout(c: &Call, order: usize) -> Result<(usize, bool), Raised> {
    let width = match c.integer(1)? {
        width @ 1..=8 => width as usize,
        width => return Err(c.unusable(format_args!("needs 1 to 8 bytes, not {width}"))),
    };
    match c.optional(order, Call::str)? {
        None | Some("little") => Ok((width, false)),
        Some("big") => Ok((width, true)),
        Some(other) => {
            Err(c.unusable(format_args!(r#"needs the order "little" or "big", not {}"#, quoted(other))))
        }
    }
}

fn read_integer(c: &Call) -> Result<i64, Raised> {
    let (position, (width, is_big), bytes) = (c.integer(0)?, integer_layout(c, 2)?, this(c).borrow());
    let Some(stretch) = bytes.get(to_index(position)..).and_then(|rest| rest.get(..width)) else {
        let first_outside = if position < 0 { position } else { position.max(bytes.len() as i64) };
        return Err(c.outside(first_outside, bytes.len()));
    };
    let shift_in = |number: i64, &byte: &u8| number << 8 | i64::from(byte);
    Ok(if is_big { stretch.iter().fold(0, shift_in) } else { stretch.iter().rfold(0, shift_in) })
}

fn write_integer(c: &Call) -> Result<(), Raised> {
    let (position, (width, is_big), number) = (c.integer(0)?, integer_layout(c, 3)?, c.integer(2)?);
    if width < 8 && number >> (8 * width) != 0 {
        let most = (1_i64 << (8 * width)) - 1;
        return Err(c.unusable(format_args!("needs an integer from 0 to {most}, not {number}")));
    }
    let (start, len) = (to_index(position), this(c).borrow().len());
    if start > len {
        return Err(c.outside(position, len));
    }
    if start + width > len {
        append(c, &[0; 8][..start + width - len])?;
    }
    let ordered = if is_big { (number << (64 - 8 * width)).to_be_bytes() } else { number.to_le_bytes() };
    this(c).change(|bytes| bytes[start..start + width].copy_from_slice(&ordered[..width]));
    Ok(())
}

/// A BufferBox that takes over these bytes.
pub fn adopt(session: &Session, bytes: Vec<u8>) -> Outcome {
    let footprint = bytes.capacity();
    let buffer = session.native(Buffer(Bytes::new(bytes)))?;
    session.set_footprint(&buffer, footprint).map(|()| buffer)
}

/// A BufferBox with a copy of these bytes.
pub fn new_buffer(session: &Session, bytes: &[u8]) -> Outcome {
    let mut copy = vec_with_capacity(session, bytes.len())?;
    copy.extend_from_slice(bytes);
    adopt(session, copy)
}

/// The bytes of a BufferBox, or `None` for any other value. Let go of them before any Nyash code runs.
pub fn buffer_bytes(buffer: &Value) -> Option<Ref<'_, [u8]>> {
    buffer.state::<Buffer>()?.bytes()
}
