//! Operations that raise whenever they are reached, and which of them are errors.
//!
//! An error needs two things: a run can come to the place with nothing to catch it and no flag in its way, and either
//! the code is wrong whatever it is given or no run can succeed. All else is a warning, since the program may run
//! correctly.

use std::cell::LazyCell;

use foldhash::HashSet;
use nyash_kernel::{ErrorKind, NyashRuntime, Storage, arities, arity_message};
use nyash_model::hir::{self, ExprKind};
use nyash_model::walk::walk_program;
use nyash_model::{Diagnostic, Program, Span, Symbol};

use super::insight::{Fault, Operand, Reach};
use super::stand_ins::StandIns;
use super::survey::Meaning;
use super::{Analysis, ROOT, Solution, flags};

/// A guess at a name looks at every member of every box, so none is made after this many findings.
pub const MAX_GUESSES: usize = 100;

pub struct Mistake {
    span: Span,
    kind: ErrorKind,
    message: String,
    member: Option<Symbol>,
    /// No other values would make it right, or no run of the program can succeed.
    is_plain: bool,
}

impl Mistake {
    pub fn of_fault(fault: &Fault, is_doomed: bool) -> Self {
        let Fault { span, kind, member, is_local, .. } = *fault;
        let is_plain = is_local || is_doomed || kind == ErrorKind::Argument && member.is_some();
        Self { span, kind, message: fault.message.clone(), member, is_plain }
    }
}

/// The mistakes that need no types: unknown functions and boxes, and wrong numbers of arguments to known ones. Each
/// leaves a stand-in.
pub fn take_unknown_names(
    program: &mut Program,
    runtime: &NyashRuntime,
    stand_ins: StandIns,
) -> Vec<Mistake> {
    let mut found = Vec::new();
    walk_program(program, |expr| {
        let is_stand_in = matches!(expr.kind, ExprKind::Extern(name, _) if [stand_ins.probe, stand_ins.value].contains(&name));
        // What has no place is the compiler's own code.
        if !is_stand_in
            && expr.span != Span::default()
            && let Some((kind, message)) = unknown_name(&expr.kind, runtime)
            && let ExprKind::Fail { operands: args, .. }
            | ExprKind::Extern(_, args)
            | ExprKind::New(_, args)
            | ExprKind::NewProvided(_, args) = &mut expr.kind
        {
            found.push(Mistake { span: expr.span, kind, message, member: None, is_plain: true });
            expr.kind = ExprKind::Extern(stand_ins.call, std::mem::take(args));
        }
    });
    found
}

fn unknown_name(expr: &ExprKind, runtime: &NyashRuntime) -> Option<(ErrorKind, String)> {
    let (program, registry) = (runtime.program(), runtime.registry());
    // A call that spreads may have any number of arguments.
    let count = |args: &[hir::Expr]| match args.last().map(|last| &last.kind) {
        Some(ExprKind::Spread(_)) => None,
        _ => Some(args.len()),
    };
    let construct = |name: &str, args: &[hir::Expr], accepts: &dyn Fn(usize) -> bool| {
        let given = count(args).filter(|&given| !accepts(given))?;
        Some((ErrorKind::Argument, arity_message(&format!("new {name}"), given, accepts)))
    };
    match expr {
        ExprKind::Fail { kind, message, .. } => {
            let is_a_mistake = !matches!(kind, hir::Fault::Value | hir::Fault::Match | hir::Fault::Depth);
            is_a_mistake.then(|| ((*kind).into(), program[*message].to_owned()))
        }
        ExprKind::Extern(name, args) => {
            let takes = |arity| registry.get_extern(&program[*name], arity).is_some();
            let is_known = count(args).map_or_else(|| arities().any(takes), takes);
            (!is_known).then(|| runtime.explain_missing_extern(&program[*name], args.len()))
        }
        ExprKind::New(id, args) => construct(&program[*id].name, args, &|arity| {
            let births = &program[*id].constructors;
            births.iter().any(|&birth| program[birth].takes.accepts(arity)) || arity == 0 && births.is_empty()
        }),
        ExprKind::NewProvided(name, args) => {
            let name = &program[*name];
            let Some(class) = registry.get_class(name).map(|class| &runtime.class(class).behaviour) else {
                return Some((ErrorKind::Name, runtime.explain_missing_box(name)));
            };
            let accepts = |arity| {
                class.constructor_signature(arity).is_some()
                    || arity == 0 && class.traits().storage == Storage::Stateless
            };
            construct(name, args, &accepts).filter(|_| arities().any(accepts))
        }
        _ => None,
    }
}

pub fn report(analysis: &Analysis, Solution { insight, mistakes }: &mut Solution) -> Vec<Diagnostic> {
    let (runtime, program, is_library) = (&analysis.runtime, analysis.program(), analysis.is_library(ROOT));
    let members: HashSet<&str> =
        runtime.all_member_names().into_iter().filter(|name| !hir::is_hidden(name)).collect();
    let is_optional = LazyCell::new(|| flags::optional_places(&analysis.survey));
    let (mut seen, mut found) = (HashSet::default(), Vec::new());
    for mistake in mistakes.iter().filter(|mistake| seen.insert(mistake.span)) {
        let Mistake { span, kind, member, is_plain, .. } = *mistake;
        let (message, hint) =
            mistake.message.split_once("; ").map_or((&*mistake.message, None), |(a, b)| (a, Some(b)));
        let is_misspelt = member.is_some_and(|name| !members.contains(&program[name]));
        // A box that another file derives from this one may have the member.
        let is_abstract =
            kind == ErrorKind::Name && hint.is_none() && analysis.survey.is_on_inheritable_me(span);
        let doubt = match insight.reach(span) {
            Reach::Unhandled if (is_plain || is_misspelt) && !is_optional(span) => None,
            Reach::Uncalled if is_library && !is_abstract => is_optional(span).then_some(" if it is reached"),
            Reach::Unhandled => Some(" if it is reached"),
            Reach::Handled => Some(", which may be caught"),
            Reach::Uncalled | Reach::Never => Some(", though this program never gets here"),
        };
        let new = if doubt.is_some() { Diagnostic::warning } else { Diagnostic::error };
        let label = format!("raises {}{}", kind.name(), doubt.unwrap_or_default());
        found.push(Diagnostic { hint: hint.map(String::from), ..new(span, message).with_label(label) });
    }

    // Where the receiver is not known, a method that nothing has is still suspect.
    let is_closed = !is_library && !analysis.has_plugins;
    for name in analysis.survey.names.iter().filter(|name| is_closed && name.is_call) {
        if let Meaning::Member { site, .. } = name.meaning
            && !members.contains(&*name.text)
            && !analysis.survey.keys.contains(&name.text)
            && !seen.contains(&site)
            && insight.type_at(&[site], Operand::First).is_some_and(|receiver| receiver.is_open)
        {
            let candidates = members.iter().copied().take_while(|_| found.len() < MAX_GUESSES);
            let hint = nyash_syntax::suggest(&name.text, candidates);
            let warning = Diagnostic::warning(name.span, format!("no box has a method `{}`", name.text));
            found.push(Diagnostic { hint: hint.map(|near| format!("did you mean `{near}`?")), ..warning });
        }
    }
    found.extend(unknown_parents(analysis));
    found
}

/// The run raises only when it needs the parent.
fn unknown_parents(analysis: &Analysis) -> impl Iterator<Item = Diagnostic> {
    let (runtime, program) = (&analysis.runtime, analysis.program());
    let parents =
        program.boxes.iter().flat_map(|child| &child.library_parents).map(|parent| &program[parent.name]);
    let unknown: HashSet<_> = parents.filter(|name| runtime.registry().get_class(name).is_none()).collect();
    let places = analysis.survey.parents.iter().filter(move |&&span| unknown.contains(analysis.text(span)));
    places.map(|&span| Diagnostic::warning(span, runtime.explain_missing_box(analysis.text(span))))
}
