//! Tidies either IR: drops what is unreachable or unused, phis of one value, and jumps that join nothing.
//!
//! **Invariant.** Afterwards the blocks are numbered in reverse postorder, which the other passes rely on.
//!
//! **Why it is sound.** An instruction goes only if it has no effect and its result has no count. A phi gives way to its one value
//! only if that leaves every count with an owner.
//!
//! ```text
//!     x = a * b; Jump next(c)
//! next(y):                        →    Return c
//!     Return y
//! ```

use nyash_mir::effects::{Effects, Raises, Slots};
use nyash_mir::graph::{BlockId, Graph, Inst, Terminator, ValueId, Values};
use nyash_mir::verify::Ownership;

use crate::low::{Low, LowValue};
use crate::typed::{Typed, TypedValue};

pub trait Tidy<V>: Sized {
    /// Whether it may go if its result is unused.
    fn is_pure(inst: &Inst<Self>) -> bool;

    /// Whether the value has a count, so that it matters even unused, and cannot stand for one that has none.
    fn is_owned(value: &V) -> bool;
}

impl Tidy<TypedValue> for Typed {
    fn is_pure(inst: &Inst<Self>) -> bool {
        // Without an error edge, it has been proved not to raise.
        inst.error.is_none()
            && Effects { reads: Slots::None, raises: Raises::Never, ..inst.op.effects() } == Effects::NONE
    }

    fn is_owned(value: &TypedValue) -> bool {
        value.ownership == Ownership::Owned
    }
}

impl Tidy<LowValue> for Low {
    fn is_pure(inst: &Inst<Self>) -> bool {
        match inst.op {
            Low::Store { .. } | Low::Keep | Low::Call(_) | Low::CallAt | Low::CallHelper(_) => false,
            Low::CallUnboxed { is_pure } => is_pure,
            Low::Int(_) | Low::Checked(_) | Low::Second | Low::Float(_) | Low::Select => true,
            Low::Compare(_)
            | Low::CompareFloats(_)
            | Low::IntToFloat
            | Low::FloatToInt
            | Low::Reinterpret => true,
            Low::Load { .. } | Low::Scratch | Low::StackBelow | Low::Gate => true,
        }
    }

    fn is_owned(_: &LowValue) -> bool {
        false
    }
}

/// Values that are to be replaced by others.
pub struct Renaming(Vec<ValueId>);

impl Renaming {
    pub fn new(values: usize) -> Self {
        Self((0..values as u32).map(ValueId).collect())
    }

    pub fn replace(&mut self, old: ValueId, new: ValueId) {
        self.0[old.index()] = self.get(new);
    }

    /// Makes the two, and all that lead to either, lead to one value.
    pub fn unite(&mut self, a: ValueId, b: ValueId) {
        let roots = [a, b].map(|value| self.get(value));
        let root = roots[0].min(roots[1]);
        [a, b].into_iter().chain(roots).for_each(|value| self.0[value.index()] = root);
    }

    pub fn get(&self, mut value: ValueId) -> ValueId {
        while let Some(&next) = self.0.get(value.index()).filter(|&&next| next != value) {
            value = next;
        }
        value
    }

    pub fn apply<O, V>(&self, graph: &mut Graph<O, V>) {
        graph.blocks.iter_mut().for_each(|block| block.map_uses(|value| self.get(value)));
    }
}

pub fn renumber<O, V>(graph: &mut Graph<O, V>) {
    graph.reorder(&graph.reverse_postorder());
}

pub fn cleanup<O: Tidy<V>, V>(graph: &mut Graph<O, V>) {
    renumber(graph);
    drop_trivial_phis(graph);
    drop_unused(graph);
    join_blocks(graph);
    renumber(graph);
}

fn drop_trivial_phis<O: Tidy<V>, V>(graph: &mut Graph<O, V>) {
    let predecessors = graph.predecessors();
    let mut renaming = Renaming::new(graph.values.len());
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in graph.block_ids().skip(1) {
            for (index, &param) in graph[block].params.iter().enumerate() {
                let args = predecessors[block.index()]
                    .iter()
                    .map(|&from| renaming.get(graph[from].end.args()[index]));
                let mut args = args.filter(|&arg| arg != param);
                let only =
                    args.next().filter(|&first| renaming.get(param) == param && args.all(|arg| arg == first));
                if let Some(only) =
                    only.filter(|&only| !O::is_owned(&graph[only]) || O::is_owned(&graph[param]))
                {
                    renaming.replace(param, only);
                    changed = true;
                }
            }
        }
    }
    keep_params(graph, |param| renaming.get(param) == param);
    renaming.apply(graph);
}

fn keep_params<O, V>(graph: &mut Graph<O, V>, keep: impl Fn(ValueId) -> bool) {
    for block in graph.block_ids() {
        let Terminator::Jump(target, args) = &graph[block].end else { continue };
        if !graph[*target].params.iter().all(|&param| keep(param)) {
            let kept =
                args.iter().zip(&graph[*target].params).filter(|pair| keep(*pair.1)).map(|pair| *pair.0);
            graph[block].end = Terminator::Jump(*target, kept.collect());
        }
    }
    graph.blocks[1..].iter_mut().for_each(|block| block.params.retain(|param| keep(*param)));
}

fn drop_unused<O: Tidy<V>, V>(graph: &mut Graph<O, V>) {
    // What each value needs if it is needed itself.
    let mut needs = vec![Values::new(); graph.values.len()];
    // At first, the values that are needed whatever happens.
    let mut pending = Vec::new();
    for block in &graph.blocks {
        for inst in &block.insts {
            match inst.result {
                Some(result) if O::is_pure(inst) && !O::is_owned(&graph[result]) => {
                    needs[result.index()] = inst.args.clone()
                }
                result => pending.extend(inst.args.iter().copied().chain(result)),
            }
        }
        let Terminator::Jump(target, args) = &block.end else {
            pending.extend(block.end.args());
            continue;
        };
        for (&param, &arg) in graph[*target].params.iter().zip(args) {
            needs[param.index()].push(arg);
            pending.extend((O::is_owned(&graph[param]) || O::is_owned(&graph[arg])).then_some(param));
        }
    }
    let mut is_needed = vec![false; graph.values.len()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_needed[value.index()], true) {
            pending.extend(&needs[value.index()]);
        }
    }
    keep_params(graph, |param| is_needed[param.index()]);
    for block in &mut graph.blocks {
        block.insts.retain(|inst| inst.result.is_none_or(|result| is_needed[result.index()]));
    }
}

fn join_blocks<O, V>(graph: &mut Graph<O, V>) {
    // From the end, so that a row of empty blocks is skipped in one step.
    let mut skip_to: Vec<BlockId> = graph.block_ids().collect();
    for id in graph.block_ids().rev() {
        let block = &graph[id];
        if let Terminator::Jump(target, args) = &block.end
            && args.is_empty()
            && block.insts.is_empty()
            && block.params.is_empty()
            && *target > id
            && !block.cold
        {
            skip_to[id.index()] = skip_to[target.index()];
        }
    }
    graph.blocks.iter_mut().for_each(|block| block.map_successors(|target| skip_to[target.index()]));
    renumber(graph);
    let predecessors = graph.predecessors();
    for id in graph.block_ids() {
        while let Terminator::Jump(target, _) = graph[id].end
            && predecessors[target.index()].len() == 1
            && graph[target].params.is_empty()
        {
            let next = std::mem::take(&mut graph[target]);
            graph[id].insts.extend(next.insts);
            graph[id].end = next.end;
            graph[id].cold |= next.cold;
        }
    }
}
