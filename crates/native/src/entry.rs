//! The crossing from the VM into compiled code.

use nyash_kernel::{DirectEntry, NativeCode, Outcome, Raw, Session, TagSet};
use nyash_mir::Position;
use nyash_model::FunctionId;
use serde::{Deserialize, Serialize};

/// The tags that compiled code accepts in one input of a call, or in one home of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guard {
    pub position: u32,
    pub tags: TagSet,
}

/// Compiled code for a function or a loop.
pub struct Entry {
    guards: Box<[Guard]>,
    never_waits: bool,
    code: NativeCode,
}

impl Entry {
    /// # Safety
    /// `code` is the entry function of a unit with these guards, and outlives this.
    pub unsafe fn new(guards: Box<[Guard]>, never_waits: bool, code: *const u8) -> Self {
        // SAFETY: by the contract.
        Self { guards, never_waits, code: unsafe { std::mem::transmute::<*const u8, NativeCode>(code) } }
    }

    /// Lets the kernel and providers call it without the VM.
    ///
    /// # Safety
    /// It is that function's, may run in the session, and lives as long as the session's engine does.
    pub unsafe fn offer(&self, session: &Session, function: FunctionId) {
        let accepted = |input| self.guards.iter().find(|guard| guard.position as usize == input);
        let accepts = std::array::from_fn(|input| accepted(input).map_or(TagSet::ALL, |guard| guard.tags).0);
        // SAFETY: by the contract.
        unsafe {
            session.set_direct_entry(
                function,
                DirectEntry { accepts, never_waits: self.never_waits, code: self.code },
            )
        }
    }

    /// # Safety
    /// `values` are the inputs of the function, or the frame of the loop, that this was compiled from.
    #[inline(always)]
    pub unsafe fn accepts(&self, values: *const Raw) -> bool {
        // SAFETY: a guard's position is an input, or a home that is in use at the loop's header.
        self.guards.iter().all(|guard| guard.tags.has(unsafe { (*values.add(guard.position as usize)).tag }))
    }

    /// # Safety
    /// It is a function's, and accepts the inputs, which belong to a session that it may run in.
    #[inline(always)]
    pub unsafe fn call(&self, session: &Session, inputs: *const Raw) -> Outcome {
        // SAFETY: by the contract. A function only reads its inputs.
        unsafe { (self.code)(inputs.cast_mut(), session).into_outcome() }
    }

    /// Gives the position at which the VM goes on.
    ///
    /// # Safety
    /// It is a loop's, and accepts the frame, which belongs to a session that it may run in.
    pub unsafe fn run_loop(&self, session: &Session, frame: *mut Raw) -> Position {
        // SAFETY: by the contract.
        Position::from_bits(unsafe { (self.code)(frame, session) }.bits)
    }
}
