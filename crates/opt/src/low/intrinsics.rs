//! Lowers the intrinsics that providers declare, and the reads of a `for` loop's sequence.

use std::mem::offset_of;

use nyash_infer::{Solver, Type};
use nyash_kernel::layout::{self, CharacterCell, TextCell};
use nyash_kernel::{Intrinsic, Tag, TagSet, Unboxed};
use nyash_mir::Op;
use nyash_mir::graph::{Inst, ValueId};
use nyash_native::{Helper, Symbol};

use super::emit::{Label, Merge, Unpacked};
use super::lower::{Lowering, Step};
use super::{Comparison, FloatOp, IntOp, Low, Machine, Region};
use crate::typed::{Kind, Typed, is, takes_any_number};

pub(super) const TEXT_BYTES: usize = offset_of!(TextCell, bytes);
pub(super) const TEXT_LENGTH: usize = offset_of!(TextCell, len);
const TEXT_CHARS: usize = offset_of!(TextCell, chars);

/// Whether the instruction puts its last operand in a list, so that it could take over that operand's count. It cannot
/// where the finaliser of the element that it replaces might take the operand out again, since that must outlive the call.
pub(super) fn stores_last(inst: &Inst<Typed>, solver: &Solver) -> bool {
    let stores = match inst.op.kind {
        Kind::Native { intrinsic: Some(Intrinsic::ListSet), held, .. } => !solver.release_may_call(held),
        Kind::Native { intrinsic, .. } => intrinsic == Some(Intrinsic::ListPush),
        _ => false,
    };
    stores && inst.args.first() != inst.args.last()
}

impl Lowering<'_> {
    /// With `gives_up`, the last operand is to be released afterwards.
    pub(super) fn intrinsic(
        &mut self,
        step: &Step,
        intrinsic: Intrinsic,
        args: &[Unpacked],
        held: Type,
        gives_up: bool,
    ) -> Unpacked {
        if matches!(intrinsic, Intrinsic::TextCharAt | Intrinsic::TextAt | Intrinsic::TextSubstring)
            && step.tags == TagSet::of(Tag::Text)
            && !step.owns_result
        {
            return self.kept_character(step, intrinsic == Intrinsic::TextAt);
        }
        // A longer substring is as likely as a single character.
        let (mut slow, mut merge) = (Label::cold_if(intrinsic != Intrinsic::TextSubstring), Merge::default());
        let value = match intrinsic {
            Intrinsic::Unboxed(function) => self.unboxed(step, function, args, &mut slow),
            Intrinsic::OwnsLastSlot => self.owns_last_slot(args[0], step.inst.op.operands[0], &mut slow),
            _ => self.common_case(intrinsic, args, held, gives_up, &mut slow),
        };
        self.out.give(&mut merge, value);
        let mut general = Merge::default();
        self.slow_path(step, slow, !takes_any_number(intrinsic), &mut general);
        let value = self.out.finish(general);
        if gives_up {
            self.release(args[args.len() - 1], step.inst.op.operands[step.args.len() - 1]);
        }
        self.out.give(&mut merge, value);
        self.out.finish(merge)
    }

    fn common_case(
        &mut self,
        intrinsic: Intrinsic,
        args: &[Unpacked],
        held: Type,
        gives_up: bool,
        slow: &mut Label,
    ) -> Unpacked {
        let (first, last) = (args[0], args[args.len() - 1]);
        let (tag, payload) = match intrinsic {
            Intrinsic::ListLength
            | Intrinsic::ListGet
            | Intrinsic::ListAt
            | Intrinsic::ListFirst
            | Intrinsic::ListLast
            | Intrinsic::ListEach(_)
            | Intrinsic::TuplePart
            | Intrinsic::TupleLength
            | Intrinsic::NewList
            | Intrinsic::NewMap
            | Intrinsic::FloatConstant(_)
            | Intrinsic::Unboxed(_)
            | Intrinsic::OwnsLastSlot
            | Intrinsic::Is
            | Intrinsic::TypeName
            | Intrinsic::Equal
            | Intrinsic::Require
            | Intrinsic::Call
            | Intrinsic::TableGet
            | Intrinsic::TableGetOrCall
            | Intrinsic::TableHas
            | Intrinsic::TableSet
            | Intrinsic::TableKeys
            | Intrinsic::TableValues
            | Intrinsic::NewResult(_)
            | Intrinsic::ResultIs(_)
            | Intrinsic::ResultContent(_)
            | Intrinsic::ResultValue
            | Intrinsic::ErrorKind
            | Intrinsic::ErrorMessage => {
                unreachable!("these have instructions of their own")
            }
            Intrinsic::TableLength => (Tag::Integer, self.table_length(first)),
            Intrinsic::ListIsEmpty | Intrinsic::TableIsEmpty | Intrinsic::TextIsEmpty => {
                let length = match intrinsic {
                    Intrinsic::ListIsEmpty => self.list_length(first).payload,
                    Intrinsic::TableIsEmpty => self.table_length(first),
                    _ => self.out.load_bytes(first.payload, TEXT_LENGTH, 4, Region::Text),
                };
                let is_empty = self.out.compare_to(Comparison::Equal, length, 0);
                return self.outcome_of(|this, yes, no| this.out.branch(is_empty, yes, no));
            }
            Intrinsic::ListSet => return self.set_element(args, held, gives_up, slow),
            Intrinsic::ListPush => return self.push_element(first, last, gives_up, slow),
            Intrinsic::ListPop => return self.pop_element(first, held, slow),
            Intrinsic::BytesLength => {
                (Tag::Integer, self.out.load(first.payload, layout::BYTES_LENGTH, Region::ListLength))
            }
            Intrinsic::BytesGet => (Tag::Integer, self.read_bytes(first, last, 1, slow)),
            Intrinsic::BytesSet => return self.write_bytes(first, args[1], 1, last, slow),
            Intrinsic::BytesPush => return self.push_byte(first, last, slow),
            Intrinsic::BytesRead | Intrinsic::BytesWrite => match self.literal_width(args[2]) {
                Some(width) if intrinsic == Intrinsic::BytesRead => {
                    (Tag::Integer, self.read_bytes(first, args[1], width, slow))
                }
                Some(width) => return self.write_bytes(first, args[1], width, last, slow),
                None => {
                    *slow = Label::cold_if(self.out.is_cold());
                    self.out.jump(slow);
                    return self.out.null();
                }
            },
            Intrinsic::TextLength => {
                (Tag::Integer, self.out.load_bytes(first.payload, TEXT_CHARS, 4, Region::Text))
            }
            Intrinsic::TextCharCode => (Tag::Integer, self.ascii_at(first, last, slow)),
            Intrinsic::TextCharAt => {
                let character = self.character_at(first, last, slow);
                return self.retain(character);
            }
            Intrinsic::TextAt => {
                let position = self.counted_from_end(first, last, slow);
                let character = self.character_at(first, position, slow);
                return self.retain(character);
            }
            Intrinsic::TextSubstring => {
                let [start, end] = self.expect_both(args[1], last, Tag::Integer, slow);
                let length = self.out.op(Low::Int(IntOp::Subtract), &[end, start], Machine::I64);
                let is_one = self.out.compare_to(Comparison::Equal, length, 1);
                self.out.guard(is_one, true, slow);
                let start = self.out.known(Tag::Integer, start);
                let character = self.character_at(first, start, slow);
                return self.retain(character);
            }
            Intrinsic::Character => {
                let code = self.out.expect_payload(first, Tag::Integer, slow);
                let is_ascii = self.out.compare_to(Comparison::Below, code, layout::EMPTY_TEXT as i64);
                self.out.guard(is_ascii, true, slow);
                let character = self.ascii_character(code);
                return self.retain(character);
            }
            Intrinsic::ToFloat => (Tag::Float, self.expect_float(first, false, slow)),
            Intrinsic::SquareRoot => {
                let float = self.expect_float(first, false, slow);
                (Tag::Float, self.out.op(Low::Float(FloatOp::SquareRoot), &[float], Machine::F64))
            }
            Intrinsic::Absolute => return self.absolute(first, slow),
            Intrinsic::Minimum | Intrinsic::Maximum => {
                return self.extreme(first, last, intrinsic == Intrinsic::Minimum, slow);
            }
            Intrinsic::Clamp => return self.clamp([first, args[1], last], slow),
            Intrinsic::Sign => return self.sign(first, slow),
            Intrinsic::IsNaN => {
                let float = self.expect_float(first, false, slow);
                let is_ordered =
                    self.out.op(Low::CompareFloats(Comparison::Equal), &[float, float], Machine::Bool);
                let args = [is_ordered, self.out.int(0), self.out.int(1)];
                (Tag::Bool, self.out.op(Low::Select, &args, Machine::I64))
            }
            Intrinsic::Floor | Intrinsic::Ceiling | Intrinsic::Round | Intrinsic::Truncate => {
                return self.by_number(
                    first,
                    slow,
                    |_, integer, _| integer,
                    |this, float, slow| this.rounded(float, intrinsic, slow),
                );
            }
            Intrinsic::FloorDivide | Intrinsic::Modulo => {
                let [a, b] = self.expect_both(first, last, Tag::Integer, slow);
                let is_too_small = self.out.compare_to(Comparison::Less, b, 1);
                self.out.guard(is_too_small, false, slow);
                let divides = intrinsic == Intrinsic::FloorDivide;
                (Tag::Integer, if divides { self.floor_divide(a, b) } else { self.modulo(a, b) })
            }
            Intrinsic::WrappingAdd | Intrinsic::WrappingMultiply => {
                let integers = self.expect_both(first, last, Tag::Integer, slow);
                let op = if intrinsic == Intrinsic::WrappingAdd { IntOp::Add } else { IntOp::Multiply };
                (Tag::Integer, self.out.op(Low::Int(op), &integers, Machine::I64))
            }
        };
        self.out.known(tag, payload)
    }

    fn unboxed(&mut self, step: &Step, function: Unboxed, args: &[Unpacked], slow: &mut Label) -> Unpacked {
        let is_pure = function.is_pure();
        let mut operands = vec![self.out.address(Symbol::Unboxed(step.site()))];
        for &arg in args {
            operands.push(match is_pure {
                true => self.expect_float(arg, false, slow),
                false => self.out.int_op(IntOp::Add, arg.payload, layout::STATE as i64),
            });
        }
        let machine = if function.result() == Tag::Float { Machine::F64 } else { Machine::I64 };
        let result = self.out.op(Low::CallUnboxed { is_pure }, &operands, machine);
        if machine == Machine::I64 {
            let has_declined = self.out.compare_to(Comparison::Equal, result, Unboxed::DECLINED);
            self.out.guard(has_declined, false, slow);
        }
        self.out.known(function.result(), result)
    }

    /// A position in a text that is ASCII, with the length added if it is negative.
    fn counted_from_end(&mut self, text: Unpacked, position: Unpacked, slow: &mut Label) -> Unpacked {
        let position = self.out.expect_payload(position, Tag::Integer, slow);
        let length = self.out.load_bytes(text.payload, TEXT_LENGTH, 4, Region::Text);
        let sign = self.out.int_op(IntOp::ShiftRight, position, 63);
        let start = self.out.op(Low::Int(IntOp::And), &[length, sign], Machine::I64);
        let position = self.out.op(Low::Int(IntOp::Add), &[start, position], Machine::I64);
        self.out.known(Tag::Integer, position)
    }

    /// The byte at a position inside a text that is ASCII.
    fn ascii_at(&mut self, text: Unpacked, position: Unpacked, slow: &mut Label) -> ValueId {
        let position = self.out.expect_payload(position, Tag::Integer, slow);
        let [length, chars] = [TEXT_LENGTH, TEXT_CHARS]
            .map(|offset| self.out.load_bytes(text.payload, offset, 4, Region::Text));
        for (comparison, a) in [(Comparison::Equal, chars), (Comparison::Below, position)] {
            let holds = self.out.compare(comparison, a, length);
            self.out.guard(holds, true, slow);
        }
        let bytes = self.out.load(text.payload, TEXT_BYTES, Region::Text);
        let address = self.out.op(Low::Int(IntOp::Add), &[bytes, position], Machine::I64);
        self.out.load_bytes(address, 0, 1, Region::Text)
    }

    fn character_at(&mut self, text: Unpacked, position: Unpacked, slow: &mut Label) -> Unpacked {
        let code = self.ascii_at(text, position, slow);
        self.ascii_character(code)
    }

    fn ascii_character(&mut self, code: ValueId) -> Unpacked {
        let session = self.out.address(Symbol::Session);
        let characters = self.out.int_op(IntOp::Add, session, layout::CHARACTERS as i64);
        let offset = self.out.int_op(IntOp::Multiply, code, size_of::<CharacterCell>() as i64);
        let cell = self.out.op(Low::Int(IntOp::Add), &[characters, offset], Machine::I64);
        self.out.known(Tag::Text, cell)
    }

    /// One character of a text, as the session's own string of it.
    fn kept_character(&mut self, step: &Step, counts_from_end: bool) -> Unpacked {
        let (mut slow, mut merge) = (Label::COLD, Merge::default());
        let (text, mut position) = (step.args[0], step.args[1]);
        if counts_from_end {
            position = self.counted_from_end(text, position, &mut slow);
        }
        let character = self.character_at(text, position, &mut slow);
        self.out.give(&mut merge, character);
        if self.out.resume(slow) {
            let character = self.by_helper(step, Helper::Character);
            self.out.give(&mut merge, character);
        }
        let character = self.out.finish(merge);
        self.kept.insert(character.payload);
        character
    }

    /// `b` is positive. For a negative `a` the answer is `~(~a / b)`, so one unsigned division serves both signs.
    fn floor_divide(&mut self, a: ValueId, b: ValueId) -> ValueId {
        if let Some(power) = self.power_of_two(b) {
            return self.out.int_op(IntOp::ShiftRight, a, power.ilog2().into());
        }
        let sign = self.out.int_op(IntOp::ShiftRight, a, 63);
        let natural = self.out.op(Low::Int(IntOp::Xor), &[a, sign], Machine::I64);
        let quotient = self.out.op(Low::Int(IntOp::DivideUnsigned), &[natural, b], Machine::I64);
        self.out.op(Low::Int(IntOp::Xor), &[quotient, sign], Machine::I64)
    }

    /// `b` is positive. Where `a` is proved not to be negative, only the remainder is left of this.
    fn modulo(&mut self, a: ValueId, b: ValueId) -> ValueId {
        if let Some(power) = self.power_of_two(b) {
            return self.out.int_op(IntOp::And, a, power - 1);
        }
        let remainder = self.out.op(Low::Int(IntOp::Remainder), &[a, b], Machine::I64);
        let is_negative = self.out.compare_to(Comparison::Less, remainder, 0);
        let raised = self.out.op(Low::Int(IntOp::Add), &[remainder, b], Machine::I64);
        self.out.op(Low::Select, &[is_negative, raised, remainder], Machine::I64)
    }

    fn power_of_two(&self, value: ValueId) -> Option<i64> {
        self.out.graph[value].integer().filter(|&known| known > 0 && known.count_ones() == 1)
    }

    fn absolute(&mut self, value: Unpacked, slow: &mut Label) -> Unpacked {
        let of_integer = |this: &mut Self, integer, slow: &mut Label| {
            let args = [this.out.int(0), integer];
            let negated = this.checked(IntOp::Subtract, args, slow);
            let is_negative = this.out.compare_to(Comparison::Less, integer, 0);
            this.out.op(Low::Select, &[is_negative, negated, integer], Machine::I64)
        };
        self.by_number(value, slow, of_integer, |this, float, _| {
            let size = this.out.op(Low::Float(FloatOp::Absolute), &[float], Machine::F64);
            this.out.known(Tag::Float, size)
        })
    }

    fn extreme(&mut self, a: Unpacked, b: Unpacked, least: bool, slow: &mut Label) -> Unpacked {
        let (mut other, mut merge) = (Label::WARM, Merge::default());
        let [x, y] = self.expect_both(a, b, Tag::Integer, &mut other);
        let is_less = self.out.compare(Comparison::Less, x, y);
        let chosen =
            self.out.op(Low::Select, &if least { [is_less, x, y] } else { [is_less, y, x] }, Machine::I64);
        self.out.give_known(&mut merge, Tag::Integer, chosen);
        self.out.resume(other);
        let [x, y] = self.expect_both(a, b, Tag::Float, slow);
        for [low, high] in [[x, y], [y, x]] {
            let (is_less, mut next) =
                (self.out.op(Low::CompareFloats(Comparison::Less), &[low, high], Machine::Bool), Label::WARM);
            self.out.guard(is_less, true, &mut next);
            self.out.give_known(&mut merge, Tag::Float, if least { low } else { high });
            self.out.resume(next);
        }
        self.out.jump(slow);
        self.out.finish(merge)
    }

    /// What is not all integers is compared as floats, but an operand is given as it is.
    fn clamp(&mut self, operands: [Unpacked; 3], slow: &mut Label) -> Unpacked {
        let (mut other, mut merge) = (Label::WARM, Merge::default());
        if operands.iter().all(|operand| operand.tags.has(Tag::Integer)) {
            let [x, least, most] =
                operands.map(|operand| self.out.expect_payload(operand, Tag::Integer, &mut other));
            let is_in_order = self.out.compare(Comparison::LessOrEqual, least, most);
            self.out.guard(is_in_order, true, slow);
            let is_below = self.out.compare(Comparison::Less, x, least);
            let raised = self.out.op(Low::Select, &[is_below, least, x], Machine::I64);
            let is_above = self.out.compare(Comparison::Less, most, raised);
            let chosen = self.out.op(Low::Select, &[is_above, most, raised], Machine::I64);
            self.out.give_known(&mut merge, Tag::Integer, chosen);
            self.out.resume(other);
        }
        let numbers = operands.map(|operand| self.out.expect(operand, TagSet::NUMBERS, slow));
        let [x, least, most] = numbers.map(|number| self.expect_float(number, true, slow));
        let is_in_order =
            self.out.op(Low::CompareFloats(Comparison::LessOrEqual), &[least, most], Machine::Bool);
        self.out.guard(is_in_order, true, slow);
        for (ascending, bound) in [([x, least], numbers[1]), ([most, x], numbers[2])] {
            let is_beyond = self.out.op(Low::CompareFloats(Comparison::Less), &ascending, Machine::Bool);
            let mut within = Label::cold_if(self.out.is_cold());
            self.out.guard(is_beyond, true, &mut within);
            self.out.give(&mut merge, bound);
            self.out.resume(within);
        }
        self.out.give(&mut merge, numbers[0]);
        self.out.finish(merge)
    }

    fn sign(&mut self, value: Unpacked, slow: &mut Label) -> Unpacked {
        let of_integer = |this: &mut Self, integer, _: &mut Label| {
            let [zero, one] = [0, 1].map(|number| this.out.int(number));
            let is_positive = this.out.compare(Comparison::Less, zero, integer);
            let otherwise = this.out.int_op(IntOp::ShiftRight, integer, 63);
            this.out.op(Low::Select, &[is_positive, one, otherwise], Machine::I64)
        };
        self.by_number(value, slow, of_integer, |this, float, _| {
            let (zero, mut sign) = (this.out.float(0.0), float);
            for (ascending, unit) in [([zero, float], 1.0), ([float, zero], -1.0)] {
                let holds = this.out.op(Low::CompareFloats(Comparison::Less), &ascending, Machine::Bool);
                let args = [holds, this.out.float(unit), sign];
                sign = this.out.op(Low::Select, &args, Machine::F64);
            }
            this.out.known(Tag::Float, sign)
        })
    }

    fn rounded(&mut self, float: ValueId, rounding: Intrinsic, slow: &mut Label) -> Unpacked {
        let args = [self.out.op(Low::Float(FloatOp::Absolute), &[float], Machine::F64), self.out.float(9e18)];
        let is_in_range = self.out.op(Low::CompareFloats(Comparison::Less), &args, Machine::Bool);
        self.out.guard(is_in_range, true, slow);
        let mut integer = self.out.op(Low::FloatToInt, &[float], Machine::I64);
        let whole = self.out.op(Low::IntToFloat, &[integer], Machine::F64);
        // This difference is exact.
        let fraction = self.out.op(Low::Float(FloatOp::Subtract), &[float, whole], Machine::F64);
        let [zero, half, minus_half] = [0.0, 0.5, -0.5].map(|bound| self.out.float(bound));
        let steps: &[_] = match rounding {
            Intrinsic::Floor => &[(Comparison::Less, [float, whole], -1)],
            Intrinsic::Ceiling => &[(Comparison::Less, [zero, fraction], 1)],
            Intrinsic::Round => &[
                (Comparison::LessOrEqual, [half, fraction], 1),
                (Comparison::LessOrEqual, [fraction, minus_half], -1),
            ],
            _ => &[],
        };
        for (comparison, operands, step) in steps {
            let moves = self.out.op(Low::CompareFloats(*comparison), operands, Machine::Bool);
            let moved = self.out.int_op(IntOp::Add, integer, *step);
            integer = self.out.op(Low::Select, &[moves, moved, integer], Machine::I64);
        }
        self.out.known(Tag::Integer, integer)
    }

    /// The length or an item of a sequence that is not known to be a list.
    pub(super) fn sequence(&mut self, step: &Step) -> Unpacked {
        let is_length = is(step.inst, Op::SequenceLength);
        if step.tags == TagSet::of(Tag::Text) && !step.owns_result {
            return self.kept_character(step, false);
        }
        self.or_general(step, true, |this, slow| {
            let (mut other, mut merge) = (Label::WARM, Merge::default());
            let list = this.out.expect(step.args[0], TagSet::of(Tag::List), &mut other);
            let value = if is_length {
                this.list_length(list)
            } else {
                // A provider may have given fewer keys than values.
                let (position, length) = (step.args[1].payload, this.list_length(list).payload);
                let is_inside = this.out.compare(Comparison::Below, position, length);
                this.out.guard(is_inside, true, slow);
                let value = this.load_element(list, position, step.ty);
                this.retain(value)
            };
            this.out.give(&mut merge, value);
            this.out.resume(other);
            if !is_length {
                let mut other = Label::WARM;
                this.out.expect(step.args[0], TagSet::of(Tag::Null), &mut other);
                this.out.give(&mut merge, step.args[1]);
                this.out.resume(other);
            }
            let text = this.out.expect(step.args[0], TagSet::of(Tag::Text), slow);
            let intrinsic = if is_length { Intrinsic::TextLength } else { Intrinsic::TextCharAt };
            let value = this.common_case(
                intrinsic,
                &[text, step.args[step.args.len() - 1]],
                Type::NEVER,
                false,
                slow,
            );
            this.out.give(&mut merge, value);
            this.out.finish(merge)
        })
    }
}
