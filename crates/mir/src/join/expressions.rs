//! Builds the JoinIR of expressions that make or store a value.

use nyash_kernel::protocol::method;
use nyash_model::hir::{BinaryOp, Constant, Expr, ExprKind, FormatPart, Primitive, Statement, Target};
use nyash_model::{FunctionId, Span};

use super::builder::{Builder, RETURN};
use super::{Operand, Var};
use crate::verify::Operation;
use crate::{Callable, Expectation, Op, Test};

impl Builder<'_> {
    pub fn expr(&mut self, expr: &Expr) -> Operand {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Constant(constant) => self.constant(*constant),
            ExprKind::Variable(variable) => self.read(*variable),
            ExprKind::Closure => Operand { var: Var(0), last: false },
            ExprKind::Cell(local) => self.cell(*local),
            ExprKind::Spread(array) => self.expr(array),
            ExprKind::Primitive(primitive, args) => self.primitive(*primitive, args, span),
            ExprKind::Unary(op, operand) => {
                let operand = self.expr(operand);
                self.operator(Op::Unary(*op), &[operand], span)
            }
            ExprKind::Chain(first, links) => self.chain(first, links),
            ExprKind::Call(function, args) => self.call(Callable::Function(*function), None, args, span),
            ExprKind::Extern(name, args) => self.call(Callable::Extern(*name), None, args, span),
            ExprKind::New(id, args) => self.call(Callable::Box(*id), None, args, span),
            ExprKind::NewProvided(name, args) => self.call(Callable::Provided(*name), None, args, span),
            ExprKind::FromProvided { parent, method, args } => {
                self.call(Callable::Parent { parent: *parent, method: *method }, None, args, span)
            }
            ExprKind::Variant(id, parts) => self.assemble(Op::NewVariant(*id), parts, span),
            ExprKind::Array(elements) => self.assemble(Op::NewArray, elements, span),
            ExprKind::Map(pairs) => self.map(pairs, span),
            ExprKind::Format(parts) => self.format(parts, span),
            ExprKind::Lambda(id) => self.lambda(*id, span),
            ExprKind::Throw(value) => self.assemble(Op::Throw, std::slice::from_ref(value), span),
            ExprKind::Fail { kind, message, operands } => {
                let operands = self.operands(None, operands);
                self.value(Op::Fail(*kind, *message), &operands, span)
            }
            ExprKind::Loop(..) | ExprKind::ForRange(_) | ExprKind::ForEach(_) => self.null_after(expr),
            ExprKind::Break | ExprKind::Continue | ExprKind::Return(_) => self.null_after(expr),
            ExprKind::Leave(..) | ExprKind::OnError(..) => self.null_after(expr),
            ExprKind::Assign(..) | ExprKind::Update(..) | ExprKind::Block(_) | ExprKind::If(..) => {
                self.joined(expr)
            }
            ExprKind::Match(..) | ExprKind::Try(..) | ExprKind::Labelled(..) => self.joined(expr),
        }
    }

    fn null_after(&mut self, expr: &Expr) -> Operand {
        self.effect(expr);
        self.constant(Constant::Null)
    }

    fn joined(&mut self, expr: &Expr) -> Operand {
        self.yielding(|builder, label| builder.deliver(expr, Some(label)))
    }

    pub fn effect(&mut self, expr: &Expr) {
        self.deliver(expr, None);
    }

    /// Evaluates an expression, and jumps to `target` with its value or, without one, releases that and goes on.
    pub fn deliver(&mut self, expr: &Expr, target: Option<super::Label>) {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Assign(place, value) => self.store(place, None, value, target, span),
            ExprKind::Update(place, op, value) => self.store(place, Some(*op), value, target, span),
            // Its value outlives its locals, even if nothing takes that.
            ExprKind::Block(block)
                if target.is_none()
                    && block.value.is_some()
                    && block.statements.iter().any(|each| matches!(each, Statement::Let(..))) =>
            {
                let value = self.joined(expr);
                self.discard(value);
            }
            ExprKind::Block(block) => self.block(block, target),
            ExprKind::Labelled(name, body) => self.labelled(*name, body, target),
            ExprKind::Leave(name, value) => self.leave(*name, value),
            ExprKind::OnError(body, handler) => {
                self.on_error(|builder| builder.effect(body), |builder| builder.effect(handler));
                self.deliver_null(target);
            }
            ExprKind::If(branches, otherwise) => self.conditional(branches, otherwise.as_deref(), target),
            ExprKind::Match(subject, arms) => self.matching(subject, arms, target, span),
            ExprKind::Try(body, catches) => self.attempt(body, catches, target),
            ExprKind::Return(value) => self.deliver(value, Some(RETURN)),
            ExprKind::Break | ExprKind::Continue => {
                let labels = self.loops[self.loops.len() - 1];
                self.jump(if matches!(expr.kind, ExprKind::Break) { labels.exit } else { labels.next }, None);
            }
            ExprKind::Loop(..) | ExprKind::ForRange(_) | ExprKind::ForEach(_) => {
                self.any_loop(expr);
                self.deliver_null(target);
            }
            _ => {
                let value = self.expr(expr);
                self.deliver_value(value, target);
            }
        }
    }

    pub fn deliver_value(&mut self, value: Operand, target: Option<super::Label>) {
        match target {
            Some(label) => self.jump(label, Some(value)),
            None => self.discard(value),
        }
    }

    pub fn deliver_null(&mut self, target: Option<super::Label>) {
        if let Some(label) = target {
            let null = self.constant(Constant::Null);
            self.jump(label, Some(null));
        }
    }

    pub fn operands(&mut self, first: Option<Operand>, rest: &[Expr]) -> Vec<Operand> {
        first.into_iter().chain(rest.iter().map(|arg| self.expr(arg))).collect()
    }

    /// An operation that takes its operands.
    fn assemble(&mut self, op: Op, parts: &[Expr], span: Span) -> Operand {
        let parts: Vec<_> = parts.iter().map(|part| self.owned(part)).collect();
        self.value(op, &parts, span)
    }

    pub fn owned(&mut self, expr: &Expr) -> Operand {
        let value = self.expr(expr);
        self.own(value)
    }

    fn primitive(&mut self, primitive: Primitive, args: &[Expr], span: Span) -> Operand {
        let op = match primitive {
            Primitive::Is(test) => Op::Is(Test::Type(test)),
            Primitive::IsVariant(id) => Op::Is(Test::Variant(id)),
            Primitive::ExpectBound => Op::Expect(Expectation::RangeBound),
            Primitive::Refuse(fault, wanted) => Op::Refuse(fault, wanted),
            Primitive::Make(id) => Op::Make(id),
            Primitive::Part(slot) => Op::Part(slot),
            Primitive::Fill(slot) => Op::Fill(slot),
            Primitive::Vacate(slot) => Op::Vacate(slot),
            Primitive::NewCell => Op::NewShared,
            Primitive::LoopKeys => Op::LoopKeys,
            Primitive::LoopItems { with_keys } => Op::LoopItems { with_keys },
            Primitive::SequenceLength => Op::SequenceLength,
            Primitive::SequenceItem => Op::SequenceItem,
            Primitive::Mark(id) => Op::Mark(id),
            Primitive::Yield | Primitive::YieldAll => unreachable!("the model has rewritten each generator"),
        };
        let operand =
            |(index, arg)| if op.takes(index, args.len()) { self.owned(arg) } else { self.expr(arg) };
        let operands: Vec<_> = args.iter().enumerate().map(operand).collect();
        self.value(op, &operands, span)
    }

    fn lambda(&mut self, id: FunctionId, span: Span) -> Operand {
        let lambda = &self.runtime.program()[id];
        let mut slots = Vec::from_iter(lambda.generator.map(|_| self.constant(Constant::Integer(0))));
        slots.extend(lambda.captures.iter().map(|capture| self.capture(capture.from, capture.shared)));
        self.value(lambda.generator.map_or(Op::NewClosure(id), Op::Make), &slots, span)
    }

    fn map(&mut self, pairs: &[(Expr, Expr)], span: Span) -> Operand {
        let operands = pairs.iter().flat_map(|(key, value)| [key, value]);
        let operands: Vec<_> = operands.map(|operand| self.expr(operand)).collect();
        self.value(Op::NewMap, &operands, span)
    }

    /// The call of a method that the language itself names.
    fn method(&self, name: &str) -> Op {
        Op::BoxCall(
            self.selector(self.runtime.program().names.find(name).expect("every program has this name")),
        )
    }

    fn format(&mut self, parts: &[FormatPart], span: Span) -> Operand {
        let shown = parts.iter().map(|part| match (self.expr(&part.value), part.spec) {
            (value, Some(spec)) => self.value(Op::Format(spec), &[value], part.value.span),
            (value, None) => self.show(value, None, part.value.span),
        });
        let shown: Vec<_> = shown.collect();
        self.value(Op::Join, &shown, span)
    }

    fn store(
        &mut self,
        place: &Target,
        op: Option<BinaryOp>,
        value: &Expr,
        target: Option<super::Label>,
        span: Span,
    ) {
        // An assignment that yields keeps its value while the target's operands go, which takes a scope.
        let keeps = |operand: Operand| if target.is_some() { operand.again() } else { operand };
        let (operands, get, set) = match place {
            Target::Variable(_) => (Vec::new(), None, None),
            Target::Field(receiver, name) => {
                let selector = self.selector(*name);
                (vec![self.expr(receiver)], Some(Op::GetField(selector)), Some(Op::SetField(selector)))
            }
            Target::Index(receiver, index) => (
                vec![self.expr(receiver), self.expr(index)],
                Some(self.method(method::GET)),
                Some(self.method(method::SET)),
            ),
        };
        let old = op.map(|op| match (place, get) {
            (Target::Variable(variable), _) => (op, self.read(*variable)),
            (_, get) => {
                let operands: Vec<_> = operands.iter().map(|operand| operand.again()).collect();
                (op, self.value(get.expect("a member has a getter"), &operands, span))
            }
        });
        let mut value = self.expr(value);
        if let Some((op, old)) = old {
            value = self.operator(Op::BinOp(op), &[old, value], span);
        }
        if target.is_some() {
            value = self.own(value);
        }
        match (place, set) {
            (Target::Variable(variable), _) => self.write(*variable, keeps(value)),
            (_, set) => {
                let stored =
                    if let Target::Field(..) = place { self.own(keeps(value)) } else { keeps(value) };
                let args: Vec<_> = operands.into_iter().map(keeps).chain([stored]).collect();
                let result = self.emit(set.expect("a member has a setter"), &args, span);
                result.into_iter().for_each(|result| self.discard(result));
            }
        }
        if let Some(label) = target {
            self.jump(label, Some(value));
        }
    }
}
