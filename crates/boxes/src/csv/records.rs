//! Splits a text into records of cells. `csv_core` does that, and never fails, so this adds what it would read wrongly in
//! silence: the choice of separator, and a quote that is never closed or closes too early.

use std::fmt::Display;

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};
use memchr::{memchr_iter, memchr2};
use nyash_kernel::Raised;

use super::SEPARATORS;
use super::window::Window;
use crate::bytes::PIECE;
use crate::call::Call;

pub struct Records<'a> {
    pub window: Window<'a>,
    reader: Reader,
    separator: u8,
    /// None was given, and the first row has none, so it is one column or a title.
    lacks_separator: bool,
    /// The cells of the latest record one after another, and where each of the first `len` ends.
    cells: Vec<u8>,
    ends: Vec<usize>,
    len: usize,
}

impl<'a> Records<'a> {
    pub fn new(c: &Call, mut window: Window<'a>, given: Option<u8>, skip: usize) -> Result<Self, Raised> {
        skip_lines(c, &mut window, skip)?;
        let found = match given {
            Some(_) => given,
            None => find_separator(c, &mut window)?,
        };
        let separator = found.unwrap_or(SEPARATORS[0]);
        Ok(Self {
            window,
            reader: ReaderBuilder::new().delimiter(separator).build(),
            separator,
            lacks_separator: found.is_none(),
            cells: vec![0; 256],
            ends: vec![0; 16],
            len: 0,
        })
    }

    #[inline]
    pub fn footprint(&self) -> usize {
        self.window.footprint() + self.cells.len() + size_of_val(&self.ends[..])
    }

    #[inline]
    pub fn cells(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let mut start = 0;
        self.ends[..self.len].iter().map(move |&end| &self.cells[std::mem::replace(&mut start, end)..end])
    }

    /// Goes to the next record that is not empty, and gives whether there is one.
    #[inline]
    pub fn advance(&mut self, c: &Call) -> Result<bool, Raised> {
        while skip_line_ends(c, &mut self.window)? {
            self.read(c)?;
            let record = self.window.record();
            if record.iter().all(|&byte| byte == self.separator || byte.is_ascii_whitespace()) {
                continue;
            }
            let stray = if self.has_quoted_cell() { stray_after_quote(record, self.separator) } else { None };
            if self.lacks_separator {
                self.expect_no_separator(c, if record[0] == b'"' { stray.as_slice() } else { record })?;
            }
            if stray.is_some() {
                let cause = "a quote inside quotes must be doubled, or an earlier one is never closed";
                return Err(self.refuse(c, format_args!("a cell goes on after its closing quote; {cause}")));
            }
            return Ok(true);
        }
        Ok(false)
    }

    /// Otherwise the record is just its cells, with at most one byte after each.
    #[inline]
    fn has_quoted_cell(&self) -> bool {
        self.window.record().len() > self.len + self.ends[..self.len].last().unwrap_or(&0)
    }

    #[inline]
    fn read(&mut self, c: &Call) -> Result<(), Raised> {
        let mut filled = 0;
        self.len = 0;
        loop {
            c.session.poll()?;
            let rest = self.window.rest(c)?;
            // A line end is added to the last line. Only an open quote keeps that from ending the record.
            let is_at_end = rest.is_empty();
            let input = if is_at_end { b"\n" } else { &rest[..rest.len().min(PIECE)] };
            let (result, read, written, ended) =
                self.reader.read_record(input, &mut self.cells[filled..], &mut self.ends[self.len..]);
            self.window.advance(if is_at_end { 0 } else { read });
            filled += written;
            self.len += ended;
            match result {
                ReadRecordResult::Record | ReadRecordResult::End => return Ok(()),
                ReadRecordResult::InputEmpty if is_at_end => {
                    return Err(self.refuse(c, "a quote is never closed"));
                }
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull => double(c, self.footprint(), &mut self.cells)?,
                ReadRecordResult::OutputEndsFull => double(c, self.footprint(), &mut self.ends)?,
            }
        }
    }

    /// Bytes that are not text may look like any fault, so they are named first.
    #[cold]
    pub fn refuse(&self, c: &Call, reason: impl Display) -> Raised {
        match str::from_utf8(self.window.record()) {
            Ok(_) => self.window.refuse(c, reason),
            Err(_) => self.window.refuse_bytes(c),
        }
    }

    fn expect_no_separator(&self, c: &Call, unquoted: &[u8]) -> Result<(), Raised> {
        let Some(&found) = unquoted.iter().find(|byte| SEPARATORS.contains(byte)) else {
            return Ok(());
        };
        Err(self.refuse(c, format_args!(
            "this row has {}, and the first has no separator; pass over a title with `skip`, or give the `separator`",
            name(found)
        )))
    }
}

/// The first byte that follows a cell's closing quote, and is no separator or line end.
#[inline]
fn stray_after_quote(record: &[u8], separator: u8) -> Option<u8> {
    let (mut quotes, mut is_quoted) = (memchr_iter(b'"', record), false);
    while let Some(at) = quotes.next() {
        match record.get(at + 1) {
            _ if !is_quoted => is_quoted = at == 0 || record[at - 1] == separator,
            Some(b'"') => _ = quotes.next(),
            Some(&next) if next != separator && !b"\r\n".contains(&next) => return Some(next),
            _ => is_quoted = false,
        }
    }
    None
}

fn double<T: Copy + Default>(c: &Call, held: usize, items: &mut Vec<T>) -> Result<(), Raised> {
    let more = size_of_val(&items[..]);
    c.session.admit(held + more)?;
    items.try_reserve_exact(items.len()).map_err(|_| c.session.out_of_memory(more))?;
    items.resize(2 * items.len(), T::default());
    Ok(())
}

fn name(separator: u8) -> &'static str {
    match separator {
        b',' => "a comma",
        b';' => "a semicolon",
        _ => "a tab",
    }
}

/// Starts a record after them, and gives whether there is one.
#[inline]
fn skip_line_ends(c: &Call, window: &mut Window) -> Result<bool, Raised> {
    loop {
        window.start_record();
        match window.rest(c)?.first() {
            Some(b'\r' | b'\n') => window.advance(1),
            first => return Ok(first.is_some()),
        }
        c.session.poll()?;
    }
}

fn skip_lines(c: &Call, window: &mut Window, mut count: usize) -> Result<(), Raised> {
    while count > 0 {
        c.session.poll()?;
        window.start_record();
        let rest = window.rest(c)?;
        let Some(end) = memchr2(b'\n', b'\r', rest) else {
            match rest.len() {
                0 => break,
                len => window.advance(len),
            }
            continue;
        };
        let is_cr = rest[end] == b'\r';
        window.advance(end + 1);
        if is_cr && window.rest(c)?.starts_with(b"\n") {
            window.advance(1);
        }
        count -= 1;
    }
    Ok(())
}

/// The one that the first row with any text has outside quotes. That row is left unread.
fn find_separator(c: &Call, window: &mut Window) -> Result<Option<u8>, Raised> {
    while skip_line_ends(c, window)? {
        let (mut found, mut has_text) = (Vec::new(), false);
        // A quote opens only at the start of a cell, or just after one has closed.
        let (mut is_quoted, mut may_open) = (false, true);
        while let Some(&byte) = window.rest(c)?.first().filter(|byte| is_quoted || !b"\r\n".contains(byte)) {
            let is_separator = !is_quoted && SEPARATORS.contains(&byte);
            let is_quote = byte == b'"' && (is_quoted || may_open);
            is_quoted ^= is_quote;
            may_open = is_separator || is_quote;
            has_text |= !is_separator && byte != b' ';
            if is_separator && !found.contains(&byte) {
                found.push(byte);
            }
            window.advance(1);
            c.session.poll()?;
        }
        if let [first, second, ..] = found[..]
            && has_text
        {
            let (first, second) = (name(first), name(second));
            return Err(window.refuse(c, format_args!(
                "either {first} or {second} may separate its cells; give the `separator`, or pass over a title with `skip`"
            )));
        }
        if has_text {
            window.restart_record();
            return Ok(found.pop());
        }
    }
    Ok(None)
}
