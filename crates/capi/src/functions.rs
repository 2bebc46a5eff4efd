//! C functions that programs call.
//!
//! What a function declares of its arguments and its result is promised to the optimiser, so each call checks it.

use std::cell::Cell;
use std::ffi::{c_char, c_void};

use nyash::kernel::{ErrorKind, Handle, HostCode, NativeMethod, Of, Outcome, Provider, Session, Value};
use nyash::{Error, Nyash, crossing};
use nyash_plugin_sdk::tlv::Entry;

use crate::status::{Attempt, required, text};
use crate::values::{to_entry, to_value};
use crate::{NY_GIVES_FUTURE, NyCompleter, NyHandle, NySession, NyStatus, NyTag, NyValue, tasks};

/// It may use `session`, but not end or free it. `args`, and their handles, are lent for the call. `*result` starts as
/// null; its bytes are copied after the call, and its handle is released, so retain an argument's to give it back.
///
/// To fail, it returns false. That raises a PluginError with the string in `*result`, or without one, passes on the
/// error of the last call that it has made into the program.
pub type NyCallback = Option<
    unsafe extern "C" fn(
        session: *const NySession,
        data: *mut c_void,
        args: *const NyValue,
        result: *mut NyValue,
    ) -> bool,
>;

/// A function for programs to call.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct NyFunction {
    pub name: *const c_char,
    /// The number of its arguments.
    pub arity: usize,
    /// Each session calls it on its own thread. In a worker, a call raises PluginError instead.
    pub callback: NyCallback,
    /// For the callback. It is used for as long as the runtime or any of its sessions lives.
    pub data: *mut c_void,
    /// The `NyTag` of all its results, or 0 for any that is allowed. The optimiser builds on it, and another is a TypeError.
    /// With `NY_GIVES_FUTURE`, the callback leaves its result null.
    pub result: u32,
    /// Whether arguments and the result may be handles, which leaves the optimiser less to prove. If not, one is a TypeError.
    pub uses_handles: bool,
}

/// The way from the kernel's session to the one that the host knows. A worker's has none.
#[derive(Default)]
pub(crate) struct Owner(pub Cell<*const NySession>);

struct Function {
    name: String,
    declared: NyFunction,
}

// SAFETY: the pointers are only handed back to the host, which has been told that any session's thread may do that.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

/// # Safety
/// The crate's contract holds for what the function points to.
pub(crate) unsafe fn register(nyash: Nyash, declared: NyFunction) -> Attempt<Nyash> {
    // SAFETY: by the contract.
    let name = unsafe { text(declared.name, "name") }?.to_owned();
    required(declared.callback, "callback")?;
    let is = |tag: NyTag| declared.result == tag as u32;
    let gives_future = declared.result == NY_GIVES_FUTURE;
    let result = match declared.result {
        NY_GIVES_FUTURE => Of::Foreign,
        _ if is(NyTag::Null) => Of::Null,
        _ if is(NyTag::Bool) => Of::Bool,
        _ if is(NyTag::Integer) => Of::Integer,
        _ if is(NyTag::Float) => Of::Float,
        _ if is(NyTag::String) => Of::Text,
        tag if tag == 0 || is(NyTag::Bytes) || is(NyTag::Handle) && declared.uses_handles => Of::Foreign,
        tag => return Err(NyStatus::BadArguments.because(format_args!("`{name}` cannot give the tag {tag}"))),
    };
    let code =
        if declared.uses_handles || gives_future { HostCode::References } else { HostCode::Data(result) };
    let nyash = nyash.with_host_futures(gives_future);
    let provider = Provider::new(format!("host:{name}"));
    let function = Function { name: name.clone(), declared };
    let method =
        NativeMethod::new(name, declared.arity, move |session, _, args| function.call(session, args));
    // SAFETY: `Function::call` holds the callback to what it has declared, and all else that C can do is in this crate.
    Ok(unsafe { nyash.with_host_provider(provider.function(method.with_host_code(code))) })
}

/// The arguments of one call, and what they point to.
struct Lent<'a> {
    session: &'a Session,
    values: smallvec::SmallVec<[NyValue; 4]>,
    /// Copies, since the callback may have the program change a buffer.
    buffers: Vec<Vec<u8>>,
}

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        for value in self.values.iter().filter(|value| value.tag == NyTag::Handle as u32) {
            release(self.session, value.handle);
        }
    }
}

fn release(session: &Session, handle: NyHandle) {
    crossing::release(session, Handle(handle.into()));
}

impl Function {
    fn call(&self, session: &Session, args: &[Value]) -> Outcome {
        let result = self.attempt(session, args).map_err(|error| error.raise(session))?;
        // The host may have swallowed the end of the run, which it met while calling back.
        session.poll().map(|()| result)
    }

    fn attempt(&self, session: &Session, args: &[Value]) -> nyash::Result<Value> {
        // SAFETY: if `ny_session_new` has set it, the session is ended before it is freed.
        let owner = unsafe { session.local(Owner::default).0.get().as_ref() };
        let owner = owner.ok_or_else(|| self.fault("a worker cannot call it"))?;
        let lent = self.lend(session, args)?;
        let callback = self.declared.callback.expect("`register` has checked it");
        let mut result = NyValue::of(Entry::Void);
        owner.program_error.take();
        let (future, completer) = (self.declared.result == NY_GIVES_FUTURE).then(nyash::future).unzip();
        let outer = owner.completer.replace(completer.map(NyCompleter));
        owner.callbacks.update(|count| count + 1);
        // SAFETY: by the crate's contract.
        let succeeded = unsafe { callback(owner, self.declared.data, lent.values.as_ptr(), &mut result) };
        owner.callbacks.update(|count| count - 1);
        owner.completer.set(outer);
        // SAFETY: by the crate's contract, its bytes are valid.
        let entry = unsafe { result.entry() }.map_err(|refusal| self.fault(refusal.message))?;
        let value = match entry {
            Entry::String(message) if !succeeded => Err(Error::new(ErrorKind::Plugin.name(), message)),
            _ if !succeeded => Err(owner.program_error.take().unwrap_or_else(|| self.fault("it failed"))),
            _ if !self.may_give(result.tag) => {
                let message = format!("the host's `{}` gave a value of the tag {}", self.name, result.tag);
                Err(Error::new(ErrorKind::Type.name(), message))
            }
            _ if let Some(future) = future => tasks::start(session, future),
            _ => to_value(session, entry)
                .map_err(|refusal| refusal.cause.unwrap_or_else(|| self.fault(refusal.message))),
        };
        if let Entry::Handle { instance_id, .. } = entry {
            release(session, instance_id);
        }
        value
    }

    fn may_give(&self, tag: u32) -> bool {
        if self.declared.result == NY_GIVES_FUTURE {
            return tag == NyTag::Null as u32;
        }
        [0, tag].contains(&self.declared.result)
            && (self.declared.uses_handles || tag != NyTag::Handle as u32)
    }

    fn lend<'a>(&self, session: &'a Session, args: &[Value]) -> nyash::Result<Lent<'a>> {
        let mut lent = Lent { session, values: smallvec::SmallVec::new(), buffers: Vec::new() };
        for (position, value) in (1..).zip(args) {
            let buffer = nyash_boxes::buffer_bytes(value).map(|bytes| bytes.to_vec());
            if !self.declared.uses_handles
                && value.tag().is_counted()
                && value.as_str().is_none()
                && buffer.is_none()
            {
                let (name, found) = (&self.name, session.type_name(value));
                let message = format!("argument {position} of `{name}`: expected a plain value, not {found}");
                return Err(Error::new(ErrorKind::Type.name(), message));
            }
            let entry =
                to_entry(session, value, buffer.as_deref()).map_err(|refusal| self.fault(refusal.message))?;
            lent.values.push(NyValue::of(entry));
            lent.buffers.extend(buffer);
        }
        Ok(lent)
    }

    fn fault(&self, message: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Plugin.name(), format_args!("the host's `{}`: {message}", self.name))
    }
}
