//! Errors and warnings as data, and their rendering for a terminal.
//!
//! Syntax errors, compile errors and uncaught run-time errors all take this form. Rendering copies only the
//! lines that are shown into an [`Excerpt`], cutting long ones, so a huge line still gives a short message.

use std::collections::BTreeMap;
use std::ops::Range;

use codespan_reporting::diagnostic as report;
use codespan_reporting::files::{Error, Files};
use codespan_reporting::term::{self, termcolor::Buffer};

use crate::{FileId, SourceMap, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

/// A place, and what to say under it (which may be nothing).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub span: Span,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// Where the fault starts.
    pub primary: Label,
    pub secondary: Vec<Label>,
    /// A likely fix.
    pub hint: Option<String>,
    /// Further text, shown as it is: a call stack, or the places searched.
    pub notes: Vec<String>,
}

impl Diagnostic {
    pub fn error(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            severity: Severity::Error,
            message: message.into(),
            primary: Label { span, message: String::new() },
            secondary: Vec::new(),
            hint: None,
            notes: Vec::new(),
        }
    }

    pub fn warning(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(span, message) }
    }

    /// Sets the text under the primary span.
    pub fn with_label(mut self, message: impl Into<String>) -> Diagnostic {
        self.primary.message = message.into();
        self
    }

    pub fn with_secondary(mut self, span: Span, message: impl Into<String>) -> Diagnostic {
        self.secondary.push(Label { span, message: message.into() });
        self
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Diagnostic {
        self.hint = Some(hint.into());
        self
    }

    pub fn with_note(mut self, note: impl Into<String>) -> Diagnostic {
        self.notes.push(note.into());
        self
    }

    pub fn span(&self) -> Span {
        self.primary.span
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// The candidate that `name` is most likely a slip for, if any is close.
pub fn suggest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let length = name.chars().count();
    // One slip in three letters; a single letter is close only to itself in the other case.
    let limit = ((length + 1) / 3).min(3);
    let lower = name.to_lowercase();
    candidates
        .into_iter()
        .filter(|&candidate| candidate != name && candidate.chars().count().abs_diff(length) <= limit)
        .map(|candidate| (strsim::osa_distance(&lower, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= limit)
        .min()
        .map(|(_, candidate)| candidate)
}

/// The message, `FILE:LINE:COLUMN`, the underlined source, the hint and the notes; ends with one line break.
/// A label whose file is not in `sources` is left out.
pub fn render(diagnostic: &Diagnostic, sources: &SourceMap, colour: bool) -> String {
    let labels = || std::iter::once(&diagnostic.primary).chain(&diagnostic.secondary);
    let excerpts = Excerpts::new(sources, labels().map(|label| label.span));
    let styles =
        std::iter::once(report::LabelStyle::Primary).chain(std::iter::repeat(report::LabelStyle::Secondary));
    let placed = labels().zip(styles).filter_map(|(label, style)| {
        let excerpt = excerpts.files.get(&label.span.file)?;
        let range = excerpt.place(label.span.start)..excerpt.place(label.span.end.max(label.span.start));
        Some(report::Label::new(style, label.span.file, range).with_message(&label.message))
    });
    let severity = match diagnostic.severity {
        Severity::Error => report::Severity::Error,
        Severity::Warning => report::Severity::Warning,
    };
    let hint = diagnostic.hint.iter().map(|hint| format!("hint: {hint}"));
    let report = report::Diagnostic::new(severity)
        .with_message(&diagnostic.message)
        .with_labels(placed.collect())
        .with_notes(hint.chain(diagnostic.notes.iter().cloned()).collect());

    let mut out = if colour { Buffer::ansi() } else { Buffer::no_color() };
    let config = term::Config { start_context_lines: 1, end_context_lines: 1, ..Default::default() };
    match term::emit_to_write_style(&mut out, &config, &excerpts, &report) {
        Ok(()) => format!("{}\n", String::from_utf8_lossy(out.as_slice()).trim_end()),
        Err(error) => format!("error: {} ({error})\n", diagnostic.message),
    }
}

/// A line longer than this many bytes is cut to this length, around its first label.
const MAX_LINE: usize = 240;
const CUT: &str = "...";

struct Excerpts<'a> {
    sources: &'a SourceMap,
    files: BTreeMap<FileId, Excerpt>,
}

/// The lines of one file that hold an end of a label, with their neighbours.
#[derive(Default)]
struct Excerpt {
    text: String,
    lines: Vec<Line>,
}

struct Line {
    /// The line's index in the file.
    index: usize,
    /// Its start in the file, and the part of the file that is shown.
    start: usize,
    shown: Range<usize>,
    /// The whole line in the excerpt, and where the shown part starts there.
    copy: Range<usize>,
    copy_shown: usize,
}

impl<'a> Excerpts<'a> {
    fn new(sources: &'a SourceMap, spans: impl Iterator<Item = Span>) -> Self {
        // For each line to show, the offset that must stay visible.
        let mut wanted = BTreeMap::<(FileId, usize), Option<usize>>::new();
        for span in spans {
            let Some(file) = sources.get(span.file) else { continue };
            for offset in [span.start as usize, span.end as usize] {
                let line = file.line_index(offset);
                wanted.entry((span.file, line)).or_default().get_or_insert(offset);
                for neighbour in line.saturating_sub(2)..(line + 3).min(file.line_count()) {
                    wanted.entry((span.file, neighbour)).or_default();
                }
            }
        }
        let mut files = BTreeMap::<FileId, Excerpt>::new();
        for ((id, index), focus) in wanted {
            let Some(file) = sources.get(id) else { continue };
            files.entry(id).or_default().push(&file.text, index, file.line_range(index), focus);
        }
        Excerpts { sources, files }
    }

    fn excerpt(&self, file: FileId) -> Result<&Excerpt, Error> {
        self.files.get(&file).ok_or(Error::FileMissing)
    }

    fn line(&self, file: FileId, line: usize) -> Result<&Line, Error> {
        let lines = &self.excerpt(file)?.lines;
        lines.get(line).ok_or(Error::LineTooLarge { given: line, max: lines.len() })
    }
}

impl Excerpt {
    fn push(&mut self, source: &str, index: usize, line: Range<usize>, focus: Option<usize>) {
        let mut shown = line.clone();
        if line.len() > MAX_LINE {
            let from = focus.unwrap_or(0).saturating_sub(MAX_LINE / 3).clamp(line.start, line.end - MAX_LINE);
            shown = source.floor_char_boundary(from)..source.floor_char_boundary(from + MAX_LINE);
        }
        let copy_start = self.text.len();
        if shown.start > line.start {
            self.text.push_str(CUT);
        }
        let copy_shown = self.text.len();
        // Control characters would act on the terminal. Their stand-ins keep every offset.
        for c in source[shown.clone()].chars() {
            match c.is_control() && c != '\t' {
                true => self.text.push(if c.is_ascii() { '?' } else { '¿' }),
                false => self.text.push(c),
            }
        }
        if shown.end < line.end {
            self.text.push_str(CUT);
        }
        self.text.push('\n');
        self.lines.push(Line {
            index,
            start: line.start,
            shown,
            copy: copy_start..self.text.len(),
            copy_shown,
        });
    }

    /// The offset in the excerpt that is nearest to an offset in the file.
    fn place(&self, offset: u32) -> usize {
        let offset = offset as usize;
        let line = &self.lines[self.lines.partition_point(|line| line.start <= offset).saturating_sub(1)];
        let along = offset.clamp(line.shown.start, line.shown.end) - line.shown.start;
        self.text.floor_char_boundary(line.copy_shown + along)
    }
}

impl<'a> Files<'a> for Excerpts<'_> {
    type FileId = FileId;
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, file: FileId) -> Result<&'a str, Error> {
        Ok(self.sources.name(file))
    }

    fn source(&'a self, file: FileId) -> Result<&'a str, Error> {
        Ok(&self.excerpt(file)?.text)
    }

    fn line_index(&'a self, file: FileId, offset: usize) -> Result<usize, Error> {
        Ok(self.excerpt(file)?.lines.partition_point(|line| line.copy.start <= offset) - 1)
    }

    fn line_range(&'a self, file: FileId, line: usize) -> Result<Range<usize>, Error> {
        Ok(self.line(file, line)?.copy.clone())
    }

    fn line_number(&'a self, file: FileId, line: usize) -> Result<usize, Error> {
        Ok(self.line(file, line)?.index + 1)
    }

    fn column_number(&'a self, file: FileId, line: usize, offset: usize) -> Result<usize, Error> {
        let line = self.line(file, line)?;
        let start = (line.shown.start + offset.saturating_sub(line.copy_shown)) as u32;
        Ok(self.sources.location(Span::new(file, start, start)).column as usize)
    }
}
