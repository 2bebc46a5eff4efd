//! Finds, within one function, the values that are never cells, so that the bytecode need not count them.

use nyash_mir::graph::Terminator;
use nyash_mir::verify::Ownership;
use nyash_mir::{MirFunction, Op};
use nyash_model::hir::{BinaryOp, Constant};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Plainness {
    Number,
    Immediate,
    Any,
}

pub fn analyse(function: &MirFunction) -> Vec<Plainness> {
    use Plainness::*;
    let graph = &function.graph;
    let mut known = vec![Number; graph.values.len()];
    graph.blocks[0].params.iter().for_each(|input| known[input.index()] = Any);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (number, block) in graph.blocks.iter().enumerate() {
            for inst in &block.insts {
                let Some(result) = inst.result else { continue };
                let is_number = |index: usize| known[inst.args[index].index()] == Number;
                known[result.index()] = match inst.op {
                    Op::Move | Op::Assign | Op::Retain => known[inst.args[0].index()],
                    Op::Show(_) if is_number(0) => Number,
                    Op::BinOp(BinaryOp::Add) if is_number(0) && is_number(1) => Number,
                    Op::BinOp(BinaryOp::Multiply) if is_number(0) => Number,
                    Op::Const(Constant::Null) => Immediate,
                    _ => match graph[result].ownership {
                        Ownership::Plain => Number,
                        Ownership::Bool => Immediate,
                        Ownership::Owned | Ownership::Borrowed => Any,
                    },
                };
            }
            let Terminator::Jump(target, args) = &block.end else { continue };
            for (param, arg) in graph[*target].params.iter().zip(args) {
                if known[arg.index()] > known[param.index()] {
                    known[param.index()] = known[arg.index()];
                    changed |= target.index() <= number;
                }
            }
        }
    }
    known
}
