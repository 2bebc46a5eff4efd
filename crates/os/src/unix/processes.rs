//! Starts a program, and ends it with all that it has started. It asks nothing of the host's signals, and changes nothing for its
//! other threads.
//!
//! It uses `posix_spawn`, which copies no heap and hands no file to a shell; the standard library does both when it has to search a
//! `PATH` other than the process's.

use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::stat::fstat;
use nix::unistd::{AccessFlags, Pid, access};

pub use super::family::Family;
use super::reaping::{self, StatusesKept};
use crate::{Dismissal, Launch, Route};

/// As for `execvp`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

pub struct Process {
    id: Pid,
    /// Once it has been waited for, its id may be another's.
    ended: Option<Result<ExitStatus, Errno>>,
    _statuses: StatusesKept,
}

/// The pipe to a child's stdin.
pub struct Inlet {
    pipe: PipeWriter,
    /// While this end is open, a write raises no SIGPIPE, even if the child has closed its own.
    _reader: PipeReader,
}

/// An argument of these bytes.
pub fn word(bytes: Vec<u8>) -> io::Result<OsString> {
    Ok(OsString::from_vec(bytes))
}

/// Also gives our ends of the pipes that were asked for.
pub fn start(launch: Launch) -> io::Result<(Process, Option<Inlet>, [Option<PipeReader>; 2])> {
    let Launch { program, arguments, variables, folder, routes: [input, outputs @ ..] } = launch;
        let path = variables.iter().find(|(name, _)| name == "PATH").map(|(_, value)| &**value);
        let file = locate(program, path.unwrap_or(DEFAULT_PATH.as_ref()), folder.unwrap_or("").as_ref())?;
        let arguments = c_strings([program.into()].into_iter().chain(arguments))?;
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
                Some(Inlet { pipe, _reader: reader })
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
    Ok((Process { id, ended: None, _statuses: statuses }, input, pipes.map(|pipe| Some(pipe?.0))))
}

impl Process {
    pub fn id(&self) -> i64 {
        self.id.as_raw().into()
    }

    /// As a shell shows it, if the process has ended. It does not wait.
    pub fn status(&mut self) -> io::Result<Option<i64>> {
        if self.ended.is_none() {
            self.ended = reaping::try_wait(self.id).transpose();
        }
        let code = |status: ExitStatus| status.code().or_else(|| Some(128 + status.signal()?));
        Ok(self.ended.transpose()?.map(|status| code(status).unwrap_or(-1).into()))
    }

    /// What it has started, given the pipes of its output. None once it has been waited for.
    pub fn family(&self, pipes: [Option<&PipeReader>; 2]) -> Option<Family> {
        let pipes = pipes.into_iter().flatten().flat_map(fstat);
        self.ended.is_none().then(|| Family::of(self.id, pipes.map(|pipe| pipe.st_ino).collect()))
    }

    /// All are stopped meanwhile, so that none starts another unseen, or goes on because its own child has ended.
    pub fn dismiss(&self, family: &mut Family, how: Dismissal) {
        let send = |signal| {
            if self.ended.is_none() {
                _ = kill(self.id, signal);
            }
        };
        send(Signal::SIGSTOP);
        family.freeze();
        for signal in [if how == Dismissal::Polite { Signal::SIGTERM } else { Signal::SIGKILL }, Signal::SIGCONT] {
            send(signal);
            family.signal(signal);
        }
    }
}

impl Inlet {
    /// Gives how many of the bytes it has taken without a wait.
    pub fn offer(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.pipe.write(bytes) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
            taken => taken,
        }
    }
}

/// Waits for any of the pipes, at most that long. Gives which of the outputs can be read, and then whether the input has room.
pub fn wait_for(outputs: [Option<&PipeReader>; 2], input: Option<&Inlet>, most: Duration) -> io::Result<[bool; 3]> {
    let [output, errors] = outputs.map(|pipe| Some(PollFd::new(pipe?.as_fd(), PollFlags::POLLIN)));
    let pipes = [output, errors, input.map(|input| PollFd::new(input.pipe.as_fd(), PollFlags::POLLOUT))];
    let are_given = pipes.each_ref().map(Option::is_some);
    let mut watched: Vec<_> = pipes.into_iter().flatten().collect();
    match poll(&mut watched, PollTimeout::from(most.as_millis() as u16)) {
        Ok(_) | Err(Errno::EINTR) => {}
        Err(error) => return Err(error.into()),
    }
    let mut answers = watched.iter().map(PollFd::any);
    Ok(are_given.map(|is_given| is_given && answers.next() == Some(Some(true))))
}

/// Whether any process can still write to it.
pub fn has_writers(pipe: &PipeReader) -> bool {
    let mut watched = [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)];
    _ = poll(&mut watched, PollTimeout::ZERO);
    !watched[0].revents().is_some_and(|events| events.contains(PollFlags::POLLHUP))
}

/// `nix` lacks this action, and `libc` has it only for some systems.
fn add_change_of_folder(actions: &mut PosixSpawnFileActions, folder: &CStr) -> io::Result<()> {
    unsafe extern "C" {
        fn posix_spawn_file_actions_addchdir_np(actions: *mut c_void, path: *const c_char) -> c_int;
    }
    let actions = std::ptr::from_mut(actions).cast();
    // SAFETY: the type of `nix` is a transparent wrapper of C's, which is initialised, and the call copies the path.
    match unsafe { posix_spawn_file_actions_addchdir_np(actions, folder.as_ptr()) } {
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
