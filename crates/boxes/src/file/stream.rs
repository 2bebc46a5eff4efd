//! A file that is open. Reading and writing share one position, and text is decoded a line at a time or all at once.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use memchr::memchr2;
use nyash_kernel::{Outcome, Raised, Session, Value};
use nyash_os::{Direction, Link, files};
use nyash_syntax::DecodeError;

use super::Mode;
use super::held::HeldFile;
use super::waiting::{self, Waited};
use crate::scratch::append_bytes;
use crate::system::failed;

const READ_BUFFER: usize = 32 * 1024;
/// The most that one system call reads past the buffer.
const DIRECT_READ: usize = 256 * 1024;

/// The bytes that start a text file, and those of the characters that end its lines.
#[derive(Clone, Copy)]
struct Encoding {
    mark: &'static [u8],
    lf: &'static [u8],
    cr: &'static [u8],
}

impl Encoding {
    fn is_utf_8(self) -> bool {
        self.lf.len() == 1
    }
}

const UTF_8: Encoding = Encoding { mark: b"\xEF\xBB\xBF", lf: b"\n", cr: b"\r" };
const UTF_16_LE: Encoding = Encoding { mark: b"\xFF\xFE", lf: b"\n\0", cr: b"\r\0" };
const UTF_16_BE: Encoding = Encoding { mark: b"\xFE\xFF", lf: b"\0\n", cr: b"\0\r" };

pub struct Stream {
    reader: BufReader<Arc<File>>,
    /// The same file, if writes to it are held back.
    held: Option<Arc<HeldFile>>,
    /// Bytes that come before the reader's. They were taken from it to see what follows them.
    peeked: Vec<u8>,
    /// How much of a regular file the reader has yet to take, if it has not changed. It only says how much room to make.
    expected: u64,
    /// It is a pipe or a device.
    may_wait: bool,
    /// Known after the first read or write.
    encoding: Option<Encoding>,
    lines_read: u32,
    /// It was opened to be added to or changed, and text, which is written as UTF-8, would garble it.
    pub keeps_utf_16: bool,
}

impl Stream {
    pub fn open(session: &Session, path: &str, mode: Mode, link: Link) -> Waited<Self> {
        let reads = matches!(mode, Mode::Read | Mode::ReadWrite);
        let mut options = OpenOptions::new();
        options
            .read(reads)
            .write(mode != Mode::Read)
            .create(mode != Mode::Read)
            .truncate(mode == Mode::Write)
            .append(mode == Mode::Append);
        let opened = waiting::open(session, &mut options, path, link)?;
        Ok(opened.and_then(|file| Self::new(Arc::new(file), path, mode, reads)))
    }

    fn new(file: Arc<File>, path: &str, mode: Mode, reads: bool) -> io::Result<Self> {
        let about = file.metadata()?;
        let is_file = about.is_file();
        let is_held = is_file && matches!(mode, Mode::Write | Mode::ReadWrite);
        Ok(Self {
            held: is_held.then(|| HeldFile::new(file.clone(), path)),
            reader: BufReader::with_capacity(if reads { READ_BUFFER } else { 0 }, file),
            peeked: Vec::new(),
            expected: if is_file { about.len() } else { 0 },
            may_wait: !is_file,
            encoding: None,
            lines_read: 0,
            keeps_utf_16: is_file && matches!(mode, Mode::Append | Mode::ReadWrite) && is_utf_16(path),
        })
    }

    /// The bytes that it holds outside its box.
    pub fn footprint(&self) -> usize {
        self.reader.capacity()
    }

    pub fn close(self, session: &Session, path: &str) -> Result<(), Raised> {
        match self.held {
            Some(held) => held.finish(session)?,
            // The reader of a pipe may take its end as the sign to look at a file.
            None if self.may_wait => session.send_held()?,
            None => {}
        }
        let file = Arc::into_inner(self.reader.into_inner()).expect("the session has let go of it");
        files::close(file).map_err(|error| failed(session, "close", path, error))
    }

    pub fn write(&mut self, session: &Session, path: &str, mut bytes: &[u8]) -> Result<(), Raised> {
        let refused = |error| failed(session, "write", path, error);
        self.encoding.get_or_insert(UTF_8);
        self.expected = self.expected.saturating_sub(bytes.len() as u64);
        let buffered = self.reader.buffer().len();
        let unread = self.peeked.len() + buffered;
        if unread > 0 && !self.may_wait {
            self.reader.get_mut().seek_relative(-(unread as i64)).map_err(refused)?;
            self.reader.consume(buffered);
            self.peeked.clear();
        }
        if let Some(held) = &self.held {
            return held.write(session, bytes);
        }
        session.send_held()?;
        while !bytes.is_empty() {
            match self.reader.get_mut().write(bytes) {
                Ok(0) => return Err(refused(io::ErrorKind::WriteZero.into())),
                Ok(written) => bytes = &bytes[written..],
                Err(error) if waiting::is_passing(&error) => {
                    session.poll()?;
                    waiting::until_ready(session, self.reader.get_ref(), Direction::Out)?;
                }
                Err(error) => return Err(refused(error)),
            }
        }
        Ok(())
    }

    pub fn flush(&self, session: &Session) -> Result<(), Raised> {
        self.held.as_ref().map_or_else(|| session.send_held(), |held| held.finish(session))
    }

    /// A pipe or a device has no disk to wait for.
    pub fn sync(&self, session: &Session, path: &str) -> Result<(), Raised> {
        self.flush(session)?;
        if self.may_wait {
            return Ok(());
        }
        self.reader.get_ref().sync_all().map_err(|error| failed(session, "sync", path, error))
    }

    pub fn size(&self, session: &Session, path: &str) -> Result<u64, Raised> {
        let about = self.reader.get_ref().metadata();
        about.map(|about| about.len()).map_err(|error| failed(session, "look at", path, error))
    }

    /// The session holds no bytes back.
    pub fn seek(&mut self, session: &Session, path: &str, position: u64) -> Result<(), Raised> {
        let refused = |error| failed(session, "seek in", path, error);
        let reads = self.reader.capacity() > 0;
        // Only the start of a file says how its text is encoded.
        if position > 0 && self.encoding.is_none() && reads && !self.may_wait {
            self.seek(session, path, 0)?;
            self.take_mark(session, path)?;
        }
        self.reader.seek(SeekFrom::Start(position)).map_err(refused)?;
        self.peeked.clear();
        self.encoding.take_if(|_| position == 0);
        (self.expected, self.lines_read) = (0, 0);
        Ok(())
    }

    /// Adds that many bytes, or all that are left.
    pub fn read_bytes(
        &mut self,
        session: &Session,
        path: &str,
        bytes: &mut Vec<u8>,
        most: usize,
    ) -> Result<(), Raised> {
        let end = bytes.len().saturating_add(most);
        let expected = most.min(self.expected.try_into().unwrap_or(usize::MAX));
        if expected > 0 {
            let room = most.min(expected.saturating_add(self.peeked.len() + self.reader.buffer().len()));
            session.admit_draft(bytes.len().saturating_add(room))?;
            bytes.try_reserve_exact(room).map_err(|_| session.out_of_memory(room))?;
        }
        while bytes.len() < end {
            session.poll()?;
            session.admit(bytes.len())?;
            let (wanted, room) = (end - bytes.len(), bytes.capacity() - bytes.len());
            let is_drained = self.peeked.is_empty() && self.reader.buffer().is_empty();
            let taken = if is_drained && self.expected > 0 && room > 0 && wanted >= READ_BUFFER {
                self.read_directly(session, path, bytes, wanted.min(room).min(DIRECT_READ))?
            } else {
                let ready = self.ready(session, path)?;
                let taken = ready.len().min(wanted);
                append_bytes(session, bytes, &ready[..taken])?;
                self.consume(taken);
                taken
            };
            if taken == 0 {
                break;
            }
        }
        Ok(())
    }

    /// From a regular file, without a copy in the reader's buffer.
    fn read_directly(
        &mut self,
        session: &Session,
        path: &str,
        bytes: &mut Vec<u8>,
        most: usize,
    ) -> Result<usize, Raised> {
        session.send_held()?;
        let start = bytes.len();
        bytes.resize(start + most, 0);
        let taken = loop {
            match self.reader.get_mut().read(&mut bytes[start..]) {
                Ok(taken) => break taken,
                Err(error) if waiting::is_passing(&error) => session.poll()?,
                Err(error) => return Err(failed(session, "read", path, error)),
            }
        };
        bytes.truncate(start + taken);
        self.expected = self.expected.saturating_sub(taken as u64);
        Ok(taken)
    }

    /// The next line without its end, or null.
    pub fn line(&mut self, session: &Session, path: &str) -> Outcome {
        if let Some((line, taken)) = self.buffered_line()
            && let Some(line) = session.text_of_utf_8(line)
        {
            let line = line?;
            self.reader.consume(taken);
            self.lines_read = self.lines_read.saturating_add(1);
            return Ok(line);
        }
        let (encoding, mut bytes) = self.start_piece(session, path)?;
        self.read_line(session, path, encoding, &mut bytes)?;
        match self.decode_piece(session, path, &bytes)?.as_str() {
            "" => Ok(Value::NULL),
            line => session.text(line.trim_end_matches(['\r', '\n'])),
        }
    }

    /// The next line and the bytes that it takes, if the file is in UTF-8 and the buffer has it with all of its end.
    #[inline]
    fn buffered_line(&self) -> Option<(&[u8], usize)> {
        if !self.encoding?.is_utf_8() || !self.peeked.is_empty() {
            return None;
        }
        let ready = self.reader.buffer();
        let end = memchr2(b'\n', b'\r', ready)?;
        let is_crlf = ready[end] == b'\r' && *ready.get(end + 1)? == b'\n';
        Some((&ready[..end], end + 1 + usize::from(is_crlf)))
    }

    /// All the text that is left.
    pub fn rest(&mut self, session: &Session, path: &str) -> Outcome {
        let (encoding, mut bytes) = self.start_piece(session, path)?;
        self.read_bytes(session, path, &mut bytes, usize::MAX)?;
        if encoding.is_utf_8()
            && let Ok(text) = str::from_utf8(&bytes[UTF_8.mark.len()..])
        {
            return session.keep_draft(text);
        }
        let text = self.decode_piece(session, path, &bytes)?;
        drop(bytes);
        session.text(&text)
    }

    /// Each piece is decoded as a file of its own, so each starts with the mark.
    fn start_piece(&mut self, session: &Session, path: &str) -> Result<(Encoding, Vec<u8>), Raised> {
        let encoding = match self.encoding {
            Some(encoding) => encoding,
            None => self.take_mark(session, path)?,
        };
        let mut bytes = Vec::with_capacity(128);
        bytes.extend_from_slice(encoding.mark);
        Ok((encoding, bytes))
    }

    fn decode_piece(&mut self, session: &Session, path: &str, bytes: &[u8]) -> Result<String, Raised> {
        let lines_before = self.lines_read;
        self.lines_read = lines_before.saturating_add(1);
        decode(session, path, bytes, lines_before)
    }

    fn read_line(
        &mut self,
        session: &Session,
        path: &str,
        Encoding { lf, cr, .. }: Encoding,
        bytes: &mut Vec<u8>,
    ) -> Result<(), Raised> {
        while self.read_some(session, path, bytes, |ready| memchr2(b'\n', b'\r', ready))? {
            // In UTF-16, that byte may be the first half of a line end, or either half of another character.
            if !bytes.len().is_multiple_of(lf.len()) {
                self.read_some(session, path, bytes, |ready| ready.first().map(|_| 0))?;
            }
            if bytes.ends_with(cr) {
                self.skip(session, path, lf)?;
                break;
            }
            if bytes.ends_with(lf) {
                break;
            }
        }
        Ok(())
    }

    /// Adds the bytes up to and including the one that `last` finds, or all the rest. Gives whether it found one.
    fn read_some(
        &mut self,
        session: &Session,
        path: &str,
        bytes: &mut Vec<u8>,
        last: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<bool, Raised> {
        loop {
            session.poll()?;
            session.admit(bytes.len())?;
            let ready = self.ready(session, path)?;
            let end = last(ready);
            let taken = end.map_or(ready.len(), |end| end + 1);
            append_bytes(session, bytes, &ready[..taken])?;
            self.consume(taken);
            if end.is_some() || taken == 0 {
                return Ok(end.is_some());
            }
        }
    }

    /// The next bytes, which are none only at the end.
    fn ready(&mut self, session: &Session, path: &str) -> Result<&[u8], Raised> {
        if self.peeked.is_empty() { self.fill(session, path) } else { Ok(&self.peeked) }
    }

    /// Takes that many of what is [`Self::ready`].
    fn consume(&mut self, taken: usize) {
        if self.peeked.is_empty() {
            self.reader.consume(taken);
        } else {
            self.peeked.drain(..taken);
        }
    }

    /// Takes those bytes if they come next, however the reads divide them. It waits for no more than it needs.
    fn skip(&mut self, session: &Session, path: &str, expected: &[u8]) -> Result<bool, Raised> {
        while self.peeked.len() < expected.len() && expected.starts_with(&self.peeked) {
            let Some(&byte) = self.fill(session, path)?.first() else { break };
            self.peeked.push(byte);
            self.reader.consume(1);
        }
        let is_next = self.peeked.starts_with(expected);
        if is_next {
            self.peeked.drain(..expected.len());
        }
        Ok(is_next)
    }

    /// What the reader has ready, which is nothing only at the end.
    fn fill(&mut self, session: &Session, path: &str) -> Result<&[u8], Raised> {
        while self.reader.buffer().is_empty() {
            session.send_held()?;
            if self.may_wait {
                waiting::until_ready(session, self.reader.get_ref(), Direction::In)?;
            }
            match self.reader.fill_buf() {
                Ok(ready) => {
                    self.expected = self.expected.saturating_sub(ready.len() as u64);
                    break;
                }
                Err(error) if waiting::is_passing(&error) => session.poll()?,
                Err(error) => return Err(failed(session, "read", path, error)),
            }
        }
        Ok(self.reader.buffer())
    }

    fn take_mark(&mut self, session: &Session, path: &str) -> Result<Encoding, Raised> {
        for encoding in [UTF_8, UTF_16_LE, UTF_16_BE] {
            if self.skip(session, path, encoding.mark)? {
                return Ok(*self.encoding.insert(encoding));
            }
            if self.peeked.is_empty() {
                break;
            }
        }
        Ok(*self.encoding.insert(UTF_8))
    }
}

/// It is read through a handle of its own, since appending needs no right to read.
fn is_utf_16(path: &str) -> bool {
    let mut start = [0; 2];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && [UTF_16_LE.mark, UTF_16_BE.mark].contains(&&start[..])
}

/// The text of bytes that come after that many lines of a file.
pub fn decode(session: &Session, path: &str, bytes: &[u8], lines_before: u32) -> Result<String, Raised> {
    // The bytes are held while they are decoded.
    session.admit(bytes.len().saturating_mul(2))?;
    nyash_syntax::decode(bytes).map_err(|error| match error {
        DecodeError::NotText(mut place) => {
            place.line = place.line.saturating_add(lines_before);
            failed(session, "read", path, DecodeError::NotText(place))
        }
        DecodeError::OutOfMemory => session.out_of_memory(bytes.len()),
    })
}
