//! Elements between brackets, and the separators between them.

use nyash_syntax::ast::{Expr, ExprKind};
use nyash_syntax::lexer::TokenKind as T;

use super::writer::{Gap, Writer};

/// Before a last argument that spans lines, the others may be this long and still share its first line.
const SHORT_ARGUMENTS: usize = 40;

/// What follows an element.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Separator {
    /// A comma; after the last element, only if that ends a line.
    Comma,
    /// This text, only if another element follows on the line.
    Inline(&'static str),
}

impl Writer<'_> {
    /// Statements, members or arms: all on the line of the braces, or each on its own. The caller makes the
    /// group, so that the blocks of one `if` break together.
    pub fn braces<Node>(&mut self, nodes: &[Node], mut element: impl FnMut(&mut Self, &Node) -> Separator) {
        self.copy();
        if self.skip_separators() && nodes.is_empty() {
            // As a value, `{ ; }` is a block and `{ }` is a map.
            self.separator(" ;", " ;");
        }
        let mut closer = if nodes.is_empty() { Gap::Space } else { Gap::Line };
        self.indented(|w| {
            for (index, node) in nodes.iter().enumerate() {
                w.break_if(w.token.starts_line);
                if index == 0 {
                    w.gap(Gap::Line)
                } else {
                    w.element_gap(Gap::Line)
                }
                let separator = element(w, node);
                w.end_element(separator, index + 1 == nodes.len());
            }
            w.break_if(w.token.starts_line && !nodes.is_empty());
            w.last_comments(!nodes.is_empty(), &mut closer);
        });
        self.gap(closer);
        self.copy();
    }

    /// A list with commas, which is broken if it is too long or if a line ends after its opening bracket.
    pub fn list<Node>(&mut self, nodes: &[Node], padding: Gap, element: impl FnMut(&mut Self, &Node)) {
        self.list_with(nodes, padding, |_| Gap::Line, element);
    }

    /// A list that keeps its author's rows and fills each line.
    pub fn rows(&mut self, nodes: &[Expr]) {
        let has_rows = self.peek().starts_line;
        let gap = |w: &Self| if has_rows && w.token.starts_line { Gap::Hard } else { Gap::Fill };
        self.list_with(nodes, Gap::Soft, gap, Self::expression);
    }

    fn list_with<Node>(
        &mut self,
        nodes: &[Node],
        padding: Gap,
        gap: impl Fn(&Self) -> Gap,
        mut element: impl FnMut(&mut Self, &Node),
    ) {
        self.group(|w| {
            w.copy();
            w.break_if(w.token.starts_line && !nodes.is_empty());
            let mut closer = if nodes.is_empty() { Gap::None } else { padding };
            w.indented(|w| {
                for (index, node) in nodes.iter().enumerate() {
                    if index == 0 {
                        w.gap(padding)
                    } else {
                        w.element_gap(gap(w))
                    }
                    element(w, node);
                    w.end_element(Separator::Comma, index + 1 == nodes.len());
                }
                w.last_comments(!nodes.is_empty(), &mut closer);
            });
            w.gap(closer);
            w.copy();
        });
    }

    /// A last argument that has brackets of its own opens on the line of the call: `each(fn(x) {`.
    pub fn arguments(&mut self, args: &[Expr]) {
        if !self.hugs(args) {
            return self.list(args, Gap::Soft, Self::expression);
        }
        self.copy();
        for (index, arg) in args.iter().enumerate() {
            self.expression(arg);
            let last = index + 1 == args.len();
            self.end_element(Separator::Inline(""), true);
            if !last {
                self.separator(",", ",");
                self.space();
            }
        }
        self.copy();
    }

    fn hugs(&self, args: &[Expr]) -> bool {
        let Some((last, others)) = args.split_last() else { return false };
        let has_brackets = match &last.kind {
            ExprKind::Lambda(_) | ExprKind::Block(_) | ExprKind::Match(_) => true,
            ExprKind::Array(_) | ExprKind::Map(_) => {
                others.is_empty() || self.token_at(self.token_at(last.span.start).end).starts_line
            }
            _ => false,
        };
        let mut gaps = std::iter::once(self.token.end).chain(args.iter().map(|arg| arg.span.end));
        let ends_line = |offset| {
            let next = self.token_at(offset);
            next.starts_line || (next.kind == T::Comma && self.token_at(next.end).starts_line)
        };
        let letters = others.iter().flat_map(|arg| self.source(arg.span.start, arg.span.end).chars());
        has_brackets
            && letters.filter(|&c| c != ',' && c != ';' && !c.is_whitespace()).nth(SHORT_ARGUMENTS).is_none()
            && !gaps.any(ends_line)
    }

    fn last_comments(&mut self, after_element: bool, closer: &mut Gap) {
        if self.has_comments() && after_element {
            self.element_gap(Gap::None);
        }
        if self.write_last_comments() {
            *closer = Gap::Hard;
        }
    }

    /// Replaces the separators that the source has after an element.
    pub fn end_element(&mut self, separator: Separator, last: bool) {
        self.write_inline_comments();
        let written = self.skip_separators();
        match separator {
            Separator::Comma => self.separator(",", if last { "" } else { "," }),
            Separator::Inline(_) if last => {}
            Separator::Inline(_) if written && self.could_run_on() => self.separator(";", ";"),
            Separator::Inline(text) => self.separator("", text),
        }
    }

    pub fn skip_separators(&mut self) -> bool {
        let found = self.at(T::Comma) || self.at(T::Semicolon);
        while self.at(T::Comma) || self.at(T::Semicolon) {
            self.skip();
        }
        found
    }

    /// Whether the next element might be read as part of the last, with only a line break between them.
    fn could_run_on(&self) -> bool {
        let next = self.source(self.token.start, self.token.end);
        matches!(next, "{" | "and" | "or" | "in" | "catch" | "cleanup" | "finally")
            || matches!(next, "elif" | "elsif" | "elseif")
            || matches!(self.previous, "override" | "include" | "while" | "for" | "catch" | "fn")
            || (next == "-" && self.peek().follows_comment)
    }
}
