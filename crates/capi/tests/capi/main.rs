//! Compiles C hosts against the header and the shared library, and runs them.

#[path = "../../../nyash/tests/nyash/engines.rs"]
mod engines;

use std::path::{Path, PathBuf};
use std::process::Command;

use nyash::Backend;
use nyash_capi::NyBackend;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn compile(source: &str, folder: &Path) -> PathBuf {
    // Cargo leaves the library beside the test. It has no soname, so the host remembers this path.
    let name = format!("{}nyash_capi{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX);
    let (library, host) = (std::env::current_exe().unwrap().with_file_name(name), folder.join("host"));
    let flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-pthread", "-Iinclude", source];
    output(Command::new("cc").current_dir(CRATE).args(flags).arg(library).arg("-o").arg(&host));
    host
}

#[test]
fn the_header_is_current() {
    let config = cbindgen::Config::from_file(format!("{CRATE}/cbindgen.toml")).unwrap();
    let bindings =
        cbindgen::Builder::new().with_config(config).with_src(format!("{CRATE}/src/lib.rs")).generate();
    let changed = bindings.unwrap().write_to_file(format!("{CRATE}/include/nyash.h"));
    assert!(!changed, "include/nyash.h was out of date and has been written again; commit it");
}

#[test]
fn the_example_host_runs() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(
        output(&mut Command::new(compile("examples/host.c", folder.path()))),
        "balance: 250\nrefused: ValueError: no debts\nbalance: 350\nclosing the account of Ann\n\
         halted: the run passed its time limit\n"
    );
}

#[test]
fn a_host_may_do_as_it_likes_with_signals() {
    let folder = tempfile::tempdir().unwrap();
    let host = compile("tests/capi/children.c", folder.path());
    assert_eq!(output(&mut Command::new(host)), "3\n143\n");
}

#[test]
fn mistakes_are_statuses_on_every_backend() {
    passes_on_every_backend("tests/capi/edges.c");
}

#[test]
fn programs_call_the_hosts_functions() {
    passes_on_every_backend("tests/capi/functions.c");
}

#[test]
fn a_host_polls_and_completes_futures() {
    passes_on_every_backend("tests/capi/tasks.c");
}

fn passes_on_every_backend(source: &str) {
    let folder = tempfile::tempdir().unwrap();
    let host = compile(source, folder.path());
    for engine in engines::ENGINES.iter().filter(|engine| engine.threshold.is_none()) {
        let backend = match engine.backend {
            Backend::Interpreter => NyBackend::Interpreter,
            Backend::Vm => NyBackend::Vm,
            Backend::Jit => NyBackend::Jit,
            Backend::Llvm => unreachable!("the C library has no LLVM back end"),
        };
        assert_eq!(output(Command::new(&host).arg((backend as u32).to_string())), "ok\n", "{}", engine.name);
    }
}
