//! The display and inspect forms of values, and joining them into strings.

use std::fmt::Write;

use smallvec::SmallVec;

use crate::dispatch::slots_of;
use crate::heap::{Filling, Numeral, push_plainly_quoted, push_within_capacity};
use crate::protocol::method::TO_STRING;
use crate::{Callee, ClassId, ClassKind, Counted, ErrorKind, Outcome, Raised, Session, Tag, Text, Value};

/// Parts of up to this many bytes are joined in a draft. A longer one may be added to where it lies.
const SHORT: usize = 128;
/// Fewer characters than this are joined without a look at which part is the longest.
const LONG: usize = 256;
/// So many bytes are written in no time.
const PIECE: usize = 4096;
/// A buffer that has grown past this is not kept for the next draft.
const MAX_SPARE: usize = 64 * 1024;

/// Writes values as text. A provider's box gets one in [`crate::NyashBox::display`].
pub struct Printer<'a> {
    pub session: &'a Session,
    pub out: String,
    /// Whether this is the form of `inspect()`.
    pub inspecting: bool,
    /// The containers that are being written.
    open: Vec<usize>,
}

impl<'a> Printer<'a> {
    #[inline]
    pub fn new(session: &'a Session) -> Self {
        Self { session, out: String::new(), inspecting: false, open: Vec::new() }
    }

    pub fn value(&mut self, value: &Value) -> Result<(), Raised> {
        match value.tag() {
            Tag::Null => self.text("null")?,
            Tag::Bool => self.text(if value.as_bool() == Some(true) { "true" } else { "false" })?,
            Tag::Integer => self.integer(value.raw().bits as i64)?,
            Tag::Float if self.inspecting => self.text(&format!("{:?}", f64::from_bits(value.raw().bits)))?,
            Tag::Float => with_digits(f64::from_bits(value.raw().bits), |digits| self.text(digits))?,
            Tag::Text if self.inspecting => self.quoted(value.as_str().unwrap_or_default())?,
            Tag::Text => self.text(value.as_str().unwrap_or_default())?,
            Tag::Function => self.text("<function>")?,
            Tag::List => {
                let elements = value.as_list().into_iter().flat_map(|list| list.iter());
                self.container(value, "[", "]", elements, |printer, element| printer.value(&element))?;
            }
            Tag::Native => {
                value.as_native().map_or(Ok(()), |state| state.display(value, self))?;
                // A provider may have written to the buffer without asking.
                self.session.admit_draft(self.out.len())?;
            }
            Tag::Record | Tag::Variant => self.record(value)?,
        }
        Ok(())
    }

    #[inline]
    pub fn integer(&mut self, integer: i64) -> Result<(), Raised> {
        self.numeral(&Numeral::integer(integer, 10))
    }

    #[inline(always)]
    pub(crate) fn numeral(&mut self, numeral: &Numeral) -> Result<(), Raised> {
        self.reserve(numeral.len())?;
        Filling::append(&mut self.out, numeral.len(), |filling| filling.numeral(numeral));
        Ok(())
    }

    /// Writes text of any length, or raises if the whole would be too long to keep.
    #[inline(always)]
    pub fn text(&mut self, text: &str) -> Result<(), Raised> {
        if push_within_capacity(&mut self.out, text) { Ok(()) } else { self.grow_by(text) }
    }

    #[cold]
    fn grow_by(&mut self, text: &str) -> Result<(), Raised> {
        self.reserve(text.len()).map(|()| self.out.push_str(text))
    }

    /// Makes room to write `more` bytes straight into the buffer.
    #[inline(always)]
    pub fn reserve(&mut self, more: usize) -> Result<(), Raised> {
        if more <= self.out.capacity() - self.out.len() { Ok(()) } else { self.grow(more) }
    }

    #[cold]
    fn grow(&mut self, more: usize) -> Result<(), Raised> {
        let len = self.out.len().saturating_add(more);
        if len > PIECE {
            self.session.poll()?;
        }
        self.session.admit_draft(len)?;
        self.out.try_reserve(more).map_err(|_| self.session.out_of_memory(len))
    }

    pub fn repeated(&mut self, piece: &str, times: usize) -> Result<(), Raised> {
        let (start, len) = (self.out.len(), piece.len().saturating_mul(times));
        self.reserve(len)?;
        if let &[byte] = piece.as_bytes() {
            Filling::append(&mut self.out, times, |filling| filling.repeated(byte, times));
            return Ok(());
        }
        self.out.push_str(&piece[..piece.len().min(len)]);
        while self.out.len() - start < len {
            let written = self.out.len() - start;
            self.out.extend_from_within(start..start + written.min(len - written));
        }
        Ok(())
    }

    /// Writes a string as JSON does.
    #[inline(never)]
    pub fn quoted(&mut self, text: &str) -> Result<(), Raised> {
        self.text("\"")?;
        // With no early way out, this tests many bytes at a time.
        if text.bytes().fold(false, |found, byte| found | needs_escape(byte)) {
            self.escaped(text)?;
        } else {
            self.text(text)?;
        }
        self.text("\"")
    }

    /// The same, but faster for a short one.
    #[inline(always)]
    pub fn quoted_text(&mut self, text: &Text) -> Result<(), Raised> {
        if push_plainly_quoted(&mut self.out, text) { Ok(()) } else { self.quoted(text.as_str()) }
    }

    fn escaped(&mut self, mut text: &str) -> Result<(), Raised> {
        while let Some(at) = text.bytes().position(needs_escape) {
            self.text(&text[..at])?;
            match text.as_bytes()[at] {
                b'"' => self.text(r#"\""#)?,
                b'\\' => self.text(r"\\")?,
                0x8 => self.text(r"\b")?,
                0xC => self.text(r"\f")?,
                b'\n' => self.text(r"\n")?,
                b'\r' => self.text(r"\r")?,
                b'\t' => self.text(r"\t")?,
                control => self.text(&format!(r"\u{control:04x}"))?,
            }
            text = &text[at + 1..];
        }
        self.text(text)
    }

    /// Writes `Name()`.
    pub fn opaque(&mut self, value: &Value) {
        _ = write!(self.out, "{}()", self.session.type_name(value));
    }

    /// Writes entries with commas between brackets, or `...` there if `this` is met inside itself.
    pub fn container<T>(
        &mut self,
        this: &Value,
        open: &str,
        close: &str,
        entries: impl Iterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Result<(), Raised>,
    ) -> Result<(), Raised> {
        let identity = this.identity().unwrap_or_default();
        if self.open.contains(&identity) {
            return self.text(&format!("{}...{}", open.trim_end(), close.trim_start()));
        }
        self.open.push(identity);
        self.text(open)?;
        let session = self.session;
        session.nested(|| {
            entries.enumerate().try_for_each(|(index, entry)| {
                self.text(if index == 0 { "" } else { ", " })?;
                write(self, entry)
            })
        })?;
        self.open.pop();
        self.text(close)
    }

    fn fields(&mut self, this: &Value, name: &str, fields: Vec<(&str, Value)>) -> Result<(), Raised> {
        if fields.is_empty() {
            return self.text(&format!("{name} {{}}"));
        }
        self.container(this, &format!("{name} {{ "), " }", fields.into_iter(), |printer, (name, value)| {
            printer.text(name)?;
            printer.text(": ")?;
            printer.value(&value)
        })
    }

    fn record(&mut self, value: &Value) -> Result<(), Raised> {
        let (session, program) = (self.session, self.session.program());
        let slots = slots_of(value);
        let parts = |count| (0..count).map(|slot| slots.get(slot));
        let part = |printer: &mut Self, part: Value| printer.value(&part);
        match &session.runtime().class(value.class()).kind {
            ClassKind::Dead(_) => session.expect_alive(value),
            _ if self.inspecting
                && let Some(fields) = session.public_fields(value) =>
            {
                self.fields(value, session.type_name(value), fields)
            }
            &ClassKind::Variant(id) if program[id].is_tuple => {
                self.container(value, "(", ")", parts(slots.len()), part)
            }
            ClassKind::Variant(id) => {
                let variant = &program[*id];
                let name = format!("{}::{}", &program[variant.enum_name], &program[variant.name]);
                let names = variant.part_names.iter().map(|&name| &program[name]);
                match variant.parts {
                    0 => self.text(&name),
                    count if names.len() == 0 => {
                        self.container(value, &(name + "("), ")", parts(count), part)
                    }
                    count => self.fields(value, &name, names.zip(parts(count)).collect()),
                }
            }
            _ if value.class() == ClassId::RESULT => {
                let open = if matches!(value.as_result(), Some(Ok(_))) { "Ok(" } else { "Err(" };
                self.container(value, open, ")", parts(1), part)
            }
            _ => match (value.as_error(), session.own_to_string(value, self.out.len())?) {
                (Some((kind, message)), _) => [kind.as_str(), Some(": "), message.as_str()]
                    .into_iter()
                    .try_for_each(|part| self.text(part.unwrap_or_default())),
                (_, Some(text)) => self.text(text.as_str().unwrap_or_default()),
                _ => self.text(&format!("{}()", session.type_name(value))),
            },
        }
    }
}

#[inline(always)]
fn needs_escape(byte: u8) -> bool {
    (byte < b' ') | (byte == b'"') | (byte == b'\\')
}

/// Lends the fewest digits that read back as the float, with no exponent and no `.0`.
fn with_digits<R>(float: f64, read: impl FnOnce(&str) -> R) -> R {
    // In this range the faster routine writes no exponent either.
    if !(1e-4..1e15).contains(&float.abs()) {
        return read(&float.to_string());
    }
    let mut buffer = zmij::Buffer::new();
    let digits = buffer.format_finite(float);
    read(digits.strip_suffix(".0").unwrap_or(digits))
}

impl Session {
    /// Lends a printer whose buffer the session reuses, so that short texts are put together without allocating.
    #[inline]
    pub fn with_printer<R>(&self, write: impl FnOnce(&mut Printer) -> R) -> R {
        let mut printer = Printer { out: self.spare_draft.take(), ..Printer::new(self) };
        let result = write(&mut printer);
        if printer.out.capacity() <= MAX_SPARE {
            printer.out.clear();
            self.spare_draft.set(printer.out);
        }
        result
    }

    /// The string that `write` puts together.
    #[inline]
    pub fn build_text(&self, write: impl FnOnce(&mut Printer) -> Result<(), Raised>) -> Outcome {
        self.with_printer(|printer| {
            write(printer)?;
            self.keep_draft(&printer.out)
        })
    }

    /// The display form, as a string.
    pub fn display(&self, value: &Value) -> Outcome {
        match value.as_integer() {
            Some(integer) => self.numeral_text(&Numeral::integer(integer, 10)),
            None if let Some(float) = value.as_float() => with_digits(float, |digits| self.text(digits)),
            None if value.tag() == Tag::Text => Ok(value.clone()),
            None => self.print(value, false),
        }
    }

    #[inline(always)]
    pub(crate) fn numeral_text(&self, numeral: &Numeral) -> Outcome {
        match self.filled_text(numeral.len(), numeral.len(), |filling| filling.numeral(numeral)) {
            Some(text) => Ok(text),
            None => self.drafted_numeral(*numeral),
        }
    }

    #[inline(never)]
    fn drafted_numeral(&self, numeral: Numeral) -> Outcome {
        match numeral.len() {
            1 => Ok(self.character(char::from_digit(numeral.whole.size as u32, numeral.whole.radix.into()))),
            _ => self.build_text(|printer| printer.numeral(&numeral)),
        }
    }

    /// The form of `inspect()`, as a string.
    pub fn inspect(&self, value: &Value) -> Outcome {
        self.print(value, true)
    }

    fn print(&self, value: &Value, inspecting: bool) -> Outcome {
        self.build_text(|printer| {
            printer.inspecting = inspecting;
            printer.value(value)
        })
    }

    /// What a declared `toString` gives, if the box has one. The `drafted` bytes so far stay in use while it runs.
    fn own_to_string(&self, value: &Value, drafted: usize) -> Result<Option<Value>, Raised> {
        let Callee::Declared(method) = self.runtime().resolve_method(value.class(), TO_STRING, 0, None)
        else {
            return Ok(None);
        };
        let _draft = Counted::new(self, drafted)?;
        let text = self.call_function(method, std::slice::from_ref(value))?;
        if text.tag() != Tag::Text {
            let (owner, found) = (self.type_name(value), self.type_name(&text));
            return Err(
                self.raise(ErrorKind::Type, format!("`{owner}.toString` must return a string, not {found}"))
            );
        }
        Ok(Some(text))
    }

    /// The display forms of two values as one string.
    #[inline]
    pub fn join_two(&self, left: &Value, right: &Value) -> Outcome {
        match (left.as_text(), right.as_text(), right.as_integer()) {
            (Some(left), Some(right), _) => self.concat_text(left, right),
            (Some(left), _, Some(right)) => {
                let numeral = Numeral::integer(right, 10);
                let (len, chars) = (
                    left.as_str().len().saturating_add(numeral.len()),
                    left.chars().saturating_add(numeral.len()),
                );
                let short = self.filled_text(len, chars, |filling| {
                    filling.text(left.as_str());
                    filling.numeral(&numeral);
                });
                if let Some(short) = short {
                    return Ok(short);
                }
                let mut buffer = itoa::Buffer::new();
                let digits = buffer.format(right);
                self.append_text(left, &[digits], digits.len())
            }
            _ => Value::with_first(left, std::slice::from_ref(right), |parts| self.join(parts)),
        }
    }

    /// The display forms of the parts as one string.
    pub fn join(&self, parts: &[Value]) -> Outcome {
        self.join_in_cell(parts).map_or_else(|| self.join_any(parts), Ok)
    }

    /// The usual case: strings and integers that make a short string.
    #[inline(always)]
    fn join_in_cell(&self, parts: &[Value]) -> Option<Value> {
        let (mut len, mut continuing) = (0_usize, 0_usize);
        for part in parts {
            match part.as_text() {
                Some(text) => {
                    len = len.checked_add(text.as_str().len())?;
                    continuing += text.as_str().len() - text.chars();
                }
                None => len = len.checked_add(Numeral::integer(part.as_integer()?, 10).len())?,
            }
        }
        self.filled_text(len, len - continuing, |filling| {
            for part in parts {
                match part.as_str() {
                    Some(text) => filling.text(text),
                    None => filling.numeral(&Numeral::integer(part.raw().bits as i64, 10)),
                }
            }
        })
    }

    #[inline(never)]
    fn join_any(&self, parts: &[Value]) -> Outcome {
        if parts.iter().all(|part| part.as_str().map_or(!part.tag().is_counted(), |text| text.len() <= SHORT))
        {
            return self.build_text(|printer| {
                parts.iter().try_for_each(|part| match part.as_str() {
                    Some(text) => printer.text(text),
                    None => printer.value(part),
                })
            });
        }
        if parts.iter().any(|part| !matches!(part.tag(), Tag::Text | Tag::Integer)) {
            let shown = parts.iter().map(|part| self.display(part));
            return self.join(&shown.collect::<Result<SmallVec<[Value; 8]>, _>>()?);
        }
        let integers = parts.iter().filter(|part| part.tag() == Tag::Integer).count();
        let mut buffers = SmallVec::<[itoa::Buffer; 4]>::from_elem(itoa::Buffer::new(), integers);
        let mut buffers = buffers.iter_mut();
        let first = parts.first().and_then(Value::as_text);
        let (mut pieces, mut chars) = (SmallVec::<[&str; 12]>::new(), 0);
        for part in &parts[usize::from(first.is_some())..] {
            let (piece, count) = match part.as_text() {
                Some(text) => (text.as_str(), text.chars()),
                None => {
                    let digits = buffers.next().map_or("", |buffer| buffer.format(part.raw().bits as i64));
                    (digits, digits.len())
                }
            };
            pieces.push(piece);
            chars += count;
        }
        if chars > LONG
            && let Some(joined) = self.join_around_longest(parts)
        {
            return joined;
        }
        match first {
            Some(first) => self.append_text(first, &pieces, chars),
            None => self.text_of(&pieces, chars),
        }
    }

    /// If one of the parts is nearly all of the result, adds the others to its ends, as `s = "(" + s + ")"` needs.
    #[inline(never)]
    fn join_around_longest(&self, parts: &[Value]) -> Option<Outcome> {
        let len = |part: &Value| part.as_str().map_or(1, str::len);
        let longest = (0..parts.len()).max_by_key(|&at| len(&parts[at])).filter(|&at| at > 0)?;
        let (before, middle, after) = (&parts[..longest], &parts[longest], &parts[longest + 1..]);
        let others = before.iter().chain(after).map(len).fold(0, usize::saturating_add);
        middle.as_text().filter(|middle| middle.dominates(others))?;
        Some(self.join(before).and_then(|before| {
            let head = self.join_two(&before, middle)?;
            self.join_two(&head, &self.join(after)?)
        }))
    }
}
