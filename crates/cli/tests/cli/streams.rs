//! Stdin, stdout and stderr: order, buffering, failures, colour, and signals.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::FromRawFd;
use std::process::Stdio;
use std::ptr::{null, null_mut};

use libtest_mimic::Trial;

use crate::engines::Engine;
use crate::process::{Folder, Nyash, Running};

const ECHO: &str =
    "loop { local line = ConsoleBox.readLine(); if line == null { break } print(line.inspect()) }";

pub fn trials() -> Vec<Trial> {
    let each = crate::on_each_engine![
        the_two_streams_keep_their_order,
        a_closed_pipe_ends_the_run_quietly,
        a_failed_write_is_never_silent,
        stdin_works_as_people_save_it,
        a_prompt_shows_before_a_short_answer_is_read,
        a_signal_ends_the_run_and_loses_nothing,
        ctrl_c_ends_a_wait_for_stdin,
    ];
    crate::once![colour_goes_only_to_terminals].into_iter().chain(each).collect()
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
    running.wait().prints("");
    assert_eq!(folder.read("done"), "cleaned");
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

/// Starts a program, and waits for the first line of its stderr.
fn start(nyash: Nyash) -> (Running, impl Read) {
    // SAFETY: `signal` is safe between fork and exec. The tests may have been started with SIGINT ignored.
    let nyash = nyash.with(|command| unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    });
    let mut running = nyash.with(|command| command.stdin(Stdio::piped()).stderr(Stdio::piped())).spawn();
    let mut stderr = BufReader::new(running.child.stderr.take().unwrap());
    stderr.read_line(&mut String::new()).unwrap();
    (running, stderr)
}

fn a_signal_ends_the_run_and_loses_nothing(engine: Engine) {
    // The file says that the second line is in the buffer. The loop neither calls nor allocates.
    let code = "env.console.warn('started'); print('kept'); PathBox.makeDir('printed'); local n = 0; loop { n = n ^ 1 }";
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let folder = Folder::new();
        let (mut running, _stderr) = start(folder.on(engine).code(code));
        while !folder.path("printed").exists() && running.child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
        running.signal(signal);
        let ended = running.wait();
        assert_eq!((ended.status, &*ended.stdout), (-signal, "kept\n"));
    }
}

fn ctrl_c_ends_a_wait_for_stdin(engine: Engine) {
    let folder = Folder::new();
    let code = "local log = new FileBox('log'); log.write('kept'); env.console.warn('started'); ConsoleBox.readLine()";
    let (mut running, stderr) = start(folder.on(engine).code(code));
    let _open = running.child.stdin.take();
    running.signal(libc::SIGINT);
    assert_eq!(running.wait().status, -libc::SIGINT);
    assert!(std::io::read_to_string(stderr).unwrap().contains("the run was interrupted"));
    assert_eq!(folder.read("log"), "kept");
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
