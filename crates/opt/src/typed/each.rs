//! A method that calls a function with each element of a list, as a loop. The function can then be inlined like any other.
//!
//! **Invariant.** The loop makes the calls that the method would, and lets go of values in the order that [`Each`] states, also
//! when it raises.
//!
//! **Why it is sound.** Inference has already called the function with these elements, by the method's signature. Each pass reads
//! the length again, so the function may change the list. Nothing else sees the list that is being filled.
//!
//! ```text
//! xs.map(f)    →    ys = []; loop i < length at first && i < xs.length: x = xs[i]; ys.push(f(x))
//! ```

use nyash_infer::{ITEMS, Shape, Type};
use nyash_kernel::{Each, Tag, TagSet};
use nyash_mir::Op;
use nyash_mir::graph::{BlockId, Inst, Terminator, ValueId, Values};
use nyash_model::hir::{BinaryOp, CompareOp, Constant};

use super::build::{Builder, MirSite, Use, types_of};
use super::{Kind, Typed, TypedValue};
use crate::Heat;

/// What one pass works with.
struct Pass {
    each: Each,
    /// Its errors release all that the loop holds, but not the item.
    site: MirSite,
    position: Use,
    item: Use,
    /// The list that is being filled, what has been folded or counted, or the best element.
    so_far: Use,
    /// The answer for the best element.
    best_answer: Option<Use>,
    /// Where the loop ends early, with its result.
    done: BlockId,
}

impl Builder<'_> {
    /// It gives nothing, and writes nothing, unless the function is known and warm.
    pub(super) fn each(&mut self, site: MirSite, each: Each, args: &[Use]) -> Option<ValueId> {
        let (list, function) = self.block.map(|_| (args[0], args[args.len() - 1]))?;
        let items = self.solver.read(list.1, ITEMS);
        let inputs: &[Type] =
            if each == Each::Fold { &[function.1, site.ty, items] } else { &[function.1, items] };
        if !self.is_worth_a_loop(site, inputs) {
            return None;
        }
        let (answers, writes) = self.solver.evaluate(Op::CallValue, inputs, site.origin);
        // The VM could not take over in the middle of the method.
        if self.solver.may_end_world(writes | self.solver.finalisers_write()) {
            return None;
        }
        if each == Each::Fold && self.solver.types.union(site.ty, answers) != site.ty {
            return None;
        }
        // Only numbers are sure to have an order, and need no count.
        let keeps_best = matches!(each, Each::Least | Each::Greatest);
        if keeps_best && (answers.is_never() || !self.is_within(answers, TagSet::NUMBERS)) {
            return None;
        }

        let first_length = self.length(list);
        let start = self.start_of(site, each, args, first_length);
        let [header, ended, done] = [(); 3].map(|()| self.graph.add_block());
        let result = self.graph.add_param(done, TypedValue::owned(site.ty));
        let position = (self.graph.add_param(header, TypedValue::owned(Type::INTEGER)), Type::INTEGER);
        let mut entering = Values::from_elem(self.integer(0).0, 1);
        let mut so_far = start;
        if keeps_best || matches!(each, Each::Fold | Each::Count) {
            so_far = (self.graph.add_param(header, TypedValue::owned(site.ty)), site.ty);
            entering.push(start.0);
        }
        let best_answer = keeps_best.then(|| {
            entering.push(self.zero_among(answers));
            (self.graph.add_param(header, TypedValue::owned(answers)), answers)
        });
        self.terminate(Terminator::Jump(header, entering));

        self.block = Some(header);
        self.new_maps.clear();
        let site = self.releasing(site, so_far);
        self.general(MirSite { op: Op::Safepoint, ..site }, &[]);
        self.go_on_if_below(position, first_length, ended);
        let length = self.length(list);
        self.go_on_if_below(position, length, ended);
        let item = (self.element(&[list, position], items), items);
        let operands: &[Use] = if each == Each::Fold { &[function, so_far, item] } else { &[function, item] };
        let calling = MirSite { op: Op::CallValue, ty: answers, ..self.releasing(site, item) };
        let answer = (self.value_call(calling, operands), answers);
        let carried =
            self.take_answer(&Pass { each, site, position, item, so_far, best_answer, done }, answer);
        let mut again = Values::from_elem(self.plus(position, 1).0, 1);
        again.extend(carried);
        self.terminate(Terminator::Jump(header, again));

        self.block = Some(ended);
        self.end_with(done, so_far.0);
        self.block = Some(done);
        Some(result)
    }

    /// `inputs` are the function and its arguments.
    fn is_worth_a_loop(&self, site: MirSite, inputs: &[Type]) -> bool {
        let program = self.solver.runtime().program();
        let suits = |shape| match shape {
            Shape::Closure(id) => {
                program[id].takes.accepts(inputs.len() - 1) && matches!(self.heat(id), Heat::Warm(_))
            }
            _ => false,
        };
        !site.is_cold
            && site.error.is_some()
            && self.inlining_room > 0
            && !site.ty.is_never()
            && inputs.iter().all(|ty| !ty.is_never())
            && !inputs[0].is_foreign()
            && self.is_within(inputs[0], TagSet::of(Tag::Function))
            && self.solver.types.atoms(inputs[0]).iter().all(|&atom| suits(self.solver.types.shape(atom)))
    }

    /// What the method gives for an empty list.
    fn start_of(&mut self, site: MirSite, each: Each, args: &[Use], length: Use) -> Use {
        match each {
            Each::Visit | Each::Find | Each::Least | Each::Greatest => {
                self.constant(Constant::Null, Type::NULL)
            }
            Each::Count => self.integer(0),
            Each::FindIndex => self.integer(-1),
            Each::Any | Each::All => self.constant(Constant::Bool(each == Each::All), Type::BOOL),
            Each::Fold => (self.retain(args[1]), args[1].1),
            Each::Map | Each::Filter => {
                let made = (self.simple(Kind::MakeList, &[], Some(TypedValue::owned(site.ty))), site.ty);
                if each == Each::Map {
                    let site = self.releasing(site, made);
                    self.reserve(site, made, length);
                }
                made
            }
        }
    }

    fn zero_among(&mut self, numbers: Type) -> ValueId {
        if numbers.has(Tag::Integer) {
            self.integer(0).0
        } else {
            self.constant(Constant::Float(0), Type::FLOAT).0
        }
    }

    /// Uses up the item and the answer. It gives what the next pass starts with, besides its position.
    fn take_answer(&mut self, pass: &Pass, answer: Use) -> Values {
        let &Pass { each, site, position, item, so_far, done, .. } = pass;
        match each {
            Each::Visit => {
                self.release(answer);
                self.release(item);
            }
            Each::Map => {
                self.release(item);
                self.append(site, so_far, answer);
            }
            Each::Fold => {
                self.release(item);
                self.release(so_far);
                return Values::from_elem(answer.0, 1);
            }
            Each::Count => {
                let holds = self.truth_of(pass, answer);
                self.release(item);
                if self.block.is_some() {
                    let count =
                        self.either(holds, Some(so_far.1), |builder| builder.plus(so_far, 1).0, |_| so_far.0);
                    return Values::from_elem(count, 1);
                }
            }
            Each::Least | Each::Greatest if self.block.is_none() => {}
            Each::Least | Each::Greatest => return self.keep_best(pass, answer),
            Each::Filter => {
                self.test_answer(pass, answer, true, |builder| builder.append(site, so_far, item))
            }
            Each::Find => self.test_answer(pass, answer, true, |builder| builder.end_with(done, item.0)),
            Each::FindIndex | Each::Any | Each::All => {
                self.test_answer(pass, answer, each != Each::All, |builder| {
                    builder.release(item);
                    let found = match each {
                        Each::FindIndex => position,
                        _ => builder.constant(Constant::Bool(each == Each::Any), Type::BOOL),
                    };
                    builder.end_with(done, found.0);
                })
            }
        }
        Values::new()
    }

    /// Gives the better element and its answer. With NaN last, `a` comes before `b` if `b <= a` fails and `a` is no NaN.
    fn keep_best(&mut self, pass: &Pass, answer: Use) -> Values {
        let best_answer = pass.best_answer.expect("such a loop carries one");
        let [wins, loses, next] = [(); 3].map(|()| self.graph.add_block());
        let carried =
            [pass.so_far.1, best_answer.1].map(|ty| self.graph.add_param(next, TypedValue::owned(ty)));
        let zero = self.integer(0);
        self.go_on_if_below(zero, pass.position, wins);
        let [a, b] = if pass.each == Each::Least { [answer, best_answer] } else { [best_answer, answer] };
        let (is_no_better, otherwise) = (self.compare(CompareOp::LessOrEqual, b, a), self.graph.add_block());
        self.terminate(Terminator::Branch(is_no_better, loses, otherwise));
        self.block = Some(otherwise);
        if a.1.has(Tag::Float) {
            let is_ordered = self.compare(CompareOp::Equal, a, a);
            self.terminate(Terminator::Branch(is_ordered, wins, loses));
        } else {
            self.terminate(Terminator::Jump(wins, Values::new()));
        }
        let outcomes = [
            (wins, pass.so_far, [pass.item.0, answer.0]),
            (loses, pass.item, [pass.so_far.0, best_answer.0]),
        ];
        for (block, loser, kept) in outcomes {
            self.block = Some(block);
            self.release(loser);
            self.terminate(Terminator::Jump(next, kept[..].into()));
        }
        self.block = Some(next);
        carried[..].into()
    }

    /// Uses up an answer as a condition.
    fn truth_of(&mut self, pass: &Pass, answer: Use) -> ValueId {
        let site = self.releasing(pass.site, pass.item);
        let site = self.releasing(site, answer);
        let error = site.error.filter(|_| self.solver.may_raise(Op::Truth, &types_of(&[answer])));
        let holds = self.general(MirSite { op: Op::Truth, error, ..site }, &[answer]);
        self.release(answer);
        holds
    }

    /// If the answer is as `wanted`, `found` uses up the item. Otherwise it is released.
    fn test_answer(&mut self, pass: &Pass, answer: Use, wanted: bool, found: impl FnOnce(&mut Self)) {
        let holds = self.truth_of(pass, answer);
        let [yes, no, next] = [(); 3].map(|()| self.graph.add_block());
        let is_reached = self.block.is_some();
        self.terminate(if wanted {
            Terminator::Branch(holds, yes, no)
        } else {
            Terminator::Branch(holds, no, yes)
        });
        self.block = is_reached.then_some(yes);
        found(self);
        self.terminate(Terminator::Jump(next, Values::new()));
        self.block = is_reached.then_some(no);
        self.release(pass.item);
        self.terminate(Terminator::Jump(next, Values::new()));
        self.block = is_reached.then_some(next);
    }

    fn append(&mut self, site: MirSite, list: Use, value: Use) {
        let (site, one) = (self.releasing(site, value), self.integer(1));
        self.reserve(site, list, one);
        self.simple(Kind::Append, &[list, value], None);
    }

    fn reserve(&mut self, site: MirSite, list: Use, count: Use) {
        let inst = Typed::inst(self.solver, Kind::Reserve, &[list, count], None);
        self.push(Inst { error: site.error, span: site.span, ..inst });
    }

    fn go_on_if_below(&mut self, position: Use, length: Use, otherwise: BlockId) {
        let is_below = self.compare(CompareOp::Less, position, length);
        let then = self.graph.add_block();
        self.terminate(Terminator::Branch(is_below, then, otherwise));
        self.block = Some(then);
    }

    fn end_with(&mut self, done: BlockId, result: ValueId) {
        self.terminate(Terminator::Jump(done, Values::from_elem(result, 1)));
    }

    /// The sum of a position or a length and a step, which cannot overflow.
    pub(super) fn plus(&mut self, position: Use, step: i64) -> Use {
        let step = self.integer(step);
        self.sum(position, step)
    }

    /// Of two integers that are known not to overflow.
    pub(super) fn sum(&mut self, a: Use, b: Use) -> Use {
        (self.load(Kind::Mir(Op::BinOp(BinaryOp::Add)), &[a, b], Type::INTEGER), Type::INTEGER)
    }

    /// Of two numbers.
    pub(super) fn compare(&mut self, op: CompareOp, a: Use, b: Use) -> ValueId {
        self.simple(Kind::Mir(Op::Compare(op)), &[a, b], Some(TypedValue::ANSWER))
    }
}
