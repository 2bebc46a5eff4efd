//! Lowers the making of a map, the search for a key in a table, and the access to its entries.

use std::mem::offset_of;

use nyash_infer::Type;
use nyash_kernel::layout::{INLINE_ENTRIES, TABLE_ENTRIES, TABLE_HOLES, TABLE_USED, TEXT_HASH, TableEntry};
use nyash_kernel::{ClassId, Tag, TagSet};
use nyash_mir::Op;
use nyash_mir::graph::ValueId;
use nyash_native::{Helper, Symbol};

use super::emit::{Label, Merge, Unpacked};
use super::lower::{Lowering, Step};
use super::{Comparison, IntOp, Low, Machine, Region};
use crate::typed::{Kind, View};

const VALUE: usize = offset_of!(TableEntry, value);

impl Lowering<'_> {
    pub(super) fn make_map(&mut self, class: ClassId, pairs: &[Unpacked], later_keys: usize) -> Unpacked {
        let (pairs, _) = pairs.as_chunks::<2>();
        let count = self.out.int(pairs.len() as i64);
        let args = [self.out.int(class.0.into()), self.out.int((pairs.len() + later_keys) as i64)];
        let cell = self.out.op(Low::CallHelper(Helper::NewMap), &args, Machine::I64);
        self.out.store_bytes(cell, TABLE_USED, 4, count, Region::Table);
        for (position, &[key, value]) in pairs.iter().enumerate() {
            const { assert!(offset_of!(TableEntry, hash) == 0 && offset_of!(TableEntry, tag) == 4) };
            let entry = INLINE_ENTRIES + position * size_of::<TableEntry>();
            let hash = self.out.load_bytes(key.payload, TEXT_HASH, 4, Region::Text);
            let hash_and_tag = self.out.int_op(IntOp::Or, hash, (Tag::Text as i64) << 32);
            self.retain(key);
            self.out.store(cell, entry, hash_and_tag, Region::Table);
            self.out.store(cell, entry + offset_of!(TableEntry, bits), key.payload, Region::Table);
            self.out.store_value(cell, entry + VALUE, value, TagSet::ALL, Region::Slot);
        }
        self.out.known(Tag::Native, cell)
    }

    /// A literal key is first looked for where it was last time, since maps that serve as records have one order of keys.
    pub(super) fn find(&mut self, step: &Step) -> Unpacked {
        let (table, key) = (step.args[0], step.args[1]);
        let mut merge = Merge::default();
        let is_literal = key.tags == TagSet::of(Tag::Text) && self.literal(key.payload).is_some();
        let last_position = is_literal.then(|| self.new_cache());
        if let Some(last_position) = last_position {
            let mut missed = Label::COLD;
            let guess = self.out.load(last_position, 0, Region::Table);
            let used = self.out.load_bytes(table.payload, TABLE_USED, 4, Region::Table);
            let is_inside = self.out.compare(Comparison::Below, guess, used);
            self.out.guard(is_inside, true, &mut missed);
            let entry = self.entry_address(table, guess);
            let parts =
                [(offset_of!(TableEntry, bits), 8, key.payload), (offset_of!(TableEntry, tag), 4, key.tag)];
            for (offset, bytes, wanted) in parts {
                let found = self.out.load_bytes(entry, offset, bytes, Region::Table);
                let is_same = self.out.compare(Comparison::Equal, found, wanted);
                self.out.guard(is_same, true, &mut missed);
            }
            self.out.give_known(&mut merge, Tag::Integer, guess);
            self.out.resume(missed);
        }
        let bits = self.out.payload(key, Machine::I64);
        // A key that may be null, since it was read from a list, seldom is.
        let usual = match key.tags.without(TagSet::of(Tag::Null)).only() {
            Some(Tag::Text) => Some((Tag::Text, Helper::FindText)),
            Some(Tag::Integer) => Some((Tag::Integer, Helper::FindInteger)),
            _ => None,
        };
        if let Some((tag, helper)) = usual {
            let mut other = Label::COLD;
            self.out.expect(key, TagSet::of(tag), &mut other);
            let position = self.out.op(Low::CallHelper(helper), &[table.payload, bits], Machine::I64);
            if let Some(last_position) = last_position {
                self.out.store(last_position, 0, position, Region::Table);
            }
            self.out.give_known(&mut merge, Tag::Integer, position);
            self.out.resume(other);
        }
        let position =
            self.out.op(Low::CallHelper(Helper::Find), &[table.payload, key.tag, bits], Machine::I64);
        self.out.give_known(&mut merge, Tag::Integer, position);
        self.out.finish(merge)
    }

    pub(super) fn has_key_at(
        &mut self,
        record: Unpacked,
        key: Unpacked,
        position: usize,
        yes: &mut Label,
        no: &mut Label,
    ) {
        if position > 0 {
            let used = self.out.load_bytes(record.payload, TABLE_USED, 4, Region::Table);
            let is_short = self.out.compare_to(Comparison::Below, used, position as i64 + 1);
            self.out.guard(is_short, false, no);
        }
        let offset = INLINE_ENTRIES + position * size_of::<TableEntry>() + offset_of!(TableEntry, bits);
        let found = self.out.load(record.payload, offset, Region::Table);
        let is_it = self.out.compare(Comparison::Equal, found, key.payload);
        self.out.branch(is_it, yes, no);
    }

    /// An instruction that makes or reads a list for which a table may stand. Only one without holes does.
    pub(super) fn through_view(&mut self, step: &Step, view: View) -> Unpacked {
        let is_of_any_sequence = matches!(step.inst.op.kind, Kind::Mir(_));
        let (mut other, mut merge) = (Label::cold_if(!is_of_any_sequence), Merge::default());
        let (mut first, tables) = (step.args[0], TagSet::of(Tag::Native));
        let table = self.out.expect(first, tables, &mut other);
        let value = match step.inst.op.kind {
            Kind::Length | Kind::Mir(Op::SequenceLength) => {
                first.tags = first.tags.without(tables);
                let length = self.out.load_bytes(table.payload, TABLE_USED, 4, Region::Table);
                self.out.known(Tag::Integer, length)
            }
            Kind::Element | Kind::Mir(Op::SequenceItem) => {
                first.tags = first.tags.without(tables);
                self.element_by(step, |this, position| this.part_of_entry(table, position, view, step.ty))
            }
            _ => {
                let holes = self.out.load_bytes(table.payload, TABLE_HOLES, 4, Region::Table);
                let is_dense = self.out.compare_to(Comparison::Equal, holes, 0);
                self.out.guard(is_dense, true, &mut other);
                self.retain(table)
            }
        };
        self.out.give(&mut merge, value);
        if self.out.resume(other) {
            let first = self.out.narrow(step.args[0], first.tags);
            let value = self.outcome(&step.with_first(first), false);
            self.out.give(&mut merge, value);
        }
        self.out.finish(merge)
    }

    fn part_of_entry(&mut self, table: Unpacked, position: ValueId, view: View, ty: Type) -> Unpacked {
        self.claim_not("read past the end", |this| {
            let length = this.table_length(table);
            this.out.compare(Comparison::LessOrEqual, length, position)
        });
        let entry = self.entry_address(table, position);
        if view == View::Values {
            return self.load_held(entry, VALUE, ty, Region::Slot);
        }
        let tags = if self.checks_proofs() { TagSet::ALL } else { self.solver.types.tags(ty) };
        let key = self.out.unpack(tags, |out, machine, is_tag| match is_tag {
            true => out.load_bytes(entry, offset_of!(TableEntry, tag), 4, Region::Table),
            false => out.load_as(machine, entry, offset_of!(TableEntry, bits), 8, Region::Table),
        });
        self.claim("the key", key, ty)
    }

    pub(super) fn table_length(&mut self, table: Unpacked) -> ValueId {
        let counts = [TABLE_USED, TABLE_HOLES]
            .map(|offset| self.out.load_bytes(table.payload, offset, 4, Region::Table));
        self.out.op(Low::Int(IntOp::Subtract), &counts, Machine::I64)
    }

    /// The address of a word for the code to remember something in.
    fn new_cache(&mut self) -> ValueId {
        self.numbering.caches += 1;
        self.out.address(Symbol::Cache(self.numbering.caches))
    }

    fn entry_address(&mut self, table: Unpacked, position: ValueId) -> ValueId {
        let entries = self.out.load(table.payload, TABLE_ENTRIES, Region::Table);
        let offset = self.out.int_op(IntOp::Multiply, position, size_of::<TableEntry>() as i64);
        self.out.op(Low::Int(IntOp::Add), &[entries, offset], Machine::I64)
    }

    pub(super) fn entry(&mut self, step: &Step) -> Unpacked {
        let entry = self.entry_address(step.args[0], step.args[1].payload);
        let value = self.load_held(entry, VALUE, step.ty, Region::Slot);
        if step.owns_result { self.retain(value) } else { value }
    }

    pub(super) fn set_entry(&mut self, args: &[Unpacked], held: Type) -> Unpacked {
        let entry = self.entry_address(args[0], args[1].payload);
        self.replace(entry, VALUE, args[2], held)
    }
}
