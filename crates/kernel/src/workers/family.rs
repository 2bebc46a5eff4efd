//! What a host's session shares with all the workers under it: a memory limit, the output, and knowing when none can go on.
//!
//! Under a memory limit, each session *declares* its footprint whenever that has moved by a [`STEP`], and takes the others' off its
//! own limit. Stacks are not counted, but those of all workers together have the allowance of one session.
//!
//! A session is *stuck* while it sleeps and only another can wake it. When all are, and none has mail, the host's session has a deadlock.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::relay::Output;
use super::{Kin, lock};
use crate::{Halt, Interrupter, Raised, Session, Wait};

/// Bytes.
pub(crate) const STEP: usize = 64 << 10;
const MAX_WORKERS: usize = 1024;
const MAX_WORKERS_UNDER_LIMIT: usize = 32;

/// Whether a stuck session has been given a reason to go on.
type Probe = Box<dyn Fn() -> bool + Send>;

pub(super) struct Family {
    /// That of the host's session.
    pub head: Interrupter,
    pub output: Output,
    max_memory: usize,
    /// Of its sessions and parcels, if there is a limit.
    footprint: Arc<AtomicUsize>,
    roll: Mutex<Roll>,
    locals: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

#[derive(Default)]
struct Roll {
    workers: usize,
    /// By the addresses of their sessions.
    stuck: BTreeMap<usize, Probe>,
}

/// One worker's place.
pub(super) struct Member(Arc<Family>);

/// Bytes that lie in no session. It does not keep the family, whose locals may be what frees it.
pub(super) struct Charge(Arc<AtomicUsize>, usize);

/// The session is stuck while this lives.
pub(crate) struct Stuck<'a>(&'a Session);

impl Family {
    fn is_limited(&self) -> bool {
        self.max_memory != usize::MAX
    }

    fn max_workers(&self) -> usize {
        if self.is_limited() { MAX_WORKERS_UNDER_LIMIT } else { MAX_WORKERS }
    }

    pub fn vacancies(&self) -> usize {
        self.max_workers() - lock(&self.roll).workers
    }

    pub fn enrol(self: &Arc<Self>) -> Result<Member, String> {
        let mut roll = lock(&self.roll);
        if roll.workers == self.max_workers() {
            let limit = if self.is_limited() { ", which is the most under a memory limit" } else { "" };
            return Err(format!("there are {} already{limit}", roll.workers));
        }
        roll.workers += 1;
        Ok(Member(self.clone()))
    }

    pub fn stack_of_worker(&self) -> usize {
        self.max_memory / 2 / MAX_WORKERS_UNDER_LIMIT
    }

    /// Ends the whole run. Each parent passes that on to its workers.
    pub fn halt(&self, halt: Halt) {
        self.head.interrupt(halt);
    }
}

impl Member {
    pub fn family(&self) -> &Arc<Family> {
        &self.0
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        lock(&self.0.roll).workers -= 1;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}

impl Drop for Kin {
    fn drop(&mut self) {
        self.family.get().map(|family| family.footprint.fetch_sub(self.declared.get(), Ordering::Relaxed));
    }
}

impl Drop for Stuck<'_> {
    fn drop(&mut self) {
        lock(&self.0.family().roll).stuck.remove(&std::ptr::from_ref(self.0).addr());
    }
}

impl Session {
    pub(super) fn family(&self) -> &Arc<Family> {
        self.kin.family.get_or_init(|| {
            Arc::new(Family {
                head: self.interrupter(),
                output: Output::default(),
                max_memory: self.limits.max_memory,
                footprint: Arc::default(),
                roll: Mutex::default(),
                locals: Mutex::default(),
            })
        })
    }

    /// As [`Self::local`], but one for the host's session and all its workers. It goes when the last of them does.
    pub fn family_local<T: Any + Send + Sync + Default>(&self) -> Arc<T> {
        let mut locals = lock(&self.family().locals);
        locals.iter().find_map(|local| local.clone().downcast().ok()).unwrap_or_else(|| {
            let local = Arc::<T>::default();
            locals.push(local.clone());
            local
        })
    }

    /// Tells the family of its footprint, and of some bytes that it is about to take. It learns of the others' in return.
    #[cold]
    pub(crate) fn declare_footprint(&self, coming: usize) {
        let Some(family) = self.kin.family.get().filter(|family| family.is_limited()) else { return };
        let own = self.heap.footprint().saturating_add(coming.min(family.max_memory));
        let change = own.wrapping_sub(self.kin.declared.replace(own));
        let others = family.footprint.fetch_add(change, Ordering::Relaxed).wrapping_add(change) - own;
        self.kin.others_footprint.set(others);
        // They may never come, which the next safepoint finds out.
        if coming > 0 {
            self.request_attention();
        }
        self.heap.attend_past(family.max_memory.saturating_sub(others).min(self.heap.footprint() + STEP));
    }

    /// Counts bytes toward the family's limit until the result is dropped.
    pub(super) fn charge_family(&self, bytes: usize) -> Result<Option<Charge>, Raised> {
        let family = self.family();
        if !family.is_limited() {
            return Ok(None);
        }
        family.footprint.fetch_add(bytes, Ordering::Relaxed);
        let charge = Charge(family.footprint.clone(), bytes);
        self.declare_footprint(0);
        self.charge(0);
        self.admit(0).map(|()| Some(charge))
    }

    /// As [`Self::wait_until`], for what only a session of the family does. An attempt that fails leaves [`Self::waker`].
    pub fn wait_for_kin<T>(
        &self,
        wait: Wait,
        attempt: impl FnMut() -> Result<Option<T>, Raised>,
    ) -> Result<Option<T>, Raised> {
        // It may be for a task of this very session, so where none can run, it is refused as a wait for one is.
        let is_outside = self.may_end_turn();
        self.kin.waits.update(|waits| waits + usize::from(is_outside));
        let outcome = self.wait_until(Wait { is_outside, ..wait }, attempt);
        self.kin.waits.update(|waits| waits - usize::from(is_outside));
        outcome
    }

    /// For a session that only another can wake. Gives nothing if it is the host's, and none ever will.
    pub(crate) fn get_stuck(&self) -> Option<Stuck<'_>> {
        let (has_mail, interrupter) = (self.mail_probe(), self.interrupter());
        let probe = move || has_mail() || interrupter.is_waiting();
        let mut roll = lock(&self.family().roll);
        if self.is_worker() {
            roll.stuck.insert(std::ptr::from_ref(self).addr(), Box::new(probe));
        } else if roll.stuck.len() == roll.workers && !probe() && !roll.stuck.values().any(|probe| probe()) {
            return None;
        }
        Some(Stuck(self))
    }
}
