//! A call of a known function: inlined if it is small, direct if it is warm, and otherwise through the VM.
//!
//! Half the calls of a recursion end at its first test. So where one is not inlined, its *base cases* still are: the blocks on the
//! way from its entry that only test its inputs or return. They have no effect and own nothing, so any other way starts the call afresh.

use nyash_infer::{BodyId, InstanceId, Target, TypeList};
use nyash_kernel::{Intrinsic, Tag};
use nyash_mir::Op;
use nyash_mir::graph::{BlockId, Inst, Terminator, ValueId, Values};
use nyash_model::FunctionId;

use super::build::{Builder, MirSite, Use, types_of};
use super::{Kind, Typed, TypedValue};
use crate::Heat;

/// Sizes count the instructions that do real work. A tiny callee is no larger than its call.
const TINY: usize = 8;
const MAX_CALLEE: usize = 60;
const MAX_RECURSIVE_CALLEE: usize = 14;
const MAX_RECURSION: usize = 2;
const MAX_BASE_CASES: usize = 16;
const MAX_DEPTH: usize = 12;
/// Cranelift's time goes by size, so a function stops taking callees in at this one.
pub(super) const MAX_INLINED: usize = 250;

/// Where the ends of an inlined function lead.
#[derive(Clone, Copy)]
pub(super) struct Exits {
    pub returned: BlockId,
    pub raised: BlockId,
    pub is_cold: bool,
    /// Only if no more than these are inlined.
    pub base_cases: Option<BaseCases>,
}

#[derive(Clone, Copy)]
pub(super) struct BaseCases {
    /// A bit for each block.
    blocks: u64,
    /// Where the call is made.
    otherwise: BlockId,
}

impl BaseCases {
    /// Where to go in place of a block that is none of them.
    pub fn instead_of(self, block: BlockId) -> Option<BlockId> {
        (self.blocks.unbounded_shr(block.0) & 1 == 0).then_some(self.otherwise)
    }
}

fn stays_a_call(target: Target) -> bool {
    matches!(target, Target::Native { intrinsic: None | Some(Intrinsic::ListEach(_)), .. })
}

impl Builder<'_> {
    pub fn call(&mut self, site: MirSite, function: FunctionId, args: &[Use]) -> ValueId {
        let site = MirSite { op: Op::Call(function), ..site };
        let heat = self.heat(function);
        let writes = self.solver.function_writes(function);
        if heat == Heat::Unused && self.solver.is_open() || self.solver.is_opaque(function) {
            return self.work(site, Kind::Mir(site.op), args, (site.ty, writes));
        }
        let id = self.solver.solve(BodyId { function, looped: None }, &types_of(args));
        let is_warm = matches!(heat, Heat::Warm(_));
        if self.takes_in(site, id, is_warm) {
            return self.inline(site, id, args, None);
        }
        let kind = if is_warm { Kind::Call(self.solver.shared_instance(id)) } else { Kind::Mir(site.op) };
        let call =
            |builder: &mut Self| builder.work(site, kind, args, (builder.solver.instance(id).result, writes));
        let is_worth_it = is_warm
            && !site.is_cold
            && !site.is_crowded
            && self.callees.inlines
            && self.stack.contains(&function);
        let Some(blocks) = is_worth_it.then(|| self.base_cases(id)).flatten() else { return call(self) };
        let [otherwise, returned] = [(); 2].map(|()| self.graph.add_block());
        let result = self.graph.add_param(returned, TypedValue::owned(self.solver.instance(id).result));
        let early = self.inline(site, id, args, Some(BaseCases { blocks, otherwise }));
        self.terminate(Terminator::Jump(returned, Values::from_elem(early, 1)));
        self.block = Some(otherwise);
        let late = call(self);
        self.terminate(Terminator::Jump(returned, Values::from_elem(late, 1)));
        self.block = Some(returned);
        result
    }

    /// The blocks of an instance's base cases, if it has any, and they are small.
    fn base_cases(&mut self, id: InstanceId) -> Option<u64> {
        let instance = self.solver.instance(id);
        let graph = &self.solver.mir.function(instance.body.function).graph;
        let (mut blocks, mut size, mut has_return) = (0u64, 0, false);
        let mut pending = vec![BlockId::ENTRY];
        while let Some(id) = pending.pop() {
            let (block, bit) = (&graph[id], 1u64.unbounded_shl(id.0));
            let Some(known) = instance.facts.blocks[id.index()].as_ref().filter(|_| bit & !blocks != 0)
            else {
                continue;
            };
            let returns = matches!(block.end, Terminator::Return(_));
            let mut operands = known.operands.iter().copied();
            let only_tests = block.insts.iter().all(|inst| {
                let types: TypeList = operands.by_ref().take(inst.args.len()).collect();
                match inst.op {
                    Op::Retain => returns,
                    Op::Const(_) => true,
                    Op::Compare(_) | Op::Truth | Op::Is(_) => {
                        types.len() == inst.args.len() && !self.solver.may_raise(inst.op, &types)
                    }
                    _ => false,
                }
            });
            if only_tests && (returns || block.end.targets().all(|target| graph[target].params.is_empty())) {
                (blocks, size, has_return) =
                    (blocks | bit, size + block.insts.len() + 1, has_return || returns);
                pending.extend(block.end.targets());
            }
        }
        (has_return && size <= MAX_BASE_CASES).then_some(blocks)
    }

    /// Whether a callee is worth inlining. If so, it is charged to the room that is left.
    fn takes_in(&mut self, site: MirSite, id: InstanceId, is_warm: bool) -> bool {
        let function = self.solver.instance(id).body.function;
        let copies = self.stack.iter().filter(|&&outer| outer == function).count();
        let size = self.size(id, copies > 0);
        // What has not run yet is taken in only for being tiny, and must not bring more with it.
        let is_idle = self.stack[1..].iter().any(|&outer| self.heat(outer) == Heat::Unused);
        let is_warm = is_warm && !is_idle;
        let limit = match copies {
            _ if site.is_cold || self.stack.len() > MAX_DEPTH || self.callees.bulky.contains(&function) => 0,
            0 if is_warm && !site.is_crowded => MAX_CALLEE,
            0 => TINY,
            1..=MAX_RECURSION if is_warm && !site.is_crowded => MAX_RECURSIVE_CALLEE,
            _ => 0,
        };
        // Tiny callees may use a reserve, since calling them instead would save nothing.
        let fits = size < limit && self.inlining_room > if size < TINY { 0 } else { size + MAX_INLINED / 4 };
        if fits {
            self.inlining_room = self.inlining_room.saturating_sub(size.max(1));
        }
        fits
    }

    /// The instructions that an instance would add, outside the blocks that only errors reach. It stops counting once they
    /// are too many. In a recursion, one call of the library is too many: it costs more than inlining would save.
    fn size(&mut self, id: InstanceId, is_recursive: bool) -> usize {
        let module = self.solver.mir.clone();
        let instance = self.solver.instance(id);
        let (graph, facts) = (&module.function(instance.body.function).graph, instance.facts.clone());
        let mut size = 0;
        for (block, known) in graph.blocks.iter().zip(&facts.blocks).filter(|(block, _)| !block.cold) {
            let Some(known) = known else { continue };
            let mut operands = known.operands.iter().copied();
            for inst in &block.insts {
                let receiver = operands.by_ref().take(inst.args.len()).reduce(|first, _| first);
                size += match (inst.op, receiver) {
                    (Op::Const(_) | Op::Retain | Op::Release | Op::Move | Op::Assign, _) => 0,
                    // Each class after the first adds a test and a call.
                    (Op::BoxCall(selector), Some(ty)) => {
                        let cases = self.solver.types.cases(ty.without(Tag::Null));
                        let mut targets = cases
                            .iter()
                            .map(|case| self.solver.target(case.class, selector, inst.args.len() - 1));
                        if is_recursive && targets.any(stays_a_call) {
                            MAX_CALLEE
                        } else {
                            2 * cases.len().max(1) - 1
                        }
                    }
                    _ => 1,
                };
                if size >= MAX_CALLEE {
                    return size;
                }
            }
        }
        size
    }

    fn inline(
        &mut self,
        site: MirSite,
        id: InstanceId,
        args: &[Use],
        base_cases: Option<BaseCases>,
    ) -> ValueId {
        let [returned, raised] = [(); 2].map(|()| self.graph.add_block());
        let ty = self.solver.instance(id).result;
        let result = self.graph.add_param(returned, TypedValue::owned(ty));

        let caller = self.block.replace(raised);
        let locate = Typed::inst(self.solver, Kind::Locate, &[], None);
        self.push(Inst { span: site.span, ..locate });
        self.pass_error_on(site);

        self.block = caller;
        let inputs: Values = args.iter().map(|&(value, _)| value).collect();
        self.body(id, &inputs, Some(Exits { returned, raised, is_cold: site.is_cold, base_cases }));
        self.block = Some(returned).filter(|_| !ty.is_never());
        result
    }

    /// Ends the block by going where the site's errors go.
    pub fn pass_error_on(&mut self, site: MirSite) {
        self.terminate(
            site.error.map_or(Terminator::Unreachable, |error| Terminator::Jump(error, Values::new())),
        );
    }
}
