//! What the slots of each atom can hold, and what follows when one escapes.

use nyash_kernel::{Callee, ClassId, ClassKind, Tag};
use nyash_model::FunctionId;
use nyash_model::hir::FunctionKind;

use super::effects::Node;
use super::{InstanceId, Phase, Signature, Solver};
use crate::types::{Atom, Shape, Type};

/// The slots of a provider's box.
pub const ITEMS: u32 = 0;
pub const KEYS: u32 = 1;

/// How many of a program's classes are tried as what a foreign cell might be. The providers' come first.
const MAX_CANDIDATES: usize = 1000;

#[derive(Default)]
pub(super) struct AtomFacts {
    pub slots: Vec<Slot>,
    pub has_escaped: bool,
    /// A box of it may be used after it is finalised.
    pub is_mortal: bool,
}

#[derive(Clone, Default)]
pub(super) struct Slot {
    ty: Type,
    readers: Vec<InstanceId>,
    /// Its bit in [`super::Locations`], once it has one.
    pub bit: Option<u8>,
}

impl Solver {
    pub(super) fn slot(&mut self, atom: Atom, slot: u32) -> &mut Slot {
        let slots = &mut self.atoms[atom.0 as usize].slots;
        if slots.len() <= slot as usize {
            slots.resize(slot as usize + 1, Slot::default());
        }
        &mut slots[slot as usize]
    }

    pub fn atom(&mut self, shape: Shape) -> Atom {
        let (atom, is_new) = self.types.intern(self.mir.runtime(), shape);
        if is_new {
            self.atoms.push(AtomFacts {
                has_escaped: self.is_open(),
                is_mortal: self.is_open(),
                slots: Vec::new(),
            });
            if let (Shape::Class(class), Phase::Solving) = (shape, self.phase) {
                self.introduce(atom, class);
            }
        }
        atom
    }

    pub fn of_shape(&mut self, shape: Shape) -> Type {
        let atom = self.atom(shape);
        self.types.of_atoms(&[atom])
    }

    /// A provider's box that the current instruction makes.
    pub(super) fn site(&mut self, class: ClassId, depth: u8, items: Type, keys: Type) -> Type {
        let site = self.of_shape(Shape::Site { class, origin: self.origin, depth });
        self.fill(site, ITEMS, items);
        self.fill(site, KEYS, keys);
        site
    }

    /// What is true of a declared class as soon as it has a box: its fields' first nulls, and its implicit calls.
    fn introduce(&mut self, atom: Atom, class: ClassId) {
        let runtime = self.runtime().clone();
        let Some(id) = runtime.declared_box(class) else { return };
        let this = self.types.of_atoms(&[atom]);
        let construction = super::construction::analyse(&self.mir, id);
        construction.null_slots().for_each(|slot| self.fill(this, slot, Type::NULL));
        // The kernel itself fills the slot of a library parent.
        runtime.program()[id]
            .library_parents
            .iter()
            .for_each(|parent| self.fill(this, parent.slot, Type::ANY));
        self.initialising.extend(&construction.functions);
        let finaliser = runtime.program()[id].finaliser;
        self.atoms[atom.0 as usize].is_mortal = construction.leaks || finaliser.is_some();
        if let Some(finaliser) = finaliser {
            self.add_edge(Node::Finalisers, Node::Function(finaliser));
            self.root(finaliser, &[this]);
        }
        if let Callee::Declared(to_string) = runtime.resolve_method(class, "toString", 0, None) {
            self.add_edge(Node::Display, Node::Function(to_string));
            self.root(to_string, &[this]);
        }
    }

    /// What a slot holds in the cells of a type.
    pub fn read(&mut self, holders: Type, slot: u32) -> Type {
        let mut all = if holders.is_foreign() { Type::ANY } else { Type::NEVER };
        for &atom in self.types.atoms(holders).iter() {
            let reader = self.current.filter(|_| self.phase == Phase::Solving);
            let is_any = self.atoms[atom.0 as usize].has_escaped;
            let Slot { ty, readers, .. } = self.slot(atom, slot);
            readers.extend(reader.filter(|reader| readers.last() != Some(reader)));
            let ty = if is_any { Type::ANY } else { *ty };
            all = self.types.union(all, ty);
        }
        all
    }

    /// A store that others could observe.
    pub(super) fn write(&mut self, holders: Type, slot: u32, value: Type) {
        self.note_write(holders, slot);
        self.fill(holders, slot, value);
    }

    /// A store into a cell that is being made.
    pub(super) fn fill(&mut self, holders: Type, slot: u32, value: Type) {
        if self.phase != Phase::Solving {
            return;
        }
        if holders.is_foreign() {
            self.escape(value);
        }
        for &atom in self.types.atoms(holders).iter() {
            if self.atoms[atom.0 as usize].has_escaped {
                self.escape(value);
            }
            let old = self.slot(atom, slot).ty;
            let new = self.types.union(old, value);
            if new != old {
                self.slot(atom, slot).ty = new;
                self.wake(atom, slot);
            }
        }
    }

    fn wake(&mut self, atom: Atom, slot: u32) {
        std::mem::take(&mut self.slot(atom, slot).readers)
            .into_iter()
            .for_each(|reader| self.enqueue(reader));
    }

    pub(super) fn escape(&mut self, ty: Type) {
        if self.phase == Phase::Solving {
            let atoms = self.types.atoms(ty);
            let fresh = atoms
                .iter()
                .filter(|atom| !std::mem::replace(&mut self.atoms[atom.0 as usize].has_escaped, true));
            self.escaping.extend(fresh);
        }
    }

    /// Code that we cannot see may read, write and call all that an escaped atom has.
    pub(super) fn expose(&mut self, atom: Atom) {
        self.atoms[atom.0 as usize].is_mortal = true;
        for slot in 0..self.atoms[atom.0 as usize].slots.len() as u32 {
            let held = self.slot(atom, slot).ty;
            self.escape(held);
            self.wake(atom, slot);
        }
        let (runtime, this) = (self.runtime().clone(), self.types.of_atoms(&[atom]));
        let program = runtime.program();
        match self.types.shape(atom) {
            Shape::Closure(function) if program[function].kind == FunctionKind::Lambda => {
                self.expose_function(function, this)
            }
            // A bound method's receiver has just escaped, and so have its methods.
            Shape::Closure(function) if program[function].kind == FunctionKind::Method => {}
            Shape::Closure(function) => self.expose_function(function, Type::ANY),
            Shape::Class(class) => {
                let Some(declaration) = runtime.declared_box(class).map(|id| &program[id]) else { return };
                let members =
                    declaration.methods.iter().chain(&declaration.properties).map(|member| member.function);
                members
                    .chain(declaration.constructors.iter().copied())
                    .for_each(|method| self.expose_function(method, this));
            }
            _ => {}
        }
    }

    fn expose_function(&mut self, function: FunctionId, first: Type) {
        let inputs = self.runtime().program()[function].inputs();
        let args: Signature = (0..inputs).map(|input| if input == 0 { first } else { Type::ANY }).collect();
        self.add_edge(Node::Foreign, Node::Function(function));
        let id = self.root(function, &args);
        self.instances[id.0 as usize].is_exposed = true;
        self.escape(self.instance(id).result);
    }

    pub(super) fn mark_mortal(&mut self, ty: Type) {
        self.types.atoms(ty).iter().for_each(|atom| self.atoms[atom.0 as usize].is_mortal = true);
    }

    /// Whether some declared box of the type may be dead, and so have another class.
    pub fn is_mortal(&self, ty: Type) -> bool {
        self.types.atoms(ty).iter().any(|&atom| {
            let declared = self.runtime().declared_box(self.types.shape(atom).class());
            self.atoms[atom.0 as usize].is_mortal
                && declared.is_some_and(|id| !self.runtime().program()[id].is_static)
        })
    }

    /// Whether a store by this function may find a field's first null, which the field's type need not show.
    pub fn is_initialising(&self, function: FunctionId) -> bool {
        self.initialising.contains(&function)
    }

    /// The classes that the foreign cells of a type may have, each as an atom that has escaped. Closures are left out.
    pub fn foreign_candidates(&mut self, ty: Type, mut wanted: impl FnMut(ClassId) -> bool) -> Type {
        let (runtime, mut found) = (self.runtime().clone(), Type::NEVER);
        for class in runtime
            .classes()
            .take(MAX_CANDIDATES)
            .filter(|&class| class > ClassId::TEXT && class != ClassId::FUNCTION)
        {
            let tag: Tag = crate::types::tag_of(&runtime, class);
            let is_provided = match runtime.class(class).kind {
                ClassKind::Dead(_) => continue,
                ClassKind::Provided(_) => true,
                ClassKind::Declared(_) | ClassKind::Variant(_) => false,
            };
            if !ty.foreign().has(tag) || !wanted(class) {
                continue;
            }
            let shape = if is_provided {
                Shape::Site { class, origin: Default::default(), depth: u8::MAX }
            } else {
                Shape::Class(class)
            };
            let atom = self.atom(shape);
            self.atoms[atom.0 as usize].has_escaped |= is_provided;
            if self.atoms[atom.0 as usize].has_escaped {
                let candidate = self.types.of_atoms(&[atom]);
                found = self.types.union(found, candidate);
            }
        }
        found
    }
}
