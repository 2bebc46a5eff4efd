//! The instruction set. A word is 16 bytes, the size of a value.
//!
//! ```text
//! instruction   op: u8 | flags: u8 | x: u16 | a: i32 | b: i32 | c: i32
//! call          an instruction with x = operands, a = result, b = frame size | cached target: u64 | operands: i32 ..
//! ```
//! An *operand* is a byte offset: from the frame if it is positive, else from the instruction, since a function's
//! constants lie just before its code. A jump's distance is in `a`, in bytes from the instruction.
//!
//! Ownership is folded into the operands: with [`FREE_B`] or [`FREE_C`], an instruction releases that operand when it
//! has succeeded. Paths that only see numbers need not even look.

use std::mem::MaybeUninit;
use std::sync::atomic::AtomicI32;
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashSet;
use nyash_kernel::Raw;
use nyash_mir::{MirModule, Op};
use nyash_model::hir::Constant;
use nyash_model::{FunctionId, Span, Symbol};
use smallvec::SmallVec;

use crate::traced::TracedRun;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Opcode {
    /// `a = b`, with no change to any count.
    Move,
    /// `a = b`, retained.
    Retain,
    Release,
    /// `a = b`, then releases what `a` held.
    Assign,

    /// `a = b + c`, and so on.
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    /// `a = b + c`, where `c` is the number itself.
    AddSmall,
    /// `a = b`, retained, if it needs no conversion to be joined to text.
    Show,

    Jump,
    /// Each test jumps if its outcome is what [`WHEN`] says. This one is `b < c`.
    Less,
    LessOrEqual,
    Equal,
    Truth,
    IsNull,
    /// Whether `b` has the class `c`.
    IsClass,
    /// Whether `b` passes its site's test of a type. The answer for each class is cached.
    IsType,
    /// Any other test, by its site.
    Test,
    /// Ends a pass of the loop numbered `c`: a safepoint that counts `b` down, and then jumps.
    Loop,
    /// `Loop`, and the `Less` that follows it.
    LoopLess,
    /// `AddSmall`, and the `LoopLess` that follows it.
    StepLoopLess,

    /// `a =` the global numbered `c`.
    LoadGlobal,
    /// The global numbered `c` takes `a`.
    StoreGlobal,
    /// `a =` slot `x` of `b`.
    LoadSlot,
    /// Slot `x` of `b` takes `a`.
    StoreSlot,
    /// `a =` the variable whose cell is in slot `x` of `b`.
    LoadShared,
    StoreShared,
    /// As `LoadSlot` and `StoreSlot`, if `b` has the cached class `c`.
    GetField,
    SetField,
    /// `a =` a blank box of class `c` with `x` fields and the cell flags `b`.
    NewBox,

    /// These four stand before a general call, and skip `x` words when they can do its work. `a = b.length()`
    Length,
    /// `a = b.get(c)`
    ListGet,
    /// `b.set(c, a)`. With [`FREE_C`], it is `a` that is released.
    ListSet,
    /// `b.push(a)`, likewise.
    ListPush,
    /// `a =` the length of the sequence `b`.
    SequenceLength,
    /// `a =` what the sequence `b` has at `c`.
    SequenceItem,

    /// Calls the function numbered `c`.
    Call,
    /// Calls the cached target if the first operand has the class `c`.
    CallMethod,
    /// Calls the first operand.
    CallValue,
    /// Calls the cached library function.
    CallExtern,
    /// Makes a box of the provider's class `c`.
    NewProvided,
    /// Returns `a`.
    Return,
    /// Returns `a`, retained.
    ReturnCopy,
    /// Returns with the error under way.
    Raise,
    /// Anything else, by its site.
    Perform,
    /// Where the outermost frame returns to.
    Halt,
}

pub const FREE_B: u8 = 1;
pub const FREE_C: u8 = 2;
/// A test jumps when it holds; without this, when it does not.
pub const WHEN: u8 = 4;
/// `Length` applies to text too.
pub const OF_TEXT: u8 = 4;

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Instruction {
    pub op: Opcode,
    pub flags: u8,
    pub x: u16,
    pub a: i32,
    pub b: i32,
    pub c: i32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub union Word {
    pub instruction: Instruction,
    pub operands: [i32; 4],
    pub constant: Raw,
}

pub const WORD: i32 = size_of::<Word>() as i32;
/// A call's operands start this many `i32`s after the instruction does.
pub const CALL_OPERANDS: usize = 6;
/// Each frame starts with two words that say how to return from it.
pub const FRAME_HEADER: i32 = 2 * WORD;

pub const fn call_words(operands: usize) -> usize {
    (CALL_OPERANDS + operands).div_ceil(4)
}

/// What an instruction means, for when it cannot take its fast path. Positions count words.
#[derive(Clone, Debug)]
pub struct Site {
    pub op: Op,
    pub args: SmallVec<[i32; 4]>,
    /// Registers to release after it has succeeded.
    pub frees: SmallVec<[i32; 4]>,
    pub result: Option<i32>,
    pub error: u32,
    pub span: Span,
}

/// A function's code as sessions share it. Each runs its own copy, with its constants and caches filled in.
#[derive(Default)]
pub struct Bytecode {
    pub constants: Vec<Constant>,
    /// Room for the constants, then the code.
    pub words: Vec<Word>,
    pub sites: Vec<Site>,
    /// For each word of an instruction that has a site, its number.
    pub site_at: Vec<u32>,
    /// Where each block of the MIR starts.
    pub blocks: Vec<u32>,
    /// Where each instruction starts.
    pub instructions: Vec<u32>,
    pub loop_ends: Vec<LoopEnd>,
    pub frame_size: usize,
}

/// An instruction that ends a pass of a loop.
pub struct LoopEnd {
    pub at: u32,
    pub number: usize,
    /// How often the sessions that are gone have run it, as far as they counted.
    pub passes: AtomicI32,
}

/// A program's bytecode, which sessions share. A function is compiled when it is first called.
pub struct BytecodeModule {
    pub(crate) mir: Arc<MirModule>,
    functions: Vec<OnceLock<Box<Bytecode>>>,
    /// By function, from the sessions that are gone.
    pub(crate) heat: Vec<AtomicI32>,
    /// Names that are a computed member of some box, so that reading one may be a call.
    pub(crate) properties: HashSet<Symbol>,
    /// Whether the way into a loop needs a safepoint, as the end of each pass has.
    pub(crate) checks_loop_entries: bool,
    /// Stacks of VMs that are gone, kept since mapping one costs more than a short run.
    pub(crate) idle_stacks: Mutex<Vec<Box<[MaybeUninit<Raw>]>>>,
    /// Only under a profiler.
    pub(crate) traced_run: OnceLock<TracedRun>,
}

impl BytecodeModule {
    pub fn new(mir: Arc<MirModule>) -> Self {
        let properties = mir.runtime().type_space().iter().map(|declaration| &declaration.properties);
        let properties = nyash_model::Members::union(properties).map(|property| property.name).collect();
        Self {
            functions: mir.ids().map(|_| OnceLock::new()).collect(),
            heat: mir.ids().map(|_| AtomicI32::new(0)).collect(),
            properties,
            checks_loop_entries: mir.runtime().finalisers_may_exit(),
            mir,
            idle_stacks: Mutex::default(),
            traced_run: OnceLock::new(),
        }
    }

    pub fn mir(&self) -> &Arc<MirModule> {
        &self.mir
    }

    pub(crate) fn function(&self, id: FunctionId) -> &Bytecode {
        self.functions[id.0 as usize]
            .get_or_init(|| Box::new(crate::compile::compile(self, self.mir.function(id), None)))
    }
}
