//! `HttpBox.serve` and the box that it gives.

use std::any::TypeId;
use std::rc::Rc;

use nyash_kernel::{
    BoxLifecycle, Contents, NyashBox, Outcome, ProvidedClass, Raised, Session, Storage, Tag, Tracer, Value,
};

use super::connection::{SMALL_BODY, Service, Settings, Stage};
use super::reactor::Network;
use super::{USUAL_TIMEOUT, socket, time_option};
use crate::call::{Call, OWN_RECEIVER, method, to_index};
use crate::class::LazyClass;
use crate::gives;
use crate::options::Options;

const MAX_BODY: usize = 16 << 20;
const MAX_BUFFERED: usize = 256 << 20;
const MAX_CONNECTIONS: usize = 10_000;

struct Server {
    network: Rc<Network>,
    service: Rc<Service>,
    port: u16,
}

impl NyashBox for Server {
    const CONTENTS: Contents<Self> = crate::promise::contents(Self::trace, Self::drain);
}

impl Server {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.visit(&self.service.handler.borrow());
    }

    fn drain(&self, release: &mut dyn FnMut(Value)) {
        release(self.service.handler.take());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.service.close(Stage::Closed);
        drop(self.service.handler.take());
    }
}

struct ClosesAtOnce;

impl BoxLifecycle for ClosesAtOnce {
    fn only_frees(&self) -> bool {
        true
    }

    fn on_fini(&self, _: &Session, this: &Value) -> Result<(), Raised> {
        let Server { network, service, .. } = this.state().expect(OWN_RECEIVER);
        // A reply that is ready still goes out.
        network.run_connections();
        service.close(Stage::Closed);
        network.run_connections();
        Ok(())
    }
}

pub fn class() -> LazyClass {
    LazyClass::new("HttpServerBox", Storage::State(TypeId::of::<Server>()), methods)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .with_lifecycle(ClosesAtOnce)
        .method(method("port", 0, gives::INTEGER, |c| Ok(i64::from(c.state::<Server>().port))))
        .method(method("wait", 0, gives::NULL.waiting(), |c| {
            c.session.block_on_tasks("for a server", c.state::<Server>().service.clone().until_closed())
        }))
        .method(method("close", 0, gives::NULL, close))
}

pub fn serve(c: &Call) -> Outcome {
    let (network, address, handler) = (Network::of(c)?, socket::address(c)?, &c.args[1]);
    if handler.tag() != Tag::Function {
        return Err(c.wrong_type(1, "a function"));
    }
    let options = Options::new(c, 2, &["maxBody", "maxBuffered", "maxConnections", "idleTimeout"])?;
    let count = |name, least, usual| {
        let Some(given) = options.value(name)? else { return Ok(usual) };
        match given.as_integer().ok_or_else(|| options.wrong_type(name, "an integer", &given))? {
            count if count >= least => Ok(to_index(count)),
            count => Err(c.unusable(format_args!("needs {least} or more as `{name}`, not {count}"))),
        }
    };
    let max_body = count("maxBody", 0, MAX_BODY)?;
    let max_buffered = count("maxBuffered", 0, MAX_BUFFERED.max(max_body))?;
    let settings = Settings {
        // A body that could never fit is too large, and not worth sending again.
        max_body: max_body.min(max_buffered.max(SMALL_BODY)),
        max_buffered,
        max_connections: count("maxConnections", 1, MAX_CONNECTIONS)?,
        idle_timeout: time_option(c, &options, "idleTimeout")?.unwrap_or(USUAL_TIMEOUT),
        max_arriving: c.session.limits().max_memory / 4,
    };
    let (listener, port) = socket::listen(c, &network, address)?;
    let service = Service::new(settings, network.inbox.clone(), handler.clone(), listener);
    network.spawn(service.clone().accept_all());
    c.session.native(Server { network, service, port })
}

/// It does not wait, since a handler may call it. A task does, which keeps the run going until the last reply is written.
fn close(c: &Call) -> Result<(), Raised> {
    let Server { network, service, .. } = c.state();
    if service.stage() == Stage::Open {
        // A request that has been sent is under way, though it has not been read.
        network.catch_up(c.session)?;
        service.close(Stage::Closing);
        network.run_connections();
        let closed = service.clone().until_closed();
        c.session.start_native_task(|session| session.block_on(None, closed).map(|_| Value::NULL))?;
    }
    Ok(())
}
