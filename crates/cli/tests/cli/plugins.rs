//! What only a whole process shows of plugins. The tests of `nyash-plugin` cover the interface itself.

use std::env::consts::DLL_EXTENSION;
use std::process::Command;

use libtest_mimic::Trial;

use crate::engines::Engine;
use crate::process::{Folder, repository};

const CONFIG: &str = "[libraries.libprobe]\nboxes = ['ProbeBox']\nProbeBox.type_id = 60\n";

pub fn trials() -> Vec<Trial> {
    let once = crate::once![list_shows_each_provider_and_loads_nothing, verify_fails_when_a_check_does];
    let each =
        crate::on_each_engine![a_library_shuts_down_after_its_last_instance, plugins_can_be_turned_off];
    once.into_iter().chain(each).collect()
}

fn library() -> String {
    format!("libprobe.{DLL_EXTENSION}")
}

fn with_probe(config: &str) -> Folder {
    let folder = Folder::new().with("nyash.toml", config);
    let source = repository().join("crates/plugin/tests/fixtures/probe.c");
    let mut cc = Command::new("cc");
    assert!(
        cc.args(["-shared", "-fPIC", "-o"])
            .args([folder.path(&library()), source])
            .status()
            .unwrap()
            .success()
    );
    folder
}

/// The first word of each line that the library has noted.
fn events(folder: &Folder) -> Vec<String> {
    let log = std::fs::read_to_string(folder.path(&(library() + ".log"))).unwrap_or_default();
    log.lines().filter_map(|line| line.split(' ').next()).map(String::from).collect()
}

/// The lines of a table, with one space between cells.
fn rows(table: &str) -> Vec<String> {
    table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn list_shows_each_provider_and_loads_nothing() {
    let folder = with_probe(&format!("{CONFIG}[libraries.absent]\nboxes = ['LostBox']"));
    let listed = rows(&folder.nyash().args(["plugin", "list"]).run().stdout);
    let file = folder.path(&library()).canonicalize().unwrap();
    assert!(listed.contains(&format!("ProbeBox libprobe {}", file.display())), "{listed:?}");
    assert!(
        listed.iter().any(|row| row.starts_with("LostBox absent the library was not found")),
        "{listed:?}"
    );
    assert_eq!(events(&folder), [""; 0]);

    let without_project = rows(&Folder::new().nyash().args(["plugin", "list"]).run().stdout);
    assert!(without_project.contains(&"StringBox kernel:string@1.0".into()));
    assert_eq!(without_project.len() + 2, listed.len());
    let turned_off = folder.nyash().env("NYASH_DISABLE_PLUGINS", "1").args(["plugin", "list"]).run();
    assert_eq!(rows(&turned_off.stdout), without_project);
}

fn verify_fails_when_a_check_does() {
    let folder = with_probe(&format!("{CONFIG}[libraries.absent]\nboxes = ['LostBox']"));
    let verify = || folder.nyash().args(["plugin", "verify"]);
    for name in ["libprobe".into(), library()] {
        verify().args([name]).run().prints(
            "ok  libprobe  ProbeBox  descriptor\n\
             ok  libprobe  ProbeBox  birth and fini\n\
             ok  libprobe  ProbeBox  required methods\n\
             3 passed, 0 failed\n",
        );
    }
    let all =
        Folder::new().nyash().args(["plugin", "verify", "--config"]).args([folder.path("nyash.toml")]).run();
    assert!(
        rows(&all.stdout)[0].starts_with("FAIL absent LostBox cannot load LostBox from absent"),
        "{all:?}"
    );
    assert!(all.status == 1 && all.stdout.ends_with("3 passed, 1 failed\n"), "{all:?}");

    verify().args(["other"]).run().fails(1, "other is neither a configured library nor a file");
    verify().env("NYASH_DISABLE_PLUGINS", "1").run().fails(1, "plugins are turned off");
    Folder::new().nyash().args(["plugin", "verify"]).run().prints("no shared library is configured\n");
    folder.nyash().args(["plugin"]).run().fails(2, "verify");
}

fn a_library_shuts_down_after_its_last_instance(engine: Engine) {
    let folder = with_probe(CONFIG);
    for (ending, status) in [("", 0), ("exit(3)", 3), ("throw 1", 1)] {
        let ended = folder.on(engine).code(&format!("global probe = new ProbeBox()\n{ending}")).run();
        assert_eq!(ended.status, status, "{ended:?}");
    }
    assert_eq!(events(&folder), [["init", "birth", "fini", "shutdown", "plugin_fini"]; 3].concat());
}

fn plugins_can_be_turned_off(engine: Engine) {
    let folder = with_probe(CONFIG);
    for nyash in [
        folder.on(engine).args(["--no-plugins"]),
        folder.on(engine).args(["--sandbox"]),
        folder.on(engine).env("NYASH_DISABLE_PLUGINS", "1"),
    ] {
        nyash.code("new ProbeBox()").run().fails(1, "no box named `ProbeBox`");
    }
    assert_eq!(events(&folder), [""; 0]);
}
