//! Runtimes and sessions: making, running, limiting and freeing them.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::rc::Rc;
use std::time::Duration;

use nyash::{Backend, Halt, Interrupter, Nyash, Program, Session, Source};

use crate::functions::{Owner, register};
use crate::status::{Attempt, required, text, without_panic};
use crate::values::slice;
use crate::{NyBytes, NyCompleter, NyFunction, NyStatus};

/// A compiled program, which any number of sessions on any threads may run.
pub struct NyRuntime(Program);

/// One run of a program, with its own heap, globals and output.
pub struct NySession {
    pub(crate) session: Session,
    pub(crate) method_names: RefCell<Vec<Rc<str>>>,
    /// What `ny_tlv_encode` last made.
    pub(crate) arguments: RefCell<Vec<u8>>,
    pub(crate) reply: RefCell<Vec<u8>>,
    captured: RefCell<Vec<u8>>,
    error: RefCell<CString>,
    /// The cause of the latest failure, for a callback to pass on.
    pub(crate) program_error: Cell<Option<nyash::Error>>,
    /// How many of the host's callbacks are running.
    pub(crate) callbacks: Cell<usize>,
    /// That of the innermost callback, until it is taken.
    pub(crate) completer: Cell<Option<NyCompleter>>,
    has_panicked: Cell<bool>,
}

/// Halts a session from another thread. It may outlive the session.
pub struct NyInterrupter(Interrupter);

#[repr(C)]
pub enum NyBackend {
    Default,
    Interpreter,
    Vm,
    Jit,
}

/// All zeros gives the defaults.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct NyRuntimeOptions {
    /// A `NyBackend`.
    pub backend: u32,
    /// No files, processes, environment or shared libraries.
    pub sandbox: bool,
}

/// All zeros means no limits.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct NyLimits {
    /// For each call from the host.
    pub timeout_ms: u64,
    /// In bytes.
    pub max_memory: usize,
    /// Makes every compiled loop notice `ny_interrupt`. A timeout implies it.
    pub interruptible: bool,
}

impl NySession {
    /// Does the work of one function, and keeps the reason if it fails.
    pub(crate) fn attempt(this: Option<&Self>, work: impl FnOnce(&Self) -> Attempt) -> NyStatus {
        let Some(this) = this else { return NyStatus::BadArguments };
        if this.has_panicked.get() {
            return NyStatus::Internal;
        }
        let Err(refusal) = without_panic(|| work(this)) else { return NyStatus::Ok };
        this.has_panicked.update(|has| has || refusal.status == NyStatus::Internal);
        this.error.replace(refusal.c_message());
        this.program_error.set(refusal.cause);
        refusal.status
    }
}

/// Stores a new object, or null and the reason why there is none.
fn make<T>(
    out: Option<&mut MaybeUninit<*mut T>>,
    error: Option<&mut MaybeUninit<*mut c_char>>,
    work: impl FnOnce() -> Attempt<*mut T>,
) -> NyStatus {
    let made = without_panic(|| {
        let out = required(out, "out")?.write(std::ptr::null_mut());
        *out = work()?;
        Ok(())
    });
    if let Some(error) = error {
        error.write(
            made.as_ref().err().map_or(std::ptr::null_mut(), |refusal| refusal.c_message().into_raw()),
        );
    }
    made.err().map_or(NyStatus::Ok, |refusal| refusal.status)
}

/// Compiles `source`, under `name` in messages. With a null `source`, it reads the file `name`, and its project.
/// `options` and `error` may be null. After a failure, `*error` is a message to free with `ny_string_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ny_runtime_new(
    name: *const c_char,
    source: *const c_char,
    options: Option<&NyRuntimeOptions>,
    out: Option<&mut MaybeUninit<*mut NyRuntime>>,
    error: Option<&mut MaybeUninit<*mut c_char>>,
) -> NyStatus {
    // SAFETY: by the crate's contract.
    unsafe { ny_runtime_new_with_functions(name, source, options, std::ptr::null(), 0, out, error) }
}

/// `ny_runtime_new`, for a program that may call the host's `count` functions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ny_runtime_new_with_functions(
    name: *const c_char,
    source: *const c_char,
    options: Option<&NyRuntimeOptions>,
    functions: *const NyFunction,
    count: usize,
    out: Option<&mut MaybeUninit<*mut NyRuntime>>,
    error: Option<&mut MaybeUninit<*mut c_char>>,
) -> NyStatus {
    make(out, error, || {
        let options = options.copied().unwrap_or_default();
        let backends = [Backend::default(), Backend::Interpreter, Backend::Vm, Backend::Jit];
        let unknown = || NyStatus::BadArguments.because("`backend` is no NyBackend");
        let backend = *backends.get(options.backend as usize).ok_or_else(unknown)?;
        // SAFETY: by the crate's contract.
        let source = unsafe {
            let name = text(name, "name")?;
            if source.is_null() { Source::read(name)? } else { Source::new(name, text(source, "source")?) }
        };
        let mut nyash = Nyash::new().backend(backend).sandbox(options.sandbox);
        // SAFETY: by the crate's contract.
        unsafe {
            for &function in slice(functions, count, "functions")? {
                nyash = register(nyash, function)?;
            }
        }
        Ok(Box::into_raw(Box::new(NyRuntime(nyash.compile(source)?))))
    })
}

/// Its sessions may live on.
#[unsafe(no_mangle)]
pub extern "C" fn ny_runtime_free(runtime: Option<Box<NyRuntime>>) {
    free(runtime);
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ny_string_free(string: *mut c_char) {
    if !string.is_null() {
        // SAFETY: by the crate's contract, it came from `make`.
        drop(unsafe { CString::from_raw(string) });
    }
}

/// `limits` and `error` may be null. The program runs at `ny_session_run`, or else at the first call into it.
#[unsafe(no_mangle)]
pub extern "C" fn ny_session_new(
    runtime: Option<&NyRuntime>,
    limits: Option<&NyLimits>,
    out: Option<&mut MaybeUninit<*mut NySession>>,
    error: Option<&mut MaybeUninit<*mut c_char>>,
) -> NyStatus {
    make(out, error, || {
        let (mut builder, limits) =
            (required(runtime, "runtime")?.0.session_builder(), limits.copied().unwrap_or_default());
        if limits.timeout_ms > 0 {
            builder = builder.timeout(Duration::from_millis(limits.timeout_ms));
        }
        if limits.max_memory > 0 {
            builder = builder.max_memory(limits.max_memory);
        }
        if limits.interruptible {
            builder = builder.interruptible();
        }
        let session = builder.build()?;
        let owner = session.local::<Owner>();
        let made = Box::into_raw(Box::new(NySession {
            session,
            method_names: RefCell::default(),
            arguments: RefCell::default(),
            reply: RefCell::default(),
            captured: RefCell::default(),
            error: RefCell::default(),
            program_error: Cell::default(),
            callbacks: Cell::new(0),
            completer: Cell::default(),
            has_panicked: Cell::new(false),
        }));
        owner.0.set(made);
        Ok(made)
    })
}

/// Runs the initialisers, the top-level statements and the entry point. Globals stay.
#[unsafe(no_mangle)]
pub extern "C" fn ny_session_run(session: Option<&NySession>) -> NyStatus {
    NySession::attempt(session, |this| Ok(this.session.run()?))
}

/// Releases every handle and runs the finalisers, and fails if any finaliser of the session has. Only the output and the
/// error can be taken afterwards.
#[unsafe(no_mangle)]
pub extern "C" fn ny_session_end(session: Option<&NySession>) -> NyStatus {
    NySession::attempt(session, |this| {
        if this.callbacks.get() > 0 {
            return Err(NyStatus::BadArguments.because("a session cannot be ended from inside a call"));
        }
        // SAFETY: while a call is under way, only a callback can come here.
        Ok(unsafe { this.session.end_shared() }?)
    })
}

/// Ends the session, if `ny_session_end` has not, and frees it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ny_session_free(session: *mut NySession) {
    // SAFETY: by the crate's contract. The finalisers may call the host, which shares the session until they have run.
    let Some(this) = (unsafe { session.as_ref() }) else { return };
    ny_session_end(Some(this));
    // After a panic, its heap may be in any state.
    if !this.has_panicked.get() && this.callbacks.get() == 0 {
        // SAFETY: it came from `ny_session_new`, and nothing of it runs any more.
        free(unsafe { Box::from_raw(session) });
    }
}

/// Why the session's latest failing call failed. It is valid until the next one fails.
#[unsafe(no_mangle)]
pub extern "C" fn ny_session_error(session: Option<&NySession>) -> *const c_char {
    session.map_or(c"`session` is null".as_ptr(), |this| this.error.borrow().as_ptr())
}

/// Takes what the program has written to stdout, or to stderr. It is valid until this is called again.
#[unsafe(no_mangle)]
pub extern "C" fn ny_session_take_output(session: Option<&NySession>, from_stderr: bool) -> NyBytes {
    let Some(this) = session else { return NyBytes::of(&[]) };
    let text = if from_stderr { this.session.take_errors() } else { this.session.take_output() };
    NyBytes::lend(&this.captured, text.into_bytes())
}

/// Null if `session` is.
#[unsafe(no_mangle)]
pub extern "C" fn ny_interrupter_new(session: Option<&NySession>) -> Option<Box<NyInterrupter>> {
    session.map(|this| Box::new(NyInterrupter(this.session.interrupter())))
}

/// It takes a lock, so it is not for signal handlers.
#[unsafe(no_mangle)]
pub extern "C" fn ny_interrupt(interrupter: Option<&NyInterrupter>) {
    interrupter.inspect(|this| this.0.interrupt(Halt::Interrupted));
}

#[unsafe(no_mangle)]
pub extern "C" fn ny_interrupter_free(interrupter: Option<Box<NyInterrupter>>) {
    free(interrupter);
}

fn free<T>(object: T) {
    _ = without_panic(|| {
        drop(object);
        Ok(())
    });
}
