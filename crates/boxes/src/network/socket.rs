//! Opening sockets, and a socket as `hyper` and `rustls` get it.

use std::cell::Cell;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use nyash_kernel::Raised;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpSocket, TcpStream, lookup_host};
use tokio::time::Instant;

use super::reactor::Network;
use super::{USUAL_TIMEOUT, after, timed_out};
use crate::call::{Call, quoted};
use crate::system::failed;

/// Connections that the system keeps until they are accepted. Linux allows so many by default.
const BACKLOG: u32 = 4096;
/// A name has at most 253 bytes.
const LONGEST_ADDRESS: usize = 300;

/// The first argument, which is a host and a port.
pub fn address<'a>(c: &Call<'a>) -> Result<&'a str, Raised> {
    let address = c.str(0)?;
    match address.rsplit_once(':') {
        Some((host, port))
            if !host.is_empty() && port.parse::<u16>().is_ok() && address.len() <= LONGEST_ADDRESS =>
        {
            Ok(address)
        }
        _ => Err(c.unusable(format_args!(
            "needs a host and a port, such as \"127.0.0.1:8080\", not {}",
            quoted(address)
        ))),
    }
}

pub async fn connect(address: &str) -> io::Result<TcpStream> {
    TcpStream::connect(address).await.map(undelayed)
}

/// Small writes go out at once.
pub fn undelayed(stream: TcpStream) -> TcpStream {
    // It fails only for a connection that is gone, which its first use reports.
    _ = stream.set_nodelay(true);
    stream
}

/// Writes what fits now, if anything does. The system calls a socket writable only once a third of its buffer is free, and a peer that reads
/// slowly may take longer than any timeout for that.
pub fn squeeze_in(stream: &TcpStream, bytes: &[u8]) -> Option<usize> {
    let mut twin = std::net::TcpStream::from(socket2::SockRef::from(stream).try_clone().ok()?);
    twin.write(bytes).ok()
}

/// Gives the port too.
pub fn listen(c: &Call, network: &Network, address: &str) -> Result<(TcpListener, u16), Raised> {
    let bind = |found: SocketAddr| {
        let socket = if found.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(found)?;
        let port = socket.local_addr()?.port();
        Ok((socket.listen(BACKLOG)?, port))
    };
    let listening = async {
        let mut outcome = Err(io::Error::other("the name has no address"));
        for found in lookup_host(address).await? {
            outcome = outcome.or_else(|_| bind(found));
        }
        outcome
    };
    let session = c.session;
    let outcome = network.wait(session, Some(after(session, USUAL_TIMEOUT)), listening)?;
    let outcome = outcome.ok_or_else(|| timed_out(session, "listen on", address, USUAL_TIMEOUT))?;
    outcome.map_err(|error| failed(session, "listen on", address, error))
}

/// What tells a server that a client is too slow, and a client that its request is not yet sent.
pub struct Progress {
    /// When the client's time began to run.
    pub since: Cell<Instant>,
    /// While any is at work, it is not the client that the connection waits for.
    pub handlers: Cell<usize>,
    /// The peer has not taken what was written.
    pub is_blocked: Cell<bool>,
}

impl Progress {
    pub fn new() -> Rc<Self> {
        Rc::new(Self { since: Instant::now().into(), handlers: 0.into(), is_blocked: false.into() })
    }

    pub fn renew(&self) {
        self.since.set(Instant::now());
    }
}

/// It has no vectored writes, which would raise SIGPIPE in a host that does not ignore that.
pub struct Socket {
    pub stream: TcpStream,
    pub progress: Rc<Progress>,
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, bytes)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let (mut written, was_blocked) =
            (Pin::new(&mut self.stream).poll_write(context, bytes), self.progress.is_blocked.get());
        if written.is_pending()
            && was_blocked
            && let Some(count) = squeeze_in(&self.stream, bytes)
        {
            written = Poll::Ready(Ok(count));
        }
        self.progress.is_blocked.set(written.is_pending());
        if written.is_ready() || !was_blocked {
            self.progress.renew();
        }
        written
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
