//! Code that a flag may keep from ever running.
//!
//! Inference follows types and not values, so it enters both sides of `if me.verbose`, though the program may never
//! set that. A *flag* is a condition that only reads and compares what is stored. A condition that computes, such as
//! `args.length() > 1`, is taken to go both ways for some input.

use foldhash::{HashMap, HashSet};
use nyash_model::Span;
use nyash_syntax::ast::{BinaryOp, Expr, ExprKind, LinkKind, Operation};

use super::survey::{Meaning, Survey};

pub fn is_flag(condition: &Expr) -> bool {
    use BinaryOp::{Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual};
    match &condition.kind {
        ExprKind::Paren(inner) | ExprKind::Unary { operand: inner, .. } => is_flag(inner),
        ExprKind::Binary { first, rest } => {
            let mut operands = [&**first].into_iter().chain(rest.iter().map(|step| &step.operand));
            match rest.first().map(|step| step.op) {
                _ if is_logical(rest) => operands.any(is_flag),
                Some(Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual) => operands.all(is_flag),
                _ => false,
            }
        }
        ExprKind::Tuple(parts) => parts.iter().any(is_flag),
        ExprKind::Chain { base, links } => {
            is_flag(base) && links.iter().all(|link| matches!(link.kind, LinkKind::Field { .. }))
        }
        ExprKind::Name(_) | ExprKind::Me | ExprKind::Variant(_) | ExprKind::String(_) => true,
        ExprKind::Null | ExprKind::Bool(_) | ExprKind::Integer(_) | ExprKind::Float(_) => true,
        _ => false,
    }
}

/// Whether these are the steps of an `and` or an `or`.
pub fn is_logical(steps: &[Operation]) -> bool {
    steps.first().is_some_and(|step| matches!(step.op, BinaryOp::And | BinaryOp::Or))
}

/// Tells the places in optional code, and in functions that only such code leads to. Calls are followed by name.
pub fn optional_places(survey: &Survey) -> impl Fn(Span) -> bool {
    let (mut named, mut leads_to) = (HashSet::default(), HashMap::<_, Vec<&str>>::default());
    for name in &survey.names {
        let (user, text) = (survey.function_at(name.span), &*name.text);
        if name.header.is_none() && !matches!(name.meaning, Meaning::Local(_)) && user != Some(text) {
            named.insert(text);
            leads_to.entry(user).or_default().extend((!survey.optional.holds(name.span)).then_some(text));
        }
    }
    // What the program never names, such as `main` or `fini`, is called by the language.
    let mut pending: Vec<_> =
        leads_to.keys().copied().filter(|user| user.is_none_or(|user| !named.contains(user))).collect();
    let mut optional = named;
    while let Some(user) = pending.pop() {
        pending.extend(
            leads_to
                .get(&user)
                .into_iter()
                .flatten()
                .filter(|&name| optional.remove(name))
                .copied()
                .map(Some),
        );
    }
    move |place| {
        survey.optional.holds(place) || survey.function_at(place).is_some_and(|name| optional.contains(name))
    }
}
