//! Tasks: calls that take turns on the session's thread.
//!
//! The code that the host entered is the *main* task. It has the session's stack, and runs the others whenever it waits. They have a
//! [`fiber`] each, which is started inside its starter's turn, and resumed only by the main task. One whose function is proved never to
//! wait is a plain call on its starter's stack.
//!
//! | Module | Its job |
//! |---|---|
//! | this | Starting a task, and giving it a turn |
//! | [`waiting`] | Tickets, waits and cancellation, as providers see them |
//! | [`schedule`] | The main task's loop, and the end of a run |
//! | [`outside`] | What wakes a task from another thread, or from a reactor |
//! | [`futures`] | The FutureBox of a task |
//! | [`deadlock`] | What a DeadlockError says |
//!
//! **Invariant.** A turn ends only inside [`Session::wait`], and never above a finaliser or a host's code that the task itself has
//! called. So the work list of releases, and every frame that is not ours, is left in the order in which it was entered.

mod deadlock;
#[cfg_attr(target_family = "wasm", path = "replay.rs")]
mod fiber;
mod futures;
mod outside;
mod schedule;
#[cfg(not(target_family = "wasm"))]
mod valgrind;
mod waiting;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::time::Duration;

use nyash_model::FunctionId;

use self::fiber::Fiber;
pub use self::futures::Joins;
use self::futures::Watch;
pub use self::outside::{POLL_INTERVAL, Reactor};
pub use self::schedule::Due;
pub use self::waiting::{Ticket, Wait};
use crate::{Callback, ErrorKind, Outcome, Raised, Session, Value};

/// A position in the table. The main task has none.
type TaskId = u32;
const MAIN: TaskId = u32::MAX;

const MAX_TASKS: usize = 2_000_000;
/// Each task that is started inside another's first turn takes a little of the main task's stack, which nothing checks.
const MAX_NESTING: u32 = 10_000;

#[derive(Default)]
pub(crate) struct Tasks {
    turn: Cell<Turn>,
    table: RefCell<Table>,
    /// Numbers tasks and tickets.
    serial: Cell<u64>,
    ready: RefCell<VecDeque<TaskId>>,
    /// By their ends, and then their tickets' numbers.
    timers: RefCell<BTreeMap<(Duration, u64), TaskId>>,
    /// The number of the ticket of a wait that blocks the session.
    blocked: Cell<u64>,
    /// To be woken once no task is left.
    last_call: Cell<Option<Ticket>>,
    schedule: schedule::Schedule,
    deadlock: RefCell<deadlock::Deadlock>,
    outside: outside::Outside,
    fibers: fiber::Fibers,
}

/// Whose turn it is, and what lay beneath it when that began.
#[derive(Clone, Copy)]
struct Turn {
    task: TaskId,
    nesting: u32,
    finalising: usize,
    suspended_errors: usize,
    /// It is inside code that no wait may leave.
    is_pinned: bool,
}

impl Default for Turn {
    fn default() -> Self {
        Self { task: MAIN, nesting: 0, finalising: 0, suspended_errors: 0, is_pinned: false }
    }
}

#[derive(Default)]
struct Table {
    main: Task,
    others: Vec<Task>,
    vacant: Vec<TaskId>,
}

#[derive(Default)]
struct Task {
    /// When it was started. A vacant place has 0.
    serial: u64,
    /// Unless it runs a provider's code.
    function: Option<FunctionId>,
    /// Until it ends. Only a panic drops a task before that, when the heap may have gone.
    future: ManuallyDrop<Value>,
    /// The number of its ticket.
    ticket: u64,
    wait: Option<Wait>,
    has_timed_out: bool,
    cancellation: waiting::Cancellation,
    /// It waits inside a handler, which a cancellation does not cut short.
    is_shielded: bool,
    watches: Vec<Rc<Watch>>,
    fiber: Option<Fiber>,
}

impl Table {
    fn task(&mut self, id: TaskId) -> &mut Task {
        if id == MAIN { &mut self.main } else { &mut self.others[id as usize] }
    }

    fn alive(&self) -> usize {
        self.others.len() - self.vacant.len()
    }

    fn latest_first(&self) -> Vec<TaskId> {
        let mut all: Vec<_> =
            (0..self.others.len() as TaskId).filter(|&id| self.others[id as usize].serial != 0).collect();
        all.sort_unstable_by_key(|&id| std::cmp::Reverse(self.others[id as usize].serial));
        all
    }
}

impl Tasks {
    /// Once no task is left.
    pub fn give_stack_back(&mut self, runtime: &crate::NyashRuntime) {
        self.fibers.give_back(runtime);
    }

    fn next_serial(&self) -> u64 {
        self.serial.update(|serial| serial + 1);
        self.serial.get()
    }

    /// `work` must release no value.
    #[inline]
    fn with<R>(&self, id: TaskId, work: impl FnOnce(&mut Task) -> R) -> R {
        work(self.table.borrow_mut().task(id))
    }
}

impl Session {
    /// Whether a wait could let other code run.
    pub fn others_could_run(&self) -> bool {
        self.tasks.table.borrow().alive() > 0 || self.tasks.outside.has_reactor()
    }

    /// Tells the running task from every other of the session. The main task's is 0.
    pub fn task_number(&self) -> u64 {
        self.tasks.with(self.tasks.turn.get().task, |task| task.serial)
    }

    /// Calls a function as a new task, until that ends or has to wait. Gives its future.
    pub fn start_task(&self, function: &Value) -> Outcome {
        // The optimiser has taken it that nothing changes during a wait.
        if !self.program().has_tasks {
            return Err(self.raise(
                ErrorKind::Value,
                "this program names nothing that starts tasks, so it cannot start one",
            ));
        }
        let body = |session: &Session, function: &Value| Callback::new(session, function).call([]);
        if !function.as_function().and_then(|id| self.direct_entry(id)).is_some_and(|entry| entry.never_waits)
        {
            return self.start_fiber(function.clone(), body);
        }
        self.start(function.as_function(), || {
            self.end_task(self.undisturbed(|| body(self, function)));
            None
        })
    }

    /// The same for a provider's code, which may run the program's only where [`Self::start_task`] could.
    pub fn start_native_task(&self, body: impl FnOnce(&Session) -> Outcome + 'static) -> Outcome {
        self.start_fiber(Value::NULL, |session, _| body(session))
    }

    /// Runs code whose frames are not ours, and so may be pointed to from anywhere. No task but the main one can be left inside it.
    #[inline]
    pub fn pinned<R>(&self, work: impl FnOnce() -> R) -> R {
        self.pinned_if(self.tasks.turn.get().task != MAIN, work)
    }

    /// Runs code during which no other task gets a turn, so a wait blocks the session or raises, as in a finaliser.
    pub(crate) fn undisturbed<R>(&self, work: impl FnOnce() -> R) -> R {
        self.pinned_if(true, work)
    }

    #[inline]
    fn pinned_if<R>(&self, pins: bool, work: impl FnOnce() -> R) -> R {
        struct Restore<'a>(&'a Cell<Turn>, bool);
        impl Drop for Restore<'_> {
            #[inline]
            fn drop(&mut self) {
                self.0.update(|turn| Turn { is_pinned: self.1, ..turn });
            }
        }
        let turn = self.tasks.turn.get();
        let _restore = pins.then(|| {
            self.tasks.turn.set(Turn { is_pinned: true, ..turn });
            Restore(&self.tasks.turn, turn.is_pinned)
        });
        work()
    }

    #[inline]
    fn start_fiber(
        &self,
        function: Value,
        body: impl FnOnce(&Session, &Value) -> Outcome + 'static,
    ) -> Outcome {
        self.tasks.fibers.prepare(self)?;
        let may_move = self.may_end_turn();
        self.start(function.as_function(), || Fiber::start(self, may_move, function, body, Self::end_task))
    }

    #[inline]
    fn start(&self, function: Option<FunctionId>, first_turn: impl FnOnce() -> Option<Fiber>) -> Outcome {
        self.safepoint()?;
        if self.tasks.turn.get().nesting == MAX_NESTING {
            return Err(self.stack_overflow());
        }
        let id = self.add_task(function)?;
        let future = self.pending_future(id);
        self.tasks.with(id, |task| task.future = ManuallyDrop::new(future.clone()));
        self.give_turn(id, first_turn)?;
        Ok(future)
    }

    #[inline]
    fn add_task(&self, function: Option<FunctionId>) -> Result<TaskId, Raised> {
        let mut table = self.tasks.table.borrow_mut();
        if table.alive() == MAX_TASKS {
            drop(table);
            return Err(self.raise(ErrorKind::Memory, format!("there are {MAX_TASKS} tasks already")));
        }
        if table.vacant.is_empty() && table.others.try_reserve(1).is_err() {
            let bytes = 2 * size_of_val(&table.others[..]);
            drop(table);
            return Err(self.out_of_memory(bytes));
        }
        let id = table.vacant.pop().unwrap_or_else(|| {
            table.others.push(Task::default());
            table.others.len() as TaskId - 1
        });
        let (task, serial) = (table.task(id), self.tasks.next_serial());
        (task.serial, task.ticket, task.function, task.cancellation) =
            (serial, serial, function, Default::default());
        Ok(id)
    }

    /// An `exit` or a halt is left under way, for whoever gave it its turn.
    #[inline]
    fn end_task(&self, outcome: Outcome) {
        let id = self.tasks.turn.get().task;
        let future = ManuallyDrop::into_inner(self.tasks.with(id, |task| std::mem::take(&mut task.future)));
        let has_failed = self.settle_future(&future, outcome);
        let mut table = self.tasks.table.borrow_mut();
        let task = table.task(id);
        (task.serial, task.ticket) = (0, 0);
        let watches = std::mem::take(&mut task.watches);
        table.vacant.push(id);
        let was_last = table.alive() == 0;
        drop(table);
        for watch in &watches {
            watch.note(self, has_failed);
        }
        if was_last && let Some(ticket) = self.tasks.last_call.take() {
            self.wake(ticket);
        }
    }

    fn resume(&self, id: TaskId) -> Result<(), Raised> {
        let fiber =
            self.tasks.with(id, |task| task.fiber.take()).expect("a task that is ready has been suspended");
        self.discharge(footprint(&fiber));
        self.give_turn(id, || fiber.resume(self))
    }

    /// `run` gives the task's fiber, unless it has ended.
    #[inline]
    fn give_turn(&self, id: TaskId, run: impl FnOnce() -> Option<Fiber>) -> Result<(), Raised> {
        let outer = self.tasks.turn.get();
        let (finalising, suspended_errors) = (self.finalising.get(), self.suspended.borrow().len());
        self.tasks.turn.set(Turn {
            task: id,
            nesting: outer.nesting + 1,
            finalising,
            suspended_errors,
            is_pinned: false,
        });
        let (depth, cleaning) = (self.data_depth.take(), self.take_cleaning());
        let suspended = run();
        self.data_depth.set(depth);
        self.restore_cleaning(cleaning);
        self.tasks.turn.set(outer);
        if let Some(fiber) = suspended {
            self.charge(footprint(&fiber));
            self.tasks.with(id, |task| task.fiber = Some(fiber));
        }
        if self.pending.borrow().is_some() { Err(Raised) } else { Ok(()) }
    }
}

fn footprint(fiber: &Fiber) -> usize {
    size_of::<Task>() + fiber.saved_bytes()
}
