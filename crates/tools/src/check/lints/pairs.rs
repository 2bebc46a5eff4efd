//! `for a, b in pairs`, which gives each position and each whole pair.
//!
//! That is also how one numbers pairs. So it passes if the second variable is used as a pair, or the first is named like a position.

use foldhash::HashSet;
use nyash_syntax::ast::*;
use nyash_syntax::{Diagnostic, Span};

use super::Linter;
use crate::check::nodes::Node;
use crate::check::survey::Meaning;

const POSITIONS: [&str; 11] =
    ["_", "at", "i", "idx", "index", "j", "n", "number", "place", "position", "rank"];

impl Linter<'_> {
    pub(super) fn loops_over_pairs(&mut self, nodes: &[Node]) {
        let wholes =
            nodes.iter().flat_map(|&node| taken_apart(node)).filter_map(|whole| match self.meaning(whole) {
                Some(&Meaning::Local(declaration)) => Some(declaration),
                _ => None,
            });
        let wholes: HashSet<_> = wholes.collect();
        for node in nodes {
            let Node::Statement(Stmt { kind: StmtKind::For(tree), .. }) = node else { continue };
            let (Some(Binder::Name(first)), Binder::Name(second)) = (&tree.key, &tree.variable) else {
                continue;
            };
            let mut source = &tree.source;
            while let ExprKind::Paren(inner) = &source.kind {
                source = inner;
            }
            let is_position = POSITIONS.contains(&&*first.name);
            let has_pairs = self.insight.walks_pairs(source.span);
            let is_suspect = match self.library_method_ending(source) {
                // Its pairs have positions of their own.
                Some("enumerate") => has_pairs,
                Some("entries") => !is_position,
                _ => has_pairs && !is_position,
            };
            if is_suspect && !wholes.contains(&second.span) {
                let (names, first, second) = (first.span.to(second.span), &first.name, &second.name);
                let message = format!("`{first}` is a position here, and `{second}` a whole pair");
                let hint = format!("to take each pair apart, write `for ({first}, {second}) in`");
                self.found.push(Diagnostic::warning(names, message).with_hint(hint));
            }
        }
    }

    /// The method that an expression calls last, unless the program declares one of that name.
    fn library_method_ending<'e>(&self, expr: &'e Expr) -> Option<&'e str> {
        let ExprKind::Chain { links, .. } = &expr.kind else { return None };
        let LinkKind::Method { name, .. } = &links.last()?.kind else { return None };
        let mut names = self.analysis.survey.names.iter();
        (!names.any(|other| other.header.is_some() && other.text == name.name)).then_some(&name.name)
    }
}

/// The places of the bare names that a node indexes, spreads or gives to a pattern.
fn taken_apart(node: Node) -> Vec<Span> {
    let wholes: Vec<&Expr> = match node {
        Node::Statement(Stmt { kind: StmtKind::Local { variables, .. }, .. }) => variables
            .iter()
            .filter(|each| each.name.as_name().is_none())
            .flat_map(|each| &each.value)
            .collect(),
        Node::Statement(Stmt { kind: StmtKind::Unpack(unpack), .. }) => vec![&unpack.value],
        Node::Expr(Expr { kind: ExprKind::Match(tree), .. }) => vec![&tree.subject],
        Node::Expr(Expr { kind: ExprKind::Spread(items), .. }) => vec![items],
        Node::Expr(Expr { kind: ExprKind::Chain { base, links }, .. })
            if matches!(links[0].kind, LinkKind::Index(_)) =>
        {
            vec![base]
        }
        _ => Vec::new(),
    };
    wholes
        .into_iter()
        .filter(|whole| matches!(whole.kind, ExprKind::Name(_)))
        .map(|whole| whole.span)
        .collect()
}
