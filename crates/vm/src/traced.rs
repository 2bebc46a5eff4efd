//! The loop as a profiler needs it: a second copy, which notes in an [`Activity`] where it is. Only a profiler links that copy.
//!
//! The activity's `frame` is the innermost frame, and `at` its instruction. They are written one after the other, so `at` may for a
//! moment be of another function.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::compiler_fence;

use nyash_kernel::{Activity, ClassId, Doing, Outcome, Session};
use nyash_mir::graph::Inst;
use nyash_mir::{Op, Sources};
use nyash_model::{FunctionId, Span};

use crate::bytecode::{BytecodeModule, Opcode, Word};
use crate::frame::{Frame, Pc};
use crate::machine::Vm;

/// A bit of `at`: the instruction has called the library, and `callee` is its receiver's class.
const IN_LIBRARY: usize = 1;

/// What the loop tells of itself. The plain loop has `()`, which does nothing.
pub(crate) trait Trace: Copy {
    /// That frame, whose header is whole, is now the innermost.
    #[inline(always)]
    fn frame(self, _: Frame) {}

    #[inline(always)]
    fn instruction(self, _: Pc) {}

    /// It lasts until the next instruction.
    #[inline(always)]
    fn library_call(self, _: Pc, _receiver: u32) {}
}

impl Trace for () {}

impl Trace for &Activity {
    #[inline(always)]
    fn frame(self, frame: Frame) {
        // The new frame's header is written before this, and the old one's is overwritten only after it.
        compiler_fence(SeqCst);
        self.frame.store(frame.0 as usize, Relaxed);
        compiler_fence(SeqCst);
    }

    #[inline(always)]
    fn instruction(self, pc: Pc) {
        self.at.store(pc.0 as usize, Relaxed);
    }

    #[inline(always)]
    fn library_call(self, pc: Pc, receiver: u32) {
        self.callee.store(receiver as usize, Relaxed);
        self.at.store(pc.0 as usize | IN_LIBRARY, Relaxed);
    }
}

/// As [`Vm::run_from`], for a run that has one frame so far.
pub(crate) type TracedRun = unsafe fn(&Vm, &Session, Frame, Pc) -> Outcome;

unsafe fn run_traced(vm: &Vm, session: &Session, frame: Frame, pc: Pc) -> Outcome {
    session.during(Doing::Bytecode, |activity| {
        activity.frame(frame);
        // SAFETY: by the contract of `run_from`.
        unsafe { vm.run_from(session, frame, frame, pc, activity) }
    })
}

/// Where a frame of the VM is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BytecodePlace {
    pub function: FunctionId,
    /// One of its instruction's, or 0 if it is between two.
    pub word: u32,
}

impl BytecodePlace {
    /// The frames of an activity, the innermost first, and the receiver's class if that one has called the library. It is safe in a
    /// signal's handler.
    ///
    /// # Safety
    /// The activity is [`Doing::Bytecode`] and is in its session's chain. That session does not go on while the result is in use.
    pub unsafe fn of(activity: &Activity) -> (impl Iterator<Item = Self>, Option<ClassId>) {
        let (frame, at) = (Frame(activity.frame.load(Relaxed) as *mut _), activity.at.load(Relaxed));
        let receiver = (at & IN_LIBRARY != 0).then(|| ClassId(activity.callee.load(Relaxed) as u32));
        let mut next = (frame, Pc((at & !IN_LIBRARY) as *mut _));
        let places = std::iter::from_fn(move || {
            let (frame, pc) = Some(next).filter(|(frame, _)| !frame.0.is_null())?;
            // SAFETY: the frame is running, so its header names its caller and a loaded function.
            let (header, function) = unsafe { (frame.header(), &*frame.header().function) };
            next = header.call();
            let word = pc.0.addr().wrapping_sub(function.first_word().addr()) / size_of::<Word>();
            let is_inside = function.words.get().is_some_and(|words| word < words.len());
            Some(Self { function: function.id, word: if is_inside { word as u32 } else { 0 } })
        });
        (places, receiver)
    }
}

impl BytecodeModule {
    /// Makes the VMs that are made from now on keep an [`Activity`].
    pub fn trace(&self) {
        _ = self.traced_run.set(run_traced);
    }

    /// The first word of each stretch of a function's code, with the source that it is for.
    pub fn spans(&self, id: FunctionId) -> Vec<(u32, Span)> {
        let function = self.mir.function(id);
        let (sources, mut spans) = (Sources::new(&function.graph), Vec::new());
        let mut note = |word, inst: &Inst<Op>| spans.extend(sources.of(inst).map(|span| (word, span)));
        crate::compile::compile(self, function, Some(&mut note));
        spans
    }

    /// Whether the instruction there does nothing but release a value.
    pub fn releases_at(&self, place: BytecodePlace) -> bool {
        let code = self.function(place.function);
        // SAFETY: an instruction starts at that word.
        code.instructions.binary_search(&place.word).is_ok()
            && unsafe { code.words[place.word as usize].instruction }.op == Opcode::Release
    }

    /// The operation of the call that is under way there.
    pub fn call_at(&self, place: BytecodePlace) -> Option<Op> {
        let code = self.function(place.function);
        let site = code.site_at.get(place.word as usize).filter(|_| place.word != 0)?;
        Some(code.sites.get(*site as usize)?.op)
    }
}
