//! Birth, fini, handles, singletons, parents and sessions.

use crate::support::{PROBE, Project};

#[test]
fn both_forms_of_birth_work_and_each_instance_is_finalised_once_at_its_moment() {
    let program = r#"local first = new ProbeBox("argument")
        print(first.id(), first.bornWith(), first)
        local part = new PartBox()
        print(part.id())
        first = null
        local last = new ProbeBox()
        part.fini()
        part.fini()
        try { part.id() } catch (e) { print(e) }
        try { last.echo(part) } catch (e) { print(e) }"#;
    let stale = "UseAfterFini: this PartBox of libprobe is finalised";
    for run in Project::probe().prints(program, &["0 6 ProbeBox()", "1", stale, stale]) {
        let events =
            ["birth Probe 0", "birth Part 1", "fini Probe 0", "birth Probe 2", "fini Part 1", "fini Probe 2"];
        assert_eq!(run.log("probe")[1..], events);
    }
}

#[test]
fn a_failed_birth_leaves_nothing_to_finalise() {
    let program = "try { new ProbeBox(true) } catch (e) { print(e) }
        try { new ProbeBox(new BufferBox(3)) } catch (e) { print(e) }";
    let expected = [
        "PluginError: `ProbeBox.birth` of libprobe failed with status -5 (plugin error)",
        "PluginError: `ProbeBox.birth` of libprobe gave a malformed reply: its 3 bytes are neither an instance id nor a handle",
    ];
    for run in Project::probe().prints(program, &expected) {
        assert_eq!(run.log("probe"), ["init"]);
    }
}

#[test]
fn fini_need_not_exist_but_may_not_fail() {
    let program = "local probes = [new ProbeBox(), new ProbeBox(), new ProbeBox()]
        probes[0].finiWith(-3)
        probes[0].fini()
        probes[1].finiWith(-4)
        try { probes[1].fini() } catch (e) { print(e) }
        probes[2].finiWith(0)";
    let error = "PluginError: `ProbeBox.fini` of libprobe failed with status -4 (bad arguments)";
    for run in Project::probe().prints(program, &[error]) {
        assert_eq!(run.log("probe")[4..], ["fini Probe 0", "fini Probe 1", "fini Probe 2"]);
    }
}

#[test]
fn instances_in_a_cycle_or_behind_an_uncaught_error_are_finalised() {
    let program = r#"function leak() { local ring = [new ProbeBox()]
            ring.push(ring) }
        leak()
        local kept = new PartBox()
        throw "stop""#;
    for run in Project::probe().run(program) {
        assert_eq!(
            (run.status, run.count("probe", "fini Probe 0"), run.count("probe", "fini Part 1")),
            (1, 1, 1)
        );
    }
}

#[test]
fn a_returned_handle_finds_its_type() {
    let others = r#"
        [libraries.libother]
        boxes = ["OtherBox", "TwinBox", "ClashBox"]
        OtherBox.type_id = 70
        TwinBox.type_id = 80
        ClashBox.type_id = 61
        [libraries.libthird]
        boxes = ["ThirdBox"]
        ThirdBox.type_id = 80"#;
    let project =
        Project::new(&format!("{PROBE}{others}")).library("probe", &[]).library_as("probe", "libother", &[]);
    let program = "local p = new ProbeBox()
        for type in [60, 61, 70, 80, 0] { print(p.handle(type, 100 + type).typeName()) }";
    for run in project.prints(program, &["ProbeBox", "PartBox", "OtherBox", "ProbeBox", "ProbeBox"]) {
        assert_eq!(
            run.log("probe")[2..6],
            ["fini Probe 160", "fini Part 161", "fini Probe 180", "fini Probe 100"]
        );
        assert_eq!(run.log("other"), ["init", "fini Other 170"]);
    }
}

#[test]
fn an_instance_that_is_already_held_gives_the_same_box() {
    let program = "local p = new ProbeBox()
        local part = p.handle(61, 9)
        print(p.handle(61, 9) == part, p.handle(0, 0) == p, p.handle(60, 9) == part)";
    for run in Project::probe().prints(program, &["true true false"]) {
        assert_eq!(run.log("probe")[2..], ["fini Probe 9", "fini Part 9", "fini Probe 0"]);
    }
}

#[test]
fn a_singleton_lasts_until_the_session_ends() {
    let project = Project::new(&format!("{PROBE}\nPartBox.singleton = true")).library("probe", &[]);
    let program = "new PartBox().fini()
        print(new PartBox() == new PartBox(), new PartBox().id())
        local p = new ProbeBox()";
    for run in project.prints(program, &["true 0"]) {
        assert_eq!(run.log("probe")[1..], ["birth Part 0", "birth Probe 1", "fini Probe 1", "fini Part 0"]);
    }
}

#[test]
fn a_plugin_box_can_be_a_parent() {
    let program = r#"box Child from ProbeBox {
            birth() { from ProbeBox.birth("argument") }
            name() { return "child of " + from ProbeBox.name() }
        }
        box Lazy from PartBox { }
        local child = new Child()
        print(child.name(), child.bornWith(), child.is("ProbeBox"))
        child = null
        print(new Lazy().name())"#;
    for run in Project::probe().prints(program, &["child of Probe 6 true", "Part"]) {
        assert_eq!(run.log("probe")[1..], ["birth Probe 0", "fini Probe 0", "birth Part 1", "fini Part 1"]);
    }
}

#[test]
fn a_hot_loop_sees_each_reply_and_finalises_each_box() {
    let program = "function main() {
            local p = new ProbeBox()
            local replies = [1, 2.5, 4]
            local sum = 0
            for i in 0..3000 { sum = sum + p.echo(replies[i % 3]) + p.handle(61, 7).id() }
            print(sum)
        }";
    for run in Project::probe().prints(program, &["28500"]) {
        assert_eq!(run.count("probe", "fini Part 7"), 3000);
    }
}
