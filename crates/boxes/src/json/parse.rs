//! From JSON text to values.

use std::cell::RefCell;
use std::fmt::Display;

use nyash_kernel::{ErrorKind, MAX_DATA_DEPTH, Outcome, Printer, Raised, Session, Text, Value};

use super::leads::{Context, Leads};
use super::recent::Recent;
use super::scan::{end_of_plain, end_of_space};
use crate::call::{Call, quoted};
use crate::collection::pace;
use crate::lines::place;
use crate::map::table_of;
use crate::options::Options;

/// An array of up to this many items is made once they are known, at its final size.
const SHORT: usize = 16;
/// The same of an object. The keys of a longer one are likely to be data, and are not guessed.
const MOST_FIELDS: usize = 64;
/// So many digits always fit an integer, and so many a float, exactly.
const INTEGER_DIGITS: usize = 18;
const FLOAT_DIGITS: usize = 15;
const POWERS_OF_TEN: [f64; FLOAT_DIGITS] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];

/// What to make of an integer that does not fit in 64 bits.
#[derive(Clone, Copy)]
enum BigIntegers {
    Refuse,
    Text,
    Float,
}

/// The options of `parse`.
#[derive(Clone, Copy)]
pub struct Rules {
    big_integers: BigIntegers,
    /// Whether a key that comes again takes the later value, as in most readers of JSON. The format allows it.
    keeps_last: bool,
}

impl Rules {
    pub fn of(c: &Call) -> Result<Self, Raised> {
        let options = Options::new(c, 1, &["bigIntegers", "repeatedKeys"])?;
        let big =
            [("error", BigIntegers::Refuse), ("string", BigIntegers::Text), ("float", BigIntegers::Float)];
        Ok(Self {
            big_integers: options.choice("bigIntegers", &big)?,
            keeps_last: options.choice("repeatedKeys", &[("last", true), ("error", false)])?,
        })
    }
}

/// What a session keeps from one text to the next. Parsing runs no Nyash code, so it is never lent twice.
struct Kept {
    leads: Leads,
    keys: Recent,
    words: Recent,
    /// The first elements of the arrays that are open.
    elements: Vec<Value>,
    /// The same of the objects, each key and then its value.
    members: Vec<Value>,
}

struct Parser<'a> {
    session: &'a Session,
    rules: Rules,
    kept: &'a mut Kept,
    source: &'a Text,
    bytes: &'a [u8],
    at: usize,
    depth: usize,
}

/// As `JSONBox.parse` does without options.
#[cfg(feature = "network")]
pub fn parse_plainly(session: &Session, source: &Text) -> Outcome {
    parse(session, source, Rules { big_integers: BigIntegers::Refuse, keeps_last: true })
}

pub fn parse(session: &Session, source: &Text, rules: Rules) -> Outcome {
    let make = || {
        RefCell::new(Kept {
            leads: Leads::new(),
            keys: Recent::keys(),
            words: Recent::words(),
            elements: Vec::new(),
            members: Vec::new(),
        })
    };
    let kept = session.local(make);
    let kept = &mut *kept.borrow_mut();
    let bytes = source.as_str().as_bytes();
    let at = bytes.len() - without_mark(source.as_str()).len();
    let usual_words = Recent::words_for(bytes.len()).map(|more| std::mem::replace(&mut kept.words, more));
    let mut parser = Parser { session, rules, kept, source, bytes, at, depth: 0 };
    let value = parser.value(Context::default());
    parser.kept.elements.clear();
    parser.kept.members.clear();
    if let Some(words) = usual_words {
        parser.kept.words = words;
    }
    let value = value?;
    match parser.peek() {
        None => Ok(value),
        Some(_) => Err(parser.refuse("trailing characters")),
    }
}

fn without_mark(text: &str) -> &str {
    text.strip_prefix('\u{FEFF}').unwrap_or(text)
}

impl Parser<'_> {
    #[cold]
    fn refuse(&self, reason: impl Display) -> Raised {
        self.refuse_at(self.at, reason)
    }

    /// Raises the ValueError of a fault at that place.
    #[cold]
    fn refuse_at(&self, at: usize, reason: impl Display) -> Raised {
        let (line, column) = place(self.source.as_str(), at);
        self.session
            .raise(ErrorKind::Value, format!("invalid JSON at line {line}, column {column}: {reason}"))
    }

    #[cold]
    fn expected(&self, wanted: &str) -> Raised {
        let ending = if self.at < self.bytes.len() { "" } else { ", but the text ends" };
        self.refuse(format_args!("expected {wanted}{ending}"))
    }

    /// Goes to the next byte that is not white space.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        if let Some(&byte @ b'!'..) = self.bytes.get(self.at) {
            return Some(byte);
        }
        self.at = end_of_space(self.bytes, self.at);
        self.bytes.get(self.at).copied()
    }

    /// Takes that byte if it comes next, after any white space.
    #[inline(always)]
    fn skip(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    #[inline(always)]
    fn value(&mut self, context: Context) -> Outcome {
        match self.peek() {
            Some(b'"') => self.string(false),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b'{') => self.object(context),
            Some(b'[') => self.array(context),
            Some(b't') => self.word(b"true", true.into()),
            Some(b'f') => self.word(b"false", false.into()),
            _ => self.word(b"null", Value::NULL),
        }
    }

    #[inline(always)]
    fn word<const N: usize>(&mut self, word: &[u8; N], value: Value) -> Outcome {
        if self.bytes[self.at..].first_chunk() != Some(word) {
            return Err(self.expected("a value"));
        }
        self.at += N;
        Ok(value)
    }

    /// Takes the bracket that opens an array or an object.
    #[inline(always)]
    fn open(&mut self) -> Result<(), Raised> {
        if self.depth == MAX_DATA_DEPTH {
            return Err(self.refuse(format_args!("data is nested more than {MAX_DATA_DEPTH} levels deep")));
        }
        self.at += 1;
        self.depth += 1;
        self.session.poll()
    }

    /// Takes that closing bracket if it comes next.
    #[inline(always)]
    fn close(&mut self, bracket: u8) -> bool {
        let is_closed = self.skip(bracket);
        self.depth -= usize::from(is_closed);
        is_closed
    }

    /// Takes a comma or that closing bracket, and gives whether more follows.
    #[inline(always)]
    fn has_more(&mut self, close: u8) -> Result<bool, Raised> {
        if self.skip(b',') {
            return Ok(true);
        }
        if !self.close(close) {
            return Err(self.expected(if close == b']' { "`,` or `]`" } else { "`,` or `}`" }));
        }
        Ok(false)
    }

    #[inline(never)]
    fn array(&mut self, context: Context) -> Outcome {
        let first = self.kept.elements.len();
        self.open()?;
        let mut has_more = !self.close(b']');
        while has_more && self.kept.elements.len() - first < SHORT {
            let element = self.element(context)?;
            self.kept.elements.push(element);
            has_more = self.has_more(b']')?;
        }
        let array = self.session.try_list(self.kept.elements.drain(first..).map(Ok))?;
        let list = array.as_list().expect("it was made as a list");
        while has_more {
            list.push(self.element(context)?)?;
            pace(self.session, list.len())?;
            has_more = self.has_more(b']')?;
        }
        Ok(array)
    }

    #[inline(always)]
    fn element(&mut self, context: Context) -> Outcome {
        if self.peek() == Some(b']') {
            return Err(self.refuse("trailing comma"));
        }
        self.value(context)
    }

    #[inline(never)]
    fn object(&mut self, mut context: Context) -> Outcome {
        let first = self.kept.members.len();
        self.open()?;
        // A key that comes again is refused where it stands.
        let end = first + 2 * if self.rules.keeps_last { MOST_FIELDS } else { 1 };
        let mut has_more = true;
        while has_more && self.kept.members.len() < end {
            let start = self.at;
            let key = if let Some((key, len)) = self.kept.leads.guess(&mut context, &self.bytes[start..]) {
                self.at += len;
                key
            } else if self.kept.members.len() == first && self.close(b'}') {
                return self.session.map_with_room(0);
            } else {
                let key = self.lead()?;
                self.kept.leads.learn(&mut context, &self.bytes[start..], self.at - start, &key);
                key
            };
            self.kept.members.push(key);
            let value = self.value(context.inside())?;
            self.kept.members.push(value);
            has_more = self.has_more(b'}')?;
        }
        let map = self.session.map_of_pairs(&mut self.kept.members, first)?;
        if has_more {
            self.add_the_rest(&map, context.inside())?;
        }
        Ok(map)
    }

    #[inline(never)]
    fn add_the_rest(&mut self, map: &Value, context: Context) -> Result<(), Raised> {
        loop {
            self.peek();
            let start = self.at;
            let key = self.lead()?;
            let value = self.value(context)?;
            if let Some(earlier) = table_of(map).insert(self.session, map, &key, &value)?
                && !self.rules.keeps_last
                && !self.session.equal(&earlier, &value)?
            {
                let key = quoted(key.as_str().unwrap_or_default());
                return Err(self.refuse_at(start, format_args!("the key {key} has a second value")));
            }
            pace(self.session, table_of(map).len())?;
            if !self.has_more(b'}')? {
                return Ok(());
            }
        }
    }

    /// Takes all that comes before a member's value, and gives the key.
    #[inline(never)]
    fn lead(&mut self) -> Outcome {
        match self.peek() {
            Some(b'"') => {}
            Some(b'}') => return Err(self.refuse("trailing comma")),
            _ => return Err(self.expected("a key in double quotes")),
        }
        let key = self.string(true)?;
        if !self.skip(b':') {
            return Err(self.expected("`:`"));
        }
        self.peek();
        Ok(key)
    }

    #[inline(always)]
    fn string(&mut self, is_key: bool) -> Outcome {
        let start = self.at + 1;
        let end = end_of_plain(self.bytes, start);
        if self.bytes.get(end) != Some(&b'"') {
            self.at = start;
            return self.session.build_text(|printer| self.unescape(printer));
        }
        self.at = end + 1;
        let recent = if is_key { &mut self.kept.keys } else { &mut self.kept.words };
        recent.text(self.session, self.source, start..end)
    }

    /// Writes the rest of a string, and takes its closing quote.
    #[inline(never)]
    fn unescape(&mut self, printer: &mut Printer) -> Result<(), Raised> {
        loop {
            let end = end_of_plain(self.bytes, self.at);
            printer.text(&self.source.as_str()[self.at..end])?;
            self.at = end;
            match self.bytes.get(end) {
                Some(b'"') => break,
                Some(b'\\') => printer.text(self.escape()?.encode_utf8(&mut [0; 4]))?,
                Some(_) => return Err(self.refuse("a control character in a string must be escaped")),
                None => return Err(self.expected("a closing quote")),
            }
        }
        self.at += 1;
        Ok(())
    }

    fn escape(&mut self) -> Result<char, Raised> {
        let character = match self.bytes.get(self.at + 1) {
            Some(&byte @ (b'"' | b'\\' | b'/')) => byte.into(),
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{C}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => {
                let first = self.code_unit(self.at).ok_or_else(|| self.refuse("invalid escape"))?;
                let second = std::iter::once_with(|| self.code_unit(self.at + 6)).flatten();
                let Some(Ok(character)) = char::decode_utf16([first].into_iter().chain(second)).next() else {
                    return Err(self.refuse("this escape is only half of a surrogate pair"));
                };
                self.at += 6 * character.len_utf16();
                return Ok(character);
            }
        };
        self.at += 2;
        Ok(character)
    }

    /// The number of the `\uXXXX` at that place.
    fn code_unit(&self, at: usize) -> Option<u16> {
        let digits = self.bytes.get(at..at + 6)?.strip_prefix(br"\u")?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
    }

    /// Takes one or more digits and appends them to a number, which is right if they are few enough. Gives how many.
    #[inline(always)]
    fn digits(&mut self, number: &mut i64) -> Result<usize, Raised> {
        let (start, mut at) = (self.at, self.at);
        while let Some(digit @ b'0'..=b'9') = self.bytes.get(at) {
            *number = number.wrapping_mul(10).wrapping_add((digit - b'0').into());
            at += 1;
        }
        self.at = at;
        if at == start { Err(self.expected("a digit")) } else { Ok(at - start) }
    }

    #[inline(always)]
    fn number(&mut self) -> Outcome {
        let start = self.at;
        let is_negative = self.bytes[start] == b'-';
        self.at += usize::from(is_negative);
        let mut size = 0;
        let whole_digits = self.digits(&mut size)?;
        if whole_digits > 1 && self.bytes[self.at - whole_digits] == b'0' {
            return Err(self.refuse_at(self.at - whole_digits, "a number cannot have a leading zero"));
        }
        let mut decimals = 0;
        if self.bytes.get(self.at) == Some(&b'.') {
            self.at += 1;
            decimals = self.digits(&mut size)?;
        }
        if let Some(b'e' | b'E') = self.bytes.get(self.at) {
            self.at += 1 + usize::from(matches!(self.bytes.get(self.at + 1), Some(b'+' | b'-')));
            self.digits(&mut 0)?;
            return self.float(start);
        }
        match decimals {
            0 if whole_digits > INTEGER_DIGITS => self.long_integer(start),
            // Only a float can keep the sign of `-0`.
            0 if size != 0 || !is_negative => Ok(if is_negative { -size } else { size }.into()),
            _ if whole_digits + decimals > FLOAT_DIGITS => self.float(start),
            _ => {
                // Both are exact as floats, so the quotient is rounded once.
                let size = size as f64 / POWERS_OF_TEN[decimals];
                Ok(if is_negative { -size } else { size }.into())
            }
        }
    }

    /// The number that has been taken since `start`.
    #[inline(never)]
    fn float(&self, start: usize) -> Outcome {
        match self.source.as_str()[start..self.at].parse::<f64>() {
            Ok(float) if float.is_finite() => Ok(float.into()),
            _ => Err(self.refuse_at(start, "number out of range")),
        }
    }

    #[inline(never)]
    fn long_integer(&self, start: usize) -> Outcome {
        let digits = &self.source.as_str()[start..self.at];
        match (digits.parse::<i64>(), self.rules.big_integers) {
            (Ok(integer), _) => Ok(integer.into()),
            (_, BigIntegers::Float) => self.float(start),
            (_, BigIntegers::Text) => self.session.text(digits),
            (_, BigIntegers::Refuse) => {
                Err(self.refuse_at(start, format_args!(
                    r#"{digits:.400} does not fit in 64 bits; pass {{bigIntegers: "string"}} to keep its digits, or "float" to round it"#
                )))
            }
        }
    }
}
