//! Gives an innermost loop a copy that has only its common cases. A rare case leaves the copy, finishes its pass in the loop as it
//! was, and comes back in through a *gate*.
//!
//! Nothing rare then joins the common path, so its tags are constants and it calls nothing. And whatever a later pass would like to
//! assume of the loop's invariants, it can test at the gate: if that fails, the old loop makes the pass.
//!
//! **Invariant.** Every path runs the same instructions as before. At the gate, either loop may make the next pass.
//!
//! **Why it is sound.** The copy's blocks and edges are the original's, and each use gets whichever definition reaches it.
//!
//! ```text
//! loop:                          gate:  Branch Gate, fast, slow
//!     if rare { .. }       →     fast:  if rare { Jump into slow }; rest; Jump fast
//!     rest                       slow:  if rare { .. }; rest; Jump gate
//! ```

use foldhash::HashSet;
use nyash_mir::graph::{BlockId, Inst, Terminator, ValueId, Values};
use nyash_native::Helper;

use super::editor::{Editor, copy_blocks};
use super::lift::Stores;
use super::loops::{self, Loop};
use super::{cleanup, ranges};
use crate::low::{Comparison, Low, LowGraph, LowValue, Machine};

/// The instructions that are copied for one loop.
const MAX_SIZE: usize = 500;
/// A loop is copied if that may save an instruction for every so many of its own, and at least this many.
const SIZE_PER_GAIN: usize = 16;
const LEAST_GAIN: usize = 3;
/// Each copy costs time in proportion to the whole function, so a larger one gets none.
const MAX_BLOCKS: usize = 2000;

/// Gives whether it has copied any.
pub fn streamline(graph: &mut LowGraph) -> bool {
    graph.spread_cold();
    let mut has_copied = false;
    // From the last, since copying a loop changes only the code that follows it.
    for looped in loops::innermost(graph).iter().rev() {
        if let Some(before) = looped.before(graph)
            && graph.blocks.len() < MAX_BLOCKS
            && is_worthwhile(graph, looped)
        {
            copy(graph, looped, before);
            has_copied = true;
        }
    }
    if has_copied {
        cleanup::cleanup(graph);
        for (looped, gate) in Gate::find_all(graph) {
            settle_tags(graph, &looped, gate);
        }
        decide_branches(graph);
    }
    has_copied
}

fn is_worthwhile(graph: &LowGraph, looped: &Loop) -> bool {
    let (cold, warm): (Vec<BlockId>, Vec<_>) = looped.blocks.iter().partition(|&&block| graph[block].cold);
    let has = |blocks: &[BlockId], wanted: &dyn Fn(Low) -> bool| {
        blocks.iter().flat_map(|&block| &graph[block].insts).any(|inst| wanted(inst.op))
    };
    let repeats = warm.iter().any(|&block| graph[block].end.targets().any(|target| target == looped.header));
    let calls = has(&warm, &Low::is_call);
    // Freeing is no rare case where as much is made.
    let churns = has(&cold, &|op| op == Low::CallHelper(Helper::Allocate))
        && has(&cold, &|op| op == Low::CallHelper(Helper::Destroy));
    let size: usize = warm.iter().map(|&block| graph[block].insts.len() + 1).sum();
    if !repeats || calls || churns || size > MAX_SIZE {
        return false;
    }
    let joins_with_values = |&&block: &&BlockId| matches!(&graph[block].end, Terminator::Jump(target, args) if !graph[*target].cold && args.len() > 1);
    // No float stays in its register over a call, however rare that is. So each pass would wait for it to come back from the stack.
    let carries_floats =
        graph[looped.header].params.iter().any(|&param| graph[param].machine == Machine::F64);
    let spills = carries_floats && has(&cold, &Low::is_call);
    let gain = cold.iter().filter(joins_with_values).count()
        + if spills { LEAST_GAIN } else { 0 }
        + invariant_loads(graph, looped, &warm)
        + ranges::tests_that_small_invariants_save(graph, looped);
    gain >= LEAST_GAIN.max(size / SIZE_PER_GAIN)
}

fn invariant_loads(graph: &LowGraph, looped: &Loop, warm: &[BlockId]) -> usize {
    let (stores, mut inside) = (Stores::of(graph, warm), looped.definitions(graph));
    let insts = warm.iter().flat_map(|&block| &graph[block].insts);
    let is_invariant = |inst: &&Inst<Low>| {
        !inst.args.iter().any(|arg| inside.contains(arg))
            && !stores.may_change(inst.op)
            && inst.result.is_some_and(|result| inside.remove(&result))
    };
    insts.filter(is_invariant).filter(|inst| matches!(inst.op, Low::Load { .. })).count()
}

fn copy(graph: &mut LowGraph, looped: &Loop, before: BlockId) {
    let warm: Vec<_> = looped.blocks.iter().copied().filter(|&block| !graph[block].cold).collect();
    let copies = copy_blocks(graph, &warm);
    let [gate, fast, slow] = [(); 3].map(|()| graph.add_block());
    for &block in looped.blocks.iter().chain([&before]) {
        graph[block].map_successors(|target| if target == looped.header { gate } else { target });
    }
    looped.blocks.iter().chain([&slow]).for_each(|&block| graph[block].cold = true);
    let carried = graph[looped.header].params.clone();
    let carried: Values = carried.into_iter().map(|param| graph.add_param(gate, graph[param])).collect();
    graph[fast].end = Terminator::Jump(copies.blocks[&looped.header], carried.clone());
    graph[slow].end = Terminator::Jump(looped.header, carried);
    let is_open = push(graph, gate, Low::Gate, &[], Machine::Bool);
    graph[gate].end = Terminator::Branch(is_open, fast, slow);
    Editor::new(graph).merge_entered(&copies);
}

/// Makes a constant of a variable's tag if every pass leaves it the same. If the loop is known to be entered with another, every pass
/// must set it, or the old loop might make them all.
fn settle_tags(graph: &mut LowGraph, looped: &Loop, mut gate: Gate) {
    let Some(before) = looped.before(graph) else { return };
    let passed = |graph: &LowGraph, from: BlockId, to: BlockId, position: usize| match &graph[from].end {
        Terminator::Jump(target, args) if *target == to => Some(args[position]),
        _ => None,
    };
    let entrance = gate.block;
    for (position, param) in graph[looped.header].params.clone().into_iter().enumerate() {
        let mut again = looped.blocks.iter().filter_map(|&from| passed(graph, from, looped.header, position));
        let Some(constant) = again.clone().find(|&value| graph[value].integer().is_some()) else { continue };
        let is_it = |value: ValueId| graph[value].constant == graph[constant].constant;
        let first = graph[before].end.args()[position];
        let mut origins = Values::from_elem(first, 1);
        if let Some(position) = graph[entrance].params.iter().position(|&param| param == first) {
            let warm = graph.block_ids().filter(|&from| !graph[from].cold);
            origins.extend(warm.filter_map(|from| passed(graph, from, entrance, position)));
        }
        let may_start_so = origins.into_iter().all(|value| graph[value].constant.is_none() || is_it(value));
        if again.all(|value| is_it(value) || value == param && may_start_so) {
            let is_so =
                gate.compute(graph, Low::Compare(Comparison::Equal), &[first, constant], Machine::Bool);
            gate.require(graph, is_so, true);
            graph
                .blocks
                .iter_mut()
                .for_each(|block| block.map_uses(|used| if used == param { constant } else { used }));
        }
    }
}

/// Takes the one way out of each branch that compares constants.
fn decide_branches(graph: &mut LowGraph) {
    for id in graph.block_ids() {
        if let Terminator::Branch(condition, then, otherwise) = graph[id].end
            && let Some(test) = graph[id].insts.iter().rfind(|inst| inst.result == Some(condition))
            && let Low::Compare(comparison) = test.op
            && let Some((a, b)) = graph[test.args[0]].integer().zip(graph[test.args[1]].integer())
        {
            graph[id].end =
                Terminator::Jump(if comparison.holds(a, b) { then } else { otherwise }, Values::new());
        }
    }
}

fn push(graph: &mut LowGraph, block: BlockId, op: Low, args: &[ValueId], machine: Machine) -> ValueId {
    let result = graph.add_value(LowValue { machine, constant: None });
    graph[block].insts.push(Inst {
        result: Some(result),
        op,
        args: args.into(),
        error: None,
        span: Default::default(),
    });
    result
}

/// The place before a streamlined loop where more can be computed and tested.
pub struct Gate {
    /// It ends by branching on [`Low::Gate`].
    block: BlockId,
}

impl Gate {
    /// Each streamlined loop, with its gate.
    pub fn find_all(graph: &LowGraph) -> Vec<(Loop, Self)> {
        let ways_in: foldhash::HashMap<_, _> =
            graph.block_ids().filter_map(|block| Some((opening(graph, block)?, block))).collect();
        if ways_in.is_empty() {
            return Vec::new();
        }
        let gate_of = |looped: &Loop| Some(Self { block: *ways_in.get(&looped.before(graph)?)? });
        loops::innermost(graph)
            .into_iter()
            .filter_map(|looped| gate_of(&looped).map(|gate| (looped, gate)))
            .collect()
    }

    pub fn take(&self, graph: &mut LowGraph, inst: Inst<Low>) {
        let insts = &mut graph[self.block].insts;
        let gate = insts.iter().rposition(|inst| inst.op == Low::Gate).expect("it ends the block");
        insts.insert(gate, inst);
    }

    pub fn compute(&self, graph: &mut LowGraph, op: Low, args: &[ValueId], machine: Machine) -> ValueId {
        let result = push(graph, self.block, op, args, machine);
        let inst = graph[self.block].insts.pop().expect("it has just been pushed");
        self.take(graph, inst);
        result
    }

    /// From now on, only runs in which the condition is as `wanted` get through.
    pub fn require(&mut self, graph: &mut LowGraph, condition: ValueId, wanted: bool) {
        let Terminator::Branch(_, _, slow) = graph[self.block].end else {
            unreachable!("a gate is a branch")
        };
        let next = graph.add_block();
        let (then, otherwise) = if wanted { (next, slow) } else { (slow, next) };
        graph[next].insts = graph[self.block].insts.extract_if(.., |inst| inst.op == Low::Gate).collect();
        graph[next].end =
            std::mem::replace(&mut graph[self.block].end, Terminator::Branch(condition, then, otherwise));
        self.block = next;
    }
}

/// Where a block leads when its gate is open.
fn opening(graph: &LowGraph, block: BlockId) -> Option<BlockId> {
    let Terminator::Branch(condition, then, _) = graph[block].end else { return None };
    let test = graph[block].insts.last()?;
    (test.op == Low::Gate && test.result == Some(condition)).then_some(then)
}

/// Once nothing more is to be tested at them.
pub fn open_gates(graph: &mut LowGraph) {
    let gates: HashSet<_> =
        graph.insts().filter(|inst| inst.op == Low::Gate).filter_map(|inst| inst.result).collect();
    for block in &mut graph.blocks {
        if let Terminator::Branch(condition, then, _) = block.end
            && gates.contains(&condition)
        {
            block.end = Terminator::Jump(then, Values::new());
            block.insts.retain(|inst| inst.op != Low::Gate);
        }
    }
}
