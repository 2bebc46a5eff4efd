//! A worker's host.
//!
//! A [`Host`] belongs to one thread. So workers put whole lines in one queue, and the host's session writes those: at its next
//! safepoint, and before it writes or waits itself. What was printed before a message was sent thus comes before what the receiver prints.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::family::Family;
use super::lock;
use crate::{Host, READER_GONE, Session, Stream};

/// The bytes at which workers wait for the queue to be written, and at which a line is passed on unfinished.
const MAX_QUEUED: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Output {
    queue: Mutex<Queue>,
    has_room: Condvar,
}

#[derive(Default)]
struct Queue {
    pieces: Vec<(Stream, Vec<u8>)>,
    bytes: usize,
    /// Why the latest piece could not be written, for the next worker that writes.
    failure: Option<io::Error>,
}

/// What the host says of itself once and for all.
pub(super) struct Surroundings {
    environment: Vec<(OsString, OsString)>,
    script_path: Option<PathBuf>,
    is_terminal: bool,
    colours_errors: bool,
}

/// It has no input, and the system's clocks.
pub(super) struct Relay {
    family: Arc<Family>,
    surroundings: Arc<Surroundings>,
    /// The unfinished line of each stream.
    lines: RefCell<[Vec<u8>; 2]>,
}

impl Surroundings {
    pub fn of(host: &dyn Host) -> Self {
        Self {
            environment: host.environment_os(),
            script_path: host.script_path(),
            is_terminal: host.is_terminal(),
            colours_errors: host.colours_errors(),
        }
    }
}

impl Relay {
    pub fn new(family: Arc<Family>, surroundings: Arc<Surroundings>) -> Self {
        Self { family, surroundings, lines: RefCell::default() }
    }

    pub fn end_lines(&self) {
        for stream in [Stream::Output, Stream::Error] {
            let line = std::mem::take(&mut self.lines.borrow_mut()[stream as usize]);
            if !line.is_empty() {
                // There is nobody left to tell.
                _ = self.send(stream, [&line, &[]]);
            }
        }
    }

    fn send(&self, stream: Stream, parts: [&[u8]; 2]) -> io::Result<()> {
        let Output { queue, has_room } = &self.family.output;
        let waited = has_room.wait_while(lock(queue), |queue| queue.bytes >= MAX_QUEUED);
        let mut queue = waited.unwrap_or_else(PoisonError::into_inner);
        if queue.pieces.is_empty() {
            self.family.head.get_attention();
        }
        match queue.pieces.last_mut().filter(|last| last.0 == stream) {
            Some((_, last)) => parts.iter().for_each(|part| last.extend_from_slice(part)),
            None => queue.pieces.push((stream, parts.concat())),
        }
        queue.bytes += parts[0].len() + parts[1].len();
        queue.failure.take().map_or(Ok(()), Err)
    }
}

impl Host for Relay {
    fn write(&self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        let line = &mut self.lines.borrow_mut()[stream as usize];
        let end = match bytes.iter().rposition(|&byte| byte == b'\n') {
            _ if line.len() + bytes.len() > MAX_QUEUED => bytes.len(),
            Some(last) => last + 1,
            None => 0,
        };
        let sent = if end > 0 { self.send(stream, [&std::mem::take(line), &bytes[..end]]) } else { Ok(()) };
        line.extend_from_slice(&bytes[end..]);
        sent
    }

    fn read_at_most(&self, _most: usize) -> io::Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn environment_os(&self) -> Vec<(OsString, OsString)> {
        self.surroundings.environment.clone()
    }

    fn script_path(&self) -> Option<PathBuf> {
        self.surroundings.script_path.clone()
    }

    fn is_terminal(&self) -> bool {
        self.surroundings.is_terminal
    }

    fn colours_errors(&self) -> bool {
        self.surroundings.colours_errors
    }
}

impl Session {
    /// Writes what the workers have printed, if this is the host's session. It raises nothing.
    #[inline]
    pub(crate) fn relay_output(&self) {
        if let Some(family) = self.kin.family.get().filter(|_| !self.is_worker()) {
            self.write_queue(&family.output);
        }
    }

    #[inline(never)]
    fn write_queue(&self, output: &Output) {
        let mut queue = lock(&output.queue);
        if queue.pieces.is_empty() {
            return;
        }
        let pieces = std::mem::take(&mut queue.pieces);
        queue.bytes = 0;
        drop(queue);
        output.has_room.notify_all();
        for (stream, bytes) in pieces {
            match self.host().write(stream, &bytes) {
                Ok(()) => {}
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                    self.ask_to_end(READER_GONE);
                    self.request_attention();
                }
                Err(error) => lock(&output.queue).failure = Some(error),
            }
        }
    }
}
