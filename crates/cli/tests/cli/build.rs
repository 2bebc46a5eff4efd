//! `nyash build`, and the other ways into the LLVM back end. They need clang, and fail without it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use libtest_mimic::Trial;

use crate::process::{Folder, repository};

pub fn trials() -> Vec<Trial> {
    crate::once![
        it_runs_stripped_and_alone,
        it_has_neither_compiler_nor_command_line,
        all_its_functions_are_native,
        a_huge_function_has_native_loops,
        a_large_program_has_native_code_where_it_repeats,
        clang_works_hardest_on_the_hottest_code,
        any_text_and_any_path_is_safe,
        a_failed_build_leaves_everything_as_it_was,
        it_makes_the_folders_of_its_output,
        it_never_overwrites_a_source,
        unasked_it_replaces_only_an_older_build,
        it_holds_nothing_secret_of_the_project_file,
        clang_is_found_or_asked_for,
        a_runner_from_another_build_is_refused,
        it_keeps_the_limits_that_it_was_built_with,
        a_provider_is_found_only_beside_it,
        a_library_with_other_methods_is_refused,
        the_run_command_has_flags_for_it,
    ]
    .into()
}

const HELLO: &str = "print('hello')";

fn files_in(folder: &Folder) -> Vec<String> {
    let names = fs::read_dir(folder.path("")).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

/// Builds `main.nyash` to `main`.
fn built(folder: Folder, flags: &[&str]) -> Folder {
    folder.nyash().args(["build", "main.nyash"]).args(flags).run().prints("");
    folder
}

/// Copies by another process, since a file that one of our threads has open for writing cannot be run.
fn copy_to_new_folder(from: &Folder, names: &[&str]) -> Folder {
    let to = Folder::new();
    let files = names.iter().map(|name| from.path(name));
    assert!(Command::new("cp").args(files).arg(to.path("")).status().unwrap().success());
    to
}

fn it_runs_stripped_and_alone() {
    let main = "using shapes
        using './lib/shapes.nyash'
        function main(args) { print(area(3), args, env.get('SHOP')) }";
    let folder = Folder::new()
        .with("main.nyash", main)
        .with("lib/shapes.nyash", "\u{feff}function area(side) { return side * side }\r\n")
        .with("nyash.toml", "[env]\nSHOP = 'open'");
    let elsewhere =
        copy_to_new_folder(&built(folder, &["--embed-env"]), &["main"]).with("nyash.toml", "not [ toml");
    assert!(Command::new("strip").arg(elsewhere.path("main")).status().unwrap().success());
    let run = elsewhere.executable("main").env("PATH", "").args(["--", "--version", "-c"]).run();
    run.prints("9 [--, --version, -c] open\n");
}

fn it_has_neither_compiler_nor_command_line() {
    let bytes = fs::read(built(Folder::new().with("main.nyash", HELLO), &[]).path("main")).unwrap();
    let [executable, command] = [bytes, fs::read(env!("CARGO_BIN_EXE_nyash")).unwrap()]
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    for mark in ["cranelift-codegen", "clap_builder", "branch_weights", "after the pass"] {
        assert!(command.contains(mark) && !executable.contains(mark), "{mark}");
    }
}

fn all_its_functions_are_native() {
    let main = "box Cat { toString() { return 'cat' } fini() { print('gone') } }
        function twice(x) { return x + x }
        print([1, 2.5, 'a'].map(fn(x) { return twice(x) }), new Cat())
        local stats = JSONBox.parse(JitStatsBox.toJson())
        print(stats['exec_ok'], stats['hits'])";
    let run = built(Folder::new().with("main.nyash", main), &[]).executable("main").run();
    // The top level, `toString` and `fini`. The lambda is part of the first.
    run.prints("[2, 5, aa] cat\ngone\n3 3\n");
}

fn a_huge_function_has_native_loops() {
    let main = format!(
        "local sum = 0\n{}for i in 0..3 {{ for j in 0..1000 {{ sum += j }} }}
        print(sum, JSONBox.parse(JitStatsBox.toJson())['osr_entries'])",
        "sum += [1, 2].length()\n".repeat(2000)
    );
    built(Folder::new().with("main.nyash", main), &[]).executable("main").run().prints("1502500 2\n");
}

fn a_large_program_has_native_code_where_it_repeats() {
    let function =
        |name: String| format!("function {name}(x) {{ {}return x }}\n", "x = x * 2 / 2 + 1\n".repeat(150));
    let (mut main, mut once, mut often) = (String::new(), String::new(), String::new());
    for n in 0..21 {
        main.extend([format!("once{n}"), format!("often{n}")].map(function));
        once += &format!("n = once{n}(n)\n");
        often += &format!("n = often{n}(n)\n");
    }
    main += &format!("local n = 1\n{once}for i in 0..3 {{ {often} }}\n");
    main += "print(n, JSONBox.parse(JitStatsBox.toJson())['compiled'])";
    let folder = Folder::new().with("main.nyash", main);
    let ir = folder.nyash().args(["--dump-llvm", "main.nyash"]).run().stdout;
    assert!(ir.len() > 5 << 18, "{} bytes of IR are one run of clang", ir.len());
    built(folder, &[]).executable("main").run().prints("12601 21\n");
}

fn clang_works_hardest_on_the_hottest_code() {
    let filler =
        |n| format!("function filler{n}(x) {{ {}return x }}\n", "x = f'{x}.'.slice(-3)\n".repeat(60));
    let mut main: String = (0..40).map(filler).collect();
    main += &format!(
        "function kernel(x) {{ for i in 0..9 {{ for j in 0..9 {{ {} }} }} return x }}
        local text = 'a'
        for i in 0..2 {{ {} print(text, kernel(i)) }}",
        "x = (x * 3 + j) % 7\n".repeat(30),
        (0..40).map(|n| format!("text = filler{n}(text)\n")).collect::<String>(),
    );
    // It notes the level at which each function is compiled, and hands over to the real clang.
    let script = r#"#!/bin/sh
        for last; do :; done
        case $last in *.ll) sed -n "s/^; /$1 /p" "$last" > levels.$$;; esac
        for clang in clang $(seq -f clang-%g 40 -1 15); do
            test "$($clang -dumpversion 2>/dev/null | cut -d. -f1)" -ge 15 2>/dev/null && exec $clang "$@"
        done
        exit 1"#;
    let folder = Folder::new().with("main.nyash", main).with_script("noting", script);
    let folder = built(folder, &["--clang", "./noting"]);
    let notes = files_in(&folder).into_iter().filter(|name| name.starts_with("levels."));
    let levels: String = notes.map(|name| folder.read(&name)).collect();
    assert!(levels.contains("-O2 kernel/1") && !levels.contains("-O0 kernel/1"), "{levels}");
    assert!(levels.contains("-O0 filler"), "{levels}");
    folder.executable("main").run().prints(&folder.nyash().args(["main.nyash"]).run().stdout);
}

fn any_text_and_any_path_is_safe() {
    let (source, output) = ("-a \"b\" $(c)\n; }.nyash", "@out 'd'\n猫");
    let main =
        "function 面積(llvm) { return llvm + '\"\\n} ; define void @x() {' }\nprint(面積('%v0\\\\00'))";
    let folder = Folder::new().with(source, main).with("-tmp @x/keep", "");
    let build = folder.nyash().env("TMPDIR", "-tmp @x").args(["build", "-o", output, "--", source]);
    build.run().prints("");
    folder.executable(output).run().prints("%v0\\00\"\n} ; define void @x() {\n");
    assert_eq!(fs::read_dir(folder.path("-tmp @x")).unwrap().count(), 1);
}

/// A stand-in for clang that has a version, and fails at all else.
fn with_failing_clang(folder: Folder, name: &str, version: &str) -> Folder {
    let script =
        format!("#!/bin/sh\n[ $1 = -dumpversion ] && echo {version} && exit\necho $0 broke >&2\nexit 3");
    let folder = folder.with("script", script);
    fs::set_permissions(folder.path("script"), fs::Permissions::from_mode(0o755)).unwrap();
    assert!(Command::new("cp").args([folder.path("script"), folder.path(name)]).status().unwrap().success());
    folder
}

fn a_failed_build_leaves_everything_as_it_was() {
    let folder =
        Folder::new().with("main.nyash", HELLO).with("bad.nyash", "\nprint(1 +)").with("main", "old");
    let folder = with_failing_clang(folder, "clang", "19.1.0");
    let before = files_in(&folder);
    let build = |args: &[&str]| folder.nyash().args(["build"]).args(args).run();
    for output in ["main", "fresh"] {
        build(&["bad.nyash", "-o", output]).fails(1, "bad.nyash:2");
        build(&["absent.nyash", "-o", output]).fails(1, "cannot read absent.nyash");
        build(&["main.nyash", "-o", output, "--clang", "./clang"]).fails(1, "./clang broke");
    }
    build(&["bad.nyash", "-o", "absent/main"]).fails(1, "bad.nyash:2");
    build(&["main.nyash", "-o", "main/main"])
        .fails(1, "cannot write main/main: Not a directory (os error 20)\n");
    assert_eq!((files_in(&folder), &*folder.read("main")), (before, "old"));
}

fn it_makes_the_folders_of_its_output() {
    let folder = built(Folder::new().with("main.nyash", HELLO), &["-o", "dist/bin/sales"]);
    folder.executable("dist/bin/sales").run().prints("hello\n");
}

fn it_never_overwrites_a_source() {
    let files =
        [("script", "using './part'"), ("part", HELLO), ("nyash.toml", "[env]"), ("other.hako", "print(2)")];
    let folder = files.iter().fold(Folder::new(), |folder, (name, text)| folder.with(name, text));
    symlink("part", folder.path("link")).unwrap();
    let build = |args: &[&str]| folder.nyash().args(["build", "script"]).args(args).run();
    build(&[]).fails(1, "cannot write script: it is not an executable");
    for output in ["script", "./part", "link", "nyash.toml", "other.hako"] {
        build(&["-o", output]).fails(1, "it is a source file");
    }
    build(&["-o", "."]).fails(1, "it is not a regular file");
    files.iter().for_each(|(name, text)| assert_eq!(folder.read(name), *text));
}

fn unasked_it_replaces_only_an_older_build() {
    let folder = Folder::new().with("main.nyash", HELLO).with("main", "#!/bin/sh");
    let build = || folder.nyash().args(["build", "main.nyash"]).run();
    for mode in [0o644, 0o755] {
        fs::set_permissions(folder.path("main"), fs::Permissions::from_mode(mode)).unwrap();
        build().fails(1, "cannot write main: it is not an executable that `nyash build` made");
    }
    assert_eq!(folder.read("main"), "#!/bin/sh");
    fs::remove_file(folder.path("main")).unwrap();
    symlink("absent", folder.path("main")).unwrap();
    build().fails(1, "it is not a regular file");
    let folder = built(folder, &["-o", "main"]);
    assert!(Command::new("strip").arg(folder.path("main")).status().unwrap().success());
    built(folder.with("main.nyash", "print(2)"), &[]).executable("main").run().prints("2\n");
}

fn it_holds_nothing_secret_of_the_project_file() {
    let config = "[env]\nTOKEN = 's3cr3t'\n# OLD = 's3cr3t'\n[deploy]\npassword = 's3cr3t'";
    let folder = Folder::new().with("main.nyash", "print(env.get('TOKEN'))").with("nyash.toml", config);
    let ended = folder.nyash().args(["build", "main.nyash"]).run();
    assert!(ended.status == 0 && ended.stderr.contains("leaves out [env]: TOKEN;"), "{ended:?}");
    assert!(!String::from_utf8_lossy(&fs::read(folder.path("main")).unwrap()).contains("s3cr3t"));
    folder.executable("main").run().prints("null\n");
}

fn clang_is_found_or_asked_for() {
    let folder = with_failing_clang(Folder::new().with("main.nyash", HELLO), "clang", "14.0.6");
    let build = |folder: &Folder, args: &[&str]| {
        folder.nyash().env("PATH", folder.path("")).args(["build", "main.nyash"]).args(args).run()
    };
    build(&folder, &[]).fails(1, "install clang 15 or later");
    build(&folder, &["--clang", "./clang"]).fails(1, "has the version \"14.0.6\"; install clang");
    build(&folder, &["--clang", "./absent"]).fails(1, "cannot run ./absent");
    let folder = with_failing_clang(with_failing_clang(folder, "clang-15", "15.0.7"), "clang-21", "21.1.0");
    build(&folder, &[]).fails(1, "clang-21 broke");
    build(&with_failing_clang(folder, "clang", "16.0.0"), &[]).fails(1, "/clang broke");
}

fn a_runner_from_another_build_is_refused() {
    let folder = Folder::new().with("main.nyash", HELLO);
    folder.program("cp").args([env!("CARGO_BIN_EXE_nyash"), "nyash"]).run().prints("");
    let ours = folder.program(env!("CARGO_BIN_EXE_nyash-runner")).args(["--version"]).run().stdout;
    let (version, _) = ours.split_once(" (build ").unwrap();
    let script = format!("#!/bin/sh\necho '{version} (build 0123456789abcdef)'");
    let folder = folder.with_script("nyash-runner", &script);
    let run = folder.executable("nyash").args(["build", "main.nyash"]).run();
    run.fails(1, "nyash-runner: it is from another build of Nyash");
    assert!(!folder.path("main").exists());
}

fn it_keeps_the_limits_that_it_was_built_with() {
    let main = "function main(args) {
            local all = []
            local n = 1
            if args[0] == 'time' { print('begun'); loop (n != 0) { n = n % 7 + 1 } }
            if args[0] == 'memory' { loop (true) { all.push(n) } }
            print(new FileBox('main.nyash').read())
        }";
    let folder = Folder::new().with("main.nyash", main);
    let folder = built(folder, &["--max-memory", "16M", "--sandbox"]);
    folder.executable("main").args(["memory"]).run().fails(1, "memory limit");
    folder.executable("main").args(["file"]).run().fails(1, "sandbox");
    let run = built(folder, &["--timeout", "0.5"]).executable("main").args(["time"]).run();
    run.fails(1, "time limit");
    assert_eq!(run.stdout, "begun\n");
}

fn a_provider_is_found_only_beside_it() {
    let main = r#"local sum = 0
        for i in 0..3000 { sum += ["🇯🇵", "ab"][i % 2].length() }
        print(sum)"#;
    let library = "libacme_string.so";
    let folder = Folder::new()
        .with("main.nyash", main)
        .with("nyash.toml", fs::read(repository().join("examples/plugins/acme-string/nyash.toml")).unwrap())
        // Cargo has built it beside the tests, as one of their dependencies.
        .with(library, fs::read(std::env::current_exe().unwrap().with_file_name(library)).unwrap());
    let folder = built(folder, &["--no-plugins"]);
    folder.executable("main").run().prints("6000\n");
    let folder = built(folder, &[]);
    let [alone, shipped] =
        [&["main"][..], &["main", library]].map(|names| copy_to_new_folder(&folder, names));
    shipped.executable("main").run().prints("4500\n");
    alone.executable("main").run().fails(1, "the library was not found");
}

fn a_library_with_other_methods_is_refused() {
    let example = repository().join("examples/plugins/counter");
    let folder = Folder::new()
        .with("main.nyash", "print(new CounterBox().inc())")
        .with("nyash.toml", "[libraries.libcounter]\nboxes = ['CounterBox']");
    let source = fs::read_to_string(example.join("counter.c")).unwrap();
    let with_library = |folder: Folder, source: &str| {
        let (folder, mut cc) = (folder.with("counter.c", source), Command::new("cc"));
        cc.current_dir(folder.path("")).args(["-shared", "-fPIC", "counter.c", "-o", "libcounter.so", "-I"]);
        assert!(cc.arg(repository().join("crates/plugin-sdk/include")).status().unwrap().success());
        folder
    };
    let folder = built(with_library(folder, &source), &[]);
    folder.executable("main").run().prints("1\n");
    // The program does not call `get`.
    let folder = with_library(folder, &source.replace("\"get\"", "\"read\""));
    folder.executable("main").run().prints("1\n");
    let folder = with_library(folder, &source.replace("\"inc\"", "\"add\""));
    folder.executable("main").run().fails(1, "`CounterBox.inc` of libcounter is not as it was");
}

fn the_run_command_has_flags_for_it() {
    let folder = Folder::new();
    let code = "function main(args) { print(args.length() * 6) }";
    folder.nyash().args(["--emit-exe", "six"]).code(code).run().prints("");
    folder.executable("six").args(["a"]).run().prints("6\n");
    folder.nyash().args(["--emit-exe", "six"]).code(code).args(["a"]).run().fails(2, "for the executable");
    for flags in [&["--backend", "llvm"][..], &["--backend", "llvm", "--no-optimize"]] {
        let run = folder.nyash().args(flags).args(["--jit-stats"]).code(code).args(["a", "b"]).run();
        assert!(run.stdout == "12\n" && run.stderr.contains("exec_ok=1 "), "{run:?}");
    }
    let dump = folder.nyash().env("PATH", "").args(["--dump-llvm"]).code(code).run();
    assert!(dump.status == 0 && dump.stdout.contains("define internal"), "{dump:?}");
    assert_eq!(files_in(&folder), ["six"]);
}
