//! Gives a local to each value that would be held across a `yield` without one: the state of a `for`, the error of a `catch`, and
//! the operands that come before. What is left has its yields only in blocks, branches, plain loops and the body of a `try`.

use super::generator::{NOWHERE, own_box};
use super::loops::after;
use super::scopes::Generating;
use super::spell::{boolean, choice, integer, labelled, leave, primitive, sequence, unless, when};
use super::{Lowering, block, block_expr, chain, constant, local, null};
use crate::compile::builtin::DELEGATION;
use crate::hir::{
    BinaryOp, Block, Catch, CompareOp, Constant, Expr, ExprKind, ForEach, ForRange, Link, LinkKind,
    Primitive, Statement, Target,
};
use crate::walk::{link_operands, target_operands, walk, walk_block};
use crate::{Diagnostic, Span, TypeTest};

pub(super) fn first_yield(expr: &mut Expr) -> Option<Span> {
    let mut found = None;
    walk([expr], &mut |expr, _| {
        if matches!(expr.kind, ExprKind::Primitive(Primitive::Yield | Primitive::YieldAll, _)) {
            found.get_or_insert(expr.span);
        }
    });
    found
}

/// A `break` or `continue` that belongs to no loop inside the expression.
fn first_exit(expr: &mut Expr) -> Option<Span> {
    let is_exit = |expr: &Expr| matches!(expr.kind, ExprKind::Break | ExprKind::Continue);
    let (mut exits, mut owned) = (Vec::new(), foldhash::HashSet::default());
    walk([expr], &mut |expr, _| {
        exits.extend(is_exit(expr).then_some(expr.span));
        let body = match &mut expr.kind {
            ExprKind::Loop(_, body) => body,
            ExprKind::ForRange(range) => &mut range.body,
            ExprKind::ForEach(each) => &mut each.body,
            _ => return,
        };
        walk_block(body, &mut |inner, _| owned.extend(is_exit(inner).then_some(inner.span)));
    });
    exits.into_iter().find(|exit| !owned.contains(exit))
}

fn has_yield(expr: &mut Expr) -> bool {
    first_yield(expr).is_some()
}

fn block_has_yield(body: &mut Block) -> bool {
    let mut values = body.statements.iter_mut().filter_map(|statement| match statement {
        Statement::Let(_, value) | Statement::Expr(value) => Some(value),
        Statement::Defer(_) => None,
    });
    values.any(has_yield) || body.value.as_deref_mut().is_some_and(has_yield)
}

impl Lowering<'_> {
    /// For an expression that has a `yield`: what to write in its place, if it cannot stay. That may have taken its parts.
    pub(super) fn unfolded(&mut self, expr: &mut Expr) -> Option<Expr> {
        let (span, mut out) = (expr.span, Vec::new());
        let operands = match &mut expr.kind {
            ExprKind::ForRange(range) => return Some(self.unfold_count(range, span)),
            ExprKind::Primitive(Primitive::YieldAll, items) => {
                return Some(match self.scopes.generator().is_some_and(Generating::delegates) {
                    true => self.unfold_delegation(items.remove(0), span),
                    false => self.unfold_spread(items.remove(0), span),
                });
            }
            ExprKind::ForEach(each) => return Some(self.unfold_walk(each, span)),
            ExprKind::Loop(Some(condition), body) => {
                return has_yield(condition).then(|| self.unfold_condition(condition, body, span));
            }
            ExprKind::If(branches, otherwise) => return self.unfold_branches(branches, otherwise, span),
            ExprKind::Try(body, catches) => return self.unfold_catches(body, catches, span),
            ExprKind::Chain(first, links) => {
                return Some(self.unfold_chain(first.take(), std::mem::take(links), span));
            }
            ExprKind::Update(target, op, value) => {
                return Some(self.unfold_update(target, *op, value.take(), span));
            }
            ExprKind::Assign(target, value) => {
                target_operands(target).into_iter().chain([&mut **value]).collect()
            }
            ExprKind::Unary(_, operand) | ExprKind::Throw(operand) | ExprKind::Match(operand, _) => {
                vec![&mut **operand]
            }
            ExprKind::Call(_, args)
            | ExprKind::Extern(_, args)
            | ExprKind::New(_, args)
            | ExprKind::NewProvided(_, args)
            | ExprKind::FromProvided { args, .. }
            | ExprKind::Variant(_, args)
            | ExprKind::Array(args)
            | ExprKind::Primitive(_, args)
            | ExprKind::Fail { operands: args, .. } => args.iter_mut().collect(),
            ExprKind::Map(pairs) => pairs.iter_mut().flat_map(|(key, value)| [key, value]).collect(),
            _ => return None,
        };
        self.name_up_to_yield(operands, &mut out);
        (!out.is_empty()).then(|| block_expr(block(out, expr.take()), span))
    }

    fn name_up_to_yield(&mut self, mut operands: Vec<&mut Expr>, out: &mut Vec<Statement>) {
        let count = operands.iter_mut().rposition(|operand| has_yield(operand)).map_or(0, |last| last + 1);
        operands.into_iter().take(count).for_each(|operand| self.name_operand(operand, out));
    }

    fn name_operand(&mut self, operand: &mut Expr, out: &mut Vec<Statement>) {
        match &mut operand.kind {
            ExprKind::Constant(_) => {}
            ExprKind::Spread(array) => self.name_operand(array, out),
            _ => {
                let span = operand.span;
                *operand = local(self.keep("#operand", operand.take(), out), span);
            }
        }
    }

    fn unfold_count(&mut self, range: &mut ForRange, span: Span) -> Expr {
        let mut out = Vec::new();
        let next = self.keep("#next", range.start.take(), &mut out);
        self.name_operand(&mut range.end, &mut out);
        for bound in [local(next, range.start.span), range.end.clone()] {
            out.push(Statement::Expr(primitive(Primitive::ExpectBound, [bound.clone()], bound.span)));
        }
        let stepped = local(next, NOWHERE).then(LinkKind::Binary(BinaryOp::Add, integer(1, NOWHERE)));
        let prologue =
            vec![Statement::Let(range.variable, local(next, NOWHERE)), self.assign_local(next, stepped)];
        let goes_on = Box::new(local(next, NOWHERE).compared(CompareOp::Less, range.end.take()));
        let kind = ExprKind::Loop(Some(goes_on), after(prologue, std::mem::take(&mut range.body)));
        block_expr(block(out, Expr { kind, span }), span)
    }

    fn unfold_walk(&mut self, each: &mut ForEach, span: Span) -> Expr {
        let (prelude, place, mut out) = (self.compiler.prelude(), each.subject.span, Vec::new());
        let start = ExprKind::Call(
            if each.key.is_some() { prelude.entries } else { prelude.iterate },
            vec![each.subject.take()],
        );
        let source = local(self.keep("#iterator", Expr { kind: start, span: place }, &mut out), place);
        let mut prologue = vec![Statement::Let(each.item, self.next_or_break(source.clone(), span))];
        prologue.extend(each.key.map(|key| Statement::Let(key, self.method(source, "#key", []))));
        let kind = ExprKind::Loop(None, after(prologue, std::mem::take(&mut each.body)));
        block_expr(block(out, Expr { kind, span }), span)
    }

    /// `yield ...items`, in a generator that does not delegate.
    fn unfold_spread(&mut self, items: Expr, span: Span) -> Expr {
        let (place, mut out) = (items.span, Vec::new());
        let start = Expr { kind: ExprKind::Call(self.compiler.prelude().iterate, vec![items]), span: place };
        let source = local(self.keep("#iterator", start, &mut out), place);
        out.push(Statement::Expr(self.yield_each(source, span)));
        sequence(out, span)
    }

    /// The same in one that does, as the prelude's `_Delegating` explains.
    fn unfold_delegation(&mut self, mut items: Expr, span: Span) -> Expr {
        let (prelude, place, mut start) = (self.compiler.prelude(), items.span, Vec::new());
        let ([_, held, child], own) =
            (DELEGATION.map(|name| self.intern(name)), Expr { span: place, ..own_box() });
        let field = |name| own.clone().then(LinkKind::Field(name));
        self.name_up_to_yield(vec![&mut items], &mut start);
        start.push(Statement::Expr(self.method(own.clone(), "#offer", [items])));

        let kind = ExprKind::Assign(Box::new(Target::Field(own.clone(), held)), Box::new(null(place)));
        let let_go = Expr { kind, span: place };
        let plain = ExprKind::OnError(Box::new(self.yield_each(field(held), span)), Box::new(let_go.clone()));
        let descent =
            primitive(Primitive::Yield, [constant(Constant::Variant(prelude.iterators.end), span)], span);
        let steps = vec![
            Statement::Expr(sequence(start, span)),
            when(field(held).passes(TypeTest::Method(prelude.iterators.pull, 0)), Expr { kind: plain, span }),
            when(field(child).compared(CompareOp::NotEqual, null(place)), descent),
            Statement::Expr(let_go),
        ];
        sequence(steps, span)
    }

    fn yield_each(&mut self, iterator: Expr, span: Span) -> Expr {
        let pass = Statement::Expr(primitive(Primitive::Yield, [self.next_or_break(iterator, span)], span));
        Expr { kind: ExprKind::Loop(None, Block { statements: vec![pass], value: None }), span }
    }

    /// The next item of an iterator, in a loop that its end leaves.
    fn next_or_break(&mut self, source: Expr, span: Span) -> Expr {
        let (iterators, place, mut pulling) = (self.compiler.prelude().iterators, source.span, Vec::new());
        let next = source.then(LinkKind::Method(iterators.pull, Vec::new()));
        let next = local(self.keep("#next", next, &mut pulling), place);
        let item =
            choice(next.clone().fits_variant(iterators.end), Expr { kind: ExprKind::Break, span }, next);
        block_expr(block(pulling, item), place)
    }

    fn unfold_condition(&mut self, condition: &mut Expr, body: &mut Block, span: Span) -> Expr {
        // It would be that of the loop around this one, and is about to come inside.
        if let Some(exit) = first_exit(condition) {
            let error =
                Diagnostic::error(exit, "the condition of a loop cannot both `yield` and leave a loop");
            return self.refuse(error.with_hint("move the condition into the body"));
        }
        let done = self.scopes.new_label();
        let test = unless(condition.take(), leave(done, null(span)));
        labelled(done, Expr { kind: ExprKind::Loop(None, after(vec![test], std::mem::take(body))), span })
    }

    /// If a condition has a `yield`, each branch becomes a statement.
    fn unfold_branches(
        &mut self,
        branches: &mut Vec<(Expr, Expr)>,
        otherwise: &mut Option<Box<Expr>>,
        span: Span,
    ) -> Option<Expr> {
        branches.iter_mut().find_map(|(condition, _)| first_yield(condition))?;
        let done = self.scopes.new_label();
        let tries = std::mem::take(branches).into_iter().map(|(mut condition, then)| {
            let mut out = Vec::new();
            self.name_operand(&mut condition, &mut out);
            out.push(when(condition, leave(done, then)));
            Statement::Expr(sequence(out, span))
        });
        Some(labelled(done, block_expr(Block { statements: tries.collect(), value: otherwise.take() }, span)))
    }

    /// A clause that has a `yield` only leaves with the error, and its body follows the `try`.
    fn unfold_catches(&mut self, body: &mut Expr, catches: &mut Vec<Catch>, span: Span) -> Option<Expr> {
        let mut moved = Vec::new();
        for catch in catches.iter_mut() {
            if block_has_yield(&mut catch.body) {
                let (caught, error) = (self.scopes.new_label(), self.temporary("#error", span));
                let binding = catch.binding.replace(error).unwrap_or_else(|| self.temporary("#error", span));
                let leaving = block(Vec::new(), leave(caught, local(error, span)));
                moved.push((caught, binding, std::mem::replace(&mut catch.body, leaving)));
            }
        }
        if moved.is_empty() {
            return None;
        }
        let done = self.scopes.new_label();
        let attempt = Expr { kind: ExprKind::Try(Box::new(body.take()), std::mem::take(catches)), span };
        let whole = moved.into_iter().fold(attempt, |inner, (caught, binding, body)| {
            let error = Statement::Let(binding, labelled(caught, leave(done, inner)));
            block_expr(block(vec![error], block_expr(body, span)), span)
        });
        Some(labelled(done, whole))
    }

    fn unfold_update(&mut self, target: &mut Target, op: BinaryOp, mut value: Expr, span: Span) -> Expr {
        let mut out = Vec::new();
        target_operands(target).into_iter().for_each(|operand| self.name_operand(operand, &mut out));
        let mut old = match target.clone() {
            Target::Variable(variable) => Expr { kind: ExprKind::Variable(variable), span },
            Target::Field(receiver, name) => Expr { span, ..receiver }.then(LinkKind::Field(name)),
            Target::Index(receiver, index) => self.method(Expr { span, ..receiver }, "get", [index]),
        };
        self.name_operand(&mut old, &mut out);
        self.name_operand(&mut value, &mut out);
        let new = Box::new(old.then(LinkKind::Binary(op, value)));
        block_expr(block(out, Expr { kind: ExprKind::Assign(Box::new(target.clone()), new), span }), span)
    }

    fn unfold_chain(&mut self, mut value: Expr, mut links: Vec<Link>, span: Span) -> Expr {
        let (skipped, mut out) = (self.scopes.new_label(), Vec::new());
        let last = links.iter_mut().rposition(|link| link_operands(link).iter_mut().any(has_yield));
        let rest = links.split_off(last.map_or(0, |last| last + 1));
        self.name_operand(&mut value, &mut out);
        let count = links.len();
        for (at, mut link) in links.into_iter().enumerate() {
            let left = Expr { span: link.span, ..value.clone() };
            let is_null = left.clone().compared(CompareOp::Equal, null(span));
            // Where the right operand would be skipped, something stands in for it that is not looked at.
            match &mut link.kind {
                LinkKind::SkipIfNull => {
                    out.push(when(is_null, leave(skipped, null(span))));
                    continue;
                }
                LinkKind::With(..) => {
                    value = chain(value, vec![link], span);
                    self.name_operand(&mut value, &mut out);
                    continue;
                }
                LinkKind::And(right) => *right = choice(left, right.take(), boolean(false, span)),
                LinkKind::Or(right) => *right = choice(left, boolean(true, span), right.take()),
                LinkKind::OrElse(right) => *right = choice(is_null, right.take(), null(span)),
                _ => {}
            }
            link_operands(&mut link).iter_mut().for_each(|operand| self.name_operand(operand, &mut out));
            value = chain(value, vec![link], span);
            if at + 1 < count {
                self.name_operand(&mut value, &mut out);
            }
        }
        labelled(skipped, block_expr(block(out, chain(value, rest, span)), span))
    }
}
