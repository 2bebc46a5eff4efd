//! What a handler gives, as a response. The request's own task pulls a streamed body, only as fast as the client takes it.

use std::any::TypeId;
use std::cell::RefCell;

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Response, StatusCode};
use nyash_kernel::{Contents, ErrorKind, NyashBox, Outcome, Raised, Session, Storage, Tracer, Value};
use tokio::sync::mpsc;

use super::connection::{Responder, bare};
use super::message::{self, Content, Outgoing, PLAIN_TEXT};
use crate::call::Call;
use crate::class::LazyClass;

pub const CLASS: &str = "HttpReplyBox";
/// How many pieces of a stream may wait to be written.
const PIECES_AHEAD: usize = 16;
const BODIES: &str = "null, a string, a buffer, a map, an array or an iterator";

struct Reply {
    status: StatusCode,
    headers: HeaderMap,
    content: Option<Content>,
    /// Null, unless the body is streamed.
    iterator: RefCell<Value>,
}

impl NyashBox for Reply {
    const CONTENTS: Contents<Self> = crate::promise::contents(Self::trace, Self::drain);
}

impl Reply {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.visit(&self.iterator.borrow());
    }

    fn drain(&self, release: &mut dyn FnMut(Value)) {
        release(self.iterator.take());
    }
}

pub fn class() -> LazyClass {
    LazyClass::new(CLASS, Storage::State(TypeId::of::<Reply>()), |class| class)
}

/// `HttpBox.response(status, body, [headers])`
pub fn new(c: &Call) -> Outcome {
    let (session, body) = (c.session, &c.args[1]);
    let status = match c.integer(0)? {
        status @ 200..=599 => StatusCode::from_u16(status as u16).expect("it has three digits"),
        status => return Err(c.unusable(format_args!("needs a status from 200 to 599, not {status}"))),
    };
    let headers = c.optional(2, |c, index| message::headers_of(c, &c.args[index]))?.unwrap_or_default();
    let content = content_of(session, body)?;
    if content.is_none() && !body.is_null() && !is_iterator(session, body) {
        return Err(c.wrong_type(1, BODIES));
    }
    let footprint = content.as_ref().map_or(0, |content| content.bytes.len());
    let iterator = if content.is_none() { body.clone() } else { Value::NULL }.into();
    let reply = session.native(Reply { status, headers, content, iterator })?;
    session.set_footprint(&reply, footprint).map(|()| reply)
}

fn content_of(session: &Session, body: &Value) -> Result<Option<Content>, Raised> {
    match body.as_map().is_some() || body.as_list().is_some() {
        true => Content::json(session, body).map(Some),
        false => Content::plain(session, body),
    }
}

fn is_iterator(session: &Session, value: &Value) -> bool {
    session.is(value, "IteratorBox")
}

pub fn whole(status: StatusCode, content: Content) -> Response<Outgoing> {
    response(status, HeaderMap::new(), Outgoing::Whole(content.bytes), content.kind)
}

fn response(
    status: StatusCode,
    mut headers: HeaderMap,
    body: Outgoing,
    kind: &'static str,
) -> Response<Outgoing> {
    headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(kind));
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

/// Returns once all of the body has been handed over, or the client has gone.
pub fn send(session: &Session, answer: &Value, responder: &mut Responder) -> Result<(), Raised> {
    // The client may go on to read what the handler has written.
    session.send_held()?;
    if let Some(content) = content_of(session, answer)? {
        responder.send(whole(StatusCode::OK, content));
    } else if let Some(reply) = answer.state::<Reply>() {
        let (status, headers, iterator) =
            (reply.status, reply.headers.clone(), reply.iterator.borrow().clone());
        match reply.content.clone() {
            Some(Content { bytes, kind }) => {
                responder.send(response(status, headers, Outgoing::Whole(bytes), kind))
            }
            None if iterator.is_null() => {
                let mut response = bare(status);
                *response.headers_mut() = headers;
                responder.send(response);
            }
            None => stream(session, status, headers, &iterator, responder)?,
        }
    } else if answer.is_null() {
        responder.send(bare(StatusCode::NO_CONTENT));
    } else if is_iterator(session, answer) {
        stream(session, StatusCode::OK, HeaderMap::new(), answer, responder)?;
    } else if let Some(error) = answer.returned_error() {
        return Err(session.throw(error));
    } else {
        let found = session.type_name(answer);
        let message = format!("a handler gives `HttpBox.response(...)`, or {BODIES}, not {found}");
        return Err(session.raise(ErrorKind::Type, message));
    }
    Ok(())
}

#[inline(never)]
fn stream(
    session: &Session,
    status: StatusCode,
    headers: HeaderMap,
    iterator: &Value,
    responder: &mut Responder,
) -> Result<(), Raised> {
    let (pieces, receiver) = mpsc::channel(PIECES_AHEAD);
    responder.send(response(status, headers, Outgoing::Pieces(receiver), PLAIN_TEXT));
    while !pieces.is_closed() {
        let item = session.call_method(iterator, "next", &[])?;
        let piece = match Content::plain(session, &item)? {
            Some(content) => Some(content.bytes),
            None if item.is_null() && session.truth(&session.call_method(iterator, "isDone", &[])?)? => None,
            None => {
                let message =
                    format!("a streamed body is of strings and buffers, not {}", session.type_name(&item));
                return Err(session.raise(ErrorKind::Type, message));
            }
        };
        let (is_last, pieces) = (piece.is_none(), pieces.clone());
        session.send_held()?;
        session.block_on(None, async move { _ = pieces.send(piece).await })?;
        if is_last {
            break;
        }
    }
    Ok(())
}
