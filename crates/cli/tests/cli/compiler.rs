//! The windows into the compiler, and the controls of the JIT.

use std::os::unix::process::CommandExt;
use std::process::Command;

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::engines::Engine;
use crate::process::{Folder, Nyash};

const PERSON: &str = r#"box Person {
    birth(name) { me.name = name }
    greet() { print("Hello, " + me.name) }
}
new Person("Alice").greet()"#;

const INDEX_OF: &str = r#"static box StringUtils {
    index_of(s, ch) {
        local i = 0
        loop(i < s.length()) {
            if s.substring(i, i + 1) == ch { return i }
            i = i + 1
        }
        return -1
    }
}
static box Main { main() { return StringUtils.index_of("abc", "b") } }"#;

/// It has a boolean phi, and its loop passes the default threshold.
const HOT: &str =
    "function flips(n) { local on = false; for i in 0..n { if i % 3 == 0 { on = !on } } return on }
assert(!flips(30000))";

pub fn trials() -> Vec<Trial> {
    let once = crate::once![
        a_method_of_a_known_box_is_called_directly,
        a_loop_has_invariants_and_carriers,
        bytecode_is_shown_and_not_run,
        the_optimisers_forms_are_shown_and_not_run,
        a_large_table_of_literals_costs_only_its_own_types,
        a_function_that_swells_as_it_is_compiled_stays_on_the_vm,
        without_executable_pages_the_program_stays_on_the_vm,
        without_memory_to_compile_the_program_stays_on_the_vm,
        graphviz_renders_the_graphs_of_awkward_programs,
        a_graph_does_not_grow_with_each_call,
        the_jit_dump_shows_signatures_and_sizes,
        the_statistics_count_what_was_compiled,
        the_statistics_list_functions_by_their_entries,
        a_program_controls_the_jit_and_reads_its_statistics,
    ];
    once.into_iter().chain(crate::on_each_engine![the_programs_that_are_shown_also_run]).collect()
}

#[track_caller]
fn dump(flag: &str, code: &str) -> String {
    let dumped = Folder::new().nyash().args([flag]).code(code).run();
    assert_eq!((dumped.status, &*dumped.stderr), (0, ""));
    dumped.stdout
}

fn the_programs_that_are_shown_also_run(engine: Engine) {
    Folder::new().on(engine).code(PERSON).run().prints("Hello, Alice\n");
    let ended = Folder::new().on(engine).code(INDEX_OF).run();
    assert_eq!((ended.status, &*ended.stdout, &*ended.stderr), (1, "", ""));
}

fn a_method_of_a_known_box_is_called_directly() {
    let mir = dump("--dump-mir", PERSON);
    for part in [
        "function Person.birth/1 {\nbb0(%0 me, %1 name):",
        "function Person.greet/0 {\nbb0(%0 me):",
        "= NewBox Person\n",
        "= Call Person.birth/1(",
        "= Call Person.greet/0(",
    ] {
        assert!(mir.contains(part), "no {part:?} in\n{mir}");
    }
    assert!(!mir.contains("BoxCall") && !mir.contains("Hello, Alice"), "{mir}");
}

fn a_loop_has_invariants_and_carriers() {
    let join_ir = dump("--dump-joinir", INDEX_OF);
    assert!(join_ir.contains("invariants: [s, ch] carriers: [i] "), "{join_ir}");
}

fn bytecode_is_shown_and_not_run() {
    let bytecode = dump("--dump-bytecode", PERSON);
    assert!(
        bytecode.contains("function Person.greet/0 (") && !bytecode.contains("Hello, Alice"),
        "{bytecode}"
    );
}

fn the_optimisers_forms_are_shown_and_not_run() {
    for (flag, line) in [("--dump-typed", "= Intrinsic TextLength("), ("--dump-low", "= Load Text +")] {
        let text = dump(flag, INDEX_OF);
        assert!(text.contains("function StringUtils.index_of/2(StringUtils, text, text) -> int {"), "{text}");
        assert!(text.contains(line) && text.contains(" in loop bb"), "{text}");
    }
}

fn a_large_table_of_literals_costs_only_its_own_types() {
    let rows: String = (0..20_000).map(|n| format!("[{n}, [{n}]],\n")).collect();
    let code = format!("global TABLE = [{rows}]\n{HOT}\nprint(TABLE[7][1])");
    let folder = Folder::new().with("a.nyash", code);
    let small = |args: &[&str]| folder.nyash().limited(libc::RLIMIT_DATA, 400 << 20).args(args).run();
    let ended = small(&["--jit-dump", "--jit-threshold", "1000", "a.nyash"]);
    assert_eq!(ended.stdout, "[7]\n");
    ended.fails(0, "compiled flips/1 loop 0(");
    assert!(!ended.stderr.contains("any"), "{ended:?}");
    assert_eq!(small(&["check", "a.nyash"]).status, 0);
}

fn a_function_that_swells_as_it_is_compiled_stays_on_the_vm() {
    let many =
        |count: usize, text: &str| (0..count).map(|n| text.replace('#', &n.to_string())).collect::<String>();
    let creeping: String = (0..4000).map(|n| format!("v{n} = v{}\n", n + 1)).collect();
    let shapes = [
        (format!("box P {{ {} }}", many(2000, "f#\n")), many(1000, "n = [new P(), n]\n")),
        (
            format!(
                "box B {{ m() {{ 1 }}\nfini() {{}} }}\n{}global ALL = [{}]",
                many(250, "box C# from B {}\n"),
                many(250, "new C#(), ")
            ),
            many(300, "n += ALL[n].m()\n"),
        ),
        (
            String::new(),
            format!(
                "{}loop(n > 0) {{\n{}{}}}\n",
                many(600, "local v# = n\n"),
                many(600, "v# += 1; if n == # { continue }\n"),
                "n -= 1\n"
            ),
        ),
        (
            String::new(),
            format!("{}loop(n > 0) {{\n{creeping}v4000 = 's'; n -= 1 }}\n", many(4001, "local v# = 0\n")),
        ),
    ];
    for (declarations, body) in shapes {
        let code = format!(
            "{declarations}\nfunction f(n) {{ if n == 1 {{ return 1 }}\n{body}return 0 }}
            local total = 0
            for i in 0..10000 {{ total += f(1) }}
            print(total)"
        );
        let folder = Folder::new().with("a.nyash", code);
        folder.nyash().limited(libc::RLIMIT_AS, 256 << 20).args(["a.nyash"]).run().prints("10000\n");
    }
}

fn without_executable_pages_the_program_stays_on_the_vm() {
    let folder = Folder::new();
    let refusing = || {
        let step =
            |code: u32, jump_if_not, k| libc::sock_filter { code: code as u16, jt: 0, jf: jump_if_not, k };
        let load = |offset| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, offset);
        // `mprotect` with `PROT_EXEC` in its third argument fails, as under a service manager that forbids it.
        let mut filter = [
            load(0),
            step(libc::BPF_JMP | libc::BPF_JEQ, 3, libc::SYS_mprotect as u32),
            load(32),
            step(libc::BPF_JMP | libc::BPF_JSET, 1, libc::PROT_EXEC as u32),
            step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
            step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
        ];
        // SAFETY: `prctl` is safe between fork and exec, and the filter outlives the call.
        folder.nyash().with(|command| unsafe {
            command.pre_exec(move || {
                let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
                libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
                libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program);
                Ok(())
            })
        })
    };
    refusing().code(&format!("{HOT}; print('done')")).run().prints("done\n");
    let counts = statistics(refusing().args(["--jit-threshold", "1000"]), HOT);
    assert_eq!((&counts["compiled"], &counts["trap"]), (&json!(0), &json!(1)));
}

fn without_memory_to_compile_the_program_stays_on_the_vm() {
    let folder = Folder::new();
    let code = format!("{HOT}; print(JSONBox.parse(new JitStatsBox().toJson()).compiled)");
    let within = |megabytes: u64| folder.nyash().limited(libc::RLIMIT_AS, megabytes << 20);
    let enough = (40..256)
        .step_by(8)
        .filter(|&size| within(size).args(["--backend=vm"]).code(&code).run().status == 0);
    let mut compiled: Vec<_> = enough
        .map(|size| within(size).args(["--jit-threshold=100"]).code(&code).run())
        .map(|run| run.stdout + &run.stderr)
        .collect();
    compiled.dedup();
    assert_eq!(compiled, ["0\n", "1\n"]);
}

fn graphviz_renders_the_graphs_of_awkward_programs() {
    let long = format!("print('{}')\n", "\\\\".repeat(20_000)) + &"print(1)\n".repeat(150);
    let code = format!(
        r#"box 猫 {{ 鳴く() {{ return "\"];}} \\N {{a|<b>}} &amp; \\" }} }}
        function unused() {{ {long} }}
        print(new 猫().鳴く(), "one\ntwo\r\u{{0}}", "three
four")
        {HOT}"#
    );
    let folder = Folder::new().with("a.nyash", code);
    assert_eq!(folder.nyash().args(["--emit-cfg", "a b.dot", "a.nyash"]).run().status, 0);
    folder.nyash().env("NYASH_JIT_DOT", "same.dot").args(["a.nyash"]).run();
    assert_eq!(folder.read("a b.dot"), folder.read("same.dot"));
    folder.nyash().args(["--emit-cfg", "no/a.dot", "a.nyash"]).run().fails(1, "cannot write no/a.dot");
    let before = folder.read("a.nyash");
    folder.nyash().args(["--emit-cfg", "a.nyash", "-c", "1"]).run().fails(1, "a source file");
    assert_eq!(folder.read("a.nyash"), before);

    let dot = Command::new("dot").arg("-Tjson").arg(folder.path("a b.dot")).output();
    let dot = dot.expect("Graphviz is missing; scripts/test installs it");
    assert_eq!((dot.status.code(), &*String::from_utf8_lossy(&dot.stderr)), (Some(0), ""));
    let drawing: Value = serde_json::from_slice(&dot.stdout).unwrap();
    let parts = ["objects", "edges"].into_iter().flat_map(|kind| drawing[kind].as_array().unwrap());
    let strokes = parts.filter_map(|part| part["_ldraw_"].as_array()).flatten();
    let texts: Vec<_> = strokes.filter_map(|stroke| stroke["text"].as_str()).collect();
    for wanted in [
        r#""\"];} \\N {a|<b>} &amp; \\""#,
        r#""one\ntwo\r\0""#,
        r#""three\nfour""#,
        "猫.鳴く/0",
        "cond:b1",
        "phi:b1",
    ] {
        assert!(texts.iter().any(|text| text.ends_with(wanted)), "{wanted} is not drawn");
    }
}

fn a_graph_does_not_grow_with_each_call() {
    let lines_for = |count| {
        let calls = "print(1)\n".repeat(count);
        let code = format!("function f(x) {{ {calls} local held = [x]\n {calls} return held }}");
        let folder = Folder::new().with("a.nyash", code);
        folder.nyash().args(["--emit-cfg", "a.dot", "a.nyash"]).run().prints("");
        folder.read("a.dot").lines().count()
    };
    assert_eq!(lines_for(1500), lines_for(1));
}

fn the_jit_dump_shows_signatures_and_sizes() {
    let folder = Folder::new();
    let eager = || folder.nyash().args(["--jit-threshold", "0"]);
    let code = "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) } print(fib(20))";
    for nyash in [eager().args(["--jit-dump"]), eager().env("NYASH_JIT_DUMP", "1")] {
        let ended = nyash.code(code).run();
        assert_eq!((ended.status, &*ended.stdout), (0, "6765\n"));
        assert!(ended.stderr.contains("jit: compiled fib/1(int) -> int: "), "{ended:?}");
        assert!(ended.stderr.lines().all(|line| line.ends_with(" bytes")), "{ended:?}");
    }
    eager().args(["--jit-dump", "--backend", "vm"]).code(code).run().prints("6765\n");
}

fn statistics(nyash: Nyash, code: &str) -> Value {
    let ended = nyash.args(["--jit-stats-json"]).code(code).run();
    serde_json::from_str(&ended.stderr).unwrap_or_else(|_| panic!("{ended:?}"))
}

fn the_statistics_count_what_was_compiled() {
    let folder = Folder::new();
    // Without a threshold of its own, the clock decides whether so short a run is compiled.
    let eager = || folder.nyash().args(["--jit-threshold", "1000"]);
    let hot = statistics(eager(), HOT);
    let exact = json!({
        "version": 1, "sites": 2, "hits": 2, "compiled": 1, "exec_ok": 1, "osr_entries": 1,
        "trap": 0, "fallback_rate": 0.0, "handles": 0, "abi_mode": "i64_bool",
    });
    exact.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(hot[key], *value, "{key} of {hot}"));
    let number = |key: &str| hot[key].as_f64().unwrap();
    assert!(number("compile_ms") > 0.0, "{hot}");
    assert!(number("phi_total_slots") > number("phi_b1_slots") && number("phi_b1_slots") > 0.0, "{hot}");
    assert!(
        hot["top5"].as_array().unwrap().contains(&json!({"name": "flips/1", "hits": 1, "compiled": true}))
    );

    for patient in [
        folder.nyash().args(["--jit-threshold", "1000000"]),
        folder.nyash().env("NYASH_JIT_THRESHOLD", "1000000"),
        folder.nyash().args(["--backend", "vm"]),
    ] {
        assert_eq!(statistics(patient, HOT)["compiled"], 0);
    }
    let summary = eager().env("NYASH_JIT_STATS", "1").code(HOT).run();
    summary.fails(0, "jit: flips/1 hits=1 compiled=true");
}

fn the_statistics_list_functions_by_their_entries() {
    let functions: String =
        (1..=6).map(|n| format!("function f{n}() {{ }} for i in 0..{n}0 {{ f{n}() }}\n")).collect();
    let code = functions
        + "local all = JSONBox.parse(JitStatsBox.perFunction())
        print(all.slice(0, 6).map(fn(f) { f.hits }), all[0].name.contains('f6'), all[0].compiled)
        print(JSONBox.parse(new JitStatsBox().top5()).equals(all.slice(0, 5)))";
    let ended = Folder::new().nyash().args(["--backend", "vm"]).code(&code).run();
    ended.prints("[60, 50, 40, 30, 20, 10] true false\ntrue\n");
}

fn a_program_controls_the_jit_and_reads_its_statistics() {
    let code = "function compiled() { return JSONBox.parse(new JitStatsBox().toJson()).compiled }
        function count(n) { local sum = 0; for i in 0..n { sum += i } return sum }
        local config = new JitConfigBox()
        config.disable('exec')
        config.apply()
        print(count(30000), compiled())
        config.enable('exec')
        config.setThreshold(5)
        config.fromRuntimeProbe()
        print(config.getFlag('exec'), count(10), compiled())
        config.apply()
        print(count(10), compiled(), new JitStatsBox().summary().contains('trap=0'))";
    let folder = Folder::new();
    folder.nyash().code(code).run().prints("449985000 0\ntrue 45 0\n45 1 true\n");
    folder.nyash().args(["--backend", "vm"]).code(code).run().prints("449985000 0\nfalse 45 0\n45 0 true\n");
}
