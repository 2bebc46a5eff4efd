//! What happens when the JIT cannot compile a function.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use nyash::kernel::{Callers, CapturedHost, Limits, Pace};
use nyash::{ExecutionSession, JitSettings, JitStats, Nyash};
use nyash_jit::{Jit, SharedJit};
use nyash_mir::MirModule;
use nyash_vm::{BytecodeModule, Vm};

/// A function and a loop get hot, and then a second loop. The totals show any work that is lost or done twice.
const PROGRAM: &str = "
    global calls = 0
    function depth(n) { calls += 1; return n == 0 ? 0 : depth(n - 1) + 1 }
    function sum(n) { local total = 0; for i in 0..n { total += i } return total }
    function squares(n) { local total = 0; for i in 0..n { total += i * i } return total }
    print(depth(500), calls, sum(500))
    print(squares(500))";
const OUTPUT: &str = "500 501 124750\n41541750\n";

struct Run {
    status: i32,
    output: String,
    errors: String,
    stats: JitStats,
}

/// The first two attempts to compile end in `fault`.
fn run(settings: JitSettings, fault: fn() -> Result<(), String>) -> Run {
    let runtime = Nyash::new().compile(PROGRAM).unwrap().runtime().clone();
    let (mir, host) = (Arc::new(MirModule::new(runtime.clone())), Rc::new(CapturedHost::default()));
    let attempts = AtomicU32::new(0);
    let inspector = move |_: &_| if attempts.fetch_add(1, Ordering::Relaxed) < 2 { fault() } else { Ok(()) };
    let shared = Arc::new(SharedJit::new(mir.clone(), Some(Box::new(inspector))));
    let jit = Jit::new(shared, Callers::Nobody, Pace::Throughput);

    let mut session = ExecutionSession::with_host(runtime, host.clone(), Limits::default());
    session.set_jit_settings(JitSettings { threshold: 50, ..settings });
    let vm = Vm::new(&session, Arc::new(BytecodeModule::new(mir)), Some(Box::new(jit)));
    // SAFETY: the engine serves only this session, and its program is started at most once.
    unsafe { session.set_engine(Rc::new(vm)) };
    let status = session.run(&[]);
    assert_eq!(session.live_cells(), 0);
    let [output, errors] = [&host.output, &host.errors].map(|bytes| String::from_utf8(bytes.take()).unwrap());
    Run { status, output, errors, stats: session.jit_stats() }
}

fn refusal() -> Result<(), String> {
    Err("refused".into())
}

fn crash() -> Result<(), String> {
    panic!("a fault in the compiler")
}

#[test]
fn code_that_fails_to_compile_stays_on_the_vm_and_is_counted() {
    for fault in [refusal, crash] {
        let Run { status, output, errors, stats } = run(JitSettings::default(), fault);
        assert_eq!((status, &*output, &*errors), (0, OUTPUT, ""));
        assert_eq!((stats.trap, stats.exec_ok, stats.fallback_rate()), (2, 1, 2.0 / 3.0));
        let compiled = stats.top5.iter().filter(|function| function.compiled);
        assert_eq!(compiled.map(|function| &*function.name).collect::<Vec<_>>(), ["squares/1"]);
    }
}

#[test]
fn a_huge_function_stays_on_the_vm() {
    for (locals, refusals) in [(10, 0), (500, 1)] {
        let body = (0..locals)
            .map(|n| format!("local v{n} = [{n}]; try {{ all.push(v{n}) }} catch {{ return 0 }}\n"));
        let source = format!("local all = []\n{}return all.length()", body.collect::<String>());
        let nyash = Nyash::new().jit_settings(JitSettings { threshold: 0, ..JitSettings::default() });
        let session = crate::session(&nyash, &source);
        assert_eq!((session.run::<i64>().unwrap(), session.jit_stats().trap), (locals, refusals));
    }
}

#[test]
fn the_dump_says_why() {
    let errors = run(JitSettings { dump: true, ..JitSettings::default() }, crash).errors;
    assert!(errors.starts_with("jit: cannot compile depth/1: the compiler panicked\n"), "{errors}");
}

#[test]
fn with_jit_only_a_failure_ends_the_run() {
    let Run { status, output, errors, .. } =
        run(JitSettings { only: true, ..JitSettings::default() }, refusal);
    assert_eq!((status, &*output), (1, ""));
    assert!(errors.contains("cannot compile depth/1: refused"), "{errors}");
}
