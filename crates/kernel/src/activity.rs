//! What a session is doing, for a profiler that interrupts its thread at any instruction.
//!
//! The session points to its innermost [`Activity`], and each of those to the one around it. They lie on the machine's stack, so a
//! profiler need not unwind that. The engines make theirs only in a program that is being profiled.
//!
//! **Invariant.** At every instruction, all that the chain leads to is alive and in place. So an activity is whole before it is linked,
//! and each task has a chain of its own, which is linked only while that task's frames are on the stack.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicUsize, compiler_fence};

use crate::Session;

/// A browser has no profiler, and this keeps the code for one out of its module.
const IS_KEPT: bool = !cfg!(target_family = "wasm");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(usize)]
pub enum Doing {
    Bytecode,
    Native,
    Collecting,
    Compiling,
}

#[repr(C)]
pub struct Activity {
    pub outer: *const Activity,
    pub doing: Doing,
    /// The innermost frame, where that is, and what it has called, in the terms of whoever made the activity. All start as 0.
    pub frame: AtomicUsize,
    pub at: AtomicUsize,
    pub callee: AtomicUsize,
}

/// Puts back the activity that was the innermost.
#[must_use]
pub(crate) struct Restore<'a>(&'a AtomicPtr<Activity>, *mut Activity);

impl Drop for Restore<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        link(self.0, self.1);
    }
}

#[inline(always)]
fn link(innermost: &AtomicPtr<Activity>, activity: *mut Activity) {
    if IS_KEPT {
        compiler_fence(SeqCst);
        innermost.store(activity, Relaxed);
        compiler_fence(SeqCst);
    }
}

impl Session {
    /// The word that points to the innermost activity, or is null.
    pub fn innermost_activity(&self) -> &AtomicPtr<Activity> {
        &self.links.activity
    }

    #[inline(always)]
    pub fn during<R>(&self, doing: Doing, work: impl FnOnce(&Activity) -> R) -> R {
        let restore = self.remember_activity();
        let activity = Activity { outer: restore.1, doing, frame: 0.into(), at: 0.into(), callee: 0.into() };
        // It is unlinked before it goes, also in a panic.
        let _restore = restore;
        link(&self.links.activity, (&raw const activity).cast_mut());
        work(&activity)
    }

    /// Empties the chain, for as long as another task's frames may take the place of these.
    #[inline(always)]
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn put_activities_aside(&self) -> Restore<'_> {
        let restore = self.remember_activity();
        link(&self.links.activity, null_mut());
        restore
    }

    #[inline(always)]
    fn remember_activity(&self) -> Restore<'_> {
        Restore(&self.links.activity, if IS_KEPT { self.links.activity.load(Relaxed) } else { null_mut() })
    }
}
