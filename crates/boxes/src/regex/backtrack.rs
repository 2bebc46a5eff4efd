//! The start of every search with a small pattern.
//!
//! Most searches are short, and most patterns seldom have to go back. For those, following the pattern directly is several
//! times faster than the automata, above all with groups, which they find in a second pass. But backtracking can take
//! exponential time, so it gets a fixed allowance, and says from where the automata must go on if that runs out. A search
//! therefore stays linear, and finds the same match either way.

use std::ops::Range;

use regex_automata::util::look::{Look, LookMatcher};
use regex_automata::util::primitives::NonMaxUsize;

use super::program::Program;
use super::steps::{Run, Turn};

/// Bytes of text that one search may take. Each run, choice and return to one costs as much as a word of them.
const ALLOWANCE: usize = 8192;
const UNIT: usize = 8;
/// A match that starts farther off than this is found sooner by the automata, which skip many bytes at a time.
const NEAR: usize = 256;
/// What running out of the allowance adds to the debt, of which each search pays off one, and the most that is borne.
const OVERRUN: u32 = 16;
const MAX_DEBT: u32 = 16 * OVERRUN;

/// Where a group starts or ends. The first two are the whole match's.
pub type Slot = Option<NonMaxUsize>;

pub enum Verdict {
    Found(Range<usize>),
    Absent,
    /// No match starts before this place.
    OpenFrom(usize),
}

pub struct Backtracker {
    pub program: Program,
    program_bytes: usize,
    looks: LookMatcher,
    trail: Vec<Choice>,
    /// While it is high, the pattern does not suit its texts, and searches go straight to the automata.
    debt: u32,
}

/// A leg of the pattern, and a place in the text.
#[derive(Clone, Copy)]
struct Way {
    leg: usize,
    at: usize,
}

/// What to do when the way that was taken fails.
enum Choice {
    Resume(Way),
    /// Goes on at the leg after a run, from the next place before `at`, and no farther back than `floor`.
    GiveBack {
        leg: usize,
        floor: usize,
        at: usize,
    },
    Restore {
        slot: usize,
        old: Slot,
    },
}

struct Spent;

struct Search<'a> {
    program: &'a Program,
    looks: &'a LookMatcher,
    trail: &'a mut Vec<Choice>,
    text: &'a str,
    slots: &'a mut [Slot],
    allowance: usize,
}

impl Backtracker {
    pub fn new(program: Program) -> Self {
        Self {
            program_bytes: program.footprint(),
            program,
            looks: LookMatcher::new(),
            trail: Vec::new(),
            debt: 0,
        }
    }

    pub fn footprint(&self) -> usize {
        self.program_bytes + self.trail.capacity() * size_of::<Choice>()
    }

    /// Seeks the first match from that byte on. `slots` is empty, or has all the groups, which a match fills in.
    #[inline(never)]
    pub fn search(&mut self, text: &str, from: usize, slots: &mut [Slot]) -> Verdict {
        self.debt = self.debt.saturating_sub(1);
        if self.debt > MAX_DEBT {
            return Verdict::OpenFrom(from);
        }
        let Self { program, looks, trail, debt, .. } = self;
        let mut search = Search { program, looks, trail, text, slots, allowance: ALLOWANCE };
        let (bytes, firsts) = (text.as_bytes(), &program.firsts[0]);
        let last = if program.is_anchored { 0 } else { text.len().min(from + NEAR) };
        let mut start = from;
        while start <= last {
            if start < last {
                start = program.next_start(bytes, start, last);
            }
            if firsts.allows(bytes, start) && text.is_char_boundary(start) {
                match search.match_at(start) {
                    Ok(Some(end)) => return Verdict::Found(start..end),
                    // A later start within a leading run could only try the same ends of it again.
                    Ok(None) => start = search.leading_run_end(start),
                    Err(Spent) => {
                        *debt += OVERRUN;
                        return Verdict::OpenFrom(start);
                    }
                }
            }
            start += 1;
        }
        if program.is_anchored || start > text.len() { Verdict::Absent } else { Verdict::OpenFrom(start) }
    }
}

impl Search<'_> {
    /// The end of the match that starts there.
    #[inline(always)]
    fn match_at(&mut self, start: usize) -> Result<Option<usize>, Spent> {
        self.trail.clear();
        if !self.slots.is_empty() {
            self.slots.fill(None);
        }
        let mut way = Way { leg: 0, at: start };
        loop {
            if let Some(end) = self.follow(way)? {
                if let [first, last, ..] = self.slots {
                    *first = NonMaxUsize::new(start);
                    *last = NonMaxUsize::new(end);
                }
                return Ok(Some(end));
            }
            let Some(other) = self.go_back()? else { return Ok(None) };
            way = other;
        }
    }

    /// Goes on until the pattern ends, and gives that place, or until a leg fails.
    #[inline(always)]
    fn follow(&mut self, Way { leg, mut at }: Way) -> Result<Option<usize>, Spent> {
        let all = &self.program.legs[..];
        let mut legs = all[leg..].iter();
        while let Some(leg) = legs.next() {
            self.save(leg.saved_before, at);
            if let Some(run) = &leg.run {
                let Some(after) = self.take(run, || all.len() - legs.len(), at)? else { break };
                at = after;
            }
            self.save(leg.saved_after, at);
            let Some(after) = leg.text.take(self.text.as_bytes(), at) else { break };
            at = after;
            match leg.turn {
                None => {}
                Some(Turn::Fork { preferred, other }) => {
                    legs = all[self.fork(preferred, other, at)?..].iter()
                }
                Some(Turn::Jump(target)) => legs = all[target..].iter(),
                Some(Turn::Look(look)) if self.holds(look, at) => {}
                Some(Turn::Look(_)) => break,
                Some(Turn::Match) => return Ok(Some(at)),
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn save(&mut self, slot: usize, at: usize) {
        if let Some(place) = self.slots.get_mut(slot) {
            let old = std::mem::replace(place, NonMaxUsize::new(at));
            if !self.trail.is_empty() {
                self.trail.push(Choice::Restore { slot, old });
            }
        }
    }

    /// The leg to take first.
    #[inline(always)]
    fn fork(&mut self, preferred: usize, other: usize, at: usize) -> Result<usize, Spent> {
        self.spend(UNIT)?;
        let is_open = |leg: usize| self.program.firsts[leg].allows(self.text.as_bytes(), at);
        if !is_open(preferred) {
            return Ok(other);
        }
        if is_open(other) {
            self.trail.push(Choice::Resume(Way { leg: other, at }));
        }
        Ok(preferred)
    }

    #[inline(always)]
    fn holds(&self, look: Look, at: usize) -> bool {
        match look {
            Look::Start => at == 0,
            Look::End => at == self.text.len(),
            _ => self.looks.matches(look, self.text.as_bytes(), at),
        }
    }

    #[inline(always)]
    fn spend(&mut self, bytes: usize) -> Result<(), Spent> {
        self.allowance = self.allowance.checked_sub(bytes).ok_or(Spent)?;
        Ok(())
    }

    /// `next` gives the leg after the run.
    #[inline(always)]
    fn take(&mut self, run: &Run, next: impl Fn() -> usize, start: usize) -> Result<Option<usize>, Spent> {
        if run.max.is_none() && run.min <= 1 && !run.gives_back {
            let end = run.class.take_all(self.text, start, start + self.allowance);
            self.spend(UNIT + end - start)?;
            return Ok((end - start >= run.min as usize).then_some(end));
        }
        let mut at = start;
        for _ in 0..run.min {
            let Some(after) = run.class.take(self.text, at) else { return Ok(None) };
            at = after;
        }
        let floor = at;
        match run.max {
            None => at = run.class.take_all(self.text, at, at + self.allowance),
            Some(max) => {
                for _ in run.min..max {
                    let Some(after) = run.class.take(self.text, at) else { break };
                    at = after;
                }
            }
        }
        self.spend(UNIT + at - start)?;
        if run.gives_back && at > floor {
            self.trail.push(Choice::GiveBack { leg: next(), floor, at });
        }
        Ok(Some(at))
    }

    /// The latest way that is still to be tried.
    #[inline]
    fn go_back(&mut self) -> Result<Option<Way>, Spent> {
        self.spend(UNIT)?;
        while let Some(choice) = self.trail.pop() {
            match choice {
                Choice::Resume(way) => return Ok(Some(way)),
                Choice::Restore { slot, old } => self.slots[slot] = old,
                Choice::GiveBack { leg, floor, at } => {
                    let (text, firsts) = (self.text, &self.program.firsts[leg]);
                    let may_go_on =
                        |&at: &usize| firsts.has(text.as_bytes()[at]) && text.is_char_boundary(at);
                    if let Some(at) = (floor..at).rev().find(may_go_on) {
                        self.trail.push(Choice::GiveBack { leg, floor, at });
                        return Ok(Some(Way { leg, at }));
                    }
                }
            }
        }
        Ok(None)
    }

    /// The last place that is ruled out as a start once this one has failed.
    fn leading_run_end(&self, start: usize) -> usize {
        let end = |run: &Run| run.class.take_all(self.text, start, start + ALLOWANCE).saturating_sub(1);
        self.program.leading_run().map_or(start, end).max(start)
    }
}
