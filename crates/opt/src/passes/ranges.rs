//! Removes overflow tests from innermost loops, by the ranges of their integers.
//!
//! Lengths, bytes, masks and remainders have ranges of their own. Most other sums in a loop are of its counter and of invariants,
//! which are nearly always small. So the gate of a streamlined loop tests that they are.
//!
//! **Invariant.** An operation loses its test only where all that its range assumes has been tested.
//!
//! **Why it is sound.** Ranges are computed in 128 bits, and one that leaves 64 is dropped. The only phi with a range is a counter
//! that starts in a range, only rises, and is tested against a bound before the loop does anything else.
//!
//! ```text
//! loop i < n:                            gate: row, n are small
//!     k = checked row * n + i       →    loop i < n: k = row * n + i
//! ```

use foldhash::{HashMap, HashSet};
use nyash_mir::graph::{BlockId, Inst, Terminator, ValueId, Values};

use super::intervals::Interval;
use super::loops::{self, Loop};
use super::streamline::Gate;
use crate::low::{Comparison, Constant, IntOp, Low, LowGraph, LowValue, Machine};

/// A small number is at least the negative of its limit, and less than that. Under the first of these, the product of two sums
/// of factors fits. The second admits the usual moduli, and is taken if it proves as much.
const FACTOR_LIMITS: [i64; 2] = [1 << 30, 1 << 31];
/// For an invariant that goes into no product, such as a time in microseconds.
const TERM_LIMIT: i64 = 1 << 58;

#[derive(Clone)]
struct Range {
    interval: Interval,
    /// The invariants that must be small for it to hold.
    assumes: Values,
}

impl Range {
    fn new(interval: Interval, from: &[Range]) -> Option<Self> {
        let mut assumes: Values = from.iter().flat_map(|range| &range.assumes).copied().collect();
        assumes.sort_unstable();
        assumes.dedup();
        interval.fits().then_some(Self { interval, assumes })
    }
}

/// An operation that cannot overflow, by its result, if these invariants are small.
struct Proof {
    result: ValueId,
    assumes: Values,
    is_product: bool,
}

struct Analysis<'a> {
    graph: &'a LowGraph,
    inside: HashSet<ValueId>,
    ranges: HashMap<ValueId, Range>,
    /// The invariants that go into products. Until they are known, all are taken to.
    factors: Option<&'a HashSet<ValueId>>,
    factor_limit: i64,
}

pub fn prove_ranges(graph: &mut LowGraph) {
    graph.spread_cold();
    let mut gates: HashMap<_, _> =
        Gate::find_all(graph).into_iter().map(|(looped, gate)| (looped.header, gate)).collect();
    let mut proved = HashSet::default();
    for looped in loops::innermost(graph) {
        let products =
            Analysis::of(graph, &looped, None, FACTOR_LIMITS[0]).into_iter().filter(|proof| proof.is_product);
        let factors = products.flat_map(|proof| proof.assumes).collect();
        let [narrow, wide] =
            FACTOR_LIMITS.map(|limit| (Analysis::of(graph, &looped, Some(&factors), limit), limit));
        let (mut proofs, factor_limit) = std::cmp::max_by_key(narrow, wide, |(proofs, _)| proofs.len());
        let mut assumed: Vec<_> = proofs.iter().flat_map(|proof| &proof.assumes).copied().collect();
        assumed.sort_unstable();
        assumed.dedup();
        match gates.remove(&looped.header).filter(|_| !assumed.is_empty()) {
            Some(mut gate) => {
                let (factors, terms): (Vec<_>, Vec<_>) =
                    assumed.iter().partition(|value| factors.contains(value));
                require_small(graph, &mut gate, &factors, factor_limit);
                require_small(graph, &mut gate, &terms, TERM_LIMIT);
            }
            None => proofs.retain(|proof| proof.assumes.is_empty()),
        }
        proved.extend(proofs.iter().map(|proof| proof.result));
    }
    drop_tests(graph, &proved);
}

pub fn tests_that_small_invariants_save(graph: &LowGraph, looped: &Loop) -> usize {
    Analysis::of(graph, looped, None, FACTOR_LIMITS[0])
        .iter()
        .filter(|proof| !proof.assumes.is_empty())
        .count()
}

impl<'a> Analysis<'a> {
    fn of(
        graph: &'a LowGraph,
        looped: &Loop,
        factors: Option<&'a HashSet<ValueId>>,
        factor_limit: i64,
    ) -> Vec<Proof> {
        let mut analysis = Self {
            graph,
            inside: looped.definitions(graph),
            ranges: HashMap::default(),
            factors,
            factor_limit,
        };
        let (mut proofs, first_choice) = (Vec::new(), first_choice(graph, looped));
        for &block in &looped.blocks {
            for (index, inst) in graph[block].insts.iter().enumerate() {
                let Some((result, range)) = inst.result.zip(analysis.of_result(inst)) else { continue };
                let is_tested = graph[block].insts.get(index + 1).is_some_and(|next| next.op == Low::Second);
                if matches!(inst.op, Low::Checked(_)) && is_tested && !graph[block].cold {
                    let is_product = inst.op == Low::Checked(IntOp::Multiply);
                    proofs.push(Proof { result, assumes: range.assumes.clone(), is_product });
                }
                analysis.ranges.insert(result, range);
            }
            if block == first_choice {
                analysis.ranges.extend(analysis.of_counter(looped, block));
            }
        }
        proofs
    }

    fn of_value(&self, value: ValueId) -> Option<Range> {
        match self.graph[value] {
            info if let Some(known) = info.integer() => Range::new(Interval::new(known, known), &[]),
            _ if self.inside.contains(&value) => self.ranges.get(&value).cloned(),
            LowValue { machine: Machine::I64, constant: None } => {
                let is_factor = self.factors.is_none_or(|factors| factors.contains(&value));
                let limit = if is_factor { self.factor_limit } else { TERM_LIMIT };
                Some(Range { interval: Interval::new(-limit, limit - 1), assumes: [value][..].into() })
            }
            _ => None,
        }
    }

    fn of_result(&self, inst: &Inst<Low>) -> Option<Range> {
        let mut operands = Vec::new();
        let interval = Interval::of(inst.op, |index| {
            Some(operands.push_mut(self.of_value(inst.args[index])?).interval)
        })?;
        Range::new(interval, &operands)
    }

    /// A parameter that only rises, and that a block tests against a bound. Its range holds past that test.
    fn of_counter(&self, looped: &Loop, testing: BlockId) -> Option<(ValueId, Range)> {
        let graph = self.graph;
        let header = &graph[looped.header];
        let Terminator::Branch(condition, _, otherwise) = graph[testing].end else { return None };
        let before = looped.before(graph)?;
        let test = graph[testing].insts.iter().find(|inst| inst.result == Some(condition))?;
        let is_bound = matches!(test.op, Low::Compare(Comparison::Less | Comparison::LessOrEqual));
        let counter = *test.args.first().filter(|_| is_bound && !looped.contains(otherwise))?;
        let position = header.params.iter().position(|&param| param == counter)?;
        let start = self.of_value(graph[before].end.args()[position])?;
        let bound = self.of_value(test.args[1])?;
        let insts = || looped.blocks.iter().flat_map(|&block| &graph[block].insts);
        let is_step = |inst: &Inst<Low>| {
            let fits = |step: i64| step >= 0 && bound.interval.high + i128::from(step) <= i64::MAX.into();
            matches!(inst.op, Low::Int(IntOp::Add) | Low::Checked(IntOp::Add))
                && inst.args[0] == counter
                && graph[inst.args[1]].integer().is_some_and(fits)
        };
        let rises = looped.blocks.iter().all(|&block| match &graph[block].end {
            Terminator::Jump(target, args) if *target == looped.header => {
                insts().any(|inst| inst.result == Some(args[position]) && is_step(inst))
            }
            _ => true,
        });
        let Interval { low, .. } = start.interval;
        let range = Range::new(Interval { low, high: bound.interval.high.max(low) }, &[start, bound.clone()]);
        Some((counter, range.filter(|_| rises)?))
    }
}

/// The first block of a loop that does more than send rare cases out of it, as a safepoint does.
fn first_choice(graph: &LowGraph, looped: &Loop) -> BlockId {
    let next = |&block: &BlockId| match graph[block].end {
        Terminator::Branch(_, rare, next) | Terminator::Branch(_, next, rare)
            if graph[rare].cold && !looped.contains(rare) && looped.contains(next) && next > block =>
        {
            Some(next)
        }
        _ => None,
    };
    std::iter::successors(Some(looped.header), next).last().unwrap_or(looped.header)
}

/// Drops the tests of the checked operations that have these results.
fn drop_tests(graph: &mut LowGraph, proved: &HashSet<ValueId>) {
    for block in graph.block_ids() {
        let mut insts = std::mem::take(&mut graph[block].insts);
        insts.retain(|inst| match (inst.op, inst.result) {
            (Low::Second, Some(overflow)) if proved.contains(&inst.args[0]) => {
                graph[overflow].constant = Some(Constant::Integer(0));
                false
            }
            _ => true,
        });
        graph[block].insts = insts;
        if let Terminator::Branch(condition, _, otherwise) = graph[block].end
            && graph[condition].integer() == Some(0)
        {
            graph[block].end = Terminator::Jump(otherwise, Values::new());
        }
    }
}

fn require_small(graph: &mut LowGraph, gate: &mut Gate, values: &[ValueId], limit: i64) {
    if values.is_empty() {
        return;
    }
    let [zero, offset, limit] = [0, limit, 2 * limit]
        .map(|n| graph.add_value(LowValue { machine: Machine::I64, constant: Some(Constant::Integer(n)) }));
    let all = values.iter().fold(zero, |all, &value| {
        let shifted = gate.compute(graph, Low::Int(IntOp::Add), &[value, offset], Machine::I64);
        gate.compute(graph, Low::Int(IntOp::Or), &[shifted, all], Machine::I64)
    });
    let are_small = gate.compute(graph, Low::Compare(Comparison::Below), &[all, limit], Machine::Bool);
    gate.require(graph, are_small, true);
}
