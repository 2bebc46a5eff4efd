//! `...items`, in an array, a map or a call.
//!
//! ```text
//! [a, ...b, c]    →    { local all = [a]; for item in b { all.push(item) }; all.push(c); all }
//! f(a, ...b, c)   →    f(a, Spread([...b, c]))
//! ```

use nyash_syntax::ast::{self, ExprKind as Tree};

use super::spell::{choice, integer, primitive};
use super::{Lowering, block, block_expr, local};
use crate::hir::{Block, CompareOp, Expr, ExprKind, Fault, ForEach, LinkKind, Primitive, Statement};
use crate::{Arities, Diagnostic, FunctionId, Span, TypeTest};

fn is_spread(tree: &ast::Expr) -> bool {
    matches!(tree.kind, Tree::Spread(_))
}

/// How many arguments those are, or [`Arities::UNKNOWN`].
pub(super) fn count(args: &[Expr]) -> usize {
    if matches!(args.last(), Some(Expr { kind: ExprKind::Spread(_), .. })) {
        Arities::UNKNOWN
    } else {
        args.len()
    }
}

/// An argument that is only evaluated.
pub(super) fn unspread(argument: Expr) -> Expr {
    if let ExprKind::Spread(array) = argument.kind { *array } else { argument }
}

impl Lowering<'_> {
    pub(super) fn arguments(&mut self, trees: &[ast::Expr]) -> Vec<Expr> {
        let (plain, others) = trees.split_at(trees.iter().position(is_spread).unwrap_or(trees.len()));
        let mut args = self.exprs(plain);
        if let [first, ..] = others {
            let array = Expr { kind: self.array(others, first.span), span: first.span };
            args.push(Expr { kind: ExprKind::Spread(Box::new(array)), span: first.span });
        }
        args
    }

    #[inline(never)]
    pub(super) fn array(&mut self, trees: &[ast::Expr], span: Span) -> ExprKind {
        let (plain, others) = trees.split_at(trees.iter().position(is_spread).unwrap_or(trees.len()));
        let first = ExprKind::Array(self.exprs(plain));
        if others.is_empty() {
            return first;
        }
        let mut statements = Vec::new();
        let all = self.keep("#array", Expr { kind: first, span }, &mut statements);
        for tree in others {
            let all = local(all, tree.span);
            statements.push(Statement::Expr(match &tree.kind {
                Tree::Spread(items) => {
                    self.for_each_item(items, |this, item| this.method(all, "push", [item]))
                }
                _ => {
                    let element = self.expr(tree);
                    self.method(all, "push", [element])
                }
            }));
        }
        ExprKind::Block(block(statements, local(all, span)))
    }

    #[inline(never)]
    pub(super) fn map(&mut self, entries: &[ast::Entry], span: Span) -> ExprKind {
        let pairs =
            entries.iter().map_while(|entry| Some((self.expr(entry.key.as_ref()?), self.expr(&entry.value))));
        let pairs: Vec<_> = pairs.collect();
        let others = &entries[pairs.len()..];
        if others.is_empty() {
            return ExprKind::Map(pairs);
        }
        let mut statements = Vec::new();
        let all = self.keep("#map", Expr { kind: ExprKind::Map(pairs), span }, &mut statements);
        for ast::Entry { key, value } in others {
            let all = local(all, value.span);
            statements.push(Statement::Expr(match (key, &value.kind) {
                (None, Tree::Spread(source)) => self.copy_entries(source, all),
                _ => {
                    let pair = [self.expr_or_null(key.as_ref(), span), self.expr(value)];
                    self.method(all, "set", pair)
                }
            }));
        }
        ExprKind::Block(block(statements, local(all, span)))
    }

    fn copy_entries(&mut self, tree: &ast::Expr, map: Expr) -> Expr {
        let (source, span, mut statements) = (self.expr(tree), tree.span, Vec::new());
        let source = local(self.keep("#spread", source, &mut statements), span);
        let refusal = Primitive::Refuse(Fault::Type, self.intern("`...` in a map takes a map"));
        // A box that delegates to a map may have its own `iterator()`, which a loop would prefer.
        let entries = choice(
            source.clone().passes(TypeTest::Collection),
            source.clone(),
            self.method(source.clone(), "copy", []),
        );
        let subject =
            choice(self.is_of_library(source.clone(), "MapBox"), entries, primitive(refusal, [source], span));
        let [key, item] = ["#key", "#item"].map(|name| self.temporary(name, span));
        let set = Statement::Expr(self.method(map, "set", [local(key, span), local(item, span)]));
        let each =
            ForEach { key: Some(key), item, subject, body: Block { statements: vec![set], value: None } };
        block_expr(block(statements, Expr { kind: ExprKind::ForEach(Box::new(each)), span }), span)
    }

    #[cold]
    pub(super) fn misplaced_spread(&mut self, span: Span) -> Expr {
        let error = Diagnostic::error(
            span,
            "a tuple or a variant has a fixed number of parts, so nothing can be spread into it",
        );
        self.refuse(error.with_hint("name each part, or make an array: `[...items]`"))
    }

    /// A call that spreads, of whichever of the functions takes that many arguments. If none does, the last raises.
    pub(super) fn call_among(&mut self, functions: &[FunctionId], mut inputs: Vec<Expr>, span: Span) -> Expr {
        let (&last, others) = functions.split_last().expect("there is a function to call");
        let kind = self.compiler.program[last].kind;
        let others: Vec<_> =
            others.iter().copied().filter(|&id| self.compiler.program[id].kind == kind).collect();
        if others.is_empty() {
            return Expr { kind: ExprKind::Call(last, inputs), span };
        }
        let mut statements = Vec::new();
        let mut spread = None;
        for input in &mut inputs {
            let value = if let ExprKind::Spread(array) = &mut input.kind { &mut **array } else { input };
            let held = value.take();
            *value = local(self.keep("#argument", held, &mut statements), span);
            spread = Some(value.clone());
        }
        let length = primitive(Primitive::SequenceLength, Vec::from_iter(spread), span);
        let branches = others.iter().map(|&id| {
            let function = &self.compiler.program[id];
            let written = (inputs.len() - 1 + function.arity as usize - function.inputs()) as i64;
            let bound =
                |op, count: u32| length.clone().compared(op, integer(i64::from(count) - written, span));
            let Arities { least, most } = function.takes;
            let fits = bound(CompareOp::GreaterOrEqual, least)
                .then(LinkKind::And(bound(CompareOp::LessOrEqual, most)));
            (fits, Expr { kind: ExprKind::Call(id, inputs.clone()), span })
        });
        let branches = branches.collect();
        let otherwise = Box::new(Expr { kind: ExprKind::Call(last, inputs), span });
        block_expr(block(statements, Expr { kind: ExprKind::If(branches, Some(otherwise)), span }), span)
    }
}
