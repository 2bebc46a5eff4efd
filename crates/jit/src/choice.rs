//! What is worth compiling, now that the VM offers it.
//!
//! Compiling takes about as long as twenty thousand passes save, but code that gets hot early mostly goes on. So the threshold is
//! all that is asked for at first, and more as the run gets older.
//!
//! An inner loop gets hot before what is around it, which would then be compiled with a second copy of it. So if that runs often
//! too, it is taken in the loop's place.

use std::cell::RefCell;
use std::time::Duration;

use foldhash::HashMap;
use nyash_mir::MirFunction;
use nyash_mir::graph::BlockId;
use nyash_opt::EntryPoint;
use nyash_vm::Profile;

const BREAK_EVEN: u32 = 20_000;
/// A run is expected to last as long again as it has, and at least this long.
const SHORTEST_FUTURE: Duration = Duration::from_millis(50);
/// This many entry points are taken as soon as they are offered.
const ON_TRUST: usize = 3;
/// What is around a loop must have run this often, and at that rate be about to run so many times more.
const OFTEN: u64 = 16;
const PROMISING: f64 = 4000.0;
/// A loop that has given way is compiled after all if it makes this many more passes on the VM.
const GRACE: u16 = 2000;

#[derive(Clone, Copy, Default)]
struct Standing {
    offers: u32,
    /// For a loop that has given way: how often what is around it had been offered by then.
    gave_way_at: Option<u32>,
}

#[derive(Default)]
pub(crate) struct Choice(RefCell<HashMap<EntryPoint, Standing>>);

impl Choice {
    /// How many entry points have got hot.
    pub fn offered(&self) -> usize {
        self.0.borrow().len()
    }

    /// Notes an offer at that age of the run. If it is the first: how many more calls or passes would make it worth taking.
    pub fn probation(&self, point: EntryPoint, age: Duration, threshold: u32) -> Option<u16> {
        let mut standings = self.0.borrow_mut();
        let is_on_trial = standings.len() >= ON_TRUST && !standings.contains_key(&point);
        standings.entry(point).or_default().offers += 1;
        let needed = f64::from(BREAK_EVEN) * share_of_future(age);
        Some((needed as u32).saturating_sub(threshold) as u16).filter(|&more| more > 0 && is_on_trial)
    }

    /// If what is around a loop is to be compiled instead: how many passes the loop must wait for that.
    pub fn give_way(
        &self,
        point: EntryPoint,
        function: &MirFunction,
        profile: &dyn Profile,
        age: Duration,
        is_busy: bool,
    ) -> Option<u16> {
        let EntryPoint::Loop(id, number) = point else { return None };
        let header = function.loops[number].blocks.start;
        let outer = function.loops[..number].iter().rposition(|outer| outer.blocks.contains(&header));
        let runs = outer.map_or_else(|| profile.heat(id), |outer| profile.passes(id, outer));
        let promise = runs as f64 / share_of_future(age);
        if runs < OFTEN
            || promise < PROMISING
            || size(function, outer) > 4 * size(function, Some(number)) + 100
        {
            return None;
        }
        let mut standings = self.0.borrow_mut();
        let outer_point = outer.map_or(EntryPoint::Function(id), |outer| EntryPoint::Loop(id, outer));
        let offers = standings.entry(outer_point).or_default().offers;
        // If that has not been offered since, it has been refused, or this one run of the loop has gone on all the while.
        if standings.entry(point).or_default().gave_way_at.replace(offers) == Some(offers) {
            return is_busy.then_some(GRACE);
        }
        profile.hasten(id, outer);
        Some(GRACE)
    }
}

/// What the run so far is, beside what is still expected of it.
fn share_of_future(age: Duration) -> f64 {
    age.div_duration_f64(SHORTEST_FUTURE).min(1.0)
}

/// The warm instructions of a function, or of one of its loops.
fn size(function: &MirFunction, looped: Option<usize>) -> usize {
    let all = 0..function.graph.blocks.len() as u32;
    let blocks = looped
        .map_or(all, |number| function.loops[number].blocks.clone())
        .map(|id| &function.graph[BlockId(id)]);
    blocks.filter(|block| !block.cold).map(|block| block.insts.len()).sum()
}
