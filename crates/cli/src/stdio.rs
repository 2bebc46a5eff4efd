//! The process's standard streams, and the [`Host`] that gives them to a session.
//!
//! Stdout has a buffer of our own, because a signal handler must be able to flush it. It is flushed when it is full,
//! before stdin is read or stderr is written, at each line on a terminal, and when the session finishes.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use encoding_rs::{Encoding, UTF_8};
use nyash::{Host, Stream};
use nyash_os::{Standard, streams};

use crate::decoded::Decoded;
use crate::environment::variable;
use crate::failure::Failure;

/// The capacity of a pipe on Linux.
const BUFFER_SIZE: usize = 64 << 10;

/// Once a run is stopping, a reader that takes nothing for this long is given up, so that the clean-up can go on.
const STALL: Duration = Duration::from_secs(1);

const OUTPUT_LOST: &str = "error: cannot write the rest of the output\n";

static OUTPUT: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static HAS_LOST_READER: AtomicBool = AtomicBool::new(false);
static IS_STOPPING: AtomicBool = AtomicBool::new(false);
/// By descriptor.
static IS_GIVEN_UP: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

/// Whether a write to stdout has found that its reader has gone.
pub fn has_lost_reader() -> bool {
    HAS_LOST_READER.load(Ordering::Relaxed)
}

/// Whether a signal has come, or the limit has passed. Safe in a signal handler.
pub fn is_stopping() -> bool {
    IS_STOPPING.load(Ordering::SeqCst)
}

pub fn set_stopping(is_stopping: bool) {
    IS_STOPPING.store(is_stopping, Ordering::SeqCst);
}

/// All the bytes of stdin.
pub fn read_all() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    Stdin(Rc::default()).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Writes the command's own output. A reader that has gone is no failure here; see [`has_lost_reader`].
pub fn print(text: &(impl AsRef<[u8]> + ?Sized)) -> Result<(), Failure> {
    match Descriptor(Standard::Output).write_all(text.as_ref()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::message(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a failure to stderr, and gives the exit status that it stands for.
pub fn report(failure: &Failure) -> i32 {
    let (text, status) = match failure {
        Failure::Usage(message) => (format!("error: {message}\n\nFor more information, try '--help'.\n"), 2),
        Failure::Nyash(error) => (error.report(colours_errors()), 1),
    };
    print_error(&text);
    status
}

/// Safe in a signal handler.
pub fn print_error(text: &str) {
    // There is nowhere left to say that stderr failed.
    _ = Descriptor(Standard::Error).write_all(text.as_bytes());
}

pub fn colours_errors() -> bool {
    colours(io::stderr())
}

pub fn colours_output() -> bool {
    colours(io::stdout())
}

fn colours(stream: impl IsTerminal) -> bool {
    stream.is_terminal()
        && variable("NO_COLOR").is_none()
        && variable("TERM").is_none_or(|term| term != "dumb")
}

/// For a signal handler that is about to end the process. It fails if the signal came in the middle of a write.
pub fn try_last_flush() -> bool {
    let Ok(mut buffer) = OUTPUT.try_lock() else { return false };
    if Descriptor(Standard::Output).write_all(&buffer).is_err() && !has_lost_reader() {
        print_error(OUTPUT_LOST);
    }
    buffer.clear();
    true
}

#[derive(Default)]
pub struct StandardHost {
    is_terminal: OnceCell<bool>,
    /// Whether the output has left a terminal's cursor in the middle of a line.
    is_mid_line: Cell<bool>,
    /// The failure of a flush that was made on behalf of another stream. The next use of stdout gives it.
    failure: Cell<Option<io::Error>>,
    input: RefCell<Option<Box<dyn BufRead>>>,
    is_impatient: Rc<Cell<bool>>,
    /// What has been read of a line. It outlasts an interrupted read.
    line: RefCell<Vec<u8>>,
    /// The last line ended in CR, so an LF that comes next belongs to it. Looking at once could mean a wait.
    is_after_cr: Cell<bool>,
    has_line_ready: Cell<bool>,
    lines_read: Cell<usize>,
    max_memory: Option<usize>,
}

impl StandardHost {
    /// Ends a line that a program has left open on a terminal, so that a prompt does not overwrite it.
    pub fn end_line(&self) {
        if self.is_mid_line.take() {
            _ = self.write_output(b"\n", true);
        }
    }

    pub fn new(max_memory: Option<usize>) -> Self {
        Self { max_memory, ..Self::default() }
    }

    fn write_output(&self, bytes: &[u8], flush: bool) -> io::Result<()> {
        if let Some(error) = self.failure.take() {
            return Err(error);
        }
        let mut buffer = OUTPUT.lock().unwrap_or_else(PoisonError::into_inner);
        if !flush && buffer.len() + bytes.len() <= BUFFER_SIZE {
            buffer.extend_from_slice(bytes);
            return Ok(());
        }
        let mut stdout = Descriptor(Standard::Output);
        let written = stdout.write_all(&buffer).and_then(|()| stdout.write_all(bytes));
        buffer.clear();
        written
    }

    /// Stdin, from where the last line ended. The first use opens it.
    fn input(
        &self,
        open: fn(RawInput) -> io::Result<Box<dyn BufRead>>,
    ) -> io::Result<RefMut<'_, Box<dyn BufRead>>> {
        if !self.has_line_ready.take() {
            self.flush_for_another_stream();
        }
        let mut input = match RefMut::filter_map(self.input.borrow_mut(), Option::as_mut) {
            Ok(input) => input,
            Err(unopened) => {
                let opened = open(BufReader::with_capacity(BUFFER_SIZE, Stdin(self.is_impatient.clone())))?;
                RefMut::map(unopened, |input| input.insert(opened))
            }
        };
        if self.is_after_cr.get() && input.fill_buf()?.starts_with(b"\n") {
            input.consume(1);
        }
        self.is_after_cr.set(false);
        Ok(input)
    }

    fn flush_for_another_stream(&self) {
        self.failure.set(self.flush().err());
    }
}

impl Host for StandardHost {
    fn write(&self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        if stream == Stream::Output {
            let is_terminal = Host::is_terminal(self);
            if is_terminal && let Some(&last) = bytes.last() {
                self.is_mid_line.set(last != b'\n');
            }
            return self.write_output(bytes, is_terminal && bytes.contains(&b'\n'));
        }
        self.flush_for_another_stream();
        match Descriptor(Standard::Error).write_all(bytes) {
            // Only the loss of stdout's reader ends the run.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written,
        }
    }

    fn flush(&self) -> io::Result<()> {
        self.write_output(&[], true)
    }

    fn read_line(&self) -> io::Result<Option<String>> {
        let mut input = self.input(decoded_input)?;
        // A line is held twice while it is copied to the session's heap.
        let too_long = self.max_memory.unwrap_or(usize::MAX).div_ceil(2);
        self.has_line_ready.set(read_to_line_end(&mut **input, &mut self.line.borrow_mut(), too_long)?);
        let mut line = self.line.take();
        match line.len() {
            0 => return Ok(None),
            length if length == too_long => return Err(io::ErrorKind::OutOfMemory.into()),
            _ => {}
        }
        self.is_mid_line.set(false);
        self.lines_read.update(|count| count + 1);
        self.is_after_cr.set(line.pop_if(|last| ends_line(last)) == Some(b'\r'));
        let invalid = |_| io::Error::other(format!("line {} is not valid UTF-8", self.lines_read.get()));
        String::from_utf8(line).map(Some).map_err(invalid)
    }

    fn let_reads_block(&self, may_block: bool) {
        self.is_impatient.set(!may_block);
    }

    fn has_line_ready(&self) -> bool {
        self.has_line_ready.get()
    }

    fn read_bytes(&self) -> io::Result<Vec<u8>> {
        self.read_at_most(usize::MAX)
    }

    fn read_at_most(&self, most: usize) -> io::Result<Vec<u8>> {
        // A task that was cancelled may have left the start of a line.
        if let line @ [_, ..] = &self.line.take()[..] {
            let (given, kept) = line.split_at(line.len().min(most));
            self.line.replace(kept.to_vec());
            return Ok(given.to_vec());
        }
        let mut input = self.input(|raw| Ok(Box::new(raw)))?;
        let ready = input.fill_buf()?;
        let ready = ready[..ready.len().min(most)].to_vec();
        input.consume(ready.len());
        Ok(ready)
    }

    fn environment_os(&self) -> Vec<(OsString, OsString)> {
        std::env::vars_os().collect()
    }

    fn is_terminal(&self) -> bool {
        *self.is_terminal.get_or_init(|| io::stdout().is_terminal())
    }

    fn colours_errors(&self) -> bool {
        colours_errors()
    }
}

fn ends_line(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Unlike `read_until`, it gives up when a signal interrupts it, and when memory is refused. Gives whether the
/// buffer has all of the next line too.
fn read_to_line_end(input: &mut dyn BufRead, line: &mut Vec<u8>, max_length: usize) -> io::Result<bool> {
    let mut has_next = false;
    while line.len() < max_length && !line.last().is_some_and(ends_line) {
        let ready = input.fill_buf()?;
        let ready = &ready[..ready.len().min(max_length - line.len())];
        if ready.is_empty() {
            break;
        }
        let taken = memchr::memchr2(b'\n', b'\r', ready).map_or(ready.len(), |end| end + 1);
        line.try_reserve(taken)
            .map_err(|_| io::Error::other("the system has no memory for so long a line"))?;
        line.extend_from_slice(&ready[..taken]);
        // The very next byte may be the LF of this line's CRLF.
        has_next = ready.get(taken + 1..).is_some_and(|rest| memchr::memchr2(b'\n', b'\r', rest).is_some());
        input.consume(taken);
    }
    Ok(has_next)
}

type RawInput = BufReader<Stdin>;

/// While its flag is set, a read that would block fails.
struct Stdin(Rc<Cell<bool>>);

impl Read for Stdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.0.get() && !streams::is_ready_within(Standard::Input, Duration::ZERO)? {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        streams::read(buffer)
    }
}

/// Stdin as UTF-8, without its byte order mark.
fn decoded_input(mut input: RawInput) -> io::Result<Box<dyn BufRead>> {
    let (encoding, mark) = Encoding::for_bom(input.fill_buf()?).unwrap_or((UTF_8, 0));
    input.consume(mark);
    Ok(if encoding == UTF_8 {
        Box::new(input)
    } else {
        Box::new(BufReader::new(Decoded::new(input, encoding)))
    })
}

/// Stdout or stderr, without any buffer.
struct Descriptor(Standard);

impl Descriptor {
    /// Whether the reader takes nothing for [`STALL`].
    fn stalls(&self) -> bool {
        let start = Instant::now();
        loop {
            let left = STALL.saturating_sub(start.elapsed());
            if let Ok(is_ready) = streams::is_ready_within(self.0, left) {
                return !is_ready;
            }
        }
    }
}

impl Write for Descriptor {
    fn write(&mut self, mut bytes: &[u8]) -> io::Result<usize> {
        let is_given_up = &IS_GIVEN_UP[self.0 as usize];
        if !is_stopping() {
            is_given_up.store(false, Ordering::Relaxed);
        } else if is_given_up.load(Ordering::Relaxed) || self.stalls() {
            if !is_given_up.swap(true, Ordering::Relaxed) && self.0 == Standard::Output {
                print_error(OUTPUT_LOST);
            }
            return Ok(bytes.len());
        } else {
            bytes = &bytes[..bytes.len().min(streams::PIPE_PIECE)];
        }
        let written = streams::write(self.0, bytes);
        if self.0 == Standard::Output
            && written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        {
            HAS_LOST_READER.store(true, Ordering::Relaxed);
        }
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
