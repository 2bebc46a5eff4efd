//! Making boxes, calling them, and holding them by handle.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use nyash::crossing::{self, MethodName};
use nyash::kernel::{Handle, Session, Value};

use crate::handles::{class, held, hold, settled, stale, type_id};
use crate::status::{Attempt, required, text};
use crate::values::{decode, encode};
use crate::{NyBytes, NySession, NyStatus};

/// A box of one session. No number is given twice, and 0 never is.
pub type NyHandle = u32;

/// In place of a receiver's type id, when any type will do.
pub const NY_ANY_TYPE: u32 = 0;

fn running(session: &Session) -> Attempt<&Session> {
    settled(session, Ok(Value::NULL)).map(|_| session)
}

impl NySession {
    /// Works on the session's stack, once its program has run.
    fn inside<T>(&self, work: impl FnOnce(&Session) -> Attempt<T>) -> Attempt<T> {
        // SAFETY: values come from C only as messages, and as handles that this session checks.
        unsafe { self.session.with_kernel(|session| Ok(work(session))) }?
    }

    /// # Safety
    /// `args` is valid. It may be the previous reply, which is only replaced once it has been read.
    unsafe fn call(
        &self,
        args: NyBytes,
        out: Option<&mut MaybeUninit<NyBytes>>,
        call: impl FnOnce(&Session, &[Value]) -> Attempt<Value>,
    ) -> Attempt {
        self.inside(|session| {
            // SAFETY: by the contract.
            let result = call(running(session)?, &decode(session, unsafe { args.as_slice() }?)?)?;
            if let Some(out) = out {
                out.write(NyBytes::lend(&self.reply, encode(session, result)?));
            }
            Ok(())
        })
    }
}

/// The id of a declared or a library box. It is the same in every session of a runtime.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ny_type_id(
    session: Option<&NySession>,
    name: *const c_char,
    out: Option<&mut MaybeUninit<u32>>,
) -> NyStatus {
    NySession::attempt(session, |this| {
        // SAFETY: by the crate's contract.
        let name = unsafe { text(name, "name") }?;
        let runtime = this.session.runtime();
        let declared = runtime.program().box_id(name).map(|id| runtime.box_class(id));
        let class = declared.or_else(|| runtime.registry().get_class(name));
        let class = class.ok_or_else(|| NyStatus::BadType.because(runtime.explain_missing_box(name)))?;
        required(out, "out")?.write(type_id(class));
        Ok(())
    })
}

/// The id of a method's name in this session, for a receiver of any type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ny_method_id(
    session: Option<&NySession>,
    name: *const c_char,
    out: Option<&mut MaybeUninit<u32>>,
) -> NyStatus {
    NySession::attempt(session, |this| {
        // SAFETY: by the crate's contract.
        let name = unsafe { text(name, "name") }?;
        let mut names = this.method_names.borrow_mut();
        let index = names.iter().position(|known| **known == *name).unwrap_or_else(|| {
            names.push(name.into());
            names.len() - 1
        });
        required(out, "out")?.write(index as u32 + 1);
        Ok(())
    })
}

/// `new TYPE(args)`, where `args` is a TLV message or empty. The caller releases the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ny_new_box(
    session: Option<&NySession>,
    type_id: u32,
    args: NyBytes,
    out: Option<&mut MaybeUninit<NyHandle>>,
) -> NyStatus {
    NySession::attempt(session, |this| {
        let out = required(out, "out")?;
        out.write(this.inside(|session| {
            // SAFETY: by the crate's contract.
            let args = decode(session, unsafe { args.as_slice() }?)?;
            hold(
                session,
                settled(session, crossing::new_box(running(session)?, class(session, type_id)?, &args))?,
            )
        })?);
        Ok(())
    })
}

/// `receiver.METHOD(args)`, for a receiver of that type or a descendant. `*out` is a TLV message of one value, valid
/// until the next reply. The caller releases a handle in it. With a null `out`, the result is dropped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ny_call_method(
    session: Option<&NySession>,
    receiver: NyHandle,
    type_id: u32,
    method_id: u32,
    args: NyBytes,
    out: Option<&mut MaybeUninit<NyBytes>>,
) -> NyStatus {
    NySession::attempt(session, |this| {
        let unknown = || NyStatus::BadMethod.because(format_args!("no method has the id {method_id}"));
        let name = this
            .method_names
            .borrow()
            .get((method_id as usize).wrapping_sub(1))
            .cloned()
            .ok_or_else(unknown)?;
        let call = |session: &Session, args: &[Value]| {
            let receiver = held(session, receiver)?;
            if type_id != NY_ANY_TYPE {
                let wanted = &session.runtime().class(class(session, type_id)?).name;
                if !session.is(&receiver, wanted) {
                    let found = session.type_name(&receiver);
                    return Err(
                        NyStatus::BadType.because(format_args!("the receiver is a {found}, not a {wanted}"))
                    );
                }
            }
            settled(session, crossing::call_method(session, &receiver, MethodName::new(session, &name), args))
        };
        // SAFETY: by the crate's contract.
        unsafe { this.call(args, out, call) }
    })
}

/// Calls a top-level function. `args` and `out` are as for `ny_call_method`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ny_call_function(
    session: Option<&NySession>,
    name: *const c_char,
    args: NyBytes,
    out: Option<&mut MaybeUninit<NyBytes>>,
) -> NyStatus {
    // SAFETY: by the crate's contract.
    NySession::attempt(session, |this| unsafe {
        let name = text(name, "name")?;
        this.call(args, out, |session, args| settled(session, crossing::call_named(session, name, args)))
    })
}

/// A handle to the top-level function that takes `arity` arguments, for `ny_call`. The caller releases it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ny_function(
    session: Option<&NySession>,
    name: *const c_char,
    arity: usize,
    out: Option<&mut MaybeUninit<NyHandle>>,
) -> NyStatus {
    NySession::attempt(session, |this| {
        let out = required(out, "out")?;
        // SAFETY: by the crate's contract.
        let name = unsafe { text(name, "name") }?;
        out.write(this.inside(|session| {
            hold(session, settled(session, crossing::function(running(session)?, name, arity))?)
        })?);
        Ok(())
    })
}

/// Calls a function by its handle, which is from `ny_function` or from the program. `args` and `out` are as for
/// `ny_call_method`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ny_call(
    session: Option<&NySession>,
    function: NyHandle,
    args: NyBytes,
    out: Option<&mut MaybeUninit<NyBytes>>,
) -> NyStatus {
    NySession::attempt(session, |this| {
        let call = |session: &Session, args: &[Value]| {
            settled(session, crossing::call_value(session, &held(session, function)?, args))
        };
        // SAFETY: by the crate's contract.
        unsafe { this.call(args, out, call) }
    })
}

/// Makes the handle need one more release.
#[unsafe(no_mangle)]
pub extern "C" fn ny_gc_retain(session: Option<&NySession>, handle: NyHandle) -> NyStatus {
    NySession::attempt(session, |this| {
        this.inside(|session| {
            session.handles().retain(Handle(handle.into())).then_some(()).ok_or_else(|| stale(handle))
        })
    })
}

/// If that was the box's last reference, its finaliser runs now.
#[unsafe(no_mangle)]
pub extern "C" fn ny_gc_release(session: Option<&NySession>, handle: NyHandle) -> NyStatus {
    NySession::attempt(session, |this| {
        this.inside(|session| {
            crossing::release(session, Handle(handle.into())).then_some(()).ok_or_else(|| stale(handle))
        })
    })
}

/// Collects cycles now. `freed`, which may be null, receives the number of boxes freed.
#[unsafe(no_mangle)]
pub extern "C" fn ny_gc_collect(
    session: Option<&NySession>,
    freed: Option<&mut MaybeUninit<usize>>,
) -> NyStatus {
    NySession::attempt(session, |this| {
        let count = this.session.collect_cycles()?;
        if let Some(freed) = freed {
            freed.write(count);
        }
        Ok(())
    })
}
