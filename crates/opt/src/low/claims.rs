//! Checked proofs: the tests that make a false claim of inference show where it is relied on, whether or not it would have
//! changed the output. Without the setting, nothing here writes any code.
//!
//! A claim is tested wherever lowering would otherwise take its word:
//! - an operand has its type, is alive, and has the slot that is read or written;
//! - what is loaded from a slot, or comes back from a call, has its type. The tag is loaded even where it is known;
//! - an operation without an error edge does not raise, and code that was proved unreachable is not reached.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use nyash_infer::{Shape, Solver, Type};
use nyash_kernel::TagSet;
use nyash_mir::Op;
use nyash_mir::graph::{Inst, Terminator, ValueId};
use nyash_mir::verify::Ownership;
use nyash_native::{Claim, Claimed, Helper, Members, Symbol};

use super::emit::{Label, Unpacked};
use super::lower::Lowering;
use super::{Low, Region};
use crate::listing;
use crate::typed::{Kind, Typed, is};

/// The state of checking one function.
pub(super) struct Checking {
    function: String,
    /// The function and the instruction that is being lowered.
    place: Arc<str>,
}

impl Checking {
    pub fn new(function: &str) -> Self {
        Self { function: function.into(), place: format!("in {function}, at its entry").into() }
    }
}

/// The members of each type that has been claimed.
#[derive(Default)]
pub struct MembersByType(HashMap<Type, Arc<Members>>);

impl MembersByType {
    fn of(&mut self, solver: &mut Solver, ty: Type) -> Arc<Members> {
        self.0.entry(ty).or_insert_with(|| Arc::new(members(solver, ty))).clone()
    }
}

fn members(solver: &mut Solver, ty: Type) -> Members {
    let runtime = solver.runtime().clone();
    let mut atoms = solver.types.atoms(ty).to_vec();
    let mut functions = HashSet::default();
    if ty.is_foreign() {
        for class in runtime.classes() {
            let foreign = solver.foreign_of_class(ty, class).unwrap_or(Type::NEVER);
            atoms.extend(solver.types.atoms(foreign).iter());
        }
        functions.extend(solver.mir.ids().filter(|&id| solver.may_be_foreign_closure(id)));
    }
    let mut classes = HashSet::default();
    for atom in atoms {
        let shape = solver.types.shape(atom);
        let alone = solver.types.of_atoms(&[atom]);
        classes.insert(shape.class());
        classes.extend(solver.is_mortal(alone).then(|| shape.class().dead_twin()));
        if let Shape::Closure(function) = shape {
            functions.insert(function);
        }
    }
    Members { name: solver.types.describe(&runtime, ty), tags: solver.types.tags(ty), classes, functions }
}

impl Lowering<'_> {
    pub(super) fn checks_proofs(&self) -> bool {
        self.checking.is_some()
    }

    /// The claims from here on are about this instruction.
    pub(super) fn claim_at(&mut self, inst: &Inst<Typed>) {
        if let Some(checking) = &mut self.checking {
            let text = listing::typed_inst(self.solver, self.source, inst);
            checking.place = format!("in {}, at `{text}`", checking.function).into();
        }
    }

    fn test_claim(&mut self, claimed: Claimed, value: Unpacked) {
        let Some(checking) = self.checking.as_ref().filter(|_| self.out.block.is_some()) else { return };
        let claim = self.out.address(Symbol::Claim(self.numbering.claims.len() as u32));
        self.numbering.claims.push(Claim { place: checking.place.clone(), claimed });
        let args = [claim, value.tag, self.out.payload(value, super::Machine::I64)];
        self.out.push(Low::CallHelper(Helper::Check), &args, None);
    }

    fn claim_with_slots(&mut self, subject: &'static str, value: Unpacked, ty: Type, slots: u32) {
        if self.checks_proofs() {
            let of = self.numbering.members.of(self.solver, ty);
            self.test_claim(Claimed::Member { subject, of, slots }, value);
        }
    }

    /// Goes on with a value that is claimed to have a type.
    pub(super) fn claim(&mut self, subject: &'static str, value: Unpacked, ty: Type) -> Unpacked {
        self.claim_with_slots(subject, value, ty, 0);
        self.out.narrow(value, self.solver.types.tags(ty))
    }

    /// The same, where its class is tested when it is next used.
    pub(super) fn claim_tag(&mut self, subject: &'static str, value: Unpacked, ty: Type) -> Unpacked {
        let tags = self.solver.types.tags(ty);
        if value.tags.within(tags) { self.out.narrow(value, tags) } else { self.claim(subject, value, ty) }
    }

    pub(super) fn claim_operand(&mut self, inst: &Inst<Typed>, index: usize, value: Unpacked) -> Unpacked {
        let ty = inst.op.operands[index];
        let slots = match inst.op.kind {
            Kind::Get { slot, .. } => slot + 1,
            Kind::Set { slot, .. } if index + 1 < inst.args.len() => slot + 1,
            _ => 0,
        };
        let is_literal = self.out.graph[value.payload].constant.is_some();
        let is_borrowed = self.source[inst.args[index]].ownership == Ownership::Borrowed;
        // What a frame hands over, perhaps with a new count, may have been finalised by the host that ended its world.
        let is_counted_for_that = is(inst, Op::Retain) && self.out.is_cold() && self.solver.follows_host();
        let is_leaving = matches!(inst.op.kind, Kind::Spill { .. }) || is_counted_for_that;
        // The clean-up after an error is most of the code, and has little to say about a box that it owns.
        let may_have_changed =
            !is_literal && !is_leaving && (is_borrowed || ty.has_boxes() && !self.out.is_cold());
        if slots == 0 && !may_have_changed {
            return self.claim_tag("an operand", value, ty);
        }
        self.claim_with_slots("an operand", value, ty, slots);
        self.out.narrow(value, self.solver.types.tags(ty))
    }

    /// Reads a value from a slot that holds a `held`.
    pub(super) fn load_held(
        &mut self,
        address: ValueId,
        offset: usize,
        held: Type,
        region: Region,
    ) -> Unpacked {
        if !self.checks_proofs() {
            return self.out.load_value(address, offset, self.solver.types.tags(held), region);
        }
        let value = self.out.load_value(address, offset, TagSet::ALL, region);
        self.claim("what is stored there", value, held)
    }

    /// Ends a path that is claimed never to be taken.
    pub(super) fn claim_never(&mut self, event: &'static str) {
        let nothing = self.out.null();
        self.test_claim(Claimed::Never(event), nothing);
        self.out.terminate(Terminator::Unreachable);
    }

    /// Goes on, claiming that the condition that `test` makes is false.
    pub(super) fn claim_not(&mut self, event: &'static str, test: impl FnOnce(&mut Self) -> ValueId) {
        if self.checks_proofs() {
            let condition = test(self);
            let mut happens = Label::COLD;
            self.out.guard(condition, false, &mut happens);
            let rest = self.out.block;
            self.out.resume(happens);
            self.claim_never(event);
            self.out.block = rest;
        }
    }
}
