//! What the library takes from its host.

use nyash_boxes::{buffer_bytes, new_buffer};
use nyash_kernel::Limits;

use crate::support::{Library, StillHost, integer};

#[test]
fn clocks_and_sleep_are_the_hosts() {
    let library = Library::new();
    assert_eq!(library.call_extern("env.now_ms", &[]).unwrap().as_integer(), Some(1_000_000_000_250));
    assert_eq!(library.show(&library.make("DateTimeBox", &[]).unwrap()), "2001-09-09T01:46:40.25Z");
    let timer = library.make("TimerBox", &[]).unwrap();
    library.call_extern("TimeBox.sleep", &[integer(2500)]).unwrap();
    assert_eq!(library.call(&timer, "elapsed", &[]).as_float(), Some(2500.0));
}

#[test]
fn the_default_seed_is_the_hosts() {
    let library = Library::new();
    let first =
        |args: &[_]| library.call(&library.make("RandomBox", args).unwrap(), "random", &[]).as_float();
    assert_eq!(first(&[]), first(&[integer(7)]));
    assert_ne!(first(&[]), first(&[integer(8)]));
}

#[test]
fn each_session_has_its_own_copy_of_the_hosts_environment() {
    let (one, other) = (Library::new(), Library::new());
    one.call_extern("env.set", &[one.string("GREETING"), one.string("bye")]).unwrap();
    let greeting = |library: &Library| {
        library.show(&library.call_extern("env.get", &[library.string("GREETING")]).unwrap())
    };
    assert_eq!([greeting(&one), greeting(&other)], [r#""bye""#, r#""hello""#]);
}

#[test]
fn rust_builds_and_reads_buffers() {
    let library = Library::new();
    let buffer = new_buffer(&library, b"ab").unwrap();
    library.call(&buffer, "push", &[integer(255)]);
    assert_eq!(*buffer_bytes(&buffer).unwrap(), *b"ab\xFF");
    assert!(buffer_bytes(&library.string("ab")).is_none());
}

#[test]
fn a_sandbox_refuses_files_processes_and_the_environment() {
    let library = Library::with(StillHost::default(), Limits { sandbox: true, ..Limits::default() });
    let folder = tempfile::tempdir().unwrap();
    let paths = [(); 2].map(|()| library.string(folder.path().join("made").to_str().unwrap()));
    let file = library.make("FileBox", &paths[..1]).unwrap();
    let refused = |outcome| {
        let failure = library.failure(outcome);
        assert!(failure.starts_with("IOError") && failure.contains("sandbox"), "{failure}");
    };
    for (method, arity) in
        [("open", 1), ("read", 0), ("readLine", 0), ("readBytes", 0), ("write", 1), ("exists", 0)]
    {
        refused(library.call_method(&file, method, &paths[..arity]));
    }
    for method in ["exists", "isDir", "list", "makeDir", "remove"] {
        refused(library.call_extern(&format!("PathBox.{method}"), &paths[..1]));
    }
    for function in ["PathBox.rename", "env.set", "env.canvas.save"] {
        refused(library.call_extern(function, &paths));
    }
    refused(library.call_extern("env.get", &[library.string("GREETING")]));
    refused(library.call_extern("env.run", &[paths[0].clone(), library.array([])]));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    assert_eq!(library.show(&library.call_extern("PathBox.basename", &paths[..1]).unwrap()), r#""made""#);
}
