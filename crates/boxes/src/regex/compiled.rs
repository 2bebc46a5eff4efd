//! A pattern that is ready to search.
//!
//! A search starts with the [`Backtracker`], if the pattern is small, and the automata finish what that leaves open. Building
//! them takes longer than most programs spend searching, so it waits until they are needed.
//!
//! They take time in proportion to the text times the pattern's *width*, and the fast engine cannot be interrupted. So where a
//! run can be, a search that might take long goes to [`Paced`], which finds the same match.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;

use nyash_kernel::{NyashBox, Raised};
use regex_automata::meta::{Cache, Regex};
use regex_automata::util::captures::{Captures, GroupInfo};
use regex_automata::{Anchored, Input, Match, PatternID};
use regex_syntax::hir::{Class, Hir, HirKind};

use super::backtrack::{Backtracker, Slot, Verdict};
use super::paced::Paced;
use super::program::Program;
use super::syntax::{self, expanded, refuse};
use crate::call::Call;

/// Bytes of one automaton, which holds `\w{1,3000}`, and of the states that a search keeps.
const MAX_AUTOMATON: usize = 64 << 20;
const MAX_STATES: usize = 2 << 20;
/// The DFA also needs the automaton backwards, which is larger. Past this size, its states would not fit anyway.
const MAX_BACKWARD: usize = 10 << 20;
/// What the engine takes for any pattern, and leaves out of its own figure.
const UNREPORTED: usize = 4 << 10;
/// Bytes of text times width. At worst, so many take a tenth of a second.
const MAX_UNPACED: usize = 8 << 20;

/// How large a pattern's engines may be. A memory limit lowers these.
#[derive(Clone, Copy)]
pub struct Room {
    pub automaton: usize,
    /// For the DFA's states, or none if the pattern is too large to have a DFA.
    pub states: Option<usize>,
}

pub struct Compiled {
    pub source: String,
    /// The places of the groups in the last match, for a search that wants them.
    pub groups: RefCell<Captures>,
    backtracker: Option<RefCell<Backtracker>>,
    automata: OnceCell<Automata>,
    room: Room,
    /// The longest text that needs no pacing.
    max_unpaced: usize,
    paced: OnceCell<RefCell<Paced>>,
}

impl NyashBox for Compiled {}

struct Automata {
    regex: Regex,
    cache: RefCell<Cache>,
    /// Unless it has searched since. Working it out takes as long as a short search.
    footprint: Cell<Option<usize>>,
}

impl Automata {
    fn new(c: &Call, hir: &Hir, room: Room) -> Result<Self, Raised> {
        let config = Regex::config()
            .nfa_size_limit(Some(room.automaton))
            .hybrid(room.states.is_some())
            .hybrid_cache_capacity(room.states.unwrap_or(0));
        c.session.poll()?;
        let regex = Regex::builder().configure(config).build_from_hir(hir).map_err(|error| {
            match error.size_limit() {
                Some(limit) => refuse(c, format_args!("it compiles to more than {limit} bytes")),
                None => refuse(c, error),
            }
        })?;
        // The slowest kind of search keeps the places of all the groups for each state of the automaton.
        c.session.admit(regex.memory_usage().saturating_mul(regex.captures_len()))?;
        Ok(Self { cache: regex.create_cache().into(), regex, footprint: Cell::default() })
    }

    fn footprint(&self) -> usize {
        let count =
            || self.regex.memory_usage() + UNREPORTED + cache_size(self.cache.borrow().memory_usage());
        let bytes = self.footprint.get().unwrap_or_else(count);
        self.footprint.set(Some(bytes));
        bytes
    }
}

impl Compiled {
    pub fn new(c: &Call, source: &str) -> Result<Self, Raised> {
        let (hir, limits) = (syntax::parse(c, source)?, c.session.limits());
        let has_dfa = expanded(&hir, &backward_size) <= MAX_BACKWARD.min(limits.max_memory / 8);
        let room = Room {
            automaton: MAX_AUTOMATON.min(limits.max_memory / 4),
            states: has_dfa.then_some(MAX_STATES.min(limits.max_memory / 32)),
        };
        let program = Program::new(&hir);
        let automata = OnceCell::new();
        let group_info: GroupInfo = match &program {
            // Automata that may be refused are built now, so that the error is the constructor's.
            Some(program) if has_dfa && limits.max_memory == usize::MAX => program.groups.clone(),
            _ => {
                let built = Automata::new(c, &hir, room)?;
                automata.get_or_init(|| built).regex.group_info().clone()
            }
        };
        let width = expanded(&hir, &width).saturating_mul(1 + group_info.all_group_len() / 8);
        let needs_pacing = limits.interruptible && !hir.properties().is_literal();
        Ok(Self {
            source: source.to_owned(),
            groups: Captures::all(group_info).into(),
            backtracker: program.map(|program| Backtracker::new(program).into()),
            automata,
            room,
            max_unpaced: if needs_pacing { MAX_UNPACED / width } else { usize::MAX },
            paced: OnceCell::new(),
        })
    }

    /// It grows as the pattern searches.
    #[inline]
    pub fn footprint(&self) -> usize {
        self.source.len()
            + self.backtracker.as_ref().map_or(0, |backtracker| backtracker.borrow().footprint())
            + self.automata.get().map_or(0, Automata::footprint)
            + self.paced.get().map_or(0, |paced| paced.borrow().footprint())
    }

    #[inline]
    pub fn is_match(&self, c: &Call, text: &str) -> Result<bool, Raised> {
        let input = match self.backtrack(text, 0, &mut []) {
            Verdict::Found(_) => return Ok(true),
            Verdict::Absent => return Ok(false),
            Verdict::OpenFrom(start) => Input::new(text).range(start..).earliest(true),
        };
        if self.is_long(&input) {
            return Ok(self.paced(c)?.borrow_mut().find(c.session, &input)?.is_some());
        }
        let Automata { regex, cache, .. } = self.automata(c)?;
        Ok(regex.search_half_with(&mut cache.borrow_mut(), &input).is_some())
    }

    /// The first match from that byte on, which is at most the length of the text.
    #[inline]
    pub fn find(&self, c: &Call, text: &str, from: usize) -> Result<Option<Range<usize>>, Raised> {
        Ok(match self.backtrack(text, from, &mut []) {
            Verdict::Found(found) => Some(found),
            Verdict::Absent => None,
            Verdict::OpenFrom(start) => {
                self.find_by_automata(c, &Input::new(text).range(start..))?.map(|found| found.range())
            }
        })
    }

    /// As [`Self::find`], and fills in the groups of a match.
    #[inline]
    pub fn capture(&self, c: &Call, text: &str, from: usize) -> Result<Option<Range<usize>>, Raised> {
        let groups = &mut *self.groups.borrow_mut();
        let mut input = match self.backtrack(text, from, groups.slots_mut()) {
            Verdict::Found(found) => {
                groups.set_pattern(Some(PatternID::ZERO));
                return Ok(Some(found));
            }
            Verdict::Absent => return Ok(None),
            Verdict::OpenFrom(start) => Input::new(text).range(start..),
        };
        groups.clear();
        if self.is_long(&input) {
            let Some(found) = self.find_by_automata(c, &input)? else { return Ok(None) };
            input = input.span(found.span()).anchored(Anchored::Yes);
        }
        if self.is_long(&input) {
            self.paced(c)?.borrow_mut().capture(c.session, &input, groups)?;
        } else {
            let Automata { regex, cache, .. } = self.automata(c)?;
            regex.search_captures_with(&mut cache.borrow_mut(), &input, groups);
        }
        Ok(groups.get_match().map(|found| found.range()))
    }

    #[inline]
    fn backtrack(&self, text: &str, from: usize, slots: &mut [Slot]) -> Verdict {
        match &self.backtracker {
            Some(backtracker) => backtracker.borrow_mut().search(text, from, slots),
            None => Verdict::OpenFrom(from),
        }
    }

    fn find_by_automata(&self, c: &Call, input: &Input) -> Result<Option<Match>, Raised> {
        if self.is_long(input) {
            return self.paced(c)?.borrow_mut().find(c.session, input);
        }
        let Automata { regex, cache, .. } = self.automata(c)?;
        Ok(regex.search_with(&mut cache.borrow_mut(), input))
    }

    fn automata(&self, c: &Call) -> Result<&Automata, Raised> {
        if let Some(automata) = self.automata.get() {
            automata.footprint.take();
            return Ok(automata);
        }
        let built = Automata::new(c, &syntax::parse(c, &self.source)?, self.room)?;
        Ok(self.automata.get_or_init(|| built))
    }

    #[inline]
    fn is_long(&self, input: &Input) -> bool {
        input.get_span().len() > self.max_unpaced
    }

    fn paced(&self, c: &Call) -> Result<&RefCell<Paced>, Raised> {
        if let Some(paced) = self.paced.get() {
            return Ok(paced);
        }
        c.session.admit(self.footprint())?;
        let paced =
            Paced::new(&syntax::parse(c, &self.source)?, self.room).map_err(|error| refuse(c, error))?;
        Ok(self.paced.get_or_init(|| paced.into()))
    }
}

/// The engine's own figure leaves out the spare room in its tables, and the allocator's share of its many small states.
pub fn cache_size(reported: usize) -> usize {
    reported * 4
}

/// How many places in a leaf a search can be at.
fn width(leaf: &HirKind) -> usize {
    match leaf {
        HirKind::Literal(literal) => literal.0.len(),
        _ => 1,
    }
}

/// About how many bytes of the backward automaton a leaf takes.
fn backward_size(leaf: &HirKind) -> usize {
    64 * match leaf {
        HirKind::Class(Class::Unicode(class)) => class.ranges().len(),
        _ => width(leaf),
    }
}
