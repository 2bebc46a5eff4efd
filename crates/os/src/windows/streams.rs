//! They go through the standard library, which turns UTF-8 into a console's UTF-16 and back. No handler runs on the thread that holds
//! its locks.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, IntoRawHandle, OwnedHandle};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use windows_sys::Win32::Foundation::{ERROR_OPERATION_ABORTED, HANDLE_FLAG_INHERIT, SetHandleInformation, WAIT_TIMEOUT};
use windows_sys::Win32::System::Console::{ENABLE_VIRTUAL_TERMINAL_PROCESSING, GetConsoleMode, GetStdHandle, STD_ERROR_HANDLE, STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetConsoleMode, SetStdHandle};
use windows_sys::Win32::System::IO::CancelSynchronousIo;
use windows_sys::Win32::System::Threading::{GetCurrentThread, WaitForSingleObject};

use crate::Standard;

pub const PIPE_PIECE: usize = 4 << 10;

/// The thread that is reading stdin.
static READER: Mutex<Option<OwnedHandle>> = Mutex::new(None);

pub fn read(buffer: &mut [u8]) -> io::Result<usize> {
    let set_reader = |thread| *READER.lock().unwrap_or_else(PoisonError::into_inner) = thread;
    // SAFETY: a thread's handle for itself is always valid. Its copy means the same on other threads.
    set_reader(unsafe { BorrowedHandle::borrow_raw(GetCurrentThread()) }.try_clone_to_owned().ok());
    let count = io::stdin().read(buffer);
    set_reader(None);
    match count {
        Err(error) if error.raw_os_error() == Some(ERROR_OPERATION_ABORTED as i32) => {
            Err(io::ErrorKind::Interrupted.into())
        }
        count => count,
    }
}

pub(super) fn interrupt_read() {
    if let Some(thread) = &*READER.lock().unwrap_or_else(PoisonError::into_inner) {
        // SAFETY: the handle is open.
        unsafe { CancelSynchronousIo(thread.as_raw_handle()) };
    }
}

pub fn write(stream: Standard, bytes: &[u8]) -> io::Result<usize> {
    let stream: &mut dyn Write = if stream == Standard::Error { &mut io::stderr() } else { &mut io::stdout() };
    stream.write_all(bytes).and_then(|()| stream.flush()).map(|()| bytes.len())
}

/// An output is always taken to be, and a console as soon as any key is pressed. It does not wait for a pipe.
pub fn is_ready_within(stream: Standard, spell: Duration) -> io::Result<bool> {
    let input = io::stdin();
    Ok(match stream {
        // SAFETY: the handle is open.
        Standard::Input if input.is_terminal() => unsafe {
            WaitForSingleObject(input.as_raw_handle(), spell.as_millis() as u32) != WAIT_TIMEOUT
        },
        Standard::Input => super::processes::bytes_in(&input) != Some(0),
        Standard::Output | Standard::Error => true,
    })
}

fn number_of(stream: Standard) -> STD_HANDLE {
    [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE][stream as usize]
}

pub fn set_aside(stream: Standard) -> io::Result<File> {
    // SAFETY: the standard streams stay open, and a borrowed handle may be null.
    unsafe {
        let handle = GetStdHandle(number_of(stream));
        SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0);
        BorrowedHandle::borrow_raw(handle).try_clone_to_owned().map(File::from)
    }
}

/// C's own streams, which a plugin may write to, stay as they were.
pub fn redirect(stream: Standard, to: impl Into<OwnedHandle>) -> io::Result<()> {
    // SAFETY: the handle is open, and is never closed.
    super::checked(unsafe { SetStdHandle(number_of(stream), to.into().into_raw_handle()) })
}

/// An older console shows the codes for colours as text until it is told otherwise.
pub(super) fn allow_colours() {
    for stream in [io::stdout().as_handle(), io::stderr().as_handle()] {
        let mut mode = 0;
        // SAFETY: the pointer is to a local, and both calls refuse what is no console.
        unsafe {
            if GetConsoleMode(stream.as_raw_handle(), &mut mode) != 0 {
                SetConsoleMode(stream.as_raw_handle(), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
            }
        }
    }
}
