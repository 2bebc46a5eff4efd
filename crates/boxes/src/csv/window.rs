//! The part of a text that is being read: all of a string, or of a file only what follows the start of the current record.
//!
//! It is UTF-8 as far as the file is text. That is checked cell by cell, so bytes that another encoding has no character for
//! are passed on as one that UTF-8 never has, and fail in their own row.

use std::borrow::Cow;
use std::fmt::Display;

use encoding_rs::{Decoder, Encoding, UTF_8};
use nyash_kernel::{ErrorKind, Raised};

use crate::call::Call;
use crate::charset;
use crate::file::Input;
use crate::lines::count_line_ends;
use crate::scratch::append_bytes;

const NOT_UTF_8: u8 = 0xFF;
/// Bytes in the longest byte order mark.
const MARK: usize = 3;

pub struct Window<'a> {
    bytes: Cow<'a, [u8]>,
    /// Where the current record starts, and how far it has been read.
    start: usize,
    at: usize,
    lines_dropped: usize,
    path: Option<String>,
    /// None once all has been read.
    input: Option<Input>,
    /// None for UTF-8.
    decoder: Option<Decoder>,
}

impl<'a> Window<'a> {
    fn new(bytes: Cow<'a, [u8]>) -> Self {
        Self { bytes, start: 0, at: 0, lines_dropped: 0, path: None, input: None, decoder: None }
    }

    pub fn of_text(text: &'a str) -> Self {
        Self::new(text.strip_prefix('\u{FEFF}').unwrap_or(text).as_bytes().into())
    }

    /// A byte order mark comes before the encoding that is given.
    pub fn of_file(c: &Call, path: &str, given: Option<&'static Encoding>) -> Result<Self, Raised> {
        let (mut input, mut first) = (Input::open(c.session, path)?, Vec::new());
        let mut has_more = true;
        while has_more && first.len() < MARK {
            has_more = input.read(c.session, path, &mut first)?;
        }
        let (encoding, mark) = Encoding::for_bom(&first).unwrap_or((given.unwrap_or(UTF_8), 0));
        let mut this = Self {
            path: Some(path.to_owned()),
            input: has_more.then_some(input),
            decoder: (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling()),
            ..Self::new(Vec::new().into())
        };
        this.append(c, &first[mark..])?;
        Ok(this)
    }

    pub fn footprint(&self) -> usize {
        let buffer = self.input.as_ref().map_or(0, Input::footprint);
        buffer + if let Cow::Owned(bytes) = &self.bytes { bytes.capacity() } else { 0 }
    }

    /// What has not been read, which is nothing only at the end.
    #[inline]
    pub fn rest(&mut self, c: &Call) -> Result<&[u8], Raised> {
        while self.at == self.bytes.len() && self.input.is_some() {
            self.refill(c)?;
        }
        Ok(&self.bytes[self.at..])
    }

    #[inline]
    pub fn advance(&mut self, len: usize) {
        self.at += len;
    }

    #[inline]
    pub fn start_record(&mut self) {
        self.start = self.at;
    }

    pub fn restart_record(&mut self) {
        self.at = self.start;
    }

    /// What has been read of the current record.
    #[inline]
    pub fn record(&self) -> &[u8] {
        &self.bytes[self.start..self.at]
    }

    pub fn encoding(&self) -> Option<&'static str> {
        self.decoder.as_ref().map(|decoder| decoder.encoding().name())
    }

    #[inline(never)]
    fn refill(&mut self, c: &Call) -> Result<(), Raised> {
        let (Some(input), Some(path)) = (&mut self.input, &self.path) else { return Ok(()) };
        let bytes = self.bytes.to_mut();
        // A CR stays, since with what follows it may be one line end.
        let done = self.start - usize::from(bytes[..self.start].ends_with(b"\r"));
        self.lines_dropped += count_line_ends(&bytes[..done]);
        bytes.drain(..done);
        (self.start, self.at) = (self.start - done, self.at - done);
        let mut undecoded = Vec::new();
        if !input.read(c.session, path, if self.decoder.is_some() { &mut undecoded } else { bytes })? {
            self.input = None;
        }
        self.append(c, &undecoded)
    }

    fn append(&mut self, c: &Call, more: &[u8]) -> Result<(), Raised> {
        let bytes = self.bytes.to_mut();
        // A build without files has none, and is spared the tables of all the encodings.
        let decoder = self.decoder.as_mut().filter(|_| cfg!(feature = "system"));
        let Some(decoder) = decoder else { return append_bytes(c.session, bytes, more) };
        if charset::decode(c, decoder, more, self.input.is_none(), bytes)?.is_some() {
            bytes.push(NOT_UTF_8);
            self.input = None;
        }
        Ok(())
    }

    /// Raises the ValueError of a fault in the current record.
    #[cold]
    pub fn refuse(&self, c: &Call, reason: impl Display) -> Raised {
        let line = self.lines_dropped + count_line_ends(&self.bytes[..self.start]) + 1;
        let file = self.path.as_ref().map(|path| format!(" of `{path}`")).unwrap_or_default();
        c.session.raise(ErrorKind::Value, format!("invalid CSV at line {line}{file}: {reason}"))
    }

    #[cold]
    pub fn refuse_bytes(&self, c: &Call) -> Raised {
        match self.encoding() {
            Some(encoding) => self.refuse(c, format_args!("this row is not {encoding} text")),
            None => self.refuse(
                c,
                r#"this row is not UTF-8; give the file's `encoding`, such as "windows-1252" or "shift_jis""#,
            ),
        }
    }
}
