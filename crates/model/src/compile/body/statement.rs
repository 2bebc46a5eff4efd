//! Blocks, statements, and the expressions that are made of blocks.

use nyash_syntax::ast::{self, Binder, Ident, StmtKind};

use super::expression::arithmetic;
use super::marks::reaching;
use super::scopes::Exits;
use super::spell::leave;
use super::{Lowering, Use, block, block_expr, constant, local, null};
use crate::hir::{Block, Catch, Constant, Expr, ExprKind, START, Statement, Target, Variable};
use crate::{Diagnostic, Global, GlobalId, Span, TypeTest};

impl Lowering<'_> {
    pub(super) fn block(&mut self, tree: &ast::Block, usage: Use) -> Block {
        let (statements, last) = match tree.statements.split_last() {
            Some((ast::Stmt { kind: StmtKind::Expr(last), .. }, rest)) if usage == Use::Value => {
                (rest, Some(last))
            }
            _ => (&tree.statements[..], None),
        };
        self.scope(|this| {
            let mut out = Vec::with_capacity(statements.len());
            statements.iter().for_each(|statement| this.statement(statement, &mut out));
            last.iter().for_each(|last| _ = this.mark(last.span, &mut out));
            Block { statements: out, value: last.map(|last| Box::new(this.expr(last))) }
        })
    }

    pub(super) fn statement(&mut self, tree: &ast::Stmt, out: &mut Vec<Statement>) {
        let span = tree.span;
        let mark = if matches!(tree.kind, StmtKind::Using(_)) { None } else { self.mark(span, out) };
        let kind = match &tree.kind {
            StmtKind::Expr(expr) => return out.push(Statement::Expr(self.expr_for(expr, Use::Effect))),
            StmtKind::Assign(assign) => return out.push(Statement::Expr(self.assignment(assign))),
            StmtKind::Unpack(tree) => return out.push(Statement::Expr(self.unpack(tree))),
            StmtKind::Local { variables, fini } => {
                variables.iter().for_each(|variable| self.local_variable(variable, out));
                return out.extend(fini.iter().map(|handler| self.handler(handler, "a `fini` block")));
            }
            StmtKind::Nowait(variable) => return out.push(self.nowait(variable, span)),
            StmtKind::Function(function) => return self.nested_function(function, out),
            StmtKind::Fini(handler) => return out.push(self.handler(handler, "a `fini` block")),
            StmtKind::Using(_) => return,
            StmtKind::Loop(tree) => {
                let condition = tree.condition.as_ref().map(|condition| Box::new(self.expr(condition)));
                ExprKind::Loop(condition, self.loop_body(&tree.body, mark).0)
            }
            StmtKind::For(tree) => self.for_loop(tree, mark, span),
            StmtKind::Break => self.loop_exit(ExprKind::Break, "break", span),
            StmtKind::Continue => {
                out.extend(self.scopes.exits().head.map(reaching));
                self.loop_exit(ExprKind::Continue, "continue", span)
            }
            StmtKind::Return(value) => {
                self.check_return("return", span);
                let value = self.expr_or_null(value.as_ref(), span);
                match self.scopes.generator() {
                    Some(generator) => {
                        let steps = [value, leave(generator.finish, null(span))];
                        return out.extend(steps.map(Statement::Expr));
                    }
                    None => ExprKind::Return(Box::new(value)),
                }
            }
            StmtKind::Yield(value) => self.yield_statement(value.as_ref(), span),
            StmtKind::Throw(value) => ExprKind::Throw(Box::new(self.expr(value))),
        };
        out.push(Statement::Expr(Expr { kind, span }));
    }

    pub(super) fn expr_or_null(&mut self, tree: Option<&ast::Expr>, span: Span) -> Expr {
        tree.map_or_else(|| null(span), |tree| self.expr(tree))
    }

    #[inline(never)]
    fn local_variable(&mut self, variable: &ast::Variable<Binder>, out: &mut Vec<Statement>) {
        match (&variable.name, &variable.value) {
            (Binder::Pattern(pattern), value) => {
                value.iter().for_each(|value| self.local_parts(pattern, value, out))
            }
            (Binder::Name(name), Some(lambda)) if is_lambda(lambda) => {
                self.recursive_local(name, out, |this| this.expr(lambda))
            }
            (Binder::Name(name), value) => {
                let value = self.expr_or_null(value.as_ref(), name.span);
                out.push(Statement::Let(self.declare(name), value));
            }
        }
    }

    #[inline(never)]
    fn nested_function(&mut self, tree: &ast::Function, out: &mut Vec<Statement>) {
        self.recursive_local(&tree.name, out, |this| {
            this.lambda(&tree.name.name, &tree.signature, tree.span, |this| {
                this.block(&tree.body, Use::Effect)
            })
        });
    }

    /// Declares a local that its own lambda may name.
    fn recursive_local(
        &mut self,
        name: &Ident,
        out: &mut Vec<Statement>,
        lambda: impl FnOnce(&mut Self) -> Expr,
    ) {
        let (id, span) = (self.declare(name), name.span);
        let lambda = lambda(self);
        let variable = self.scopes.local(id);
        if !variable.captured {
            return out.push(Statement::Let(id, lambda));
        }
        variable.reassigned = true;
        let kind = ExprKind::Assign(Box::new(Target::Variable(Variable::Local(id))), Box::new(lambda));
        out.extend([Statement::Let(id, null(span)), Statement::Expr(Expr { kind, span })]);
    }

    #[inline(never)]
    fn nowait(&mut self, variable: &ast::Variable, span: Span) -> Statement {
        let exits = Exits { barrier: Some("the value of a `nowait`"), ..Exits::default() };
        let task = self.lambda("<task>", &ast::WrittenSignature::default(), span, |this| {
            block(Vec::new(), this.with_exits(exits, |this| this.expr_or_null(variable.value.as_ref(), span)))
        });
        let kind = ExprKind::Extern(self.intern(START), vec![task]);
        Statement::Let(self.declare(&variable.name), Expr { kind, span })
    }

    #[inline(never)]
    pub(super) fn assignment(&mut self, tree: &ast::Assign) -> Expr {
        let target = self.target(&tree.target, tree.op.is_none());
        let value = Box::new(self.expr(&tree.value));
        let span = tree.target.span.to(tree.op_span);
        let kind = match (target, tree.op.and_then(arithmetic)) {
            (None, _) => return *value,
            (Some(target), None) => ExprKind::Assign(Box::new(target), value),
            (Some(target), Some(op)) => ExprKind::Update(Box::new(target), op, value),
        };
        Expr { kind, span }
    }

    /// Gives nothing after an error.
    pub(super) fn target(&mut self, tree: &ast::Expr, may_add_field: bool) -> Option<Target> {
        let (base, (last, links)) = match &tree.kind {
            ast::ExprKind::Name(name) => return self.assignable(name, tree.span).map(Target::Variable),
            ast::ExprKind::Chain { base, links } => (base, links.split_last()?),
            _ => return None,
        };
        if let (ast::ExprKind::Name(prefix), ast::LinkKind::Field { name, .. }, []) =
            (&base.kind, &last.kind, links)
            && let Some(global) = self.qualified_target(prefix, base.span, name)
        {
            return global.map(Target::Variable).map_err(|error| self.compiler.report(*error)).ok();
        }
        let receiver =
            self.chain(base, links, None, base.span.to(links.last().map_or(base.span, |link| link.span)));
        match &last.kind {
            ast::LinkKind::Index(index) => Some(Target::Index(receiver, self.expr(index))),
            ast::LinkKind::Field { name, .. } => {
                let field = self.intern(&name.name);
                if may_add_field && links.is_empty() && matches!(base.kind, ast::ExprKind::Me) {
                    self.assigned.push((name.span, field));
                }
                Some(Target::Field(receiver, field))
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn loop_exit(&mut self, exit: ExprKind, word: &str, span: Span) -> ExprKind {
        let error = match *self.scopes.exits() {
            Exits { in_loop: true, .. } => {
                self.scopes.exits().has_continued |= matches!(exit, ExprKind::Continue);
                return exit;
            }
            Exits { barrier: Some(barrier), .. } => {
                Diagnostic::error(span, format!("`{word}` cannot leave {barrier}"))
            }
            _ => Diagnostic::error(span, format!("`{word}` is outside a loop"))
                .with_hint("the loop must be in the same function or lambda; `return` leaves that"),
        };
        self.refuse(error).kind
    }

    #[inline(never)]
    pub(super) fn check_return(&mut self, word: &str, span: Span) {
        if let Some(barrier) = self.scopes.exits().barrier {
            self.compiler.report(Diagnostic::error(span, format!("`{word}` cannot leave {barrier}")));
        }
    }

    #[inline(never)]
    fn handler(&mut self, body: &ast::Block, what: &'static str) -> Statement {
        let exits = Exits { barrier: Some(what), ..Exits::default() };
        self.scopes.generator().iter_mut().for_each(|generator| generator.has_handler = true);
        let code = self.with_exits(exits, |this| this.block(body, Use::Effect));
        // A signal need not wait for the prelude, and a program that has no handler of its own need not poll for one.
        let is_own = !self.compiler.builtins.is_compiling;
        Statement::Defer(if is_own { self.marked_as_handler(block_expr(code, body.span)) } else { code })
    }

    /// `{ local was = IN_HANDLER; fini { IN_HANDLER = was }; IN_HANDLER = true; body }`. See [`crate::Program::in_handler`].
    #[inline(never)]
    fn marked_as_handler(&mut self, body: Expr) -> Block {
        let name = self.intern("#in handler");
        let span = Span::default();
        let program = &mut self.compiler.program;
        let flag = Variable::Global(*program.in_handler.get_or_insert_with(|| {
            program.globals.push(Global { name, span });
            GlobalId(program.globals.len() as u32 - 1)
        }));
        let set = |value| {
            let kind = ExprKind::Assign(Box::new(Target::Variable(flag)), Box::new(value));
            Statement::Expr(Expr { kind, span })
        };
        let was = self.temporary("#was in handler", span);
        let statements = vec![
            Statement::Let(was, Expr { kind: ExprKind::Variable(flag), span }),
            Statement::Defer(Block { statements: vec![set(local(was, span))], value: None }),
            set(constant(Constant::Bool(true), span)),
            Statement::Expr(body),
        ];
        Block { statements, value: None }
    }

    #[inline(never)]
    pub(super) fn conditional(&mut self, tree: &ast::If, usage: Use) -> ExprKind {
        let branch = |this: &mut Self, body: &ast::Block| block_expr(this.block(body, usage), body.span);
        let branches = tree.branches.iter().enumerate().map(|(index, (condition, body))| {
            let test = self.expr(condition);
            (if index == 0 { test } else { self.marked(test, condition.span) }, branch(self, body))
        });
        ExprKind::If(branches.collect(), tree.otherwise.as_ref().map(|body| Box::new(branch(self, body))))
    }

    #[inline(never)]
    pub(super) fn attempt(&mut self, tree: &ast::Try, usage: Use, span: Span) -> ExprKind {
        let mut body = block_expr(self.block(&tree.body, usage), tree.body.span);
        if !tree.catches.is_empty() {
            self.scopes.generator().iter_mut().for_each(|generator| generator.has_catch = true);
            let catches = tree.catches.iter().map(|catch| self.catch(catch, usage)).collect();
            body = Expr { kind: ExprKind::Try(Box::new(body), catches), span };
        }
        match &tree.cleanup {
            Some(cleanup) => ExprKind::Block(block(vec![self.handler(cleanup, "a `cleanup` block")], body)),
            None => body.kind,
        }
    }

    fn catch(&mut self, tree: &ast::Catch, usage: Use) -> Catch {
        let kind = tree.kind.as_ref().filter(|kind| kind.alias.is_some() || kind.ident.name != "Error");
        let filter = kind.and_then(|kind| {
            self.compiler.type_test(kind).map_err(|error| self.compiler.report(*error)).ok()
        });
        if let (Some(TypeTest::Library(name)), Some(kind), true) = (filter, kind, self.compiler.is_for_tools)
            && let Some(hint) = self.compiler.type_out_of_reach(name, kind.span())
        {
            let warning =
                Diagnostic::warning(kind.span(), format!("`{kind}` is only a kind of error here, not a box"));
            self.compiler.program.warnings.push(warning.with_hint(hint));
        }
        self.scope(|this| {
            let binding = tree.name.as_ref().map(|name| this.declare(name));
            Catch { filter, binding, body: this.block(&tree.body, usage) }
        })
    }
}

pub(super) fn is_lambda(expr: &ast::Expr) -> bool {
    match &expr.kind {
        ast::ExprKind::Paren(inner) => is_lambda(inner),
        kind => matches!(kind, ast::ExprKind::Lambda(_)),
    }
}
