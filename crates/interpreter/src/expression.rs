//! The expressions that compute or store a value.

use nyash_kernel::protocol::method;
use nyash_kernel::{Outcome, Raised, Selector, Value, unchecked};
use nyash_model::hir::{
    BinaryOp, Expr, ExprKind, FormatPart, Link, LinkKind, LocalId, Target, UnaryOp, Variable,
};
use nyash_model::{FunctionId, Span, TypeTest};

use crate::frame::{Flow, Frame, Leave, call};
use crate::primitive;

/// The temporaries of one operation, which are released last first.
struct Operands(Vec<Value>);

impl Drop for Operands {
    fn drop(&mut self) {
        while self.0.pop().is_some() {}
    }
}

impl Frame<'_> {
    pub fn evaluate(&mut self, expr: &Expr) -> Flow {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Constant(constant) => Ok(self.session.constant(*constant)),
            ExprKind::Variable(variable) => Ok(self.read(*variable)),
            ExprKind::Assign(target, value) => self.assign(target, None, value, true, expr.span),
            ExprKind::Update(target, op, value) => self.assign(target, Some(*op), value, true, expr.span),
            ExprKind::Chain(first, links) => self.chain(first, links),
            ExprKind::Unary(_, operand) | ExprKind::Throw(operand) => {
                self.operation(expr, std::slice::from_ref(operand))
            }
            ExprKind::Call(_, operands)
            | ExprKind::Extern(_, operands)
            | ExprKind::New(_, operands)
            | ExprKind::NewProvided(_, operands)
            | ExprKind::FromProvided { args: operands, .. }
            | ExprKind::Variant(_, operands)
            | ExprKind::Array(operands)
            | ExprKind::Primitive(_, operands)
            | ExprKind::Fail { operands, .. } => self.operation(expr, operands),
            ExprKind::Map(pairs) => self.map(pairs, span),
            ExprKind::Format(parts) => self.format(parts, span),
            ExprKind::Lambda(function) => Ok(self.lambda(*function)),
            ExprKind::Block(block) => self.block(block),
            ExprKind::If(branches, otherwise) => self.conditional(branches, otherwise.as_deref()),
            ExprKind::Match(subject, arms) => self.matching(subject, arms, span),
            ExprKind::Try(body, catches) => self.attempt(body, catches),
            ExprKind::Loop(condition, body) => self.repeat(condition.as_deref(), body, span),
            ExprKind::ForRange(range) => self.for_range(range, span),
            ExprKind::ForEach(each) => self.for_each(each, span),
            ExprKind::Break => Err(Leave::Break),
            ExprKind::Continue => Err(Leave::Continue),
            ExprKind::Return(value) => Err(Leave::Return(self.evaluate(value)?)),
            ExprKind::Spread(array) => self.evaluate(array),
            ExprKind::Labelled(label, body) => self.labelled(*label, body),
            ExprKind::Leave(label, value) => Err(Leave::To(*label, self.evaluate(value)?)),
            ExprKind::OnError(body, handler) => self.on_error(body, handler),
            ExprKind::Closure => Ok(self.closure.cloned().unwrap_or_default()),
            ExprKind::Cell(local) => Ok(self.storage(Variable::Local(*local))),
        }
    }

    /// Evaluates an expression whose value nothing takes.
    pub fn perform(&mut self, expr: &Expr) -> Flow<()> {
        let value = match &expr.kind {
            ExprKind::Assign(target, value) => self.assign(target, None, value, false, expr.span),
            ExprKind::Update(target, op, value) => self.assign(target, Some(*op), value, false, expr.span),
            _ => self.evaluate(expr),
        };
        value.map(drop)
    }

    /// `place` is where a value that is no condition is reported.
    #[inline(never)]
    pub fn holds(&mut self, condition: &Expr, place: Span) -> Flow<bool> {
        let value = self.evaluate(condition)?;
        self.at(place, self.session.truth(&value))
    }

    fn operands(&mut self, exprs: &[Expr]) -> Flow<Operands> {
        let mut operands = Operands(Vec::with_capacity(exprs.len()));
        for expr in exprs {
            operands.0.push(self.evaluate(expr)?);
        }
        Ok(operands)
    }

    /// An expression that evaluates all its operands and then acts.
    #[inline(never)]
    fn operation(&mut self, expr: &Expr, exprs: &[Expr]) -> Flow {
        let mut operands = self.operands(exprs)?;
        let outcome = match &expr.kind {
            kind if spreads(exprs) => self.spread(kind, &operands.0),
            ExprKind::Call(id, _) if self.is_passed_as_written(*id, exprs.len()) => {
                call(self.session, *id, &operands.0)
            }
            kind => self.act(kind, &mut operands.0),
        };
        self.at(expr.span, outcome)
    }

    fn is_passed_as_written(&self, id: FunctionId, inputs: usize) -> bool {
        let function = &self.session.program()[id];
        inputs == function.inputs() && !function.takes.has_rest()
    }

    #[inline(never)]
    fn spread(&self, kind: &ExprKind, operands: &[Value]) -> Outcome {
        self.session.spreading(operands, |args| self.act(kind, &mut args.to_vec()))
    }

    /// The method that the left operand has for an operator, if it has one, called with the others.
    fn overloaded(&self, symbol: &str, left: &Value, others: &[Value]) -> Option<Outcome> {
        let (session, arity) = (self.session, others.len() as u32);
        let name = session.program().operator(symbol, arity)?;
        let has_it = session.runtime().passes(left.class(), TypeTest::Method(name, arity));
        has_it.then(|| session.ny_call_method(left, Selector { name, from: None }, others))
    }

    #[inline(never)]
    fn binary(&self, op: BinaryOp, left: &Value, right: &Value) -> Outcome {
        let own = self.overloaded(op.symbol(), left, std::slice::from_ref(right));
        own.unwrap_or_else(|| self.session.binary(op, left, right))
    }

    #[inline(never)]
    fn act(&self, kind: &ExprKind, args: &mut Vec<Value>) -> Result<Value, Raised> {
        let (session, program) = (self.session, self.session.program());
        match *kind {
            // SAFETY: the model gives a method its receiver.
            ExprKind::Call(id, _) => unsafe { unchecked::call_function(session, id, args) },
            ExprKind::Primitive(primitive, _) => primitive::perform(session, primitive, args),
            ExprKind::Unary(UnaryOp::Negate, _)
                if let Some(outcome) = self.overloaded("-", &args[0], &[]) =>
            {
                outcome
            }
            ExprKind::Unary(op, _) => session.unary(op, &args[0]),
            ExprKind::Throw(_) => Err(session.throw(args.remove(0))),
            ExprKind::Extern(name, _) => session.call_extern(&program[name], args),
            ExprKind::New(id, _) => session.ny_new_box(session.runtime().box_class(id), args),
            ExprKind::NewProvided(name, _) => {
                session.ny_new_box(session.provided_class(&program[name])?, args)
            }
            ExprKind::FromProvided { parent, method, .. } => {
                session.call_parent(&args[0], parent, method, &args[1..])
            }
            // SAFETY: the model has checked the number of parts, and they are all evaluated.
            ExprKind::Variant(id, _) => Ok(unsafe { unchecked::variant(session, id, args.drain(..)) }),
            ExprKind::Array(_) => session.array_literal(args.drain(..)),
            ExprKind::Fail { kind, message, .. } => Err(session.raise(kind.into(), &program[message])),
            _ => unreachable!("the other expressions choose which operands to evaluate"),
        }
    }

    #[inline(never)]
    fn chain(&mut self, first: &Expr, links: &[Link]) -> Flow {
        let mut value = self.evaluate(first)?;
        for link in links {
            value = match &link.kind {
                LinkKind::SkipIfNull if value.is_null() => break,
                LinkKind::OrElse(right) if value.is_null() => self.evaluate(right)?,
                LinkKind::SkipIfNull | LinkKind::OrElse(_) => value,
                LinkKind::And(right) => self.logical(value, false, right, link.span)?,
                LinkKind::Or(right) => self.logical(value, true, right, link.span)?,
                LinkKind::Method(_, args) | LinkKind::Call(args) => self.call_link(&value, link, args)?,
                LinkKind::With(local, expr) => self.lending(*local, &value, expr)?,
                LinkKind::Binary(..) | LinkKind::Compare(..) | LinkKind::Field(_) | LinkKind::Propagate => {
                    self.operator_link(&value, link)?
                }
            };
        }
        Ok(value)
    }

    #[inline(never)]
    fn lending(&mut self, local: LocalId, value: &Value, expr: &Expr) -> Flow {
        self.with_local(local, value.clone(), |frame| frame.evaluate(expr))
    }

    /// `right` is left alone if the truth of `left` is the one that `settles` the result.
    #[inline(never)]
    fn logical(&mut self, left: Value, settles: bool, right: &Expr, place: Span) -> Flow {
        let truth = self.at(place, self.session.truth(&left))?;
        drop(left);
        Ok(Value::from(if truth == settles { truth } else { self.holds(right, place)? }))
    }

    #[inline(never)]
    fn call_link(&mut self, value: &Value, link: &Link, exprs: &[Expr]) -> Flow {
        let args = self.operands(exprs)?;
        let call = |args: &[Value]| match link.kind {
            LinkKind::Method(name, _) => self.session.ny_call_method(value, self.selector(name), args),
            _ => self.session.call_value(value, args),
        };
        let outcome = if spreads(exprs) { self.session.spreading(&args.0, call) } else { call(&args.0) };
        self.at(link.span, outcome)
    }

    #[inline(never)]
    fn operator_link(&mut self, value: &Value, link: &Link) -> Flow {
        let (session, place) = (self.session, link.span);
        match &link.kind {
            LinkKind::Binary(op, right) => {
                let right = self.evaluate(right)?;
                self.at(place, self.binary(*op, value, &right))
            }
            LinkKind::Compare(op, right) => {
                let right = self.evaluate(right)?;
                self.at(place, session.compare(*op, value, &right).map(Value::from))
            }
            LinkKind::Field(name) => self.at(place, session.get_field(value, self.selector(*name))),
            _ => self.at(place, session.propagated(value))?.map_err(|_| Leave::Return(value.clone())),
        }
    }

    /// Unless it `yields` the value, it does not keep it alive once it is stored.
    #[inline(never)]
    fn assign(
        &mut self,
        target: &Target,
        op: Option<BinaryOp>,
        value: &Expr,
        yields: bool,
        place: Span,
    ) -> Flow {
        let session = self.session;
        let receiver = match target {
            Target::Variable(_) => Value::NULL,
            Target::Field(receiver, _) | Target::Index(receiver, _) => self.evaluate(receiver)?,
        };
        let mut args = match target {
            Target::Index(_, index) => self.operands(std::slice::from_ref(index))?,
            _ => Operands(Vec::new()),
        };
        let value = match op {
            None => self.evaluate(value)?,
            Some(op) => {
                let old = match target {
                    Target::Variable(variable) => self.read(*variable),
                    Target::Field(_, name) => {
                        self.at(place, session.get_field(&receiver, self.selector(*name)))?
                    }
                    Target::Index(..) => self.call_named(&receiver, method::GET, &args.0, place)?,
                };
                let operand = self.evaluate(value)?;
                self.at(place, self.binary(op, &old, &operand))?
            }
        };
        let result = if yields { value.clone() } else { Value::NULL };
        match target {
            Target::Variable(variable) => self.write(*variable, value),
            Target::Field(_, name) => {
                self.at(place, session.set_field(&receiver, self.selector(*name), value))?
            }
            Target::Index(..) => {
                args.0.push(value);
                self.call_named(&receiver, method::SET, &args.0, place)?;
            }
        }
        Ok(result)
    }

    /// The call of a method that the language itself names.
    #[inline(never)]
    fn call_named(&self, receiver: &Value, name: &str, args: &[Value], place: Span) -> Flow {
        let name = self.session.program().names.find(name).expect("every program has this name");
        self.at(place, self.session.ny_call_method(receiver, self.selector(name), args))
    }

    #[inline(never)]
    fn map(&mut self, pairs: &[(Expr, Expr)], place: Span) -> Flow {
        let mut operands = Operands(Vec::with_capacity(pairs.len() * 2));
        for (key, value) in pairs {
            operands.0.push(self.evaluate(key)?);
            operands.0.push(self.evaluate(value)?);
        }
        self.at(place, self.session.map_literal(&operands.0))
    }

    #[inline(never)]
    fn format(&mut self, parts: &[FormatPart], place: Span) -> Flow {
        let mut texts = Vec::with_capacity(parts.len());
        for part in parts {
            let value = self.evaluate(&part.value)?;
            let text = match &part.spec {
                Some(spec) => self.session.format(&value, spec),
                None => self.session.display(&value),
            };
            texts.push(self.at(part.value.span, text)?);
        }
        self.at(place, self.session.join(&texts))
    }

    #[inline(never)]
    fn lambda(&self, function: FunctionId) -> Value {
        let (session, lambda) = (self.session, &self.session.program()[function]);
        let captures = lambda.captures.iter().map(|capture| self.storage(capture.from));
        // SAFETY: these are the function's own captures, and `storage` gives a shared one as its cell.
        unsafe {
            match lambda.generator {
                Some(id) => {
                    unchecked::builtin_box(session, id, [Value::from(0_i64)].into_iter().chain(captures))
                }
                None => unchecked::closure(session, function, captures),
            }
        }
    }
}

fn spreads(args: &[Expr]) -> bool {
    matches!(args.last(), Some(Expr { kind: ExprKind::Spread(_), .. }))
}
