//! A program's text, with marks around the parts that can be changed without making it endless.
//!
//! A mark opens with [`OPEN`] and a letter for the part's kind, and ends with [`CLOSE`]. Loop counters and their tests
//! carry no marks.

use std::ops::Range;

const OPEN: char = '\u{1}';
const CLOSE: char = '\u{2}';
/// Stands on both sides of a generator that has a twin. The draft holds it once, so that shrinking changes both alike.
const TWIN: &str = "\u{3}";

/// The kind of a statement, member or declaration. Any other letter stands for the type of an expression.
pub(crate) const STATEMENT: char = ';';

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Draft(pub(crate) String);

pub(crate) struct Part {
    pub kind: char,
    /// With its marks.
    pub range: Range<usize>,
}

pub(crate) fn mark(kind: char, text: &str) -> String {
    format!("{OPEN}{kind}{text}{CLOSE}")
}

/// A line that the shrinker may delete.
pub(crate) fn line(text: impl AsRef<str>) -> String {
    mark(STATEMENT, &format!("{}\n", text.as_ref()))
}

/// The function `yieldingN`, which has a parameter `emit` and brackets around all that it yields, and its twin `callingN`.
pub(crate) fn with_twin(generator: &str) -> String {
    format!("{TWIN}{generator}{TWIN}")
}

fn twin(generator: &str) -> String {
    generator.replace("yielding", "calling").replace("yield ...", "emitting(emit)").replace("yield ", "emit")
}

impl Draft {
    /// The program, indented.
    pub fn source(&self) -> String {
        let mut pieces = self.0.split(OPEN);
        let first = pieces.next().into_iter();
        let text = first.chain(pieces.map(|piece| &piece[1..])).collect::<String>().replace(CLOSE, "");
        let pieces = text.split(TWIN).enumerate();
        let text: String = pieces
            .map(|(at, piece)| piece.to_owned() + &if at % 2 == 1 { twin(piece) } else { String::new() })
            .collect();
        let (mut source, mut depth) = (String::new(), 0);
        for line in text.lines().filter(|line| !line.is_empty()) {
            depth -= usize::from(line.starts_with('}'));
            source.extend([&"    ".repeat(depth), line, "\n"]);
            depth += usize::from(line.ends_with('{'));
        }
        source
    }

    /// In the order in which they start, so that a part is followed by those inside it.
    pub(crate) fn parts(&self) -> Vec<Part> {
        let (mut parts, mut open) = (Vec::<Part>::new(), Vec::new());
        for (at, sign) in self.0.match_indices([OPEN, CLOSE]) {
            if sign.starts_with(OPEN) {
                open.push(parts.len());
                parts.push(Part { kind: self.0.as_bytes()[at + 1].into(), range: at..at });
            } else {
                parts[open.pop().expect("marks are balanced")].range.end = at + 1;
            }
        }
        parts
    }

    pub(crate) fn replacing(&self, part: &Part, text: &str) -> Self {
        Self([&self.0[..part.range.start], text, &self.0[part.range.end..]].concat())
    }
}
