//! `env.run`, which gathers all of a child's output.

use std::cell::RefCell;

use nyash_kernel::{Counted, Outcome, Raised, Session};
use nyash_os::Route;

use super::child::Streams;
use super::request::Request;
use super::running::{Running, Waiting, text_or_buffer};
use crate::call::Call;
use crate::map::record;

pub fn run(c: &Call) -> Outcome {
    let session = c.session;
    let mut request = Request::new(c)?;
    match c.args.get(2) {
        Some(input) if input.as_map().is_none() => {
            let wrong = || c.wrong_type(2, "a map of options, a string or a buffer");
            request.input = Some(request.copy(session, input)?.ok_or_else(wrong)?);
        }
        Some(_) => request.take_options(c)?,
        None => {}
    }
    let streams = Streams::of(&request, Route::Nowhere, Route::Pipe);
    let mut running = Running::start(session, request, streams)?;
    let _input = Counted::new(session, running.footprint())?;
    running.begin_feed(session)?;
    let running = RefCell::new(running);
    let status = gather(session, &running).inspect_err(|_| running.borrow_mut().give_up(session))?;
    let [stdout, stderr] = running.into_inner().outputs.map(|output| text_or_buffer(session, output));
    record(session, [("status", status.into()), ("stdout", stdout?), ("stderr", stderr?)])
}

/// Gives the status, once all the output is there.
fn gather(session: &Session, running: &RefCell<Running>) -> Result<i64, Raised> {
    let mut waiting = Waiting::new(session, running);
    let mut _gathered = None;
    while running.borrow().child.has_output_open() {
        waiting.step(&mut &[][..])?;
        // Many tasks may be gathering at once, and the limit is on them all.
        if session.others_could_run() {
            _gathered = None;
            _gathered = Some(Counted::new(session, running.borrow().outputs.iter().map(Vec::len).sum())?);
        }
    }
    waiting.status()
}
