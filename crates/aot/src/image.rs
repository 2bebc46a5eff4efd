//! A compiled program, and the tier that runs it.

use std::borrow::Cow;
use std::cell::Cell;
use std::fs::File;
use std::io::Write;

use foldhash::HashMap;
use nyash_kernel::{JitStats, Outcome, Raw, Session, Value};
use nyash_mir::Position;
use nyash_model::FunctionId;
use nyash_native::{Entry, Guard, Linker, Symbol};
use nyash_os::code::{Library, file_for_perf, memory_file, open_library};
use nyash_vm::{Answer, Profile, Tier};
use serde::{Deserialize, Serialize};

use crate::module::EXPORTS;

/// Machine code, with what is needed to link and enter it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Image<'a> {
    /// A shared library.
    #[serde(borrow)]
    pub(crate) library: Cow<'a, [u8]>,
    /// What each word of its table stands for.
    pub(crate) symbols: Vec<Symbol>,
    /// What each of its entries is.
    pub(crate) doors: Vec<Door>,
}

/// A place where the VM can enter compiled code.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Door {
    pub function: FunctionId,
    /// The number of one of its loops.
    pub looped: Option<usize>,
    pub guards: Box<[Guard]>,
    pub never_waits: bool,
}

/// An image that is linked for one session. What it has no entry for stays on the VM.
pub struct Precompiled {
    functions: Box<[Option<Entry>]>,
    loops: HashMap<(FunctionId, usize), Entry>,
    calls: Cell<u64>,
    loop_entries: Cell<u64>,
    _linker: Linker,
    /// The loader knows a library by its file's name, so that descriptor must not be used again before it goes.
    _code: (Library, File),
}

impl Precompiled {
    /// # Safety
    /// The image was built from the session's program, with providers that make the same promises and with settings
    /// that the session agrees with. The result is used only with that session.
    pub unsafe fn link(image: &Image, session: &Session) -> Result<Self, String> {
        let failed = |error: &dyn std::fmt::Display| format!("cannot load the compiled code: {error}");
        let (mut file, name) = file_for_perf().unwrap_or_else(memory_file).map_err(|error| failed(&error))?;
        file.write_all(&image.library).map_err(|error| failed(&error))?;
        let unloadable = |error: &dyn std::error::Error| failed(error.source().unwrap_or(error));
        // SAFETY: the library has no initialisers, and its one export is an array of addresses.
        let (library, exports) = unsafe {
            let library = open_library(name.as_ref()).map_err(|error| unloadable(&error))?;
            let exports = *library.get::<*const *mut usize>(EXPORTS).map_err(|error| unloadable(&error))?;
            (library, exports)
        };
        // SAFETY: the array has the table and then an entry for each door, and lives as long as the library.
        let exports = unsafe { std::slice::from_raw_parts(exports, 1 + image.doors.len()) };

        let mut linker = Linker::new(session.runtime().clone());
        for (index, &symbol) in image.symbols.iter().enumerate() {
            // SAFETY: the table has a word for each symbol, and this copy of the library is ours alone.
            unsafe { exports[0].add(index).write(linker.address(session, symbol)) };
        }
        let mut functions: Box<[_]> = session.runtime().fn_space().iter().map(|_| None).collect();
        let mut loops = HashMap::default();
        for (door, code) in image.doors.iter().zip(&exports[1..]) {
            // SAFETY: that is the door's entry function, and the library is dropped after the entries.
            let entry = unsafe { Entry::new(door.guards.clone(), door.never_waits, code.cast()) };
            match door.looped {
                Some(number) => _ = loops.insert((door.function, number), entry),
                None => functions[door.function.0 as usize] = Some(entry),
            }
        }
        let (calls, loop_entries) = Default::default();
        Ok(Self { functions, loops, calls, loop_entries, _linker: linker, _code: (library, file) })
    }
}

impl Tier for Precompiled {
    fn call(&self, session: &Session, _: &dyn Profile, id: FunctionId, inputs: &[Value]) -> Answer<Outcome> {
        let Some(entry) = &self.functions[id.0 as usize] else { return Answer::Never };
        let inputs = inputs.as_ptr().cast::<Raw>();
        // SAFETY: these are the function's inputs, and a VM offers only its own session's, and keeps its tier.
        unsafe {
            entry.offer(session, id);
            if !entry.accepts(inputs) {
                return Answer::Never;
            }
            self.calls.update(|calls| calls + 1);
            Answer::Ran(entry.call(session, inputs))
        }
    }

    unsafe fn run_loop(
        &self,
        session: &Session,
        _: &dyn Profile,
        id: FunctionId,
        number: usize,
        frame: *mut Raw,
    ) -> Answer<Position> {
        // SAFETY: by the trait's contract, that is the loop's frame.
        unsafe {
            let entry = self.loops.get(&(id, number)).filter(|entry| entry.accepts(frame));
            let Some(entry) = entry else { return Answer::Never };
            self.loop_entries.update(|entries| entries + 1);
            Answer::Ran(entry.run_loop(session, frame))
        }
    }

    fn stats(&self) -> JitStats {
        JitStats {
            compiled: self.functions.iter().flatten().count() as u64,
            exec_ok: self.calls.get() + self.loop_entries.get(),
            osr_entries: self.loop_entries.get(),
            ..JitStats::default()
        }
    }

    fn has_compiled(&self, id: FunctionId) -> bool {
        self.functions[id.0 as usize].is_some()
    }
}
