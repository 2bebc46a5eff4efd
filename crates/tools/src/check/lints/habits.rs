//! Code that means something else in Python or JavaScript, and that gives a wrong answer here without raising.

use nyash_kernel::{ClassId, ClassKind, Iteration};
use nyash_syntax::ast::*;
use nyash_syntax::lexer::{Token, TokenKind as T, comments_in, token_at};
use nyash_syntax::{Diagnostic, Span};

use super::{Linter, tokens};
use crate::check::insight::Operand;
use crate::check::nodes::{Node, is_scalar};
use crate::check::survey::Meaning;

/// The methods by which a collection is searched for its first argument.
const SEARCHES: [&str; 6] = ["contains", "delete", "get", "has", "indexOf", "remove"];
/// After any other call, a number in a comment is more likely its result than a divisor.
const SIZES: [&str; 4] = ["count", "len", "length", "size"];
/// The box whose first argument is a regular expression.
const REGEX: &str = "RegexBox";

impl Linter<'_> {
    pub(super) fn habits(&mut self, node: Node) {
        match node {
            Node::Expr(Expr { kind: ExprKind::Binary { first, rest }, .. }) => {
                self.found.extend(compared_with_new(first, rest));
                self.found.extend(or_for_default(first, rest));
            }
            Node::Expr(Expr { kind: ExprKind::Chain { links, .. }, .. }) => {
                links.iter().for_each(|link| self.search_for_new(link))
            }
            Node::Expr(Expr { kind: ExprKind::New(new), .. }) => {
                self.found.extend(self.backspace_in_regex(new))
            }
            Node::Statement(Stmt { kind: StmtKind::Local { variables, .. }, .. }) => {
                self.found.extend(self.names_without_brackets(variables));
                self.divided(variables.last().and_then(|last| last.value.as_ref()));
            }
            Node::Statement(Stmt { kind: StmtKind::Assign(assign), .. }) => self.divided(Some(&assign.value)),
            Node::Statement(Stmt { kind: StmtKind::Return(value) | StmtKind::Yield(value), .. })
            | Node::Global(Variable { value, .. }) => self.divided(value.as_ref()),
            _ => {}
        }
    }

    fn search_for_new(&mut self, link: &Link) {
        let (method, sought, site) = match &link.kind {
            LinkKind::Method { name, args, .. } => (&*name.name, args.first(), name.span.to(link.span)),
            LinkKind::Index(index) => ("get", Some(index), link.span),
            _ => return,
        };
        let Some(warning) = sought.filter(|_| SEARCHES.contains(&method)).and_then(equals_nothing) else {
            return;
        };
        let Some(receiver) = self.insight.type_at(&[site], Operand::First) else { return };
        let runtime = &self.analysis.runtime;
        let compares = |&class: &ClassId| {
            let is_table = matches!(runtime.iteration(class), Iteration::Entries | Iteration::Members);
            class <= ClassId::LIST || is_table && matches!(runtime.class(class).kind, ClassKind::Provided(_))
        };
        let is_declared =
            || runtime.program().boxes.iter().any(|each| each.methods.named(method).next().is_some());
        if receiver.classes.iter().all(compares) && !(receiver.is_open && (self.is_partial || is_declared()))
        {
            self.found.push(
                warning
                    .with_label("so it is never found")
                    .with_hint("a tuple, as in `(x, y)`, is found by its contents"),
            );
        }
    }

    fn backspace_in_regex(&self, new: &New) -> Option<Diagnostic> {
        let is_regex = new.name.ident.name == REGEX && self.is_undeclared(new.name.ident.span);
        let pattern = new.args.first().filter(|_| is_regex)?;
        let has_backspace = match &pattern.kind {
            ExprKind::String(text) => text.contains('\u{8}'),
            ExprKind::Interpolation(segments) => segments
                .iter()
                .any(|segment| matches!(segment, Segment::Text(text) if text.contains('\u{8}'))),
            _ => false,
        };
        (has_backspace && self.analysis.text(pattern.span).contains("\\b")).then(|| {
            Diagnostic::warning(pattern.span, "`\\b` in this string is a backspace, not the edge of a word")
                .with_hint("write a raw string, as in `r\"\\bword\"`, or `\\\\b`")
        })
    }

    /// `local a, b = pair`
    fn names_without_brackets(&self, variables: &[Variable<Binder>]) -> Option<Diagnostic> {
        let (last, others @ [first, ..]) = variables.split_last()? else { return None };
        let value = last.value.as_ref().filter(|value| !is_scalar(value))?;
        let stays_null = |variable: &Variable<Binder>| !self.assigned.contains(&variable.name.span());
        let fits = matches!(&value.kind, ExprKind::Tuple(parts) if parts.len() == variables.len());
        if !others.iter().all(|other| other.value.is_none() && (fits || stays_null(other))) {
            return None;
        }
        let names = first.name.span().to(last.name.span());
        let [first, last] = [first, last].map(|variable| self.analysis.text(variable.name.span()));
        let all: Vec<_> = variables.iter().map(|variable| self.analysis.text(variable.name.span())).collect();
        let warning =
            Diagnostic::warning(names, format!("`{last}` takes the whole value, and `{first}` is null"));
        Some(warning.with_hint(format!("to take it apart, write `local ({}) = ..`", all.join(", "))))
    }

    /// `total // 2`, where `value` ends its statement.
    fn divided(&mut self, value: Option<&Expr>) {
        let Some(&Expr { span, .. }) = value.filter(|value| ends_in_dividend(value)) else { return };
        let text = self.analysis.program().sources.text(span.file);
        let Some(comment) = comments_in(text, span.end..token_at(text, span.end).start).next() else {
            return;
        };
        let comment = Span::new(span.file, comment.start, comment.end);
        let follows = matches!(&text[span.end as usize..comment.start as usize], "" | " ");
        if let Some(rest) = self.analysis.text(comment).strip_prefix("//").filter(|_| follows)
            && self.reads_as_divisor(rest, comment)
        {
            let warning = Diagnostic::warning(comment, "this is a comment, not a division");
            self.found.push(warning.with_hint("`/` divides integers, and `a.floorDiv(b)` rounds down"));
        }
    }

    /// Whether it is arithmetic on numbers, and on variables that code at `place` can name.
    fn reads_as_divisor(&self, text: &str, place: Span) -> bool {
        let tokens: Vec<_> = tokens(text, 0..text.len() as u32).collect();
        let is_arithmetic = |(at, token): (usize, &Token)| match token.kind {
            T::Name => {
                at > 0 && tokens[at - 1].kind == T::Dot || self.is_variable(&text[token.range()], place)
            }
            T::Integer | T::Me | T::Dot | T::OpenParen | T::CloseParen => true,
            T::Plus | T::Minus | T::Star | T::StarStar | T::Slash | T::Percent => at > 0,
            _ => false,
        };
        tokens.first().is_some_and(|first| !matches!(&text[first.range()], "0" | "1"))
            && tokens.iter().enumerate().all(is_arithmetic)
            && {
                let parsed = nyash_syntax::parse(place.file, text);
                parsed.diagnostics.is_empty() && parsed.file.items.len() == 1
            }
    }

    fn is_variable(&self, name: &str, place: Span) -> bool {
        let (analysis, program) = (self.analysis, self.analysis.program());
        let holds =
            |scope: Span| scope.file == place.file && (scope.start..scope.end).contains(&(place.start - 1));
        analysis.survey.locals.iter().any(|local| holds(local.scope) && analysis.text(local.span) == name)
            || program.globals.iter().any(|global| program[global.name] == *name)
    }

    /// Whether the name there means nothing that the program declares.
    pub(super) fn is_undeclared(&self, name: Span) -> bool {
        matches!(self.meaning(name), Some(Meaning::Global(places)) if places.is_empty())
    }
}

fn equals_nothing(operand: &Expr) -> Option<Diagnostic> {
    let what = match operand.kind {
        ExprKind::Array(_) => "array",
        ExprKind::Map(_) => "map",
        _ => return None,
    };
    Some(Diagnostic::warning(operand.span, format!("a new {what} is `==` to nothing else")))
}

/// Two literals that are compared only show the rule.
fn compared_with_new(first: &Expr, rest: &[Operation]) -> Option<Diagnostic> {
    let [Operation { op: op @ (BinaryOp::Equal | BinaryOp::NotEqual), operand, .. }] = rest else {
        return None;
    };
    let warning = match (equals_nothing(first), equals_nothing(operand)) {
        (Some(warning), None) if !is_scalar(operand) => warning,
        (None, Some(warning)) if !is_scalar(first) => warning,
        _ => return None,
    };
    let label = format!("so this is always {}", *op == BinaryOp::NotEqual);
    Some(warning.with_label(label).with_hint("compare the contents with `a.equals(b)`, or use a tuple"))
}

/// `name || "default"`
fn or_for_default(first: &Expr, rest: &[Operation]) -> Option<Diagnostic> {
    let last = rest.last().filter(|last| last.op == BinaryOp::Or && !is_scalar(first))?;
    let is_default = match last.operand.kind {
        ExprKind::Bool(_) | ExprKind::Unary { op: UnaryOp::Not, .. } => false,
        ExprKind::Array(_) | ExprKind::Map(_) | ExprKind::Tuple(_) | ExprKind::New(_) => true,
        _ => is_scalar(&last.operand),
    };
    is_default.then(|| {
        Diagnostic::warning(
            last.op_span.to(last.operand.span),
            "this gives a bool, never the value on its right",
        )
        .with_hint("`a ?? b` gives `b` when `a` is null")
    })
}

/// Whether a `//` after it could well be meant to divide.
fn ends_in_dividend(value: &Expr) -> bool {
    match &value.kind {
        ExprKind::Name(_) | ExprKind::Paren(_) => true,
        ExprKind::Chain { links, .. } => match links.last().map(|last| &last.kind) {
            Some(LinkKind::Method { name, args, .. }) => args.is_empty() && SIZES.contains(&&*name.name),
            last => matches!(last, Some(LinkKind::Field { .. } | LinkKind::Index(_))),
        },
        ExprKind::Unary { operand, .. } => ends_in_dividend(operand),
        ExprKind::Binary { rest, .. } => rest.last().is_some_and(|Operation { op, operand, .. }| match op {
            BinaryOp::Multiply | BinaryOp::Divide | BinaryOp::Remainder => ends_in_dividend(operand),
            // In `a + b // 3`, the comment is more likely the sum.
            BinaryOp::Add | BinaryOp::Subtract => {
                matches!(operand.kind, ExprKind::Paren(_) | ExprKind::Binary { .. })
                    && ends_in_dividend(operand)
            }
            _ => false,
        }),
        _ => false,
    }
}
