//! The boxes whose `fini` had to wait for the collector, by the cycles that kept them.
//!
//! A *cycle* is a set of garbage in which each box leads to every other. Its *links* are the fields and captures through which they
//! do, and cycles with the same links count as alike, whatever their size. A box that lies on no cycle counts with the nearest one that
//! holds it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use nyash_kernel::{ClassId, ClassKind, Garbage, NyashRuntime, Session};
use nyash_model::hir::FunctionKind;
use nyash_model::{BoxId, FunctionId, Span, VariantId};

use crate::{counted, lock, plain};

/// Clones share one report.
#[derive(Clone, Default)]
pub struct Cycles(Arc<Mutex<BTreeMap<Links, Tally>>>);

type Links = BTreeSet<Link>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Link {
    Field(BoxId, u32),
    Part(VariantId, u32),
    Closure(FunctionId),
    /// Something that has no name in the source, such as an array's element.
    Inside(ClassId),
}

#[derive(Default)]
struct Tally {
    cycles: u64,
    boxes: BTreeMap<ClassId, u64>,
}

impl Cycles {
    pub fn follow(&self, session: &Session) {
        let this = self.clone();
        session.watch_garbage(move |session, garbage| this.add(session.runtime(), garbage));
    }

    fn add(&self, runtime: &NyashRuntime, garbage: &[Garbage]) {
        let (members, component_of) = components(garbage);
        let components = || members.chunk_by(|&a, &b| component_of[a] == component_of[b]);
        // By component: the links of the cycle that keeps it, and that cycle.
        let mut keepers: Vec<Option<(Rc<Links>, usize)>> = vec![None; components().count()];
        let mut is_counted = vec![false; keepers.len()];
        let mut tallies = lock(&self.0);
        for component in components().rev() {
            let number = component_of[component[0]];
            let references =
                || component.iter().flat_map(|&from| garbage[from].holds.iter().map(move |&to| (from, to)));
            let inner = references().filter(|&(_, (_, to))| component_of[to] == number);
            let mut links: Links =
                inner.map(|(from, (slot, _))| link(runtime, &garbage[from], slot)).collect();
            if links.iter().any(|link| !matches!(link, Link::Inside(_))) {
                links.retain(|link| !matches!(link, Link::Inside(_)));
            }
            let own = (!links.is_empty()).then(|| (Rc::new(links), number));
            let Some(keeper) = own.or(keepers[number].take()) else { continue };
            for (_, (_, to)) in references() {
                // Of two that hold it, the choice must not depend on the order in the heap.
                let other = &mut keepers[component_of[to]];
                if component_of[to] != number && other.as_ref().is_none_or(|other| keeper.0 < other.0) {
                    *other = Some(keeper.clone());
                }
            }
            for waiting in
                component.iter().map(|&member| &garbage[member]).filter(|member| member.awaits_fini)
            {
                let tally = tallies.entry((*keeper.0).clone()).or_default();
                tally.cycles += u64::from(!std::mem::replace(&mut is_counted[keeper.1], true));
                *tally.boxes.entry(waiting.class).or_default() += 1;
            }
        }
    }

    pub fn report(&self, runtime: &NyashRuntime) -> String {
        let tallies = lock(&self.0);
        let boxes = |tally: &Tally| tally.boxes.values().sum::<u64>();
        let mut groups: Vec<_> = tallies.iter().collect();
        groups.sort_by_key(|(_, tally)| Reverse(boxes(tally)));
        let waited = match tallies.values().map(boxes).sum() {
            0 => "no box".into(),
            count => counted(count, "box", "boxes"),
        };
        let mut out = format!("cycles: {waited} with a `fini` waited for the collector\n");
        for (links, tally) in groups {
            let kept =
                tally.boxes.iter().map(|(&class, count)| format!("{count} {}", runtime.class(class).name));
            let links = links.iter().map(|&link| describe(runtime, link));
            let [kept, links] = [kept.collect::<Vec<_>>(), links.collect()].map(|parts| parts.join(", "));
            _ = writeln!(
                out,
                "  {kept}: kept by {} through {links}",
                counted(tally.cycles, "cycle", "cycles")
            );
        }
        out
    }
}

fn link(runtime: &NyashRuntime, holder: &Garbage, slot: u32) -> Link {
    let program = runtime.program();
    match (holder.function, runtime.declared_box(holder.class), &runtime.class(holder.class).kind) {
        (Some(function), ..) => Link::Closure(function),
        (_, Some(id), _) if !program[id].is_builtin => Link::Field(id, slot),
        (.., &ClassKind::Variant(id)) if !program[id].is_tuple => Link::Part(id, slot),
        _ => Link::Inside(holder.class),
    }
}

fn describe(runtime: &NyashRuntime, link: Link) -> String {
    let program = runtime.program();
    let at = |name: String, span: Span| {
        format!("{name} ({}:{})", plain(program.sources.name(span.file)), program.sources.location(span).line)
    };
    match link {
        Link::Field(id, slot) => {
            let field =
                program[id].fields.iter().nth(slot as usize).expect("a box has a slot for each field");
            let owner = &program[id];
            // The compiler's own fields hold a library parent, or the value of a `once` member, whose name comes with its box's.
            match program[field.name].split_once('#') {
                None => at(format!("{}.{}", owner.name, &program[field.name]), field.span),
                Some((parent, "parent")) => at(format!("the {parent} inside {}", owner.name), owner.span),
                Some((member, _)) => at(member.into(), owner.span),
            }
        }
        Link::Part(id, slot) => {
            let variant = &program[id];
            let part = variant.part_names.get(slot as usize).map(|&name| format!(".{}", &program[name]));
            let (owner, name) = (&program[variant.enum_name], &program[variant.name]);
            at(format!("{owner}::{name}{}", part.unwrap_or_default()), variant.span)
        }
        Link::Closure(id) => {
            let what = if program[id].kind == FunctionKind::Method { "the receiver" } else { "a capture" };
            at(format!("{what} of {}", program[id].name), program[id].span)
        }
        Link::Inside(class) => format!("the contents of {}", runtime.class(class).name),
    }
}

/// The strongly connected components, by Tarjan's method without recursion. Gives the boxes, with those of a component together and
/// after all that it holds, and the number of each box's component.
fn components(garbage: &[Garbage]) -> (Vec<usize>, Vec<usize>) {
    const NONE: usize = usize::MAX;
    let (mut members, mut component_of, mut count) = (Vec::new(), vec![NONE; garbage.len()], 0);
    // The boxes that have been met and have no component yet, and the lowest position among them that each box leads to.
    let (mut open, mut lowest) = (Vec::new(), vec![NONE; garbage.len()]);
    // Each box on the way here, its position in `open`, and how many of its references have been followed.
    let mut path: Vec<(usize, usize, usize)> = Vec::new();
    for root in 0..garbage.len() {
        let mut next = Some(root).filter(|&root| lowest[root] == NONE);
        loop {
            if let Some(new) = next.take() {
                lowest[new] = open.len();
                path.push((new, open.len(), 0));
                open.push(new);
            }
            let Some((from, position, followed)) = path.last_mut() else { break };
            match garbage[*from].holds.get(*followed) {
                Some(&(_, to)) if lowest[to] == NONE => next = Some(to),
                Some(&(_, to)) => {
                    if component_of[to] == NONE {
                        lowest[*from] = lowest[*from].min(lowest[to]);
                    }
                    *followed += 1;
                }
                None => {
                    if lowest[*from] == *position {
                        open[*position..].iter().for_each(|&member| component_of[member] = count);
                        members.extend(open.drain(*position..));
                        count += 1;
                    }
                    path.pop();
                }
            }
        }
    }
    (members, component_of)
}
