//! SqliteBox, on a copy of SQLite that is linked in. Values are always bound to a statement's parameters, and never
//! written into its text.
//!
//! SQLite runs no Nyash code, so the state is borrowed for the whole of a call, except while a transaction's function runs.

mod database;
mod query;
#[allow(unsafe_code)]
mod raw;
#[allow(unsafe_code)]
mod watch;

use std::any::TypeId;
use std::cell::RefCell;
use std::ffi::{CStr, CString};

use database::Database;
use nyash_kernel::{
    Arity, BoxLifecycle, ErrorKind, NativeMethod, NyashBox, Of, Outcome, ProvidedClass, Provider, Raised,
    Session, Signature, Storage, Value,
};
use raw::{Connection, Fault};
use watch::Watch;

use crate::call::{Call, OWN_RECEIVER, method, quoted};
use crate::class::LazyClass;
use crate::collection::pace;
use crate::system::{self, failed};
use crate::turns::Turns;
use crate::{buffer, gives, iterator};

const IN_MEMORY: &str = ":memory:";
const CELL: Of = Of::Either(&[Of::Null, Of::Integer, Of::Float, Of::Text, buffer::FRESH.result]);
const ROW: Of = Of::New { class: "MapBox", items: &CELL, keys: &Of::Text };

struct Sqlite {
    path: String,
    /// None once it is closed.
    database: RefCell<Option<Database>>,
    /// What another task did during a transaction would be rolled back with that, or see what is not committed.
    turns: Turns,
}

impl NyashBox for Sqlite {}

struct ClosesItself;

impl BoxLifecycle for ClosesItself {
    fn on_fini(&self, session: &Session, this: &Value) -> Result<(), Raised> {
        close(session, this)
    }
}

pub fn provider() -> Provider {
    let class = LazyClass::new("SqliteBox", Storage::State(TypeId::of::<Sqlite>()), methods);
    Provider::new("kernel:sqlite@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .with_lifecycle(ClosesItself)
        .constructor(method("SqliteBox", 1, gives::fresh("SqliteBox"), new))
        .method(in_turn("execute", 1.., gives::INTEGER, execute))
        .method(in_turn("query", 1.., Signature::gives(Of::List(&ROW)), query))
        .method(in_turn("rows", 1.., iterator::over(&ROW), rows))
        .method(in_turn("transaction", 1, Signature::gives(Of::CallbackResult).calling(0, &[]), |c| {
            state(c.this).turns.hold(c.session, || transaction(c))
        }))
        .method(in_turn("lastId", 0, gives::INTEGER, |c| {
            with_database(c.session, c.this, "lastId", |database| Ok(database.connection.last_id()))
        }))
        .method(in_turn("close", 0, gives::NULL, |c| close(c.session, c.this)))
}

/// As [`method`], but it first waits for any other task's transaction.
fn in_turn<R: Into<Value>>(
    name: &'static str,
    arity: impl Into<Arity>,
    signature: Signature,
    body: impl Fn(&Call) -> Result<R, Raised> + Send + Sync + 'static,
) -> NativeMethod {
    method(name, arity, signature.waiting(), move |c| {
        state(c.this).turns.wait(c.session).and_then(|()| body(c))
    })
}

fn state(this: &Value) -> &Sqlite {
    this.state().expect(OWN_RECEIVER)
}

fn new(c: &Call) -> Outcome {
    let (session, path) = (c.session, system::path(c, 0)?);
    let refused = |reason| failed(session, "open", path, reason);
    if path != IN_MEMORY {
        if !cfg!(feature = "system") {
            return Err(system::lacks(session, "new SqliteBox"));
        }
        system::outside_sandbox(session, "new SqliteBox")?;
        session.send_held()?;
    }
    let name = match path {
        // SQLite would make a database that is deleted when it is closed.
        "" => return Err(refused(r#"the path is empty; ":memory:" is a database in memory"#)),
        // It would read this as an address with options.
        _ if path.starts_with("file:") => format!("./{path}"),
        _ => path.to_owned(),
    };
    let name = CString::new(name).map_err(|_| refused("the path has a NUL character"))?;
    let watch = Watch::new(session)
        .ok_or_else(|| refused("the host has started SQLite itself, so the memory limit would not hold"))?;
    let connection =
        Connection::open(&name, watch).map_err(|fault| raise(session, fault, "open", path, ""))?;
    let database = RefCell::new(Some(Database::new(connection)));
    let turns = Turns::new("for another task's transaction");
    let this = session.native(Sqlite { path: path.to_owned(), database, turns })?;
    with_database(session, &this, "", |database| {
        // The default is the size of a disk's block. In memory, fewer and larger pages are found sooner.
        if path == IN_MEMORY {
            database.command(Some(session), c"pragma page_size = 16384")?;
        }
        if session.limits().sandbox || !cfg!(feature = "system") {
            database.command(Some(session), c"pragma temp_store = memory")?;
            database.connection.watch.is_sandboxed.set(true);
        }
        Ok(())
    })?;
    Ok(this)
}

fn close(session: &Session, this: &Value) -> Result<(), Raised> {
    drop(state(this).database.take());
    session.set_footprint(this, 0)
}

/// Lends the database under the session's limits, and then counts what it has grown to. A fault quotes `sql`.
#[inline]
fn with_database<R>(
    session: &Session,
    this: &Value,
    sql: &str,
    run: impl FnOnce(&mut Database) -> Result<R, Fault>,
) -> Result<R, Raised> {
    let Sqlite { path, database, .. } = state(this);
    session.send_held()?;
    let Some(database) = &mut *database.borrow_mut() else {
        return Err(failed(session, "use", path, "the database is closed"));
    };
    let connection = database.connection.clone();
    let result = connection
        .watch
        .over(Some(session), || database.expect_transaction_kept().and_then(|()| run(database)));
    let result = result.map_err(|fault| raise(session, fault, "use", path, sql))?;
    if let Some(bytes) = connection.watch.changed_footprint() {
        session.set_footprint(this, bytes)?;
    }
    Ok(result)
}

#[cold]
fn raise(session: &Session, fault: Fault, action: &str, path: &str, sql: &str) -> Raised {
    let cannot_run =
        |kind, reason: &str| session.raise(kind, format!("cannot run {}: {reason}", quoted(sql.trim())));
    match fault {
        Fault::Raised => Raised,
        Fault::Unusable(reason) => cannot_run(ErrorKind::Value, &reason),
        Fault::Refused => {
            cannot_run(ErrorKind::Io, "it reaches beyond the database, which a sandbox refuses")
        }
        Fault::NoMemory => cannot_run(ErrorKind::Memory, "there is not enough memory"),
        Fault::System(reason) => failed(session, action, path, reason),
    }
}

fn execute(c: &Call) -> Result<i64, Raised> {
    let sql = c.str(0)?;
    with_database(c.session, c.this, sql, |database| {
        Ok(database.with_query(c, sql, |query, earlier| Ok(earlier + query.statement.run()?))?.unwrap_or(0))
    })
}

fn query(c: &Call) -> Outcome {
    let (sql, array) = (c.str(0)?, c.session.list_with_capacity(1)?);
    let list = array.as_list().expect("it was made as a list");
    with_database(c.session, c.this, sql, |database| {
        database.with_query(c, sql, |query, _| {
            while let Some(row) = query.next_row(c.session)? {
                list.push(row)?;
                pace(c.session, list.len())?;
            }
            Ok(())
        })
    })?;
    Ok(array)
}

/// It keeps its database open, and gives its statement back when it is dropped.
struct Cursor {
    owner: Value,
    sql: Value,
    number: u64,
}

impl Cursor {
    fn sql(&self) -> &str {
        self.sql.as_str().unwrap_or_default()
    }

    fn next(&self, session: &Session) -> Result<Option<Value>, Raised> {
        state(&self.owner).turns.wait(session)?;
        with_database(session, &self.owner, self.sql(), |database| {
            database.cursors.get_mut(&self.number).map_or(Ok(None), |query| query.next_row(session))
        })
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        if let Some(database) = &mut *state(&self.owner).database.borrow_mut() {
            database.close_cursor(self.number, self.sql());
        }
    }
}

fn rows(c: &Call) -> Outcome {
    let sql = c.str(0)?;
    let number = with_database(c.session, c.this, sql, |database| database.open_cursor(c, sql))?;
    let cursor = Cursor { owner: c.this.clone(), sql: c.args[0].clone(), number };
    iterator::new(c, move |c| cursor.next(c.session))
}

/// How a transaction starts, and its two ways to end.
struct Brackets {
    begin: &'static CStr,
    commit: &'static CStr,
    roll_back: &'static [&'static CStr],
}

/// It takes the lock at once: of two that had both read first, one could never write.
const OUTERMOST: Brackets =
    Brackets { begin: c"begin immediate", commit: c"commit", roll_back: &[c"rollback"] };
const NESTED: Brackets = Brackets {
    begin: c"savepoint nested_transaction",
    commit: c"release nested_transaction",
    roll_back: &[c"rollback to nested_transaction", c"release nested_transaction"],
};

fn transaction(c: &Call) -> Outcome {
    let (session, work) = (c.session, c.callback::<0>(0)?);
    // It stays None if there turns out to be nothing to roll back.
    let mut begun = None;
    let outcome = with_database(session, c.this, "begin", |database| {
        let brackets = if database.connection.is_in_transaction() { &NESTED } else { &OUTERMOST };
        database.command(Some(session), brackets.begin)?;
        database.depth += 1;
        Ok(*begun.insert(brackets))
    });
    let mut is_committed = false;
    let outcome = outcome.and_then(|brackets| {
        let value = work.call([])?;
        if !matches!(value.as_result(), Some(Err(_))) {
            with_database(session, c.this, "commit", |database| {
                database.command(Some(session), brackets.commit).map(|()| is_committed = true)
            })?;
        }
        Ok(value)
    });
    let mut slot = state(c.this).database.borrow_mut();
    if let (Some(database), Some(brackets)) = (&mut *slot, begun) {
        database.depth -= 1;
        // After some errors, SQLite has rolled back by itself.
        let needs_rolling_back = !is_committed && database.connection.is_in_transaction();
        if needs_rolling_back && brackets.roll_back.iter().any(|sql| database.command(None, sql).is_err()) {
            // This is the one way left to be sure that nothing of it is ever committed.
            *slot = None;
        }
    }
    drop(slot);
    outcome
}
