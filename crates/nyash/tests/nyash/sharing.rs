//! Native code is compiled once for a program, and serves its sessions. At the prompt, it is proved from what the heap holds.

use std::rc::Rc;

use nyash::kernel::CapturedHost;
use nyash::{JitSettings, Nyash, Program};

const SCALE: &str = "
    global factor = 2
    function scaled(n) { local sum = 0; for i in 0..n { sum += i * factor } return sum }";

fn with_threshold(threshold: u32) -> Nyash {
    Nyash::new().jit_settings(JitSettings { threshold, check_proofs: true, ..JitSettings::default() })
}

/// Gives how many functions the session had compiled, and whether it ran native code.
fn serve(program: &Program) -> (u64, bool) {
    let session = program.session().unwrap();
    assert_eq!(session.call::<i64>("scaled", (100_000,)).unwrap(), 9_999_900_000);
    let stats = session.jit_stats();
    (stats.compiled, stats.exec_ok > 0)
}

#[test]
fn later_sessions_run_native_code_and_compile_nothing() {
    let program = Nyash::new().compile(SCALE).unwrap();
    assert_eq!(serve(&program).0, 1);
    for _ in 1..100 {
        assert_eq!(serve(&program), (0, true));
    }
}

#[test]
fn sessions_on_several_threads_compile_it_once_between_them() {
    let program = Nyash::new().compile(SCALE).unwrap();
    let compiled: u64 = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..4).map(|_| scope.spawn(|| serve(&program).0)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    assert_eq!(compiled, 1);
}

#[test]
fn what_a_host_does_to_one_session_leaves_the_others_right() {
    let program = with_threshold(10).compile(SCALE).unwrap();
    let [plain, changed] = [(); 2].map(|()| program.session().unwrap());
    for session in [&plain, &changed] {
        assert_eq!(session.call::<i64>("scaled", (100,)).unwrap(), 9900);
    }
    changed.set_global("factor", 0.5).unwrap();
    assert_eq!(changed.call::<f64>("scaled", (100,)).unwrap(), 2475.0);
    for session in [&plain, &program.session().unwrap()] {
        assert_eq!(session.call::<i64>("scaled", (100,)).unwrap(), 9900);
    }
}

#[test]
fn the_prompt_proves_only_what_holds_of_earlier_entries_values() {
    let mut prompt = with_threshold(10).prompt(Rc::new(CapturedHost::default()), None).unwrap();
    let entries = [
        ("box Cell { birth(x) { me.x = x } }", None),
        ("local cells = [new Cell(1), new Cell(2)], row = {x: 3}, k = 1, scale = fn(x) { x * k }", None),
        ("function sum() { local s = 0; for i in 0..100 { s += scale(cells[i % 2].x) } return s }", None),
        ("sum()", Some("150")),
        ("{ cells[0].x = 0.5; null }", None),
        ("sum()", Some("125.0")),
        ("{ cells[0] = row; k = 2; null }", None),
        ("sum()", Some("500")),
    ];
    for (entry, shown) in entries {
        assert_eq!(prompt.enter(entry).unwrap().as_deref(), shown, "{entry}");
    }
    assert!(prompt.jit_stats().exec_ok > 0);
}

#[test]
fn an_earlier_entrys_array_may_change_by_any_way_that_reaches_it() {
    let ways = [
        ("local way = numbers", "way"),
        ("local way = [[numbers]]", "way[0][0]"),
        ("local way = {inner: numbers}", "way.inner"),
        ("local way = (1, numbers)", "way[1]"),
        ("local way = weak numbers", "way.weak_to_strong()"),
        ("local way = { local own = numbers; fn() { own } }", "way()"),
        ("local way = ResultBox.ok(numbers)", "way.getValue()"),
        ("local way = [numbers].iterator()", "way.next()"),
        ("box Holder { birth() { me.held = numbers } }; local way = new Holder()", "way.held"),
    ];
    for (setting, way) in ways {
        let mut prompt = with_threshold(10).prompt(Rc::new(CapturedHost::default()), None).unwrap();
        let sum = "function sum() { local s = 0; for i in 0..100 { s += numbers[i % 2] } return s }";
        for entry in ["local numbers = [1, 2]", setting, sum] {
            prompt.enter(entry).unwrap();
        }
        let shown = prompt.enter(&format!("local before = sum(); {way}.set(0, 0.5); [before, sum()]"));
        assert_eq!(shown.unwrap().as_deref(), Some("[150, 125.0]"), "{way}");
        assert!(prompt.jit_stats().exec_ok > 0, "{way}");
    }
}

#[test]
fn a_host_that_never_settles_stops_having_code_compiled_again() {
    let entries: String =
        (0..300).map(|n| format!("\nfunction entry{n}() {{ return scaled(50) + {n} }}")).collect();
    let session = with_threshold(10).compile(&*format!("{SCALE}{entries}")).unwrap().session().unwrap();
    let call = |n: i64| assert_eq!(session.call::<i64>(&format!("entry{n}"), ()).unwrap(), 2450 + n);
    (0..200).for_each(call);
    let compiling = session.jit_stats().compile_ms;
    (200..300).for_each(call);
    assert_eq!(session.jit_stats().compile_ms, compiling);
}
