//! The rows that the typed IR adds to [`nyash_mir::effects`], and what its operands' types take away from a row.
#![deny(clippy::wildcard_enum_match_arm)]

use nyash_infer::{Locations, Solver, Type};
use nyash_mir::effects::{Calls, Effects, Slots};
use nyash_mir::graph::{Inst, ValueId};
use nyash_mir::{Op, Place};
use nyash_model::{GlobalId, Span};

use super::{Kind, Typed};

impl Typed {
    /// Its reads and writes are those of the table. Whoever makes one that calls adds what the callee writes.
    pub fn new(solver: &mut Solver, kind: Kind, operands: &[Type]) -> Self {
        let mut op = Self {
            kind,
            operands: operands.into(),
            reads: Locations::NONE,
            writes: Locations::NONE,
            view: None,
            place: crate::PlaceId::WHOLE,
        };
        let effects = op.effects();
        op.reads = solver.locate(effects.reads, operands);
        op.writes = solver.locate(effects.writes, operands);
        #[expect(clippy::wildcard_enum_match_arm, reason = "anything may be freed, unless a row says less")]
        let freed = match kind {
            Kind::Mir(Op::Release) => operands[0],
            Kind::Set { held, .. } | Kind::SetEntry { held } | Kind::Native { held, .. } => held,
            _ => Type::ANY,
        };
        if effects.frees && solver.release_may_call(freed) {
            op.writes |= solver.finalisers_write();
        }
        op
    }

    /// A whole instruction, which cannot raise.
    pub fn inst(
        solver: &mut Solver,
        kind: Kind,
        args: &[(ValueId, Type)],
        result: Option<ValueId>,
    ) -> Inst<Self> {
        let types: nyash_infer::TypeList = args.iter().map(|&(_, ty)| ty).collect();
        let args = args.iter().map(|&(value, _)| value).collect();
        Inst { result, op: Self::new(solver, kind, &types), args, error: None, span: Span::default() }
    }

    pub fn effects(&self) -> Effects {
        let none = Effects::NONE;
        let replacing = |held: Type| Effects { frees: held.has_boxes(), ..none };
        // A global has no holder.
        let slot_after = |others: usize, slot: u32| match self.operands.len() - others {
            0 => Slots::Variable(Place::Global(GlobalId(slot))),
            _ => Slots::Numbered(slot),
        };
        match self.kind {
            Kind::Mir(op) => self.effects_of_mir(op),
            Kind::Make { .. } | Kind::MakeList | Kind::MakeMap(_) => none.allocating(),
            Kind::Get { slot, .. } => none.reading(slot_after(0, slot)),
            Kind::Set { slot, held } => replacing(held).writing(slot_after(1, slot)),
            Kind::Is { .. } | Kind::LookUp(_) | Kind::Pick | Kind::HasKeyAt(_) => none,
            Kind::Call(_) | Kind::CallAt(_) | Kind::Native { intrinsic: None, .. } => Effects::CALL,
            Kind::Native { intrinsic: Some(intrinsic), held, .. } => {
                let effects = Effects::of_intrinsic(intrinsic);
                Effects { frees: effects.frees && held.has_boxes(), ..effects }
            }
            Kind::Length | Kind::Element | Kind::Entry => none.reading(Slots::Items),
            Kind::Reserve => none.writing(Slots::Items).allocating().raising(),
            Kind::Append => none.writing(Slots::Items),
            Kind::Find => none.reading(Slots::Keys),
            Kind::SetEntry { held } => replacing(held).writing(Slots::Items),
            // Nothing follows a `Resume` but the way out, where only what is owned is used.
            Kind::Locate | Kind::Spill { .. } | Kind::HasWorldEnded | Kind::Resume(..) => {
                Effects { changes_session: true, ..none }
            }
        }
    }

    fn effects_of_mir(&self, op: Op) -> Effects {
        let effects = op.effects();
        let has_boxes = self.operands.iter().any(|ty| ty.has_boxes());
        let has_cells = self.operands.iter().any(|ty| ty.is_counted());
        let is_arithmetic = matches!(op, Op::BinOp(_)) && !has_cells;
        // The session keeps one string of each character.
        let walks_text = matches!(op, Op::SequenceLength | Op::SequenceItem) && !has_boxes;
        if op == Op::Release {
            Effects { frees: has_boxes, ..effects }
        } else if is_arithmetic || walks_text {
            Effects::NONE.raising()
        } else if effects.calls == Calls::Display && !has_boxes {
            effects.calling(Calls::Nothing)
        } else {
            effects
        }
    }

    /// Whether all of it is a call, which does not come back to code whose world has ended, except by its error edge.
    pub fn takes_detours(&self) -> bool {
        matches!(
            self.kind,
            Kind::Call(_) | Kind::CallAt(_) | Kind::Mir(_) | Kind::Native { intrinsic: None, .. }
        )
    }

    /// Whether it only reads a slot, and gives what is there.
    pub fn is_load(&self) -> bool {
        matches!(self.kind, Kind::Get { .. } | Kind::Element | Kind::Entry)
    }
}
