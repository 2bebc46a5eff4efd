//! A child and all that it starts are in a *job*. Nothing can ask them to end, so they are ended at once. Nor can pipes be waited for,
//! so they are looked at every millisecond.

use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::{Path, is_separator};
use std::process::{Child, Command, Stdio};
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::{Duration, Instant};

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOBOBJECT_BASIC_ACCOUNTING_INFORMATION,
    JobObjectBasicAccountingInformation, QueryInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Pipes::{CreatePipe, PIPE_NOWAIT, PeekNamedPipe, SetNamedPipeHandleState};

use super::checked;
use crate::{Dismissal, Launch, Route, SIGTERM};

const PIPE_SIZE: usize = 64 << 10;
const BETWEEN_LOOKS: Duration = Duration::from_millis(1);
const SIGKILL: i32 = 9;

pub struct Process {
    child: Child,
    job: Arc<OwnedHandle>,
    is_waited_for: bool,
}

pub struct Family(Arc<OwnedHandle>);

pub struct Inlet {
    pipe: PipeWriter,
    is_full: bool,
    /// While this end is open, no write fails, even if the child has closed its own.
    _reader: PipeReader,
}

pub fn word(bytes: Vec<u8>) -> io::Result<OsString> {
    String::from_utf8(bytes).map(OsString::from).map_err(|_| io::Error::other("an argument is not UTF-8"))
}

/// Those of the standard library hold only 4 KB.
fn pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (mut reader, mut writer) = (null_mut(), null_mut());
    // SAFETY: the pointers are to locals, and nothing else owns the new handles.
    unsafe {
        checked(CreatePipe(&mut reader, &mut writer, null(), PIPE_SIZE as u32))?;
        Ok((PipeReader::from_raw_handle(reader), PipeWriter::from_raw_handle(writer)))
    }
}

pub fn start(launch: Launch) -> io::Result<(Process, Option<Inlet>, [Option<PipeReader>; 2])> {
    let Launch { program, arguments, variables, folder, routes } = launch;
    let mut command = match folder.filter(|_| program.contains(is_separator)) {
        Some(folder) => Command::new(std::path::absolute(Path::new(folder).join(program))?),
        None => Command::new(program),
    };
    command.args(arguments).env_clear().envs(variables);
    folder.map(|folder| command.current_dir(folder));

    let [input, output, errors] = routes.map(|route| (route == Route::Pipe).then(pipe).transpose());
    let (input, output, errors) = (input?, output?, errors?);
    if let Some((reader, writer)) = &input {
        // SAFETY: the pipe is open, and the pointer is to a constant.
        checked(unsafe { SetNamedPipeHandleState(writer.as_raw_handle(), &PIPE_NOWAIT, null(), null()) })?;
        command.stdin(reader.try_clone()?);
    } else if routes[0] == Route::Nowhere {
        command.stdin(Stdio::null());
    }
    let to_output = || output.as_ref().map_or(Ok(io::stdout().into()), |(_, writer)| writer.try_clone().map(Stdio::from));
    command.stdout(to_output()?);
    if let Some((_, writer)) = &errors {
        command.stderr(writer.try_clone()?);
    } else if routes[2] == Route::Output {
        command.stderr(to_output()?);
    }

    // SAFETY: it has no name and no settings, and nothing else owns the new handle.
    let job = unsafe {
        let job = CreateJobObjectW(null(), null());
        checked((!job.is_null()).into()).map(|()| OwnedHandle::from_raw_handle(job))?
    };
    let child = command.spawn()?;
    // SAFETY: both are open. It fails if the child has ended already.
    unsafe { AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle()) };
    let process = Process { child, job: job.into(), is_waited_for: false };
    let input = input.map(|(reader, pipe)| Inlet { pipe, is_full: false, _reader: reader });
    Ok((process, input, [output, errors].map(|pipe| Some(pipe?.0))))
}

impl Process {
    pub fn id(&self) -> i64 {
        self.child.id().into()
    }

    pub fn status(&mut self) -> io::Result<Option<i64>> {
        let status = self.child.try_wait()?.and_then(|status| status.code());
        self.is_waited_for = status.is_some();
        Ok(status.map(|code| code.cast_unsigned().into()))
    }

    pub fn family(&self, _: [Option<&PipeReader>; 2]) -> Option<Family> {
        (!self.is_waited_for).then(|| Family(self.job.clone()))
    }

    /// Their status is what the signal would have given.
    pub fn dismiss(&self, family: &mut Family, how: Dismissal) {
        let signal = if how == Dismissal::Polite { SIGTERM } else { SIGKILL };
        // SAFETY: the job is open.
        unsafe { TerminateJobObject(family.0.as_raw_handle(), 128 + signal as u32) };
    }
}

impl Family {
    pub fn is_alive(&mut self) -> bool {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let (job, size) = (self.0.as_raw_handle(), size_of_val(&counts) as u32);
        // SAFETY: the job is open, and the pointer is to a local of that size.
        unsafe {
            QueryInformationJobObject(job, JobObjectBasicAccountingInformation, (&raw mut counts).cast(), size, null_mut())
        };
        counts.ActiveProcesses > 0
    }
}

impl Inlet {
    /// A pipe may take nothing of what it has no room for in whole, so it is offered less and less.
    pub fn offer(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (mut length, mut taken) = (bytes.len().min(PIPE_SIZE), 0);
        while length > 0 && taken == 0 {
            taken = self.pipe.write(&bytes[..length])?;
            length /= 2;
        }
        self.is_full = taken == 0;
        Ok(taken)
    }
}

/// None if nothing can write to it any more, or it is no pipe.
pub(super) fn bytes_in(pipe: &impl AsRawHandle) -> Option<u32> {
    let mut count = 0;
    // SAFETY: the handle is open, and the pointer is to a local.
    let peeked = unsafe { PeekNamedPipe(pipe.as_raw_handle(), null_mut(), 0, null_mut(), &mut count, null_mut()) };
    checked(peeked).ok().map(|()| count)
}

/// Whether the input has room again is known only by trying.
pub fn wait_for(outputs: [Option<&PipeReader>; 2], input: Option<&Inlet>, most: Duration) -> io::Result<[bool; 3]> {
    let (start, mut has_slept) = (Instant::now(), false);
    loop {
        let [output, errors] = outputs.map(|pipe| pipe.is_some_and(|pipe| bytes_in(pipe) != Some(0)));
        if output || errors || input.is_some_and(|input| has_slept || !input.is_full) || start.elapsed() >= most {
            return Ok([output, errors, input.is_some()]);
        }
        std::thread::sleep(BETWEEN_LOOKS);
        has_slept = true;
    }
}

/// The last one's end shows only once the pipe is empty.
pub fn has_writers(pipe: &PipeReader) -> bool {
    bytes_in(pipe).is_some()
}
