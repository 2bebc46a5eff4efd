//! Writes to a file are held back. However a run ends they reach the file, and a failure is never silent.

use std::time::Duration;

use libc::{RLIMIT_FSIZE, SIGINT, SIGTERM};
use libtest_mimic::Trial;

use crate::engines::Engine;
use crate::process::Folder;
use crate::signals::start;

const WRITE: &str = "local file = new FileBox('out'); file.write('kept');";
/// Under [`SIZE_LIMIT`], this write is held back, and fails when it is sent.
const OVERFILL: &str = "local file = new FileBox('out'); file.write('x' * 5000);";
const SIZE_LIMIT: u64 = 4096;
const LOSS: &str = "IOError: cannot write `out`: File too large";

pub fn trials() -> Vec<Trial> {
    let once = crate::once![
        a_second_signal_loses_no_write,
        a_loop_that_never_polls_loses_no_write,
        appending_is_not_held_back
    ];
    let each = crate::on_each_engine![
        every_end_of_a_run_writes_the_file,
        a_loss_is_reported_at_every_end,
        a_loss_stops_the_call_that_finds_it_and_is_raised_by_the_file,
    ];
    once.into_iter().chain(each).collect()
}

/// The options of a run, and code that ends it.
const ENDS: [(&[&str], &str); 6] = [
    (&[], ""),
    (&[], "exit(0)"),
    (&[], "throw 'up'"),
    (&[], "local cycle = [file]; cycle.push(cycle)"),
    (&["--timeout", "1"], "loop { }"),
    (&["--max-memory", "16M"], "local all = []; loop { all.push([1]) }"),
];

fn every_end_of_a_run_writes_the_file(engine: Engine) {
    for (options, end) in ENDS {
        let folder = Folder::new();
        folder.on(engine).args(options).code(&format!("{WRITE} {end}")).run();
        assert_eq!(folder.read("out"), "kept", "{end}");
    }
}

fn a_loss_is_reported_at_every_end(engine: Engine) {
    for (options, end) in ENDS {
        let folder = Folder::new();
        let nyash = folder.on(engine).args(options).limited(RLIMIT_FSIZE, SIZE_LIMIT);
        let ended = nyash.code(&format!("{OVERFILL} {end}")).run();
        assert!(ended.status == 1 && ended.stderr.contains(LOSS), "{end}: {ended:?}");
    }
}

fn a_loss_stops_the_call_that_finds_it_and_is_raised_by_the_file(engine: Engine) {
    let folder = Folder::new().with("good", "whole");
    let code = format!(
        "{OVERFILL}
        try {{ PathBox.rename('out', 'good') }} catch (e) {{ print(e) }}
        try {{ file.close() }} catch (e) {{ print(e) }}"
    );
    let nyash = folder.on(engine).limited(RLIMIT_FSIZE, SIZE_LIMIT).code(&code);
    nyash.run().prints(&format!("{LOSS} (os error 27)\n").repeat(2));
    assert_eq!(folder.read("good"), "whole");
}

fn appending_is_not_held_back() {
    let folder = Folder::new();
    let code = "local log = new FileBox(); log.open('out', 'a')
        try { log.write('x' * 5000) } catch (IOError e) { print('at once') }";
    folder.nyash().limited(RLIMIT_FSIZE, SIZE_LIMIT).code(code).run().prints("at once\n");
}

fn a_second_signal_loses_no_write() {
    let folder = Folder::new();
    let code = format!("try {{ PathBox.makeDir('ready'); loop {{ }} }} cleanup {{ {WRITE} loop {{ }} }}");
    let mut running = start(&folder, folder.nyash().code(&code));
    running.signal(SIGTERM);
    running.wait_for(&folder.path("out"));
    // Long enough for the write, and for the next signal not to be taken for an echo.
    std::thread::sleep(Duration::from_millis(500));
    running.signal(SIGINT);
    assert_eq!(running.wait().status, -SIGTERM);
    assert_eq!(folder.read("out"), "kept");
}

fn a_loop_that_never_polls_loses_no_write() {
    let folder = Folder::new();
    let code =
        format!("PathBox.makeDir('ready'); {WRITE} local n = 0; loop n >= 0 {{ n = (n + 1) % 1000003 }}");
    let mut running = start(&folder, folder.nyash().code(&code));
    running.wait_for(&folder.path("out"));
    // Most likely, the loop is compiled by then. The result is the same if it is not.
    std::thread::sleep(Duration::from_millis(300));
    running.signal(SIGTERM);
    assert_eq!(running.wait().status, -SIGTERM);
    assert_eq!(folder.read("out"), "kept");
}
