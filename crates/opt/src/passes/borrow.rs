//! Cancels the count of a value that is loaded from a slot, or copied from another value.
//!
//! **Invariant.** Wherever a borrowed value is used, it can be reached from its [`Lender`]: the root is still held, and no slot
//! on the way from it has been written since the value was loaded.
//!
//! **Why it is sound.** The last slot on that way holds a count on the value all the while. So the value's own release was
//! never the last, and nothing can tell that it is gone. The search relies on [`Typed::writes`] covering all that can empty a
//! slot, finalisers and abandoned constructions included.
//!
//! ```text
//! name! = Get 0 (person)
//! n = length(name)            →    name = Get 0 (person)
//! Release name                     n = length(name)
//! ```
//!
//! [`Typed::writes`]: crate::typed::Typed::writes

use nyash_infer::Solver;
use nyash_mir::Op;
use nyash_mir::verify::Ownership;

use super::cleanup::Renaming;
use super::lifetimes::{Lender, Position, Search, rewrite};
use crate::typed::{TypedGraph, is};

pub fn borrow(graph: &mut TypedGraph, solver: &mut Solver) {
    let mut search = Search::new(graph);
    // What would keep each value alive. `None` where that is no longer known, so that nothing more is borrowed through it.
    let mut lenders = vec![Some(Lender::default()); graph.values.len()];
    let mut renaming = Renaming::new(graph.values.len());
    for block in graph.block_ids() {
        for index in 0..graph[block].insts.len() {
            let inst = &graph[block].insts[index];
            let is_copy = is(inst, Op::Retain);
            let Some(value) = inst.result.filter(|_| is_copy || inst.op.is_load()) else { continue };
            let from = inst.args.first().copied();
            let lender = match from {
                Some(root) if graph[root].ownership == Ownership::Owned => {
                    Some(Lender { root: Some(root), ..Lender::default() })
                }
                Some(from) => lenders[from.index()],
                None => Some(Lender::default()),
            };
            let mut lender = lender.map(|lender| Lender { slots: lender.slots | inst.op.reads, ..lender });
            let birth = Position { block, index }.next();
            match graph[value].ownership {
                // An earlier round borrowed it. Its root may since have become a variable, and move to another name.
                Ownership::Borrowed => {
                    lender.take_if(|lender| {
                        lender.root.is_some() && !search.lasts(graph, value, birth, *lender)
                    });
                }
                Ownership::Owned
                    if search.is_released(graph, value)
                        && lender.is_some_and(|lender| search.lasts(graph, value, birth, lender)) =>
                {
                    graph[value].ownership = Ownership::Borrowed;
                    if let Some(original) = from.filter(|_| is_copy) {
                        renaming.replace(value, original);
                    }
                }
                _ => {}
            }
            lenders[value.index()] = lender;
        }
    }
    rewrite(graph, solver, &renaming);
}
