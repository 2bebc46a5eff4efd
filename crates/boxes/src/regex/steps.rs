//! A small pattern as a row of simple steps, from which [`super::program`] is made.

use regex_automata::util::look::Look;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition};

use super::class::Characters;
use crate::words::word_at;

/// A larger pattern, or one with a larger count, is left to the automata.
const MAX_STEPS: usize = 200;
const MAX_COUNT: u32 = 300;

pub struct Steps<'a> {
    pub steps: Vec<Step>,
    /// By group.
    pub names: Vec<Option<&'a str>>,
}

pub enum Step {
    Text(Literal),
    Run(Box<Run>),
    Save(usize),
    Turn(Turn),
}

/// A step that takes no text, and says how to go on.
pub enum Turn {
    Fork { preferred: usize, other: usize },
    Jump(usize),
    Look(Look),
    Match,
}

impl Turn {
    pub fn each_target(&mut self, mut visit: impl FnMut(&mut usize)) {
        match self {
            Self::Fork { preferred, other } => {
                visit(preferred);
                visit(other);
            }
            Self::Jump(target) => visit(target),
            Self::Look(_) | Self::Match => {}
        }
    }
}

/// As many characters of a class as it can take.
pub struct Run {
    pub class: Characters,
    pub min: u32,
    pub max: Option<u32>,
    pub gives_back: bool,
}

/// Up to a word of bytes, which may start or end within a character.
#[derive(Default)]
pub struct Literal {
    bytes: [u8; Self::MAX_LEN],
    mask: u64,
    len: usize,
}

impl Literal {
    const MAX_LEN: usize = size_of::<u64>();

    fn new(bytes: &[u8]) -> Self {
        let mask = word_at(&[u8::MAX; Self::MAX_LEN][..bytes.len()], 0);
        Self { bytes: word_at(bytes, 0).to_le_bytes(), mask, len: bytes.len() }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// The place after it, if it lies there.
    #[inline(always)]
    pub fn take(&self, text: &[u8], at: usize) -> Option<usize> {
        let end = at + self.len;
        (end <= text.len() && word_at(text, at) & self.mask == u64::from_le_bytes(self.bytes)).then_some(end)
    }
}

impl<'a> Steps<'a> {
    pub fn new(hir: &'a Hir) -> Option<Self> {
        let mut all = Self { steps: Vec::new(), names: vec![None] };
        all.add(hir)?;
        all.steps.push(Step::Turn(Turn::Match));
        Some(all)
    }

    fn add(&mut self, hir: &'a Hir) -> Option<()> {
        match hir.kind() {
            HirKind::Empty => Some(()),
            HirKind::Literal(literal) if literal.0.len() > MAX_COUNT as usize => None,
            HirKind::Literal(literal) => literal
                .0
                .chunks(Literal::MAX_LEN)
                .try_for_each(|bytes| self.push(Step::Text(Literal::new(bytes)))),
            HirKind::Class(_) => self.run(&class_of(hir)?, 1, Some(1)),
            HirKind::Look(look) => self.push(Step::Turn(Turn::Look(Look::from_repr(look.as_repr())?))),
            HirKind::Repetition(repetition) => self.repeat(repetition),
            HirKind::Capture(group) => {
                let index = group.index as usize;
                if index >= self.names.len() {
                    // A group that is repeated no times has left the tree, and its number stays unused.
                    self.names.resize(index + 1, None);
                    self.names[index] = group.name.as_deref();
                }
                self.push(Step::Save(2 * index))?;
                self.add(&group.sub)?;
                self.push(Step::Save(2 * index + 1))
            }
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.add(part)),
            HirKind::Alternation(choices) => self.choose(choices),
        }
    }

    fn push(&mut self, step: Step) -> Option<()> {
        self.steps.push(step);
        (self.steps.len() < MAX_STEPS).then_some(())
    }

    /// Keeps a place for a step whose target is not yet known.
    fn reserve(&mut self) -> Option<usize> {
        self.push(Step::Turn(Turn::Match)).map(|()| self.steps.len() - 1)
    }

    fn run(&mut self, class: &ClassUnicode, min: u32, max: Option<u32>) -> Option<()> {
        self.push(Step::Run(Box::new(Run { class: Characters::new(class), min, max, gives_back: true })))
    }

    fn choose(&mut self, choices: &'a [Hir]) -> Option<()> {
        let (last, earlier) = choices.split_last()?;
        let mut exits = Vec::new();
        for choice in earlier {
            let fork = self.reserve()?;
            self.add(choice)?;
            exits.push(self.reserve()?);
            self.steps[fork] = Step::Turn(Turn::Fork { preferred: fork + 1, other: self.steps.len() });
        }
        self.add(last)?;
        for exit in exits {
            self.steps[exit] = Step::Turn(Turn::Jump(self.steps.len()));
        }
        Some(())
    }

    fn repeat(&mut self, Repetition { min, max, greedy, sub }: &'a Repetition) -> Option<()> {
        if max.unwrap_or(*min) > MAX_COUNT || *max != Some(1) && sub.properties().minimum_len()? == 0 {
            return None;
        }
        if let Some(class) = class_of(sub).filter(|_| *greedy) {
            return self.run(&class, *min, *max);
        }
        for _ in 0..*min {
            self.add(sub)?;
        }
        let mut forks = Vec::new();
        for _ in 0..max.map_or(1, |max| max - min) {
            forks.push(self.reserve()?);
            self.add(sub)?;
        }
        if max.is_none() {
            self.push(Step::Turn(Turn::Jump(forks[0])))?;
        }
        for fork in forks {
            let (more, done) = (fork + 1, self.steps.len());
            let (preferred, other) = if *greedy { (more, done) } else { (done, more) };
            self.steps[fork] = Step::Turn(Turn::Fork { preferred, other });
        }
        Some(())
    }
}

/// The class of a pattern that is one character long.
fn class_of(hir: &Hir) -> Option<ClassUnicode> {
    match hir.kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class.clone()),
        HirKind::Class(Class::Bytes(class)) => class.to_unicode_class(),
        HirKind::Literal(literal) => {
            let only: char = str::from_utf8(&literal.0).ok()?.parse().ok()?;
            Some(ClassUnicode::new([ClassUnicodeRange::new(only, only)]))
        }
        _ => None,
    }
}
