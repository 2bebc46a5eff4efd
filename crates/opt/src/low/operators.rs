//! Lowers arithmetic. The cases that the operands' tags allow are inline, and anything that raises takes the general route.

use nyash_kernel::{Tag, TagSet};
use nyash_mir::graph::ValueId;
use nyash_model::hir::{BinaryOp, UnaryOp};
use nyash_native::Helper;

use super::emit::{Label, Merge, Unpacked};
use super::lower::{Lowering, Step};
use super::{Comparison, Constant, FloatOp, IntOp, Low, Machine};

/// Where integers and floats meet and nothing else does, the integers are nearly always a `0` that a sum or a grid began with.
fn is_mostly_float(value: Unpacked) -> bool {
    value.tags.has(Tag::Float) && value.tags.without(TagSet::of(Tag::Null)).within(TagSet::NUMBERS)
}

impl Lowering<'_> {
    /// Goes on with two payloads if both values have the tag. The later one is tested first, which helps jump threading.
    pub(super) fn expect_both(
        &mut self,
        a: Unpacked,
        b: Unpacked,
        tag: Tag,
        miss: &mut Label,
    ) -> [ValueId; 2] {
        if !a.tags.has(tag) || !b.tags.has(tag) {
            self.out.jump(miss);
        }
        let b = self.out.expect_payload(b, tag, miss);
        [self.out.expect_payload(a, tag, miss), b]
    }

    /// Goes on with a number as a float. With `exactly`, an integer that a float might round goes to `miss` too.
    pub(super) fn expect_float(&mut self, value: Unpacked, exactly: bool, miss: &mut Label) -> ValueId {
        if let Some(number) = value.number.filter(|_| !exactly) {
            self.out.expect(value, TagSet::NUMBERS, miss);
            return number;
        }
        let (mut other, mut merge) = (Label::cold_if(is_mostly_float(value)), Merge::default());
        let float = self.out.expect_payload(
            value,
            Tag::Float,
            if value.tags.has(Tag::Integer) { &mut other } else { miss },
        );
        self.out.give_known(&mut merge, Tag::Float, float);
        if self.out.resume(other) {
            let rest = self.out.narrow(value, value.tags.without(TagSet::of(Tag::Float)));
            let integer = self.out.expect_payload(rest, Tag::Integer, miss);
            let float = match self.out.graph[integer].integer() {
                Some(known) if !exactly || known.unsigned_abs() < 1 << 53 => self.out.float(known as f64),
                _ => {
                    if exactly {
                        let shifted = self.out.int_op(IntOp::Add, integer, 1 << 53);
                        let is_exact = self.out.compare_to(Comparison::Below, shifted, 1 << 54);
                        self.out.guard(is_exact, true, miss);
                    }
                    self.out.op(Low::IntToFloat, &[integer], Machine::F64)
                }
            };
            self.out.give_known(&mut merge, Tag::Float, float);
        }
        let float = self.out.finish(merge);
        self.out.payload(float, Machine::F64)
    }

    pub(super) fn checked(&mut self, op: IntOp, args: [ValueId; 2], overflow: &mut Label) -> ValueId {
        let result = self.out.op(Low::Checked(op), &args, Machine::I64);
        let has_overflowed = self.out.op(Low::Second, &[result], Machine::Bool);
        self.out.guard(has_overflowed, false, overflow);
        result
    }

    pub(super) fn binary(&mut self, step: &Step, op: BinaryOp) -> Unpacked {
        let (a, b, text) = (step.args[0], step.args[1], TagSet::of(Tag::Text));
        let joins =
            op == BinaryOp::Add && (a.tags == text || b.tags == text) && !a.tags.or(b.tags).has(Tag::Null);
        if joins && !self.is_watched(step) {
            return self.by_helper(step, Helper::JoinTwo);
        }
        let float_op = match op {
            BinaryOp::Add => Some(FloatOp::Add),
            BinaryOp::Subtract => Some(FloatOp::Subtract),
            BinaryOp::Multiply => Some(FloatOp::Multiply),
            BinaryOp::Divide => Some(FloatOp::Divide),
            _ => None,
        };
        let has_floats = a.tags.or(b.tags).has(Tag::Float) && !op.is_bitwise();
        let (mut slow, mut merge, mut right) = (Label::COLD, Merge::default(), Merge::default());
        let floats_first = float_op.is_some() && is_mostly_float(a) && is_mostly_float(b);
        if floats_first {
            let mut other = Label::COLD;
            let y = self.out.expect_payload(b, Tag::Float, &mut other);
            self.out.give_known(&mut right, Tag::Float, y);
            self.out.resume(other);
        }
        let b = if floats_first { self.out.narrow(b, b.tags.without(TagSet::of(Tag::Float))) } else { b };
        let mut floats = Label::cold_if(floats_first);
        let integers = self.expect_both(
            a,
            b,
            Tag::Integer,
            if has_floats && float_op.is_some() { &mut floats } else { &mut slow },
        );
        let result = self.integer_arithmetic(op, integers, &mut slow);
        self.out.give_known(&mut merge, Tag::Integer, result);
        if self.out.resume(floats) {
            let y = self.expect_float(b, false, &mut slow);
            self.out.give_known(&mut right, Tag::Float, y);
        }
        let right = self.out.finish(right);
        if let (Some(_), Some(float_op)) = (self.out.block, float_op) {
            let (y, x) = (self.out.payload(right, Machine::F64), self.expect_float(a, false, &mut slow));
            if op == BinaryOp::Divide
                && !matches!(self.out.graph[y].constant, Some(Constant::Float(bits)) if bits << 1 != 0)
            {
                let args = [y, self.out.float(0.0)];
                let is_zero = self.out.op(Low::CompareFloats(Comparison::Equal), &args, Machine::Bool);
                self.out.guard(is_zero, false, &mut slow);
            }
            let result = self.out.op(Low::Float(float_op), &[x, y], Machine::F64);
            self.out.give_known(&mut merge, Tag::Float, result);
        }
        let can_succeed = step.tags.meets(TagSet::COUNTED) || has_floats && float_op.is_none();
        self.slow_path(step, slow, can_succeed, &mut merge);
        self.out.finish(merge)
    }

    /// Goes to `fails` exactly when the operation raises.
    fn integer_arithmetic(
        &mut self,
        op: BinaryOp,
        args @ [a, b]: [ValueId; 2],
        fails: &mut Label,
    ) -> ValueId {
        let op = match op {
            BinaryOp::Add => return self.checked(IntOp::Add, args, fails),
            BinaryOp::Subtract => return self.checked(IntOp::Subtract, args, fails),
            BinaryOp::Multiply => return self.checked(IntOp::Multiply, args, fails),
            BinaryOp::Divide => return self.divide(IntOp::Divide, a, b, fails),
            BinaryOp::Remainder => return self.divide(IntOp::Remainder, a, b, fails),
            BinaryOp::And => IntOp::And,
            BinaryOp::Or => IntOp::Or,
            BinaryOp::Xor => IntOp::Xor,
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight => {
                let is_in_range = self.out.compare_to(Comparison::Below, b, 64);
                self.out.guard(is_in_range, true, fails);
                if op == BinaryOp::ShiftLeft { IntOp::ShiftLeft } else { IntOp::ShiftRight }
            }
        };
        self.out.op(Low::Int(op), &args, Machine::I64)
    }

    fn divide(&mut self, op: IntOp, a: ValueId, b: ValueId, fails: &mut Label) -> ValueId {
        let (mut special, mut merge) = (Label::COLD, Merge::default());
        if self.out.graph[b].integer().is_none_or(|divisor| matches!(divisor, -1 | 0)) {
            let shifted = self.out.int_op(IntOp::Add, b, 1);
            let is_special = self.out.compare_to(Comparison::Below, shifted, 2);
            self.out.guard(is_special, false, &mut special);
        }
        let result = self.out.op(Low::Int(op), &[a, b], Machine::I64);
        self.out.give_known(&mut merge, Tag::Integer, result);
        self.out.resume(special);
        let (is_zero, zero) = (self.out.compare_to(Comparison::Equal, b, 0), self.out.int(0));
        self.out.guard(is_zero, false, fails);
        let by_minus_one =
            if op == IntOp::Divide { self.checked(IntOp::Subtract, [zero, a], fails) } else { zero };
        self.out.give_known(&mut merge, Tag::Integer, by_minus_one);
        self.out.finish(merge).payload
    }

    /// `-x` and `~x`
    pub(super) fn negate(&mut self, step: &Step, op: UnaryOp) -> Unpacked {
        self.or_general(step, false, |this, slow| {
            if op == UnaryOp::Invert {
                let integer = this.out.expect_payload(step.args[0], Tag::Integer, slow);
                let inverted = this.out.int_op(IntOp::Xor, integer, -1);
                return this.out.known(Tag::Integer, inverted);
            }
            let of_integer = |this: &mut Self, integer, slow: &mut Label| {
                let args = [this.out.int(0), integer];
                this.checked(IntOp::Subtract, args, slow)
            };
            this.by_number(step.args[0], slow, of_integer, |this, float, _| {
                let negated = this.out.op(Low::Float(FloatOp::Negate), &[float], Machine::F64);
                this.out.known(Tag::Float, negated)
            })
        })
    }

    /// An operation on one number, which gives an integer for an integer.
    pub(super) fn by_number(
        &mut self,
        value: Unpacked,
        slow: &mut Label,
        of_integer: impl FnOnce(&mut Self, ValueId, &mut Label) -> ValueId,
        of_float: impl FnOnce(&mut Self, ValueId, &mut Label) -> Unpacked,
    ) -> Unpacked {
        let (mut other, mut merge) = (Label::WARM, Merge::default());
        let integer = self.out.expect_payload(value, Tag::Integer, &mut other);
        let result = of_integer(self, integer, slow);
        self.out.give_known(&mut merge, Tag::Integer, result);
        if self.out.resume(other) {
            let rest = self.out.narrow(value, value.tags.without(TagSet::of(Tag::Integer)));
            let float = self.out.expect_payload(rest, Tag::Float, slow);
            let result = of_float(self, float, slow);
            self.out.give(&mut merge, result);
        }
        self.out.finish(merge)
    }
}
