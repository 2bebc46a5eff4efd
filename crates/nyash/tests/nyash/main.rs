//! Tests of the embedding API. Each runs on every engine.

mod bindings;
mod conversion;
mod crossings;
mod engines;
#[cfg(feature = "jit")]
mod jit;
mod limits;
mod misuse;
mod names;
mod observing;
mod optimiser;
mod packages;
#[cfg(feature = "jit")]
mod proofs;
mod refusals;
mod sandbox;
mod sessions;
#[cfg(feature = "jit")]
mod sharing;
mod surprises;
mod tasks;
mod workers;

use nyash::{Error, Nyash, Session};

/// Runs a test with a compiler for each engine. A failure's output ends with the engine's name.
fn on_each_engine(test: impl Fn(Nyash)) {
    for engine in engines::ENGINES {
        println!("on {}", engine.name);
        test(engine.configure(Nyash::new()));
    }
}

#[track_caller]
fn session(nyash: &Nyash, source: &str) -> Session {
    nyash.compile(source).unwrap().session().unwrap()
}

/// What a program prints. It must end well, and leave no heap cell alive.
#[track_caller]
fn output(nyash: &Nyash, source: &str) -> String {
    let run = nyash.compile(source).unwrap().session_builder().build_whole_run().unwrap();
    let (status, live_cells, captured) = (run.run().unwrap(), run.live_cells(), run.finish());
    assert_eq!((status, live_cells, &*captured.errors), (0, 0, ""));
    captured.output
}

#[track_caller]
fn message<T: std::fmt::Debug>(result: Result<T, Error>) -> String {
    result.unwrap_err().to_string()
}
