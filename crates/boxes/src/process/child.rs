//! A program that runs, with its three streams.
//!
//! It is started by `posix_spawn`, which copies no heap and hands no file to a shell; the standard library does both when
//! it has to search a `PATH` other than the process's. The calling thread serves all the pipes, through `poll`.

use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::stat::fstat;
use nix::unistd::{AccessFlags, Pid, access};

use super::family::Family;
use super::reaping::{self, StatusesKept};
use crate::time::POLL_INTERVAL;

/// As for `execvp`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";
/// The capacity of a pipe on Linux.
const PIECE: usize = 64 << 10;
/// A child nearly always ends as its pipes close, so the first pauses after that are short.
const FIRST_PAUSE: Duration = Duration::from_micros(20);
/// A process that cannot be killed, such as one of another user, is waited for no longer than this.
const LAST_WAIT: Duration = Duration::from_millis(250);

/// How a child is ended.
#[derive(Clone, Copy)]
pub struct Notice {
    /// Until SIGTERM.
    pub head_start: Duration,
    /// From then until SIGKILL.
    pub grace: Duration,
}

pub struct Child {
    id: Pid,
    /// Once it has been waited for, its id may be another's.
    ended: Option<Result<ExitStatus, Errno>>,
    input: Option<Input>,
    outputs: [Output; 2],
    pause: Duration,
    _statuses: StatusesKept,
}

struct Input {
    pipe: PipeWriter,
    /// While this end is open, a write raises no SIGPIPE, even if the child has closed its own.
    _reader: PipeReader,
    bytes: Vec<u8>,
    written: usize,
}

struct Output {
    pipe: Option<PipeReader>,
    piece: Vec<u8>,
}

impl Child {
    /// Without `input`, the child's stdin is the null device.
    pub fn start(
        program: &str,
        arguments: Vec<OsString>,
        variables: Vec<(OsString, OsString)>,
        input: Option<Vec<u8>>,
    ) -> io::Result<Self> {
        let path = variables.iter().find(|(name, _)| name == "PATH").map(|(_, value)| &**value);
        let file = locate(program, path.unwrap_or(DEFAULT_PATH.as_ref()))?;
        let arguments = c_strings([program.into()].into_iter().chain(arguments))?;
        let variables =
            c_strings(variables.into_iter().map(|(name, value)| [name, value].join("=".as_ref())))?;

        // Made in this order, no descriptor is overwritten before it is copied, even if the host has closed 0, 1 or 2.
        let mut actions = PosixSpawnFileActions::init()?;
        let null_device;
        let input = match input {
            Some(bytes) => {
                let (reader, pipe) = io::pipe()?;
                fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
                actions.add_dup2(reader.as_raw_fd(), 0)?;
                Some(Input { pipe, _reader: reader, bytes, written: 0 })
            }
            None => {
                null_device = File::open("/dev/null")?;
                actions.add_dup2(null_device.as_raw_fd(), 0)?;
                None
            }
        };
        let pipes = [io::pipe()?, io::pipe()?];
        for ((_, writer), stream) in pipes.iter().zip(1..) {
            actions.add_dup2(writer.as_raw_fd(), stream)?;
        }
        let statuses = StatusesKept::new();
        let id = posix_spawn(&file, &actions, &plain_signals()?, &arguments, &variables)?;
        let outputs = pipes.map(|(reader, _)| Output { pipe: Some(reader), piece: Vec::new() });
        Ok(Self { id, ended: None, input, outputs, pause: FIRST_PAUSE, _statuses: statuses })
    }

    /// Waits a little for the streams, gives the child what input it takes, and gives its new stdout and stderr.
    pub fn exchange(&mut self) -> io::Result<[&[u8]; 2]> {
        let readers = self.outputs.iter().flat_map(|output| &output.pipe);
        let mut watched: Vec<_> = readers.map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN)).collect();
        if let Some(input) = &self.input {
            watched.push(PollFd::new(input.pipe.as_fd(), PollFlags::POLLOUT));
        }
        if watched.is_empty() {
            std::thread::sleep(self.pause);
            self.pause = POLL_INTERVAL.min(self.pause * 2);
            return Ok([&[], &[]]);
        }
        match poll(&mut watched, PollTimeout::from(POLL_INTERVAL.as_millis() as u16)) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let are_ready: Vec<_> = watched.iter().map(|pipe| pipe.any() == Some(true)).collect();

        let mut are_ready = are_ready.into_iter();
        let mut lengths = [0; 2];
        for (output, length) in self.outputs.iter_mut().zip(&mut lengths) {
            if let Some(pipe) = &mut output.pipe
                && are_ready.next() == Some(true)
            {
                output.piece.resize(PIECE, 0);
                *length = pipe.read(&mut output.piece)?;
                output.pipe.take_if(|_| *length == 0);
            }
        }
        if let Some(input) = &mut self.input
            && are_ready.next() == Some(true)
        {
            match input.pipe.write(&input.bytes[input.written..]) {
                Ok(length) => input.written += length,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
            self.input.take_if(|input| input.written == input.bytes.len());
        }
        Ok([0, 1].map(|stream| &self.outputs[stream].piece[..lengths[stream]]))
    }

    pub fn has_output_open(&self) -> bool {
        self.outputs.iter().any(|output| output.pipe.is_some())
    }

    /// It does not wait.
    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        if self.ended.is_none() {
            self.ended = reaping::try_wait(self.id).transpose();
        }
        Ok(self.ended.transpose()?)
    }

    /// Ends the child and all that it has started, and lets them clean up first.
    pub fn end(&mut self, notice: Notice) {
        let pipes = self.outputs.iter().flat_map(|output| &output.pipe);
        let pipes = pipes.flat_map(fstat).map(|pipe| pipe.st_ino).collect();
        let mut family = Family::of(self.id, pipes);
        self.wait_for(&mut family, notice.head_start);
        self.signal(&mut family, Signal::SIGTERM);
        self.wait_for(&mut family, notice.grace);
        self.signal(&mut family, Signal::SIGKILL);
        self.wait_for(&mut family, LAST_WAIT);
    }

    /// All are stopped meanwhile, so that none starts another unseen, or goes on because its own child has ended.
    fn signal(&mut self, family: &mut Family, signal: Signal) {
        let send = |signal| {
            if self.ended.is_none() {
                _ = kill(self.id, signal);
            }
        };
        send(Signal::SIGSTOP);
        family.freeze();
        for signal in [signal, Signal::SIGCONT] {
            send(signal);
            family.signal(signal);
        }
    }

    /// The streams are still served, so that none of them is held up by a full pipe.
    fn wait_for(&mut self, family: &mut Family, patience: Duration) {
        let start = Instant::now();
        while start.elapsed() < patience && (matches!(self.status(), Ok(None)) || family.is_alive()) {
            _ = self.exchange();
        }
    }
}

/// The first file of that name on the path that may be run. A name with a `/` is not sought.
fn locate(program: &str, path: &OsStr) -> Result<PathBuf, Errno> {
    if program.contains('/') {
        return Ok(program.into());
    }
    let mut failure = Errno::ENOENT;
    for file in std::env::split_paths(path).map(|folder| folder.join(program)).filter(|file| file.is_file()) {
        match access(&file, AccessFlags::X_OK) {
            Ok(()) => return Ok(file),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

fn c_strings(texts: impl Iterator<Item = OsString>) -> io::Result<Vec<CString>> {
    let has_nul = |_| io::Error::other("an argument or a variable has a NUL in it");
    texts.map(|text| CString::new(text.into_vec()).map_err(has_nul)).collect()
}

/// No signal is blocked or ignored in the child, but for those that `nohup` and a shell's `&` ignore on purpose.
fn plain_signals() -> Result<PosixSpawnAttr, Errno> {
    let mut defaults = SigSet::all();
    for signal in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT] {
        defaults.remove(signal);
    }
    let mut attributes = PosixSpawnAttr::init()?;
    attributes.set_sigdefault(&defaults)?;
    attributes.set_sigmask(&SigSet::empty())?;
    attributes.set_flags(PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF | PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK)?;
    Ok(attributes)
}
