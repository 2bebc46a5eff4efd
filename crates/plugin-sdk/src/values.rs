//! What a method takes, gives and fails with.

use std::fmt::Display;

use crate::Exported;
use crate::abi::Status;
use crate::tlv::{self, Entry};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failing status, with the words that the program's PluginError will carry. `?` makes one of any error or text.
#[derive(Debug)]
pub struct Error {
    pub(crate) status: Status,
    pub(crate) text: String,
}

impl Error {
    pub fn new(status: Status, text: impl Display) -> Self {
        let status =
            if matches!(status, Status::OK | Status::SHORT_BUFFER) { Status::PLUGIN_ERROR } else { status };
        Self { status, text: text.to_string() }
    }
}

impl<E: Display> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(Status::PLUGIN_ERROR, error)
    }
}

/// The arguments of a call, counted from 0. One that is absent or of another type is an error.
pub struct Args<'a>(pub(crate) Vec<Entry<'a>>);

impl<'a> Args<'a> {
    pub fn entries(&self) -> &[Entry<'a>] {
        &self.0
    }

    pub fn bool(&self, index: usize) -> Result<bool> {
        match self.0.get(index) {
            Some(&Entry::Bool(value)) => Ok(value),
            _ => Err(expected(index, "a bool")),
        }
    }

    pub fn integer(&self, index: usize) -> Result<i64> {
        match self.0.get(index) {
            Some(&Entry::I64(value)) => Ok(value),
            Some(&Entry::I32(value)) => Ok(value.into()),
            _ => Err(expected(index, "an integer")),
        }
    }

    /// A float, or an integer as the nearest float.
    pub fn number(&self, index: usize) -> Result<f64> {
        match self.0.get(index) {
            Some(&Entry::F64(value)) => Ok(value),
            Some(&Entry::F32(value)) => Ok(value.into()),
            _ => self.integer(index).map(|value| value as f64).map_err(|_| expected(index, "a number")),
        }
    }

    pub fn text(&self, index: usize) -> Result<&'a str> {
        match self.0.get(index) {
            Some(&Entry::String(text)) => Ok(text),
            _ => Err(expected(index, "a string")),
        }
    }

    /// The bytes of a BufferBox or of a string.
    pub fn bytes(&self, index: usize) -> Result<&'a [u8]> {
        match self.0.get(index) {
            Some(&Entry::Bytes(bytes)) => Ok(bytes),
            _ => self.text(index).map(str::as_bytes).map_err(|_| expected(index, "a buffer or a string")),
        }
    }

    /// Lends a box of this library. The receiver is already lent, so it is an error here.
    pub fn with_box<T: Exported, R>(&self, index: usize, work: impl FnOnce(&mut T) -> R) -> Result<R> {
        match self.0.get(index) {
            Some(&Entry::Handle { type_id, instance_id }) if type_id == T::TYPE_ID => {
                T::instances().lend(instance_id, work)
            }
            _ => Err(expected(index, &format!("a {}", T::NAME))),
        }
    }
}

fn expected(index: usize, what: &str) -> Error {
    Error::new(Status::BAD_ARGUMENTS, format!("argument {} must be {what}", index + 1))
}

/// A method's result. `into()` makes one of `()`, a bool, a number, text, bytes or an `Option` of those.
pub struct Reply(pub(crate) Vec<u8>);

impl Reply {
    /// A new box of this library.
    pub fn new_box<T: Exported>(state: T) -> Self {
        Entry::Handle { type_id: T::TYPE_ID, instance_id: T::instances().insert(state) }.into()
    }
}

impl From<Entry<'_>> for Reply {
    fn from(entry: Entry) -> Self {
        let mut message = Vec::with_capacity(2 * tlv::HEADERS);
        tlv::encode_reply(entry, &mut message);
        Self(message)
    }
}

impl<T: Into<Reply>> From<Option<T>> for Reply {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(|| Entry::Void.into(), Into::into)
    }
}

macro_rules! replies {
    ($($source:ty => |$value:pat_param| $entry:expr;)*) => {$(
        impl From<$source> for Reply {
            fn from($value: $source) -> Self {
                $entry.into()
            }
        }
    )*};
}

replies! {
    () => |()| Entry::Void;
    bool => |value| Entry::Bool(value);
    i32 => |value| Entry::I64(value.into());
    i64 => |value| Entry::I64(value);
    usize => |value| Entry::I64(value as i64);
    f64 => |value| Entry::F64(value);
    &str => |text| Entry::String(text);
    String => |text| Entry::String(&text);
    &[u8] => |bytes| Entry::Bytes(bytes);
    Vec<u8> => |bytes| Entry::Bytes(&bytes);
}
