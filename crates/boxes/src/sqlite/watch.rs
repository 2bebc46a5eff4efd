//! What keeps SQLite to a session's limits: the functions that it calls back.
//!
//! | Callback | Its job |
//! |---|---|
//! | The allocator | Counts a connection's bytes, and refuses those that the memory limit would |
//! | The progress handler | Ends a statement when the run is to end |
//! | The busy handler | Waits for another connection's lock in short spells |
//! | The authoriser | Refuses SQL that reaches a file from a sandbox, or could crash the process |
//!
//! Each finds the session in the connection's [`Watch`], where it is only for the length of [`Watch::over`].

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::OnceLock;
use std::time::Duration;

use libsqlite3_sys as ffi;
use nyash_kernel::{POLL_INTERVAL, Raised, Session};

/// SQLite's instructions between two looks at the limits. One may take long, on a large blob.
const STRIDE: c_int = 64;
/// How long a statement waits for a lock, until `pragma busy_timeout` says otherwise.
const PATIENCE: Duration = Duration::from_secs(5);
/// These lead to files or to other threads, or set something for the whole process.
const OUTWARD_PRAGMAS: [&str; 6] = [
    "temp_store",
    "temp_store_directory",
    "data_store_directory",
    "threads",
    "hard_heap_limit",
    "soft_heap_limit",
];

thread_local! {
    /// The watch that the allocator counts for, if there is a memory limit.
    static COUNTING: Cell<*const Watch> = const { Cell::new(ptr::null()) };
}

/// The allocator that SQLite came with, which ours passes each request to.
struct Allocator {
    malloc: unsafe extern "C" fn(c_int) -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void),
    realloc: unsafe extern "C" fn(*mut c_void, c_int) -> *mut c_void,
    size: unsafe extern "C" fn(*mut c_void) -> c_int,
}

static ALLOCATOR: OnceLock<Allocator> = OnceLock::new();

pub struct Watch {
    /// Null during clean-up, which no limit may stop.
    session: Cell<*const Session>,
    /// A callback has found the run ending, and its error waits in the session.
    has_raised: Cell<bool>,
    is_counting: bool,
    bytes: Cell<usize>,
    /// How many of the bytes the session has been told of.
    declared: Cell<usize>,
    patience: Cell<Duration>,
    waiting_since: Cell<Duration>,
    pub is_sandboxed: Cell<bool>,
}

impl Watch {
    /// None if there is a memory limit that it cannot keep, since other code in the process has started SQLite first.
    pub fn new(session: &Session) -> Option<Self> {
        static HAS_OUR_ALLOCATOR: OnceLock<bool> = OnceLock::new();
        let (can_count, is_counting) =
            (*HAS_OUR_ALLOCATOR.get_or_init(configure), session.limits().max_memory != usize::MAX);
        (can_count || !is_counting).then(|| Self {
            session: Cell::new(ptr::null()),
            has_raised: Cell::new(false),
            is_counting,
            bytes: Cell::new(0),
            declared: Cell::new(0),
            patience: Cell::new(PATIENCE),
            waiting_since: Cell::default(),
            is_sandboxed: Cell::new(false),
        })
    }

    /// # Safety
    /// The connection is open, and this watch stays in place until it is closed.
    pub unsafe fn attach(&self, connection: *mut ffi::sqlite3) {
        let this = ptr::from_ref(self).cast_mut().cast();
        // SAFETY: by the contract.
        unsafe {
            ffi::sqlite3_progress_handler(connection, STRIDE, Some(on_progress), this);
            ffi::sqlite3_busy_handler(connection, Some(on_busy), this);
            ffi::sqlite3_set_authorizer(connection, Some(authorise), this);
        }
    }

    /// Runs calls into SQLite under the limits of the session, if one is given.
    #[inline]
    pub fn over<R>(&self, session: Option<&Session>, run: impl FnOnce() -> R) -> R {
        struct Restore<'a>(&'a Watch, *const Session, Option<*const Watch>);

        impl Drop for Restore<'_> {
            #[inline]
            fn drop(&mut self) {
                self.0.session.set(self.1);
                self.2.inspect(|&outer| COUNTING.set(outer));
            }
        }

        let outer = self.session.replace(session.map_or(ptr::null(), ptr::from_ref));
        let _restore = Restore(self, outer, self.is_counting.then(|| COUNTING.replace(self)));
        run()
    }

    /// Fails if a callback has raised since this was last asked. SQLite may have carried on in spite of that.
    #[inline]
    pub fn check(&self) -> Result<(), Raised> {
        if self.has_raised.take() { Err(Raised) } else { Ok(()) }
    }

    /// The connection's bytes if they have changed, which the caller now declares to the session.
    #[inline]
    pub fn changed_footprint(&self) -> Option<usize> {
        let bytes = self.bytes.get();
        (self.declared.replace(bytes) != bytes).then_some(bytes)
    }

    /// Whether SQLite may go on.
    #[inline]
    fn allows(&self, ask: impl FnOnce(&Session) -> Result<bool, Raised>) -> bool {
        // SAFETY: it is set only while `over` borrows the session.
        let Some(session) = (unsafe { self.session.get().as_ref() }) else { return true };
        !self.has_raised.get()
            && ask(session).unwrap_or_else(|Raised| {
                self.has_raised.set(true);
                false
            })
    }
}

/// Gives whether it came before any use of SQLite, as it must to have an effect.
fn configure() -> bool {
    // SAFETY: each option is given the arguments that it takes, and SQLite copies the table of functions. Zeros are a valid table.
    unsafe {
        let mut methods: ffi::sqlite3_mem_methods = std::mem::zeroed();
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_GETMALLOC, &raw mut methods);
        let (Some(malloc), Some(free), Some(realloc), Some(size)) =
            (methods.xMalloc, methods.xFree, methods.xRealloc, methods.xSize)
        else {
            return false;
        };
        ALLOCATOR.get_or_init(|| Allocator { malloc, free, realloc, size });
        methods.xMalloc = Some(counted_malloc);
        methods.xFree = Some(counted_free);
        methods.xRealloc = Some(counted_realloc);
        // SQLite's own statistics take a lock for each request.
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0 as c_int);
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MALLOC, &raw const methods) == ffi::SQLITE_OK
    }
}

/// Has `change` turn the block `old`, which may be null, into one of `wanted` bytes, or into none for 0.
///
/// # Safety
/// `old` and what `change` gives are null or the allocator's.
#[inline]
unsafe fn counted(
    old: *mut c_void,
    wanted: c_int,
    change: impl FnOnce(&Allocator) -> *mut c_void,
) -> *mut c_void {
    let allocator = ALLOCATOR.get().expect("it is kept before ours takes its place");
    // SAFETY: it is set only while `over` borrows the watch.
    let Some(watch) = (unsafe { COUNTING.get().as_ref() }) else { return change(allocator) };
    let size = |block: *mut c_void| match block.is_null() {
        true => 0,
        // SAFETY: by the contract.
        false => unsafe { (allocator.size)(block) as usize },
    };
    let others = watch.bytes.get().saturating_sub(size(old));
    let undeclared = (others + wanted as usize).saturating_sub(watch.declared.get());
    if wanted > 0 && !watch.allows(|session| session.admit(undeclared).map(|()| true)) {
        return ptr::null_mut();
    }
    let new = change(allocator);
    if wanted == 0 || !new.is_null() {
        watch.bytes.set(others + size(new));
    }
    new
}

unsafe extern "C" fn counted_malloc(wanted: c_int) -> *mut c_void {
    // SAFETY: the request is passed on as it came.
    unsafe { counted(ptr::null_mut(), wanted, |allocator| (allocator.malloc)(wanted)) }
}

unsafe extern "C" fn counted_realloc(old: *mut c_void, wanted: c_int) -> *mut c_void {
    // SAFETY: the request is passed on as it came. SQLite never asks for 0 bytes.
    unsafe { counted(old, wanted, |allocator| (allocator.realloc)(old, wanted)) }
}

unsafe extern "C" fn counted_free(old: *mut c_void) {
    // SAFETY: the request is passed on as it came.
    unsafe {
        counted(old, 0, |allocator| {
            (allocator.free)(old);
            ptr::null_mut()
        });
    }
}

unsafe extern "C" fn on_progress(watch: *mut c_void) -> c_int {
    // SAFETY: by the contract of `attach`.
    let watch = unsafe { &*watch.cast::<Watch>() };
    c_int::from(!watch.allows(|session| session.poll().map(|()| true)))
}

unsafe extern "C" fn on_busy(watch: *mut c_void, tries: c_int) -> c_int {
    // SAFETY: by the contract of `attach`.
    let watch = unsafe { &*watch.cast::<Watch>() };
    let wait = |session: &Session| {
        let now = session.host().monotonic_time();
        if tries == 0 {
            watch.waiting_since.set(now);
        }
        if now.saturating_sub(watch.waiting_since.get()) >= watch.patience.get() {
            return Ok(false);
        }
        session.flush()?;
        session.host().sleep(POLL_INTERVAL.min(Duration::from_millis(1 + tries as u64)));
        session.poll().map(|()| true)
    };
    c_int::from(!watch.session.get().is_null() && watch.allows(wait))
}

/// Unlike in the names of SQL, case matters here: `:MEMORY:` is a file.
fn names_no_file(path: &[u8]) -> bool {
    path.is_empty() || path == super::IN_MEMORY.as_bytes()
}

unsafe extern "C" fn authorise(
    watch: *mut c_void,
    action: c_int,
    first: *const c_char,
    second: *const c_char,
    _database: *const c_char,
    _trigger: *const c_char,
) -> c_int {
    // SAFETY: by the contract of `attach`.
    let watch = unsafe { &*watch.cast::<Watch>() };
    // SAFETY: each detail is null or a C string.
    let read = |text: *const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes());
    let is = |text, name: &str| read(text).is_some_and(|text| text.eq_ignore_ascii_case(name.as_bytes()));
    let is_sandboxed = watch.is_sandboxed.get();
    match action {
        // It takes the address of code from a blob.
        ffi::SQLITE_FUNCTION if is(second, "fts3_tokenizer") => ffi::SQLITE_DENY,
        // `vacuum` attaches its target too: a file with `into`, and otherwise a nameless database, which a sandbox keeps in memory.
        ffi::SQLITE_ATTACH if is_sandboxed && !read(first).is_some_and(names_no_file) => ffi::SQLITE_DENY,
        ffi::SQLITE_PRAGMA if is_sandboxed && OUTWARD_PRAGMAS.iter().any(|name| is(first, name)) => {
            ffi::SQLITE_DENY
        }
        // It would put SQLite's own handler in the place of ours.
        ffi::SQLITE_PRAGMA if is(first, "busy_timeout") && !second.is_null() => {
            let milliseconds = read(second).and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
            watch.patience.set(Duration::from_millis(milliseconds.unwrap_or(0)));
            ffi::SQLITE_IGNORE
        }
        _ => ffi::SQLITE_OK,
    }
}
