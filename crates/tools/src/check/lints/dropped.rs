//! Values that are made and then lost: the last one of a function, an iterator, and what goes into a misspelt field.

use foldhash::{HashMap, HashSet};
use nyash_kernel::ClassId;
use nyash_model::{Declared, FunctionId, TypeId};
use nyash_syntax::ast::*;
use nyash_syntax::{Diagnostic, Span, suggest};

use super::Linter;
use crate::check::insight::Operand;
use crate::check::nodes::{Node, Routine, is_scalar};
use crate::check::survey::{Meaning, Name, Receiver};
use crate::check::{generators, is_written};

/// Each field that is not read is compared with the others, so only with this many.
const MAX_FIELDS: usize = 200;

impl Linter<'_> {
    /// `function double(x) { x * 2 }`, unless it is called, and only ever for its effect.
    pub(super) fn dropped_results(&mut self, nodes: &[Node]) {
        let dropped: HashSet<_> = dropped_calls(nodes).filter_map(|call| call.name).collect();
        let mut is_used = HashMap::<&str, bool>::default();
        for name in self.analysis.survey.names.iter().filter(|name| name.header.is_none()) {
            *is_used.entry(&name.text).or_default() |= !dropped.contains(&name.span);
        }
        for Routine { name, signature, body, is_lambda, .. } in
            nodes.iter().filter_map(|node| node.as_routine())
        {
            if let (Some(name), Some(last), false) = (name, last_value(body), is_lambda || signature.yields)
                && is_only_a_value(last)
                && is_used.get(&*name.name) != Some(&false)
            {
                let message = format!("`{}` drops this value, and returns null", name.name);
                let hint = "put `return` before it; only a lambda gives its last value";
                self.found.push(Diagnostic::warning(last.span, message).with_hint(hint));
            }
        }
    }

    /// A call that only makes an iterator. One that takes an iterator from somewhere may be meant to end it.
    pub(super) fn dropped_iterators(&mut self, nodes: &[Node]) {
        let (runtime, program) = (&self.analysis.runtime, self.analysis.program());
        let Some(pull) = program.iterators.map(|known| &program[known.pull]) else { return };
        let generators = generators(program);
        let is_lazy =
            |&id: &FunctionId| !is_written(&program[id]) || generators.contains_key(&program[id].span);
        let is_iterator = |&class: &ClassId| {
            runtime.declaration_of(class).is_some_and(|id| program[id].methods.get(pull, 0).is_some())
        };
        for call in dropped_calls(nodes).filter(|call| !self.analysis.survey.tried.holds(call.whole)) {
            let only_makes_one = call.sites.iter().any(|&site| {
                let callees = self.insight.callees_at(site);
                !callees.is_empty()
                    && callees.iter().all(is_lazy)
                    && (self.insight.type_at(&[site], Operand::Value))
                        .is_some_and(|made| !made.is_open && made.classes.iter().all(is_iterator))
            });
            if only_makes_one {
                let hint = "walk it with `for`, `forEach` or `toArray()`; in a generator, `yield ...` passes on its items";
                let warning = Diagnostic::warning(call.whole, "this iterator is dropped before it has run");
                self.found.push(warning.with_hint(hint));
            }
        }
    }

    /// `me.hpp = me.hp - 1` gives the box one more field.
    pub(super) fn misspelt_fields(&mut self) {
        let (survey, program) = (&self.analysis.survey, self.analysis.program());
        let members = || survey.names.iter().filter(|name| matches!(name.meaning, Meaning::Member { .. }));
        let read: HashSet<_> = members().filter(|name| !name.is_write).map(|name| &*name.text).collect();
        let declared: HashSet<(TypeId, &str)> = members()
            .filter(|name| name.header.is_some())
            .filter_map(|name| Some((owner(name)?, &*name.text)))
            .collect();
        for name in members().filter(|name| name.header.is_none() && !read.contains(&*name.text)) {
            let Meaning::Member { receiver: Receiver::Me(owner), .. } = name.meaning else { continue };
            let Declared::Box(id) = program[owner].what else { continue };
            let is_declared =
                |field| program[id].conforms_to.iter().any(|&owner| declared.contains(&(owner, field)));
            if is_declared(&name.text) {
                continue;
            }
            // A constructor is where fields of like names are introduced side by side.
            let in_birth = survey.function_at(name.span) == Some(&program[id].name);
            let fields = program[id].fields.iter().take(MAX_FIELDS).map(|field| &program[field.name]);
            let known = fields.filter(|&field| {
                let is_numbered_alike =
                    field.trim_end_matches(char::is_numeric) == name.text.trim_end_matches(char::is_numeric);
                !is_numbered_alike && (is_declared(field) || !in_birth && read.contains(field))
            });
            if let Some(near) = suggest(&name.text, known) {
                let message = format!("this makes a new field `{}`, which nothing reads", name.text);
                self.found.push(
                    Diagnostic::warning(name.span, message).with_hint(format!("did you mean `{near}`?")),
                );
            }
        }
    }
}

fn owner(member: &Name) -> Option<TypeId> {
    if let Meaning::Member { receiver, .. } = &member.meaning { receiver.owner() } else { None }
}

struct DroppedCall {
    whole: Span,
    name: Option<Span>,
    /// Inference knows a call by its name and its arguments, or if it calls a value, by its arguments alone.
    sites: [Span; 2],
}

fn dropped_calls<'n>(nodes: &'n [Node]) -> impl Iterator<Item = DroppedCall> + 'n {
    nodes.iter().filter_map(|node| {
        let Node::Dropped(Expr { kind: ExprKind::Chain { base, links }, span }) = node else { return None };
        let last = links.last()?;
        let name = match &last.kind {
            LinkKind::Method { name, .. } => Some(name.span),
            LinkKind::Call(_) => (links.len() == 1).then_some(base.span),
            _ => return None,
        };
        Some(DroppedCall { whole: *span, name, sites: [name.unwrap_or(last.span).to(last.span), last.span] })
    })
}

fn last_value(block: &Block) -> Option<&Expr> {
    if let StmtKind::Expr(last) = &block.statements.last()?.kind { Some(last) } else { None }
}

/// Whether there is no reason to write it but for its value.
fn is_only_a_value(expr: &Expr) -> bool {
    let ends_so = |block: &Block| last_value(block).is_some_and(is_only_a_value);
    match &expr.kind {
        ExprKind::Null | ExprKind::Unary { op: UnaryOp::Await, .. } => false,
        ExprKind::Name(_) | ExprKind::Me | ExprKind::Unary { .. } | ExprKind::Lambda(_) => true,
        ExprKind::Array(_)
        | ExprKind::Tuple(_)
        | ExprKind::Map(_)
        | ExprKind::Range(_)
        | ExprKind::Variant(_) => true,
        ExprKind::Paren(inner) => is_only_a_value(inner),
        ExprKind::Binary { rest, .. } => rest.last().is_some_and(|last| {
            !matches!(last.op, BinaryOp::And | BinaryOp::Or | BinaryOp::Coalesce)
                || is_only_a_value(&last.operand)
        }),
        ExprKind::Chain { links, .. } => {
            matches!(links.last().map(|last| &last.kind), Some(LinkKind::Field { .. } | LinkKind::Index(_)))
        }
        ExprKind::Conditional { branches, otherwise } => {
            is_only_a_value(otherwise) && branches.iter().all(|(_, value)| is_only_a_value(value))
        }
        ExprKind::If(tree) => {
            tree.otherwise.as_ref().is_some_and(ends_so)
                && tree.branches.iter().all(|(_, body)| ends_so(body))
        }
        ExprKind::Match(tree) => {
            !tree.arms.is_empty() && tree.arms.iter().all(|arm| is_only_a_value(&arm.body))
        }
        ExprKind::Block(block) => ends_so(block),
        _ => is_scalar(expr),
    }
}
