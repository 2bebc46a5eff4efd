//! Scopes, branches, handlers and loops.

use nyash_kernel::{Outcome, Raised, Selector, Session, Value};
use nyash_model::hir::{Arm, Block, Catch, Expr, ForEach, ForRange, Label, LocalId, Pattern, Statement};
use nyash_model::{Iterators, Span, TypeTest};

use crate::frame::{Flow, Frame, Leave, call, slots};

impl Frame<'_> {
    #[inline(never)]
    pub fn block(&mut self, block: &Block) -> Flow {
        for (done, statement) in block.statements.iter().enumerate() {
            let outcome = match statement {
                Statement::Let(local, value) => self.evaluate(value).map(|value| self.declare(*local, value)),
                Statement::Expr(expr) => self.perform(expr),
                Statement::Defer(_) => Ok(()),
            };
            if let Err(leave) = outcome {
                return self.leave_block(&block.statements[..done], Err(leave));
            }
        }
        let result = block.value.as_ref().map_or(Ok(Value::NULL), |value| self.evaluate(value));
        self.leave_block(&block.statements, result)
    }

    /// Runs the handlers among the statements that were `done`, and then releases their locals.
    #[inline(never)]
    fn leave_block(&mut self, done: &[Statement], mut result: Flow) -> Flow {
        for statement in done.iter().rev() {
            if let Statement::Defer(handler) = statement {
                result = self.run_handler(handler, result);
            }
        }
        for statement in done.iter().rev() {
            if let Statement::Let(local, _) = statement {
                self.release(*local);
            }
        }
        result
    }

    /// An error in the handler replaces the way out that was under way.
    fn run_handler(&mut self, handler: &Block, result: Flow) -> Flow {
        if !matches!(result, Err(Leave::Error)) {
            return self.block(handler).and(result);
        }
        if self.session.suspend_error().is_ok() {
            _ = match self.block(handler) {
                Ok(_) => self.session.resume_error(),
                Err(_) => self.session.supersede_error(),
            };
        }
        result
    }

    #[inline(never)]
    pub fn conditional(&mut self, branches: &[(Expr, Expr)], otherwise: Option<&Expr>) -> Flow {
        for (condition, then) in branches {
            if self.holds(condition, condition.span)? {
                return self.evaluate(then);
            }
        }
        otherwise.map_or(Ok(Value::NULL), |otherwise| self.evaluate(otherwise))
    }

    #[inline(never)]
    pub fn matching(&mut self, subject: &Expr, arms: &[Arm], place: Span) -> Flow {
        let subject = self.evaluate(subject)?;
        for arm in arms {
            if !self.fits(&arm.pattern, &subject, place)? {
                continue;
            }
            let mut bound = Vec::new();
            self.bind(&arm.pattern, &subject, &mut bound);
            let result = match arm.guard.as_ref().map_or(Ok(true), |guard| self.holds(guard, guard.span)) {
                Ok(true) => Some(self.evaluate(&arm.body)),
                Ok(false) => None,
                Err(leave) => Some(Err(leave)),
            };
            bound.into_iter().rev().for_each(|local| self.release(local));
            if let Some(result) = result {
                return result;
            }
        }
        self.at(place, Err(self.session.no_match(&subject)))
    }

    fn fits(&self, pattern: &Pattern, value: &Value, place: Span) -> Flow<bool> {
        let session = self.session;
        match pattern {
            Pattern::Any(_) => Ok(true),
            Pattern::Literal(literal) => self.at(place, session.equal(value, &session.constant(*literal))),
            Pattern::Type(test, _) => Ok(session.runtime().passes(value.class(), *test)),
            Pattern::Variant(id, _) if value.class() != session.runtime().variant_class(*id) => Ok(false),
            Pattern::Variant(_, parts) => {
                let mut each =
                    (0..).zip(parts).map(|(slot, part)| self.fits(part, &slots(value).get(slot), place));
                each.find(|fits| !matches!(fits, Ok(true))).unwrap_or(Ok(true))
            }
            Pattern::OneOf(alternatives) => {
                let mut each = alternatives.iter().map(|alternative| self.fits(alternative, value, place));
                each.find(|fits| !matches!(fits, Ok(false))).unwrap_or(Ok(false))
            }
        }
    }

    fn bind(&mut self, pattern: &Pattern, value: &Value, bound: &mut Vec<LocalId>) {
        match pattern {
            Pattern::Any(Some(local)) | Pattern::Type(_, Some(local)) => {
                self.declare(*local, value.clone());
                bound.push(*local);
            }
            Pattern::Variant(_, parts) => {
                (0..).zip(parts).for_each(|(slot, part)| self.bind(part, &slots(value).get(slot), bound));
            }
            _ => {}
        }
    }

    #[inline(never)]
    pub fn attempt(&mut self, body: &Expr, catches: &[Catch]) -> Flow {
        let (result, session) = (self.evaluate(body), self.session);
        let Err(Leave::Error) = result else { return result };
        let fits = |catch: &&Catch| session.error_fits(catch.filter);
        let Some(catch) = catches.iter().find(fits) else { return result };
        let error = session.catch();
        match catch.binding {
            Some(local) => self.with_local(local, error, |frame| frame.block(&catch.body)),
            None => self.block(&catch.body),
        }
    }

    pub fn with_local(
        &mut self,
        local: LocalId,
        value: Value,
        scope: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        self.declare(local, value);
        let result = scope(self);
        self.release(local);
        result
    }

    /// Whether a loop goes on after a pass with that result.
    fn goes_on(&self, pass: Flow, place: Span) -> Flow<bool> {
        match pass {
            Ok(_) | Err(Leave::Continue) => self.at(place, self.session.safepoint()).map(|()| true),
            Err(Leave::Break) => Ok(false),
            Err(leave) => Err(leave),
        }
    }

    #[inline(never)]
    pub fn repeat(&mut self, condition: Option<&Expr>, body: &Block, place: Span) -> Flow {
        self.at(place, self.session.safepoint())?;
        while condition.map_or(Ok(true), |condition| self.holds(condition, condition.span))? {
            let pass = self.block(body);
            if !self.goes_on(pass, place)? {
                break;
            }
        }
        Ok(Value::NULL)
    }

    #[inline(never)]
    pub fn for_range(&mut self, range: &ForRange, place: Span) -> Flow {
        let start = self.evaluate(&range.start)?;
        let end = self.evaluate(&range.end)?;
        let start = self.at(range.start.span, self.session.range_bound(&start))?;
        let end = self.at(range.end.span, self.session.range_bound(&end))?;
        self.at(place, self.session.safepoint())?;
        for count in start..end {
            let pass = self.with_local(range.variable, count.into(), |frame| frame.block(&range.body));
            if !self.goes_on(pass, place)? {
                break;
            }
        }
        Ok(Value::NULL)
    }

    #[inline(never)]
    pub fn for_each(&mut self, each: &ForEach, place: Span) -> Flow {
        let (session, source) = (self.session, each.subject.span);
        let subject = self.evaluate(&each.subject)?;
        let walked = self.at(source, walked(session, &subject))?;
        let (keys, items);
        if iterators_of(session, &walked).is_some() {
            (keys, items) = (Value::NULL, walked.clone());
        } else {
            keys =
                if each.key.is_some() { self.at(source, session.loop_keys(&walked))? } else { Value::NULL };
            items = self.at(source, session.loop_items(&walked, each.key.is_some()))?;
        }
        let mut position = 0;
        self.at(place, self.session.safepoint())?;
        while let Some(item) = self.at(source, next_item(session, &items, position))? {
            let with_item =
                |frame: &mut Self| frame.with_local(each.item, item, |frame| frame.block(&each.body));
            let pass = match each.key {
                Some(key) => {
                    self.with_local(key, self.at(source, session.sequence_item(&keys, position))?, with_item)
                }
                None => with_item(self),
            };
            if !self.goes_on(pass, place)? {
                break;
            }
            position += 1;
        }
        Ok(Value::NULL)
    }

    #[inline(never)]
    pub fn labelled(&mut self, label: Label, body: &Expr) -> Flow {
        match self.evaluate(body) {
            Err(Leave::To(target, value)) if target == label => Ok(value),
            other => other,
        }
    }

    #[inline(never)]
    pub fn on_error(&mut self, body: &Expr, handler: &Expr) -> Flow {
        let outcome = self.perform(body);
        if let Err(Leave::Error) = outcome {
            self.perform(handler)?;
        }
        outcome.map(|()| Value::NULL)
    }
}

/// What a `for` walks in place of its subject, which is itself unless it has the method `iterator`.
#[inline(never)]
fn walked(session: &Session, subject: &Value) -> Outcome {
    match session.program().iterators {
        Some(Iterators { iterator, walked, .. })
            if session.runtime().passes(subject.class(), TypeTest::Method(iterator, 0)) =>
        {
            call(session, walked, std::slice::from_ref(subject))
        }
        _ => Ok(subject.clone()),
    }
}

/// How to walk a value, if it is an iterator.
fn iterators_of(session: &Session, value: &Value) -> Option<Iterators> {
    session
        .program()
        .iterators
        .filter(|known| session.runtime().passes(value.class(), TypeTest::Method(known.pull, 0)))
}

#[inline(never)]
fn next_item(session: &Session, items: &Value, position: i64) -> Result<Option<Value>, Raised> {
    let Some(Iterators { pull, end, .. }) = iterators_of(session, items) else {
        return (position < session.sequence_length(items)?)
            .then(|| session.sequence_item(items, position))
            .transpose();
    };
    let item = session.ny_call_method(items, Selector { name: pull, from: None }, &[])?;
    Ok(Some(item).filter(|item| item.class() != session.runtime().variant_class(end)))
}
