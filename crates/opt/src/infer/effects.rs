//! Which slots a piece of code may write. Each slot of each atom has one of 128 bits, so a set of them is a number, and
//! slots that share a bit are merely confused with each other.

use foldhash::HashSet;
use nyash_kernel::NyashRuntime;
use nyash_model::FunctionId;

use super::{Phase, Solver};
use crate::types::{Shape, Type};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Locations(u128);

impl Locations {
    pub const NONE: Self = Self(0);
    const ALL: Self = Self(u128::MAX);
    /// Any slot of a cell that has escaped.
    const FOREIGN: Self = Self(1);

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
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
pub(super) enum Node {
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

pub(super) struct Effects {
    /// What each node writes: by itself while solving, and through its callees too afterwards.
    writes: Vec<Locations>,
    edges: HashSet<(usize, usize)>,
    bits_given: usize,
    /// Whether any box has a `fini` or a `toString`.
    has_implicit_calls: bool,
    /// By [`NyashRuntime::finalisers_may_exit`], until the whole program has been solved.
    finalisers_may_exit: bool,
    /// The bits that slots were given before they escaped.
    escaped: Locations,
    /// What the operations that were transferred since this was cleared write.
    pub observed: Locations,
}

impl Effects {
    pub fn new(runtime: &NyashRuntime) -> Self {
        let program = runtime.program();
        let has_implicit_calls =
            program.names.find("toString").is_some() || program.boxes.iter().any(|b| b.finaliser.is_some());
        let mut writes = vec![Locations::NONE; 3 + program.functions.len()];
        writes[Node::Foreign.index()] = Locations::FOREIGN;
        Self {
            writes,
            edges: HashSet::default(),
            bits_given: 0,
            has_implicit_calls,
            finalisers_may_exit: runtime.finalisers_may_exit(),
            escaped: Locations::FOREIGN,
            observed: Locations::NONE,
        }
    }
}

impl Solver {
    /// Where a slot of the cells of a type may be.
    pub fn locations(&mut self, holders: Type, slot: u32) -> Locations {
        let mut all = if holders.is_foreign() { self.effects.escaped } else { Locations::NONE };
        for &atom in self.types.atoms(holders).iter() {
            if self.atoms[atom.0 as usize].has_escaped {
                all |= self.effects.escaped;
                continue;
            }
            let next = (1 + self.effects.bits_given % 127) as u8;
            self.effects.bits_given += usize::from(self.slot(atom, slot).bit.is_none());
            all |= Locations(1 << *self.slot(atom, slot).bit.get_or_insert(next));
        }
        all
    }

    fn current_node(&self) -> Option<Node> {
        self.current
            .filter(|_| self.phase == Phase::Solving)
            .map(|id| Node::Function(self.instance(id).body.function))
    }

    pub(super) fn note_write(&mut self, holders: Type, slot: u32) {
        let locations = self.locations(holders, slot);
        self.effects.observed |= locations;
        if let Some(node) = self.current_node() {
            self.effects.writes[node.index()] |= locations;
        }
    }

    pub(super) fn note_call(&mut self, callee: Node) {
        self.effects.observed |= self.writes_of(callee);
        if let Some(node) = self.current_node() {
            self.add_edge(node, callee);
        }
    }

    pub(super) fn add_edge(&mut self, caller: Node, callee: Node) {
        self.effects.edges.insert((caller.index(), callee.index()));
    }

    fn writes_of(&self, node: Node) -> Locations {
        if self.is_open() { Locations::ALL } else { self.effects.writes[node.index()] }
    }

    /// What may be written wherever a box can be freed, or cycles collected.
    pub fn finalisers_write(&self) -> Locations {
        if self.effects.has_implicit_calls { self.writes_of(Node::Finalisers) } else { Locations::NONE }
    }

    pub fn finalisers_may_exit(&self) -> bool {
        self.effects.finalisers_may_exit
    }

    /// An exit counts as a write to a slot that nothing else uses, so that it spreads to the callers.
    pub(super) fn note_exit(&mut self) -> Locations {
        let thrown = self.of_shape(Shape::Thrown);
        self.note_write(thrown, 1);
        self.locations(thrown, 1)
    }

    /// Whether releasing a value of that type may run the program's code, which could tell what else is alive.
    pub fn release_may_call(&self, ty: Type) -> bool {
        ty.has_boxes() && self.effects.has_implicit_calls
    }

    pub fn function_writes(&self, function: FunctionId) -> Locations {
        self.writes_of(Node::Function(function)) | self.writes_of(Node::Finalisers)
    }

    /// Spreads what each node writes to its callers.
    pub(super) fn close_effects(&mut self) {
        let escaped = self.atoms.iter().filter(|atom| atom.has_escaped).flat_map(|atom| &atom.slots);
        escaped.filter_map(|slot| slot.bit).for_each(|bit| self.effects.escaped |= Locations(1 << bit));
        // The error of a finaliser or a forgotten future is displayed, and foreign code may display anything.
        self.add_edge(Node::Foreign, Node::Display);
        self.add_edge(Node::Finalisers, Node::Display);
        let writes = &mut self.effects.writes;
        let mut callers = vec![Vec::new(); writes.len()];
        self.effects.edges.drain().for_each(|(caller, callee)| callers[callee].push(caller));
        let mut pending: Vec<_> = (0..writes.len()).collect();
        while let Some(callee) = pending.pop() {
            for &caller in &callers[callee] {
                let more = writes[caller] | writes[callee];
                if std::mem::replace(&mut writes[caller], more) != more {
                    pending.push(caller);
                }
            }
        }
        self.effects.finalisers_may_exit &= self.note_exit().meets(self.writes_of(Node::Finalisers));
    }
}
