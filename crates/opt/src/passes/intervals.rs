//! What is known of the size of integers, from how they are made and from the tests that lead to a block.

use foldhash::HashMap;
use nyash_mir::graph::{BlockId, Dominators, Inst, Terminator, ValueId};

use crate::low::{Comparison, IntOp, Low, LowGraph, Region};

/// Both ends belong to it. They are wide enough for any sum or product.
#[derive(Clone, Copy, PartialEq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    const ALL: Self = Self::new(i64::MIN, i64::MAX);
    const NATURAL: Self = Self::new(0, i64::MAX);

    pub const fn new(low: i64, high: i64) -> Self {
        Self { low: low as i128, high: high as i128 }
    }

    pub fn fits(self) -> bool {
        self.and(Self::ALL) == self
    }

    fn and(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// Of an instruction's result if nothing wraps. `operand` gives that of each operand that is needed.
    pub fn of(op: Low, mut operand: impl FnMut(usize) -> Option<Self>) -> Option<Self> {
        let op = match op {
            Low::Load { bytes: bytes @ ..8, .. } => return Some(Self::new(0, (1 << (8 * bytes)) - 1)),
            Low::Load { region, .. } => return region.range().map(|range| Self::new(range.start, range.end)),
            Low::Int(op) | Low::Checked(op) => op,
            _ => return None,
        };
        let b = operand(1)?;
        let (low, high) = match op {
            IntOp::And if b.low >= 0 => (0, b.high),
            // Its operands have been proved not to be negative.
            IntOp::RemainderUnsigned => (0, b.high.max(1) - 1),
            IntOp::Remainder => {
                let size = b.high.max(-b.low).max(1) - 1;
                (if operand(0).is_some_and(|a| a.low >= 0) { 0 } else { -size }, size)
            }
            IntOp::Divide | IntOp::DivideUnsigned if b.low > 0 => {
                let a = operand(0).filter(|a| a.low >= 0)?;
                (a.low / b.high, a.high / b.low)
            }
            IntOp::ShiftRight if b.low == b.high && (0..64).contains(&b.low) => {
                operand(0).map(|a| (a.low >> b.low, a.high >> b.low))?
            }
            IntOp::Add => operand(0).map(|a| (a.low + b.low, a.high + b.high))?,
            IntOp::Subtract => operand(0).map(|a| (a.low - b.high, a.high - b.low))?,
            IntOp::Multiply => {
                let a = operand(0)?;
                let products = [a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high];
                (products.into_iter().min()?, products.into_iter().max()?)
            }
            _ => return None,
        };
        Some(Self { low, high })
    }
}

/// It is filled in as the blocks are visited in order.
pub struct Intervals {
    /// Wherever the value is used.
    everywhere: Vec<Interval>,
    /// From a block on.
    learnt: HashMap<ValueId, Vec<(BlockId, Interval)>>,
}

impl Intervals {
    pub fn new(graph: &LowGraph) -> Self {
        let known =
            graph.values.iter().zip(naturals(graph)).map(|(value, is_natural)| match value.integer() {
                Some(number) => Interval::new(number, number),
                None if is_natural => Interval::NATURAL,
                None => Interval::ALL,
            });
        Self { everywhere: known.collect(), learnt: HashMap::default() }
    }

    pub fn at(&self, block: BlockId, value: ValueId, dominators: &Dominators) -> Interval {
        let everywhere = self.everywhere[value.index()];
        // Only the latest few are tried, which keeps a long function linear.
        let learnt = self.learnt.get(&value).into_iter().flatten().rev().take(8);
        let holding = learnt.filter(|&&(from, _)| dominators.dominates(from, block));
        // Where no run can be, the tests contradict each other.
        Some(holding.fold(everywhere, |all, &(_, more)| all.and(more)))
            .filter(|all| all.low <= all.high)
            .unwrap_or(everywhere)
    }

    /// Gives whether the instruction is arithmetic that cannot overflow.
    pub fn define(&mut self, block: BlockId, inst: &Inst<Low>, dominators: &Dominators) -> bool {
        let exact = Interval::of(inst.op, |index| Some(self.at(block, inst.args[index], dominators)));
        let Some((exact, result)) = exact.zip(inst.result) else { return false };
        let known = exact.and(self.everywhere[result.index()]);
        if (exact.fits() || matches!(inst.op, Low::Checked(_))) && known.low <= known.high {
            self.everywhere[result.index()] = known;
        }
        exact.fits()
    }

    /// A comparison has that outcome from the start of a block on.
    pub fn learn(
        &mut self,
        block: BlockId,
        comparison: Comparison,
        [a, b]: [ValueId; 2],
        holds: bool,
        dominators: &Dominators,
    ) {
        let [of_a, of_b] = [a, b].map(|value| self.at(block, value, dominators));
        let at_most = |high| Interval { high, ..Interval::ALL };
        let at_least = |low| Interval { low, ..Interval::ALL };
        let learnt = match (comparison, holds) {
            (Comparison::Less, true) => [at_most(of_b.high - 1), at_least(of_a.low + 1)],
            (Comparison::LessOrEqual, true) => [at_most(of_b.high), at_least(of_a.low)],
            (Comparison::Less, false) => [at_least(of_b.low), at_most(of_a.high)],
            (Comparison::LessOrEqual, false) => [at_least(of_b.low + 1), at_most(of_a.high - 1)],
            (Comparison::Below, true) if of_b.low >= 0 => {
                [Interval { low: 0, high: of_b.high - 1 }, at_least(1)]
            }
            (Comparison::Equal, true) => [of_b, of_a],
            _ => return,
        };
        for ((value, old), new) in [(a, of_a), (b, of_b)].into_iter().zip(learnt) {
            if old.and(new) != old {
                self.learnt.entry(value).or_default().push((block, old.and(new)));
            }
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
