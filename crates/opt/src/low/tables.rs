//! Lowers the search for a key in a table, and the access to its entries.

use std::mem::offset_of;

use nyash_infer::Type;
use nyash_kernel::layout::{TABLE_ENTRIES, TABLE_USED, TableEntry};
use nyash_kernel::{Tag, TagSet};
use nyash_mir::graph::ValueId;
use nyash_native::{Helper, Symbol};

use super::emit::{Label, Merge, Unpacked};
use super::lower::{Lowering, Step};
use super::{Comparison, IntOp, Low, Machine, Region};

const VALUE: usize = offset_of!(TableEntry, value);

impl Lowering<'_> {
    /// A literal key is first looked for where it was last time, since maps that serve as records have one order of keys.
    pub(super) fn find(&mut self, step: &Step) -> Unpacked {
        let (table, key) = (step.args[0], step.args[1]);
        let mut merge = Merge::default();
        let is_literal = key.tags == TagSet::of(Tag::Text) && self.literal(key.payload).is_some();
        let last_position = is_literal.then(|| self.new_cache());
        if let Some(last_position) = last_position {
            let mut missed = Label::COLD;
            let guess = self.out.load(last_position, 0, Region::Table);
            let used = self.out.load(table.payload, TABLE_USED, Region::Table);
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
        let args =
            [self.out.address(Symbol::Session), table.payload, key.tag, self.out.payload(key, Machine::I64)];
        let position = self.out.op(Low::CallHelper(Helper::Find), &args, Machine::I64);
        if let Some(last_position) = last_position {
            self.out.store(last_position, 0, position, Region::Table);
        }
        self.out.give_known(&mut merge, Tag::Integer, position);
        self.out.finish(merge)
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
        let value = self.load_held(entry, VALUE, step.ty, Region::Element);
        if step.owns_result { self.retain(value) } else { value }
    }

    pub(super) fn set_entry(&mut self, args: &[Unpacked], held: Type) -> Unpacked {
        let entry = self.entry_address(args[0], args[1].payload);
        self.replace(entry, VALUE, args[2], held, Region::Element)
    }
}
