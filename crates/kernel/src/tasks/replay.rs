//! Fibers in WebAssembly, which cannot leave a frame of its own midway.
//!
//! There a task's wait fails, with no error under way, back to the VM's instruction that made it. The VM stops at that instruction, and
//! its frames are copied to the heap. To go on, they are copied back and the instruction is run again; the wait that it makes then
//! gives the outcome of the first. So only the task's outermost run of the VM can wait, and only by [`Session::wait_until`].

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;

use super::waiting::Aside;
use crate::{Halt, Outcome, Raised, Session, Stopped, Value};

type End = Box<dyn FnOnce(&Session, Outcome)>;

#[derive(Default)]
pub(super) struct Fibers {
    is_running: Cell<bool>,
    /// How many runs of the engine lie beneath the fiber that is running, if that can be suspended.
    runs_beneath: Cell<Option<usize>>,
    /// On the way out of a fiber, and on the way back in.
    aside: RefCell<Option<Aside>>,
}

pub(super) struct Fiber {
    first_frame: *mut u8,
    saved: Vec<MaybeUninit<u8>>,
    stopped: Stopped,
    aside: Aside,
    /// Its outermost frame borrows this.
    function: Value,
    end: End,
}

impl Fibers {
    pub fn prepare(&self, session: &Session) -> Result<(), Raised> {
        if session.engine().prepare_for_tasks() { Ok(()) } else { Err(session.stop(Halt::OutOfMemory)) }
    }

    pub fn give_back(&mut self, _: &crate::NyashRuntime) {}

    pub fn can_suspend(&self, session: &Session) -> bool {
        self.runs_beneath.get().is_some_and(|beneath| session.engine().runs() == beneath + 1)
    }

    pub fn suspend(&self, session: &Session, aside: Aside) -> Result<Aside, Raised> {
        self.aside.replace(Some(aside));
        session.engine().ask_to_stop();
        Err(Raised)
    }

    pub fn will_replay(&self) -> bool {
        self.aside.borrow().is_some()
    }

    pub fn take_replayed(&self) -> Option<Aside> {
        self.aside.take()
    }
}

impl Fiber {
    pub fn start(
        session: &Session,
        _may_move_starter: bool,
        function: Value,
        body: impl FnOnce(&Session, &Value) -> Outcome + 'static,
        end: impl FnOnce(&Session, Outcome) + 'static,
    ) -> Option<Self> {
        // Any other is given inputs that would not outlast its first turn.
        let can_suspend = function.as_function().is_some_and(|id| session.program()[id].takes_as_written(0));
        let (first_frame, outcome) =
            among_fibers(session, can_suspend, |top| (top.get(), body(session, &function)));
        Self::after_turn(session, outcome, first_frame, function, Box::new(end))
    }

    pub fn resume(self, session: &Session) -> Option<Self> {
        let Self { first_frame, saved, stopped, aside, function, end } = self;
        session.tasks.fibers.aside.replace(Some(aside));
        // They go to the bottom, or in a relay each task would lie higher than the one that started it.
        let (first_frame, outcome) = among_fibers(session, true, |top| {
            let bottom = top.get();
            // SAFETY: they fitted higher up, and no other fiber is running.
            unsafe {
                saved.as_ptr().copy_to_nonoverlapping(bottom.cast(), saved.len());
                (bottom, session.engine().go_on(session, first_frame, stopped))
            }
        });
        Self::after_turn(session, outcome, first_frame, function, end)
    }

    pub fn saved_bytes(&self) -> usize {
        self.saved.capacity()
    }

    fn after_turn(
        session: &Session,
        outcome: Outcome,
        first_frame: *mut u8,
        function: Value,
        end: End,
    ) -> Option<Self> {
        let Some(stopped) = session.engine().take_stopped() else {
            drop(function);
            end(session, outcome);
            return None;
        };
        // SAFETY: those are its frames, and nothing has run since.
        let saved = unsafe {
            std::slice::from_raw_parts(first_frame.cast(), stopped.top.offset_from_unsigned(first_frame))
        }
        .to_vec();
        let aside = session.tasks.fibers.aside.take().expect("only a wait stops the engine");
        Some(Self { first_frame, saved, stopped, aside, function, end })
    }
}

fn among_fibers<R>(session: &Session, can_suspend: bool, work: impl FnOnce(&Cell<*mut u8>) -> R) -> R {
    let (fibers, engine) = (&session.tasks.fibers, session.engine());
    let runs_beneath = fibers.runs_beneath.replace(can_suspend.then(|| engine.runs()));
    let is_outermost = !fibers.is_running.replace(true);
    is_outermost.then(|| engine.swap_frames());
    let result = work(engine.frames_top().unwrap_or(&Cell::default()));
    is_outermost.then(|| engine.swap_frames());
    fibers.is_running.set(!is_outermost);
    fibers.runs_beneath.set(runs_beneath);
    result
}
