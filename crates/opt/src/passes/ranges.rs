//! Removes overflow tests from innermost loops, by the ranges of their integers.
//!
//! Lengths, bytes, masks and remainders have ranges of their own. Most other sums in a loop are of its counter and of invariants,
//! which are nearly always small. So one test before the loop chooses between the loop as it was and a copy that takes them to be
//! small.
//!
//! **Invariant.** An operation loses its test only where all that its range assumes has been tested.
//!
//! **Why it is sound.** Ranges are computed in 128 bits, and one that leaves 64 is dropped. The only phi with a range is a counter
//! that starts in a range, only rises, and is tested against a bound before anything but the header uses it.
//!
//! ```text
//! loop i < n:                            if row, n are small:  loop i < n: k = row * n + i
//!     k = checked row * n + i       →    else:                 the loop as it was
//! ```

use foldhash::{HashMap, HashSet};
use nyash_mir::graph::{BlockId, Inst, Terminator, ValueId, Values};

use super::editor::{Editor, copy_blocks};
use super::loops::{self, Loop};
use crate::low::{Comparison, Constant, IntOp, Low, LowGraph, LowValue, MAX_LIST_LENGTH, Machine, Region};

/// A small number is at least `-SMALL` and less than `SMALL`, so the product of two sums of such still fits.
const SMALL: i64 = 1 << 30;
/// A loop is copied if that saves a test for every so many of its instructions, and at least two.
const SIZE_PER_TEST: usize = 40;
/// Each copy costs time in proportion to the whole function, so a larger one gets none.
const MAX_BLOCKS: usize = 2000;

#[derive(Clone, Debug)]
struct Range {
    low: i128,
    high: i128,
    /// The invariants that must be small for it to hold.
    assumes: Values,
}

impl Range {
    fn new(low: i128, high: i128, from: &[&Range]) -> Option<Self> {
        let mut assumes: Values = from.iter().flat_map(|range| &range.assumes).copied().collect();
        assumes.sort_unstable();
        assumes.dedup();
        (low >= i64::MIN.into() && high <= i64::MAX.into()).then_some(Self { low, high, assumes })
    }
}

/// An operation that cannot overflow, by its result, if these invariants are small.
struct Proof {
    result: ValueId,
    assumes: Values,
}

struct Analysis<'a> {
    graph: &'a LowGraph,
    inside: HashSet<ValueId>,
    ranges: HashMap<ValueId, Range>,
}

pub fn prove_ranges(graph: &mut LowGraph) {
    graph.spread_cold();
    let loops = loops::find(graph);
    let headers: HashSet<_> = loops.iter().map(|looped| looped.header).collect();
    let is_innermost = |looped: &&Loop| !looped.blocks[1..].iter().any(|block| headers.contains(block));
    let mut proved = HashSet::default();
    // From the last, since copying a loop changes only the code that follows it.
    for looped in loops.iter().rev().filter(is_innermost) {
        let proofs = Analysis::of(graph, looped);
        let assumed = proofs.iter().filter(|proof| !proof.assumes.is_empty()).count();
        let size: usize = looped.blocks.iter().map(|&block| graph[block].insts.len() + 1).sum();
        if let Some(before) = looped.before(graph)
            && assumed >= size.div_ceil(SIZE_PER_TEST).max(2)
            && graph.blocks.len() < MAX_BLOCKS
        {
            specialise(graph, looped, before, &proofs, &mut proved);
        }
        proved.extend(proofs.iter().filter(|proof| proof.assumes.is_empty()).map(|proof| proof.result));
    }
    drop_tests(graph, &proved);
}

impl<'a> Analysis<'a> {
    fn of(graph: &'a LowGraph, looped: &Loop) -> Vec<Proof> {
        let mut analysis = Self { graph, inside: looped.definitions(graph), ranges: HashMap::default() };
        let mut proofs = Vec::new();
        for &block in &looped.blocks {
            for inst in &graph[block].insts {
                let Some((result, range)) = inst.result.zip(analysis.of_result(inst)) else { continue };
                if matches!(inst.op, Low::Checked(_)) && !graph[block].cold {
                    proofs.push(Proof { result, assumes: range.assumes.clone() });
                }
                analysis.ranges.insert(result, range);
            }
            if block == looped.header {
                analysis.ranges.extend(analysis.of_counter(looped));
            }
        }
        proofs
    }

    fn of_value(&self, value: ValueId) -> Option<Range> {
        match self.graph[value] {
            info if let Some(known) = info.integer() => Range::new(known.into(), known.into(), &[]),
            _ if self.inside.contains(&value) => self.ranges.get(&value).cloned(),
            LowValue { machine: Machine::I64, constant: None } => {
                Some(Range { low: (-SMALL).into(), high: (SMALL - 1).into(), assumes: [value][..].into() })
            }
            _ => None,
        }
    }

    fn of_result(&self, inst: &Inst<Low>) -> Option<Range> {
        let operand = |index: usize| self.of_value(inst.args[index]);
        let op = match inst.op {
            Low::Load { region: Region::ListLength, .. } => {
                return Range::new(0, MAX_LIST_LENGTH.into(), &[]);
            }
            Low::Load { bytes: bytes @ ..8, .. } => return Range::new(0, (1 << (8 * bytes)) - 1, &[]),
            Low::Int(op) | Low::Checked(op) => op,
            _ => return None,
        };
        let b = operand(1)?;
        match op {
            IntOp::And if b.low >= 0 => return Range::new(0, b.high, &[&b]),
            IntOp::Remainder | IntOp::RemainderUnsigned => {
                let size = b.high.max(-b.low);
                return Range::new(-size, size, &[&b]);
            }
            _ => {}
        }
        let a = operand(0)?;
        let (low, high) = match op {
            IntOp::Add => (a.low + b.low, a.high + b.high),
            IntOp::Subtract => (a.low - b.high, a.high - b.low),
            IntOp::Multiply => {
                let products = [a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high];
                (products.into_iter().min()?, products.into_iter().max()?)
            }
            _ => return None,
        };
        Range::new(low, high, &[&a, &b])
    }

    /// A parameter that only rises, and that the header tests against a bound. Its range holds past that test.
    fn of_counter(&self, looped: &Loop) -> Option<(ValueId, Range)> {
        let graph = self.graph;
        let header = &graph[looped.header];
        let Terminator::Branch(condition, _, otherwise) = header.end else { return None };
        let before = looped.before(graph)?;
        let test = header.insts.iter().find(|inst| inst.result == Some(condition))?;
        let is_bound = matches!(test.op, Low::Compare(Comparison::Less | Comparison::LessOrEqual));
        let counter = *test.args.first().filter(|_| is_bound && !looped.contains(otherwise))?;
        let position = header.params.iter().position(|&param| param == counter)?;
        let start = self.of_value(graph[before].end.args()[position])?;
        let bound = self.of_value(test.args[1])?;
        let insts = || looped.blocks.iter().flat_map(|&block| &graph[block].insts);
        let is_step = |inst: &Inst<Low>| {
            let fits = |step: i64| step >= 0 && bound.high + i128::from(step) <= i64::MAX.into();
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
        Some((
            counter,
            Range::new(start.low, bound.high.max(start.low), &[&start, &bound]).filter(|_| rises)?,
        ))
    }
}

/// Makes plain operations of the checked ones that have these results.
fn drop_tests(graph: &mut LowGraph, proved: &HashSet<ValueId>) {
    for block in graph.block_ids() {
        let mut insts = std::mem::take(&mut graph[block].insts);
        insts.retain_mut(|inst| match (inst.op, inst.result) {
            (Low::Checked(op), Some(result)) if proved.contains(&result) => {
                inst.op = Low::Int(op);
                true
            }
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

/// Copies a loop for small invariants, and notes what is proved in the copy.
fn specialise(
    graph: &mut LowGraph,
    looped: &Loop,
    before: BlockId,
    proofs: &[Proof],
    proved: &mut HashSet<ValueId>,
) {
    let copies = copy_blocks(graph, &looped.blocks);
    let mut invariants: Vec<_> = proofs.iter().flat_map(|proof| &proof.assumes).copied().collect();
    invariants.sort_unstable();
    invariants.dedup();
    let are_small = test_smallness(graph, before, &invariants);
    let args: Values = graph[before].end.args().into();
    let [fast, slow] = [copies.blocks[&looped.header], looped.header].map(|header| {
        let entry = graph.add_block();
        graph[entry].end = Terminator::Jump(header, args.clone());
        entry
    });
    graph[before].end = Terminator::Branch(are_small, fast, slow);

    Editor::new(graph).merge(&copies);
    proved.extend(proofs.iter().map(|proof| copies.values[&proof.result]));
}

/// Ends a block with the test that all the values are small.
fn test_smallness(graph: &mut LowGraph, block: BlockId, values: &[ValueId]) -> ValueId {
    let [zero, offset, limit] = [0, SMALL, 2 * SMALL]
        .map(|n| graph.add_value(LowValue { machine: Machine::I64, constant: Some(Constant::Integer(n)) }));
    let mut push = |op, args: [ValueId; 2], machine| {
        let result = graph.add_value(LowValue { machine, constant: None });
        let inst =
            Inst { result: Some(result), op, args: args[..].into(), error: None, span: Default::default() };
        graph[block].insts.push(inst);
        result
    };
    let all = values.iter().fold(zero, |all, &value| {
        let shifted = push(Low::Int(IntOp::Add), [value, offset], Machine::I64);
        push(Low::Int(IntOp::Or), [shifted, all], Machine::I64)
    });
    push(Low::Compare(Comparison::Below), [all, limit], Machine::Bool)
}
