//! A later run of a large program leaves out what is unused, and nothing but its speed shows that.

use std::fs;
use std::path::PathBuf;

use libtest_mimic::Trial;

use crate::process::{Ended, Folder};

pub fn trials() -> Vec<Trial> {
    crate::once![
        a_later_run_reports_an_error_as_the_first_did,
        any_change_has_the_whole_program_checked_again,
        a_damaged_note_counts_as_none,
        a_cache_that_cannot_be_written_is_done_without,
        a_small_program_leaves_no_note,
    ]
    .into()
}

/// More than enough to make a program large.
fn spare_functions() -> String {
    (0..5000).map(|n| format!("function spare{n}(x) {{\n    return x + {n}\n}}\n")).collect()
}

fn run(folder: &Folder) -> Ended {
    folder.nyash().args(["main.nyash"]).env("XDG_CACHE_HOME", folder.path("cache")).run()
}

fn note(folder: &Folder) -> PathBuf {
    fs::read_dir(folder.path("cache/nyash/unused")).unwrap().next().unwrap().unwrap().path()
}

fn with_library(main: &str) -> Folder {
    let main = format!("using './lib.nyash' as Lib\n{main}");
    Folder::new().with("main.nyash", main).with("lib.nyash", spare_functions())
}

fn a_later_run_reports_an_error_as_the_first_did() {
    let spare = spare_functions().replace('\n', "\r\n");
    let main = format!("\u{FEFF}{spare}function total(x) {{\n}}\nprint(spare7(1))\nprint('é' + totl(1))\n");
    let folder = Folder::new().with("main.nyash", main);
    let first = run(&folder);
    assert!(first.stderr.contains("main.nyash:15004:13") && first.stderr.contains("did you mean `total`"));
    let written = fs::metadata(note(&folder)).unwrap().modified().unwrap();
    let later = run(&folder);
    assert_eq!((&*later.stdout, later.stderr), ("8\n", first.stderr));
    assert_eq!(fs::metadata(note(&folder)).unwrap().modified().unwrap(), written, "the note did not hold");
}

fn any_change_has_the_whole_program_checked_again() {
    let folder = with_library("print(Lib.spare1(1))");
    (0..2).for_each(|_| run(&folder).prints("2\n"));
    let folder = folder.with("main.nyash", "using './lib.nyash' as Lib\nprint(Lib.spare2(1))");
    (0..2).for_each(|_| run(&folder).prints("3\n"));
    let folder = folder.with("lib.nyash", spare_functions().replace("x + 4000", "y + 4000"));
    for _ in 0..2 {
        let ended = run(&folder);
        assert!(ended.stdout.is_empty() && ended.stderr.contains("`y` is not declared"), "{}", ended.stderr);
    }
}

fn a_damaged_note_counts_as_none() {
    let folder = with_library("print(Lib.spare0(1) + Lib.spare4999(1))");
    run(&folder).prints("5001\n");
    let good = fs::read_to_string(note(&folder)).unwrap();
    assert!(good.contains(r#""start":40,"#), "{good}");
    let moved = |start| good.replace(r#""start":40,"#, &format!(r#""start":{start},"#));
    for bad in [moved(0), moved(7), moved(99_999_999), good[..good.len() / 2].to_owned(), "[[],0]".into()] {
        fs::write(note(&folder), bad).unwrap();
        run(&folder).prints("5001\n");
        assert_eq!(fs::read_to_string(note(&folder)).unwrap(), good);
    }
}

fn a_cache_that_cannot_be_written_is_done_without() {
    run(&with_library("print(Lib.spare1(1))").with("cache", "")).prints("2\n");
}

fn a_small_program_leaves_no_note() {
    let folder = Folder::new().with("main.nyash", "function spare() {\n}\nprint(1)");
    run(&folder).prints("1\n");
    assert!(!folder.path("cache").exists());
}
