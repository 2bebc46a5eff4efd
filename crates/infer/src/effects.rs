//! Which slots a piece of code may write.
//!
//! The table in [`nyash_mir::effects`] and the providers' signatures say what each operation writes and calls. This module
//! turns that into [`Locations`], and spreads those from callees to their callers.

use foldhash::HashSet;
use nyash_kernel::protocol::method::TO_STRING;
use nyash_kernel::{Access, ClassId, ClassKind, NyashRuntime, Storage, arities};
use nyash_mir::effects::{Calls, Effects, Slots};
use nyash_model::FunctionId;

use crate::solver::Phase;
use crate::{Atom, ITEMS, KEYS, Solver, Type};

/// A set of slots. Each slot of each atom has a bit, and slots that share one are merely confused with each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Locations(u128);

impl Locations {
    pub const NONE: Self = Self(0);
    pub(crate) const ALL: Self = Self(u128::MAX);
    /// Any slot of a cell that has escaped.
    const FOREIGN: Self = Self(1);
    /// No slot, but a call of `exit`, which spreads to the callers as a write does.
    pub(crate) const EXIT: Self = Self(2);
    /// No slot either, but a call of the host, which may end the world. It comes only with [`Self::ALL`].
    pub(crate) const WORLD: Self = Self(4);
    const FIRST_SLOT_BIT: u32 = 3;

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Half the bits. The digests of two sets that meet also meet.
    pub fn digest(self) -> u64 {
        self.0 as u64 | (self.0 >> 64) as u64
    }
}

impl std::ops::BitOr for Locations {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::BitOrAssign for Locations {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// A node of the call graph.
#[derive(Clone, Copy)]
pub(crate) enum Node {
    /// Code that we cannot see.
    Foreign,
    /// Every `toString`.
    Display,
    /// Every `fini`.
    Finalisers,
    Function(FunctionId),
}

impl Node {
    fn index(self) -> usize {
        match self {
            Self::Foreign => 0,
            Self::Display => 1,
            Self::Finalisers => 2,
            Self::Function(id) => 3 + id.0 as usize,
        }
    }
}

pub(crate) struct CallGraph {
    /// What each node writes: by itself while solving, and through its callees too afterwards.
    writes: Vec<Locations>,
    edges: HashSet<(usize, usize)>,
    bits_given: u32,
    /// Whether freeing a box can run any of the program's code.
    pub freeing_runs_code: bool,
    /// By atom, once the whole program has been solved: freeing one of its cells runs no code, whatever goes with it.
    frees_quietly: Vec<bool>,
    /// By [`NyashRuntime::finalisers_may_exit`], until the whole program has been solved.
    finalisers_may_exit: bool,
    /// [`Locations::FOREIGN`], and the bits that slots were given before they escaped.
    escaped: Locations,
    /// What the operations that were transferred since this was cleared write.
    pub observed: Locations,
}

impl CallGraph {
    pub fn new(runtime: &NyashRuntime, phase: Phase) -> Self {
        let program = runtime.program();
        // A forgotten future displays its error.
        let freeing_runs_code = program.names.find(TO_STRING).is_some()
            || program.boxes.iter().any(|declared| declared.finaliser.is_some())
            || phase == Phase::Open && has_boxes_without_promises(runtime);
        let mut writes = vec![Locations::NONE; 3 + program.functions.len()];
        writes[Node::Foreign.index()] = Locations::FOREIGN;
        Self {
            writes,
            edges: HashSet::default(),
            bits_given: 0,
            freeing_runs_code,
            frees_quietly: Vec::new(),
            finalisers_may_exit: runtime.finalisers_may_exit(),
            escaped: Locations::FOREIGN,
            observed: Locations::NONE,
        }
    }
}

/// Whether some provider says nothing of its boxes. A host's may hold a function, and call it as they are dropped.
fn has_boxes_without_promises(runtime: &NyashRuntime) -> bool {
    runtime.classes().map(|class| runtime.class(class)).any(|class| {
        matches!(class.kind, ClassKind::Provided(_))
            && matches!(class.behaviour.traits().storage, Storage::State(_) | Storage::Other)
            && !class.behaviour.is_named_by_signatures()
            && arities().all(|arity| class.behaviour.constructor_signature(arity).is_none())
    })
}

impl Solver {
    /// Where some slots of an operation with such operands may be.
    pub fn locate(&mut self, slots: Slots, operands: &[Type]) -> Locations {
        let runtime = self.runtime().clone();
        let mut all = Locations::NONE;
        match slots {
            Slots::None => {}
            Slots::Variable(place) => {
                let (holders, slot) = self.place(place, operands);
                all = self.locations(holders, slot);
            }
            Slots::Numbered(slot) => all = self.locations(operands[0], slot),
            Slots::Items => {
                all = self.locations(operands[0], ITEMS);
                for &atom in self.types.atoms(operands[0]).iter() {
                    for slot in self.key_slots(atom) {
                        let record = self.types.of_atoms(&[atom]);
                        all |= self.locations(record, slot);
                    }
                }
            }
            Slots::Keys => all = self.locations(operands[0], KEYS),
            Slots::Member(selector) => {
                all = self.foreign_locations(operands[0]);
                for case in self.types.cases(operands[0]) {
                    if let Access::Slot(slot) | Access::WeakSlot(slot) | Access::Part(slot) =
                        self.access(case.class, selector)
                    {
                        all |= self.locations(case.ty, slot);
                    }
                }
            }
            Slots::Fields => {
                all = self.foreign_locations(operands[0]);
                for case in self.types.cases(operands[0]) {
                    let fields =
                        runtime.declared_box(case.class).map_or(0, |id| runtime.program()[id].fields.len());
                    self.types.meter.charge(fields / 4);
                    for slot in 0..fields as u32 {
                        all |= self.locations(case.ty, slot);
                    }
                }
            }
        }
        all
    }

    fn foreign_locations(&self, holders: Type) -> Locations {
        if holders.is_foreign() { self.calls.escaped } else { Locations::NONE }
    }

    fn locations(&mut self, holders: Type, slot: u32) -> Locations {
        let mut all = self.foreign_locations(holders);
        for &atom in self.types.atoms(holders).iter() {
            if self.has_escaped(atom) {
                all |= self.calls.escaped;
                continue;
            }
            let next =
                Locations::FIRST_SLOT_BIT + self.calls.bits_given % (u128::BITS - Locations::FIRST_SLOT_BIT);
            self.calls.bits_given += u32::from(self.slot(atom, slot).bit.is_none());
            all |= Locations(1 << *self.slot(atom, slot).bit.get_or_insert(next as u8));
        }
        all
    }

    /// Notes what the table says of the current instruction. Its callees are noted as they are found.
    pub(crate) fn note_effects(&mut self, effects: Effects, operands: &[Type]) {
        if effects.writes != Slots::None {
            let written = self.locate(effects.writes, operands);
            self.note_writes(written);
        }
        if effects.frees {
            self.calls.observed |= self.finalisers_write();
        }
        let displays = match effects.calls {
            Calls::Display => operands.iter().any(|operand| operand.has_boxes()),
            Calls::DisplayOfError => true,
            Calls::Nothing | Calls::Callee => false,
        };
        if displays {
            self.note_call(Node::Display);
        }
    }

    pub(crate) fn note_writes(&mut self, locations: Locations) {
        self.calls.observed |= locations;
        if let Some(node) = self.current_node() {
            self.note_writes_of(node, locations);
        }
    }

    /// While a task waits, any other code of the program may run, and so may the host's.
    pub(crate) fn note_wait(&mut self) {
        if self.runtime().program().has_tasks {
            self.note_writes(Locations::ALL);
        }
    }

    pub(crate) fn note_writes_of(&mut self, node: Node, locations: Locations) {
        self.calls.writes[node.index()] |= locations;
    }

    pub(crate) fn note_call(&mut self, callee: Node) {
        self.calls.observed |= self.writes_of(callee) | self.finalisers_write();
        if let Some(node) = self.current_node() {
            self.add_edge(node, callee);
        }
    }

    fn current_node(&self) -> Option<Node> {
        let current = self.current.filter(|_| self.phase == Phase::Solving)?;
        Some(Node::Function(self.instance(current).body.function))
    }

    pub(crate) fn add_edge(&mut self, caller: Node, callee: Node) {
        self.calls.edges.insert((caller.index(), callee.index()));
    }

    fn writes_of(&self, node: Node) -> Locations {
        if self.is_open() { Locations::ALL } else { self.calls.writes[node.index()] }
    }

    /// What may be written wherever a box can be freed, or cycles collected.
    pub fn finalisers_write(&self) -> Locations {
        if self.calls.freeing_runs_code { self.writes_of(Node::Finalisers) } else { Locations::NONE }
    }

    pub fn finalisers_may_exit(&self) -> bool {
        self.calls.finalisers_may_exit
    }

    /// Whether releasing a value of that type may run the program's code, which could tell what else is alive.
    pub fn release_may_call(&self, ty: Type) -> bool {
        let is_quiet = |atom: &Atom| self.calls.frees_quietly.get(atom.0 as usize) == Some(&true);
        self.calls.freeing_runs_code && (ty.is_foreign() || !self.types.atoms(ty).iter().all(is_quiet))
    }

    /// Any function may free a box, so the call graph has no edges for that.
    pub fn function_writes(&self, function: FunctionId) -> Locations {
        self.writes_of(Node::Function(function)) | self.finalisers_write()
    }

    /// Whether no other task can get a turn during a call of the function.
    pub fn never_waits(&self, function: FunctionId) -> bool {
        !self.function_writes(function).meets(Locations::WORLD)
    }

    /// Spreads what each node writes to its callers.
    pub(crate) fn close_call_graph(&mut self) {
        let escaped = self.heap.atoms.iter().filter(|atom| atom.has_escaped).flat_map(|atom| &atom.slots);
        for bit in escaped.filter_map(|slot| slot.bit) {
            self.calls.escaped |= Locations(1 << bit);
        }
        // The error of a finaliser or a forgotten future is displayed, and foreign code may display anything.
        self.add_edge(Node::Foreign, Node::Display);
        self.add_edge(Node::Finalisers, Node::Display);
        let writes = &mut self.calls.writes;
        let mut callers = vec![Vec::new(); writes.len()];
        for (caller, callee) in self.calls.edges.drain() {
            callers[callee].push(caller);
        }
        let mut pending: Vec<_> = (0..writes.len()).collect();
        while let Some(callee) = pending.pop() {
            for &caller in &callers[callee] {
                let more = writes[caller] | writes[callee];
                if std::mem::replace(&mut writes[caller], more) != more {
                    pending.push(caller);
                }
            }
        }
        self.calls.finalisers_may_exit &= self.writes_of(Node::Finalisers).meets(Locations::EXIT);
        if self.calls.freeing_runs_code {
            self.calls.frees_quietly = self.quiet_atoms();
        }
    }

    /// Spreads the running of code from the atoms that have a finaliser, or may hold anything, to those that hold them.
    fn quiet_atoms(&self) -> Vec<bool> {
        let (runtime, atoms) = (self.runtime(), &self.heap.atoms);
        let mut holders = vec![Vec::new(); atoms.len()];
        let mut loud = Vec::new();
        for (atom, facts) in (0..).map(Atom).zip(atoms) {
            let class = self.types.shape(atom).class();
            let has_finaliser =
                runtime.declared_box(class).is_some_and(|id| runtime.program()[id].finaliser.is_some());
            let holds_anything = facts.has_escaped || facts.slots.iter().any(|slot| slot.ty.is_foreign());
            // A forgotten future displays its error.
            if has_finaliser || holds_anything || class == ClassId::FUTURE {
                loud.push(atom);
            }
            for slot in &facts.slots {
                self.types.atoms(slot.ty).iter().for_each(|held| holders[held.0 as usize].push(atom));
            }
        }
        let mut is_quiet = vec![true; atoms.len()];
        while let Some(atom) = loud.pop() {
            if std::mem::take(&mut is_quiet[atom.0 as usize]) {
                loud.extend(&holders[atom.0 as usize]);
            }
        }
        is_quiet
    }
}
