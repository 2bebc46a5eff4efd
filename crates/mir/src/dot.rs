//! Control-flow graphs in Graphviz's language. Boolean conditions are labelled `cond:b1`, and boolean phis `phi:b1`.

use std::collections::HashMap;
use std::fmt::Write;

use crate::graph::{Inst, Terminator, ValueId};
use crate::verify::Ownership;
use crate::{MirFunction, MirModule, Op, print};

/// Graphviz refuses very long strings and very wide nodes, so a block shows only so much.
const MAX_COLUMNS: usize = 100;
const MAX_LINES: usize = 100;

pub fn module(module: &MirModule) -> String {
    let mut out = String::from("digraph program {\n  node [shape=box, fontname=monospace];\n");
    module.ids().for_each(|id| function(&mut out, module, module.function(id)));
    out + "}\n"
}

fn function(out: &mut String, module: &MirModule, function: &MirFunction) {
    let (program, id, is_bool) = (module.runtime().program(), function.id.0, bools(function));
    let text = |graph: &_, block| {
        print::block(graph, block, |inst: &Inst<Op>| print::op(program, inst.op), &|_: &_| String::new())
    };
    // Each instruction has an error block of its own, and thousands of those stall Graphviz. So an empty one is
    // passed over, and those that read alike are drawn as one.
    let (mut graph, mut alike) = (function.graph.clone(), HashMap::new());
    for error in graph.blocks.iter_mut().flat_map(|block| &mut block.insts).flat_map(|inst| &mut inst.error) {
        let block = &function.graph[*error];
        *error = match &block.end {
            Terminator::Jump(target, args) if block.insts.is_empty() && args.is_empty() => *target,
            _ => *alike.entry(text(&function.graph, *error).1).or_insert(*error),
        };
    }
    _ = writeln!(
        out,
        "  subgraph cluster_{id} {{\n    label=\"{}\";",
        escape(&print::function_name(program, function.id))
    );
    for block in graph.reverse_postorder() {
        let (heading, lines) = text(&graph, block);
        let phis = graph[block].params.iter().filter(|param| is_bool[param.index()]);
        let notes = phis.map(|phi| format!("%{} phi:b1", phi.0));
        let cut = (lines.len() > MAX_LINES).then(|| "...".to_owned());
        let lines = [heading].into_iter().chain(notes).chain(lines).take(MAX_LINES).chain(cut);
        let label: String = lines.map(|line| escape(&line) + "\\l").collect();
        _ = writeln!(out, "    f{id}_{} [label=\"{label}\"];", block.0);
        let mut errors: Vec<_> = graph[block].insts.iter().filter_map(|inst| inst.error).collect();
        errors.sort_unstable();
        errors.dedup();
        let is_branch = matches!(graph[block].end, Terminator::Branch(..));
        let styles = if is_branch { ["label=\"then cond:b1\"", "label=\"else cond:b1\""] } else { ["", ""] };
        for (target, style) in
            graph[block].end.targets().zip(styles).chain(errors.into_iter().map(|to| (to, "style=dashed")))
        {
            _ = writeln!(out, "    f{id}_{} -> f{id}_{} [{style}];", block.0, target.0);
        }
    }
    out.push_str("  }\n");
}

/// Which values are always bools: the largest set that copies and phis keep within.
fn bools(function: &MirFunction) -> Vec<bool> {
    let graph = &function.graph;
    let mut is_bool: Vec<_> = graph.values.iter().map(|info| info.ownership == Ownership::Bool).collect();
    let mut copies: Vec<Vec<ValueId>> = vec![Vec::new(); is_bool.len()];
    for block in &graph.blocks {
        let moves = block.insts.iter().filter(|inst| matches!(inst.op, Op::Move | Op::Assign | Op::Retain));
        let moves = moves.filter_map(|inst| Some((inst.args[0], inst.result?)));
        let params =
            if let Terminator::Jump(target, _) = block.end { &graph[target].params[..] } else { &[] };
        for (from, to) in moves.chain(block.end.args().iter().copied().zip(params.iter().copied())) {
            copies[from.index()].push(to);
            is_bool[to.index()] = true;
        }
    }
    let mut others: Vec<_> = (0..is_bool.len()).filter(|&value| !is_bool[value]).collect();
    while let Some(value) = others.pop() {
        others
            .extend(copies[value].iter().map(|to| to.index()).filter(|&to| std::mem::take(&mut is_bool[to])));
    }
    is_bool
}

fn escape(line: &str) -> String {
    let cut = if line.chars().count() > MAX_COLUMNS { "..." } else { "" };
    let line: String = line.chars().take(MAX_COLUMNS).collect();
    line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;") + cut
}
