//! What the loop does rarely: entering a function the slow way, filling a cache, performing a site, unwinding.
//!
//! Throughout, `pc` is an instruction of the function whose frame is `frame`.

use std::cell::Cell;
use std::ops::ControlFlow;

use nyash_kernel::{Access, Callee, ClassId, NativeMethod, Outcome, Raw, Session, Stopped, Value};
use nyash_mir::{Op, Position, Test, finish_block, perform};
use nyash_model::hir::Constant;
use smallvec::SmallVec;

use crate::Answer;
use crate::bytecode::{Bytecode, LoopEnd, Opcode, Site, WHEN, Word, call_words};
use crate::compile::NO_CLASS;
use crate::frame::{Frame, Pc};
use crate::function::Function;
use crate::machine::{POLYMORPHIC_ENTRIES, Polymorphic, RESERVE, Vm};
use crate::profile::Offer;

/// The low bit of a cached target says that it is a [`NativeMethod`], not a [`Function`].
pub(crate) const NATIVE: usize = 1;
/// A target that means the general route.
pub(crate) const UNCACHED: usize = usize::MAX - 1;

/// A field's target is its slot, or from here on, the cell of its name as a table's key.
pub(crate) const FIRST_KEY: usize = 1 << 16;

/// Inlining so many callbacks saves about what compiling one pass of a loop does.
pub(crate) const CALLBACKS_PER_PASS: usize = 32;

pub(crate) fn native_target(method: &NativeMethod) -> usize {
    method as *const NativeMethod as usize | NATIVE
}

impl Vm {
    /// Readies a call whose frame would be at `frame`, or gives its outcome if the VM is not to run it.
    #[inline]
    pub(crate) fn prepare_entry(
        &self,
        session: &Session,
        function: &Function,
        inputs: &[Value],
        frame: *mut u8,
        place: Option<(Frame, Pc)>,
    ) -> Option<Outcome> {
        if let Err(raised) = session.safepoint() {
            return Some(Err(raised));
        }
        if function.countdown.get() < 0 {
            let patience = i64::from(self.patience.get());
            let is_hot = function.heat() > patience;
            match self
                .active_tier(session)
                .filter(|_| is_hot)
                .map(|tier| tier.call(session, &Offer { vm: self, place }, function.id, inputs))
            {
                Some(Answer::Ran(outcome)) => return Some(outcome),
                Some(Answer::Later(calls)) => function.grant(calls.into()),
                Some(Answer::Never) => function.grant(i32::MAX.into()),
                None if is_hot => function.grant(patience),
                None => function.grant(patience - function.heat()),
            }
            if function.start.get().is_null() {
                self.load(session, function);
            }
        }
        let (end, limit) = (frame as usize + function.frame_size.get(), self.limit.get() as usize);
        let fits = end <= limit || session.may_use_reserve() && end <= limit + RESERVE;
        (!fits).then(|| Err(session.stack_overflow()))
    }

    /// The frame's shared code, and the first word of this session's copy.
    unsafe fn code(&self, frame: Frame) -> (&Bytecode, *mut Word) {
        // SAFETY: a running frame's header names a loaded function.
        let function = unsafe { &*frame.header().function };
        (self.module.function(function.id), function.first_word())
    }

    /// The site of the instruction that has a word at `pc`.
    #[inline]
    unsafe fn site(&self, frame: Frame, pc: Pc) -> (&Site, *mut Word) {
        // SAFETY: `pc` is in the frame's code.
        unsafe {
            let (code, words) = self.code(frame);
            (&code.sites[code.site_at[pc.0.offset_from_unsigned(words)] as usize], words)
        }
    }

    /// The ends of the loops that `pc` is in, which do not lie before it.
    pub(crate) unsafe fn loops_around(&self, frame: Frame, pc: Pc) -> impl Iterator<Item = &LoopEnd> {
        // SAFETY: by this module's contract.
        let (code, id, here) = unsafe {
            let (code, words) = self.code(frame);
            (code, (*frame.header().function).id, pc.0.offset_from_unsigned(words) as u32)
        };
        let start =
            move |end: &LoopEnd| code.blocks[self.module.mir.function(id).loops[end.number].header().index()];
        code.loop_ends.iter().filter(move |end| (start(end)..=end.at).contains(&here))
    }

    /// Warms a function, and its loops around `pc`, for a method that calls back for that many elements.
    #[cold]
    pub(crate) unsafe fn note_callbacks(&self, frame: Frame, pc: Pc, elements: usize) {
        // SAFETY: by this module's contract, and the VM holds no other reference to a word.
        unsafe {
            let (code, _) = self.code(frame);
            if self.tier.is_none() || code.instructions.len() > elements * CALLBACKS_PER_PASS {
                return;
            }
            let function = &*frame.header().function;
            let passes = i32::try_from(elements / CALLBACKS_PER_PASS).unwrap_or(i32::MAX);
            function.extra_heat.update(|heat| heat + i64::from(passes));
            function.grant(function.countdown.get() - i64::from(passes));
            for end in self.loops_around(frame, pc) {
                let left = function.passes_left(end);
                left.set(left.get().saturating_sub(passes).max(0));
            }
        }
    }

    /// Where to go now that the instruction with a word at `pc` has raised.
    #[cold]
    pub(crate) unsafe fn raised(&self, session: &Session, frame: Frame, pc: Pc) -> Pc {
        if cfg!(target_family = "wasm") && self.must_stop.take() {
            self.stopped.set(Some(Stopped { frame: frame.0, instruction: pc.0.cast(), top: self.top.get() }));
            return crate::frame::halt();
        }
        // SAFETY: an instruction that can raise has a site.
        let (site, words) = unsafe { self.site(frame, pc) };
        _ = session.locate(site.span);
        session.observe_error(site.span);
        Pc(words.wrapping_add(site.error as usize))
    }

    /// Does what an instruction means by the general route, and gives the next.
    #[inline(never)]
    pub(crate) unsafe fn perform_site(&self, session: &Session, frame: Frame, pc: Pc) -> Pc {
        // SAFETY: the verified MIR says that the site's operands are alive, and which of them it takes or frees.
        unsafe {
            let (site, _) = self.site(frame, pc);
            let args: SmallVec<[Raw; 8]> = site.args.iter().map(|&arg| frame.read(pc, arg)).collect();
            let Ok(value) = perform(session, &site.op, &args) else { return self.raised(session, frame, pc) };
            let value = value.into_raw();
            site.frees.iter().for_each(|&register| frame.get(register).release());
            site.result.into_iter().for_each(|result| frame.set(result, value));
            let instruction = pc.instruction();
            use Opcode::*;
            match instruction.op {
                Less | LessOrEqual | Equal | Truth | IsNull | IsClass | Test => {
                    let holds = (value.bits != 0) != (instruction.x != 0);
                    if holds == (instruction.flags & WHEN != 0) { pc.jump(instruction.a) } else { pc.next(1) }
                }
                Call | CallMethod | CallValue | CallExtern | NewProvided => {
                    pc.next(call_words(instruction.x.into()))
                }
                _ => pc.next(1),
            }
        }
    }

    /// The target of an instruction for a class that is not the one in its own cache: a slot, what to call, or an answer.
    #[inline(always)]
    pub(crate) unsafe fn target_for(&self, session: &Session, frame: Frame, pc: Pc, class: u32) -> usize {
        match self.polymorphic.get().map(|table| table[polymorphic_index(pc, class)].get()) {
            Some(entry) if entry.instruction == pc.0 as usize && entry.class == class => entry.target,
            // SAFETY: by this module's contract.
            _ => unsafe { self.fill_cache(session, frame, pc, class) },
        }
    }

    #[cold]
    unsafe fn fill_cache(&self, session: &Session, frame: Frame, pc: Pc, class: u32) -> usize {
        let declared = |id: nyash_model::FunctionId| &raw const self.functions[id.0 as usize] as usize;
        // SAFETY: an instruction with a cache has a site, and nothing else refers to its words.
        unsafe {
            let is_call = pc.instruction().op == Opcode::CallMethod;
            let (site, _) = self.site(frame, pc);
            let target = match site.op {
                Op::BoxCall(selector) => {
                    let arity = site.args.len() - 1;
                    match session.cached_method(ClassId(class), selector, arity) {
                        Callee::Declared(id) if session.program()[id].takes_as_written(arity) => declared(id),
                        Callee::Native(method) => native_target(method),
                        _ => UNCACHED,
                    }
                }
                Op::GetField(selector) | Op::SetField(selector) => {
                    let reads = matches!(site.op, Op::GetField(_));
                    match session.cached_field(ClassId(class), selector) {
                        Access::Property(getter) if is_call => declared(getter),
                        Access::Slot(slot) if !is_call => slot as usize,
                        Access::WeakSlot(slot) | Access::Part(slot) if reads && !is_call => slot as usize,
                        Access::Entry if !is_call && session.runtime().has_table_entries(ClassId(class)) => {
                            session.constant(Constant::Text(selector.name)).raw().bits as usize
                        }
                        _ => UNCACHED,
                    }
                }
                Op::Is(Test::Type(test)) => session.runtime().passes(ClassId(class), test).into(),
                _ => UNCACHED,
            };
            if pc.instruction().c == NO_CLASS && target != UNCACHED && (is_call || target < FIRST_KEY) {
                (*pc.0).instruction.c = class as i32;
                if is_call { *pc.target() = target } else { (*pc.0).instruction.x = target as u16 }
            } else {
                let table =
                    self.polymorphic.get_or_init(|| Box::new(std::array::from_fn(|_| Cell::default())));
                table[polymorphic_index(pc, class)].set(Polymorphic {
                    instruction: pc.0 as usize,
                    class,
                    target,
                });
            }
            target
        }
    }

    #[cold]
    pub(crate) unsafe fn link_extern(&self, session: &Session, frame: Frame, pc: Pc) -> usize {
        // SAFETY: as in `fill_cache`.
        unsafe {
            let (site, _) = self.site(frame, pc);
            let Op::ExternCall(name) = site.op else { return UNCACHED };
            let function = session.runtime().registry().get_extern(&session.program()[name], site.args.len());
            *pc.target() = function.map_or(UNCACHED, native_target);
            *pc.target()
        }
    }

    /// The end of a pass when the session wants attention or the loop is hot. Gives the next instruction.
    #[inline(never)]
    pub(crate) unsafe fn end_pass(&self, session: &Session, frame: Frame, pc: Pc) -> Pc {
        // SAFETY: at a `Loop`, the frame is as the loop's header expects it.
        unsafe {
            if session.safepoint().is_err() {
                return self.raised(session, frame, pc);
            }
            let instruction = pc.instruction();
            if instruction.b < 0 {
                let (id, number) = ((*frame.header().function).id, instruction.c as usize);
                let (tier, offer) = (self.active_tier(session), Offer { vm: self, place: Some((frame, pc)) });
                let answer =
                    tier.map_or(Answer::Never, |tier| tier.run_loop(session, &offer, id, number, frame.0));
                (*pc.0).instruction.b = match answer {
                    Answer::Ran(_) => 0,
                    Answer::Later(passes) => passes.into(),
                    Answer::Never => i32::MAX,
                };
                if let Answer::Ran(position) = answer {
                    return self.after_loop(session, frame, position);
                }
            }
            pc.jump(instruction.a)
        }
    }

    /// The instruction that follows a compiled loop, which has stopped at that position.
    unsafe fn after_loop(&self, session: &Session, frame: Frame, position: Position) -> Pc {
        // SAFETY: the loop has left each live value in its home.
        unsafe {
            let mut block = position.block;
            if position != Position::start_of(block) {
                let function = self.module.mir.function((*frame.header().function).id);
                let ControlFlow::Continue(next) = finish_block(session, function, position, frame.0) else {
                    unreachable!("no block of a loop returns")
                };
                block = next;
            }
            let (code, words) = self.code(frame);
            Pc(words.add(code.blocks[block.index()] as usize))
        }
    }
}

#[inline(always)]
fn polymorphic_index(pc: Pc, class: u32) -> usize {
    (pc.0 as usize / size_of::<Word>()).wrapping_mul(29).wrapping_add(class as usize) % POLYMORPHIC_ENTRIES
}
