//! An open database, with the statements that it has compiled.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::rc::Rc;

use nyash_kernel::{Counted, Session};

use super::query::{Query, expect_values};
use super::raw::{Connection, Fault, Statement};
use crate::call::Call;

/// So few are searched faster than their SQL is hashed.
const MAX_CACHED: usize = 48;
/// Longer SQL has its data written in, and does not come again.
const MAX_CACHED_LEN: usize = 16 << 10;

struct Cached {
    sql: Box<str>,
    last_use: u64,
    query: Query,
}

pub struct Database {
    cache: Vec<Cached>,
    /// The statements that begin and end transactions.
    commands: Vec<(&'static CStr, Statement)>,
    /// It counts the uses of the cache, and numbers the cursors.
    clock: u64,
    /// The queries that iterators are reading. They are kept here so that closing the database ends them.
    pub cursors: BTreeMap<u64, Query>,
    /// How many calls of `transaction` are under way.
    pub depth: usize,
    pub connection: Rc<Connection>,
}

/// What some SQL comes to, once all its statements but the last have run.
struct Compiled {
    last: Option<Query>,
    /// The rows that the earlier ones changed, if there were any.
    earlier: Option<i64>,
}

impl Database {
    pub fn new(connection: Rc<Connection>) -> Self {
        Self {
            cache: Vec::new(),
            commands: Vec::new(),
            clock: 0,
            cursors: BTreeMap::new(),
            depth: 0,
            connection,
        }
    }

    /// Lends the last statement of the call's SQL with the values bound, and the rows that any earlier ones changed.
    #[inline]
    pub fn with_query<R>(
        &mut self,
        c: &Call,
        sql: &str,
        run: impl FnOnce(&mut Query, i64) -> Result<R, Fault>,
    ) -> Result<Option<R>, Fault> {
        let mut uncached;
        self.clock += 1;
        let (query, changed) = match self.cache.iter().position(|cached| *cached.sql == *sql) {
            Some(place) => {
                self.cache[place].last_use = self.clock;
                (&mut self.cache[place].query, 0)
            }
            None => match self.compile(c, sql)? {
                Compiled { last: None, .. } => return Ok(None),
                Compiled { last: Some(query), earlier: None } if sql.len() <= MAX_CACHED_LEN => {
                    (self.remember(sql, query), 0)
                }
                Compiled { last: Some(query), earlier } => {
                    uncached = query;
                    (&mut uncached, earlier.unwrap_or(0))
                }
            },
        };
        let result = query.bind(c).and_then(|()| run(query, changed));
        query.statement.reset();
        result.map(Some)
    }

    /// Starts to read the last statement of the call's SQL, and gives the number of its cursor.
    pub fn open_cursor(&mut self, c: &Call, sql: &str) -> Result<u64, Fault> {
        self.clock += 1;
        let query = match self.cache.iter().position(|cached| *cached.sql == *sql) {
            Some(place) => Some(self.cache.swap_remove(place).query),
            None => self.compile(c, sql)?.last,
        };
        if let Some(mut query) = query {
            // Whether it took effect would depend on how far its rows were read.
            if query.statement.writes() {
                return Err(Fault::Unusable("it changes the database, so it needs `query`".to_owned()));
            }
            query.bind(c)?;
            self.cursors.insert(self.clock, query);
        }
        Ok(self.clock)
    }

    pub fn close_cursor(&mut self, number: u64, sql: &str) {
        let Some(mut query) = self.cursors.remove(&number) else { return };
        // SQL with a `;` inside may be several statements, of which this is only the last.
        let is_whole = sql.len() <= MAX_CACHED_LEN && !sql.trim_end().trim_end_matches(';').contains(';');
        if is_whole && self.cache.iter().all(|cached| *cached.sql != *sql) {
            query.statement.reset();
            self.remember(sql, query);
        }
    }

    fn remember(&mut self, sql: &str, query: Query) -> &mut Query {
        if self.cache.len() == MAX_CACHED {
            let oldest = (0..MAX_CACHED).min_by_key(|&place| self.cache[place].last_use);
            self.cache.swap_remove(oldest.unwrap_or(0));
        }
        &mut self.cache.push_mut(Cached { sql: sql.into(), last_use: self.clock, query }).query
    }

    /// A statement may need the tables that the one before it makes, so each runs before the next is compiled.
    #[inline(never)]
    fn compile(&self, c: &Call, sql: &str) -> Result<Compiled, Fault> {
        let _copy = Counted::new(c.session, sql.len())?;
        let sql = CString::new(sql).map_err(|_| Fault::Unusable("it has a NUL character".to_owned()))?;
        let (mut rest, mut earlier, values) = (sql.as_c_str(), None, c.args.len() - 1);
        loop {
            let (statement, tail) = self.connection.prepare(rest)?;
            let Some(mut statement) = statement else {
                return expect_values(0, values).map(|()| Compiled { last: None, earlier });
            };
            if is_blank(tail.to_bytes()) {
                return Ok(Compiled { last: Some(Query::new(statement)), earlier });
            }
            if values > 0 {
                return Err(Fault::Unusable(
                    "several statements cannot share values; run each alone".to_owned(),
                ));
            }
            expect_values(statement.parameters(), 0)?;
            *earlier.get_or_insert(0) += statement.run()?;
            c.session.poll()?;
            self.expect_transaction_kept()?;
            rest = tail;
        }
    }

    /// Fails inside a `transaction` that SQL or an error has ended, since what follows would be committed piece by piece.
    #[inline]
    pub fn expect_transaction_kept(&self) -> Result<(), Fault> {
        if self.depth > 0 && !self.connection.is_in_transaction() {
            return Err(Fault::System("an earlier statement has ended this transaction".to_owned()));
        }
        Ok(())
    }

    /// Runs a statement of our own. Without a session, no limit stops it.
    pub fn command(&mut self, session: Option<&Session>, sql: &'static CStr) -> Result<(), Fault> {
        let Self { commands, connection, .. } = self;
        connection.watch.over(session, || {
            let (_, statement) = match commands.iter().position(|(known, _)| *known == sql) {
                Some(place) => &mut commands[place],
                None => commands.push_mut((sql, connection.prepare(sql)?.0.expect("it is a statement"))),
            };
            let result = statement.run();
            statement.reset();
            result.map(drop)
        })
    }
}

/// Whether the SQL has no statement. Asking SQLite would not do, since a pragma takes effect as it is compiled.
fn is_blank(mut sql: &[u8]) -> bool {
    fn after<'a>(sql: &'a [u8], end: &[u8]) -> &'a [u8] {
        memchr::memmem::find(sql, end).map_or(&[], |at| &sql[at + end.len()..])
    }
    loop {
        sql = match sql.trim_ascii_start() {
            [] => return true,
            [b';', rest @ ..] => rest,
            [b'-', b'-', rest @ ..] => after(rest, b"\n"),
            [b'/', b'*', rest @ ..] => after(rest, b"*/"),
            _ => return false,
        };
    }
}
