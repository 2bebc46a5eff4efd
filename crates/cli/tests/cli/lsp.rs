//! The language server, as an editor sees it.

use std::fs;

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::editor::{Editor, position};
use crate::once;
use crate::process::{Folder, repository};

const A: &str = "a.nyash";
const LIBRARY: &str = "my lib/図形.nyash";

const SHAPES: &str = r#"interface Shape { area() }

// A circle, <b>round</b>.
box Circle implements Shape {
    radius
    private secret = 1
    birth(radius) { me.radius = radius; me.tags = ["round"] }
    area() { return 3.14 * me.radius * me.radius }
    static unit() { return new Circle(1.0) }
}

box Square implements Shape {
    side = 2
    area() { return me.side * me.side }
}

box Field { area() { return "a meadow" } }
enum Paint { Clear, Solid { colour: StringBox } }
static box Registry { count() { return 0 } }
"#;

const MAIN: &str = r#"using "my lib/図形.nyash" as Reg

function total(shapes) { return shapes.map(fn(shape) { shape.area() }).sum() }

local 円 = new Circle(2.0), shapes = [円, new Square()]
print("🐱🐱", total(shapes), 円.radius, 円.tags.length(), new Field().area(), Reg.count())
local paint = Paint::Solid { colour: "red" }
print(match paint { Solid { colour } => colour, Clear => "" }, 円.is("Circle"), MathBox.sqrt(2))
"#;

pub fn trials() -> Vec<Trial> {
    once![
        life_cycle,
        diagnostics_follow_edits,
        diagnostics_follow_imports,
        positions_on_odd_lines,
        hover,
        the_whole_library_has_documentation,
        completion,
        definition,
        references,
        rename,
        rename_refuses_to_change_the_meaning,
        outline,
        formatting,
        half_typed_code,
    ]
    .into()
}

/// The main file is open, and the library only saved.
fn project() -> Editor {
    let mut editor = Editor::new(Folder::new().with(LIBRARY, SHAPES).with(A, MAIN));
    assert_eq!(editor.set(A, MAIN), [Value::Null; 0]);
    editor
}

/// The lines that some locations are on.
fn places(editor: &Editor, locations: Result<Value, String>) -> Vec<String> {
    let place = |location: &Value| {
        let name = [A, LIBRARY].into_iter().find(|name| location["uri"] == editor.uri(name)).unwrap();
        editor.marked(name, &location["range"])
    };
    locations.unwrap().as_array().unwrap().iter().map(place).collect()
}

/// The items at the `$` of a text.
pub fn items(editor: &mut Editor, text: &str) -> Vec<Value> {
    editor.set(A, &text.replace('$', ""));
    editor.ask("completion", A, text, json!({})).unwrap().as_array().unwrap().clone()
}

fn life_cycle() {
    let mut editor = Editor::on("");
    assert!(editor.request("textDocument/moniker", json!({})).unwrap_err().contains("not supported"));
    assert!(editor.request("textDocument/hover", json!([1])).unwrap_err().contains("not open"));
    assert_eq!(editor.set("untitled:Untitled-1", "print(x)").len(), 1);
    assert_eq!(editor.request("shutdown", Value::Null), Ok(Value::Null));
    editor.leave().prints("");
    assert_eq!(Editor::on("").leave().status, 1);
    assert_eq!(Folder::new().nyash().args(["lsp", "--stdio"]).run().status, 1);
}

fn diagnostics_follow_edits() {
    let mut editor = Editor::on("");
    let found = editor.set(A, "local 名前 = \"🐱猫\"\r\nprint(\"🐱\", 名前.lenght())\r\nlocal unused\r\n");
    assert_eq!(editor.marked(A, &found[0]["range"]), "print(\"🐱\", 名前.«lenght()»)");
    assert_eq!(
        found[0]["message"],
        "no method `lenght` on StringBox\ndid you mean `length`?\nraises NameError"
    );
    assert_eq!(found.iter().map(|each| &each["severity"]).collect::<Vec<_>>(), [1, 2]);
    assert!(editor.set(A, "new FileBox(\"ran.txt\").write(1)").is_empty());
    assert!(!editor.folder.path("ran.txt").exists());
}

fn diagnostics_follow_imports() {
    let mut editor = project();
    editor.set(LIBRARY, &SHAPES.replace("count()", "size()"));
    assert!(editor.next_diagnostics(A)[0]["message"].to_string().contains("no method `count` on Registry"));

    editor.set(LIBRARY, "\nbox {");
    let found = editor.next_diagnostics(A);
    assert_eq!(editor.marked(A, &found[0]["range"]), "using «\"my lib/図形.nyash\"» as Reg");
    assert!(found[0]["message"].as_str().unwrap().starts_with("in 図形.nyash:2: "));

    editor.notify("textDocument/didClose", json!({ "textDocument": { "uri": editor.uri(LIBRARY) } }));
    assert!(editor.next_diagnostics(LIBRARY).is_empty() && editor.next_diagnostics(A).is_empty());

    fs::write(editor.folder.path("nyash.toml"), "[modules").unwrap();
    editor.notify("workspace/didChangeWatchedFiles", json!({ "changes": [] }));
    assert!(editor.next_diagnostics(A)[0]["message"].to_string().contains("nyash.toml:1"));
}

fn positions_on_odd_lines() {
    let mut editor = Editor::on("");
    let found = editor.set(A, &format!("\u{FEFF}print(\"{}\", x)\rprint(y)", "猫🐱".repeat(1000)));
    let starts: Vec<_> = found.iter().map(|each| each["range"]["start"].clone()).collect();
    assert_eq!(starts, [json!({ "line": 0, "character": 3011 }), json!({ "line": 1, "character": 6 })]);

    editor.set(A, "local 𠮷 = 1\nprint(𠮷)");
    for (line, character, is_on_name) in [(0, 7, true), (0, 99, false), (99, 0, false)] {
        let params = json!({ "textDocument": { "uri": editor.uri(A) }, "position": { "line": line, "character": character } });
        assert_eq!(editor.request("textDocument/hover", params).unwrap().is_object(), is_on_name);
    }
}

fn hover() {
    let mut editor = project();
    editor.set(LIBRARY, SHAPES);
    for (name, around, wanted) in [
        (A, "local $円", "local 円: Circle\n"),
        (A, "\", total(sha$pes)", "local shapes: ArrayBox<Circle | Square>\n"),
        (A, "fn($shape)", "local shape: Circle | Square\n"),
        (A, "\", $total", "function total(shapes: ArrayBox<Circle | Square>): "),
        (A, "円.$radius", "Circle.radius: FloatBox"),
        (A, "円.$tags", "Circle.tags: ArrayBox<StringBox>"),
        (A, "Field().$area", "Field.area(): StringBox"),
        (A, "new $Circle", "box Circle implements Shape\n```\nA circle, \\<b\\>round"),
        (A, "Paint::$Solid", "Solid { colour: StringBox }"),
        (A, "$Reg.count", "static box Registry"),
        (A, ".$sum", "`sum` (of numbers; 0 when empty)"),
        (A, "$print", "joined by a space"),
        (A, ".$sqrt", "by IEEE rules"),
        (A, "$MathBox", "`floor`, `ceil`, `round` (integers)"),
        (A, "円.$is", "Every value"),
        (LIBRARY, "$side = 2", "Square.side: IntegerBox"),
        (LIBRARY, "$unit", "Circle.unit(): Circle"),
    ] {
        let answer = editor.ask("hover", name, around, json!({})).unwrap();
        assert!(
            answer["contents"]["value"].as_str().is_some_and(|text| text.contains(wanted)),
            "{around}: {answer}"
        );
    }
}

fn the_whole_library_has_documentation() {
    let mut editor = Editor::on("");
    let boxes = items(&mut editor, "new $");
    assert!(boxes.len() > 20);
    let mut texts: Vec<_> =
        ["env.$", "env.console.$", "env.canvas.$", "env.gc.$", "MathBox.$"].map(String::from).into();
    texts.extend(
        boxes
            .iter()
            .map(|item| format!("box B from {} {{ f() {{ me.$ }} }}", item["label"].as_str().unwrap())),
    );
    let is_lacking = |item: &Value| item["documentation"].is_null() && item["kind"] != 9;
    let mut lacking = Vec::new();
    for text in texts {
        let labels =
            items(&mut editor, &text).into_iter().filter(is_lacking).map(|item| item["label"].clone());
        lacking.extend(
            labels.filter(|label| label != "f" && label != "fini").map(|label| format!("{text}: {label}")),
        );
    }
    assert_eq!(lacking, [""; 0]);
}

fn completion() {
    let mut editor = project();
    for (code, present, absent) in [
        ("円.$", "area radius tags toString", "secret side birth unit print"),
        ("円.ra$\nprint(1)", "radius", "push"),
        ("円.$\nprint(1)", "radius", "push"),
        ("print(\"🐱\", [円.tags[0].$", "toUpperCase", "push"),
        ("print(f\"{1:>{円.$}}\")", "radius", "push"),
        ("if shapes.$", "push", "area"),
        ("shapes.map(fn(each) { each.$ })", "radius side", "push"),
        ("function uncalled(x) { x.$ }", "radius push", "total"),
        ("box B { private items = []\n f() { me.$ } }", "items f", "radius"),
        ("box B { items = []\n f() { me.items.$ } }", "push", "radius"),
        ("box B from ArrayBox { f() { return tot$(1) } }", "total print f", "radius"),
        ("Circle.$", "unit", "area"),
        ("Reg.$", "count", "area"),
        ("env.$", "console get", "log"),
        ("local p = Paint::$", "Clear Solid", "print"),
        ("local p = new Ci$", "Circle ArrayBox", "Shape Paint total"),
        (
            "{ local hidden = 1 }\nprint(sha$)\nlocal later",
            "shapes 円 total print Circle Reg env while",
            "hidden later shape",
        ),
        ("function f(given) { return $ }", "given total", "shapes"),
        ("// 円.$", "", "radius print"),
        ("print(\"円.$\")", "", "radius print"),
        ("local $", "", "print"),
    ] {
        let items = items(&mut editor, &format!("{MAIN}{code}"));
        let labels: Vec<_> = items.iter().map(|item| item["label"].as_str().unwrap()).collect();
        assert!(present.split_whitespace().all(|label| labels.contains(&label)), "{code}: {labels:?}");
        assert!(!absent.split(' ').any(|label| labels.contains(&label)), "{code}: {labels:?}");
    }
}

fn definition() {
    let mut editor = project();
    for (around, wanted) in [
        ("new $Square", &["box «Square» implements Shape {"][..]),
        ("円.ra$dius", &["«radius»"]),
        ("円.tags$", &["birth(radius) { me.radius = radius; me.«tags» = [\"round\"] }"]),
        (
            "shape.$area",
            &["«area»() { return 3.14 * me.radius * me.radius }", "«area»() { return me.side * me.side }"],
        ),
        ("$Clear =>", &["enum Paint { «Clear», Solid { colour: StringBox } }"]),
        ("$Reg.count", &["static box «Registry» { count() { return 0 } }"]),
        ("match $paint", &["local «paint» = Paint::Solid { colour: \"red\" }"]),
        ("my $lib", &["«»interface Shape { area() }"]),
        ("$print", &[]),
    ] {
        let answer = editor.ask("definition", A, around, json!({}));
        assert_eq!(places(&editor, answer), wanted, "{around}");
    }
}

fn references() {
    let mut editor = Editor::new(Folder::new().with(LIBRARY, SHAPES).with(A, MAIN));
    editor.set(LIBRARY, SHAPES);
    let mut ask = |around, with_declaration| {
        let answer = editor.ask(
            "references",
            LIBRARY,
            around,
            json!({ "context": { "includeDeclaration": with_declaration } }),
        );
        places(&editor, answer)
    };
    assert_eq!(
        ask("{ $area() }", false),
        ["function total(shapes) { return shapes.map(fn(shape) { shape.«area»() }).sum() }"]
    );
    assert_eq!(ask("{ $area() }", true).len(), 4);
    assert_eq!(ask("Field { $area", true).len(), 2);
    assert_eq!(ask("birth($radius", true).len(), 2);
    assert_eq!(ask("me.$radius", true).len(), 5);
}

/// After each rename the program prints what it did before.
fn rename() {
    let editor = &mut project();
    let output = editor.folder.nyash().args([A]).run().stdout;
    for (around, new, count, shows) in [
        ("shape.$area", "面積", 4, "new Field().area()"),
        ("new $Circle", "Disc", 4, "円.is(\"Disc\")"),
        ("円.$tags", "labels", 2, "円.labels.length()"),
        ("local $円", "𠮷", 5, "total(shapes), 𠮷.radius"),
        ("total($shapes) {", "all", 2, "total(all) { return all.map"),
        ("{ $colour: \"red", "hue", 3, "Solid { hue: colour } => colour"),
        ("=> $colour", "c", 2, "Solid { colour: c } => c,"),
        ("Paint::$Solid", "Filled", 3, "{ Filled { colour }"),
        ("$Reg.count", "R", 2, "as R\n"),
    ] {
        assert!(editor.ask("prepareRename", A, around, json!({})).unwrap().is_object());
        let changes = &editor.ask("rename", A, around, json!({ "newName": new })).unwrap()["changes"];
        let [main, library] = [A, LIBRARY].map(|name| editor.edited(name, &changes[editor.uri(name)]));
        assert_eq!(changes.to_string().matches("newText").count(), count, "{around}");
        assert!(main.contains(shows), "{main}");
        Folder::new().with(A, main).with(LIBRARY, library).nyash().args([A]).run().prints(&output);
    }
}

fn rename_refuses_to_change_the_meaning() {
    let mut editor = Editor::on("");
    for (text, new, reason) in [
        ("local $a = 1", "loop", "not a name"),
        ("local $a = 1", "b c", "not a name"),
        ("local $a = 1, b = 2", "b", "would cause an error"),
        ("local $a = 1\n{ local b = 2\nprint(a, b) }", "b", "is in use"),
        ("global G = 1\nlocal $a = 2\nprint(G, a)", "G", "is in use"),
        ("function $show(x) { }\nshow(1)\nprint(2)", "print", "is in use"),
        ("box B { $a, b }", "b", "is in use"),
        ("$print(1)", "say", "not declared"),
        ("[].$push(1)", "add", "not declared"),
        ("box B { $get(i) { } }\nnew B()[0]", "item", "language itself"),
        ("box B { $push(x) { } }\nfor each in [new B(), []] { each.push(1) }", "add", "library method"),
        ("box B { $name }\nprint(new B().name, fn() { return {} }.call().name)", "title", "key of a map"),
        ("local $a = 1\nprint(a +)", "b", "first fix the error"),
    ] {
        editor.set(A, &text.replace('$', ""));
        let answer = editor.ask("rename", A, text, json!({ "newName": new }));
        assert!(answer.as_ref().is_err_and(|message| message.contains(reason)), "{text}: {answer:?}");
    }
}

fn outline() {
    fn names(symbols: &Value) -> String {
        let name = |symbol: &Value| match names(&symbol["children"]) {
            children if children.is_empty() => symbol["name"].as_str().unwrap().to_owned(),
            children => format!("{}({children})", symbol["name"].as_str().unwrap()),
        };
        symbols.as_array().into_iter().flatten().map(name).collect::<Vec<_>>().join(" ")
    }
    let mut editor = Editor::on(&format!("global A, B\nfunction broken() {{ print(1 + }}\n{SHAPES}"));
    let symbols = editor.ask("documentSymbol", A, "$", json!({})).unwrap();
    let wanted = "A B broken Shape(area) Circle(radius secret birth area unit) Square(side area) Field(area) \
        Paint(Clear Solid) Registry(count)";
    assert_eq!(names(&symbols), wanted);
    assert_eq!(editor.marked(A, &symbols[4]["selectionRange"]), "box «Circle» implements Shape {");
}

fn formatting() {
    let mut editor = Editor::on("local  a=1\r\nprint( a,\"🐱\" )");
    let edits = editor.ask("formatting", A, "$", json!({})).unwrap();
    assert_eq!(editor.edited(A, &edits), "local a = 1\r\nprint(a, \"🐱\")\r\n");
    editor.set(A, "print( 1 +");
    assert_eq!(editor.ask("formatting", A, "$", json!({})), Ok(json!([])));
}

/// Programs that end too soon, or lack a piece, with every request made at the cut.
fn half_typed_code() {
    let mut editor = Editor::on("");
    let calculator = fs::read_to_string(repository().join("examples/calculator.nyash")).unwrap();
    let shapes = format!("{SHAPES}{}", MAIN.split_once('\n').unwrap().1);
    for (text, step) in [(calculator, 61), (shapes, 13), (crate::lsp_forms::FORMS.into(), 17)] {
        for cut in (0..text.len()).step_by(step).map(|cut| text.floor_char_boundary(cut)) {
            for rest in ["", &text[text.floor_char_boundary(cut + cut % 9 + 1)..]] {
                editor.set(A, &[&text[..cut], rest].concat());
                let params = json!({ "textDocument": { "uri": editor.uri(A) }, "position": position(&text, cut), "newName": "z" });
                for method in [
                    "hover",
                    "completion",
                    "signatureHelp",
                    "inlayHint",
                    "definition",
                    "references",
                    "rename",
                    "documentSymbol",
                    "formatting",
                ] {
                    let answer = editor.request(&format!("textDocument/{method}"), params.clone());
                    assert!(
                        answer.is_ok() || method == "rename",
                        "{method} in {}: {answer:?}",
                        editor.text(A)
                    );
                }
            }
        }
    }
    editor.request("shutdown", Value::Null).unwrap();
    editor.leave().prints("");
}
