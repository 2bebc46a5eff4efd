//! Rewrites the body of a generator so that it can be entered at any `yield`. It keeps its blocks and loops, and so its rules of release.
//!
//! The yields are numbered in source order, and `at` is the one to go to. While that is not 0, the code *seeks*: it skips each statement
//! and branch that comes before that one, takes each local back from its slot, and registers each handler again.
//!
//! ```text
//! local n = first()              local n = at == 0 ? first() : take slot 1
//! loop(n > 0) {            →     loop(at != 0 || n > 0) {
//!     yield n                        if at == 0 { slot 1 = n; state = 1; return n }; at = 0
//!     n -= 1                         n -= 1
//! }                              }
//! ```
//!
//! **Invariant.** A slot is filled exactly while the generator is suspended at a `yield` in its local's scope, and seeking that `yield`
//! passes the `Let` of each such local, once. No code of the program runs while it seeks, and no `catch` takes an error from there.
//!
//! Whatever else holds a value across a `yield` is first given locals, by `unfold`.

use super::generator::{NOWHERE, fill, own_box, vacate};
use super::spell::{boolean, choice, integer, leave, primitive, sequence, unless, when};
use super::unfold::first_yield;
use super::{Lowering, block, block_expr, chain, local, null};
use crate::hir::{
    Block, Catch, CompareOp, Expr, ExprKind, Label, Link, LinkKind, LocalId, Primitive, Statement,
};
use crate::{Diagnostic, Span};

/// Each `yield` saves each local that is alive. One generator may have this many such pairs.
const MAX_SAVES: usize = 250_000;

pub(super) struct Resumable<'l, 'a> {
    lowering: &'l mut Lowering<'a>,
    at: LocalId,
    /// With handlers: whether it is being closed, and whether it is on its way out from a `yield`.
    flags: Option<(LocalId, LocalId)>,
    finish: Label,
    state_slot: u32,
    /// The locals that are in scope, each with its slot once it has one.
    alive: Vec<(LocalId, Option<u32>)>,
    slots: u32,
    /// The number of the latest `yield`.
    yields: i64,
    saves: usize,
}

impl<'l, 'a> Resumable<'l, 'a> {
    pub fn new(
        lowering: &'l mut Lowering<'a>,
        at: LocalId,
        flags: Option<(LocalId, LocalId)>,
        finish: Label,
        state_slot: u32,
        first_slot: u32,
    ) -> Self {
        Self {
            lowering,
            at,
            flags,
            finish,
            state_slot,
            alive: Vec::new(),
            slots: first_slot,
            yields: 0,
            saves: 0,
        }
    }

    /// Gives the number of slots.
    pub fn rewrite(mut self, body: &mut Expr) -> u32 {
        self.expr(body);
        self.slots
    }

    fn at(&self, op: CompareOp, number: i64) -> Expr {
        local(self.at, NOWHERE).compared(op, integer(number, NOWHERE))
    }

    fn expr(&mut self, expr: &mut Expr) {
        let Some(place) = first_yield(expr) else { return };
        if let Some(spelt) = self.lowering.unfolded(expr) {
            *expr = spelt;
        }
        match &mut expr.kind {
            ExprKind::Primitive(Primitive::Yield, value) => *expr = self.suspension(value.remove(0), place),
            ExprKind::Block(body) => self.block(body),
            ExprKind::Labelled(_, inner) | ExprKind::Leave(_, inner) | ExprKind::OnError(inner, _) => {
                self.expr(inner)
            }
            ExprKind::If(branches, otherwise) => self.branches(branches, otherwise.as_deref_mut()),
            ExprKind::Loop(condition, body) => {
                self.block(body);
                if let Some(condition) = condition {
                    let (span, kind) = (condition.span, LinkKind::Or(condition.take()));
                    **condition = chain(self.at(CompareOp::NotEqual, 0), vec![Link { kind, span }], span);
                }
            }
            ExprKind::Try(body, catches) => {
                self.expr(body);
                catches.iter_mut().for_each(|catch| self.guard_catch(catch));
            }
            // A compile error has taken its place.
            ExprKind::Constant(_) => {}
            _ => {
                let error = Diagnostic::error(place, "`yield` cannot stand inside a format string");
                *expr = self.lowering.refuse(error.with_hint("give that value to a local first"));
            }
        }
    }

    fn suspension(&mut self, value: Expr, span: Span) -> Expr {
        self.yields += 1;
        self.saves += self.alive.len();
        if self.saves > MAX_SAVES {
            self.alive.clear();
            self.saves = 0;
            let error = Diagnostic::error(span, "this generator has too many variables for so many yields");
            return self
                .lowering
                .refuse(error.with_hint("move a part into another generator, and `yield ...part()`"));
        }
        let mut leaving = Vec::new();
        let item = self.lowering.keep("#item", value, &mut leaving);
        for (id, slot) in &mut self.alive {
            let slot = *slot.get_or_insert_with(|| {
                self.slots += 1;
                self.slots - 1
            });
            let is_shared = self.lowering.scopes.local(*id).is_shared();
            let kept = if is_shared {
                Expr { kind: ExprKind::Cell(*id), span: NOWHERE }
            } else {
                local(*id, NOWHERE)
            };
            leaving.push(fill(own_box(), slot, kept));
        }
        leaving.push(fill(own_box(), self.state_slot, integer(self.yields, NOWHERE)));
        let mut arriving = vec![self.lowering.assign_local(self.at, integer(0, NOWHERE))];
        if let Some((is_closing, is_suspending)) = self.flags {
            leaving.push(self.lowering.assign_local(is_suspending, boolean(true, NOWHERE)));
            arriving.push(when(local(is_closing, NOWHERE), leave(self.finish, null(NOWHERE))));
        }
        leaving.push(Statement::Expr(Expr {
            kind: ExprKind::Return(Box::new(local(item, NOWHERE))),
            span: NOWHERE,
        }));
        choice(self.at(CompareOp::Equal, 0), sequence(leaving, NOWHERE), sequence(arriving, NOWHERE))
    }

    fn block(&mut self, body: &mut Block) {
        let outer = self.alive.len();
        // For each statement: the latest `yield` before it, and the latest up to its end.
        let mut numbers = Vec::with_capacity(body.statements.len());
        for statement in &mut body.statements {
            let before = self.yields;
            match statement {
                Statement::Let(id, value) => {
                    self.expr(value);
                    self.alive.push((*id, None));
                }
                Statement::Expr(expr) => self.expr(expr),
                Statement::Defer(_) => {}
            }
            numbers.push((before, self.yields));
        }
        body.value.iter_mut().for_each(|value| self.expr(value));

        let mut slots = self.alive.split_off(outer.min(self.alive.len())).into_iter().map(|(_, slot)| slot);
        let mut rewritten: Vec<Statement> = Vec::with_capacity(numbers.len());
        let mut skipped = Vec::new();
        for (statement, (before, after)) in std::mem::take(&mut body.statements).into_iter().zip(numbers) {
            let (is_passed, has_yield) = (after < self.yields, before < after);
            let statement = match statement {
                Statement::Expr(_) if is_passed && !has_yield => {
                    skipped.push(statement);
                    continue;
                }
                _ if !is_passed => statement,
                Statement::Expr(expr) => when(self.at(CompareOp::LessOrEqual, after), expr),
                Statement::Let(id, value) => {
                    let runs = self.at(CompareOp::LessOrEqual, if has_yield { after } else { 0 });
                    self.restoring(id, runs, value, slots.next().flatten().unwrap_or_default())
                }
                Statement::Defer(handler) => {
                    let (_, is_suspending) = self.flags.expect("a generator with a handler has flags");
                    let handler = unless(local(is_suspending, NOWHERE), block_expr(handler, NOWHERE));
                    Statement::Defer(Block { statements: vec![handler], value: None })
                }
            };
            self.add_skipped(&mut skipped, &mut rewritten);
            rewritten.push(statement);
        }
        self.add_skipped(&mut skipped, &mut rewritten);
        body.statements = rewritten;
    }

    fn add_skipped(&self, skipped: &mut Vec<Statement>, out: &mut Vec<Statement>) {
        if !skipped.is_empty() {
            out.push(when(self.at(CompareOp::Equal, 0), sequence(std::mem::take(skipped), NOWHERE)));
        }
    }

    /// The `Let` of a local that is alive at a `yield`.
    fn restoring(&mut self, id: LocalId, runs: Expr, mut value: Expr, slot: u32) -> Statement {
        let variable = self.lowering.scopes.local(id);
        if variable.is_shared() {
            variable.adopts_cell = true;
            value = primitive(Primitive::NewCell, [value], NOWHERE);
        }
        let mut taking = Vec::new();
        let saved =
            self.lowering.keep("#saved", primitive(Primitive::Part(slot), [own_box()], NOWHERE), &mut taking);
        taking.push(vacate(own_box(), slot));
        Statement::Let(id, choice(runs, value, block_expr(block(taking, local(saved, NOWHERE)), NOWHERE)))
    }

    fn branches(&mut self, branches: &mut [(Expr, Expr)], otherwise: Option<&mut Expr>) {
        let mut numbers = Vec::with_capacity(branches.len());
        for (_, then) in branches.iter_mut() {
            let before = self.yields;
            self.expr(then);
            numbers.push((before, self.yields));
        }
        otherwise.into_iter().for_each(|otherwise| self.expr(otherwise));
        for ((condition, _), (before, after)) in branches.iter_mut().zip(numbers) {
            if before == self.yields {
                break;
            }
            let span = condition.span;
            let mut links = vec![Link { kind: LinkKind::And(condition.take()), span }];
            if before < after {
                let is_inside = self
                    .at(CompareOp::NotEqual, 0)
                    .then(LinkKind::And(self.at(CompareOp::LessOrEqual, after)));
                links.push(Link { kind: LinkKind::Or(is_inside), span });
            }
            *condition = chain(self.at(CompareOp::Equal, 0), links, span);
        }
    }

    /// Passes on an error that comes while the generator seeks or closes.
    fn guard_catch(&mut self, catch: &mut Catch) {
        let error = *catch.binding.get_or_insert_with(|| self.lowering.temporary("#error", NOWHERE));
        let mut passes_on = self.at(CompareOp::NotEqual, 0);
        if let Some((is_closing, _)) = self.flags {
            passes_on = passes_on.then(LinkKind::Or(local(is_closing, NOWHERE)));
        }
        let again = Expr { kind: ExprKind::Throw(Box::new(local(error, NOWHERE))), span: NOWHERE };
        catch.body =
            block(vec![when(passes_on, again)], block_expr(std::mem::take(&mut catch.body), NOWHERE));
    }
}
