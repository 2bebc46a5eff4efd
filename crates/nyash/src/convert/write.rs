//! Rust to Nyash. Structs become maps, and enums take `serde`'s usual form: a name, or a map of one entry.

use nyash_kernel::{ErrorKind, Session, Value};
use serde::ser::{self, Serialize};

use super::deeper;
use crate::error::OrError;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub session: &'a Session,
    pub depth: usize,
}

impl<'a> Writer<'a> {
    fn inner(self) -> Result<Self> {
        Ok(Self { depth: deeper(self.session, self.depth)?, ..self })
    }

    fn array(self, variant: Option<&'static str>) -> Result<Container<'a>> {
        let value = self.session.array_literal(std::iter::empty()).or_error(self.session)?;
        Ok(Container { writer: self.inner()?, value, key: Value::NULL, variant })
    }

    fn map(self, variant: Option<&'static str>) -> Result<Container<'a>> {
        let value = self.session.map_literal(&[]).or_error(self.session)?;
        Ok(Container { writer: self.inner()?, value, key: Value::NULL, variant })
    }

    fn tagged(self, variant: &str, contents: Value) -> Result<Value> {
        let session = self.session;
        let map = session.map_literal(&[]).or_error(session)?;
        session.call_method(&map, "set", &[variant.serialize(self)?, contents]).or_error(session)?;
        Ok(map)
    }
}

macro_rules! integers {
    ($($method:ident($type:ty))*) => {$(
        #[inline]
        fn $method(self, n: $type) -> Result<Value> {
            let overflow = |_| Error::of_kind(ErrorKind::Overflow, format_args!("{n} does not fit in an integer"));
            i64::try_from(n).map(Value::from).map_err(overflow)
        }
    )*};
}

impl<'a> ser::Serializer for Writer<'a> {
    type Ok = Value;
    type Error = Error;
    type SerializeSeq = Container<'a>;
    type SerializeTuple = Container<'a>;
    type SerializeTupleStruct = Container<'a>;
    type SerializeTupleVariant = Container<'a>;
    type SerializeMap = Container<'a>;
    type SerializeStruct = Container<'a>;
    type SerializeStructVariant = Container<'a>;

    integers! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result<Value> {
        Ok(value.into())
    }

    fn serialize_f32(self, value: f32) -> Result<Value> {
        Ok(f64::from(value).into())
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> Result<Value> {
        Ok(value.into())
    }

    fn serialize_char(self, value: char) -> Result<Value> {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(self, text: &str) -> Result<Value> {
        self.session.text(text).or_error(self.session)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<Value> {
        nyash_boxes::new_buffer(self.session, bytes).or_error(self.session)
    }

    fn serialize_none(self) -> Result<Value> {
        Ok(Value::NULL)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Value> {
        value.serialize(self)
    }

    #[inline]
    fn serialize_unit(self) -> Result<Value> {
        Ok(Value::NULL)
    }

    fn serialize_unit_struct(self, _: &str) -> Result<Value> {
        Ok(Value::NULL)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result<Value> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<Value> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &str,
        _: u32,
        variant: &str,
        value: &T,
    ) -> Result<Value> {
        let contents = value.serialize(self.inner()?)?;
        match (name, variant) {
            ("Result", "Ok") => Ok(self.session.result(Ok(contents))),
            ("Result", "Err") => Ok(self.session.result(Err(contents))),
            _ => self.tagged(variant, contents),
        }
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Container<'a>> {
        self.array(None)
    }

    fn serialize_tuple(self, _: usize) -> Result<Container<'a>> {
        self.array(None)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Container<'a>> {
        self.array(None)
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, name: &'static str, _: usize) -> Result<Container<'a>> {
        self.array(Some(name))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Container<'a>> {
        self.map(None)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Container<'a>> {
        self.map(None)
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Container<'a>> {
        self.map(Some(name))
    }
}

/// An array or a map that is being filled.
pub struct Container<'a> {
    writer: Writer<'a>,
    value: Value,
    /// The key whose value comes next.
    key: Value,
    /// The enum variant whose contents these are.
    variant: Option<&'static str>,
}

impl Container<'_> {
    fn push<T: Serialize + ?Sized>(&mut self, element: &T) -> Result<()> {
        let (session, element) = (self.writer.session, element.serialize(self.writer)?);
        match self.value.as_list() {
            Some(list) => list.push(element),
            None => session.call_method(&self.value, "push", &[element]).map(drop),
        }
        .or_error(session)
    }

    fn finish(self) -> Result<Value> {
        match self.variant {
            Some(variant) => self.writer.tagged(variant, self.value),
            None => Ok(self.value),
        }
    }
}

macro_rules! containers {
    ($($trait:ident::$method:ident($($key:ident)?) => $add:path;)*) => {$(
        impl ser::$trait for Container<'_> {
            type Ok = Value;
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, $($key: &'static str,)? value: &T) -> Result<()> {
                $add(self, $($key,)? value)
            }

            fn end(self) -> Result<Value> {
                self.finish()
            }
        }
    )*};
}

containers! {
    SerializeSeq::serialize_element() => Container::push;
    SerializeTuple::serialize_element() => Container::push;
    SerializeTupleStruct::serialize_field() => Container::push;
    SerializeTupleVariant::serialize_field() => Container::push;
    SerializeStruct::serialize_field(name) => ser::SerializeMap::serialize_entry;
    SerializeStructVariant::serialize_field(name) => ser::SerializeMap::serialize_entry;
}

impl ser::SerializeMap for Container<'_> {
    type Ok = Value;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.key = key.serialize(self.writer)?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let (session, entry) =
            (self.writer.session, [std::mem::take(&mut self.key), value.serialize(self.writer)?]);
        // Keys that differ in Rust can be one here, as 1 and 1.0 are, and `flatten` can repeat a name.
        if nyash_boxes::map_get(session, &self.value, &entry[0]).or_error(session)?.is_some() {
            let key = session.inspect(&entry[0]).or_error(session)?;
            let key = key.as_str().unwrap_or_default();
            return Err(Error::of_kind(ErrorKind::Value, format_args!("two entries have the key {key}")));
        }
        session.call_method(&self.value, "set", &entry).map(drop).or_error(session)
    }

    fn end(self) -> Result<Value> {
        self.finish()
    }
}
