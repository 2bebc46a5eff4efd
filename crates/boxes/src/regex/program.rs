//! A small pattern as [`super::backtrack`] follows it, trying the ways through it in their order of preference.
//!
//! Patterns are mostly a group around a run, and then text. So steps that come in that order, with no way in between them,
//! make one *leg*, which is followed without asking what kind of step comes next.
//!
//! Each leg knows the bytes that can come next if it is to succeed. So a choice that the next byte settles is never
//! recorded, and a run of a class gives no character back unless what follows could use it.

use regex_automata::util::captures::GroupInfo;
use regex_syntax::hir::{self, Hir};

use super::firsts::{Firsts, firsts, seconds};
#[cfg(feature = "fast-regex")]
use super::ranges::Starts;
use super::steps::{Literal, Run, Step, Steps, Turn};

/// A slot that no search has.
const NO_SLOT: usize = usize::MAX;

pub struct Program {
    pub legs: Vec<Leg>,
    /// By leg.
    pub firsts: Vec<Firsts>,
    /// The bytes that can come after the first byte of a match.
    seconds: Firsts,
    #[cfg(feature = "fast-regex")]
    starts: Starts,
    pub groups: GroupInfo,
    /// Whether it matches only at the start of the text.
    pub is_anchored: bool,
}

/// Its parts are in the order in which they are taken. A run that gives back ends its leg, and a turn names legs.
pub struct Leg {
    pub saved_before: usize,
    pub run: Option<Box<Run>>,
    pub saved_after: usize,
    pub text: Literal,
    pub turn: Option<Turn>,
}

impl Program {
    /// There is none for a large pattern, or for one that repeats what may be empty, where engines differ.
    pub fn new(hir: &Hir) -> Option<Self> {
        let Steps { mut steps, names } = Steps::new(hir)?;
        let firsts = firsts(&steps);
        let seconds = seconds(&steps, &firsts);
        // After the last step that can fail, nothing has a use for a character.
        let last = steps.iter().rposition(|step| !matches!(step, Step::Save(_) | Step::Turn(Turn::Match)));
        for (at, (step, next)) in steps.iter_mut().zip(&firsts[1..]).enumerate() {
            if let Step::Run(run) = step {
                run.gives_back =
                    Some(at) != last && run.max != Some(run.min) && run.class.firsts().shares_a_byte(next);
            }
        }
        let (legs, starts) = legs(steps);
        Some(Self {
            legs,
            firsts: starts.into_iter().map(|step| firsts[step].clone()).collect(),
            #[cfg(feature = "fast-regex")]
            starts: Starts::new(&firsts[0], &seconds),
            seconds,
            groups: GroupInfo::new([names]).ok()?,
            is_anchored: hir.properties().look_set_prefix().contains(hir::Look::Start),
        })
    }

    /// Goes on from `start`, which is before `last`, past places where no match can start. It goes no farther than `last`.
    #[inline(always)]
    pub fn next_start(&self, text: &[u8], start: usize, last: usize) -> usize {
        // The last of these bytes is only seen as a second one.
        let near = &text[..text.len().min(last + 1)];
        #[cfg(feature = "fast-regex")]
        let start = self.starts.skip(near, start);
        let may_start = |&[first, second]: &[u8; 2]| self.firsts[0].has(first) & self.seconds.has(second);
        near[start..].array_windows().position(may_start).map_or(near.len() - 1, |offset| start + offset)
    }

    /// The run that every match starts with, if it has no bound.
    pub fn leading_run(&self) -> Option<&Run> {
        let takes = |leg: &&Leg| leg.run.is_some() || !leg.text.bytes().is_empty() || leg.turn.is_some();
        self.legs.iter().find(takes)?.run.as_deref().filter(|run| run.max.is_none())
    }

    pub fn footprint(&self) -> usize {
        let runs = self.legs.iter().filter_map(|leg| leg.run.as_ref());
        self.legs.len() * (size_of::<Leg>() + size_of::<Firsts>())
            + runs.map(|run| size_of::<Run>() + run.class.footprint()).sum::<usize>()
    }
}

/// The legs, and the step that starts each.
fn legs(mut steps: Vec<Step>) -> (Vec<Leg>, Vec<usize>) {
    let mut is_target = vec![false; steps.len()];
    for step in &mut steps {
        if let Step::Turn(turn) = step {
            turn.each_target(|target| is_target[*target] = true);
        }
    }
    let mut legs = Vec::new();
    let mut starts = Vec::new();
    let mut steps = steps.into_iter().enumerate().peekable();
    while let Some(&(start, _)) = steps.peek() {
        let mut next_if = |fits: fn(&Step) -> bool| {
            steps.next_if(|(at, step)| fits(step) && (*at == start || !is_target[*at])).map(|(_, step)| step)
        };
        let mut leg = Leg {
            saved_before: NO_SLOT,
            run: None,
            saved_after: NO_SLOT,
            text: Literal::default(),
            turn: None,
        };
        if let Some(Step::Save(slot)) = next_if(|step| matches!(step, Step::Save(_))) {
            leg.saved_before = slot;
        }
        if let Some(Step::Run(run)) = next_if(|step| matches!(step, Step::Run(_))) {
            leg.run = Some(run);
        }
        if !leg.run.as_ref().is_some_and(|run| run.gives_back) {
            if let Some(Step::Save(slot)) = next_if(|step| matches!(step, Step::Save(_))) {
                leg.saved_after = slot;
            }
            if let Some(Step::Text(text)) = next_if(|step| matches!(step, Step::Text(_))) {
                leg.text = text;
            }
            if let Some(Step::Turn(turn)) = next_if(|step| matches!(step, Step::Turn(_))) {
                leg.turn = Some(turn);
            }
        }
        legs.push(leg);
        starts.push(start);
    }
    for leg in &mut legs {
        if let Some(turn) = &mut leg.turn {
            turn.each_target(|target| *target = starts.partition_point(|start| start < target));
        }
    }

    (legs, starts)
}
