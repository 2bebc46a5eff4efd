//! A session's `tokio` runtime, which is made when the program first uses the network, and starts no thread but to look up a name.
//!
//! `tokio` is entered only to *park*: to ask the system which sockets are ready. The connections are polled outside it, and so are the
//! futures that tasks wait for. So no task is ever started or left inside the runtime, and waking a connection costs no system call.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use nyash_kernel::{ErrorKind, Raised, Reactor, Session};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::LocalSet;
use tokio::time::{Instant, Sleep};

use super::connection::Arrival;
use super::request;
use crate::call::Call;

/// How often the connections are polled in a row, some sixty at a time, before tasks get their turn.
const MOST_PASSES: usize = 16;
/// Replies are written together, which is cheaper, unless their handlers have taken this long.
const LONGEST_DELAY: Duration = Duration::from_millis(1);

pub struct Network {
    connections: RefCell<LocalSet>,
    pub inbox: Rc<Inbox>,
    signal: Arc<Signal>,
    waker: Waker,
    alarm: RefCell<Pin<Box<Sleep>>>,
    handle: Handle,
    runtime: Background,
}

/// What the session's servers share.
#[derive(Default)]
pub struct Inbox {
    /// Requests that have no task yet.
    pub arrivals: RefCell<VecDeque<Arrival>>,
    /// How many servers may still get one.
    pub servers: Cell<usize>,
    /// The bytes of the bodies that no task has yet, and which the heap therefore does not count.
    pub arriving: Cell<usize>,
}

/// Its end does not wait for a name that is being looked up.
struct Background(Option<Runtime>);

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// Says that a connection or a task has become ready.
#[derive(Default)]
struct Signal {
    is_raised: AtomicBool,
    /// While the session is parked.
    sleeper: Mutex<Option<Waker>>,
}

impl Signal {
    fn swap_sleeper(&self, sleeper: Option<Waker>) -> Option<Waker> {
        std::mem::replace(&mut self.sleeper.lock().unwrap_or_else(PoisonError::into_inner), sleeper)
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_raised.swap(true, Ordering::SeqCst)
            && let Some(sleeper) = self.swap_sleeper(None)
        {
            sleeper.wake();
        }
    }
}

impl Drop for Network {
    /// A request holds its server's inbox.
    fn drop(&mut self) {
        drop(self.inbox.arrivals.take());
    }
}

impl Network {
    /// The one gate to a socket, which a sandbox keeps shut.
    pub fn of(c: &Call) -> Result<Rc<Self>, Raised> {
        let session = c.session;
        if session.limits().sandbox {
            return Err(
                session.raise(ErrorKind::Io, format!("`{}` is refused: the sandbox has no network", c.name))
            );
        }
        let kept = session.local(OnceCell::<Rc<Self>>::new);
        if let Some(network) = kept.get() {
            return Ok(network.clone());
        }
        let runtime = Builder::new_current_thread().enable_io().enable_time().build();
        let runtime = runtime.map_err(|error| unusable(session, &error.to_string()))?;
        let network = Rc::new(Self::new(runtime));
        network.park(session, Duration::ZERO)?;
        session.set_reactor(network.clone());
        Ok(kept.get_or_init(|| network).clone())
    }

    fn new(runtime: Runtime) -> Self {
        let (handle, signal) = (runtime.handle().clone(), Arc::new(Signal::default()));
        let waker = Waker::from(signal.clone());
        // The connections learn of their waker when they are first polled.
        waker.wake_by_ref();
        let _inside = runtime.enter();
        Self {
            connections: RefCell::default(),
            inbox: Rc::default(),
            signal,
            waker,
            alarm: RefCell::new(Box::pin(tokio::time::sleep(Duration::ZERO))),
            handle,
            runtime: Background(Some(runtime)),
        }
    }

    pub fn spawn(&self, connection: impl Future<Output = ()> + 'static) {
        self.connections.borrow().spawn_local(connection);
    }

    /// [`Session::block_on`], for a future that uses sockets.
    pub fn wait<T>(
        &self,
        session: &Session,
        until: Option<Duration>,
        future: impl Future<Output = T>,
    ) -> Result<Option<T>, Raised> {
        session.send_held()?;
        session.poll()?;
        // A waiting task's stack is copied, so it is kept small.
        let mut future = Box::pin(future);
        let inside = poll_fn(move |context| {
            let _inside = self.handle.enter();
            future.as_mut().poll(context)
        });
        session.block_on(until, inside)
    }

    /// Lets the connections do what they can without hearing from the system.
    pub fn run_connections(&self) {
        for _ in 0..MOST_PASSES {
            if !self.signal.is_raised.swap(false, Ordering::SeqCst) {
                break;
            }
            let _inside = self.handle.enter();
            _ = Pin::new(&mut *self.connections.borrow_mut()).poll(&mut Context::from_waker(&self.waker));
        }
    }

    /// Lets the connections read what has arrived by now.
    pub fn catch_up(&self, session: &Session) -> Result<(), Raised> {
        self.park(session, Duration::ZERO).map(|()| self.run_connections())
    }

    /// Until the signal is raised, and for no longer than `most`.
    fn park(&self, session: &Session, most: Duration) -> Result<(), Raised> {
        let runtime = self.runtime.0.as_ref().expect("it goes only with the network");
        let park = || match most.is_zero() || self.signal.is_raised.load(Ordering::SeqCst) {
            true => runtime.block_on(tokio::task::yield_now()),
            false => runtime.block_on(self.signal_or_alarm(most)),
        };
        // Only by its panic does `tokio` tell that the thread is already driving a runtime.
        catch_unwind(AssertUnwindSafe(park))
            .map_err(|_| unusable(session, "the host runs this session inside an asynchronous task"))
    }

    fn signal_or_alarm(&self, most: Duration) -> impl Future<Output = ()> {
        // An alarm that rings early does no harm, so a busy server seldom sets it.
        let (mut alarm, end) = (self.alarm.borrow_mut(), Instant::now() + most);
        if alarm.is_elapsed() || alarm.deadline() > end {
            alarm.as_mut().reset(end);
        }
        poll_fn(move |context| {
            self.signal.swap_sleeper(Some(context.waker().clone()));
            if self.signal.is_raised.load(Ordering::SeqCst) || alarm.as_mut().poll(context).is_ready() {
                self.signal.swap_sleeper(None);
                return Poll::Ready(());
            }
            Poll::Pending
        })
    }

    fn start_handlers(&self, session: &Session) -> Result<(), Raised> {
        let (count, mut written) = (self.inbox.arrivals.borrow().len(), Instant::now());
        for _ in 0..count {
            let Some(arrival) = self.inbox.arrivals.borrow_mut().pop_front() else { break };
            request::start(session, arrival)?;
            let now = Instant::now();
            if now - written > LONGEST_DELAY {
                written = now;
                self.run_connections();
            }
        }
        self.run_connections();
        Ok(())
    }
}

impl Reactor for Network {
    fn turn(&self, session: &Session, most: Duration, may_start: bool) -> Result<(), Raised> {
        let has_work = || may_start && !self.inbox.arrivals.borrow().is_empty();
        self.park(session, if has_work() { Duration::ZERO } else { most })?;
        self.run_connections();
        if has_work() { self.start_handlers(session) } else { Ok(()) }
    }

    fn waker(&self) -> Waker {
        self.waker.clone()
    }

    fn is_listening(&self) -> bool {
        self.inbox.servers.get() > 0
    }
}

fn unusable(session: &Session, reason: &str) -> Raised {
    session.raise(ErrorKind::Io, format!("cannot use the network: {reason}"))
}

/// What `work` gives, or `None` if `end` comes first.
pub async fn unless<T>(end: impl Future, work: impl Future<Output = T>) -> Option<T> {
    let (mut end, mut work) = (pin!(end), pin!(work));
    poll_fn(|context| match end.as_mut().poll(context) {
        Poll::Ready(_) => Poll::Ready(None),
        Poll::Pending => work.as_mut().poll(context).map(Some),
    })
    .await
}
