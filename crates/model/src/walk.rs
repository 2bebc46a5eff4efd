//! Visits every expression of some HIR, for code that reads or changes it. It does not enter lambdas.

use crate::Program;
use crate::hir::{Block, Expr, ExprKind, Link, LinkKind, LocalId, Statement, Target};

/// It is given each expression after its parts, with the local that it initialises.
pub type Visitor<'a> = dyn FnMut(&mut Expr, Option<LocalId>) + 'a;

pub fn walk_program(program: &mut Program, mut visit: impl FnMut(&mut Expr)) {
    program
        .functions
        .iter_mut()
        .for_each(|function| walk_block(&mut function.body, &mut |expr, _| visit(expr)));
}

pub fn walk_block(block: &mut Block, visit: &mut Visitor) {
    for statement in &mut block.statements {
        match statement {
            Statement::Let(local, value) => {
                walk_parts(value, visit);
                visit(value, Some(*local));
            }
            Statement::Expr(expr) => walk([expr], visit),
            Statement::Defer(handler) => walk_block(handler, visit),
        }
    }
    walk(block.value.as_deref_mut(), visit);
}

pub fn walk<'e>(exprs: impl IntoIterator<Item = &'e mut Expr>, visit: &mut Visitor) {
    for expr in exprs {
        walk_parts(expr, visit);
        visit(expr, None);
    }
}

fn walk_parts(expr: &mut Expr, visit: &mut Visitor) {
    use ExprKind::*;
    match &mut expr.kind {
        Constant(_) | Variable(_) | Lambda(_) | Break | Continue | Closure | Cell(_) => {}
        Assign(target, value) | Update(target, _, value) => {
            walk(target_operands(target).into_iter().chain([&mut **value]), visit)
        }
        Unary(_, operand) | Return(operand) | Throw(operand) => walk([&mut **operand], visit),
        Spread(inner) | Labelled(_, inner) | Leave(_, inner) => walk([&mut **inner], visit),
        OnError(body, handler) => walk([&mut **body, handler], visit),
        Chain(first, links) => {
            walk([&mut **first].into_iter().chain(links.iter_mut().flat_map(link_operands)), visit)
        }
        Call(_, args)
        | Extern(_, args)
        | New(_, args)
        | NewProvided(_, args)
        | Variant(_, args)
        | Primitive(_, args)
        | Array(args) => walk(args, visit),
        FromProvided { args, .. } | Fail { operands: args, .. } => walk(args, visit),
        Map(pairs) => walk(pairs.iter_mut().flat_map(|(key, value)| [key, value]), visit),
        Format(parts) => walk(parts.iter_mut().map(|part| &mut part.value), visit),
        Block(block) => walk_block(block, visit),
        If(branches, otherwise) => walk(
            branches.iter_mut().flat_map(|(test, then)| [test, then]).chain(otherwise.as_deref_mut()),
            visit,
        ),
        Match(subject, arms) => {
            walk([&mut **subject], visit);
            walk(arms.iter_mut().flat_map(|arm| arm.guard.iter_mut().chain([&mut arm.body])), visit);
        }
        Try(body, catches) => {
            walk([&mut **body], visit);
            catches.iter_mut().for_each(|catch| walk_block(&mut catch.body, visit));
        }
        Loop(condition, body) => {
            walk(condition.as_deref_mut(), visit);
            walk_block(body, visit);
        }
        ForRange(range) => {
            walk([&mut range.start, &mut range.end], visit);
            walk_block(&mut range.body, visit);
        }
        ForEach(each) => {
            walk([&mut each.subject], visit);
            walk_block(&mut each.body, visit);
        }
    }
}

pub fn target_operands(target: &mut Target) -> Vec<&mut Expr> {
    match target {
        Target::Variable(_) => Vec::new(),
        Target::Field(receiver, _) => vec![receiver],
        Target::Index(receiver, index) => vec![receiver, index],
    }
}

pub fn link_operands(link: &mut Link) -> &mut [Expr] {
    use LinkKind::*;
    match &mut link.kind {
        Binary(_, right) | Compare(_, right) | And(right) | Or(right) | OrElse(right) | With(_, right) => {
            std::slice::from_mut(right)
        }
        Method(_, args) | Call(args) => args,
        Field(_) | SkipIfNull | Propagate => &mut [],
    }
}
