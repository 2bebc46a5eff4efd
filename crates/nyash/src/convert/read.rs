//! Nyash to Rust. What `for` can walk is a sequence or a map, and a declared box is the map of its public fields.

use std::cell::Cell;

use nyash_kernel::{ClassKind, ErrorKind, Iteration, Raised, Session, Tag, Value};
use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, IntoDeserializer, Visitor};

use super::deeper;
use crate::error::OrError;
use crate::{Error, Result};

/// A copy may take so many times the session's memory limit, since the heap packs arrays and stores no names of fields.
const MOST_GROWTH: usize = 4;

/// `V` is a value or a reference to one.
pub struct Reader<'a, V> {
    pub session: &'a Session,
    pub value: V,
    pub depth: usize,
    /// The bytes of the whole copy so far.
    pub copied: &'a Cell<usize>,
}

enum Shape {
    Sequence(Vec<Value>),
    Entries(Vec<(Value, Value)>),
    /// A variant without parts.
    Name(String),
}

impl Shape {
    /// What a copy takes at least, without the containers inside it.
    fn bytes(&self) -> usize {
        let of = |value: &Value| size_of::<Value>() + value.as_str().map_or(0, str::len);
        match self {
            Self::Sequence(items) => items.iter().map(of).sum(),
            Self::Entries(entries) => entries.iter().map(|(key, value)| of(key) + of(value)).sum(),
            Self::Name(name) => name.len(),
        }
    }
}

/// How a value that is no scalar looks to `serde`, if it is data at all.
fn shape(session: &Session, value: &Value) -> Result<Option<Shape>, Raised> {
    let elements = |sequence: Value| {
        let positions = 0..session.sequence_length(&sequence)?;
        positions.map(|position| session.sequence_item(&sequence, position)).collect::<Result<Vec<_>, _>>()
    };
    let tagged = |name, contents| Ok(Some(Shape::Entries(vec![(session.text(name)?, contents)])));
    let (class, program) = (session.runtime().class(value.class()), session.program());
    session.expect_alive(value)?;
    if let Some(fields) = session.public_fields(value) {
        let fields = fields.into_iter().map(|(name, field)| Ok((session.text(name)?, field)));
        let mut entries = fields.collect::<Result<Vec<_>, _>>()?;
        for data in session.delegated_data(value)? {
            match shape(session, &data)? {
                Some(Shape::Entries(more)) => entries.extend(more),
                elements if entries.is_empty() => return Ok(elements),
                _ => return Ok(None),
            }
        }
        return Ok(Some(Shape::Entries(entries)));
    }
    match (value.as_result(), &class.kind, value.as_record()) {
        (Some(Ok(contents)), ..) => tagged("Ok", contents),
        (Some(Err(contents)), ..) => tagged("Err", contents),
        _ if let Some(parts) = session.as_tuple(value) => Ok(Some(Shape::Sequence(parts.to_vec()))),
        (_, ClassKind::Variant(id), Some(parts)) => {
            let (variant, name) = (&program[*id], &program[program[*id].name]);
            match variant.parts {
                0 => Ok(Some(Shape::Name(name.to_owned()))),
                _ if !variant.part_names.is_empty() => {
                    let map = session.map_literal(&[])?;
                    for (slot, &part) in (0..).zip(&variant.part_names) {
                        session.call_method(
                            &map,
                            "set",
                            &[session.text(&program[part])?, parts.get(slot)],
                        )?;
                    }
                    tagged(name, map)
                }
                1 => tagged(name, parts.get(0)),
                count => tagged(name, session.list((0..count).map(|slot| parts.get(slot)))?),
            }
        }
        _ => Ok(match class.behaviour.traits().iteration {
            iteration if !iteration.is_collection() && value.tag() != Tag::List => None,
            Iteration::Entries => {
                let keys = elements(session.loop_keys(value)?)?;
                Some(Shape::Entries(
                    keys.into_iter().zip(elements(session.loop_items(value, true)?)?).collect(),
                ))
            }
            _ => Some(Shape::Sequence(elements(session.loop_items(value, false)?)?)),
        }),
    }
}

impl<'a, V: std::borrow::Borrow<Value>> Reader<'a, V> {
    fn shape(&self, wanted: &dyn de::Expected) -> Result<Shape> {
        let (session, value) = (self.session, self.value.borrow());
        let refuse =
            || -> Error { de::Error::invalid_type(de::Unexpected::Other(session.type_name(value)), wanted) };
        let shape = shape(session, value).or_error(session)?.ok_or_else(refuse)?;
        let copied = self.copied.get().saturating_add(shape.bytes());
        self.copied.set(copied);
        // A part is copied for each place that holds it, so a small heap can stand for data of any size.
        if copied / MOST_GROWTH > session.limits().max_memory {
            return Err(Error::of_kind(
                ErrorKind::Memory,
                "a copy of this data would be far past the memory limit",
            ));
        }
        Ok(shape)
    }

    /// Makes the readers of what this value holds.
    fn inner(&self) -> Result<impl Fn(Value) -> Reader<'a, Value> + use<'a, V>> {
        let (session, depth, copied) = (self.session, deeper(self.session, self.depth)?, self.copied);
        Ok(move |value| Reader { session, value, depth, copied })
    }

    /// A float may be rounded, but not to infinity, and an integer may not be.
    #[inline]
    fn float<'de, T: Visitor<'de>>(self, visitor: T, narrow: impl Fn(f64) -> f64) -> Result<T::Value> {
        let unfit = match self.value.borrow() {
            value if let Some(integer) = value.as_integer() => {
                (narrow(integer as f64) as i128 != integer.into()).then_some(de::Unexpected::Signed(integer))
            }
            value if let Some(float) = value.as_float() => {
                (float.is_finite() && narrow(float).is_infinite()).then_some(de::Unexpected::Float(float))
            }
            _ => None,
        };
        match unfit {
            Some(number) => Err(de::Error::invalid_value(number, &visitor)),
            None => de::Deserializer::deserialize_any(self, visitor),
        }
    }

    #[inline(never)]
    fn container<'de, T: Visitor<'de>>(self, visitor: T) -> Result<T::Value> {
        let inner = self.inner()?;
        match self.shape(&visitor)? {
            Shape::Name(name) => visitor.visit_string(name),
            Shape::Sequence(items) => {
                de::Deserializer::deserialize_any(SeqDeserializer::new(items.into_iter().map(inner)), visitor)
            }
            Shape::Entries(entries) => {
                let entries = entries.into_iter().map(|(key, value)| (inner(key), inner(value)));
                de::Deserializer::deserialize_any(MapDeserializer::new(entries), visitor)
            }
        }
    }
}

impl<'de, V: std::borrow::Borrow<Value>> de::Deserializer<'de> for Reader<'_, V> {
    type Error = Error;

    #[inline]
    fn deserialize_any<T: Visitor<'de>>(self, visitor: T) -> Result<T::Value> {
        match self.value.borrow() {
            value if let Some(integer) = value.as_integer() => visitor.visit_i64(integer),
            value if let Some(float) = value.as_float() => visitor.visit_f64(float),
            value if let Some(truth) = value.as_bool() => visitor.visit_bool(truth),
            value if let Some(text) = value.as_str() => visitor.visit_str(text),
            value if value.is_null() => visitor.visit_unit(),
            _ => self.container(visitor),
        }
    }

    #[inline]
    fn deserialize_f64<T: Visitor<'de>>(self, visitor: T) -> Result<T::Value> {
        self.float(visitor, |number| number)
    }

    fn deserialize_f32<T: Visitor<'de>>(self, visitor: T) -> Result<T::Value> {
        self.float(visitor, |number| (number as f32).into())
    }

    fn deserialize_option<T: Visitor<'de>>(self, visitor: T) -> Result<T::Value> {
        if self.value.borrow().is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    /// Asking for `()` discards the value, whatever it is.
    #[inline]
    fn deserialize_unit<T: Visitor<'de>>(self, visitor: T) -> Result<T::Value> {
        visitor.visit_unit()
    }

    fn deserialize_ignored_any<T: Visitor<'de>>(self, visitor: T) -> Result<T::Value> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<T: Visitor<'de>>(self, _: &str, visitor: T) -> Result<T::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<T: Visitor<'de>>(self, _: &str, _: &[&str], visitor: T) -> Result<T::Value> {
        if let Some(name) = self.value.borrow().as_str() {
            return visitor.visit_enum(name.into_deserializer());
        }
        let inner = self.inner()?;
        match self.shape(&visitor)? {
            Shape::Name(name) => visitor.visit_enum(name.into_deserializer()),
            Shape::Entries(entries) if entries.len() == 1 => {
                let entries = entries.into_iter().map(|(key, value)| (inner(key), inner(value)));
                visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new(entries)))
            }
            _ => {
                let found = de::Unexpected::Other(self.session.type_name(self.value.borrow()));
                Err(de::Error::invalid_type(found, &visitor))
            }
        }
    }

    serde::forward_to_deserialize_any! {
        <T: Visitor<'de>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 char str string bytes byte_buf
        unit_struct seq tuple tuple_struct map struct identifier
    }
}

impl IntoDeserializer<'_, Error> for Reader<'_, Value> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
