//! The parts of a syntax tree as one list, for code that looks for a certain form wherever it stands.

use nyash_model::{FileId, Span};
use nyash_syntax::ast::*;

use super::{Analysis, ROOT};

#[derive(Clone, Copy)]
pub enum Node<'t> {
    Routine(Routine<'t>),
    Statement(&'t Stmt),
    Expr(&'t Expr),
    /// Nothing takes its value. It comes as an `Expr` too.
    Dropped(&'t Expr),
    Global(&'t Variable),
    Field(&'t Field),
    Annotation(&'t Type),
    /// The type of a variant's part that has no name.
    Part(&'t Type),
    /// The `<T, U>` of a declaration, and that declaration.
    Generics(&'t Type, Span),
}

/// A function, a method or a lambda.
#[derive(Clone, Copy)]
pub struct Routine<'t> {
    /// That of a lambda is the local that is declared with it, if one is.
    pub name: Option<&'t Ident>,
    pub signature: &'t WrittenSignature,
    pub body: &'t Block,
    pub span: Span,
    pub is_lambda: bool,
}

impl<'t> Node<'t> {
    pub fn as_routine(self) -> Option<Routine<'t>> {
        if let Self::Routine(routine) = self { Some(routine) } else { None }
    }
}

impl Analysis {
    /// Those of the code that the program takes from a file, each before its parts.
    pub fn nodes(&self, file: FileId) -> Vec<Node<'_>> {
        let (mut nodes, items) = (Nodes(Vec::new()), self.survey.tree(file).items.iter());
        items.filter(|item| file == ROOT || nyash_model::is_exported(item)).for_each(|item| nodes.item(item));
        nodes.0
    }
}

struct Nodes<'t>(Vec<Node<'t>>);

impl<'t> Nodes<'t> {
    fn item(&mut self, item: &'t Item) {
        match item {
            Item::Global(global) => {
                for variable in &global.variables {
                    self.0.push(Node::Global(variable));
                    self.typed(&variable.annotation, &variable.value);
                }
            }
            Item::Function(function) => self.function(function),
            Item::Box(tree) => {
                self.generics(&tree.generics, tree.span);
                tree.members.iter().for_each(|member| self.member(member));
            }
            Item::Interface(tree) => {
                self.generics(&tree.generics, tree.span);
                tree.methods.iter().for_each(|method| self.signature(&method.signature, method.span));
            }
            Item::Enum(tree) => {
                self.generics(&tree.generics, tree.span);
                for variant in &tree.variants {
                    match &variant.parts {
                        Parts::None => {}
                        Parts::Positional(types) => self.0.extend(types.iter().map(Node::Part)),
                        Parts::Named(parts) => {
                            parts.iter().for_each(|part| self.typed(&part.annotation, None))
                        }
                    }
                }
            }
            Item::Stmt(statement) => self.statement(statement, true),
        }
    }

    fn member(&mut self, member: &'t Member) {
        match member {
            Member::Field(field) => self.field(field),
            Member::Fields { fields, .. } => fields.iter().for_each(|field| self.field(field)),
            Member::Property(property) => self.typed(&property.annotation, [&property.body]),
            Member::Method(method) => self.function(method),
            Member::Using(_) => {}
        }
    }

    fn field(&mut self, field: &'t Field) {
        self.0.push(Node::Field(field));
        self.typed(&field.annotation, &field.value);
    }

    fn typed(&mut self, annotation: &'t Option<Box<Type>>, value: impl IntoIterator<Item = &'t Expr>) {
        self.0.extend(annotation.as_deref().map(Node::Annotation));
        self.exprs(value);
    }

    fn generics(&mut self, generics: &'t Option<Box<Type>>, scope: Span) {
        self.0.extend(generics.as_deref().map(|generics| Node::Generics(generics, scope)));
    }

    fn signature(&mut self, signature: &'t WrittenSignature, scope: Span) {
        self.generics(&signature.generics, scope);
        signature.params.iter().for_each(|param| self.typed(&param.annotation, param.default.as_deref()));
        self.typed(&signature.result, None);
    }

    fn function(&mut self, Function { name, signature, body, span, .. }: &'t Function) {
        self.routine(Routine { name: Some(name), signature, body, span: *span, is_lambda: false });
    }

    fn lambda(&mut self, name: Option<&'t Ident>, Lambda { signature, body }: &'t Lambda, span: Span) {
        self.routine(Routine { name, signature, body, span, is_lambda: true });
    }

    fn routine(&mut self, routine: Routine<'t>) {
        self.0.push(Node::Routine(routine));
        self.signature(routine.signature, routine.span);
        self.block(routine.body, !routine.is_lambda || routine.signature.yields);
    }

    fn block(&mut self, block: &'t Block, is_dropped: bool) {
        for (index, statement) in block.statements.iter().enumerate() {
            self.statement(statement, is_dropped || index + 1 < block.statements.len());
        }
    }

    fn statement(&mut self, statement: &'t Stmt, is_dropped: bool) {
        self.0.push(Node::Statement(statement));
        match &statement.kind {
            StmtKind::Expr(expr) => self.expr(expr, is_dropped),
            StmtKind::Local { variables, fini } => {
                for Variable { name, annotation, value } in variables {
                    if let Some(Expr { kind: ExprKind::Lambda(lambda), span }) = value {
                        self.typed(annotation, None);
                        self.lambda(name.as_name(), lambda, *span);
                    } else {
                        self.typed(annotation, value);
                    }
                }
                fini.iter().for_each(|handler| self.block(handler, true));
            }
            StmtKind::Assign(assign) => self.exprs([&assign.target, &assign.value]),
            StmtKind::Unpack(unpack) => self.exprs([&unpack.value]),
            StmtKind::Nowait(variable) => self.typed(&variable.annotation, &variable.value),
            StmtKind::Function(function) => self.function(function),
            StmtKind::Loop(tree) => {
                self.exprs(&tree.condition);
                self.block(&tree.body, true);
            }
            StmtKind::For(tree) => {
                self.exprs([&tree.source]);
                self.block(&tree.body, true);
            }
            StmtKind::Return(value) | StmtKind::Yield(value) => self.exprs(value),
            StmtKind::Throw(value) => self.exprs([value]),
            StmtKind::Fini(handler) => self.block(handler, true),
            StmtKind::Break | StmtKind::Continue | StmtKind::Using(_) => {}
        }
    }

    fn exprs(&mut self, exprs: impl IntoIterator<Item = &'t Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr, false));
    }

    fn expr(&mut self, expr: &'t Expr, is_dropped: bool) {
        self.0.push(Node::Expr(expr));
        self.0.extend(is_dropped.then_some(Node::Dropped(expr)));
        match &expr.kind {
            ExprKind::Null | ExprKind::Bool(_) | ExprKind::Integer(_) | ExprKind::Float(_) => {}
            ExprKind::String(_) | ExprKind::Name(_) | ExprKind::Me | ExprKind::Error => {}
            ExprKind::Interpolation(segments) => self.exprs(segments.iter().flat_map(Segment::exprs)),
            ExprKind::Array(parts) | ExprKind::Tuple(parts) => self.exprs(parts),
            ExprKind::Range(range) => self.exprs([&range.start, &range.end].into_iter().chain(&range.step)),
            ExprKind::Map(entries) => {
                self.exprs(entries.iter().flat_map(|entry| entry.key.iter().chain([&entry.value])))
            }
            ExprKind::Lambda(lambda) => self.lambda(None, lambda, expr.span),
            ExprKind::New(new) => self.typed(&new.generics, &new.args),
            ExprKind::From(call) => self.exprs(&call.args),
            ExprKind::ExternCall(call) => self.exprs(&call.args),
            ExprKind::Variant(value) => match &value.parts {
                Parts::None => {}
                Parts::Positional(parts) => self.exprs(parts),
                Parts::Named(parts) => self.exprs(parts.iter().map(|(_, part)| part)),
            },
            ExprKind::Paren(inner) => self.expr(inner, is_dropped),
            ExprKind::Spread(operand) | ExprKind::Unary { operand, .. } => self.expr(operand, false),
            ExprKind::Assign(assign) => self.exprs([&assign.target, &assign.value]),
            ExprKind::Binary { first, rest } => {
                self.exprs([&**first].into_iter().chain(rest.iter().map(|step| &step.operand)))
            }
            ExprKind::Pipe { value, stages } => self.exprs([&**value].into_iter().chain(stages)),
            ExprKind::Conditional { branches, otherwise } => {
                self.exprs(branches.iter().flat_map(|(test, then)| [test, then]).chain([&**otherwise]))
            }
            ExprKind::Chain { base, links } => {
                self.exprs([&**base].into_iter().chain(links.iter().flat_map(operands)))
            }
            ExprKind::Block(block) => self.block(block, is_dropped),
            ExprKind::If(tree) => {
                for (condition, body) in &tree.branches {
                    self.expr(condition, false);
                    self.block(body, is_dropped);
                }
                tree.otherwise.iter().for_each(|body| self.block(body, is_dropped));
            }
            ExprKind::Match(tree) => {
                self.expr(&tree.subject, false);
                for arm in &tree.arms {
                    self.exprs(&arm.guard);
                    self.expr(&arm.body, is_dropped);
                }
            }
            ExprKind::Try(tree) => {
                self.block(&tree.body, is_dropped);
                tree.catches.iter().for_each(|catch| self.block(&catch.body, is_dropped));
                tree.cleanup.iter().for_each(|cleanup| self.block(cleanup, true));
            }
        }
    }
}

fn operands(link: &Link) -> &[Expr] {
    match &link.kind {
        LinkKind::Method { args, .. } | LinkKind::Call(args) => args,
        LinkKind::Index(index) => std::slice::from_ref(index),
        LinkKind::Field { .. } | LinkKind::Propagate => &[],
    }
}

/// Whether it is null, a bool, a number or a string, as written.
pub fn is_scalar(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Null | ExprKind::Bool(_) | ExprKind::Integer(_) | ExprKind::Float(_) => true,
        ExprKind::String(_) | ExprKind::Interpolation(_) => true,
        ExprKind::Paren(inner) | ExprKind::Unary { operand: inner, .. } => is_scalar(inner),
        _ => false,
    }
}
