//! A call that can be left midway, with the frames of whichever engines run it.
//!
//! All fibers of a session share one stack, and the engine's second stack of frames. One that is suspended has its part of both copied
//! to the heap, and copied back to the same addresses when it goes on. So a task may recurse as deeply as any code, and one that waits
//! takes only the bytes that it uses, with no mapping of its own.
//!
//! **Invariant.** A fiber is started below the one that is running, and is resumed only while none is. Nothing outside a suspended
//! fiber points into it: its frames are the kernel's, the engines' and the library's, which share only what is on the heap.
//!
//! In a relay, where each task starts the next, each would lie lower than the last. So one that lies low is put aside, as if it were
//! suspended, while it starts another at the top.

use std::cell::{Cell, OnceCell, RefCell};
use std::mem::MaybeUninit;
use std::ops::Range;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use nyash_os::stacks::Part;

use super::valgrind;
use super::waiting::Aside;
use crate::stack::stack_pointer;
use crate::{Halt, Outcome, Raised, Session, Value};

/// More than a switch puts on the stack below its caller's frame, even when nothing is optimised.
const SWITCH_FRAMES: usize = 512;

/// So many fibers are kept for the next tasks, if they hold no more than so many bytes.
const MAX_SPARE: usize = 128;
const MAX_SPARE_BYTES: usize = 4 << 10;
/// So many bytes may be out of use above a fiber that starts another.
const MAX_GAP: usize = 64 << 10;

/// A suspended fiber tells the lowest address that it uses.
type Switch = Yielder<(), usize>;

#[derive(Default)]
pub(super) struct Fibers {
    stack: OnceCell<DefaultStack>,
    /// That of the fiber which is running.
    switch: Cell<Option<*const Switch>>,
    /// Those that have ended, for their memory.
    spare: RefCell<Vec<Fiber>>,
    /// While that is one that has been resumed, so that no other is on the stacks.
    place: Cell<Option<Place>>,
}

#[derive(Clone, Copy)]
struct Place {
    base: usize,
    first_frame: usize,
    /// Where the engine's stack starts.
    frames_bottom: usize,
}

/// It is boxed, since moving its parts just after they have been written would stall the processor.
#[derive(Default)]
pub(super) struct Fiber(Box<State>);

#[derive(Default)]
struct State {
    coroutine: Option<Coroutine<(), usize, (), Part>>,
    base: usize,
    /// Where its frames start on the engine's stack.
    first_frame: usize,
    saved: Saved,
}

/// A fiber's part of the machine's stack, and then its frames.
#[derive(Default)]
struct Saved {
    bytes: Vec<MaybeUninit<u8>>,
    stack_bytes: usize,
}

/// An address below the caller's frame.
#[inline(never)]
fn below_caller() -> usize {
    std::hint::black_box(stack_pointer())
}

impl Fibers {
    #[inline]
    pub fn prepare(&self, session: &Session) -> Result<(), Raised> {
        let get_stack = || session.runtime().stacks.take().is_ok_and(|stack| self.stack.set(stack).is_ok());
        let has_room = (self.stack.get().is_some() || get_stack()) && session.engine().prepare_for_tasks();
        if has_room { Ok(()) } else { Err(session.stop(Halt::OutOfMemory)) }
    }

    /// Once no task is left.
    pub fn give_back(&mut self, runtime: &crate::NyashRuntime) {
        self.stack.take().into_iter().for_each(|stack| runtime.stacks.put(stack));
    }

    pub fn can_suspend(&self, _: &Session) -> bool {
        true
    }

    /// Leaves the running fiber until it is resumed.
    #[inline(never)]
    pub fn suspend(&self, session: &Session, aside: Aside) -> Result<Aside, Raised> {
        let _activities = session.put_activities_aside();
        let switch = self.switch.get().expect("a fiber is running");
        // SAFETY: it lies at the base of this very fiber.
        unsafe { &*switch }.suspend(below_caller() - SWITCH_FRAMES);
        self.switch.set(Some(switch));
        Ok(aside)
    }

    /// A fiber goes on inside its wait, so no wait is made twice.
    pub fn will_replay(&self) -> bool {
        false
    }

    pub fn take_replayed(&self) -> Option<Aside> {
        None
    }

    fn stack(&self) -> &DefaultStack {
        self.stack.get().expect("it has been prepared")
    }

    /// For the main task: runs `work` with the limit and the frames that the others have.
    #[inline]
    fn among_fibers<R>(&self, session: &Session, work: impl FnOnce() -> R) -> R {
        let limit = session.stack_limit.get();
        session.set_stack_limit(self.stack().base().get() - session.stack_allowance);
        session.engine().swap_frames();
        let result = work();
        session.engine().swap_frames();
        session.set_stack_limit(limit);
        result
    }
}

impl Fiber {
    /// Runs `body` on the function, and then `end`, until it is suspended. Gives it if it is.
    #[inline]
    pub fn start(
        session: &Session,
        may_move_starter: bool,
        function: Value,
        body: impl FnOnce(&Session, &Value) -> Outcome + 'static,
        end: impl FnOnce(&Session, Outcome) + 'static,
    ) -> Option<Self> {
        let _activities = session.put_activities_aside();
        let (fibers, address) = (&session.tasks.fibers, &raw const *session);
        let whole = move |switch: &Switch, ()| {
            // SAFETY: a session never moves, and it alone resumes its fibers.
            let session = unsafe { &*address };
            session.tasks.fibers.switch.set(Some(switch));
            let outcome = body(session, &function);
            drop(function);
            end(session, outcome);
        };
        let begin = move |base: usize| {
            // SAFETY: it is the stack's own base or a multiple of 64 in it, and the stack is kept until no task is left.
            let part = unsafe { Part::of(fibers.stack(), base) };
            let mut fiber = fibers.spare.borrow_mut().pop().unwrap_or_default();
            (fiber.0.base, fiber.0.first_frame) = (base, frames_top(session));
            valgrind::allow(base - SWITCH_FRAMES - size_of_val(&whole)..base);
            fiber.0.coroutine = Some(Coroutine::with_stack(part, whole));
            fiber.run(session)
        };
        match fibers.switch.get() {
            None => fibers.among_fibers(session, || begin(fibers.stack().base().get())),
            // It is set up from the main task's stack, since a signal's handler would write over what lies below this frame.
            Some(switch) => {
                let base = (below_caller() - 4 * SWITCH_FRAMES) & !63;
                // SAFETY: it lies at the base of the fiber that is running.
                let (switch, place) = (unsafe { &*switch }, fibers.place.take());
                let top = fibers.stack().base().get();
                let lies_low = |place: &Place| {
                    let gap = top - place.base + (place.first_frame - place.frames_bottom);
                    gap > MAX_GAP.max(place.base - base + (frames_top(session) - place.first_frame))
                };
                let suspended = if let Some(place) = place.filter(|place| may_move_starter && lies_low(place))
                {
                    let job = Box::new((place, base, move || begin(top)));
                    let work = SameThread(move || with_starter_aside(session, job));
                    *switch.on_parent_stack(move || work.run()).0
                } else {
                    let work = SameThread(move || begin(base));
                    switch.on_parent_stack(move || work.run()).0
                };
                fibers.place.set(place);
                suspended
            }
        }
    }

    pub fn resume(self, session: &Session) -> Option<Self> {
        let _activities = session.put_activities_aside();
        session.tasks.fibers.among_fibers(session, || {
            let place = Place {
                base: self.0.base,
                first_frame: self.0.first_frame,
                frames_bottom: frames_top(session),
            };
            self.0.saved.put_back(session, place);
            session.tasks.fibers.place.set(Some(place));
            let suspended = self.run(session);
            session.tasks.fibers.place.set(None);
            set_frames_top(session, place.frames_bottom);
            suspended
        })
    }

    pub fn saved_bytes(&self) -> usize {
        size_of::<State>() + self.0.saved.bytes.capacity()
    }

    #[inline]
    fn run(mut self, session: &Session) -> Option<Self> {
        let (fibers, state) = (&session.tasks.fibers, &mut *self.0);
        let outer = fibers.switch.get();
        let result = state.coroutine.as_mut().expect("it has been started").resume(());
        fibers.switch.set(outer);
        let CoroutineResult::Yield(lowest) = result else {
            if state.saved.bytes.capacity() <= MAX_SPARE_BYTES && fibers.spare.borrow().len() < MAX_SPARE {
                fibers.spare.borrow_mut().push(self);
            }
            return None;
        };
        let parts = [lowest..state.base, state.first_frame..frames_top(session)];
        if !state.saved.make_room(&parts) {
            return self.leave_for_lack_of_memory(session);
        }
        state.saved.copy(parts);
        set_frames_top(session, state.first_frame);
        Some(self)
    }

    /// It is still in place, so it can go on at once, and find the run halted.
    #[cold]
    #[inline(never)]
    fn leave_for_lack_of_memory(self, session: &Session) -> Option<Self> {
        session.halt_for_memory();
        session.abandon_wait(session.tasks.turn.get().task);
        self.run(session)
    }
}

impl Saved {
    fn make_room(&mut self, parts: &[Range<usize>; 2]) -> bool {
        self.bytes.clear();
        self.bytes.try_reserve_exact(parts[0].len() + parts[1].len()).is_ok()
    }

    /// It is empty.
    fn copy(&mut self, parts: [Range<usize>; 2]) {
        self.stack_bytes = parts[0].len();
        valgrind::allow(parts[0].clone());
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            // SAFETY: that is memory of the two stacks, on which nothing is running.
            self.bytes
                .extend_from_slice(unsafe { std::slice::from_raw_parts(part.start as *const _, part.len()) });
        }
    }

    #[inline]
    fn put_back(&self, session: &Session, place: Place) {
        let (stack, frames) = self.bytes.split_at(self.stack_bytes);
        valgrind::allow(place.base - stack.len()..place.base);
        for (bytes, start) in [(stack, place.base - stack.len()), (frames, place.first_frame)] {
            if !bytes.is_empty() {
                // SAFETY: they were copied from there, and no fiber is running.
                unsafe { bytes.as_ptr().copy_to_nonoverlapping(start as *mut _, bytes.len()) }
            }
        }
        set_frames_top(session, place.first_frame + frames.len());
    }
}

/// On the main task's stack: does some work with both stacks empty, given the starter's place and its lowest address. The job and its
/// result are boxed, since the compiler could otherwise leave them in the starter's frame.
#[cold]
#[inline(never)]
fn with_starter_aside<R>(session: &Session, job: Box<(Place, usize, impl FnOnce() -> R)>) -> Box<R> {
    /// A panic too goes on in the starter's frames.
    struct PutBack<'a>(&'a Session, Place, Saved);
    impl Drop for PutBack<'_> {
        fn drop(&mut self) {
            self.2.put_back(self.0, self.1);
        }
    }
    let (place, lowest, work) = *std::hint::black_box(job);
    let mut starter = PutBack(session, place, Saved::default());
    starter.2.copy([lowest..place.base, place.first_frame..frames_top(session)]);
    set_frames_top(session, place.frames_bottom);
    Box::new(work())
}

impl Drop for State {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: only a panic drops one that is suspended. Its frames are not in place to be unwound, so what they hold is leaked.
        self.coroutine.iter_mut().for_each(|coroutine| unsafe { coroutine.force_reset() });
    }
}

fn frames_top(session: &Session) -> usize {
    session.engine().frames_top().map_or(0, |top| top.get() as usize)
}

fn set_frames_top(session: &Session, address: usize) {
    session.engine().frames_top().inspect(|top| top.set(address as *mut u8));
}

/// What goes to the parent's stack must be `Send`, in case that were another thread's.
struct SameThread<T>(T);

// SAFETY: a session and its fibers stay on one thread.
unsafe impl<T> Send for SameThread<T> {}

impl<R, F: FnOnce() -> R> SameThread<F> {
    fn run(self) -> SameThread<R> {
        SameThread(self.0())
    }
}
