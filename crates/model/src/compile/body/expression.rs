//! Literals, operators, chains of calls, and pipelines.

use nyash_syntax::ast::{self, ExprKind as Tree};

use super::{Lowering, Use, block, block_expr, chain, local};
use crate::hir::{BinaryOp, CompareOp, Constant, Expr, ExprKind, Link, LinkKind, Statement, UnaryOp};
use crate::walk::link_operands;
use crate::{Diagnostic, MAX_SLOTS, Span};

/// A pipeline is nested calls. Each stage after this many is a statement instead, so that the tree stays shallow.
const MAX_NESTED_STAGES: usize = 8;

impl Lowering<'_> {
    pub(super) fn expr(&mut self, tree: &ast::Expr) -> Expr {
        self.expr_for(tree, Use::Value)
    }

    pub(super) fn exprs(&mut self, trees: &[ast::Expr]) -> Vec<Expr> {
        trees.iter().map(|tree| self.expr(tree)).collect()
    }

    pub(super) fn expr_for(&mut self, tree: &ast::Expr, usage: Use) -> Expr {
        let span = tree.span;
        let kind = match &tree.kind {
            Tree::Null
            | Tree::Bool(_)
            | Tree::Integer(_)
            | Tree::Float(_)
            | Tree::String(_)
            | Tree::Error => ExprKind::Constant(self.literal(tree)),
            Tree::Name(name) => return self.named(name, span, Vec::new(), span),
            Tree::Me => return self.receiver(span),
            Tree::Paren(inner) => return self.expr(inner),
            Tree::Assign(assign) => return self.assignment(assign),
            Tree::Chain { base, links } => return self.chain(base, links, None, span),
            Tree::Pipe { value, stages } => return self.pipeline(value, stages, span),
            Tree::New(new) => return self.instantiation(new, span),
            Tree::From(call) => return self.parent_call(call, span),
            Tree::ExternCall(call) => self.extern_call(call),
            Tree::Variant(value) => return self.variant(value, span),
            Tree::Lambda(lambda) => {
                return self.lambda("<lambda>", &lambda.signature, span, |this| {
                    this.block(&lambda.body, Use::Value)
                });
            }
            Tree::Interpolation(segments) => {
                ExprKind::Format(segments.iter().map(|segment| self.format_part(segment, span)).collect())
            }
            Tree::Array(elements) => self.array(elements, span),
            Tree::Map(entries) => self.map(entries, span),
            Tree::Tuple(parts) => self.tuple(parts, span),
            Tree::Range(range) => self.range(range, span),
            Tree::Spread(_) => return self.misplaced_spread(span),
            Tree::Unary { op, operand } => unary(*op, self.expr(operand)),
            Tree::Binary { first, rest } => self.operations(first, rest),
            Tree::Conditional { branches, otherwise } => ExprKind::If(
                branches.iter().map(|(condition, then)| (self.expr(condition), self.expr(then))).collect(),
                Some(Box::new(self.expr(otherwise))),
            ),
            Tree::Block(body) => ExprKind::Block(self.block(body, usage)),
            Tree::If(tree) => self.conditional(tree, usage),
            Tree::Match(tree) => self.matching(tree, usage, span),
            Tree::Try(tree) => self.attempt(tree, usage, span),
        };
        Expr { kind, span }
    }

    #[inline(never)]
    fn tuple(&mut self, parts: &[ast::Expr], span: Span) -> ExprKind {
        if parts.len() > MAX_SLOTS {
            return self
                .refuse(Diagnostic::error(span, format!("a tuple can have at most {MAX_SLOTS} parts")))
                .kind;
        }
        ExprKind::Variant(self.compiler.tuple(parts.len()), self.exprs(parts))
    }

    #[inline(never)]
    fn operations(&mut self, first: &ast::Expr, rest: &[ast::Operation]) -> ExprKind {
        let mut first = self.expr(first);
        if let [ast::Operation { op: ast::BinaryOp::Power, op_span, operand }] = rest {
            let exponent = self.expr(operand);
            return self.power(first, exponent, *op_span).kind;
        }
        let mut links: Vec<_> = rest.iter().map(|step| operation(step, self.expr(&step.operand))).collect();
        if let [before @ .., Link { kind: LinkKind::OrElse(_), .. }] = &mut links[..] {
            self.forgive_last_link(&mut first);
            before.iter_mut().flat_map(link_operands).for_each(|operand| self.forgive_last_link(operand));
        }
        ExprKind::Chain(Box::new(first), links)
    }

    /// No declaration hides the symbol. A type before its dot is needed as if the program had named it.
    #[inline(never)]
    fn extern_call(&mut self, call: &ast::ExternCall) -> ExprKind {
        if let Some((owner, _)) = call.symbol.split_once('.')
            && owner.starts_with(char::is_uppercase)
        {
            let owner = self.intern(owner);
            self.compiler.use_library_type(owner);
        }
        ExprKind::Extern(self.intern(&call.symbol), self.arguments(&call.args))
    }

    pub(super) fn literal(&mut self, tree: &ast::Expr) -> Constant {
        match &tree.kind {
            Tree::Bool(value) => Constant::Bool(*value),
            Tree::Integer(value) => Constant::Integer(*value),
            Tree::Float(value) => Constant::Float(value.to_bits()),
            Tree::String(text) => Constant::Text(self.intern(text)),
            _ => Constant::Null,
        }
    }

    /// With `piped`, the chain is a stage of a pipeline, and ends by calling something with that first.
    #[inline(never)]
    pub(super) fn chain(
        &mut self,
        base: &ast::Expr,
        trees: &[ast::Link],
        piped: Option<Expr>,
        span: Span,
    ) -> Expr {
        let mut links = Vec::with_capacity(trees.len());
        trees.iter().for_each(|tree| self.link(tree, &mut links));
        if let Some(value) = piped {
            let is_index = matches!(trees.last(), Some(ast::Link { kind: ast::LinkKind::Index(_), .. }));
            match links.last_mut().map(|last| &mut last.kind).filter(|_| !is_index) {
                Some(LinkKind::Method(_, args) | LinkKind::Call(args)) => args.insert(0, value),
                Some(last @ &mut LinkKind::Field(name)) => *last = LinkKind::Method(name, vec![value]),
                _ => links.push(Link { kind: LinkKind::Call(vec![value]), span }),
            }
        }
        let starts_with_index =
            matches!(trees.first(), Some(ast::Link { kind: ast::LinkKind::Index(_), .. }));
        match &base.kind {
            Tree::Name(name) if !starts_with_index => self.named(name, base.span, links, span),
            _ => {
                let first = self.expr(base);
                self.member_chain(first, links, span)
            }
        }
    }

    /// A chain whose first value has been resolved.
    pub(super) fn member_chain(&mut self, first: Expr, mut links: Vec<Link>, span: Span) -> Expr {
        if self.entry.is_some() {
            self.note_method_calls(&first, &links);
        }
        self.forgive_around_skips(&mut links);
        links.iter_mut().for_each(|link| self.lend_iterator(link));
        chain(first, links, span)
    }

    fn link(&mut self, tree: &ast::Link, out: &mut Vec<Link>) {
        let mut span = tree.span;
        if let ast::LinkKind::Field { name, null_safe } | ast::LinkKind::Method { name, null_safe, .. } =
            &tree.kind
        {
            out.extend(null_safe.then_some(Link { kind: LinkKind::SkipIfNull, span }));
            span = name.span.to(span);
        }
        let kind = match &tree.kind {
            ast::LinkKind::Field { name, .. } => LinkKind::Field(self.intern(&name.name)),
            ast::LinkKind::Method { name, args, .. } => {
                LinkKind::Method(self.intern(&name.name), self.arguments(args))
            }
            ast::LinkKind::Call(args) => LinkKind::Call(self.arguments(args)),
            ast::LinkKind::Index(index) => LinkKind::Method(self.intern("get"), vec![self.expr(index)]),
            ast::LinkKind::Propagate => {
                self.check_return("?", span);
                if self.scopes.generator().is_some() {
                    let error = Diagnostic::error(
                        span,
                        "`?` cannot return an Err from a generator, which only yields",
                    );
                    self.compiler.report(error.with_hint("test the result, and `yield` it or `throw`"));
                }
                LinkKind::Propagate
            }
        };
        out.push(Link { kind, span });
    }

    #[inline(never)]
    fn pipeline(&mut self, value: &ast::Expr, stages: &[ast::Expr], span: Span) -> Expr {
        let mut value = self.expr(value);
        let (mut carrier, mut statements) = (None, Vec::new());
        for (done, stage) in stages.iter().enumerate() {
            if done >= MAX_NESTED_STAGES {
                let id = *carrier.get_or_insert_with(|| self.temporary("#piped", span));
                let so_far = std::mem::replace(&mut value, local(id, stage.span));
                if statements.is_empty() {
                    statements.push(Statement::Let(id, so_far));
                } else {
                    statements.push(self.assign_local(id, so_far));
                }
            }
            value = match &stage.kind {
                Tree::Chain { base, links } => self.chain(base, links, Some(value), stage.span),
                _ => self.chain(stage, &[], Some(value), stage.span),
            };
        }
        if statements.is_empty() { value } else { block_expr(block(statements, value), span) }
    }
}

fn unary(op: ast::UnaryOp, operand: Expr) -> ExprKind {
    let op = match (op, &operand.kind) {
        (ast::UnaryOp::Negate, &ExprKind::Constant(Constant::Integer(value))) if value != i64::MIN => {
            return ExprKind::Constant(Constant::Integer(-value));
        }
        (ast::UnaryOp::Negate, &ExprKind::Constant(Constant::Float(bits))) => {
            return ExprKind::Constant(Constant::Float((-f64::from_bits(bits)).to_bits()));
        }
        (ast::UnaryOp::Negate, _) => UnaryOp::Negate,
        (ast::UnaryOp::Not, _) => UnaryOp::Not,
        (ast::UnaryOp::BitNot, _) => UnaryOp::Invert,
        (ast::UnaryOp::Weak, _) => UnaryOp::Weak,
        (ast::UnaryOp::Await, _) => UnaryOp::Await,
    };
    ExprKind::Unary(op, Box::new(operand))
}

fn operation(tree: &ast::Operation, right: Expr) -> Link {
    use ast::BinaryOp::*;
    let kind = match tree.op {
        Coalesce => LinkKind::OrElse(right),
        Or => LinkKind::Or(right),
        And => LinkKind::And(right),
        Equal => LinkKind::Compare(CompareOp::Equal, right),
        NotEqual => LinkKind::Compare(CompareOp::NotEqual, right),
        Less => LinkKind::Compare(CompareOp::Less, right),
        LessEqual => LinkKind::Compare(CompareOp::LessOrEqual, right),
        Greater => LinkKind::Compare(CompareOp::Greater, right),
        GreaterEqual => LinkKind::Compare(CompareOp::GreaterOrEqual, right),
        op => LinkKind::Binary(arithmetic(op).expect("the other operators are arithmetic"), right),
    };
    Link { kind, span: tree.op_span }
}

pub(super) fn arithmetic(op: ast::BinaryOp) -> Option<BinaryOp> {
    use ast::BinaryOp::*;
    Some(match op {
        Add => BinaryOp::Add,
        Subtract => BinaryOp::Subtract,
        Multiply => BinaryOp::Multiply,
        Divide => BinaryOp::Divide,
        Remainder => BinaryOp::Remainder,
        BitAnd => BinaryOp::And,
        BitOr => BinaryOp::Or,
        BitXor => BinaryOp::Xor,
        ShiftLeft => BinaryOp::ShiftLeft,
        ShiftRight => BinaryOp::ShiftRight,
        Coalesce | Or | And | Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual | Power => {
            return None;
        }
    })
}
