//! TimerBox.

use std::any::TypeId;
use std::cell::Cell;
use std::time::Duration;

use nyash_kernel::{NyashBox, ProvidedClass, Provider, Storage};

use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::gives;

struct Timer {
    started: Cell<Duration>,
}

impl NyashBox for Timer {}

pub fn provider() -> Provider {
    let class = LazyClass::new("TimerBox", Storage::State(TypeId::of::<Timer>()), methods);
    Provider::new("kernel:timer@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .constructor(method("TimerBox", 0, gives::fresh("TimerBox"), |c| {
            c.session.native(Timer { started: now(c).into() })
        }))
        .method(method("elapsed", 0, gives::FLOAT, |c| {
            Ok(now(c).saturating_sub(c.state::<Timer>().started.get()).as_secs_f64() * 1000.0)
        }))
        .method(method("reset", 0, gives::NULL, |c| {
            c.state::<Timer>().started.set(now(c));
            Ok(())
        }))
}

fn now(c: &Call) -> Duration {
    c.session.host().monotonic_time()
}
