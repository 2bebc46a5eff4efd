//! A program that runs, with its three streams.
//!
//! It is started by `posix_spawn`, which copies no heap and hands no file to a shell; the standard library does both when
//! it has to search a `PATH` other than the process's. The calling thread serves all the pipes, through `poll`.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::mem::take;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nyash_kernel::POLL_INTERVAL;
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::stat::fstat;
use nix::unistd::{AccessFlags, Pid, access};

use super::family::Family;
use super::reaping::{self, StatusesKept};
use super::request::Request;
use crate::patience::{FIRST_PAUSE, longer};

/// As for `execvp`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";
/// The capacity of a pipe on Linux.
const PIECE: usize = 64 << 10;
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

/// Where one of a child's streams leads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Pipe,
    /// To the same stream of this process.
    Ours,
    /// To the null device. Only for stdin.
    Nowhere,
    /// To the child's stdout. Only for stderr.
    Output,
}

#[derive(Clone, Copy)]
pub struct Streams([Route; 3]);

impl Streams {
    /// `input` and `errors` are the routes unless an option says otherwise.
    pub fn of(request: &Request, input: Route, errors: Route) -> Self {
        let [input, output, errors] = if request.inherits { [Route::Ours; 3] } else { [input, Route::Pipe, errors] };
        Self([
            if request.input.is_some() { Route::Pipe } else { input },
            output,
            if request.merges { Route::Output } else { errors },
        ])
    }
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
}

#[derive(Default)]
struct Output {
    pipe: Option<PipeReader>,
    piece: Vec<u8>,
}

impl Child {
    /// It takes the arguments and the variables out of the request.
    pub fn start(request: &mut Request, Streams([input, outputs @ ..]): Streams) -> io::Result<Self> {
        let (arguments, variables) = (take(&mut request.arguments), take(&mut request.variables));
        let path = variables.iter().find(|(name, _)| name == "PATH").map(|(_, value)| &**value);
        let folder = request.folder.as_deref();
        let file = locate(request.program, path.unwrap_or(DEFAULT_PATH.as_ref()), folder.unwrap_or("").as_ref())?;
        let arguments = c_strings([request.program.into()].into_iter().chain(arguments))?;
        let variables =
            c_strings(variables.into_iter().map(|(name, value)| [name, value].join("=".as_ref())))?;

        // Made in this order, no descriptor is overwritten before it is copied, even if the host has closed 0, 1 or 2.
        let mut actions = PosixSpawnFileActions::init()?;
        let null_device;
        let input = match input {
            Route::Pipe => {
                let (reader, pipe) = io::pipe()?;
                fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
                actions.add_dup2(reader.as_raw_fd(), 0)?;
                Some(Input { pipe, _reader: reader })
            }
            Route::Ours | Route::Output => None,
            Route::Nowhere => {
                null_device = File::open("/dev/null")?;
                actions.add_dup2(null_device.as_raw_fd(), 0)?;
                None
            }
        };
        let mut pipes = [None, None];
        for ((route, pipe), stream) in outputs.into_iter().zip(&mut pipes).zip(1..) {
            match route {
                Route::Pipe => actions.add_dup2(pipe.insert(io::pipe()?).1.as_raw_fd(), stream)?,
                Route::Output => actions.add_dup2(1, stream)?,
                Route::Ours | Route::Nowhere => {}
            }
        }
        if let Some(folder) = folder {
            add_change_of_folder(&mut actions, &CString::new(folder)?)?;
        }
        let statuses = StatusesKept::new();
        let id = posix_spawn(&file, &actions, &plain_signals()?, &arguments, &variables)?;
        let outputs = pipes.map(|pipe| Output { pipe: pipe.map(|(reader, _)| reader), piece: Vec::new() });
        Ok(Self { id, ended: None, input, outputs, pause: FIRST_PAUSE, _statuses: statuses })
    }

    pub fn id(&self) -> i32 {
        self.id.as_raw()
    }

    pub fn footprint(&self) -> usize {
        self.outputs.iter().map(|output| output.piece.capacity()).sum()
    }

    /// Waits a little for the streams if it `may_block`, [offers](Self::offer) the child some input, and gives its new stdout and stderr.
    pub fn exchange(&mut self, writing: &mut &[u8], may_block: bool) -> io::Result<[&[u8]; 2]> {
        let readers = self.outputs.iter().flat_map(|output| &output.pipe);
        let mut watched: Vec<_> = readers.map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN)).collect();
        if let Some(input) = self.input.as_ref().filter(|_| !writing.is_empty()) {
            watched.push(PollFd::new(input.pipe.as_fd(), PollFlags::POLLOUT));
        }
        if watched.is_empty() {
            if may_block {
                self.pause();
            }
            return Ok([&[], &[]]);
        }
        let most = if may_block { POLL_INTERVAL } else { Duration::ZERO };
        match poll(&mut watched, PollTimeout::from(most.as_millis() as u16)) {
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
        if are_ready.next() == Some(true) {
            self.offer(writing)?;
        }
        Ok([0, 1].map(|stream| &self.outputs[stream].piece[..lengths[stream]]))
    }

    /// Cuts from the front of the bytes as many as the child's input takes without a wait.
    pub fn offer(&mut self, bytes: &mut &[u8]) -> io::Result<()> {
        match self.input.as_mut().map_or(Ok(0), |input| input.pipe.write(bytes)) {
            Ok(length) => *bytes = &bytes[length..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn pause(&mut self) {
        std::thread::sleep(self.pause);
        self.pause = longer(self.pause);
    }

    pub fn has_input_open(&self) -> bool {
        self.input.is_some()
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// Whether any process can still add to its output.
    pub fn has_writers(&self) -> bool {
        self.outputs.iter().flat_map(|output| &output.pipe).any(|pipe| {
            let mut watched = [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)];
            _ = poll(&mut watched, PollTimeout::ZERO);
            !watched[0].revents().is_some_and(|events| events.contains(PollFlags::POLLHUP))
        })
    }

    /// Whether its output has yet to be read to the end.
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

    /// Closes its input, lets it end by itself during the head start, and otherwise ends it. Its output is thrown away.
    pub fn close(&mut self, notice: Notice) {
        self.close_input();
        let start = Instant::now();
        while self.is_running() && start.elapsed() < notice.head_start {
            _ = self.exchange(&mut &[][..], true);
        }
        self.end(Notice { head_start: Duration::ZERO, ..notice });
        self.outputs = Default::default();
    }

    /// Ends the child and all that it has started, and lets them clean up first.
    pub fn end(&mut self, notice: Notice) {
        let Some(mut family) = self.family() else { return };
        self.wait_for(&mut family, notice.head_start);
        self.signal(&mut family, Signal::SIGTERM);
        self.wait_for(&mut family, notice.grace);
        self.kill_all(&mut family);
    }

    /// The same, without notice. What they have written can still be read.
    pub fn kill(&mut self) {
        if let Some(mut family) = self.family() {
            self.kill_all(&mut family);
        }
    }

    fn kill_all(&mut self, family: &mut Family) {
        self.signal(family, Signal::SIGKILL);
        self.pause = FIRST_PAUSE;
        let start = Instant::now();
        while (self.is_running() || family.is_alive()) && start.elapsed() < LAST_WAIT {
            self.pause();
        }
    }

    fn is_running(&mut self) -> bool {
        matches!(self.status(), Ok(None))
    }

    /// None once the child has been waited for.
    fn family(&self) -> Option<Family> {
        let pipes = self.outputs.iter().flat_map(|output| &output.pipe);
        self.ended.is_none().then(|| Family::of(self.id, pipes.flat_map(fstat).map(|pipe| pipe.st_ino).collect()))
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
        while start.elapsed() < patience && (self.is_running() || family.is_alive()) {
            _ = self.exchange(&mut &[][..], true);
        }
    }
}

/// For when an error comes before anything has taken charge of it.
impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

#[allow(unsafe_code, reason = "`nix` lacks this action")]
fn add_change_of_folder(actions: &mut PosixSpawnFileActions, folder: &CStr) -> io::Result<()> {
    let actions = std::ptr::from_mut(actions).cast();
    // SAFETY: the type of `nix` is a transparent wrapper of C's, which is initialised, and the call copies the path.
    match unsafe { nix::libc::posix_spawn_file_actions_addchdir_np(actions, folder.as_ptr()) } {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

/// The first file of that name on the path that may be run. A name with a `/` is not sought. All is relative to
/// the child's `folder`.
fn locate(program: &str, path: &OsStr, folder: &Path) -> Result<PathBuf, Errno> {
    if program.contains('/') {
        return Ok(program.into());
    }
    let mut failure = Errno::ENOENT;
    for file in std::env::split_paths(path).map(|place| place.join(program)) {
        let from_here = folder.join(&file);
        if !from_here.is_file() {
            continue;
        }
        match access(&from_here, AccessFlags::X_OK) {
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
