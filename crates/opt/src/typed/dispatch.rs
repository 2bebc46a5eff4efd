//! Turns a dynamic call or field access into tests of the receiver, each leading to a direct form. What no test
//! covers takes the general route, which is also what raises for a receiver that has no such member.

use std::hash::Hash;

use nyash_infer::{ITEMS, Locations, Shape, Target, Type};
use nyash_kernel::{Access, ClassId, ClassKind, Intrinsic, Selector, Tag, TagSet, layout};
use nyash_mir::Op;
use nyash_mir::effects::{Effects, Raises};
use nyash_mir::graph::{BlockId, Terminator, ValueId};
use nyash_model::FunctionId;
use nyash_model::hir::{CompareOp, Constant, FunctionKind};

use super::build::{Builder, MirSite, NO_VALUE, Use, types_of};
use super::method_tables::Tabled;
use super::{Kind, TypedValue};
use crate::Heat;

/// Past this many direct forms, the general route is no slower than the tests.
const MAX_CASES: usize = 24;
/// Past this many, each case runs too seldom to earn a copy of any callee but a tiny one.
const FEW_CASES: usize = 6;
/// How many classes a foreign receiver is tested for.
const MAX_GUESSES: usize = 6;
/// How many of a program's classes are tried as guesses. The providers' come first.
const MAX_CANDIDATES: usize = 1000;

impl Builder<'_> {
    /// The receiver's classes, and those that it might have if it is foreign, grouped by what `answer` says of them.
    fn cases<K: Copy + Eq + Hash>(
        &mut self,
        ty: Type,
        answer: impl Fn(&mut Self, ClassId) -> Option<K>,
    ) -> Vec<(K, Type)> {
        let mut keyed = Vec::new();
        for case in self.solver.types.cases(ty) {
            let Some(key) = answer(self, case.class) else { continue };
            keyed.push((key, case.ty));
            // A test of the class passes a foreign cell of that class too.
            keyed.extend(self.solver.foreign_of_class(ty, case.class).map(|foreign| (key, foreign)));
        }
        if ty.is_foreign() {
            let guesses = self.solver.runtime().classes().take(MAX_CANDIDATES).filter_map(|class| {
                self.solver.types.meter.charge(1);
                let foreign = self.solver.foreign_of_class(ty, class)?;
                Some((answer(self, class)?, foreign))
            });
            keyed.extend(guesses.take(MAX_GUESSES));
        }
        // A group that has overflowed no longer says which classes to test for.
        self.solver.types.group(&keyed).into_iter().filter(|(_, ty)| !ty.is_foreign()).collect()
    }

    fn dispatch<K>(
        &mut self,
        site: MirSite,
        args: &[Use],
        tabled: Option<Tabled>,
        cases: Vec<(K, Type)>,
        direct: impl Fn(&mut Self, K, &[Use]) -> ValueId,
    ) -> ValueId {
        let (receiver, mut rest) = args[0];
        let mut args = args.to_vec();
        // The classes that have been tested for, whose dead boxes have failed the test.
        let mut mortals = Type::NEVER;
        let merge = self.graph.add_block();
        let result = site.op.result().map(|_| self.graph.add_param(merge, TypedValue::owned(site.ty)));
        let mut is_merged = false;
        let mut finish = |builder: &mut Self, value: ValueId| {
            is_merged |= builder.block.is_some();
            builder.terminate(Terminator::Jump(merge, result.map(|_| value).into_iter().collect()));
        };
        if let Some(tabled) = tabled {
            let (address, is_present) = self.look_up(&tabled, args[0]);
            rest = self.solver.types.difference(rest, tabled.receivers);
            if self.solver.is_mortal(tabled.receivers) {
                mortals = tabled.receivers;
            }
            let otherwise = (!rest.is_never() || !mortals.is_never()).then(|| self.go_on_if(is_present));
            let value = self.call_at(site, &tabled, address, &args);
            finish(self, value);
            self.block = otherwise;
        }
        for (key, ty) in cases.into_iter().take(MAX_CASES) {
            let mortal = self.solver.is_mortal(ty);
            let possible = self.solver.types.union(rest, mortals);
            rest = self.solver.types.difference(rest, ty);
            mortals = self.solver.types.union(mortals, if mortal { ty } else { Type::NEVER });
            let otherwise = (!rest.is_never() || !mortals.is_never()).then(|| {
                let holds = self.test((receiver, possible), ty, mortal);
                self.go_on_if(holds)
            });
            args[0].1 = ty;
            let value = direct(self, key, &args);
            finish(self, value);
            self.block = otherwise;
        }
        if let Some(block) = self.block {
            args[0].1 = rest;
            let (mut ty, writes) = self.evaluate(site, &args);
            if let Op::BoxCall(selector) = site.op {
                let when_dead = self.solver.result_when_dead(mortals, selector, &types_of(&args[1..]));
                ty = self.solver.types.union(ty, when_dead);
            }
            self.graph[block].cold |= ty.is_never();
            args[0].1 = self.solver.types.union(rest, mortals);
            let value = self.work(site, Kind::Mir(site.op), &args, (ty, writes));
            finish(self, value);
        }
        self.block = is_merged.then_some(merge);
        result.unwrap_or(NO_VALUE)
    }

    /// Gives the block that is gone to otherwise.
    fn go_on_if(&mut self, condition: ValueId) -> BlockId {
        let [then, otherwise] = [(); 2].map(|()| self.graph.add_block());
        self.terminate(Terminator::Branch(condition, then, otherwise));
        self.block = Some(then);
        otherwise
    }

    pub(super) fn field(&mut self, site: MirSite, selector: Selector, args: &[Use]) -> ValueId {
        let reads = matches!(site.op, Op::GetField(_));
        let cases = self.cases(args[0].1, |builder, class| match builder.solver.access(class, selector) {
            Access::Slot(slot) => Some(Access::Slot(slot)),
            Access::WeakSlot(slot) | Access::Part(slot) if reads => Some(Access::Slot(slot)),
            Access::Property(getter) if reads => Some(Access::Property(getter)),
            Access::Entry if !site.is_cold && builder.solver.runtime().has_table_entries(class) => {
                Some(Access::Entry)
            }
            _ => None,
        });
        self.dispatch(site, args, None, cases, |builder, access, args| match access {
            Access::Property(getter) => builder.call(site, getter, args),
            Access::Slot(slot) if reads => {
                let held = builder.solver.read(args[0].1, slot);
                let only = builder.solver.only_number_in_field(args[0].1, selector.name);
                builder.get_number(Some(args[0]), slot, held, only)
            }
            Access::Slot(slot) => {
                builder.set(Some(args[0]), slot, args[1]);
                NO_VALUE
            }
            Access::Entry => builder.entry_as_field(site, selector.name, args),
            _ => unreachable!("only slots, entries and properties have direct forms"),
        })
    }

    pub(super) fn method_call(&mut self, site: MirSite, selector: Selector, args: &[Use]) -> ValueId {
        let is_guess = args[0].1.is_foreign();
        let mut cases = self.cases(args[0].1, |builder, class| {
            match builder.solver.target(class, selector, args.len() - 1) {
                Target::Declared(function) if is_guess && builder.heat(function) == Heat::Unused => None,
                target @ (Target::Declared(_) | Target::Native { .. } | Target::Field(Access::Slot(_))) => {
                    Some(target)
                }
                _ => None,
            }
        });
        cases.sort_by_key(|case| match case.0 {
            Target::Declared(function) => std::cmp::Reverse(Some(self.heat(function))),
            _ => std::cmp::Reverse(None),
        });
        let site = MirSite { is_crowded: cases.len() > FEW_CASES, ..site };
        let tabled = self.table_of(&mut cases, args);
        // What is left beside a table has seldom run, and the general route serves it as well as a call through the VM.
        let is_seldom = |target| matches!(target, Target::Declared(function) if !matches!(self.heat(function), Heat::Warm(_)));
        cases.retain(|case| tabled.is_none() || !is_seldom(case.0));
        self.dispatch(site, args, tabled, cases, |builder, target, args| match target {
            Target::Declared(function) => builder.call_adapting(site, function, args, args),
            Target::Native { class, intrinsic, ignores_receiver } => {
                builder.native(site, Some(class), intrinsic, ignores_receiver, args)
            }
            Target::Field(Access::Slot(slot)) => {
                builder.holding(site, args[0], slot, |builder, site, function| {
                    builder.value_call(
                        MirSite { op: Op::CallValue, ..site },
                        &[&[function], &args[1..]].concat(),
                    )
                })
            }
            _ => unreachable!("only these have direct forms"),
        })
    }

    /// A call of a function with the inputs that are `written`. The site's own `operands` are for its general route.
    fn call_adapting(&mut self, site: MirSite, id: FunctionId, written: &[Use], operands: &[Use]) -> ValueId {
        let runtime = self.solver.runtime().clone();
        let (function, absent) = (&runtime.program()[id], runtime.program().absent.map(Constant::Variant));
        let (fixed, rest) = written.split_at(function.fixed_inputs().min(written.len()));
        if function.takes.has_rest() && !self.is_short_list(rest) {
            return self.general(site, operands);
        }
        let mut inputs = fixed.to_vec();
        if let Some(absent) = absent.filter(|_| fixed.len() < function.fixed_inputs()) {
            let ty = self.solver.constant(absent);
            inputs.resize(function.fixed_inputs(), self.constant(absent, ty));
        }
        if !function.takes.has_rest() {
            return self.call(site, id, &inputs);
        }
        let (ty, _) = self.evaluate(MirSite { op: Op::NewArray, ..site }, rest);
        let elements: Vec<_> = rest.iter().map(|&element| (self.retain(element), element.1)).collect();
        let array = (self.simple(Kind::MakeList, &elements, Some(TypedValue::owned(ty))), ty);
        inputs.push(array);
        let site = self.releasing(site, array);
        let result = self.call(site, id, &inputs);
        self.release(array);
        result
    }

    /// Runs `work` while holding what is in a slot.
    fn holding(
        &mut self,
        site: MirSite,
        holder: Use,
        slot: u32,
        work: impl FnOnce(&mut Self, MirSite, Use) -> ValueId,
    ) -> ValueId {
        let ty = self.solver.read(holder.1, slot);
        let held = (self.get(Some(holder), slot, ty), ty);
        if self.block.is_none() {
            return held.0;
        }
        let site = self.releasing(site, held);
        let value = work(self, site, held);
        self.release(held);
        value
    }

    /// The same site, but its errors release a value on their way.
    pub(super) fn releasing(&mut self, site: MirSite, value: Use) -> MirSite {
        let failed = self.graph.add_block();
        let resume = self.block.replace(failed);
        self.release(value);
        self.pass_error_on(site);
        self.block = resume;
        MirSite { error: Some(failed), ..site }
    }

    pub(super) fn value_call(&mut self, site: MirSite, args: &[Use]) -> ValueId {
        let runtime = self.solver.runtime().clone();
        let atoms = self.solver.types.atoms(args[0].1);
        let closures = atoms.iter().filter_map(|&atom| match self.solver.types.shape(atom) {
            Shape::Closure(id) if runtime.program()[id].takes.accepts(args.len() - 1) => {
                Some((id, self.solver.types.of_atoms(&[atom])))
            }
            _ => None,
        });
        let mut cases: Vec<_> = closures.collect();
        cases.sort_by_key(|case| std::cmp::Reverse(self.heat(case.0)));
        let site = MirSite { is_crowded: cases.len() > FEW_CASES, ..site };
        self.dispatch(site, args, None, cases, |builder, id, args| match runtime.program()[id].kind {
            FunctionKind::Plain => builder.call_adapting(site, id, &args[1..], args),
            FunctionKind::Lambda => builder.call_adapting(site, id, args, args),
            FunctionKind::Method => {
                builder.holding(site, args[0], layout::FIRST_CAPTURE, |builder, site, receiver| {
                    builder.call_adapting(site, id, &[&[receiver], &args[1..]].concat(), args)
                })
            }
        })
    }

    /// A provider's method on a receiver of one class, or a library function.
    pub(super) fn native(
        &mut self,
        site: MirSite,
        class: Option<ClassId>,
        intrinsic: Option<Intrinsic>,
        ignores_receiver: bool,
        args: &[Use],
    ) -> ValueId {
        let (ty, writes) = self.evaluate(site, args);
        let operands = &args[usize::from(ignores_receiver)..];
        match intrinsic {
            Some(Intrinsic::ListLength) => return self.length(args[0]).0,
            Some(Intrinsic::ListAt) if !self.solver.types.tags(args[1].1).has(Tag::Integer) => {
                return self.native(site, class, None, ignores_receiver, args);
            }
            Some(get @ (Intrinsic::ListGet | Intrinsic::ListAt)) => {
                let integers = self.solver.types.with_tags(args[1].1, TagSet::of(Tag::Integer));
                self.require(site, args, 1, integers);
                let length = self.length(args[0]);
                let mut position = (args[1].0, integers);
                if get == Intrinsic::ListAt {
                    position = self.counted_from_end(position, length);
                }
                return self.element(&[args[0], position, length], ty);
            }
            Some(end @ (Intrinsic::ListFirst | Intrinsic::ListLast)) => {
                let length = self.length(args[0]);
                let position = match end {
                    Intrinsic::ListFirst => self.integer(0),
                    _ => self.plus(length, -1),
                };
                return self.element(&[args[0], position, length], ty);
            }
            Some(Intrinsic::ListEach(each)) => {
                let looped = self.each(MirSite { ty, ..site }, each, args);
                return looped.unwrap_or_else(|| self.native(site, class, None, ignores_receiver, args));
            }
            Some(intrinsic @ (Intrinsic::TableGet | Intrinsic::TableHas | Intrinsic::TableSet)) => {
                let general = |builder: &mut Self| builder.native(site, class, None, ignores_receiver, args);
                if let Some(value) = self.record_call(intrinsic, args, ty, general) {
                    return value;
                }
                let inline = self.searches_inline(site, intrinsic, args);
                return if inline { self.table_call(intrinsic, args, ty, general) } else { general(self) };
            }
            Some(intrinsic @ Intrinsic::TableGetOrCall) => {
                let general = |builder: &mut Self| builder.native(site, class, None, ignores_receiver, args);
                let inline = self.searches_inline(site, intrinsic, args)
                    && self.is_within(args[2].1, TagSet::of(Tag::Function));
                return if inline { self.table_call(intrinsic, args, ty, general) } else { general(self) };
            }
            Some(Intrinsic::Equal) => {
                let op = Op::Compare(CompareOp::Equal);
                let error = site.error.filter(|_| self.solver.may_raise(op, &types_of(args)));
                return self.general(MirSite { op, error, ..site }, args);
            }
            Some(Intrinsic::Require) => {
                let general = |builder: &mut Self| builder.native(site, class, None, ignores_receiver, args);
                if operands[0].1 != Type::BOOL {
                    return general(self);
                }
                let holds = self.simple(Kind::Mir(Op::Truth), &operands[..1], Some(TypedValue::ANSWER));
                return self.mostly(holds, ty, Self::null, general);
            }
            Some(Intrinsic::Call) => return self.value_call(MirSite { op: Op::CallValue, ty, ..site }, args),
            Some(intrinsic @ (Intrinsic::Is | Intrinsic::TypeName)) => {
                return match class.and_then(|class| self.answer_of_class(intrinsic, class, args)) {
                    Some(answer) => {
                        let answer = self.constant(answer, ty);
                        self.retain(answer)
                    }
                    None => self.native(site, class, None, ignores_receiver, args),
                };
            }
            Some(intrinsic @ (Intrinsic::TuplePart | Intrinsic::TupleLength)) => {
                let answer = class.and_then(|class| self.answer_of_tuple(intrinsic, class, args));
                return answer.unwrap_or_else(|| self.native(site, class, None, ignores_receiver, args));
            }
            Some(Intrinsic::FloatConstant(bits)) => return self.constant(Constant::Float(bits), ty).0,
            Some(Intrinsic::NewResult(is_ok)) => return self.new_result(operands[0], is_ok, ty),
            Some(Intrinsic::ResultIs(is_ok)) => return self.result_is(args[0], is_ok),
            Some(Intrinsic::ResultContent(is_ok)) => return self.result_content(args[0], is_ok, ty),
            Some(Intrinsic::ResultValue) => {
                let general = |builder: &mut Self| builder.native(site, class, None, ignores_receiver, args);
                let is_ok = self.result_is(args[0], true);
                return self.mostly(is_ok, ty, |builder| builder.read_slot(args[0], ITEMS), general);
            }
            Some(Intrinsic::ErrorKind) => return self.get(Some(args[0]), layout::ERROR_KIND, ty),
            Some(Intrinsic::ErrorMessage) => return self.get(Some(args[0]), layout::ERROR_MESSAGE, ty),
            _ => {}
        }
        let raises = match intrinsic {
            Some(intrinsic) if takes_any_number(intrinsic) => {
                operands.iter().any(|&(_, ty)| !self.is_within(ty, TagSet::NUMBERS))
            }
            Some(intrinsic) => Effects::of_intrinsic(intrinsic).raises != Raises::Never,
            None => true,
        };
        let held =
            if class == Some(ClassId::LIST) { self.solver.read(args[0].1, ITEMS) } else { Type::NEVER };
        let kind = Kind::Native { op: site.op, class, intrinsic, ignores_receiver, held };
        self.work(MirSite { error: site.error.filter(|_| raises), ..site }, kind, args, (ty, writes))
    }

    /// [`Self::either`], where the second way is seldom taken.
    fn mostly(
        &mut self,
        condition: ValueId,
        ty: Type,
        then: impl FnOnce(&mut Self) -> ValueId,
        otherwise: impl FnOnce(&mut Self) -> ValueId,
    ) -> ValueId {
        self.either(condition, Some(ty), then, |builder| {
            if let Some(block) = builder.block {
                builder.graph[block].cold = true;
            }
            otherwise(builder)
        })
    }

    /// A position with the length added if it is negative, which cannot overflow.
    fn counted_from_end(&mut self, position: Use, length: Use) -> Use {
        if let Some(&known) = self.integers.get(&position.0) {
            return if known < 0 { self.plus(length, known) } else { position };
        }
        let zero = self.integer(0);
        let is_negative = self.compare(CompareOp::Less, position, zero);
        let start = self.either(is_negative, Some(Type::INTEGER), |_| length.0, |_| zero.0);
        self.sum((start, Type::INTEGER), position)
    }

    /// The length of a tuple of a known class, or its part at a literal position.
    fn answer_of_tuple(&mut self, intrinsic: Intrinsic, class: ClassId, args: &[Use]) -> Option<ValueId> {
        let runtime = self.solver.runtime();
        let ClassKind::Variant(id) = runtime.class(class).kind else { return None };
        let length = runtime.program()[id].parts;
        if intrinsic == Intrinsic::TupleLength {
            return Some(self.integer(length.into()).0);
        }
        Some(match u32::try_from(*self.integers.get(&args[1].0)?) {
            Ok(slot) if slot < length => self.read_slot(args[0], slot),
            _ => self.null(),
        })
    }

    /// What a box of a known class says about its type, if the program has a literal for that.
    fn answer_of_class(&self, intrinsic: Intrinsic, class: ClassId, args: &[Use]) -> Option<Constant> {
        let (runtime, program) = (self.solver.runtime(), self.solver.runtime().program());
        match intrinsic {
            Intrinsic::Is => {
                Some(Constant::Bool(runtime.conforms(class, &program[*self.literals.get(&args[1].0)?])))
            }
            _ => program.names.find(&runtime.class(class).name).map(Constant::Text),
        }
    }

    /// Goes on only if an operand is one of `ty`. For any other, the site's general route is known to raise.
    pub(super) fn require(&mut self, site: MirSite, args: &[Use], index: usize, ty: Type) {
        if args[index].1 == ty {
            return;
        }
        let holds = self.test(args[index], ty, false);
        let [then, otherwise] = [(); 2].map(|()| self.graph.add_block());
        self.terminate(Terminator::Branch(holds, then, otherwise));
        self.graph[otherwise].cold = true;
        self.block = Some(otherwise);
        self.work(site, Kind::Mir(site.op), args, (Type::NEVER, Locations::NONE));
        self.block = Some(then);
    }
}

/// Whether it raises only for an operand that is no number.
pub fn takes_any_number(intrinsic: Intrinsic) -> bool {
    match intrinsic {
        Intrinsic::Unboxed(function) => function.is_pure(),
        _ => matches!(
            intrinsic,
            Intrinsic::SquareRoot | Intrinsic::ToFloat | Intrinsic::Sign | Intrinsic::IsNaN
        ),
    }
}
