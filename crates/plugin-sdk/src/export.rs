//! What [`export!`](crate::export!) builds on: the table of instances, and the C functions of a descriptor.
//!
//! The binary interface passes no context, so a library's instances have to be in statics.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};

use crate::abi::{BIRTH, FINI, Status, TypeBox};
use crate::{Args, Error, PluginBox, Reply, Result, tlv};

/// Exports each type under its box's name, as in `export!(DoorBox = Door, KeyBox = Key)`. Use it once in a library.
#[macro_export]
macro_rules! export {
    ($($name:ident = $state:ty),+ $(,)?) => {
        $(const _: () = {
            impl $crate::Exported for $state {
                const NAME: &'static str = stringify!($name);

                fn instances() -> &'static $crate::export::Instances<Self> {
                    static INSTANCES: $crate::export::Instances<$state> = $crate::export::Instances::empty();
                    &INSTANCES
                }
            }

            #[unsafe(export_name = concat!("nyash_typebox_", stringify!($name)))]
            static DESCRIPTOR: $crate::abi::TypeBox =
                $crate::export::descriptor::<$state>(concat!(stringify!($name), "\0"));
        };)+

        #[unsafe(no_mangle)]
        extern "C" fn nyash_plugin_error_text() -> *const ::std::ffi::c_char {
            $crate::export::error_text()
        }
    };
}

/// A box that [`export!`](crate::export!) has named.
pub trait Exported: PluginBox {
    const NAME: &'static str;

    #[doc(hidden)]
    fn instances() -> &'static Instances<Self>;
}

pub struct Instances<T>(Mutex<Table<T>>);

struct Table<T> {
    last_id: u32,
    live: BTreeMap<u32, Arc<Mutex<T>>>,
}

impl<T> Instances<T> {
    pub const fn empty() -> Self {
        Self(Mutex::new(Table { last_id: 0, live: BTreeMap::new() }))
    }

    /// Ids come round again only after all the others, so a stale one names nothing.
    pub(crate) fn insert(&self, state: T) -> u32 {
        let mut table = lock(&self.0);
        loop {
            let id = table.last_id.wrapping_add(1);
            table.last_id = id;
            if id != 0 && !table.live.contains_key(&id) {
                table.live.insert(id, Arc::new(Mutex::new(state)));
                return id;
            }
        }
    }

    /// The table is free meanwhile, so that `work` can make boxes.
    pub(crate) fn lend<R>(&self, id: u32, work: impl FnOnce(&mut T) -> R) -> Result<R> {
        let instance = lock(&self.0).live.get(&id).cloned().ok_or_else(|| stale(id))?;
        let mut state = match instance.try_lock() {
            Ok(state) => state,
            Err(TryLockError::Poisoned(after_panic)) => after_panic.into_inner(),
            Err(TryLockError::WouldBlock) => {
                return Err(Error::new(Status::BAD_ARGUMENTS, "one box is used twice in this call"));
            }
        };
        Ok(work(&mut state))
    }

    fn remove(&self, id: u32) -> Result<()> {
        let instance = lock(&self.0).live.remove(&id);
        instance.map(drop).ok_or_else(|| stale(id))
    }
}

fn stale(id: u32) -> Error {
    Error::new(Status::BAD_HANDLE, format!("there is no instance {id}"))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Why the latest failing call failed.
static ERROR_TEXT: Mutex<Option<CString>> = Mutex::new(None);

/// A reply that did not fit. The host's retry gets it, so that the method does not run twice.
static UNDELIVERED: Mutex<Option<(Call, Reply)>> = Mutex::new(None);

/// The box, the instance, the method and the arguments.
type Call = (&'static str, u32, u32, Vec<u8>);

pub fn error_text() -> *const c_char {
    lock(&ERROR_TEXT).as_deref().map_or(std::ptr::null(), CStr::as_ptr)
}

pub const fn descriptor<T: Exported>(terminated_name: &'static str) -> TypeBox {
    TypeBox {
        abi_tag: TypeBox::ABI_TAG,
        version: TypeBox::VERSION,
        struct_size: TypeBox::SIZE,
        name: terminated_name.as_ptr().cast(),
        resolve: Some(resolve::<T>),
        invoke_id: Some(invoke::<T>),
        capabilities: 0,
    }
}

/// A method's id is its place in `METHODS`, from 1.
unsafe extern "C" fn resolve<T: Exported>(name: *const c_char) -> u32 {
    // SAFETY: the host passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    T::METHODS.iter().position(|method| method.0.as_bytes() == name).map_or(0, |index| index as u32 + 1)
}

unsafe extern "C" fn invoke<T: Exported>(
    instance: u32,
    method: u32,
    args: *const u8,
    args_len: usize,
    out: *mut u8,
    out_len: *mut usize,
) -> i32 {
    // SAFETY: the host passes `args_len` bytes at `args`, and a place for the length.
    let (args, out_len) = unsafe {
        (if args_len == 0 { &[] } else { std::slice::from_raw_parts(args, args_len) }, &mut *out_len)
    };
    let call = || (T::NAME, instance, method, args.to_vec());
    let undelivered = lock(&UNDELIVERED).take();
    let outcome = match undelivered {
        Some((earlier, reply)) if earlier == call() && reply.0.len() <= *out_len => Ok(reply),
        _ => catch_unwind(AssertUnwindSafe(|| run::<T>(instance, method, args))).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(|text| &**text).or(panic.downcast_ref().copied());
            Err(format!("it panicked: {}", text.unwrap_or("no message")).into())
        }),
    };
    let status = match outcome {
        Ok(_) if method == FINI => Status::OK,
        Ok(reply) if reply.0.len() > std::mem::replace(out_len, reply.0.len()) => {
            *lock(&UNDELIVERED) = Some((call(), reply));
            Status::SHORT_BUFFER
        }
        Ok(reply) => {
            // SAFETY: the host's buffer has room for the reply.
            unsafe { out.copy_from_nonoverlapping(reply.0.as_ptr(), reply.0.len()) };
            Status::OK
        }
        Err(error) => {
            *lock(&ERROR_TEXT) = CString::new(error.text.replace('\0', "\\0")).ok();
            error.status
        }
    };
    status.0
}

fn run<T: Exported>(instance: u32, method: u32, args: &[u8]) -> Result<Reply> {
    let malformed = |error| Error::new(Status::BAD_ARGUMENTS, format!("the message is malformed: {error}"));
    let args = Args(tlv::decode(args).map_err(malformed)?);
    match method {
        BIRTH => T::birth(&args).map(Reply::new_box),
        FINI => T::instances().remove(instance).map(Reply::from),
        _ => match T::METHODS.get(method as usize - 1) {
            Some((_, function)) => T::instances().lend(instance, |state| function(state, &args))?,
            None => Err(Error::new(Status::BAD_METHOD, format!("there is no method {method}"))),
        },
    }
}
