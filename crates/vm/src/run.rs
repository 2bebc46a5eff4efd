//! The loop. It trusts the bytecode as it would its own source: the compiler made it from verified MIR, so each register
//! that an instruction reads holds a live value, and each count that it gives up is its to give.

use std::hint::cold_path;
use std::mem::MaybeUninit;

use nyash_kernel::layout::{self, ListCell, TextCell};
use nyash_kernel::{ClassId, Intrinsic, NativeMethod, Outcome, Raised, Raw, Session, Tag, Value};
use nyash_model::hir::FunctionKind;

use crate::bytecode::*;
use crate::cases::*;
use crate::frame::{Frame, FrameHeader, Pc, halt};
use crate::function::Function;
use crate::machine::Vm;
use crate::slow::{CALLBACKS_PER_PASS, FIRST_KEY, NATIVE, UNCACHED};
use crate::traced::Trace;

/// A library call with more operands takes the general route.
const MAX_NATIVE_OPERANDS: usize = 8;

/// Stops the compiler from computing the next instruction's address, for which its fetch would have to wait. A branch is
/// predicted instead.
#[inline(always)]
fn keep_branch() {
    // SAFETY: it does nothing.
    #[cfg(not(any(target_family = "wasm", miri)))]
    unsafe {
        std::arch::asm!("", options(nomem, nostack, preserves_flags))
    }
}

/// A WebAssembly engine optimises a hot function only for its next call, and the first version of the loop takes three
/// times as long. So there, the loop is left and called again after this many calls and passes.
const TURN: Option<u32> = if cfg!(target_family = "wasm") { Some(10_000) } else { None };

/// Why the loop was left.
enum Stop {
    Returned,
    Raised,
    TurnEnded(Frame, Pc),
}

impl Vm {
    /// # Safety
    /// The function is loaded, its frame fits above `top`, and with these inputs that frame is as `pc` expects it.
    pub(crate) unsafe fn run(
        &self,
        session: &Session,
        function: &Function,
        inputs: &[Value],
        pc: Pc,
    ) -> Outcome {
        // A library method may call back for a long time, with runs that are each too short to end a turn.
        if TURN.is_some() && self.runs.replace(self.runs.get().wrapping_add(1)) == u8::MAX {
            session.host().keep_up();
        }
        // SAFETY: by this module's contract.
        unsafe {
            let frame = Frame(self.top.get().add(FRAME_HEADER as usize).cast());
            let (caller, result) = (Frame(std::ptr::null_mut()), std::ptr::null_mut());
            *frame.header_place() = FrameHeader { resume: halt(), caller, result, function };
            inputs.iter().enumerate().for_each(|(index, input)| *frame.0.add(index) = input.raw());
            self.top.set(frame.0.byte_add(function.frame_size.get()).cast());
            if let Some(run_traced) = self.traced_run.filter(|_| !cfg!(target_family = "wasm")) {
                cold_path();
                return run_traced(self, session, frame, pc);
            }
            self.run_from(session, frame, frame, pc, ())
        }
    }

    /// # Safety
    /// The frames from `outermost` to `frame` are those of one run, which is at `pc`.
    #[inline(always)]
    pub(crate) unsafe fn run_from(
        &self,
        session: &Session,
        outermost: Frame,
        mut frame: Frame,
        mut pc: Pc,
        trace: impl Trace,
    ) -> Outcome {
        let mut result = Raw::NULL;
        TURN.inspect(|_| self.depth.update(|depth| depth + 1));
        // SAFETY: by this module's contract.
        let outcome = unsafe {
            (*outermost.header_place()).result = &raw mut result;
            loop {
                (frame, pc) = match self.take_turn(session, frame, pc, trace) {
                    Stop::Returned => break Ok(Raw::load(&raw const result).into_value()),
                    Stop::Raised => break Err(Raised),
                    Stop::TurnEnded(frame, pc) => (frame, pc),
                };
                session.host().keep_up();
            }
        };
        TURN.inspect(|_| self.depth.update(|depth| depth - 1));
        outcome
    }

    #[cfg_attr(target_family = "wasm", inline(never))]
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    unsafe fn take_turn(&self, session: &Session, mut frame: Frame, mut pc: Pc, trace: impl Trace) -> Stop {
        let mut turn = TURN.unwrap_or_default();
        // SAFETY: by this module's contract.
        unsafe {
            'run: loop {
                // For where the instruction at `pc` has not begun.
                macro_rules! spend_turn {
                    () => {
                        if TURN.is_some() {
                            turn -= 1;
                            if turn == 0 {
                                return Stop::TurnEnded(frame, pc);
                            }
                        }
                    };
                }
                // Fields are read where they are used, so that no handler pays for one that it does not need.
                macro_rules! field {
                    ($field:ident) => {
                        (*pc.0).instruction.$field
                    };
                }
                macro_rules! operand {
                    ($field:ident) => {
                        frame.read(pc, field!($field))
                    };
                }
                macro_rules! go {
                    ($next:expr) => {{
                        pc = $next;
                        continue 'run;
                    }};
                }
                macro_rules! general {
                    () => {{
                        cold_path();
                        go!(self.perform_site(session, frame, pc))
                    }};
                }
                macro_rules! give {
                    ($value:expr) => {{
                        frame.set(field!(a), $value);
                        go!(pc.next(1))
                    }};
                }
                macro_rules! free {
                    ($flag:ident, $value:expr) => {
                        if field!(flags) & $flag != 0 {
                            $value.release();
                        }
                    };
                }
                macro_rules! test {
                    ($holds:expr) => {{
                        if ($holds) == (field!(flags) & WHEN != 0) {
                            keep_branch();
                            go!(pc.jump(field!(a)))
                        }
                        go!(pc.next(1))
                    }};
                }
                // Goes on past the general call, which takes at least so many words.
                macro_rules! skip {
                    ($least:literal) => {{
                        if field!(x) == $least {
                            keep_branch();
                            go!(pc.next($least))
                        } else if field!(x) == $least + 1 {
                            keep_branch();
                            go!(pc.next($least + 1))
                        }
                        go!(pc.next(field!(x).into()))
                    }};
                }
                macro_rules! arithmetic {
                    ($b:ident, $c:ident, $integer:expr $(, $float:expr)?) => {{
                        if both(Tag::Integer, $b, $c) {
                            let ($b, $c) = ($b.bits as i64, $c.bits as i64);
                            if let Some(value) = $integer {
                                give!(Raw::integer(value))
                            }
                        } $(else if both(Tag::Float, $b, $c) {
                            let ($b, $c) = (f64::from_bits($b.bits), f64::from_bits($c.bits));
                            if let Some(value) = $float {
                                give!(Raw::float(value))
                            }
                        } else if let (Some($b), Some($c)) = (as_float($b), as_float($c))
                            && let Some(value) = $float
                        {
                            give!(Raw::float(value))
                        })?
                    }};
                }
                macro_rules! binary {
                    (|$b:ident, $c:ident| $($ways:expr),*) => {{
                        let ($b, $c) = (operand!(b), operand!(c));
                        arithmetic!($b, $c, $($ways),*);
                        general!()
                    }};
                }
                macro_rules! order {
                    ($op:tt) => {{
                        let (b, c) = (operand!(b), operand!(c));
                        if both(Tag::Integer, b, c) {
                            test!((b.bits as i64) $op c.bits as i64)
                        } else if both(Tag::Float, b, c) {
                            test!(f64::from_bits(b.bits) $op f64::from_bits(c.bits))
                        } else if let Some(order) = order_of(b, c) {
                            free!(FREE_C, c);
                            free!(FREE_B, b);
                            test!(order $op std::cmp::Ordering::Equal)
                        }
                        general!()
                    }};
                }
                macro_rules! end_pass {
                    () => {
                        spend_turn!();
                        field!(b) -= 1;
                        if field!(b) < 0 || session.wants_attention() {
                            cold_path();
                            go!(self.end_pass(session, frame, pc))
                        }
                    };
                }
                macro_rules! loop_less {
                    () => {{
                        end_pass!();
                        pc = pc.next(1);
                        let (b, c) = (operand!(b), operand!(c));
                        if both(Tag::Integer, b, c) {
                            test!((b.bits as i64) < c.bits as i64)
                        }
                        continue 'run;
                    }};
                }
                macro_rules! field_slot {
                    ($record:expr) => {{
                        let class = class_of($record);
                        if class == field!(c) as u32 {
                            slot($record, field!(x).into())
                        } else {
                            match self.target_for(session, frame, pc, class) {
                                UNCACHED => general!(),
                                index @ ..FIRST_KEY => slot($record, index),
                                key => match entry(session, $record, key) {
                                    Some(place) => place,
                                    None => general!(),
                                },
                            }
                        }
                    }};
                }
                macro_rules! finish_call {
                    ($outcome:expr) => {
                        match $outcome {
                            Ok(value) => {
                                frame.set(field!(a), Value::into_raw(value));
                                go!(pc.next(call_words(field!(x).into())))
                            }
                            Err(Raised) => go!(self.raised(session, frame, pc)),
                        }
                    };
                }
                // The inputs are already in the frame that follows this one.
                macro_rules! enter {
                    ($callee:expr, $inputs:expr) => {{
                        let (callee, inner): (&Function, _) = ($callee, Frame(frame.register(field!(b))));
                        callee.countdown.set(callee.countdown.get() - 1);
                        let is_full =
                            inner.0.cast::<u8>().wrapping_add(callee.frame_size.get()) > self.limit.get();
                        let resume = pc.next(call_words(field!(x).into()));
                        let result = frame.register(field!(a));
                        *inner.header_place() =
                            FrameHeader { resume, caller: frame, result, function: callee };
                        if callee.countdown.get() < 0 || is_full || session.wants_attention() {
                            cold_path();
                            if let Some(outcome) = self.enter_slowly(session, callee, inner, $inputs) {
                                finish_call!(outcome)
                            }
                        }
                        self.top.set(inner.0.byte_add(callee.frame_size.get()).cast());
                        (frame, pc) = (inner, Pc(callee.start.get()));
                        trace.frame(frame);
                        spend_turn!();
                        continue 'run;
                    }};
                }
                macro_rules! native_operands {
                    ($buffer:ident) => {{
                        let count = usize::from(field!(x));
                        if count > MAX_NATIVE_OPERANDS {
                            general!()
                        }
                        pc.copy_operands(frame, 0, count, $buffer.as_mut_ptr().cast());
                        std::slice::from_raw_parts($buffer.as_ptr().cast::<Value>(), count)
                    }};
                }
                macro_rules! leave {
                    ($value:expr) => {{
                        let (value, header) = ($value, frame.header());
                        *header.result = value;
                        self.top.set(frame.header_place().cast());
                        frame = header.caller;
                        trace.frame(frame);
                        go!(header.resume)
                    }};
                }
                let mut buffer = MaybeUninit::<[Raw; MAX_NATIVE_OPERANDS]>::uninit();

                trace.instruction(pc);
                match field!(op) {
                    Opcode::Move => give!(operand!(b)),
                    Opcode::Retain => give!(operand!(b).retain()),
                    Opcode::Release => {
                        frame.get(field!(a)).release();
                        go!(pc.next(1))
                    }
                    Opcode::Assign => {
                        replace(frame.register(field!(a)), operand!(b));
                        go!(pc.next(1))
                    }

                    Opcode::Add => {
                        let (b, c) = (operand!(b), operand!(c));
                        arithmetic!(b, c, b.checked_add(c), Some(b + c));
                        if b.tag == Tag::Text && matches!(c.tag, Tag::Text | Tag::Integer) {
                            let Ok(text) = join_two(session, b, c) else {
                                go!(self.raised(session, frame, pc))
                            };
                            free!(FREE_C, c);
                            free!(FREE_B, b);
                            give!(text.into_raw())
                        }
                        general!()
                    }
                    Opcode::Subtract => binary!(|b, c| b.checked_sub(c), Some(b - c)),
                    Opcode::Multiply => binary!(|b, c| b.checked_mul(c), Some(b * c)),
                    Opcode::Divide => binary!(|b, c| b.checked_div(c), (c != 0.0).then(|| b / c)),
                    Opcode::Remainder => binary!(|b, c| b.checked_rem(c)),
                    Opcode::And => binary!(|b, c| Some(b & c)),
                    Opcode::Or => binary!(|b, c| Some(b | c)),
                    Opcode::Xor => binary!(|b, c| Some(b ^ c)),
                    Opcode::ShiftLeft => binary!(|b, c| (0..64).contains(&c).then(|| b << c)),
                    Opcode::ShiftRight => binary!(|b, c| (0..64).contains(&c).then(|| b >> c)),
                    Opcode::AddSmall => {
                        let (b, c) = (frame.get(field!(b)), Raw::integer(field!(c).into()));
                        arithmetic!(b, c, b.checked_add(c), Some(b + c));
                        general!()
                    }
                    Opcode::Show => match operand!(b) {
                        b if b.tag == Tag::Null || b.tag > Tag::Text => general!(),
                        b => give!(if field!(flags) & FREE_B != 0 { b } else { b.retain() }),
                    },

                    Opcode::Jump => go!(pc.jump(field!(a))),
                    Opcode::Less => order!(<),
                    Opcode::LessOrEqual => order!(<=),
                    Opcode::Equal => {
                        let (b, c) = (operand!(b), operand!(c));
                        if both(Tag::Integer, b, c) {
                            test!(b.bits == c.bits)
                        }
                        let Some(equal) = equality_of(b, c) else { general!() };
                        free!(FREE_C, c);
                        free!(FREE_B, b);
                        test!(equal)
                    }
                    Opcode::Truth => match operand!(b) {
                        Raw { tag: Tag::Bool | Tag::Integer, bits } => test!(bits != 0),
                        _ => general!(),
                    },
                    Opcode::IsNull => {
                        let b = operand!(b);
                        free!(FREE_B, b);
                        test!(b.tag == Tag::Null)
                    }
                    Opcode::IsClass => test!(class_of(operand!(b)) == field!(c) as u32),
                    Opcode::IsType => test!(self.target_for(session, frame, pc, class_of(operand!(b))) != 0),
                    Opcode::Test | Opcode::Perform => go!(self.perform_site(session, frame, pc)),
                    Opcode::Loop => {
                        end_pass!();
                        go!(pc.jump(field!(a)))
                    }
                    Opcode::LoopLess => loop_less!(),
                    Opcode::StepLoopLess => {
                        let b = frame.get(field!(b));
                        let stepped =
                            (b.bits as i64).checked_add(field!(c).into()).filter(|_| b.tag == Tag::Integer);
                        let Some(stepped) = stepped else { general!() };
                        frame.set(field!(a), Raw::integer(stepped));
                        pc = pc.next(1);
                        loop_less!()
                    }

                    Opcode::LoadGlobal => give!(Raw::load(self.globals.add(field!(c) as usize)).retain()),
                    Opcode::StoreGlobal => {
                        replace(self.globals.add(field!(c) as usize), operand!(a));
                        go!(pc.next(1))
                    }
                    Opcode::LoadSlot => {
                        let b = operand!(b);
                        let value = Raw::load(slot(b, field!(x).into())).retain();
                        free!(FREE_B, b);
                        give!(value)
                    }
                    Opcode::StoreSlot => {
                        replace(slot(frame.get(field!(b)), field!(x).into()), operand!(a));
                        go!(pc.next(1))
                    }
                    Opcode::LoadShared => {
                        give!(Raw::load(slot(*slot(frame.get(field!(b)), field!(x).into()), 0)).retain())
                    }
                    Opcode::StoreShared => {
                        replace(slot(*slot(frame.get(field!(b)), field!(x).into()), 0), operand!(a));
                        go!(pc.next(1))
                    }
                    Opcode::GetField => {
                        let b = operand!(b);
                        let value = Raw::load(field_slot!(b)).retain();
                        free!(FREE_B, b);
                        give!(value)
                    }
                    Opcode::SetField => {
                        let b = operand!(b);
                        replace(field_slot!(b), operand!(a));
                        free!(FREE_B, b);
                        go!(pc.next(1))
                    }
                    Opcode::NewBox => {
                        let size = layout::slot_offset(field!(x).into());
                        let cell = nyash_kernel::unchecked::allocate(
                            session,
                            size,
                            field!(c) as u32,
                            field!(x),
                            field!(b) as u16,
                        );
                        let record = Raw { tag: Tag::Record, bits: cell as usize as u64 };
                        (0..field!(x).into()).for_each(|index| {
                            (&raw mut (*slot(record, index)).tag).write_volatile(Tag::Null)
                        });
                        give!(record)
                    }

                    Opcode::Length => {
                        let b = operand!(b);
                        let length = match b.tag {
                            Tag::List => (*b.cell().cast::<ListCell>()).len,
                            Tag::Text if field!(flags) & OF_TEXT != 0 => {
                                (*b.cell().cast::<TextCell>()).chars as usize
                            }
                            _ => go!(pc.next(1)),
                        };
                        free!(FREE_B, b);
                        frame.set(field!(a), Raw::integer(length as i64));
                        skip!(3)
                    }
                    Opcode::ListGet => {
                        let b = operand!(b);
                        let Some(element) = element(b, operand!(c)) else { go!(pc.next(1)) };
                        let value = read_retained(element);
                        free!(FREE_B, b);
                        frame.set(field!(a), value);
                        skip!(3)
                    }
                    Opcode::ListSet => {
                        let (b, value) = (operand!(b), operand!(a));
                        let Some(element) = element(b, operand!(c)) else { go!(pc.next(1)) };
                        if is_number(value.tag as u8) && is_number(*element.marks) {
                            *element.marks = value.tag as u8;
                            (*element.payloads).write(value.bits);
                        } else {
                            let old = element.read();
                            element.write(value.retain());
                            old.release();
                            free!(FREE_C, value);
                        }
                        free!(FREE_B, b);
                        skip!(5)
                    }
                    Opcode::ListPush => {
                        let (b, value) = (operand!(b), operand!(a));
                        let list = b.cell().cast::<ListCell>();
                        if b.tag != Tag::List || (*list).len == (*list).capacity {
                            go!(pc.next(1))
                        }
                        let end = (*list).items.at((*list).len);
                        end.write(if field!(flags) & FREE_C != 0 { value } else { value.retain() });
                        (*list).len += 1;
                        free!(FREE_B, b);
                        skip!(4)
                    }
                    Opcode::SequenceLength => match operand!(b) {
                        b if b.tag == Tag::List => {
                            give!(Raw::integer((*b.cell().cast::<ListCell>()).len as i64))
                        }
                        b if b.tag == Tag::Text => {
                            give!(Raw::integer((*b.cell().cast::<TextCell>()).chars.into()))
                        }
                        _ => general!(),
                    },
                    Opcode::SequenceItem => match element(operand!(b), operand!(c)) {
                        Some(element) => give!(read_retained(element)),
                        None => general!(),
                    },

                    Opcode::Call => {
                        let count = usize::from(field!(x));
                        pc.copy_operands(frame, 0, count, frame.register(field!(b)));
                        enter!(self.functions.get_unchecked(field!(c) as usize), count)
                    }
                    Opcode::CallMethod => {
                        let class = class_of(frame.read(pc, *pc.0.cast::<i32>().add(CALL_OPERANDS)));
                        let is_cached = class == field!(c) as u32;
                        let target =
                            if is_cached { *pc.target() } else { self.target_for(session, frame, pc, class) };
                        if target & NATIVE != 0 {
                            let operands = native_operands!(buffer);
                            let method = &*((target - NATIVE) as *const NativeMethod);
                            if let Some(Intrinsic::ListEach(_)) = method.intrinsic
                                && let Some(list) = operands.get_unchecked(0).as_list()
                                && list.len() >= CALLBACKS_PER_PASS
                            {
                                self.note_callbacks(frame, pc, list.len());
                            }
                            trace.library_call(pc, class);
                            finish_call!(method.call(
                                session,
                                operands.get_unchecked(0),
                                operands.get_unchecked(1..)
                            ))
                        } else if target == UNCACHED {
                            general!()
                        }
                        let count = usize::from(field!(x));
                        pc.copy_operands(frame, 0, count, frame.register(field!(b)));
                        enter!(&*(target as *const Function), count)
                    }
                    Opcode::CallValue => {
                        let closure = frame.read(pc, *pc.0.cast::<i32>().add(CALL_OPERANDS));
                        if closure.tag != Tag::Function {
                            general!()
                        }
                        let callee = self.functions.get_unchecked((*slot(closure, 0)).bits as usize);
                        let (arity, inputs) = (usize::from(field!(x)) - 1, frame.register(field!(b)));
                        if callee.arity as usize != arity {
                            general!()
                        }
                        let hidden = usize::from(callee.kind != FunctionKind::Plain);
                        *inputs = if callee.kind == FunctionKind::Method {
                            Raw::load(slot(closure, 1))
                        } else {
                            closure
                        };
                        pc.copy_operands(frame, 1, arity, inputs.add(hidden));
                        enter!(callee, hidden + arity)
                    }
                    Opcode::CallExtern => {
                        let target = if *pc.target() == 0 {
                            self.link_extern(session, frame, pc)
                        } else {
                            *pc.target()
                        };
                        if target == UNCACHED {
                            general!()
                        }
                        let method = &*((target - NATIVE) as *const NativeMethod);
                        trace.library_call(pc, ClassId::NULL.0);
                        finish_call!(method.call(session, &Value::NULL, native_operands!(buffer)))
                    }
                    Opcode::NewProvided => {
                        trace.library_call(pc, ClassId::NULL.0);
                        finish_call!(session.ny_new_box(ClassId(field!(c) as u32), native_operands!(buffer)))
                    }
                    Opcode::Return => leave!(operand!(a)),
                    Opcode::ReturnCopy => leave!(operand!(a).retain()),
                    Opcode::Raise => {
                        let header = frame.header();
                        if header.caller.0.is_null() {
                            return Stop::Raised;
                        }
                        self.top.set(frame.header_place().cast());
                        frame = header.caller;
                        trace.frame(frame);
                        go!(self.raised(session, frame, header.resume.jump(-WORD)))
                    }
                    Opcode::Halt => return Stop::Returned,
                }
            }
        }
    }

    /// [`Self::prepare_entry`], with the inputs kept safe from the frames of whatever that runs.
    #[inline(never)]
    unsafe fn enter_slowly(
        &self,
        session: &Session,
        callee: &Function,
        frame: Frame,
        inputs: usize,
    ) -> Option<Outcome> {
        // SAFETY: the caller has given the frame its header, and that many live values.
        let (header, values) =
            unsafe { (frame.header(), std::slice::from_raw_parts(frame.0.cast::<Value>(), inputs)) };
        let end = frame.0.wrapping_add(inputs).cast::<u8>();
        if end > self.limit.get().wrapping_add(crate::machine::RESERVE) {
            return Some(Err(session.stack_overflow()));
        }
        let top = self.top.replace(end);
        let outcome = self.prepare_entry(session, callee, values, frame.0.cast(), Some(header.call()));
        self.top.set(top);
        outcome
    }
}
