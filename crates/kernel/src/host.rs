//! The world outside a session. The kernel and the providers reach the console and the clocks only through a [`Host`].

use std::cell::RefCell;
use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use crate::{ErrorKind, READER_GONE, Raised, Session};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Output,
    Error,
}

pub trait Host {
    /// A host that buffers output flushes it before it writes to [`Stream::Error`] or reads.
    fn write(&self, stream: Stream, bytes: &[u8]) -> io::Result<()>;

    fn flush(&self) -> io::Result<()> {
        Ok(())
    }

    /// The next line of input without its line end, or `None` at the end. An error of the kind `OutOfMemory` halts
    /// the run at its memory limit. After one of the kind `Interrupted`, it is asked again unless the run is ending.
    fn read_line(&self) -> io::Result<Option<String>> {
        Ok(None)
    }

    /// Says whether the reads that follow may block, which they should not while other tasks could run. If they may not, a host that
    /// can tell keeps what it has read, and gives an error of the kind `WouldBlock`. It is then asked again a little later.
    fn let_reads_block(&self, _may_block: bool) {}

    /// Whether it has read all of the next line ahead. Taking that waits for nothing, so no output is flushed first.
    fn has_line_ready(&self) -> bool {
        false
    }

    /// Some of the input that follows the last line, as it is, or nothing at the end. It is for a program that reads
    /// its input whole. By default it is the next line and an LF.
    fn read_bytes(&self) -> io::Result<Vec<u8>> {
        Ok(self.read_line()?.map_or_else(Vec::new, |line| (line + "\n").into_bytes()))
    }

    /// The same, but at most that many bytes. The others are still to be read.
    fn read_at_most(&self, _most: usize) -> io::Result<Vec<u8>> {
        Err(io::Error::other("this host gives its input only by lines, or whole"))
    }

    /// The variables that the session's copy of the environment starts with.
    fn environment(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The same, for a host whose variables may not be UTF-8. Programs that the session runs get those whole.
    fn environment_os(&self) -> Vec<(OsString, OsString)> {
        self.environment().into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// The file of the program, if it has one.
    fn script_path(&self) -> Option<PathBuf> {
        None
    }

    /// Whether [`Stream::Output`] goes to a terminal.
    fn is_terminal(&self) -> bool {
        false
    }

    fn colours_errors(&self) -> bool {
        false
    }

    /// The time since 1970 began. A browser has none of the system's clocks, so its host replaces this and the next three.
    fn unix_time(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    /// The time since some fixed moment. It never goes back.
    fn monotonic_time(&self) -> Duration {
        static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
        ORIGIN.elapsed()
    }

    /// Waits for about that long. It is asked again until [`Self::monotonic_time`] has moved far enough.
    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }

    /// The seconds by which the clocks of a zone, or of `"local"`, are ahead of UTC at some time, if it knows the zone. Only a
    /// library that is built without files asks, since that has no rules of its own.
    fn zone_offset(&self, _zone: &str, _unix_seconds: i64) -> Option<i32> {
        None
    }

    /// Is called often while a program computes in WebAssembly, where no timer or other thread gives the host a turn.
    fn keep_up(&self) {}

    /// A seed that differs at each call.
    fn random_seed(&self) -> u64 {
        RandomState::new().hash_one(())
    }

    /// Fills them from a source that is fit for secrets. WebAssembly has none but what its host supplies.
    fn secure_bytes(&self, _bytes: &mut [u8]) -> io::Result<()> {
        cfg_select! {
            target_family = "wasm" => Err(io::ErrorKind::Unsupported.into()),
            _ => getrandom::fill(_bytes).map_err(io::Error::other),
        }
    }
}

/// A host that keeps what is written, and reads from a list of lines.
#[derive(Default)]
pub struct CapturedHost {
    pub output: RefCell<Vec<u8>>,
    pub errors: RefCell<Vec<u8>>,
    pub input: RefCell<std::collections::VecDeque<String>>,
}

impl Host for CapturedHost {
    fn write(&self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        if stream == Stream::Output { &self.output } else { &self.errors }
            .borrow_mut()
            .extend_from_slice(bytes);
        Ok(())
    }

    fn read_line(&self) -> io::Result<Option<String>> {
        Ok(self.input.borrow_mut().pop_front())
    }
}

impl Session {
    /// Writes for the program. When the reader of the output has gone, the run ends as by `exit(141)`.
    pub fn write(&self, stream: Stream, text: &str) -> Result<(), Raised> {
        self.write_bytes(stream, text.as_bytes())
    }

    pub fn write_bytes(&self, stream: Stream, bytes: &[u8]) -> Result<(), Raised> {
        self.deliver_exit()?;
        self.send_held()?;
        self.relay_output();
        self.check_written(self.host().write(stream, bytes))
    }

    /// Lets the world see all that the program has written, as it must before a wait.
    pub fn flush(&self) -> Result<(), Raised> {
        self.send_held()?;
        self.relay_output();
        self.check_written(self.host().flush())
    }

    fn check_written(&self, result: io::Result<()>) -> Result<(), Raised> {
        match result {
            Ok(()) => Ok(()),
            // Handlers and finalisers still run, and what they print is lost quietly.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                self.ask_to_end(READER_GONE);
                self.deliver_ending()
            }
            Err(error) => Err(self.raise(ErrorKind::Io, format!("cannot write the output: {error}"))),
        }
    }
}
