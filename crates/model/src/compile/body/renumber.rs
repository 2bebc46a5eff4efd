//! Changes the indices of a lambda's captures, which are met in the order of use but kept in that of declaration.

use foldhash::HashSet;

use crate::FunctionId;
use crate::hir::{Block, Expr, ExprKind, Function, LinkKind, Statement, Target, Variable};

pub(super) fn captures(body: &mut Block, new_indices: &[u32], functions: &mut [Function]) {
    Renumbering { new_indices, functions, lambdas_done: HashSet::default() }.block(body);
}

struct Renumbering<'a> {
    new_indices: &'a [u32],
    functions: &'a mut [Function],
    /// Copies of a `match` arm share their lambdas.
    lambdas_done: HashSet<FunctionId>,
}

fn renumber(variable: &mut Variable, new_indices: &[u32]) {
    if let Variable::Capture(index) = variable {
        *index = new_indices[*index as usize];
    }
}

impl Renumbering<'_> {
    fn block(&mut self, block: &mut Block) {
        for statement in &mut block.statements {
            match statement {
                Statement::Let(_, value) | Statement::Expr(value) => self.expr(value),
                Statement::Defer(handler) => self.block(handler),
            }
        }
        self.all(block.value.as_deref_mut());
    }

    fn all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e mut Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &mut Expr) {
        use ExprKind::*;
        match &mut expr.kind {
            Constant(_) | Break | Continue => {}
            Variable(variable) => renumber(variable, self.new_indices),
            Lambda(id) => {
                if self.lambdas_done.insert(*id) {
                    for capture in &mut self.functions[id.0 as usize].captures {
                        renumber(&mut capture.from, self.new_indices);
                    }
                }
            }
            Assign(target, value) | Update(target, _, value) => {
                match &mut **target {
                    Target::Variable(variable) => renumber(variable, self.new_indices),
                    Target::Field(receiver, _) => self.expr(receiver),
                    Target::Index(receiver, index) => self.all([receiver, index]),
                }
                self.expr(value);
            }
            Unary(_, operand) | Return(operand) | Throw(operand) | Future(operand) => self.expr(operand),
            Chain(first, links) => {
                self.expr(first);
                links.iter_mut().for_each(|link| self.link(&mut link.kind));
            }
            Call(_, args) | Extern(_, args) | New(_, args) | NewProvided(_, args) => self.all(args),
            Variant(_, args) | Array(args) | FromProvided { args, .. } | Fail { operands: args, .. } => {
                self.all(args)
            }
            Map(pairs) => self.all(pairs.iter_mut().flat_map(|(key, value)| [key, value])),
            Format(parts) => self.all(parts.iter_mut().map(|part| &mut part.value)),
            Block(block) => self.block(block),
            If(branches, otherwise) => {
                self.all(branches.iter_mut().flat_map(|(condition, then)| [condition, then]));
                self.all(otherwise.as_deref_mut());
            }
            Match(subject, arms) => {
                self.expr(subject);
                self.all(arms.iter_mut().flat_map(|arm| arm.guard.iter_mut().chain([&mut arm.body])));
            }
            Try(body, catches) => {
                self.expr(body);
                catches.iter_mut().for_each(|catch| self.block(&mut catch.body));
            }
            Loop(condition, body) => {
                self.all(condition.as_deref_mut());
                self.block(body);
            }
            ForRange(range) => {
                self.all([&mut range.start, &mut range.end]);
                self.block(&mut range.body);
            }
            ForEach(each) => {
                self.expr(&mut each.subject);
                self.block(&mut each.body);
            }
        }
    }

    fn link(&mut self, link: &mut LinkKind) {
        use LinkKind::*;
        match link {
            Binary(_, right) | Compare(_, right) | And(right) | Or(right) | OrElse(right) => self.expr(right),
            Method(_, args) | Call(args) => self.all(args),
            Field(_) | SkipIfNull | Propagate => {}
        }
    }
}
