//! A pattern that is ready to search.
//!
//! A search takes time in proportion to the text times the pattern's *width*, and the fast engine cannot be interrupted.
//! So where a run can be, a search that might take long goes to [`Paced`], which finds the same match.

use std::cell::{OnceCell, RefCell};

use nyash_kernel::{NyashBox, Raised};
use regex_automata::meta::{Cache, Regex};
use regex_automata::util::captures::{Captures, GroupInfo};
use regex_automata::{Anchored, Input, Match};
use regex_syntax::hir::{Class, HirKind};

use super::paced::Paced;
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
    regex: Regex,
    cache: RefCell<Cache>,
    room: Room,
    /// The longest text that needs no pacing.
    max_unpaced: usize,
    paced: OnceCell<RefCell<Paced>>,
}

impl NyashBox for Compiled {}

impl Compiled {
    pub fn new(c: &Call, source: &str) -> Result<Self, Raised> {
        let (hir, limits) = (syntax::parse(c, source)?, c.session.limits());
        let has_dfa = expanded(&hir, &backward_size) <= MAX_BACKWARD.min(limits.max_memory / 8);
        let room = Room {
            automaton: MAX_AUTOMATON.min(limits.max_memory / 4),
            states: has_dfa.then_some(MAX_STATES.min(limits.max_memory / 32)),
        };
        let config = Regex::config()
            .nfa_size_limit(Some(room.automaton))
            .hybrid(has_dfa)
            .hybrid_cache_capacity(room.states.unwrap_or(0));
        c.session.poll()?;
        let regex = Regex::builder().configure(config).build_from_hir(&hir).map_err(|error| {
            match error.size_limit() {
                Some(limit) => refuse(c, format_args!("it compiles to more than {limit} bytes")),
                None => refuse(c, error),
            }
        })?;
        // The slowest kind of search keeps the places of all the groups for each state of the automaton.
        c.session.admit(regex.memory_usage().saturating_mul(regex.captures_len()))?;
        let width = expanded(&hir, &width).saturating_mul(1 + regex.captures_len() / 8);
        let needs_pacing = limits.interruptible && !hir.properties().is_literal();
        Ok(Self {
            source: source.to_owned(),
            cache: regex.create_cache().into(),
            regex,
            room,
            max_unpaced: if needs_pacing { MAX_UNPACED / width } else { usize::MAX },
            paced: OnceCell::new(),
        })
    }

    /// It grows as the pattern searches.
    pub fn footprint(&self) -> usize {
        let paced = self.paced.get().map_or(0, |paced| paced.borrow().footprint());
        let cache = cache_size(self.cache.borrow().memory_usage());
        self.source.len() + self.regex.memory_usage() + UNREPORTED + cache + paced
    }

    pub fn groups(&self) -> &GroupInfo {
        self.regex.group_info()
    }

    #[inline]
    pub fn is_match(&self, c: &Call, input: Input) -> Result<bool, Raised> {
        let input = input.earliest(true);
        if self.is_long(&input) {
            return Ok(self.paced(c)?.borrow_mut().find(c.session, &input)?.is_some());
        }
        Ok(self.regex.search_half_with(&mut self.cache.borrow_mut(), &input).is_some())
    }

    #[inline]
    pub fn find(&self, c: &Call, input: &Input) -> Result<Option<Match>, Raised> {
        if self.is_long(input) {
            return self.paced(c)?.borrow_mut().find(c.session, input);
        }
        Ok(self.regex.search_with(&mut self.cache.borrow_mut(), input))
    }

    /// As [`Self::find`], and fills in the groups of a match.
    #[inline]
    pub fn capture(&self, c: &Call, input: &Input, groups: &mut Captures) -> Result<Option<Match>, Raised> {
        let mut input = input.clone();
        if self.is_long(&input) {
            let Some(found) = self.find(c, &input)? else { return Ok(None) };
            input = input.span(found.span()).anchored(Anchored::Yes);
        }
        if self.is_long(&input) {
            self.paced(c)?.borrow_mut().capture(c.session, &input, groups)?;
        } else {
            self.regex.search_captures_with(&mut self.cache.borrow_mut(), &input, groups);
        }
        Ok(groups.get_match())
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
