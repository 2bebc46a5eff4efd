//! The stream under each iterator that the library gives. Its items come from a closure, which is dropped as soon as it has
//! ended or raised, or its iterator is finalised or released. So whatever the closure owns closes then.

use std::any::TypeId;
use std::cell::Cell;

use nyash_kernel::protocol::method::{ADVANCE, TAKE};
use nyash_kernel::{
    BoxLifecycle, ErrorKind, Iteration, NyashBox, Of, Outcome, ProvidedClass, Provider, Raised, Session,
    Signature, Storage, Value,
};

use crate::call::{Call, OWN_RECEIVER, method};
use crate::class::LazyClass;
use crate::gives;

const CLASS: &str = "#Items";

type Next = Box<dyn FnMut(&Call) -> Result<Option<Value>, Raised>>;

struct Items {
    /// That of the method which made it.
    name: &'static str,
    source: Cell<Option<Next>>,
    next: Cell<Value>,
    /// Why there is no source, unless it has ended.
    excuse: Cell<Option<&'static str>>,
}

impl NyashBox for Items {}

/// The signature of a method that gives [`new`]'s iterator over such items, which are plain or fresh.
pub const fn over(items: &'static Of) -> Signature {
    Signature::gives(Of::Iterator { stream: CLASS, items })
}

/// `source` gives the next item, and runs no Nyash code, though it may wait. Its `Call` has the name of `c` and no arguments, and its receiver is the
/// box whose footprint counts what `source` holds.
pub fn new(c: &Call, source: impl FnMut(&Call) -> Result<Option<Value>, Raised> + 'static) -> Outcome {
    let items = Items {
        name: c.name,
        source: Cell::new(Some(Box::new(source))),
        next: Cell::default(),
        excuse: Cell::default(),
    };
    Ok(c.session.iterator(c.session.native(items)?))
}

pub fn provider() -> Provider {
    let class = LazyClass::new(CLASS, Storage::State(TypeId::of::<Items>()), methods);
    Provider::new("kernel:iterator@1.0").class(class.with_iteration(Iteration::Stream))
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .with_lifecycle(DropsSource)
        .method(method(ADVANCE, 0, gives::BOOL.waiting(), advance))
        .method(method(TAKE, 0, Signature::gives(gives::ITEMS), |c| Ok(c.state::<Items>().next.take())))
}

fn advance(c: &Call) -> Result<bool, Raised> {
    let items = c.state::<Items>();
    let Some(mut source) = items.source.take() else {
        return items.excuse.get().map_or(Ok(false), |excuse| Err(c.session.raise(ErrorKind::Value, excuse)));
    };
    items.excuse.set(Some("this iterator is running, in another task"));
    let item = source(&Call { name: items.name, ..*c });
    // The next read must not take a part for the whole.
    items.excuse.set(
        item.is_err().then_some("this iterator cannot go on, since a read of it has failed or was cancelled"),
    );
    let Some(item) = item? else { return Ok(false) };
    items.source.set(Some(source));
    items.next.set(item);
    Ok(true)
}

struct DropsSource;

impl BoxLifecycle for DropsSource {
    fn only_frees(&self) -> bool {
        true
    }

    fn on_fini(&self, _: &Session, this: &Value) -> Result<(), Raised> {
        drop(this.state::<Items>().expect(OWN_RECEIVER).source.take());
        Ok(())
    }
}
