//! The format in which values cross the C boundary. This module only turns bytes into entries and back.
//!
//! ```text
//! message = u16 version (1), u16 count, entry...
//! entry   = u8 tag, u8 0, u16 size, payload          little-endian, no padding
//! ```
//!
//! Decoding borrows from the message, and gives an [`Error`] for any bytes that are not well formed.

use std::fmt;

const VERSION: u16 = 1;
/// The bytes before the payload of the first entry.
pub const HEADERS: usize = 8;
/// An entry's size is a `u16`.
pub const MAX_PAYLOAD: usize = u16::MAX as usize;
/// The largest reply whose size does not wrap.
pub const MAX_REPLY: usize = HEADERS + MAX_PAYLOAD;

mod tag {
    pub const BOOL: u8 = 1;
    pub const I32: u8 = 2;
    pub const I64: u8 = 3;
    pub const F32: u8 = 4;
    pub const F64: u8 = 5;
    pub const STRING: u8 = 6;
    pub const BYTES: u8 = 7;
    pub const HANDLE: u8 = 8;
    pub const VOID: u8 = 9;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry<'a> {
    Bool(bool),
    I32(i32),
    I64(i64),
    F32(f32),
    F64(f64),
    String(&'a str),
    Bytes(&'a [u8]),
    Handle { type_id: u32, instance_id: u32 },
    Void,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    Truncated {
        needed: usize,
        found: usize,
    },
    Version(u16),
    /// The byte after a tag is not 0.
    Reserved(u8),
    UnknownTag(u8),
    WrongSize {
        tag: u8,
        size: usize,
    },
    NotUtf8,
    /// A Void of 8 bytes.
    HostHandle,
    TrailingBytes(usize),
    /// A reply with more than one entry.
    SeveralEntries(u16),
    PayloadTooLong(usize),
    TooManyEntries,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Truncated { needed, found } => {
                write!(f, "it ends after {found} of the next {needed} bytes")
            }
            Self::Version(version) => write!(f, "its version is {version}, not {VERSION}"),
            Self::Reserved(byte) => write!(f, "the byte after a tag is {byte}, not 0"),
            Self::UnknownTag(tag) => write!(f, "tag {tag} is unknown"),
            Self::WrongSize { tag, size } => write!(f, "a value of tag {tag} cannot have {size} bytes"),
            Self::NotUtf8 => f.write_str("a string is not UTF-8"),
            Self::HostHandle => f.write_str("it holds a host handle, which the host never issued"),
            Self::TrailingBytes(count) => write!(f, "{count} bytes follow its last entry"),
            Self::SeveralEntries(count) => write!(f, "it has {count} entries, not one"),
            Self::PayloadTooLong(size) => write!(f, "it has {size} bytes, and the most is {MAX_PAYLOAD}"),
            Self::TooManyEntries => write!(f, "a message holds at most {} values", u16::MAX),
        }
    }
}

impl std::error::Error for Error {}

/// All the entries of a message. No bytes at all are a message without entries.
pub fn decode(mut message: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    if message.is_empty() {
        return Ok(Vec::new());
    }
    let (version, count) = take_header(&mut message)?;
    if version != VERSION {
        return Err(Error::Version(version));
    }
    let entries = (0..count).map(|_| {
        let (tag, size) = take_entry_header(&mut message)?;
        Entry::parse(tag, take(&mut message, size)?)
    });
    let entries = entries.collect::<Result<_, _>>()?;
    if message.is_empty() { Ok(entries) } else { Err(Error::TrailingBytes(message.len())) }
}

/// The value of a plugin's reply, as existing plugins write it: one too short for an entry is void, unused bytes may
/// follow, and the size of a long string or of long bytes has wrapped.
#[inline]
pub fn decode_reply(mut reply: &[u8]) -> Result<Entry<'_>, Error> {
    if reply.len() < HEADERS {
        return Ok(Entry::Void);
    }
    match take_header(&mut reply)? {
        (_, 0) => return Ok(Entry::Void),
        (VERSION, 1) => {}
        (VERSION, count) => return Err(Error::SeveralEntries(count)),
        (version, _) => return Err(Error::Version(version)),
    }
    let (tag, size) = take_entry_header(&mut reply)?;
    let fills_reply = matches!(tag, tag::STRING | tag::BYTES) && size == reply.len() % (MAX_PAYLOAD + 1);
    Entry::parse(tag, if fills_reply { reply } else { take(&mut reply, size)? })
}

/// Replaces `out` with a reply. The size of a long payload wraps, as [`decode_reply`] expects.
pub fn encode_reply(entry: Entry, out: &mut Vec<u8>) {
    Writer::new(out).append(entry, 1);
}

/// Builds a message in a buffer that can be used again. The buffer is a whole message after every step.
pub struct Writer<'a> {
    out: &'a mut Vec<u8>,
    count: u16,
}

impl<'a> Writer<'a> {
    /// Replaces `out` with the empty message.
    #[inline]
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        out.clear();
        out.extend_from_slice(&u32::from(VERSION).to_le_bytes());
        Self { out, count: 0 }
    }

    #[inline]
    pub fn push(&mut self, entry: Entry) -> Result<(), Error> {
        let size = entry.with_payload(|_, payload| payload.len());
        if size > MAX_PAYLOAD {
            return Err(Error::PayloadTooLong(size));
        }
        self.append(entry, self.count.checked_add(1).ok_or(Error::TooManyEntries)?);
        Ok(())
    }

    #[inline]
    fn append(&mut self, entry: Entry, count: u16) {
        entry.with_payload(|tag, payload| {
            let [low, high] = (payload.len() as u16).to_le_bytes();
            self.out.extend_from_slice(&[tag, 0, low, high]);
            self.out.extend_from_slice(payload);
        });
        self.count = count;
        self.out[2..4].copy_from_slice(&count.to_le_bytes());
    }
}

impl<'a> Entry<'a> {
    #[inline]
    fn parse(tag: u8, payload: &'a [u8]) -> Result<Self, Error> {
        let wrong_size = Error::WrongSize { tag, size: payload.len() };
        let four = || <[u8; 4]>::try_from(payload).map_err(|_| wrong_size);
        let eight = || <[u8; 8]>::try_from(payload).map_err(|_| wrong_size);
        Ok(match (tag, payload) {
            (tag::BOOL, &[byte]) => Self::Bool(byte != 0),
            (tag::I32, _) => Self::I32(i32::from_le_bytes(four()?)),
            (tag::I64, _) => Self::I64(i64::from_le_bytes(eight()?)),
            (tag::F32, _) => Self::F32(f32::from_le_bytes(four()?)),
            (tag::F64, _) => Self::F64(f64::from_le_bytes(eight()?)),
            (tag::STRING, _) => Self::String(str::from_utf8(payload).map_err(|_| Error::NotUtf8)?),
            (tag::BYTES, _) => Self::Bytes(payload),
            (tag::HANDLE, _) => {
                let both = u64::from_le_bytes(eight()?);
                Self::Handle { type_id: both as u32, instance_id: (both >> 32) as u32 }
            }
            (tag::VOID, []) => Self::Void,
            (tag::VOID, _) if payload.len() == 8 => return Err(Error::HostHandle),
            (tag::BOOL | tag::VOID, _) => return Err(wrong_size),
            _ => return Err(Error::UnknownTag(tag)),
        })
    }

    #[inline]
    fn with_payload<R>(self, take: impl FnOnce(u8, &[u8]) -> R) -> R {
        match self {
            Self::Bool(value) => take(tag::BOOL, &[value.into()]),
            Self::I32(value) => take(tag::I32, &value.to_le_bytes()),
            Self::I64(value) => take(tag::I64, &value.to_le_bytes()),
            Self::F32(value) => take(tag::F32, &value.to_le_bytes()),
            Self::F64(value) => take(tag::F64, &value.to_le_bytes()),
            Self::String(text) => take(tag::STRING, text.as_bytes()),
            Self::Bytes(bytes) => take(tag::BYTES, bytes),
            Self::Handle { type_id, instance_id } => {
                take(tag::HANDLE, &(u64::from(instance_id) << 32 | u64::from(type_id)).to_le_bytes())
            }
            Self::Void => take(tag::VOID, &[]),
        }
    }
}

#[inline]
fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Result<&'a [u8], Error> {
    let found = bytes.len();
    bytes.split_off(..count).ok_or(Error::Truncated { needed: count, found })
}

/// The version and the count.
#[inline]
fn take_header(bytes: &mut &[u8]) -> Result<(u16, u16), Error> {
    let header = take(bytes, 4)?;
    Ok((u16::from_le_bytes([header[0], header[1]]), u16::from_le_bytes([header[2], header[3]])))
}

/// The tag and the size.
#[inline]
fn take_entry_header(bytes: &mut &[u8]) -> Result<(u8, usize), Error> {
    let (tag, size) = take_header(bytes)?;
    match tag.to_le_bytes() {
        [tag, 0] => Ok((tag, size.into())),
        [_, reserved] => Err(Error::Reserved(reserved)),
    }
}
