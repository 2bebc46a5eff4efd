//! One call of `env.run`: it gathers the child's output while it watches the host's limits.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use nix::libc::SIGINT;
use nyash_kernel::{Counted, ErrorKind, Outcome, Raised, Session, Value};

use super::child::{Child, Notice};
use crate::call::Call;
use crate::map::new_map;
use crate::scratch::{append_bytes, collect};
use crate::system::{self, failed};
use crate::{buffer, env};

/// What is kept for an argument besides its bytes.
const PER_ARGUMENT: usize = 64;

// The command gives a signal five seconds in all, and the program's own clean-up comes after its child's.
// Ctrl-C nearly always reaches the child too, and a second signal could cut its clean-up short.
const AFTER_CTRL_C: Notice = Notice { head_start: Duration::from_secs(1), grace: Duration::from_secs(2) };
const AFTER_A_SIGNAL: Notice =
    Notice { head_start: Duration::from_millis(200), grace: Duration::from_secs(2) };
const AT_A_LIMIT: Notice = Notice { head_start: Duration::ZERO, grace: Duration::from_millis(500) };

pub fn run(c: &Call) -> Outcome {
    let session = c.session;
    let program = system::path(c, 0)?;
    let mut counted = Vec::new();
    let mut arguments = Vec::new();
    for argument in c.list(1)?.iter() {
        let bytes = bytes_of(session, &argument)?.ok_or_else(|| {
            let found = session.type_name(&argument);
            session.raise(
                ErrorKind::Type,
                format!("the arguments of a program are strings or buffers, not {found}"),
            )
        })?;
        counted.push(Counted::new(session, bytes.len() + PER_ARGUMENT)?);
        arguments.push(OsString::from_vec(bytes));
    }
    let input = c.optional(2, |c, index| {
        bytes_of(session, &c.args[index])?.ok_or_else(|| c.wrong_type(index, "a string or a buffer"))
    })?;
    counted.push(Counted::new(session, input.as_ref().map_or(0, Vec::len))?);
    let variables = env::variables(session)?;
    session.flush()?;
    session.poll()?;

    let cannot_run = |error| failed(session, "run", program, error);
    let mut child = Child::start(program, arguments, variables, input).map_err(cannot_run)?;
    let mut outputs = [Vec::new(), Vec::new()];
    let status = gather(session, &mut child, &mut outputs, cannot_run).inspect_err(|_| {
        child.end(match session.signal() {
            Some(SIGINT) => AFTER_CTRL_C,
            Some(_) => AFTER_A_SIGNAL,
            None => AT_A_LIMIT,
        });
    })?;
    let [stdout, stderr] = outputs;
    let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(-1);
    let entries = [
        (session.text("status")?, i64::from(code).into()),
        (session.text("stdout")?, text_or_buffer(session, stdout)?),
        (session.text("stderr")?, text_or_buffer(session, stderr)?),
    ];
    new_map(session, entries)
}

fn gather(
    session: &Session,
    child: &mut Child,
    outputs: &mut [Vec<u8>; 2],
    cannot_run: impl Fn(io::Error) -> Raised,
) -> Result<ExitStatus, Raised> {
    loop {
        let pieces = child.exchange().map_err(&cannot_run)?;
        for (output, piece) in outputs.iter_mut().zip(pieces) {
            append_bytes(session, output, piece)?;
        }
        session.admit_draft(outputs[0].len() + outputs[1].len())?;
        let status = if child.has_output_open() { None } else { child.status().map_err(&cannot_run)? };
        // This comes last, so that a Ctrl-C which has ended the child is not taken for the child's own failure.
        session.poll()?;
        if let Some(status) = status {
            return Ok(status);
        }
    }
}

/// A copy of a string's or a buffer's bytes.
fn bytes_of(session: &Session, value: &Value) -> Result<Option<Vec<u8>>, Raised> {
    let copy = |bytes: &[u8]| collect(session, bytes.len(), bytes.iter().copied());
    match value.as_str() {
        Some(text) => copy(text.as_bytes()).map(Some),
        None => buffer::buffer_bytes(value).map(|bytes| copy(&bytes)).transpose(),
    }
}

fn text_or_buffer(session: &Session, bytes: Vec<u8>) -> Outcome {
    match String::from_utf8(bytes) {
        Ok(text) => session.text(&text),
        Err(error) => buffer::adopt(session, error.into_bytes()),
    }
}
