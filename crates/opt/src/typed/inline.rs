//! A call of a known function: inlined if it is small, direct if it is warm, and otherwise through the VM.

use nyash_infer::{BodyId, InstanceId};
use nyash_mir::graph::{BlockId, Graph, Inst, Terminator, ValueId, Values};
use nyash_mir::{Op, ValueInfo};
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

/// The instructions that do real work, outside the blocks that only errors reach.
fn size(mir: &Graph<Op, ValueInfo>) -> usize {
    let warm = mir.blocks.iter().filter(|block| !block.cold).flat_map(|block| &block.insts);
    warm.filter(|inst| !matches!(inst.op, Op::Const(_) | Op::Retain | Op::Release | Op::Move | Op::Assign))
        .count()
}

impl Builder<'_> {
    pub fn call(&mut self, site: Site, function: FunctionId, args: &[Use]) -> ValueId {
        let site = Site { op: Op::Call(function), ..site };
        let heat = (self.heat)(function);
        let writes = self.solver.function_writes(function);
        if heat == Heat::Unused && self.solver.is_open() {
            return self.work(site, Kind::Mir(site.op), args, (site.ty, writes));
        }
        let id = self.solver.solve(BodyId { function, looped: None }, &types_of(args));
        let is_warm = matches!(heat, Heat::Warm(_));
        if self.takes_in(site, function, is_warm) {
            return self.inline(site, id, args);
        }
        let kind = if is_warm { Kind::Call(id) } else { Kind::Mir(site.op) };
        self.work(site, kind, args, (self.solver.instance(id).result, writes))
    }

    /// Whether a callee is worth inlining. If so, it is charged to the room that is left.
    fn takes_in(&mut self, site: Site, function: FunctionId, is_warm: bool) -> bool {
        let graph = &self.solver.mir.function(function).graph;
        self.solver.types.meter.charge(graph.blocks.len() / 4);
        let size = size(graph);
        let limit = match self.stack.iter().filter(|&&outer| outer == function).count() {
            _ if site.is_cold || self.stack.len() > MAX_DEPTH => 0,
            0 if is_warm => MAX_CALLEE,
            0 => TINY,
            1..=MAX_RECURSION if is_warm => MAX_RECURSIVE_CALLEE,
            _ => 0,
        };
        // Tiny callees may use a reserve, since calling them instead would save nothing.
        let fits = size < limit && self.inlining_room > if size < TINY { 0 } else { size + MAX_INLINED / 4 };
        if fits {
            self.inlining_room = self.inlining_room.saturating_sub(size.max(1));
        }
        fits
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
