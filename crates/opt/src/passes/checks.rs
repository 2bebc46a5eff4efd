//! Proves checks away: a comparison that an earlier branch has settled, the bounds test of a position that is below the length and
//! never negative, and the overflow test of a step that a loop's bound leaves room for.
//!
//! **Invariant.** A fact is used only in blocks that the edge which established it dominates.
//!
//! **Why it is sound.** Facts are about SSA values, which never change, and not about memory: a length that is loaded again is
//! another value. A value is *natural* if no run can make it negative. A checked sum of naturals is one, since a sum that has
//! overflowed reaches no effect.
//!
//! ```text
//! Branch i < n                      Branch i < n
//!     Branch i below n         →        load a[i]
//!         load a[i]                     j = i + 1
//!         j = checked i + 1
//! ```

use foldhash::HashMap;
use nyash_mir::graph::{BlockId, Dominators, Terminator, ValueId, Values};

use super::cleanup::Renaming;
use crate::low::{Comparison, Constant, IntOp, Low, LowGraph, LowValue, Machine, Region};

/// Constants are told apart by what they are, not by which value they are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Term {
    Value(ValueId),
    Integer(i64),
    /// In a fact, some number: `Less(x, Any)` says that `x` is not the greatest.
    Any,
}

type Question = (Comparison, Term, Term);

struct Prover {
    dominators: Dominators,
    /// The blocks from which on each question has an answer.
    facts: HashMap<Question, Vec<(BlockId, bool)>>,
    is_natural: Vec<bool>,
}

pub fn prove_checks(graph: &mut LowGraph) {
    let dominators = Dominators::new(graph.blocks.len(), |block| graph[block].successors());
    let mut prover = Prover { dominators, facts: HashMap::default(), is_natural: naturals(graph) };
    let predecessors = graph.predecessors();
    let mut renaming = Renaming::new(graph.values.len());
    let answers = [0, 1]
        .map(|n| graph.add_value(LowValue { machine: Machine::Bool, constant: Some(Constant::Integer(n)) }));
    let mut questions = HashMap::<ValueId, Question>::default();
    for id in graph.block_ids() {
        let mut insts = std::mem::take(&mut graph[id].insts);
        let mut cannot_overflow = None;
        for inst in &mut insts {
            let term = |index: usize| term(graph, inst.args[index]);
            let is_natural = |index: usize| prover.is_natural[inst.args[index].index()];
            let answer = match inst.op {
                Low::Compare(comparison) => {
                    questions.extend(inst.result.map(|result| (result, (comparison, term(0), term(1)))));
                    prover.answer(id, (comparison, term(0), term(1)), is_natural(0))
                }
                Low::Checked(op)
                    if prover.has_room(id, op, term(0), term(1), is_natural(0) && is_natural(1)) =>
                {
                    (inst.op, cannot_overflow) = (Low::Int(op), inst.result);
                    None
                }
                Low::Second if cannot_overflow == Some(inst.args[0]) => Some(false),
                Low::Int(op @ (IntOp::Divide | IntOp::Remainder)) if is_natural(0) && is_natural(1) => {
                    inst.op = Low::Int(if op == IntOp::Divide {
                        IntOp::DivideUnsigned
                    } else {
                        IntOp::RemainderUnsigned
                    });
                    None
                }
                _ => None,
            };
            if let Some((answer, result)) = answer.zip(inst.result) {
                renaming.replace(result, answers[usize::from(answer)]);
            }
        }
        graph[id].insts = insts;
        let Terminator::Branch(condition, then, otherwise) = graph[id].end else { continue };
        if let Some(answer) = graph[renaming.get(condition)].integer() {
            graph[id].end = Terminator::Jump(if answer != 0 { then } else { otherwise }, Values::new());
        } else if let Some(&question) = questions.get(&condition) {
            for (side, holds) in [(then, true), (otherwise, false)] {
                if predecessors[side.index()].len() == 1 {
                    prover.learn(side, question, holds);
                }
            }
        }
    }
    renaming.apply(graph);
}

fn term(graph: &LowGraph, value: ValueId) -> Term {
    graph[value].integer().map_or(Term::Value(value), Term::Integer)
}

impl Prover {
    fn learn(&mut self, block: BlockId, question @ (comparison, a, b): Question, holds: bool) {
        let mut facts = vec![(question, holds)];
        match (comparison, holds) {
            (Comparison::Less, true) => {
                facts.extend(
                    [(Comparison::Less, a, Term::Any), (Comparison::Less, Term::Any, b)]
                        .map(|fact| (fact, true)),
                );
            }
            (Comparison::LessOrEqual, false) => {
                let less = [(b, a), (b, Term::Any), (Term::Any, a)];
                facts.extend(less.map(|(low, high)| ((Comparison::Less, low, high), true)));
            }
            _ => {}
        }
        for (question, holds) in facts {
            self.facts.entry(question).or_default().push((block, holds));
        }
    }

    fn fact(&self, block: BlockId, question: Question) -> Option<bool> {
        // Only the latest few are tried, which keeps a long function linear.
        let mut known = self.facts.get(&question)?.iter().rev().take(8);
        known.find(|&&(from, _)| self.dominators.dominates(from, block)).map(|&(_, holds)| holds)
    }

    fn answer(&self, block: BlockId, question: Question, is_natural: bool) -> Option<bool> {
        match question {
            (comparison, Term::Integer(a), Term::Integer(b)) => Some(comparison.holds(a, b)),
            (Comparison::Below, a, b)
                if is_natural && self.fact(block, (Comparison::Less, a, b)) == Some(true) =>
            {
                Some(true)
            }
            _ => self.fact(block, question),
        }
    }

    fn has_room(&self, block: BlockId, op: IntOp, a: Term, b: Term, are_natural: bool) -> bool {
        match (op, b) {
            (IntOp::Subtract, _) if are_natural => true,
            (IntOp::Add, Term::Integer(1)) => {
                self.fact(block, (Comparison::Less, a, Term::Any)) == Some(true)
            }
            (IntOp::Subtract, Term::Integer(1)) => {
                self.fact(block, (Comparison::Less, Term::Any, a)) == Some(true)
            }
            _ => false,
        }
    }
}

/// Which values are never negative: the largest set that the operations below keep within.
fn naturals(graph: &LowGraph) -> Vec<bool> {
    let mut is_natural: Vec<_> =
        graph.values.iter().map(|value| value.constant.is_none() || value.integer() >= Some(0)).collect();
    graph.blocks[0].params.iter().for_each(|param| is_natural[param.index()] = false);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (number, block) in graph.blocks.iter().enumerate() {
            for inst in &block.insts {
                let mut operands = inst.args.iter().map(|arg| is_natural[arg.index()]);
                let stays = match inst.op {
                    Low::Checked(IntOp::Add | IntOp::Multiply)
                    | Low::Int(IntOp::Divide | IntOp::Or | IntOp::Xor) => operands.all(|is| is),
                    Low::Int(IntOp::Remainder | IntOp::ShiftRight) => operands.next() == Some(true),
                    Low::Int(IntOp::And) => operands.any(|is| is),
                    Low::Int(IntOp::DivideUnsigned | IntOp::RemainderUnsigned) => true,
                    Low::Load { region, bytes, .. } => bytes < 8 || region == Region::ListLength,
                    _ => false,
                };
                if let Some(result) = inst.result {
                    is_natural[result.index()] &= stays;
                }
            }
            let Terminator::Jump(target, args) = &block.end else { continue };
            for (param, arg) in graph[*target].params.iter().zip(args) {
                if !is_natural[arg.index()] && std::mem::take(&mut is_natural[param.index()]) {
                    changed |= target.index() <= number;
                }
            }
        }
    }
    is_natural
}
