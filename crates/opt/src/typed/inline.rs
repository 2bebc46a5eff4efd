//! A call of a known function: inlined if it is small, direct if it is warm, and otherwise through the VM.

use nyash_infer::{BodyId, InstanceId};
use nyash_kernel::Tag;
use nyash_mir::Op;
use nyash_mir::graph::{BlockId, Inst, Terminator, ValueId, Values};
use nyash_model::FunctionId;

use super::build::{Builder, Site, Use, types_of};
use super::{Kind, Typed, TypedValue};
use crate::Heat;

/// Sizes count the instructions that do real work. A tiny callee is no larger than its call.
const TINY: usize = 8;
const MAX_CALLEE: usize = 60;
const MAX_RECURSIVE_CALLEE: usize = 14;
const MAX_RECURSION: usize = 2;
const MAX_DEPTH: usize = 12;
/// Cranelift's time goes by size, so a function stops taking callees in at this one.
pub(super) const MAX_INLINED: usize = 250;

/// Where the ends of an inlined function lead.
#[derive(Clone, Copy)]
pub(super) struct Exits {
    pub returned: BlockId,
    pub raised: BlockId,
    pub is_cold: bool,
}

impl Builder<'_> {
    pub fn call(&mut self, site: Site, function: FunctionId, args: &[Use]) -> ValueId {
        let site = Site { op: Op::Call(function), ..site };
        let heat = self.heat(function);
        let writes = self.solver.function_writes(function);
        if heat == Heat::Unused && self.solver.is_open() || self.solver.is_opaque(function) {
            return self.work(site, Kind::Mir(site.op), args, (site.ty, writes));
        }
        let id = self.solver.solve(BodyId { function, looped: None }, &types_of(args));
        let is_warm = matches!(heat, Heat::Warm(_));
        if self.takes_in(site, id, is_warm) {
            return self.inline(site, id, args);
        }
        let kind = if is_warm { Kind::Call(id) } else { Kind::Mir(site.op) };
        self.work(site, kind, args, (self.solver.instance(id).result, writes))
    }

    /// Whether a callee is worth inlining. If so, it is charged to the room that is left.
    fn takes_in(&mut self, site: Site, id: InstanceId, is_warm: bool) -> bool {
        let function = self.solver.instance(id).body.function;
        let size = self.size(id);
        let limit = match self.stack.iter().filter(|&&outer| outer == function).count() {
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
    /// are too many.
    fn size(&mut self, id: InstanceId) -> usize {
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
                    (Op::BoxCall(_), Some(ty)) => {
                        2 * self.solver.types.cases(ty.without(Tag::Null)).len().max(1) - 1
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

    fn inline(&mut self, site: Site, id: InstanceId, args: &[Use]) -> ValueId {
        let [returned, raised] = [(); 2].map(|()| self.graph.add_block());
        let ty = self.solver.instance(id).result;
        let result = self.graph.add_param(returned, TypedValue::owned(ty));

        let caller = self.block.replace(raised);
        let locate = Typed::inst(self.solver, Kind::Locate, &[], None);
        self.push(Inst { span: site.span, ..locate });
        self.pass_error_on(site);

        self.block = caller;
        let inputs: Values = args.iter().map(|&(value, _)| value).collect();
        self.body(id, &inputs, Some(Exits { returned, raised, is_cold: site.is_cold }));
        self.block = Some(returned).filter(|_| !ty.is_never());
        result
    }

    /// Ends the block by going where the site's errors go.
    pub fn pass_error_on(&mut self, site: Site) {
        self.terminate(
            site.error.map_or(Terminator::Unreachable, |error| Terminator::Jump(error, Values::new())),
        );
    }
}
