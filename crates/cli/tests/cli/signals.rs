//! Ctrl-C, SIGTERM and SIGHUP, and what a parent process has done to signals.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use libc::{SIGHUP, SIGINT, SIGTERM};
use libtest_mimic::Trial;

use crate::engines::Engine;
use crate::process::{Ended, Folder, Nyash, Running};
use crate::terminal::Terminal;

/// It is made with the file `lock`, which its finaliser removes.
const LOCK: &str = "box Lock { birth() { new FileBox('lock').write('') } fini() { PathBox.remove('lock'); print('freed') } }";
/// Its loop has a way out, and neither calls nor allocates. It is compiled by the time that `ready` is made.
const TIGHT_LOOP: &str = "
    local n = 0
    for limit in [100000, -1] {
        if limit < 0 { PathBox.makeDir('ready') }
        loop n != limit { n = (n + 1) % 1000003 }
    }";

pub fn trials() -> Vec<Trial> {
    let once = crate::once![
        a_built_executable_cleans_up,
        a_second_signal_ends_the_run_at_once,
        clean_up_that_never_ends_is_given_up,
        a_signal_that_is_passed_on_is_not_a_second,
        a_reader_that_has_stopped_holds_up_no_clean_up,
        blocked_and_ignored_signals_change_nothing,
        a_closed_terminal_cuts_no_clean_up_short,
        nohup_is_obeyed,
        a_signal_between_entries_releases_the_variables,
        ctrl_c_at_the_prompt_runs_handlers_and_a_second_halts,
        a_build_that_is_ended_leaves_no_file,
    ];
    let each = crate::on_each_engine![
        a_signal_acts_as_exit,
        a_signal_waits_for_the_clean_up_that_is_running,
        a_loop_that_never_polls_ends_and_loses_no_output,
        a_limit_that_is_pending_at_the_end_counts,
    ];
    once.into_iter().chain(each).collect()
}

/// Starts a program with an open stdin, and waits until it has made `ready`.
pub fn start(folder: &Folder, nyash: Nyash) -> Running {
    let mut running = nyash.with(|command| command.stdin(Stdio::piped())).spawn();
    running.wait_for(&folder.path("ready"));
    // Most likely, it is then in the loop or the wait that follows. The result is the same if it is not.
    std::thread::sleep(Duration::from_millis(30));
    running
}

/// The child's stdin stays open meanwhile.
fn end_by(mut running: Running, signal: i32) -> Ended {
    let _open = running.child.stdin.take();
    running.signal(signal);
    let ended = running.wait();
    assert_eq!(ended.status, -signal, "{ended:?}");
    ended
}

fn holding_a_lock(work: &str) -> String {
    format!(
        "{LOCK} local lock = new Lock()
        try {{ {work} }} catch {{ print('caught') }} cleanup {{ TimeBox.sleep(60); print('handler') }}"
    )
}

fn a_signal_acts_as_exit(engine: Engine) {
    for (signal, work) in [
        (SIGINT, "loop { }"),
        (SIGTERM, "loop { TimeBox.sleep(100000) }"),
        (SIGHUP, "ConsoleBox.readLine()"),
        (SIGTERM, "new FileBox('/dev/stdin').read()"),
        (SIGTERM, "env.run('sleep', ['1000'])"),
        (SIGINT, "local all = []; loop { all = [all.length()] }"),
        (SIGTERM, TIGHT_LOOP),
    ] {
        let folder = Folder::new();
        let announce = if work == TIGHT_LOOP { "" } else { "PathBox.makeDir('ready');" };
        let code = holding_a_lock(&format!("{announce} {work}"));
        let running = start(&folder, folder.checking_leaks_on(engine).code(&code));
        let ended = end_by(running, signal);
        assert_eq!((&*ended.stdout, &*ended.stderr), ("handler\nfreed\n", ""), "{work}");
        assert!(!folder.path("lock").exists());
    }
}

fn a_built_executable_cleans_up() {
    let folder = Folder::new().with("main.nyash", format!("{LOCK} local lock = new Lock() {TIGHT_LOOP}"));
    folder.nyash().args(["build", "main.nyash"]).run().prints("");
    assert_eq!(end_by(start(&folder, folder.executable("main")), SIGTERM).stdout, "freed\n");
}

fn a_loop_that_never_polls_ends_and_loses_no_output(engine: Engine) {
    let folder = Folder::new();
    let running = start(&folder, folder.on(engine).code(&format!("print('kept') {TIGHT_LOOP}")));
    assert_eq!(end_by(running, SIGINT).stdout, "kept\n");
}

/// Its finaliser makes `cleaning`, and then takes that many milliseconds.
fn cleaning_up_for(milliseconds: u32) -> String {
    format!(
        "box Slow {{ fini() {{ print('began'); PathBox.makeDir('cleaning'); TimeBox.sleep({milliseconds}); print('done') }} }}
        local slow = new Slow(); PathBox.makeDir('ready'); loop {{ TimeBox.sleep(1000) }}"
    )
}

fn a_second_signal_ends_the_run_at_once() {
    let folder = Folder::new();
    let mut running =
        start(&folder, folder.nyash().code(&cleaning_up_for(4000)).with(|command| command.process_group(0)));
    running.signal(SIGINT);
    running.wait_for(&folder.path("cleaning"));
    assert_eq!(end_by(running, SIGINT).stdout, "began\n");
}

fn clean_up_that_never_ends_is_given_up() {
    let folder = Folder::new();
    let running = start(&folder, folder.nyash().code(&cleaning_up_for(u32::MAX)));
    assert_eq!(end_by(running, SIGTERM).stdout, "began\n");
}

/// `timeout` passes a signal on to its child, and then to its group.
fn a_signal_that_is_passed_on_is_not_a_second() {
    let folder = Folder::new();
    let timeout = folder.program("timeout").args(["1000", env!("CARGO_BIN_EXE_nyash")]);
    let running = start(&folder, timeout.code(&cleaning_up_for(300)));
    running.signal(SIGTERM);
    assert_eq!(running.wait().stdout, "began\ndone\n");
}

fn a_signal_waits_for_the_clean_up_that_is_running(engine: Engine) {
    let asker = "
        function show(line) { for i in 0..3 { TimeBox.sleep(1) } print(line) }
        function ask() { PathBox.makeDir('ready'); show(ConsoleBox.readLine()) }
        box Asker { fini() { ask() } }";
    for clean_up in [
        "new Asker()",
        "new Asker().fini()",
        "try { } cleanup { try { } cleanup { } ask() }",
        "try { try { throw 1 } cleanup { ask() } } catch { }",
        "try { try { } cleanup { ask(); throw 1 } } catch { }",
    ] {
        let folder = Folder::new();
        let mut running = start(
            &folder,
            folder.on(engine).code(&format!("{asker} fini {{ print('last') }} {clean_up}; loop {{ }}")),
        );
        let mut stdin = running.child.stdin.take().unwrap();
        stdin.write_all(b"before ").unwrap();
        running.signal(SIGTERM);
        std::thread::sleep(Duration::from_millis(50));
        stdin.write_all(b"after\n").unwrap();
        let ended = running.wait();
        assert_eq!((ended.status, &*ended.stdout), (-SIGTERM, "before after\nlast\n"), "{clean_up}");
    }
}

fn a_reader_that_has_stopped_holds_up_no_clean_up() {
    let folder = Folder::new();
    let code = holding_a_lock("PathBox.makeDir('ready'); loop { print('unread' * 100000) }");
    let mut running =
        start(&folder, folder.nyash().code(&code).with(|command| command.stdout(Stdio::piped())));
    let _unread = running.child.stdout.take();
    end_by(running, SIGTERM);
    assert!(!folder.path("lock").exists());
}

fn a_limit_that_is_pending_at_the_end_counts(engine: Engine) {
    // The last write waits for a reader, and no safepoint follows it.
    let folder = Folder::new();
    let nyash = folder
        .on(engine)
        .args(["--timeout", "0.1"])
        .code("print('x' * 40000); env.console.warn(); print('x' * 40000)");
    let mut running = nyash.with(|command| command.stdout(Stdio::piped())).spawn();
    let _unread = running.child.stdout.take();
    running.wait().fails(1, "time limit");
    Folder::new().on(engine).args(["--timeout", "1e-6"]).code("").run().fails(1, "time limit");
}

/// As after a parent that has blocked and ignored every signal but SIGHUP and SIGINT, which it has only blocked.
fn from_a_strange_parent(nyash: Nyash) -> Nyash {
    // SAFETY: these calls are safe between fork and exec, and the pointer is to a local.
    nyash.with(|command| unsafe {
        command.pre_exec(|| {
            let mut all = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::sigprocmask(libc::SIG_SETMASK, &all, std::ptr::null_mut());
            for signal in SIGINT + 1..32 {
                libc::signal(signal, libc::SIG_IGN);
            }
            Ok(())
        })
    })
}

fn blocked_and_ignored_signals_change_nothing() {
    let folder = Folder::new();
    let nyash = || from_a_strange_parent(folder.nyash());
    nyash().args(["--timeout", "0.1"]).code("loop { TimeBox.sleep(5) }").run().fails(1, "time limit");
    let ends_itself =
        "for name in ['TERM', 'PIPE', 'USR1'] { print(env.run('sh', ['-c', f'kill -{name} $$']).status) }";
    nyash().code(ends_itself).run().prints("143\n141\n138\n");
    nyash().args(["--backend", "llvm"]).code("print(1)").run().prints("1\n");
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        let folder = Folder::new();
        let code = holding_a_lock("PathBox.makeDir('ready'); loop { }");
        let running = start(&folder, from_a_strange_parent(folder.nyash()).code(&code));
        assert_eq!(end_by(running, signal).stdout, "handler\nfreed\n");
    }
}

fn a_closed_terminal_cuts_no_clean_up_short() {
    let (folder, (window, line)) = (Folder::new(), crate::terminal::open());
    let code = "try { print('working'); PathBox.makeDir('ready'); TimeBox.sleep(100000) }
        cleanup { print('bye'); env.console.warn('bye'); PathBox.remove('ready') }";
    let nyash =
        folder.nyash().code(code).with(|command| command.stdout(line.try_clone().unwrap()).stderr(line));
    let running = start(&folder, nyash);
    drop(window);
    end_by(running, SIGHUP);
    assert!(!folder.path("ready").exists());
}

fn nohup_is_obeyed() {
    let folder = Folder::new();
    let nohup = folder.program("nohup").args([env!("CARGO_BIN_EXE_nyash")]);
    nohup.code("print(env.run('sh', ['-c', 'kill -HUP $PPID $$']).status)").run().prints("0\n");
}

fn a_signal_between_entries_releases_the_variables() {
    let entry = format!("{LOCK} local lock = new Lock(); PathBox.makeDir('ready')");
    let folder = Folder::new();
    let mut running = folder.nyash().args(["repl"]).with(|command| command.stdin(Stdio::piped())).spawn();
    let lines = format!("{entry}\nif true {{\n");
    running.child.stdin.as_mut().unwrap().write_all(lines.as_bytes()).unwrap();
    running.wait_for(&folder.path("ready"));
    let ended = end_by(running, SIGHUP);
    assert_eq!((&*ended.stdout, &*ended.stderr), ("freed\n", ""));

    let folder = Folder::new();
    let mut terminal = Terminal::start(folder.nyash().env("HOME", folder.path("")));
    terminal.ask(&entry);
    terminal.running.signal(SIGTERM);
    terminal.until("freed");
    assert_eq!(terminal.status(), -SIGTERM);
}

fn ctrl_c_at_the_prompt_runs_handlers_and_a_second_halts() {
    let folder = Folder::new();
    let mut terminal = Terminal::start(folder.nyash().env("HOME", folder.path("")).env("NO_COLOR", "1"));
    terminal.submit("try { print('running'); loop { } } cleanup { print('cleaning'); loop { } }");
    for sign in ["running\r\n", "cleaning\r\n"] {
        terminal.until(sign);
        terminal.press("\x03");
    }
    assert!(terminal.answer().contains("Interrupted"));
    assert_eq!(terminal.ask("6 * 7"), "42\n");
}

fn a_build_that_is_ended_leaves_no_file() {
    let clang = "#!/bin/sh\ntest $1 = -dumpversion && echo 19 && exit\nkill -TERM $PPID; exit 1\n";
    let folder =
        Folder::new().with("main.nyash", "print(1)").with("temporary/.keep", "").with_script("clang", clang);
    let build = folder.nyash().args(["build", "main.nyash", "--clang", "./clang"]);
    assert_eq!(build.env("TMPDIR", folder.path("temporary")).run().status, -SIGTERM);
    assert_eq!(folder.path("temporary").read_dir().unwrap().count(), 1);
}
