//! `env.spawn` and its ProcessBox. Output that arrives while the program writes or waits is kept until it is read.

use std::any::TypeId;
use std::cell::{Cell, RefCell, RefMut};
use std::io;
use std::time::Duration;

use memchr::memchr2;
use nyash_kernel::protocol::method::{ADVANCE, TAKE};
use nyash_kernel::{
    BoxLifecycle, Iteration, NyashBox, Of, Outcome, ProvidedClass, Raised, Session, Signature, Storage, Value,
};

use super::child::{Notice, Route, Streams};
use super::request::Request;
use super::running::{AT_A_LIMIT, Running, text_or_buffer};
use crate::call::{Call, OWN_RECEIVER, method};
use crate::class::LazyClass;
use crate::system::{buffered_method, gated, system_method};
use crate::{buffer, file, gives};

const AT_THE_END: Notice = Notice { head_start: Duration::from_secs(1), grace: Duration::from_secs(1) };

struct Process {
    running: Running,
    /// How much of its output the program has read.
    taken: usize,
    /// The last line ended in CR, so an LF that comes next belongs to it. Looking at once could mean a wait.
    is_after_cr: bool,
    lines_read: u64,
}

struct ProcessState {
    process: RefCell<Process>,
    /// The line that a `for` has read and is about to take.
    next_line: Cell<Value>,
}

impl NyashBox for ProcessState {}

struct EndsItself;

impl BoxLifecycle for EndsItself {
    fn on_fini(&self, session: &Session, this: &Value) -> Result<(), Raised> {
        let process = &mut *this.state::<ProcessState>().expect(OWN_RECEIVER).process.borrow_mut();
        // The child may take the end of its input as the sign to look at a file.
        let flushed = session.flush();
        process.running.child.close(if session.halt().is_some() { AT_A_LIMIT } else { AT_THE_END });
        flushed
    }
}

pub fn class() -> LazyClass {
    LazyClass::new("ProcessBox", Storage::State(TypeId::of::<ProcessState>()), methods)
        .with_iteration(Iteration::Stream)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    const OUTPUT: Signature = Signature::gives(Of::Either(&[Of::Text, buffer::FRESH.result]));
    class
        .with_lifecycle(EndsItself)
        .method(buffered_method("readLine", 0, gives::TEXT_OR_NULL, |c| this(c).read_line(c)))
        .method(gated(ADVANCE, "for line in process", 0, gives::BOOL, |c| {
            let line = this(c).read_line(c)?;
            let is_there = !line.is_null();
            c.state::<ProcessState>().next_line.set(line);
            Ok(is_there)
        }))
        .method(method(TAKE, 0, gives::TEXT, |c| match c.state::<ProcessState>().next_line.take() {
            line if line.is_null() => c.session.text(""),
            line => Ok(line),
        }))
        .method(system_method("readAll", 0, OUTPUT, |c| this(c).read_all(c)))
        .method(system_method("write", 1, gives::INTEGER.displaying(), |c| {
            file::with_written(c, |bytes, _| this(c).write(c, bytes))
        }))
        .method(system_method("closeInput", 0, gives::NULL, |c| {
            c.session.flush().map(|()| this(c).running.close_input())
        }))
        .method(system_method("wait", 0, gives::INTEGER, |c| {
            let mut process = this(c);
            c.session.flush()?;
            process.running.close_input();
            let status = process.running.wait(c.session);
            c.session.set_footprint(c.this, process.running.footprint()).and(status)
        }))
        .method(system_method("kill", 0, gives::NULL, |c| {
            this(c).running.child.kill();
            Ok(())
        }))
        .method(method("pid", 0, gives::INTEGER, |c| Ok(i64::from(this(c).running.child.id()))))
}

fn this<'a>(c: &Call<'a>) -> RefMut<'a, Process> {
    c.state::<ProcessState>().process.borrow_mut()
}

pub fn spawn(c: &Call) -> Outcome {
    let mut request = Request::new(c)?;
    request.take_options(c)?;
    let streams = Streams::of(&request, Route::Pipe, Route::Ours);
    let mut running = Running::start(c.session, request, streams)?;
    running.begin_feed(c.session)?;
    let footprint = running.footprint();
    let process = Process { running, taken: 0, is_after_cr: false, lines_read: 0 }.into();
    let process = c.session.native(ProcessState { process, next_line: Cell::default() })?;
    c.session.set_footprint(&process, footprint).map(|()| process)
}

impl Process {
    fn unread(&mut self) -> &[u8] {
        let output = &self.running.outputs[0];
        if self.is_after_cr && self.taken < output.len() {
            self.taken += usize::from(output[self.taken] == b'\n');
            self.is_after_cr = false;
        }
        &output[self.taken..]
    }

    /// Waits a little for more output. Gives false at its end.
    fn gather(&mut self, c: &Call) -> Result<bool, Raised> {
        if !self.running.child.has_output_open() {
            return Ok(false);
        }
        self.running.outputs[0].drain(..std::mem::take(&mut self.taken));
        self.running.step(c.session, &mut &[][..])?;
        c.session.set_footprint(c.this, self.running.footprint()).map(|()| true)
    }

    fn read_line(&mut self, c: &Call) -> Outcome {
        let mut searched = 0;
        let end = loop {
            let unread = self.unread();
            if let Some(end) = memchr2(b'\n', b'\r', &unread[searched..]) {
                break searched + end;
            }
            searched = unread.len();
            match self.gather(c)? {
                true => {}
                false if searched == 0 => return self.running.check_at_end(c.session).map(|()| Value::NULL),
                false => break searched,
            }
        };
        let unread = self.unread();
        let (line, line_end) = (c.session.text_of_utf_8(&unread[..end]), unread.get(end).copied());
        self.taken += end + usize::from(line_end.is_some());
        self.is_after_cr = line_end == Some(b'\r');
        self.lines_read += 1;
        line.unwrap_or_else(|| {
            let reason = io::Error::other(format!("line {} is not valid UTF-8", self.lines_read));
            Err(self.running.failure(c.session, "read the output of", reason))
        })
    }

    fn read_all(&mut self, c: &Call) -> Outcome {
        while self.gather(c)? {}
        self.running.check_at_end(c.session)?;
        let len = self.unread().len();
        let mut output = std::mem::take(&mut self.running.outputs[0]);
        output.drain(..output.len() - len);
        self.taken = 0;
        c.session.set_footprint(c.this, self.running.footprint())?;
        text_or_buffer(c.session, output)
    }

    fn write(&mut self, c: &Call, bytes: &[u8]) -> Result<usize, Raised> {
        let (session, running, mut rest) = (c.session, &mut self.running, bytes);
        if !running.takes_writes() {
            return Err(running.failure(session, "write to", io::Error::other("its input is closed")));
        }
        // What the child prints in answer comes after what the program has printed.
        session.flush()?;
        while running.status(session)?.is_none() {
            running.child.offer(&mut rest).map_err(|error| running.failure(session, "write to", error))?;
            if !rest.is_empty() {
                running.step(session, &mut rest)?;
                session.set_footprint(c.this, running.footprint())?;
            }
            if rest.is_empty() {
                return Ok(bytes.len());
            }
        }
        Err(running.failure(session, "write to", io::Error::other("it has ended")))
    }
}
