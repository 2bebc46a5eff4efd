//! Values as TLV messages, and two helpers that spare C from writing and reading those by hand.

use std::cell::RefCell;
use std::mem::MaybeUninit;

use nyash::kernel::{Session, Value};
use nyash_plugin_sdk::tlv::{self, Entry};

use crate::handles::{held, hold, settled, type_id};
use crate::status::{Attempt, Refusal, required};
use crate::{NyHandle, NySession, NyStatus};

/// Borrowed bytes, with no terminator. `data` may be null when `size` is 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct NyBytes {
    pub data: *const u8,
    pub size: usize,
}

impl NyBytes {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self { data: bytes.as_ptr(), size: bytes.len() }
    }

    /// Keeps the bytes in `home`, in place of those that were lent before.
    pub(crate) fn lend(home: &RefCell<Vec<u8>>, bytes: Vec<u8>) -> Self {
        home.replace(bytes);
        Self::of(&home.borrow())
    }

    /// # Safety
    /// The bytes stay while the result is used.
    pub(crate) unsafe fn as_slice<'a>(self) -> Attempt<&'a [u8]> {
        // SAFETY: by the contract.
        unsafe { slice(self.data, self.size, "data") }
    }
}

/// # Safety
/// The pointer is null, or to that many items, which stay while the result is used.
pub(crate) unsafe fn slice<'a, T>(first: *const T, count: usize, name: &str) -> Attempt<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    // SAFETY: by the contract.
    required((!first.is_null()).then(|| unsafe { std::slice::from_raw_parts(first, count) }), name)
}

/// The numbers are TLV's tags.
#[repr(C)]
pub enum NyTag {
    Bool = 1,
    Integer = 3,
    Float = 5,
    String = 6,
    Bytes = 7,
    Handle = 8,
    Null = 9,
}

/// One entry of a message. Only the fields that go with its tag mean anything.
#[repr(C)]
pub struct NyValue {
    /// A `NyTag`.
    pub tag: u32,
    /// An integer, or a bool.
    pub integer: i64,
    pub real: f64,
    /// A string, or bytes.
    pub bytes: NyBytes,
    pub handle: NyHandle,
    /// The type of a handle in a reply. It is ignored in arguments.
    pub type_id: u32,
}

impl From<tlv::Error> for Refusal {
    fn from(error: tlv::Error) -> Self {
        let status = if error == tlv::Error::NotUtf8 { NyStatus::BadUtf8 } else { NyStatus::BadArguments };
        status.because(format_args!("bad message: {error}"))
    }
}

pub(crate) fn decode(session: &Session, message: &[u8]) -> Attempt<Vec<Value>> {
    tlv::decode(message)?.into_iter().map(|entry| to_value(session, entry)).collect()
}

#[inline]
pub(crate) fn to_value(session: &Session, entry: Entry) -> Attempt<Value> {
    match entry {
        Entry::Void => Ok(Value::NULL),
        Entry::Bool(truth) => Ok(truth.into()),
        Entry::I32(integer) => Ok(i64::from(integer).into()),
        Entry::I64(integer) => Ok(integer.into()),
        Entry::F32(real) => Ok(f64::from(real).into()),
        Entry::F64(real) => Ok(real.into()),
        Entry::String(text) => settled(session, session.text(text)),
        Entry::Bytes(bytes) => settled(session, nyash_boxes::new_buffer(session, bytes)),
        Entry::Handle { instance_id, .. } => held(session, instance_id),
    }
}

pub(crate) fn encode(session: &Session, value: Value) -> Attempt<Vec<u8>> {
    let buffer = nyash_boxes::buffer_bytes(&value);
    let mut reply = Vec::new();
    tlv::encode_reply(to_entry(session, &value, buffer.as_deref())?, &mut reply);
    Ok(reply)
}

/// `buffer` has the value's bytes, if it is a BufferBox. Any other box gets a new handle.
#[inline]
pub(crate) fn to_entry<'a>(
    session: &Session,
    value: &'a Value,
    buffer: Option<&'a [u8]>,
) -> Attempt<Entry<'a>> {
    Ok(match value {
        value if let Some(truth) = value.as_bool() => Entry::Bool(truth),
        value if let Some(integer) = value.as_integer() => Entry::I64(integer),
        value if let Some(real) = value.as_float() => Entry::F64(real),
        value if let Some(text) = value.as_str() => Entry::String(text),
        _ if let Some(bytes) = buffer => Entry::Bytes(bytes),
        value if value.is_null() => Entry::Void,
        value => {
            Entry::Handle { type_id: type_id(value.class()), instance_id: hold(session, value.clone())? }
        }
    })
}

impl NyValue {
    /// # Safety
    /// If it is a string or bytes, those are valid.
    pub(crate) unsafe fn entry(&self) -> Attempt<Entry<'_>> {
        let is = |tag: NyTag| self.tag == tag as u32;
        // SAFETY: by the contract.
        let bytes = || unsafe { self.bytes.as_slice() };
        Ok(match self.tag {
            _ if is(NyTag::Bool) => Entry::Bool(self.integer != 0),
            _ if is(NyTag::Integer) => Entry::I64(self.integer),
            _ if is(NyTag::Float) => Entry::F64(self.real),
            _ if is(NyTag::String) => {
                Entry::String(str::from_utf8(bytes()?).map_err(|_| tlv::Error::NotUtf8)?)
            }
            _ if is(NyTag::Bytes) => Entry::Bytes(bytes()?),
            _ if is(NyTag::Handle) => Entry::Handle { type_id: self.type_id, instance_id: self.handle },
            _ if is(NyTag::Null) => Entry::Void,
            tag => return Err(NyStatus::BadArguments.because(format_args!("{tag} is no NyTag"))),
        })
    }

    pub(crate) fn of(entry: Entry) -> Self {
        let blank = |tag: NyTag| Self {
            tag: tag as u32,
            integer: 0,
            real: 0.0,
            bytes: NyBytes::of(&[]),
            handle: 0,
            type_id: 0,
        };
        match entry {
            Entry::Void => blank(NyTag::Null),
            Entry::Bool(truth) => Self { integer: truth.into(), ..blank(NyTag::Bool) },
            Entry::I32(integer) => Self::of(Entry::I64(integer.into())),
            Entry::I64(integer) => Self { integer, ..blank(NyTag::Integer) },
            Entry::F32(real) => Self::of(Entry::F64(real.into())),
            Entry::F64(real) => Self { real, ..blank(NyTag::Float) },
            Entry::String(text) => Self { bytes: NyBytes::of(text.as_bytes()), ..blank(NyTag::String) },
            Entry::Bytes(bytes) => Self { bytes: NyBytes::of(bytes), ..blank(NyTag::Bytes) },
            Entry::Handle { type_id, instance_id } => {
                Self { handle: instance_id, type_id, ..blank(NyTag::Handle) }
            }
        }
    }
}

/// Makes a message of `count` values, valid until this is called again. A string holds at most 65,535 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ny_tlv_encode(
    session: Option<&NySession>,
    values: *const NyValue,
    count: usize,
    out: Option<&mut MaybeUninit<NyBytes>>,
) -> NyStatus {
    NySession::attempt(session, |this| {
        let mut message = Vec::new();
        let mut writer = tlv::Writer::new(&mut message);
        // SAFETY: by the crate's contract.
        unsafe {
            for value in slice(values, count, "values")? {
                writer.push(value.entry()?)?;
            }
        }
        required(out, "out")?.write(NyBytes::lend(&this.arguments, message));
        Ok(())
    })
}

/// Reads the one value of a reply. Its bytes, of any length, point into the reply.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ny_tlv_decode(
    session: Option<&NySession>,
    reply: NyBytes,
    out: Option<&mut MaybeUninit<NyValue>>,
) -> NyStatus {
    NySession::attempt(session, |_| {
        // SAFETY: by the crate's contract.
        required(out, "out")?.write(NyValue::of(tlv::decode_reply(unsafe { reply.as_slice() }?)?));
        Ok(())
    })
}
