//! Keeps a box of numbers that a loop makes anew in variables, although the first comes from outside the loop or the last leaves it.
//! That is always so when a loop is entered in mid-run. A box that neither comes nor leaves is for `joins`.
//!
//! **Invariant.** In place of such a parameter are the box, or null if it has not been made, and what its slots hold.
//!
//! **Why it is sound.** Within the loop the box is only read, released and passed on, and nothing writes the slots that are read. A box
//! that was not made had one count, so nothing can tell it from the one that is made on the way out.
//!
//! ```text
//!     Jump loop(p)                       Jump loop(p, Get 0 (p))
//! loop(q):                           loop(made, x):
//!     r = Make Sum(Get 0 (q) + 1)  →     y = x + 1
//!     Release q; Jump loop(r)            Release made; Jump loop(null, y)
//! exit: Return q                     exit: Return made ?? Make Sum(x)
//! ```

use foldhash::{HashMap, HashSet};
use nyash_infer::{Locations, Solver, Type, TypeList};
use nyash_mir::Op;
use nyash_mir::graph::{BlockId, Terminator, ValueId, Values};
use nyash_mir::verify::Ownership;
use nyash_model::hir::Constant;

use super::cleanup::{Renaming, cleanup};
use super::joins::MAX_SLOTS;
use super::loops::{self, Loop};
use crate::typed::{Kind, Typed, TypedGraph, TypedValue, is};

/// Each costs a look at the whole graph.
const MAX_TRIES: usize = 16;

/// Parameters within a loop that are passed to each other.
struct Web {
    params: Vec<ValueId>,
    ty: Type,
    /// The boxes that the loop makes for them, and what the slots of any of these hold.
    fresh: Vec<ValueId>,
    make: Kind,
    slots: TypeList,
    /// How each slot is read, and what that gives.
    reads: HashMap<usize, (Kind, Type)>,
}

pub fn keep_in_variables(graph: &mut TypedGraph, solver: &mut Solver) {
    let mut tried = HashSet::default();
    while tried.len() < MAX_TRIES {
        let loops = loops::find(graph);
        let Some((looped, param)) = loops.iter().find_map(|looped| {
            let is_new = |param: &ValueId| !tried.contains(param) && graph[*param].ty.has_boxes();
            let mut params = graph[looped.header].params.iter().copied().filter(is_new).peekable();
            params.peek()?;
            let made = small_boxes(graph, looped);
            let is_made_anew = |param| web_of(graph, looped, param).1.iter().any(|v| made.contains_key(v));
            params.find(|&param| !made.is_empty() && is_made_anew(param)).map(|param| (looped, param))
        }) else {
            return;
        };
        tried.insert(param);
        if let Some(web) = survey(graph, solver, looped, param) {
            web.params.iter().chain(&web.fresh).for_each(|&member| looped.pass_out(graph, member));
            Rewriter { graph, solver, web: &web, parts: HashMap::default() }.rewrite();
            cleanup(graph);
        }
    }
}

fn small_boxes<'g>(graph: &'g TypedGraph, looped: &Loop) -> HashMap<ValueId, &'g Typed> {
    let insts = looped.blocks.iter().flat_map(|&block| &graph[block].insts);
    let makes = insts.filter(|inst| {
        matches!(inst.op.kind, Kind::Make { flags: 0, .. })
            && inst.args.len() <= MAX_SLOTS
            && !inst.args.iter().any(|&arg| graph[arg].ty.is_counted())
    });
    makes.filter_map(|inst| Some((inst.result?, &inst.op))).collect()
}

/// The parameters that are connected with this one within the loop, and the other values that come to them there.
fn web_of(graph: &TypedGraph, looped: &Loop, param: ValueId) -> (Vec<ValueId>, Vec<ValueId>) {
    let all: HashSet<_> = looped.blocks.iter().flat_map(|&block| &graph[block].params).collect();
    let (mut roots, mut others) = (Renaming::new(graph.values.len()), Vec::new());
    for &block in &looped.blocks {
        let Terminator::Jump(target, args) = &graph[block].end else { continue };
        for (&arg, &to) in args.iter().zip(&graph[*target].params).filter(|(_, to)| all.contains(to)) {
            if all.contains(&arg) { roots.unite(arg, to) } else { others.push((arg, to)) }
        }
    }
    let is_inside = |value: ValueId| roots.get(value) == roots.get(param);
    let params = looped.blocks.iter().flat_map(|&block| &graph[block].params).copied();
    let others = others.into_iter().filter(|&(_, to)| is_inside(to)).map(|(arg, _)| arg);
    (params.filter(|&param| is_inside(param)).collect(), others.collect())
}

fn survey(graph: &TypedGraph, solver: &mut Solver, looped: &Loop, param: ValueId) -> Option<Web> {
    let ((params, others), made) = (web_of(graph, looped, param), small_boxes(graph, looped));
    let ty = graph[param].ty;
    if params.iter().any(|&param| graph[param].ty != ty || graph[param].ownership != Ownership::Owned) {
        return None;
    }
    let mut fresh: Vec<_> = others.into_iter().filter(|other| made.contains_key(other)).collect();
    fresh.sort_unstable();
    fresh.dedup();
    let is_member = |value: &ValueId| params.contains(value) || fresh.contains(value);
    let (mut reads, mut read, mut written) = (HashMap::default(), Locations::NONE, Locations::NONE);
    for &id in &looped.blocks {
        for inst in &graph[id].insts {
            written |= inst.op.writes;
            if !inst.args.iter().any(is_member) || is(inst, Op::Release) {
                continue;
            }
            let (Kind::Get { slot, safe, .. }, Some(result)) = (inst.op.kind, inst.result) else {
                return None;
            };
            let how = (inst.op.kind, graph[result].ty);
            (!how.1.is_counted()).then_some(())?;
            if params.contains(&inst.args[0]) {
                let is_alike = *reads.entry(slot as usize).or_insert(how) == how;
                (is_alike && safe && inst.op.operands[0] == ty).then_some(())?;
                read |= inst.op.reads;
            }
        }
        let Terminator::Jump(target, args) = &graph[id].end else { continue };
        let mut passed = args.iter().zip(&graph[*target].params).filter(|(arg, _)| is_member(arg));
        passed.all(|(_, to)| params.contains(to)).then_some(())?;
    }
    let makes: Vec<_> = fresh.iter().map(|fresh| made[fresh]).collect();
    let (make, mut slots) = makes.first().map(|first| (first.kind, first.operands.clone()))?;
    for other in makes {
        (other.kind == make && other.operands.len() == slots.len()).then_some(())?;
        slots.iter_mut().zip(&other.operands).for_each(|(held, &ty)| *held = solver.types.union(*held, ty));
    }
    let is_sound = reads.keys().all(|&slot| slot < slots.len()) && !written.meets(read);
    (is_sound && !reads.is_empty()).then_some(Web { params, ty, fresh, make, slots, reads })
}

struct Rewriter<'a> {
    graph: &'a mut TypedGraph,
    solver: &'a mut Solver,
    web: &'a Web,
    /// For each parameter and fresh box: the box or null, and then the slots.
    parts: HashMap<ValueId, Values>,
}

impl Rewriter<'_> {
    fn rewrite(&mut self) {
        let or_null = |solver: &mut Solver, ty| solver.types.union(ty, Type::NULL);
        let mut types = vec![or_null(self.solver, self.web.ty)];
        for (slot, &held) in self.web.slots.iter().enumerate() {
            // A box that exists need not have its other slots read, and passes null for them.
            types.push(self.web.reads.get(&slot).map_or_else(|| or_null(self.solver, held), |read| read.1));
        }
        for &param in &self.web.params {
            let parts = types.iter().map(|&ty| self.graph.add_value(TypedValue::owned(ty))).collect();
            self.parts.insert(param, parts);
        }
        let mut renaming = Renaming::new(self.graph.values.len());
        let blocks: Vec<_> = self.graph.block_ids().collect();
        blocks.iter().for_each(|&block| self.block(block, &mut renaming));
        for block in blocks {
            let params = std::mem::take(&mut self.graph[block].params).into_iter();
            let parts =
                |param| self.parts.get(&param).cloned().unwrap_or_else(|| [param].into_iter().collect());
            self.graph[block].params = params.flat_map(parts).collect();
        }
        renaming.apply(self.graph);
    }

    fn block(&mut self, mut at: BlockId, renaming: &mut Renaming) {
        let mut end = std::mem::take(&mut self.graph[at].end);
        for inst in std::mem::take(&mut self.graph[at].insts) {
            match (inst.op.kind, inst.args.first().and_then(|arg| self.parts.get(arg)), inst.result) {
                (Kind::Get { slot, .. }, Some(parts), Some(result)) => {
                    renaming.replace(result, parts[1 + slot as usize])
                }
                (_, _, Some(made)) if self.web.fresh.contains(&made) => {
                    let null = self.emit(at, Kind::Mir(Op::Const(Constant::Null)), &[], Type::NULL);
                    self.parts.insert(made, [null].into_iter().chain(inst.args).collect());
                }
                (Kind::Mir(Op::Release), Some(parts), _) => self.release(at, parts[0]),
                _ => self.graph[at].insts.push(inst),
            }
        }
        if let Terminator::Jump(target, args) = &mut end {
            for (arg, to) in std::mem::take(args).into_iter().zip(self.graph[*target].params.clone()) {
                match self.parts.contains_key(&to) {
                    true => args.extend(self.apart(at, arg)),
                    false => args.push(self.whole(&mut at, arg)),
                }
            }
        }
        self.graph[at].end = end;
    }

    fn apart(&mut self, at: BlockId, value: ValueId) -> Values {
        if let Some(parts) = self.parts.get(&value) {
            return parts.clone();
        }
        let (web, mut parts) = (self.web, Values::from(&[value][..]));
        for slot in 0..web.slots.len() {
            parts.push(match web.reads.get(&slot) {
                Some(&(get, ty)) => self.emit(at, get, &[(value, web.ty)], ty),
                None => self.emit(at, Kind::Mir(Op::Const(Constant::Null)), &[], Type::NULL),
            });
        }
        parts
    }

    /// The value as a box, which is made now if need be. The code goes on in a new block.
    fn whole(&mut self, at: &mut BlockId, value: ValueId) -> ValueId {
        let Some(parts) = self.parts.get(&value).cloned() else { return value };
        let slots: Vec<_> = parts[1..].iter().copied().zip(self.web.slots.iter().copied()).collect();
        if self.web.fresh.contains(&value) {
            return self.emit(*at, self.web.make, &slots, self.web.ty);
        }
        let [missing, present, after] = [(); 3].map(|()| self.graph.add_block());
        let test = Kind::Is { ty: Type::NULL, mortal: false };
        let (held, answer) =
            ([(parts[0], self.graph[parts[0]].ty)], self.graph.add_value(TypedValue::ANSWER));
        self.graph[*at].insts.push(Typed::inst(self.solver, test, &held, Some(answer)));
        self.graph[*at].end = Terminator::Branch(answer, missing, present);
        self.release(missing, parts[0]);
        let made = self.emit(missing, self.web.make, &slots, self.web.ty);
        for (block, value) in [(missing, made), (present, parts[0])] {
            self.graph[block].end = Terminator::Jump(after, [value].into_iter().collect());
        }
        *at = after;
        self.graph.add_param(after, TypedValue::owned(self.web.ty))
    }

    fn emit(&mut self, at: BlockId, kind: Kind, args: &[(ValueId, Type)], ty: Type) -> ValueId {
        let result = self.graph.add_value(TypedValue::owned(ty));
        let inst = Typed::inst(self.solver, kind, args, Some(result));
        self.graph[at].insts.push(inst);
        result
    }

    fn release(&mut self, at: BlockId, value: ValueId) {
        let TypedValue { ty, ownership } = self.graph[value];
        if ownership == Ownership::Owned {
            let inst = Typed::inst(self.solver, Kind::Mir(Op::Release), &[(value, ty)], None);
            self.graph[at].insts.push(inst);
        }
    }
}
