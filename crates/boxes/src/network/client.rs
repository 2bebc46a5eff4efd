//! Sends a request and follows its redirects, up to the head of the last response.

use hyper::header::{
    ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, HOST, HeaderValue,
    LOCATION, PROXY_AUTHORIZATION, RANGE, USER_AGENT,
};
use hyper::{HeaderMap, Method, Request, StatusCode};
use nyash_kernel::{ErrorKind, Outcome, Raised, Reactor, Value};

use super::message::{self, Content, Outgoing};
use super::pool::{Peer, Pool};
use super::reactor::Network;
use super::response::{self, Download};
use super::url::{Url, without_credentials};
use super::{USUAL_TIMEOUT, after, time_option, timed_out};
use crate::call::{Call, quoted};
use crate::options::Options;
use crate::system::failed;

const MOST_REDIRECTS: usize = 10;
const OPTIONS: [&str; 8] = ["headers", "query", "body", "json", "form", "timeout", "caFile", "check"];

struct Plan {
    method: Method,
    url: Url,
    headers: HeaderMap,
    content: Option<Content>,
}

pub fn method_of(c: &Call) -> Result<Method, Raised> {
    let name = c.str(0)?;
    Method::from_bytes(name.to_ascii_uppercase().as_bytes())
        .map_err(|_| c.unusable(format_args!("needs a method such as \"PUT\", not {}", quoted(name))))
}

/// The URL is the argument at `first`, and the options follow it.
pub fn send(c: &Call, method: Method, first: usize) -> Outcome {
    let (session, network) = (c.session, Network::of(c)?);
    let options = Options::new(c, first + 1, &OPTIONS)?;
    let mut plan = Plan::new(c, method, c.str(first)?, &options)?;
    let (timeout, checks) =
        (time_option(c, &options, "timeout")?.unwrap_or(USUAL_TIMEOUT), options.flag("check", true)?);
    let path = |given: Value| {
        given.as_str().map(str::to_owned).ok_or_else(|| options.wrong_type("caFile", "a path", &given))
    };
    let ca_file = options.value("caFile")?.map(path).transpose()?;
    let (pool, until) = (session.local(Pool::default), after(session, timeout));
    if !pool.is_empty() {
        // Hears of the connections that were closed while the program was busy.
        network.turn(session, std::time::Duration::ZERO, false)?;
    }
    for _ in 0..=MOST_REDIRECTS {
        let (action, shown) = (plan.method.to_string(), plan.url.to_string());
        let peer = Peer { origin: plan.url.origin.clone(), ca_file: ca_file.clone() };
        let request = plan.request();
        let (shared_pool, shared_network) = (pool.clone(), network.clone());
        let sending = async move { shared_pool.send(&shared_network, peer, request).await };
        let sent = network.wait(session, Some(until), sending)?;
        let sent = sent.ok_or_else(|| timed_out(session, &action, &shown, timeout))?;
        let (response, lease) = sent.map_err(|reason| failed(session, &action, &shown, reason))?;
        let (head, body) = response.into_parts();
        let download = Download::new(network.clone(), &head.headers, body, lease);
        if let Some(location) = head.headers.get(LOCATION).filter(|_| is_redirect(head.status)) {
            let url = plan.url.join(location.as_bytes()).map_err(|reason| {
                let location = String::from_utf8_lossy(location.as_bytes());
                failed(
                    session,
                    &action,
                    &shown,
                    format_args!("it redirects to {}, but {reason}", quoted(&location)),
                )
            })?;
            plan.redirect(head.status, url);
        } else if checks && head.status.as_u16() >= 400 {
            let reason = format!(
                "the status is {} {}",
                head.status.as_u16(),
                head.status.canonical_reason().unwrap_or("")
            );
            return Err(failed(session, &action, &shown, reason.trim_end()));
        } else {
            return response::new(session, shown, head, download, timeout);
        }
    }
    let reason = format_args!("it was reached by more than {MOST_REDIRECTS} redirects");
    Err(failed(session, plan.method.as_str(), &plan.url.to_string(), reason))
}

fn is_redirect(status: StatusCode) -> bool {
    matches!(status.as_u16(), 301 | 302 | 303 | 307 | 308)
}

impl Plan {
    fn new(c: &Call, method: Method, url: &str, options: &Options) -> Result<Self, Raised> {
        let query = options.value("query")?.map(|query| url_encoded(c, "query", &query)).transpose()?;
        let url = Url::parse(url, &query.unwrap_or_default()).map_err(|reason| {
            c.unusable(format_args!("cannot use {}: {reason}", quoted(&without_credentials(url))))
        })?;
        let headers =
            options.value("headers")?.map(|headers| message::headers_of(c, &headers)).transpose()?;
        let (mut headers, content) = (headers.unwrap_or_default(), content_of(c, options)?);
        let usual = [
            (USER_AGENT, Some(concat!("nyash/", env!("CARGO_PKG_VERSION")))),
            (ACCEPT, Some("*/*")),
            // A part of a compressed body cannot be decoded.
            (ACCEPT_ENCODING, (!headers.contains_key(RANGE)).then_some("gzip")),
            (CONTENT_TYPE, content.as_ref().map(|content| content.kind)),
        ];
        for (name, value) in usual {
            if let Some(value) = value {
                headers.entry(name).or_insert(HeaderValue::from_static(value));
            }
        }
        if let Some(credentials) = &url.credentials {
            headers.entry(AUTHORIZATION).or_insert(credentials.clone());
        }
        Ok(Self { method, url, headers, content })
    }

    fn request(&self) -> impl Fn() -> Request<Outgoing> + 'static {
        let mut model =
            Request::new(self.content.as_ref().map(|content| content.bytes.clone()).unwrap_or_default());
        (*model.method_mut(), *model.uri_mut()) = (self.method.clone(), self.url.target.clone());
        let host = HeaderValue::try_from(self.url.origin.authority()).expect("a host is plain text");
        model.headers_mut().insert(HOST, host);
        model.headers_mut().extend(self.headers.clone());
        // Some servers refuse these without a length, which `hyper` leaves out if it is 0.
        if model.body().is_empty() && [Method::POST, Method::PUT, Method::PATCH].contains(&self.method) {
            model.headers_mut().insert(CONTENT_LENGTH, 0.into());
        }
        move || model.clone().map(Outgoing::Whole)
    }

    fn redirect(&mut self, status: StatusCode, url: Url) {
        let becomes_get = match status.as_u16() {
            301 | 302 => self.method == Method::POST,
            303 => self.method != Method::HEAD,
            _ => false,
        };
        if becomes_get {
            (self.method, self.content) = (Method::GET, None);
            self.headers.remove(CONTENT_TYPE);
        }
        if url.origin != self.url.origin {
            for name in [AUTHORIZATION, PROXY_AUTHORIZATION, COOKIE, HOST] {
                self.headers.remove(name);
            }
        }
        self.url = url;
    }
}

fn content_of(c: &Call, options: &Options) -> Result<Option<Content>, Raised> {
    match (options.value("body")?, options.value("json")?, options.value("form")?) {
        (None, None, None) => Ok(None),
        (Some(body), None, None) => match Content::plain(c.session, &body)? {
            None => Err(options.wrong_type("body", "a string or a buffer", &body)),
            content => Ok(content),
        },
        (None, Some(json), None) => Content::json(c.session, &json).map(Some),
        (None, None, Some(form)) => {
            let bytes = url_encoded(c, "form", &form)?.into();
            Ok(Some(Content { bytes, kind: "application/x-www-form-urlencoded" }))
        }
        _ => Err(c
            .session
            .raise(ErrorKind::Value, format!("`{}` takes only one of `body`, `json` and `form`", c.name))),
    }
}

fn url_encoded(c: &Call, what: &str, map: &Value) -> Result<String, Raised> {
    let mut encoded = String::new();
    message::each_pair(c, what, map, |name, value| {
        c.session.admit_draft(encoded.len() + 3 * (name.len() + value.len()))?;
        form_urlencoded::Serializer::for_suffix(&mut encoded, 0).append_pair(name, value);
        Ok(())
    })?;
    Ok(encoded)
}
