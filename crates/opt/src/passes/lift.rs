//! Moves what never changes in a streamlined loop to its gate: loads, arithmetic, and the tests that send rare cases away. A row of a
//! grid is then found once, and not for each element.
//!
//! **Invariant.** A load moves only together with every test that makes it safe, and gives at the gate what it would have in
//! any pass.
//!
//! **Why it is sound.** The loop calls nothing, so only its own stores change memory. What makes a load safe is a test of a tag,
//! a class or a bound that belongs to its address. For an invariant address, those are invariant too, with two exceptions. A length
//! may change, so no element moves once the length of any invariant list has had to stay. And what is tested may only seem to vary,
//! as a tag that comes through a phi does. So a load moves only if some path to it is *clear*: it has no branch that stays and is on
//! invariants or on such a *doubtful* value. No test has yet been proved away by another.
//!
//! Only a test that every pass makes is moved. Any other may fail for good reason, and would then keep the gate shut.
//!
//! ```text
//! loop:                                        gate:  n = length of row; p = elements of row
//!     n = length of row; Branch i below n  →   loop:  Branch i below n; load p[i]
//!     p = elements of row; load p[i]
//! ```

use foldhash::{HashMap, HashSet};
use nyash_mir::graph::{BlockId, Dominators, Inst, Terminator, ValueId, Values};

use super::hoist::{can_run_early, in_every_pass};
use super::loops::Loop;
use super::streamline::Gate;
use crate::low::{Low, LowGraph, Region};

/// The slots that some blocks store to, by region.
pub struct Stores(HashMap<Region, u64>);

impl Stores {
    pub fn of(graph: &LowGraph, blocks: &[BlockId]) -> Self {
        let mut stores = HashMap::default();
        for inst in blocks.iter().flat_map(|&block| &graph[block].insts) {
            if let Low::Store { region, among, .. } = inst.op {
                *stores.entry(region).or_default() |= among;
            }
        }
        Self(stores)
    }

    pub fn may_change(&self, op: Low) -> bool {
        use Region::*;
        let Low::Load { region, among, .. } = op else { return false };
        // A payload means nothing without its mark, and neither does outside the length.
        let related: &[Region] = match region {
            Allocator | Count | Stack | Table => return true,
            Element | Mark | Byte => &[Element, Mark, Byte, ListLength],
            Class | Slot | ListLength | ListStorage | Text | Link => &[region],
        };
        related.iter().any(|region| self.0.get(region).is_some_and(|stored| stored & among != 0))
    }
}

/// Gives whether there was any loop to look at.
pub fn lift_invariants(graph: &mut LowGraph) -> bool {
    let gated = Gate::find_all(graph);
    if gated.is_empty() {
        return false;
    }
    let dominators = Dominators::new(graph.blocks.len(), |block| graph[block].successors());
    for (looped, gate) in gated {
        let always = in_every_pass(graph, &looped, &dominators);
        lift(graph, &looped, gate, &always);
    }
    true
}

fn lift(graph: &mut LowGraph, looped: &Loop, mut gate: Gate, always: &HashSet<BlockId>) {
    let (stores, mut inside) = (Stores::of(graph, &looped.blocks), looped.definitions(graph));
    let mut doubtful = chosen_invariants(graph, looped, &inside);
    let (mut clear, mut may_lack_bounds) = (HashSet::from_iter([looped.header]), false);
    let mut lifted = HashMap::<(Low, Vec<Operand>), ValueId>::default();
    let mut renaming = super::cleanup::Renaming::new(graph.values.len());
    for &block in &looped.blocks {
        let is_clear = clear.contains(&block);
        let mut is_second_lifted = false;
        for mut inst in std::mem::take(&mut graph[block].insts) {
            inst.args.iter_mut().for_each(|arg| *arg = renaming.get(*arg));
            let moves = match inst.op {
                Low::Second => is_second_lifted,
                Low::Load { region: Region::Element | Region::Mark | Region::Byte, .. }
                    if may_lack_bounds =>
                {
                    false
                }
                _ => {
                    is_clear
                        && !inst.args.iter().any(|arg| inside.contains(arg))
                        && can_lift(graph, &inst, &stores)
                }
            };
            is_second_lifted = moves;
            let Some(result) = inst.result.filter(|_| moves) else {
                let is_doubtful = match inst.op {
                    // Nothing says which slot this is, so it may tell what kind of cell its holder is.
                    Low::Load { region: Region::Slot | Region::Table, among: u64::MAX, .. } => true,
                    Low::Load { region, .. } => region == Region::Class,
                    _ => inst.args.iter().any(|arg| doubtful.contains(arg)),
                };
                if !inst.args.iter().any(|arg| varies(arg, &inside, &doubtful)) {
                    doubtful.extend(inst.result.filter(|_| is_doubtful));
                    may_lack_bounds |= matches!(inst.op, Low::Load { region: Region::ListLength, .. });
                }
                graph[block].insts.push(inst);
                continue;
            };
            inside.remove(&result);
            // A `Second` must follow its own instruction, so neither of those is shared.
            let is_shared = !matches!(inst.op, Low::Checked(_) | Low::Second);
            let key = (inst.op, inst.args.iter().map(|&arg| graph[arg].constant.ok_or(arg)).collect());
            match *lifted.entry(key).or_insert(result) {
                known if is_shared && known != result && graph[known].machine == graph[result].machine => {
                    renaming.replace(result, known)
                }
                _ => gate.take(graph, inst),
            }
        }
        let mut stays_clear = is_clear;
        if let Terminator::Branch(condition, then, otherwise) = graph[block].end {
            let condition = renaming.get(condition);
            let is_invariant = !inside.contains(&condition);
            match [then, otherwise].map(|side| graph[side].cold) {
                [a, b] if a != b && is_invariant && is_clear && always.contains(&block) => {
                    gate.require(graph, condition, b);
                    graph[block].end = Terminator::Jump(if b { then } else { otherwise }, Values::new());
                }
                _ => stays_clear &= !is_invariant && !doubtful.contains(&condition),
            }
        }
        if stays_clear {
            clear.extend(graph[block].end.targets());
        }
    }
    renaming.apply(graph);
}

/// A constant, or any other value.
type Operand = Result<crate::low::Constant, ValueId>;

fn varies(value: &ValueId, inside: &HashSet<ValueId>, doubtful: &HashSet<ValueId>) -> bool {
    inside.contains(value) && !doubtful.contains(value)
}

fn can_lift(graph: &LowGraph, inst: &Inst<Low>, stores: &Stores) -> bool {
    match inst.op {
        Low::Load { .. } => !stores.may_change(inst.op),
        Low::Compare(_) | Low::CompareFloats(_) | Low::Select | Low::Reinterpret => true,
        // A call is too dear to make for a branch that may never be taken.
        Low::CallUnboxed { .. } => false,
        _ => can_run_early(graph, inst),
    }
}

/// The phis that only choose among constants and values from outside, as the tag of an invariant may.
fn chosen_invariants(graph: &LowGraph, looped: &Loop, inside: &HashSet<ValueId>) -> HashSet<ValueId> {
    let mut chosen: HashSet<_> =
        looped.blocks.iter().flat_map(|&block| &graph[block].params).copied().collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &looped.blocks {
            let Terminator::Jump(target, args) = &graph[block].end else { continue };
            for (param, arg) in graph[*target].params.iter().zip(args) {
                changed |= varies(arg, inside, &chosen) && chosen.remove(param);
            }
        }
    }
    chosen
}
