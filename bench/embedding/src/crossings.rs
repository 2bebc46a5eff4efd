//! The time of one crossing between a host and a script.
//!
//! Each language compiles the same scripts once, with its whole library and its default settings.

use std::hint::black_box;
use std::time::{Duration, Instant};

use nyash::{Backend, Class, Nyash, Program};

const CALLS_IN_A_LOOP: i64 = 100_000;
/// Each figure is the best of many short rounds, so that a busy machine changes it little.
const ROUNDS: usize = 100;

const ROWS: [&str; 8] = [
    "host function",
    "host method",
    "script function, by name",
    "script function, held",
    "script method, by name",
    "script method, held",
    "fresh session",
    "from source",
];

/// None where the language has no such thing.
type Column = [Option<f64>; ROWS.len()];

/// The nanoseconds that `work` takes, which gives the right answer each time.
fn time(repeats: u32, answer: i64, mut work: impl FnMut() -> i64) -> Option<f64> {
    let round = |_| {
        let start = Instant::now();
        for _ in 0..repeats {
            assert_eq!(work(), answer);
        }
        start.elapsed().as_secs_f64() * 1e9 / f64::from(repeats)
    };
    (0..ROUNDS).map(round).reduce(f64::min)
}

/// The same for one pass of a script's loop, which `count` runs and counts.
fn time_pass(count: impl Fn(i64) -> i64) -> Option<f64> {
    Some(time(1, CALLS_IN_A_LOOP, || count(CALLS_IN_A_LOOP))? / CALLS_IN_A_LOOP as f64)
}

fn next(n: i64) -> i64 {
    black_box(n) + 1
}

#[derive(Clone)]
struct Stepper(i64);

impl Stepper {
    fn step(&mut self, n: i64) -> i64 {
        black_box(n) + self.0
    }
}

fn nyash(backend: Backend, has_limits: bool) -> Column {
    let compiler = || {
        let stepper =
            Class::<Stepper>::new("Stepper").constructor(|| Stepper(1)).method("step", Stepper::step);
        Nyash::new().backend(backend).function("next", next).class(stepper)
    };
    let start = |program: &Program| {
        let builder = program.session_builder();
        if has_limits { builder.timeout(Duration::from_secs(10)).max_memory(64 << 20) } else { builder }
            .build()
            .unwrap()
    };
    let source = "function count(n) { local x = 0; for i in 0..n { x = next(x) } return x }
        function steps(n) { local s = new Stepper(); local x = 0; for i in 0..n { x = s.step(x) } return x }
        function add(a, b) { return a + b }
        box Adder { base = 40; add(n) { return me.base + n } }";
    let session = start(&compiler().compile(source).unwrap());
    let short = compiler().compile("return next(41)").unwrap();
    let (add, method) = (session.function("add", 2).unwrap(), session.method("add"));
    let adder = session.new_box("Adder", ()).unwrap();
    [
        time_pass(|n| session.call("count", (n,)).unwrap()),
        time_pass(|n| session.call("steps", (n,)).unwrap()),
        time(1000, 42, || session.call("add", (40, 2)).unwrap()),
        time(1000, 42, || add.call((40, 2)).unwrap()),
        time(1000, 42, || adder.call_method("add", (2,)).unwrap()),
        time(1000, 42, || method.call(&adder, (2,)).unwrap()),
        time(100, 42, || start(&short).run().unwrap()),
        time(5, 42, || start(&compiler().compile("return next(41)").unwrap()).run().unwrap()),
    ]
}

/// With LuaJIT. A session is a new state, which is given bytecode.
#[cfg(feature = "mlua")]
fn mlua() -> Column {
    use mlua::{Function, Lua, ObjectLike, Table, UserDataMethods};

    let new_state = || {
        let lua = Lua::new();
        lua.globals().set("next_one", lua.create_function(|_, n| Ok(next(n))).unwrap()).unwrap();
        lua
    };
    let lua = new_state();
    lua.register_userdata_type::<Stepper>(|class| {
        class.add_method_mut("step", |_, this, n| Ok(this.step(n)))
    })
    .unwrap();
    let globals = lua.globals();
    globals.set("stepper", lua.create_any_userdata(Stepper(1)).unwrap()).unwrap();
    let source = "function count(n) local x = 0; for i = 1, n do x = next_one(x) end return x end
        function steps(n) local s, x = stepper, 0; for i = 1, n do x = s:step(x) end return x end
        function add(a, b) return a + b end
        adder = {base = 40, add = function(self, n) return self.base + n end}";
    lua.load(source).exec().unwrap();
    let short = lua.load("return next_one(41)").into_function().unwrap().dump(false);
    let (add, adder): (Function, Table) = (globals.get("add").unwrap(), globals.get("adder").unwrap());
    let method: Function = adder.get("add").unwrap();
    [
        time_pass(|n| globals.call_function("count", n).unwrap()),
        time_pass(|n| globals.call_function("steps", n).unwrap()),
        time(1000, 42, || globals.call_function("add", (40, 2)).unwrap()),
        time(1000, 42, || add.call((40, 2)).unwrap()),
        time(1000, 42, || adder.call_method("add", 2).unwrap()),
        time(1000, 42, || method.call((&adder, 2)).unwrap()),
        time(20, 42, || new_state().load(&short).call(()).unwrap()),
        time(5, 42, || new_state().load("return next_one(41)").call(()).unwrap()),
    ]
}

/// In Rhai, limits and output belong to the engine, so a session is either a new engine or, without those, a new scope.
#[cfg(feature = "rhai")]
fn rhai(shares_engine: bool) -> Column {
    let new_engine = || {
        let mut engine = rhai::Engine::new();
        engine
            .register_fn("next", next)
            .register_fn("stepper", || Stepper(1))
            .register_fn("step", Stepper::step);
        engine
    };
    let (engine, mut scope) = (new_engine(), rhai::Scope::new());
    let source = "fn count(n) { let x = 0; for i in 0..n { x = next(x) } x }
        fn steps(n) { let s = stepper(); let x = 0; for i in 0..n { x = s.step(x) } x }
        fn add(a, b) { a + b }";
    let (script, short) = (engine.compile(source).unwrap(), engine.compile("next(41)").unwrap());
    [
        time_pass(|n| engine.call_fn(&mut rhai::Scope::new(), &script, "count", (n,)).unwrap()),
        time_pass(|n| engine.call_fn(&mut rhai::Scope::new(), &script, "steps", (n,)).unwrap()),
        time(1000, 42, || engine.call_fn(&mut scope, &script, "add", (40_i64, 2_i64)).unwrap()),
        None,
        None,
        None,
        time(20, 42, || {
            if shares_engine { engine.eval_ast(&short) } else { new_engine().eval_ast(&short) }.unwrap()
        }),
        time(5, 42, || {
            if shares_engine { engine.eval("next(41)") } else { new_engine().eval("next(41)") }.unwrap()
        }),
    ]
}

pub fn report() {
    let columns = [
        ("nyash-jit", nyash(Backend::Jit, false)),
        ("with limits", nyash(Backend::Jit, true)),
        ("nyash-vm", nyash(Backend::Vm, false)),
        #[cfg(feature = "mlua")]
        ("mlua", mlua()),
        #[cfg(feature = "rhai")]
        ("rhai, new", rhai(false)),
        #[cfg(feature = "rhai")]
        ("rhai, same", rhai(true)),
    ];
    println!("{:26}{}", "nanoseconds", columns.map(|(name, _)| format!("{name:>13}")).concat());
    for (row, name) in ROWS.iter().enumerate() {
        let cells = columns.map(|(_, times)| times[row].map_or("-".into(), |time| format!("{time:.1}")));
        println!("{name:26}{}", cells.map(|cell| format!("{cell:>13}")).concat());
    }
}
