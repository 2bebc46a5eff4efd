//! FutureBox and TaskGroupBox, by which a program starts tasks, waits for them and cancels them.

use std::any::TypeId;
use std::cell::RefCell;
use std::rc::Rc;

use nyash_kernel::{
    BoxLifecycle, ClassId, Contents, ErrorKind, Joins, NyashBox, Of, Outcome, ProvidedClass, Provider,
    Raised, Session, Signature, Storage, Tracer, Value,
};
use nyash_model::hir::{SETTLE, START};

use crate::call::{Call, OWN_RECEIVER, method};
use crate::class::LazyClass;
use crate::gives::{self, ITEMS};

const STARTS: Signature = gives::holding("FutureBox", &Of::CallbackResult).calling(0, &[]);
/// What the futures in an array hold.
const CONTENTS: Of = Of::Items(&Of::Items(&Of::Arg(0)));

/// To the optimiser, its items are what its tasks give.
#[derive(Default)]
struct Group {
    latest: RefCell<Rc<Batch>>,
    /// In WebAssembly, where a task goes on by calling the method anew: what each waits for, by its number.
    awaited: RefCell<Vec<(u64, Rc<Batch>)>>,
}

/// The tasks since the group was last joined.
#[derive(Default)]
struct Batch {
    futures: RefCell<Vec<Value>>,
    joins: Joins,
}

impl NyashBox for Group {
    const CONTENTS: Contents<Self> = crate::promise::contents(Self::trace, Self::drain);
}

impl Group {
    fn batch(&self) -> Rc<Batch> {
        self.latest.borrow().clone()
    }

    fn trace(&self, tracer: &mut Tracer) {
        self.batch().futures.borrow().iter().for_each(|future| tracer.visit(future));
    }

    fn drain(&self, release: &mut dyn FnMut(Value)) {
        let batches = self.awaited.take().into_iter().map(|(_, batch)| batch).chain([self.latest.take()]);
        batches.filter_map(Rc::into_inner).flat_map(|batch| batch.futures.take()).for_each(release);
    }

    fn cancel(&self, session: &Session) {
        self.batch().futures.borrow().iter().rev().for_each(|future| session.cancel_task(future));
    }
}

struct CancelsItsTasks;

impl BoxLifecycle for CancelsItsTasks {
    fn only_frees(&self) -> bool {
        true
    }

    fn on_fini(&self, session: &Session, this: &Value) -> Result<(), Raised> {
        this.state::<Group>().expect(OWN_RECEIVER).cancel(session);
        Ok(())
    }
}

pub fn provider() -> Provider {
    Provider::new("kernel:future@1.0")
        .starting_tasks()
        .class(LazyClass::new("FutureBox", Storage::Builtin, future))
        .class(LazyClass::new("TaskGroupBox", Storage::State(TypeId::of::<Group>()), group))
        .function(method(START, 1, STARTS, start))
        .function(method(SETTLE, 0, gives::NULL.waiting(), |c| c.session.settle_tasks()))
}

fn future(class: ProvidedClass) -> ProvidedClass {
    class
        .static_method(method("start", 1, STARTS, start))
        .static_method(method("all", 1, Signature::gives(Of::List(&CONTENTS)).waiting(), |c| {
            c.session.await_all(&futures(c)?)
        }))
        .static_method(method("race", 1, Signature::gives(CONTENTS).waiting(), |c| match &futures(c)?[..] {
            [] => Err(c.unusable("needs at least one future")),
            futures => c.session.await_first(futures),
        }))
        .method(method("get", 0, None, |c| c.session.await_future(c.this)))
        .method(method("timeout", 1, Signature::gives(ITEMS).waiting(), timeout))
        .method(method("isReady", 0, gives::BOOL, |c| Ok(c.this.is_ready())))
        .method(method("cancel", 0, gives::NULL, |c| {
            c.session.cancel_task(c.this);
            Ok(())
        }))
}

fn group(class: ProvidedClass) -> ProvidedClass {
    class
        .with_lifecycle(CancelsItsTasks)
        .constructor(method("TaskGroupBox", 0, gives::fresh("TaskGroupBox"), |c| {
            c.session.native(Group::default())
        }))
        .method(method("spawn", 1, STARTS.storing(Of::CallbackResult), spawn))
        .method(method("joinAll", 0, gives::LIST_OF_ITEMS.changing().waiting(), join_all))
        .method(method("cancelAll", 0, gives::NULL.changing(), |c| {
            c.state::<Group>().cancel(c.session);
            Ok(())
        }))
}

fn start(c: &Call) -> Outcome {
    c.args[0].as_function().ok_or_else(|| c.wrong_type(0, "a function"))?;
    c.session.start_task(&c.args[0])
}

/// A copy, since the array may change during the wait.
fn futures(c: &Call) -> Result<Vec<Value>, Raised> {
    let checked = c.list(0)?.iter().map(|item| match item.class() {
        ClassId::FUTURE => Ok(item),
        _ => {
            let message = format!(
                "`{}` takes an array of futures, but this one holds {}",
                c.name,
                c.session.type_name(&item)
            );
            Err(c.session.raise(ErrorKind::Type, message))
        }
    });
    checked.collect()
}

fn timeout(c: &Call) -> Outcome {
    let until = c.session.host().monotonic_time().saturating_add(c.duration(0)?);
    c.session.await_until(c.this, Some(until))?.ok_or_else(|| {
        c.session.cancel_task(c.this);
        c.session.raise(
            ErrorKind::Timeout,
            format!("the task did not end within {} ms", c.args[0].as_number().unwrap_or_default()),
        )
    })
}

fn spawn(c: &Call) -> Outcome {
    let group = c.state::<Group>();
    // It goes before those that it spawns in its first turn.
    let earlier = group.batch().futures.borrow().len();
    let (future, batch) = (start(c)?, group.batch());
    let position = earlier.min(batch.futures.borrow().len());
    batch.futures.borrow_mut().insert(position, future.clone());
    c.session.add_to_joins(&future, &batch.joins);
    c.session.set_footprint(c.this, batch.futures.borrow().capacity() * size_of::<Value>())?;
    Ok(future)
}

/// Tasks that are spawned meanwhile are waited for too. Once all have given their values, or one its error, the group is empty.
fn join_all(c: &Call) -> Outcome {
    let (group, task) = (c.state::<Group>(), c.session.task_number());
    let earlier = group.awaited.borrow_mut().extract_if(.., |(waiter, _)| *waiter == task).next();
    let batch = earlier.map_or_else(|| group.batch(), |(_, batch)| batch);
    let waited = c.session.wait_to_join(&batch.futures, &batch.joins);
    if c.session.will_replay() {
        group.awaited.borrow_mut().push((task, batch.clone()));
    }
    waited?;
    // Another task that has joined them too may have emptied it.
    if Rc::ptr_eq(&batch, &group.batch()) {
        group.latest.take();
    }
    c.session.await_all(&batch.futures.borrow())
}
