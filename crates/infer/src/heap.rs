//! What the slots of each atom can hold, and what follows when one escapes.
//!
//! Code that we cannot see makes cells too, and a guess at a foreign operand's class may later name them by an atom. Such
//! an atom must have escaped, or its slots would seem to hold only what we saw stored. There are two kinds:
//! - what an instruction makes, if it ever runs foreign code in its place: the copy in `x.copy()` for a foreign `x`;
//! - the bound methods of a class that has escaped.

use foldhash::HashMap;
use nyash_kernel::protocol::method::TO_STRING;
use nyash_kernel::{Callee, ClassId, ClassKind, TagSet, layout};
use nyash_model::FunctionId;
use nyash_model::hir::{Constant, FunctionKind};

use crate::effects::Node;
use crate::records::Record;
use crate::solver::Phase;
use crate::{Atom, InstanceId, Origin, Shape, Solver, Type, TypeList, construction, tag_of};

/// The slots of a provider's box.
pub const ITEMS: u32 = 0;
pub const KEYS: u32 = 1;

#[derive(Default)]
pub(crate) struct Heap {
    pub atoms: Vec<AtomFacts>,
    makers: HashMap<Origin, Maker>,
    /// Atoms that have escaped, with the consequences still to be drawn.
    escaping: Vec<Atom>,
}

pub(crate) struct AtomFacts {
    pub slots: Vec<Slot>,
    pub has_escaped: bool,
    /// A box of it may be used after it is finalised.
    is_mortal: bool,
    pub record: Option<Record>,
    /// Those that are known by this one.
    keyed: Vec<Atom>,
}

#[derive(Clone, Default)]
pub(crate) struct Slot {
    pub ty: Type,
    readers: Vec<InstanceId>,
    /// Its bit in [`crate::Locations`], once it has one.
    pub bit: Option<u8>,
    pub may_be_vacant: bool,
}

/// An instruction that makes cells.
#[derive(Default)]
struct Maker {
    atoms: Vec<Atom>,
    runs_foreign_code: bool,
}

impl Solver {
    fn facts_of(&mut self, atom: Atom) -> &mut AtomFacts {
        &mut self.heap.atoms[atom.0 as usize]
    }

    pub(crate) fn slot(&mut self, atom: Atom, slot: u32) -> &mut Slot {
        let slots = &mut self.heap.atoms[atom.0 as usize].slots;
        if slots.len() <= slot as usize {
            self.types.meter.charge(slot as usize + 1 - slots.len());
            slots.resize(slot as usize + 1, Slot::default());
        }
        &mut slots[slot as usize]
    }

    fn atom(&mut self, shape: Shape) -> Atom {
        let (atom, is_new) = self.types.intern(self.mir.runtime(), shape);
        if !is_new {
            return atom;
        }
        let maker = match shape {
            Shape::Made { origin, .. } | Shape::CallbackResults(origin) => {
                Some(self.heap.makers.entry(origin).or_default())
            }
            _ => None,
        };
        let is_foreign_made = maker.is_some_and(|maker| {
            maker.atoms.push(atom);
            maker.runs_foreign_code
        });
        let key = if let Shape::Keyed { key, .. } = shape { Some(key) } else { None };
        key.into_iter().for_each(|key| self.facts_of(key).keyed.push(atom));
        let has_escaped = self.is_open()
            || is_foreign_made
            || matches!(shape, Shape::Escaped(_))
            || key.is_some_and(|key| self.has_escaped(key));
        self.heap.atoms.push(AtomFacts {
            has_escaped,
            is_mortal: has_escaped,
            slots: Vec::new(),
            record: None,
            keyed: Vec::new(),
        });
        self.growth += 1;
        match shape {
            _ if self.phase != Phase::Solving => {}
            Shape::Class(class) => self.introduce(atom, class),
            Shape::Keyed { class, .. } => {
                self.heap.escaping.extend(has_escaped.then_some(atom));
                self.introduce(atom, class)
            }
            Shape::Escaped(class) if self.runtime().class(class).behaviour.is_host_class() => {
                self.introduce_host_class(class)
            }
            _ => {}
        }
        atom
    }

    pub fn of_shape(&mut self, shape: Shape) -> Type {
        let atom = self.atom(shape);
        self.types.of_atoms(&[atom])
    }

    /// A provider's box that the current instruction makes.
    pub(crate) fn made_here(&mut self, class: ClassId, depth: u8, items: Type, keys: Type) -> Type {
        let made = self.of_shape(Shape::Made { class, origin: self.origin, depth });
        self.fill(made, ITEMS, items);
        self.fill(made, KEYS, keys);
        made
    }

    /// What is true of a declared class as soon as it has a box: its fields' first nulls, and its implicit calls.
    fn introduce(&mut self, atom: Atom, class: ClassId) {
        let runtime = self.runtime().clone();
        let Some(id) = runtime.declared_box(class) else { return };
        let declaration = &runtime.program()[id];
        let this = self.types.of_atoms(&[atom]);
        let construction = construction::analyse(&self.mir, id);
        for slot in construction.null_slots() {
            self.fill(this, slot, Type::NULL);
        }
        // The kernel itself fills the slot of a library parent.
        for parent in &declaration.library_parents {
            self.fill(this, parent.slot, Type::ANY);
            self.note_made_by_kernel(&runtime.program()[parent.name]);
        }
        for &function in &construction.functions {
            self.types.meter.charge(self.mir.function(function).graph.size() / 4);
            self.initialising.insert(function);
        }
        self.facts_of(atom).is_mortal |= construction.leaks || declaration.finaliser.is_some();
        if let Some(finaliser) = declaration.finaliser {
            self.add_edge(Node::Finalisers, Node::Function(finaliser));
            self.root(finaliser, &[this]);
        }
        if let Callee::Declared(to_string) = runtime.resolve_method(class, TO_STRING, 0, None) {
            self.add_edge(Node::Display, Node::Function(to_string));
            if let Some(inputs) = self.adapt(to_string, &[this]) {
                self.root(to_string, &inputs);
            }
        }
    }

    /// What a slot holds in the cells of a type.
    pub fn read(&mut self, holders: Type, slot: u32) -> Type {
        let reader = self.current.filter(|_| self.phase == Phase::Solving);
        let mut held = TypeList::from_elem(Type::ANY, holders.is_foreign().into());
        for &atom in self.types.atoms(holders).iter() {
            if self.has_escaped(atom) {
                held.push(Type::ANY);
                continue;
            }
            let Slot { ty, readers, .. } = self.slot(atom, slot);
            readers.extend(reader.filter(|reader| readers.last() != Some(reader)));
            held.push(*ty);
        }
        self.types.union_all(&held)
    }

    /// Lets a slot of the cells of a type hold a value.
    pub(crate) fn fill(&mut self, holders: Type, slot: u32, value: Type) {
        if self.phase != Phase::Solving || value.is_never() {
            return;
        }
        let mut escapes = holders.is_foreign();
        for &atom in self.types.atoms(holders).iter() {
            if self.has_escaped(atom) {
                escapes = true;
                continue;
            }
            let old = self.slot(atom, slot).ty;
            let new = self.types.union(old, value);
            if new != old {
                self.slot(atom, slot).ty = new;
                self.wake(atom, slot);
            }
        }
        if escapes {
            self.escape(value);
        }
    }

    pub(crate) fn wake(&mut self, atom: Atom, slot: u32) {
        self.growth += 1;
        for reader in std::mem::take(&mut self.slot(atom, slot).readers) {
            self.enqueue(reader);
        }
    }

    pub fn has_escaped(&self, atom: Atom) -> bool {
        self.heap.atoms[atom.0 as usize].has_escaped
    }

    pub(crate) fn escape(&mut self, ty: Type) {
        self.escape_atoms(&self.types.atoms(ty));
    }

    fn escape_atoms(&mut self, atoms: &[Atom]) {
        if self.phase != Phase::Solving {
            return;
        }
        for &atom in atoms {
            if !std::mem::replace(&mut self.facts_of(atom).has_escaped, true) {
                self.heap.escaping.push(atom);
            }
        }
    }

    /// The current instruction runs foreign code, so all that it makes, now or later, has escaped.
    pub(crate) fn escape_made_here(&mut self) {
        if self.phase == Phase::Solving {
            let maker = self.heap.makers.entry(self.origin).or_default();
            maker.runs_foreign_code = true;
            let atoms = std::mem::take(&mut maker.atoms);
            self.escape_atoms(&atoms);
        }
    }

    pub(crate) fn next_to_expose(&mut self) -> Option<Atom> {
        let overflow = self.types.take_overflow();
        self.escape_atoms(&overflow);
        self.heap.escaping.pop()
    }

    /// Code that we cannot see may read, write and call all that an escaped atom has.
    pub(crate) fn expose(&mut self, atom: Atom) {
        self.growth += 1;
        self.facts_of(atom).is_mortal = true;
        for slot in 0..self.facts_of(atom).slots.len() as u32 {
            let held = self.slot(atom, slot).ty;
            self.escape(held);
            self.wake(atom, slot);
        }
        let runtime = self.runtime().clone();
        let program = runtime.program();
        let (this, keyed) = (self.types.of_atoms(&[atom]), self.facts_of(atom).keyed.clone());
        self.escape_atoms(&keyed);
        match self.types.shape(atom) {
            Shape::Keyed { class, .. } => {
                let foreign = self.of_shape(Shape::Class(class));
                self.escape(foreign);
            }
            Shape::Closure(function) => match program[function].kind {
                FunctionKind::Plain => self.expose_function(function, Type::ANY),
                FunctionKind::Lambda => self.expose_function(function, this),
                // Its receivers have just escaped, which exposes their methods.
                FunctionKind::Method => {}
            },
            Shape::Class(class) => {
                let Some(declaration) = runtime.declared_box(class).map(|id| &program[id]) else { return };
                let methods = declaration.methods.iter().map(|method| method.function);
                for method in methods.chain(declaration.constructors.iter().copied()) {
                    if self.has_given_up() {
                        return;
                    }
                    self.expose_function(method, this);
                    // Foreign code may bind it, and a test of a closure cannot tell that one from ours.
                    if program[method].kind == FunctionKind::Method {
                        let bound = self.of_shape(Shape::Closure(method));
                        self.escape(bound);
                    }
                }
                for property in declaration.properties.iter() {
                    self.expose_function(property.function, this);
                }
            }
            Shape::Made { .. }
            | Shape::Escaped(_)
            | Shape::Globals
            | Shape::Thrown
            | Shape::CallbackResults(_)
            | Shape::HeldByHost
            | Shape::HostResults => {}
        }
    }

    fn expose_function(&mut self, function: FunctionId, first: Type) {
        let inputs = self.runtime().program()[function].inputs();
        let args: TypeList = (0..inputs).map(|input| if input == 0 { first } else { Type::ANY }).collect();
        // A call that we cannot see passes the marker for each argument that it leaves out.
        if let Some(absent) = self.runtime().program().absent {
            let absent = self.constant(Constant::Variant(absent));
            self.escape(absent);
        }
        self.types.meter.charge(4);
        self.add_edge(Node::Foreign, Node::Function(function));
        let id = self.root(function, &args);
        self.instances[id.0 as usize].is_exposed = true;
        self.escape(self.instance(id).result);
    }

    pub(crate) fn mark_mortal(&mut self, ty: Type) {
        for &atom in self.types.atoms(ty).iter() {
            self.facts_of(atom).is_mortal = true;
        }
    }

    /// Whether some declared box among the type's atoms may be dead, and so have another class.
    pub fn is_mortal(&self, ty: Type) -> bool {
        self.types.atoms(ty).iter().any(|&atom| {
            let declared = self.runtime().declared_box(self.types.shape(atom).class());
            self.heap.atoms[atom.0 as usize].is_mortal
                && declared.is_some_and(|id| !self.runtime().program()[id].is_static)
        })
    }

    /// Whether every member of the type is a cell that has this slot, and holds there what [`Self::read`] says.
    pub fn always_has_slot(&self, holders: Type, slot: u32) -> bool {
        let (runtime, program) = (self.runtime(), self.runtime().program());
        // A closure's function and a result's flag lie in slots too, of which inference knows nothing.
        let slots = |shape: Shape| match (shape, &runtime.class(shape.class()).kind) {
            (Shape::Globals, _) => 0..program.globals.len() as u32,
            (Shape::Closure(id), _) => {
                let captures = match program[id].kind {
                    FunctionKind::Plain => 0,
                    FunctionKind::Method => 1,
                    FunctionKind::Lambda => program[id].captures.len() as u32,
                };
                layout::FIRST_CAPTURE..layout::FIRST_CAPTURE + captures
            }
            (_, ClassKind::Declared(declared)) => 0..program[declared.id].fields.len() as u32,
            (_, ClassKind::Variant(id)) => 0..program[*id].parts,
            _ if shape.class() == ClassId::RESULT => 0..layout::IS_OK,
            _ => 0..(shape.class() == ClassId::VARIABLE).into(),
        };
        let has_it = |&atom: &Atom| match self.fixed_keys(atom).len() {
            0 => slots(self.types.shape(atom)).contains(&slot),
            keys => (0..keys).any(|position| layout::entry_slot(position) == slot),
        };
        self.types.tags(holders).within(TagSet::BOXES)
            && !holders.is_foreign()
            && !self.is_mortal(holders)
            && !self.may_be_vacant(holders, slot)
            && self.types.atoms(holders).iter().all(has_it)
    }

    /// Whether a store by this function may find a field's first null, which the field's type need not show.
    pub fn is_initialising(&self, function: FunctionId) -> bool {
        self.initialising.contains(&function)
    }

    /// The cells of a class that a type's foreign tags stand for, as an atom that has escaped, if there can be any. A
    /// closure's class does not say which function it is, so there is none for those.
    pub fn foreign_of_class(&mut self, ty: Type, class: ClassId) -> Option<Type> {
        let runtime = self.runtime();
        if class == ClassId::FUNCTION || !ty.foreign().has(tag_of(runtime, class)) {
            return None;
        }
        let atom = match runtime.class(class).kind {
            ClassKind::Dead(_) => return None,
            ClassKind::Provided(_) => self.atom(Shape::Escaped(class)),
            ClassKind::Variant(_) if runtime.is_tuple(class) => self.atom(Shape::Escaped(class)),
            ClassKind::Declared(_) | ClassKind::Variant(_) => self.atom(Shape::Class(class)),
        };
        self.has_escaped(atom).then(|| self.types.of_atoms(&[atom]))
    }

    /// Whether a foreign closure can be one of this function.
    pub fn may_be_foreign_closure(&mut self, function: FunctionId) -> bool {
        let atom = self.atom(Shape::Closure(function));
        self.has_escaped(atom)
    }
}
