//! From values to JSON text.

use nyash_kernel::{Counted, ErrorKind, Outcome, Printer, Raised, Session, Tag, Value};

use crate::call::quoted;
use crate::map::{empty_map, map_entries, table_of};
use crate::set::set_members;
use crate::{time, variant};

/// With an indent of 0, the text is compact.
pub fn stringify(session: &Session, value: &Value, indent: usize) -> Outcome {
    session.build_text(|out| Writer { session, out, indent, level: 0 }.value(value, None))
}

/// Lends the compact text, of which no string is made.
#[cfg(feature = "network")]
pub fn with_compact<R>(
    session: &Session,
    value: &Value,
    take: impl FnOnce(&str) -> Result<R, Raised>,
) -> Result<R, Raised> {
    session.with_printer(|out| {
        Writer { session, out, indent: 0, level: 0 }.value(value, None)?;
        take(&out.out)
    })
}

struct Writer<'a, 'b> {
    session: &'a Session,
    out: &'a mut Printer<'b>,
    indent: usize,
    /// How many brackets are open.
    level: usize,
}

/// A container, and the way to it from the root.
struct Within<'a> {
    container: &'a Value,
    outer: Option<&'a Within<'a>>,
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

impl Writer<'_, '_> {
    #[inline(always)]
    fn value(&mut self, value: &Value, outer: Option<&Within>) -> Result<(), Raised> {
        if let Some(text) = value.as_text() {
            return self.out.quoted_text(text);
        }
        if let Some(integer) = value.as_integer() {
            return self.out.integer(integer);
        }
        match value.as_float() {
            Some(float) if float.is_finite() => self.out.text(zmij::Buffer::new().format_finite(float)),
            Some(float) => Err(self.session.raise(ErrorKind::Value, format!("JSON has no form for {float}"))),
            None if !value.tag().is_counted() => self.out.value(value),
            None => self.container(value, outer),
        }
    }

    #[inline(never)]
    fn container(&mut self, container: &Value, outer: Option<&Within>) -> Result<(), Raised> {
        let session = self.session;
        let mut around = std::iter::successors(outer, |within| within.outer);
        if around.any(|within| within.container.identity() == container.identity()) {
            let name = session.type_name(container);
            let message = format!("JSON has no form for a cycle, and this {name} holds itself");
            return Err(session.raise(ErrorKind::Value, message));
        }
        container.prefetch_contents();
        session.nested(|| self.contents(&Within { container, outer }))
    }

    fn contents(&mut self, within: &Within) -> Result<(), Raised> {
        let (session, value) = (self.session, within.container);
        if let Some(list) = value.as_list() {
            self.array(list.iter(), within)
        } else if let Some(parts) = session.as_tuple(value) {
            self.array(parts.iter().cloned(), within)
        } else if map_entries(value).is_some() {
            self.object(&[], Some(value), within)
        } else if let Some(members) = set_members(value) {
            self.array(members, within)
        } else if let Some(fields) = session.public_fields(value) {
            match &session.delegated_data(value)?[..] {
                [] => self.object(&fields, None, within),
                [data] if fields.is_empty() => self.value(data, Some(within)),
                [map] if map_entries(map).is_some() => self.object(&fields, Some(map), within),
                [data, ..] => {
                    let (own, parent) = (session.type_name(value), session.type_name(data));
                    let message = format!(
                        "JSON has no form for {own}, which has the contents of its {parent} and other public data too"
                    );
                    Err(session.raise(ErrorKind::Type, message))
                }
            }
        } else if let Some(tagged) = variant::tagged(session, value)? {
            self.value(&tagged, Some(within))
        } else if let Some(text) = time::rfc_3339(session, value)? {
            self.out.quoted(&text)
        } else {
            session.expect_alive(value)?;
            Err(session.raise(ErrorKind::Type, format!("JSON has no form for {}", session.type_name(value))))
        }
    }

    fn array(&mut self, elements: impl Iterator<Item = Value>, within: &Within) -> Result<(), Raised> {
        self.open("[")?;
        let mut is_empty = true;
        for element in elements {
            self.start_item(&mut is_empty)?;
            self.value(&element, Some(within))?;
        }
        self.close("]", is_empty)
    }

    /// The fields of a box, and then the entries of a map.
    fn object(
        &mut self,
        fields: &[(&str, Value)],
        map: Option<&Value>,
        within: &Within,
    ) -> Result<(), Raised> {
        let session = self.session;
        self.open("{")?;
        let mut is_empty = true;
        let mut names = map.map(|map| MadeNames { session, map, made: None });
        for (name, value) in fields {
            if let Some(names) = &mut names {
                names.claim(&session.text(name)?)?;
            }
            self.start_item(&mut is_empty)?;
            self.out.quoted(name)?;
            self.after_name(value, within)?;
        }
        if let Some(mut names) = names {
            let table = table_of(names.map);
            // Integers alone have distinct names, as strings alone do.
            let mut has_only_integers = None;
            for (mut key, value) in table.iter() {
                if key.tag() != Tag::Text {
                    key = self.name_of(&key)?;
                    let are_integers = || table.iter().all(|(key, _)| key.tag() == Tag::Integer);
                    if !*has_only_integers.get_or_insert_with(are_integers) {
                        names.claim(&key)?;
                    }
                }
                self.start_item(&mut is_empty)?;
                self.out.quoted_text(key.as_text().expect("a display form is a string"))?;
                self.after_name(&value, within)?;
            }
        }
        self.close("}", is_empty)
    }

    fn name_of(&self, key: &Value) -> Outcome {
        // This may run a `toString`.
        let _output = Counted::new(self.session, self.out.out.len())?;
        self.session.display(key)
    }

    #[inline(always)]
    fn after_name(&mut self, value: &Value, within: &Within) -> Result<(), Raised> {
        self.out.text(":")?;
        if self.indent > 0 {
            self.out.text(" ")?;
        }
        self.value(value, Some(within))
    }

    #[inline(always)]
    fn open(&mut self, bracket: &str) -> Result<(), Raised> {
        self.level += 1;
        self.out.text(bracket)
    }

    #[inline(always)]
    fn start_item(&mut self, is_empty: &mut bool) -> Result<(), Raised> {
        if !std::mem::take(is_empty) {
            self.out.text(",")?;
        }
        self.break_line()
    }

    #[inline(always)]
    fn close(&mut self, bracket: &str, is_empty: bool) -> Result<(), Raised> {
        self.level -= 1;
        if !is_empty {
            self.break_line()?;
        }
        self.out.text(bracket)
    }

    #[inline(always)]
    fn break_line(&mut self) -> Result<(), Raised> {
        if self.indent == 0 {
            return Ok(());
        }
        self.out.text("\n")?;
        self.out.repeated(" ", self.indent.saturating_mul(self.level))
    }
}
