//! The headers and bodies of requests and responses, to and from a program's values.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::HeaderMap;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::header::{CONTENT_LENGTH, HeaderName, HeaderValue, TRANSFER_ENCODING};
use nyash_kernel::{ErrorKind, Outcome, Raised, Session, Tag, Value};
use tokio::sync::mpsc::Receiver;

use crate::buffer::buffer_bytes;
use crate::call::{Call, quoted};
use crate::map::map_entries;
use crate::{json, scratch};

pub const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
/// `hyper` copies each piece of a body to a buffer, which it keeps as long as the connection.
const PIECE: usize = 64 << 10;

/// A whole body, with its media type.
#[derive(Clone)]
pub struct Content {
    pub bytes: Bytes,
    pub kind: &'static str,
}

impl Content {
    /// That of a string or a buffer.
    pub fn plain(session: &Session, value: &Value) -> Result<Option<Self>, Raised> {
        match (value.as_str(), buffer_bytes(value)) {
            (Some(text), _) => Self::copy(session, text.as_bytes(), PLAIN_TEXT).map(Some),
            (_, Some(bytes)) => Self::copy(session, &bytes, "application/octet-stream").map(Some),
            _ => Ok(None),
        }
    }

    pub fn json(session: &Session, value: &Value) -> Result<Self, Raised> {
        json::with_compact(session, value, |text| Self::copy(session, text.as_bytes(), "application/json"))
    }

    fn copy(session: &Session, bytes: &[u8], kind: &'static str) -> Result<Self, Raised> {
        let mut copy = scratch::vec_with_capacity(session, bytes.len())?;
        copy.extend_from_slice(bytes);
        Ok(Self { bytes: copy.into(), kind })
    }
}

/// A body as `hyper` sends it.
pub enum Outgoing {
    Whole(Bytes),
    /// `None` is its proper end. Without that, it has failed.
    Pieces(Receiver<Option<Bytes>>),
    Failed,
}

impl Body for Outgoing {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let piece = match &mut *self {
            Self::Whole(bytes) => {
                Some(bytes.split_to(bytes.len().min(PIECE))).filter(|bytes| !bytes.is_empty())
            }
            Self::Failed => return Poll::Ready(Some(Err(io::ErrorKind::Interrupted.into()))),
            Self::Pieces(pieces) => {
                let Some(piece) = ready!(pieces.poll_recv(context)) else {
                    // The pause has `hyper` write what came before the failure.
                    *self = Self::Failed;
                    context.waker().wake_by_ref();
                    return Poll::Pending;
                };
                piece
            }
        };
        Poll::Ready(piece.map(|piece| Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(bytes) if bytes.is_empty())
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            _ => SizeHint::default(),
        }
    }
}

/// The next bytes of a body, or `None` at its end.
pub async fn next_piece(body: &mut Incoming) -> hyper::Result<Option<Bytes>> {
    let frame = std::future::poll_fn(|context| Pin::new(&mut *body).poll_frame(context)).await;
    Ok(frame.transpose()?.map(|frame| frame.into_data().unwrap_or_default()))
}

/// Visits the names and values of a map of headers, a query or a form. An array repeats its name, and null leaves it out.
pub fn each_pair(
    c: &Call,
    what: &str,
    map: &Value,
    mut visit: impl FnMut(&str, &str) -> Result<(), Raised>,
) -> Result<(), Raised> {
    let session = c.session;
    let refuse = |wanted, found| {
        let (name, found) = (c.name, session.type_name(found));
        session.raise(ErrorKind::Type, format!("`{name}` takes {wanted} `{what}`, not {found}"))
    };
    let entries: Vec<_> = map_entries(map).ok_or_else(|| refuse("a map as", map))?.collect();
    for (key, given) in &entries {
        let name = key.as_str().ok_or_else(|| refuse("strings as the keys of", key))?;
        let values = given.as_list().map_or_else(|| vec![given.clone()], |list| list.iter().collect());
        for value in values.iter().filter(|value| !value.is_null()) {
            if value.tag() > Tag::Text {
                let (name, found) = (c.name, session.type_name(value));
                let message = format!("`{name}` takes strings, numbers and bools in `{what}`, not {found}");
                return Err(session.raise(ErrorKind::Type, message));
            }
            visit(name, session.display(value)?.as_str().unwrap_or_default())?;
        }
    }
    Ok(())
}

/// Those that say where the body ends are left out, since they must be true.
pub fn headers_of(c: &Call, map: &Value) -> Result<HeaderMap, Raised> {
    let (mut headers, mut size) = (HeaderMap::new(), 0);
    each_pair(c, "headers", map, |name, value| {
        size += name.len() + value.len();
        c.session.admit(size)?;
        let refuse = |reason| c.unusable(format_args!("cannot send the header {}: {reason}", quoted(name)));
        let name = HeaderName::try_from(name).map_err(|_| refuse("no header may have that name"))?;
        let value = HeaderValue::from_bytes(value.as_bytes())
            .map_err(|_| refuse("its value has a line end or another control character"))?;
        if headers.len() == MOST_HEADERS {
            return Err(refuse("there are too many"));
        } else if name != CONTENT_LENGTH && name != TRANSFER_ENCODING {
            headers.append(name, value);
        }
        Ok(())
    })?;
    Ok(headers)
}

/// Far more than any peer takes, and far fewer than make a `HeaderMap` panic.
const MOST_HEADERS: usize = 1000;

/// All of that name, joined by commas, or null.
pub fn header(session: &Session, headers: &HeaderMap, name: &str) -> Outcome {
    let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    let joined = values.reduce(|all, next| format!("{all}, {next}").into());
    joined.map_or(Ok(Value::NULL), |joined| session.text(&joined))
}

/// What a body holds, or why it does not.
pub type Reading = Result<Result<Value, String>, Raised>;

pub fn text(session: &Session, body: &[u8]) -> Reading {
    Ok(session.text_of_utf_8(body).transpose()?.ok_or_else(|| "it is not valid UTF-8".to_owned()))
}

pub fn json(session: &Session, body: &[u8]) -> Reading {
    let source = match text(session, body)? {
        Ok(source) => source,
        Err(reason) => return Ok(Err(reason)),
    };
    match json::parse_plainly(session, source.as_text().expect("it was made as text")) {
        Ok(value) => Ok(Ok(value)),
        Err(Raised) if session.error_fits(None) => {
            let error = session.catch();
            match error.as_error() {
                Some((kind, message)) if kind.as_str() != Some(ErrorKind::Memory.name()) => {
                    Ok(Err(message.as_str().unwrap_or_default().to_owned()))
                }
                _ => Err(session.throw(error)),
            }
        }
        Err(Raised) => Err(Raised),
    }
}
