//! Warnings about code that runs, but hardly as it was meant. Each is given only where the code is almost surely a mistake.
//!
//! The plainest are here, and the others in a module for each family.

mod annotations;
mod dropped;
mod habits;
mod pairs;
mod type_names;
mod workers;

use std::ops::Range;

use foldhash::HashSet;
use nyash_syntax::ast::{BinaryOp, Block, Expr, ExprKind, Item, Member, Operation, Stmt, StmtKind, Type};
use nyash_syntax::lexer::{Token, token_at};
use nyash_syntax::{Diagnostic, Span};

use super::insight::Insight;
use super::nodes::Node;
use super::survey::Meaning;
use super::{Analysis, ROOT};

struct Linter<'a> {
    analysis: &'a Analysis,
    insight: &'a mut Insight,
    /// Code that the checker does not see has a part in the run: a plugin's, or that of a program which uses this library.
    is_partial: bool,
    /// The locals that are assigned, by their declarations.
    assigned: HashSet<Span>,
    /// As in [`Node::Generics`].
    generics: Vec<(&'a Type, Span)>,
    found: Vec<Diagnostic>,
}

pub fn all(analysis: &Analysis, insight: &mut Insight) -> Vec<Diagnostic> {
    let nodes: Vec<_> = analysis.program().sources.files().flat_map(|file| analysis.nodes(file)).collect();
    let assigned = analysis.survey.names.iter().filter_map(|name| match name.meaning {
        Meaning::Local(declaration) if name.is_write && name.header.is_none() => Some(declaration),
        _ => None,
    });
    let generics = nodes.iter().filter_map(|node| match *node {
        Node::Generics(list, scope) => Some((list, scope)),
        _ => None,
    });
    let mut linter = Linter {
        analysis,
        insight,
        is_partial: analysis.has_plugins || analysis.is_library(ROOT),
        assigned: assigned.collect(),
        generics: generics.collect(),
        found: analysis.survey.lints.clone(),
    };
    for &node in &nodes {
        linter.habits(node);
        linter.unknown_types(node);
    }
    linter.dropped_results(&nodes);
    linter.dropped_iterators(&nodes);
    linter.misspelt_fields();
    linter.loops_over_pairs(&nodes);
    linter.broken_annotations(&nodes);
    linter.found.extend(workers::stale_globals(analysis));
    linter.found.into_iter().chain(unused_locals(analysis)).chain(stray_words(analysis)).collect()
}

impl<'a> Linter<'a> {
    fn meaning(&self, name: Span) -> Option<&'a Meaning> {
        self.analysis.survey.name_at(name.file, name.end).map(|name| &name.meaning)
    }
}

/// Those that start in a part of a text.
fn tokens(text: &str, part: Range<u32>) -> impl Iterator<Item = Token> {
    let all = std::iter::successors(Some(token_at(text, part.start)), |last| Some(token_at(text, last.end)));
    all.take_while(move |token| token.start < part.end)
}

fn unused_locals(analysis: &Analysis) -> impl Iterator<Item = Diagnostic> {
    let reads =
        analysis.survey.names.iter().filter(|name| !name.is_write).filter_map(|name| match name.meaning {
            Meaning::Local(declaration) => Some(declaration),
            _ => None,
        });
    let read: HashSet<_> = reads.collect();
    let unused =
        analysis.survey.locals.iter().filter(move |local| local.wants_use && !read.contains(&local.span));
    unused.map(|local| {
        let name = analysis.text(local.span);
        let hint = match local.is_part {
            true => "`_` ignores a part, and a key can be left out".into(),
            false => format!("if it is there only to hold its value, name it `_{name}`"),
        };
        Diagnostic::warning(local.span, format!("`{name}` is never used")).with_hint(hint)
    })
}

fn stray_words(analysis: &Analysis) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for item in analysis.program().sources.files().flat_map(|file| &analysis.survey.tree(file).items) {
        let Item::Box(tree) = item else { continue };
        for (index, member) in tree.members.iter().enumerate() {
            let Member::Method(method) = member else { continue };
            let mut warn = |word: Span, effect: &str| {
                let message = format!("`{}` before a method {effect}", analysis.text(word));
                let hint = "a method needs no keyword: `name(a, b) { ... }`";
                found.push(Diagnostic::warning(word, message).with_hint(hint));
            };
            if let Some(Member::Field(field)) = tree.members[..index].last()
                && field.span == field.name.span
                && analysis.text(Span { start: field.span.end, end: method.span.start, ..field.span }) == " "
            {
                warn(field.span, "declares a field");
            }
            if let Some(word) = method.stray_word {
                warn(word, "means nothing");
            }
        }
    }
    found
}

pub fn unreachable_code(statements: &[&Stmt]) -> Option<Diagnostic> {
    let (last, others) = statements.split_last()?;
    let position = others.iter().position(|statement| leaves(statement))?;
    let warning =
        Diagnostic::warning(statements[position + 1].span.to(last.span), "this code is never reached");
    Some(warning.with_secondary(statements[position].span, "nothing goes on after this"))
}

fn leaves(statement: &Stmt) -> bool {
    let block_leaves = |block: &Block| block.statements.last().is_some_and(leaves);
    match &statement.kind {
        StmtKind::Return(_) | StmtKind::Throw(_) | StmtKind::Break | StmtKind::Continue => true,
        StmtKind::Expr(Expr { kind: ExprKind::Block(block), .. }) => block_leaves(block),
        StmtKind::Expr(Expr { kind: ExprKind::If(tree), .. }) => {
            tree.otherwise.as_ref().is_some_and(block_leaves)
                && tree.branches.iter().all(|branch| block_leaves(&branch.1))
        }
        _ => false,
    }
}

/// A shift binds tighter than `+` and `-` here, and looser in C and its heirs.
pub fn shift_in_sum(first: &Expr, rest: &[Operation]) -> Option<Diagnostic> {
    let sum = rest.first().filter(|step| matches!(step.op, BinaryOp::Add | BinaryOp::Subtract))?;
    let operands = [(first, sum)].into_iter().chain(rest.iter().map(|step| (&step.operand, step)));
    operands.into_iter().find_map(|(operand, beside)| {
        let ExprKind::Binary { rest, .. } = &operand.kind else { return None };
        let shift =
            rest.first().filter(|step| matches!(step.op, BinaryOp::ShiftLeft | BinaryOp::ShiftRight))?;
        let (shift, sum) = (shift.op.symbol(), beside.op.symbol());
        let warning =
            Diagnostic::warning(operand.span, format!("`{shift}` is mixed with `{sum}` without parentheses"));
        Some(
            warning
                .with_label(format!("this is done before the `{sum}`, unlike in C"))
                .with_hint("add parentheses"),
        )
    })
}
