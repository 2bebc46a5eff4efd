//! What crossing between a host and a script costs, in Nyash and, with the feature `rhai`, in Rhai.
//!
//! Each language compiles the same scripts once, with its whole library and its default settings.

use std::hint::black_box;
use std::time::Instant;

use nyash::{Backend, Nyash};

const CALLS_IN_A_LOOP: i64 = 100_000;
/// Each figure is the best of many short rounds, so that a busy machine changes it little.
const ROUNDS: usize = 100;

/// The nanoseconds that `work` takes, which gives the right answer each time.
fn time(repeats: u32, answer: i64, mut work: impl FnMut() -> i64) -> f64 {
    let round = |_| {
        let start = Instant::now();
        (0..repeats).for_each(|_| assert_eq!(work(), answer));
        start.elapsed().as_secs_f64() * 1e9 / f64::from(repeats)
    };
    (0..ROUNDS).map(round).fold(f64::INFINITY, f64::min)
}

fn next(n: i64) -> i64 {
    black_box(n) + 1
}

const COLUMNS: [&str; 4] = ["host function", "script function", "fresh session", "from source"];

fn nyash(backend: Backend) -> [f64; COLUMNS.len()] {
    let compiler = || Nyash::new().backend(backend).function("next", next);
    let source = "function count(n) { local x = 0; for i in 0..n { x = next(x) } return x }
        function add(a, b) { return a + b }";
    let session = compiler().compile(source).unwrap().session().unwrap();
    let short = compiler().compile("return next(41)").unwrap();
    [
        time(1, CALLS_IN_A_LOOP, || session.call("count", (CALLS_IN_A_LOOP,)).unwrap())
            / CALLS_IN_A_LOOP as f64,
        time(1000, 42, || session.call("add", (40, 2)).unwrap()),
        time(100, 42, || short.session().unwrap().run().unwrap()),
        time(5, 42, || compiler().eval("return next(41)").unwrap()),
    ]
}

/// In Rhai, limits and output belong to the engine, so a session is either a new engine or, without those, a new scope.
#[cfg(feature = "rhai")]
fn rhai(shares_engine: bool) -> [f64; COLUMNS.len()] {
    let new_engine = || {
        let mut engine = rhai::Engine::new();
        engine.register_fn("next", next);
        engine
    };
    let (engine, mut scope) = (new_engine(), rhai::Scope::new());
    let source = "fn count(n) { let x = 0; for i in 0..n { x = next(x) } x }  fn add(a, b) { a + b }";
    let (script, short) = (engine.compile(source).unwrap(), engine.compile("next(41)").unwrap());
    [
        time(1, CALLS_IN_A_LOOP, || {
            engine.call_fn(&mut scope, &script, "count", (CALLS_IN_A_LOOP,)).unwrap()
        }) / CALLS_IN_A_LOOP as f64,
        time(1000, 42, || engine.call_fn(&mut scope, &script, "add", (40_i64, 2_i64)).unwrap()),
        time(20, 42, || {
            if shares_engine { engine.eval_ast(&short) } else { new_engine().eval_ast(&short) }.unwrap()
        }),
        time(5, 42, || {
            if shares_engine { engine.eval("next(41)") } else { new_engine().eval("next(41)") }.unwrap()
        }),
    ]
}

fn main() {
    let row = |name: &str, times: [f64; COLUMNS.len()]| {
        println!("{name:18}{}", times.map(|time| format!("{time:15.1} ns")).concat());
    };
    println!("{:18}{}", "", COLUMNS.map(|column| format!("{column:>18}")).concat());
    row("nyash-jit", nyash(Backend::Jit));
    row("nyash-vm", nyash(Backend::Vm));
    #[cfg(feature = "rhai")]
    for (name, shares_engine) in [("rhai, new engine", false), ("rhai, same engine", true)] {
        row(name, rhai(shares_engine));
    }
}
