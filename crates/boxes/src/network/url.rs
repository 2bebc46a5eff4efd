//! Where a request goes. URLs are read and resolved by RFC 3986, once the characters that it has no place for are escaped.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::Uri;
use hyper::header::HeaderValue;
use iri_string::types::{UriAbsoluteStr, UriReferenceStr};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

const NEVER_PLAIN: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');
/// Brackets are only for a host.
const AFTER_HOST: &AsciiSet = &NEVER_PLAIN.add(b'[').add(b']');
/// `hyper` takes no longer one.
pub const LONGEST: usize = 65_000;
const NO_URL: &str = "it is no URL that starts with http:// or https://";
/// Whatever else could be wrong is escaped.
const FAULTY_AUTHORITY: &str = "it has no `host`, `host:port` or `user:password@host` after its `//`";

#[derive(Clone, PartialEq, Eq)]
pub struct Origin {
    pub is_secure: bool,
    /// In lower case, with the brackets of an IPv6 address.
    pub host: String,
    pub port: u16,
}

impl Origin {
    fn usual_port(is_secure: bool) -> u16 {
        if is_secure { 443 } else { 80 }
    }

    /// As the header `Host` has it.
    pub fn authority(&self) -> String {
        match self.port == Self::usual_port(self.is_secure) {
            true => self.host.clone(),
            false => format!("{}:{}", self.host, self.port),
        }
    }
}

pub struct Url {
    pub origin: Origin,
    /// The path and the query.
    pub target: Uri,
    /// The user and the password, as a header. Messages never show them.
    pub credentials: Option<HeaderValue>,
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let scheme = if self.origin.is_secure { "https" } else { "http" };
        write!(f, "{scheme}://{}{}", self.origin.authority(), self.target)
    }
}

fn starts_with_two_digits(rest: &[u8]) -> bool {
    rest.first_chunk::<2>().is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
}

/// A server's URL, which the program cannot put right. It may be in any encoding, and have a `%` that stands for itself.
fn mended(url: &[u8]) -> String {
    let mend = |(at, &byte): (usize, &u8)| match byte {
        b'%' if starts_with_two_digits(&url[at + 1..]) => "%".into(),
        b'%' | 0x80.. => format!("%{byte:02X}"),
        _ => char::from(byte).into(),
    };
    url.iter().enumerate().map(mend).collect()
}

/// Without its fragment, which is never sent.
fn escaped(text: &str) -> Result<String, &'static str> {
    let text = text.split('#').next().unwrap_or_default();
    if !text.split('%').skip(1).all(|rest| starts_with_two_digits(rest.as_bytes())) {
        return Err("it has a `%` without two hexadecimal digits after it; a percent sign is written as %25");
    }
    let host = text.find(['/', '?']).filter(|&at| text[at..].starts_with("//")).map(|at| at + 2);
    let after_host = host.map_or(0, |host| text[host..].find(['/', '?']).map_or(text.len(), |at| host + at));
    let (start, rest) = text.split_at(after_host);
    Ok(utf8_percent_encode(start, NEVER_PLAIN).chain(utf8_percent_encode(rest, AFTER_HOST)).collect())
}

impl Url {
    /// `query` is added to the URL's own.
    pub fn parse(text: &str, query: &str) -> Result<Self, &'static str> {
        if text.len() + query.len() > LONGEST {
            return Err("it is too long");
        }
        let is_secure = match &*text.split_once("://").ok_or(NO_URL)?.0.to_ascii_lowercase() {
            "http" => false,
            "https" => true,
            _ => return Err(NO_URL),
        };
        let text = escaped(text)?;
        let url = UriAbsoluteStr::new(&text).map_err(|_| FAULTY_AUTHORITY)?;
        let authority =
            url.authority_components().filter(|parts| !parts.host().is_empty()).ok_or("it has no host")?;
        if authority.host().contains('%') {
            return Err("its host has a character that no name has");
        }
        let port = match authority.port().filter(|port| !port.is_empty()) {
            Some(port) => port.parse().map_err(|_| "its port is too large")?,
            None => Origin::usual_port(is_secure),
        };
        let path = if url.path_str().is_empty() { "/" } else { url.path_str() };
        let target = match (url.query_str(), query) {
            (None, "") => path.to_owned(),
            (Some(only), "") | (None | Some(""), only) => format!("{path}?{only}"),
            (Some(own), more) => format!("{path}?{own}&{more}"),
        };
        Ok(Self {
            origin: Origin { is_secure, host: authority.host().to_ascii_lowercase(), port },
            target: Uri::builder().path_and_query(target).build().map_err(|_| "it is too long")?,
            credentials: authority.userinfo().map(basic_credentials),
        })
    }

    /// Where a redirect leads.
    pub fn join(&self, location: &[u8]) -> Result<Self, &'static str> {
        let (own, location) = (self.to_string(), escaped(&mended(location))?);
        let own = UriAbsoluteStr::new(&own).map_err(|_| NO_URL)?;
        let resolved = UriReferenceStr::new(&location).map_err(|_| NO_URL)?.resolve_against(own);
        Self::parse(&resolved.to_string(), "")
    }
}

/// For a message about a text that is no URL. All before its last `@` may be a password.
pub fn without_credentials(text: &str) -> String {
    let Some((before, after)) = text.rsplit_once('@') else { return text.to_owned() };
    let scheme = before.find("://").map_or("", |at| &before[..at + "://".len()]);
    format!("{scheme}...@{after}")
}

fn basic_credentials(given: &str) -> HeaderValue {
    let mut pair: Vec<_> = percent_decode_str(given).collect();
    pair.extend((!given.contains(':')).then_some(b':'));
    HeaderValue::try_from(format!("Basic {}", STANDARD.encode(pair))).expect("Base64 is plain text")
}
