//! Messages as bytes: JSON-RPC, each with a header that gives its length.
//!
//! An editor waits for the answer to every request, so a message that cannot be used still has to tell its id. That is
//! why this does not go through `lsp_server::Message`, which keeps nothing of such a message, and takes a request whose
//! id has over 32 bits for a notification.

use std::io::{self, BufRead, Read, Write};

use lsp_server::ErrorCode;
use serde_json::{Value, json};

/// Why a request has no result.
pub type Refusal = (ErrorCode, String);

pub enum Incoming {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// A response, or a notification that cannot be read and changes no text.
    Unimportant,
    /// A request that cannot be carried out.
    Invalid {
        id: Value,
        refusal: Refusal,
    },
    /// Text for a document that cannot be read, with the URI if that shows.
    Lost {
        uri: Option<String>,
        reason: String,
    },
    /// It may have been anything.
    Garbled {
        reason: String,
    },
}

/// The next message, or nothing at the end of the input.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<Incoming>> {
    Ok(read_frame(input)?.map(|frame| match frame {
        Ok(body) => {
            serde_json::from_slice(&body).map_or_else(|error| identify(&body, error.to_string()), classify)
        }
        Err(reason) => Incoming::Garbled { reason: reason.into() },
    }))
}

/// The same as bytes, or why it has none. The Debug Adapter Protocol frames its messages in this way too.
pub fn read_frame(input: &mut impl BufRead) -> io::Result<Option<Result<Vec<u8>, &'static str>>> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        if input.read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        if line.trim().is_empty() {
            break;
        }
        // After a wrong length, the rest of that message stands before this header.
        if let Some((_, value)) = line.rsplit_once("content-length:") {
            length = value.trim().parse().ok();
        }
    }
    let Some(length) = length else {
        return Ok(Some(Err("its header gives no length")));
    };
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body)?;
    Ok((body.len() as u64 == length).then_some(Ok(body)))
}

fn classify(message: Value) -> Incoming {
    let invalid =
        |id, reason: &str| Incoming::Invalid { id, refusal: (ErrorCode::InvalidRequest, reason.into()) };
    let Value::Object(mut fields) = message else {
        return invalid(Value::Null, "a message must be an object");
    };
    let params = fields.remove("params").unwrap_or_default();
    match (fields.remove("id"), fields.remove("method")) {
        (Some(id), Some(Value::String(method))) => Incoming::Request { id, method, params },
        (None, Some(Value::String(method))) => Incoming::Notification { method, params },
        _ if fields.contains_key("result") || fields.contains_key("error") => Incoming::Unimportant,
        (id, _) => invalid(id.unwrap_or_default(), "the message names no method"),
    }
}

/// Finds out whose message it is, where the fault is a string that is no text, such as half of a surrogate pair. The
/// strings are spoilt on the way, so nothing else of the message is used.
fn identify(body: &[u8], reason: String) -> Incoming {
    let spoilt = String::from_utf8_lossy(body).replace("\\ud", "\\u1").replace("\\uD", "\\u1");
    match serde_json::from_str(&spoilt).map(classify) {
        Ok(Incoming::Request { id, .. } | Incoming::Invalid { id, .. }) => {
            Incoming::Invalid { id, refusal: (ErrorCode::ParseError, reason) }
        }
        Ok(Incoming::Notification { method, params })
            if matches!(&*method, "textDocument/didOpen" | "textDocument/didChange") =>
        {
            let uri = params["textDocument"]["uri"].as_str().filter(|uri| uri.is_ascii());
            Incoming::Lost { uri: uri.map(String::from), reason }
        }
        Ok(_) => Incoming::Unimportant,
        Err(_) => Incoming::Garbled { reason },
    }
}

pub fn response(id: Value, result: Result<Value, Refusal>) -> Value {
    match result {
        Ok(result) => json!({ "id": id, "result": result }),
        Err((code, message)) => json!({ "id": id, "error": { "code": code as i32, "message": message } }),
    }
}

pub fn write(output: &mut dyn Write, mut message: Value) -> io::Result<()> {
    message["jsonrpc"] = "2.0".into();
    let body = message.to_string();
    write!(output, "Content-Length: {}\r\n\r\n{body}", body.len())?;
    output.flush()
}
