//! One session's copy of a function: its code, and how hot it is.

use std::cell::{Cell, OnceCell, UnsafeCell};

use nyash_model::FunctionId;
use nyash_model::hir::FunctionKind;

use crate::bytecode::{LoopEnd, Word};

pub(crate) struct Function {
    /// Calls take the slow way in once this is negative: at first, to load the code, and later, because it is hot.
    pub countdown: Cell<i64>,
    /// The sum of all that the countdown has been given.
    pub granted: Cell<i64>,
    /// What it has run in library methods that compiled code does better, counted like calls, and its heat in earlier sessions.
    pub extra_heat: Cell<i64>,
    pub start: Cell<*mut Word>,
    pub frame_size: Cell<usize>,
    /// The number of arguments that it takes as they are written. With a rest, there is none.
    pub arity: u32,
    pub kind: FunctionKind,
    pub id: FunctionId,
    pub words: OnceCell<Box<[UnsafeCell<Word>]>>,
}

impl Function {
    pub fn grant(&self, calls: i64) {
        self.granted.set(self.granted.get() + calls - self.countdown.replace(calls));
    }

    pub fn entries(&self) -> u64 {
        (self.granted.get() - self.countdown.get()) as u64
    }

    /// Of this session's copy of the code, once that is loaded.
    pub fn first_word(&self) -> *mut Word {
        UnsafeCell::raw_get(self.words.get().map_or(std::ptr::null(), |words| words.as_ptr()))
    }

    /// Before a loop of the loaded function is offered.
    pub fn passes_left(&self, end: &LoopEnd) -> &Cell<i32> {
        let word = self.words.get().expect("the function is loaded")[end.at as usize].get();
        // SAFETY: an instruction starts there, and the VM holds no reference to a word while other code runs.
        unsafe { &*(&raw mut (*word).instruction.b).cast() }
    }

    pub fn heat(&self) -> i64 {
        self.entries() as i64 + self.extra_heat.get()
    }
}
