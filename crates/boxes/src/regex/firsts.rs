//! The bytes that can come next at a step of a pattern, if it is to succeed from there.

use std::ops::RangeInclusive;

use regex_automata::util::look::Look;

use super::steps::{Step, Turn};

/// A set of bytes, which may also have the end of the text.
#[derive(Clone)]
pub struct Firsts([bool; Self::END + 1]);

impl Firsts {
    const END: usize = 256;

    pub fn of(has: impl Fn(usize) -> bool) -> Self {
        Self(std::array::from_fn(has))
    }

    fn only(first: usize) -> Self {
        Self::of(|byte| byte == first)
    }

    pub fn add(&mut self, bytes: RangeInclusive<u8>) {
        self.0[usize::from(*bytes.start())..=usize::from(*bytes.end())].fill(true);
    }

    fn or(&self, other: &Self) -> Self {
        Self::of(|byte| self.0[byte] | other.0[byte])
    }

    pub fn shares_a_byte(&self, other: &Self) -> bool {
        (0..=u8::MAX).any(|byte| self.has(byte) && other.has(byte))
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

/// By step.
pub fn firsts(steps: &[Step]) -> Vec<Firsts> {
    let mut known = vec![None; steps.len()];
    (0..steps.len()).map(|at| firsts_of(steps, at, &mut known)).collect()
}

/// It ends, since every loop takes a character.
fn firsts_of(steps: &[Step], at: usize, known: &mut [Option<Firsts>]) -> Firsts {
    if let Some(firsts) = &known[at] {
        return firsts.clone();
    }
    let firsts = match &steps[at] {
        Step::Text(literal) => Firsts::only(literal.bytes()[0].into()),
        Step::Run(run) if run.min == 0 => run.class.firsts().or(&firsts_of(steps, at + 1, known)),
        Step::Run(run) => run.class.firsts(),
        Step::Turn(Turn::Fork { preferred, other }) => {
            firsts_of(steps, *preferred, known).or(&firsts_of(steps, *other, known))
        }
        Step::Turn(Turn::Jump(target)) => firsts_of(steps, *target, known),
        Step::Turn(Turn::Look(Look::End)) => Firsts::only(Firsts::END),
        Step::Save(_) | Step::Turn(Turn::Look(_)) => firsts_of(steps, at + 1, known),
        Step::Turn(Turn::Match) => Firsts::of(|_| true),
    };
    known[at].insert(firsts).clone()
}

/// The bytes that can come after the first byte of a match.
pub fn seconds(steps: &[Step], firsts: &[Firsts]) -> Firsts {
    let mut seconds = Firsts::of(|_| false);
    // The steps that are reached without taking a byte.
    let mut is_reached = vec![false; steps.len()];
    let mut waiting = vec![0];
    while let Some(at) = waiting.pop() {
        if std::mem::replace(&mut is_reached[at], true) {
            continue;
        }
        match &steps[at] {
            Step::Text(literal) => match *literal.bytes() {
                [_, second, ..] => seconds.add(second..=second),
                _ => seconds = seconds.or(&firsts[at + 1]),
            },
            Step::Run(run) => {
                if !run.class.is_ascii() {
                    seconds.add(0x80..=0xBF);
                }
                if run.max != Some(1) {
                    seconds = seconds.or(&run.class.firsts());
                }
                if run.min <= 1 {
                    seconds = seconds.or(&firsts[at + 1]);
                }
                if run.min == 0 {
                    waiting.push(at + 1);
                }
            }
            Step::Turn(Turn::Fork { preferred, other }) => waiting.extend([preferred, other]),
            Step::Turn(Turn::Jump(target)) => waiting.push(*target),
            Step::Save(_) | Step::Turn(Turn::Look(_)) => waiting.push(at + 1),
            Step::Turn(Turn::Match) => return Firsts::of(|_| true),
        }
    }
    seconds
}
