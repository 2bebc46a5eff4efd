//! `env.spawn` and its ProcessBox. Output that arrives while the program writes or waits is kept until it is read.

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::io;
use std::time::Duration;

use memchr::memchr2;
use nyash_kernel::protocol::method::{ADVANCE, TAKE};
use nyash_kernel::{
    BoxLifecycle, Counted, Iteration, NyashBox, Of, Outcome, ProvidedClass, Raised, Session, Signature, Storage, Value,
};
use nyash_os::Route;

use super::child::{Notice, Streams};
use super::request::Request;
use super::running::{AT_A_LIMIT, Running, Waiting, text_or_buffer};
use crate::call::{Call, OWN_RECEIVER, method};
use crate::class::LazyClass;
use crate::scratch::append_bytes;
use crate::system::{buffered_method, gated, system_method};
use crate::turns::Turns;
use crate::{buffer, file, gives};

const AT_THE_END: Notice = Notice { head_start: Duration::from_secs(1), grace: Duration::from_secs(1) };

/// Several tasks may be in its methods at once, so none keeps any of this across a step.
struct Process {
    running: RefCell<Running>,
    /// How much of its output the program has read.
    taken: Cell<usize>,
    /// How much of the rest is known to have no line end.
    searched: Cell<usize>,
    /// The last line ended in CR, so an LF that comes next belongs to it. Looking at once could mean a wait.
    is_after_cr: Cell<bool>,
    lines_read: Cell<u64>,
    /// The line that a `for` has read and is about to take.
    next_line: Cell<Value>,
    /// Two tasks' writes are not mixed.
    writers: Turns,
}

impl NyashBox for Process {}

struct EndsItself;

impl BoxLifecycle for EndsItself {
    fn on_fini(&self, session: &Session, this: &Value) -> Result<(), Raised> {
        let running = &mut *this.state::<Process>().expect(OWN_RECEIVER).running.borrow_mut();
        // The child may take the end of its input as the sign to look at a file.
        let flushed = session.flush();
        running.child.close(if session.halt().is_some() { AT_A_LIMIT } else { AT_THE_END });
        flushed
    }
}

pub fn class() -> LazyClass {
    LazyClass::new("ProcessBox", Storage::State(TypeId::of::<Process>()), methods)
        .with_iteration(Iteration::Stream)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    const OUTPUT: Signature = Signature::gives(Of::Either(&[Of::Text, buffer::FRESH.result]));
    class
        .with_lifecycle(EndsItself)
        .method(buffered_method("readLine", 0, gives::TEXT_OR_NULL.waiting(), |c| this(c).read_line(c)))
        .method(gated(ADVANCE, "for line in process", 0, gives::BOOL.waiting(), |c| {
            let line = this(c).read_line(c)?;
            let is_there = !line.is_null();
            c.state::<Process>().next_line.set(line);
            Ok(is_there)
        }))
        .method(method(TAKE, 0, gives::TEXT, |c| match c.state::<Process>().next_line.take() {
            line if line.is_null() => c.session.text(""),
            line => Ok(line),
        }))
        .method(system_method("readAll", 0, OUTPUT.waiting(), |c| this(c).read_all(c)))
        .method(system_method("write", 1, gives::INTEGER.displaying().waiting(), |c| this(c).write(c)))
        .method(system_method("closeInput", 0, gives::NULL, |c| {
            c.session.flush().map(|()| this(c).running.borrow_mut().close_input())
        }))
        .method(system_method("wait", 0, gives::INTEGER.waiting(), |c| {
            let process = this(c);
            c.session.flush()?;
            process.running.borrow_mut().close_input();
            let status = Waiting::new(c.session, &process.running).status();
            process.count(c).and(status)
        }))
        .method(system_method("kill", 0, gives::NULL, |c| {
            this(c).running.borrow_mut().child.kill();
            Ok(())
        }))
        .method(method("pid", 0, gives::INTEGER, |c| Ok(this(c).running.borrow().child.id())))
}

fn this<'a>(c: &Call<'a>) -> &'a Process {
    c.state()
}

pub fn spawn(c: &Call) -> Outcome {
    let mut request = Request::new(c)?;
    request.take_options(c)?;
    let streams = Streams::of(&request, Route::Pipe, Route::Ours);
    let mut running = Running::start(c.session, request, streams)?;
    running.begin_feed(c.session)?;
    let footprint = running.footprint();
    let process = c.session.native(Process {
        running: running.into(),
        taken: Cell::new(0),
        searched: Cell::new(0),
        is_after_cr: Cell::new(false),
        lines_read: Cell::new(0),
        next_line: Cell::default(),
        writers: Turns::new("for another task's write to a child"),
    })?;
    c.session.set_footprint(&process, footprint).map(|()| process)
}

impl Process {
    fn unread<'a>(&self, output: &'a [u8]) -> &'a [u8] {
        if self.taken.get() < output.len() && self.is_after_cr.take() {
            self.taken.update(|taken| taken + usize::from(output[taken] == b'\n'));
        }
        &output[self.taken.get()..]
    }

    fn count(&self, c: &Call) -> Result<(), Raised> {
        let footprint = self.running.borrow().footprint();
        c.session.set_footprint(c.this, footprint)
    }

    /// Waits a little for more output. Gives false at its end.
    fn gather(&self, c: &Call, waiting: &mut Waiting) -> Result<bool, Raised> {
        if !self.running.borrow().child.has_output_open() {
            return Ok(false);
        }
        self.running.borrow_mut().outputs[0].drain(..self.taken.take());
        waiting.step(&mut &[][..])?;
        self.count(c).map(|()| true)
    }

    /// Where the next line ends in what is unread, if it does.
    fn find_line_end(&self) -> Option<usize> {
        let running = self.running.borrow();
        let unread = self.unread(&running.outputs[0]);
        let searched = self.searched.replace(unread.len());
        memchr2(b'\n', b'\r', &unread[searched..]).map(|end| searched + end)
    }

    fn read_line(&self, c: &Call) -> Outcome {
        let mut waiting = Waiting::new(c.session, &self.running);
        let end = loop {
            match self.find_line_end() {
                Some(end) => break end,
                None if self.gather(c, &mut waiting)? => {}
                None if self.searched.get() == 0 => return waiting.check_at_end().map(|()| Value::NULL),
                None => break self.searched.get(),
            }
        };
        let running = self.running.borrow();
        let unread = self.unread(&running.outputs[0]);
        let (line, line_end) = (c.session.text_of_utf_8(&unread[..end]), unread.get(end).copied());
        self.taken.update(|taken| taken + end + usize::from(line_end.is_some()));
        self.searched.set(0);
        self.is_after_cr.set(line_end == Some(b'\r'));
        self.lines_read.update(|count| count + 1);
        line.unwrap_or_else(|| {
            let reason = io::Error::other(format!("line {} is not valid UTF-8", self.lines_read.get()));
            Err(running.failure(c.session, "read the output of", reason))
        })
    }

    fn read_all(&self, c: &Call) -> Outcome {
        let mut waiting = Waiting::new(c.session, &self.running);
        while self.gather(c, &mut waiting)? {}
        waiting.check_at_end()?;
        let mut output = std::mem::take(&mut self.running.borrow_mut().outputs[0]);
        output.drain(..output.len() - self.unread(&output).len());
        self.taken.set(0);
        self.searched.set(0);
        self.count(c)?;
        text_or_buffer(c.session, output)
    }

    fn write(&self, c: &Call) -> Result<usize, Raised> {
        if !c.session.others_could_run() {
            return file::with_written(c, |bytes, _| self.send(c, bytes));
        }
        // Another task may change the buffer while this one waits.
        let copy = file::with_written(c, |bytes, _| {
            let mut copy = Vec::new();
            append_bytes(c.session, &mut copy, bytes).map(|()| copy)
        })?;
        let _counted = Counted::new(c.session, copy.capacity())?;
        self.writers.wait(c.session)?;
        self.writers.hold(c.session, || self.send(c, &copy))
    }

    fn send(&self, c: &Call, bytes: &[u8]) -> Result<usize, Raised> {
        let (session, mut rest) = (c.session, bytes);
        let mut waiting = Waiting::new(session, &self.running);
        // What the child prints in answer comes after what the program has printed.
        session.flush()?;
        loop {
            self.offer(session, &mut rest)?;
            if !rest.is_empty() {
                waiting.step(&mut rest)?;
                self.count(c)?;
            }
            if rest.is_empty() {
                return Ok(bytes.len());
            }
        }
    }

    /// As [`super::child::Child::offer`], unless the child can take no more.
    fn offer(&self, session: &Session, rest: &mut &[u8]) -> Result<(), Raised> {
        let running = &mut *self.running.borrow_mut();
        let offered = if !running.takes_writes() {
            Err(io::Error::other("its input is closed"))
        } else if running.status(session)?.is_some() {
            Err(io::Error::other("it has ended"))
        } else {
            running.child.offer(rest)
        };
        offered.map_err(|error| running.failure(session, "write to", error))
    }
}
