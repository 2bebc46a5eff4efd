//! How the library's methods are written: as closures over a [`Call`], which checks the types of arguments.

use std::fmt::Display;
use std::ops::Range;
use std::time::Duration;

use nyash_kernel::{
    Arity, Callback, ErrorKind, List, NativeMethod, NyashBox, Raised, Session, Signature, Tag, Text, Value,
};

/// The operands of one call. The kernel has checked the class of the receiver and the number of arguments.
pub struct Call<'a> {
    pub session: &'a Session,
    pub this: &'a Value,
    pub args: &'a [Value],
    pub name: &'static str,
}

/// A method, function or constructor. Its signature is `None` only if no signature could tell the truth.
pub fn method<R: Into<Value>>(
    name: &'static str,
    arity: impl Into<Arity>,
    signature: impl Into<Option<Signature>>,
    body: impl Fn(&Call) -> Result<R, Raised> + Send + Sync + 'static,
) -> NativeMethod {
    let function = move |session: &Session, this: &Value, args: &[Value]| {
        body(&Call { session, this, args, name }).map(Into::into)
    };
    crate::promise::method(name, arity.into(), signature.into(), function)
}

pub const OWN_RECEIVER: &str = "a method is called on a box of its own class";

impl<'a> Call<'a> {
    #[inline]
    pub fn state<T: NyashBox>(&self) -> &'a T {
        self.this.state().expect(OWN_RECEIVER)
    }

    #[inline]
    pub fn integer(&self, index: usize) -> Result<i64, Raised> {
        self.args[index].as_integer().ok_or_else(|| self.wrong_type(index, "an integer"))
    }

    #[inline]
    pub fn number(&self, index: usize) -> Result<f64, Raised> {
        self.args[index].as_number().ok_or_else(|| self.wrong_type(index, "a number"))
    }

    #[inline]
    pub fn text(&self, index: usize) -> Result<&'a Text, Raised> {
        self.args[index].as_text().ok_or_else(|| self.wrong_type(index, "a string"))
    }

    #[inline]
    pub fn str(&self, index: usize) -> Result<&'a str, Raised> {
        self.text(index).map(Text::as_str)
    }

    #[inline]
    pub fn list(&self, index: usize) -> Result<&'a List, Raised> {
        self.args[index].as_list().ok_or_else(|| self.wrong_type(index, "an array"))
    }

    #[inline]
    pub fn callback<const N: usize>(&self, index: usize) -> Result<Callback<'a, N>, Raised> {
        Some(&self.args[index])
            .filter(|value| value.tag() == Tag::Function)
            .map(|function| Callback::new(self.session, function))
            .ok_or_else(|| self.wrong_type(index, "a function"))
    }

    /// An argument that may be left out, read by one of the methods above.
    #[inline]
    pub fn optional<T>(
        &self,
        index: usize,
        read: impl FnOnce(&Self, usize) -> Result<T, Raised>,
    ) -> Result<Option<T>, Raised> {
        (index < self.args.len()).then(|| read(self, index)).transpose()
    }

    /// An integer that says how many, and so is not negative.
    pub fn count(&self, index: usize) -> Result<usize, Raised> {
        match self.integer(index)? {
            count @ 0.. => Ok(to_index(count)),
            count => Err(self.unusable(format_args!("needs a count of 0 or more, not {count}"))),
        }
    }

    /// A time to wait, in milliseconds.
    pub fn duration(&self, index: usize) -> Result<Duration, Raised> {
        let milliseconds = self.number(index)?;
        let duration = Duration::try_from_secs_f64(milliseconds / 1000.0);
        duration.map_err(|_| self.unusable(format_args!("cannot wait for {milliseconds} milliseconds")))
    }

    pub fn radix(&self, index: usize) -> Result<u32, Raised> {
        match self.integer(index)? {
            radix @ 2..=36 => Ok(radix as u32),
            radix => Err(self.unusable(format_args!("needs a radix from 2 to 36, not {radix}"))),
        }
    }

    /// The arguments `(i, [j])`, each put by `place` within contents of that length.
    #[inline]
    pub fn range(&self, len: usize, place: impl Fn(i64, usize) -> usize) -> Result<Range<usize>, Raised> {
        let start = place(self.integer(0)?, len);
        let end = self.optional(1, Self::integer)?.map_or(len, |end| place(end, len));
        Ok(start..end.max(start))
    }

    #[cold]
    pub fn wrong_type(&self, index: usize, wanted: &str) -> Raised {
        let (name, found) = (self.name, self.session.type_name(&self.args[index]));
        let message = match self.args.len() {
            1 => format!("`{name}` takes {wanted}, not {found}"),
            _ => format!("`{name}` takes {wanted} as argument {}, not {found}", index + 1),
        };
        self.session.raise(ErrorKind::Type, message)
    }

    /// Raises a ValueError whose message goes on from the method's name.
    #[cold]
    pub fn unusable(&self, reason: impl Display) -> Raised {
        self.session.raise(ErrorKind::Value, format!("`{}` {reason}", self.name))
    }

    #[cold]
    pub fn outside(&self, position: i64, len: usize) -> Raised {
        let owner = self.session.type_name(self.this);
        self.session
            .raise(ErrorKind::Index, format!("position {position} is outside this {owner} of length {len}"))
    }
}

/// A position as an index, which for a negative one is beyond all contents.
#[inline]
pub fn to_index(position: i64) -> usize {
    usize::try_from(position).unwrap_or(usize::MAX)
}

/// As [`to_index`], but a negative position counts from the end.
#[inline]
pub fn to_index_from_end(position: i64, len: usize) -> usize {
    to_index(if position < 0 { position + len as i64 } else { position })
}

#[inline]
pub fn clamp(position: i64, len: usize) -> usize {
    position.clamp(0, len as i64) as usize
}

/// As [`clamp`], but a negative position counts from the end.
#[inline]
pub fn clamp_from_end(position: i64, len: usize) -> usize {
    clamp(if position < 0 { position + len as i64 } else { position }, len)
}

/// What a search gives to the program.
#[inline]
pub fn position_or_minus_one(found: Option<usize>) -> i64 {
    found.map_or(-1, |position| position as i64)
}

/// The start of a user's text, quoted for a message.
pub fn quoted(text: &str) -> String {
    const SHOWN: usize = 60;
    match text.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
