//! From values to JSON text. Every failure is raised in the session, and `serde`'s errors only carry it out.

use std::cell::Cell;
use std::{io, iter};

use nyash_kernel::{Counted, ErrorKind, Outcome, Raised, Session, Tag, Value};
use serde_core::ser::{self, Serialize, SerializeMap, SerializeSeq, Serializer};
use serde_json::ser::PrettyFormatter;

use crate::call::quoted;
use crate::map::{empty_map, map_entries, table_of};
use crate::scratch::{CountedVec, append_bytes};
use crate::set::set_members;

/// With an indent of 0, the text is compact.
pub fn stringify(session: &Session, value: &Value, indent: usize) -> Outcome {
    let length = &Cell::new(0);
    let root = Node { session, length, value, parent: None };
    let mut out = Output { session, length, bytes: Vec::with_capacity(128) };
    let written = if indent == 0 {
        serde_json::to_writer(&mut out, &root)
    } else {
        let spaces = CountedVec::collect(session, indent, iter::repeat_n(b' ', indent))?;
        root.serialize(&mut serde_json::Serializer::with_formatter(
            &mut out,
            PrettyFormatter::with_indent(&spaces),
        ))
    };
    written.map_err(|_| Raised)?;
    session.keep_draft(str::from_utf8(&out.bytes).expect("`serde_json` writes UTF-8"))
}

struct Output<'a> {
    session: &'a Session,
    length: &'a Cell<usize>,
    bytes: Vec<u8>,
}

impl io::Write for Output<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        append_bytes(self.session, &mut self.bytes, bytes).map_err(|_| io::ErrorKind::OutOfMemory)?;
        self.length.set(self.bytes.len());
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A value, and the way to it from the root.
struct Node<'a> {
    session: &'a Session,
    /// The bytes of output so far.
    length: &'a Cell<usize>,
    value: &'a Value,
    parent: Option<&'a Node<'a>>,
}

/// The names in one object that are not string keys of its map. A reader would keep only one of two that are the same.
struct MadeNames<'a> {
    session: &'a Session,
    map: &'a Value,
    made: Option<Value>,
}

impl MadeNames<'_> {
    fn claim(&mut self, name: &Value) -> Result<(), Raised> {
        let session = self.session;
        let made = match &self.made {
            Some(made) => made,
            None => self.made.insert(empty_map(session)?),
        };
        if table_of(self.map).has(session, name)?
            || table_of(made).insert(session, made, name, name)?.is_some()
        {
            let name = quoted(name.as_str().unwrap_or_default());
            return Err(
                session.raise(ErrorKind::Value, format!("two keys would both be written as {name} in JSON"))
            );
        }
        Ok(())
    }
}

fn carry<E: ser::Error>(_: Raised) -> E {
    E::custom("raised")
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self { session, value, .. } = *self;
        if let Some(text) = value.as_str() {
            out.serialize_str(text)
        } else if let Some(integer) = value.as_integer() {
            out.serialize_i64(integer)
        } else if let Some(float) = value.as_float() {
            if !float.is_finite() {
                return Err(carry(session.raise(ErrorKind::Value, format!("JSON has no form for {float}"))));
            }
            out.serialize_f64(float)
        } else if let Some(boolean) = value.as_bool() {
            out.serialize_bool(boolean)
        } else if value.tag() == Tag::Null {
            out.serialize_unit()
        } else if iter::successors(self.parent, |node| node.parent)
            .any(|node| node.value.identity() == value.identity())
        {
            let message =
                format!("JSON has no form for a cycle, and this {} holds itself", session.type_name(value));
            Err(carry(session.raise(ErrorKind::Value, message)))
        } else {
            session.nested(|| Ok(self.container(out))).map_err(carry)?
        }
    }
}

impl Node<'_> {
    fn child<'a>(&'a self, value: &'a Value) -> Node<'a> {
        Node { value, parent: Some(self), ..*self }
    }

    fn container<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self { session, value, .. } = *self;
        if let Some(list) = value.as_list() {
            self.array(out, list.iter())
        } else if map_entries(value).is_some() {
            self.object(out, &[], value)
        } else if let Some(members) = set_members(value) {
            self.array(out, members)
        } else if let Some(fields) = session.public_fields(value) {
            match &session.delegated_data(value).map_err(carry)?[..] {
                [] => out.collect_map(fields.iter().map(|(name, value)| (name, self.child(value)))),
                [data] if fields.is_empty() => self.child(data).serialize(out),
                [map] if map_entries(map).is_some() => self.object(out, &fields, map),
                [data, ..] => {
                    let (own, parent) = (session.type_name(value), session.type_name(data));
                    let message = format!(
                        "JSON has no form for {own}, which has the contents of its {parent} and other public data too"
                    );
                    Err(carry(session.raise(ErrorKind::Type, message)))
                }
            }
        } else {
            session.expect_alive(value).map_err(carry)?;
            Err(carry(
                session.raise(ErrorKind::Type, format!("JSON has no form for {}", session.type_name(value))),
            ))
        }
    }

    /// The fields of a box that delegates to the map, if there is one, and then the map's entries.
    fn object<S: Serializer>(
        &self,
        out: S,
        fields: &[(&str, Value)],
        map: &Value,
    ) -> Result<S::Ok, S::Error> {
        let mut object = out.serialize_map(None)?;
        let mut names = MadeNames { session: self.session, map, made: None };
        for (name, value) in fields {
            self.session.text(name).and_then(|name| names.claim(&name)).map_err(carry)?;
            object.serialize_entry(name, &self.child(value))?;
        }
        // Integers alone have distinct names, as strings alone do.
        let mut has_only_integers = None;
        let keys = || map_entries(map).into_iter().flatten().map(|(key, _)| key);
        for (mut key, value) in map_entries(map).into_iter().flatten() {
            if key.tag() != Tag::Text {
                key = self.key(key).map_err(carry)?;
                if !*has_only_integers.get_or_insert_with(|| keys().all(|key| key.tag() == Tag::Integer)) {
                    names.claim(&key).map_err(carry)?;
                }
            }
            object.serialize_entry(key.as_str().unwrap_or_default(), &self.child(&value))?;
        }
        object.end()
    }

    fn key(&self, key: Value) -> Outcome {
        // This may run a `toString`.
        let _output = Counted::new(self.session, self.length.get())?;
        self.session.display(&key)
    }

    fn array<S: Serializer>(&self, out: S, elements: impl Iterator<Item = Value>) -> Result<S::Ok, S::Error> {
        let mut array = out.serialize_seq(None)?;
        for element in elements {
            array.serialize_element(&self.child(&element))?;
        }
        array.end()
    }
}
