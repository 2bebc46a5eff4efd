//! Finding, loading and checking libraries, and reading their configuration.

use std::env::consts::DLL_EXTENSION;

use crate::support::{PROBE, Project};

const USE_PROBE: &str = "print(\"started\")\nprint(new ProbeBox().name())";

#[test]
fn a_missing_library_stops_the_run_and_lists_the_places_tried() {
    let project = Project::new(&format!("{PROBE}\n[plugin_paths]\nsearch_paths = ['far away']"));
    let error = project.refusal(USE_PROBE);
    let (first, second) =
        (format!("./libprobe.{DLL_EXTENSION}"), format!("./far away/libprobe.{DLL_EXTENSION}"));
    assert_eq!(
        error,
        format!("cannot load ProbeBox from libprobe: the library was not found; tried {first}, {second}")
    );
}

#[test]
fn a_file_that_the_system_cannot_load_stops_the_run() {
    let not_code = Project::new(PROBE).file(&format!("libprobe.{DLL_EXTENSION}"), "text");
    assert!(not_code.refusal(USE_PROBE).starts_with("cannot load ProbeBox from libprobe: "));
    let error = Project::new(PROBE).library("probe", &["-DUNDEFINED_SYMBOL"]).refusal(USE_PROBE);
    assert!(error.contains("absent_function"), "{error}");
}

#[test]
fn a_wrong_descriptor_stops_the_run() {
    for (flag, cause) in [
        ("-DTAG_IS=0x58425954", "the tag is 0x58425954, not 0x54594258"),
        ("-DVERSION_IS=2", "the version is 2, not 1"),
        ("-DSIZE_IS=32", "the size is 32, and the least is 40"),
        ("-DNAME_IS=NULL", "the name is null"),
        ("-DNAME_IS=\"CatBox\"", "the name is `CatBox`"),
        ("-DINVOKE_IS=NULL", "`invoke_id` is null"),
    ] {
        let project = Project::new(PROBE).library("probe", &[flag]);
        let expected = format!("cannot load ProbeBox from libprobe: its descriptor is wrong: {cause}");
        assert_eq!(project.refusal(USE_PROBE), expected);
        assert_eq!(project.refusal("new PartBox()"), expected, "a sibling is verified too");
    }
}

#[test]
fn a_descriptor_may_be_larger_and_may_lack_resolve() {
    let project = Project::new(&format!("{PROBE}\nProbeBox.methods.name.method_id = 15"));
    project.library("probe", &["-DSIZE_IS=48", "-DRESOLVE_IS=NULL"]).prints(USE_PROBE, &["started", "Probe"]);
}

#[test]
fn init_runs_once_and_may_reject_the_library() {
    let project = Project::new(PROBE).library("probe", &["-DINIT_IS=-5"]);
    for _ in 0..2 {
        let cause = "`nyash_plugin_init` gave status -5 (plugin error)";
        assert_eq!(project.refusal(USE_PROBE), format!("cannot load ProbeBox from libprobe: {cause}"));
    }
    assert_eq!(project.log("probe"), ["init"]);
}

#[test]
fn a_listed_box_that_the_library_lacks_matters_only_when_it_is_named() {
    let project =
        Project::new("[libraries.libprobe]\nboxes = ['ProbeBox', 'GhostBox']").library("probe", &[]);
    project.prints(USE_PROBE, &["started", "Probe"]);
    let cause = "the library exports neither `nyash_typebox_GhostBox` nor `nyash_plugin_invoke`";
    assert_eq!(project.refusal("new GhostBox()"), format!("cannot load GhostBox from libprobe: {cause}"));
}

#[test]
fn the_v1_entry_takes_type_method_and_instance_in_that_order() {
    let config = "[box_types]\nNewBox = 9
        [libraries.libv1]\nboxes = ['OldBox', 'NewBox', 'LostBox']
        OldBox = { type_id = 8, methods.ids.method_id = 5 }
        NewBox.methods.ids.method_id = 6";
    let project = Project::new(config).library("v1", &[]);
    for run in project.prints("print(new OldBox().ids())\nprint(new NewBox().ids())", &["80530", "90631"]) {
        assert_eq!(run.log("v1"), ["fini 8 30", "fini 9 31"]);
    }
    assert!(project.refusal("new LostBox()").ends_with("so the configuration must give its `type_id`"));
    let newer = Project::new(config).library("v1", &["-DABI_IS=2"]);
    assert_eq!(
        newer.refusal("new OldBox()"),
        "cannot load OldBox from libv1: `nyash_plugin_abi` gave 2, not 1"
    );
}

#[test]
fn only_the_libraries_that_the_program_names_are_loaded() {
    let project =
        Project::new(&format!("{PROBE}\n[libraries.absent]\nboxes = ['AbsentBox']")).library("probe", &[]);
    // The optimiser cannot tell what parsing gives, and so asks each class for `length`.
    let program = r#"box ProbeBox { name() { return 1 } }
        function main() {
            local sum = 0
            for i in 0..3000 { sum = sum + new ProbeBox().name() + JSONBox.parse("[1]").length() }
            print(sum)
        }"#;
    for run in project.prints(program, &["6000"]) {
        assert_eq!(run.log("probe"), [""; 0]);
    }
}

#[test]
fn a_library_is_found_under_another_extension_or_on_the_search_path() {
    for config in [
        "[libraries.'libprobe.dll']\nboxes = ['ProbeBox']\npath = 'ré pertoire/libprobe.dylib'",
        "[libraries.x]\nboxes = ['ProbeBox']\npath = 'gone/libprobe'\n[plugin_paths]\nsearch_paths = ['no', 'ré pertoire']",
    ] {
        let project = Project::new(config).library_as("probe", "ré pertoire/libprobe", &[]);
        project.prints(USE_PROBE, &["started", "Probe"]);
    }
}

#[test]
fn of_two_libraries_the_name_that_sorts_first_wins() {
    let project = Project::new(&format!("[libraries.libz]\nboxes = ['ProbeBox']\n{PROBE}"));
    for run in project
        .library("probe", &[])
        .library_as("probe", "libz", &[])
        .prints(USE_PROBE, &["started", "Probe"])
    {
        assert_eq!((run.log("probe").len(), run.log("z").len()), (3, 0));
    }
}

#[test]
fn a_manifest_names_boxes_and_type_ids_however_it_was_saved() {
    let manifest = "\u{feff}[box]\r\nname = 'Probe'\r\n[provides]\r\nboxes = ['ProbeBox', 'PartBox']\r\n\
        [PartBox]\r\ntype_id = 61\r\n[PartBox.lifecycle]\r\nbirth = { id = 0 }";
    let wide: Vec<u8> = manifest.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [manifest.as_bytes(), &wide] {
        let project =
            Project::new("[libraries.libprobe]").library("probe", &[]).file("nyash_box.toml", bytes);
        project.prints("print(new ProbeBox().handle(61, 5).name())", &["Part"]);
    }
}

#[test]
fn a_bad_entry_stops_only_the_programs_that_use_it() {
    let cases = [
        (format!("policy.factory = 'eager'\n{PROBE}"), "1:18: `factory` must be `plugin-first`"),
        (format!("types.ProbeBox.allow_override = 1\n{PROBE}"), "1:33: `allow_override` must be true or"),
        (format!("{PROBE}\nProbeBox.type_id = 'six'"), "6:20: `type_id` must be an integer"),
        (format!("{PROBE}\nProbeBox.methods = 1"), "6:20: `methods` must be a table"),
        (format!("{PROBE}\npath = 1"), "6:8: `path` must be a string"),
        (PROBE.replace("60", "-1"), "2:12: `ProbeBox` must be an integer"),
        ("libraries.libprobe.boxes = 'ProbeBox'".into(), "1:28: `boxes` must be an array of strings"),
        ("libraries = 1".into(), "1:13: `libraries` must be a table"),
        ("types.ProbeBox.provider = 'p'\nproviders.p = 1".into(), "2:15: `p` must be a table"),
        ("plugin_paths.search_paths = 1\nlibraries.far.boxes = ['ProbeBox']".into(), "1:29: `search_paths`"),
    ];
    for (config, fault) in cases {
        let project = Project::new(&config).library("probe", &[]);
        assert!(project.compile(nyash::Nyash::new(), "print(MathBox.abs(1))").is_ok(), "{config}");
        let error = project.refusal(USE_PROBE);
        assert!(error.contains(&format!("./nyash.toml:{fault}")), "{error}");
    }
}

#[test]
fn a_bad_entry_of_a_method_fails_only_its_calls() {
    let strays = "[libraries.libprobe.ProbeBox.methods]\n'tools.cli' = 'cli.hako'\nid = { args = 1 }";
    let program = "local probe = new ProbeBox()
        print(probe.name(), try { probe.id() } catch (PluginError e) { e.message().split(': ').last() })";
    let project = Project::new(&format!("{PROBE}\nPartBox.singleton = 1\n{strays}")).library("probe", &[]);
    project.prints(program, &["Probe `args` must be an array"]);
}

#[test]
#[cfg(unix)]
fn a_library_that_others_can_write_is_not_loaded() {
    use std::os::unix::fs::PermissionsExt;

    let project = Project::probe();
    let library = project.path(&format!("libprobe.{DLL_EXTENSION}"));
    std::fs::set_permissions(library, std::fs::Permissions::from_mode(0o757)).unwrap();
    assert!(project.refusal(USE_PROBE).contains("other users can write it"));
    assert_eq!(project.log("probe"), [""; 0]);
}

#[test]
fn a_manifest_that_is_not_toml_is_named() {
    let error = Project::probe().file("nyash_box.toml", "[broken").refusal(USE_PROBE);
    assert!(error.starts_with("cannot load ProbeBox from libprobe: ./nyash_box.toml:1:8: "), "{error}");
}
