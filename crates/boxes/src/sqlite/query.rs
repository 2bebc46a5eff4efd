//! A statement with Nyash's values going in, and its rows coming out as maps.

use nyash_kernel::{Session, Value};

use super::raw::{Datum, Fault, Statement};
use crate::buffer::{buffer_bytes, new_buffer};
use crate::call::{Call, quoted};
use crate::map::{empty_map, table_of};

pub struct Query {
    pub statement: Statement,
    /// The names of the columns, which all rows share, and the statement's version when they were read.
    keys: Vec<Value>,
    version: Option<i32>,
    /// Where a row is put together.
    pairs: Vec<Value>,
}

impl Query {
    pub fn new(statement: Statement) -> Self {
        Self { statement, keys: Vec::new(), version: None, pairs: Vec::new() }
    }

    /// Binds the arguments that follow the SQL.
    #[inline]
    pub fn bind(&mut self, c: &Call) -> Result<(), Fault> {
        let values = &c.args[1..];
        expect_values(self.statement.parameters(), values.len())?;
        for (position, value) in values.iter().enumerate() {
            let statement = &mut self.statement;
            if let Some(integer) = value.as_integer() {
                statement.bind(position, Datum::Integer(integer))?;
            } else if value.as_str().is_some() {
                statement.lend(position, value)?;
            } else if let Some(float) = value.as_float() {
                if float.is_nan() {
                    return Err(Fault::Unusable("SQLite would store NaN as null".to_owned()));
                }
                statement.bind(position, Datum::Float(float))?;
            } else if let Some(truth) = value.as_bool() {
                statement.bind(position, Datum::Integer(truth.into()))?;
            } else if value.is_null() {
                statement.bind(position, Datum::Null)?;
            } else {
                let wanted = "null, a bool, a number, a string or a buffer";
                let bytes = buffer_bytes(value).ok_or_else(|| c.wrong_type(position + 1, wanted))?;
                statement.bind(position, Datum::Blob(&bytes))?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn next_row(&mut self, session: &Session) -> Result<Option<Value>, Fault> {
        // Its first step makes all its changes, so it must be refused before that.
        if self.version.is_none() && self.statement.writes() {
            self.read_keys(session)?;
        }
        let has_row = self.statement.step()?;
        if self.version != Some(self.statement.version()) {
            self.read_keys(session)?;
        }
        if !has_row {
            return Ok(None);
        }
        self.pairs.clear();
        for (column, key) in self.keys.iter().enumerate() {
            let value = match self.statement.column(column)? {
                Datum::Null => Value::NULL,
                Datum::Integer(integer) => integer.into(),
                Datum::Float(float) => float.into(),
                Datum::Text(bytes) => {
                    session.text_of_utf_8(bytes).unwrap_or_else(|| new_buffer(session, bytes))?
                }
                Datum::Blob(bytes) => new_buffer(session, bytes)?,
            };
            self.pairs.extend([key.clone(), value]);
        }
        Ok(Some(session.map_of_pairs(&mut self.pairs, 0)?))
    }

    #[cold]
    fn read_keys(&mut self, session: &Session) -> Result<(), Fault> {
        let seen = empty_map(session)?;
        self.keys.clear();
        for column in 0..self.statement.columns() {
            let name = self.statement.column_name(column)?.to_string_lossy();
            let key = session.key_text(&name)?;
            if table_of(&seen).insert(session, &seen, &key, &Value::NULL)?.is_some() {
                let name = quoted(&name);
                return Err(Fault::Unusable(format!("two columns are named {name}; rename one with `as`")));
            }
            self.keys.push(key);
        }
        self.version = Some(self.statement.version());
        Ok(())
    }
}

#[inline]
pub fn expect_values(parameters: usize, values: usize) -> Result<(), Fault> {
    if parameters == values {
        return Ok(());
    }
    Err(Fault::Unusable(format!("it takes {parameters} value(s), and was given {values}")))
}
