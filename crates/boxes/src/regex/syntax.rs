//! From a pattern's text to its tree, and what that tree will cost.
//!
//! Translating a pattern cannot be interrupted, and a short one can take minutes: ignoring case visits every character
//! of every class. So a session that can be interrupted counts those steps first, and refuses a pattern with too many.

use std::fmt::Display;

use nyash_kernel::Raised;
use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{self, Ast, ClassSetBinaryOp, ClassSetItem, Flag};
use regex_syntax::hir::translate::{Translator, TranslatorBuilder};
use regex_syntax::hir::{Class, Hir, HirKind};

use crate::call::Call;

/// What parsing may take for each byte of a pattern, and for each class of characters, such as `\w`.
const MEMORY_PER_BYTE: usize = 512;
const MEMORY_PER_CLASS: usize = 32 << 10;

/// A step is the visit of one character. These many take about a quarter of a second.
const MAX_STEPS: usize = 32 * ALL_CHARACTERS;
const ALL_CHARACTERS: usize = char::MAX as usize + 1;
const STEPS_PER_BYTE: usize = 32;
const STEPS_PER_TABLE: usize = 4 << 10;

pub fn parse(c: &Call, source: &str) -> Result<Hir, Raised> {
    let classes: usize =
        ["[", r"\w", r"\W", r"\p", r"\P"].iter().map(|start| source.matches(start).count()).sum();
    let memory = source.len().saturating_mul(MEMORY_PER_BYTE);
    c.session.admit_text(memory)?;
    c.session.admit(memory.saturating_add(classes.saturating_mul(MEMORY_PER_CLASS)))?;

    let mut effort = c.session.limits().interruptible.then(|| Effort::new(c, source));
    if let Some(effort) = &mut effort {
        effort.spend(source.len() * STEPS_PER_BYTE)?;
    }
    let tree = Parser::new().parse(source).map_err(|error| refuse(c, error))?;
    if let Some(effort) = effort {
        ast::visit(&tree, effort)?;
    }
    TranslatorBuilder::new().crlf(true).build().translate(source, &tree).map_err(|error| refuse(c, error))
}

pub fn refuse(c: &Call, reason: impl Display) -> Raised {
    c.unusable(format_args!("cannot use this pattern: {reason}"))
}

/// The sum of `weight` over the leaves of a pattern whose repetitions are written out. Any other node counts one.
pub fn expanded(hir: &Hir, weight: &impl Fn(&HirKind) -> usize) -> usize {
    let inside = hir.kind().subs().iter().map(|sub| expanded(sub, weight)).fold(1, usize::saturating_add);
    match hir.kind() {
        HirKind::Repetition(times) => inside.saturating_mul(times.max.unwrap_or(times.min).max(1) as usize),
        leaf if leaf.subs().is_empty() => weight(leaf),
        _ => inside,
    }
}

/// An upper bound on the steps of translating, as far as the pattern has been visited.
struct Effort<'a> {
    call: &'a Call<'a>,
    source: &'a str,
    steps: usize,
    /// Whether an `i` flag has been met.
    ignores_case: bool,
    /// For each bracket that is open, the characters and the items that it has so far.
    open: Vec<(usize, usize)>,
}

impl<'a> Effort<'a> {
    fn new(call: &'a Call<'a>, source: &'a str) -> Self {
        Self { call, source, steps: 0, ignores_case: false, open: Vec::new() }
    }

    fn spend(&mut self, steps: usize) -> Result<(), Raised> {
        self.steps += steps;
        if self.steps > MAX_STEPS {
            let reason = "it would take too long to compile where a run can be interrupted; use fewer or smaller classes";
            return Err(refuse(self.call, reason));
        }
        Ok(())
    }

    /// Pays for ignoring case in a class of that many characters.
    fn fold(&mut self, characters: usize) -> Result<(), Raised> {
        self.spend(if self.ignores_case { characters.min(ALL_CHARACTERS) } else { 0 })
    }

    /// The characters of a class such as `\w` or `\p{Greek}`. A wrong one is left for translating to report.
    fn table(&mut self, class: &Ast) -> Result<usize, Raised> {
        self.spend(STEPS_PER_TABLE)?;
        Ok(match Translator::new().translate(self.source, class).as_ref().map(Hir::kind) {
            Ok(HirKind::Class(Class::Unicode(class))) => class.iter().map(|range| range.len()).sum(),
            _ => 1,
        })
    }

    fn property(&mut self, class: &ast::ClassUnicode) -> Result<usize, Raised> {
        let characters = self.table(&Ast::class_unicode(class.clone()))?;
        self.fold(if class.is_negated() { ALL_CHARACTERS - characters } else { characters })?;
        Ok(characters)
    }

    fn close_bracket(&mut self, is_negated: bool) -> Result<usize, Raised> {
        let (characters, _) = self.open.pop().unwrap_or_default();
        self.fold(characters)?;
        Ok(if is_negated { ALL_CHARACTERS } else { characters })
    }
}

impl ast::Visitor for Effort<'_> {
    type Output = ();
    type Err = Raised;

    fn finish(self) -> Result<(), Raised> {
        Ok(())
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Raised> {
        let flags = match node {
            Ast::Flags(set) => Some(&set.flags),
            Ast::Group(group) => group.flags(),
            _ => None,
        };
        self.ignores_case |= flags.is_some_and(|flags| flags.flag_state(Flag::CaseInsensitive) == Some(true));
        if let Ast::ClassBracketed(_) = node {
            self.open.push((0, 0));
        }
        Ok(())
    }

    fn visit_post(&mut self, node: &Ast) -> Result<(), Raised> {
        match node {
            Ast::ClassUnicode(class) => self.property(class).map(drop),
            Ast::ClassPerl(_) => self.spend(STEPS_PER_TABLE),
            Ast::ClassBracketed(class) => self.close_bracket(class.negated).map(drop),
            _ => Ok(()),
        }
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Raised> {
        if let ClassSetItem::Bracketed(_) = item {
            self.open.push((0, 0));
        }
        Ok(())
    }

    fn visit_class_set_item_post(&mut self, item: &ClassSetItem) -> Result<(), Raised> {
        let added = match item {
            ClassSetItem::Empty(_) | ClassSetItem::Union(_) => return Ok(()),
            ClassSetItem::Literal(_) => 1,
            ClassSetItem::Range(range) => range.end.c as usize - range.start.c as usize + 1,
            ClassSetItem::Ascii(class) if class.negated => ALL_CHARACTERS,
            ClassSetItem::Ascii(_) => 128,
            ClassSetItem::Unicode(class) => self.property(class)?,
            ClassSetItem::Perl(class) => self.table(&Ast::class_perl(class.clone()))?,
            ClassSetItem::Bracketed(class) => self.close_bracket(class.negated)?,
        };
        let Some((characters, items)) = self.open.last_mut() else { return Ok(()) };
        *characters = (*characters + added).min(ALL_CHARACTERS);
        *items += 1;
        // A character or a range only moves the items after it. Anything else sorts them all again.
        let is_inserted = matches!(item, ClassSetItem::Literal(_) | ClassSetItem::Range(_));
        let steps = if is_inserted { *items / 64 } else { *items };
        self.spend(steps)
    }

    fn visit_class_set_binary_op_post(&mut self, _: &ClassSetBinaryOp) -> Result<(), Raised> {
        let (characters, items) = self.open.last().copied().unwrap_or_default();
        self.spend(items)?;
        self.fold(characters)
    }
}
