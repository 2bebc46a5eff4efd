//! The parts of an f-string. One whose width or precision is in braces becomes a call of [`FORMAT`].

use nyash_syntax::ast::{self, Size};

use super::{Lowering, chain, constant};
use crate::Span;
use crate::hir::{Align, Constant, FORMAT, FormatPart, FormatSpec, Link, LinkKind, Sign, Style};

/// For the letters `f`, `e` and `%`, as in C and Python.
const USUAL_DIGITS: u32 = 6;

impl Lowering<'_> {
    pub(super) fn format_part(&mut self, segment: &ast::Segment, span: Span) -> FormatPart {
        match segment {
            ast::Segment::Text(text) => {
                FormatPart { value: constant(Constant::Text(self.intern(text)), span), spec: None }
            }
            ast::Segment::Value { value, spec: Some(spec) } if spec.computed().next().is_some() => {
                self.computed_part(value, spec)
            }
            ast::Segment::Value { value, spec } => {
                FormatPart { value: self.expr(value), spec: spec.as_deref().map(format_spec) }
            }
        }
    }

    #[inline(never)]
    fn computed_part(&mut self, value: &ast::Expr, tree: &ast::FormatSpec) -> FormatPart {
        let spec = format_spec(tree);
        // The tools know a call by its span, and the value may be one.
        let span = tree.computed().fold(value.span, |span, size| span.to(size.span));
        let integer = |integer| constant(Constant::Integer(integer), span);
        let mut args = vec![self.expr(value)];
        for (size, fixed) in [(&tree.width, spec.width), (&tree.digits, spec.digits.unwrap_or(0))] {
            args.push(match size {
                Some(Size::Computed(size)) => self.expr(size),
                _ => integer(fixed.into()),
            });
        }
        let call = Link { kind: LinkKind::Method(self.intern(FORMAT), args), span };
        FormatPart { value: chain(integer(spec.pack()), vec![call], span), spec: None }
    }
}

/// A size in braces counts as 0.
fn format_spec(tree: &ast::FormatSpec) -> FormatSpec {
    let fixed = |size: &Size| if let &Size::Fixed(size) = size { size } else { 0 };
    let (radix, style, usual_digits) = match tree.letter {
        Some('b') => (Some(2), Style::Plain, None),
        Some('o') => (Some(8), Style::Plain, None),
        Some('d') => (Some(10), Style::Plain, None),
        Some('x') => (Some(16), Style::Plain, None),
        Some('X') => (Some(16), Style::UpperCase, None),
        Some('f') => (None, Style::Plain, Some(USUAL_DIGITS)),
        Some('e') => (None, Style::Exponent, Some(USUAL_DIGITS)),
        Some('%') => (None, Style::Percent, Some(USUAL_DIGITS)),
        Some('s') => (None, Style::Text, None),
        _ => (None, Style::Plain, None),
    };
    FormatSpec {
        fill: tree.fill,
        align: tree.align.map(|align| match align {
            ast::Align::Left => Align::Left,
            ast::Align::Right => Align::Right,
            ast::Align::Centre => Align::Centre,
        }),
        sign: tree.sign.map(|sign| match sign {
            '+' => Sign::Plus,
            ' ' => Sign::Space,
            _ => Sign::Nothing,
        }),
        zero: tree.zero,
        width: tree.width.as_ref().map_or(0, fixed),
        commas: tree.grouped,
        digits: tree.digits.as_ref().map(fixed).or(usual_digits),
        radix,
        style,
    }
}
