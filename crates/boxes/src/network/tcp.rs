//! TcpBox, with its listeners and connections. Tasks that read from one connection take turns, and so do those that write to it.

use std::any::TypeId;
use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use nyash_kernel::{
    BoxLifecycle, ErrorKind, NyashBox, Outcome, ProvidedClass, Provider, Raised, Session, Storage, Value,
};
use tokio::io::Interest;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, MutexGuard, Notify};

use super::message::Content;
use super::reactor::{Network, unless};
use super::received::Received;
use super::{USUAL_TIMEOUT, after, socket, time_option, timed_out};
use crate::buffer::{self, new_buffer};
use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::gives;
use crate::options::Options;
use crate::system::failed;

const LISTENER: &str = "TcpListenerBox";
const CONNECTION: &str = "TcpConnectionBox";
/// The most that one read asks for.
const PIECE: usize = 32 << 10;

/// A socket that one task may close while others wait for it.
struct Endpoint<T> {
    network: Rc<Network>,
    address: String,
    timeout: Option<Duration>,
    socket: RefCell<Option<Rc<T>>>,
    closed: Rc<Notify>,
}

impl<T> Endpoint<T> {
    fn new(network: Rc<Network>, address: String, timeout: Option<Duration>, socket: T) -> Self {
        Self { network, address, timeout, socket: Some(Rc::new(socket)).into(), closed: Rc::default() }
    }

    fn close(&self) {
        self.socket.take();
        self.closed.notify_waiters();
    }

    fn wait<R>(
        &self,
        session: &Session,
        action: &str,
        work: impl AsyncFnOnce(&T) -> io::Result<R>,
    ) -> Result<R, Raised> {
        self.wait_or(session, action, work, |_| None)
    }

    /// At the timeout, `last_try` may still give the result.
    fn wait_or<R>(
        &self,
        session: &Session,
        action: &str,
        work: impl AsyncFnOnce(&T) -> io::Result<R>,
        last_try: impl FnOnce(&T) -> Option<R>,
    ) -> Result<R, Raised> {
        let is_closed = || failed(session, action, &self.address, "it is closed");
        let socket = self.socket.borrow().clone().ok_or_else(is_closed)?;
        let (closed, until) = (self.closed.clone(), self.timeout.map(|timeout| after(session, timeout)));
        match self.network.wait(
            session,
            until,
            async move { unless(closed.notified(), work(&socket)).await },
        )? {
            None => (self.socket.borrow().as_deref().and_then(last_try))
                .ok_or_else(|| timed_out(session, action, &self.address, self.timeout.unwrap_or_default())),
            Some(None) => Err(is_closed()),
            Some(Some(outcome)) => outcome.map_err(|error| failed(session, action, &self.address, error)),
        }
    }
}

struct Listener {
    endpoint: Endpoint<TcpListener>,
    port: u16,
}

impl NyashBox for Listener {}

struct Connection {
    endpoint: Endpoint<TcpStream>,
    received: Mutex<Received>,
    writing: Mutex<()>,
}

impl NyashBox for Connection {}

struct ClosesItself;

impl BoxLifecycle for ClosesItself {
    fn only_frees(&self) -> bool {
        true
    }

    fn on_fini(&self, _: &Session, this: &Value) -> Result<(), Raised> {
        close(this)
    }
}

pub fn provider() -> Provider {
    Provider::new("kernel:tcp@1.0")
        .class(LazyClass::new("TcpBox", Storage::Stateless, methods))
        .class(LazyClass::new(LISTENER, Storage::State(TypeId::of::<Listener>()), listener_methods))
        .class(LazyClass::new(CONNECTION, Storage::State(TypeId::of::<Connection>()), connection_methods))
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .static_method(method("connect", 1..=2, gives::fresh(CONNECTION).waiting(), connect))
        .static_method(method("listen", 1, gives::fresh(LISTENER).waiting(), listen))
}

fn listener_methods(class: ProvidedClass) -> ProvidedClass {
    class
        .with_lifecycle(ClosesItself)
        .method(method("accept", 0, gives::fresh(CONNECTION).waiting(), accept))
        .method(method("port", 0, gives::INTEGER, |c| Ok(i64::from(c.state::<Listener>().port))))
        .method(method("close", 0, gives::NULL, |c| close(c.this)))
}

fn connection_methods(class: ProvidedClass) -> ProvidedClass {
    class
        .with_lifecycle(ClosesItself)
        .method(method("readLine", 0, gives::TEXT_OR_NULL.waiting(), read_line))
        .method(method("readBytes", 1, buffer::FRESH.waiting(), read_bytes))
        .method(method("write", 1, gives::NULL.displaying().waiting(), write))
        .method(method("close", 0, gives::NULL, |c| close(c.this)))
}

fn close(this: &Value) -> Result<(), Raised> {
    this.state::<Listener>().inspect(|listener| listener.endpoint.close());
    this.state::<Connection>().inspect(|connection| connection.endpoint.close());
    Ok(())
}

fn connection(session: &Session, endpoint: Endpoint<TcpStream>) -> Outcome {
    session.native(Connection { endpoint, received: Mutex::default(), writing: Mutex::default() })
}

fn connect(c: &Call) -> Outcome {
    let (session, network, address) = (c.session, Network::of(c)?, socket::address(c)?);
    let timeout = time_option(c, &Options::new(c, 1, &["timeout"])?, "timeout")?;
    let patience = timeout.unwrap_or(USUAL_TIMEOUT);
    let stream = network.wait(session, Some(after(session, patience)), socket::connect(address))?;
    let stream = stream.ok_or_else(|| timed_out(session, "connect to", address, patience))?;
    let stream = stream.map_err(|error| failed(session, "connect to", address, error))?;
    connection(session, Endpoint::new(network, address.to_owned(), timeout, stream))
}

fn listen(c: &Call) -> Outcome {
    let (network, address) = (Network::of(c)?, socket::address(c)?);
    let (listener, port) = socket::listen(c, &network, address)?;
    c.session.native(Listener { endpoint: Endpoint::new(network, address.to_owned(), None, listener), port })
}

fn accept(c: &Call) -> Outcome {
    let endpoint = &c.state::<Listener>().endpoint;
    let (stream, peer) = endpoint.wait(c.session, "accept on", async |listener| listener.accept().await)?;
    connection(
        c.session,
        Endpoint::new(endpoint.network.clone(), peer.to_string(), None, socket::undelayed(stream)),
    )
}

/// Unlike a borrow, this may be held across a wait.
fn turn_at<'a, T>(session: &Session, shared: &'a Mutex<T>) -> Result<MutexGuard<'a, T>, Raised> {
    match shared.try_lock() {
        Ok(turn) => Ok(turn),
        Err(_) => session.block_on_tasks("for a connection that another task is using", shared.lock()),
    }
}

/// Reads until there is enough, or no more comes.
fn gather<'a>(
    c: &Call<'a>,
    is_enough: impl Fn(&mut Received) -> bool,
) -> Result<MutexGuard<'a, Received>, Raised> {
    let (session, Connection { endpoint, received, .. }) = (c.session, c.state());
    let mut received = turn_at(session, received)?;
    if endpoint.socket.borrow().is_none() {
        return Err(failed(session, "read from", &endpoint.address, "it is closed"));
    }
    while !is_enough(&mut received) && !received.has_ended {
        let piece = endpoint.wait(session, "read from", async |stream| {
            loop {
                stream.ready(Interest::READABLE).await?;
                let mut piece = Vec::with_capacity(PIECE);
                match stream.try_read_buf(&mut piece) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    outcome => return outcome.map(|_| piece),
                }
            }
        })?;
        received.has_ended = piece.is_empty();
        received.add(session, &piece)?;
        session.set_footprint(c.this, received.footprint())?;
    }
    Ok(received)
}

fn read_line(c: &Call) -> Outcome {
    let not_text = || {
        let address = &c.state::<Connection>().endpoint.address;
        Err(c
            .session
            .raise(ErrorKind::Value, format!("cannot read from `{address}`: the line is not valid UTF-8")))
    };
    let mut received = gather(c, Received::has_line)?;
    received
        .take_line()
        .map_or(Ok(Value::NULL), |line| c.session.text_of_utf_8(line).unwrap_or_else(not_text))
}

fn read_bytes(c: &Call) -> Outcome {
    let count = c.count(0)?;
    new_buffer(c.session, gather(c, |received| received.unread().len() >= count)?.take(count))
}

fn write(c: &Call) -> Result<(), Raised> {
    let (session, Connection { endpoint, writing, .. }) = (c.session, c.state());
    // It is a copy, since a buffer may change during the wait.
    let content = match Content::plain(session, &c.args[0])? {
        None => Content::plain(session, &session.display(&c.args[0])?)?,
        content => content,
    };
    let mut bytes = content.map(|content| content.bytes).unwrap_or_default();
    let _turn = turn_at(session, writing)?;
    // The timeout starts anew whenever the peer has taken some.
    while !bytes.is_empty() {
        let offered = bytes.clone();
        let write = async move |stream: &TcpStream| loop {
            stream.writable().await?;
            match stream.try_write(&offered) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                written => return written,
            }
        };
        let written =
            endpoint.wait_or(session, "write to", write, |stream| socket::squeeze_in(stream, &bytes))?;
        bytes = bytes.slice(written..);
    }
    Ok(())
}
