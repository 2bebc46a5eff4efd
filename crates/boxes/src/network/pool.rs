//! The client's connections, which are kept between requests, and the roots that it trusts.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::oneshot;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use super::causes;
use super::message::Outgoing;
use super::reactor::{Network, unless};
use super::socket::{self, Progress, Socket};
use super::url::Origin;

/// Each takes a descriptor, of which a process often has only 1,024.
const MOST_IDLE: usize = 128;
/// A router may have forgotten an older one, and would then not answer at all.
const LONGEST_IDLE: Duration = Duration::from_secs(30);

/// A connection that was verified by one file is not used for a request that trusts another.
#[derive(Clone, PartialEq, Eq)]
pub struct Peer {
    pub origin: Origin,
    pub ca_file: Option<String>,
}

/// Dropping it ends the connection. Left alone, `hyper` would first send the rest of the request, to a peer that may never take it.
struct Link {
    sender: SendRequest<Outgoing>,
    progress: Rc<Progress>,
    _tether: oneshot::Sender<()>,
}

#[derive(Default)]
pub struct Pool {
    /// The oldest is first.
    idle: RefCell<VecDeque<(Peer, Link, Instant)>>,
    /// By `caFile`.
    trust: RefCell<HashMap<Option<String>, Arc<ClientConfig>>>,
}

/// A connection that has a response under way.
pub struct Lease {
    pool: Rc<Pool>,
    peer: Peer,
    link: Link,
}

impl Lease {
    /// Once the body has been read or dropped. If some of it was yet to come, `hyper` closes the connection.
    pub fn give_back(self) {
        // The server has answered before it had the whole request, and the next would have to wait behind the rest.
        if self.link.progress.is_blocked.get() {
            return;
        }
        let mut idle = self.pool.idle.borrow_mut();
        if idle.len() == MOST_IDLE {
            idle.pop_front();
        }
        idle.push_back((self.peer, self.link, Instant::now()));
    }
}

impl Pool {
    pub fn is_empty(&self) -> bool {
        self.idle.borrow().is_empty()
    }

    /// `request` is called for each attempt.
    pub async fn send(
        self: &Rc<Self>,
        network: &Network,
        peer: Peer,
        request: impl Fn() -> Request<Outgoing>,
    ) -> Result<(Response<Incoming>, Lease), String> {
        while let Some(mut link) = self.take_idle(&peer) {
            if link.sender.ready().await.is_err() {
                continue;
            }
            let request = request();
            let may_repeat = request.method().is_idempotent();
            match link.sender.try_send_request(request).await {
                Ok(response) => return Ok((response, Lease { pool: self.clone(), peer, link })),
                // The server may have closed it just then.
                Err(failure) if failure.message().is_some() || may_repeat && !failure.error().is_parse() => {
                    break;
                }
                Err(failure) => return Err(causes(failure.error())),
            }
        }
        let mut link = self.connect(network, &peer).await?;
        let response = link.sender.send_request(request()).await.map_err(|error| causes(&error))?;
        Ok((response, Lease { pool: self.clone(), peer, link }))
    }

    fn take_idle(&self, peer: &Peer) -> Option<Link> {
        let (mut idle, now) = (self.idle.borrow_mut(), Instant::now());
        while idle.pop_front_if(|(.., since)| now - *since > LONGEST_IDLE).is_some() {}
        let latest = idle.iter().rposition(|(known, ..)| known == peer)?;
        idle.remove(latest).map(|(_, link, _)| link)
    }

    async fn connect(&self, network: &Network, peer: &Peer) -> Result<Link, String> {
        let Origin { is_secure, host, port } = &peer.origin;
        let trust = is_secure.then(|| self.trust(&peer.ca_file)).transpose()?;
        let stream = socket::connect(&format!("{host}:{port}")).await.map_err(|error| causes(&error))?;
        let progress = Progress::new();
        let socket = Socket { stream, progress: progress.clone() };
        let Some(trust) = trust else { return start(network, socket, progress).await };
        let name =
            ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(|error| causes(&error))?;
        let secured = Box::pin(TlsConnector::from(trust).connect(name, socket)).await;
        start(network, secured.map_err(|error| format!("TLS failed: {}", causes(&error)))?, progress).await
    }

    fn trust(&self, ca_file: &Option<String>) -> Result<Arc<ClientConfig>, String> {
        if let Some(known) = self.trust.borrow().get(ca_file) {
            return Ok(known.clone());
        }
        let certificates = match ca_file {
            Some(path) => CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect)
                .map_err(|error| format!("cannot read `{path}`: {error}"))?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        if roots.is_empty() {
            return Err(match ca_file {
                Some(path) => format!("`{path}` holds no certificate in PEM form"),
                None => "the system has no root certificate; install them, or give a `caFile`".to_owned(),
            });
        }
        #[expect(deprecated, reason = "it lacks post-quantum key exchange, for which `aws-lc` is too large")]
        let algorithms = crypto::ring::default_provider();
        let config = ClientConfig::builder_with_provider(algorithms.into())
            .with_safe_default_protocol_versions()
            .map_err(|error| causes(&error))?;
        let config = Arc::new(config.with_root_certificates(roots).with_no_client_auth());
        self.trust.borrow_mut().insert(ca_file.clone(), config.clone());
        Ok(config)
    }
}

/// A plain or a secure socket, for one copy of `hyper`'s client.
trait Stream: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

async fn start(
    network: &Network,
    stream: impl Stream + 'static,
    progress: Rc<Progress>,
) -> Result<Link, String> {
    let stream = TokioIo::new(Box::new(stream) as Box<dyn Stream>);
    let (sender, connection) = http1::handshake(stream).await.map_err(|error| causes(&error))?;
    let (tether, dropped) = oneshot::channel();
    // Its error reaches the request that it is about. It is polled first, so that it can still end in good order.
    network.spawn(async move { _ = unless(connection, dropped).await });
    Ok(Link { sender, progress, _tether: tether })
}
