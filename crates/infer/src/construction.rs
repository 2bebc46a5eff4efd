//! Which fields of a declared box can be seen with their first null. A field that construction sets before it reads it,
//! and before `me` goes anywhere else, is never seen so, and its type need not include null.

use nyash_kernel::{Access, Callee, ClassId, NyashRuntime};
use nyash_mir::graph::{Inst, Terminator, ValueId};
use nyash_mir::{MirModule, Op};
use nyash_model::hir::FunctionKind;
use nyash_model::{BoxId, FunctionId};

/// Calls on `me` are followed, up to this many. Any more count as a leak.
const MAX_CALLS: usize = 64;
const ME: ValueId = ValueId(0);

/// A set of the first 128 slots. The rest are never counted as set.
type Slots = u128;

pub(crate) struct Construction {
    slots: u32,
    seen_unset: Slots,
    /// Whether something else may hold `me` when construction raises and the box dies.
    pub leaks: bool,
    /// The functions that run on a box that is not complete.
    pub functions: Vec<FunctionId>,
}

impl Construction {
    pub fn null_slots(&self) -> impl Iterator<Item = u32> {
        (0..self.slots).filter(|&slot| self.seen_unset & bit(slot) != 0 || bit(slot) == 0)
    }
}

fn bit(slot: u32) -> Slots {
    1u128.checked_shl(slot).unwrap_or(0)
}

pub(crate) fn analyse(mir: &MirModule, id: BoxId) -> Construction {
    let (runtime, declaration) = (mir.runtime(), &mir.runtime().program()[id]);
    let found = Construction {
        slots: declaration.fields.len() as u32,
        seen_unset: 0,
        leaks: false,
        functions: Vec::new(),
    };
    if declaration.is_builtin {
        return Construction { slots: 0, ..found };
    }
    if declaration.is_static {
        return Construction { seen_unset: Slots::MAX, ..found };
    }
    let mut walk = Walk { mir, runtime, class: runtime.box_class(id), found };
    let set = declaration.initialisers.iter().fold(0, |set, &initialiser| walk.function(initialiser, set));
    let complete =
        declaration.constructors.iter().map(|&birth| walk.function(birth, set)).reduce(|a, b| a & b);
    walk.found.seen_unset |= !complete.unwrap_or(set);
    walk.found
}

struct Walk<'a> {
    mir: &'a MirModule,
    runtime: &'a NyashRuntime,
    class: ClassId,
    found: Construction,
}

impl Walk<'_> {
    /// Gives the slots that are set whenever the method returns. They only accumulate, so back edges add nothing.
    fn function(&mut self, id: FunctionId, set: Slots) -> Slots {
        self.found.functions.push(id);
        let graph = &self.mir.function(id).graph;
        let (mut on_entry, mut on_return) = (vec![Slots::MAX; graph.blocks.len()], Slots::MAX);
        on_entry[0] = set;
        for id in graph.reverse_postorder() {
            let (block, mut set) = (&graph[id], on_entry[id.index()]);
            for inst in &block.insts {
                if let Some(error) = inst.error {
                    on_entry[error.index()] &= set;
                }
                if inst.args.contains(&ME) {
                    set = self.use_of_me(inst, set).unwrap_or_else(|| self.leak(set));
                }
            }
            block.end.targets().for_each(|target| on_entry[target.index()] &= set);
            if let Terminator::Return(_) = block.end {
                on_return &= set;
            }
        }
        on_return
    }

    fn leak(&mut self, set: Slots) -> Slots {
        self.found.leaks = true;
        self.found.seen_unset |= !set;
        set
    }

    fn use_of_me(&mut self, inst: &Inst<Op>, set: Slots) -> Option<Slots> {
        let (runtime, program) = (self.runtime, self.runtime.program());
        if inst.args[1..].contains(&ME) {
            return None;
        }
        let callee = match inst.op {
            Op::GetField(selector) | Op::SetField(selector) => {
                match (runtime.resolve_field(self.class, &program[selector.name], selector.from), inst.op) {
                    (Access::Slot(slot) | Access::WeakSlot(slot), Op::SetField(_)) => {
                        return Some(set | bit(slot));
                    }
                    (Access::Slot(slot) | Access::WeakSlot(slot), _) => {
                        self.found.seen_unset |= bit(slot) & !set;
                        return Some(set);
                    }
                    (Access::Property(getter), Op::GetField(_)) => getter,
                    _ => return None,
                }
            }
            Op::Call(callee) if program[callee].kind == FunctionKind::Method => callee,
            Op::BoxCall(selector) => {
                match runtime.resolve_method(
                    self.class,
                    &program[selector.name],
                    inst.args.len() - 1,
                    selector.from,
                ) {
                    Callee::Declared(callee) => callee,
                    _ => return None,
                }
            }
            _ => return None,
        };
        (self.found.functions.len() < MAX_CALLS).then(|| self.function(callee, set))
    }
}
