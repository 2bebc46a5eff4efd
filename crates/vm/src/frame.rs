//! Where the loop is: a frame on the VM's stack, and an instruction of its function.

use nyash_kernel::Raw;

use crate::bytecode::{CALL_OPERANDS, FRAME_HEADER, Instruction, Opcode, WORD, Word};
use crate::function::Function;

/// A function's registers. Its header lies just below them.
#[derive(Clone, Copy)]
pub(crate) struct Frame(pub *mut Raw);

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct FrameHeader {
    pub resume: Pc,
    pub caller: Frame,
    pub result: *mut Raw,
    pub function: *const Function,
}

impl FrameHeader {
    /// The caller's frame, and the last word of its call.
    #[inline(always)]
    pub fn call(self) -> (Frame, Pc) {
        (self.caller, self.resume.jump(-WORD))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Pc(pub *mut Word);

// SAFETY, for both blocks of methods: the loop passes only operands of the running instruction.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Frame {
    #[inline(always)]
    pub unsafe fn header(self) -> FrameHeader {
        unsafe { *self.header_place() }
    }

    #[inline(always)]
    pub fn header_place(self) -> *mut FrameHeader {
        self.0.wrapping_byte_sub(FRAME_HEADER as usize).cast()
    }

    #[inline(always)]
    pub fn register(self, offset: i32) -> *mut Raw {
        self.0.wrapping_byte_offset(offset as isize)
    }

    #[inline(always)]
    pub unsafe fn get(self, register: i32) -> Raw {
        unsafe { Raw::load(self.register(register)) }
    }

    #[inline(always)]
    pub unsafe fn set(self, register: i32, value: Raw) {
        unsafe { *self.register(register) = value }
    }

    /// An operand of the instruction at `pc`.
    #[inline(always)]
    pub unsafe fn read(self, pc: Pc, operand: i32) -> Raw {
        let base = std::hint::select_unpredictable(operand < 0, pc.0.cast(), self.0);
        unsafe { Raw::load(base.byte_offset(operand as isize)) }
    }
}

#[allow(clippy::undocumented_unsafe_blocks)]
impl Pc {
    #[inline(always)]
    pub unsafe fn instruction(self) -> Instruction {
        unsafe { (*self.0).instruction }
    }

    #[inline(always)]
    pub fn next(self, words: usize) -> Pc {
        Pc(self.0.wrapping_add(words))
    }

    #[inline(always)]
    pub fn jump(self, distance: i32) -> Pc {
        Pc(self.0.wrapping_byte_offset(distance as isize))
    }

    /// A call's cached target.
    #[inline(always)]
    pub fn target(self) -> *mut usize {
        self.next(1).0.cast()
    }

    /// Copies a call's operands, from the one numbered `first` on, to consecutive places.
    #[inline(always)]
    pub unsafe fn copy_operands(self, frame: Frame, first: usize, count: usize, to: *mut Raw) {
        let operands = self.0.cast::<i32>().wrapping_add(CALL_OPERANDS + first);
        for index in 0..count {
            unsafe { *to.add(index) = frame.read(self, operands.add(index).read_volatile()) }
        }
    }
}

static HALT: Instruction = Instruction { op: Opcode::Halt, flags: 0, x: 0, a: 0, b: 0, c: 0 };

/// An instruction that ends the run.
pub(crate) fn halt() -> Pc {
    Pc((&raw const HALT).cast_mut().cast())
}
