//! Lowers the making of a list and the access to its elements, whose marks and payloads lie in two rows. Only the rows that an
//! element's type leaves open are touched.

use std::mem::offset_of;

use nyash_infer::{ITEMS, Type};
use nyash_kernel::layout::{self, ELEMENT_SIZE, INLINE_ITEMS, ListCell, TRUE_MARK};
use nyash_kernel::{ClassId, Tag, TagSet};
use nyash_mir::graph::ValueId;
use nyash_native::{Helper, Symbol};

use super::emit::{Label, Merge, Unpacked, payload_of};
use super::lower::{Lowering, Step};
use super::{Comparison, IntOp, Low, Machine, Region};

const LENGTH: usize = offset_of!(ListCell, len);
const CAPACITY: usize = offset_of!(ListCell, capacity);
const PAYLOADS: usize = offset_of!(ListCell, items.payloads);
const MARKS: usize = offset_of!(ListCell, items.marks);
const PAYLOAD_SIZE: usize = size_of::<u64>();
const TRUE_BIT: i64 = TRUE_MARK.ilog2() as i64;

/// The address of an element's payload and of its mark, each with an offset. Whichever is not used is dropped later.
#[derive(Clone, Copy)]
struct Place {
    payload: (ValueId, usize),
    mark: (ValueId, usize),
}

/// The machine type of what values with such tags have in the row of payloads.
fn stored_payload(tags: TagSet) -> Option<Machine> {
    payload_of(tags.without(TagSet::of(Tag::Bool))).and(payload_of(tags))
}

impl Lowering<'_> {
    pub(super) fn make_list(&mut self, elements: &[Unpacked]) -> Unpacked {
        let room = layout::inline_items(elements.len());
        let size = (INLINE_ITEMS + room * ELEMENT_SIZE).next_multiple_of(layout::GRAIN);
        let cell = self.allocate(size, ClassId::LIST, room, 0);
        let marks = INLINE_ITEMS + room * PAYLOAD_SIZE;
        for (field, row) in [(PAYLOADS, INLINE_ITEMS), (MARKS, marks)] {
            let row = self.out.int_op(IntOp::Add, cell, row as i64);
            self.out.store(cell, field, row, Region::ListStorage);
        }
        let sizes = [
            (LENGTH, elements.len() as i64, Region::ListLength),
            (CAPACITY, room as i64, Region::ListStorage),
        ];
        self.fill(cell, &sizes);
        for (index, &element) in elements.iter().enumerate() {
            let place =
                Place { payload: (cell, INLINE_ITEMS + index * PAYLOAD_SIZE), mark: (cell, marks + index) };
            self.store_at(place, element, TagSet::ALL);
        }
        self.out.known(Tag::List, cell)
    }

    pub(super) fn list_length(&mut self, list: Unpacked) -> Unpacked {
        let length = self.out.load(list.payload, LENGTH, Region::ListLength);
        self.out.known(Tag::Integer, length)
    }

    fn place(&mut self, list: Unpacked, position: ValueId) -> Place {
        let offset = self.out.int_op(IntOp::ShiftLeft, position, PAYLOAD_SIZE.ilog2().into());
        let [payload, mark] = [(PAYLOADS, offset), (MARKS, position)].map(|(field, offset)| {
            let row = self.out.load(list.payload, field, Region::ListStorage);
            (self.out.op(Low::Int(IntOp::Add), &[row, offset], Machine::I64), 0)
        });
        Place { payload, mark }
    }

    /// Reads an element of a list that holds `held`s.
    pub(super) fn load_element(&mut self, list: Unpacked, position: ValueId, held: Type) -> Unpacked {
        let place = self.place(list, position);
        self.load_at(place, held)
    }

    fn load_at(&mut self, Place { payload, mark }: Place, held: Type) -> Unpacked {
        let tags = if self.checks_proofs() { TagSet::ALL } else { self.solver.types.tags(held) };
        let mark = self.out.load_bytes(mark.0, mark.1, 1, Region::Mark);
        let has_bools = tags.has(Tag::Bool);
        let tag = if has_bools { self.out.int_op(IntOp::And, mark, i64::from(TRUE_MARK) - 1) } else { mark };
        let truth = self.out.int_op(IntOp::ShiftRight, mark, TRUE_BIT);
        let load = |machine| self.out.load_as(machine, payload.0, payload.1, 8, Region::Element);
        let mut bits = stored_payload(tags).map_or(truth, load);
        if has_bools && bits != truth {
            let is_bool = self.out.compare_to(Comparison::Equal, tag, Tag::Bool as i64);
            bits = self.out.op(Low::Select, &[is_bool, truth, bits], Machine::I64);
        }
        let value = self.out.unpack(tags, |_, _, is_tag| if is_tag { tag } else { bits });
        if self.checks_proofs() { self.claim("what is stored there", value, held) } else { value }
    }

    /// Writes an element over one that is known to have one of `old`.
    fn store_at(&mut self, Place { payload, mark }: Place, value: Unpacked, old: TagSet) {
        let has_payload = stored_payload(value.tags).is_some();
        if value.tags.has(Tag::Bool) {
            let mut truth = self.out.payload(value, Machine::I64);
            if value.tags.only().is_none() {
                let is_bool = self.out.compare_to(Comparison::Equal, value.tag, Tag::Bool as i64);
                let zero = self.out.int(0);
                truth = self.out.op(Low::Select, &[is_bool, truth, zero], Machine::I64);
            }
            let truth = self.out.int_op(IntOp::ShiftLeft, truth, TRUE_BIT);
            let both = self.out.op(Low::Int(IntOp::Or), &[truth, value.tag], Machine::I64);
            self.out.store_bytes(mark.0, mark.1, 1, both, Region::Mark);
        } else if old.only().is_none() || old != value.tags {
            self.out.store_bytes(mark.0, mark.1, 1, value.tag, Region::Mark);
        }
        if has_payload {
            self.out.store(payload.0, payload.1, value.stored_payload(), Region::Element);
        }
    }

    pub(super) fn element(&mut self, step: &Step) -> Unpacked {
        let list = step.args[0];
        self.element_by(step, |this, position| {
            this.claim_not("read past the end", |this| {
                let length = this.list_length(list).payload;
                this.out.compare(Comparison::LessOrEqual, length, position)
            });
            let lists = this.solver.types.with_tags(step.inst.op.operands[0], TagSet::of(Tag::List));
            let held = this.solver.read(lists, ITEMS);
            this.load_element(list, position, held)
        })
    }

    /// `load` reads the element at a position that is inside.
    pub(super) fn element_by(
        &mut self,
        step: &Step,
        load: impl FnOnce(&mut Self, ValueId) -> Unpacked,
    ) -> Unpacked {
        let position = self.out.payload(step.args[1], Machine::I64);
        let (mut outside, mut merge) = (Label::COLD, Merge::default());
        if let Some(length) = step.args.get(2) {
            let is_inside = self.out.compare(Comparison::Below, position, length.payload);
            self.out.guard(is_inside, true, &mut outside);
        }
        let value = load(self, position);
        let value = self.claim_tag("the element", value, step.ty);
        let value = if step.owns_result { self.retain(value) } else { value };
        self.out.give(&mut merge, value);
        self.out.resume(outside);
        let null = self.out.null();
        self.out.give(&mut merge, null);
        self.out.finish(merge)
    }

    pub(super) fn pick(&mut self, args: &[Unpacked]) -> Unpacked {
        let [position, values @ .., last] = args else { unreachable!("there is a value to pick") };
        let (position, mut merge) = (self.out.payload(*position, Machine::I64), Merge::default());
        for (index, &value) in (0..).zip(values) {
            let (is_it, mut next) =
                (self.out.compare_to(Comparison::Equal, position, index), Label::cold_if(self.out.is_cold()));
            self.out.guard(is_it, true, &mut next);
            self.out.give(&mut merge, value);
            self.out.resume(next);
        }
        self.out.give(&mut merge, *last);
        self.out.finish(merge)
    }

    /// `list, position, value`. With `gives_up`, the value's count passes to the list.
    pub(super) fn set_element(
        &mut self,
        args: &[Unpacked],
        held: Type,
        gives_up: bool,
        slow: &mut Label,
    ) -> Unpacked {
        let position = self.out.expect_payload(args[1], Tag::Integer, slow);
        let length = self.list_length(args[0]).payload;
        let is_inside = self.out.compare(Comparison::Below, position, length);
        self.out.guard(is_inside, true, slow);
        let place = self.place(args[0], position);
        let value = if gives_up { args[2] } else { self.retain(args[2]) };
        let old = self.load_at(place, held);
        self.store_at(place, value, old.tags);
        self.release(old, held);
        self.out.null()
    }

    pub(super) fn push_element(
        &mut self,
        list: Unpacked,
        value: Unpacked,
        gives_up: bool,
        slow: &mut Label,
    ) -> Unpacked {
        let length = self.list_length(list).payload;
        let capacity = self.out.load(list.payload, CAPACITY, Region::ListStorage);
        let has_room = self.out.compare(Comparison::Below, length, capacity);
        self.out.guard(has_room, true, slow);
        let value = if gives_up { value } else { self.retain(value) };
        self.append_at(list, length, value)
    }

    pub(super) fn reserve(&mut self, step: &Step) -> Unpacked {
        let (list, count) = (step.args[0], step.args[1].payload);
        let (mut full, mut merge, nothing) = (Label::COLD, Merge::default(), self.out.null());
        let length = self.list_length(list).payload;
        let needed = self.out.op(Low::Int(IntOp::Add), &[length, count], Machine::I64);
        let capacity = self.out.load(list.payload, CAPACITY, Region::ListStorage);
        let has_room = self.out.compare(Comparison::LessOrEqual, needed, capacity);
        self.out.guard(has_room, true, &mut full);
        self.out.give(&mut merge, nothing);
        self.out.resume(full);
        let args = [self.out.address(Symbol::Place(step.inst.span)), list.payload, count];
        let tag = self.out.op(Low::CallHelper(Helper::Reserve), &args, Machine::I64);
        self.returned(step, tag, Machine::I64);
        self.out.give(&mut merge, nothing);
        self.out.finish(merge)
    }

    pub(super) fn append(&mut self, list: Unpacked, value: Unpacked) -> Unpacked {
        let length = self.list_length(list).payload;
        self.append_at(list, length, value)
    }

    fn append_at(&mut self, list: Unpacked, length: ValueId, value: Unpacked) -> Unpacked {
        let place = self.place(list, length);
        self.store_at(place, value, TagSet::ALL);
        let longer = self.out.int_op(IntOp::Add, length, 1);
        self.out.store(list.payload, LENGTH, longer, Region::ListLength);
        self.out.null()
    }

    pub(super) fn pop_element(&mut self, list: Unpacked, held: Type, slow: &mut Label) -> Unpacked {
        let (mut empty, mut merge) = (Label::COLD, Merge::default());
        let length = self.list_length(list).payload;
        // The method gives back a block that is mostly unused.
        let capacity = self.out.load(list.payload, CAPACITY, Region::ListStorage);
        let in_proportion = self.out.int_op(IntOp::Multiply, length, layout::MAX_SLACK as i64);
        let most = self.out.int_op(IntOp::Add, in_proportion, layout::ALWAYS_KEPT as i64);
        let is_kept = self.out.compare(Comparison::LessOrEqual, capacity, most);
        self.out.guard(is_kept, true, slow);
        let is_empty = self.out.compare_to(Comparison::Equal, length, 0);
        self.out.guard(is_empty, false, &mut empty);
        let shorter = self.out.int_op(IntOp::Add, length, -1);
        self.out.store(list.payload, LENGTH, shorter, Region::ListLength);
        let value = self.load_element(list, shorter, held);
        let value = self.out.narrow(value, TagSet::ALL);
        self.out.give(&mut merge, value);
        self.out.resume(empty);
        let null = self.out.null();
        self.out.give(&mut merge, null);
        self.out.finish(merge)
    }
}
