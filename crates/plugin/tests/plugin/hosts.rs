//! Plugins as an embedder meets them: sessions, threads, limits and saved configuration.

use std::env::consts::DLL_EXTENSION;
use std::time::Duration;

use nyash::{Error, Halt, Nyash, Program, Value};
use nyash_plugin::{Plugins, Verdict};

use crate::engines::ENGINES;
use crate::support::{PROBE, Project};

fn compile(project: &Project, program: &str) -> Program {
    project.compile(ENGINES[0].configure(Nyash::new()), program).unwrap()
}

#[test]
fn a_host_can_make_a_box_that_the_program_does_not_name() {
    let project =
        Project::new(&format!("{PROBE}\n[libraries.absent]\nboxes = ['AbsentBox']")).library("probe", &[]);
    let session = compile(&project, "").session().unwrap();
    assert_eq!(project.log("probe"), [""; 0]);
    assert_eq!(session.new_box("PartBox", ()).unwrap().call_method::<String>("name", ()).unwrap(), "Part");
    assert_eq!(session.new_box("AbsentBox", ()).unwrap_err().kind(), Some("PluginError"));
}

#[test]
fn a_session_never_sees_the_instances_of_another() {
    let project = Project::new(&format!("{PROBE}\nProbeBox.singleton = true")).library("probe", &[]);
    let sessions = [(); 2].map(|()| compile(&project, "").session().unwrap());
    let [first, second] = sessions.each_ref().map(|session| session.new_box("ProbeBox", ()).unwrap());
    assert_eq!([&first, &second].map(|probe| probe.call_method::<i64>("id", ()).unwrap()), [0, 1]);
    let error = second.call_method::<Value>("handle", (60, 0)).unwrap_err().to_string();
    assert!(error.contains("libprobe returned a ProbeBox that belongs to another session"), "{error}");
    drop((first, second, sessions));
    assert_eq!(
        project.log("probe"),
        ["init", "birth Probe 0", "birth Probe 1", "fini Probe 0", "fini Probe 1"]
    );
}

#[test]
fn an_id_that_every_birth_gives_is_finalised_by_its_last_holder() {
    let project = Project::probe();
    let program = compile(&project, "global kept = new ProbeBox(new BufferBox(4))");
    let [first, second] = [(); 2].map(|()| program.session().unwrap());
    first.run::<()>().and(second.run::<()>()).unwrap();
    drop(first);
    assert_eq!(project.log("probe"), ["init"]);
    drop(second);
    assert_eq!(project.log("probe"), ["init", "fini Probe 0"]);
}

#[test]
fn a_library_takes_one_call_at_a_time_whatever_its_path() {
    let project = Project::probe();
    let file = format!("libprobe.{DLL_EXTENSION}");
    let linked = Project::new(PROBE);
    std::fs::hard_link(project.path(&file), linked.path(&file)).unwrap();
    let program = "function main() { local p = new ProbeBox()\n for i in 0..200 { p.overlaps() }\n return p.overlaps() }";
    let programs = [&project, &linked, &project, &linked].map(|project| compile(project, program));
    std::thread::scope(|scope| {
        for program in &programs {
            scope.spawn(|| assert_eq!(program.session().unwrap().run::<i64>().unwrap(), 0));
        }
    });
    assert_eq!(project.log("probe").iter().filter(|line| *line == "init").count(), 1);
}

#[test]
fn a_run_that_is_halted_still_finalises_its_instances() {
    for engine in ENGINES {
        let project = Project::probe();
        let program = "function main() { local p = new ProbeBox()\n loop (true) { p.id() } }";
        let program = project.compile(engine.configure(Nyash::new()), program).unwrap();
        let session = program.session_builder().timeout(Duration::from_millis(300)).build().unwrap();
        assert!(matches!(session.run::<()>(), Err(Error::Halted(Halt::Timeout))));
        drop(session);
        let count = |event| project.log("probe").iter().filter(|line| line.starts_with(event)).count();
        assert_eq!(count("birth"), count("fini"));
    }
}

#[test]
fn an_executable_seeks_libraries_only_relative_to_itself() {
    let (original, moved) = (Project::probe(), Project::new("").library_as("probe", "lib/libprobe", &[]));
    let found = |search_paths: &str| {
        let config = format!("plugin_paths.search_paths = [{search_paths}]\n{PROBE}");
        let plugins = Plugins::parse(&config, &original.path("nyash.toml")).unwrap();
        plugins.shipped_with(&moved.path("main")).list(&[]).unwrap().remove(0).library.unwrap().ok()
    };
    assert_eq!(found("'lib'"), Some(moved.path(&format!("lib/libprobe.{DLL_EXTENSION}"))));
    assert_eq!(found(&format!("{:?}", original.path(""))), None);
}

#[test]
fn an_executable_keeps_the_providers_that_it_was_built_with() {
    let config = "libraries.libprobe.boxes = ['MathBox']";
    let (with, without) = (Project::new(config).library("probe", &[]), Project::new(config));
    let provider = |built: &Project, run: &Project| {
        let mut plugins = Plugins::parse(config, &built.path("nyash.toml")).unwrap();
        plugins.settle();
        let listed = plugins.shipped_with(&run.path("main")).list(&nyash_boxes::providers()).unwrap();
        listed.into_iter().find(|selection| selection.type_name == "MathBox").unwrap().provider
    };
    assert_eq!([provider(&with, &without), provider(&without, &with)], ["libprobe", "kernel:math@1.0"]);
}

#[test]
fn verify_makes_and_finalises_each_box_and_reports_what_is_wrong() {
    let config = "[types.PartBox]\nrequired_methods = ['purr']
        [libraries.libprobe]\nboxes = ['ProbeBox', 'PartBox', 'GhostBox']
        ProbeBox.methods = { echo.method_id = 4, size.method_id = 102, length.method_id = 11 }";
    let project = Project::new(config).library("probe", &[]);
    let checks = Plugins::parse(config, &project.path("nyash.toml")).unwrap().verify(&[], None).unwrap();
    let found: Vec<_> =
        checks.iter().map(|check| (&*check.type_name, check.verdict, &*check.finding)).collect();
    let ghost = "cannot load GhostBox from libprobe: the library exports neither `nyash_typebox_GhostBox` nor `nyash_plugin_invoke`";
    assert_eq!(
        found,
        [
            ("GhostBox", Verdict::Failed, ghost),
            ("PartBox", Verdict::Passed, "descriptor"),
            ("PartBox", Verdict::Passed, "birth and fini"),
            ("PartBox", Verdict::Failed, "PartBox of libprobe lacks the required method `purr`"),
            ("ProbeBox", Verdict::Passed, "descriptor"),
            ("ProbeBox", Verdict::Note, "`echo` is method 1; the configured 4 is ignored"),
            ("ProbeBox", Verdict::Passed, "birth and fini"),
            ("ProbeBox", Verdict::Passed, "required methods"),
        ]
    );
}
