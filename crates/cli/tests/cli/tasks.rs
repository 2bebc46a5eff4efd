//! Tasks with what only the command has: stdin, signals, limits, the test runner, the prompt and the tools.

use std::io::Write;

use libc::SIGTERM;
use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::check::of_source;
use crate::editor::Editor;
use crate::engines::Engine;
use crate::process::Folder;
use crate::prompt::{CTRL_C, CTRL_D, converse, converse_on, repl};
use crate::signals::start;
use crate::terminal::Terminal;
use crate::test_runner::run_tests;

pub fn trials() -> Vec<Trial> {
    let once = crate::once![
        a_signal_ends_each_kind_of_wait,
        a_cancelled_read_loses_no_part_of_a_line,
        the_checker_passes_correct_programs,
        the_checker_finds_mistakes_in_tasks,
        the_server_knows_tasks,
    ];
    let each = crate::on_each_engine![
        a_wait_for_stdin_lets_others_run,
        a_signal_cancels_the_latest_first,
        the_time_limit_covers_all_tasks,
        the_memory_limit_covers_all_tasks,
        a_test_waits_for_its_tasks,
        a_task_can_fail_its_test,
        an_entry_waits_for_its_tasks,
        a_limit_ends_the_tasks_of_an_entry,
        ctrl_c_cancels_the_tasks_of_an_entry,
    ];
    once.into_iter().chain(each).collect()
}

/// Gives a program its input once it has made `ready`, and expects that output.
#[track_caller]
fn feed(engine: Engine, code: &str, input: &str, output: &str) {
    let folder = Folder::new();
    let mut running = start(&folder, folder.checking_leaks_on(engine).code(code));
    running.child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    running.wait().prints(output);
}

fn a_wait_for_stdin_lets_others_run(engine: Engine) {
    for (read, value) in [
        ("readLine()", "one"),
        ("lines().toArray()", "[one, two]"),
        ("readAll().lines()", "[one, two]"),
        ("readBytes().length()", "8"),
    ] {
        let code = format!(
            "nowait other = {{ TimeBox.sleep(0); print('other'); PathBox.makeDir('ready') }}; print(ConsoleBox.{read})"
        );
        feed(engine, &code, "one\ntwo\n", &format!("other\n{value}\n"));
    }
}

fn a_cancelled_read_loses_no_part_of_a_line() {
    for (read, value) in [("readLine()", "one two"), ("readAll()", "one two\n")] {
        let code = format!(
            "nowait first = ConsoleBox.readLine()
            PathBox.makeDir('ready')
            while !PathBox.exists('sent') {{ TimeBox.sleep(1) }}
            try {{ first.timeout(30) }} catch (TimeoutError e) {{ PathBox.makeDir('cancelled') }}
            print(ConsoleBox.{read})"
        );
        let folder = Folder::new();
        let mut running = start(&folder, folder.nyash().code(&code));
        let mut input = running.child.stdin.take().unwrap();
        input.write_all(b"one ").unwrap();
        std::fs::write(folder.path("sent"), "").unwrap();
        running.wait_for(&folder.path("cancelled"));
        input.write_all(b"two\n").unwrap();
        drop(input);
        running.wait().prints(&format!("{value}\n"));
    }
}

fn a_signal_cancels_the_latest_first(engine: Engine) {
    for last in ["TimeBox.sleep(1000000)", "", "nowait busy = { TimeBox.sleep(0); loop { } }"] {
        let code = format!(
            "nowait a = try {{ new ChannelBox().receive() }} cleanup {{ print('a') }}
            nowait b = try {{ await a }} cleanup {{ print('b') }}
            nowait c = try {{ TimeBox.sleep(1000000) }} catch {{ print('caught') }} cleanup {{ print('c') }}
            PathBox.makeDir('ready')
            {last}"
        );
        let folder = Folder::new();
        let running = start(&folder, folder.on(engine).code(&code));
        running.signal(SIGTERM);
        let ended = running.wait();
        assert_eq!((ended.status, &*ended.stdout, &*ended.stderr), (-SIGTERM, "c\nb\na\n", ""), "{last}");
    }
}

/// The task that notices the signal leaves first, so the order is open.
fn a_signal_ends_each_kind_of_wait() {
    let code = "local child = env.spawn('cat', [])
        for wait in [fn() { ConsoleBox.readLine() }, fn() { env.run('sleep', ['1000']) }, fn() { child.readLine() }] {
            nowait f = try { wait() } cleanup { print('left') }
        }
        PathBox.makeDir('ready')";
    let folder = Folder::new();
    let mut running = start(&folder, folder.nyash().code(code));
    let _open = running.child.stdin.take();
    running.signal(SIGTERM);
    let ended = running.wait();
    assert_eq!((ended.status, &*ended.stdout, &*ended.stderr), (-SIGTERM, "left\nleft\nleft\n", ""));
}

fn the_time_limit_covers_all_tasks(engine: Engine) {
    for endless in [
        "nowait f = { TimeBox.sleep(0); loop { } }",
        "nowait f = { loop { TimeBox.sleep(0) } }",
        "nowait f = env.run('sleep', ['1000'])",
        "function again() { nowait f = { TimeBox.sleep(0); again() } } again()",
        "nowait f = try { TimeBox.sleep(1000000) } cleanup { TimeBox.sleep(1000000) }; f.cancel()",
    ] {
        let code =
            format!("nowait idle = try {{ TimeBox.sleep(1000000) }} cleanup {{ print('ran') }}; {endless}");
        let ended = Folder::new().on(engine).args(["--timeout", "0.4"]).code(&code).run();
        ended.fails(1, "time limit");
        assert_eq!(ended.stdout, "", "{endless}");
    }
}

fn the_memory_limit_covers_all_tasks(engine: Engine) {
    for growing in [
        "loop { nowait f = TimeBox.sleep(1000000) }",
        "function deep(n) { if n == 0 { TimeBox.sleep(1000000) } else { deep(n - 1) }; print(n) } loop { nowait f = deep(500) }",
        "loop { nowait f = { local text = 'x' * 100000; TimeBox.sleep(1000000); text } }",
        "local channel = new ChannelBox(1000000000); loop { channel.send(1) }",
        "for i in 0..8 { nowait f = env.run('sh', ['-c', 'head -c 5000000 /dev/zero; exec sleep 1000']) }",
    ] {
        Folder::new().on(engine).args(["--max-memory", "16M"]).code(growing).run().fails(1, "memory limit");
    }
}

fn a_test_waits_for_its_tasks(engine: Engine) {
    let source = "
        global done = false
        box Witness { fini() { assert(done) } }
        global witness = new Witness()
        function test_later() { nowait f = { TimeBox.sleep(1); done = true } }";
    run_tests(engine, source, &[]).prints("a_test.nyash\n  test_later ... ok\n\n1 passed, 0 failed\n");
}

fn a_task_can_fail_its_test(engine: Engine) {
    for (body, message) in [
        ("nowait f = { TimeBox.sleep(0); assert(1 == 2) }", "1 == 2"),
        ("nowait f = { TimeBox.sleep(0); exit(3) }", "exit(3)"),
        ("nowait f = new ChannelBox().receive()", "DeadlockError"),
        ("new ChannelBox().receive()", "DeadlockError"),
        (
            "nowait f = try { TimeBox.sleep(1000000) } cleanup { print('can' + 'celled') }; throw 1",
            "cancelled",
        ),
        ("nowait f = TimeBox.sleep(1000000)", "time limit"),
    ] {
        let source = format!("function test_a() {{ {body} }}\nfunction test_b() {{ }}");
        let ended = run_tests(engine, &source, if message == "time limit" { &["--timeout=1"] } else { &[] });
        let is_reported =
            [message, "test_b ... ok", "1 passed, 1 failed"].iter().all(|part| ended.stdout.contains(part));
        assert!(ended.status == 1 && is_reported, "{body}: {ended:#?}");
    }
}

fn an_entry_waits_for_its_tasks(engine: Engine) {
    converse_on(
        engine,
        "local log = [], channel = new ChannelBox()
        nowait f = { TimeBox.sleep(1); log.push(1); 7 }
        [log, f.isReady(), await f] // [[1], true, 7]
        { nowait g = { TimeBox.sleep(0); log.push(2) }; log } // [1, 2]
        { nowait g = try { TimeBox.sleep(1000000) } cleanup { print('left') }; throw 'up' } // left // !up
        nowait stuck = channel.receive() // !DeadlockError
        await stuck // !CancelledError
        channel.send(3); channel.receive() // 3",
    );
}

fn a_limit_ends_the_tasks_of_an_entry(engine: Engine) {
    let folder = Folder::new();
    let limited = |flag| repl(&folder).args(engine.flags()).args([flag]);
    let after = "await FutureBox.start(fn() { TimeBox.sleep(0); 1 }) // 1";
    converse(limited("--timeout=1"), &format!("nowait f = TimeBox.sleep(1000000) // !time limit\n{after}"));
    let growing = "loop { nowait f = TimeBox.sleep(1000000) } // !memory limit";
    converse(limited("--max-memory=8M"), &format!("{growing}\n{after}"));
}

fn ctrl_c_cancels_the_tasks_of_an_entry(engine: Engine) {
    let folder = Folder::new();
    let mut terminal = Terminal::start(repl(&folder).args(engine.flags()));
    terminal.ask("local left = 0");
    for (count, endless) in (1..).zip(["TimeBox.sleep(1000000)", "loop { }", "loop { TimeBox.sleep(0) }"]) {
        terminal.submit(&format!(
            "nowait f = try {{ TimeBox.sleep(0); print('running'); {endless} }} cleanup {{ TimeBox.sleep(1); left += 1 }}"
        ));
        terminal.until("running\r\n");
        terminal.press(CTRL_C);
        assert!(terminal.answer().contains("Interrupted"), "{endless}");
        assert_eq!(terminal.ask("[left, f.isReady()]"), format!("[{count}, true]\n"));
    }
    terminal.press(CTRL_D);
    assert_eq!(terminal.status(), 0);
}

fn the_checker_passes_correct_programs() {
    for source in [
        "local found = null\nnowait f = { TimeBox.sleep(0); found = [1] }\nawait f\nprint(found.length())",
        "local n = 1\nnowait f = { TimeBox.sleep(0); n.length() }\nn = 'ab'\nprint(await f)",
        "local done = false\nnowait f = { TimeBox.sleep(0); done = true }\nwhile !done { TimeBox.sleep(0) }",
        "local c = new ChannelBox()\nnowait f = { c.send('a'); c.close() }\nfor s in c { print(s.length()) }",
        "local g = new TaskGroupBox()\ng.spawn(fn() { 'a' })\nprint(g.joinAll()[0].length())",
        "nowait f = { throw 1 }\ntry { await f } catch (CancelledError e) { } catch (DeadlockError e) { } catch { }",
        "function f() { nowait t = { TimeBox.sleep(0); 1 }; return t }\nf()\nFutureBox.start(f)",
    ] {
        Folder::new().with("a.nyash", source).nyash().args(["a.nyash"]).run().fails(0, "");
        assert_eq!(of_source(source), [""; 0], "{source}");
    }
}

fn the_checker_finds_mistakes_in_tasks() {
    for (source, message) in [
        ("function f() { nowait t = { return 1 } }", "`nowait`"),
        ("nowait t = 'a'.lenght()\nprint(await t)", "no method `lenght` on StringBox"),
        ("nowait t = 'a'\nprint((await t).lenght())", "no method `lenght` on StringBox"),
        ("nowait t = 1\nt.cancle()", "no method `cancle` on FutureBox"),
        (
            "local c = new ChannelBox()\nc.send(1)\nfor n in c { n.length() }",
            "no method `length` on IntegerBox",
        ),
        ("nowait t = { local unused = 1 }\nawait t", "`unused`"),
    ] {
        let found = of_source(source);
        assert!(found.len() == 1 && found[0].contains(message), "{source}: {found:?}");
    }
}

fn the_server_knows_tasks() {
    let mut editor = Editor::on("");
    let source = "local word = 'a', channel = new ChannelBox()
nowait task = { local size = word.length(); channel.send(size); size }
local answer = await task
task.cancel()
print(answer)";
    assert_eq!(editor.set("a.nyash", source), [Value::Null; 0]);
    for (around, wanted) in [
        ("nowait $task", "FutureBox"),
        ("= $word.", "local word: StringBox"),
        ("local $size", "local size: IntegerBox"),
        ("local $answer", "local answer: IntegerBox"),
        ("channel.$send", "waits while it is full"),
        ("task.$cancel", "CancelledError"),
    ] {
        let hover = editor.ask("hover", "a.nyash", around, json!({})).unwrap().to_string();
        assert!(hover.contains(wanted), "{around}: {hover}");
    }
}
