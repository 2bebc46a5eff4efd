//! `--profile`, and names in `perf`. Each program is busy in one place for long enough to be sampled there; `bench/profile` has the shares.

use std::io::Write;
use std::time::Duration;

use libc::{SIGINT, SIGPROF};
use libtest_mimic::Trial;
use serde_json::Value;

use crate::process::{Ended, Folder};
use crate::signals::start;

pub fn trials() -> Vec<Trial> {
    crate::once![
        stacks_go_through_bytecode_native_and_inlined_code_and_the_library,
        an_inlined_function_that_only_computes_keeps_its_time,
        a_program_with_generators_has_its_lines,
        finalisers_stand_on_the_collector_or_on_a_release,
        tasks_and_workers_have_stacks_of_their_own,
        a_deep_recursion_is_one_frame,
        every_end_of_a_run_has_its_profile,
        a_loop_that_never_polls_has_its_profile,
        a_tick_breaks_no_wait,
        names_stay_text_in_the_flame_graph,
        mistakes_are_refused_before_the_run,
        perf_is_given_names_only_when_it_asks,
    ]
    .into()
}

/// The backends that have a profile.
const ENGINES: [&[&str]; 2] = [&["--backend=vm"], &["--jit-threshold=0", "--jit-only"]];

/// `busy(work)` calls that until the thread has had some tens of ticks, however loaded the machine is.
const BUSY: &str = "
function ticks() { return new FileBox('/proc/thread-self/stat').read().split(') ')[1].split(' ')[11].toInteger() }
function busy(work) { local end = ticks() + 15; loop ticks() < end { work() } }";

/// Its table, and each of its stacks from the outermost frame in, as in `a;b;c`.
fn profile(flags: &[&str], source: &str) -> (String, Vec<String>) {
    let folder = Folder::new().with("a.nyash", source.to_owned() + BUSY);
    let ended = folder.nyash().args(flags).args(["--profile-output", "a.json", "a.nyash"]).run();
    ended.fails(0, "of CPU time");
    let file: Value = serde_json::from_str(&folder.read("a.json")).unwrap();
    let (frames, samples) = (&file["shared"]["frames"], file["profiles"][0]["samples"].as_array().unwrap());
    assert_eq!(samples.len(), file["profiles"][0]["weights"].as_array().unwrap().len());
    let name = |frame: &Value| frames[frame.as_u64().unwrap() as usize]["name"].as_str().unwrap();
    let stack = |sample: &Value| sample.as_array().unwrap().iter().map(name).collect::<Vec<_>>().join(";");
    (ended.stderr, samples.iter().map(stack).collect())
}

#[track_caller]
fn assert_has(stacks: &[String], wanted: &str) {
    assert!(stacks.iter().any(|stack| stack == wanted), "wanted {wanted}: {stacks:#?}");
}

const SPIN: &str = "function spin(x) {
    for _ in 0..20000 { x = x * 48271 % 2147483647 }
    return x
}";

fn stacks_go_through_bytecode_native_and_inlined_code_and_the_library() {
    let source = format!(
        "{SPIN}
        function order(a, b) {{ return spin(a) - b }}
        function sorting() {{ [3, 1, 2].sort(order) }}
        function shouting() {{ 'é'.repeat(100000).toUpperCase() }}
        function main() {{ busy(sorting); busy(shouting) }}"
    );
    for (flags, ran_as) in ENGINES.into_iter().zip(["bytecode", "inlined "]) {
        let (table, stacks) = profile(flags, &source);
        assert_has(&stacks, "<top level>;main;busy;sorting;ArrayBox.sort;order;spin");
        assert_has(&stacks, "<top level>;main;busy;shouting;StringBox.toUpperCase");
        assert_has(&stacks, "(loading)");
        assert!(table.contains(&format!("{ran_as}  spin (a.nyash:1)\n")), "{table}");
        assert!(table.contains("a.nyash:2 ") && table.contains(" for _ in 0..20000 { x"), "{table}");
    }
}

/// Cranelift replaces every one of its instructions.
fn an_inlined_function_that_only_computes_keeps_its_time() {
    let source = "
        function mix(x) { return (((x % 1009) % 997) % 991) % 983 }
        function main() { local x = 1; busy(fn() { local y = x; for n in 0..20000 { y = mix(y ^ n) }; x = y }); print(x) }";
    let (table, _) = profile(ENGINES[1], source);
    let row = |text| table.find(text).unwrap_or_else(|| panic!("wanted {text}: {table}"));
    assert!(row("inlined   mix (a.nyash:2)") < row("main.<lambda>"), "{table}");
}

fn a_program_with_generators_has_its_lines() {
    let source = format!(
        "{SPIN}
        function spun() {{ yield spin(1) }}
        function main() {{ busy(fn() {{ spun().map(fn(n) {{ n + 1 }}).sum() }}) }}"
    );
    for flags in ENGINES {
        let (table, _) = profile(flags, &source);
        assert!(table.contains("a.nyash:2 ") && table.contains(" for _ in 0..20000 { x"), "{table}");
    }
}

fn finalisers_stand_on_the_collector_or_on_a_release() {
    let source = format!(
        "{SPIN}
        box Knot {{ own; birth() {{ me.own = me }} fini() {{ spin(1) }} }}
        function tie() {{ new Knot(); env.gc.collect() }}
        function undo() {{ local knot = new Knot(); knot.own = null; return [] }}
        busy(tie); busy(undo)"
    );
    for flags in ENGINES {
        let (_, stacks) = profile(flags, &source);
        assert_has(&stacks, "<top level>;busy;tie;env.gc.collect;(collector);Knot.fini;spin");
        assert_has(&stacks, "<top level>;busy;undo;(releasing);Knot.fini;spin");
    }
}

fn tasks_and_workers_have_stacks_of_their_own() {
    let source = format!(
        "{SPIN}
        function turn() {{ spin(1); TimeBox.sleep(0) }}
        function task() {{ busy(turn) }}
        function job(n) {{ busy(turn); return n }}
        function main() {{ nowait a = task(); nowait b = task(); await a; await b; WorkerBox.map([1, 2], job) }}"
    );
    for flags in ENGINES {
        let (_, stacks) = profile(flags, &source);
        assert_has(&stacks, "main.<task>;task;busy;turn;spin");
        assert_has(&stacks, "(worker);job;busy;turn;spin");
    }
}

fn a_deep_recursion_is_one_frame() {
    let source = format!(
        "{SPIN}
        function down(n) {{ if n == 0 {{ busy(fn() {{ spin(1) }}) }} else {{ down(n - 1) }}; return n }}
        down(50); down(20000)"
    );
    for flags in ENGINES {
        let (_, stacks) = profile(flags, &source);
        assert_has(&stacks, "<top level>;down;busy;down.<lambda>;spin");
        assert!(
            stacks.iter().any(|stack| stack.ends_with("(more frames);down;busy;down.<lambda>;spin")),
            "{stacks:#?}"
        );
    }
}

fn every_end_of_a_run_has_its_profile() {
    for (code, status) in [
        ("print(1)", 0),
        ("print(1); exit(3)", 3),
        ("print(1); throw 'no'", 1),
        ("print(1); loop true {}", 1),
    ] {
        let ended = Folder::new().nyash().args(["--profile", "--timeout=0.5"]).code(code).run();
        ended.fails(status, "(loading)");
        assert_eq!(ended.stdout, "1\n");
    }
}

fn a_loop_that_never_polls_has_its_profile() {
    let code = "
        print('kept')
        function forever(limit) { local n = 0; loop n != limit { n = (n + 1) % 1000003 } }
        forever(5); PathBox.makeDir('ready'); forever(-1)";
    for flags in ENGINES {
        let folder = Folder::new();
        let running = start(&folder, folder.nyash().args(flags).args(["--profile-output=a.svg"]).code(code));
        running.signal(SIGINT);
        let ended = running.wait();
        ended.fails(-SIGINT, "of CPU time");
        assert_eq!((&*ended.stdout, ended.stderr.matches("of CPU time").count()), ("kept\n", 1));
        assert!(folder.read("a.svg").ends_with("</svg>\n"));
    }
}

/// On some kernels a tick may come just as a wait begins. These come all through each.
fn a_tick_breaks_no_wait() {
    let code = "
        function nap(ms) { TimeBox.sleep(ms); return 'woke' }
        PathBox.makeDir('ready')
        print(new ConsoleBox().readLine(), nap(30), env.run('sh', ['-c', 'sleep 0.03; echo ran']).stdout.trim())
        print(await WorkerBox.run(nap, 30))";
    let folder = Folder::new();
    let mut running = start(&folder, folder.nyash().args(["--profile"]).code(code));
    for tick in 0..300 {
        running.signal(SIGPROF);
        std::thread::sleep(Duration::from_millis(1));
        if tick == 30 {
            running.child.stdin.as_mut().unwrap().write_all(b"typed\n").unwrap();
        }
    }
    let ended = running.wait();
    assert_eq!((ended.status, &*ended.stdout), (0, "typed woke ran\nwoke\n"), "{ended:#?}");
}

fn names_stay_text_in_the_flame_graph() {
    let name = "<b>&\u{1b}.nyash";
    let folder = Folder::new().with(name, format!("{SPIN}\nbusy(fn() {{ spin(1) }}){BUSY}"));
    let Ended { status, stderr, .. } = folder.nyash().args(["--profile-output=a.SVG", name]).run();
    let picture = folder.read("a.SVG");
    assert!(status == 0 && !stderr.contains('\u{1b}'), "{stderr}");
    assert!(
        picture.contains("spin (&lt;b&gt;&amp;\u{FFFD}.nyash:1)") && picture.contains("&lt;top level&gt;"),
        "{picture}"
    );
    assert!(!picture.contains("<b>") && !picture.contains("<top"), "{picture}");
}

fn mistakes_are_refused_before_the_run() {
    for (flags, status, message) in [
        (&["--profile-output=a.png"][..], 2, "ends in `.svg`"),
        (&["--profile-output=missing/a.svg"], 1, "cannot write missing/a.svg"),
        (&["--profile", "--backend=interpreter"], 2, "needs the backend `jit` or `vm`"),
        (&["--profile", "--dump-mir"], 2, "no run to report on"),
        (&["--profile", "--coverage"], 2, "cannot be used with"),
    ] {
        let ended = Folder::new().nyash().args(flags).code("print('ran')").run();
        ended.fails(status, message);
        assert_eq!(ended.stdout, "");
    }
}

fn perf_is_given_names_only_when_it_asks() {
    let folder = Folder::new().with("a.nyash", "function 倍(n) { return 2 * n }\n倍(2)");
    let left_by = |nyash: crate::process::Nyash| {
        let running = nyash.args(["a.nyash"]).spawn();
        let id = running.child.id();
        running.wait().prints("");
        let is_its =
            |name: &str| name == format!("perf-{id}.map") || name.starts_with(&format!("nyash-perf-{id}-"));
        let files = std::fs::read_dir("/tmp")
            .unwrap()
            .flatten()
            .filter(|file| is_its(&file.file_name().to_string_lossy()));
        let take = |path| (std::fs::read(&path).unwrap(), std::fs::remove_file(&path).unwrap()).0;
        files.map(|file| String::from_utf8_lossy(&take(file.path())).into_owned()).collect::<String>()
    };
    for flag in ["--jit-threshold=0", "--backend=llvm"] {
        let nyash = || folder.nyash().args([flag, "--no-optimize"]);
        assert!(left_by(nyash().env("PERF_BUILDID_DIR", folder.path("ids"))).contains("倍/1"));
        assert_eq!(left_by(nyash().with(|command| command.env_remove("PERF_BUILDID_DIR"))), "");
    }
}
