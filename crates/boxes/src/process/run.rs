//! `env.run`, which gathers all of a child's output.

use nyash_kernel::{Counted, Outcome};

use super::child::{Route, Streams};
use super::request::Request;
use super::running::{Running, text_or_buffer};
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
    while running.child.has_output_open() {
        running.step(session, &mut &[][..])?;
    }
    let status = running.wait(session)?;
    let [stdout, stderr] = running.outputs.map(|output| text_or_buffer(session, output));
    record(session, [("status", status.into()), ("stdout", stdout?), ("stderr", stderr?)])
}
