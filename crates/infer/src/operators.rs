//! What the operators do to types, and when they may raise: [`nyash_kernel::protocol`] applied to every tag that the
//! operands can have.

use nyash_kernel::protocol::{self, Arithmetic, Sequence, method};
use nyash_kernel::{Tag, TagSet};
use nyash_mir::{Expectation, Op};
use nyash_model::hir::{BinaryOp, UnaryOp};

use crate::{Atom, ITEMS, Solver, Type, TypeList};

const NULL: TagSet = TagSet::of(Tag::Null);

/// The tags that an operation of one operand takes.
fn accepted(op: Op) -> TagSet {
    match op {
        Op::Unary(op) => protocol::operands_of(op),
        Op::Truth => protocol::CONDITIONS,
        Op::Expect(Expectation::RangeBound) => protocol::RANGE_BOUNDS,
        Op::Expect(Expectation::Order) => protocol::ORDERS,
        Op::Show(Some(_)) => protocol::JOINABLE,
        _ => TagSet::ALL,
    }
}

impl Solver {
    fn pairs(&self, operands: &[Type]) -> impl Iterator<Item = (Tag, Tag)> + use<> {
        let [left, right] = [operands[0], operands[1]].map(|ty| self.types.tags(ty));
        left.iter().flat_map(move |left| right.iter().map(move |right| (left, right)))
    }

    /// Narrows the one operand to what the operation takes, and gives `result` unless nothing is left.
    pub(crate) fn require(&mut self, op: Op, operands: &mut [Type], result: Type) -> Type {
        operands[0] = self.types.with_tags(operands[0], accepted(op));
        if operands[0].is_never() { Type::NEVER } else { result }
    }

    /// Narrows two operands to the pairs of tags for which `result_of` gives a type, and joins those.
    fn by_pairs(&mut self, operands: &mut [Type], result_of: impl Fn(Tag, Tag) -> Option<Type>) -> Type {
        let mut taken = [TagSet::NONE; 2];
        let mut all = Type::NEVER;
        for (left, right) in self.pairs(operands) {
            if let Some(result) = result_of(left, right) {
                taken = [taken[0].or(TagSet::of(left)), taken[1].or(TagSet::of(right))];
                all = self.types.union(all, result);
            }
        }
        for (operand, tags) in operands.iter_mut().zip(taken) {
            *operand = self.types.with_tags(*operand, tags);
        }
        all
    }

    pub(crate) fn binary(&mut self, op: BinaryOp, operands: &mut [Type]) -> Type {
        let repeats = self.pairs(operands).any(|(a, b)| Arithmetic::of(op, a, b) == Some(Arithmetic::Repeat));
        let repeated = repeats.then(|| self.call_named(Type::TEXT, method::REPEAT, &[Type::INTEGER]));
        self.by_pairs(operands, |left, right| match Arithmetic::of(op, left, right)? {
            Arithmetic::Integers => Some(Type::INTEGER),
            Arithmetic::Floats => Some(Type::FLOAT),
            Arithmetic::Join => Some(Type::TEXT),
            Arithmetic::Repeat => repeated,
        })
    }

    /// Whether it may be a box that is compared by its rank.
    pub fn may_be_ranked(&self, ty: Type) -> bool {
        let is_ranked = |&atom: &Atom| self.runtime().is_ranked(self.types.shape(atom).class());
        ty.foreign().has(Tag::Native) || self.types.atoms(ty).iter().any(is_ranked)
    }

    pub(crate) fn order(&mut self, operands: &mut [Type]) -> Type {
        let are_tuples =
            !self.tuples_among(operands[0]).is_never() && !self.tuples_among(operands[1]).is_never();
        let are_ranked = operands.iter().all(|&ty| self.may_be_ranked(ty));
        let have_order = |left, right| match (left, right) {
            (Tag::Variant, Tag::Variant) => are_tuples,
            (Tag::Native, Tag::Native) => are_ranked,
            _ => protocol::have_order(left, right),
        };
        self.by_pairs(operands, |left, right| have_order(left, right).then_some(Type::BOOL))
    }

    /// The sequence that a `for` takes from a subject.
    pub(crate) fn sequence(&mut self, op: Op, subject: &mut Type) -> Type {
        let mut sequences = TypeList::new();
        if subject.is_foreign() {
            sequences.push(self.foreign_call(&[]));
        }
        for case in self.types.cases(*subject) {
            match op.sequence(self.runtime(), case.class) {
                Some(Sequence::Positions) => sequences.push(Type::NULL),
                Some(Sequence::Subject) => sequences.push(case.ty),
                Some(Sequence::Snapshot(method)) => sequences.push(self.call_named(case.ty, method, &[])),
                None => *subject = self.types.difference(*subject, case.ty),
            }
        }
        self.types.union_all(&sequences)
    }

    /// The sequences that are read by their methods, but for tuples, whose methods do nothing else.
    fn provided_sequences(&mut self, sequence: Type) -> Type {
        self.types.with_tags(
            sequence,
            TagSet::ALL.without(protocol::OWN_SEQUENCES).without(NULL).without(TagSet::of(Tag::Variant)),
        )
    }

    pub(crate) fn sequence_length(&mut self, sequence: Type) -> Type {
        let provided = self.provided_sequences(sequence);
        self.call_named(provided, method::LENGTH, &[]);
        self.call_named(provided, method::ADVANCE, &[]);
        Type::INTEGER
    }

    pub(crate) fn sequence_item(&mut self, sequence: Type) -> Type {
        let lists = self.types.with_tags(sequence, TagSet::of(Tag::List));
        let provided = self.provided_sequences(sequence);
        let items = [
            self.read(lists, ITEMS),
            self.parts_of(sequence, None),
            self.call_named(provided, method::GET, &[Type::INTEGER]),
            self.call_named(provided, method::TAKE, &[]),
            if sequence.has(Tag::Text) { Type::TEXT } else { Type::NEVER },
            if sequence.has(Tag::Null) { Type::INTEGER } else { Type::NEVER },
        ];
        self.types.union_all(&items)
    }

    /// False only where the operands' types rule an error out.
    pub fn may_raise(&self, op: Op, operands: &[Type]) -> bool {
        let is_within = |tags| self.types.tags(operands[0]).within(tags);
        match op {
            Op::BinOp(op) => self
                .pairs(operands)
                .any(|(a, b)| Arithmetic::of(op, a, b).is_none_or(|kind| kind.can_fail(op))),
            Op::Compare(op) if op.is_equality() => {
                self.pairs(operands).any(|(a, b)| protocol::equality_descends(a, b))
            }
            Op::Compare(_) => self.pairs(operands).any(|(a, b)| !protocol::have_order(a, b)),
            Op::Truth
            | Op::Unary(UnaryOp::Not | UnaryOp::Invert)
            | Op::Expect(Expectation::RangeBound | Expectation::Order) => !is_within(accepted(op)),
            // The least integer has no negation.
            Op::Unary(UnaryOp::Negate) => !is_within(TagSet::of(Tag::Float)),
            Op::Show(_) => !is_within(accepted(op).and(TagSet::PLAIN)),
            Op::Expect(Expectation::Alive) => operands[0].is_foreign() || self.is_mortal(operands[0]),
            Op::LoopKeys | Op::LoopItems { .. } | Op::SequenceLength => !is_within(protocol::OWN_SEQUENCES),
            // A character may need memory.
            Op::SequenceItem => !is_within(TagSet::of(Tag::List).or(NULL)),
            _ => op.can_raise(),
        }
    }
}
