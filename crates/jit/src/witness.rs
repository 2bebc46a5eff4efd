//! What the JIT tells a profiler, and the few stores that its code makes for one.
//!
//! Each entry links an [`Activity`] that lies in its own frame. Before code calls a helper or a provider, it notes its frame pointer
//! and its place there. From that, or from the registers if it is the code itself that is interrupted, frame pointers lead up to the
//! entry. Without a profiler, none of this is emitted.

use std::mem::offset_of;
use std::ops::Range;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{
    self, InstBuilder, MemFlagsData, SourceLoc, StackSlot, StackSlotData, StackSlotKind, Value, ValueDef,
    types,
};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{CodegenResult, CompiledCode, Context};
use nyash_kernel::{Activity, Doing, layout};
use nyash_mir::graph::Inst;
use nyash_native::{Helper, SiteKey, Symbol};
use nyash_opt::low::{self, Constant, Low};
use nyash_opt::{Place, PlaceId};

/// It numbers the places of all functions, from 1. An activity's `at` is such a number.
pub trait Witness: Send + Sync {
    /// Gives the number of the first. The others follow it.
    fn add_places(&self, places: &[Place]) -> u32;

    /// Gives a number to what a helper or a provider does for that place.
    fn add_call(&self, place: u32, site: SiteKey) -> u32;

    /// The same for the release of a value.
    fn add_release(&self, place: u32) -> u32;

    /// A function that has not run yet. `places` has the offset of each stretch of it in order, with its place.
    fn add_code(&self, addresses: Range<usize>, places: Vec<(u32, u32)>);

    /// Runs work of the compiler on a thread that has no session.
    fn in_background(&self, work: &mut dyn FnMut());
}

/// For the translation of one function.
pub(crate) struct Notes<'a> {
    witness: &'a dyn Witness,
    /// An entry that only calls has no places, and then this is 0.
    first: u32,
    current: u32,
    /// Only an entry has one.
    activity: Option<StackSlot>,
}

impl<'a> Notes<'a> {
    pub fn new(witness: &'a dyn Witness, function: &low::Function) -> Self {
        let first = if function.places.is_empty() { 0 } else { witness.add_places(&function.places) };
        Self { witness, first, current: first, activity: None }
    }

    /// At the start of an entry, once it has its session.
    pub fn enter(&mut self, cursor: &mut FuncCursor) {
        let size = size_of::<Activity>() as u32;
        let slot =
            cursor.func.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, size, 3));
        let (activity, outer) = (cursor.ins().stack_addr(types::I64, slot, 0), innermost(cursor));
        let [doing, zero] = [Doing::Native as i64, 0].map(|word| cursor.ins().iconst(types::I64, word));
        store(cursor, outer, activity, offset_of!(Activity, outer));
        store(cursor, doing, activity, offset_of!(Activity, doing));
        for field in [offset_of!(Activity, frame), offset_of!(Activity, at), offset_of!(Activity, callee)] {
            store(cursor, zero, activity, field);
        }
        link(cursor, activity);
        // In code that calls nothing, Cranelift would otherwise take these stores for dead.
        cursor.ins().atomic_load(types::I64, MemFlagsData::trusted(), activity);
        self.activity = Some(slot);
    }

    /// Before any function returns.
    pub fn leave(&self, cursor: &mut FuncCursor) {
        if let Some(slot) = self.activity {
            let place = cursor.ins().stack_addr(types::I64, slot, offset_of!(Activity, outer) as i32);
            let outer = cursor.ins().load(types::I64, MemFlagsData::trusted(), place, 0);
            link(cursor, outer);
        }
    }

    /// Before an instruction is translated.
    pub fn before(&mut self, cursor: &mut FuncCursor, function: &low::Function, inst: &Inst<Low>) {
        if PlaceId::of(inst) != PlaceId::WHOLE {
            self.current = self.first + PlaceId::of(inst).0;
        }
        cursor.set_srcloc(SourceLoc::new(self.current));
        if matches!(inst.op, Low::CallHelper(_) | Low::CallUnboxed { .. }) {
            let at = match inst.args.first().and_then(|&first| function.graph[first].constant) {
                Some(Constant::Address(Symbol::Site(site) | Symbol::Unboxed(site))) => {
                    self.witness.add_call(self.current, site)
                }
                _ if matches!(inst.op, Low::CallHelper(Helper::Destroy | Helper::Release)) => {
                    self.witness.add_release(self.current)
                }
                _ => self.current,
            };
            let (activity, frame) = (innermost(cursor), cursor.ins().get_frame_pointer(types::I64));
            let at = cursor.ins().iconst(types::I64, i64::from(at));
            store(cursor, frame, activity, offset_of!(Activity, frame));
            store(cursor, at, activity, offset_of!(Activity, at));
        }
    }

    /// Does just what [`Context::compile`] does, and gives the places for [`Witness::add_code`] too.
    pub fn compile(
        &self,
        context: &mut Context,
        isa: &dyn TargetIsa,
    ) -> CodegenResult<(CompiledCode, Vec<(u32, u32)>)> {
        let operands = places_of_operands(&context.func);
        context.optimize(isa, &mut Default::default())?;
        restore_places(&mut context.func, operands);
        let (function, (mut registers, mut control)) = (&context.func, Default::default());
        let code = isa.compile_function(function, &context.domtree, &mut registers, false, &mut control)?;
        let code = code.apply_params(&function.params);
        // What still has no place counts with the code before it.
        let known = code.buffer.get_srclocs_sorted().iter().filter(|stretch| !stretch.loc.is_default());
        let places =
            [(0, self.first)].into_iter().chain(known.map(|stretch| (stretch.start, stretch.loc.bits())));
        let places = places.collect();
        Ok((code, places))
    }
}

/// Each instruction, with the places that made its operands.
fn places_of_operands(function: &ir::Function) -> Vec<(ir::Inst, Vec<SourceLoc>)> {
    let place =
        |value| function.dfg.value_def(value).inst().map(|inst| function.srcloc(inst)).unwrap_or_default();
    let insts = function.layout.blocks().flat_map(|block| function.layout.block_insts(block));
    insts.map(|inst| (inst, function.dfg.inst_values(inst).map(place).collect())).collect()
}

/// What Cranelift's optimiser puts in an instruction's stead has no place, so a function that only computes would lose its time to its
/// caller. But the users of the old result, even those that were replaced too, now lead to the new instructions.
fn restore_places(function: &mut ir::Function, operands: Vec<(ir::Inst, Vec<SourceLoc>)>) {
    let (mut pending, mut seen) = (Vec::new(), vec![false; function.dfg.num_values()]);
    for (user, places) in operands {
        let values: Vec<_> = function.dfg.inst_values(user).collect();
        let is_unchanged = values.len() == places.len();
        for (value, place) in values.into_iter().zip(places) {
            let place = if is_unchanged && !place.is_default() { place } else { function.srcloc(user) };
            pending.push(value);
            while let Some(value) = pending.pop() {
                match function.dfg.value_def(value) {
                    _ if std::mem::replace(&mut seen[value.as_u32() as usize], true) => {}
                    ValueDef::Result(inst, _) if function.srcloc(inst).is_default() => {
                        function.set_srcloc(inst, place);
                        pending.extend(function.dfg.inst_values(inst));
                    }
                    ValueDef::Union(one, other) => pending.extend([one, other]),
                    ValueDef::Result(..) | ValueDef::Param(..) => {}
                }
            }
        }
    }
}

fn innermost(cursor: &mut FuncCursor) -> Value {
    let session = cursor.ins().get_pinned_reg(types::I64);
    cursor.ins().load(types::I64, MemFlagsData::trusted(), session, layout::ACTIVITY as i32)
}

fn link(cursor: &mut FuncCursor, activity: Value) {
    let session = cursor.ins().get_pinned_reg(types::I64);
    store(cursor, activity, session, layout::ACTIVITY);
}

fn store(cursor: &mut FuncCursor, value: Value, base: Value, offset: usize) {
    cursor.ins().store(MemFlagsData::trusted(), value, base, offset as i32);
}
