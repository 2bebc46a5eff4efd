//! SQLite for Nyash. Values are always bound to the statement's parameters, never written into its text.
//!
//! | Box | Methods |
//! |---|---|
//! | `new SqliteBox(path)` | `execute(sql, values...)` gives the number of changed rows; `query(sql, values...)` |
//! | SqliteRowsBox | `length()`; `get(row, column)`, with a column's position or name |
//!
//! A query reads all its rows at once. They so keep no connection open, and it closes the moment its box goes.

#![forbid(unsafe_code)]

use nyash_plugin_sdk::abi::Status;
use nyash_plugin_sdk::tlv::Entry;
use nyash_plugin_sdk::{Args, Error, Method, PluginBox, Reply, Result, export};
use rusqlite::types::Value;
use rusqlite::{Connection, Params, params_from_iter};

struct Database(Connection);

impl PluginBox for Database {
    const TYPE_ID: u32 = 200;
    const METHODS: &[Method<Self>] = &[
        ("execute", |this, args| Ok(this.0.prepare(args.text(0)?)?.execute(parameters(args)?)?.into())),
        ("query", |this, args| this.query(args.text(0)?, parameters(args)?).map(Reply::new_box)),
    ];

    fn birth(args: &Args) -> Result<Self> {
        Ok(Self(Connection::open(args.text(0)?)?))
    }
}

impl Database {
    fn query(&self, sql: &str, parameters: impl Params) -> Result<Rows> {
        let mut statement = self.0.prepare(sql)?;
        let columns: Vec<String> = statement.column_names().into_iter().map(String::from).collect();
        let rows =
            statement.query_map(parameters, |row| (0..columns.len()).map(|at| row.get(at)).collect())?;
        Ok(Rows { rows: rows.collect::<Result<_, _>>()?, columns })
    }
}

/// The arguments that follow the statement.
fn parameters(args: &Args) -> Result<impl Params> {
    let values = args.entries().iter().skip(1).map(|&entry| match entry {
        Entry::Void => Ok(Value::Null),
        Entry::Bool(value) => Ok(value.into()),
        Entry::I32(value) => Ok(value.into()),
        Entry::I64(value) => Ok(value.into()),
        Entry::F32(value) => Ok(value.into()),
        Entry::F64(value) => Ok(value.into()),
        Entry::String(text) => Ok(text.to_owned().into()),
        Entry::Bytes(bytes) => Ok(bytes.to_vec().into()),
        Entry::Handle { .. } => Err("a box cannot be bound to a parameter"),
    });
    Ok(params_from_iter(values.collect::<Result<Vec<Value>, _>>()?))
}

struct Rows {
    columns: Vec<String>,
    rows: Vec<Vec<Value>>,
}

impl PluginBox for Rows {
    const TYPE_ID: u32 = 201;
    const METHODS: &[Method<Self>] = &[("length", |this, _| Ok(this.rows.len().into())), ("get", Self::get)];

    fn birth(_: &Args) -> Result<Self> {
        Err(Error::new(Status::BAD_ARGUMENTS, "rows come from `SqliteBox.query`"))
    }
}

impl Rows {
    fn get(&mut self, args: &Args) -> Result<Reply> {
        let row = usize::try_from(args.integer(0)?).ok().and_then(|at| self.rows.get(at));
        let column = match args.text(1) {
            Ok(name) => self.columns.iter().position(|column| column == name),
            Err(_) => usize::try_from(args.integer(1)?).ok(),
        };
        let row = row.ok_or("there is no such row")?;
        Ok(match column.and_then(|at| row.get(at)).ok_or("there is no such column")? {
            Value::Null => ().into(),
            Value::Integer(value) => (*value).into(),
            Value::Real(value) => (*value).into(),
            Value::Text(text) => text.as_str().into(),
            Value::Blob(bytes) => bytes.as_slice().into(),
        })
    }
}

export!(SqliteBox = Database, SqliteRowsBox = Rows);
