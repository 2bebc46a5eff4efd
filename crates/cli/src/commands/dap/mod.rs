//! `nyash dap`: the debugger for editors, by the Debug Adapter Protocol on stdin and stdout.
//!
//! The program runs in this process, on the main thread, and a second thread reads the requests. While the main thread *listens*, which is
//! before the run, at a stop and after the run, it answers them in order. Otherwise the reader answers, and refuses what needs a stop.
//!
//! | Module | Its job |
//! |---|---|
//! | this | The threads, and the course of a run |
//! | `wire` | Messages as bytes, and keeping all else off their streams |
//! | `launch` | Compiling the program, and its host |
//! | `breakpoints` | The requests that need a program, but no stop |
//! | `inspection` | Those that need a stop |
//! | `route` | Finding a value again without having held it |

mod breakpoints;
mod inspection;
mod launch;
mod route;
mod wire;

use std::collections::VecDeque;
use std::io::BufRead;
use std::rc::Rc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use clap::Args;
use nyash_debug::{Controls, Debugger, FrontEnd, MAIN_TASK, Resume, Stop};
use serde_json::{Value, json};

use self::breakpoints::{Counting, Debuggee};
use self::inspection::Inspection;
use self::launch::Launch;
use self::wire::{Reply, Request, Wire};
use crate::failure::{Failure, Outcome};
use crate::signals::{self, AtStake};
use crate::stdio;

pub const EXAMPLES: &str = "\
An editor starts this command.

Examples:
  -- In Neovim's init.lua, with nvim-dap
  local dap = require('dap')
  dap.adapters.nyash = { type = 'executable', command = 'nyash', args = { 'dap' } }
  dap.configurations.nyash = { { type = 'nyash', request = 'launch', name = 'This file', program = '${file}' } }";

/// How often a thread that listens looks for a signal.
const PATIENCE: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Arguments {}

struct Adapter {
    wire: Arc<Wire>,
    inbox: Mutex<Inbox>,
    arrival: Condvar,
    counting: OnceLock<Counting>,
    debuggee: OnceLock<Debuggee>,
    is_running: AtomicBool,
    /// The editor has asked for the program to end.
    is_ending: AtomicBool,
    /// The ids of frames and variables are never used twice, so that one of an earlier stop is refused.
    latest_id: AtomicU32,
}

struct Inbox {
    requests: VecDeque<Request>,
    is_listening: bool,
    /// The editor has disconnected, or gone.
    is_closed: bool,
    /// It is answered last.
    farewell: Option<Request>,
}

pub fn main(_: Arguments) -> Outcome {
    let (wire, input) = Wire::take_over()
        .map_err(|error| Failure::message(format!("cannot use the standard streams: {error}")))?;
    let guard = signals::put_off();
    let adapter = Arc::new(Adapter {
        wire,
        inbox: Mutex::new(Inbox {
            requests: VecDeque::new(),
            is_listening: true,
            is_closed: false,
            farewell: None,
        }),
        arrival: Condvar::new(),
        counting: OnceLock::new(),
        debuggee: OnceLock::new(),
        is_running: AtomicBool::new(false),
        is_ending: AtomicBool::new(false),
        latest_id: AtomicU32::new(0),
    });
    let reader = adapter.clone();
    std::thread::spawn(move || reader.read_requests(input));

    if let Some(launch) = adapter.prepare() {
        adapter.run(launch);
    }
    adapter.wire.event("terminated", json!({}));
    while let Some(request) = adapter.next_request(|| false) {
        adapter.answer(&request);
    }
    adapter.inbox().farewell.iter().for_each(|request| adapter.wire.respond(request, Ok(Value::Null)));
    if adapter.is_ending.load(SeqCst) {
        // That signal was meant for the program.
        std::mem::forget(guard);
    }
    Ok(0)
}

impl Adapter {
    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn controls(&self) -> Option<&Arc<Controls>> {
        self.debuggee.get().map(|debuggee| &debuggee.controls)
    }

    fn read_requests(&self, mut input: impl BufRead) {
        let mut farewell = None;
        while let Some(request) = self.wire.read(&mut input) {
            let mut inbox = self.inbox();
            match &*request.command {
                "disconnect" => {
                    farewell = Some(request);
                    break;
                }
                "terminate" => {
                    self.wire.respond(&request, Ok(Value::Null));
                    self.end_program();
                }
                command if inbox.is_listening => {
                    // The main thread may be in an expression that never ends.
                    self.controls()
                        .filter(|_| command == "pause")
                        .inspect(|controls| controls.pause().store(true, SeqCst));
                    inbox.requests.push_back(request);
                }
                _ => self.answer(&request),
            }
            self.arrival.notify_one();
        }
        let mut inbox = self.inbox();
        (inbox.farewell, inbox.is_closed) = (farewell, true);
        self.end_program();
        self.arrival.notify_one();
    }

    /// In good order, as by SIGTERM, which also gets it out of a system call.
    fn end_program(&self) {
        if !self.is_ending.swap(true, SeqCst) && self.is_running.load(SeqCst) {
            signals::terminate();
            self.controls().inspect(|controls| controls.detach());
        }
    }

    /// Gives nothing if none is waiting, and none is to be waited for.
    fn next_request(&self, is_over: impl Fn() -> bool) -> Option<Request> {
        let mut inbox = self.inbox();
        loop {
            if let Some(request) = inbox.requests.pop_front() {
                return Some(request);
            } else if inbox.is_closed || is_over() || signals::is_dying() && !self.is_ending.load(SeqCst) {
                return None;
            }
            inbox = self.arrival.wait_timeout(inbox, PATIENCE).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn listen(&self, is_listening: bool) {
        let mut inbox = self.inbox();
        inbox.is_listening = is_listening;
        if !is_listening {
            inbox.requests.drain(..).for_each(|request| self.answer(&request));
        }
    }

    /// For any request, where there is no stop to look at.
    fn answer(&self, request: &Request) {
        self.wire.respond(request, self.reply(request));
        if request.command == "pause" {
            self.controls().inspect(|controls| controls.pause().store(true, SeqCst));
        }
    }

    fn reply(&self, request: &Request) -> Reply {
        match (&*request.command, self.debuggee.get()) {
            ("initialize", _) => self.initialise(request),
            ("attach", _) => Err("Nyash cannot attach to a process; use `launch`".into()),
            ("threads", _) => Ok(json!({ "threads": [{ "id": MAIN_TASK, "name": "main" }] })),
            ("launch", Some(_)) => Err("a program has been launched already".into()),
            ("configurationDone" | "pause", Some(_)) => Ok(Value::Null),
            (command, _) if inspection::COMMANDS.contains(&command) => {
                Err("the program is not stopped".into())
            }
            (_, Some(debuggee)) => debuggee.reply(request),
            (command, None) => Err(format!("`{command}` cannot be answered before a program is launched")),
        }
    }

    fn initialise(&self, request: &Request) -> Reply {
        if request.optional("pathFormat", Value::as_str)?.is_some_and(|format| format != "path") {
            return Err("sources must be named by their paths".into());
        }
        self.counting.set(Counting::of(request)?).map_err(|_| "the adapter is initialised already")?;
        Ok(json!({
            "supportsConfigurationDoneRequest": true,
            "supportsConditionalBreakpoints": true,
            "supportsFunctionBreakpoints": true,
            "supportsBreakpointLocationsRequest": true,
            "supportsEvaluateForHovers": true,
            "supportsExceptionInfoRequest": true,
            "supportsDelayedStackTraceLoading": true,
            "supportsTerminateRequest": true,
            "exceptionBreakpointFilters": [
                { "filter": "uncaught", "label": "Uncaught errors", "default": true },
                { "filter": "raised", "label": "All errors" },
            ],
        }))
    }

    /// Until the editor has named a program and set its breakpoints.
    fn prepare(&self) -> Option<Launch> {
        let mut launch = None;
        loop {
            let request = self.next_request(|| self.is_ending.load(SeqCst))?;
            if request.command == "launch" && launch.is_none() {
                let made = Launch::new(&request);
                self.wire.respond(&request, made.as_ref().map(|_| Value::Null).map_err(String::clone));
                launch = made.ok();
                if let Some(launch) = &launch {
                    let counting = self.counting.get().copied().unwrap_or_default();
                    self.debuggee.get_or_init(|| Debuggee::new(launch, counting));
                    self.wire.event("initialized", json!({}));
                }
                continue;
            }
            self.answer(&request);
            if request.command == "configurationDone" && launch.is_some() {
                return launch;
            }
        }
    }

    fn run(self: &Arc<Self>, launch: Launch) {
        let controls = self.controls().expect("a program has been launched").clone();
        let debugger = launch
            .debugs
            .then(|| Debugger::new(controls, Rc::new(Stopping(self.clone())), launch.stops_at_entry));
        let session = launch.session(self.wire.clone(), debugger);
        let status = session.and_then(|session| {
            {
                // The reader ends the program only under this lock.
                let _inbox = self.inbox();
                if self.is_ending.load(SeqCst) {
                    return Ok(128 + nyash_os::SIGTERM);
                }
                self.is_running.store(true, SeqCst);
            }
            let _watch = signals::watch(session.interrupter(), None, AtStake::CleanUp);
            self.listen(false);
            session.run()
        });
        let status = status.unwrap_or_else(|error| stdio::report(&error.into()));
        self.is_running.store(false, SeqCst);
        self.listen(true);
        self.wire.event("exited", json!({ "exitCode": status }));
    }
}

struct Stopping(Arc<Adapter>);

impl FrontEnd for Stopping {
    fn stopped(&self, stop: &Stop) -> Resume {
        let adapter = &*self.0;
        let debuggee = adapter.debuggee.get().expect("a program has been launched");
        let mut inspection = Inspection::new(stop, debuggee, &adapter.latest_id);
        adapter.listen(true);
        inspection.announce(&adapter.wire);
        let resume = loop {
            let Some(request) = adapter.next_request(|| adapter.is_ending.load(SeqCst)) else {
                debuggee.controls.detach();
                break Resume::Continue;
            };
            let reply = inspection.reply(&request).unwrap_or_else(|| adapter.reply(&request));
            adapter.wire.respond(&request, reply);
            if let Some(resume) = inspection.resume {
                break resume;
            }
        };
        // A value that an expression has made may have a finaliser.
        drop(inspection);
        adapter.listen(false);
        resume
    }
}
