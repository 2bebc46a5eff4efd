//! One session's VM: its stack of frames, its copies of the code, and the heat of each function.

use std::cell::{Cell, OnceCell, UnsafeCell};
use std::mem::MaybeUninit;
use std::sync::{Arc, PoisonError};

use nyash_kernel::{Engine, FunctionStats, Halt, JitStats, Outcome, Raw, Session, Value};
use nyash_mir::graph::BlockId;
use nyash_model::FunctionId;
use nyash_model::hir::FunctionKind;

use crate::bytecode::{BytecodeModule, FRAME_HEADER, Opcode, Word};

/// Bytes of frames, at most. Only the part that is used takes memory.
const STACK: usize = if cfg!(target_family = "wasm") { 32 << 20 } else { 128 << 20 };
/// More for finalisers and handlers, and beyond that, room for the arguments of a call that will be refused.
pub(crate) const RESERVE: usize = 2 << 20;
const SLACK: usize = 64 << 10;

/// Something faster than the VM, to which it offers hot code. `None` leaves the code on the VM for good.
pub trait Tier {
    fn call(
        &self,
        session: &Session,
        profile: &dyn Profile,
        id: FunctionId,
        inputs: &[Value],
    ) -> Option<Outcome>;

    /// Runs a function's loop from its header, and gives the block outside it at which the VM goes on.
    ///
    /// # Safety
    /// `frame` holds the function's homes, as they are at that header.
    unsafe fn run_loop(
        &self,
        session: &Session,
        profile: &dyn Profile,
        id: FunctionId,
        number: usize,
        frame: *mut Raw,
    ) -> Option<BlockId>;

    /// Its own counters. The VM adds the rest.
    fn stats(&self) -> JitStats;

    fn has_compiled(&self, id: FunctionId) -> bool;
}

/// What the VM has seen so far.
pub trait Profile {
    /// How many times it has entered a function, with an allowance for what that has had the library do.
    fn heat(&self, id: FunctionId) -> u64;
}

pub(crate) struct Function {
    /// Calls take the slow way in once this is negative: at first, to load the code, and later, because it is hot.
    pub countdown: Cell<i64>,
    /// The sum of all that the countdown has been given.
    pub granted: Cell<i64>,
    /// What it has run in library methods that compiled code does better, counted like calls.
    pub extra_heat: Cell<i64>,
    pub start: Cell<*mut Word>,
    pub frame_size: Cell<usize>,
    pub arity: u32,
    pub kind: FunctionKind,
    pub id: FunctionId,
    pub words: OnceCell<Box<[UnsafeCell<Word>]>>,
}

impl Function {
    pub fn grant(&self, calls: i64) {
        self.granted.set(self.granted.get() + calls - self.countdown.replace(calls));
    }

    fn entries(&self) -> u64 {
        (self.granted.get() - self.countdown.get()) as u64
    }

    pub fn heat(&self) -> i64 {
        self.entries() as i64 + self.extra_heat.get()
    }
}

/// What a class other than the first one meant at an instruction.
#[derive(Clone, Copy, Default)]
pub(crate) struct Polymorphic {
    pub instruction: usize,
    pub class: u32,
    pub target: usize,
}

pub(crate) const POLYMORPHIC_ENTRIES: usize = 1024;

pub struct Vm {
    /// The end of the innermost frame, where a call from outside the loop puts its own.
    pub(crate) top: Cell<*mut u8>,
    pub(crate) limit: *mut u8,
    /// The calls from outside the loop, which are counted only in WebAssembly.
    pub(crate) runs: Cell<u8>,
    pub(crate) globals: *mut Raw,
    pub(crate) functions: Box<[Function]>,
    pub(crate) polymorphic: OnceCell<Box<[Cell<Polymorphic>; POLYMORPHIC_ENTRIES]>>,
    pub(crate) module: Arc<BytecodeModule>,
    pub(crate) tier: Option<Box<dyn Tier>>,
    /// The session that the caches and constants belong to.
    session: *const Session,
    stack: Box<[MaybeUninit<Raw>]>,
}

fn new_stack(bytes: usize) -> Option<Box<[MaybeUninit<Raw>]>> {
    let mut stack = Vec::new();
    stack.try_reserve_exact(bytes / size_of::<Raw>()).ok()?;
    // SAFETY: that is its capacity, and its items need no value.
    unsafe { stack.set_len(stack.capacity()) };
    Some(stack.into_boxed_slice())
}

impl Vm {
    pub fn new(session: &Session, module: Arc<BytecodeModule>, tier: Option<Box<dyn Tier>>) -> Self {
        assert!(Arc::ptr_eq(session.runtime(), module.mir.runtime()), "the bytecode is of another runtime");
        let idle = module.idle_stacks.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let usable = STACK.min(nyash_kernel::address_space() / 16);
        let mut stack = idle.or_else(|| new_stack(usable + RESERVE + SLACK)).unwrap_or_else(|| {
            // A session that is halted makes no frame, since each entry starts with a safepoint.
            _ = session.stop(Halt::OutOfMemory);
            Box::default()
        });
        let bottom = stack.as_mut_ptr().cast::<u8>();
        let functions = module.mir.ids().zip(session.runtime().fn_space()).map(|(id, function)| Function {
            countdown: Cell::new(0),
            granted: Cell::new(0),
            extra_heat: Cell::new(0),
            start: Cell::default(),
            frame_size: Cell::new(0),
            arity: function.arity,
            kind: function.kind,
            id,
            words: OnceCell::new(),
        });
        Self {
            top: Cell::new(bottom),
            runs: Cell::new(0),
            limit: bottom.wrapping_add(usable.min(session.limits().max_memory / 2)),
            globals: session.globals_address(),
            functions: functions.collect(),
            polymorphic: OnceCell::new(),
            module,
            tier,
            session,
            stack,
        }
    }

    /// Calls or passes to let by before offering code to the tier.
    pub(crate) fn patience(&self, session: &Session) -> i32 {
        let settings = session.jit_settings();
        if self.tier.is_some() && settings.exec {
            settings.threshold.min(i32::MAX as u32) as i32
        } else {
            i32::MAX
        }
    }

    pub(crate) fn active_tier(&self, session: &Session) -> Option<&dyn Tier> {
        self.tier.as_deref().filter(|_| session.jit_settings().exec)
    }

    /// Makes this session's copy of a function's code.
    pub(crate) fn load(&self, session: &Session, function: &Function) {
        let code = self.module.function(function.id);
        let mut words = code.words.clone();
        for (word, &constant) in words.iter_mut().zip(&code.constants) {
            word.constant = session.constant(constant).raw();
        }
        let words = function.words.get_or_init(|| words.into_iter().map(UnsafeCell::new).collect());
        function.start.set(UnsafeCell::raw_get(words.as_ptr().wrapping_add(code.constants.len())));
        function.frame_size.set(code.frame_size);
        self.reset_loops(session, function);
    }

    fn reset_loops(&self, session: &Session, function: &Function) {
        let Some(words) = function.words.get() else { return };
        for &at in &self.module.function(function.id).instructions {
            // SAFETY: an instruction starts there, and the VM holds no reference to a word while other code runs.
            let instruction = unsafe { &mut (*words[at as usize].get()).instruction };
            if matches!(instruction.op, Opcode::Loop | Opcode::LoopLess) {
                instruction.b = self.patience(session);
            }
        }
    }
}

impl Engine for Vm {
    unsafe fn call(&self, session: &Session, id: FunctionId, inputs: &[Value]) -> Outcome {
        assert!(std::ptr::eq(session, self.session), "a VM serves one session");
        let (function, top) = (&self.functions[id.0 as usize], self.top.get());
        function.countdown.set(function.countdown.get() - 1);
        if let Some(outcome) =
            self.prepare_entry(session, function, inputs, top.wrapping_add(FRAME_HEADER as usize))
        {
            return outcome;
        }
        // SAFETY: the function is loaded, its frame fits, and the inputs outlive the run.
        let outcome = unsafe { self.run(session, function, inputs) };
        self.top.set(top);
        outcome
    }

    fn jit_stats(&self, session: &Session) -> JitStats {
        let mut seen: Vec<_> = self.functions.iter().filter(|function| function.entries() > 0).collect();
        seen.sort_by_key(|function| std::cmp::Reverse(function.entries()));
        let top5 = seen.iter().take(5).map(|function| FunctionStats {
            name: nyash_mir::print::function_name(session.program(), function.id),
            hits: function.entries(),
            compiled: self.tier.as_ref().is_some_and(|tier| tier.has_compiled(function.id)),
        });
        JitStats {
            sites: seen.len() as u64,
            hits: seen.iter().map(|function| function.entries()).sum(),
            top5: top5.collect(),
            ..self.tier.as_ref().map(|tier| tier.stats()).unwrap_or_default()
        }
    }

    fn can_compile(&self) -> bool {
        self.tier.is_some()
    }

    fn settings_changed(&self, session: &Session) {
        for function in &self.functions {
            function.grant(0);
            self.reset_loops(session, function);
        }
    }
}

impl Profile for Vm {
    fn heat(&self, id: FunctionId) -> u64 {
        self.functions[id.0 as usize].heat() as u64
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        if !self.stack.is_empty() {
            let mut idle = self.module.idle_stacks.lock().unwrap_or_else(PoisonError::into_inner);
            idle.push(std::mem::take(&mut self.stack));
        }
    }
}
