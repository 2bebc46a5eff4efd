//! A guess at which functions run often, from the calls that are written in the program.
//!
//! A method call counts for every method of that name, and whatever the kernel or the library may call is taken to run
//! often. A wrong guess costs only time.

use foldhash::{HashMap, HashSet};
use nyash_mir::{MirModule, Op};
use nyash_model::hir::Constant;
use nyash_model::{FunctionId, Symbol};

/// Counts stop here, which is also what ends recursion.
const OFTEN: u32 = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Function(FunctionId),
    /// All the methods and properties of a name.
    Member(Symbol),
}

/// Those of the functions that have only a few calls in any run.
pub fn seldom_called(mir: &MirModule, functions: &[FunctionId]) -> HashSet<FunctionId> {
    let program = mir.runtime().program();
    let mut callees = HashMap::<Node, Vec<(Node, u32)>>::default();
    let mut pending = vec![(Node::Function(program.start), 1)];
    for declaration in &program.boxes {
        pending.extend(declaration.finaliser.map(|id| (Node::Function(id), OFTEN)));
    }
    let members = program.boxes.iter().flat_map(|declared| [&declared.methods, &declared.properties]);
    for member in nyash_model::Members::union(members) {
        callees.entry(Node::Member(member.name)).or_default().push((Node::Function(member.function), 1));
    }
    pending.extend(program.names.find("toString").map(|name| (Node::Member(name), OFTEN)));
    for &id in functions {
        callees.insert(Node::Function(id), calls(mir, id));
    }

    let mut counts = HashMap::<Node, u32>::default();
    while let Some((node, more)) = pending.pop() {
        let count = counts.entry(node).or_default();
        let more = more.min(OFTEN - *count);
        *count += more;
        let next = callees.get(&node).into_iter().flatten().filter(|_| more > 0);
        pending.extend(next.map(|&(callee, times)| (callee, more * times)));
    }
    let is_seldom = |id: &FunctionId| counts.get(&Node::Function(*id)).is_some_and(|&count| count < OFTEN);
    functions.iter().copied().filter(is_seldom).collect()
}

/// What a function calls, each with the number of calls for one of its own.
fn calls(mir: &MirModule, id: FunctionId) -> Vec<(Node, u32)> {
    let (function, mut calls) = (mir.function(id), Vec::new());
    let mut times = vec![1; function.graph.blocks.len()];
    for looped in &function.loops {
        times[looped.blocks.start as usize..looped.blocks.end as usize].fill(OFTEN);
    }
    for (block, times) in function.graph.blocks.iter().zip(times) {
        calls.extend(block.insts.iter().filter_map(|inst| match inst.op {
            Op::Call(id) => Some((Node::Function(id), times)),
            Op::BoxCall(selector) => Some((Node::Member(selector.name), times)),
            // These make values that anything may call. Reading a method makes one too.
            Op::NewClosure(id) | Op::Const(Constant::Function(id)) => Some((Node::Function(id), OFTEN)),
            Op::GetField(selector) => Some((Node::Member(selector.name), OFTEN)),
            _ => None,
        }));
    }
    calls
}
