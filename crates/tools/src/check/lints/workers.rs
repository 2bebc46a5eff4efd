//! A worker has globals of its own, so a function that runs there never sees what the program has assigned.

use foldhash::{HashMap, HashSet};
use nyash_kernel::Of;
use nyash_model::hir::{Constant, Expr, ExprKind, LinkKind, Target, Variable};
use nyash_model::walk::walk_block;
use nyash_model::{BoxId, FunctionId, GlobalId, Program, Symbol};
use nyash_syntax::{Diagnostic, Span};

use crate::check::Analysis;

/// What the text of one function has.
#[derive(Default)]
struct Mentions {
    functions: Vec<FunctionId>,
    boxes: Vec<BoxId>,
    members: Vec<Symbol>,
    reads: Vec<(GlobalId, Span)>,
    /// Not those of initialisers.
    assignments: Vec<(GlobalId, Span)>,
    /// The functions that it hands to workers, and where.
    jobs: Vec<(FunctionId, Span)>,
}

/// Unless the worker's own code assigns the global too, as it does a cache.
pub fn stale_globals(analysis: &Analysis) -> Vec<Diagnostic> {
    let program = analysis.program();
    if !program.has_workers {
        return Vec::new();
    }
    let all: Vec<_> =
        program.functions.iter().map(|function| mentions(analysis, function.body.clone())).collect();
    let assigned: HashMap<_, _> = all.iter().flat_map(|each| &each.assignments).copied().rev().collect();
    let (mut found, mut seen) = (Vec::new(), HashSet::default());
    for &(job, place) in all.iter().flat_map(|each| &each.jobs).filter(|job| seen.insert(job.0)) {
        let reached = reached_from(program, &all, job);
        let mut settled: HashSet<_> =
            reached.iter().flat_map(|each| &each.assignments).map(|own| own.0).collect();
        for &(global, read) in reached.iter().flat_map(|each| &each.reads) {
            if let Some(&assignment) = assigned.get(&global).filter(|_| settled.insert(global)) {
                let (job, global) = (&program[job].name, &program[program[global].name]);
                let message = format!("in a worker, `{job}` sees only the initial value of `{global}`");
                let warning = Diagnostic::warning(place, message)
                    .with_secondary(read, "it is read here")
                    .with_secondary(assignment, "a worker never sees this");
                found.push(warning.with_hint("pass the value as an argument"));
            }
        }
    }
    found
}

fn mentions(analysis: &Analysis, mut body: nyash_model::hir::Body) -> Mentions {
    let mut found = Mentions::default();
    walk_block(&mut body, &mut |expr, _| match &expr.kind {
        ExprKind::Call(id, _) | ExprKind::Lambda(id) | ExprKind::Constant(Constant::Function(id)) => {
            found.functions.push(*id)
        }
        ExprKind::New(id, _) | ExprKind::Constant(Constant::StaticBox(id)) => found.boxes.push(*id),
        ExprKind::Variable(Variable::Global(id)) => found.reads.push((*id, expr.span)),
        ExprKind::Assign(target, _) | ExprKind::Update(target, ..) if expr.span != Span::default() => {
            if let Target::Variable(Variable::Global(id)) = **target {
                found.assignments.push((id, expr.span));
            }
        }
        ExprKind::Chain(_, links) => found.members.extend(links.iter().filter_map(|link| match link.kind {
            LinkKind::Field(name) | LinkKind::Method(name, _) => Some(name),
            _ => None,
        })),
        ExprKind::Extern(name, args) => found.jobs.extend(job(analysis, *name, args)),
        _ => {}
    });
    found
}

fn job(analysis: &Analysis, name: Symbol, args: &[Expr]) -> Option<(FunctionId, Span)> {
    let signature =
        analysis.runtime.registry().get_extern(&analysis.program()[name], args.len())?.signature?;
    let (Of::Arg(position), _) = signature.calls.filter(|_| signature.calls_in_worker)? else { return None };
    let given = args.get(usize::from(position))?;
    if let ExprKind::Constant(Constant::Function(id)) = given.kind { Some((id, given.span)) } else { None }
}

/// A method counts once its box and its name have both come up.
fn reached_from<'a>(program: &Program, all: &'a [Mentions], first: FunctionId) -> Vec<&'a Mentions> {
    let (mut reached, mut known, mut pending) = (Vec::new(), HashSet::default(), vec![first]);
    let (mut boxes, mut members) = (Vec::<BoxId>::new(), HashSet::<Symbol>::default());
    while !pending.is_empty() {
        while let Some(id) = pending.pop() {
            let Some(mentions) = known.insert(id).then(|| &all[id.0 as usize]) else { continue };
            pending.extend(&mentions.functions);
            boxes.extend(&mentions.boxes);
            members.extend(&mentions.members);
            reached.push(mentions);
        }
        boxes.sort_unstable();
        boxes.dedup();
        for declared in boxes.iter().map(|&id| &program[id]) {
            let named = declared.methods.iter().chain(&declared.properties);
            let named = named.filter(|member| members.contains(&member.name)).map(|member| member.function);
            pending
                .extend(named.chain(declared.constructors.iter().copied()).filter(|id| !known.contains(id)));
        }
    }
    reached
}
