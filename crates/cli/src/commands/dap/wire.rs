//! The protocol's messages as bytes.
//!
//! Its streams are moved to descriptors that no child process inherits. Stdin is then empty, and stdout and stderr are pipes whose bytes
//! become events, so nothing that a plugin or a child reads or writes can touch the protocol.

use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use encoding_rs::{Decoder, UTF_8};
use nyash::Stream;
use nyash_os::{Standard, processes, streams};
use serde_json::{Value, json};

/// The capacity of a pipe on Linux.
const PIPE_SIZE: usize = 64 << 10;

/// A response's body, which may be null, or why there is none.
pub type Reply = Result<Value, String>;

pub struct Request {
    seq: i32,
    pub command: String,
    pub arguments: Value,
}

impl Request {
    pub fn optional<'a, T>(
        &'a self,
        name: &str,
        read: fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        member(&self.arguments, name, read)
    }

    pub fn required<'a, T>(&'a self, name: &str, read: fn(&'a Value) -> Option<T>) -> Result<T, String> {
        self.optional(name, read)?.ok_or_else(|| format!("`{}` needs `{name}`", self.command))
    }
}

pub fn member<'a, T>(
    object: &'a Value,
    name: &str,
    read: fn(&'a Value) -> Option<T>,
) -> Result<Option<T>, String> {
    let given = object.get(name).filter(|value| !value.is_null());
    given.map(|value| read(value).ok_or_else(|| format!("`{name}` cannot be {value}"))).transpose()
}

pub fn as_u32(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

pub struct Wire {
    sender: Mutex<Sender>,
    /// For stdout and stderr. They are read only under that lock.
    pipes: [PipeReader; 2],
}

struct Sender {
    editor: File,
    seq: i32,
    /// A character may be split between two writes.
    decoders: [Decoder; 2],
}

impl Wire {
    /// Gives the requests too.
    pub fn take_over() -> io::Result<(Arc<Self>, BufReader<File>)> {
        let (input, editor) = (streams::set_aside(Standard::Input)?, streams::set_aside(Standard::Output)?);
        streams::redirect(Standard::Input, io::pipe()?.0)?;
        let capture = |stream| {
            io::pipe().and_then(|(reader, writer)| streams::redirect(stream, writer).map(|()| reader))
        };
        let pipes = [capture(Standard::Output)?, capture(Standard::Error)?];
        let decoders = [(); 2].map(|()| UTF_8.new_decoder_without_bom_handling());
        let wire = Arc::new(Self { sender: Mutex::new(Sender { editor, seq: 0, decoders }), pipes });
        let pump = wire.clone();
        std::thread::spawn(move || {
            loop {
                pump.have_bytes_within(Duration::from_secs(1));
                drop(pump.sender());
            }
        });
        Ok((wire, BufReader::new(input)))
    }

    fn have_bytes_within(&self, spell: Duration) -> [bool; 3] {
        processes::wait_for(self.pipes.each_ref().map(Some), None, spell).unwrap_or_default()
    }

    /// What is in the pipes was written earlier than any message that is about to be sent.
    fn sender(&self) -> MutexGuard<'_, Sender> {
        let mut sender = self.sender.lock().unwrap_or_else(PoisonError::into_inner);
        let pipes = self
            .pipes
            .iter()
            .zip([Stream::Output, Stream::Error])
            .zip(self.have_bytes_within(Duration::ZERO));
        for ((mut pipe, stream), _) in pipes.filter(|&(_, has_bytes)| has_bytes) {
            let mut buffer = vec![0; PIPE_SIZE];
            let length = pipe.read(&mut buffer).unwrap_or(0);
            sender.output(stream, &buffer[..length]);
        }
        sender
    }

    /// The next request, or nothing at the end of the input. Anything else is reported and passed over.
    pub fn read(&self, input: &mut impl BufRead) -> Option<Request> {
        loop {
            let body = nyash_tools::server::read_frame(input).ok()??;
            let message = body
                .map_err(String::from)
                .and_then(|body| serde_json::from_slice(&body).map_err(|error| error.to_string()));
            match message.and_then(request) {
                Ok(request) => return Some(request),
                Err(reason) => self.say(&format!("a message to the debugger was ignored: {reason}")),
            }
        }
    }

    pub fn respond(&self, request: &Request, reply: Reply) {
        let mut message = json!({ "type": "response", "request_seq": request.seq, "command": request.command, "success": reply.is_ok() });
        match reply {
            Ok(Value::Null) => {}
            Ok(body) => message["body"] = body,
            Err(reason) => (message["message"], message["body"]) = (reason.into(), json!({})),
        }
        self.sender().send(message);
    }

    pub fn event(&self, event: &str, body: Value) {
        self.sender().event(event, body);
    }

    /// A line from the debugger itself.
    pub fn say(&self, line: &str) {
        self.event("output", json!({ "category": "console", "output": format!("{line}\n") }));
    }

    pub fn output(&self, stream: Stream, bytes: &[u8]) {
        self.sender().output(stream, bytes);
    }
}

impl Sender {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let (at, category) = if stream == Stream::Output { (0, "stdout") } else { (1, "stderr") };
        for piece in bytes.chunks(PIPE_SIZE) {
            let decoder = &mut self.decoders[at];
            let mut text =
                String::with_capacity(decoder.max_utf8_buffer_length(piece.len()).expect("a piece is short"));
            _ = decoder.decode_to_string(piece, &mut text, false);
            if !text.is_empty() {
                self.event("output", json!({ "category": category, "output": text }));
            }
        }
    }

    fn event(&mut self, event: &str, body: Value) {
        self.send(json!({ "type": "event", "event": event, "body": body }));
    }

    /// If the editor has gone, the end of its requests says so.
    fn send(&mut self, mut message: Value) {
        self.seq = self.seq % i32::MAX + 1;
        message["seq"] = self.seq.into();
        let body = message.to_string();
        _ = self.editor.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes());
    }
}

fn request(mut message: Value) -> Result<Request, String> {
    let seq = message["seq"].as_i64().and_then(|seq| seq.try_into().ok());
    match (message["type"].as_str(), seq, message["command"].as_str().map(String::from)) {
        (Some("request"), Some(seq), Some(command)) => {
            Ok(Request { seq, command, arguments: message["arguments"].take() })
        }
        _ => Err("it is no request with a `seq` and a `command`".into()),
    }
}
