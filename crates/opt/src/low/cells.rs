//! Lowers what touches cells: counts, allocation and slots.

use std::mem::offset_of;

use nyash_infer::{Case, Type};
use nyash_kernel::layout::{self, Header, VALUE_SIZE};
use nyash_kernel::{ClassId, ClassKind, Tag, TagSet};
use nyash_mir::Op;
use nyash_mir::graph::{Inst, ValueId};
use nyash_native::{Helper, Symbol};

use super::emit::{Label, Merge, Unpacked};
use super::lower::{Lowering, Step};
use super::{Comparison, IntOp, Low, Machine, Region};
use crate::typed::{Kind, Typed};

const COUNT: usize = offset_of!(Header, count);
/// The class, the number of slots and the flags. A free cell has the next one here.
pub(super) const CLASS: usize = offset_of!(Header, class);

/// If a slot is read and then at once written, the reader can take over the slot's count. Gives how many of the instructions that
/// follow the read stand before that store. They are constants, so nothing runs while the two share one count.
pub(super) fn store_over<'a>(read: &Step, following: impl Iterator<Item = &'a Inst<Typed>>) -> Option<usize> {
    let Kind::Get { slot, only: None, .. } = read.inst.op.kind else { return None };
    let (at, store) =
        following.enumerate().find(|(_, inst)| !matches!(inst.op.kind, Kind::Mir(Op::Const(_))))?;
    let is_over = matches!(store.op.kind, Kind::Set { slot: written, .. } if written == slot)
        && store.args[..store.args.len() - 1] == read.inst.args[..];
    (is_over && read.owns_result).then_some(at)
}

impl Lowering<'_> {
    /// Runs `work` on the value's cell, if it has one. It may go to the label, where both paths meet.
    fn with_cell(&mut self, value: Unpacked, work: impl FnOnce(&mut Self, ValueId, &mut Label)) -> Unpacked {
        if value.tags.meets(TagSet::COUNTED) {
            let mut done = Label::cold_if(self.out.is_cold());
            let cell = self.out.expect(value, TagSet::COUNTED, &mut done).payload;
            work(self, cell, &mut done);
            self.out.jump(&mut done);
            self.out.resume(done);
        }
        value
    }

    fn add_to_count(&mut self, cell: ValueId, change: i64) -> ValueId {
        let count = self.out.load(cell, COUNT, Region::Count);
        let count = self.out.int_op(IntOp::Add, count, change);
        self.out.store(cell, COUNT, count, Region::Count);
        count
    }

    pub(super) fn retain(&mut self, value: Unpacked) -> Unpacked {
        self.with_cell(value, |this, cell, _| _ = this.add_to_count(cell, 1))
    }

    pub(super) fn release(&mut self, value: Unpacked, ty: Type) -> Unpacked {
        if self.is_lasting(ty) {
            return value;
        }
        if self.out.is_cold() && value.tags.meets(TagSet::COUNTED) {
            self.out.push(Low::CallHelper(Helper::Release), &[value.tag, value.payload], None);
            return value;
        }
        // Only the kernel poisons.
        let leaf = self.leaf_class(ty).filter(|_| !self.checks_proofs());
        self.with_cell(value, |this, cell, done| {
            let (mut last, mut other) = (Label::cold_if(leaf.is_none()), Label::COLD);
            let count = this.add_to_count(cell, -1);
            let is_last = this.out.compare_to(Comparison::Equal, count, 0);
            this.out.branch(is_last, &mut last, done);
            this.out.resume(last);
            if let Some((class, slots)) = leaf {
                let word = this.out.load(cell, CLASS, Region::Class);
                let has_no_flags = this.out.compare_to(
                    Comparison::Equal,
                    word,
                    layout::header_word(class.0, slots, 0) as i64,
                );
                this.out.guard(has_no_flags, true, &mut other);
                let session = this.out.address(Symbol::Session);
                let list = layout::free_list(layout::slot_offset(slots.into()));
                let next = this.out.load(session, list, Region::Allocator);
                this.out.store(cell, CLASS, next, Region::Allocator);
                this.out.store(session, list, cell, Region::Allocator);
                this.out.jump(done);
                this.out.resume(other);
            }
            this.out.push(Low::CallHelper(Helper::Destroy), &[cell], None);
        })
    }

    /// Whether the only cell of a type is the end of an iterator, whose count is [`layout::LASTING`].
    pub(super) fn is_lasting(&mut self, ty: Type) -> bool {
        let runtime = self.solver.runtime();
        let end = runtime.program().iterators.map(|iterators| runtime.variant_class(iterators.end));
        end.is_some() && self.only_class(ty) == end
    }

    /// That of all the cells of a type.
    fn only_class(&mut self, ty: Type) -> Option<ClassId> {
        let boxes = self.solver.types.with_tags(ty, TagSet::BOXES);
        let [Case { class, .. }] = self.solver.types.cases(boxes)[..] else { return None };
        (!ty.is_foreign() && !ty.has(Tag::Text)).then_some(class)
    }

    fn fields_of(&self, class: ClassId) -> Option<u32> {
        let runtime = self.solver.runtime();
        Some(runtime.program()[runtime.declared_box(class)?].fields.len() as u32)
    }

    /// The class and number of slots of a type's cells, if they are all alike and hold no cells, so can be freed inline.
    fn leaf_class(&mut self, ty: Type) -> Option<(ClassId, u16)> {
        let class = self.only_class(ty)?;
        let runtime = self.solver.runtime();
        let slots = match &runtime.class(class).kind {
            ClassKind::Declared(declared) => {
                Some(&runtime.program()[declared.id]).filter(|d| d.finaliser.is_none())?.fields.len() as u32
            }
            ClassKind::Variant(id) => runtime.program()[*id].parts,
            _ => return None,
        };
        let is_pooled = layout::slot_offset(slots) <= layout::MAX_POOLED;
        (is_pooled && (0..slots).all(|slot| !self.solver.read(ty, slot).is_counted()))
            .then_some((class, slots as u16))
    }

    pub(super) fn owns_last_slot(&mut self, holder: Unpacked, ty: Type, slow: &mut Label) -> Unpacked {
        let cell = self.out.expect_payload(holder, Tag::Record, slow);
        let (base, slots) = if let Some(slots) = self.only_class(ty).and_then(|class| self.fields_of(class)) {
            (cell, slots)
        } else {
            let word = self.out.load(cell, CLASS, Region::Class);
            let slots = self.out.int_op(IntOp::ShiftRight, word, u32::BITS.into());
            let slots = self.out.int_op(IntOp::And, slots, u16::MAX.into());
            let length = self.out.int_op(IntOp::Multiply, slots, VALUE_SIZE as i64);
            (self.out.op(Low::Int(IntOp::Add), &[cell, length], Machine::I64), 0)
        };
        let last =
            self.out.load_value(base, layout::slot_offset(slots) - VALUE_SIZE, TagSet::ALL, Region::Slot);
        let held = self.out.expect_payload(last, Tag::Record, slow);
        let word = self.out.load(held, CLASS, Region::Class);
        let weakly = self.out.int_op(IntOp::And, word, layout::header_word(0, 0, layout::WEAKLY_HELD) as i64);
        let count = self.out.load(held, COUNT, Region::Count);
        let holders = self.out.op(Low::Int(IntOp::Or), &[count, weakly], Machine::I64);
        let is_sole = self.out.compare_to(Comparison::Equal, holders, 1);
        self.outcome_of(|this, yes, no| this.out.branch(is_sole, yes, no))
    }

    pub(super) fn allocate(&mut self, size: usize, class: ClassId, slots: usize, flags: u16) -> ValueId {
        let (mut empty, mut merge) = (Label::COLD, Merge::default());
        let session = self.out.address(Symbol::Session);
        if size <= layout::MAX_POOLED && !self.out.is_cold() {
            let cell = self.out.load(session, layout::free_list(size), Region::Allocator);
            let is_empty = self.out.compare_to(Comparison::Equal, cell, 0);
            self.out.guard(is_empty, false, &mut empty);
            let next = self.out.load(cell, CLASS, Region::Allocator);
            self.out.store(session, layout::free_list(size), next, Region::Allocator);
            self.out.give_known(&mut merge, Tag::Integer, cell);
            self.out.resume(empty);
        }
        let args = [self.out.int(size as i64)];
        let cell = self.out.op(Low::CallHelper(Helper::Allocate), &args, Machine::I64);
        self.out.give_known(&mut merge, Tag::Integer, cell);
        let cell = self.out.finish(merge).payload;
        let word = layout::header_word(class.0, slots as u16, flags) as i64;
        self.fill(cell, &[(COUNT, 1, Region::Count), (CLASS, word, Region::Class)]);
        cell
    }

    pub(super) fn fill(&mut self, cell: ValueId, words: &[(usize, i64, Region)]) {
        for &(offset, word, region) in words {
            let word = self.out.int(word);
            self.out.store(cell, offset, word, region);
        }
    }

    pub(super) fn make(&mut self, tag: Tag, class: ClassId, flags: u16, slots: &[Unpacked]) -> Unpacked {
        let cell = self.allocate(layout::slot_offset(slots.len() as u32), class, slots.len(), flags);
        for (slot, &value) in (0..).zip(slots) {
            self.out.store_value(cell, layout::slot_offset(slot), value, TagSet::ALL, Region::Slot);
        }
        self.out.known(tag, cell)
    }

    fn slot_place(&mut self, holder: Option<&Unpacked>, slot: u32) -> (ValueId, usize) {
        match holder {
            Some(holder) => (holder.payload, layout::slot_offset(slot)),
            None => (self.out.address(Symbol::Globals), slot as usize * VALUE_SIZE),
        }
    }

    pub(super) fn get(&mut self, step: &Step, slot: u32) -> Unpacked {
        let (address, offset) = self.slot_place(step.args.first(), slot);
        let value = self.load_held(address, offset, step.ty, Region::Slot);
        if step.owns_result { self.retain(value) } else { value }
    }

    pub(super) fn set(&mut self, args: &[Unpacked], slot: u32, held: Type) -> Unpacked {
        let (address, offset) = self.slot_place(args[..args.len() - 1].first(), slot);
        self.replace(address, offset, args[args.len() - 1], held)
    }

    /// The store of [`store_over`].
    pub(super) fn refill(&mut self, step: &Step) {
        let (Kind::Set { slot, held }, [holder @ .., value]) = (step.inst.op.kind, &step.args[..]) else {
            unreachable!("it is a store")
        };
        let (address, offset) = self.slot_place(holder.first(), slot);
        self.out.store_value(address, offset, *value, self.solver.types.tags(held), Region::Slot);
    }

    /// Stores a value in a slot that holds a `held`, and then releases that.
    pub(super) fn replace(
        &mut self,
        address: ValueId,
        offset: usize,
        value: Unpacked,
        held: Type,
    ) -> Unpacked {
        let old = self.load_held(address, offset, held, Region::Slot);
        self.out.store_value(address, offset, value, old.tags, Region::Slot);
        self.release(old, held);
        self.out.null()
    }
}
