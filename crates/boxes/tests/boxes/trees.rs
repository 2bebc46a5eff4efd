//! Whole trees and children: with names that are not text, at the host's limits, and the guard of `removeAll`.

#![cfg(unix)]

#[path = "../../src/path/entry.rs"]
mod entry;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nyash_boxes::new_map;
use nyash_kernel::{Halt, Limits, Outcome, Value};
use tempfile::TempDir;

use crate::support::{Library, StillHost, integer};

const LIMIT: usize = 256 << 10;

/// Calls a method of PathBox with paths in the folder.
fn call(l: &Library, method: &str, folder: &TempDir, names: &[&str]) -> Outcome {
    let paths = names.iter().map(|name| l.string(folder.path().join(name).to_str().unwrap()));
    l.call_extern(&format!("PathBox.{method}"), &Vec::from_iter(paths))
}

fn walk_to_the_end(l: &Library, folder: &TempDir, name: &str) -> Outcome {
    let stream = call(l, "walk", folder, &[name])?;
    while l.sequence_length(&stream)? > 0 {}
    Ok(stream)
}

fn spawn(l: &Library, script: &str) -> Value {
    let args = l.array(["-c", script].map(|arg| l.string(arg)));
    l.call_extern("env.spawn", &[l.string("/bin/sh"), args]).unwrap()
}

fn names_in(folder: &Path) -> Vec<String> {
    let names = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().display().to_string());
    Vec::from_iter(names.collect::<std::collections::BTreeSet<_>>())
}

fn limited() -> Library {
    Library::with(StillHost::default(), Limits { max_memory: LIMIT, ..Limits::default() })
}

/// The guard is tested by itself, so that a fault in it can remove nothing.
#[test]
fn the_root_and_the_empty_path_name_no_entry() {
    for path in ["", "/", "//", "/.", "/./", "/..", ".", "./", "..", "a/..", "/a/../", "a/../."] {
        assert_eq!(entry::named_entry(path), None, "{path:?}");
    }
    for (path, entry) in [("a", "a"), ("/a//", "/a"), ("../a/.", "../a"), ("a/./", "a"), ("...", "...")] {
        assert_eq!(entry::named_entry(path).and_then(Path::to_str), Some(entry));
    }
}

#[test]
fn a_name_that_is_not_utf_8_can_be_copied_and_removed_but_not_listed() {
    let (l, folder) = (Library::new(), tempfile::tempdir().unwrap());
    let latin = OsStr::from_bytes(b"caf\xE9");
    fs::create_dir_all(folder.path().join("tree").join(latin)).unwrap();
    fs::write(folder.path().join("tree").join(latin).join(latin), "kept").unwrap();
    std::os::unix::fs::symlink(Path::new("tree").join(latin), folder.path().join("link")).unwrap();
    let attempts: [&dyn Fn() -> Outcome; _] = [
        &|| walk_to_the_end(&l, &folder, "tree"),
        &|| call(&l, "glob", &folder, &["tree/*"]),
        &|| call(&l, "readLink", &folder, &["link"]),
        &|| call(&l, "canonical", &folder, &["link"]),
    ];
    for attempt in attempts {
        let failure = l.failure(attempt());
        assert!(failure.starts_with("IOError") && failure.contains(r#"caf\xE9" is not UTF-8"#), "{failure}");
    }
    assert_eq!(l.show(&call(&l, "glob", &folder, &["**/*.txt"]).unwrap()), "[]");
    call(&l, "copy", &folder, &["tree", "twin"]).unwrap();
    call(&l, "removeAll", &folder, &["tree"]).unwrap();
    assert_eq!(fs::read(folder.path().join("twin").join(latin).join(latin)).unwrap(), b"kept");
    assert_eq!(names_in(folder.path()), ["link", "twin"]);
}

#[test]
fn a_pipe_is_not_copied_or_replaced() {
    let (l, folder) = (Library::new(), tempfile::tempdir().unwrap());
    fs::create_dir(folder.path().join("tree")).unwrap();
    fs::write(folder.path().join("tree/file"), "").unwrap();
    assert!(
        std::process::Command::new("mkfifo").arg(folder.path().join("tree/pipe")).status().unwrap().success()
    );
    assert!(l.failure(call(&l, "copy", &folder, &["tree", "twin"])).contains("it is a pipe"));
    assert!(l.failure(call(&l, "copy", &folder, &["tree/file", "tree/pipe"])).contains("another kind"));
    assert_eq!(names_in(folder.path()), ["tree"]);
}

#[test]
fn an_interrupt_ends_each_call_and_leaves_the_old_data_whole() {
    let attempts: [(&str, &[&str]); _] = [
        ("walk", &["tree"]),
        ("glob", &["**"]),
        ("copy", &["tree", "twin"]),
        ("copy", &["tree/file", "old"]),
        ("removeAll", &["tree"]),
        ("readText", &["old"]),
        ("writeText", &["old", "new"]),
    ];
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("tree")).unwrap();
    fs::write(folder.path().join("tree/file"), "new").unwrap();
    fs::write(folder.path().join("old"), "old").unwrap();
    for (method, names) in attempts {
        let l = Library::new();
        l.interrupter().interrupt(Halt::Timeout);
        assert_eq!(l.failure(call(&l, method, &folder, names)), Halt::Timeout.to_string(), "{method}");
        assert_eq!(names_in(folder.path()), ["old", "tree"], "{method}");
        assert_eq!(fs::read(folder.path().join("old")).unwrap(), b"old");
    }
}

#[test]
fn a_large_folder_or_file_ends_at_the_memory_limit() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("tree/wide")).unwrap();
    for number in 0..LIMIT / 200 {
        fs::write(folder.path().join(format!("tree/wide/{number:0200}")), "").unwrap();
    }
    fs::File::create(folder.path().join("large")).unwrap().set_len(LIMIT as u64 * 8).unwrap();
    let large = |l: &Library| l.make("FileBox", &[l.string(folder.path().join("large").to_str().unwrap())]);
    let attempts: [&dyn Fn(&Library) -> Outcome; _] = [
        &|l| walk_to_the_end(l, &folder, "tree"),
        &|l| call(l, "glob", &folder, &["**"]),
        &|l| call(l, "copy", &folder, &["tree", "twin"]),
        &|l| call(l, "readText", &folder, &["large"]),
        &|l| l.call_method(&large(l)?, "readBytes", &[integer(LIMIT as i64 * 4)]),
    ];
    for (number, attempt) in attempts.into_iter().enumerate() {
        let l = limited();
        assert_eq!(l.failure(attempt(&l)), Halt::MemoryLimit.to_string(), "attempt {number}");
    }

    // These need little memory, whatever the size.
    let l = limited();
    l.call(&large(&l).unwrap(), "readBytes", &[integer(LIMIT as i64 / 4)]);
    call(&l, "copy", &folder, &["large", "larger"]).unwrap();
    call(&l, "removeAll", &folder, &["tree"]).unwrap();
    assert_eq!(names_in(folder.path()), ["large", "larger"]);
}

#[test]
fn what_a_box_keeps_for_the_program_ends_at_the_memory_limit() {
    const FLOOD: &str = "while :; do printf '%01000d' 0; done";
    fn piece(l: &Library) -> Value {
        l.string(&"a".repeat(LIMIT / 3))
    }
    let attempts: [fn(&Library) -> Outcome; _] = [
        |l| l.call_method(&spawn(l, FLOOD), "readLine", &[]),
        |l| l.call_method(&spawn(l, FLOOD), "readAll", &[]),
        |l| l.call_method(&spawn(l, FLOOD), "wait", &[]),
        |l| l.call_method(&spawn(l, FLOOD), "write", &[piece(l)]),
        |l| {
            let value = piece(l);
            let variables = new_map(l, (0..10).map(|name| (l.string(&format!("V{name}")), value.clone())))?;
            let options = new_map(l, [(l.string("env"), variables)])?;
            l.call_extern("env.run", &[l.string("/bin/sh"), l.array([]), options])
        },
        |l| {
            let (line, help) = (l.make("ArgsBox", &[l.string("")])?, piece(l));
            let add = |_, name| l.call_method(&line, "flag", &[l.string(&format!("f{name}")), help.clone()]);
            (0..10).try_fold(Value::NULL, add)
        },
        |l| l.call_method(&l.make("ArgsBox", &[l.string("")])?, "parse", &[l.array(vec![piece(l); 10])]),
    ];
    for (number, attempt) in attempts.into_iter().enumerate() {
        let l = limited();
        assert_eq!(l.failure(attempt(&l)), Halt::MemoryLimit.to_string(), "attempt {number}");
    }
}

#[test]
fn a_wait_for_a_child_notices_an_interrupt_and_ends_it() {
    for (method, arity) in [("readLine", 0), ("readAll", 0), ("wait", 0), ("write", 1)] {
        let l = Library::new();
        let (child, much) = (spawn(&l, "exec sleep 1000"), [l.string(&"a".repeat(1 << 20))]);
        let entry = format!("/proc/{}", l.show(&l.call(&child, "pid", &[])));
        l.interrupter().interrupt(Halt::Timeout);
        assert_eq!(l.failure(l.call_method(&child, method, &much[..arity])), Halt::Timeout.to_string());
        assert!(!Path::new(&entry).exists(), "{method}");
    }
}
