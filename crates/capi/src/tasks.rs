//! Polling a session's tasks, and completing the futures that C functions give.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use nyash::kernel::{ErrorKind, Handle, Session, Value};
use nyash::{Completer, Due, Error, HostFuture, crossing};
use nyash_plugin_sdk::tlv::{self, Entry};

use crate::status::{Attempt, Refusal, required, text, without_panic};
use crate::values::to_value;
use crate::{NySession, NyStatus, NyValue};

/// As the `result` of a `NyFunction`: it gives a future, whose completer its callback gets from `ny_completer_take`.
pub const NY_GIVES_FUTURE: u32 = 256;

/// Completes one future, on any thread. It may outlive the session.
pub struct NyCompleter(pub(crate) Completer<Reply>);

/// One value, as the TLV message that is a copy of it.
pub(crate) struct Reply(Vec<u8>);

/// When to poll again.
#[repr(C)]
pub struct NyDue {
    pub has_tasks: bool,
    /// The milliseconds until a task is due, rounded up; 0 if one is ready; -1 if none waits for a time.
    pub wait_ms: i64,
}

/// Gives a turn to each task that is ready, and never waits. `due` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn ny_session_poll(
    session: Option<&NySession>,
    due: Option<&mut MaybeUninit<NyDue>>,
) -> NyStatus {
    NySession::attempt(session, |this| {
        let next = this.session.poll()?;
        let wait_ms = match next {
            Due::Now => 0,
            Due::In(time) => time.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(i64::MAX),
            Due::Never | Due::WhenWoken => -1,
        };
        if let Some(due) = due {
            due.write(NyDue { has_tasks: next != Due::Never, wait_ms });
        }
        Ok(())
    })
}

/// Inside the callback of a function that gives a future: its completer. It is null anywhere else, and the second time.
/// Pass it to one of `ny_complete`, `ny_fail` and `ny_completer_free`, each of which frees it.
#[unsafe(no_mangle)]
pub extern "C" fn ny_completer_take(session: Option<&NySession>) -> Option<Box<NyCompleter>> {
    session?.completer.take().map(Box::new)
}

/// Has `await` give the value. Its bytes are copied now, and its handle is released when the session takes it. A value
/// that cannot be read fails the future with PluginError.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ny_complete(
    completer: Option<Box<NyCompleter>>,
    value: Option<&NyValue>,
) -> NyStatus {
    finish(completer, || {
        let mut message = Vec::new();
        // SAFETY: by the crate's contract, its bytes are valid.
        tlv::encode_reply(unsafe { required(value, "value")?.entry() }?, &mut message);
        Ok(Ok(Reply(message)))
    })
}

/// Has `await` raise an ErrorBox.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ny_fail(
    completer: Option<Box<NyCompleter>>,
    kind: *const c_char,
    message: *const c_char,
) -> NyStatus {
    // SAFETY: by the crate's contract.
    finish(completer, || unsafe { Ok(Err(Error::new(text(kind, "kind")?, text(message, "message")?))) })
}

/// False once the program has cancelled the future, or the session has ended. Completing it then does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn ny_completer_is_wanted(completer: Option<&NyCompleter>) -> bool {
    completer.is_some_and(|this| this.0.is_wanted())
}

/// Has `await` raise CancelledError.
#[unsafe(no_mangle)]
pub extern "C" fn ny_completer_free(completer: Option<Box<NyCompleter>>) {
    drop(completer);
}

fn finish(
    completer: Option<Box<NyCompleter>>,
    read: impl FnOnce() -> Attempt<nyash::Result<Reply>>,
) -> NyStatus {
    let finished = without_panic(|| {
        let NyCompleter(completer) = *required(completer, "completer")?;
        match read() {
            Ok(Ok(reply)) => completer.complete(reply),
            Ok(Err(error)) => completer.fail(error),
            Err(refusal) => {
                completer.fail(fault(&refusal));
                return Err(refusal);
            }
        }
        Ok(())
    });
    finished.err().map_or(NyStatus::Ok, |refusal| refusal.status)
}

fn fault(refusal: &Refusal) -> Error {
    let own = || Error::new(ErrorKind::Plugin.name(), format_args!("the host's future: {}", refusal.message));
    refusal.cause.clone().unwrap_or_else(own)
}

/// The FutureBox that a function gives.
pub(crate) fn start(session: &Session, future: HostFuture<Reply>) -> nyash::Result<Value> {
    let convert = |session: &Session, Reply(message): Reply| {
        let entry = tlv::decode_reply(&message).map_err(|error| fault(&error.into()))?;
        let value = to_value(session, entry).map_err(|refusal| fault(&refusal));
        if let Entry::Handle { instance_id, .. } = entry {
            crossing::release(session, Handle(instance_id.into()));
        }
        value
    };
    // SAFETY: `register` has asked for tasks, and the session checks a handle.
    unsafe { future.start(session, convert) }
}
