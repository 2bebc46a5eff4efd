//! The expressions that compute or store a value.

use nyash_kernel::protocol::method;
use nyash_kernel::{Raised, Value, unchecked};
use nyash_model::hir::{BinaryOp, Expr, ExprKind, FormatPart, Link, LinkKind, Target};
use nyash_model::{FunctionId, Span};

use crate::frame::{Flow, Frame, Leave, call};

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
            | ExprKind::Fail { operands, .. } => self.operation(expr, operands),
            ExprKind::Map(pairs) => self.map(pairs, span),
            ExprKind::Format(parts) => self.format(parts, span),
            ExprKind::Lambda(function) => Ok(self.lambda(*function)),
            ExprKind::Block(block) => self.block(block),
            ExprKind::If(branches, otherwise) => self.conditional(branches, otherwise.as_deref()),
            ExprKind::Match(subject, arms) => self.matching(subject, arms, span),
            ExprKind::Try(body, catches) => self.attempt(body, catches),
            ExprKind::Future(body) => self.future(body),
            ExprKind::Loop(condition, body) => self.repeat(condition.as_deref(), body, span),
            ExprKind::ForRange(range) => self.for_range(range, span),
            ExprKind::ForEach(each) => self.for_each(each, span),
            ExprKind::Break => Err(Leave::Break),
            ExprKind::Continue => Err(Leave::Continue),
            ExprKind::Return(value) => Err(Leave::Return(self.evaluate(value)?)),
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
    fn operation(&mut self, expr: &Expr, operands: &[Expr]) -> Flow {
        let mut operands = self.operands(operands)?;
        let outcome = match &expr.kind {
            ExprKind::Call(function, _) => call(self.session, *function, &operands.0),
            kind => self.act(kind, &mut operands.0),
        };
        self.at(expr.span, outcome)
    }

    #[inline(never)]
    fn act(&self, kind: &ExprKind, args: &mut Vec<Value>) -> Result<Value, Raised> {
        let (session, program) = (self.session, self.session.program());
        match *kind {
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
                LinkKind::Binary(..) | LinkKind::Compare(..) | LinkKind::Field(_) | LinkKind::Propagate => {
                    self.operator_link(&value, link)?
                }
            };
        }
        Ok(value)
    }

    /// `right` is left alone if the truth of `left` is the one that `settles` the result.
    #[inline(never)]
    fn logical(&mut self, left: Value, settles: bool, right: &Expr, place: Span) -> Flow {
        let truth = self.at(place, self.session.truth(&left))?;
        drop(left);
        Ok(Value::from(if truth == settles { truth } else { self.holds(right, place)? }))
    }

    #[inline(never)]
    fn call_link(&mut self, value: &Value, link: &Link, args: &[Expr]) -> Flow {
        let args = self.operands(args)?;
        let outcome = match link.kind {
            LinkKind::Method(name, _) => self.session.ny_call_method(value, self.selector(name), &args.0),
            _ => self.session.call_value(value, &args.0),
        };
        self.at(link.span, outcome)
    }

    #[inline(never)]
    fn operator_link(&mut self, value: &Value, link: &Link) -> Flow {
        let (session, place) = (self.session, link.span);
        match &link.kind {
            LinkKind::Binary(op, right) => {
                let right = self.evaluate(right)?;
                self.at(place, session.binary(*op, value, &right))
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
                self.at(place, session.binary(op, &old, &operand))?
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
        let captures = self.session.program()[function].captures.iter();
        // SAFETY: these are the function's own captures, and `storage` gives a shared one as its cell.
        unsafe {
            unchecked::closure(self.session, function, captures.map(|capture| self.storage(capture.from)))
        }
    }
}
