//! From rows to CSV text, which reads back as the same rows with no option given.

use nyash_kernel::{Counted, ErrorKind, Outcome, Printer, Raised, Session, Value};

use super::{Dialect, SEPARATORS, guard};
use crate::call::Call;
use crate::map::{empty_map, table_of};

struct Writer<'a, 'b> {
    session: &'a Session,
    out: &'a mut Printer<'b>,
    separator: &'a str,
    guards: bool,
}

pub fn stringify(c: &Call, dialect: Dialect) -> Outcome {
    let (session, rows) = (c.session, c.list(0)?);
    let separator = [dialect.separator.unwrap_or(SEPARATORS[0])];
    let separator = str::from_utf8(&separator).expect("it is ASCII");
    let has_maps = rows.get(0).is_some_and(|first| first.as_map().is_some());
    let misfit = |position: usize, row: &Value| {
        let wanted = "`stringify` takes rows that are all maps, or all arrays or tuples";
        session.raise(ErrorKind::Type, format!("{wanted}, and row {position} is {}", session.type_name(row)))
    };
    let columns = empty_map(session)?;
    if has_maps {
        for (position, row) in rows.iter().enumerate() {
            session.poll()?;
            for (key, _) in row.as_map().ok_or_else(|| misfit(position, &row))?.iter() {
                table_of(&columns).insert(session, &columns, &key, &Value::NULL)?;
            }
        }
    }
    let keys = || table_of(&columns).iter().map(|(key, _)| key);
    session.build_text(|out| {
        let mut writer = Writer { session, out, separator, guards: dialect.guards };
        if has_maps && dialect.has_header {
            writer.row(keys().map(Ok))?;
        }
        // A `toString` may add rows, which are not written.
        for (position, row) in rows.iter().take(rows.len()).enumerate() {
            match (row.as_map(), row.as_list(), session.as_tuple(&row)) {
                (Some(map), ..) if has_maps => {
                    writer.row(keys().map(|key| Ok(map.get(session, &key)?.unwrap_or_default())))?;
                }
                (_, Some(list), _) if !has_maps => writer.row(list.iter().take(list.len()).map(Ok))?,
                (.., Some(parts)) if !has_maps => writer.row(parts.iter().cloned().map(Ok))?,
                _ => return Err(misfit(position, &row)),
            }
        }
        Ok(())
    })
}

impl Writer<'_, '_> {
    fn row(&mut self, cells: impl Iterator<Item = Outcome>) -> Result<(), Raised> {
        self.session.poll()?;
        let start = self.out.out.len();
        for (column, cell) in cells.enumerate() {
            if column > 0 {
                self.out.text(self.separator)?;
            }
            let cell = cell?;
            match cell.as_str() {
                Some(text) => self.cell(text)?,
                None if cell.is_null() => {}
                None => {
                    // This may run a `toString`.
                    let output = Counted::new(self.session, self.out.out.len())?;
                    let shown = self.session.display(&cell)?;
                    drop(output);
                    self.cell(shown.as_str().unwrap_or_default())?;
                }
            }
        }
        // A row of empty cells would be passed over, were it not for a pair of quotes.
        if self.out.out[start..].trim_start_matches(self.separator).is_empty() {
            self.out.reserve(2)?;
            self.out.out.insert_str(start, "\"\"");
        }
        self.out.text("\r\n")
    }

    fn cell(&mut self, text: &str) -> Result<(), Raised> {
        let guard = if self.guards && guard::is_needed(text.as_bytes()) { "'" } else { "" };
        // A spreadsheet may split on another separator than ours, and would then find a formula after it.
        let own = self.separator.as_bytes()[0];
        let is_special =
            |byte| matches!(byte, b'"' | b'\r' | b'\n') || byte == own || SEPARATORS.contains(&byte);
        let is_blank = !text.is_empty() && text.trim_ascii_start().is_empty();
        if !(text.bytes().any(is_special) || is_blank || text.starts_with('\u{FEFF}')) {
            self.out.text(guard)?;
            return self.out.text(text);
        }
        self.out.text("\"")?;
        self.out.text(guard)?;
        for part in text.split_inclusive('"') {
            self.out.text(part)?;
            if part.ends_with('"') {
                self.out.text("\"")?;
            }
        }
        self.out.text("\"")
    }
}
