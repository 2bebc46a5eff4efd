//! A request's task, and the box that its handler gets.

use std::any::TypeId;
use std::cell::Cell;

use hyper::StatusCode;
use hyper::header::CONTENT_TYPE;
use hyper::http::request::Parts;
use nyash_kernel::{
    Callback, ErrorKind, Failure, NyashBox, Of, Outcome, ProvidedClass, Raised, Session, Signature, Storage,
    Stream, Value,
};

use super::connection::{Arrival, Responder, Stage, bare};
use super::message::{self, Content, PLAIN_TEXT, Reading};
use super::reply;
use crate::buffer::{self, new_buffer};
use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::gives;
use crate::map::{empty_map, table_of};

struct Request {
    head: Parts,
    body: Vec<u8>,
    /// The message of the last error that was the client's fault.
    complaint: Cell<Option<String>>,
}

impl NyashBox for Request {}

pub fn class() -> LazyClass {
    LazyClass::new("HttpRequestBox", Storage::State(TypeId::of::<Request>()), methods)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    const FORM: Signature = Signature::gives(Of::New { class: "MapBox", items: &Of::Text, keys: &Of::Text });
    class
        .method(method("method", 0, gives::TEXT, |c| c.session.text(head(c).method.as_str())))
        .method(method("path", 0, gives::TEXT, |c| c.session.text(head(c).uri.path())))
        .method(method("query", 1, gives::TEXT_OR_NULL, query))
        .method(method("header", 1, gives::TEXT_OR_NULL, |c| {
            message::header(c.session, &head(c).headers, c.str(0)?)
        }))
        .method(method("text", 0, gives::TEXT, |c| read_as(c, message::text)))
        .method(method("json", 0, Signature::gives(Of::Data), |c| read_as(c, message::json)))
        .method(method("bytes", 0, buffer::FRESH, |c| new_buffer(c.session, &c.state::<Request>().body)))
        .method(method("form", 0, FORM, |c| read_as(c, |session, body| form(session, head(c), body))))
}

fn head<'a>(c: &Call<'a>) -> &'a Parts {
    &c.state::<Request>().head
}

fn query(c: &Call) -> Outcome {
    let (wanted, query) = (c.str(0)?, head(c).uri.query().unwrap_or_default());
    let found = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == wanted);
    found.map_or(Ok(Value::NULL), |(_, value)| c.session.text(&value))
}

fn form(session: &Session, head: &Parts, body: &[u8]) -> Reading {
    const KIND: &str = "application/x-www-form-urlencoded";
    let kind = head.headers.get(CONTENT_TYPE).map_or(KIND.as_bytes(), |kind| kind.as_bytes());
    if !kind.get(..KIND.len()).is_some_and(|kind| kind.eq_ignore_ascii_case(KIND.as_bytes())) {
        return Ok(Err(format!("its type is not {KIND}")));
    }
    let map = empty_map(session)?;
    for (name, value) in form_urlencoded::parse(body) {
        session.poll()?;
        let name = session.text(&name)?;
        if !table_of(&map).has(session, &name)? {
            table_of(&map).insert(session, &map, &name, &session.text(&value)?)?;
        }
    }
    Ok(Ok(map))
}

fn read_as(c: &Call, read: impl FnOnce(&Session, &[u8]) -> Reading) -> Outcome {
    let request = c.state::<Request>();
    read(c.session, &request.body)?.map_err(|reason| {
        let message = format!("cannot read the request's body: {reason}");
        request.complaint.set(Some(message.clone()));
        c.session.raise(ErrorKind::Value, message)
    })
}

/// Fails only with what ends the run.
pub fn start(session: &Session, arrival: Arrival) -> Result<(), Raised> {
    let Arrival { head, mut body, mut responder } = arrival;
    if body.service.stage() == Stage::Closed {
        return Ok(());
    }
    let handler = body.service.handler.borrow().clone();
    let started = new(session, head, body.take()).and_then(|request| {
        session.start_native_task(move |session| {
            let answer = Callback::new(session, &handler).call([&request]);
            match answer.and_then(|answer| reply::send(session, &answer, &mut responder)) {
                Err(Raised) if session.error_fits(None) => fail(session, &request, &mut responder),
                outcome => outcome?,
            }
            // Until now the body has had its share of the room.
            drop(body);
            Ok(Value::NULL)
        })
    });
    match started {
        // There are too many tasks, say, which is not for the waiting task to catch.
        Err(Raised) if session.error_fits(None) => report(session, &session.take_failure()),
        outcome => drop(outcome?),
    }
    Ok(())
}

fn new(session: &Session, head: Parts, body: Vec<u8>) -> Outcome {
    let footprint = body.capacity();
    let request = session.native(Request { head, body, complaint: Cell::default() })?;
    if footprint > 0 {
        session.set_footprint(&request, footprint)?;
    }
    Ok(request)
}

/// If the head has been sent, all that the client sees is a body cut short.
#[cold]
fn fail(session: &Session, request: &Value, responder: &mut Responder) {
    let complaint = request.state::<Request>().and_then(|request| request.complaint.take());
    match session.take_failure() {
        Failure::Error { message, .. } if Some(&message) == complaint.as_ref() && !responder.has_sent() => {
            let content = Content { bytes: message.into(), kind: PLAIN_TEXT };
            responder.send(reply::whole(StatusCode::BAD_REQUEST, content));
        }
        failure => {
            report(session, &failure);
            responder.send(bare(StatusCode::INTERNAL_SERVER_ERROR));
        }
    }
}

/// Unlike [`Session::report`], it leaves the exit status alone.
fn report(session: &Session, failure: &Failure) {
    let text = failure.render(session.program(), session.host().colours_errors());
    // There is nowhere left to say that stderr failed.
    _ = session.host().write(Stream::Error, text.as_bytes());
}
