//! `nyash test`

use std::os::unix::fs::symlink;

use libtest_mimic::Trial;

use crate::engines::Engine;
use crate::process::{Ended, Folder};

pub fn trials() -> Vec<Trial> {
    let once = crate::once![
        finding_no_test_is_a_failure,
        a_file_that_does_not_compile_fails_alone,
        a_signal_shows_the_output_and_stops,
        links_are_followed,
        what_does_not_run_is_named,
    ];
    let each = crate::on_each_engine![
        each_test_has_a_fresh_session_and_passes_quietly,
        a_failure_shows_its_output_and_both_values,
        every_way_to_fail_fails_only_that_test,
    ];
    once.into_iter().chain(each).collect()
}

pub fn run_tests(engine: Engine, source: &str, flags: &[&str]) -> Ended {
    let folder = Folder::new().with("a_test.nyash", source);
    folder.nyash().args(["test"]).args(engine.flags()).args(flags).run()
}

fn each_test_has_a_fresh_session_and_passes_quietly(engine: Engine) {
    let source = "
        global count = 0
        count += 10
        function helper() { count += 1; print('hidden'); env.console.error('hidden'); return count }
        function test_second() { assert(helper() == 11); env.set('SEEN_BY_TEST', '1') }
        function test_first() { assert(helper() == 11); assert(env.get('SEEN_BY_TEST') == null) }";
    run_tests(engine, source, &[])
        .prints("a_test.nyash\n  test_second ... ok\n  test_first ... ok\n\n2 passed, 0 failed\n");
    run_tests(engine, source, &["--filter", "first"])
        .prints("a_test.nyash\n  test_first ... ok\n\n1 passed, 0 failed, 1 filtered out\n");
}

fn a_failure_shows_its_output_and_both_values(engine: Engine) {
    let source =
        "function test_sum() {\n  print('out'); env.console.error('err')\n  assert([1 + 1] == 'two')\n}";
    let ended = run_tests(engine, source, &[]);
    let start = "a_test.nyash\n  test_sum ... FAILED\n    out\n    err\n\n    error: AssertionError: assertion failed: [2] == \"two\"\n";
    assert!(ended.status == 1 && ended.stdout.starts_with(start), "{ended:#?}");
    assert!(
        ended
            .stdout
            .ends_with("at test_sum (a_test.nyash:3:3)\n\n\n0 passed, 1 failed\n  a_test.nyash: test_sum\n"),
        "{ended:#?}"
    );
}

fn every_way_to_fail_fails_only_that_test(engine: Engine) {
    let boxes = "global kept\nbox Bad { fini() { throw 'from fini' } }\nbox Quitter { fini() { exit(7) } }\nbox Slow { fini() { loop { } } }";
    for (test, message) in [
        ("() { throw 'plain' }", "plain"),
        ("() { exit(0) }", "exit(0)"),
        ("() { return 1 == 2 }", "returned false"),
        ("() { assert(false); yield 1 }", "a test cannot `yield`"),
        ("() { ResultBox.err('lost')? }", "lost"),
        ("(x) { }", "ArgumentError"),
        ("() { new Bad() }", "from fini"),
        ("() { kept = new Bad() }", "from fini"),
        ("() { new Quitter() }", "exit(7)"),
        ("() { kept = new Quitter() }", "exit(7)"),
        ("() { kept = new Slow() }", "time limit"),
        ("() { local all = []; loop { all.push('x' * 999 + all.length()) } }", "memory limit"),
        ("() { for i in 0..3000 { print('x' * 999) }; throw 1 }", "earlier bytes are not shown"),
    ] {
        let source = format!("{boxes}\nfunction test_a{test}\nfunction test_b() {{ }}");
        let limit = if message == "time limit" { "--timeout=1" } else { "--max-memory=8M" };
        let ended = run_tests(engine, &source, &[limit]);
        let is_reported =
            [message, "test_b ... ok", "1 passed, 1 failed"].iter().all(|part| ended.stdout.contains(part));
        assert!(ended.status == 1 && is_reported, "{test}: {:.2000}", ended.stdout);
    }
}

fn finding_no_test_is_a_failure() {
    let folder = Folder::new()
        .with("other.nyash", "function test_a() { }")
        .with("empty_test.nyash", "using other\nfunction check_a() { }");
    folder.nyash().args(["test"]).run().fails(1, "found no test;");
    folder.nyash().args(["test", "other.nyash", "--filter", "b"]).run().fails(1, "no test with `b`");
    folder.nyash().args(["test", "absent"]).run().fails(1, "cannot read absent");
    assert_eq!(folder.nyash().args(["test", "other.nyash"]).run().status, 0);
}

fn a_file_that_does_not_compile_fails_alone() {
    let folder = Folder::new()
        .with("a_test.nyash", "function test_a( {")
        .with("sub/b_test.nyash", "function test_b() { }");
    let ended = folder.nyash().args(["test", "--filter", "_b"]).run();
    assert!(ended.status == 1 && ended.stdout.contains("a_test.nyash:1:"), "{ended:#?}");
    assert!(ended.stdout.ends_with("test_b ... ok\n\n1 passed, 1 failed\n  a_test.nyash\n"), "{ended:#?}");
}

fn links_are_followed() {
    let test = "function test_it() { }";
    let folder = Folder::new()
        .with("a_test.nyash", test)
        .with("more/b_test.nyash", test)
        .with("app/c_test.nyash", test);
    for (target, link) in
        [("../a_test.nyash", "a_test.nyash"), ("../more", "more"), (".", "again"), ("absent", "notes")]
    {
        symlink(target, folder.path("app").join(link)).unwrap();
    }
    let run = || folder.nyash().args(["test", "app"]).run();
    assert!(run().stdout.ends_with("\n3 passed, 0 failed\n"), "{:#?}", run());
    assert!(folder.nyash().args(["check", "app"]).run().stderr.contains("Checked 3 files"));
    symlink("absent", folder.path("app/d_test.nyash")).unwrap();
    run().fails(1, "cannot read app/d_test.nyash");
}

fn what_does_not_run_is_named() {
    let test = "function test_it() { }";
    let folder = Folder::new()
        .with(
            "a_test.nyash",
            format!("using helper\n{test}\nfunction test_it(x) {{ }}\nbox Suite {{ test_inner() {{ }} }}"),
        )
        .with("helper.nyash", "function test_imported() { }")
        .with("test_money.nyash", "function test_misnamed() { }\nfunction other() { return 'test_' }")
        .with("src/target/b_test.nyash", test)
        .with("node_modules/index.js", "");
    folder.nyash().args(["test"]).run().prints(
        "a_test.nyash\n  test_it ... ok\n\n1 passed, 0 failed, 5 skipped
  skipped a_test.nyash: Suite.test_inner (not a top-level function)
  skipped a_test.nyash: test_it/1 (it has parameters)
  skipped helper.nyash: test_imported (not in a test file)
  skipped src/target (not searched; name it to run its tests)
  skipped test_money.nyash: test_misnamed (not in a test file)\n",
    );
    for (source, message) in [
        ("assert(false)", "b_test.nyash: it has no function `test_*`"),
        ("function test_b() { }\nResultBox.err('no fixture')?", "the program returned an error: no fixture"),
    ] {
        let folder = Folder::new().with("a_test.nyash", test).with("b_test.nyash", source);
        let ended = folder.nyash().args(["test"]).run();
        assert!(ended.status == 1 && ended.stdout.contains(message), "{ended:#?}");
    }
}

fn a_signal_shows_the_output_and_stops() {
    let source = "function test_a() { fini { print('so far') } PathBox.makeDir('started'); loop { } }\nfunction test_b() { }";
    let folder = Folder::new().with("a_test.nyash", source);
    let mut running = folder.nyash().args(["test"]).spawn();
    running.wait_for(&folder.path("started"));
    running.signal(libc::SIGTERM);
    let ended = running.wait();
    assert!(ended.stdout.contains("so far") && !ended.stdout.contains("test_b"), "{ended:#?}");
    assert_eq!(ended.status, -libc::SIGTERM);
}
