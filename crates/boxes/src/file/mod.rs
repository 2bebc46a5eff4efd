//! FileBox. Reads are buffered, and so are writes to a regular file, by the session, which sends them before anything could
//! notice the delay. A file that is appended to may be shared, and a pipe has a reader waiting, so those are written at once.

mod held;
mod standard;
mod stream;
mod waiting;

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::mem;

use nyash_kernel::protocol::method::{ADVANCE, TAKE};
use nyash_kernel::{
    BoxLifecycle, ErrorKind, Iteration, NyashBox, Outcome, ProvidedClass, Provider, Raised, Session, Storage,
    Value,
};
use standard::Standard;
use stream::Stream;

use crate::call::{Call, OWN_RECEIVER, method, quoted};
use crate::class::LazyClass;
use crate::system::{self, buffered_method, failed, gated, system_method};
use crate::{buffer, console, gives, path};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Read,
    Write,
    Append,
    ReadWrite,
}

/// What a path has led to.
enum Channel {
    File(Stream),
    Standard(Standard),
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
        .method(system_method("readBytes", 0, buffer::FRESH, |c| {
            with_channel(c, Mode::Read, |channel, path| {
                let mut bytes = channel.read_bytes(c.session, path)?;
                bytes.shrink_to_fit();
                buffer::adopt(c.session, bytes)
            })
        }))
        .method(buffered_method("write", 1, gives::INTEGER.displaying(), |c| {
            if let Some(text) = c.args[0].as_str() {
                return write(c, text.as_bytes(), true);
            }
            match buffer::buffer_bytes(&c.args[0]) {
                Some(bytes) => write(c, &bytes, false),
                // Null is what a failed look-up gives, and must not take the place of a file's contents.
                None if c.args[0].is_null() => Err(c.wrong_type(0, "something to write")),
                None => {
                    write(c, c.session.display(&c.args[0])?.as_str().unwrap_or_default().as_bytes(), true)
                }
            }
        }))
        .method(system_method("exists", 0, gives::BOOL, |c| match &this(c).borrow().path {
            Some(path) => Ok(path::look_up(c.session, path)?.is_some()),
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

fn write(c: &Call, bytes: &[u8], is_text: bool) -> Result<usize, Raised> {
    with_channel(c, Mode::Write, |channel, path| {
        if is_text && matches!(channel, Channel::File(stream) if stream.keeps_utf_16) {
            let reason = "it is UTF-16, and text is written as UTF-8; read it, then write it anew";
            return Err(failed(c.session, "write", path, reason));
        }
        channel.write(c.session, path, bytes).map(|()| bytes.len())
    })
}

/// Makes these bytes all that a file holds.
pub fn write_whole(session: &Session, path: &str, bytes: &[u8]) -> Result<(), Raised> {
    let mut channel = Channel::open(session, path, Mode::Write)?;
    channel.write(session, path, bytes)?;
    channel.close(session, path)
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
    let Some(path) = path else {
        let message = format!("cannot {action} a FileBox that has no path; `open` it first");
        return Err(session.raise(ErrorKind::Io, message));
    };
    if matches!(status, Status::Unopened) {
        let channel = Channel::open(session, path, wanted)?;
        session.set_footprint(c.this, path.len() + channel.footprint())?;
        *status = Status::Open(channel, wanted);
    }
    let Status::Open(channel, mode) = status else {
        return Err(failed(session, action, path, "it is closed; `open` it again"));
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

impl Channel {
    fn open(session: &Session, path: &str, mode: Mode) -> Result<Self, Raised> {
        session.send_held()?;
        match (standard::named_by(path), mode) {
            (Some(input @ Standard::Input), Mode::Read | Mode::ReadWrite) => Ok(Self::Standard(input)),
            (Some(output @ Standard::Output(_)), Mode::Write | Mode::Append | Mode::ReadWrite) => {
                Ok(Self::Standard(output))
            }
            (Some(_), _) => Err(wrong_way(session, "open", path)),
            (None, _) => Stream::open(session, path, mode).map(Self::File),
        }
    }

    fn footprint(&self) -> usize {
        match self {
            Self::File(stream) => stream.footprint(),
            Self::Standard(_) => 0,
        }
    }

    fn read_bytes(&mut self, session: &Session, path: &str) -> Result<Vec<u8>, Raised> {
        match self {
            Self::File(stream) => {
                let mut bytes = Vec::new();
                stream.read_rest(session, path, &mut bytes).map(|()| bytes)
            }
            Self::Standard(Standard::Input) => standard::read_rest(session, path),
            Self::Standard(Standard::Output(_)) => Err(wrong_way(session, "read", path)),
        }
    }

    fn read_text(&mut self, session: &Session, path: &str) -> Outcome {
        match self {
            Self::File(stream) => stream.rest(session, path),
            Self::Standard(_) => {
                session.text(&stream::decode(session, path, &self.read_bytes(session, path)?, 0)?)
            }
        }
    }

    fn read_line(&mut self, c: &Call, path: &str) -> Outcome {
        match self {
            Self::File(stream) => stream.line(c.session, path),
            Self::Standard(Standard::Input) => console::read_line(c),
            Self::Standard(Standard::Output(_)) => Err(wrong_way(c.session, "read", path)),
        }
    }

    fn write(&mut self, session: &Session, path: &str, bytes: &[u8]) -> Result<(), Raised> {
        match self {
            Self::File(stream) => stream.write(session, path, bytes),
            Self::Standard(Standard::Output(stream)) => standard::write(session, *stream, bytes),
            Self::Standard(Standard::Input) => Err(wrong_way(session, "write", path)),
        }
    }

    fn close(self, session: &Session, path: &str) -> Result<(), Raised> {
        match self {
            Self::File(stream) => stream.close(session, path),
            Self::Standard(_) => Ok(()),
        }
    }
}

fn wrong_way(session: &Session, action: &str, path: &str) -> Raised {
    failed(session, action, path, "the standard input can only be read, and the outputs only written")
}
