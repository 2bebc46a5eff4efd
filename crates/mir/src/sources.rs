//! The source that each instruction's time belongs to, for a profiler.
//!
//! A release at the end of a scope, or a move, has no span of its own. It counts with the code that made its value.

use nyash_model::Span;

use crate::Op;
use crate::graph::{Graph, Inst, Terminator};

/// By value.
pub struct Sources(Vec<Option<Span>>);

impl Sources {
    pub fn new<V>(graph: &Graph<Op, V>) -> Self {
        let mut sources = Self(vec![None; graph.values.len()]);
        for block in graph.reverse_postorder() {
            for inst in &graph[block].insts {
                if let Some(result) = inst.result {
                    sources.0[result.index()] = sources.of(inst);
                }
            }
            if let Terminator::Jump(target, args) = &graph[block].end {
                for (param, arg) in graph[*target].params.iter().zip(args) {
                    sources.0[param.index()] = sources.0[param.index()].or(sources.0[arg.index()]);
                }
            }
        }
        sources
    }

    pub fn of(&self, inst: &Inst<Op>) -> Option<Span> {
        Some(inst.span).filter(|&span| span != Span::default()).or_else(|| self.0[inst.args.first()?.index()])
    }
}
