//! Something faster than the VM, to which it offers hot code.

use nyash_kernel::{Crossing, JitStats, Outcome, Raw, Session, Value};
use nyash_mir::Position;
use nyash_model::FunctionId;

pub enum Answer<T> {
    Ran(T),
    /// The VM is to offer it again after so many more calls or passes.
    Later(u16),
    /// It stays on the VM for good.
    Never,
}

pub trait Tier {
    fn call(
        &self,
        session: &Session,
        profile: &dyn Profile,
        id: FunctionId,
        inputs: &[Value],
    ) -> Answer<Outcome>;

    /// Runs a function's loop from its header, and gives the position at which the VM goes on.
    ///
    /// # Safety
    /// `frame` holds the function's homes, as they are at that header.
    unsafe fn run_loop(
        &self,
        session: &Session,
        profile: &dyn Profile,
        id: FunctionId,
        number: usize,
        frame: *mut Raw,
    ) -> Answer<Position>;

    /// As in [`nyash_kernel::Engine`], like the next.
    fn follows_crossings(&self) -> bool {
        false
    }

    fn admit(&self, _session: &Session, _crossing: &Crossing) {}

    /// Its own counters. The VM adds the rest.
    fn stats(&self) -> JitStats;

    fn has_compiled(&self, id: FunctionId) -> bool;
}

/// What the VM has seen so far, in this session and in the program's earlier ones.
pub trait Profile {
    /// How many times it has entered a function, with an allowance for what that has had the library do.
    fn heat(&self, id: FunctionId) -> u64;

    /// How many passes of a loop it has made, until that is first offered.
    fn passes(&self, id: FunctionId, number: usize) -> u64;

    /// Makes it offer a function, or one of its loops, the next time that it gets there.
    fn hasten(&self, id: FunctionId, looped: Option<usize>);

    /// That of the outermost loop under way, if it has a [`nyash_mir::Count`] and the VM has made all the calls from there to here.
    fn progress(&self) -> Option<Progress>;
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Names the loop and the calls that led to it. Nothing is around it to repeat those, so this names one run of it.
    pub of: u64,
    /// After the one that is under way.
    pub passes_left: u64,
}
