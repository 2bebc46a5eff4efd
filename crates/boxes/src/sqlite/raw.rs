//! SQLite's connections and statements, made safe.
//!
//! `rusqlite` does not serve here: its rows borrow their statement, which an iterator must own, and its callbacks cannot be
//! lent a session. A statement keeps its connection, so they may be dropped in any order.

use std::ffi::{CStr, c_int};
use std::ptr::{self, NonNull};
use std::rc::Rc;

use libsqlite3_sys as ffi;
use nyash_kernel::{Raised, Value};

use super::watch::Watch;

const UTF_8: u8 = ffi::SQLITE_UTF8 as u8;

pub enum Fault {
    /// It waits in the session.
    Raised,
    /// The SQL or a value is at fault.
    Unusable(String),
    /// The sandbox does not allow it.
    Refused,
    NoMemory,
    System(String),
}

impl From<Raised> for Fault {
    fn from(Raised: Raised) -> Self {
        Self::Raised
    }
}

pub enum Datum<'a> {
    Null,
    Integer(i64),
    Float(f64),
    /// It need not be UTF-8.
    Text(&'a [u8]),
    Blob(&'a [u8]),
}

pub struct Connection {
    handle: Option<NonNull<ffi::sqlite3>>,
    pub watch: Box<Watch>,
}

pub struct Statement {
    handle: NonNull<ffi::sqlite3_stmt>,
    /// The strings that SQLite reads in place.
    lent: Vec<Value>,
    connection: Rc<Connection>,
}

impl Connection {
    pub fn open(path: &CStr, watch: Watch) -> Result<Rc<Self>, Fault> {
        // A connection stays on its session's thread, so it needs no lock.
        let flags = ffi::SQLITE_OPEN_READWRITE | ffi::SQLITE_OPEN_CREATE | ffi::SQLITE_OPEN_NOMUTEX;
        let mut handle = ptr::null_mut();
        // SAFETY: the path is a C string. A handle that it gives is closed on drop, even if it has failed.
        let code = watch
            .over(None, || unsafe { ffi::sqlite3_open_v2(path.as_ptr(), &mut handle, flags, ptr::null()) });
        let this = Self { handle: NonNull::new(handle), watch: Box::new(watch) };
        this.check(code)?;
        // SAFETY: it is open, its watch is dropped after it is closed, and the option takes these two arguments.
        unsafe {
            this.watch.attach(handle);
            // SQL can then not corrupt the database.
            ffi::sqlite3_db_config(
                handle,
                ffi::SQLITE_DBCONFIG_DEFENSIVE,
                1 as c_int,
                ptr::null_mut::<c_int>(),
            );
        }
        Ok(Rc::new(this))
    }

    /// It is null only after a failure to open, which SQLite then reports as a lack of memory.
    #[inline]
    fn handle(&self) -> *mut ffi::sqlite3 {
        self.handle.map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    #[inline]
    fn check(&self, code: c_int) -> Result<(), Fault> {
        self.watch.check()?;
        if matches!(code, ffi::SQLITE_OK | ffi::SQLITE_ROW | ffi::SQLITE_DONE) {
            Ok(())
        } else {
            Err(self.fault(code))
        }
    }

    #[cold]
    fn fault(&self, code: c_int) -> Fault {
        // SAFETY: it always gives a C string, which is copied before the next call.
        let message =
            || unsafe { CStr::from_ptr(ffi::sqlite3_errmsg(self.handle())) }.to_string_lossy().into_owned();
        match code {
            ffi::SQLITE_ERROR | ffi::SQLITE_CONSTRAINT | ffi::SQLITE_MISMATCH | ffi::SQLITE_TOOBIG => {
                Fault::Unusable(message())
            }
            ffi::SQLITE_AUTH => Fault::Refused,
            ffi::SQLITE_NOMEM => Fault::NoMemory,
            _ => Fault::System(message()),
        }
    }

    /// The first statement, unless there are only comments, and the SQL after it.
    pub fn prepare<'a>(self: &Rc<Self>, sql: &'a CStr) -> Result<(Option<Statement>, &'a CStr), Fault> {
        let (mut handle, mut tail) = (ptr::null_mut(), ptr::null());
        // SAFETY: the SQL is a C string.
        let code = unsafe {
            ffi::sqlite3_prepare_v3(
                self.handle(),
                sql.as_ptr(),
                -1,
                ffi::SQLITE_PREPARE_PERSISTENT,
                &mut handle,
                &mut tail,
            )
        };
        let statement = NonNull::new(handle).map(|handle| Statement {
            handle,
            lent: Vec::new(),
            connection: self.clone(),
        });
        self.check(code)?;
        Ok((statement, &sql[tail.addr() - sql.as_ptr().addr()..]))
    }

    #[inline]
    pub fn is_in_transaction(&self) -> bool {
        // SAFETY: it is open.
        unsafe { ffi::sqlite3_get_autocommit(self.handle()) == 0 }
    }

    pub fn last_id(&self) -> i64 {
        // SAFETY: it is open.
        unsafe { ffi::sqlite3_last_insert_rowid(self.handle()) }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // SAFETY: no statement is left, so it closes now. That rolls back what was not committed.
        self.watch.over(None, || unsafe { ffi::sqlite3_close(self.handle()) });
    }
}

// SAFETY, for all that follows: the handle is alive, and SQLite checks the positions of parameters and columns.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Statement {
    #[inline]
    pub fn parameters(&self) -> usize {
        unsafe { ffi::sqlite3_bind_parameter_count(self.handle.as_ptr()) as usize }
    }

    pub fn writes(&self) -> bool {
        unsafe { ffi::sqlite3_stmt_readonly(self.handle.as_ptr()) == 0 }
    }

    /// It rises when a change of the schema has made SQLite compile it again, perhaps with other columns.
    #[inline]
    pub fn version(&self) -> i32 {
        unsafe { ffi::sqlite3_stmt_status(self.handle.as_ptr(), ffi::SQLITE_STMTSTATUS_REPREPARE, 0) }
    }

    /// Binds a copy to the parameter at that position, from 0.
    #[inline]
    pub fn bind(&mut self, position: usize, datum: Datum) -> Result<(), Fault> {
        let (handle, at, copied) = (self.handle.as_ptr(), position as c_int + 1, ffi::SQLITE_TRANSIENT());
        // An empty slice has an address too, so it is not taken for null.
        self.connection.check(unsafe {
            match datum {
                Datum::Null => ffi::sqlite3_bind_null(handle, at),
                Datum::Integer(integer) => ffi::sqlite3_bind_int64(handle, at, integer),
                Datum::Float(float) => ffi::sqlite3_bind_double(handle, at, float),
                Datum::Text(bytes) => ffi::sqlite3_bind_text64(
                    handle,
                    at,
                    bytes.as_ptr().cast(),
                    bytes.len() as u64,
                    copied,
                    UTF_8,
                ),
                Datum::Blob(bytes) => {
                    ffi::sqlite3_bind_blob64(handle, at, bytes.as_ptr().cast(), bytes.len() as u64, copied)
                }
            }
        })
    }

    /// Binds a string, which it keeps until [`Self::reset`] instead of copying it.
    #[inline]
    pub fn lend(&mut self, position: usize, string: &Value) -> Result<(), Fault> {
        let (text, at) = (string.as_str().unwrap_or_default(), position as c_int + 1);
        self.lent.push(string.clone());
        let (start, len) = (text.as_ptr().cast(), text.len() as u64);
        let code = unsafe {
            ffi::sqlite3_bind_text64(self.handle.as_ptr(), at, start, len, ffi::SQLITE_STATIC(), UTF_8)
        };
        self.connection.check(code)
    }

    /// Runs up to the next row, and gives whether there is one.
    #[inline]
    pub fn step(&mut self) -> Result<bool, Fault> {
        let code = unsafe { ffi::sqlite3_step(self.handle.as_ptr()) };
        self.connection.check(code).map(|()| code == ffi::SQLITE_ROW)
    }

    /// Runs to the end, and gives how many rows it has itself inserted, updated or deleted.
    #[inline]
    pub fn run(&mut self) -> Result<i64, Fault> {
        let connection = self.connection.handle();
        let before = unsafe { ffi::sqlite3_total_changes64(connection) };
        while self.step()? {}
        // Any other statement leaves the count of the last that had one.
        Ok(unsafe {
            if ffi::sqlite3_total_changes64(connection) == before {
                0
            } else {
                ffi::sqlite3_changes64(connection)
            }
        })
    }

    /// Makes it ready to run again, and lets go of its values and its locks.
    #[inline]
    pub fn reset(&mut self) {
        self.connection.watch.over(None, || unsafe {
            ffi::sqlite3_reset(self.handle.as_ptr());
            ffi::sqlite3_clear_bindings(self.handle.as_ptr());
        });
        self.lent.clear();
    }

    pub fn columns(&self) -> usize {
        unsafe { ffi::sqlite3_column_count(self.handle.as_ptr()) as usize }
    }

    pub fn column_name(&mut self, column: usize) -> Result<&CStr, Fault> {
        let name = unsafe { ffi::sqlite3_column_name(self.handle.as_ptr(), column as c_int) };
        self.connection.check(if name.is_null() { ffi::SQLITE_NOMEM } else { ffi::SQLITE_OK })?;
        Ok(unsafe { CStr::from_ptr(name) })
    }

    /// Its bytes stay in place until the next call on this statement.
    #[inline]
    pub fn column(&mut self, column: usize) -> Result<Datum<'_>, Fault> {
        let value = unsafe { ffi::sqlite3_column_value(self.handle.as_ptr(), column as c_int) };
        // An empty blob has no address, and neither has one that there was no memory to spell out.
        let bytes = |start: *const u8| match unsafe { ffi::sqlite3_value_bytes(value) } as usize {
            0 => Ok::<_, Fault>(&[][..]),
            _ if start.is_null() => self.connection.check(ffi::SQLITE_NOMEM).map(|()| &[][..]),
            len => Ok(unsafe { std::slice::from_raw_parts(start, len) }),
        };
        let datum = unsafe {
            match ffi::sqlite3_value_type(value) {
                ffi::SQLITE_INTEGER => Datum::Integer(ffi::sqlite3_value_int64(value)),
                ffi::SQLITE_FLOAT => Datum::Float(ffi::sqlite3_value_double(value)),
                ffi::SQLITE_TEXT => Datum::Text(bytes(ffi::sqlite3_value_text(value))?),
                ffi::SQLITE_BLOB => Datum::Blob(bytes(ffi::sqlite3_value_blob(value).cast())?),
                _ => Datum::Null,
            }
        };
        Ok(self.connection.watch.check().map(|()| datum)?)
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again, and what it was lent goes only after this.
        self.connection.watch.over(None, || unsafe { ffi::sqlite3_finalize(self.handle.as_ptr()) });
    }
}
