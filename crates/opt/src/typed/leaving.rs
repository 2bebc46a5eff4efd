//! The ways out of code whose world has ended, since the host has done something new from inside one of its own functions.
//!
//! **Invariant.** After an instruction that may call the host, nothing is loaded and no result is looked at until the code knows
//! that its world lasts. If it does not, the live values go to their homes, and the VM goes on from that instruction.
//!
//! **Why it is sound.** Such an instruction writes every slot, so nothing is borrowed from one across it, and what the code holds
//! itself still has its type. Only the result is in doubt. So that takes a *detour*: it travels as an error would, through the
//! clean-up of whatever the instruction was expanded to, and the function's own result then reaches its caller in the same way.
//!
//! ```text
//! x = host()  on error: e    →    x = host()  on error: if the world has ended { Spill ..; Resume; Raise } else e
//! Release y                  →    Release y; if the world has ended { Spill ..; Resume; Raise }
//! ```

use std::cell::OnceCell;

use nyash_infer::{InstanceId, home_slot};
use nyash_mir::graph::{BlockId, Graph, Terminator, ValueId, Values};
use nyash_mir::verify::Ownership;
use nyash_mir::{Home, Liveness, Op, Position, ValueInfo};

use super::build::Builder;
use super::inline::Exits;
use super::{Kind, TypedValue};

/// What the instructions since some place may have done.
#[derive(Clone, Copy, Default)]
pub(super) struct Doubts {
    /// The world may have ended before an error edge was taken.
    pub on_error: bool,
    /// It may have ended though none was.
    pub afterwards: bool,
}

/// A body that is being translated.
pub(super) struct Frame<'a> {
    pub instance: InstanceId,
    pub mir: &'a Graph<Op, ValueInfo>,
    /// Those of an inlined one.
    pub exits: Option<Exits>,
    pub liveness: OnceCell<Liveness>,
}

impl Builder<'_> {
    /// Fills in the block that an instruction's errors go to first. `position` is the one after it.
    pub(super) fn watch_errors(
        &mut self,
        frame: &Frame,
        values: &[ValueId],
        position: Position,
        [watch, error]: [BlockId; 2],
    ) {
        let resume = self.block.replace(watch);
        if self.doubts.on_error {
            self.leave_if_ended(frame, values, Position { awaits: true, ..position });
        }
        self.terminate(Terminator::Jump(error, Values::new()));
        self.block = resume;
    }

    /// `values` has the value that each of the MIR's has become.
    pub(super) fn leave_if_ended(&mut self, frame: &Frame, values: &[ValueId], position: Position) {
        if self.block.is_none() {
            return;
        }
        let has_ended = self.simple(Kind::HasWorldEnded, &[], Some(TypedValue::ANSWER));
        let [leaving, lasting] = [(); 2].map(|()| self.graph.add_block());
        self.terminate(Terminator::Branch(has_ended, leaving, lasting));
        self.graph[leaving].cold = true;
        self.block = Some(leaving);

        let body = self.solver.instance(frame.instance).body;
        for value in self.live_values(frame, position) {
            let ValueInfo { home, ownership, .. } = frame.mir[value];
            if matches!(home, Home::Slot(_)) {
                let (is_in_frame, takes) = (body.looped.is_some(), ownership == Ownership::Owned);
                let value = values[value.index()];
                self.simple(
                    Kind::Spill { home: home_slot(home), is_in_frame, takes },
                    &[(value, self.graph[value].ty)],
                    None,
                );
            }
        }
        let end = if let Some(number) = body.looped {
            // A loop by itself has one more block at its start.
            let first = self.solver.mir.function(body.function).loops[number].blocks.start;
            let position = Position { block: BlockId(first + position.block.0 - 1), ..position };
            Terminator::Return([self.integer(position.to_bits() as i64).0][..].into())
        } else {
            self.simple(Kind::Resume(body.function, position), &[], None);
            frame.exits.map_or(Terminator::Raise, |exits| Terminator::Jump(exits.raised, Values::new()))
        };
        self.terminate(end);
        self.block = Some(lasting);
    }

    fn live_values(&self, frame: &Frame, position: Position) -> Vec<ValueId> {
        let meter = &self.solver.types.meter;
        let liveness = frame.liveness.get_or_init(|| {
            let liveness = Liveness::new(frame.mir);
            meter.charge(frame.mir.size() + liveness.size());
            liveness
        });
        let (insts, index) = (&frame.mir[position.block].insts, position.index as usize);
        meter.charge(insts.len());
        let mut live = liveness.before(frame.mir, position.block, index);
        if let Some(awaited) = insts[..index].last().filter(|_| position.awaits) {
            live.extend(awaited.error.iter().flat_map(|&error| liveness.before(frame.mir, error, 0)));
            live.retain(|&value| Some(value) != awaited.result);
            live.sort_unstable();
            live.dedup();
        }
        live
    }
}
