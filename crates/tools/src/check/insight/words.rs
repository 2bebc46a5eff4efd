//! Types in the words of an annotation, such as `IteratorBox<TupleBox<IntegerBox, StringBox>>`.

use nyash_infer::{BodyId, ITEMS, Solver, Target, Type};
use nyash_kernel::{ClassId, ClassKind, Selector, Tag, TagSet};
use nyash_model::hir::is_hidden;

use super::Inferred;

/// How many types deep it is said what a value holds.
const DEPTH: u8 = 2;
/// A longer tuple is shown without its parts.
const MAX_PARTS: u32 = 6;

pub fn inferred(solver: &mut Solver, ty: Type) -> Inferred {
    let ty = visible(solver, ty);
    let classes = solver.types.cases(ty).iter().map(|case| case.class).collect();
    Inferred { classes, is_open: ty.is_foreign(), text: words(solver, ty, DEPTH) }
}

/// Without the markers for an absent argument and for the end of an iterator, which no program sees.
pub fn visible(solver: &mut Solver, ty: Type) -> Type {
    let runtime = solver.runtime().clone();
    solver.types.filter(ty, TagSet::ALL, |shape, _| !is_hidden(&runtime.class(shape.class()).name))
}

/// Says what arrays, tuples and iterators hold, down to `depth`.
pub fn words(solver: &mut Solver, ty: Type, depth: u8) -> String {
    let (ty, runtime) = (visible(solver, ty), solver.runtime().clone());
    if ty.is_foreign() || ty.is_never() {
        return if ty.is_never() { "nothing" } else { "any" }.into();
    }
    // Iterators have many classes of one name.
    let mut kinds = Vec::<(&str, Vec<Type>)>::new();
    for case in solver.types.cases(ty.without(Tag::Null)) {
        let name = &*runtime.class(case.class).name;
        let held = if depth > 0 { contents(solver, case.class, case.ty) } else { Vec::new() };
        match kinds.iter_mut().find(|kind| kind.0 == name && kind.1.len() == held.len()) {
            Some((_, known)) => {
                known.iter_mut().zip(held).for_each(|(known, ty)| *known = solver.types.union(*known, ty))
            }
            None => kinds.push((name, held)),
        }
    }
    let names = kinds.into_iter().map(|(name, held)| {
        if held.iter().any(|ty| ty.is_never()) || held.iter().all(|ty| ty.is_foreign()) {
            return name.to_owned();
        }
        let held: Vec<_> = held.into_iter().map(|ty| words(solver, ty, depth - 1)).collect();
        format!("{name}<{}>", held.join(", "))
    });
    names.chain(ty.has(Tag::Null).then(|| "null".into())).collect::<Vec<_>>().join(" | ")
}

/// The items of an array or an iterator, or each part of a tuple.
fn contents(solver: &mut Solver, class: ClassId, ty: Type) -> Vec<Type> {
    let runtime = solver.runtime().clone();
    let program = runtime.program();
    let pull = program.iterators.map(|known| Selector { name: known.pull, from: None });
    match runtime.class(class).kind {
        _ if class == ClassId::LIST => vec![solver.read(ty, ITEMS)],
        ClassKind::Variant(id) if program[id].is_tuple && program[id].parts <= MAX_PARTS => {
            (0..program[id].parts).map(|part| solver.read(ty, part)).collect()
        }
        _ if let Some(Target::Declared(function)) = pull.map(|pull| solver.target(class, pull, 0)) => {
            let instance = solver.solve(BodyId { function, looped: None }, &[ty]);
            vec![visible(solver, solver.instance(instance).result)]
        }
        _ => Vec::new(),
    }
}
