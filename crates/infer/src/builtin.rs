//! Tuples, iterators and ranges. One class of these serves many unrelated uses, so each has several atoms.
//!
//! A tuple is known by the place that makes it. An iterator is made in the prelude or by its generator, which is one place for all, so
//! it is known by the atom in its second slot: its function, its collection or its source. With a plain value there, it is its class's own.
//!
//! **Invariant.** The atom of the class has escaped if any iterator of that class has, or is made of a foreign value, and it stands
//! for the foreign ones. An atom that is known by an escaped one has escaped too.
//!
//! **Why.** The compiler may guess an escaped atom for a foreign operand, and must not come by that to an atom whose slots seem known.

use foldhash::HashSet;
use nyash_kernel::{Callee, ClassId, ClassKind, Tag, TagSet};
use nyash_model::hir::COMPARE_TO;
use nyash_model::{BoxId, VariantId};

use crate::{Atom, ITEMS, Shape, Solver, Type, TypeList};

/// The slot that tells iterators apart.
const KEY: usize = 1;
/// How many iterators deep that goes, which a recursion would otherwise make endless.
const MAX_DEPTH: usize = 6;

impl Solver {
    pub(crate) fn make_variant(&mut self, id: VariantId, parts: &[Type]) -> Type {
        let (class, origin) = (self.runtime().variant_class(id), self.origin);
        let is_tuple = self.runtime().is_tuple(class);
        self.assemble(
            if is_tuple { Shape::Made { class, origin, depth: 0 } } else { Shape::Class(class) },
            0,
            parts,
        )
    }

    pub(crate) fn make_builtin(&mut self, id: BoxId, slots: &[Type]) -> Type {
        let (class, count) = (self.runtime().box_class(id), self.runtime().program()[id].fields.len());
        let key = slots.get(KEY).copied().unwrap_or(Type::NULL);
        let atoms: Vec<_> =
            self.types.atoms(key).iter().copied().filter(|&atom| self.depth_of(atom) < MAX_DEPTH).collect();
        let shallow = self.types.of_atoms(&atoms);
        let others = self.types.difference(key, shallow);
        let mut parts: Vec<_> =
            atoms.iter().map(|&key| (Shape::Keyed { class, key }, self.types.of_atoms(&[key]))).collect();
        parts.extend((!others.is_never()).then_some((Shape::Class(class), others)));
        let mut all = TypeList::new();
        for (shape, key) in parts {
            let mut slots = TypeList::from(slots);
            slots.get_mut(KEY).into_iter().for_each(|slot| *slot = key);
            let made = self.assemble(shape, 0, &slots);
            (slots.len()..count).for_each(|slot| self.vacate(made, slot as u32));
            if key.is_foreign() {
                self.escape(made);
            }
            all.push(made);
        }
        self.types.union_all(&all)
    }

    /// What the kernel's `Session::iterator` gives.
    pub(crate) fn provided_iterator(&mut self, stream: Type) -> Type {
        match self.runtime().program().iterators.and_then(|known| known.streamed) {
            Some(id) => self.make_builtin(id, &[Type::BOOL, stream]),
            None => stream,
        }
    }

    /// A call that we cannot see may be of a method that makes one.
    pub(crate) fn escape_provided_iterators(&mut self) {
        self.provided_iterator(Type::ANY);
    }

    fn depth_of(&self, atom: Atom) -> usize {
        let key = |&atom: &Atom| {
            if let Shape::Keyed { key, .. } = self.types.shape(atom) { Some(key) } else { None }
        };
        std::iter::successors(Some(atom), key).count()
    }

    pub(crate) fn vacate(&mut self, holders: Type, slot: u32) {
        for &atom in self.types.atoms(holders).iter() {
            self.slot(atom, slot).may_be_vacant = true;
        }
    }

    /// Whether the slot may hold a null that its type does not show, since nothing reads that.
    pub fn may_be_vacant(&self, holders: Type, slot: u32) -> bool {
        let slot = |atom: &Atom| self.heap.atoms[atom.0 as usize].slots.get(slot as usize);
        self.types.atoms(holders).iter().filter_map(slot).any(|slot| slot.may_be_vacant)
    }

    pub(crate) fn tuples_among(&mut self, ty: Type) -> Type {
        let runtime = self.runtime().clone();
        self.types.filter(ty, TagSet::of(Tag::Variant), |shape, _| runtime.is_tuple(shape.class()))
    }

    /// What the tuples among a type hold, at one position or at any.
    pub(crate) fn parts_of(&mut self, ty: Type, position: Option<i64>) -> Type {
        let (tuples, runtime) = (self.tuples_among(ty), self.runtime().clone());
        let mut parts = TypeList::from_elem(Type::ANY, tuples.is_foreign().into());
        for case in self.types.cases(tuples) {
            let ClassKind::Variant(id) = runtime.class(case.class).kind else { continue };
            let all = 0..runtime.program()[id].parts;
            match position.map(|position| u32::try_from(position).ok().filter(|slot| all.contains(slot))) {
                Some(Some(slot)) => parts.push(self.read(case.ty, slot)),
                Some(None) => parts.push(Type::NULL),
                None => parts.extend(all.map(|slot| self.read(case.ty, slot))),
            }
        }
        self.types.union_all(&parts)
    }

    /// The library puts such values in order. Any of them, or of what their tuples and arrays hold, may be compared with any other.
    pub(crate) fn put_in_order(&mut self, values: Type) {
        let runtime = self.runtime().clone();
        if values.is_never() || runtime.program().operator(COMPARE_TO, 1).is_none() {
            return;
        }
        let (mut level, mut seen) = (values, HashSet::default());
        while !level.is_never() && seen.insert(level) && !self.has_given_up() {
            if level.is_foreign() {
                self.foreign_call(&[level]);
            }
            for case in self.types.cases(level) {
                if let Callee::Declared(method) = runtime.resolve_method(case.class, COMPARE_TO, 1, None) {
                    self.call_adapting(method, &[case.ty, level]);
                }
            }
            let lists =
                self.types.filter(level, TagSet::of(Tag::List), |shape, _| shape.class() == ClassId::LIST);
            let held = [self.read(lists, ITEMS), self.parts_of(level, None)];
            level = self.types.union_all(&held);
        }
    }
}
