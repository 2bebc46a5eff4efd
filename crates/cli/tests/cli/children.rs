//! `env.run`: what a child is given, and how it ends with the run.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;

use libtest_mimic::Trial;

use crate::process::Folder;
use crate::terminal::Terminal;

pub fn trials() -> Vec<Trial> {
    Vec::from(crate::once![
        variables_and_arguments_go_through_whole,
        a_program_is_sought_on_the_path_of_the_session_and_gets_no_shell,
        a_child_cleans_up_on_a_signal,
        ctrl_c_for_the_whole_group_is_not_repeated,
        no_descendant_outlives_a_limit,
        a_child_can_use_the_terminal,
    ])
}

fn variables_and_arguments_go_through_whole() {
    let folder = Folder::new();
    let latin = OsStr::from_bytes(b"t\xe9");
    let code = r#"
        function has(bytes) { return env.run('env', []).stdout.readAll().join(' ').contains(bytes) }
        print(has('80 76 65 67 69 61 116 233 10'), has('116 233 61 120 10'))
        try { env.get('PLACE') } catch (IOError e) { print(e.message()) }
        env.set('PLACE', 'here')
        print(env.get('PLACE'), has('61 116 233 10'))
        print(env.run('printf', ['%s', env.run('printf', [r'\351']).stdout]).stdout.readAll())"#;
    let nyash = folder.nyash().env("PLACE", latin).with(|command| command.env(latin, "x"));
    nyash
        .code(code)
        .run()
        .prints("true true\ncannot read the variable \"PLACE\": it is not valid UTF-8\nhere false\n[233]\n");
}

fn a_program_is_sought_on_the_path_of_the_session_and_gets_no_shell() {
    let folder = Folder::new()
        .with("first/tool", "")
        .with("first/locked", "")
        .with("second/.keep", "")
        .with_script("second/tool", "#!/bin/sh\necho ran")
        .with_script("second/text", "echo ran > by-a-shell");
    let run = |name: &str| {
        folder
            .nyash()
            .code(&format!("env.set('PATH', 'first:second'); print(env.run('{name}', []).stdout)"))
            .run()
    };
    run("tool").prints("ran\n\n");
    run("locked").fails(1, "cannot run `locked`: Permission denied");
    run("sh").fails(1, "cannot run `sh`: No such file");
    for name in ["text", "second/text"] {
        run(name).fails(1, "Exec format error");
    }
    assert!(!folder.path("by-a-shell").exists());
}

fn a_child_cleans_up_on_a_signal() {
    for signal in [libc::SIGTERM, libc::SIGINT] {
        let script = "trap 'echo noise; echo child > cleaned; exit' TERM; mkdir ready; sleep 1000";
        let folder = Folder::new().with("child.sh", script);
        let code = "try { env.run('sh', ['child.sh']) } cleanup { print(new FileBox('cleaned').readLine()) }";
        let running = crate::signals::start(&folder, folder.nyash().code(code));
        running.signal(signal);
        let ended = running.wait();
        assert_eq!((ended.status, &*ended.stdout), (-signal, "child\n"));
    }
}

fn ctrl_c_for_the_whole_group_is_not_repeated() {
    let script = "trap 'echo child > cleaned; exit' INT; mkdir ready; while :; do sleep 0.05; done";
    let folder = Folder::new().with("child.sh", script);
    let nyash = folder.nyash().code("env.run('sh', ['child.sh']); PathBox.makeDir('went-on')");
    let running = crate::signals::start(&folder, nyash.with(|command| command.process_group(0)));
    // SAFETY: the command leads this group, and has not been waited for.
    assert_eq!(unsafe { libc::killpg(running.child.id() as i32, libc::SIGINT) }, 0);
    assert_eq!(running.wait().status, -libc::SIGINT);
    assert!(folder.read("cleaned") == "child\n" && !folder.path("went-on").exists());
}

fn no_descendant_outlives_a_limit() {
    for script in [
        "(sleep 1000; true); true",
        "sleep 1000 &",
        "sleep 1000 >/dev/null 2>&1 & wait",
        "setsid sleep 1000 & wait",
        "trap '' TERM; while :; do sleep 1000 & sleep 0.01; done",
    ] {
        // Each of them inherits the lock, which is free once the last has ended.
        let folder = Folder::new().with("child.sh", format!("exec 9>lock; flock 9; {script}"));
        let nyash = folder.nyash().args(["--timeout", "1"]).code("env.run('sh', ['child.sh'])");
        nyash.run().fails(1, "time limit");
        assert!(File::create(folder.path("lock")).unwrap().try_lock().is_ok(), "{script}");
    }
}

fn a_child_can_use_the_terminal() {
    let folder = Folder::new();
    let mut terminal = Terminal::start(folder.nyash().env("HOME", folder.path("")).env("NO_COLOR", "1"));
    terminal.submit("env.run('sh', ['-c', 'echo word: > /dev/tty; head -n 1 /dev/tty']).stdout");
    terminal.until("word:\r\n");
    terminal.press("secret\r");
    assert_eq!(terminal.answer(), "secret\n\"secret\\n\"\n");
}
