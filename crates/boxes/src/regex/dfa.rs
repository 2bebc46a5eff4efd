//! A lazy DFA whose search takes linear time with a small constant, or else stops.

use regex_automata::hybrid::dfa::DFA;
use regex_automata::hybrid::regex::{Cache, Regex};
use regex_automata::nfa::thompson::{NFA, WhichCaptures};
use regex_automata::util::prefilter::Prefilter;
use regex_automata::{Input, Match, MatchError, MatchErrorKind, MatchKind};
use regex_syntax::hir::Hir;

use super::compiled::{Room, cache_size};

/// How often it may empty its cache and go on.
const REFILLS: usize = 2;

pub struct Dfa {
    regex: Regex,
    cache: Cache,
}

impl Dfa {
    /// There is none for a pattern that is too large for the room.
    pub fn new(hir: &Hir, forward: &NFA, room: Room) -> Option<Self> {
        let config = DFA::config()
            .cache_capacity(room.states?)
            .minimum_cache_clear_count(Some(REFILLS))
            .unicode_word_boundary(true);
        let backward = NFA::config()
            .nfa_size_limit(Some(room.automaton))
            .which_captures(WhichCaptures::None)
            .reverse(true);
        let backward = NFA::compiler().configure(backward).build_from_hir(hir).ok()?;
        let build = |config, nfa| DFA::builder().configure(config).build_from_nfa(nfa).ok();
        let prefilter = Prefilter::from_hir_prefix(MatchKind::LeftmostFirst, hir);
        let regex = Regex::builder().build_from_dfas(
            build(config.clone().prefilter(prefilter), forward.clone())?,
            build(config.match_kind(MatchKind::All), backward)?,
        );
        Some(Self { cache: regex.create_cache(), regex })
    }

    pub fn footprint(&self) -> usize {
        self.regex.reverse().get_nfa().memory_usage() + cache_size(self.cache.memory_usage())
    }

    /// It also stops at text outside ASCII if the pattern has a `\b`.
    pub fn find(&mut self, input: &Input) -> Result<Option<Match>, MatchError> {
        self.regex.try_search(&mut self.cache, input).inspect_err(|error| {
            if let MatchErrorKind::GaveUp { .. } = error.kind() {
                self.cache.reset(&self.regex);
            }
        })
    }
}
