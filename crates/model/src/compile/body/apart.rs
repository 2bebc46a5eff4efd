//! Patterns as statements, which test a value and declare its parts one after another.
//!
//! That is how every pattern outside a `match` is written. A `match` is too, if an engine would not know one of its patterns, or if it has a
//! `yield`. A part is always read in the expression that tests for it, so that inference knows what it is read from.
//!
//! ```text
//! local (a, b) = pair    →    if pair is no tuple of 2 { if !(pair is ArrayBox && its length == 2) { raise } }
//!                             local a = pair is a tuple of 2 ? its part 0 : its item 0
//! ```

use nyash_syntax::ast::{self, PatternKind};

use super::spell::{choice, integer, labelled, leave, primitive, sequence, unless};
use super::{Lowering, block, block_expr, constant, local, null};
use crate::hir::{
    Arm, BinaryOp, CompareOp, Constant, Expr, ExprKind, Fault, Label, LinkKind, LocalId, Pattern, Primitive,
    Statement, Target, is_hidden,
};
use crate::{MAX_SLOTS, Span, Symbol, TypeTest, VariantId, library};

/// A pattern with its names resolved. The first five are as in a [`Pattern`].
#[derive(Clone)]
pub(super) enum Form {
    Any(Option<LocalId>),
    Literal(Constant),
    Type(TypeTest, Option<LocalId>),
    Variant(VariantId, Vec<Form>),
    OneOf(Vec<Form>),
    /// With the position of the part that takes the rest.
    Sequence(Vec<Form>, Option<usize>),
    /// Each key has its place, by which the tools tell apart what is read.
    Keys(Vec<((Symbol, Span), Form)>),
    /// Fits what is `==` to a variable.
    Equal(Box<Expr>),
    /// A name that means nothing, with the mistake that trying it raises.
    Unknown(Box<Expr>, Option<LocalId>),
}

impl Form {
    fn as_pattern(&self) -> Option<Pattern> {
        let all = |forms: &[Self]| forms.iter().map(Self::as_pattern).collect::<Option<_>>();
        Some(match *self {
            Self::Any(local) => Pattern::Any(local),
            Self::Literal(constant) => Pattern::Literal(constant),
            Self::Type(test, local) => Pattern::Type(test, local),
            Self::Variant(id, ref parts) => Pattern::Variant(id, all(parts)?),
            Self::OneOf(ref alternatives) => Pattern::OneOf(all(alternatives)?),
            Self::Sequence(..) | Self::Keys(_) | Self::Equal(_) | Self::Unknown(..) => return None,
        })
    }

    fn is_ignored(&self) -> bool {
        matches!(self, Self::Any(None))
    }
}

#[derive(Clone)]
pub(super) struct FormedArm {
    pub form: Form,
    pub guard: Option<Expr>,
    pub body: Expr,
}

/// The statements of one pattern.
struct Steps<'o> {
    out: &'o mut Vec<Statement>,
    /// Where to go if the value does not fit. Without one, that raises.
    miss: Option<Label>,
    /// The compiler's own variables among those that they declare.
    temporaries: Vec<LocalId>,
    span: Span,
}

pub(super) fn position_of_rest(parts: &[ast::Pattern]) -> Option<usize> {
    parts.iter().position(|part| matches!(part.kind, PatternKind::Rest(_)))
}

impl Lowering<'_> {
    /// `local pattern = value`
    #[inline(never)]
    pub(super) fn local_parts(
        &mut self,
        pattern: &ast::Pattern,
        value: &ast::Expr,
        out: &mut Vec<Statement>,
    ) {
        let value = self.expr(value);
        // What the pattern has ignored goes now, and each part lives just as long as its own variable.
        for temporary in self.declare_parts(pattern, value, out).into_iter().rev() {
            out.push(self.assign_local(temporary, null(pattern.span)));
        }
    }

    /// Gives the compiler's own variables, which still hold the value.
    pub(super) fn declare_parts(
        &mut self,
        pattern: &ast::Pattern,
        value: Expr,
        out: &mut Vec<Statement>,
    ) -> Vec<LocalId> {
        let form = self.form_of(pattern, &mut |this, leaf| match &leaf.kind {
            PatternKind::Binding(name) => this.declare(name),
            _ => unreachable!("a declaration has only names"),
        });
        self.take_apart(&form, value, pattern.span, out)
    }

    /// `pattern = value`. Every part is taken before any is assigned.
    #[inline(never)]
    pub(super) fn unpack(&mut self, tree: &ast::Unpack) -> Expr {
        let (value, span) = (self.expr(&tree.value), tree.pattern.span);
        let (mut statements, mut assignments) = (Vec::new(), Vec::new());
        let form = self.form_of(&tree.pattern, &mut |this, leaf| {
            let (part, span) = (this.temporary("#part", leaf.span), leaf.span);
            let target = match &leaf.kind {
                PatternKind::Target(target) => this.target(target, true),
                // The prompt turns a declaration into an assignment.
                PatternKind::Binding(name) => this.assignable(&name.name, span).map(Target::Variable),
                _ => unreachable!("an assignment has only targets"),
            };
            let assign =
                |target| Expr { kind: ExprKind::Assign(Box::new(target), Box::new(local(part, span))), span };
            assignments.extend(target.map(assign).map(Statement::Expr));
            part
        });
        self.take_apart(&form, value, span, &mut statements);
        statements.extend(assignments);
        sequence(statements, span)
    }

    /// For a pattern outside a `match`. `leaf` gives the variable for each part that is kept.
    fn form_of(
        &mut self,
        tree: &ast::Pattern,
        leaf: &mut dyn FnMut(&mut Self, &ast::Pattern) -> LocalId,
    ) -> Form {
        match &tree.kind {
            PatternKind::Wildcard | PatternKind::Rest(None) => Form::Any(None),
            PatternKind::Rest(Some(rest)) => self.form_of(rest, leaf),
            PatternKind::Sequence { parts, .. } => Form::Sequence(
                parts.iter().map(|part| self.form_of(part, leaf)).collect(),
                position_of_rest(parts),
            ),
            PatternKind::Keys(parts) => Form::Keys(
                parts
                    .iter()
                    .map(|(key, part)| ((self.intern(&key.name), key.span), self.form_of(part, leaf)))
                    .collect(),
            ),
            _ => Form::Any(Some(leaf(self, tree))),
        }
    }

    fn take_apart(&mut self, form: &Form, value: Expr, span: Span, out: &mut Vec<Statement>) -> Vec<LocalId> {
        let mut steps = Steps { out, miss: None, temporaries: Vec::new(), span };
        match (form, value.kind) {
            // `(a, b) = (b, a)` needs no tuple.
            (Form::Sequence(forms, None), ExprKind::Variant(id, parts))
                if self.compiler.program[id].is_tuple && parts.len() == forms.len() =>
            {
                self.fit_all(forms.iter().zip(parts).collect(), &mut steps)
            }
            (_, kind) => self.fit(form, Expr { kind, span }, &mut steps),
        }
        steps.temporaries
    }

    /// A `match`, as engines know it if that will do.
    pub(super) fn match_of(
        &mut self,
        subject: Expr,
        arms: Vec<FormedArm>,
        has_yield: bool,
        span: Span,
    ) -> ExprKind {
        let patterns: Option<Vec<_>> = arms.iter().map(|arm| arm.form.as_pattern()).collect();
        if let Some(patterns) = patterns.filter(|_| !has_yield) {
            let arms = arms.into_iter().zip(patterns);
            let arms = arms.map(|(FormedArm { guard, body, .. }, pattern)| Arm { pattern, guard, body });
            return ExprKind::Match(Box::new(subject), arms.collect());
        }
        let (done, mut statements) = (self.scopes.new_label(), Vec::new());
        let subject = self.keep("#subject", subject, &mut statements);
        for FormedArm { form, guard, body } in arms {
            let (next, mut out) = (self.scopes.new_label(), Vec::new());
            self.test(
                &form,
                subject,
                &mut Steps { out: &mut out, miss: Some(next), temporaries: Vec::new(), span },
            );
            out.extend(guard.map(|guard| unless(guard, leave(next, null(span)))));
            out.push(Statement::Expr(leave(done, body)));
            statements.push(Statement::Expr(labelled(next, sequence(out, span))));
        }
        let no_match = Expr { kind: ExprKind::Match(Box::new(local(subject, span)), Vec::new()), span };
        labelled(done, block_expr(block(statements, no_match), span)).kind
    }

    /// Evaluates a value, and goes on if it fits.
    fn fit(&mut self, form: &Form, value: Expr, steps: &mut Steps) {
        if let Form::Any(Some(id)) = *form {
            return steps.out.push(Statement::Let(id, value));
        }
        let whole = self.hold(value, steps);
        self.test(form, whole, steps);
    }

    /// The same for several. All are evaluated before any is tested, since a test may run code that changes where they come from.
    fn fit_all(&mut self, parts: Vec<(&Form, Expr)>, steps: &mut Steps) {
        if parts.iter().all(|(form, _)| matches!(form, Form::Any(_))) {
            return parts.into_iter().for_each(|(form, value)| self.fit(form, value, steps));
        }
        let held: Vec<_> = parts.into_iter().map(|(form, value)| (form, self.hold(value, steps))).collect();
        held.into_iter().for_each(|(form, part)| self.test(form, part, steps));
    }

    fn hold(&mut self, value: Expr, steps: &mut Steps) -> LocalId {
        let id = self.keep("#whole", value, steps.out);
        steps.temporaries.push(id);
        id
    }

    fn test(&mut self, form: &Form, subject: LocalId, steps: &mut Steps) {
        let span = steps.span;
        let whole = local(subject, span);
        let miss = || leave(steps.miss.expect("only a `match` has such a pattern"), null(span));
        let statement = match form {
            Form::Any(None) => return,
            &Form::Any(Some(id)) => Statement::Let(id, whole),
            &Form::Literal(literal) => {
                unless(whole.compared(CompareOp::Equal, constant(literal, span)), miss())
            }
            Form::Equal(variable) => unless(whole.compared(CompareOp::Equal, (**variable).clone()), miss()),
            Form::Unknown(mistake, None) => Statement::Expr((**mistake).clone()),
            Form::Unknown(mistake, Some(id)) => Statement::Let(*id, (**mistake).clone()),
            &Form::Type(test, None) => unless(whole.passes(test), miss()),
            &Form::Type(test, Some(id)) => {
                Statement::Let(id, choice(whole.clone().passes(test), whole, miss()))
            }
            Form::Variant(id, forms) if forms.iter().all(Form::is_ignored) => {
                unless(whole.fits_variant(*id), miss())
            }
            Form::Variant(id, forms) => {
                let part = |slot| {
                    choice(
                        whole.clone().fits_variant(*id),
                        primitive(Primitive::Part(slot), [whole.clone()], span),
                        miss(),
                    )
                };
                let parts = (0..).zip(forms).filter(|(_, form)| !form.is_ignored());
                return self.fit_all(parts.map(|(slot, form)| (form, part(slot))).collect(), steps);
            }
            Form::OneOf(alternatives) => {
                let (hit, mut tries) = (self.scopes.new_label(), Vec::new());
                for form in alternatives {
                    let (next, mut out) = (self.scopes.new_label(), Vec::new());
                    self.test(
                        form,
                        subject,
                        &mut Steps { out: &mut out, miss: Some(next), temporaries: Vec::new(), span },
                    );
                    out.push(Statement::Expr(leave(hit, null(span))));
                    tries.push(Statement::Expr(labelled(next, sequence(out, span))));
                }
                Statement::Expr(labelled(hit, block_expr(block(tries, miss()), span)))
            }
            Form::Sequence(forms, None) => return self.test_sequence(forms, whole, steps),
            Form::Sequence(forms, Some(rest)) => return self.test_with_rest(forms, *rest, whole, steps),
            Form::Keys(parts) if parts.is_empty() => {
                let misfit = self.misfit("a map", &whole, steps);
                unless(self.is_of_library(whole, "MapBox"), misfit)
            }
            Form::Keys(parts) => {
                for &((key, place), ref form) in parts {
                    let value = self.value_of_key(key, &local(subject, place), steps);
                    self.fit(form, value, steps);
                }
                return;
            }
        };
        steps.out.push(statement);
    }

    /// What happens to a value that is not what is `wanted`.
    fn misfit(&mut self, wanted: &str, value: &Expr, steps: &Steps) -> Expr {
        match steps.miss {
            Some(label) => leave(label, null(steps.span)),
            None => {
                let message = self.intern(&format!("this pattern takes {wanted}"));
                primitive(Primitive::Refuse(Fault::Match, message), [value.clone()], value.span)
            }
        }
    }

    fn test_sequence(&mut self, forms: &[Form], whole: Expr, steps: &mut Steps) {
        let (count, span) = (forms.len(), steps.span);
        let tuple = (2..=MAX_SLOTS).contains(&count).then(|| self.compiler.tuple(count));
        let has_length = length_of(&whole).compared(CompareOp::Equal, integer(count as i64, span));
        let mut fits = self.is_of_library(whole.clone(), "ArrayBox").then(LinkKind::And(has_length));
        if let Some(id) = tuple {
            fits = whole.clone().fits_variant(id).then(LinkKind::Or(fits));
        }
        let wanted = format!("{}an array of {count}", if tuple.is_some() { "a tuple or " } else { "" });
        let misfit = self.misfit(&wanted, &whole, steps);
        steps.out.push(unless(fits, misfit));
        let part = |slot: u32| {
            let item = item_of(&whole, integer(slot.into(), span));
            let Some(id) = tuple else { return item };
            choice(
                whole.clone().fits_variant(id),
                primitive(Primitive::Part(slot), [whole.clone()], span),
                item,
            )
        };
        let parts = (0..).zip(forms).filter(|(_, form)| !form.is_ignored());
        self.fit_all(parts.map(|(slot, form)| (form, part(slot))).collect(), steps);
    }

    fn test_with_rest(&mut self, forms: &[Form], rest: usize, whole: Expr, steps: &mut Steps) {
        let (least, span) = (forms.len() - 1, steps.span);
        let misfit = self.misfit(&format!("a tuple or an array of {least} or more"), &whole, steps);
        let [is_array, is_tuple] =
            ["ArrayBox", library::TUPLE].map(|name| self.is_of_library(whole.clone(), name));
        let length = choice(is_array.then(LinkKind::Or(is_tuple.clone())), length_of(&whole), misfit.clone());
        let length = local(self.hold(length, steps), span);
        steps.out.push(unless(
            length.clone().compared(CompareOp::GreaterOrEqual, integer(least as i64, span)),
            misfit,
        ));
        let from_end = |count: usize| {
            length.clone().then(LinkKind::Binary(BinaryOp::Subtract, integer(count as i64, span)))
        };
        let mut parts = Vec::new();
        for (at, form) in forms.iter().enumerate().filter(|(_, form)| !form.is_ignored()) {
            let value = match at.cmp(&rest) {
                std::cmp::Ordering::Less => item_of(&whole, integer(at as i64, span)),
                std::cmp::Ordering::Greater => item_of(&whole, from_end(forms.len() - at)),
                std::cmp::Ordering::Equal => {
                    let array =
                        choice(is_tuple.clone(), self.method(whole.clone(), "toArray", []), whole.clone());
                    self.method(array, "slice", [integer(at as i64, span), from_end(least - at)])
                }
            };
            parts.push((form, value));
        }
        self.fit_all(parts, steps);
    }

    fn value_of_key(&mut self, key: Symbol, whole: &Expr, steps: &Steps) -> Expr {
        let (text, span) = (self.compiler.program[key].to_owned(), whole.span);
        let absent = match steps.miss {
            Some(label) => leave(label, null(span)),
            None => {
                let message =
                    self.intern(&format!("this pattern takes the key `{text}`, which the map lacks"));
                Expr { kind: ExprKind::Fail { kind: Fault::Match, message, operands: Vec::new() }, span }
            }
        };
        let [has, entry] = ["has", "get"]
            .map(|name| self.method(whole.clone(), name, [constant(Constant::Text(key), span)]));
        let misfit = self.misfit(&format!("a map, or a box with a public field `{text}`"), whole, steps);
        let of_map = choice(self.is_of_library(whole.clone(), "MapBox"), choice(has, entry, absent), misfit);
        if is_hidden(&text) {
            return of_map;
        }
        choice(whole.clone().passes(TypeTest::Field(key)), whole.clone().then(LinkKind::Field(key)), of_map)
    }
}

fn length_of(sequence: &Expr) -> Expr {
    primitive(Primitive::SequenceLength, [sequence.clone()], sequence.span)
}

fn item_of(sequence: &Expr, position: Expr) -> Expr {
    primitive(Primitive::SequenceItem, [sequence.clone(), position], sequence.span)
}
