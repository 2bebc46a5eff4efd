//! Lowers JoinIR to MIR: joins become blocks, their parameters become phis, and each variable becomes a series of
//! values with one home. What to release on each way out is the business of [`scopes`].

mod scopes;

use nyash_model::Span;
use nyash_model::hir::Constant;
use scopes::ScopeTracker;

use crate::graph::{BlockId, Graph, Inst, Terminator, ValueId, Values};
use crate::join::{JoinFunction, Label, Loop, Node, Operand, Scope, Var};
use crate::verify::{Operation, Ownership};
use crate::{Home, MirFunction, MirLoop, Op, ValueInfo};

struct Lowering<'a> {
    source: &'a JoinFunction,
    graph: Graph<Op, ValueInfo>,
    /// The blocks in the order in which they were begun, which keeps a loop's together.
    layout: Vec<BlockId>,
    loops: Vec<MirLoop>,
    /// `None` where no path leads.
    block: Option<BlockId>,
    /// The value that each variable has here.
    current: Vec<ValueId>,
    tracker: ScopeTracker<'a>,
}

pub(crate) fn lower(source: &JoinFunction) -> MirFunction {
    let mut lowering = Lowering {
        source,
        graph: Graph::default(),
        layout: Vec::new(),
        loops: Vec::new(),
        block: None,
        current: vec![ValueId(0); source.vars.len()],
        tracker: ScopeTracker::new(source.labels),
    };
    let entry = lowering.graph.add_block();
    let inputs: Vec<_> = (0..source.inputs).map(Var).collect();
    lowering.add_params(entry, &inputs);
    lowering.begin(entry, &inputs);
    lowering.function(&source.body);
    let Lowering { mut graph, layout, mut loops, .. } = lowering;
    graph.reorder(&layout);
    // A program may well throw often, but seldom makes the language's own mistakes.
    for block in &mut graph.blocks[1..] {
        block.cold = block
            .insts
            .last()
            .is_some_and(|last| matches!(last.op, Op::Fail(..) | Op::Refuse(..) | Op::NoMatch));
    }
    graph.spread_cold();
    loops.sort_by_key(MirLoop::header);
    MirFunction { id: source.id, graph, loops, homes: source.homes }
}

impl<'a> Lowering<'a> {
    fn info(&self, var: Var) -> ValueInfo {
        self.source.vars[var.0 as usize]
    }

    fn value_of(&self, var: Var) -> ValueId {
        self.current[var.0 as usize]
    }

    fn add_params(&mut self, block: BlockId, vars: &[Var]) {
        vars.iter().for_each(|&var| _ = self.graph.add_param(block, self.source.vars[var.0 as usize]));
    }

    /// Continues in `block`, whose parameters are the given variables.
    fn begin(&mut self, block: BlockId, vars: &[Var]) {
        self.layout.push(block);
        self.block = Some(block);
        for (var, &param) in vars.iter().zip(&self.graph[block].params) {
            self.current[var.0 as usize] = param;
        }
    }

    fn terminate(&mut self, end: Terminator) {
        let block = self.block.take().expect("unreachable code is skipped");
        self.graph[block].end = end;
    }

    fn append(
        &mut self,
        op: Op,
        args: Values,
        result: Option<ValueInfo>,
        error: Option<BlockId>,
        span: Span,
    ) -> ValueId {
        let result = result.map(|info| self.graph.add_value(info));
        let block = self.block.expect("unreachable code is skipped");
        self.graph[block].insts.push(Inst { result, op, args, error, span });
        result.unwrap_or(ValueId(0))
    }

    /// An instruction that cannot raise.
    fn simple(&mut self, op: Op, args: &[ValueId], result: Option<ValueInfo>) -> ValueId {
        self.append(op, args.into(), result, None, Span::default())
    }

    fn constant(&mut self, constant: Constant) -> ValueId {
        let info = ValueInfo { ownership: Ownership::Plain, home: Home::Constant(constant), name: None };
        self.simple(Op::Const(constant), &[], Some(info))
    }

    fn branch(&mut self, condition: ValueId, is: bool, taken: impl FnOnce(&mut Self)) {
        let (aside, on) = (self.graph.add_block(), self.graph.add_block());
        self.terminate(if is {
            Terminator::Branch(condition, aside, on)
        } else {
            Terminator::Branch(condition, on, aside)
        });
        self.begin(aside, &[]);
        taken(self);
        self.begin(on, &[]);
    }

    fn nodes(&mut self, nodes: &'a [Node]) {
        for (index, node) in nodes.iter().enumerate() {
            if self.block.is_none() {
                return;
            }
            match node {
                Node::Inst { result, op, args, span } => self.inst(*result, *op, args, *span),
                Node::Mutable(var) => self.make_mutable(*var),
                Node::Assign(var, value) => {
                    self.forget(*value);
                    let args = [self.value_of(value.var), self.value_of(*var)];
                    self.current[var.0 as usize] = self.simple(Op::Assign, &args, Some(self.info(*var)));
                    self.tracker.changed();
                }
                Node::Scope(scope) => self.scope(scope),
                Node::Loop(looped) => self.repeat(looped),
                Node::Jump(label, value) => self.jump(*label, *value, index + 1 == nodes.len()),
                Node::JumpIf { condition, is, label } => {
                    self.branch(self.value_of(*condition), *is, |lowering| {
                        lowering.jump(*label, None, false)
                    });
                }
                Node::Handler(handler) => self.hold_handler(handler),
                Node::Extent(var) => self.hold(*var),
                Node::Raise => self.raise(),
            }
        }
    }

    fn inst(&mut self, result: Option<Var>, op: Op, operands: &[Operand], span: Span) {
        let args: Values = operands.iter().map(|operand| self.value_of(operand.var)).collect();
        let taken = (0..args.len()).rev().take_while(|&index| op.takes(index, args.len())).count();
        let (borrowed, taken) = operands.split_at(args.len() - taken);
        taken.iter().rev().for_each(|&operand| self.forget(operand));
        if op == Op::Release && self.graph[args[0]].ownership != Ownership::Owned {
            return;
        }
        let args = if op == Op::Move { args[borrowed.len()..].into() } else { args };
        let error = op.can_raise().then(|| self.error_edge());
        let value = self.append(op, args, result.map(|var| self.info(var)), error, span);
        if op.always_raises() {
            return self.terminate(Terminator::Unreachable);
        }
        for &operand in borrowed.iter().rev().filter(|operand| operand.last) {
            self.release(operand.var);
            self.forget(operand);
        }
        if let Some(var) = result {
            self.current[var.0 as usize] = value;
            self.hold(var);
        }
    }

    fn function(&mut self, body: &'a Scope) {
        let raise = Label(self.source.labels);
        self.open(raise, &[], None, true);
        self.scope(body);
        if let (Some(_), Some(result)) = (self.block, body.result) {
            self.forget(Operand { var: result, last: true });
            self.terminate(Terminator::Return([self.value_of(result)][..].into()));
        }
        self.close();
        if self.block.is_some() {
            self.terminate(Terminator::Raise);
        }
    }

    fn scope(&mut self, scope: &'a Scope) {
        self.open(scope.label, &scope.params, scope.result, scope.catches);
        self.nodes(&scope.body);
        if self.block.is_some() && !self.tracker.has_arrived() {
            self.jump(scope.label, None, true);
        }
        self.close();
        if let (Some(_), Some(result)) = (self.block, scope.result) {
            self.hold(result);
        }
    }

    fn repeat(&mut self, looped: &'a Loop) {
        let first = self.open_loop(looped.label, &looped.boundary.carriers);
        self.inst(None, Op::Safepoint, &[], looped.span);
        self.nodes(&looped.body);
        if self.block.is_some() {
            self.jump(looped.label, None, false);
        }
        self.close();
        self.loops.push(MirLoop { blocks: first..self.layout.len() as u32 });
    }
}
