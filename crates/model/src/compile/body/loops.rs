//! Loops and ranges. A `for` over a range that stands in its head only counts, and needs nothing of the prelude.

use nyash_syntax::ast::{self, Binder, ExprKind as Tree};

use super::marks::reaching;
use super::scopes::Exits;
use super::spell::{boolean, choice, integer, sequence};
use super::{Lowering, Use, block, block_expr, chain, local};
use crate::hir::{
    BinaryOp, Block, Constant, Expr, ExprKind, FIRST_ONLY, ForEach, ForRange, ITERATOR, Link, LinkKind,
    LocalId, PASSES, STEPPED, Statement,
};
use crate::{MarkId, Span, TypeTest};

struct Bounds {
    start: Expr,
    end: Expr,
    is_inclusive: bool,
    step: Option<Expr>,
}

/// The variables and the body of a `for`.
struct Pass {
    key: Option<LocalId>,
    item: LocalId,
    body: Block,
    /// Whether a second may follow the first.
    may_repeat: bool,
}

impl Lowering<'_> {
    /// A loop's body, and whether a second pass may follow the first.
    pub(super) fn loop_body(&mut self, body: &ast::Block, head: Option<MarkId>) -> (Block, bool) {
        let exits = Exits { in_loop: true, has_continued: false, head, ..*self.scopes.exits() };
        self.with_exits(exits, |this| {
            let body = this.block(body, Use::Effect);
            let may_repeat = this.scopes.exits().has_continued || !always_leaves(&body);
            let Some(head) = head else { return (body, may_repeat) };
            let statements = vec![Statement::Expr(block_expr(body, Span::default())), reaching(head)];
            (Block { statements, value: None }, may_repeat)
        })
    }

    #[inline(never)]
    pub(super) fn for_loop(&mut self, tree: &ast::For, head: Option<MarkId>, span: Span) -> ExprKind {
        let mut source = &tree.source;
        while let Tree::Paren(inner) = &source.kind {
            source = inner;
        }
        if let (Tree::Range(range), None) = (&source.kind, &tree.key) {
            let bounds = self.bounds(range);
            let pass = self.pass(tree, head);
            return self.counting(*bounds, *pass, span);
        }
        let subject = self.expr(source);
        let Pass { key, item, body, may_repeat } = *self.pass(tree, head);
        let each = ForEach { key, item, subject, body };
        if may_repeat { ExprKind::ForEach(Box::new(each)) } else { self.single_pass(each) }
    }

    fn pass(&mut self, tree: &ast::For, head: Option<MarkId>) -> Box<Pass> {
        self.scope(|this| {
            let mut prologue = Vec::new();
            let key = tree.key.as_ref().map(|key| this.loop_variable(key, &mut prologue));
            let item = this.loop_variable(&tree.variable, &mut prologue);
            let (body, may_repeat) = this.loop_body(&tree.body, head);
            Box::new(Pass { key, item, body: after(prologue, body), may_repeat })
        })
    }

    fn loop_variable(&mut self, binder: &Binder, prologue: &mut Vec<Statement>) -> LocalId {
        match binder {
            Binder::Name(name) => self.declare_input(name),
            Binder::Pattern(pattern) => {
                let whole = self.temporary("#item", pattern.span);
                self.declare_parts(pattern, local(whole, pattern.span), prologue);
                whole
            }
        }
    }

    /// A loop that does one thing with each item.
    pub(super) fn for_each_item(
        &mut self,
        items: &ast::Expr,
        body: impl FnOnce(&mut Self, Expr) -> Expr,
    ) -> Expr {
        let (subject, span) = (self.expr(items), items.span);
        let item = self.temporary("#item", span);
        let body = Block { statements: vec![Statement::Expr(body(self, local(item, span)))], value: None };
        Expr { kind: ExprKind::ForEach(Box::new(ForEach { key: None, item, subject, body })), span }
    }

    /// `for key in map { ..; break }` is how a program takes the oldest key, which must not cost a copy of them all.
    fn single_pass(&mut self, mut each: ForEach) -> ExprKind {
        let span = each.subject.span;
        let held = self.temporary("#walked", span);
        let first = Link { kind: LinkKind::Method(self.intern(FIRST_ONLY), Vec::new()), span };
        let subject = std::mem::replace(&mut each.subject, chain(local(held, span), vec![first], span));
        let each = Expr { kind: ExprKind::ForEach(Box::new(each)), span };
        ExprKind::Block(block(vec![Statement::Let(held, subject)], each))
    }

    fn bounds(&mut self, tree: &ast::Range) -> Box<Bounds> {
        let (start, end) = (self.expr(&tree.start), self.expr(&tree.end));
        Box::new(Bounds {
            start,
            end,
            is_inclusive: tree.is_inclusive,
            step: tree.step.as_ref().map(|step| self.expr(step)),
        })
    }

    #[inline(never)]
    fn counting(
        &mut self,
        Bounds { start, end, is_inclusive, step }: Bounds,
        pass: Pass,
        span: Span,
    ) -> ExprKind {
        let count = |variable, start, end, body| {
            ExprKind::ForRange(Box::new(ForRange { variable, start, end, body }))
        };
        if step.is_none() && !is_inclusive {
            return count(pass.item, start, end, pass.body);
        }
        let (counter, place) =
            (self.temporary("#counter", span), start.span.to(step.as_ref().unwrap_or(&end).span));
        // `1..=n` is `0..n`, one higher. The optimiser proves more of such a loop.
        if let (&ExprKind::Constant(Constant::Integer(first)), None) = (&start.kind, &step)
            && let Some(before) = first.checked_sub(1)
        {
            let item = local(counter, place).then(LinkKind::Binary(BinaryOp::Add, integer(1, place)));
            return count(
                counter,
                integer(before, place),
                end,
                after(vec![Statement::Let(pass.item, item)], pass.body),
            );
        }
        let mut statements = Vec::new();
        let next = self.keep("#next", start, &mut statements);
        let [end, step] = [end, step.unwrap_or(integer(1, place))].map(|bound| match bound.kind {
            ExprKind::Constant(_) => bound,
            _ => local(self.keep("#bound", bound, &mut statements), place),
        });
        let passes =
            self.method(local(next, place), PASSES, [end, step.clone(), boolean(is_inclusive, place)]);
        let stepped = self.method(local(next, place), STEPPED, [step]);
        let prologue = vec![Statement::Let(pass.item, local(next, place)), self.assign_local(next, stepped)];
        let kind = count(counter, integer(0, place), passes, after(prologue, pass.body));
        statements.push(Statement::Expr(Expr { kind, span }));
        sequence(statements, span).kind
    }

    /// A range as a value.
    #[inline(never)]
    pub(super) fn range(&mut self, tree: &ast::Range, span: Span) -> ExprKind {
        let prelude = self.compiler.prelude();
        match *self.bounds(tree) {
            Bounds { start, end, is_inclusive: false, step: None } => {
                ExprKind::Call(prelude.range, vec![start, end])
            }
            Bounds { start, end, is_inclusive, step } => {
                let args = vec![start, end, step.unwrap_or(integer(1, span)), boolean(is_inclusive, span)];
                ExprKind::Call(prelude.stepped_range, args)
            }
        }
    }

    /// Gives every collection the method `iterator()`, if that is what the link calls.
    pub(super) fn lend_iterator(&mut self, link: &mut Link) {
        let (LinkKind::Method(name, args), span) = (&link.kind, link.span) else { return };
        if !args.is_empty()
            || self.compiler.program[*name] != *ITERATOR
            || self.compiler.builtins.is_compiling
        {
            return;
        }
        let subject = self.temporary("#subject", span);
        let lent =
            Expr { kind: ExprKind::Call(self.compiler.prelude().iterate, vec![local(subject, span)]), span };
        let own = self.method(local(subject, span), ITERATOR, []);
        link.kind =
            LinkKind::With(subject, choice(local(subject, span).passes(TypeTest::Collection), lent, own));
    }
}

/// A body that starts with statements of the compiler's own.
pub(super) fn after(mut prologue: Vec<Statement>, body: Block) -> Block {
    if prologue.is_empty() {
        return body;
    }
    prologue.push(Statement::Expr(block_expr(body, Span::default())));
    Block { statements: prologue, value: None }
}

/// Whether the block ends in a way out of its loop.
fn always_leaves(block: &Block) -> bool {
    let last = match (&block.value, block.statements.last()) {
        (Some(last), _) => &**last,
        (None, Some(Statement::Expr(last))) => last,
        _ => return false,
    };
    matches!(last.kind, ExprKind::Break | ExprKind::Return(_) | ExprKind::Throw(_) | ExprKind::Leave(..))
}
