//! `env.run`. A thread serves each of the child's pipes, so that none of them fills and stops it, while the session's
//! own thread gathers the output and watches the host's limits.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::Duration;

use nyash_kernel::{Counted, ErrorKind, Of, Outcome, Provider, Raised, Session, Signature, Value};

use crate::call::Call;
use crate::map::{new_map, table_of};
use crate::scratch::{append_bytes, collect};
use crate::system::{self, failed, system_method};
use crate::time::POLL_INTERVAL;
use crate::{buffer, env};

const PART: Of = Of::Either(&[Of::Integer, Of::Text, buffer::FRESH.result]);
const REPORT: Signature = Signature::gives(Of::New { class: "MapBox", items: &PART, keys: &Of::Text });
/// Pieces of output that may wait for the session's thread.
const BACKLOG: usize = 8;
/// What a `Command` keeps for an argument besides its bytes.
const PER_ARGUMENT: usize = 64;

/// Some output, and whether it is stdout (0) or stderr (1).
type Piece = io::Result<(usize, Vec<u8>)>;

pub fn provider() -> Provider {
    Provider::new("kernel:process@1.0").function(system_method("env.run", 2..=3, REPORT, run))
}

/// A child that does not outlive a call that fails.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // Neither does anything to a child that has been waited for.
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn run(c: &Call) -> Outcome {
    let (session, program) = (c.session, system::path(c, 0)?);
    let arguments = c.list(1)?.iter().map(|argument| argument.as_str().map_or(0, str::len) + PER_ARGUMENT);
    let _arguments = Counted::new(session, arguments.fold(0, usize::saturating_add))?;
    let (mut command, input) = (command(c)?, c.optional(2, input)?);
    let _input = Counted::new(session, input.as_ref().map_or(0, Vec::len))?;
    command.stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() });
    session.flush()?;
    let cannot_run = |error: io::Error| failed(session, "run", program, error);
    let mut child =
        Running(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(cannot_run)?);
    let (sender, pieces) = mpsc::sync_channel(BACKLOG);
    serve(&mut child.0, input, sender).map_err(cannot_run)?;

    let mut outputs = [Vec::new(), Vec::new()];
    loop {
        session.poll()?;
        match pieces.recv_timeout(POLL_INTERVAL) {
            Ok(piece) => {
                let (stream, bytes) = piece.map_err(cannot_run)?;
                append_bytes(session, &mut outputs[stream], &bytes)?;
                session.admit_draft(outputs[0].len() + outputs[1].len())?;
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    // A child nearly always ends as its pipes close, so the first pauses are short.
    let mut pause = Duration::from_micros(20);
    let status = loop {
        if let Some(status) = child.0.try_wait().map_err(cannot_run)? {
            break status;
        }
        session.poll()?;
        thread::sleep(pause);
        pause = POLL_INTERVAL.min(pause * 2);
    };
    let [stdout, stderr] = outputs;
    let entries = [
        (session.text("status")?, status_code(status).into()),
        (session.text("stdout")?, text_or_buffer(session, stdout)?),
        (session.text("stderr")?, text_or_buffer(session, stderr)?),
    ];
    new_map(session, entries)
}

fn command(c: &Call) -> Result<Command, Raised> {
    let mut command = Command::new(c.str(0)?);
    for argument in c.list(1)?.iter() {
        command.arg(argument.as_str().ok_or_else(|| {
            let found = c.session.type_name(&argument);
            c.session.raise(ErrorKind::Type, format!("the arguments of a program are strings, not {found}"))
        })?);
    }
    command.env_clear();
    for (name, value) in table_of(&env::variables(c.session)?).iter() {
        command.envs(name.as_str().zip(value.as_str()));
    }
    Ok(command)
}

fn input(c: &Call, index: usize) -> Result<Vec<u8>, Raised> {
    let copy = |bytes: &[u8]| collect(c.session, bytes.len(), bytes.iter().copied());
    match (c.args[index].as_str(), buffer::buffer_bytes(&c.args[index])) {
        (Some(text), _) => copy(text.as_bytes()),
        (_, Some(bytes)) => copy(&bytes),
        _ => Err(c.wrong_type(index, "a string or a buffer")),
    }
}

/// Starts the threads. Each ends when its pipe closes, or when its next piece finds nobody listening.
fn serve(child: &mut Child, input: Option<Vec<u8>>, sender: SyncSender<Piece>) -> io::Result<()> {
    if let Some((mut pipe, input)) = child.stdin.take().zip(input) {
        // A child is free to leave its input unread.
        thread::Builder::new().spawn(move || _ = pipe.write_all(&input))?;
    }
    child.stdout.take().map_or(Ok(()), |pipe| forward(pipe, 0, sender.clone()))?;
    child.stderr.take().map_or(Ok(()), |pipe| forward(pipe, 1, sender))
}

fn forward(pipe: impl Read + Send + 'static, stream: usize, sender: SyncSender<Piece>) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(64 * 1024, pipe);
    let pump = move || {
        loop {
            let piece = reader.fill_buf().map(|bytes| (stream, bytes.to_vec()));
            let len = piece.as_ref().map_or(0, |(_, bytes)| bytes.len());
            reader.consume(len);
            if sender.send(piece).is_err() || len == 0 {
                return;
            }
        }
    };
    thread::Builder::new().spawn(pump).map(drop)
}

fn status_code(status: ExitStatus) -> i64 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + i64::from(signal);
    }
    status.code().map_or(-1, i64::from)
}

fn text_or_buffer(session: &Session, bytes: Vec<u8>) -> Result<Value, Raised> {
    match String::from_utf8(bytes) {
        Ok(text) => session.text(&text),
        Err(error) => buffer::adopt(session, error.into_bytes()),
    }
}
