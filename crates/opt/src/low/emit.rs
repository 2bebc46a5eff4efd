//! Writes low IR. Where no path leads, everything is ignored, so lowering can be written as straight lines of guards.

use std::mem::offset_of;

use nyash_kernel::{Raw, Tag, TagSet, layout};
use nyash_mir::graph::{BlockId, Inst, Terminator, ValueId, Values};
use nyash_native::Symbol;

use super::{Comparison, Constant, IntOp, Low, LowGraph, LowValue, Machine, Region};
use crate::PlaceId;

/// A Nyash value as machine values. The tag is a constant if only one is possible. The payload of a float may be an
/// `F64` or its bits, and that of null means nothing.
#[derive(Clone, Copy, Debug)]
pub struct Unpacked {
    pub tags: TagSet,
    pub tag: ValueId,
    pub payload: ValueId,
    /// Where an integer or a float has come through a phi, the number as an `F64` too. A sum that starts as `0` and goes
    /// on with floats so stays in a float register.
    pub number: Option<ValueId>,
}

impl Unpacked {
    pub fn new(tags: TagSet, tag: ValueId, payload: ValueId) -> Self {
        Self { tags, tag, payload, number: None }
    }

    /// The payload, as whichever machine type is at hand.
    pub fn stored_payload(self) -> ValueId {
        self.number.filter(|_| self.tags == TagSet::of(Tag::Float)).unwrap_or(self.payload)
    }
}

fn mixes_numbers(tags: TagSet) -> bool {
    tags.without(TagSet::of(Tag::Null)) == TagSet::NUMBERS
}

/// A block that is made when something first goes there.
#[derive(Clone, Copy)]
pub struct Label {
    block: Option<BlockId>,
    cold: bool,
}

impl Label {
    pub const WARM: Self = Self { block: None, cold: false };
    pub const COLD: Self = Self { block: None, cold: true };

    pub fn of(block: BlockId) -> Self {
        Self { block: Some(block), cold: false }
    }

    pub fn cold_if(cold: bool) -> Self {
        Self { block: None, cold }
    }
}

/// The open ends of the paths that have computed a value.
#[derive(Default)]
pub struct Merge(Vec<(BlockId, Unpacked)>);

#[derive(Default)]
pub struct Emitter {
    pub graph: LowGraph,
    pub block: Option<BlockId>,
    /// How many instructions it has written.
    pub size: usize,
    /// The digests of the slots that the typed instruction at hand reads and writes.
    pub reads: u64,
    pub writes: u64,
    pub place: PlaceId,
}

/// The machine type of the payload of values with such tags, if they have one.
pub fn payload_of(tags: TagSet) -> Option<Machine> {
    match tags.without(TagSet::of(Tag::Null)) {
        TagSet::NONE => None,
        tags => Some(if tags == TagSet::of(Tag::Float) { Machine::F64 } else { Machine::I64 }),
    }
}

/// The machine values that carry values with such tags: the tag unless it is known, then the payload.
pub fn machines_of(tags: TagSet) -> impl Iterator<Item = Machine> {
    (tags.0.count_ones() > 1).then_some(Machine::I64).into_iter().chain(payload_of(tags))
}

impl Emitter {
    pub fn constant(&mut self, machine: Machine, constant: Constant) -> ValueId {
        self.graph.add_value(LowValue { machine, constant: Some(constant) })
    }

    pub fn int(&mut self, value: i64) -> ValueId {
        self.constant(Machine::I64, Constant::Integer(value))
    }

    pub fn float(&mut self, value: f64) -> ValueId {
        self.constant(Machine::F64, Constant::Float(value.to_bits()))
    }

    pub fn address(&mut self, symbol: Symbol) -> ValueId {
        self.constant(Machine::I64, Constant::Address(symbol))
    }

    pub fn push(&mut self, op: Low, args: &[ValueId], result: Option<Machine>) -> ValueId {
        let result = result.map(|machine| self.graph.add_value(LowValue { machine, constant: None }));
        if let Some(block) = self.block {
            self.size += 1;
            self.graph[block].insts.push(Inst {
                result,
                op,
                args: args.into(),
                error: None,
                span: self.place.as_span(),
            });
        }
        result.unwrap_or(ValueId(0))
    }

    pub fn op(&mut self, op: Low, args: &[ValueId], result: Machine) -> ValueId {
        self.push(op, args, Some(result))
    }

    pub fn int_op(&mut self, op: IntOp, a: ValueId, b: i64) -> ValueId {
        let args = [a, self.int(b)];
        self.op(Low::Int(op), &args, Machine::I64)
    }

    pub fn compare(&mut self, comparison: Comparison, a: ValueId, b: ValueId) -> ValueId {
        match (self.graph[a].integer(), self.graph[b].integer()) {
            (Some(a), Some(b)) => {
                self.constant(Machine::Bool, Constant::Integer(comparison.holds(a, b).into()))
            }
            _ => self.op(Low::Compare(comparison), &[a, b], Machine::Bool),
        }
    }

    pub fn compare_to(&mut self, comparison: Comparison, a: ValueId, b: i64) -> ValueId {
        let b = self.int(b);
        self.compare(comparison, a, b)
    }

    pub fn load(&mut self, address: ValueId, offset: usize, region: Region) -> ValueId {
        self.load_bytes(address, offset, 8, region)
    }

    /// The payload in a slot that is never written again, such as a closure's function.
    pub fn load_fixed(&mut self, cell: ValueId, slot: u32) -> ValueId {
        let offset = (layout::slot_offset(slot) + offset_of!(Raw, bits)) as i32;
        self.op(Low::Load { offset, bytes: 8, region: Region::Slot, among: 0 }, &[cell], Machine::I64)
    }

    pub fn load_bytes(&mut self, address: ValueId, offset: usize, bytes: u8, region: Region) -> ValueId {
        self.load_as(Machine::I64, address, offset, bytes, region)
    }

    pub fn load_as(
        &mut self,
        machine: Machine,
        address: ValueId,
        offset: usize,
        bytes: u8,
        region: Region,
    ) -> ValueId {
        let among = Some(self.reads | self.writes)
            .filter(|&slots| slots != 0 && region.has_slots())
            .unwrap_or(u64::MAX);
        self.op(Low::Load { offset: offset as i32, bytes, region, among }, &[address], machine)
    }

    pub fn store(&mut self, address: ValueId, offset: usize, value: ValueId, region: Region) {
        self.store_bytes(address, offset, 8, value, region);
    }

    pub fn store_bytes(
        &mut self,
        address: ValueId,
        offset: usize,
        bytes: u8,
        value: ValueId,
        region: Region,
    ) {
        let among = if region.has_slots() { self.writes } else { u64::MAX };
        self.push(Low::Store { offset: offset as i32, bytes, region, among }, &[address, value], None);
    }

    pub fn terminate(&mut self, end: Terminator) {
        if let Some(block) = self.block.take() {
            self.graph[block].end = end;
        }
    }

    fn block_of(&mut self, label: &mut Label) -> BlockId {
        *label.block.get_or_insert_with(|| {
            let block = self.graph.add_block();
            self.graph[block].cold = label.cold;
            block
        })
    }

    pub fn is_cold(&self) -> bool {
        self.block.is_some_and(|block| self.graph[block].cold)
    }

    pub fn jump(&mut self, label: &mut Label) {
        if self.block.is_some() {
            let target = self.block_of(label);
            self.terminate(Terminator::Jump(target, Values::new()));
        }
    }

    pub fn branch(&mut self, condition: ValueId, then: &mut Label, otherwise: &mut Label) {
        match self.graph[condition].integer() {
            Some(answer) => self.jump(if answer != 0 { then } else { otherwise }),
            None if self.block.is_none() => {}
            None => {
                let end = Terminator::Branch(condition, self.block_of(then), self.block_of(otherwise));
                self.terminate(end);
            }
        }
    }

    /// Goes on if the condition is as `wanted`, and otherwise goes to `miss`.
    pub fn guard(&mut self, condition: ValueId, wanted: bool, miss: &mut Label) {
        let mut on = Label::cold_if(self.is_cold());
        if wanted {
            self.branch(condition, &mut on, miss)
        } else {
            self.branch(condition, miss, &mut on)
        }
        self.resume(on);
    }

    /// Continues at a label, and gives whether anything leads there.
    pub fn resume(&mut self, label: Label) -> bool {
        self.block = label.block;
        self.block.is_some()
    }

    pub fn known(&mut self, tag: Tag, payload: ValueId) -> Unpacked {
        Unpacked::new(TagSet::of(tag), self.int(tag as i64), payload)
    }

    pub fn null(&mut self) -> Unpacked {
        let zero = self.int(0);
        self.known(Tag::Null, zero)
    }

    /// A value that is known to have one of `tags` here.
    pub fn narrow(&mut self, value: Unpacked, tags: TagSet) -> Unpacked {
        let tags = value.tags.and(tags);
        if tags == TagSet::NONE {
            self.terminate(Terminator::Unreachable);
        }
        Unpacked {
            tags,
            tag: tags.only().filter(|_| tags != value.tags).map_or(value.tag, |tag| self.int(tag as i64)),
            ..value
        }
    }

    /// Goes on if the value has one of `tags`, and otherwise goes to `miss`.
    pub fn expect(&mut self, value: Unpacked, tags: TagSet, miss: &mut Label) -> Unpacked {
        let (yes, no) = (value.tags.and(tags), value.tags.without(tags));
        let (condition, wanted) = match (yes.only(), no.only(), yes.iter().next()) {
            _ if no == TagSet::NONE => return value,
            (_, _, None) => {
                self.jump(miss);
                return value;
            }
            (Some(tag), ..) => (self.compare_to(Comparison::Equal, value.tag, tag as i64), true),
            (_, Some(tag), _) => (self.compare_to(Comparison::Equal, value.tag, tag as i64), false),
            (.., Some(least)) if no.iter().all(|tag| tag < least) => {
                (self.compare_to(Comparison::Below, value.tag, least as i64), false)
            }
            _ => {
                let args = [self.int(yes.0.into()), value.tag];
                let shifted = self.op(Low::Int(IntOp::ShiftRight), &args, Machine::I64);
                let bit = self.int_op(IntOp::And, shifted, 1);
                (self.compare_to(Comparison::Equal, bit, 0), false)
            }
        };
        self.guard(condition, wanted, miss);
        self.narrow(value, yes)
    }

    pub fn payload(&mut self, value: Unpacked, machine: Machine) -> ValueId {
        if let (Machine::F64, Some(number)) = (machine, value.number) {
            return number;
        }
        match self.graph[value.payload] {
            LowValue { machine: has, .. } if has == machine => value.payload,
            LowValue { constant: Some(Constant::Float(bits)), .. } => self.int(bits as i64),
            LowValue { constant: Some(Constant::Integer(bits)), .. } => {
                self.float(f64::from_bits(bits as u64))
            }
            _ => self.op(Low::Reinterpret, &[value.payload], machine),
        }
    }

    /// Goes on with the payload if the value has the tag, and otherwise goes to `miss`.
    pub fn expect_payload(&mut self, value: Unpacked, tag: Tag, miss: &mut Label) -> ValueId {
        let value = self.expect(value, TagSet::of(tag), miss);
        self.payload(value, if tag == Tag::Float { Machine::F64 } else { Machine::I64 })
    }

    /// The machine values of [`machines_of`].
    pub fn pack(&mut self, value: Unpacked, tags: TagSet) -> Values {
        let tag = (tags.0.count_ones() > 1).then_some(value.tag);
        tag.into_iter().chain(payload_of(tags).map(|machine| self.payload(value, machine))).collect()
    }

    /// Makes a value from the machine values of [`machines_of`], which `next` gives in turn.
    pub fn unpack(
        &mut self,
        tags: TagSet,
        mut next: impl FnMut(&mut Self, Machine, bool) -> ValueId,
    ) -> Unpacked {
        let tag = match tags.iter().next() {
            _ if tags.0.count_ones() > 1 => next(self, Machine::I64, true),
            tag => self.int(tag.unwrap_or(Tag::Null) as i64),
        };
        let payload = match payload_of(tags) {
            Some(machine) => next(self, machine, false),
            None => self.int(0),
        };
        Unpacked::new(tags, tag, payload)
    }

    pub fn add_params(&mut self, block: BlockId, tags: TagSet) -> Unpacked {
        self.unpack(tags, |this, machine, _| {
            this.graph.add_param(block, LowValue { machine, constant: None })
        })
    }

    /// The parameters of a block other than the entry.
    pub fn add_phis(&mut self, block: BlockId, tags: TagSet) -> Unpacked {
        let (value, float) =
            (self.add_params(block, tags), LowValue { machine: Machine::F64, constant: None });
        Unpacked { number: mixes_numbers(tags).then(|| self.graph.add_param(block, float)), ..value }
    }

    /// The arguments for [`Self::add_phis`].
    pub fn pack_for_phis(&mut self, value: Unpacked, tags: TagSet) -> Values {
        let mut args = self.pack(value, tags);
        args.extend(mixes_numbers(tags).then(|| self.number(value)));
        args
    }

    /// A number as an `F64`, without a branch. For any other value it means nothing.
    fn number(&mut self, value: Unpacked) -> ValueId {
        if value.number.is_some() || !value.tags.has(Tag::Integer) {
            return self.payload(value, Machine::F64);
        }
        let converted = match self.graph[value.payload].integer() {
            Some(known) => self.float(known as f64),
            None => {
                let integer = self.payload(value, Machine::I64);
                self.op(Low::IntToFloat, &[integer], Machine::F64)
            }
        };
        if !value.tags.has(Tag::Float) {
            return converted;
        }
        let is_float = self.compare_to(Comparison::Equal, value.tag, Tag::Float as i64);
        let args = [is_float, self.payload(value, Machine::F64), converted];
        self.op(Low::Select, &args, Machine::F64)
    }

    /// Reads a value that is known to have one of `tags`.
    pub fn load_value(&mut self, address: ValueId, offset: usize, tags: TagSet, region: Region) -> Unpacked {
        self.unpack(tags, |this, machine, is_tag| {
            this.load_as(machine, address, offset + if is_tag { 0 } else { 8 }, 8, region)
        })
    }

    /// Writes a value over one that is known to have one of `old`.
    pub fn store_value(
        &mut self,
        address: ValueId,
        offset: usize,
        value: Unpacked,
        old: TagSet,
        region: Region,
    ) {
        if old.only().is_none() || old != value.tags {
            self.store(address, offset, value.tag, region);
        }
        if payload_of(value.tags).is_some() {
            self.store(address, offset + 8, value.stored_payload(), region);
        }
    }

    /// Ends this path with its value.
    pub fn give(&mut self, merge: &mut Merge, value: Unpacked) {
        merge.0.extend(self.block.take().map(|block| (block, value)));
    }

    pub fn give_known(&mut self, merge: &mut Merge, tag: Tag, payload: ValueId) {
        let value = self.known(tag, payload);
        self.give(merge, value);
    }

    /// Continues where the paths meet.
    pub fn finish(&mut self, merge: Merge) -> Unpacked {
        match merge.0[..] {
            [] => return self.null(),
            [(block, value)] => {
                self.block = Some(block);
                return value;
            }
            _ => {}
        }
        let (target, tags) =
            (self.graph.add_block(), merge.0.iter().fold(TagSet::NONE, |all, end| all.or(end.1.tags)));
        self.graph[target].cold = merge.0.iter().all(|end| self.graph[end.0].cold);
        // A number that has only been read is converted where it is used, if at all.
        let is_at_hand = |value: &Unpacked| value.number.is_some() || !TagSet::NUMBERS.within(value.tags);
        let has_number = merge.0.iter().all(|(_, value)| is_at_hand(value));
        for (block, value) in merge.0 {
            self.block = Some(block);
            let args = if has_number { self.pack_for_phis(value, tags) } else { self.pack(value, tags) };
            self.terminate(Terminator::Jump(target, args));
        }
        self.block = Some(target);
        if has_number { self.add_phis(target, tags) } else { self.add_params(target, tags) }
    }
}
