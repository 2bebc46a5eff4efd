//! Loads each slot once. A load that needs no count is dropped where the slot's value is already at hand, and is hoisted out of
//! a loop that cannot write the slot.
//!
//! **Invariant.** A load gives what the slot holds at the load's old place, and never runs on a holder that lacks the slot.
//!
//! **Why it is sound.** No write to the slot lies between the two places, by [`Typed::writes`]. A hoisted load also runs where the
//! old one might not have, ahead of whatever test led to it. So it must need no test: each operand has had, since it was defined,
//! the very type that the load takes, *and* every member of that type can be loaded from. The second does not follow from the
//! first, since inference may have forgotten what a test showed.
//!
//! ```text
//! loop:                                scale = Get 0 (me)
//!     scale = Get 0 (me)        →      loop:
//!     sum = sum + scale                    sum = sum + scale
//! ```

use nyash_infer::Locations;
use nyash_mir::graph::{Inst, ValueId};
use nyash_mir::verify::Ownership;

use super::cleanup::Renaming;
use super::loops::{self, Loop};
use crate::typed::{Kind, Typed, TypedGraph};

/// Each remembered or hoisted value wants a register.
const MAX_KNOWN: usize = 12;
const MAX_HOISTED: usize = 6;

/// Part of a holder, or a global.
type Place = (Option<ValueId>, Part);

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Slot(u32),
    Length,
    /// At an index, or at a position in a table.
    Item(ValueId),
    PositionOf(ValueId),
}

#[derive(Clone, Copy, PartialEq)]
struct Known {
    place: Place,
    value: ValueId,
    slots: Locations,
}

pub fn reuse_loads(graph: &mut TypedGraph) {
    let loops = loops::find(graph);
    let mut loop_writes = vec![Locations::NONE; graph.blocks.len()];
    for looped in &loops {
        let insts = looped.blocks.iter().flat_map(|&block| &graph[block].insts);
        loop_writes[looped.header.index()] = insts.fold(Locations::NONE, |all, inst| all | inst.op.writes);
    }
    forward(graph, &loop_writes);
    for looped in loops.iter().rev() {
        hoist(graph, looped, loop_writes[looped.header.index()]);
    }
}

fn loaded(graph: &TypedGraph, inst: &Inst<Typed>) -> Option<(Place, ValueId)> {
    let slot = match inst.op.kind {
        Kind::Get { slot, .. } => Part::Slot(slot),
        Kind::Length => Part::Length,
        Kind::Element | Kind::Entry => Part::Item(inst.args[1]),
        Kind::Find => Part::PositionOf(inst.args[1]),
        _ => return None,
    };
    let result = inst.result.filter(|&result| graph[result].ownership != Ownership::Owned)?;
    Some(((inst.args.first().copied(), slot), result))
}

fn forward(graph: &mut TypedGraph, loop_writes: &[Locations]) {
    let mut renaming = Renaming::new(graph.values.len());
    let mut on_entry: Vec<Option<Vec<Known>>> = vec![None; graph.blocks.len()];
    for id in graph.block_ids() {
        let mut known = on_entry[id.index()].take().unwrap_or_default();
        known.retain(|known| !known.slots.meets(loop_writes[id.index()]));
        graph[id].map_uses(|value| renaming.get(value));
        for inst in &graph[id].insts {
            known.retain(|known| !known.slots.meets(inst.op.writes));
            if let Some(error) = inst.error {
                on_entry[error.index()] = Some(Vec::new());
            }
            let Some(((holder, slot), value)) = loaded(graph, inst) else { continue };
            let part = match slot {
                Part::Item(index) => Part::Item(renaming.get(index)),
                Part::PositionOf(key) => Part::PositionOf(renaming.get(key)),
                part => part,
            };
            let place = (holder.map(|holder| renaming.get(holder)), part);
            match known.iter().find(|known| known.place == place && graph[known.value].ty == graph[value].ty)
            {
                Some(known) => renaming.replace(value, known.value),
                None => known.insert(0, Known { place, value, slots: inst.op.reads }),
            }
            known.truncate(MAX_KNOWN);
        }
        for target in graph[id].end.targets().filter(|&target| target > id) {
            on_entry[target.index()]
                .get_or_insert_with(|| known.clone())
                .retain(|entry| known.contains(entry));
        }
    }
    renaming.apply(graph);
    for block in &mut graph.blocks {
        block.insts.retain(|inst| inst.result.is_none_or(|result| renaming.get(result) == result));
    }
}

fn hoist(graph: &mut TypedGraph, looped: &Loop, writes: Locations) {
    let mut room = MAX_HOISTED;
    looped.hoist(graph, |graph, _, inst| {
        let moves = room > 0
            && loaded(graph, inst).is_some()
            && needs_no_test(graph, inst)
            && !inst.op.reads.meets(writes);
        room -= usize::from(moves);
        moves
    });
}

pub fn needs_no_test(graph: &TypedGraph, load: &Inst<Typed>) -> bool {
    let has_types = load.args.iter().zip(&load.op.operands).all(|(&arg, &ty)| graph[arg].ty == ty);
    let types_suffice = match load.op.kind {
        Kind::Get { safe, .. } => safe,
        // With the length, it tests the position itself.
        Kind::Element => load.args.len() == 3,
        Kind::Length => true,
        _ => false,
    };
    has_types && types_suffice
}
