//! What only a whole process shows of plugins. The tests of `nyash-plugin` cover the interface itself.

use std::env::consts::DLL_EXTENSION;
use std::process::Command;

use libtest_mimic::Trial;

use crate::engines::Engine;
use crate::process::{Folder, repository};

const CONFIG: &str = "[libraries.libprobe]\nboxes = ['ProbeBox']\nProbeBox.type_id = 60\n";

pub fn trials() -> Vec<Trial> {
    let once = crate::once![
        list_shows_each_provider_and_loads_nothing,
        verify_fails_when_a_check_does,
        verify_calls_only_birth_and_fini,
        looking_at_a_program_loads_nothing,
        code_without_a_file_keeps_the_builtin_types,
        the_prompt_loads_only_what_is_used,
        stray_entries_run_and_check_warns
    ];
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
    let folder = with_probe(&format!("{CONFIG}[libraries.absent]\nboxes = ['LostBox', 'MathBox', 'MapBox']"));
    let listed = rows(&folder.nyash().args(["plugin", "list"]).run().stdout);
    let file = folder.path(&library()).canonicalize().unwrap();
    assert!(listed.contains(&format!("ProbeBox libprobe {}", file.display())), "{listed:?}");
    assert!(
        listed.iter().any(|row| row.starts_with("LostBox absent the library was not found")),
        "{listed:?}"
    );
    let stand_in = "MathBox kernel:math@1.0 in place of absent: the library was not found";
    assert!(listed.iter().any(|row| row.starts_with(stand_in)), "{listed:?}");
    assert!(listed.contains(&"MapBox kernel:map@1.0".into()), "{listed:?}");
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
        folder.on(engine).env("NYASH_DISABLE_PLUGINS", "true"),
    ] {
        nyash.code("new ProbeBox()").run().fails(1, "no box named `ProbeBox`");
    }
    assert_eq!(events(&folder), [""; 0]);
}

fn verify_calls_only_birth_and_fini() {
    // Each of these names leads to a method whose reply is malformed.
    let methods = ["get", "toString", "size", "length", "isEmpty"]
        .map(|name| format!("ProbeBox.methods.{name}.method_id = 102\n"));
    let ended = with_probe(&(CONFIG.to_owned() + &methods.concat())).nyash().args(["plugin", "verify"]).run();
    assert!(ended.stdout.ends_with("3 passed, 0 failed\n"), "{ended:?}");
}

fn looking_at_a_program_loads_nothing() {
    let folder = with_probe(CONFIG).with("main.nyash", "new ProbeBox()");
    for flag in ["--dump-ast", "--dump-joinir", "--dump-mir", "--dump-bytecode", "--dump-llvm", "--verify"] {
        assert_eq!(folder.nyash().args([flag, "main.nyash"]).run().status, 0, "{flag}");
    }
    assert_eq!(events(&folder), [""; 0]);
}

fn code_without_a_file_keeps_the_builtin_types() {
    let config = "types.StringBox.allow_override = true\nenv.MODE = 'project'
        providers.other = { path = 'libprobe', override = true }";
    let code = "print('ab'.length(), env.get('MODE'))";
    let folder = with_probe(config).with("main.nyash", code);
    folder.nyash().code(code).run().prints("2 null\n");
    for command in ["-", "repl"] {
        folder.nyash().args([command]).stdin(code).run().prints("2 null\n");
    }
    assert_eq!(events(&folder), [""; 0]);
    folder.nyash().args(["main.nyash"]).run().prints("2 project\n");
    folder.nyash().args(["--config", "nyash.toml"]).code(code).run().prints("2 project\n");
    assert_eq!(events(&folder).iter().filter(|event| *event == "init").count(), 2);
}

fn the_prompt_loads_only_what_is_used() {
    let folder = with_probe(&format!("types.ProbeBox.required_methods = ['name']\n{CONFIG}"));
    let prompt = |entries: &str| folder.nyash().args(["repl", "--jit-threshold", "0"]).stdin(entries).run();
    prompt("function size(x) { return x.length() }\nprint(size(JSONBox.parse('[1]')))").prints("1\n");
    assert_eq!(events(&folder), [""; 0]);
    prompt("box Child from ProbeBox { }\nprint(new Child().name())").prints("Probe\n");
}

fn stray_entries_run_and_check_warns() {
    let config =
        format!("{CONFIG}ProbeBox.methods.stray = 'cli.hako'\n[env]\nLIST = [1]\n[modules]\nodd = 1");
    let main = "print(1, try { env.get('LIST') } catch (ValueError e) { e.message().split(': ').last() })";
    let folder = Folder::new().with("nyash.toml", config).with("main.nyash", main);
    folder.nyash().args(["main.nyash"]).run().prints("1 `LIST` must be a string, number or boolean\n");
    folder.nyash().env("LIST", "own").args(["main.nyash"]).run().prints("1 own\n");
    let checked = folder.nyash().args(["check"]).run();
    let expected = ["nyash.toml:4:26", "nyash.toml:6:8", "nyash.toml:8:7", "0 errors, 3 warnings"];
    assert!(checked.status == 0 && expected.iter().all(|part| checked.stderr.contains(part)), "{checked:?}");
}
