//! The ScopeTracker: what each open scope holds, and the code that lets go of it on every way out.
//!
//! A jump or an error releases the first few things that it passes where it stands. For the rest it enters a chain of
//! clean-up blocks, one for each thing held and each label, which all later jumps share. A chain's block is written
//! when its entry leaves the tracker. A handler is written once, with a selector for where to go next. So code stays
//! linear in the source.

use nyash_model::Span;
use nyash_model::hir::Constant;

use super::Lowering;
use crate::graph::{BlockId, Terminator, ValueId, Values};
use crate::join::{Handler, Label, Operand, Var};
use crate::verify::Ownership;
use crate::{Event, Home, Op, Test, ValueInfo};

/// How many releases a jump, and an error edge, write for themselves.
const INLINE_ON_JUMP: usize = 8;
const INLINE_ON_ERROR: usize = 2;
const RETURN: Label = Label(0);

pub(super) struct ScopeTracker<'a> {
    /// Oldest first.
    entries: Vec<Entry<'a>>,
    /// The entries that can be assigned.
    mutables: Vec<Var>,
    scopes: Vec<OpenScope<'a>>,
    /// Each open label's place in `scopes`.
    places: Vec<usize>,
    /// The latest error edge's block, which serves until something changes.
    landing: Option<BlockId>,
}

struct Entry<'a> {
    held: Held<'a>,
    /// The block that goes on from here to each label.
    chains: Vec<(Label, BlockId)>,
}

#[derive(Clone, Copy)]
enum Held<'a> {
    Value(Var),
    Handler(&'a Handler),
}

#[derive(Clone, Copy)]
struct OpenScope<'a> {
    label: Label,
    params: &'a [Var],
    result: Option<Var>,
    /// How many entries, and how many mutable ones, are older.
    depth: usize,
    mutables: usize,
    /// Where errors go from inside it.
    catcher: Label,
    /// The depth of the innermost loop. Only a chain releases what is older, so that no block of a loop does.
    loop_depth: Option<usize>,
    is_loop: bool,
    /// The label's block, once something has jumped there.
    block: Option<BlockId>,
    /// The only way to its end has been written without a jump.
    arrived: bool,
}

impl<'a> ScopeTracker<'a> {
    pub fn new(labels: u32) -> Self {
        let places = vec![0; labels as usize + 1];
        Self { entries: Vec::new(), mutables: Vec::new(), scopes: Vec::new(), places, landing: None }
    }

    pub fn changed(&mut self) {
        self.landing = None;
    }

    pub fn has_arrived(&self) -> bool {
        self.innermost().arrived
    }

    fn innermost(&self) -> OpenScope<'a> {
        self.scopes[self.scopes.len() - 1]
    }

    fn scope(&mut self, label: Label) -> &mut OpenScope<'a> {
        &mut self.scopes[self.places[label.0 as usize]]
    }

    /// The variables whose values may differ between two ways into the chain at an entry: those that its scope assigns
    /// or has declared.
    fn chain_params(&self, entry: usize) -> Vec<Var> {
        let scope = self.scopes[self.scopes.partition_point(|scope| scope.depth <= entry) - 1];
        let newer = match self.entries.get(entry).map(|entry| entry.held) {
            Some(Held::Value(var)) => Var(var.0 + 1),
            Some(Held::Handler(handler)) => handler.selector,
            None => Var(u32::MAX),
        };
        let declared = self.mutables[scope.mutables..].iter().take_while(|&&var| var < newer);
        scope.params.iter().chain(declared).copied().collect()
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn open(&mut self, label: Label, params: &'a [Var], result: Option<Var>, catches: bool) {
        let tracker = &mut self.tracker;
        let outer = tracker.scopes.last();
        let catcher = outer.filter(|_| !catches).map_or(label, |outer| outer.catcher);
        let loop_depth = outer.and_then(|outer| outer.loop_depth);
        let (depth, mutables) = (tracker.entries.len(), tracker.mutables.len());
        tracker.places[label.0 as usize] = tracker.scopes.len();
        let (is_loop, block, arrived) = (false, None, false);
        tracker.scopes.push(OpenScope {
            label,
            params,
            result,
            depth,
            mutables,
            catcher,
            loop_depth,
            is_loop,
            block,
            arrived,
        });
        if catches {
            tracker.changed();
        }
    }

    /// Begins a loop's header, and gives its place in the layout.
    pub(super) fn open_loop(&mut self, label: Label, carriers: &'a [Var]) -> u32 {
        self.open(label, carriers, None, false);
        let header = self.arrive(label, None);
        let scope = self.tracker.scope(label);
        (scope.is_loop, scope.loop_depth) = (true, Some(scope.depth));
        self.tracker.changed();
        self.begin(header, carriers);
        self.layout.len() as u32 - 1
    }

    /// Ends the innermost scope, and continues at its label if that is its end and anything leads there.
    pub(super) fn close(&mut self) {
        while self.tracker.entries.len() > self.tracker.innermost().depth {
            self.pop();
        }
        let scope = self.tracker.innermost();
        self.tracker.scopes.pop();
        if scope.block.is_some() || scope.catcher == scope.label {
            self.tracker.changed();
        }
        if let Some(block) = scope.block.filter(|_| !scope.is_loop) {
            self.begin(block, &[scope.params, scope.result.as_slice()].concat());
        }
    }

    pub(super) fn hold(&mut self, var: Var) {
        if self.info(var).ownership == Ownership::Owned {
            self.push(Held::Value(var));
        }
    }

    pub(super) fn hold_handler(&mut self, handler: &'a Handler) {
        self.push(Held::Handler(handler));
    }

    /// The chains that were begun while it was a temporary have no parameter for it, so it gets a new entry.
    pub(super) fn make_mutable(&mut self, var: Var) {
        self.forget(Operand { var, last: true });
        self.hold(var);
        self.tracker.mutables.push(var);
    }

    fn push(&mut self, held: Held<'a>) {
        self.tracker.entries.push(Entry { held, chains: Vec::new() });
        self.tracker.changed();
    }

    /// Stops holding a temporary at its last use.
    pub(super) fn forget(&mut self, operand: Operand) {
        if operand.last && self.info(operand.var).ownership == Ownership::Owned {
            let top = self.tracker.entries.last().map(|entry| entry.held);
            debug_assert!(
                matches!(top, Some(Held::Value(var)) if var == operand.var),
                "temporaries go last first"
            );
            self.pop();
        }
    }

    pub(super) fn release(&mut self, var: Var) {
        match self.info(var) {
            ValueInfo { ownership: Ownership::Owned, home: Home::Slot(_), .. } => {
                self.simple(Op::Release, &[self.value_of(var)], None);
            }
            ValueInfo { ownership: Ownership::Owned, .. } => {
                _ = self.simple(Op::Observe(Event::Leave), &[], None)
            }
            _ => {}
        }
    }

    /// The block for an instruction here to go to if it raises.
    pub(super) fn error_edge(&mut self) -> BlockId {
        self.tracker.landing.unwrap_or_else(|| {
            let (resume, landing) = (self.block, self.graph.add_block());
            self.begin(landing, &[]);
            self.raise();
            (self.block, self.tracker.landing) = (resume, Some(landing));
            landing
        })
    }

    pub(super) fn raise(&mut self) {
        self.unwind(self.tracker.innermost().catcher, None, self.tracker.entries.len(), INLINE_ON_ERROR);
    }

    /// `is_last` says that nothing follows the jump in its scope.
    pub(super) fn jump(&mut self, label: Label, operand: Option<Operand>, is_last: bool) {
        operand.into_iter().for_each(|operand| self.forget(operand));
        let (inner, target) = (self.tracker.innermost(), *self.tracker.scope(label));
        let falls_out = is_last && inner.label == label;
        let passed = &self.tracker.entries[target.depth..];
        let is_direct = (falls_out || passed.len() <= INLINE_ON_JUMP)
            && inner.loop_depth == target.loop_depth
            && passed.iter().all(|entry| matches!(entry.held, Held::Value(_)));
        let held = |entry: &Entry| if let Held::Value(var) = entry.held { Some(var) } else { None };
        let mut passed: Vec<Var> =
            if is_direct { passed.iter().rev().filter_map(held).collect() } else { Vec::new() };
        let result = target.result.map(|var| self.info(var));
        let value = operand.map(|operand| {
            let value = self.value_of(operand.var);
            if let Some(position) = passed.iter().position(|&var| var == operand.var) {
                // A variable that is going anyway gives its count to the result.
                passed.remove(position);
            } else if !operand.last
                && matches!(self.graph[value].ownership, Ownership::Owned | Ownership::Borrowed)
            {
                return self.simple(Op::Retain, &[value], result);
            }
            value
        });
        if !is_direct {
            return self.unwind(label, value, self.tracker.entries.len(), 0);
        }
        passed.into_iter().for_each(|var| self.release(var));
        if label == RETURN {
            self.terminate(Terminator::Return(value.into_iter().collect()));
        } else if falls_out && target.block.is_none() && !self.has_chain_to(label, target.depth) {
            self.tracker.scope(label).arrived = true;
            if let Some((var, value)) = target.result.zip(value) {
                self.current[var.0 as usize] = self.simple(Op::Move, &[value], result);
            }
        } else {
            self.arrive(label, value);
        }
    }

    fn has_chain_to(&self, label: Label, depth: usize) -> bool {
        self.tracker.entries[depth..].iter().any(|entry| entry.chains.iter().any(|chain| chain.0 == label))
    }

    /// Ends the block with a jump to a label, past nothing that is held. Gives the label's block.
    fn arrive(&mut self, label: Label, value: Option<ValueId>) -> BlockId {
        let scope = *self.tracker.scope(label);
        let block = scope.block.unwrap_or_else(|| self.block_for(scope.params, scope.result));
        self.tracker.scope(label).block = Some(block);
        self.jump_with(block, scope.params, value.as_slice());
        block
    }

    fn block_for(&mut self, params: &[Var], more: impl IntoIterator<Item = Var>) -> BlockId {
        let block = self.graph.add_block();
        self.add_params(block, params);
        more.into_iter().for_each(|var| self.add_params(block, &[var]));
        block
    }

    fn jump_with(&mut self, block: BlockId, vars: &[Var], more: &[ValueId]) {
        let args: Values = vars.iter().map(|&var| self.value_of(var)).chain(more.iter().copied()).collect();
        self.terminate(Terminator::Jump(block, args));
    }

    /// Ends the block with the way from the first `depth` entries to a label.
    fn unwind(&mut self, label: Label, value: Option<ValueId>, mut depth: usize, inline: usize) {
        let target = *self.tracker.scope(label);
        let stop = target
            .depth
            .max(self.tracker.innermost().loop_depth.unwrap_or(0))
            .max(depth.saturating_sub(inline));
        while depth > stop
            && let Held::Value(var) = self.tracker.entries[depth - 1].held
        {
            self.release(var);
            depth -= 1;
        }
        if depth == target.depth {
            self.arrive(label, value);
            return;
        }
        let params = self.tracker.chain_params(depth - 1);
        let known =
            self.tracker.entries[depth - 1].chains.iter().find(|chain| chain.0 == label).map(|chain| chain.1);
        let block = known.unwrap_or_else(|| {
            let block = self.block_for(&params, target.result);
            self.tracker.entries[depth - 1].chains.push((label, block));
            block
        });
        self.jump_with(block, &params, value.as_slice());
    }

    /// Takes the latest entry off the tracker, and writes the chain blocks that start at it.
    fn pop(&mut self) {
        let top = self.tracker.entries.len() - 1;
        let params = if self.tracker.entries[top].chains.is_empty() {
            Vec::new()
        } else {
            self.tracker.chain_params(top)
        };
        let Entry { held, chains } = self.tracker.entries.pop().expect("the tracker holds something");
        self.tracker.mutables.pop_if(|&mut latest| matches!(held, Held::Value(var) if var == latest));
        self.tracker.changed();
        if chains.is_empty() {
            return;
        }
        let (resume, values) = (self.block, params.iter().map(|&var| self.value_of(var)).collect::<Values>());
        match held {
            Held::Handler(handler) => self.handler(handler, &params, &chains),
            Held::Value(var) => {
                for (label, block) in chains {
                    let carried = self.begin_chain(block, &params);
                    self.release(var);
                    self.unwind(label, carried, top, 0);
                }
            }
        }
        params.iter().zip(values).for_each(|(var, value)| self.current[var.0 as usize] = value);
        self.block = resume;
        self.tracker.changed();
    }

    /// Gives the value that the chain carries.
    fn begin_chain(&mut self, block: BlockId, params: &[Var]) -> Option<ValueId> {
        self.begin(block, params);
        self.tracker.changed();
        self.graph[block].params.get(params.len()).copied()
    }

    fn handler(&mut self, handler: &'a Handler, params: &[Var], chains: &[(Label, BlockId)]) {
        let catcher = self.tracker.innermost().catcher;
        let own = [handler.selector, handler.carried];
        let body = self.block_for(params, own);
        let selector = |index: usize, label| if label == catcher { 0 } else { index as u32 + 1 };
        for (index, &(label, block)) in chains.iter().enumerate() {
            let carried = self.begin_chain(block, params);
            if label == catcher {
                self.inst(None, Op::SuspendError, &[], Span::default());
            }
            let selector = Constant::Integer(selector(index, label).into());
            let args = [self.constant(selector), carried.unwrap_or_else(|| self.constant(Constant::Null))];
            self.jump_with(body, params, &args);
        }
        self.begin(body, &[params, &own].concat());
        self.hold(handler.carried);
        self.nodes(&handler.body);
        self.pop();
        for (index, &(label, _)) in chains.iter().enumerate() {
            let go_on = |lowering: &mut Self| {
                let carried =
                    lowering.tracker.scope(label).result.map(|_| lowering.value_of(handler.carried));
                if carried.is_none() {
                    lowering.release(handler.carried);
                }
                if label == catcher {
                    lowering.simple(Op::ResumeError, &[], None);
                }
                lowering.unwind(label, carried, lowering.tracker.entries.len(), 0);
            };
            if self.block.is_none() {
                return;
            } else if index + 1 == chains.len() {
                go_on(self);
            } else {
                let test = Op::Is(Test::Selector(selector(index, label)));
                let chosen =
                    self.simple(test, &[self.value_of(handler.selector)], Some(self.info(handler.chosen)));
                self.branch(chosen, true, go_on);
            }
        }
    }
}
