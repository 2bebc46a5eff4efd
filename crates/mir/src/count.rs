//! Loops that say how many passes they have left. The JIT plans by this, and no result depends on it.

use nyash_model::hir::{BinaryOp, CompareOp, Constant};

use crate::graph::{BlockId, Inst, Terminator, ValueId};
use crate::{Home, MirFunction, Op};

/// A loop that only an error or its test can end. The test compares a counter, which moves by a fixed step, with an end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count {
    pub counter: Home,
    pub step: i64,
    pub end: End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The loop does not change it.
    Fixed(Home),
    /// That of the sequence which a `for` walks.
    Length(Home),
}

impl MirFunction {
    pub fn count_of_loop(&self, number: usize) -> Option<Count> {
        let (graph, range) = (&self.graph, &self.loops[number].blocks);
        let blocks = || range.clone().map(|id| &graph[BlockId(id)]);
        let insts = || blocks().flat_map(|block| &block.insts);
        let maker = |value| insts().find(|inst| inst.result == Some(value));
        let header = &graph[BlockId(range.start)];

        let Terminator::Branch(test, _, otherwise) = header.end else { return None };
        let mut leaving = range.clone().map(BlockId).filter(|&id| {
            !graph[id].cold && graph[id].end.targets().any(|target| !range.contains(&target.0))
        });
        if leaving.next() != Some(otherwise) || leaving.next().is_some() {
            return None;
        }
        // Engines lay cold blocks apart, and this keeps what lies between the header and the end of a pass inside the loop.
        if blocks().any(|block| block.cold && block.end.targets().any(|target| target.0 == range.start)) {
            return None;
        }
        let Inst { op: Op::Compare(comparison), args, .. } = maker(test)? else { return None };
        let counter = graph[args[0]].home;
        let mut assignments =
            insts().filter(|inst| inst.op == Op::Assign && graph[inst.args[1]].home == counter);
        let (Some(assignment), None) = (assignments.next(), assignments.next()) else { return None };
        let step = self.step(maker(assignment.args[0])?, counter)?;
        let nears_end = match comparison {
            CompareOp::Less | CompareOp::LessOrEqual => step > 0,
            CompareOp::Greater | CompareOp::GreaterOrEqual => step < 0,
            CompareOp::Equal | CompareOp::NotEqual => false,
        };
        let is_fixed = |value: ValueId| {
            matches!(graph[value].home, Home::Constant(_))
                || blocks().all(|block| block.definitions().all(|defined| defined != value))
        };
        let end = match maker(args[1]) {
            Some(Inst { op: Op::SequenceLength, args, .. }) => End::Length(graph[args[0]].home),
            _ if is_fixed(args[1]) => End::Fixed(graph[args[1]].home),
            _ => return None,
        };
        (nears_end && header.params.contains(&args[0])).then_some(Count { counter, step, end })
    }

    fn step(&self, sum: &Inst<Op>, counter: Home) -> Option<i64> {
        let homes: Vec<_> = sum.args.iter().map(|&arg| self.graph[arg].home).collect();
        match (sum.op, &homes[..]) {
            (Op::BinOp(op), &[from, Home::Constant(Constant::Integer(step))]) if from == counter => {
                match op {
                    BinaryOp::Add => Some(step),
                    BinaryOp::Subtract => step.checked_neg(),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
