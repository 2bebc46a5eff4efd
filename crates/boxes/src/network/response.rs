//! What the client gives. Its body is read when it is asked for, either whole and then kept, or once as lines.

use std::any::TypeId;
use std::cell::{Cell, OnceCell};
use std::io::{self, Write};
use std::rc::Rc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use flate2::write::MultiGzDecoder;
use hyper::HeaderMap;
use hyper::body::Incoming;
use hyper::header::CONTENT_ENCODING;
use hyper::http::response::Parts;
use nyash_kernel::{
    BoxLifecycle, ErrorKind, NyashBox, Of, Outcome, ProvidedClass, Raised, Session, Signature, Storage, Value,
};

use super::message::{self, Reading};
use super::pool::Lease;
use super::reactor::Network;
use super::received::Received;
use super::{after, causes, timed_out};
use crate::buffer::{self, new_buffer};
use crate::call::{Call, OWN_RECEIVER, method};
use crate::class::LazyClass;
use crate::map::{empty_map, table_of};
use crate::system::failed;
use crate::{gives, iterator};

pub const CLASS: &str = "HttpResponseBox";
const ACTION: &str = "read the body of";

struct Response {
    url: String,
    head: Parts,
    timeout: Duration,
    /// None once reading has begun.
    download: Cell<Option<Box<Download>>>,
    body: OnceCell<Vec<u8>>,
}

impl NyashBox for Response {}

struct DropsDownload;

impl BoxLifecycle for DropsDownload {
    fn only_frees(&self) -> bool {
        true
    }

    fn on_fini(&self, _: &Session, this: &Value) -> Result<(), Raised> {
        drop(this.state::<Response>().expect(OWN_RECEIVER).download.take());
        Ok(())
    }
}

pub fn new(
    session: &Session,
    url: String,
    head: Parts,
    download: Box<Download>,
    timeout: Duration,
) -> Outcome {
    session.native(Response { url, head, timeout, download: Some(download).into(), body: OnceCell::new() })
}

pub fn class() -> LazyClass {
    LazyClass::new(CLASS, Storage::State(TypeId::of::<Response>()), methods)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    const HEADERS: Signature =
        Signature::gives(Of::New { class: "MapBox", items: &Of::Text, keys: &Of::Text });
    class
        .with_lifecycle(DropsDownload)
        .method(method("status", 0, gives::INTEGER, |c| {
            Ok(i64::from(c.state::<Response>().head.status.as_u16()))
        }))
        .method(method("header", 1, gives::TEXT_OR_NULL, |c| {
            message::header(c.session, &c.state::<Response>().head.headers, c.str(0)?)
        }))
        .method(method("headers", 0, HEADERS, headers))
        .method(method("text", 0, gives::TEXT.waiting(), |c| read_as(c, message::text)))
        .method(method("json", 0, Signature::gives(Of::Data).waiting(), |c| read_as(c, message::json)))
        .method(method("bytes", 0, buffer::FRESH.waiting(), |c| new_buffer(c.session, whole_body(c)?)))
        .method(method("lines", 0, iterator::over(&Of::Text), lines))
}

fn headers(c: &Call) -> Outcome {
    let (session, headers, map) = (c.session, &c.state::<Response>().head.headers, empty_map(c.session)?);
    for name in headers.keys().map(|name| name.as_str()) {
        table_of(&map).insert(
            session,
            &map,
            &session.text(name)?,
            &message::header(session, headers, name)?,
        )?;
    }
    Ok(map)
}

fn read_as(c: &Call, read: fn(&Session, &[u8]) -> Reading) -> Outcome {
    read(c.session, whole_body(c)?)?
        .map_err(|reason| unreadable(c.session, &c.state::<Response>().url, &reason))
}

fn unreadable(session: &Session, url: &str, reason: &str) -> Raised {
    session.raise(ErrorKind::Value, format!("cannot read the body of `{url}`: {reason}"))
}

fn begin_to_read(c: &Call) -> Result<Box<Download>, Raised> {
    let response = c.state::<Response>();
    let reason = "an earlier call has taken it, or has failed to";
    response.download.take().ok_or_else(|| failed(c.session, ACTION, &response.url, reason))
}

fn whole_body<'a>(c: &Call<'a>) -> Result<&'a [u8], Raised> {
    let response = c.state::<Response>();
    if let Some(body) = response.body.get() {
        return Ok(body);
    }
    let (mut download, mut received) = (begin_to_read(c)?, Received::default());
    let until = after(c.session, response.timeout);
    while !received.has_ended {
        // A peer that never pauses never lets a wait run out.
        if c.session.host().monotonic_time() > until {
            return Err(timed_out(c.session, ACTION, &response.url, response.timeout));
        }
        download.read(c, &response.url, response.timeout, until, &mut received)?;
    }
    Ok(response.body.get_or_init(|| received.into_bytes()))
}

fn lines(c: &Call) -> Outcome {
    let (response, mut received) = (c.state::<Response>(), Received::default());
    let mut download = match response.body.get() {
        Some(body) => received.add(c.session, body).map(|()| None)?,
        None => Some(begin_to_read(c)?),
    };
    received.has_ended = download.is_none();
    let (url, timeout, mut number) = (response.url.clone(), response.timeout, 0);
    iterator::new(c, move |c| {
        while !received.has_line()
            && let Some(download) = &mut download
        {
            download.read(c, &url, timeout, after(c.session, timeout), &mut received)?;
        }
        number += 1;
        let not_text = || Err(unreadable(c.session, &url, &format!("line {number} is not valid UTF-8")));
        received.take_line().map(|line| c.session.text_of_utf_8(line).unwrap_or_else(not_text)).transpose()
    })
}

/// A body that is under way.
pub struct Download {
    network: Rc<Network>,
    /// None while it is waited for, and after a failure.
    body: Option<Incoming>,
    lease: Option<Lease>,
    is_gzip: bool,
    /// From the first byte on, since a body that is left out is no faulty gzip.
    decoder: Option<Box<MultiGzDecoder<Vec<u8>>>>,
    undecoded: Bytes,
}

impl Download {
    pub fn new(network: Rc<Network>, headers: &HeaderMap, body: Incoming, lease: Lease) -> Box<Self> {
        let coding = headers.get(CONTENT_ENCODING).map_or(&[][..], |coding| coding.as_bytes());
        let is_gzip = coding.eq_ignore_ascii_case(b"gzip") || coding.eq_ignore_ascii_case(b"x-gzip");
        let (body, lease) = (Some(body), Some(lease));
        Box::new(Self { network, body, lease, is_gzip, decoder: None, undecoded: Bytes::new() })
    }

    /// Adds a bounded number of bytes, however far they were compressed, and counts them as the receiver's.
    fn read(
        &mut self,
        c: &Call,
        url: &str,
        timeout: Duration,
        until: Duration,
        received: &mut Received,
    ) -> Result<(), Raised> {
        let session = c.session;
        if self.undecoded.is_empty() {
            let mut body = self.body.take().expect("nothing is read after the end or a failure");
            let reading = async move { message::next_piece(&mut body).await.map(|piece| (piece, body)) };
            let read = self.network.wait(session, Some(until), reading)?;
            let read = read.ok_or_else(|| timed_out(session, ACTION, url, timeout))?;
            let (piece, body) = read.map_err(|error| failed(session, ACTION, url, causes(&error)))?;
            (self.body, received.has_ended) = (Some(body), piece.is_none());
            self.undecoded = piece.unwrap_or_default();
        }
        if self.is_gzip {
            session.poll()?;
            let decoded = self.decode(received.has_ended);
            let faulty = |error| failed(session, ACTION, url, format_args!("its gzip is faulty: {error}"));
            received.add(session, &decoded.map_err(faulty)?)?;
        } else {
            received.add(session, &std::mem::take(&mut self.undecoded))?;
        }
        if received.has_ended {
            self.release();
        }
        session.set_footprint(c.this, received.footprint())
    }

    fn decode(&mut self, has_ended: bool) -> io::Result<Vec<u8>> {
        if self.decoder.is_none() && self.undecoded.is_empty() {
            return Ok(Vec::new());
        }
        let decoder = self.decoder.get_or_insert_with(|| Box::new(MultiGzDecoder::new(Vec::new())));
        if has_ended {
            decoder.try_finish()?;
        } else if !self.undecoded.is_empty() {
            match decoder.write(&self.undecoded)? {
                0 => return Err(io::ErrorKind::InvalidData.into()),
                taken => self.undecoded.advance(taken),
            }
            decoder.flush()?;
        }
        Ok(std::mem::take(decoder.get_mut()))
    }

    fn release(&mut self) {
        if let (Some(_), Some(lease)) = (self.body.take(), self.lease.take()) {
            lease.give_back();
        }
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.release();
    }
}
