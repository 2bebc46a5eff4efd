//! Scalar replacement. A box without a finaliser, or a map that serves as a record, that is only read, written and released never
//! reaches the heap. Nor does a short list that is only read at literal positions, or at any if it has a few plain values.
//!
//! **Invariant.** From the box's `Make` to its release, each of its slots is a variable that owns what the slot would have.
//!
//! **Why it is sound.** The box is never passed, stored, compared or tested, so only its own function's loads and stores can
//! reach its slots, and all of those are rewritten. Releasing it releases the variables in the kernel's order.
//!
//! ```text
//! p = Make Point(x, y)
//! a = Get 0 (p)            →    a is x
//! Release p                     Release y; Release x
//! ```

use foldhash::HashMap;
use nyash_infer::{Solver, Type};
use nyash_kernel::{Tag, layout};
use nyash_mir::Op;
use nyash_mir::graph::{BlockId, Inst, Terminator, ValueId, Values};
use nyash_mir::verify::Ownership;
use nyash_model::hir::Constant;

use super::cleanup::Renaming;
use crate::typed::{Kind, Typed, TypedGraph, TypedValue};

/// Larger boxes would make too many variables.
const MAX_SLOTS: usize = 16;
/// The most elements that a computed position picks from, one test after another.
const MAX_PICKED: usize = 4;

/// A box that does not escape. Where it is written, each slot's variable has the type that the slot can hold.
struct Candidate {
    /// By the operand of its making.
    written: Vec<Option<Type>>,
    is_map: bool,
    /// The kernel releases a collection's contents first to last, and a box's fields the other way.
    is_collection: bool,
}

impl Candidate {
    /// The operand that a slot starts as. A map's are each key and then its value, as in its cell.
    fn operand(&self, slot: u32) -> usize {
        (if self.is_map { slot + 1 - layout::entry_slot(0) } else { slot }) as usize
    }
}

/// A candidate that is alive at some place, and the variables that are its slots there.
#[derive(Clone)]
struct Replaced {
    holder: ValueId,
    slots: Values,
}

type State = Vec<Replaced>;

/// Gives whether it replaced any.
pub fn replace_boxes(graph: &mut TypedGraph, solver: &mut Solver) -> bool {
    let literals = graph.insts().filter_map(|inst| match inst.op.kind {
        Kind::Mir(Op::Const(Constant::Integer(number))) => inst.result.zip(usize::try_from(number).ok()),
        _ => None,
    });
    let literals = literals.collect();
    let candidates = candidates(graph, &literals);
    if candidates.is_empty() {
        return false;
    }
    let mut pass = Pass {
        joins: graph.predecessors().iter().map(|from| from.len() > 1).collect(),
        renaming: Renaming::new(graph.values.len()),
        graph,
        solver,
        candidates,
        literals,
        on_entry: HashMap::default(),
        views: HashMap::default(),
    };
    for block in pass.graph.block_ids() {
        pass.block(block);
    }
    pass.renaming.apply(pass.graph);
    true
}

fn candidates(graph: &TypedGraph, literals: &HashMap<ValueId, usize>) -> HashMap<ValueId, Candidate> {
    let mut found = HashMap::<ValueId, Candidate>::default();
    for block in &graph.blocks {
        for inst in &block.insts {
            let is_harmless = match inst.op.kind {
                Kind::Get { .. } | Kind::Length | Kind::Mir(Op::Release | Op::Abandon) => true,
                Kind::Element => found.get(&inst.args[0]).is_some_and(|list| {
                    let is_plain = inst.result.is_some_and(|element| !graph[element].ty.is_counted());
                    literals.get(&inst.args[1]).is_some_and(|&position| position < list.written.len())
                        || is_plain && (1..=MAX_PICKED).contains(&list.written.len())
                }),
                Kind::Native { ignores_receiver, intrinsic, .. } => ignores_receiver && intrinsic.is_some(),
                Kind::Set { slot, held } if inst.args.len() == 2 => {
                    // A store during construction has the wider type, since it may find the first null.
                    let widest =
                        |known: Option<Type>| known.filter(|known| known.has(Tag::Null)).or(Some(held));
                    found.entry(inst.args[0]).and_modify(|candidate| {
                        let operand = candidate.operand(slot);
                        candidate.written[operand] = widest(candidate.written[operand])
                    });
                    true
                }
                _ => false,
            };
            inst.args.iter().skip(usize::from(is_harmless)).for_each(|arg| _ = found.remove(arg));
            let is_map = matches!(inst.op.kind, Kind::MakeMap(_));
            let is_small_box =
                matches!(inst.op.kind, Kind::Make { flags: 0, .. }) && inst.args.len() <= MAX_SLOTS;
            let is_collection = is_map || inst.op.kind == Kind::MakeList;
            if let Some(made) = inst.result.filter(|_| is_collection || is_small_box) {
                found.insert(made, Candidate { written: vec![None; inst.args.len()], is_map, is_collection });
            }
        }
        block.end.args().iter().for_each(|arg| _ = found.remove(arg));
    }
    found
}

struct Pass<'a> {
    graph: &'a mut TypedGraph,
    candidates: HashMap<ValueId, Candidate>,
    /// The values that are literal positions.
    literals: HashMap<ValueId, usize>,
    renaming: Renaming,
    on_entry: HashMap<BlockId, State>,
    /// The holder and slot of each value that is borrowed from a written slot. While such a value is in use the slot is
    /// not written, but its variable may get a new name at a join.
    views: HashMap<ValueId, (ValueId, usize)>,
    /// Which blocks have several ways in.
    joins: Vec<bool>,
    solver: &'a mut Solver,
}

impl Pass<'_> {
    fn block(&mut self, id: BlockId) {
        let mut state = self.on_entry.get(&id).cloned().unwrap_or_default();
        self.solver.types.meter.charge(state.len() * self.graph[id].insts.len());
        let mut out = Vec::new();
        for mut inst in std::mem::take(&mut self.graph[id].insts) {
            inst.args.iter_mut().for_each(|arg| self.look_through(arg, &state));
            let held =
                inst.args.first().and_then(|holder| state.iter().position(|entry| entry.holder == *holder));
            match (inst.op.kind, held, inst.result) {
                (Kind::Make { .. } | Kind::MakeMap(_) | Kind::MakeList, _, Some(made))
                    if self.candidates.contains_key(&made) =>
                {
                    state.push(Replaced { holder: made, slots: inst.args })
                }
                (Kind::Get { slot, .. }, Some(held), Some(result)) => {
                    let slot = self.candidates[&state[held].holder].operand(slot);
                    self.read(&state[held], slot, result, &mut out)
                }
                (Kind::Length, Some(held), _) => {
                    let length = Op::Const(Constant::Integer(state[held].slots.len() as i64));
                    out.push(Typed::inst(self.solver, Kind::Mir(length), &[], inst.result))
                }
                (Kind::Element, Some(held), Some(result)) => match self.literals.get(&inst.args[1]) {
                    Some(&position) if position < state[held].slots.len() => {
                        self.read(&state[held], position, result, &mut out)
                    }
                    _ => self.pick(&inst, &state[held].slots, &mut out),
                },
                (Kind::Set { slot, .. }, Some(held), _) => {
                    let slot = self.candidates[&state[held].holder].operand(slot);
                    let old = std::mem::replace(&mut state[held].slots[slot], inst.args[1]);
                    self.release(old, &mut out);
                }
                (Kind::Mir(Op::Release), Some(held), _) => {
                    let Replaced { holder, mut slots } = state.remove(held);
                    if !self.candidates[&holder].is_collection {
                        slots.reverse();
                    }
                    for slot in slots {
                        self.release(slot, &mut out);
                    }
                }
                // Nothing can see the box, and its release follows.
                (Kind::Mir(Op::Abandon), Some(_), _) => {}
                _ => {
                    if held.is_some() {
                        // The provider has said that the method ignores its receiver.
                        (inst.args[0], inst.op.operands[0]) = (self.null(&mut out), Type::NULL);
                    }
                    inst.error = inst.error.map(|error| self.edge(error, &state));
                    out.push(inst);
                }
            }
        }
        self.graph[id].end = match std::mem::take(&mut self.graph[id].end) {
            Terminator::Jump(target, mut args) => {
                args.extend(self.arguments(target, &state));
                Terminator::Jump(target, args)
            }
            Terminator::Branch(condition, then, otherwise) => {
                Terminator::Branch(condition, self.edge(then, &state), self.edge(otherwise, &state))
            }
            end => end,
        };
        self.graph[id].insts = out;
    }

    fn read(&mut self, replaced: &Replaced, slot: usize, result: ValueId, out: &mut Vec<Inst<Typed>>) {
        let (value, info) = (replaced.slots[slot], self.graph[result]);
        let is_borrowed = info.ownership == Ownership::Borrowed;
        if is_borrowed && self.candidates[&replaced.holder].written[slot].is_some() {
            self.views.insert(result, (replaced.holder, slot));
        } else if is_borrowed || !self.graph[value].ty.is_counted() && !info.ty.is_counted() {
            self.renaming.replace(result, value);
        } else {
            out.push(Typed::inst(self.solver, Kind::Mir(Op::Retain), &[(value, info.ty)], Some(result)));
        }
    }

    /// In place of the read of an element at a position that is computed, or outside.
    fn pick(&mut self, read: &Inst<Typed>, elements: &[ValueId], out: &mut Vec<Inst<Typed>>) {
        let ty = read.result.map_or(Type::NULL, |element| self.graph[element].ty);
        let mut args = vec![(read.args[1], read.op.operands[1])];
        args.extend(elements.iter().map(|&element| (element, ty)));
        let may_be_outside = read.args.len() > 2;
        args.extend(may_be_outside.then(|| (self.null(out), Type::NULL)));
        out.push(Typed::inst(self.solver, Kind::Pick, &args, read.result));
    }

    fn null(&mut self, out: &mut Vec<Inst<Typed>>) -> ValueId {
        let null = self.graph.add_value(TypedValue::owned(Type::NULL));
        out.push(Typed::inst(self.solver, Kind::Mir(Op::Const(Constant::Null)), &[], Some(null)));
        null
    }

    fn look_through(&self, value: &mut ValueId, state: &State) {
        if let Some(&(holder, slot)) = self.views.get(&self.renaming.get(*value)) {
            let replaced = state.iter().find(|entry| entry.holder == holder).expect("it outlives its views");
            *value = replaced.slots[slot];
        }
    }

    fn release(&mut self, value: ValueId, out: &mut Vec<Inst<Typed>>) {
        let TypedValue { ty, ownership } = self.graph[value];
        if ownership == Ownership::Owned {
            out.push(Typed::inst(self.solver, Kind::Mir(Op::Release), &[(value, ty)], None));
        }
    }

    /// What an edge must pass to its target: the written slots, if other edges lead there too.
    fn arguments(&mut self, target: BlockId, state: &State) -> Values {
        let is_first = !self.on_entry.contains_key(&target);
        let mut args = Values::new();
        let mut on_entry = state.clone();
        for Replaced { holder, slots } in on_entry.iter_mut().filter(|_| self.joins[target.index()]) {
            for (slot, written) in slots.iter_mut().zip(&self.candidates[holder].written) {
                let Some(ty) = *written else { continue };
                args.push(*slot);
                if is_first {
                    *slot = self.graph.add_param(target, TypedValue::owned(ty));
                }
            }
        }
        self.on_entry.entry(target).or_insert(on_entry);
        args
    }

    /// The block for an edge that cannot pass arguments to go to.
    fn edge(&mut self, target: BlockId, state: &State) -> BlockId {
        let args = self.arguments(target, state);
        if args.is_empty() {
            return target;
        }
        let between = self.graph.add_block();
        self.graph[between].end = Terminator::Jump(target, args);
        between
    }
}
