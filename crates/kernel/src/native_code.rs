//! The crossing into compiled code.
//!
//! An engine may give the session a function's compiled entry. Calls from the kernel and from providers, such as a
//! finaliser or a sort's comparator, then go straight there and not through the engine.
//!
//! Sessions share the JIT's code, so it holds no address of one. It is given the session, and finds the rest in its [`Links`].

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicPtr;

use nyash_model::FunctionId;
use nyash_model::hir::Constant;

use crate::{Activity, Halt, Outcome, Raised, Raw, Session, Tag, Value};

/// An outcome in two registers: a value that the receiver owns, or the tag [`JitValue::RAISED`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct JitValue {
    pub tag: u64,
    pub bits: u64,
}

impl JitValue {
    pub const RAISED: u64 = Tag::ALL.len() as u64;

    /// # Safety
    /// It came from compiled code, and is converted once.
    #[inline(always)]
    pub unsafe fn into_outcome(self) -> Outcome {
        match Tag::ALL.get(self.tag as usize) {
            // SAFETY: by the contract, we own the value's count, and `Tag` numbers its variants as `ALL` does.
            Some(_) => Ok(unsafe {
                Raw { tag: std::mem::transmute::<u64, Tag>(self.tag), bits: self.bits }.into_value()
            }),
            None => Err(Raised),
        }
    }
}

impl From<Outcome> for JitValue {
    #[inline(always)]
    fn from(outcome: Outcome) -> Self {
        match outcome.map(|value| value.into_raw()) {
            Ok(Raw { tag, bits }) => Self { tag: tag as u64, bits },
            Err(Raised) => Self { tag: Self::RAISED, bits: 0 },
        }
    }
}

nyash_os::returning_pairs! {
    /// It takes the address of a function's inputs, or of a loop's frame.
    pub type NativeCode = unsafe fn(*mut Raw, &Session) -> JitValue;
}

/// The words of a session that are there for compiled code.
#[derive(Default)]
pub(crate) struct Links {
    pub globals: Cell<usize>,
    /// The address of `table`'s first word.
    pub constants: Cell<usize>,
    /// The number of the world whose code may run, or 0.
    pub world: Cell<u64>,
    pub spare: Cell<[u64; crate::layout::SPARE_COUNT]>,
    pub activity: AtomicPtr<Activity>,
    table: RefCell<Vec<u64>>,
}

#[derive(Clone, Copy)]
pub struct DirectEntry {
    /// For each input, a bit for every tag that the code accepts.
    pub accepts: [u16; Self::MAX_INPUTS],
    /// It is proved of every call of the function in this world, so a task that runs it needs no fiber.
    pub never_waits: bool,
    pub code: NativeCode,
}

impl DirectEntry {
    pub const MAX_INPUTS: usize = 4;
}

impl Session {
    /// The number of the world whose code may run, or 0.
    #[inline(always)]
    pub fn world(&self) -> u64 {
        self.links.world.get()
    }

    /// Forgets every direct entry.
    ///
    /// # Safety
    /// That world covers all that has happened in the session. Code of another is running only if it looks for such a change.
    pub unsafe fn set_world(&self, world: u64) {
        self.links.world.set(world);
        self.direct_entries.take();
    }

    /// Makes the table of constants hold the cells of these.
    ///
    /// # Safety
    /// They begin with those that this engine has given before.
    pub unsafe fn link_constants(&self, constants: &[Constant]) {
        if self.links.constants.get() == 0 {
            // Code reads a constant's hash, and finds the preallocated texts without the table.
            self.hash_preallocated_texts();
        }
        let mut table = self.links.table.borrow_mut();
        let missing = &constants[table.len().min(constants.len())..];
        table.extend(missing.iter().map(|&constant| self.constant(constant).raw().bits));
        self.links.constants.set(table.as_ptr() as usize);
    }

    /// For an engine that has just been set.
    pub(crate) fn restart_links(&self) {
        self.direct_entries.take();
        self.links.table.take();
        self.links.world.set(0);
        self.links.globals.set(self.globals_address() as usize);
    }

    /// # Safety
    /// The entry is that function's, and is linked for this session. It lives as long as the session's engine does.
    pub unsafe fn set_direct_entry(&self, function: FunctionId, entry: DirectEntry) {
        let (mut entries, index) = (self.direct_entries.borrow_mut(), function.0 as usize);
        if entries.len() <= index {
            entries.resize(index + 1, None);
        }
        entries[index] = Some(entry).filter(|_| self.program()[function].inputs() <= DirectEntry::MAX_INPUTS);
    }

    #[inline(always)]
    pub(crate) fn direct_entry(&self, function: FunctionId) -> Option<DirectEntry> {
        // SAFETY: nothing borrows the entries while one is copied.
        unsafe { self.direct_entries.try_borrow_unguarded() }
            .ok()?
            .get(function.0 as usize)
            .copied()
            .flatten()
    }

    /// Runs a function, whose inputs are of the right number.
    #[inline(always)]
    pub(crate) fn run_function(&self, function: FunctionId, inputs: &[Value]) -> Outcome {
        let entry = self.direct_entry(function);
        let accepts = |entry: &DirectEntry| {
            let accepts_at = |at: usize| {
                inputs.get(at).is_none_or(|input| entry.accepts[at] >> input.tag() as u16 & 1 != 0)
            };
            (0..DirectEntry::MAX_INPUTS).all(accepts_at)
        };
        // A safepoint's finalisers may end the entry's world, so that is left to the engine too.
        let Some(entry) = entry.filter(|entry| accepts(entry) && !self.wants_safepoint()) else {
            if self.is_finished.get() {
                return Err(self.stop(Halt::Internal("the session has finished".into())));
            }
            // SAFETY: the kernel calls only what it has resolved on these inputs, with their number checked.
            return unsafe { self.engine().call(self, function, inputs) };
        };
        // SAFETY: by the contract of `set_direct_entry`. A function only reads its inputs.
        unsafe { (entry.code)(inputs.as_ptr().cast_mut().cast(), self).into_outcome() }
    }
}
