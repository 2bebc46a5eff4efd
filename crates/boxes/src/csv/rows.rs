//! Records as a program gets them: arrays, or maps that share the header's strings as their keys.

use nyash_kernel::{Outcome, Raised, Value};

use super::records::Records;
use super::window::Window;
use super::{Dialect, guard};
use crate::call::{Call, quoted};
use crate::map::{empty_map, table_of};
use crate::scratch::vec_with_capacity;

const TITLE: &str = "if the first row is a title, pass over it with `skip`";

pub struct Rows<'a> {
    records: Records<'a>,
    dialect: Dialect,
    /// The cells of the first row.
    width: Option<usize>,
    /// A column with no name has none. Spreadsheets save such columns wherever a cell was once used, and they are left out.
    keys: Vec<Option<Value>>,
    /// Where a row is put together.
    pairs: Vec<Value>,
    rows_read: usize,
}

impl<'a> Rows<'a> {
    pub fn new(c: &Call, window: Window<'a>, dialect: Dialect, skip: usize) -> Result<Self, Raised> {
        let records = Records::new(c, window, dialect.separator, skip)?;
        let mut this =
            Self { records, dialect, width: None, keys: Vec::new(), pairs: Vec::new(), rows_read: 0 };
        if dialect.has_header && this.advance(c)? {
            this.read_header(c)?;
        }
        Ok(this)
    }

    #[inline]
    pub fn footprint(&self) -> usize {
        self.records.footprint() + size_of::<Value>() * (self.keys.capacity() + self.pairs.capacity())
    }

    pub fn next(&mut self, c: &Call) -> Result<Option<Value>, Raised> {
        if !self.advance(c)? {
            return Ok(None);
        }
        let (records, guards) = (&self.records, self.dialect.guards);
        if !self.dialect.has_header {
            return c.session.try_list(records.cells().map(|cell| text(c, records, cell, guards))).map(Some);
        }
        self.pairs.clear();
        for (column, (key, cell)) in self.keys.iter().zip(records.cells()).enumerate() {
            match key {
                Some(key) => self.pairs.extend([key.clone(), text(c, records, cell, guards)?]),
                None if cell.is_empty() => {}
                None => {
                    let fault = format!("column {} has a value but no name", column + 1);
                    return Err(
                        records.refuse(c, format_args!("{fault}; {TITLE}, or else give `header: false`"))
                    );
                }
            }
        }
        c.session.map_of_pairs(&mut self.pairs, 0).map(Some)
    }

    #[inline]
    fn advance(&mut self, c: &Call) -> Result<bool, Raised> {
        if !self.records.advance(c)? {
            return Ok(false);
        }
        let len = self.records.cells().len();
        match self.width {
            Some(width) if width != len => return Err(self.refuse_length(c, len, width)),
            Some(_) => {}
            // UTF-16 with no byte order mark is valid UTF-8, as long as its characters are ASCII.
            None if self.records.window.record().contains(&0) => {
                let reason = r#"this row has a NUL byte; if the file is UTF-16, give `encoding: "utf-16le"`"#;
                return Err(self.records.window.refuse(c, reason));
            }
            None => self.width = Some(len),
        }
        self.rows_read += 1;
        Ok(true)
    }

    #[cold]
    fn refuse_length(&self, c: &Call, len: usize, width: usize) -> Raised {
        let cause = match len > width {
            true if self.rows_read == 1 => format!("a cell that holds a separator needs quotes; {TITLE}"),
            true => "a cell that holds a separator needs quotes".to_owned(),
            false => "it is cut short or a note, or a cell with a line end lacks its quotes".to_owned(),
        };
        self.records.refuse(c, format_args!("this row has {len} cell(s), and the first has {width}; {cause}"))
    }

    fn read_header(&mut self, c: &Call) -> Result<(), Raised> {
        let (session, records, seen) = (c.session, &self.records, empty_map(c.session)?);
        self.keys = vec_with_capacity(session, records.cells().len())?;
        self.pairs = vec_with_capacity(session, 2 * records.cells().len())?;
        for (column, cell) in records.cells().enumerate() {
            session.poll()?;
            // A first column without a name commonly holds the names of the rows.
            if cell.is_empty() && column > 0 {
                self.keys.push(None);
                continue;
            }
            let name = text(c, records, cell, self.dialect.guards)?;
            let name = name.as_str().unwrap_or_default();
            let key = session.key_text(name)?;
            if table_of(&seen).insert(session, &seen, &key, &Value::NULL)?.is_some() {
                let fault = format!("two columns are named {}", quoted(name));
                return Err(records.refuse(c, format_args!("{fault}; rename one, or give `header: false`")));
            }
            self.keys.push(Some(key));
        }
        Ok(())
    }
}

#[inline]
fn text(c: &Call, records: &Records, cell: &[u8], guards: bool) -> Outcome {
    let cell = if guards { guard::without(cell) } else { cell };
    c.session.text_of_utf_8(cell).unwrap_or_else(|| Err(records.window.refuse_bytes(c)))
}
