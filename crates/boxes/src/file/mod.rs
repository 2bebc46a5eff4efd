//! FileBox. Reads are buffered, and so are writes to a regular file, by the session, which sends them before anything could
//! notice the delay. A file that is appended to may be shared, and a pipe has a reader waiting, so those are written at once.

mod channel;
mod held;
#[cfg(feature = "csv")]
mod input;
mod standard;
mod stream;
mod waiting;

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::mem;

use channel::Channel;
#[cfg(feature = "system")]
pub use channel::is_stream;
pub use channel::{read_input, read_input_bytes, read_whole, write_whole};
#[cfg(feature = "csv")]
pub use input::Input;
use nyash_kernel::protocol::method::{ADVANCE, TAKE};
use nyash_kernel::{
    BoxLifecycle, ErrorKind, Iteration, NyashBox, Outcome, ProvidedClass, Provider, Raised, Session, Storage,
    Value,
};
use stream::Stream;

use crate::call::{Call, OWN_RECEIVER, method, quoted};
use crate::class::LazyClass;
use crate::system::{self, buffered_method, failed, gated, system_method};
use crate::{buffer, gives};

const CLOSED: &str = "it is closed; `open` it again";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Read,
    Write,
    Append,
    ReadWrite,
}

#[derive(Default)]
enum Status {
    #[default]
    Unopened,
    Open(Channel, Mode),
    /// It does not open by itself again, since a stray write would then empty the file.
    Closed,
}

struct Handle {
    path: Option<String>,
    status: Status,
}

struct FileState {
    handle: RefCell<Handle>,
    /// The line that a `for` has read and is about to take.
    next_line: Cell<Option<Value>>,
}

impl NyashBox for FileState {}

struct ClosesItself;

impl BoxLifecycle for ClosesItself {
    /// A host that ends the process itself first sends the bytes that the session holds back.
    fn only_frees(&self) -> bool {
        true
    }

    fn on_fini(&self, session: &Session, this: &Value) -> Result<(), Raised> {
        close(session, this)
    }
}

pub fn provider() -> Provider {
    let class = LazyClass::new("FileBox", Storage::State(TypeId::of::<FileState>()), methods)
        .with_iteration(Iteration::Stream);
    Provider::new("kernel:file@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .with_lifecycle(ClosesItself)
        .constructor(method("FileBox", 0..=1, gives::fresh("FileBox"), new))
        .method(system_method("open", 1..=2, gives::INTEGER, open))
        .method(system_method("read / readAll", 0, gives::TEXT, |c| {
            with_channel(c, Mode::Read, |channel, path| channel.read_text(c.session, path))
        }))
        .method(buffered_method("readLine", 0, gives::TEXT_OR_NULL, read_line))
        .method(gated(ADVANCE, "for line in file", 0, gives::BOOL, |c| {
            let line = Some(read_line(c)?).filter(|line| !line.is_null());
            let is_there = line.is_some();
            c.state::<FileState>().next_line.set(line);
            Ok(is_there)
        }))
        .method(method(TAKE, 0, gives::TEXT, |c| {
            c.state::<FileState>().next_line.take().map_or_else(|| c.session.text(""), Ok)
        }))
        .method(buffered_method("readBytes", 0..=1, buffer::FRESH, |c| {
            let most = c.optional(0, Call::count)?.unwrap_or(usize::MAX);
            with_channel(c, Mode::Read, |channel, path| channel.read_buffer(c.session, path, most))
        }))
        .method(buffered_method("write", 1, gives::INTEGER.displaying(), |c| {
            with_written(c, |bytes, is_text| write(c, bytes, is_text))
        }))
        .method(system_method("seek", 1, gives::NULL, seek))
        .method(system_method("size", 0, gives::INTEGER, size))
        .method(buffered_method("flush", 0, gives::NULL, |c| {
            settle(c, "flush", |stream, _| stream.flush(c.session))
        }))
        .method(buffered_method("sync", 0, gives::NULL, |c| {
            settle(c, "sync", |stream, path| stream.sync(c.session, path))
        }))
        .method(system_method("exists", 0, gives::BOOL, |c| match &this(c).borrow().path {
            Some(path) => Ok(crate::system::look_up(c.session, path)?.is_some()),
            None => Ok(false),
        }))
        .method(method("close", 0, gives::NULL, |c| close(c.session, c.this)))
        // A file may be opened again after `fini`, so unlike the lifecycle this closes every time.
        .method(method("fini", 0, gives::NULL.finalising(), |c| {
            c.session.finalise(c.this)?;
            close(c.session, c.this)
        }))
}

fn this<'a>(c: &Call<'a>) -> &'a RefCell<Handle> {
    &c.state::<FileState>().handle
}

fn new(c: &Call) -> Outcome {
    let path = c.optional(0, Call::str)?;
    let handle = Handle { path: None, status: Status::Unopened }.into();
    let file = c.session.native(FileState { handle, next_line: Cell::default() })?;
    c.session.set_footprint(&file, path.map_or(0, str::len))?;
    file.state::<FileState>().expect("it was made as a file").handle.borrow_mut().path =
        path.map(str::to_owned);
    Ok(file)
}

fn open(c: &Call) -> Result<i64, Raised> {
    let path = system::path(c, 0)?;
    let mode = match c.optional(1, Call::str)?.unwrap_or("r") {
        "r" => Mode::Read,
        "w" => Mode::Write,
        "a" => Mode::Append,
        "rw" => Mode::ReadWrite,
        other => {
            return Err(
                c.unusable(format_args!(r#"needs the mode "r", "w", "a" or "rw", not {}"#, quoted(other)))
            );
        }
    };
    close(c.session, c.this)?;
    let channel = Channel::open(c.session, path, mode)?;
    c.session.set_footprint(c.this, path.len() + channel.footprint())?;
    *this(c).borrow_mut() = Handle { status: Status::Open(channel, mode), path: Some(path.to_owned()) };
    Ok(1)
}

fn read_line(c: &Call) -> Outcome {
    with_channel(c, Mode::Read, |channel, path| channel.read_line(c, path))
}

/// Lends the bytes that `write` takes its argument for, and whether they are text.
#[inline]
pub fn with_written<R>(c: &Call, write: impl Fn(&[u8], bool) -> Result<R, Raised>) -> Result<R, Raised> {
    if let Some(text) = c.args[0].as_str() {
        return write(text.as_bytes(), true);
    }
    match buffer::buffer_bytes(&c.args[0]) {
        Some(bytes) => write(&bytes, false),
        // Null is what a failed look-up gives, and must not take the place of a file's contents.
        None if c.args[0].is_null() => Err(c.wrong_type(0, "something to write")),
        None => write(c.session.display(&c.args[0])?.as_str().unwrap_or_default().as_bytes(), true),
    }
}

fn write(c: &Call, bytes: &[u8], is_text: bool) -> Result<usize, Raised> {
    with_channel(c, Mode::Write, |channel, path| {
        if is_text && matches!(channel, Channel::File(stream) if stream.keeps_utf_16) {
            let reason = "it is UTF-16, and text is written as UTF-8; read it, then write it anew";
            return Err(failed(c.session, "write", path, reason));
        }
        channel.write(c.session, path, bytes).map(|()| bytes.len())
    })
}

fn seek(c: &Call) -> Result<(), Raised> {
    let given = c.integer(0)?;
    let position = u64::try_from(given)
        .map_err(|_| c.unusable(format_args!("needs a position of 0 or more, not {given}")))?;
    let mode = match this(c).borrow().status {
        Status::Open(_, mode) => mode,
        Status::Unopened | Status::Closed => Mode::Read,
    };
    with_channel(c, mode, |channel, path| match channel {
        Channel::File(_) if mode == Mode::Append => {
            Err(failed(c.session, "seek in", path, "it is open for adding to its end"))
        }
        Channel::File(stream) => stream.seek(c.session, path, position),
        Channel::Standard(_) => Err(failed(c.session, "seek in", path, "it is a standard stream")),
    })
}

/// It opens nothing, which would choose the file's mode.
fn size(c: &Call) -> Result<i64, Raised> {
    let size = match &*this(c).borrow() {
        Handle { path: None, .. } => return Err(lacks_path(c.session, "look at")),
        Handle { path: Some(path), status: Status::Open(Channel::File(stream), _) } => {
            stream.size(c.session, path)?
        }
        Handle { path: Some(path), .. } => {
            std::fs::metadata(path).map_err(|error| failed(c.session, "look at", path, error))?.len()
        }
    };
    Ok(size.cast_signed())
}

/// For `flush` and `sync`. Nothing waits to be written to a standard stream, or to a file that was never opened.
fn settle(
    c: &Call,
    action: &str,
    run: impl FnOnce(&Stream, &str) -> Result<(), Raised>,
) -> Result<(), Raised> {
    match &*this(c).borrow() {
        Handle { path: Some(path), status: Status::Open(Channel::File(stream), _) } => run(stream, path),
        Handle { path: Some(path), status: Status::Closed } => Err(failed(c.session, action, path, CLOSED)),
        _ => Ok(()),
    }
}

/// Lends the channel and its path, for reading or writing as `wanted` says. A file that was never opened opens now.
fn with_channel<R>(
    c: &Call,
    wanted: Mode,
    run: impl FnOnce(&mut Channel, &str) -> Result<R, Raised>,
) -> Result<R, Raised> {
    let session = c.session;
    let Handle { path, status } = &mut *this(c).borrow_mut();
    let (action, other) = if wanted == Mode::Read { ("read", "writing") } else { ("write", "reading") };
    let Some(path) = path else { return Err(lacks_path(session, action)) };
    if matches!(status, Status::Unopened) {
        let channel = Channel::open(session, path, wanted)?;
        session.set_footprint(c.this, path.len() + channel.footprint())?;
        *status = Status::Open(channel, wanted);
    }
    let Status::Open(channel, mode) = status else {
        return Err(failed(session, action, path, CLOSED));
    };
    if *mode != Mode::ReadWrite && (*mode == Mode::Read) != (wanted == Mode::Read) {
        return Err(failed(session, action, path, format_args!("it is open for {other} only")));
    }
    run(channel, path)
}

/// Closes a FileBox, if it is open.
fn close(session: &Session, file: &Value) -> Result<(), Raised> {
    let Handle { path, status } = &mut *file.state::<FileState>().expect(OWN_RECEIVER).handle.borrow_mut();
    let (Status::Open(channel, _), Some(path)) = (mem::replace(status, Status::Closed), path) else {
        return Ok(());
    };
    channel.close(session, path)?;
    session.set_footprint(file, path.len())
}

fn lacks_path(session: &Session, action: &str) -> Raised {
    session.raise(ErrorKind::Io, format!("cannot {action} a FileBox that has no path; `open` it first"))
}
