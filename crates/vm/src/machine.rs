//! One session's VM: its stack of frames, its copies of the code, and the heat of each function.

use std::cell::{Cell, OnceCell, UnsafeCell};
use std::mem::MaybeUninit;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::compiler_fence;
use std::sync::{Arc, PoisonError};

use nyash_kernel::{
    Crossing, Doing, Engine, FunctionStats, Halt, JitStats, Outcome, Raw, Session, Stopped, Value,
};
use nyash_mir::{Position, finish_block};
use nyash_model::FunctionId;

use crate::Tier;
use crate::bytecode::{BytecodeModule, FRAME_HEADER, LoopEnd};
use crate::frame::{Frame, Pc};
use crate::function::Function;
use crate::traced::TracedRun;

/// Bytes of frames, at most. Only the part that is used takes memory.
const STACK: usize = if cfg!(target_family = "wasm") { 32 << 20 } else { 128 << 20 };
/// More for finalisers and handlers, and beyond that, room for the arguments of a call that will be refused.
pub(crate) const RESERVE: usize = 2 << 20;
const SLACK: usize = 64 << 10;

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
    pub(crate) limit: Cell<*mut u8>,
    /// The same two for the stack that is not in use: the tasks', or while one of those runs, the main one.
    other_top: Cell<*mut u8>,
    other_limit: Cell<*mut u8>,
    /// In WebAssembly: how many runs are under way, whether the innermost is to stop, and where it has.
    pub(crate) depth: Cell<usize>,
    pub(crate) must_stop: Cell<bool>,
    pub(crate) stopped: Cell<Option<Stopped>>,
    /// The calls from outside the loop, which are counted only in WebAssembly.
    pub(crate) runs: Cell<u8>,
    pub(crate) globals: *mut Raw,
    pub(crate) functions: Box<[Function]>,
    pub(crate) polymorphic: OnceCell<Box<[Cell<Polymorphic>; POLYMORPHIC_ENTRIES]>>,
    pub(crate) module: Arc<BytecodeModule>,
    pub(crate) tier: Option<Box<dyn Tier>>,
    pub(crate) traced_run: Option<TracedRun>,
    /// Calls or passes to let by before offering code to the tier.
    pub(crate) patience: Cell<i32>,
    /// The session that the caches and constants belong to.
    session: *const Session,
    stack: Stack,
    stack_of_tasks: OnceCell<Stack>,
    /// How much of each ordinary calls may use.
    allowance: usize,
}

/// Its bytes are reached only by their address.
type Stack = Box<[MaybeUninit<Raw>]>;

fn usable() -> usize {
    STACK.min(nyash_kernel::address_space() / 16)
}

fn take_stack(module: &BytecodeModule) -> Option<Stack> {
    let idle = module.idle_stacks.lock().unwrap_or_else(PoisonError::into_inner).pop();
    idle.or_else(|| new_stack(usable() + RESERVE + SLACK))
}

fn new_stack(bytes: usize) -> Option<Stack> {
    let mut stack = Vec::new();
    stack.try_reserve_exact(bytes / size_of::<Raw>()).ok()?;
    // SAFETY: that is its capacity, and its items need no value.
    unsafe { stack.set_len(stack.capacity()) };
    Some(stack.into_boxed_slice())
}

impl Vm {
    pub fn new(session: &Session, module: Arc<BytecodeModule>, tier: Option<Box<dyn Tier>>) -> Self {
        assert!(Arc::ptr_eq(session.runtime(), module.mir.runtime()), "the bytecode is of another runtime");
        // The machine's stack is tiny in WebAssembly, and no measure for this one.
        let is_wasm = cfg!(target_family = "wasm");
        let allowance =
            usable().min(if is_wasm { session.limits().max_memory / 2 } else { session.stack_allowance() });
        let mut stack = take_stack(&module).unwrap_or_else(|| {
            // A session that is halted makes no frame, since each entry starts with a safepoint.
            _ = session.stop(Halt::OutOfMemory);
            Box::default()
        });
        let bottom = stack.as_mut_ptr().cast::<u8>();
        let functions = module.mir.ids().zip(session.runtime().fn_space()).map(|(id, function)| Function {
            countdown: Cell::new(0),
            granted: Cell::new(0),
            extra_heat: Cell::new(module.heat[id.0 as usize].load(Relaxed).into()),
            start: Cell::default(),
            frame_size: Cell::new(0),
            arity: if function.takes.has_rest() { u32::MAX } else { function.arity },
            kind: function.kind,
            id,
            words: OnceCell::new(),
        });
        let vm = Self {
            patience: Cell::new(0),
            top: Cell::new(bottom),
            runs: Cell::new(0),
            limit: Cell::new(bottom.wrapping_add(allowance)),
            other_top: Cell::default(),
            other_limit: Cell::default(),
            depth: Cell::new(0),
            must_stop: Cell::new(false),
            stopped: Cell::new(None),
            globals: session.globals_address(),
            functions: functions.collect(),
            polymorphic: OnceCell::new(),
            traced_run: module.traced_run.get().copied(),
            module,
            tier,
            session,
            stack,
            stack_of_tasks: OnceCell::new(),
            allowance,
        };
        vm.set_patience(session);
        vm
    }

    fn set_patience(&self, session: &Session) {
        let threshold = self.active_tier(session).map(|_| session.jit_settings().threshold);
        self.patience.set(threshold.and_then(|threshold| threshold.try_into().ok()).unwrap_or(i32::MAX));
    }

    pub(crate) fn active_tier(&self, session: &Session) -> Option<&dyn Tier> {
        self.tier.as_deref().filter(|_| session.jit_settings().exec)
    }

    /// Makes this session's copy of a function's code.
    pub(crate) fn load(&self, session: &Session, function: &Function) {
        let code = session.during(Doing::Compiling, |_| self.module.function(function.id));
        let mut words = code.words.clone();
        for (word, &constant) in words.iter_mut().zip(&code.constants) {
            word.constant = session.constant(constant).raw();
        }
        let words = function.words.get_or_init(|| words.into_iter().map(UnsafeCell::new).collect());
        function.start.set(UnsafeCell::raw_get(words.as_ptr().wrapping_add(code.constants.len())));
        function.frame_size.set(code.frame_size);
        self.reset_loops(function);
    }

    /// Those of a function that is loaded, each with its passes left.
    pub(crate) fn loop_ends(&self, id: FunctionId) -> impl Iterator<Item = (&LoopEnd, &Cell<i32>)> {
        let function = &self.functions[id.0 as usize];
        let ends = function.words.get().map_or(&[][..], |_| &self.module.function(id).loop_ends);
        ends.iter().map(|end| (end, function.passes_left(end)))
    }

    /// Whether nothing but the host lies under a frame.
    pub(crate) fn is_first_frame(&self, frame: Frame) -> bool {
        frame.header_place().addr() == self.stack.as_ptr().addr()
    }

    fn reset_loops(&self, function: &Function) {
        for (end, left) in self.loop_ends(function.id) {
            left.set(self.patience.get().saturating_sub(end.passes.load(Relaxed)).max(0));
        }
    }

    /// Lets later sessions start with this one's counts, so that code gets hot even if each of them is short.
    fn hand_heat_on(&self) {
        for function in self.functions.iter().filter(|function| function.entries() > 0) {
            let heat = function.heat().try_into().unwrap_or(i32::MAX);
            self.module.heat[function.id.0 as usize].fetch_max(heat, Relaxed);
            for (end, left) in self.loop_ends(function.id) {
                end.passes.fetch_max(self.patience.get().saturating_sub(left.get()), Relaxed);
            }
        }
    }
}

impl Engine for Vm {
    unsafe fn call(&self, session: &Session, id: FunctionId, inputs: &[Value]) -> Outcome {
        assert!(std::ptr::eq(session, self.session), "a VM serves one session");
        let (function, top) = (&self.functions[id.0 as usize], self.top.get());
        function.countdown.set(function.countdown.get() - 1);
        let frame = top.wrapping_add(FRAME_HEADER as usize);
        if let Some(outcome) = self.prepare_entry(session, function, inputs, frame, None) {
            return outcome;
        }
        // SAFETY: the function is loaded, its frame fits, and the inputs outlive the run.
        let outcome = unsafe { self.run(session, function, inputs, Pc(function.start.get())) };
        self.top.set(top);
        outcome
    }

    unsafe fn resume(&self, session: &Session, id: FunctionId, position: u64, homes: *mut Raw) -> Outcome {
        let (function, mir) = (&self.functions[id.0 as usize], self.module.mir.function(id));
        // SAFETY: by the contract.
        let block = match unsafe { finish_block(session, mir, Position::from_bits(position), homes) } {
            ControlFlow::Continue(block) => block,
            ControlFlow::Break(outcome) => return outcome,
        };
        if function.start.get().is_null() {
            self.load(session, function);
        }
        let (top, size) = (self.top.get(), function.frame_size.get());
        let frame = top.wrapping_add(FRAME_HEADER as usize);
        if frame as usize + size > self.limit.get() as usize + RESERVE {
            return Err(session.stop(Halt::OutOfMemory));
        }
        let start = self.module.function(id).blocks[block.index()] as usize;
        // SAFETY: the frame fits, and is given the homes as they are at the start of that block.
        let outcome = unsafe {
            frame.copy_from_nonoverlapping(homes.cast(), size);
            self.run(session, function, &[], Pc(function.first_word().add(start)))
        };
        self.top.set(top);
        outcome
    }

    fn frames_top(&self) -> Option<&Cell<*mut u8>> {
        Some(&self.top)
    }

    fn prepare_for_tasks(&self) -> bool {
        self.stack_of_tasks.get().is_some()
            || take_stack(&self.module).is_some_and(|mut stack| {
                let bottom = stack.as_mut_ptr().cast::<u8>();
                self.other_top.set(bottom);
                self.other_limit.set(bottom.wrapping_add(self.allowance));
                self.stack_of_tasks.set(stack).is_ok()
            })
    }

    fn swap_frames(&self) {
        self.top.swap(&self.other_top);
        // Or both are read as one vector, which stalls the processor since `top` is written alone.
        compiler_fence(SeqCst);
        self.limit.swap(&self.other_limit);
    }

    fn runs(&self) -> usize {
        self.depth.get()
    }

    fn ask_to_stop(&self) {
        self.must_stop.set(true);
    }

    fn take_stopped(&self) -> Option<Stopped> {
        self.stopped.take()
    }

    #[cfg(target_family = "wasm")]
    unsafe fn go_on(&self, session: &Session, first_frame: *mut u8, stopped: Stopped) -> Outcome {
        let top = self.top.get();
        let shift = top as isize - first_frame as isize;
        let innermost = Frame(stopped.frame.wrapping_byte_offset(shift));
        self.top.set(stopped.top.wrapping_offset(shift));
        // SAFETY: by the contract, and only their headers point into the frames.
        let outcome = unsafe {
            let mut outermost = innermost;
            while let header = &mut *outermost.header_place()
                && !header.caller.0.is_null()
            {
                header.result = header.result.wrapping_byte_offset(shift);
                header.caller = Frame(header.caller.0.wrapping_byte_offset(shift));
                outermost = header.caller;
            }
            self.run_from(session, outermost, innermost, Pc(stopped.instruction.cast()), ())
        };
        self.top.set(top);
        outcome
    }

    fn follows_crossings(&self) -> bool {
        self.tier.as_ref().is_some_and(|tier| tier.follows_crossings())
    }

    fn admit(&self, session: &Session, crossing: &Crossing) {
        if let Some(tier) = &self.tier {
            tier.admit(session, crossing);
        }
    }

    fn jit_stats(&self, session: &Session) -> JitStats {
        let mut seen: Vec<_> = self.functions.iter().filter(|function| function.entries() > 0).collect();
        seen.sort_by_key(|function| std::cmp::Reverse(function.entries()));
        let per_function = seen.iter().map(|function| FunctionStats {
            name: nyash_mir::print::function_name(session.program(), function.id),
            hits: function.entries(),
            compiled: self.tier.as_ref().is_some_and(|tier| tier.has_compiled(function.id)),
        });
        let per_function: Vec<_> = per_function.collect();
        JitStats {
            sites: seen.len() as u64,
            hits: seen.iter().map(|function| function.entries()).sum(),
            top5: per_function.iter().take(5).cloned().collect(),
            per_function,
            ..self.tier.as_ref().map(|tier| tier.stats()).unwrap_or_default()
        }
    }

    fn can_compile(&self) -> bool {
        self.tier.is_some()
    }

    fn settings_changed(&self, session: &Session) {
        self.set_patience(session);
        for function in &self.functions {
            function.grant(0);
            self.reset_loops(function);
        }
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        if self.patience.get() < i32::MAX {
            self.hand_heat_on();
        }
        let stacks = [std::mem::take(&mut self.stack)].into_iter().chain(self.stack_of_tasks.take());
        let mut idle = self.module.idle_stacks.lock().unwrap_or_else(PoisonError::into_inner);
        idle.extend(stacks.filter(|stack| !stack.is_empty()));
    }
}
