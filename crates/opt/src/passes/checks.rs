//! Proves checks away: a comparison that an earlier branch has settled, the bounds test of a position that is below the length and
//! never negative, and the overflow test of arithmetic on numbers that are known to leave room for it.
//!
//! **Invariant.** A fact is used only in blocks that the edge which established it dominates.
//!
//! **Why it is sound.** Facts are about SSA values, which never change, and not about memory: a length that is loaded again is
//! another value. Each integer has an interval. That of a checked sum is cut down to 64 bits, since a sum that has overflowed reaches
//! no effect, and any other that might wrap has none.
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
use super::intervals::Intervals;
use crate::low::{Comparison, Constant, IntOp, Low, LowGraph, LowValue, Machine};

/// Constants are told apart by what they are, not by which value they are.
type Term = Result<i64, ValueId>;
type Question = (Comparison, Term, Term);

struct Prover {
    dominators: Dominators,
    /// The blocks from which on each question has an answer.
    facts: HashMap<Question, Vec<(BlockId, bool)>>,
    intervals: Intervals,
}

/// Gives whether it has proved any.
pub fn prove_checks(graph: &mut LowGraph) -> bool {
    let dominators = Dominators::new(graph.blocks.len(), |block| graph[block].end.targets());
    let mut prover = Prover { dominators, facts: HashMap::default(), intervals: Intervals::new(graph) };
    let mut ways_in = vec![0; graph.blocks.len()];
    graph.blocks.iter().flat_map(|block| block.end.targets()).for_each(|target| ways_in[target.index()] += 1);
    let mut renaming = Renaming::new(graph.values.len());
    let answers = [0, 1]
        .map(|n| graph.add_value(LowValue { machine: Machine::Bool, constant: Some(Constant::Integer(n)) }));
    let mut has_proved = false;
    for id in graph.block_ids() {
        let mut insts = std::mem::take(&mut graph[id].insts);
        let mut has_room = false;
        for inst in &mut insts {
            let is_natural = |arg: &ValueId| prover.intervals.at(id, *arg, &prover.dominators).low >= 0;
            let answer = match inst.op {
                Low::Compare(comparison) => {
                    prover.answer(graph, id, comparison, [inst.args[0], inst.args[1]])
                }
                Low::Second if has_room => Some(false),
                Low::Int(op @ (IntOp::Divide | IntOp::Remainder)) if inst.args.iter().all(is_natural) => {
                    inst.op = Low::Int(if op == IntOp::Divide {
                        IntOp::DivideUnsigned
                    } else {
                        IntOp::RemainderUnsigned
                    });
                    None
                }
                _ => None,
            };
            has_room = prover.intervals.define(id, inst, &prover.dominators);
            if let Some((answer, result)) = answer.zip(inst.result) {
                renaming.replace(result, answers[usize::from(answer)]);
                has_proved = true;
            }
        }
        graph[id].insts = insts;
        let Terminator::Branch(condition, then, otherwise) = graph[id].end else { continue };
        if let Some(answer) = graph[renaming.get(condition)].integer() {
            graph[id].end = Terminator::Jump(if answer != 0 { then } else { otherwise }, Values::new());
            has_proved = true;
        } else if let Some(test) = graph[id].insts.iter().rfind(|inst| inst.result == Some(condition))
            && let Low::Compare(comparison) = test.op
        {
            for (side, holds) in [(then, true), (otherwise, false)] {
                if ways_in[side.index()] == 1 {
                    prover.learn(graph, side, comparison, [test.args[0], test.args[1]], holds);
                }
            }
        }
    }
    renaming.apply(graph);
    has_proved
}

/// Makes plain operations of the checked ones that have lost their tests. Until now they have said that they do not wrap.
pub fn forget_proofs(graph: &mut LowGraph) {
    for block in &mut graph.blocks {
        let mut is_tested = false;
        for inst in block.insts.iter_mut().rev() {
            if let (Low::Checked(op), false) = (inst.op, is_tested) {
                inst.op = Low::Int(op);
            }
            is_tested = inst.op == Low::Second;
        }
    }
}

fn terms(graph: &LowGraph, operands: [ValueId; 2]) -> [Term; 2] {
    operands.map(|value| graph[value].integer().ok_or(value))
}

impl Prover {
    fn learn(
        &mut self,
        graph: &LowGraph,
        block: BlockId,
        comparison: Comparison,
        operands: [ValueId; 2],
        holds: bool,
    ) {
        let [a, b] = terms(graph, operands);
        self.facts.entry((comparison, a, b)).or_default().push((block, holds));
        if (comparison, holds) == (Comparison::LessOrEqual, false) {
            self.facts.entry((Comparison::Less, b, a)).or_default().push((block, true));
        }
        self.intervals.learn(block, comparison, operands, holds, &self.dominators);
    }

    fn fact(&self, block: BlockId, question: Question) -> Option<bool> {
        // Only the latest few are tried, which keeps a long function linear.
        let mut known = self.facts.get(&question)?.iter().rev().take(8);
        known.find(|&&(from, _)| self.dominators.dominates(from, block)).map(|&(_, holds)| holds)
    }

    fn answer(
        &self,
        graph: &LowGraph,
        block: BlockId,
        comparison: Comparison,
        operands: [ValueId; 2],
    ) -> Option<bool> {
        let [a, b] = terms(graph, operands);
        if let (Ok(a), Ok(b)) = (a, b) {
            return Some(comparison.holds(a, b));
        }
        let [of_a, of_b] = operands.map(|value| self.intervals.at(block, value, &self.dominators));
        let is_less = || of_a.high < of_b.low || self.fact(block, (Comparison::Less, a, b)) == Some(true);
        match comparison {
            Comparison::Below if of_a.low >= 0 && is_less() => Some(true),
            Comparison::Below if of_b.low >= 0 && of_a.low >= of_b.high => Some(false),
            Comparison::Less | Comparison::LessOrEqual if of_a.high < of_b.low => Some(true),
            Comparison::LessOrEqual if of_a.high == of_b.low => Some(true),
            Comparison::Less if of_a.low >= of_b.high => Some(false),
            Comparison::Equal if of_a.high < of_b.low || of_b.high < of_a.low => Some(false),
            _ => self.fact(block, (comparison, a, b)),
        }
    }
}
