//! Stdin, stdout and stderr: order, buffering, failures, and colour.

use std::fs::File;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::ptr::{null, null_mut};

use libtest_mimic::Trial;

use crate::engines::Engine;
use crate::process::{Folder, Nyash};

const ECHO: &str =
    "loop { local line = ConsoleBox.readLine(); if line == null { break } print(line.inspect()) }";

pub fn trials() -> Vec<Trial> {
    let each = crate::on_each_engine![
        the_two_streams_keep_their_order,
        a_closed_pipe_ends_the_run_quietly,
        a_closed_pipe_hides_no_failure,
        a_failed_write_is_never_silent,
        stdin_works_as_people_save_it,
        a_path_to_an_output_is_that_stream,
        a_path_to_stdin_goes_on_from_the_last_line,
        a_prompt_shows_before_a_short_answer_is_read,
        answers_show_before_each_wait_for_a_line,
    ];
    crate::once![
        colour_goes_only_to_terminals,
        no_command_succeeds_without_its_reader,
        any_path_to_an_output_will_do
    ]
    .into_iter()
    .chain(each)
    .collect()
}

fn the_two_streams_keep_their_order(engine: Engine) {
    let folder = Folder::new();
    let both = File::create(folder.path("both")).unwrap();
    let nyash = folder.on(engine).with(|command| command.stdout(both.try_clone().unwrap()).stderr(both));
    nyash.code("print(1); env.console.warn(2); print('x' * 100000); print(3); throw 4").run();
    assert!(folder.read("both").starts_with(&format!("1\n2\n{}\n3\nerror", "x".repeat(100_000))));
}

fn a_closed_pipe_ends_the_run_quietly(engine: Engine) {
    let folder = Folder::new();
    let code = "try { loop { print('y') } } cleanup { new FileBox('done').write('cleaned') }";
    let mut running = folder.on(engine).code(code).with(|command| command.stdout(Stdio::piped())).spawn();
    running.child.stdout.take().unwrap().read_exact(&mut [0; 2]).unwrap();
    let ended = running.wait();
    assert_eq!((ended.status, &*ended.stderr, &*folder.read("done")), (141, "", "cleaned"));
}

fn without_a_reader(nyash: Nyash) -> Nyash {
    // A pipe's other end could live on for a moment in a process that another test has forked.
    let (stream, _) = UnixStream::pair().unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    nyash.with(|command| command.stdout(OwnedFd::from(stream)))
}

fn a_closed_pipe_hides_no_failure(engine: Engine) {
    let loud = "box Loud { fini() { print('x' * 100000); new FileBox('done').write('') } }";
    for (code, status, message) in [
        ("print(1)", 141, ""),
        ("print(1); return 0", 141, ""),
        ("print(1); exit(3)", 3, ""),
        ("print(1); return 3", 3, ""),
        ("print(1); throw 'mine'", 1, "mine"),
        ("print(1); return ResultBox.err('mine')", 1, "mine"),
        ("try { exit(3) } cleanup { print('x' * 100000) }", 3, ""),
        ("try { return 3 } cleanup { print('x' * 100000) }", 3, ""),
        ("try { throw 'mine' } cleanup { print('x' * 100000) }", 1, "mine"),
        ("try { try { throw 1 } cleanup { print('x' * 100000) } } catch { } loop { }", 141, ""),
        ("local loud = new Loud(); return 3", 3, ""),
        ("loop { new Loud() }", 141, ""),
    ] {
        let folder = Folder::new();
        let ended = without_a_reader(folder.on(engine)).code(&format!("{loud} {code}")).run();
        ended.fails(status, message);
        assert_eq!(ended.stderr.is_empty(), message.is_empty(), "{code}");
        assert_eq!(folder.path("done").exists(), code.contains("Loud"), "{code}");
    }
}

fn no_command_succeeds_without_its_reader() {
    let folder = Folder::new().with("a_test.nyash", "function test_a() { }");
    for args in [&["--help"][..], &["--dump-mir", "a_test.nyash"], &["test"], &["fmt", "-"], &["repl"]] {
        let ended = without_a_reader(folder.nyash()).args(args).stdin("1\nexit(3)\n").run();
        assert_eq!((ended.status, &*ended.stderr), (141, ""), "{args:?}");
    }
}

fn a_failed_write_is_never_silent(engine: Engine) {
    let full = || File::options().write(true).open("/dev/full").unwrap();
    for args in [
        &["-c", "print(1)"][..],
        &["-c", "print(1); env.console.warn(2)"],
        &["-c", "print(1); exit(0)"],
        &["-c", "loop { print(1) }"],
        &["--dump-ast", "-c", "print(1)"],
        &["--help"],
        &["--version"],
    ] {
        let folder = Folder::new();
        folder.on(engine).args(args).with(|command| command.stdout(full())).run().fails(1, "No space left");
    }
}

fn stdin_works_as_people_save_it(engine: Engine) {
    let folder = Folder::new();
    for bytes in crate::command::as_people_save("é\n\n猫\n") {
        folder.on(engine).code(ECHO).stdin(bytes).run().prints("\"é\"\n\"\"\n\"猫\"\n");
    }
    folder.on(engine).code(ECHO).stdin(b"fine\ncaf\xe9\n").run().fails(1, "line 2 is not valid UTF-8");
    for broken in [&b"\xFF\xFEa\0\n\0b\0\0\xD8\n\0"[..], b"\xFE\xFF\0a\0\n\0"] {
        let ended = folder.on(engine).code(ECHO).stdin(broken).run();
        ended.fails(1, "not valid UTF-16");
        assert_eq!(ended.stdout, "\"a\"\n");
    }
}

fn a_prompt_shows_before_a_short_answer_is_read(engine: Engine) {
    let folder = Folder::new();
    let nyash = folder.on(engine).code("ConsoleBox.write('?'); print(ConsoleBox.readLine())");
    let mut running = nyash.with(|command| command.stdin(Stdio::piped()).stdout(Stdio::piped())).spawn();
    let (mut stdin, mut stdout) = (running.child.stdin.take().unwrap(), running.child.stdout.take().unwrap());
    stdout.read_exact(&mut [0]).unwrap();
    stdin.write_all(b"y\n").unwrap();
    assert_eq!(std::io::read_to_string(stdout).unwrap(), "y\n");
    running.wait().prints("");
}

fn answers_show_before_each_wait_for_a_line(engine: Engine) {
    let folder = Folder::new();
    let code = "loop { local line = ConsoleBox.readLine(); if line == null { break }; print(line) }";
    let nyash = folder.on(engine).code(code);
    let mut running = nyash.with(|command| command.stdin(Stdio::piped()).stdout(Stdio::piped())).spawn();
    let (mut stdin, mut stdout) = (running.child.stdin.take().unwrap(), running.child.stdout.take().unwrap());
    for (sent, answers) in
        [("aa\nbb\r\n", "aa\nbb\n"), ("c\n\nhalf", "c\n\n"), ("\rd\r", "half\nd\n"), ("\ne\n", "e\n")]
    {
        stdin.write_all(sent.as_bytes()).unwrap();
        let mut shown = vec![0; answers.len()];
        stdout.read_exact(&mut shown).unwrap();
        assert_eq!(shown, answers.as_bytes());
    }
    drop(stdin);
    running.wait().prints("");
}

fn colour_goes_only_to_terminals() {
    let on_terminal = |nyash: Nyash| {
        let (mut ours, mut theirs) = (0, 0);
        // SAFETY: the pointers are to locals or null, and the two new descriptors are ours.
        let (mut ours, theirs) = unsafe {
            assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null(), null()), 0);
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        let nyash = nyash.env("TERM", "xterm").with(|command| command.stderr(theirs.try_clone().unwrap()));
        assert_eq!(nyash.code("print(").run().status, 1);
        let mut first = [0];
        ours.read_exact(&mut first).unwrap();
        first[0]
    };
    let folder = Folder::new();
    assert_eq!(on_terminal(folder.nyash()), 0x1b);
    assert_eq!(on_terminal(folder.nyash().env("NO_COLOR", "1")), b'e');
    assert!(folder.nyash().code("print(").run().stderr.starts_with("error: "));
}

fn a_path_to_an_output_is_that_stream(engine: Engine) {
    let folder = Folder::new().with("log", "earlier\n");
    std::os::unix::fs::symlink("/dev/stdout", folder.path("link")).unwrap();
    let log = File::options().append(true).open(folder.path("log")).unwrap();
    let code = r#"for i, path in ["/dev/stdout", "/dev/fd/1", "link", "/dev/stderr"] {
        print(i)
        new FileBox(path).write(path + "\n")
    }
    env.canvas.save("empty", "/dev/stdout")"#;
    folder.on(engine).with(|command| command.stdout(log.try_clone().unwrap()).stderr(log)).code(code).run();
    let written = folder.read("log");
    assert!(
        written.starts_with("earlier\n0\n/dev/stdout\n1\n/dev/fd/1\n2\nlink\n3\n/dev/stderr\n<svg"),
        "{written}"
    );
}

fn any_path_to_an_output_will_do() {
    let folder = Folder::new();
    std::os::unix::fs::symlink("/dev/fd", folder.path("descriptors")).unwrap();
    for path in ["descriptors/1", "/proc/thread-self/fd/1", "/dev/../dev/fd/1"] {
        let code = format!("print(1); new FileBox('{path}').write('2\\n'); print(3)");
        folder.nyash().code(&code).run().prints("1\n2\n3\n");
    }
    folder.nyash().code("new FileBox('1').write('a file')").run().prints("");
    assert_eq!(folder.read("1"), "a file");
}

fn a_path_to_stdin_goes_on_from_the_last_line(engine: Engine) {
    let code = "local file = new FileBox('/dev/stdin')
        print([ConsoleBox.readLine(), file.readLine(), ConsoleBox.readLine(), file.read()].inspect())";
    let folder = Folder::new();
    folder
        .on(engine)
        .code(code)
        .stdin("a\rb\nc\r\nd\r\ne")
        .run()
        .prints("[\"a\", \"b\", \"c\", \"d\\r\\ne\"]\n");
    let code = "print(new FileBox('/dev/stdin').readBytes().readAll())";
    folder.on(engine).code(code).stdin(b"\xFF\xFE\r\0\xD8").run().prints("[255, 254, 13, 0, 216]\n");
}
