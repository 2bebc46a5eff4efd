//! Shared libraries as the process sees them. Each is initialised once, takes one call at a time, and stays loaded
//! until exit, whichever runtimes use it. Their table is for that reason global.
//!
//! The safety of all that follows rests on one assumption: a symbol with one of our names is what the interface says.

use std::collections::hash_map::Entry;
use std::error::Error;
use std::ffi::{CStr, CString, c_char, c_int};
use std::path::Path;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use foldhash::HashMap;
use nyash_os::code as os;

use crate::abi::{Invoke, InvokeV1, Resolve, Status, TypeBox};

/// Each library by the system's handle, which is the same for all paths to one file. One that refused to start is
/// remembered, so that it is not asked again.
static LOADED: Mutex<Vec<(usize, Result<&'static Library, Status>)>> = Mutex::new(Vec::new());

pub(crate) struct Library {
    symbols: os::Library,
    /// Held during every call into the library.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_shut_down: bool,
    /// How many sessions hold each instance.
    holders: HashMap<InstanceKey, usize>,
}

/// Tells an instance from all others in the process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct InstanceKey {
    symbol: usize,
    type_id: u32,
    id: u32,
}

/// The way into one box of a library.
#[derive(Clone, Copy)]
pub(crate) struct Gate {
    library: &'static Library,
    entry: Entrance,
}

#[derive(Clone, Copy)]
enum Entrance {
    Descriptor { address: usize, resolve: Option<Resolve>, invoke: Invoke },
    Shared { type_id: u32, invoke: InvokeV1 },
}

/// The sole right to call a library.
pub(crate) struct Turn<'a> {
    gate: &'a Gate,
    state: MutexGuard<'static, State>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Library {
    /// `path` is absolute, so that the system searches nowhere.
    pub fn load(path: &Path) -> Result<&'static Self, String> {
        let mut loaded = lock(&LOADED);
        // SAFETY: the configuration vouches for the code.
        let opened = unsafe { os::open_library(path) };
        let handle = opened.map_err(|error| error.source().unwrap_or(&error).to_string())?.into_raw();
        let known = loaded.iter().find(|known| known.0 == handle as usize).map(|known| known.1);
        let started = known.unwrap_or_else(|| {
            // SAFETY: the handle is open, and is never closed.
            let symbols = unsafe { os::Library::from_raw(handle) };
            let started = Box::leak(Box::new(Self { symbols, state: Mutex::default() })).start();
            loaded.push((handle as usize, started));
            started
        });
        started.map_err(|status| format!("`nyash_plugin_init` gave {status}"))
    }

    fn start(&'static self) -> Result<&'static Self, Status> {
        unsafe extern "C" {
            safe fn atexit(handler: extern "C" fn()) -> c_int;
        }
        // SAFETY: the interface gives the symbol this type.
        let init = unsafe { self.symbol::<extern "C" fn() -> i32>("nyash_plugin_init") };
        match Status(init.map_or(0, |init| init())) {
            Status::OK => {
                // One handler for each library, added after it has loaded, runs before that library's destructors.
                atexit(shut_down_latest);
                Ok(self)
            }
            status => Err(status),
        }
    }

    fn shut_down(&self) {
        let mut state = match self.state.try_lock() {
            Ok(state) => state,
            Err(TryLockError::Poisoned(state)) => state.into_inner(),
            // The process is ending in the middle of a call, which may never return.
            Err(TryLockError::WouldBlock) => return,
        };
        state.is_shut_down = true;
        // SAFETY: the interface gives the symbols these types.
        unsafe {
            self.symbol::<extern "C" fn()>("nyash_plugin_shutdown").inspect(|shutdown| shutdown());
            self.symbol::<extern "C" fn() -> i32>("nyash_plugin_fini").map(|fini| fini());
        }
    }

    /// # Safety
    /// `T` is a pointer to what the symbol is.
    unsafe fn symbol<T: Copy>(&self, name: &str) -> Option<T> {
        // SAFETY: the caller knows the type, and the library is never unloaded.
        unsafe { *self.symbols.get::<Option<T>>(name).ok()? }
    }

    fn descriptor(&self, name: &str) -> Option<NonNull<TypeBox>> {
        // SAFETY: the symbol's address is the descriptor itself.
        unsafe { self.symbol(&format!("nyash_typebox_{name}")) }
    }

    fn shared_entry(&self) -> Option<InvokeV1> {
        // SAFETY: the interface gives the symbol this type.
        unsafe { self.symbol("nyash_plugin_invoke") }
    }

    /// Whether it claims to have the box, rightly or not. The v1 entry claims each box that has a type id.
    pub fn exports(&self, name: &str, type_id: Option<u32>) -> bool {
        self.descriptor(name).is_some() || type_id.is_some() && self.shared_entry().is_some()
    }

    pub fn gate(&'static self, name: &str, type_id: Option<u32>) -> Result<Gate, String> {
        let entry = match (self.descriptor(name), self.shared_entry()) {
            // SAFETY: it is the address of the descriptor's symbol.
            (Some(descriptor), _) => unsafe { read_descriptor(descriptor.as_ptr(), name) }
                .map_err(|cause| format!("its descriptor is wrong: {cause}"))?,
            (None, Some(invoke)) => {
                let _turn = lock(&self.state);
                // SAFETY: the interface gives the symbol this type.
                let abi = unsafe { self.symbol::<extern "C" fn() -> u32>("nyash_plugin_abi") };
                if let Some(version) = abi.map(|abi| abi()).filter(|&version| version != 1) {
                    return Err(format!("`nyash_plugin_abi` gave {version}, not 1"));
                }
                let type_id =
                    type_id.ok_or("it has no descriptor, so the configuration must give its `type_id`")?;
                Entrance::Shared { type_id, invoke }
            }
            (None, None) => {
                return Err(format!(
                    "the library exports neither `nyash_typebox_{name}` nor `nyash_plugin_invoke`"
                ));
            }
        };
        Ok(Gate { library: self, entry })
    }
}

extern "C" fn shut_down_latest() {
    let Ok(mut loaded) = LOADED.try_lock() else { return };
    if let Some(library) = std::iter::from_fn(|| loaded.pop()).find_map(|(_, started)| started.ok()) {
        library.shut_down();
    }
}

/// # Safety
/// There are 8 bytes at the address, and as many more as those say.
unsafe fn read_descriptor(descriptor: *const TypeBox, name: &str) -> Result<Entrance, String> {
    let address = descriptor.addr();
    // SAFETY: these are the first 8 bytes.
    let (tag, version, size) = unsafe {
        (
            (&raw const (*descriptor).abi_tag).read_unaligned(),
            (&raw const (*descriptor).version).read_unaligned(),
            (&raw const (*descriptor).struct_size).read_unaligned(),
        )
    };
    if tag != TypeBox::ABI_TAG {
        return Err(format!("the tag is {tag:#010x}, not {:#010x}", TypeBox::ABI_TAG));
    } else if version != TypeBox::VERSION {
        return Err(format!("the version is {version}, not {}", TypeBox::VERSION));
    } else if size < TypeBox::SIZE {
        return Err(format!("the size is {size}, and the least is {}", TypeBox::SIZE));
    }
    // SAFETY: it has said that it is large enough.
    let descriptor = unsafe { descriptor.read_unaligned() };
    // SAFETY: the name is a C string.
    match unsafe { text_at(descriptor.name) } {
        Some(found) if found == name => {}
        Some(found) => return Err(format!("the name is `{found}`")),
        None => return Err("the name is null".into()),
    }
    let invoke = descriptor.invoke_id.ok_or("`invoke_id` is null")?;
    Ok(Entrance::Descriptor { address, resolve: descriptor.resolve, invoke })
}

/// # Safety
/// The pointer is null or a C string.
unsafe fn text_at(text: *const c_char) -> Option<String> {
    // SAFETY: see above.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

impl Gate {
    pub fn is_v1(&self) -> bool {
        matches!(self.entry, Entrance::Shared { .. })
    }

    /// The id that the library itself gives a method.
    pub fn resolve(&self, method: &str) -> Option<u32> {
        let Entrance::Descriptor { resolve: Some(resolve), .. } = self.entry else { return None };
        let (method, turn) = (CString::new(method).ok()?, self.turn());
        // SAFETY: we pass a C string, and it is our turn.
        (!turn.state.is_shut_down).then(|| unsafe { resolve(method.as_ptr()) }).filter(|&id| id != 0)
    }

    pub fn key(&self, id: u32) -> InstanceKey {
        match self.entry {
            Entrance::Descriptor { address, .. } => InstanceKey { symbol: address, type_id: 0, id },
            Entrance::Shared { type_id, invoke } => InstanceKey { symbol: invoke as usize, type_id, id },
        }
    }

    #[inline]
    pub fn turn(&self) -> Turn<'_> {
        Turn { gate: self, state: lock(&self.library.state) }
    }
}

impl Turn<'_> {
    /// Gives the status and what the library left in `*out_len`, unchecked.
    #[inline]
    pub fn invoke(&mut self, instance: u32, method: u32, args: &[u8], out: &mut [u8]) -> (Status, usize) {
        if self.state.is_shut_down {
            return (Status::BAD_HANDLE, 0);
        }
        let (args, args_len, mut len, out) = (args.as_ptr(), args.len(), out.len(), out.as_mut_ptr());
        // SAFETY: both buffers are as long as we say, and it is our turn.
        let status = unsafe {
            match self.gate.entry {
                Entrance::Descriptor { invoke, .. } => {
                    invoke(instance, method, args, args_len, out, &mut len)
                }
                Entrance::Shared { type_id, invoke } => {
                    invoke(type_id, method, instance, args, args_len, out, &mut len)
                }
            }
        };
        (Status(status), len)
    }

    /// Why the call that has just failed did so, if the library tells.
    pub fn error_text(&mut self) -> Option<String> {
        let library = Some(self.gate.library).filter(|_| !self.state.is_shut_down)?;
        // SAFETY: the interface gives the symbol this type, and its result lasts until the next call.
        unsafe { text_at(library.symbol::<extern "C" fn() -> *const c_char>("nyash_plugin_error_text")?()) }
    }

    pub fn is_held(&self, id: u32) -> bool {
        self.state.holders.contains_key(&self.gate.key(id))
    }

    pub fn hold(&mut self, id: u32) {
        *self.state.holders.entry(self.gate.key(id)).or_default() += 1;
    }

    /// Gives whether no session holds the instance now.
    pub fn let_go(&mut self, id: u32) -> bool {
        match self.state.holders.entry(self.gate.key(id)) {
            Entry::Occupied(mut holders) if *holders.get() > 1 => *holders.get_mut() -= 1,
            Entry::Occupied(holders) => _ = holders.remove(),
            Entry::Vacant(_) => {}
        }
        !self.is_held(id)
    }
}
