//! A first look at how a function assigns its locals, which decides where they are kept and how they are read.

use nyash_model::hir::{Block, Expr, ExprKind, Function, LinkKind, Statement, Target, Variable};

#[derive(Clone, Copy, Default)]
pub(super) struct Assigned {
    pub in_loop: bool,
    /// While an earlier operand, which may have read the variable, is waiting.
    pub in_operand: bool,
}

pub(super) fn survey(function: &Function) -> Vec<Assigned> {
    let mut survey = Survey(vec![Assigned::default(); function.locals.len()]);
    if function.locals.iter().any(|local| local.reassigned) {
        survey.block(&function.body, Assigned::default());
    }
    survey.0
}

struct Survey(Vec<Assigned>);

impl Survey {
    fn block(&mut self, block: &Block, here: Assigned) {
        for statement in &block.statements {
            match statement {
                Statement::Let(_, value) | Statement::Expr(value) => self.expr(value, here),
                Statement::Defer(handler) => self.block(handler, here),
            }
        }
        self.all(block.value.as_deref(), here);
    }

    fn all<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>, here: Assigned) {
        exprs.into_iter().for_each(|expr| self.expr(expr, here));
    }

    fn expr(&mut self, expr: &Expr, here: Assigned) {
        use ExprKind::*;
        let (operand, repeated) = (Assigned { in_operand: true, ..here }, Assigned { in_loop: true, ..here });
        match &expr.kind {
            Constant(_) | Variable(_) | Lambda(_) | Break | Continue | Closure | Cell(_) => {}
            Assign(target, value) | Update(target, _, value) => {
                self.target(target, here);
                self.expr(value, operand);
            }
            Unary(_, value) | Return(value) | Throw(value) => self.expr(value, here),
            Spread(value) | Labelled(_, value) | Leave(_, value) => self.expr(value, here),
            OnError(body, handler) => self.all([&**body, handler], here),
            Primitive(_, args) => self.all(args, operand),
            Chain(first, links) => {
                self.expr(first, here);
                for link in links {
                    match &link.kind {
                        LinkKind::Binary(_, right) | LinkKind::Compare(_, right) => self.expr(right, operand),
                        LinkKind::And(right) | LinkKind::Or(right) | LinkKind::OrElse(right) => {
                            self.expr(right, operand)
                        }
                        LinkKind::With(_, value) => self.expr(value, operand),
                        LinkKind::Method(_, args) | LinkKind::Call(args) => self.all(args, operand),
                        LinkKind::Field(_) | LinkKind::SkipIfNull | LinkKind::Propagate => {}
                    }
                }
            }
            Call(_, args) | Extern(_, args) | New(_, args) | NewProvided(_, args) | Variant(_, args) => {
                self.all(args, operand);
            }
            Array(args) | FromProvided { args, .. } | Fail { operands: args, .. } => self.all(args, operand),
            Map(pairs) => self.all(pairs.iter().flat_map(|(key, value)| [key, value]), operand),
            Format(parts) => self.all(parts.iter().map(|part| &part.value), operand),
            Block(block) => self.block(block, here),
            If(branches, otherwise) => {
                self.all(
                    branches.iter().flat_map(|(test, then)| [test, then]).chain(otherwise.as_deref()),
                    here,
                );
            }
            Match(subject, arms) => {
                self.all(
                    arms.iter().flat_map(|arm| arm.guard.iter().chain([&arm.body])).chain([&**subject]),
                    here,
                );
            }
            Try(body, catches) => {
                self.expr(body, here);
                catches.iter().for_each(|catch| self.block(&catch.body, here));
            }
            Loop(condition, body) => {
                self.all(condition.as_deref(), repeated);
                self.block(body, repeated);
            }
            ForRange(range) => {
                self.all([&range.start, &range.end], here);
                self.block(&range.body, repeated);
            }
            ForEach(each) => {
                self.expr(&each.subject, here);
                self.block(&each.body, repeated);
            }
        }
    }

    fn target(&mut self, target: &Target, here: Assigned) {
        let operand = Assigned { in_operand: true, ..here };
        match target {
            Target::Variable(Variable::Local(local)) => {
                self.0[local.0 as usize].in_loop |= here.in_loop;
                self.0[local.0 as usize].in_operand |= here.in_operand;
            }
            Target::Variable(_) => {}
            Target::Field(receiver, _) => self.expr(receiver, operand),
            Target::Index(receiver, index) => self.all([receiver, index], operand),
        }
    }
}
