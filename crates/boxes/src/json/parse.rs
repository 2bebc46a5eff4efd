//! From JSON text to values.

use std::cell::{Cell, RefCell};
use std::fmt;

use nyash_kernel::{Counted, ErrorKind, MAX_DATA_DEPTH, Outcome, Raised, Session, Value};
use serde_core::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::big::{BEYOND_INTEGERS, BigNumbers};
use crate::call::{Call, quoted};
use crate::collection::pace;
use crate::map::{empty_map, table_of};
use crate::options::Options;

const RECENT_KEYS: usize = 32;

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

struct Parser<'a> {
    session: &'a Session,
    rules: Rules,
    /// Whether the session holds the cause of the failure, which is then no fault of the text.
    raised: Cell<bool>,
    /// The objects of one text mostly have the same keys, so they share the strings and their hashes.
    recent_keys: RefCell<[Value; RECENT_KEYS]>,
    /// The text after the last big number.
    unsearched: Cell<&'a str>,
}

/// Reads one value, inside that many arrays and objects.
#[derive(Clone, Copy)]
struct Reader<'a, 'text> {
    parser: &'a Parser<'text>,
    depth: usize,
    is_key: bool,
}

pub fn parse(session: &Session, text: &str, rules: Rules) -> Outcome {
    let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    // `serde_json` has a buffer of its own for a string with escapes, which may be the whole text.
    let _unescaped = Counted::new(session, text.len())?;
    let parser = Parser {
        session,
        rules,
        raised: Cell::new(false),
        recent_keys: RefCell::default(),
        unsearched: Cell::new(text),
    };
    let mut input = serde_json::Deserializer::from_str(text);
    input.disable_recursion_limit();
    let value = Reader { parser: &parser, depth: 0, is_key: false }.deserialize(&mut input);
    value.and_then(|value| input.end().map(|()| value)).map_err(|error| {
        if parser.raised.get() { Raised } else { session.raise(ErrorKind::Value, explain(text, &error)) }
    })
}

/// `serde_json` counts columns in bytes, and an editor in characters.
fn explain(text: &str, error: &serde_json::Error) -> String {
    let line = text.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let column = line.char_indices().take_while(|&(offset, _)| offset < error.column()).count().max(1);
    let whole = error.to_string();
    let reason = whole.rsplit_once(" at line ").map_or(&*whole, |(reason, _)| reason);
    format!("invalid JSON at line {}, column {column}: {reason}", error.line())
}

impl Reader<'_, '_> {
    #[inline]
    fn checked<T, E: de::Error>(self, result: Result<T, Raised>) -> Result<T, E> {
        result.map_err(|_| {
            self.parser.raised.set(true);
            E::custom("raised")
        })
    }

    fn inner<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == MAX_DATA_DEPTH {
            return Err(E::custom(format_args!("data is nested more than {MAX_DATA_DEPTH} levels deep")));
        }
        self.checked(self.parser.session.poll())?;
        Ok(Self { depth: self.depth + 1, ..self })
    }

    /// The next number that no integer can hold, however it is written.
    #[cold]
    fn big_number<E: de::Error>(self, rounded: f64) -> Result<Value, E> {
        let mut numbers = BigNumbers(self.parser.unsearched.get());
        let digits = numbers.next().filter(|written| !written.contains(['.', 'e', 'E']));
        self.parser.unsearched.set(numbers.0);
        match (digits, self.parser.rules.big_integers) {
            (None, _) | (_, BigIntegers::Float) => Ok(rounded.into()),
            (Some(digits), BigIntegers::Text) => self.checked(self.parser.session.text(digits)),
            (Some(digits), BigIntegers::Refuse) => Err(E::custom(format_args!(
                r#"{digits} does not fit in 64 bits; pass {{bigIntegers: "string"}} to keep its digits, or "float" to round it"#
            ))),
        }
    }

    fn key(self, key: &str) -> Outcome {
        let ends = [key.bytes().next(), key.bytes().next_back()].map(|byte| usize::from(byte.unwrap_or(0)));
        let recent =
            &mut self.parser.recent_keys.borrow_mut()[(ends[0] * 7 + ends[1] * 3 + key.len()) % RECENT_KEYS];
        if recent.as_str() != Some(key) {
            *recent = self.parser.session.text(key)?;
        }
        Ok(recent.clone())
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_, '_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_, '_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::NULL)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Value, E> {
        match i64::try_from(value) {
            Ok(integer) => Ok(integer.into()),
            Err(_) => self.big_number(value as f64),
        }
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        if value.abs() < BEYOND_INTEGERS { Ok(value.into()) } else { self.big_number(value) }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.checked(if self.is_key { self.key(text) } else { self.parser.session.text(text) })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Value, A::Error> {
        let (inner, array) = (self.inner()?, self.checked(self.parser.session.list_with_capacity(0))?);
        let list = array.as_list().expect("it was made as a list");
        while let Some(element) = elements.next_element_seed(inner)? {
            self.checked(list.push(element).and_then(|()| pace(self.parser.session, list.len())))?;
        }
        Ok(array)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let session = self.parser.session;
        let (inner, map) = (self.inner()?, self.checked(empty_map(session))?);
        while let Some((key, value)) = entries.next_entry_seed(Self { is_key: true, ..inner }, inner)? {
            let table = table_of(&map);
            if let Some(earlier) = self.checked(table.insert(session, &map, &key, &value))?
                && !self.parser.rules.keeps_last
                && !self.checked(session.equal(&earlier, &value))?
            {
                return Err(de::Error::custom(format_args!(
                    "the key {} has a second value",
                    quoted(key.as_str().unwrap_or_default())
                )));
            }
            self.checked(pace(session, table.len()))?;
        }
        Ok(map)
    }
}
