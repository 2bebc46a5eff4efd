//! Jump threading in the low IR. Where a block only compares one of its parameters with a constant, a jump that passes a
//! constant for it goes straight to the outcome. So the null of a `get` outside an array costs only the bounds test, and
//! an inlined function that returns a bool costs no second branch.

use foldhash::HashMap;
use nyash_mir::graph::{BlockId, Dominators, Terminator, ValueId, Values};

use crate::low::{Low, LowGraph};

pub fn thread_jumps(graph: &mut LowGraph) {
    let dominators = Dominators::new(graph.blocks.len(), |block| graph[block].successors());
    let predecessors = graph.predecessors();
    let mut users = vec![Vec::new(); graph.values.len()];
    graph
        .block_ids()
        .for_each(|block| graph[block].uses().for_each(|value| users[value.index()].push(block)));
    // What has been rewritten is left until the next run, since the tables above do not describe it.
    let mut is_touched = vec![false; graph.blocks.len()];
    for id in graph.block_ids().skip(1) {
        let (block, from) = (&graph[id], &predecessors[id.index()]);
        let ([test], &Terminator::Branch(condition, then, otherwise)) = (&block.insts[..], &block.end) else {
            continue;
        };
        let (Low::Compare(comparison), Some(result)) = (test.op, test.result) else { continue };
        let is_simple = result == condition && users[result.index()].len() == 1 && then != otherwise;
        if !is_simple
            || is_touched[id.index()]
            || from.iter().any(|&from| from >= id)
            || block.params.is_empty()
        {
            continue;
        }
        let outcome = |from: BlockId| {
            let Terminator::Jump(_, args) = &graph[from].end else { return None };
            let passed = |value: ValueId| {
                block.params.iter().position(|&param| param == value).map_or(value, |index| args[index])
            };
            Some(
                comparison
                    .holds(graph[passed(test.args[0])].integer()?, graph[passed(test.args[1])].integer()?),
            )
        };
        let threaded: Vec<_> = from.iter().filter_map(|&from| Some((from, outcome(from)?))).collect();
        // The parameters are handed on to the two sides, so each later use must lie on just one of them.
        let side_of = |user: BlockId| {
            [then, otherwise]
                .into_iter()
                .find(|&side| predecessors[side.index()].len() == 1 && dominators.dominates(side, user))
        };
        let later = block.params.iter().flat_map(|param| &users[param.index()]).filter(|&&user| user != id);
        let Some(mut later) = later.map(|&user| Some((side_of(user)?, user))).collect::<Option<Vec<_>>>()
        else {
            continue;
        };
        if threaded.is_empty() || later.iter().any(|&(_, user)| is_touched[user.index()]) {
            continue;
        }
        later.sort_unstable();
        later.dedup();
        let params = block.params.clone();
        let [then, otherwise] = [then, otherwise].map(|side| {
            let users = later.iter().filter(|user| user.0 == side).map(|user| user.1);
            is_touched[side.index()] = true;
            open_side(graph, side, &params, users)
        });
        graph[id].end = Terminator::Branch(condition, then.1, otherwise.1);
        for (from, holds) in threaded {
            let args: Values = graph[from].end.args().into();
            graph[from].end = Terminator::Jump(if holds { then.0 } else { otherwise.0 }, args);
            is_touched[from.index()] = true;
        }
    }
}

/// Puts a block with copies of `params` before `side`. Gives it, and a block that jumps to it with the originals.
fn open_side(
    graph: &mut LowGraph,
    side: BlockId,
    params: &Values,
    users: impl Iterator<Item = BlockId>,
) -> (BlockId, BlockId) {
    let (opened, passing) = (graph.add_block(), graph.add_block());
    let copies: HashMap<_, _> =
        params.iter().map(|&param| (param, graph.add_param(opened, graph[param]))).collect();
    users.for_each(|user| graph[user].map_uses(|value| copies.get(&value).copied().unwrap_or(value)));
    graph[opened].end = Terminator::Jump(side, Values::new());
    graph[passing].end = Terminator::Jump(opened, params.clone());
    (opened, passing)
}
