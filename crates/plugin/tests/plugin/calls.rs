//! The protocol of a call, with each pitfall of existing plugins and each way in which a reply can be wrong.

use nyash_plugin::MAX_LONG_REPLY;

use crate::support::{PROBE, Project};

/// `fails` prints what its function raises.
fn program(body: &str) -> String {
    format!(
        "function bytes(list) {{ local buffer = new BufferBox()\n buffer.write(list)\n return buffer }}
         function fails(f) {{ try {{ print(f()) }} catch (e) {{ print(e) }} }}
         local p = new ProbeBox()\n{body}"
    )
}

fn with_methods(methods: &str) -> Project {
    Project::new(&format!("{PROBE}\n[libraries.libprobe.ProbeBox.methods]\n{methods}")).library("probe", &[])
}

#[test]
fn values_are_sent_by_their_own_types_and_come_back() {
    let body = r#"for x in [true, -5, 1.5, "42", "猫", null] { print(f"{p.tag(x)} {p.echo(x).inspect()}") }
        print(p.tag(bytes([104, 105])), p.echo(bytes([104, 105])).inspect())
        print(p.echo(bytes([255, 0])).readAll())
        print(p.tag(p), p.echo(p) == p)
        print(p.raw(bytes([1, 0, 1, 0, 2, 0, 4, 0, 254, 255, 255, 255])))
        print(p.raw(bytes([1, 0, 1, 0, 4, 0, 4, 0, 0, 0, 192, 63])))
        print(p.raw(bytes([1, 0, 1, 0, 1, 0, 1, 0, 7])))
        fails(fn() { return p.echo([1]) })"#;
    Project::probe().prints(
        &program(body),
        &[
            "1 true",
            "3 -5",
            "5 1.5",
            "6 \"42\"",
            "6 \"猫\"",
            "9 null",
            "7 \"hi\"",
            "[255, 0]",
            "8 true",
            "-2",
            "1.5",
            "true",
            "TypeError: argument 1 to `ProbeBox.echo` of libprobe cannot be sent: a plugin cannot take this ArrayBox",
        ],
    );
}

#[test]
fn integers_are_wide_unless_the_project_file_says_otherwise() {
    let project = with_methods(
        r#"tag = { method_id = 2, args = ["wide", { kind = "i32" }, { kind = "int", category = "x" }, { kind = "string" }] }
           birth = { method_id = 0, args = [{ kind = "i32" }] }"#,
    );
    let body = "print(p.tag(1), p.tag(1, 2147483647), p.tag(1, 2, -3), p.tag(1, 2, 3, 4), p.tag(1, 2.5))
        print(new ProbeBox(1).bornWith())
        fails(fn() { return p.tag(1, 2147483648) })";
    project.prints(
        &program(body),
        &[
            "3 2 2 3 5",
            "2",
            "ValueError: argument 2 to `ProbeBox.tag` of libprobe cannot be sent: 2147483648 is no i32",
        ],
    );
}

#[test]
fn the_v1_entry_gets_integers_narrow_where_they_fit() {
    let config = "[libraries.libv1]\nboxes = ['OldBox']
        OldBox = { type_id = 8, methods = { tag.method_id = 7, wideTag = { method_id = 7, args = [{ kind = 'i64' }] } } }";
    let manifest = "[OldBox.methods.tag]\nargs = [{ type = 'i64', kind = 'i64' }]";
    let program = "local old = new OldBox()
        print([404, 2147483647, 2147483648, -2147483648, -2147483649].map(fn(n) { old.tag(n) }), old.wideTag(1))";
    let project = Project::new(config).library("v1", &[]).file("nyash_box.toml", manifest);
    project.prints(program, &["[2, 2, 3, 2, 3] 3"]);
}

#[test]
fn an_argument_is_never_cut_short() {
    let body = r#"print(p.echo("x".repeat(65535)).length())
        fails(fn() { return p.echo("x".repeat(65536)) })"#;
    let error = "ValueError: argument 1 to `ProbeBox.echo` of libprobe cannot be sent: it has 65536 bytes, and the most is 65535";
    Project::probe().prints(&program(body), &["65535", error]);
}

#[test]
fn the_host_never_probes_for_the_size() {
    for run in
        Project::probe().prints(&program("print(p.capacity(), p.long(65535, 6).length())"), &["65543 65535"])
    {
        assert_eq!(run.count("probe", "long"), 1);
    }
}

#[test]
fn a_reply_whose_size_wraps_arrives_whole_after_one_retry() {
    let body = "print(p.long(70000, 6).length(), p.long(65536, 7).length(), p.capacity())";
    for run in Project::probe().prints(&program(body), &["70000 65536 65543"]) {
        assert_eq!(run.count("probe", "long"), 4);
    }
}

#[test]
fn a_buffer_grows_once_and_only_within_the_limit() {
    let body = format!(
        "print(p.long({MAX_LONG_REPLY} - 8, 6).length())
         fails(fn() {{ return p.ask({MAX_LONG_REPLY} + 1) }})
         fails(fn() {{ return p.ask(70000) }})"
    );
    let expected = [
        "67108856",
        "PluginError: `ProbeBox.ask` of libprobe wants to reply with 67108865 bytes, and the most is 67108864",
        "PluginError: `ProbeBox.ask` of libprobe failed with status -1 (short buffer)",
    ];
    for run in Project::probe().prints(&program(&body), &expected) {
        assert_eq!(run.count("probe", "ask"), 3);
    }
}

#[test]
fn a_reply_that_was_not_written_is_void_and_not_the_last_one() {
    let body = "p.echo(7)
        print(p.silent(), p.raw(bytes([])), p.raw(bytes([1, 0, 1, 0, 3, 0, 8])), p.raw(bytes([1, 0, 0, 0, 3, 0, 8, 0])))";
    Project::probe().prints(&program(body), &["null null null null"]);
}

#[test]
fn a_malformed_reply_names_the_library_the_box_and_the_cause() {
    let cases = [
        ("1, 0, 1, 0, 3, 0, 8, 0, 1, 2", "it ends after 2 of the next 8 bytes"),
        ("1, 0, 1, 0, 6, 0, 9, 0, 97", "it ends after 1 of the next 9 bytes"),
        ("1, 0, 1, 0, 3, 0, 4, 0, 1, 2, 3, 4", "a value of tag 3 cannot have 4 bytes"),
        ("1, 0, 1, 0, 1, 0, 0, 0", "a value of tag 1 cannot have 0 bytes"),
        ("1, 0, 1, 0, 20, 0, 0, 0", "tag 20 is unknown"),
        ("2, 0, 1, 0, 9, 0, 0, 0", "its version is 2, not 1"),
        ("1, 0, 1, 0, 9, 1, 0, 0", "the byte after a tag is 1, not 0"),
        ("1, 0, 2, 0, 9, 0, 0, 0, 9, 0, 0, 0", "it has 2 entries, not one"),
        ("1, 0, 1, 0, 6, 0, 1, 0, 255", "a string is not UTF-8"),
        (
            "1, 0, 1, 0, 9, 0, 8, 0, 1, 0, 0, 0, 0, 0, 0, 0",
            "it holds a host handle, which the host never issued",
        ),
    ];
    let mut body =
        cases.map(|case| format!("fails(fn() {{ return p.raw(bytes([{}])) }})\n", case.0)).concat();
    body += "fails(fn() { return p.raw(bytes([1, 0, 1, 0, 9, 0, 0, 0]), 65544) })";
    let expected = cases
        .map(|case| format!("PluginError: `ProbeBox.raw` of libprobe gave a malformed reply: {}", case.1));
    let mut expected: Vec<_> = expected.iter().map(String::as_str).collect();
    expected
        .push("PluginError: `ProbeBox.raw` of libprobe claims a reply of 65544 bytes in a buffer of 65543");
    Project::probe().prints(&program(&body), &expected);
}

#[test]
fn only_the_empty_message_is_sent_again_as_no_bytes() {
    let expected = ["text", "PluginError: `ProbeBox.read` of libprobe failed with status -4 (bad arguments)"];
    for run in
        Project::probe().prints(&program("print(p.read())\nfails(fn() { return p.read(null) })"), &expected)
    {
        assert_eq!(run.log("probe")[2..5], ["read 4", "read 0", "read 8"]);
        assert_eq!(run.count("probe", "read 0"), 1);
    }
}

#[test]
fn method_ids_come_from_the_library_then_the_project_file_then_the_manifest() {
    let project = with_methods(
        "echo = { method_id = 4 }\nfirst = { method_id = 100 }\nzero = { method_id = 0 }
         close = { method_id = 4294967295 }\nbirth = { method_id = 0 }",
    );
    let manifest = "[ProbeBox.methods]
        first = { id = 101 }
        second = { id = 101 }
        nameless = { returns = { type = 'string' } }
        tag = { args = [{ name = 'n', type = 'i32', kind = 'i32' }], returns = { type = 'string' } }";
    let body = "print(p.echo(5), p.first(), p.second(), p.tag(1))
        fails(fn() { return p.zero() })
        fails(fn() { return p.close() })
        fails(fn() { return p.birth() })
        fails(fn() { return p.nameless() })
        fails(fn() { return p.secnd() })";
    project.file("nyash_box.toml", manifest).prints(
        &program(body),
        &[
            "5 100 101 3",
            "NameError: no method `zero` on ProbeBox",
            "NameError: no method `close` on ProbeBox",
            "NameError: no method `birth` on ProbeBox",
            "NameError: no method `nameless` on ProbeBox",
            "NameError: no method `secnd` on ProbeBox; did you mean `second`?",
        ],
    );
}

#[test]
fn a_failing_status_raises_unless_the_method_returns_a_result() {
    let error = "PluginError: `ProbeBox.status` of libprobe failed with status -8 (bad handle)";
    Project::probe().prints(&program("fails(fn() { return p.status(-8) })"), &[error]);

    let project =
        with_methods("status = { method_id = 4, returns_result = true }\nraw.returns_result = true")
            .file("nyash_box.toml", "[ProbeBox.methods.echo]\nreturns_result = true");
    let body = r#"print(p.status(-8))
        print(p.status(0), p.echo(1), p.echo("no"), p.echo(bytes([110])), p.echo(p).getValue() == p)
        fails(fn() { return p.raw(bytes([1, 0, 1, 0, 99, 0, 0, 0])) })"#;
    project.prints(
        &program(body),
        &[
            &format!("Err({error})"),
            "Ok(null) Ok(1) Ok(no) Ok(n) true",
            "PluginError: `ProbeBox.raw` of libprobe gave a malformed reply: tag 99 is unknown",
        ],
    );
}
