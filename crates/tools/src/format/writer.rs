//! Copies tokens from the source into a document, with the comments between them.
//!
//! The caller says which [`Gap`] it wants before each token. Comments are written with that gap, so they keep
//! their place among the tokens and no node needs to know of them. A line break next to a comment is always
//! kept, which is safe because the source had it.

use nyash_syntax::lexer::{Token, TokenKind as T, comments_in, token_at};
use pretty::{Arena, Doc, DocAllocator, RefDoc};

const WIDTH: usize = 100;
const INDENT: isize = 4;

/// What separates two tokens.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// Nothing, even before a comment: after a sign, a space could change the meaning.
    Glue,
    None,
    Space,
    /// A space, and no extra indentation if a comment breaks the line: before `else`, for one.
    Aligned,
    /// Nothing, or a line break if the group is broken.
    Soft,
    /// A space, or a line break if the group is broken.
    Line,
    /// A space, or a line break if the next token does not fit.
    Fill,
    Hard,
}

struct Comment<'a> {
    text: &'a str,
    /// How many line breaks come before it.
    breaks: usize,
}

pub struct Writer<'a> {
    source: &'a str,
    arena: &'a Arena<'a>,
    /// The pieces of all unfinished groups, outermost first.
    pieces: Vec<RefDoc<'a>>,

    /// The next token to copy, and the comments and line breaks before it that are not written yet.
    pub token: Token,
    comments: Vec<Comment<'a>>,
    breaks: usize,
    /// `None` once the gap before `token` is written.
    gap: Option<Gap>,
    /// The gap is between two elements, where a blank line is kept.
    between_elements: bool,
    /// The text of the last token.
    pub previous: &'a str,
}

impl<'a> Writer<'a> {
    pub fn new(source: &'a str, arena: &'a Arena<'a>) -> Self {
        let mut writer = Writer {
            source,
            arena,
            pieces: Vec::new(),
            token: token_at("", 0),
            comments: Vec::new(),
            breaks: 0,
            gap: Some(Gap::Glue),
            between_elements: false,
            previous: "",
        };
        writer.resume_at(0);
        writer
    }

    /// Drops the blank lines at the top of the file.
    pub fn start_file(&mut self) {
        if let Some(first) = self.comments.first_mut() {
            first.breaks = 0;
            self.element_gap(Gap::Hard);
        }
    }

    pub fn finish(mut self) -> String {
        self.write_comments();
        if !self.pieces.is_empty() {
            self.new_line(false, 0);
        }
        let line_end = first_line_end(self.source);
        let mut output = Output { text: String::new(), line_end, is_first_line: true };
        // Writing to a string cannot fail, and a document fails only while it is being measured.
        let _ = self.join(0).render_fmt(WIDTH, &mut output);
        output.text
    }

    // Reading

    fn resume_at(&mut self, mut offset: u32) {
        let source = self.source;
        let breaks = |from: u32, to: u32| source[from as usize..to as usize].matches('\n').count();
        self.token = token_at(source, offset);
        for comment in comments_in(source, offset..self.token.start) {
            let text = source[comment.start as usize..comment.end as usize].trim_end();
            self.comments.push(Comment { text, breaks: breaks(offset, comment.start) });
            offset = comment.end;
        }
        self.breaks = breaks(offset, self.token.start);
    }

    pub fn at(&self, kind: T) -> bool {
        self.token.kind == kind
    }

    pub fn peek(&self) -> Token {
        self.token_at(self.token.end)
    }

    pub fn token_at(&self, offset: u32) -> Token {
        token_at(self.source, offset)
    }

    pub fn source(&self, start: u32, end: u32) -> &'a str {
        &self.source[start as usize..end as usize]
    }

    /// Passes over the token, and keeps its comments for the next gap.
    pub fn skip(&mut self) -> &'a str {
        let text = &self.source[self.token.range()];
        self.resume_at(self.token.end);
        text
    }

    // Writing tokens

    pub fn gap(&mut self, gap: Gap) {
        self.gap = self.gap.map(|old| if gap == Gap::Glue { gap } else { old.max(gap) });
    }

    pub fn space(&mut self) {
        self.gap(Gap::Space);
    }

    /// A gap that keeps a blank line.
    pub fn element_gap(&mut self, gap: Gap) {
        self.between_elements = true;
        self.gap(gap);
    }

    pub fn copy(&mut self) {
        self.copy_to(self.token.end);
    }

    /// Copies a token with a space on each side.
    pub fn copy_spaced(&mut self) {
        self.space();
        self.copy();
        self.space();
    }

    /// Copies the source up to `end` as one token.
    pub fn copy_to(&mut self, end: u32) {
        self.write(self.source(self.token.start, end));
        self.resume_at(end);
    }

    /// Writes a token after the gap.
    pub fn write(&mut self, text: &'a str) {
        self.write_gap();
        self.text(text);
        self.previous = text;
        self.gap = Some(Gap::None);
    }

    /// Writes a separator straight after the last token: one text if the group is broken, and one if not.
    pub fn separator(&mut self, broken: &'a str, flat: &'a str) {
        self.push(Doc::FlatAlt(self.borrowed(broken), self.borrowed(flat)));
    }

    fn text(&mut self, text: &'a str) {
        if text.is_ascii() && !text.contains('\n') {
            return self.push(Doc::BorrowedText(text));
        }
        let first_line = text.lines().next().unwrap_or_default();
        self.push(Doc::RenderLen(unicode_width::UnicodeWidthStr::width(first_line), self.borrowed(text)));
    }

    // Writing gaps

    pub fn write_gap(&mut self) {
        let Some(gap) = self.gap else { return };
        if self.comments.is_empty() {
            if self.between_elements && self.breaks > 1 {
                self.new_line(true, 0);
            } else {
                self.plain_gap(gap);
            }
        } else if self.comments_are_inline() && gap > Gap::Aligned {
            // They describe the next element, so they go to its line.
            if !self.previous.is_empty() {
                self.plain_gap(gap);
            }
            self.gap = Some(Gap::Glue);
            self.write_comments();
            self.text(" ");
        } else {
            let indent = self.continuation_indent();
            let tight =
                gap < Gap::Space && self.source[self.token.range()].starts_with([')', ']', ',', ':', '.']);
            let tall = self.comments.iter().any(|comment| comment.text.contains('\n'));
            let line_ended = self.write_comments();
            if line_ended || self.breaks > 0 || (tall && gap > Gap::Aligned) {
                self.new_line(self.breaks > 1 && gap > Gap::Aligned, indent);
            } else if !tight {
                self.text(" ");
            }
        }
        self.gap = None;
        self.between_elements = false;
    }

    /// Whether the waiting comments share a line with the tokens on both sides.
    fn comments_are_inline(&self) -> bool {
        let inline = |comment: &Comment| {
            comment.breaks == 0 && comment.text.starts_with("/*") && !comment.text.contains('\n')
        };
        self.breaks == 0 && self.comments.iter().all(inline)
    }

    /// Writes the waiting comments now if they describe the last element, ahead of its separator.
    pub fn write_inline_comments(&mut self) {
        if self.comments_are_inline() {
            self.write_comments();
        }
    }

    /// Writes the comments at the end of a sequence, and tells whether its closer has to start a line.
    pub fn write_last_comments(&mut self) -> bool {
        let before_break = !self.comments.is_empty() && !self.comments_are_inline();
        self.gap(Gap::Hard);
        self.write_comments();
        (self.gap, self.between_elements) = (Some(Gap::None), false);
        before_break
    }

    pub fn has_comments(&self) -> bool {
        !self.comments.is_empty()
    }

    /// Tells whether the last comment runs to the end of its line.
    fn write_comments(&mut self) -> bool {
        let indent = self.continuation_indent();
        let mut line_ended = false;
        for (index, Comment { text, breaks }) in std::mem::take(&mut self.comments).into_iter().enumerate() {
            let at_line_start = line_ended || breaks > 0;
            if at_line_start {
                let keeps_blank = self.between_elements || (index > 0 && indent == 0);
                self.new_line(breaks > 1 && keeps_blank, indent);
            }
            line_ended = !text.starts_with("/*");
            let touches = self.gap == Some(Gap::Glue)
                || self.previous.is_empty()
                || (!line_ended && self.previous.ends_with(['(', '[']));
            let space = if at_line_start || (index == 0 && touches) { "" } else { " " };
            if line_ended {
                // The code before it is laid out as if it were not there.
                self.push(Doc::RenderLen(0, self.borrowed(space)));
                self.push(Doc::RenderLen(0, self.borrowed(text)));
            } else {
                self.text(space);
                self.text(text);
                self.break_if(text.contains('\n'));
            }
        }
        line_ended
    }

    /// The indentation of a line that starts here only because of a comment.
    fn continuation_indent(&self) -> isize {
        let closes = matches!(self.token.kind, T::CloseParen | T::CloseBracket | T::End);
        if self.gap >= Some(Gap::Aligned) || closes { 0 } else { INDENT }
    }

    fn plain_gap(&mut self, gap: Gap) {
        let line = |flat| Doc::FlatAlt(self.line_break(), self.borrowed(flat));
        match gap {
            Gap::Glue | Gap::None => {}
            Gap::Space | Gap::Aligned => self.text(" "),
            Gap::Soft => self.push(line("")),
            Gap::Line => self.push(line(" ")),
            Gap::Fill => self.push(Doc::Group(self.arena.alloc(line(" ")))),
            Gap::Hard => self.new_line(false, 0),
        }
    }

    fn new_line(&mut self, blank: bool, indent: isize) {
        if blank {
            self.push(Doc::Nest(isize::MIN, self.line_break()));
        }
        self.push(Doc::Nest(indent, self.line_break()));
    }

    /// `pretty` indents a line as the piece after the break; the empty text makes that piece one of ours.
    fn line_break(&self) -> RefDoc<'a> {
        self.arena.alloc(Doc::Append(self.arena.alloc(Doc::Hardline), self.borrowed("")))
    }

    // Groups

    /// Writes pieces whose gaps all break, or none does. The gap before the group is not part of it.
    pub fn group(&mut self, write: impl FnOnce(&mut Self)) {
        self.write_gap();
        let start = self.pieces.len();
        write(self);
        let inner = self.join(start);
        self.push(Doc::Group(inner));
    }

    pub fn indented(&mut self, write: impl FnOnce(&mut Self)) {
        let start = self.pieces.len();
        write(self);
        let inner = self.join(start);
        self.push(Doc::Nest(INDENT, inner));
    }

    /// Breaks every group around this place, if `broken`.
    pub fn break_if(&mut self, broken: bool) {
        if broken {
            self.push(Doc::FlatAlt(self.arena.alloc(Doc::Nil), self.arena.alloc(Doc::Fail)));
        }
    }

    /// Nested to the right, so that measuring the start of a long sequence does not visit all of it.
    fn join(&mut self, start: usize) -> RefDoc<'a> {
        let arena = self.arena;
        let joined =
            self.pieces.drain(start..).rev().reduce(|rest, piece| arena.alloc(Doc::Append(piece, rest)));
        joined.unwrap_or_else(|| arena.alloc(Doc::Nil))
    }

    fn push(&mut self, doc: Doc<'a, RefDoc<'a>>) {
        self.pieces.push(self.arena.alloc(doc));
    }

    fn borrowed(&self, text: &'a str) -> RefDoc<'a> {
        self.arena.alloc(Doc::BorrowedText(text))
    }
}

fn first_line_end(text: &str) -> &'static str {
    if text.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r')) { "\r\n" } else { "\n" }
}

/// Gives the document's own line breaks the file's line end. Those inside a token stay as they are, so if the first line
/// now ends inside one, that decides, as it would when the result is formatted again.
struct Output {
    text: String,
    line_end: &'static str,
    is_first_line: bool,
}

impl std::fmt::Write for Output {
    fn write_str(&mut self, piece: &str) -> std::fmt::Result {
        if self.is_first_line && piece.contains('\n') {
            self.is_first_line = false;
            if piece != "\n" {
                self.line_end = first_line_end(piece);
            }
        }
        self.text.push_str(if piece == "\n" { self.line_end } else { piece });
        Ok(())
    }
}
