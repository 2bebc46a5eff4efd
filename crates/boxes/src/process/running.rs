//! A child on behalf of a session. Every wait for it is a loop of steps, each of which feeds it, gathers its output and looks at
//! the limits. So no full pipe holds either side up, and whatever cuts a wait short ends the child too.
//!
//! Other tasks run between two steps, and may use the same child. So it lies in a cell, which only a step borrows.

use std::cell::RefCell;
use std::io;
use std::time::{Duration, Instant};

use nyash_kernel::{ErrorKind, Outcome, Raised, Session};
use nyash_os::SIGINT;

use super::child::{Child, Notice, Streams};
use super::request::Request;
use crate::buffer;
use crate::patience::Patience;
use crate::scratch::append_bytes;
use crate::system::failed;

/// How much of the end of its stderr the error of `check` quotes, in bytes.
const QUOTED: usize = 2000;

// The command gives a signal five seconds in all, and the program's own clean-up comes after its child's.
// Ctrl-C nearly always reaches the child too, and a second signal could cut its clean-up short.
const AFTER_CTRL_C: Notice = Notice { head_start: Duration::from_secs(1), grace: Duration::from_secs(2) };
const AFTER_A_SIGNAL: Notice =
    Notice { head_start: Duration::from_millis(200), grace: Duration::from_secs(2) };
pub const AT_A_LIMIT: Notice = Notice { head_start: Duration::ZERO, grace: Duration::from_millis(500) };

pub struct Running {
    pub program: String,
    pub child: Child,
    /// Its stdout and stderr so far.
    pub outputs: [Vec<u8>; 2],
    /// The option `stdin`, and how much of it the child has had. After the last byte its input is closed.
    feed: Option<(Vec<u8>, usize)>,
    started: Instant,
    timeout: Option<Duration>,
    checks: bool,
    merges: bool,
}

impl Running {
    pub fn start(session: &Session, mut request: Request, streams: Streams) -> Result<Self, Raised> {
        session.flush()?;
        session.poll()?;
        let child = Child::start(&mut request, streams);
        let child = child.map_err(|error| match &request.folder {
            Some(folder) => failed(session, &format!("run `{}` in", request.program), folder, error),
            None => failed(session, "run", request.program, error),
        })?;
        Ok(Self {
            program: request.program.to_owned(),
            child,
            outputs: Default::default(),
            feed: request.input.map(|bytes| (bytes, 0)),
            started: Instant::now(),
            timeout: request.timeout,
            checks: request.checks,
            merges: request.merges,
        })
    }

    /// The bytes that it holds.
    pub fn footprint(&self) -> usize {
        let feed = self.feed.as_ref().map_or(0, |(bytes, _)| bytes.len());
        feed + self.outputs.iter().map(Vec::capacity).sum::<usize>() + self.child.footprint()
    }

    pub fn takes_writes(&self) -> bool {
        self.feed.is_none() && self.child.has_input_open()
    }

    /// The option `stdin` is still given whole.
    pub fn close_input(&mut self) {
        if self.feed.is_none() {
            self.child.close_input();
        }
    }

    /// Ends the child, since a wait for it has been cut short.
    pub fn give_up(&mut self, session: &Session) {
        self.child.end(match session.signal() {
            Some(SIGINT) => AFTER_CTRL_C,
            // Each task may have a child, and their head starts would add up.
            Some(_) if session.others_could_run() => Notice { head_start: Duration::ZERO, ..AFTER_A_SIGNAL },
            Some(_) => AFTER_A_SIGNAL,
            None => AT_A_LIMIT,
        });
    }

    /// It changes whenever a step has moved a stream on.
    fn position(&self, writing: &[u8]) -> impl PartialEq + use<> {
        let fed = self.feed.as_ref().map(|(_, given)| *given);
        (self.outputs.each_ref().map(Vec::len), fed, writing.len(), self.child.has_output_open())
    }

    fn step(&mut self, session: &Session, writing: &mut &[u8], may_block: bool) -> Result<(), Raised> {
        session.flush()?;
        if let Some(timeout) = self.timeout
            && self.started.elapsed() >= timeout
            && (self.child.has_writers() || self.status(session)?.is_none())
        {
            let (program, time) = (&self.program, timeout.as_micros() as f64 / 1000.0);
            return Err(session.raise(ErrorKind::Timeout, format!("`{program}` did not end within {time} ms")));
        }
        let cannot_run = |error| failed(session, "run", &self.program, error);
        let pieces = match &mut self.feed {
            Some((bytes, given)) => {
                let mut rest = &bytes[*given..];
                let pieces = self.child.exchange(&mut rest, may_block);
                *given = bytes.len() - rest.len();
                pieces
            }
            None => self.child.exchange(writing, may_block),
        };
        for (output, piece) in self.outputs.iter_mut().zip(pieces.map_err(cannot_run)?) {
            append_bytes(session, output, piece)?;
        }
        self.end_feed();
        session.admit_draft(self.outputs[0].len() + self.outputs[1].len())?;
        session.poll()
    }

    /// Gives the child as much of the option `stdin` as it takes without a wait.
    pub fn begin_feed(&mut self, session: &Session) -> Result<(), Raised> {
        if let Some((bytes, given)) = &mut self.feed {
            let mut rest = &bytes[..];
            self.child.offer(&mut rest).map_err(|error| failed(session, "run", &self.program, error))?;
            *given = bytes.len() - rest.len();
        }
        self.end_feed();
        Ok(())
    }

    fn end_feed(&mut self) {
        if self.feed.take_if(|(bytes, given)| *given == bytes.len()).is_some() {
            self.child.close_input();
        }
    }

    /// As a shell shows it, if the child has ended.
    pub fn status(&mut self, session: &Session) -> Result<Option<i64>, Raised> {
        self.child.status().map_err(|error| self.failure(session, "wait for", error))
    }

    /// Applies the option `check` to the status of a child that has ended.
    fn check(&self, session: &Session, status: i64) -> Result<i64, Raised> {
        // A Ctrl-C that has ended the child is not the child's own failure.
        session.poll()?;
        if status == 0 || !self.checks {
            return Ok(status);
        }
        let errors = self.outputs[if self.merges { 0 } else { 1 }].trim_ascii_end();
        let end = String::from_utf8_lossy(&errors[errors.len().saturating_sub(QUOTED)..]);
        let lead = match errors.len() {
            0 => "",
            1..=QUOTED => ": ",
            _ => ": ...",
        };
        let end = end.trim_start_matches(char::REPLACEMENT_CHARACTER);
        Err(session.raise(ErrorKind::Io, format!("`{}` ended with status {status}{lead}{end}", self.program)))
    }

    pub fn failure(&self, session: &Session, action: &str, error: io::Error) -> Raised {
        failed(session, action, &self.program, error)
    }
}

/// One call's wait for a child.
pub struct Waiting<'a> {
    session: &'a Session,
    running: &'a RefCell<Running>,
    patience: Patience,
}

impl<'a> Waiting<'a> {
    pub fn new(session: &'a Session, running: &'a RefCell<Running>) -> Self {
        Self { session, running, patience: Patience::default() }
    }

    /// Waits a little. What the child takes of `writing` meanwhile is cut from its front.
    pub fn step(&mut self, writing: &mut &[u8]) -> Result<(), Raised> {
        let session = self.session;
        let may_block = self.patience.before_looking(session).inspect_err(|_| {
            // A task that is only cancelled leaves the child to whoever holds it.
            if session.signal().is_some() || session.halt().is_some() {
                self.running.borrow_mut().give_up(session);
            }
        })?;
        let running = &mut *self.running.borrow_mut();
        let before = running.position(writing);
        running.step(session, writing, may_block).inspect_err(|_| running.give_up(session))?;
        if running.position(writing) != before {
            self.patience.note_progress();
        }
        Ok(())
    }

    /// With the option `check`, the end of its output must not pass for the whole of it if the child has failed.
    pub fn check_at_end(&mut self) -> Result<(), Raised> {
        if self.running.borrow().checks {
            self.running.borrow_mut().close_input();
            self.status()?;
        }
        Ok(())
    }

    /// Steps until the child has ended, and applies the option `check`.
    pub fn status(&mut self) -> Result<i64, Raised> {
        loop {
            let status = self.running.borrow_mut().status(self.session)?;
            match status {
                Some(status) => return self.running.borrow().check(self.session, status),
                None => self.step(&mut &[][..])?,
            }
        }
    }
}

pub fn text_or_buffer(session: &Session, bytes: Vec<u8>) -> Outcome {
    match String::from_utf8(bytes) {
        Ok(text) => session.text(&text),
        Err(error) => buffer::adopt(session, error.into_bytes()),
    }
}
