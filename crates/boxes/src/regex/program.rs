//! A small pattern as steps for [`super::backtrack`], which tries the ways through it in their order of preference.
//!
//! Each step knows the bytes that can come next if it is to succeed. So a choice that the next byte settles is never
//! recorded, and a run of a class gives no character back unless what follows could use it.

use memchr::{memchr, memchr2, memchr3};
use regex_automata::util::captures::GroupInfo;
use regex_automata::util::look::Look;
use regex_syntax::hir::{self, Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition};

/// A larger pattern, or one with a larger count, is left to the automata.
const MAX_STEPS: usize = 200;
const MAX_COUNT: u32 = 300;

pub struct Program {
    pub steps: Vec<Step>,
    /// By step.
    pub firsts: Vec<Firsts>,
    pub groups: GroupInfo,
    /// Whether it matches only at the start of the text.
    pub is_anchored: bool,
}

pub enum Step {
    Text(Box<[u8]>),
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

/// As many characters of a class as it can take.
pub struct Run {
    pub class: Characters,
    pub min: u32,
    pub max: Option<u32>,
    pub gives_back: bool,
}

/// A set of bytes, which may also have the end of the text.
#[derive(Clone)]
pub struct Firsts([bool; Self::END + 1]);

impl Firsts {
    const END: usize = 256;

    fn of(has: impl Fn(usize) -> bool) -> Self {
        Self(std::array::from_fn(has))
    }

    fn or(&self, other: &Self) -> Self {
        Self::of(|byte| self.0[byte] | other.0[byte])
    }

    #[inline]
    pub fn has(&self, byte: u8) -> bool {
        self.0[usize::from(byte)]
    }

    #[inline]
    pub fn allows(&self, text: &[u8], at: usize) -> bool {
        self.0[text.get(at).map_or(Self::END, |&byte| byte.into())]
    }
}

pub struct Characters {
    /// Its members in ASCII.
    ascii: [bool; 256],
    others: Box<[ClassUnicodeRange]>,
    /// If it has all characters but at most three in ASCII, as `.` and `[^"]` do: those.
    stops: Option<Box<[u8]>>,
}

impl Characters {
    fn new(class: &ClassUnicode) -> Self {
        let mut ascii = [false; 256];
        for range in class.iter().take_while(|range| range.start().is_ascii()) {
            ascii[range.start() as usize..=(range.end() as usize).min(0x7F)].fill(true);
        }
        let others: Box<[_]> = class.iter().copied().filter(|range| !range.end().is_ascii()).collect();
        let has_all_others = matches!(*others, [all] if all.start() <= '\u{80}' && all.end() == char::MAX);
        let stops: Box<[u8]> = (0..0x80).filter(|&byte| !ascii[usize::from(byte)]).collect();
        Self { ascii, others, stops: (has_all_others && stops.len() <= 3).then_some(stops) }
    }

    fn firsts(&self) -> Firsts {
        let lead = |character: char| usize::from(character.encode_utf8(&mut [0; 4]).as_bytes()[0]);
        let mut firsts = Firsts::of(|byte| byte < 0x80 && self.ascii[byte]);
        for range in &self.others {
            firsts.0[lead(range.start().max('\u{80}'))..=lead(range.end())].fill(true);
        }
        firsts
    }

    /// The place after the character there, if that is a member.
    #[inline(always)]
    pub fn take(&self, text: &str, at: usize) -> Option<usize> {
        match *text.as_bytes().get(at)? {
            byte if self.ascii[usize::from(byte)] => Some(at + 1),
            ..0x80 => None,
            _ => self.take_other(text, at),
        }
    }

    #[inline(never)]
    fn take_other(&self, text: &str, at: usize) -> Option<usize> {
        let character = text[at..].chars().next()?;
        let range = self.others.get(self.others.partition_point(|range| range.end() < character))?;
        (range.start() <= character).then(|| at + character.len_utf8())
    }

    /// The place after all the members that start there.
    #[inline(always)]
    pub fn take_all(&self, text: &str, mut at: usize) -> usize {
        let bytes = text.as_bytes();
        if let Some(stops) = &self.stops {
            let found = match **stops {
                [a] => memchr(a, &bytes[at..]),
                [a, b] => memchr2(a, b, &bytes[at..]),
                [a, b, c] => memchr3(a, b, c, &bytes[at..]),
                _ => None,
            };
            return found.map_or(bytes.len(), |offset| at + offset);
        }
        while let Some(next) = self.take(text, at) {
            at = next;
        }
        at
    }
}

impl Program {
    /// There is none for a large pattern, or for one that repeats what may be empty, where engines differ.
    pub fn new(hir: &Hir) -> Option<Self> {
        let mut compiler = Compiler { steps: Vec::new(), names: vec![None] };
        compiler.add(hir)?;
        let Compiler { mut steps, names } = compiler;
        steps.push(Step::Turn(Turn::Match));
        let mut known = vec![None; steps.len()];
        let firsts: Vec<Firsts> = (0..steps.len()).map(|at| firsts_of(&steps, at, &mut known)).collect();
        // After the last step that can fail, nothing has a use for a character.
        let last = steps.iter().rposition(|step| !matches!(step, Step::Save(_) | Step::Turn(Turn::Match)));
        for (at, (step, next)) in steps.iter_mut().zip(&firsts[1..]).enumerate() {
            if let Step::Run(run) = step {
                let own = run.class.firsts();
                run.gives_back =
                    Some(at) != last && (0..=u8::MAX).any(|byte| own.has(byte) && next.has(byte));
            }
        }
        let is_anchored = hir.properties().look_set_prefix().contains(hir::Look::Start);
        Some(Self { steps, firsts, groups: GroupInfo::new([names]).ok()?, is_anchored })
    }

    /// The run that every match starts with, if it has no bound.
    pub fn leading_run(&self) -> Option<&Run> {
        match self.steps.iter().find(|step| !matches!(step, Step::Save(_)))? {
            Step::Run(run) if run.max.is_none() => Some(run),
            _ => None,
        }
    }

    pub fn footprint(&self) -> usize {
        let outside = |step: &Step| match step {
            Step::Text(bytes) => bytes.len(),
            Step::Run(run) => size_of::<Run>() + size_of_val(&*run.class.others),
            _ => 0,
        };
        self.steps.iter().map(|step| size_of::<Step>() + size_of::<Firsts>() + outside(step)).sum()
    }
}

/// It ends, since every loop takes a character.
fn firsts_of(steps: &[Step], at: usize, known: &mut [Option<Firsts>]) -> Firsts {
    if let Some(firsts) = &known[at] {
        return firsts.clone();
    }
    let only = |first: usize| Firsts::of(|byte| byte == first);
    let firsts = match &steps[at] {
        Step::Text(bytes) => only(bytes[0].into()),
        Step::Run(run) if run.min == 0 => run.class.firsts().or(&firsts_of(steps, at + 1, known)),
        Step::Run(run) => run.class.firsts(),
        Step::Turn(Turn::Fork { preferred, other }) => {
            firsts_of(steps, *preferred, known).or(&firsts_of(steps, *other, known))
        }
        Step::Turn(Turn::Jump(target)) => firsts_of(steps, *target, known),
        Step::Turn(Turn::Look(Look::End)) => only(Firsts::END),
        Step::Save(_) | Step::Turn(Turn::Look(_)) => firsts_of(steps, at + 1, known),
        Step::Turn(Turn::Match) => Firsts::of(|_| true),
    };
    known[at].insert(firsts).clone()
}

struct Compiler<'a> {
    steps: Vec<Step>,
    /// By group.
    names: Vec<Option<&'a str>>,
}

impl<'a> Compiler<'a> {
    fn add(&mut self, hir: &'a Hir) -> Option<()> {
        match hir.kind() {
            HirKind::Empty => Some(()),
            HirKind::Literal(literal) if literal.0.len() > MAX_COUNT as usize => None,
            HirKind::Literal(literal) => self.push(Step::Text(literal.0.clone())),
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
