//! A program that runs, with its three streams. The calling thread serves them all.

use std::io::{self, PipeReader, Read};
use std::mem::take;
use std::time::{Duration, Instant};

use nyash_kernel::POLL_INTERVAL;
use nyash_os::processes::{self, Family, Inlet, Process};
use nyash_os::{Dismissal, Launch, Route};

use super::request::Request;
use crate::patience::{FIRST_PAUSE, longer};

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
    process: Process,
    input: Option<Inlet>,
    outputs: [Output; 2],
    pause: Duration,
}

#[derive(Default)]
struct Output {
    pipe: Option<PipeReader>,
    piece: Vec<u8>,
}

impl Child {
    /// It takes the arguments and the variables out of the request.
    pub fn start(request: &mut Request, Streams(routes): Streams) -> io::Result<Self> {
        let (arguments, variables) = (take(&mut request.arguments), take(&mut request.variables));
        let (program, folder) = (request.program, request.folder.as_deref());
        let (process, input, pipes) = processes::start(Launch { program, arguments, variables, folder, routes })?;
        let outputs = pipes.map(|pipe| Output { pipe, piece: Vec::new() });
        Ok(Self { process, input, outputs, pause: FIRST_PAUSE })
    }

    pub fn id(&self) -> i64 {
        self.process.id()
    }

    fn pipes(&self) -> [Option<&PipeReader>; 2] {
        self.outputs.each_ref().map(|output| output.pipe.as_ref())
    }

    pub fn footprint(&self) -> usize {
        self.outputs.iter().map(|output| output.piece.capacity()).sum()
    }

    /// Waits a little for the streams if it `may_block`, [offers](Self::offer) the child some input, and gives its new stdout and stderr.
    pub fn exchange(&mut self, writing: &mut &[u8], may_block: bool) -> io::Result<[&[u8]; 2]> {
        let input = self.input.as_ref().filter(|_| !writing.is_empty());
        if input.is_none() && !self.has_output_open() {
            if may_block {
                self.pause();
            }
            return Ok([&[], &[]]);
        }
        let most = if may_block { POLL_INTERVAL } else { Duration::ZERO };
        let [are_ready @ .., has_room] = processes::wait_for(self.pipes(), input, most)?;
        let mut lengths = [0; 2];
        for ((output, length), is_ready) in self.outputs.iter_mut().zip(&mut lengths).zip(are_ready) {
            if let Some(pipe) = output.pipe.as_mut().filter(|_| is_ready) {
                output.piece.resize(PIECE, 0);
                *length = pipe.read(&mut output.piece)?;
                output.pipe.take_if(|_| *length == 0);
            }
        }
        if has_room {
            self.offer(writing)?;
        }
        Ok([0, 1].map(|stream| &self.outputs[stream].piece[..lengths[stream]]))
    }

    /// Cuts from the front of the bytes as many as the child's input takes without a wait.
    pub fn offer(&mut self, bytes: &mut &[u8]) -> io::Result<()> {
        *bytes = &bytes[self.input.as_mut().map_or(Ok(0), |input| input.offer(bytes))?..];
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
        self.pipes().into_iter().flatten().any(processes::has_writers)
    }

    /// Whether its output has yet to be read to the end.
    pub fn has_output_open(&self) -> bool {
        self.outputs.iter().any(|output| output.pipe.is_some())
    }

    pub fn status(&mut self) -> io::Result<Option<i64>> {
        self.process.status()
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
        self.process.dismiss(&mut family, Dismissal::Polite);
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
        self.process.dismiss(family, Dismissal::Forced);
        self.pause = FIRST_PAUSE;
        let start = Instant::now();
        while (self.is_running() || family.is_alive()) && start.elapsed() < LAST_WAIT {
            self.pause();
        }
    }

    fn is_running(&mut self) -> bool {
        matches!(self.status(), Ok(None))
    }

    fn family(&self) -> Option<Family> {
        self.process.family(self.pipes())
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
