//! `[types]`, `[providers]` and `[policy]`.

use crate::support::{PROBE, Project};

fn replacing(types: &[&str]) -> Project {
    let tables = types.iter().map(|name| format!("[types.{name}]\nallow_override = true\n"));
    let provider = "[providers.'test:literals@1.0']\npath = 'libliterals'\noverride = true
        [box_types]\nArrayBox = 10\nStringBox = 13";
    Project::new(&(tables.collect::<String>() + provider)).library("literals", &[])
}

#[test]
fn strings_and_integers_stay_values_with_the_providers_methods() {
    let program = r#"function main() {
            local sum = 0
            for i in 0..3000 { sum = sum + "猫".length() + i.abs() + i + "abc".size() }
            print(sum, "a".concat("b").toUpperCase(), new StringBox(12) == "12", [1].length())
            print("instances alive:", "".live())
        }"#;
    replacing(&["StringBox", "IntegerBox"]).prints(program, &["18000 AB true 1", "instances alive: 1"]);
}

#[test]
fn array_literals_are_built_and_walked_through_the_provider() {
    let program = r#"function main() {
            local items = [1, "two", [3, 4]]
            for at, item in items { print(at, item) }
            local sum = 0
            for i in 0..3000 { sum = sum + [1, 2][0] }
            print(sum, items, "a,b".split(","))
            try { [fn() { }] } catch (TypeError e) { print("only what TLV carries") }
        }"#;
    let expected = ["0 [4, 3]", "1 two", "2 1", "6000 [[4, 3], two, 1] [a, b]", "only what TLV carries"];
    replacing(&["ArrayBox"]).prints(program, &expected);
}

#[test]
fn a_collection_keeps_its_elements_alive_and_may_be_in_a_cycle() {
    let program = r#"local rows = [[1], [2]]
        local later = [3]
        print(rows, later)
        for i in 0..200 {
            local ring = []
            ring.push([ring])
            env.gc.collect()
        }"#;
    replacing(&["ArrayBox"]).prints(program, &["[[2], [1]] [3]"]);
}

#[test]
fn map_literals_and_entries_go_through_the_provider() {
    let program = r#"function main() {
            local ages = {"tama": 3}
            ages.mike = 5
            print(ages.size(), ages.tama, ages["mike"], ages["none"])
            for name, age in ages { print(name, age) }
            local sum = 0
            for i in 0..3000 { sum = sum + {"one": 1}.size() }
            print(sum)
        }"#;
    replacing(&["MapBox", "ArrayBox"]).prints(program, &["102 3 5 null", "mike 5", "tama 3", "303000"]);
}

#[test]
fn a_listed_library_takes_any_type_outside_the_bootstrap_pack() {
    let stock = "[libraries.libliterals]\nboxes = ['StringBox', 'ArrayBox', 'MapBox', 'ErrorBox']
        [libraries.libprobe]\nboxes = ['MathBox', 'ConsoleBox', 'ProbeBox']\nabi_version = 1
        [plugins]\nold = 'table'\n[policy]\n";
    let program = r#"print(new MathBox().sqrt(4), MathBox.sqrt(4), [new ErrorBox("a")].length(), {"a": "猫"}.a.length())
        print(try { new ConsoleBox().name() } catch (NameError e) { "linked in" })"#;
    let project =
        |more: &str| Project::new(&format!("{stock}{more}")).library("probe", &[]).library("literals", &[]);
    project("").prints(program, &["Math Math 1 1", "linked in"]);
    project("factory = 'compat_plugin_first'").prints(program, &["Math Math 1 1", "Other"]);
    project("[types.ConsoleBox]\nallow_override = true").prints(program, &["Math Math 1 1", "Other"]);
    project("[types.MathBox]\nprovider = 'libprobe'").prints(program, &["Math Math 1 1", "linked in"]);
    project("[types.MathBox]\nprovider = 'kernel:math@1.0'").prints(program, &["2 2 1 1", "linked in"]);
    for run in project("factory = 'static_only'").run("print(MathBox.sqrt(4))\nnew ProbeBox()") {
        assert_eq!((&*run.output, run.log("probe").len()), ("2\n", 0));
        assert!(run.errors.contains("no box named `ProbeBox`"), "{}", run.errors);
    }
}

#[test]
fn an_absent_library_gives_way_unless_a_replacement_was_asked_for() {
    let (absent, program) = ("[libraries.absent]\nboxes = ['MathBox']\n", "print(MathBox.sqrt(4))");
    Project::new(absent).prints(program, &["2"]);
    let later = Project::new(&format!("{absent}[libraries.libprobe]\nboxes = ['MathBox']"));
    later.library("probe", &[]).prints(program, &["Math"]);
    for (more, cause) in [
        ("[types.MathBox]\nallow_override = true", "the library was not found"),
        ("[types.MathBox]\nprovider = 'absent'", "the library was not found"),
        ("path = 1", "`path` must be a string"),
    ] {
        let error = Project::new(&format!("{absent}{more}")).refusal(program);
        assert!(error.starts_with("cannot load MathBox from absent: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_package_may_be_a_shared_library() {
    let config = "[using]\npaths = ['lib']\naliases.short = 'probe'
        [using.probe]\nkind = 'dylib'\npath = 'libprobe.so'\nbid = 'ProbeBox'";
    let project = Project::new(config).library("probe", &[]);
    project.prints("using probe\nusing short\nprint(new ProbeBox().name())", &["Probe"]);
    let described = project.file("nyash_box.toml", "provides.boxes = ['PartBox']");
    described.prints("using probe\nprint(new ProbeBox().name(), new PartBox().name())", &["Probe Part"]);

    let pathless = Project::new("using.probe = { kind = 'dylib', bid = 'ProbeBox' }");
    let error = pathless.refusal("using probe\nnew ProbeBox()");
    assert!(error.ends_with("nyash.toml:1:15: `probe` needs the `path` of its library"), "{error}");
}

#[test]
fn methods_may_be_required_under_verify() {
    let project = |table: &str| {
        Project::new(&format!("{PROBE}\n[verify.required_methods]\n{table}")).library("probe", &[])
    };
    let program = "print(new ProbeBox().name())";
    project("StringBox = ['length']\nProbeBox = ['name']\nPartBox = ['purr']\nGhostBox = 1")
        .prints(program, &["Probe"]);
    for (table, error) in [
        ("StringBox = ['length', 'purr']", "StringBox of kernel:string@1.0 lacks the required method `purr`"),
        ("ProbeBox.methods = ['purr']", "ProbeBox of libprobe lacks the required method `purr`"),
        ("ProbeBox = 'name'", "./nyash.toml:7:12: `ProbeBox` must be an array of strings"),
    ] {
        assert_eq!(project(table).refusal(program), error);
    }
}

#[test]
fn a_crate_must_be_linked_in_once_its_provider_is_chosen() {
    let program = "print(MathBox.abs(-1))";
    for config in [
        "providers.'kernel:math@1.0'.crate = 'nyash-boxes'",
        "providers.'kernel:math@1.0'.crate = 'nyash-plugin-base-math'",
        "providers.'kernel:regex@1.0'.crate = 'acme'",
        "providers.'acme:math@1' = { crate = 'acme', override = true }",
    ] {
        Project::new(config).prints(program, &["1"]);
    }
    for config in [
        "providers.'kernel:math@1.0'.crate = 'acme'",
        "providers.'acme:math@1'.crate = 'acme'\ntypes.MathBox.provider = 'acme:math@1'",
        "providers.'acme:math@1' = { crate = 'acme', override = true }\ntypes.MathBox.allow_override = true",
    ] {
        let error = Project::new(config).refusal(program);
        assert!(
            error.starts_with("cannot take MathBox from ") && error.contains("`acme` is not linked in"),
            "{error}"
        );
    }
}

#[test]
fn a_new_type_needs_no_leave_to_have_a_provider() {
    let config = "[types.ProbeBox]\nprovider = 'test:probe@1.0'\nrequired_methods = ['birth', 'name']
        [providers.'test:probe@1.0']\npath = 'libprobe.so'";
    Project::new(config).library("probe", &[]).prints("print(new ProbeBox().name())", &["Probe"]);
}

#[test]
fn override_takes_only_the_types_that_allow_it() {
    let config = "[types.StringBox]\nprovider = 'kernel:string@1.0'\nallow_override = true
        [types.IntegerBox]\n[types.FloatBox]\nallow_override = true
        [providers.'kernel:string@1.0']\ncrate = 'nyash-boxes'
        [providers.'test:literals@1.0']\npath = 'libliterals'\noverride = true";
    let project = Project::new(config).library("literals", &[]);
    project.prints(r#"print("猫".length(), (2).abs(), (2.5).abs())"#, &["3 2 2.5"]);
}

#[test]
fn a_selection_that_cannot_hold_stops_the_run() {
    let providers =
        "\n[providers.'a:x@1']\npath = 'libliterals'\n[providers.'b:x@1']\npath = 'libliterals'\n";
    let refusal = |types: &str, providers: &str| {
        Project::new(&format!("{types}{providers}"))
            .library("literals", &[])
            .refusal("print(new ErrorBox(\"\"))")
    };
    for (types, error) in [
        (
            "[types.StringBox]\nprovider = 'a:x@1'",
            "a:x@1 may replace StringBox only with `allow_override = true` in [types.StringBox]",
        ),
        (
            "[types.StringBox]\nprovider = 'c:x@1'",
            "[types.StringBox] names the provider c:x@1, but no such provider has StringBox; there is kernel:string@1.0, a:x@1, b:x@1",
        ),
        (
            "[types.StringBox]\nprovider = 'a:x@1'\nallow_override = true\nrequired_methods = ['length', 'trim']",
            "StringBox of a:x@1 lacks the required method `trim`",
        ),
        (
            "[types.StringBox]\nrequired_methods = ['substring', 'purr']",
            "StringBox of kernel:string@1.0 lacks the required method `purr`",
        ),
        (
            "[types.ErrorBox]\nprovider = 'a:x@1'\nallow_override = true",
            "cannot load ErrorBox from a:x@1: the language itself makes the values of this type",
        ),
    ] {
        assert_eq!(refusal(types, providers), error);
    }
    let both = providers.replace("'libliterals'", "'libliterals'\noverride = true");
    assert_eq!(
        refusal("[types.MapBox]\nallow_override = true", &both),
        "a:x@1 and b:x@1 both override MapBox"
    );
}
