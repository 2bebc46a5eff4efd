//! From TOML text to values, by way of the `toml` crate's tree.

use std::fmt::Display;

use nyash_kernel::{Counted, ErrorKind, Outcome, Raised};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::call::Call;
use crate::lines::place;
use crate::map::table_of;
use crate::scratch::collect;
use crate::time;

/// The crate cannot be interrupted, and takes a fraction of a second for so many bytes.
const MAX_LEN: usize = 8 << 20;

struct Reader<'a> {
    c: &'a Call<'a>,
    text: &'a str,
}

pub fn parse(c: &Call) -> Outcome {
    let text = c.str(0)?;
    if text.len() > MAX_LEN {
        return Err(c.unusable(format_args!("takes at most {MAX_LEN} bytes of TOML, not {}", text.len())));
    }
    c.session.poll()?;
    let (reader, _tree) = (Reader { c, text }, Counted::new(c.session, tree_size(text))?);
    let root = DeTable::parse(text).map_err(|error| {
        let span = error.span().unwrap_or(0..0);
        match text.get(span.clone()).filter(|found| !found.is_empty() && !found.contains(char::is_control)) {
            Some(found) => reader.refuse(span.start, format_args!("{}, at `{found:.60}`", error.message())),
            None => reader.refuse(span.start, error.message()),
        }
    })?;
    reader.table(root.get_ref())
}

/// About the most bytes that the crate needs, by the characters that may start a table, another token, or neither.
fn tree_size(text: &str) -> usize {
    let size = |byte| match byte {
        b'.' | b'[' | b'{' => 1500,
        b',' | b'=' | b'\n' | b' ' | b'\t' | b']' | b'}' | b'"' | b'\'' => 200,
        _ => 25,
    };
    text.bytes().map(size).fold(0, usize::saturating_add)
}

impl Reader<'_> {
    #[cold]
    fn refuse(&self, at: usize, reason: impl Display) -> Raised {
        let (line, column) = place(self.text, at);
        let message = format!("invalid TOML at line {line}, column {column}: {reason}");
        self.c.session.raise(ErrorKind::Value, message)
    }

    fn table(&self, table: &DeTable) -> Outcome {
        let session = self.c.session;
        // The crate keeps them in the order of the alphabet.
        let mut entries = collect(session, table.len(), table.iter())?;
        entries.sort_unstable_by_key(|(key, _)| key.span().start);
        let map = session.map_with_room(entries.len())?;
        for (key, value) in entries {
            table_of(&map).insert(session, &map, &session.key_text(key.get_ref())?, &self.value(value)?)?;
        }
        Ok(map)
    }

    fn value(&self, value: &Spanned<DeValue>) -> Outcome {
        let (session, at) = (self.c.session, value.span().start);
        session.poll()?;
        match value.get_ref() {
            DeValue::String(text) => session.text(text),
            DeValue::Boolean(truth) => Ok((*truth).into()),
            DeValue::Integer(integer) => i64::from_str_radix(integer.as_str(), integer.radix())
                .map(Into::into)
                .map_err(|_| self.refuse(at, "this integer does not fit in 64 bits")),
            DeValue::Float(float) => match float.as_str().parse::<f64>() {
                Ok(parsed) if !parsed.is_infinite() || float.as_str().ends_with("inf") => Ok(parsed.into()),
                _ => Err(self.refuse(at, "number out of range")),
            },
            DeValue::Datetime(moment) if moment.offset.is_some() => {
                time::of_text(self.c, &moment.to_string())
            }
            // Without an offset it is no moment.
            DeValue::Datetime(local) => session.text(&local.to_string()),
            DeValue::Array(items) => {
                session.nested(|| session.try_list(items.iter().map(|item| self.value(item))))
            }
            DeValue::Table(table) => session.nested(|| self.table(table)),
        }
    }
}
