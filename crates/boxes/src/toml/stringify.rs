//! From values to TOML text. A table's plain values come first, since whatever follows a header belongs to it.

use std::fmt::Display;

use nyash_kernel::{ErrorKind, Outcome, Printer, Raised, Session, Value};
use toml_writer::TomlWrite;

use crate::call::Call;
use crate::map::table_of;
use crate::set::set_members;
use crate::{time, variant};

/// The crate reads back no deeper.
const MAX_DEPTH: usize = 79;
/// Bytes that the escape of one byte may take.
const LONGEST_ESCAPE: usize = r"\u0000".len();

struct Writer<'a, 'b> {
    session: &'a Session,
    out: &'a mut Printer<'b>,
    /// The keys that lead to the value at hand.
    path: Vec<Value>,
    depth: usize,
}

pub fn stringify(c: &Call) -> Outcome {
    let root = plain(c.session, &c.args[0])?;
    if root.as_map().is_none() {
        return Err(c.wrong_type(0, "a map or a declared box"));
    }
    c.session.build_text(|out| Writer { session: c.session, out, path: Vec::new(), depth: 0 }.table(&root))
}

/// The map, the array or the string that a value is written as, if it is another kind of data.
fn plain(session: &Session, value: &Value) -> Outcome {
    if let Some(parts) = session.as_tuple(value) {
        session.list(parts.iter().cloned())
    } else if let Some(members) = set_members(value) {
        session.list(members)
    } else if let Some(tagged) = variant::tagged(session, value)? {
        Ok(tagged)
    } else if let Some(fields) = session.public_fields(value) {
        match &session.delegated_data(value)?[..] {
            [] => {}
            [data] if fields.is_empty() => return plain(session, data),
            _ => return Ok(value.clone()),
        }
        let map = session.map_with_room(fields.len())?;
        for (name, field) in fields {
            table_of(&map).insert(session, &map, &session.text(name)?, &field)?;
        }
        Ok(map)
    } else {
        Ok(value.clone())
    }
}

impl Writer<'_, '_> {
    #[cold]
    fn refuse(&self, kind: ErrorKind, what: impl Display) -> Raised {
        let path = self.path.iter().filter_map(Value::as_str).take(8).collect::<Vec<_>>().join(".");
        let place = if path.is_empty() { String::new() } else { format!(", at `{path:.200}`") };
        self.session.raise(kind, format!("TOML has no form for {what}{place}"))
    }

    fn deeper(&mut self, write: impl FnOnce(&mut Self) -> Result<(), Raised>) -> Result<(), Raised> {
        if self.depth == MAX_DEPTH {
            let what = format_args!("a cycle, or data that is nested more than {MAX_DEPTH} levels deep");
            return Err(self.refuse(ErrorKind::Value, what));
        }
        self.depth += 1;
        write(self)?;
        self.depth -= 1;
        Ok(())
    }

    /// Has `write` take each value of a map, with its key last in the path.
    fn entries(
        &mut self,
        map: &Value,
        mut write: impl FnMut(&mut Self, &Value) -> Result<(), Raised>,
    ) -> Result<(), Raised> {
        for (key, value) in table_of(map).iter() {
            self.session.poll()?;
            if key.as_str().is_none() {
                let what = format_args!("a key that is {}", self.session.type_name(&key));
                return Err(self.refuse(ErrorKind::Type, what));
            }
            self.path.push(key);
            write(self, &plain(self.session, &value)?)?;
            self.path.pop();
        }
        Ok(())
    }

    /// Whether it is written under headers: a table, or an array of nothing but tables.
    fn has_headers(&self, value: &Value) -> Result<bool, Raised> {
        match value.as_list() {
            Some(list) if !list.is_empty() => {
                crate::collection::all(list.iter(), |item| Ok(plain(self.session, &item)?.as_map().is_some()))
            }
            _ => Ok(value.as_map().is_some()),
        }
    }

    fn table(&mut self, map: &Value) -> Result<(), Raised> {
        self.entries(map, |this, value| match this.has_headers(value)? {
            true => Ok(()),
            false => this.pair(value).and_then(|()| this.out.text("\n")),
        })?;
        self.entries(map, |this, value| match value.as_list() {
            _ if !this.has_headers(value)? => Ok(()),
            Some(list) => {
                list.iter().try_for_each(|item| this.section("[[", &plain(this.session, &item)?, "]]\n"))
            }
            None => this.section("[", value, "]\n"),
        })
    }

    fn section(&mut self, open: &str, map: &Value, close: &str) -> Result<(), Raised> {
        if !self.out.out.is_empty() {
            self.out.text("\n")?;
        }
        for part in 0..self.path.len() {
            self.out.text(if part == 0 { open } else { "." })?;
            self.key(part)?;
        }
        self.out.text(close)?;
        self.deeper(|this| this.table(map))
    }

    fn key(&mut self, part: usize) -> Result<(), Raised> {
        let key = self.path[part].as_str().unwrap_or_default();
        self.out.reserve(key.len().saturating_mul(LONGEST_ESCAPE))?;
        _ = self.out.out.key(key);
        Ok(())
    }

    fn pair(&mut self, value: &Value) -> Result<(), Raised> {
        self.key(self.path.len() - 1)?;
        self.out.text(" = ")?;
        self.value(value)
    }

    fn value(&mut self, value: &Value) -> Result<(), Raised> {
        if let Some(text) = value.as_str() {
            let escaped =
                text.bytes().filter(|byte| byte.is_ascii_control() || b"\"\\".contains(byte)).count();
            self.out.reserve(text.len().saturating_add(escaped.saturating_mul(LONGEST_ESCAPE)))?;
            _ = self.out.out.value(text);
            Ok(())
        } else if let Some(float) = value.as_float() {
            let mut digits = zmij::Buffer::new();
            self.out.text(if float.is_nan() { "nan" } else { digits.format(float) })
        } else if value.as_integer().is_some() || value.as_bool().is_some() {
            self.out.value(value)
        } else if let Some(text) = time::rfc_3339(self.session, value)? {
            self.out.text(&text)
        } else if let Some(list) = value.as_list() {
            self.out.text("[")?;
            for (position, item) in list.iter().enumerate() {
                self.out.text(if position == 0 { "" } else { ", " })?;
                self.deeper(|this| this.value(&plain(this.session, &item)?))?;
            }
            self.out.text("]")
        } else if let Some(map) = value.as_map() {
            let mut before = "{ ";
            self.entries(value, |this, value| {
                this.out.text(std::mem::replace(&mut before, ", "))?;
                this.deeper(|this| this.pair(value))
            })?;
            self.out.text(if map.is_empty() { "{}" } else { " }" })
        } else if value.is_null() {
            Err(self.refuse(ErrorKind::Value, "null"))
        } else {
            self.session.expect_alive(value)?;
            Err(self.refuse(ErrorKind::Type, self.session.type_name(value)))
        }
    }
}
