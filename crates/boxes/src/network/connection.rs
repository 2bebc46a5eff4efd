//! A server's side of its sockets: accepting them, reading whole requests within the limits, and writing what the handlers give.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Incoming};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::http::request::Parts;
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, Version};
use hyper_util::rt::TokioIo;
use nyash_kernel::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, oneshot};
use tokio::task::unconstrained;
use tokio::time::{Instant, sleep, timeout};

use super::message::{Outgoing, next_piece};
use super::reactor::Inbox;
use super::socket::{Progress, Socket, undelayed};

/// The request line and the headers together. No more than this is read at once, either.
const MAX_HEAD: usize = 64 << 10;
/// So much of a body earns the client its time anew.
const STRIDE: usize = 16 << 10;
/// A body of this size always finds room, so that large uploads cannot keep the usual requests out.
pub const SMALL_BODY: usize = 16 << 10;
/// After a failure to accept, such as a lack of descriptors.
const PAUSE: Duration = Duration::from_millis(20);
/// How long a refused client may go on sending. Closing at once would reset the connection before it has read the refusal.
const LINGER: Duration = Duration::from_secs(2);

pub struct Settings {
    pub max_body: usize,
    pub max_connections: usize,
    pub idle_timeout: Duration,
    /// The most for [`Service::buffered`].
    pub max_buffered: usize,
    /// The most for [`Inbox::arriving`].
    pub max_arriving: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Open,
    /// The requests under way may finish.
    Closing,
    Closed,
}

/// What a server's box shares with its connections.
pub struct Service {
    settings: Settings,
    inbox: Rc<Inbox>,
    /// The box owns it, and takes it when it goes.
    pub handler: RefCell<Value>,
    /// The bytes of all bodies that are arriving, or whose handlers have yet to end.
    buffered: Cell<usize>,
    stage: Cell<Stage>,
    listener: RefCell<Option<TcpListener>>,
    acceptor: Cell<Option<Waker>>,
    /// By their numbers.
    connections: RefCell<HashMap<u64, Waker>>,
    closed: Notify,
}

/// A whole request, on its way to a task.
pub struct Arrival {
    pub head: Parts,
    pub body: Upload,
    pub responder: Responder,
}

/// A body. It counts toward [`Inbox::arriving`] until its bytes are taken, and toward [`Service::buffered`] until it is dropped.
pub struct Upload {
    pub service: Rc<Service>,
    bytes: Vec<u8>,
    size: usize,
}

impl Upload {
    fn add(&mut self, piece: &[u8]) -> Result<(), StatusCode> {
        let Service { settings, inbox, buffered, .. } = &*self.service;
        let (size, more) = (self.size + piece.len(), piece.len());
        let has_room = (size <= SMALL_BODY || buffered.get() + more <= settings.max_buffered)
            && inbox.arriving.get() + more <= settings.max_arriving;
        if size > settings.max_body {
            return Err(StatusCode::PAYLOAD_TOO_LARGE);
        } else if !has_room || self.bytes.try_reserve(more).is_err() {
            return Err(StatusCode::SERVICE_UNAVAILABLE);
        }
        self.bytes.extend_from_slice(piece);
        self.size = size;
        buffered.update(|buffered| buffered + more);
        inbox.arriving.update(|arriving| arriving + more);
        Ok(())
    }

    pub fn take(&mut self) -> Vec<u8> {
        self.service.inbox.arriving.update(|arriving| arriving - self.bytes.len());
        std::mem::take(&mut self.bytes)
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.take();
        self.service.buffered.update(|buffered| buffered - self.size);
    }
}

/// While it lasts, the client is not to blame for a silence. Dropping it unused aborts the connection.
pub struct Responder {
    sender: Option<oneshot::Sender<Response<Outgoing>>>,
    progress: Rc<Progress>,
}

impl Responder {
    pub fn has_sent(&self) -> bool {
        self.sender.is_none()
    }

    pub fn send(&mut self, response: Response<Outgoing>) {
        if let Some(sender) = self.sender.take() {
            // The client may have gone.
            _ = sender.send(response);
        }
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        // The client's time starts anew with the write that follows.
        self.progress.handlers.update(|handlers| handlers - 1);
    }
}

impl Service {
    pub fn new(settings: Settings, inbox: Rc<Inbox>, handler: Value, listener: TcpListener) -> Rc<Self> {
        inbox.servers.update(|servers| servers + 1);
        Rc::new(Self {
            settings,
            inbox,
            handler: handler.into(),
            buffered: Cell::default(),
            stage: Stage::Open.into(),
            listener: Some(listener).into(),
            acceptor: Cell::default(),
            connections: RefCell::default(),
            closed: Notify::new(),
        })
    }

    pub fn stage(&self) -> Stage {
        self.stage.get()
    }

    /// The port is free at once. The connections hear of it when they next run.
    pub fn close(&self, stage: Stage) {
        let stage = if self.connections.borrow().is_empty() { Stage::Closed } else { stage };
        if stage <= self.stage() {
            return;
        }
        self.stage.set(stage);
        self.listener.take();
        self.wake_acceptor();
        self.connections.borrow().values().for_each(Waker::wake_by_ref);
        if stage == Stage::Closed {
            self.inbox.servers.update(|servers| servers - 1);
            self.closed.notify_waiters();
        }
    }

    pub async fn until_closed(self: Rc<Self>) {
        if self.stage() != Stage::Closed {
            self.closed.notified().await;
        }
    }

    fn wake_acceptor(&self) {
        if let Some(acceptor) = self.acceptor.take() {
            acceptor.wake();
        }
    }

    pub async fn accept_all(self: Rc<Self>) {
        for number in 0.. {
            let accepted = poll_fn(|context| {
                self.acceptor.set(Some(context.waker().clone()));
                match &*self.listener.borrow() {
                    None => Poll::Ready(None),
                    Some(_) if self.connections.borrow().len() >= self.settings.max_connections => {
                        Poll::Pending
                    }
                    Some(listener) => listener.poll_accept(context).map(Some),
                }
            });
            match accepted.await {
                None => return,
                Some(Err(error)) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Some(Err(_)) => sleep(PAUSE).await,
                Some(Ok((stream, _))) => {
                    self.connections.borrow_mut().insert(number, Waker::noop().clone());
                    let connection = Connection {
                        service: self.clone(),
                        number,
                        progress: Progress::new(),
                        has_refused: false.into(),
                        ends_with_body: false.into(),
                    };
                    tokio::task::spawn_local(connection.serve(undelayed(stream)));
                }
            }
        }
    }
}

struct Connection {
    service: Rc<Service>,
    number: u64,
    progress: Rc<Progress>,
    has_refused: Cell<bool>,
    /// HTTP/1.0 has no chunks, so only the end of the connection ends a streamed body.
    ends_with_body: Cell<bool>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        let service = &self.service;
        service.connections.borrow_mut().remove(&self.number);
        match service.stage() {
            Stage::Open if service.connections.borrow().len() + 1 == service.settings.max_connections => {
                service.wake_acceptor()
            }
            Stage::Open => {}
            stage => service.close(stage),
        }
    }
}

impl Connection {
    async fn serve(self, stream: TcpStream) {
        let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
        self.service.connections.borrow_mut().insert(self.number, waker);
        let mut socket = Socket { stream, progress: self.progress.clone() };
        let outcome = self.converse(&mut socket).await;
        if self.ends_with_body.get() && !matches!(outcome, Some(Ok(()))) {
            // A reset tells a part from the whole. This fails only for a connection that is gone.
            _ = socket.stream.set_zero_linger();
        }
        let is_malformed = matches!(outcome, Some(Err(error)) if error.is_parse());
        if (is_malformed || self.has_refused.get()) && self.service.stage() != Stage::Closed {
            _ = timeout(LINGER, Box::pin(tokio::io::copy(&mut socket.stream, &mut tokio::io::sink()))).await;
        }
    }

    /// Until either side ends the connection. Gives nothing if the client takes too long, or the server is finalised.
    async fn converse(&self, socket: &mut Socket) -> Option<hyper::Result<()>> {
        let (progress, patience) = (&self.progress, self.service.settings.idle_timeout);
        // A client may close its half once it has sent its request.
        let exchange = Builder::new()
            .half_close(true)
            .max_header_size(MAX_HEAD)
            .max_buf_size(MAX_HEAD)
            .serve_connection(TokioIo::new(socket), service_fn(|request| self.answer(request)));
        let (mut exchange, mut alarm) = (pin!(exchange), pin!(sleep(patience)));
        // The alarm keeps its waker until it rings, so it is not polled in between. Nor may `tokio` put off a poll that sets it.
        let (mut is_closing, mut is_alarm_set) = (false, false);
        poll_fn(|context| {
            match self.service.stage() {
                Stage::Closed => return Poll::Ready(None),
                Stage::Closing if !std::mem::replace(&mut is_closing, true) => {
                    exchange.as_mut().graceful_shutdown()
                }
                _ => {}
            }
            if let Poll::Ready(outcome) = exchange.as_mut().poll(context) {
                return Poll::Ready(Some(outcome));
            }
            // The alarm is moved only when it rings, so a request costs no timer.
            let must_look = alarm.is_elapsed() || !std::mem::replace(&mut is_alarm_set, true);
            while must_look && Pin::new(&mut unconstrained(alarm.as_mut())).poll(context).is_ready() {
                let (now, is_to_blame) =
                    (Instant::now(), progress.handlers.get() == 0 || progress.is_blocked.get());
                let end = if is_to_blame { progress.since.get() } else { now } + patience;
                if end <= now {
                    return Poll::Ready(None);
                }
                alarm.as_mut().reset(end);
            }
            Poll::Pending
        })
        .await
    }

    async fn answer(&self, request: Request<Incoming>) -> io::Result<Response<Outgoing>> {
        let (head, incoming) = request.into_parts();
        let mut body = Upload { service: self.service.clone(), bytes: Vec::new(), size: 0 };
        if !incoming.is_end_stream()
            && let Err(status) = self.read_body(incoming, &mut body).await
        {
            self.has_refused.set(true);
            let mut refusal = bare(status);
            refusal.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            return Ok(refusal);
        }
        let (sender, receiver) = oneshot::channel();
        self.progress.handlers.update(|handlers| handlers + 1);
        let responder = Responder { sender: Some(sender), progress: self.progress.clone() };
        let has_chunks = head.version != Version::HTTP_10;
        self.service.inbox.arrivals.borrow_mut().push_back(Arrival { head, body, responder });
        let response = receiver.await.map_err(|_| io::ErrorKind::Interrupted)?;
        self.ends_with_body.set(!has_chunks && matches!(response.body(), Outgoing::Pieces(_)));
        Ok(response)
    }

    async fn read_body(&self, mut incoming: Incoming, body: &mut Upload) -> Result<(), StatusCode> {
        if incoming.size_hint().lower() > self.service.settings.max_body as u64 {
            return Err(StatusCode::PAYLOAD_TOO_LARGE);
        }
        self.progress.renew();
        while let Some(piece) = next_piece(&mut incoming).await.map_err(|_| StatusCode::BAD_REQUEST)? {
            let before = body.size;
            body.add(&piece)?;
            if before / STRIDE != body.size / STRIDE {
                self.progress.renew();
            }
        }
        Ok(())
    }
}

pub fn bare(status: StatusCode) -> Response<Outgoing> {
    let mut response = Response::new(Outgoing::Whole(Bytes::new()));
    *response.status_mut() = status;
    response
}
