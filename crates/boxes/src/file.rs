//! FileBox. Reads are buffered. Writes are not, so a failure is raised where it happens, and other readers see at once
//! what was written.

use std::any::TypeId;
use std::cell::RefCell;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::mem;
use std::path::Path;

use nyash_kernel::{
    BoxLifecycle, ErrorKind, NyashBox, Outcome, ProvidedClass, Provider, Raised, Session, Storage, Value,
};
use nyash_syntax::DecodeError;

use crate::call::{Call, OWN_RECEIVER, method, quoted};
use crate::class::LazyClass;
use crate::scratch::append_bytes;
use crate::system::{self, failed, system_method};
use crate::{buffer, gives};

const READ_BUFFER: usize = 32 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Read,
    Write,
    Append,
    ReadWrite,
}

/// The bytes that start a text file, and those that end its lines.
#[derive(Clone, Copy)]
struct Encoding {
    mark: &'static [u8],
    line_end: &'static [u8],
}

const UTF_8: Encoding = Encoding { mark: b"\xEF\xBB\xBF", line_end: b"\n" };
const UTF_16_LE: Encoding = Encoding { mark: b"\xFF\xFE", line_end: b"\n\0" };
const UTF_16_BE: Encoding = Encoding { mark: b"\xFE\xFF", line_end: b"\0\n" };

struct Stream {
    reader: BufReader<File>,
    mode: Mode,
    /// Known after the first read or write.
    encoding: Option<Encoding>,
    lines_read: u32,
    /// It was opened to be added to or changed, and text, which is written as UTF-8, would garble it.
    keeps_utf_16: bool,
}

#[derive(Default)]
enum Status {
    #[default]
    Unopened,
    Open(Stream),
    /// It does not open by itself again, since a stray write would then empty the file.
    Closed,
}

struct Handle {
    path: Option<String>,
    status: Status,
}

struct FileState(RefCell<Handle>);

impl NyashBox for FileState {}

struct ClosesItself;

impl BoxLifecycle for ClosesItself {
    fn on_fini(&self, session: &Session, this: &Value) -> Result<(), Raised> {
        this.state::<FileState>().expect(OWN_RECEIVER).0.borrow_mut().close(session)
    }
}

pub fn provider() -> Provider {
    let class = LazyClass::new("FileBox", Storage::State(TypeId::of::<FileState>()), methods);
    Provider::new("kernel:file@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .with_lifecycle(ClosesItself)
        .constructor(method("FileBox", 0..=1, gives::fresh("FileBox"), new))
        .method(system_method("open", 1..=2, gives::INTEGER, open))
        .method(system_method("read / readAll", 0, gives::TEXT, |c| {
            read(c, |stream, path| c.session.text(&stream.text(c.session, path, false)?))
        }))
        .method(system_method("readLine", 0, gives::TEXT_OR_NULL, |c| {
            read(c, |stream, path| {
                stream
                    .text(c.session, path, true)?
                    .lines()
                    .next()
                    .map_or(Ok(Value::NULL), |line| c.session.text(line))
            })
        }))
        .method(system_method("readBytes", 0, buffer::FRESH, |c| {
            read(c, |stream, path| {
                let mut bytes = Vec::new();
                stream.read_until(c.session, path, None, &mut bytes)?;
                bytes.shrink_to_fit();
                buffer::adopt(c.session, bytes)
            })
        }))
        .method(system_method("write", 1, gives::INTEGER.displaying(), |c| {
            match buffer::buffer_bytes(&c.args[0]) {
                Some(bytes) => write(c, &bytes, false),
                None => {
                    write(c, c.session.display(&c.args[0])?.as_str().unwrap_or_default().as_bytes(), true)
                }
            }
        }))
        .method(system_method("exists", 0, gives::BOOL, |c| {
            Ok(this(c).borrow().path.as_ref().is_some_and(|path| Path::new(path).exists()))
        }))
        .method(method("close", 0, gives::NULL, |c| this(c).borrow_mut().close(c.session)))
        // A file may be opened again after `fini`, so unlike the lifecycle this closes every time.
        .method(method("fini", 0, gives::NULL.finalising(), |c| {
            c.session.finalise(c.this)?;
            this(c).borrow_mut().close(c.session)
        }))
}

fn this<'a>(c: &Call<'a>) -> &'a RefCell<Handle> {
    &c.state::<FileState>().0
}

fn new(c: &Call) -> Outcome {
    let path = c.optional(0, Call::str)?;
    let file = c.session.native(FileState(Handle { path: None, status: Status::Unopened }.into()))?;
    c.session.set_footprint(&file, path.map_or(0, str::len))?;
    file.state::<FileState>().expect("it was made as a file").0.borrow_mut().path = path.map(str::to_owned);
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
    let mut handle = this(c).borrow_mut();
    handle.close(c.session)?;
    *handle =
        Handle { status: Status::Open(Stream::open(c.session, path, mode)?), path: Some(path.to_owned()) };
    Ok(1)
}

fn read(c: &Call, read: impl FnOnce(&mut Stream, &str) -> Outcome) -> Outcome {
    let mut handle = this(c).borrow_mut();
    let (stream, path) = handle.stream(c.session, Mode::Read)?;
    read(stream, path)
}

fn write(c: &Call, bytes: &[u8], is_text: bool) -> Result<usize, Raised> {
    let mut handle = this(c).borrow_mut();
    let (stream, path) = handle.stream(c.session, Mode::Write)?;
    if is_text && stream.keeps_utf_16 {
        let reason = "it is UTF-16, and text is written as UTF-8; read it, then write it anew";
        return Err(failed(c.session, "write", path, reason));
    }
    stream.write(bytes).map_err(|error| failed(c.session, "write", path, error))?;
    Ok(bytes.len())
}

/// It is read through a handle of its own, since appending needs no right to read. A pipe or a device is left alone.
fn is_utf_16(file: &File, path: &str) -> bool {
    let mut start = [0; 2];
    file.metadata().is_ok_and(|about| about.is_file() && about.len() > 0)
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && [UTF_16_LE.mark, UTF_16_BE.mark].contains(&&start[..])
}

impl Handle {
    /// The stream and its path, for reading or writing as `wanted` says. A file that was never opened opens now.
    fn stream(&mut self, session: &Session, wanted: Mode) -> Result<(&mut Stream, &str), Raised> {
        let (action, other) = if wanted == Mode::Read { ("read", "writing") } else { ("write", "reading") };
        let Some(path) = &self.path else {
            return Err(session.raise(
                ErrorKind::Io,
                format!("cannot {action} a FileBox that has no path; `open` it first"),
            ));
        };
        if matches!(self.status, Status::Unopened) {
            self.status = Status::Open(Stream::open(session, path, wanted)?);
        }
        let Status::Open(stream) = &mut self.status else {
            return Err(failed(session, action, path, "it is closed; `open` it again"));
        };
        if stream.mode != Mode::ReadWrite && (stream.mode == Mode::Read) != (wanted == Mode::Read) {
            return Err(failed(session, action, path, format_args!("it is open for {other} only")));
        }
        Ok((stream, path))
    }

    fn close(&mut self, session: &Session) -> Result<(), Raised> {
        let (Status::Open(stream), Some(path)) = (mem::replace(&mut self.status, Status::Closed), &self.path)
        else {
            return Ok(());
        };
        system::close(stream.reader.into_inner()).map_err(|error| failed(session, "close", path, error))
    }
}

impl Stream {
    fn open(session: &Session, path: &str, mode: Mode) -> Result<Self, Raised> {
        let reads = matches!(mode, Mode::Read | Mode::ReadWrite);
        let file = OpenOptions::new()
            .read(reads)
            .write(mode != Mode::Read)
            .create(mode != Mode::Read)
            .truncate(mode == Mode::Write)
            .append(mode == Mode::Append)
            .open(path)
            .map_err(|error| failed(session, "open", path, error))?;
        let keeps_utf_16 = matches!(mode, Mode::Append | Mode::ReadWrite) && is_utf_16(&file, path);
        let reader = BufReader::with_capacity(if reads { READ_BUFFER } else { 0 }, file);
        Ok(Self { reader, mode, encoding: None, lines_read: 0, keeps_utf_16 })
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.encoding.get_or_insert(UTF_8);
        let unread = self.reader.buffer().len();
        if unread > 0 {
            self.reader.get_mut().seek_relative(-(unread as i64))?;
            self.reader.consume(unread);
        }
        self.reader.get_mut().write_all(bytes)
    }

    /// Adds the bytes up to and including `last`, or all the rest. Gives whether it met `last`.
    fn read_until(
        &mut self,
        session: &Session,
        path: &str,
        last: Option<u8>,
        bytes: &mut Vec<u8>,
    ) -> Result<bool, Raised> {
        loop {
            session.poll()?;
            session.admit(bytes.len())?;
            let ready = self.ready(session, path)?;
            let end = last.and_then(|last| memchr::memchr(last, ready));
            let taken = end.map_or(ready.len(), |end| end + 1);
            append_bytes(session, bytes, &ready[..taken])?;
            self.reader.consume(taken);
            if end.is_some() || taken == 0 {
                return Ok(end.is_some());
            }
        }
    }

    fn ready(&mut self, session: &Session, path: &str) -> Result<&[u8], Raised> {
        self.reader.fill_buf().map_err(|error| failed(session, "read", path, error))
    }

    /// The next line with its line end, or all the rest.
    fn text(&mut self, session: &Session, path: &str, one_line: bool) -> Result<String, Raised> {
        let Encoding { mark, line_end } = match self.encoding {
            Some(encoding) => encoding,
            None => self.take_mark(session, path)?,
        };
        // Each piece is decoded as a file of its own, so each starts with the mark.
        let mut bytes = Vec::with_capacity(128);
        bytes.extend_from_slice(mark);
        let last = line_end.last().copied().filter(|_| one_line);
        while self.read_until(session, path, last, &mut bytes)? {
            if bytes.ends_with(line_end) && bytes.len().is_multiple_of(line_end.len()) {
                break;
            }
        }
        // The bytes are held while they are decoded.
        session.admit(bytes.len().saturating_mul(2))?;
        let lines_before = self.lines_read;
        self.lines_read = lines_before.saturating_add(1);
        nyash_syntax::decode(&bytes).map_err(|error| match error {
            DecodeError::NotText(mut place) => {
                place.line = place.line.saturating_add(lines_before);
                failed(session, "read", path, DecodeError::NotText(place))
            }
            DecodeError::OutOfMemory => session.out_of_memory(bytes.len()),
        })
    }

    fn take_mark(&mut self, session: &Session, path: &str) -> Result<Encoding, Raised> {
        let start = self.ready(session, path)?;
        let marked =
            [UTF_8, UTF_16_LE, UTF_16_BE].into_iter().find(|encoding| start.starts_with(encoding.mark));
        self.reader.consume(marked.map_or(0, |encoding| encoding.mark.len()));
        Ok(*self.encoding.insert(marked.unwrap_or(UTF_8)))
    }
}
