//! Time, memory and interrupts end a session, and the host goes on.

use std::time::Duration;

use nyash::{Error, Halt, Nyash, SessionBuilder, Value};

use crate::{message, on_each_engine};

const ENDLESS: &[&str] = &[
    "loop { }",
    "local n = 0; loop { n = n ^ 1 }",
    "function f() { try { f() } catch { f() } } f()",
    "function f(n) { return n == 0 ? 0 : f(n - 1) + f(n - 1) } f(90)",
    "box Slow { fini() { loop { } } } new Slow()",
    "loop { try { loop { } } catch { } cleanup { loop { } } }",
    "[2, 1].sort(fn(a, b) { loop { } })",
    "TimeBox.sleep(100000000)",
    "local a = []; for i in 0..90 { a = [a, a] } local b = []; for i in 0..90 { b = [b, b] } a.equals(b)",
    "loop { swallow(fn() { loop { } }) }",
];

const GROWING: &[&str] = &[
    "local a = []; loop { a.push(1) }",
    "local m = {}; loop { m.set(m.size(), 0) }",
    "local s = 'x'; loop { s = s + s }",
    "box Node { birth(next) { me.next = next } } local list = null; loop { list = new Node(list) }",
    "local all = []; loop { try { all.push('x' * 100000) } catch { } }",
    "new ArrayBox(100000000, 0)",
    "new BufferBox(1000000000)",
];

/// Runs `source` until it halts, and then another session of the same program.
#[track_caller]
fn halts(nyash: &Nyash, source: &str, halt: Halt, limit: impl Fn(SessionBuilder) -> SessionBuilder) {
    let source =
        format!("function answer() {{ return 42 }}\nif ConsoleBox.readLine() != null {{ return }}\n{source}");
    let program = nyash.compile(&*source).unwrap();
    let session = limit(program.session_builder()).build().unwrap();
    for outcome in [session.run::<()>(), session.call("answer", ())] {
        assert!(matches!(&outcome, Err(Error::Halted(why)) if *why == halt), "{source}: {outcome:?}");
    }
    let next = program.session_builder().input("stop").build().unwrap();
    assert_eq!(next.call::<i64>("answer", ()).unwrap(), 42);
}

fn swallowing(nyash: Nyash) -> Nyash {
    nyash.function("swallow", |f: Value| f.call::<()>(()).is_ok())
}

#[test]
fn the_time_limit_ends_every_endless_program() {
    on_each_engine(|nyash| {
        let nyash = swallowing(nyash);
        for source in ENDLESS {
            halts(&nyash, source, Halt::Timeout, |session| session.timeout(Duration::from_millis(40)));
        }
    });
}

#[test]
fn the_time_limit_covers_the_finalisers_at_the_end() {
    on_each_engine(|nyash| {
        let program = nyash.compile("box Slow { fini() { loop { } } } global slow = new Slow()").unwrap();
        let run = program.session_builder().timeout(Duration::from_millis(40)).build_whole_run().unwrap();
        assert_eq!((run.run().unwrap(), run.live_cells()), (1, 0));
        assert!(run.finish().errors.contains("time limit"));
    });
}

#[test]
fn the_memory_limit_ends_every_growing_program() {
    on_each_engine(|nyash| {
        for source in GROWING {
            halts(&nyash, source, Halt::MemoryLimit, |session| session.max_memory(4 << 20));
        }
    });
}

#[test]
fn garbage_does_not_count_toward_the_memory_limit() {
    let source = "box Ring { birth() { me.next = me; me.load = 'x' * 1000 } } for i in 0..20000 { new Ring() } return 1";
    on_each_engine(|nyash| {
        let session = nyash.compile(source).unwrap().session_builder().max_memory(4 << 20).build().unwrap();
        assert_eq!(session.run::<i64>().unwrap(), 1);
    });
}

#[test]
fn captured_output_is_no_way_round_the_memory_limit() {
    on_each_engine(|nyash| {
        let program = nyash.compile("loop { print('x' * 1000) }").unwrap();
        let session = program.session_builder().max_memory(4 << 20).build().unwrap();
        assert!(message(session.run::<()>()).contains("memory limit"));
        assert!(session.take_output().len() <= 4 << 20);
    });
}

#[test]
fn another_thread_interrupts_every_endless_program() {
    on_each_engine(|nyash| {
        let nyash = swallowing(nyash);
        for source in ENDLESS {
            let session = nyash.compile(*source).unwrap().session_builder().interruptible().build().unwrap();
            let interrupter = session.interrupter();
            let thread = std::thread::spawn(move || {
                std::thread::sleep(Duration::from_millis(20));
                interrupter.interrupt(Halt::Interrupted);
                interrupter
            });
            assert!(matches!(session.run::<()>(), Err(Error::Halted(Halt::Interrupted))), "{source}");
            drop(session);
            thread.join().unwrap().interrupt(Halt::Interrupted);
        }
    });
}

#[test]
fn shared_parts_cannot_make_a_copy_of_any_size() {
    let source = "function doubled(n) { local a = ['leaf']; for _ in 0..n { a = [a, a] } return a }
        function repeated(n) { local text = 'x'.repeat(100000), all = []; for _ in 0..n { all.push(text) } return all }";
    let session =
        Nyash::new().compile(source).unwrap().session_builder().max_memory(1 << 20).build().unwrap();
    for name in ["doubled", "repeated"] {
        let error = session.call::<serde_json::Value>(name, (60,)).unwrap_err();
        assert_eq!(error.kind(), Some("MemoryError"));
        assert_eq!(session.call::<Vec<serde_json::Value>>(name, (2,)).unwrap().len(), 2);
    }
}
