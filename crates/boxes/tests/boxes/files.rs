//! Files that a program cannot make for itself: links, pipes, and names that are not text.

#![cfg(unix)]

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use nyash_kernel::{Halt, NativeMethod, Outcome, Value};
use tempfile::TempDir;

use crate::support::Library;

fn path(library: &Library, path: &Path) -> [Value; 1] {
    [library.string(path.to_str().unwrap())]
}

fn named_pipe(folder: &TempDir) -> PathBuf {
    let pipe = folder.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    pipe
}

#[test]
fn a_name_that_is_not_utf_8_is_refused() {
    let (l, folder) = (Library::new(), tempfile::tempdir().unwrap());
    fs::write(folder.path().join(OsStr::from_bytes(b"caf\xE9")), "").unwrap();
    let failure = l.failure(l.call_extern("PathBox.list", &path(&l, folder.path())));
    assert!(failure.starts_with("IOError") && failure.contains(r#""caf\xE9" is not UTF-8"#), "{failure}");
}

#[test]
fn exists_is_false_only_for_what_is_absent() {
    let (l, folder) = (Library::new(), tempfile::tempdir().unwrap());
    let named = |name| path(&l, &folder.path().join(name));
    fs::write(folder.path().join("file"), "").unwrap();
    symlink("circle", folder.path().join("circle")).unwrap();
    for method in ["PathBox.exists", "PathBox.isDir"] {
        for absent in ["absent", "file/inside"] {
            assert_eq!(l.call_extern(method, &named(absent)).unwrap().as_bool(), Some(false));
        }
        assert!(l.failure(l.call_extern(method, &named("circle"))).starts_with("IOError: cannot look for"));
    }
    let file = l.make("FileBox", &named("circle")).unwrap();
    assert!(l.failure(l.call_method(&file, "exists", &[])).starts_with("IOError"));
}

#[test]
fn a_wait_for_a_pipe_ends_with_the_run() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = named_pipe(&folder);
    for (method, has_other_end) in [("read", false), ("write", false), ("readLine", true), ("write", true)] {
        let _other_end =
            has_other_end.then(|| fs::File::options().read(true).write(true).open(&pipe).unwrap());
        let l = Library::new();
        let args = Vec::from_iter((method == "write").then(|| l.string(&"a".repeat(1 << 20))));
        let (file, interrupter) = (l.make("FileBox", &path(&l, &pipe)).unwrap(), l.interrupter());
        let stopping = std::thread::spawn(move || {
            // So that the call is most likely waiting by then. The outcome is the same if it is not.
            std::thread::sleep(std::time::Duration::from_millis(50));
            interrupter.interrupt(Halt::Timeout);
        });
        assert_eq!(l.failure(l.call_method(&file, method, &args)), Halt::Timeout.to_string(), "{method}");
        stopping.join().unwrap();
    }
}

#[test]
fn a_pipe_carries_all_of_its_data() {
    let (l, folder) = (Library::new(), tempfile::tempdir().unwrap());
    let (pipe, text) = (named_pipe(&folder), "猫\r\n".repeat(100_000));
    let file = || l.make("FileBox", &path(&l, &pipe)).unwrap();
    std::thread::scope(|threads| {
        threads.spawn(|| fs::write(&pipe, &text).unwrap());
        assert!(l.call(&file(), "read", &[]).as_str() == Some(&text));
    });
    std::thread::scope(|threads| {
        let reader = threads.spawn(|| fs::read_to_string(&pipe).unwrap());
        l.call(&file(), "write", &[l.string(&text)]);
        assert!(reader.join().unwrap() == text);
    });
}

#[test]
fn small_writes_wait_for_whatever_could_notice() {
    let (l, folder) = (Library::new(), tempfile::tempdir().unwrap());
    let (name, other) = (folder.path().join("file"), path(&l, &folder.path().join("other")));
    let file = l.make("FileBox", &path(&l, &name)).unwrap();
    let provided = NativeMethod::new("provided", 0, |_, _, _| Ok(Value::NULL));
    let senders: [&dyn Fn() -> Outcome; _] = [
        &|| l.call_extern("print", &[]),
        &|| l.call_extern("TimeBox.sleep", &[0.0.into()]),
        &|| l.call_extern("ConsoleBox.readLine", &[]),
        &|| l.call_extern("PathBox.exists", &other),
        &|| l.call_extern("env.run", &[l.string("/bin/true"), l.array([])]),
        &|| l.call_method(&l.make("FileBox", &other)?, "write", &other),
        &|| provided.call(&l, &Value::NULL, &[]),
        &|| l.enter(|| Ok(Value::NULL)),
        &|| l.call_method(&file, "close", &[]),
    ];
    for (sent, sender) in senders.into_iter().enumerate() {
        l.call(&file, "write", &[l.string("x")]);
        assert_eq!(fs::read(&name).unwrap().len(), sent);
        sender().unwrap();
        assert_eq!(fs::read(&name).unwrap().len(), sent + 1);
    }
}
