//! The thread that compiles for sessions that must not wait. It starts with the first job, and ends when it has long had none.
//!
//! A system tends to leave a new thread on its parent's core for many milliseconds, but wakes a sleeping one on an idle core. So the
//! thread is given its first job only once it sleeps, and stays between jobs.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem, process};

use crate::lock;
use crate::world::{Job, World};

const LONGEST_IDLE: Duration = Duration::from_secs(1);

type Order = (Arc<World>, Arc<Job>);

#[derive(Default)]
pub(crate) struct Background(Mutex<Option<Worker>>);

struct Worker {
    desk: Arc<Desk>,
    thread: JoinHandle<()>,
    /// A child that the host forks has no such thread, and starts its own.
    process: u32,
}

struct Desk {
    /// None once the thread takes no more.
    jobs: Mutex<Option<VecDeque<Order>>>,
    has_changed: Condvar,
    has_started: Barrier,
    is_at_work: AtomicBool,
}

impl Background {
    pub fn add(&self, world: &Arc<World>, job: &Arc<Job>) {
        let mut worker = lock(&self.0);
        if worker.as_ref().is_some_and(Worker::was_lost_at_work) {
            return job.refuse("the process was forked in the middle of compiling".into());
        }
        while !worker.as_ref().is_some_and(|worker| worker.takes(world, job)) {
            worker.take().into_iter().for_each(Worker::end);
            match Worker::start() {
                Ok(started) => *worker = Some(started),
                Err(error) => return job.refuse(format!("cannot start a thread: {error}")),
            }
        }
    }

    /// Drops the jobs that wait, and waits for the one in hand.
    pub fn end(&self) {
        lock(&self.0).take().into_iter().for_each(Worker::end);
    }
}

impl Worker {
    fn start() -> io::Result<Self> {
        let jobs = Mutex::new(Some(VecDeque::new()));
        let desk = Arc::new(Desk {
            jobs,
            has_changed: Condvar::new(),
            has_started: Barrier::new(2),
            is_at_work: false.into(),
        });
        let own = desk.clone();
        let thread = thread::Builder::new().name("nyash-jit".into()).spawn(move || own.work())?;
        desk.has_started.wait();
        Ok(Self { desk, thread, process: process::id() })
    }

    /// What it had locked then stays locked.
    fn was_lost_at_work(&self) -> bool {
        self.process != process::id() && self.desk.is_at_work.load(Ordering::SeqCst)
    }

    fn takes(&self, world: &Arc<World>, job: &Arc<Job>) -> bool {
        if self.process != process::id() {
            return false;
        }
        let added = lock(&self.desk.jobs).as_mut().map(|jobs| jobs.push_back((world.clone(), job.clone())));
        self.desk.has_changed.notify_one();
        added.is_some()
    }

    fn end(self) {
        if self.process != process::id() {
            return mem::forget(self);
        }
        lock(&self.desk.jobs).take();
        self.desk.has_changed.notify_one();
        _ = self.thread.join();
    }
}

impl Desk {
    fn work(&self) {
        let served = nyash_kernel::on_large_stack(|| self.serve(&|world, job| world.work_in_background(job)));
        if let Err(error) = served {
            self.serve(&|_, job| job.refuse(format!("cannot reserve a stack: {error}")));
        }
    }

    fn serve(&self, work: &dyn Fn(&World, &Job)) {
        self.has_started.wait();
        while let Some((world, job)) = self.next() {
            self.is_at_work.store(true, Ordering::SeqCst);
            if Arc::strong_count(&world) == 1 {
                job.abandon()
            } else {
                work(&world, &job)
            }
            self.is_at_work.store(false, Ordering::SeqCst);
        }
    }

    fn next(&self) -> Option<Order> {
        let is_idle = |jobs: &mut Option<VecDeque<_>>| jobs.as_ref().is_some_and(VecDeque::is_empty);
        let waited = self.has_changed.wait_timeout_while(lock(&self.jobs), LONGEST_IDLE, is_idle);
        let (mut jobs, _) = waited.unwrap_or_else(PoisonError::into_inner);
        jobs.take_if(|jobs| jobs.is_empty());
        jobs.as_mut()?.pop_front()
    }
}
