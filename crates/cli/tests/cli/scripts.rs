//! What a script's files, children and command line do at the edges that only a whole process has.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;

use libtest_mimic::Trial;

use crate::hostile::unprivileged;
use crate::process::Folder;
use crate::terminal::Terminal;

pub fn trials() -> Vec<Trial> {
    Vec::from(crate::once![
        a_full_disk_leaves_the_old_file_whole,
        a_kill_leaves_the_old_file_or_the_new,
        a_locked_folder_is_named,
        text_for_a_stream_replaces_nothing,
        folders_and_children_go_however_the_run_ends,
        all_of_stdin_is_read_as_people_save_it,
        stdin_keeps_to_the_limits,
        the_script_knows_its_path_and_its_terminal,
        a_mistake_in_the_arguments_is_explained,
    ])
}

fn names_in(folder: &Folder, name: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.path(name)).unwrap();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

fn a_full_disk_leaves_the_old_file_whole() {
    let folder = Folder::new().with("old", "old").with("tree/large", "x".repeat(100_000));
    for code in ["writeText('old', 'x' * 100000)", "copy('tree/large', 'old')", "copy('tree', 'twin')"] {
        let nyash = folder.nyash().limited(libc::RLIMIT_FSIZE, 10_000);
        nyash.code(&format!("PathBox.{code}")).run().fails(1, "File too large");
        assert_eq!(folder.read("old"), "old");
        assert_eq!(names_in(&folder, ""), ["old", "tree"]);
    }
}

fn a_kill_leaves_the_old_file_or_the_new() {
    let text = "x".repeat(4 << 20);
    for code in ["writeText('old', text)", "copy('new', 'old')"] {
        let folder = Folder::new().with("old", &text).with("new", &text);
        let code = format!(
            "local text = PathBox.readText('new'); PathBox.makeDir('ready'); loop {{ PathBox.{code} }}"
        );
        let running = crate::signals::start(&folder, folder.nyash().code(&code));
        running.signal(libc::SIGKILL);
        assert_eq!(running.wait().status, -libc::SIGKILL);
        assert!(folder.read("old") == text, "{code}");
    }
}

fn a_locked_folder_is_named() {
    let folder = Folder::new().with("tree/locked/file", "").with("frozen/inner/file", "");
    let set_mode = |name, mode| fs::set_permissions(folder.path(name), Permissions::from_mode(mode)).unwrap();
    set_mode("tree/locked", 0o000);
    set_mode("frozen/inner", 0o555);
    let run = |code: &str| unprivileged(folder.nyash()).env("TMPDIR", folder.path("")).code(code).run();
    for code in ["walk('tree').count()", "glob('tree/**')", "copy('tree', 'twin')", "removeAll('tree')"] {
        run(&format!("PathBox.{code}")).fails(1, "`tree/locked`: Permission denied");
    }
    run("print(PathBox.glob('tree/*'))").prints("[tree/locked]\n");
    run("local scratch = new TempDirBox(), copy = scratch.path() + '/copy'
         PathBox.copy('frozen', copy)
         print(PathBox.stat(copy + '/inner').mode == 0o555, PathBox.list(copy + '/inner'))
         PathBox.chmod(copy, 0)")
    .prints("true [file]\n");
    assert_eq!(names_in(&folder, ""), ["frozen", "tree"]);
    set_mode("tree/locked", 0o755);
    set_mode("frozen/inner", 0o755);
}

/// Stdout is a regular file here, as under `> log`.
fn text_for_a_stream_replaces_nothing() {
    let folder = Folder::new();
    let code = r"PathBox.symlink('/dev/fd/1', 'out'); print(1); PathBox.writeText('out', '2\n'); print(3)";
    folder.nyash().code(code).run().prints("1\n2\n3\n");
}

fn folders_and_children_go_however_the_run_ends() {
    // A global outlives the program's last statement, and the loop is compiled and makes no calls.
    let program =
        |kept: &str, ending: &str| format!("global kept = {kept}; PathBox.makeDir('ready'); {ending}");
    let child = "{ local it = env.spawn('sh', ['child.sh']); it.readLine(); it }";
    for kept in ["new TempDirBox()", child] {
        for (ending, status) in [("", 0), ("exit(3)", 3), ("loop { }", 1), ("loop { }", -libc::SIGTERM)] {
            let script = "exec 9>lock; flock 9; echo; sleep 1000 & wait";
            let folder = Folder::new().with("child.sh", script).with("tmp/.keep", "");
            let nyash = folder.nyash().env("TMPDIR", folder.path("tmp"));
            let nyash = if status == 1 { nyash.args(["--timeout", "1"]) } else { nyash };
            let nyash = nyash.code(&program(kept, ending));
            let running = if status < 0 { crate::signals::start(&folder, nyash) } else { nyash.spawn() };
            if status < 0 {
                running.signal(-status);
            }
            assert_eq!(running.wait().status, status, "{kept} {ending}");
            assert_eq!(names_in(&folder, "tmp"), [".keep"], "{ending}");
            assert!(File::create(folder.path("lock")).unwrap().try_lock().is_ok(), "{ending}");
        }
    }
}

fn all_of_stdin_is_read_as_people_save_it() {
    let run =
        |input: &[u8]| Folder::new().nyash().stdin(input).code("print(ConsoleBox.readAll().lines())").run();
    for input in [&b"a\nb"[..], b"\xEF\xBB\xBFa\r\nb\r\n", b"\xFF\xFEa\0\r\0b\0", b"\xFE\xFF\0a\0\n\0b"] {
        run(input).prints("[a, b]\n");
    }
    run(b"a\ncaf\xE9").fails(1, "line 2");
}

fn stdin_keeps_to_the_limits() {
    for code in ["ConsoleBox.readAll()", "ConsoleBox.readBytes()"] {
        let folder = Folder::new();
        let nyash = folder.nyash().stdin(vec![b'a'; 8 << 20]).args(["--max-memory", "4M"]);
        nyash.code(code).run().fails(1, "memory limit");

        let (silent, _open) = std::io::pipe().unwrap();
        let nyash = folder.nyash().with(|command| command.stdin(silent)).args(["--timeout", "0.2"]);
        nyash.code(code).run().fails(1, "time limit");
    }
}

fn the_script_knows_its_path_and_its_terminal() {
    let folder = Folder::new().with("in/main.nyash", "print(PathBox.relative(env.scriptPath(), '.'))");
    folder.nyash().args(["in/main.nyash"]).run().prints("in/main.nyash\n");
    folder.nyash().code("print(env.scriptPath())").run().prints("null\n");
    let mut terminal = Terminal::start(folder.nyash().env("HOME", folder.path("")).env("NO_COLOR", "1"));
    assert_eq!(terminal.ask("ConsoleBox.isTerminal()"), "true\n");
}

fn a_mistake_in_the_arguments_is_explained() {
    let program = "new ArgsBox('About').flag('all, a', '').option('size', 1, '').option('ratio', 0.5, '')
        .argument('file', '').parse(env.args())";
    let folder = Folder::new().with("tool.nyash", program);
    let run = |args: &[&str]| folder.nyash().args(["tool.nyash"]).args(args).run();
    let mistakes: [(&[&str], &str); _] = [
        (&[], "FILE is missing"),
        (&["a", "b"], "\"b\" is one argument too many"),
        (&["-ax"], "there is no option `-x`"),
        (&["--file", "a"], "there is no option `--file`"),
        (&["--all=yes"], "`--all` takes no value"),
        (&["a", "--size"], "`--size` needs a value"),
        (&["--size", "1.5"], "`--size` takes an integer, not \"1.5\""),
        (&["--ratio", "1,5"], "`--ratio` takes a number, not \"1,5\""),
    ];
    for (args, cause) in mistakes {
        let ended = run(args);
        ended.fails(2, &format!("error: {cause}"));
        assert!(ended.stdout.is_empty() && ended.stderr.contains("Usage: tool.nyash [OPTIONS] FILE\n"));
    }
    for args in [&["-h"][..], &["a", "--help"]] {
        let ended = run(args);
        assert!(ended.status == 0 && ended.stdout.starts_with("About\n\nUsage: tool.nyash"), "{ended:?}");
    }
}
