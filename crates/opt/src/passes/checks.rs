//! Proves checks away: a comparison that an earlier branch has settled, the bounds test of a position that is below the length and
//! never negative, and the overflow test of arithmetic on numbers that are known to leave room for it. An edge to a block that
//! only compares leads past that block, if the outcome is known on that edge.
//!
//! **Invariant.** A fact is used only in blocks that the edge which established it dominates.
//!
//! **Why it is sound.** Facts are about SSA values, which never change, and not about memory: a length that is loaded again is
//! another value. Each integer has an interval. That of a checked sum is cut down to 64 bits, since a sum that has overflowed reaches
//! no effect, and any other that might wrap has none. A way past a block runs all that it did before but one comparison, so every
//! fact still holds where it did.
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

/// How many blocks one edge is led past.
const MAX_PASSED: usize = 8;

struct Prover {
    dominators: Dominators,
    /// The blocks from which on each question has an answer.
    facts: HashMap<Question, Vec<(BlockId, bool)>>,
    intervals: Intervals,
    /// For each block that does nothing but branch forward on one comparison, and heads no loop: that comparison.
    bare_tests: Vec<Option<(Comparison, [ValueId; 2])>>,
}

/// Gives whether it has proved any.
pub fn prove_checks(graph: &mut LowGraph) -> bool {
    let dominators = Dominators::new(graph.blocks.len(), |block| graph[block].end.targets());
    let (intervals, bare_tests) = (Intervals::new(graph), bare_tests(graph));
    let mut prover = Prover { dominators, facts: HashMap::default(), intervals, bare_tests };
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
        let mut asked = None;
        if let Terminator::Branch(condition, then, otherwise) = graph[id].end {
            if let Some(answer) = graph[renaming.get(condition)].integer() {
                graph[id].end = Terminator::Jump(if answer != 0 { then } else { otherwise }, Values::new());
                has_proved = true;
            } else if let Some(test) = graph[id].insts.iter().rfind(|inst| inst.result == Some(condition))
                && let Low::Compare(comparison) = test.op
            {
                let operands = [test.args[0], test.args[1]];
                asked = Some((comparison, terms(graph, operands)));
                for (side, holds) in [(then, true), (otherwise, false)] {
                    if ways_in[side.index()] == 1 {
                        prover.learn(graph, side, comparison, operands, holds);
                    }
                }
            }
        }
        let past = |target, holds| prover.past_tests(graph, id, target, asked.map(|asked| (asked, holds)));
        let end = match graph[id].end {
            Terminator::Branch(condition, then, otherwise) => {
                Terminator::Branch(condition, past(then, true), past(otherwise, false))
            }
            Terminator::Jump(target, ref args) => Terminator::Jump(past(target, true), args.clone()),
            _ => continue,
        };
        has_proved |= !end.targets().eq(graph[id].end.targets());
        graph[id].end = end;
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

fn bare_tests(graph: &LowGraph) -> Vec<Option<(Comparison, [ValueId; 2])>> {
    let uses = graph.use_counts();
    let test_of = |id: BlockId| {
        let (block, [test]) = (&graph[id], &graph[id].insts[..]) else { return None };
        let (Low::Compare(comparison), &Terminator::Branch(condition, ..)) = (test.op, &block.end) else {
            return None;
        };
        let is_bare =
            block.params.is_empty() && test.result == Some(condition) && uses[condition.index()] == 1;
        (is_bare && block.end.targets().all(|target| target > id))
            .then(|| (comparison, [test.args[0], test.args[1]]))
    };
    let mut tests: Vec<_> = graph.block_ids().map(test_of).collect();
    for id in graph.block_ids() {
        graph[id]
            .end
            .targets()
            .filter(|&target| target <= id)
            .for_each(|header| tests[header.index()] = None);
    }
    tests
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

    /// Where an edge leads after the bare tests that are settled on it. Its own branch may have found an answer.
    fn past_tests(
        &self,
        graph: &LowGraph,
        from: BlockId,
        target: BlockId,
        found: Option<((Comparison, [Term; 2]), bool)>,
    ) -> BlockId {
        let next = |&block: &BlockId| {
            let (comparison, operands) = self.bare_tests[block.index()]?;
            let Terminator::Branch(_, then, otherwise) = graph[block].end else { return None };
            let own =
                found.filter(|found| found.0 == (comparison, terms(graph, operands))).map(|found| found.1);
            Some(if own.or_else(|| self.answer(graph, from, comparison, operands))? {
                then
            } else {
                otherwise
            })
        };
        std::iter::successors(Some(target), next).take(MAX_PASSED).last().unwrap_or(target)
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
            Comparison::LessOrEqual if of_a.low > of_b.high => Some(false),
            Comparison::Equal if of_a.low == of_b.high && of_a.high == of_b.low => Some(true),
            Comparison::Equal if of_a.high < of_b.low || of_b.high < of_a.low => Some(false),
            _ => self.fact(block, (comparison, a, b)),
        }
    }
}
