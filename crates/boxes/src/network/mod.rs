//! HttpBox and TcpBox, on `hyper`, `rustls` and `tokio`, all of which run on the session's own thread.
//!
//! | Module | Its job |
//! |---|---|
//! | `reactor` | Watches the session's sockets in place of sleeping, and runs the connections |
//! | `socket`, `received` | Opening a socket; bytes that have arrived, as lines |
//! | `message` | Headers and bodies, to and from values |
//! | `client`, `url`, `pool`, `response` | A request with its redirects; where it goes; the connections for it; what comes back |
//! | `server`, `connection`, `request`, `reply` | The box; one client's connection; what a handler gets; what it gives |
//! | `tcp` | TcpBox |
//!
//! **Invariant.** A connection's future holds no value and runs no Nyash code. It hands plain data to a task, and the reverse.

mod client;
mod connection;
mod message;
mod pool;
mod reactor;
mod received;
mod reply;
mod request;
mod response;
mod server;
mod socket;
pub mod tcp;
mod url;

use std::error::Error;
use std::time::Duration;

use hyper::Method;
use nyash_kernel::{ErrorKind, Of, ProvidedClass, Provider, Raised, Session, Storage};

use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::gives;
use crate::options::Options;

const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
/// Any longer time is taken for this one, which every clock can add.
const FOR_EVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

pub fn provider() -> Provider {
    Provider::new("kernel:http@1.0")
        .starting_tasks()
        .class(LazyClass::new("HttpBox", Storage::Stateless, methods))
        .class(response::class())
        .class(server::class())
        .class(request::class())
        .class(reply::class())
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    let sends = gives::fresh(response::CLASS).displaying().waiting();
    let replies = gives::holding(reply::CLASS, &Of::Arg(1)).displaying();
    class
        .static_method(method("get", 1..=2, sends, |c| client::send(c, Method::GET, 0)))
        .static_method(method("post", 1..=2, sends, |c| client::send(c, Method::POST, 0)))
        .static_method(method("request", 2..=3, sends, |c| client::send(c, client::method_of(c)?, 1)))
        // It keeps the handler, and calls that and what it gives at any later wait.
        .static_method(method("serve", 2..=3, None, server::serve))
        .static_method(method("response", 2..=3, replies, reply::new))
}

/// An option that is a time.
fn time_option(c: &Call, options: &Options, name: &str) -> Result<Option<Duration>, Raised> {
    let Some(given) = options.value(name)? else { return Ok(None) };
    match given.as_number().ok_or_else(|| options.wrong_type(name, "a number", &given))? {
        time if time > 0.0 => Ok(Some(Duration::from_secs_f64((time / 1000.0).min(FOR_EVER.as_secs_f64())))),
        time => Err(c.unusable(format_args!("needs a time above 0 as `{name}`, not {time}"))),
    }
}

fn after(session: &Session, time: Duration) -> Duration {
    session.host().monotonic_time().saturating_add(time)
}

#[cold]
fn timed_out(session: &Session, action: &str, place: &str, time: Duration) -> Raised {
    let milliseconds = time.as_micros() as f64 / 1000.0;
    session
        .raise(ErrorKind::Timeout, format!("cannot {action} `{place}`: no answer within {milliseconds} ms"))
}

/// An error with all that led to it.
fn causes(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
