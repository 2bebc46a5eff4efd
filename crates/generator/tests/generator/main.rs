//! A quick batch of programs, and the generator's own parts.

use std::ops::Range;

use nyash::Backend;
use nyash_generator::{
    Coverage, Engine, Kind, Mode, WRONG_NAME, Worker, compile, generate, is_driven, shrink, transcript,
};

fn worker() -> Worker {
    Worker::new(env!("CARGO_BIN_EXE_nyash-generate"))
}

fn engines_agree(seeds: Range<u64>) {
    let mut worker = worker();
    for seed in seeds {
        if let Err(fault) = worker.compare(&generate(seed).source(), &Engine::for_seed(seed)).unwrap() {
            panic!("{fault}\nSee it with `cargo run -p nyash-generator -- shrink {seed}`.");
        }
    }
}

#[test]
fn engines_agree_on_a_first_batch() {
    engines_agree(0..140);
}

#[test]
fn engines_agree_on_a_second_batch() {
    engines_agree(140..280);
}

#[test]
fn a_seed_decides_its_program() {
    assert_eq!(generate(7), generate(7));
    assert_ne!(generate(7), generate(8));
}

#[test]
fn most_programs_run_to_their_end() {
    let runs = |seed: &u64| {
        let program = compile(&generate(*seed).source()).unwrap();
        program.session_builder().backend(Backend::Interpreter).build().unwrap().run::<()>().is_ok()
    };
    assert!((0..300).filter(runs).count() > 240);
}

#[test]
fn each_name_means_the_declaration_that_was_intended() {
    let sources = (0..600).map(|seed| generate(seed).source()).filter(|source| source.contains(WRONG_NAME));
    let mut count = 0;
    for source in sources {
        let session = compile(&source).unwrap().session_builder().backend(Backend::Vm).build();
        let error = session.unwrap().run::<()>().err().map(|error| error.to_string()).unwrap_or_default();
        assert!(!error.contains(WRONG_NAME), "{error}\n{source}");
        count += 1;
    }
    assert!(count > 50);
}

#[test]
fn programs_reach_every_operation_and_pass() {
    let mut coverage = Coverage::default();
    (0..200).for_each(|seed| coverage.add(&generate(seed).source()).unwrap());
    assert_eq!(coverage.unreached(), [""; 0]);
}

#[test]
fn each_feature_is_in_some_programs_and_left_out_of_others() {
    let sources: Vec<String> = (0..2000).map(|seed| generate(seed).source()).collect();
    let count = |holds: &dyn Fn(&str) -> bool| sources.iter().filter(|source| holds(source)).count();
    let signs = [
        "fini()",
        "toString",
        "viaJson",
        "from ArrayBox",
        ".call(",
        "host",
        "bound(",
        "::Of",
        "n16: ",
        "LEAKED = me",
        "nowait",
        "TimeBox.sleep(0)",
        "ChannelBox",
        "TaskGroupBox",
        ".cancel()",
        "local (",
        "(...",
        "yield ",
        "twins(",
        "operator ",
        "using ",
        "AtTick",
        "[[0,1],",
    ];
    for sign in signs {
        let found = count(&|source| source.contains(sign));
        assert!((1..1200).contains(&found), "{found} programs have `{sign}`");
    }
    assert!(count(&|source| !source.contains("fini") && !source.contains("toString")) > 350);
}

#[test]
fn a_program_may_have_several_files_and_a_host() {
    let source = "using \"./part.nyash\"
        print(hostCall(twice, hostSend(new HostCell(\"ab\"), \"get\")))
        // file: part.nyash
        function twice(x) { return x + x }";
    let session = compile(source).unwrap().session().unwrap();
    session.run::<()>().unwrap();
    assert_eq!(session.take_output(), "abab\n");
}

#[test]
fn a_script_reaches_into_a_running_loop_of_one_session() {
    let source = r#"global step = 1
        function walk() { for i in 0..3 { new HostSentry(); print(step) } return step }
        // host: [[1],{"AtTick":1},{"SetGlobal":["step",{"Data":"far"}]}]
        // host: [[0,1],{"Now":1},{"Call":["walk",[]]}]"#;
    assert_eq!(
        transcript(source).unwrap(),
        "session 0\n1\n1\n1\n= 1\nOk(())\nsession 1\n1\n= null\nfar\nfar\n= \"far\"\nOk(())\n"
    );
}

#[test]
fn a_host_may_finalise_the_receiver_of_an_inlined_bound_method() {
    let source = r#"box Walker { walk() { new HostSentry().tick() } }
        global walker = new Walker()
        function get() { return walker }
        function bound(method) { return method }
        function go(receiver) { print(bound(receiver.walk)()) }
        // host: [[0],{"Now":1},{"Keep":["kept",{"Call":["get",[]]}]}]
        // host: [[0],{"AtTick":0},{"Send":[{"Kept":"kept"},"fini",[]]}]
        // host: [[0],{"Now":1},{"Call":["go",[{"Kept":"kept"}]]}]"#;
    let jit = Engine::Jit { threshold: 0, mode: Mode::Plain, checked: true };
    worker().compare(source, &[jit]).unwrap().unwrap();
}

#[test]
fn most_steps_of_a_script_succeed() {
    let driven = (0..900).map(|seed| generate(seed).source()).filter(|source| is_driven(source));
    let shown: String = driven.map(|source| transcript(&source).unwrap()).collect();
    let count = |start| shown.lines().filter(|line| line.starts_with(start)).count();
    assert!(count("= ") > 3 * count("error"), "{} results and {} errors", count("= "), count("error"));
}

#[test]
fn shrinking_keeps_only_what_the_failure_needs() {
    let fails = |source: &str| source.contains("cleanup") && compile(source).is_ok();
    let draft = (0..).map(generate).find(|draft| fails(&draft.source())).unwrap();
    let (before, after) = (draft.source(), shrink(draft, fails).source());
    assert!(fails(&after) && after.len() < before.len() / 4, "{after}");
}

#[test]
fn a_worker_names_the_engine_that_differs_and_goes_on() {
    let (mut worker, jit) = (worker(), Engine::Jit { threshold: 0, mode: Mode::Plain, checked: true });
    let fault = worker.compare("print(new JitStatsBox().summary())", &[jit]).unwrap().unwrap_err();
    assert_eq!((fault.engine, fault.kind), (jit, Kind::Difference));
    assert_eq!(worker.compare("print(", &[]).unwrap().unwrap_err().kind, Kind::Refused);
    assert!(worker.compare("print(1)", &[jit]).unwrap().is_ok());
}

#[test]
fn a_generator_that_differs_from_its_twin_is_a_fault() {
    let mut worker = worker();
    let sources = (0..200).map(|seed| generate(seed).source()).filter(|source| source.contains("twins("));
    let mut faults = sources.filter_map(|source| {
        worker.compare(&source.replace("yield (n)", "yield (n + 1)"), &[]).unwrap().err()
    });
    assert_eq!(faults.next().map(|fault| fault.kind), Some(Kind::Twins));
}

#[test]
fn a_worker_survives_the_death_of_its_process() {
    let mut worker = worker();
    // The executable is no engine that a worker can run, so it panics.
    let fault = worker.compare("print(1)", &[Engine::Built]).unwrap().unwrap_err();
    assert_eq!((fault.engine, fault.kind), (Engine::Built, Kind::Crash));
    assert!(worker.compare("print(1)", &[Engine::Vm]).unwrap().is_ok());
}
