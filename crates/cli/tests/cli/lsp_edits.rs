//! The language server keeps the user's text: its edits fit the document, and a rename is whole or refused.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::editor::Editor;
use crate::once;
use crate::process::Folder;

const A: &str = "a.nyash";
const LIB: &str = "lib.nyash";
const DECLARES: &str = "function twice(n) { return 2 * n }\n";
const USES: &str = "using \"../lib.nyash\"\nprint(twice(2))\n";

pub fn trials() -> Vec<Trial> {
    once![
        each_copy_of_a_file_keeps_its_text,
        a_rename_edits_every_copy_or_none,
        edits_spell_a_file_as_the_editor_does,
        a_name_that_is_not_utf8_is_the_same_file,
        changes_to_a_range_are_applied,
        edits_name_their_version,
        a_lost_change_stops_edits,
        every_request_is_answered,
        a_file_that_does_not_load_stops_a_rename,
        a_broken_file_that_is_unrelated_does_not,
        an_unreadable_folder_fails_no_request,
        a_rename_reaches_every_program,
        a_rename_tells_calls_apart_as_a_run_does,
        a_rename_that_would_miss_a_use_is_refused,
    ]
    .into()
}

fn formatted(editor: &mut Editor, name: &str) -> Result<String, String> {
    editor.ask("formatting", name, "$", json!({})).map(|edits| editor.edited(name, &edits))
}

/// With the library open.
fn editing(folder: Folder) -> Editor {
    let mut editor = Editor::new(folder.with(LIB, DECLARES));
    editor.set(LIB, DECLARES);
    editor
}

/// The files that a rename of the library's function edits.
fn rename_twice(editor: &mut Editor, library: &str) -> Result<Vec<String>, String> {
    let answer = editor.ask("rename", library, "$twice", json!({ "newName": "double" }))?;
    let uris = answer["changes"].as_object().unwrap().keys();
    let mut names: Vec<_> = uris.map(|uri| uri.replace(&editor.uri(""), "")).collect();
    names.sort();
    Ok(names)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(answer: Result<T, String>, reason: &str) {
    assert!(answer.as_ref().is_err_and(|message| message.contains(reason)), "{reason}: {answer:?}");
}

fn close(editor: &mut Editor, name: &str) {
    editor.notify("textDocument/didClose", json!({ "textDocument": { "uri": editor.uri(name) } }));
}

fn each_copy_of_a_file_keeps_its_text() {
    let mut editor = Editor::new(Folder::new().with(A, "print( 0 )"));
    symlink(A, editor.folder.path("link.nyash")).unwrap();
    editor.set(A, "print( \"unsaved\" )");
    assert_eq!(editor.set("link.nyash", "print( missing )").len(), 1);
    assert_eq!(formatted(&mut editor, A).unwrap(), "print(\"unsaved\")\n");
    assert_eq!(formatted(&mut editor, "link.nyash").unwrap(), "print(missing)\n");

    editor.notify("textDocument/didSave", json!({ "textDocument": { "uri": editor.uri(A) } }));
    assert!(editor.next_diagnostics(A).is_empty());
    close(&mut editor, "link.nyash");
    assert_eq!(formatted(&mut editor, A).unwrap(), "print(\"unsaved\")\n");
}

fn a_rename_edits_every_copy_or_none() {
    let mut editor = editing(Folder::new());
    symlink(LIB, editor.folder.path("link.nyash")).unwrap();
    editor.set("link.nyash", DECLARES);
    assert_eq!(rename_twice(&mut editor, LIB).unwrap(), [LIB, "link.nyash"]);

    editor.set("link.nyash", &format!("// Unsaved.\n{DECLARES}"));
    assert_refused(rename_twice(&mut editor, LIB), "open twice");
    close(&mut editor, "link.nyash");
    assert_eq!(rename_twice(&mut editor, LIB).unwrap(), [LIB]);
}

fn edits_spell_a_file_as_the_editor_does() {
    let folder = Folder::new().with("real/lib.nyash", DECLARES).with("real/app/a.nyash", USES);
    symlink("real", folder.path("link")).unwrap();
    let mut editor = Editor::start(folder, Some("link"), json!({}));
    editor.set("link/lib.nyash", DECLARES);
    assert_eq!(rename_twice(&mut editor, "link/lib.nyash").unwrap(), ["link/app/a.nyash", "link/lib.nyash"]);
}

fn a_name_that_is_not_utf8_is_the_same_file() {
    use std::os::unix::ffi::OsStrExt;

    let mut editor = editing(Folder::new().with("app/other.txt", ""));
    fs::write(editor.folder.path("app").join(std::ffi::OsStr::from_bytes(b"caf\xE9.nyash")), USES).unwrap();
    let uri = format!("{}caf%E9.nyash", editor.uri("app/"));
    let document = json!({ "uri": uri, "version": 1, "text": format!("\n\n{USES}") });
    editor.notify("textDocument/didOpen", json!({ "textDocument": document }));
    let answer = editor.ask("rename", LIB, "$twice", json!({ "newName": "double" })).unwrap();
    assert_eq!(answer["changes"][&uri][0]["range"]["start"]["line"], 3);
}

fn changes_to_a_range_are_applied() {
    let mut editor = Editor::on("print( \"🐱\", 1 )\nprint( 2 )");
    let change = |line, from, to, text| {
        let [start, end] = [from, to].map(|character: u32| json!({ "line": line, "character": character }));
        json!({ "range": { "start": start, "end": end }, "text": text })
    };
    let changes = [change(0, 13, 14, "10"), change(1, 7, 7, "4")];
    let params = json!({ "textDocument": { "uri": editor.uri(A) }, "contentChanges": changes });
    editor.notify("textDocument/didChange", params);
    let edits = editor.ask("formatting", A, "$", json!({})).unwrap();
    assert_eq!(edits[0]["newText"], "print(\"🐱\", 10)\nprint(42)\n");
}

fn edits_name_their_version() {
    let capabilities = json!({ "workspace": { "workspaceEdit": { "documentChanges": true } } });
    let folder = Folder::new().with(LIB, DECLARES).with("app/a.nyash", USES);
    let mut editor = Editor::start(folder, Some(""), capabilities);
    let document = json!({ "uri": editor.uri(LIB), "version": 7, "text": DECLARES });
    editor.notify("textDocument/didOpen", json!({ "textDocument": document }));
    let answer = editor.ask("rename", LIB, "$twice", json!({ "newName": "double" })).unwrap();
    let [saved, open] = [0, 1].map(|index| &answer["documentChanges"][index]);
    assert_eq!(saved["textDocument"], json!({ "uri": editor.uri("app/a.nyash"), "version": null }));
    assert_eq!(open["textDocument"], json!({ "uri": editor.uri(LIB), "version": 7 }));
    assert_eq!(editor.edited(LIB, &open["edits"]), DECLARES.replace("twice", "double"));
}

fn a_lost_change_stops_edits() {
    let mut editor = Editor::on("print( 1 )");
    editor.send_raw(
        r#"{"method": "textDocument/didChange", "params": {"contentChanges": [{"text": "\ud83d"}]}}"#,
    );
    assert_refused(formatted(&mut editor, A), "may have been lost");
    editor.set(A, "print( 2 )");
    assert_eq!(formatted(&mut editor, A).unwrap(), "print(2)\n");

    // The server has only the saved text of this file, and the editor another.
    let mut editor = editing(Folder::new().with("app/a.nyash", USES));
    let params = json!({ "textDocument": { "uri": editor.uri("app/a.nyash"), "text": "HALF" } });
    let opening = json!({ "method": "textDocument/didOpen", "params": params });
    editor.send_raw(opening.to_string().replace("HALF", r"\ud83d"));
    assert_refused(rename_twice(&mut editor, LIB), "a.nyash may have been lost");
    assert_eq!(formatted(&mut editor, LIB).unwrap(), DECLARES);
    close(&mut editor, "app/a.nyash");
    assert_eq!(rename_twice(&mut editor, LIB).unwrap(), ["app/a.nyash", LIB]);
}

fn every_request_is_answered() {
    let mut editor = Editor::on("");
    let cases: [(&[u8], Value, i32); 9] = [
        (br#"{"id": 9007199254740991, "method": "x"}"#, json!(9007199254740991_u64), -32601),
        (br#"{"id": 1.5, "method": "x"}"#, json!(1.5), -32601),
        (br#"{"id": null, "method": "x"}"#, Value::Null, -32601),
        (
            br#"{"id": "a", "method": "textDocument/rename", "params": {"newName": "\ud83d"}}"#,
            json!("a"),
            -32700,
        ),
        (
            b"{\"id\": 2, \"method\": \"textDocument/rename\", \"params\": {\"newName\": \"\xE9\"}}",
            json!(2),
            -32700,
        ),
        (br#"{"id": 3}"#, json!(3), -32600),
        (br#"{"id": 4, "method": 5}"#, json!(4), -32600),
        (br#"[]"#, Value::Null, -32600),
        (br#"{"id": 6, "meth"#, Value::Null, -32700),
    ];
    for (request, id, code) in cases {
        editor.send_raw(request);
        let response = editor.next_response();
        assert_eq!((&response["id"], &response["error"]["code"]), (&id, &json!(code)), "{response}");
    }
    assert_eq!(editor.request("shutdown", Value::Null), Ok(Value::Null));
}

fn a_file_that_does_not_load_stops_a_rename() {
    let latin1 = [USES.as_bytes(), b"// caf\xE9\n"].concat();
    let user = |text: &[u8]| Folder::new().with("app/a.nyash", text);
    let relies = "function four() { return twice(2) }";
    for (folder, reason) in [
        (user(USES.as_bytes()).with("app/nyash.toml", "[modules"), "nyash.toml:1"),
        (user(&latin1), "a.nyash:3: these bytes are not text"),
        (user(b"using helpers\nprint(twice(2))"), "cannot find `helpers`"),
        (user(format!("/* unclosed\n{USES}").as_bytes()), "a.nyash:1"),
        (user(b"using \"../lib.nyash\"\nusing \"gone.nyash\""), "cannot find `gone.nyash`"),
        (
            user(b"using \"b.nyash\"\n/* unclosed\nusing \"../lib.nyash\"").with("app/b.nyash", relies),
            "a.nyash:2",
        ),
    ] {
        let mut editor = editing(folder);
        assert_refused(rename_twice(&mut editor, LIB), reason);
        assert!(editor.ask("references", LIB, "$twice", json!({})).unwrap().is_array());
        assert!(editor.ask("rename", LIB, "($n)", json!({ "newName": "m" })).is_ok());
    }

    let mut editor = editing(user(USES.as_bytes()));
    fs::set_permissions(editor.folder.path("app/a.nyash"), Permissions::from_mode(0o000)).unwrap();
    assert_refused(rename_twice(&mut editor, LIB), "a.nyash: Permission denied");
}

fn a_broken_file_that_is_unrelated_does_not() {
    let folder = Folder::new()
        .with("app/a.nyash", USES)
        .with("old/latin1.nyash", b"print(\"caf\xE9\")")
        .with("old/half.nyash", "function twice(")
        .with("old/lost.nyash", "using nothing\nprint(twice_as_much())")
        .with("other/nyash.toml", "[modules")
        .with("other/a.nyash", "print(1)");
    symlink("someone@somewhere", folder.path(".#lib.nyash")).unwrap();
    assert_eq!(rename_twice(&mut editing(folder), LIB).unwrap(), ["app/a.nyash", LIB]);
}

fn an_unreadable_folder_fails_no_request() {
    for mode in [0o000, 0o444] {
        let mut editor = editing(Folder::new().with("app/a.nyash", USES).with("locked/b.nyash", "print(1)"));
        let locked = editor.folder.path("locked");
        fs::set_permissions(&locked, Permissions::from_mode(mode)).unwrap();
        let references = editor.ask("references", LIB, "$twice", json!({}));
        let renamed = rename_twice(&mut editor, LIB);
        fs::set_permissions(&locked, Permissions::from_mode(0o755)).unwrap();
        assert_eq!(references.unwrap().as_array().unwrap().len(), 2);
        assert_eq!(renamed.unwrap(), ["app/a.nyash", LIB]);
        assert!(editor.shown.last().unwrap().contains("locked"), "{:?}", editor.shown);
    }
}

fn a_rename_reaches_every_program() {
    let inner = |text: &str| text.replace("../lib", "../project/lib");
    let folder = Folder::new()
        .with("project/lib.nyash", DECLARES)
        .with("project/.ci/check.nyash", USES)
        .with("project/bin/tool", format!("#!/usr/bin/env nyash\n{USES}"))
        .with("project/bin/notes", USES)
        .with("project/a.nyash", "using \"../outside/used.nyash\"\nprint(1)")
        .with("outside/used.nyash", inner(USES))
        .with("outside/linked.nyash", inner(USES));
    symlink(".", folder.path("project/.again")).unwrap();
    symlink("../outside/linked.nyash", folder.path("project/link.nyash")).unwrap();
    let mut editor = Editor::start(folder, Some("project"), json!({}));
    editor.set("project/lib.nyash", DECLARES);
    assert_eq!(
        rename_twice(&mut editor, "project/lib.nyash").unwrap(),
        [
            "outside/linked.nyash",
            "outside/used.nyash",
            "project/.ci/check.nyash",
            "project/bin/tool",
            "project/lib.nyash"
        ]
    );

    // An editor that has opened one file has no workspace.
    let beside = Folder::new().with(A, USES.replace("../", ""));
    let in_project = Folder::new().with("nyash.toml", "").with("app/a.nyash", USES);
    for (folder, user) in [(beside, A), (in_project, "app/a.nyash")] {
        let mut editor = Editor::start(folder.with(LIB, DECLARES), None, json!({}));
        editor.set(LIB, DECLARES);
        assert_eq!(rename_twice(&mut editor, LIB).unwrap(), [user, LIB]);
    }
}

/// In each program, `$` marks the names that are one. A rename from any of them changes just those.
fn a_rename_tells_calls_apart_as_a_run_does() {
    let mut editor = Editor::on("");
    for marked in [
        "function $size(x) { return 1 }\nbox B { size() { return 2 }\n f() { return [size(), $size(0), 0 |> $size] } }\nprint(new B().f())",
        "function size(x) { return 1 }\nbox B { $size() { return 2 }\n f() { return [$size(), size(0), me.$size()] } }\nprint(new B().f())",
        "function $size() { return 1 }\nbox B { size(x) { return 2 }\n f() { return [$size(), (fn() { 0 |> size })()] } }\nprint(new B().f())",
        "function $size(x) { return 1 }\nbox B { size(x) { return 2 }\n f() { return [$size(0), me.size(0)] } }\nprint(new B().f())",
        "function $print(a, b, c) { return a }\nprint($print(1, 2, 3))",
        "box P { static $make() { return 1 } }\nbox C from P { f() { return $make() } }\nprint(new C().f(), P.$make())",
        "box $P { $P(x) { me.x = x } }\nbox C from $P { birth() { from $P.$P(1) } }\nprint(new C().x)",
        "box C { $area() { } }\nbox S { $area() { } }\nfunction of(s) { s.$area() }\nfunction test_s() { of(new S()) }\nof(new C())",
        "global $size = 3\nprint(f\"{1.5:>{$size * 2}.{$size}f}\")",
        "box B { $size() { return 3 } }\nprint(f\"{new B().$size():{new B().$size()}}\")",
        "box $P { birth() { }\n P() { return 1 } }\nprint(new $P().P())",
    ] {
        let text = marked.replace('$', "");
        let old: String =
            marked.split('$').nth(1).unwrap().chars().take_while(char::is_ascii_alphabetic).collect();
        let wanted = marked.replace(&format!("${old}"), "Other");
        editor.set(A, &text);
        for (at, _) in marked.match_indices('$') {
            let around = format!("{}$", marked[..at].replace('$', ""));
            let answer = editor.ask("rename", A, &around, json!({ "newName": "Other" })).expect(&around);
            assert_eq!(editor.edited(A, &answer["changes"][editor.uri(A)]), wanted, "{around}");
        }
        let before = Folder::new().nyash().code(&text).run();
        Folder::new().nyash().code(&wanted).run().prints(&before.stdout);
    }
}

fn a_rename_that_would_miss_a_use_is_refused() {
    let mut editor = Editor::new(Folder::new());
    for (text, reason) in [
        ("box $P { }\nprint(new P().typeName() == \"P\")", "may stand for the type"),
        ("enum $E { V }\nprint(match E::V.typeName() { \"E\" => 1, _ => 0 })", "may stand for the type"),
        ("box $P { }\nfor name in [\"P\"] { print(new P().is(name)) }", "may stand for the type"),
        (
            "box $Oops { }\ntry { throw new ErrorBox(\"a\", \"Oops\") } catch (Oops e) { }",
            "may stand for the type",
        ),
        ("box $TypeError { }\ntry { 1 + null } catch (TypeError e) { }", "an error of the library"),
        ("box $Array { }\nprint([].is(\"Array\"))", "an error of the library"),
        ("box C { $inspect() { } }\nfor x in [1, new C()] { x.inspect() }", "language itself"),
        ("box D from ArrayBox { $length(x) { } }\nprint(new D().length())", "library method"),
        ("box $P { P() { } }\nnew P().P()", "would miss a use"),
    ] {
        editor.set(A, &text.replace('$', ""));
        assert_refused(editor.ask("rename", A, text, json!({ "newName": "Other" })), reason);
    }
    editor.set(A, "box P { }\ntry { 1 + null } catch (P e) { }");
    assert_refused(editor.ask("rename", A, "box $P", json!({ "newName": "Error" })), "is in use");
    editor.set(A, "box P { }\nprint(\"P\", new P().is(\"P\"))");
    assert!(editor.ask("rename", A, "box $P", json!({ "newName": "Other" })).is_ok());
}
