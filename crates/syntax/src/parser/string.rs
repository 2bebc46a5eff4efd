//! Strings. In a format string the parser reads the text itself, and restarts the lexer at each `{`.

use super::{Parse, Parser, T, push};
use crate::ast::{Expr, ExprKind, FormatSpec, Segment, Size, Text};
use crate::{Span, lexer, literal};

impl<'a> Parser<'a> {
    /// The value of the plain or raw string at the current token.
    pub(super) fn string(&mut self) -> Text {
        let Span { start, end, .. } = self.span();
        let source = self.source(self.token);
        let mut value = Text::new();
        if self.at(T::RawString) {
            value = literal::raw_string(source);
        } else {
            self.read_text(start as usize + 1, &source.as_bytes()[..1], &mut value);
            if self.text[end as usize..].starts_with(char::is_alphanumeric) && source.contains('\n') {
                self.suspects.quote.get_or_insert(Span::new(self.file, start, start + 1));
            }
        }
        self.bump();
        value
    }

    /// Appends the text from `at` to `value`, and gives the offset of the first unescaped byte of `stops`.
    fn read_text(&mut self, mut at: usize, stops: &[u8], value: &mut Text) -> usize {
        loop {
            let rest = &self.text[at..];
            let special = |byte: u8| byte == b'\\' || byte == b'\r' || stops.contains(&byte);
            let plain = rest.bytes().position(special).unwrap_or(rest.len());
            value.push_str(&rest[..plain]);
            at += plain;
            if !rest[plain..].starts_with(['\\', '\r']) {
                return at;
            }
            let (length, character) = literal::escape(&rest[plain..]);
            match character {
                Some(character) => value.push(character),
                None => self.complain(
                    self.span_of(at, length),
                    "this escape is not a character",
                    "codes go up to `\\u{10FFFF}`, and those from D800 to DFFF come only in pairs",
                ),
            }
            at += length;
        }
    }

    fn span_of(&self, start: usize, length: usize) -> Span {
        Span::new(self.file, start as u32, (start + length) as u32)
    }

    pub(super) fn in_format_string(&self) -> bool {
        self.brackets.last().is_some_and(|open| open.kind == T::FormatStart)
    }

    pub(super) fn format_string(&mut self) -> Parse<Expr> {
        let start = self.token.start;
        let brackets = self.brackets.len();
        let kind = match self.segments() {
            Ok(segments) => ExprKind::Interpolation(segments.into()),
            Err(_) => {
                self.brackets.truncate(brackets);
                self.skip_format_string(start);
                ExprKind::Error
            }
        };
        self.finish(start, kind)
    }

    fn segments(&mut self) -> Parse<Vec<Segment>> {
        let start = self.token.start;
        let mut at = self.token.end as usize;
        let quote = self.text.as_bytes()[at - 1];
        let mut segments = Vec::new();
        loop {
            let mut text = Text::new();
            at = self.format_text(at, quote, &mut text);
            if !text.is_empty() {
                push(&mut segments, Segment::Text(text));
            }
            let Some(&stop) = self.text.as_bytes().get(at) else { return Err(self.unclosed_string(start)) };
            self.resume_at(at as u32 + 1);
            if stop == quote {
                return Ok(segments);
            }
            self.open_value(at)?;
            let value = self.expression()?;
            let spec;
            (spec, at) = self.value_end()?;
            self.brackets.pop();
            push(&mut segments, Segment::Value { value, spec });
        }
    }

    /// Reads up to the closing quote or the `{` of a value.
    #[inline(never)]
    fn format_text(&mut self, mut at: usize, quote: u8, text: &mut Text) -> usize {
        loop {
            at = self.read_text(at, &[quote, b'{', b'}'], text);
            match self.text.as_bytes()[at..] {
                [brace @ b'{', b'{', ..] | [brace @ b'}', b'}', ..] => {
                    text.push(char::from(brace));
                    at += 2;
                }
                [b'}', ..] => {
                    self.complain(
                        self.span_of(at, 1),
                        "this `}` closes nothing",
                        "a literal brace is written `}}`",
                    );
                    at += 1;
                }
                _ => return at,
            }
        }
    }

    /// The format after a value, and the offset after its `}`.
    #[inline(never)]
    fn value_end(&mut self) -> Parse<(Option<Box<FormatSpec>>, usize)> {
        let after = self.token.start as usize + 1;
        match self.token.kind {
            T::CloseBrace => Ok((None, after)),
            T::Colon | T::ColonColon => self.format_spec(after).map(|(spec, end)| (Some(spec), end)),
            _ => Err(self.unclosed_value("this `{` is not closed after its expression")),
        }
    }

    fn format_spec(&mut self, start: usize) -> Parse<(Box<FormatSpec>, usize)> {
        let text = self.text;
        let rest = &mut &text[start..];
        let mut spec = Box::new(literal::format_flags(rest));
        spec.width = self.format_size(rest)?;
        spec.grouped = literal::one_of(",", rest).is_some();
        let has_point = literal::one_of(".", rest).is_some();
        if has_point {
            spec.digits = self.format_size(rest)?;
        }
        spec.letter = literal::one_of("bdefosxX%", rest);
        if has_point == spec.digits.is_some() && literal::one_of("}", rest).is_some() {
            return Ok((spec, text.len() - rest.len()));
        }
        let end = text.len() - rest.len() + rest.find(['}', '"', '\'', '\n']).unwrap_or(0);
        let hint =
            "a format is `[[fill]<|>|^][+|-| ][0][width][,][.digits][d|f|e|%|s|x|X|o|b]`, as in `{x:>8.2f}`";
        Err(self.refuse(self.span_of(start, end - start), "this is not a format", hint))
    }

    /// Takes the width or precision that starts `rest`, if one does.
    fn format_size(&mut self, rest: &mut &'a str) -> Parse<Option<Size>> {
        if !rest.starts_with('{') {
            return Ok(literal::format_size(rest));
        }
        let brace = self.text.len() - rest.len();
        self.resume_at(brace as u32 + 1);
        self.open_value(brace)?;
        let size = Box::new(self.expression()?);
        if !self.at(T::CloseBrace) {
            return Err(self.unclosed_value("this `{` is not closed after its expression"));
        }
        self.brackets.pop();
        *rest = &self.text[self.token.end as usize..];
        Ok(Some(Size::Computed(size)))
    }

    /// The current token is the first after that `{`.
    fn open_value(&mut self, brace: usize) -> Parse<()> {
        self.push_bracket(T::FormatStart, self.span_of(brace, 1))?;
        if self.at(T::CloseBrace) || self.at(T::UnclosedString) {
            return Err(self.unclosed_value("this `{` has no expression after it"));
        }
        Ok(())
    }

    #[inline(never)]
    fn unclosed_value(&mut self, message: &str) -> super::Failed {
        let brace = self.brackets.last().map_or(self.span(), |open| open.span);
        self.refuse(brace, message, "a value is written `{name}`, and a literal brace `{{`")
    }

    /// Moves past a format string that is broken, or part of a broken statement, by its quotes and braces.
    #[cold]
    #[inline(never)]
    pub(super) fn skip_format_string(&mut self, start: u32) {
        let (text, quote) = (self.text, start as usize + 1);
        let bytes = text.as_bytes();
        let (mut at, mut braces) = (quote + 1, 0usize);
        let end = loop {
            match bytes.get(at) {
                None | Some(b'\n') => break lexer::string_end(text, quote).unwrap_or(text.len()),
                Some(&byte) if byte == bytes[quote] && braces == 0 => break at + 1,
                Some(b'{') => braces += 1,
                Some(b'}') => braces = braces.saturating_sub(1),
                Some(b'\\') => at += 1,
                Some(_) => {}
            }
            at += 1;
        };
        self.resume_at((end as u32).max(self.token.start));
    }
}
