//! Lowers tests to branches: comparisons, conditions, and what class a value has.

use nyash_infer::{Shape, Type};
use nyash_kernel::{ClassId, ClassKind, Tag, TagSet, layout};
use nyash_mir::graph::ValueId;
use nyash_mir::{Op, Test};
use nyash_model::TypeTest;
use nyash_model::hir::{self, CompareOp};
use nyash_native::{Helper, Symbol};

use super::cells::CLASS;
use super::emit::{Label, Merge, Unpacked};
use super::intrinsics::{TEXT_BYTES, TEXT_LENGTH};
use super::lower::{Lowering, Step};
use super::{Comparison, Constant, Low, Machine, Region};
use crate::typed::Kind;

/// With more classes than this in a program, a test of a type is left to the kernel.
const MAX_CLASSES_ASKED: usize = 1000;
/// So it is for a tag that more than this many of the classes which pass have.
const MAX_CLASSES_COMPARED: usize = 8;

impl Lowering<'_> {
    pub(super) fn test(&mut self, step: &Step, yes: &mut Label, no: &mut Label) {
        let (mut slow, a) = (Label::COLD, step.args[0]);
        // Whether the general route can answer, rather than only raise.
        let can_succeed = match step.inst.op.kind {
            Kind::Is { ty, mortal } => {
                return self.is_member(a, step.inst.op.operands[0], ty, mortal, yes, no);
            }
            Kind::HasKeyAt(position) => return self.has_key_at(a, step.args[1], position, yes, no),
            Kind::Mir(Op::Is(Test::Null)) => {
                self.out.expect(a, TagSet::of(Tag::Null), no);
                return self.out.jump(yes);
            }
            Kind::Mir(Op::Is(Test::Selector(number))) => {
                let is_chosen = self.out.compare_to(Comparison::Equal, a.payload, number.into());
                return self.out.branch(is_chosen, yes, no);
            }
            Kind::Mir(Op::Is(Test::Variant(id))) => {
                let variant = self.out.expect_payload(a, Tag::Variant, no);
                return self.has_class(variant, &[self.solver.runtime().variant_class(id).0], yes, no);
            }
            Kind::Mir(Op::Is(Test::Type(test)))
                if self.solver.runtime().classes().len() <= MAX_CLASSES_ASKED =>
            {
                self.passes(a, test, yes, no, &mut slow)
            }
            Kind::Mir(Op::Is(Test::Ok)) => {
                let (record, mut result) = (self.out.expect_payload(a, Tag::Record, &mut slow), Label::WARM);
                self.has_class(record, &[ClassId::RESULT.0], &mut result, &mut slow);
                self.out.resume(result);
                let is_ok = self.out.load_fixed(record, layout::IS_OK);
                let has_failed = self.out.compare_to(Comparison::Equal, is_ok, 0);
                self.out.branch(has_failed, no, yes);
                false
            }
            Kind::Mir(Op::Truth) => self.truth(a, yes, no, &mut slow),
            Kind::Mir(Op::Unary(_)) => self.truth(a, no, yes, &mut slow),
            Kind::Mir(Op::Compare(CompareOp::Equal)) => self.equal(step, yes, no, &mut slow),
            Kind::Mir(Op::Compare(CompareOp::NotEqual)) => self.equal(step, no, yes, &mut slow),
            Kind::Mir(Op::Compare(op)) => self.order(op, a, step.args[1], yes, no, &mut slow),
            _ => {
                slow = Label::WARM;
                self.out.jump(&mut slow);
                true
            }
        };
        let mut merge = Merge::default();
        self.slow_path(step, slow, can_succeed, &mut merge);
        let answer = self.out.finish(merge).payload;
        let is_false = self.out.compare_to(Comparison::Equal, answer, 0);
        self.out.branch(is_false, no, yes);
    }

    /// Runs `case` for each of `tags` in turn, where the value has that tag. Continues where it has none of them.
    fn by_tag(&mut self, mut value: Unpacked, tags: TagSet, mut case: impl FnMut(&mut Self, Tag, Unpacked)) {
        for tag in value.tags.and(tags).iter() {
            let mut other = Label::cold_if(self.out.is_cold());
            let narrowed = self.out.expect(value, TagSet::of(tag), &mut other);
            case(self, tag, narrowed);
            self.out.resume(other);
            value = self.out.narrow(value, value.tags.without(TagSet::of(tag)));
        }
    }

    /// Whether a value, which is a `possible`, is one of `ty`.
    fn is_member(
        &mut self,
        value: Unpacked,
        possible: Type,
        ty: Type,
        mortal: bool,
        yes: &mut Label,
        no: &mut Label,
    ) {
        let others = self.solver.types.difference(possible, ty);
        let wanted = self.solver.types.tags(ty);
        let atoms = self.solver.types.atoms(ty);
        // For these the tag does not settle it.
        let one_class = TagSet::PLAIN.or(TagSet::of(Tag::List));
        let mut shared = wanted.and(self.solver.types.tags(others)).without(one_class);
        if mortal {
            shared = shared.or(TagSet::of(Tag::Record));
        }
        self.by_tag(value, shared, |this, tag, value| {
            let runtime = this.solver.runtime();
            let shapes = atoms.iter().map(|&atom| this.solver.types.shape(atom));
            let shapes = shapes.filter(|shape| nyash_infer::tag_of(runtime, shape.class()) == tag);
            let mut numbers: Vec<u32> = shapes
                .map(|shape| if let Shape::Closure(id) = shape { id.0 } else { shape.class().0 })
                .collect();
            numbers.sort_unstable();
            numbers.dedup();
            if tag == Tag::Function {
                let id = this.out.load_fixed(value.payload, 0);
                this.is_one_of(id, &numbers, yes, no);
            } else {
                this.has_class(value.payload, &numbers, yes, no);
            }
        });
        let rest = self.out.narrow(value, value.tags.without(shared));
        self.out.expect(rest, wanted, no);
        self.out.jump(yes);
    }

    /// A test of a value whose class inference does not know.
    fn passes(
        &mut self,
        value: Unpacked,
        test: TypeTest,
        yes: &mut Label,
        no: &mut Label,
        slow: &mut Label,
    ) -> bool {
        let runtime = self.solver.runtime().clone();
        self.solver.types.meter.charge(runtime.classes().len() / 4);
        let passing = runtime.classes().filter(|&class| runtime.passes(class, test));
        let passing: Vec<_> = passing.map(|class| (nyash_infer::tag_of(&runtime, class), class.0)).collect();
        let tags = passing.iter().fold(TagSet::NONE, |tags, &(tag, _)| tags.or(TagSet::of(tag)));
        self.by_tag(value, tags, |this, tag, value| {
            let classes: Vec<_> = passing.iter().filter(|each| each.0 == tag).map(|each| each.1).collect();
            match classes.len() {
                _ if tag <= Tag::Function => this.out.jump(yes),
                ..=MAX_CLASSES_COMPARED => this.has_class(value.payload, &classes, yes, no),
                _ => this.out.jump(slow),
            }
        });
        self.out.jump(no);
        true
    }

    fn has_class(&mut self, cell: ValueId, classes: &[u32], yes: &mut Label, no: &mut Label) {
        let class = self.out.load_bytes(cell, CLASS, 4, Region::Class);
        self.is_one_of(class, classes, yes, no);
    }

    fn is_one_of(&mut self, value: ValueId, numbers: &[u32], yes: &mut Label, no: &mut Label) {
        for &number in numbers {
            let is_it = self.out.compare_to(Comparison::Equal, value, number.into());
            self.out.guard(is_it, false, yes);
        }
        self.out.jump(no);
    }

    fn truth(&mut self, value: Unpacked, yes: &mut Label, no: &mut Label, slow: &mut Label) -> bool {
        let mut other = Label::WARM;
        let simple = self.out.expect(value, TagSet::of(Tag::Bool).or(TagSet::of(Tag::Integer)), &mut other);
        let bits = self.out.payload(simple, Machine::I64);
        let is_zero = self.out.compare_to(Comparison::Equal, bits, 0);
        self.out.branch(is_zero, no, yes);
        self.out.resume(other);
        self.out.jump(slow);
        value.tags.has(Tag::Float) || value.tags.has(Tag::Text)
    }

    fn order(
        &mut self,
        op: CompareOp,
        a: Unpacked,
        b: Unpacked,
        yes: &mut Label,
        no: &mut Label,
        slow: &mut Label,
    ) -> bool {
        let comparison = if matches!(op, CompareOp::Less | CompareOp::Greater) {
            Comparison::Less
        } else {
            Comparison::LessOrEqual
        };
        let arrange = |[x, y]: [ValueId; 2]| {
            if matches!(op, CompareOp::Less | CompareOp::LessOrEqual) { [x, y] } else { [y, x] }
        };
        let (has_floats, has_texts) = (a.tags.or(b.tags).has(Tag::Float), a.tags.and(b.tags).has(Tag::Text));
        let (mut floats, mut texts) = (Label::WARM, Label::WARM);
        let [x, y] =
            arrange(self.expect_both(a, b, Tag::Integer, if has_floats { &mut floats } else { &mut texts }));
        let holds = self.out.compare(comparison, x, y);
        self.out.branch(holds, yes, no);
        if self.out.resume(floats) {
            let exactly = !self.is_small(a) && !self.is_small(b);
            let [y, x] = [b, a].map(|value| self.expect_float(value, exactly, &mut texts));
            let holds = self.out.op(Low::CompareFloats(comparison), &arrange([x, y]), Machine::Bool);
            self.out.branch(holds, yes, no);
        }
        self.out.resume(texts);
        let [x, y] = arrange(self.expect_both(a, b, Tag::Text, slow));
        if has_texts {
            // The first bytes usually decide. The empty text's is 0, which is no greater than any other.
            let ([p, q], mut alike) = ([x, y].map(|text| self.first_byte(text)), Label::WARM);
            let is_alike = self.out.compare(Comparison::Equal, p, q);
            self.out.guard(is_alike, false, &mut alike);
            let holds = self.out.compare(Comparison::Less, p, q);
            self.out.branch(holds, yes, no);
            self.out.resume(alike);
            let is_same = self.out.compare(Comparison::Equal, x, y);
            self.out.guard(is_same, false, if comparison == Comparison::Less { no } else { yes });
            let order = self.out.op(Low::CallHelper(Helper::OrderText), &[x, y], Machine::I64);
            let holds = self.out.compare_to(comparison, order, 0);
            self.out.branch(holds, yes, no);
        }
        let is_large = |value: Unpacked| {
            value.tags.has(Tag::Integer)
                && self.out.graph[value.payload].integer().is_none_or(|n| n.unsigned_abs() >= 1 << 53)
        };
        has_floats && (is_large(a) || is_large(b))
            || [Tag::Variant, Tag::Native].iter().any(|&tag| a.tags.and(b.tags).has(tag))
    }

    /// Whether it is a literal number so near zero that rounding an integer cannot change how the two compare.
    fn is_small(&self, value: Unpacked) -> bool {
        match (value.tags.only(), self.out.graph[value.payload].constant) {
            (Some(Tag::Integer), Some(Constant::Integer(known))) => known.unsigned_abs() < 1 << 53,
            (Some(Tag::Float), Some(Constant::Float(bits))) => {
                f64::from_bits(bits).abs() < (1u64 << 53) as f64
            }
            _ => false,
        }
    }

    /// The text that a value is, if it is a literal.
    pub(super) fn literal(&self, text: ValueId) -> Option<&str> {
        match self.out.graph[text].constant? {
            Constant::Address(Symbol::Constant(hir::Constant::Text(text))) => {
                Some(&self.solver.runtime().program()[text])
            }
            _ => None,
        }
    }

    fn first_byte(&mut self, text: ValueId) -> ValueId {
        if let Some(literal) = self.literal(text) {
            return self.out.int(literal.bytes().next().unwrap_or(0).into());
        }
        let bytes = self.out.load(text, TEXT_BYTES, Region::Text);
        self.out.load_bytes(bytes, 0, 1, Region::Text)
    }

    /// Eight bytes of a text that is packed.
    fn packed_word(&mut self, text: ValueId, offset: usize) -> ValueId {
        match self.literal(text).map(str::as_bytes) {
            Some(literal) => {
                let bytes = std::array::from_fn(|index| literal.get(offset + index).copied().unwrap_or(0));
                self.out.int(i64::from_le_bytes(bytes))
            }
            None => self.out.load(text, size_of::<layout::TextCell>() + offset, Region::Text),
        }
    }

    fn equal(&mut self, step: &Step, yes: &mut Label, no: &mut Label, slow: &mut Label) -> bool {
        let (a, b) = (step.args[0], step.args[1]);
        let is_mixed = |a: Unpacked, b: Unpacked| a.tags.has(Tag::Integer) && b.tags.has(Tag::Float);
        let (mut unlike, mut common) = (Label::WARM, a.tags.and(b.tags));
        // Tags whose values are equal exactly when their payloads are.
        let mut by_bits =
            common.without(TagSet::of(Tag::Null).or(TagSet::of(Tag::Float)).or(TagSet::of(Tag::Text)));
        if step.inst.op.operands.iter().all(|&ty| self.has_variants_with_parts(ty)) {
            by_bits = by_bits.without(TagSet::of(Tag::Variant));
        }
        if step.inst.op.operands.iter().all(|&ty| self.solver.may_be_ranked(ty)) {
            by_bits = by_bits.without(TagSet::of(Tag::Native));
        }
        let same = self.out.compare(Comparison::Equal, a.tag, b.tag);
        if common == TagSet::NONE {
            self.out.jump(&mut unlike)
        } else {
            self.out.guard(same, true, &mut unlike)
        }
        let (left, mut other) = (self.out.narrow(a, common), Label::WARM);
        self.out.expect(left, by_bits, &mut other);
        let [x, y] = [a, b].map(|value| self.out.payload(value, Machine::I64));
        let holds = self.out.compare(Comparison::Equal, x, y);
        self.out.branch(holds, yes, no);
        self.out.resume(other);
        common = common.without(by_bits);
        let left = self.out.narrow(left, common);
        self.by_tag(left, common, |this, tag, _| match tag {
            Tag::Null => this.out.jump(yes),
            Tag::Float => {
                let args = [a, b].map(|value| this.out.payload(value, Machine::F64));
                let holds = this.out.op(Low::CompareFloats(Comparison::Equal), &args, Machine::Bool);
                this.out.branch(holds, yes, no);
            }
            Tag::Text => {
                // That follows from the other's tag, but a load must have a test of its own value, or `lift` could part them.
                let b = this.out.expect(b, TagSet::of(Tag::Text), no);
                this.texts_equal(a.payload, b.payload, yes, no)
            }
            _ => this.out.jump(slow),
        });
        self.out.resume(unlike);
        if is_mixed(a, b) || is_mixed(b, a) {
            let [x, y] = [a, b].map(|value| self.out.expect(value, TagSet::NUMBERS, no));
            let args = [x, y].map(|number| self.expect_float(number, true, slow));
            let holds = self.out.op(Low::CompareFloats(Comparison::Equal), &args, Machine::Bool);
            self.out.branch(holds, yes, no);
        }
        self.out.jump(no);
        true
    }

    /// A variant without parts exists once, so its address says which it is.
    fn has_variants_with_parts(&self, ty: Type) -> bool {
        let runtime = self.solver.runtime();
        let has_parts = |class: ClassId| matches!(runtime.class(class).kind, ClassKind::Variant(id) if runtime.program()[id].parts > 0);
        ty.foreign().has(Tag::Variant)
            || self
                .solver
                .types
                .atoms(ty)
                .iter()
                .any(|&atom| has_parts(self.solver.types.shape(atom).class()))
    }

    fn texts_equal(&mut self, a: ValueId, b: ValueId, yes: &mut Label, no: &mut Label) {
        let is_same = self.out.compare(Comparison::Equal, a, b);
        let is_character = |&text: &ValueId| self.literal(text).is_some_and(|literal| literal.len() <= 1);
        if [a, b].iter().any(is_character) || [a, b].iter().all(|text| self.kept.contains(text)) {
            return self.out.branch(is_same, yes, no);
        }
        let known = [a, b].into_iter().find_map(|text| self.literal(text)).map(str::len);
        // A short literal is as soon compared as its address is loaded.
        if known.is_none_or(|length| length > layout::PACKED) {
            self.out.guard(is_same, false, yes);
        }
        let [p, q] = [a, b].map(|text| match self.literal(text) {
            Some(literal) => self.out.int(literal.len() as i64),
            None => self.out.load_bytes(text, TEXT_LENGTH, 4, Region::Text),
        });
        let is_as_long = self.out.compare(Comparison::Equal, p, q);
        self.out.guard(is_as_long, true, no);
        let (mut long, limit) = (Label::WARM, self.out.int(layout::PACKED as i64));
        let length = known.map_or(p, |known| self.out.int(known as i64));
        let is_short = self.out.compare(Comparison::LessOrEqual, length, limit);
        self.out.guard(is_short, true, &mut long);
        for offset in (0..known.unwrap_or(usize::MAX).min(layout::PACKED)).step_by(8) {
            let [p, q] = [a, b].map(|text| self.packed_word(text, offset));
            let is_alike = self.out.compare(Comparison::Equal, p, q);
            self.out.guard(is_alike, true, no);
        }
        self.out.jump(yes);
        self.out.resume(long);
        let order = self.out.op(Low::CallHelper(Helper::OrderText), &[a, b], Machine::I64);
        let holds = self.out.compare_to(Comparison::Equal, order, 0);
        self.out.branch(holds, yes, no);
    }
}
