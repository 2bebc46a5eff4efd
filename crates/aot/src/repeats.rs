//! A guess at how often each function runs, from the calls that are written in the program.
//!
//! A method call counts for every method of that name, and whatever the kernel or the library may call is taken to run
//! often. A wrong guess costs only time.

use foldhash::HashMap;
use nyash_mir::{MirModule, Op};
use nyash_model::hir::Constant;
use nyash_model::{FunctionId, Symbol};

/// How many passes a loop is taken to make, and how often a callback is taken to be called.
pub const PASSES: u32 = 16;
/// Counts stop here, which is also what ends recursion. A long chain of loops and calls says little more than a short one.
const MAX_CALLS: u32 = PASSES * PASSES;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Function(FunctionId),
    /// All the methods and properties of a name.
    Member(Symbol),
}

/// The calls of each of the functions in a run. Fewer than [`PASSES`] means that no loop, recursion or callback leads to it.
pub fn calls_in_a_run(mir: &MirModule, functions: &[FunctionId]) -> HashMap<FunctionId, u32> {
    let program = mir.runtime().program();
    let mut callees = HashMap::<Node, Vec<(Node, u32)>>::default();
    let mut pending = vec![(Node::Function(program.start), 1)];
    for declaration in &program.boxes {
        pending.extend(declaration.finaliser.map(|id| (Node::Function(id), PASSES)));
    }
    let members = program.boxes.iter().flat_map(|declared| [&declared.methods, &declared.properties]);
    for member in nyash_model::Members::union(members) {
        callees.entry(Node::Member(member.name)).or_default().push((Node::Function(member.function), 1));
    }
    pending.extend(program.names.find("toString").map(|name| (Node::Member(name), PASSES)));
    for &id in functions {
        callees.insert(Node::Function(id), calls(mir, id));
    }

    let mut counts = HashMap::<Node, u32>::default();
    while let Some((node, more)) = pending.pop() {
        let count = counts.entry(node).or_default();
        let more = more.min(MAX_CALLS - *count);
        *count += more;
        let next = callees.get(&node).into_iter().flatten().filter(|_| more > 0);
        pending.extend(next.map(|&(callee, times)| (callee, more * times)));
    }
    functions.iter().map(|&id| (id, counts.get(&Node::Function(id)).copied().unwrap_or(PASSES))).collect()
}

/// What a function calls, each with the number of calls for one of its own.
fn calls(mir: &MirModule, id: FunctionId) -> Vec<(Node, u32)> {
    let (function, mut calls) = (mir.function(id), Vec::new());
    let mut times = vec![1; function.graph.blocks.len()];
    for looped in &function.loops {
        for times in &mut times[looped.blocks.start as usize..looped.blocks.end as usize] {
            *times = MAX_CALLS.min(*times * PASSES);
        }
    }
    for (block, times) in function.graph.blocks.iter().zip(times) {
        for inst in &block.insts {
            match inst.op {
                Op::Call(id) => calls.push((Node::Function(id), times)),
                Op::BoxCall(selector) => calls.push((Node::Member(selector.name), times)),
                // These make values that anything may call. Reading a method makes one too.
                Op::NewClosure(id) | Op::Const(Constant::Function(id)) => {
                    calls.push((Node::Function(id), times * PASSES));
                }
                Op::GetField(selector) => calls.push((Node::Member(selector.name), times * PASSES)),
                _ => {}
            }
        }
    }
    calls
}
