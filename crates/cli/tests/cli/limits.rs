//! `--timeout`, `--max-memory` and `--sandbox`. The `nyash` crate tests the limits themselves on more programs.

use std::fs::File;
use std::process::Stdio;

use libtest_mimic::Trial;

use crate::engines::Engine;
use crate::process::{Folder, Nyash};

pub fn trials() -> Vec<Trial> {
    let trials = crate::on_each_engine![
        the_time_limit_ends_any_program,
        the_time_limit_ends_a_wait_for_a_stream,
        the_memory_limit_holds_for_the_process,
        the_memory_limit_holds_for_a_line_without_end,
        the_sandbox_hides_the_environment_and_other_folders,
    ];
    trials.chain(crate::once![collections_lose_no_room_below_the_limit]).collect()
}

fn the_time_limit_ends_any_program(engine: Engine) {
    for endless in [
        "loop { }",
        "function f() { try { f() } catch { f() } } f()",
        "box Slow { fini() { loop { } } } new Slow()",
        "TimeBox.sleep(100000000)",
    ] {
        let code = format!("print('kept'); local log = new FileBox('log'); log.write('kept'); {endless}");
        let folder = Folder::new();
        let ended = folder.on(engine).args(["--timeout", "0.4"]).code(&code).run();
        ended.fails(1, "time limit");
        assert_eq!((&*ended.stdout, &*folder.read("log")), ("kept\n", "kept"), "{endless}");
    }
    Folder::new().on(engine).args(["--timeout", "1e18"]).code("print(1)").run().prints("1\n");
}

fn the_time_limit_ends_a_wait_for_a_stream(engine: Engine) {
    let folder = Folder::new();
    for code in [
        "ConsoleBox.readLine()",
        "try { new FileBox('/dev/stdin').read() } catch { env.console.warn('caught') }",
        "loop { print('unread' * 1000) }",
    ] {
        let nyash = folder.on(engine).args(["--timeout", "0.1"]).code(code);
        let mut running = nyash.with(|command| command.stdin(Stdio::piped()).stdout(Stdio::piped())).spawn();
        let _open = (running.child.stdin.take(), running.child.stdout.take());
        let ended = running.wait();
        ended.fails(1, "time limit");
        assert!(!ended.stderr.starts_with("caught"), "{ended:?}");
    }
}

fn collections_lose_no_room_below_the_limit() {
    let code = "box Node { a, b, c, d, e, f }
        function cycles(count) { for i in 0..count { local ring = [i]; ring.push(ring) } }
        local nodes = new ArrayBox(300000, null).map(fn(none) { new Node() })
        cycles(300000)
        for i in 0..300000 { if (i / 8) % 5 < 2 { nodes[i] = null } }
        cycles(50000)
        for i in 0..300000 { nodes[i] = nodes[i] ?? new Node() }
        env.gc.collect()
        local bytes = new BufferBox(8000000)
        cycles(10)
        print('done')";
    Folder::new().nyash().args(["--max-memory", "48M"]).code(code).run().prints("done\n");
}

fn the_memory_limit_holds_for_the_process(engine: Engine) {
    for growing in [
        "local a = []; loop { a.push(a.length()) }",
        "local m = {}; loop { m.set(m.size(), 0) }",
        "local s = ''; local piece = 'x' * 100; loop { s = s + piece }",
        "box Node { birth(next) { me.next = next } } local list = null; loop { list = new Node(list) }",
        "box Deep { toString() { return ['x' * 10000000, new Deep()].toString() } } print(new Deep())",
        "print((1.toChar() * 40000000).inspect())",
    ] {
        runs_out_of_memory(Folder::new().on(engine).args(["--max-memory", "64M"]).code(growing), growing);
    }
}

fn the_memory_limit_holds_for_a_line_without_end(engine: Engine) {
    let folder = Folder::new();
    File::create(folder.path("zeros")).unwrap().set_len(1 << 30).unwrap();
    for code in ["loop { try { ConsoleBox.readLine() } catch { } }", "new FileBox('zeros').readLine()"] {
        let nyash = folder.on(engine).args(["--max-memory", "64M"]).code(code);
        runs_out_of_memory(
            nyash.with(|command| command.stdin(File::open(folder.path("zeros")).unwrap())),
            code,
        );
    }
    File::create(folder.path("zeros")).unwrap().set_len(60_000_000).unwrap();
    let code = "local both = [new FileBox('zeros').read(), new FileBox('zeros').read()]";
    runs_out_of_memory(folder.on(engine).args(["--max-memory", "64M"]).code(code), code);
    let nyash = folder.on(engine).args(["--max-memory", "4M"]).stdin("x".repeat(2_000_000));
    nyash.code("print(ConsoleBox.readLine().length())").run().prints("2000000\n");
}

/// The command has been given `--max-memory 64M`.
fn runs_out_of_memory(nyash: Nyash, code: &str) {
    const LIMIT_KB: i64 = 64 << 10;
    let running = nyash.spawn();
    let peak_kb = running.peak_memory_kb();
    running.wait().fails(1, "memory limit");
    assert!(peak_kb < 2 * LIMIT_KB, "{code} took {peak_kb} KB");
}

fn the_sandbox_hides_the_environment_and_other_folders(engine: Engine) {
    let folder = Folder::new()
        .with("secret.nyash", "function secret() { return 1 }")
        .with("app/near.nyash", "function near() { return 2 }")
        .with("app/inside.nyash", "using './near.nyash'\nprint(near())")
        .with("app/outside.nyash", "using '../secret.nyash'\nprint(secret())")
        .with("app/linked.nyash", "using './link.nyash'\nprint(secret())");
    std::os::unix::fs::symlink(folder.path("secret.nyash"), folder.path("app/link.nyash")).unwrap();
    let sandboxed = || folder.on(engine).args(["--sandbox"]);
    sandboxed().args(["app/inside.nyash"]).run().prints("2\n");
    for file in ["app/outside.nyash", "app/linked.nyash"] {
        folder.on(engine).args([file]).run().prints("1\n");
        sandboxed().args([file]).run().fails(1, "sandbox");
    }
    let ended = sandboxed().env("TOKEN", "hunter2").code("print(env.get('TOKEN'))").run();
    assert!(!ended.stdout.contains("hunter2") && !ended.stderr.contains("hunter2"), "{ended:?}");
}
