//! The wording of syntax errors that any rule can meet, and the hints for habits from other languages.

use super::{Failed, Parser, T};
use crate::{Diagnostic, Span};

/// Past this many errors the file is probably not Nyash, and the rest of it is ignored.
const MAX_ERRORS: usize = 200;

pub(super) const LAMBDA_HINT: &str = "a function value is written `fn(x) { x * 2 }`";

impl Parser<'_> {
    /// Records an error after which parsing goes on as usual.
    #[cold]
    pub(super) fn report(&mut self, diagnostic: Diagnostic) {
        if self.stopped {
            return;
        }
        self.unfinished = false;
        if let Some(quote) = self.suspects.quote.take() {
            let error = Diagnostic::error(quote, "this string has no closing quote on its line")
                .with_label("it runs on to the opening quote of the next string");
            self.diagnostics.push(error);
            return self.stop();
        }
        if self.diagnostics.len() == MAX_ERRORS {
            let message = "too many syntax errors; the rest of the file is not checked";
            self.diagnostics.push(Diagnostic::error(diagnostic.span(), message));
            return self.stop();
        }
        self.diagnostics.push(diagnostic);
    }

    #[cold]
    #[inline(never)]
    pub(super) fn complain(&mut self, span: Span, message: &str, hint: &str) {
        self.report(Diagnostic::error(span, message).with_hint(hint));
    }

    /// Records an error that ends the current rule.
    #[cold]
    pub(super) fn fail(&mut self, diagnostic: Diagnostic) -> Failed {
        if self.failed_at.replace(self.token.start) != Some(self.token.start) {
            self.report(diagnostic);
        }
        Failed
    }

    #[cold]
    #[inline(never)]
    pub(super) fn refuse(&mut self, span: Span, message: &str, hint: &str) -> Failed {
        self.fail(Diagnostic::error(span, message).with_hint(hint))
    }

    /// Records an error that more text could have avoided.
    pub(super) fn fail_at_end(&mut self, diagnostic: Diagnostic) -> Failed {
        if !self.stopped {
            let only = self.diagnostics.is_empty() && self.suspects.quote.is_none();
            self.fail(diagnostic);
            self.unfinished = only;
            self.stop();
        }
        Failed
    }

    fn stop(&mut self) {
        self.stopped = true;
        self.bump();
    }

    #[cold]
    #[inline(never)]
    pub(super) fn too_deep(&mut self) -> Failed {
        let hint = "the limit is 1,000 levels; move the inner part into a variable or a function";
        self.complain(self.span(), "this is nested too deeply", hint);
        self.stop();
        Failed
    }

    #[cold]
    #[inline(never)]
    pub(super) fn reserved_word(&mut self, what: &str) {
        let word = self.source(self.token);
        let message = format!("`{word}` is a reserved word, so it cannot be {what}");
        self.complain(self.span(), &message, &format!("choose another name, such as `{word}_`"));
    }

    #[cold]
    #[inline(never)]
    pub(super) fn unclosed_string(&mut self, start: u32) -> Failed {
        let quote = self.text[start as usize..].find(['"', '\'']).unwrap_or(0) as u32;
        let error =
            Diagnostic::error(Span::new(self.file, start, start + quote + 1), "this string is never closed");
        self.fail_at_end(error.with_label("it starts here and runs to the end of the file"))
    }

    /// The current token is not what the grammar needs.
    #[cold]
    #[inline(never)]
    pub(super) fn expected(&mut self, what: &str) -> Failed {
        let span = self.span();
        match self.token.kind {
            T::UnclosedString => self.unclosed_string(span.start),
            T::UnclosedComment => {
                let error =
                    Diagnostic::error(Span { end: span.start + 2, ..span }, "this comment is never closed");
                self.fail_at_end(error.with_hint("end it with `*/`"))
            }
            T::Unknown => self.fail(self.unknown_character()),
            T::End => self.fail_at_end(self.mismatch(what, true)),
            _ => self.fail(self.mismatch(what, self.token.starts_line && what.starts_with(['a', '`']))),
        }
    }

    /// The current token neither continues nor closes what is in the innermost bracket.
    #[cold]
    #[inline(never)]
    pub(super) fn expected_closer(&mut self, what: &str) -> Failed {
        let Some(&open) = self.brackets.last() else { return self.expected(what) };
        let unclosed =
            Diagnostic::error(open.span, format!("this `{}` is never closed", &self.text[open.span.range()]));
        let is_closer = matches!(self.token.kind, T::CloseParen | T::CloseBracket | T::CloseBrace);
        match self.token.kind {
            T::UnclosedString | T::UnclosedComment | T::Unknown => self.expected(what),
            T::End => {
                self.fail_at_end(unclosed.with_label(format!("expected {what} before the end of the file")))
            }
            _ if self.token.starts_line && self.indent <= open.indent => {
                self.fail(unclosed.with_secondary(self.span(), format!("expected {what} before this")))
            }
            _ if is_closer => {
                self.fail(self.mismatch(what, false).with_secondary(open.span, "to match this"))
            }
            _ => self.expected(what),
        }
    }

    /// If what is `missing` belongs at the end of an earlier line, the error points there.
    fn mismatch(&self, what: &str, missing: bool) -> Diagnostic {
        let found = match self.token.kind {
            T::End => "the end of the file".to_owned(),
            T::String | T::RawString | T::FormatStart => "a string".to_owned(),
            _ => format!("`{:.40}`", self.source(self.token)),
        };
        let span = if missing { self.since(self.previous_end) } else { self.span() };
        let error = Diagnostic::error(span, format!("expected {what}, found {found}"));
        Diagnostic { hint: self.hint().map(str::to_owned), ..error }
    }

    /// What someone who wrote the current token out of place probably meant.
    fn hint(&self) -> Option<&'static str> {
        let rest = self.rest();
        let before = &self.text[..self.token.start as usize];
        let in_bracket = self.brackets.last().is_some_and(|open| open.kind == T::OpenBracket);
        Some(match self.token.kind {
            T::FatArrow => LAMBDA_HINT,
            T::Bar | T::BarBar if before.trim_end().ends_with(['(', ',', '=']) => LAMBDA_HINT,
            T::Equal if before.ends_with(['|', '&', '^', '?', '<', '>', '*']) => {
                "the only compound assignments are `+=`, `-=`, `*=`, `/=` and `%=`"
            }
            T::Equal if self.brackets.last().is_some_and(|open| open.kind == T::OpenParen) => {
                "an argument goes by its position, not by a name; to compare, write `==`"
            }
            T::Equal => {
                "compare with `==`; an assignment used as a value needs its own parentheses: `(x = 1)`"
            }
            T::Colon if rest.starts_with(":=") => "declare a variable with `local x = 1`",
            T::Colon | T::DotDot | T::CloseBracket
                if in_bracket && (rest.starts_with([':', '.']) || before.ends_with("..")) =>
            {
                "take part of an array with `.slice(start, end)`"
            }
            T::Colon if self.suspects.question_ends_line => {
                "a conditional on several lines starts a line with its `?`"
            }
            T::Colon if self.peek().starts_line => "a block is written in braces: `{ ... }`",
            T::DotDot | T::DotDotEqual => "a range has one start and one end: `0..n`",
            T::Ellipsis => {
                "`...` spreads into the arguments of a call, an array or a map; a range is `a..b` or `a..=b`"
            }
            T::Star | T::StarStar if before.trim_end().ends_with(['(', '[', '{', ',']) => {
                "spread with three dots: `f(...items)`"
            }
            T::Dot if self.peek().kind == T::Integer => "a float needs a digit before its dot: `0.5`",
            T::Integer if before.ends_with('.') => "read an element with `x[0]`",
            T::Comma if self.brackets.last().is_none_or(|open| open.kind == T::OpenBrace) => {
                "several values go in a tuple, with its parentheses: `return (a, b)`, `(a, b) = (b, a)`"
            }
            T::Plus => "there is no prefix `+`",
            T::Minus if rest.starts_with("->") => "a result type follows a colon: `f(x): IntegerBox`",
            T::Else => "`else` must follow the `}` of an `if`",
            T::Return | T::Break | T::Continue | T::Local | T::Loop if !self.token.starts_line => {
                "this starts a statement, so it needs a block around it: `{ ... }`"
            }
            T::Name => match self.source(self.token) {
                "in" => "test membership with `items.contains(x)` or `map.has(key)`",
                "is" | "instanceof" => "test a type with `x.is(\"Name\")`, and equality with `==`",
                "then" | "do" => "a block is written in braces: `{ ... }`",
                "for" if in_bracket || !self.token.starts_line => {
                    "Nyash has no comprehensions; write `items.filter(fn(x) { x > 0 }).map(fn(x) { x * 2 })`"
                }
                "of" => "a loop over a collection is written `for x in items { ... }`",
                _ => return None,
            },
            _ => return None,
        })
    }

    fn unknown_character(&self) -> Diagnostic {
        let character = self.rest().chars().next().unwrap_or_default();
        let code = u32::from(character);
        let message = match character {
            '`' => "unexpected backtick".to_owned(),
            '!'..='~' => format!("unexpected character `{character}`"),
            _ => format!("unexpected character U+{code:04X}"),
        };
        let hint = match character {
            '`' => Some("a string with values in it is written f\"sum {a + b}\"".to_owned()),
            '“' | '”' | '‘' | '’' => Some("strings take straight quotes: \" or '".to_owned()),
            '\\' => Some("a backslash belongs only in the text of a string".to_owned()),
            '！'..='～' => {
                char::from_u32(code - 0xFEE0).map(|c| format!("this is the full-width form of `{c}`"))
            }
            _ => None,
        };
        Diagnostic { hint, ..Diagnostic::error(self.span(), message) }
    }
}
