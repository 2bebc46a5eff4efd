//! The command line: its forms, flags and variables, and the files that it names.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use libtest_mimic::Trial;

use crate::engines::Engine;
use crate::process::Folder;

const SHOW_ARGS: &str = "function main(args) { print(args.inspect()) }";

pub fn trials() -> Vec<Trial> {
    let once = crate::once![
        help_has_examples,
        doc_shows_parts_of_the_manual,
        doc_explains_every_keyword,
        bash_completes_commands_flags_and_values,
        usage_errors_exit_with_2,
        a_file_that_cannot_be_read_is_named,
        undecodable_source_names_its_line,
        dump_ast_parses_one_file_and_does_not_run,
        a_bad_project_file_is_named,
    ];
    let each = crate::on_each_engine![
        what_follows_the_program_goes_to_main,
        files_work_as_people_save_them,
        the_project_file_gives_modules_and_variables,
        bytes_that_are_not_text_never_panic,
        statistics_follow_the_settings_at_the_end,
        source_nested_to_the_limit_runs,
    ];
    once.into_iter().chain(each).collect()
}

fn help_has_examples() {
    let help = Folder::new().nyash().args(["--help"]).run();
    assert!(help.status == 0 && help.stdout.contains("Examples:") && help.stdout.contains("--max-memory"));
    let commands = help.stdout.lines().skip_while(|&line| line != "Commands:").skip(1);
    let commands: Vec<_> = commands.map_while(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"fmt"), "{commands:?}");
    for command in commands.into_iter().filter(|&command| command != "help") {
        let help = Folder::new().nyash().args([command, "--help"]).run();
        assert!(help.status == 0 && help.stdout.contains("Examples:"), "{command}: {help:?}");
    }
    Folder::new().nyash().args(["--version"]).run().prints(&format!("nyash {}\n", env!("CARGO_PKG_VERSION")));
}

fn doc_shows_parts_of_the_manual() {
    let doc = |name: &str| Folder::new().nyash().args(["doc"]).args(name.split_whitespace()).run();
    for (name, shown, left_out) in [
        ("ArrayBox", "    local words = [", "TupleBox"),
        ("heap", "HeapBox\n\n- `new HeapBox([key])`", "```"),
        ("ArrayBox.sortBy", "`sortBy(key)`", "`push(v)`"),
        ("RangeBox.takeWhile", "`takeWhile(f)`", "`isDone()`"),
        ("MapBox.typeName", "`typeName()`", "`keys()`"),
        ("indexOf", "BufferBox\n\n- `indexOf(x, [from])`", "MapBox"),
        ("env.now_ms", "Unix time", "env.gc"),
        ("env.canvas.fillRect", "Drawing", "env.gc"),
        ("operators on boxes", "`compareTo(other)`", "]("),
        ("cancelling", "`f.cancel()`", "Deadlock"),
        ("ChannelBox.send", "waits while it is full", "`close()`"),
        ("HttpBox.serve", "`HttpBox.serve(address", "`HttpBox.get("),
        ("readLine", "TcpConnectionBox", "MapBox"),
        ("TimeoutError", "Errors of the runtime", "ArrayBox"),
        ("nowait", "`nowait f = expr` starts a task", "Cancelling"),
        ("yield", "`yield ...items`", "Lifetime"),
        ("using", "`using <target> [as <Alias>]`", "The library"),
        ("break", "Leaves the innermost loop", "MapBox"),
        ("box", "box Dog from Animal", "### Parameters"),
        ("", "HeapBox", "- `"),
    ] {
        let run = doc(name);
        assert!(
            run.status == 0 && run.stdout.contains(shown) && !run.stdout.contains(left_out),
            "{name}: {run:?}"
        );
    }
    for (name, hint) in [
        ("AraryBox", "did you mean `ArrayBox`?"),
        ("ArrayBox.sortby", "did you mean `ArrayBox.sortBy`?"),
        ("grupBy", "did you mean `groupBy`?"),
        ("nowiat", "did you mean `nowait`?"),
        ("qqqqqqqq", "`nyash doc` lists"),
    ] {
        let run = doc(name);
        assert!(run.status == 2 && run.stdout.is_empty() && run.stderr.contains(hint), "{name}: {run:?}");
    }
}

fn doc_explains_every_keyword() {
    for &keyword in nyash_syntax::lexer::KEYWORDS {
        let run = Folder::new().nyash().args(["doc", keyword]).run();
        let is_shown = run.stdout.split(|c: char| !c.is_alphanumeric()).any(|word| word == keyword);
        assert!(run.status == 0 && is_shown, "{keyword}: {run:?}");
    }
}

fn bash_completes_commands_flags_and_values() {
    let script = |shell| Folder::new().nyash().args(["completions", shell]).run().stdout;
    let ask = r#"COMP_WORDS=(nyash "$@"); COMP_CWORD=$#; _nyash nyash "${@: -1}" "${COMP_WORDS[$#-1]}"; echo $COMPREPLY"#;
    for (words, wanted) in
        [("rep", "repl\n"), ("test --fil", "--filter\n"), ("run --backend i", "interpreter\n")]
    {
        let mut bash = std::process::Command::new("bash");
        let output =
            bash.args(["-c", &(script("bash") + ask), "bash"]).args(words.split(' ')).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), wanted);
    }
    assert!(["zsh", "fish"].into_iter().all(|shell| script(shell).contains("max-memory")));
}

fn usage_errors_exit_with_2() {
    let folder = Folder::new().with("a.nyash", "");
    for (args, message) in [
        (&["run"][..], "FILE"),
        (&["-c"], "CODE"),
        (&["--bakend", "vm", "a.nyash"], "--backend"),
        (&["--backend", "gpu", "a.nyash"], "interpreter"),
        (&["--timeout", "0", "a.nyash"], "seconds above 0"),
        (&["--timeout", "NaN", "a.nyash"], "seconds above 0"),
        (&["--max-memory", "lots", "a.nyash"], "such as 500K"),
        (&["--jit-threshold", "x", "a.nyash"], "--jit-threshold"),
    ] {
        folder.nyash().args(args).run().fails(2, message);
    }
    folder.nyash().env("NYASH_JIT_THRESHOLD", "soon").args(["a.nyash"]).run().fails(2, "NYASH_JIT_THRESHOLD");
}

fn a_file_that_cannot_be_read_is_named() {
    let folder = Folder::new().with("folder/a.nyash", "");
    folder.nyash().args(["no such.nyash"]).run().fails(1, "cannot read no such.nyash: No such file");
    folder.nyash().args(["folder"]).run().fails(1, "cannot read folder: Is a directory");
    folder.nyash().args(["chek", "folder"]).run().fails(1, "did you mean `nyash check`?");
}

fn undecodable_source_names_its_line() {
    let source = b"print(1)\nprint(\"caf\xe9\")\n";
    Folder::new().with("a.nyash", source).nyash().args(["a.nyash"]).run().fails(1, "a.nyash:2:11");
    Folder::new().nyash().args(["-"]).stdin(source).run().fails(1, "<stdin>:2:11");
}

fn dump_ast_parses_one_file_and_does_not_run() {
    let dumped = Folder::new().nyash().args(["--dump-ast"]).code("using absent\nexit(40 + 2)").run();
    assert!(
        dumped.status == 0 && dumped.stdout.contains("absent") && dumped.stdout.contains("40"),
        "{dumped:?}"
    );
    Folder::new().nyash().args(["--dump-ast"]).code("print(").run().fails(1, "<command line>:1");
}

fn a_bad_project_file_is_named() {
    let folder = Folder::new().with("nyash.toml", "[env\n");
    folder.nyash().code("1").run().fails(1, "nyash.toml");
    folder.nyash().args(["--config", "absent.toml"]).code("1").run().fails(1, "absent.toml");
}

fn what_follows_the_program_goes_to_main(engine: Engine) {
    let folder = Folder::new().with("a.nyash", SHOW_ARGS);
    for (args, shown) in [
        (&[][..], "[]"),
        (&["--help", "run", "-c", ""], r#"["--help", "run", "-c", ""]"#),
        (&["--", "--", "é"], r#"["--", "é"]"#),
        (&["a", "--"], r#"["a", "--"]"#),
    ] {
        let shown = format!("{shown}\n");
        folder.on(engine).args(["a.nyash"]).args(args).run().prints(&shown);
        folder.nyash().args(["run"]).args(engine.flags()).args(["a.nyash"]).args(args).run().prints(&shown);
        folder.on(engine).code(SHOW_ARGS).args(args).run().prints(&shown);
        folder.on(engine).args(["-"]).args(args).stdin(SHOW_ARGS).run().prints(&shown);
    }
}

pub fn as_people_save(text: &str) -> [Vec<u8>; 5] {
    let (marked, crlf) = (format!("\u{feff}{text}"), text.replace('\n', "\r\n"));
    [
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        crlf.into(),
        text.trim_end().into(),
    ]
}

fn files_work_as_people_save_them(engine: Engine) {
    for bytes in as_people_save("// café\nprint(\"é\n猫\")\n") {
        let folder = Folder::new().with("my files/é 1.nyash", &bytes);
        folder.on(engine).args(["my files/é 1.nyash"]).run().prints("é\n猫\n");
        folder.on(engine).args(["-"]).stdin(bytes).run().prints("é\n猫\n");
    }
}

fn the_project_file_gives_modules_and_variables(engine: Engine) {
    let code = "using tools\nprint(seven(), env.get('MODE'), env.get('FAST'))";
    let project = Folder::new()
        .with("nyash.toml", "[modules]\ntools = 'x/t.nyash'\n[env]\nMODE = 'test'\nFAST = true\n")
        .with("x/t.nyash", "function seven() { return 7 }")
        .with("deep/er/a.nyash", code);
    project.on(engine).args(["deep/er/a.nyash"]).run().prints("7 test 1\n");
    project.on(engine).env("MODE", "mine").args(["deep/er/a.nyash"]).run().prints("7 mine 1\n");
    project.on(engine).code(code).run().prints("7 null null\n");

    let elsewhere = Folder::new();
    elsewhere.on(engine).code(code).run().fails(1, "tools");
    elsewhere
        .on(engine)
        .args(["--config"])
        .args([project.path("nyash.toml")])
        .code(code)
        .run()
        .prints("7 test 1\n");
    elsewhere.on(engine).env("NYASH_ROOT", project.path("")).code(code).run().prints("7 test 1\n");
}

fn bytes_that_are_not_text_never_panic(engine: Engine) {
    let (folder, latin) = (Folder::new(), OsStr::from_bytes(b"caf\xe9"));
    folder.on(engine).code(SHOW_ARGS).args([latin]).run().fails(2, "not valid UTF-8");
    folder.on(engine).env("PLACE", latin).code("print(env.get('PLACE'))").run().fails(1, "not valid UTF-8");
    std::fs::write(folder.path("").join(latin), "print(1)").unwrap();
    folder.on(engine).args([latin]).run().prints("1\n");
}

fn statistics_follow_the_settings_at_the_end(engine: Engine) {
    let folder = Folder::new();
    let apply = |change| format!("local jit = new JitConfigBox(); jit.{change}('stats_json'); jit.apply()");
    for ended in [
        folder.on(engine).args(["--jit-stats-json"]).code("1").run(),
        folder.on(engine).env("NYASH_JIT_STATS_JSON", "1").code("1").run(),
        folder.on(engine).code(&apply("enable")).run(),
    ] {
        assert_eq!(serde_json::from_str::<serde_json::Value>(&ended.stderr).unwrap()["version"], 1);
    }
    folder.on(engine).args(["--jit-stats-json"]).code(&apply("disable")).run().prints("");
    folder.on(engine).env("NYASH_JIT_STATS", "0").code("1").run().prints("");
    folder.on(engine).args(["--jit-stats"]).code("exit(3)").run().fails(3, "compiled=");
}

fn source_nested_to_the_limit_runs(engine: Engine) {
    let source = format!("{}print(1){}", "if true { ".repeat(1000), " }".repeat(1000));
    Folder::new().on(engine).code(&source).run().prints("1\n");
}
