//! The parameters of a function, and the names of operators.

use super::{Parse, Parser, T};
use crate::ast::*;
use crate::lexer::Token;

impl Parser<'_> {
    #[inline(never)]
    pub(super) fn signature(&mut self) -> Parse<WrittenSignature> {
        let generics = self.generics()?;
        let params = self.list(T::OpenParen, Self::parameter)?;
        self.check_order(&params);
        if self.at(T::Colon) && self.peek().starts_line && self.after(self.peek()).kind != T::OpenBrace {
            return Err(self.expected("`{`"));
        }
        Ok(WrittenSignature { generics, params, result: self.annotation()?, yields: false })
    }

    fn parameter(&mut self) -> Parse<Param> {
        let start = self.token.start;
        let is_rest = self.eat(T::Ellipsis);
        let binder = match self.token.kind {
            T::Box => Binder::Name(self.take_ident()),
            _ if is_rest => Binder::Name(self.name("a parameter")?),
            _ => self.binder("a parameter")?,
        };
        let annotation = self.annotation()?;
        let default = if self.eat(T::Equal) { Some(Box::new(self.expression()?)) } else { None };
        Ok(Param { binder, annotation, default, is_rest, span: self.since(start) })
    }

    fn check_order(&mut self, params: &[Param]) {
        for (at, param) in params.iter().enumerate() {
            let (message, hint) = match param {
                Param { is_rest: true, .. } if at + 1 < params.len() => {
                    ("only the last parameter can take the rest", "move it to the end")
                }
                Param { is_rest: true, default: Some(_), .. } => {
                    ("the rest has no default", "it is an empty array when no argument is left")
                }
                Param { is_rest: false, default: None, .. } if at > 0 && params[at - 1].default.is_some() => {
                    (
                        "this parameter needs a default, since the one before it has one",
                        "put those that have a default last",
                    )
                }
                _ => continue,
            };
            return self.complain(param.span, message, hint);
        }
    }

    /// The token after what looks like a list of parameters, with its result type, that starts at `open`. If one of them has a
    /// default, which no argument could, that is its `=`.
    pub(super) fn after_parameters(&self, open: Token) -> Option<Token> {
        let skip_names = |mut token: Token, commas: bool| loop {
            token = self.after(token);
            while commas
                && matches!(token.kind, T::OpenParen | T::OpenBracket | T::OpenBrace)
                && let Some(next) = self.after_binder(token).filter(|next| is_after_parameter(next.kind))
            {
                token = next;
            }
            match token.kind {
                T::Name | T::Null | T::Dot | T::ColonColon | T::Less | T::Greater | T::GreaterGreater => {}
                T::Comma | T::Colon | T::Box | T::Ellipsis if commas => {}
                _ => return token,
            }
        };
        let close = Some(open).filter(|open| open.kind == T::OpenParen).map(|open| skip_names(open, true))?;
        if close.kind == T::Equal {
            return Some(close);
        }
        let next = (close.kind == T::CloseParen).then(|| self.after(close))?;
        if next.kind != T::Colon {
            return Some(next).filter(|next| next.kind != T::Equal);
        }
        let mut token = self.after(self.after(next));
        if token.kind == T::Less {
            while matches!(token.kind, T::Name | T::Null | T::Dot | T::ColonColon | T::Comma)
                || matches!(token.kind, T::Less | T::Greater | T::GreaterGreater)
            {
                token = self.after(token);
            }
        }
        Some(token)
    }

    /// Whether `operator +(` starts here, with any operator.
    pub(super) fn at_operator_method(&self) -> bool {
        let symbol = self.peek();
        self.at_word("operator")
            && !symbol.kind.is_word()
            && !matches!(symbol.kind, T::OpenParen | T::OpenBrace | T::Equal | T::FatArrow | T::Colon)
            && self.after(symbol).kind == T::OpenParen
    }

    pub(super) fn operator_name(&mut self) -> Ident {
        let keyword = self.bump();
        let hint = match self.token.kind {
            T::Plus | T::Minus | T::Star | T::Slash | T::Percent => None,
            T::Less | T::LessEqual | T::Greater | T::GreaterEqual => {
                Some("a method `compareTo(other)`, which gives a number, gives the box all four")
            }
            T::EqualEqual | T::BangEqual => Some("declare `equals(other)`, and call that"),
            _ => Some("a box can declare `+`, `-`, `*`, `/` and `%`"),
        };
        let name = self.take_ident();
        let span = keyword.to(name.span);
        if let Some(hint) = hint {
            self.complain(span, &format!("`{}` cannot be redefined", name.name), hint);
        }
        Ident { span, ..name }
    }

    pub(super) fn check_operator(&mut self, name: &Ident, signature: &WrittenSignature) {
        let is_plain = signature.params.iter().all(|param| !param.is_rest && param.default.is_none());
        if !(is_plain && (signature.params.len() == 1 || signature.params.is_empty() && name.name == "-")) {
            let hint = format!("write `operator {}(other) {{ ... }}`; the left operand is `me`", name.name);
            self.complain(name.span, "an operator takes one parameter, which is its right operand", &hint);
        }
    }
}

fn is_after_parameter(kind: T) -> bool {
    matches!(kind, T::Comma | T::Colon | T::Equal | T::CloseParen)
}
