//! A search that notices the end of its run.
//!
//! The lazy DFA is quick for as long as the states that it needs fit its cache, and stops soon after they no longer do.
//! What it cannot finish is left to a simulation of the automaton, which is ours because it must poll. That follows all
//! the ways through the pattern at once, in their order of preference, a byte at a time.

use nyash_kernel::{Raised, Session};
use regex_automata::nfa::thompson::{self, NFA, State};
use regex_automata::util::captures::Captures;
use regex_automata::util::primitives::{NonMaxUsize, StateID};
use regex_automata::{Input, Match, PatternID};
use regex_syntax::hir::Hir;

use super::backtrack::Slot;
use super::compiled::Room;

/// Steps of the simulation between two polls.
const STRIDE: usize = 4096;

pub struct Paced {
    #[cfg(feature = "fast-regex")]
    dfa: Option<super::dfa::Dfa>,
    paths: Paths,
    current: Threads,
    next: Threads,
}

/// The states that wait for a byte, the most preferred first, each with its slots.
#[derive(Default)]
struct Threads {
    states: Vec<StateID>,
    slots: Vec<Slot>,
}

/// Follows the transitions that take no byte.
struct Paths {
    nfa: NFA,
    /// For each state, the last round that reached it. There is a round for each position.
    reached: Vec<u64>,
    round: u64,
    slots: Vec<Slot>,
    pending: Vec<Step>,
    steps: usize,
}

enum Step {
    Visit(StateID),
    Restore(usize, Slot),
}

impl Paced {
    pub fn new(hir: &Hir, room: Room) -> Result<Self, Box<thompson::BuildError>> {
        let config = NFA::config().nfa_size_limit(Some(room.automaton));
        let nfa = NFA::compiler().configure(config).build_from_hir(hir)?;
        Ok(Self {
            #[cfg(feature = "fast-regex")]
            dfa: super::dfa::Dfa::new(hir, &nfa, room),
            paths: Paths {
                reached: vec![0; nfa.states().len()],
                nfa,
                round: 0,
                slots: Vec::new(),
                pending: Vec::new(),
                steps: 0,
            },
            current: Threads::default(),
            next: Threads::default(),
        })
    }

    pub fn footprint(&self) -> usize {
        let slots = self.current.slots.capacity() + self.next.slots.capacity();
        let own =
            self.paths.nfa.memory_usage() + size_of_val(&*self.paths.reached) + slots * size_of::<Slot>();
        #[cfg(feature = "fast-regex")]
        let own = own + self.dfa.as_ref().map_or(0, super::dfa::Dfa::footprint);
        own
    }

    pub fn find(&mut self, session: &Session, input: &Input) -> Result<Option<Match>, Raised> {
        #[cfg(feature = "fast-regex")]
        if let Some(Ok(found)) = self.dfa.as_mut().map(|dfa| dfa.find(input)) {
            return Ok(found);
        }
        let mut ends = [None; 2];
        self.simulate(session, input, &mut ends)?;
        Ok(ends[0].zip(ends[1]).map(|(start, end)| Match::must(0, start.get()..end.get())))
    }

    pub fn capture(&mut self, session: &Session, input: &Input, groups: &mut Captures) -> Result<(), Raised> {
        let is_match = self.simulate(session, input, groups.slots_mut())?;
        groups.set_pattern(is_match.then_some(PatternID::ZERO));
        Ok(())
    }

    /// Gives whether there is a match, and if so fills in as many slots as `found` has.
    fn simulate(&mut self, session: &Session, input: &Input, found: &mut [Slot]) -> Result<bool, Raised> {
        let Self { paths, current, next, .. } = self;
        let (text, is_anchored) = (&input.haystack()[..input.end()], input.get_anchored().is_anchored());
        let mut is_match = false;
        current.clear();
        paths.round += 1;
        for at in input.start()..=input.end() {
            let may_start = !is_match && (!is_anchored || at == input.start());
            if may_start && input.is_char_boundary(at) {
                paths.slots.clear();
                paths.slots.resize(found.len(), None);
                paths.follow(paths.nfa.start_anchored(), input.haystack(), at, current);
            } else if !may_start && (current.states.is_empty() || is_match && input.get_earliest()) {
                break;
            }
            next.clear();
            paths.round += 1;
            for (&state, slots) in current.states.iter().zip(current.slots.chunks_exact(found.len())) {
                let target = match paths.nfa.state(state) {
                    State::ByteRange { trans } => trans.matches(text, at).then_some(trans.next),
                    State::Sparse(ranges) => ranges.matches(text, at),
                    State::Dense(table) => table.matches(text, at),
                    State::Match { .. } => {
                        // The threads after this one are less preferred than its match.
                        found.copy_from_slice(slots);
                        is_match = true;
                        break;
                    }
                    _ => None,
                };
                if let Some(target) = target {
                    paths.slots.clear();
                    paths.slots.extend_from_slice(slots);
                    paths.follow(target, input.haystack(), at + 1, next);
                }
            }
            std::mem::swap(current, next);
            if paths.steps > STRIDE {
                paths.steps = 0;
                session.poll()?;
            }
        }
        Ok(is_match)
    }
}

impl Threads {
    fn clear(&mut self) {
        self.states.clear();
        self.slots.clear();
    }
}

impl Paths {
    /// Adds a thread for each state that `start` leads to at that position, unless a preferred thread has got there.
    fn follow(&mut self, start: StateID, text: &[u8], at: usize, threads: &mut Threads) {
        self.pending.push(Step::Visit(start));
        while let Some(step) = self.pending.pop() {
            self.steps += 1;
            let state = match step {
                Step::Visit(state) if self.reached[state] != self.round => state,
                Step::Visit(_) => continue,
                Step::Restore(slot, old) => {
                    self.slots[slot] = old;
                    continue;
                }
            };
            self.reached[state] = self.round;
            match self.nfa.state(state) {
                State::Look { look, next } => {
                    if self.nfa.look_matcher().matches(*look, text, at) {
                        self.pending.push(Step::Visit(*next));
                    }
                }
                State::Union { alternates } => {
                    self.pending.extend(alternates.iter().rev().copied().map(Step::Visit));
                }
                State::BinaryUnion { alt1, alt2 } => self.pending.extend([*alt2, *alt1].map(Step::Visit)),
                State::Capture { next, slot, .. } => {
                    if let Some(place) = self.slots.get_mut(slot.as_usize()) {
                        let old = std::mem::replace(place, NonMaxUsize::new(at));
                        self.pending.push(Step::Restore(slot.as_usize(), old));
                    }
                    self.pending.push(Step::Visit(*next));
                }
                State::Fail => {}
                State::ByteRange { .. } | State::Sparse(_) | State::Dense(_) | State::Match { .. } => {
                    threads.states.push(state);
                    threads.slots.extend_from_slice(&self.slots);
                }
            }
        }
    }
}
