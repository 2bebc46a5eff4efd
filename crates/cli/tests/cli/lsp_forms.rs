//! The language server on patterns, defaults, generators, ranges and operators; its signature help and its inlay hints.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::editor::{Editor, position};
use crate::lsp::items;
use crate::once;
use crate::process::Folder;

const A: &str = "a.nyash";

pub const FORMS: &str = r#"box Person {
    name, age
    birth(name, age = 30) { (me.name, me.age) = (name, age) }
    operator +(years) { return new Person(me.name, me.age + years) }
    greet({word}, ...others) { return f"{word} {me.name} {others}" }
}
global LIMIT = 31, title
// Counts up.
function count(to, by = 1) {
    for i in 0..to step by { yield (i, "x") }
}
local {name, age: years} = new Person("Ann") + 1
local [first, ...rest] = [1.5, 2.5], span = 0..years
{title} = {title: "Dr"}
for (n, mark) in count(2) { print(n, mark, name, title, first, rest) }
print(match (years, new Person("Bo")) { (LIMIT, {"age": own}) => own, _ => 0 })
print(span.map(fn(k) { k * 0.5 }).sum(), new Person("Cy").greet(...[{word: "Hi"}]))
"#;

pub fn trials() -> Vec<Trial> {
    once![hover, definition, rename, completion, signature_help, inlay_hints].into()
}

fn editor() -> Editor {
    let mut editor = Editor::on("");
    assert_eq!(editor.set(A, FORMS), [Value::Null; 0]);
    editor
}

fn hover() {
    let mut editor = editor();
    for (around, wanted) in [
        ("box $Person", "box Person\n"),
        (
            "in $count",
            "function count(to: IntegerBox, by: IntegerBox = 1): IteratorBox<TupleBox<IntegerBox, StringBox>>\n",
        ),
        (").$greet", "Person.greet({word}: MapBox, ...others: ArrayBox"),
        ("operator $+", "Person.+(years: IntegerBox): Person\n"),
        ("to, $by", "local by: IntegerBox\n"),
        ("for $i", "local i: IntegerBox\n"),
        ("local {$name", "local name: StringBox\n"),
        ("$age: years", "Person.age: IntegerBox\n"),
        ("...$rest", "local rest: ArrayBox<FloatBox>\n"),
        ("$span =", "local span: RangeBox\n"),
        ("(n, $mark) in", "local mark: StringBox\n"),
        ("fn($k", "local k: IntegerBox\n"),
        ("span.$map", "RangeBox.map\n```\n`"),
        (".$sum", "IteratorBox.sum\n```\n`"),
    ] {
        let answer = editor.ask("hover", A, around, json!({})).unwrap();
        assert!(
            answer["contents"]["value"].as_str().is_some_and(|text| text.contains(wanted)),
            "{around}: {answer}"
        );
    }
}

fn definition() {
    let mut editor = editor();
    for (around, wanted) in [
        ("$age: years", &["name, «age»"][..]),
        ("\"$age\"", &["name, «age»"]),
        ("($LIMIT,", &["global «LIMIT» = 31, title"]),
        ("{$title} =", &["global LIMIT = 31, «title»"]),
        ("step $by", &["function count(to, «by» = 1) {"]),
        ("0..$years", &["local {name, age: «years»} = new Person(\"Ann\") + 1"]),
        ("span.$map", &[]),
    ] {
        let answer = editor.ask("definition", A, around, json!({})).unwrap();
        let found: Vec<_> =
            answer.as_array().unwrap().iter().map(|at| editor.marked(A, &at["range"])).collect();
        assert_eq!(found, wanted, "{around}");
    }
}

/// After each rename the program prints what it did before.
fn rename() {
    let mut editor = editor();
    let output = Folder::new().with(A, FORMS).nyash().args([A]).run().stdout;
    for (around, new, shows) in [
        ("mark, $name", "who", "local {name: who, age: years}"),
        ("local {$name", "who", "print(n, mark, who,"),
        ("$name, age\n", "label", "local {label: name, age: years}"),
        ("$age: years", "old", "{\"old\": own}"),
        ("31, $title", "rank", "{title: rank} = {title: \"Dr\"}"),
        ("{$word} {me", "hello", "greet({word: hello}, ...others)"),
        ("($LIMIT,", "MOST", "(MOST, {"),
        ("step $by", "step", "0..to step step"),
        (").$greet", "hail", ".hail(...["),
    ] {
        let changes = &editor.ask("rename", A, around, json!({ "newName": new })).expect(around)["changes"];
        let text = editor.edited(A, &changes[editor.uri(A)]);
        assert!(text.contains(shows), "{around}: {text}");
        Folder::new().with(A, text).nyash().args([A]).run().prints(&output);
    }
    for (text, reason) in [
        ("box B { operator $+(o) { } }", "language itself"),
        ("box B { $iterator() { yield 1 } }", "language itself"),
        ("print((0..3).$sum())", "not declared"),
        ("box B { $next() { } }\nfor each in [new B(), (0..1).iterator()] { each.next() }", "library method"),
        ("box B { $x = 1 }\nfor {x} in [new B(), {x: 1}] { }", "key of a map"),
    ] {
        editor.set(A, &text.replace('$', ""));
        let answer = editor.ask("rename", A, text, json!({ "newName": "other" }));
        assert!(answer.as_ref().is_err_and(|message| message.contains(reason)), "{text}: {answer:?}");
    }
}

fn completion() {
    let mut editor = editor();
    for (code, present, absent) in [
        ("span.$", "map contains length iterator", "next push"),
        ("count(1).$", "next isDone take toArray", "length contains"),
        ("(1, 2).$", "length toArray get", "push map"),
        ("for (a, b) in count(1) { b.$ }", "toUpperCase", "abs"),
        ("function uncalled() { yield 1; local text = 'a'; yield text.$ }", "toUpperCase", "abs"),
        ("box B { items = []\n all() { yield me.items.$ } }", "push", "abs"),
        ("function f(a, (b, c), d = $, e = 1) { }", "a b c", "d e"),
        ("print(...$)", "name years first rest span count yield", "n mark own"),
        ("box B { operator +(o) { $ } }", "o", "+"),
        ("function f(a: $) { }", "TupleBox IteratorBox Person", "count"),
        ("new $", "Person", "TupleBox IteratorBox RangeBox"),
    ] {
        let items = items(&mut editor, &format!("{FORMS}{code}"));
        let labels: Vec<_> = items.iter().map(|item| item["label"].as_str().unwrap()).collect();
        assert!(present.split(' ').all(|label| labels.contains(&label)), "{code}: {labels:?}");
        assert!(!absent.split(' ').any(|label| labels.contains(&label)), "{code}: {labels:?}");
        assert!(!labels.iter().any(|label| label.starts_with(['_', '#'])), "{code}: {labels:?}");
    }
    for text in ["(0..3).$", "(0..3).iterator().$", "(1, 2).$"] {
        let lacking = items(&mut editor, text).into_iter().filter(|item| item["documentation"].is_null());
        let lacking: Vec<_> =
            lacking.map(|item| item["label"].clone()).filter(|label| label != "fini").collect();
        assert_eq!(lacking, [Value::Null; 0], "{text}");
    }
    editor.set(A, "print(0..)");
    assert_eq!(
        editor.ask("completion", A, "..$", json!({ "context": { "triggerCharacter": "." } })),
        Ok(json!([]))
    );
}

fn signature_help() {
    let mut editor = editor();
    for (code, wanted) in [
        ("count($", "count(«to», by = 1)"),
        ("print(count([1, 2], $))", "count(to, «by = 1»)"),
        ("for x in count((1, 2), $", "count(to, «by = 1»)"),
        ("print(count(1, 2), $", "print(«...»)"),
        ("new Person('猫', $)", "Person(name, «age = 30»)"),
        ("new Person('a').greet({}, 2, 3, $)", "greet({word}, «...others»)"),
        ("local add = fn(a, b) { a + b }\nadd(1,\n    $)", "add(a, «b»)"),
        ("function f(a) { }\nfunction f(a, b) { }\nf(1, $)", "f(a, «b»)"),
        ("span.reduce(0, $", "reduce(start, «f»)"),
        ("rest.slice(f'{1}', $)", "slice(i, «[j]»)"),
        ("new ArrayBox(3, $)", "ArrayBox(n, «fill»)"),
        ("span.map(fn(x) { x + $1 })", ""),
        ("function g(a, $) { }", ""),
    ] {
        let text = format!("{FORMS}{code}");
        editor.set(A, &text.replace('$', ""));
        let answer = editor.ask("signatureHelp", A, &text, json!({})).unwrap();
        let shown = answer["activeSignature"].as_u64().map(|active| {
            let signature = &answer["signatures"][active as usize];
            let offsets =
                &signature["parameters"][answer["activeParameter"].as_u64().unwrap() as usize]["label"];
            let ([start, end], label) =
                ([0, 1].map(|side| offsets[side].as_u64().unwrap() as usize), &signature["label"]);
            let label = label.as_str().unwrap();
            format!("{}«{}»{}", &label[..start], &label[start..end], &label[end..])
        });
        assert_eq!(shown.unwrap_or_default(), wanted, "{code}");
    }
}

/// The text has each hint in `«»`.
fn inlay_hints() {
    let hinted = r#"global SIZES«: ArrayBox<IntegerBox>» = [1]
box Cat { birth(name«: StringBox») { me.name = name } label()«: StringBox» { return me.name } }
function split(n«: IntegerBox», by«: IntegerBox» = 2, unit: StringBox = "")«: TupleBox<IntegerBox, FloatBox>» { return (n / by, 0.5) }
function halves(...all«: ArrayBox<IntegerBox>»)«: IteratorBox<FloatBox>» { for n«: IntegerBox» in all { yield n / 2.0 } }
function uncalled(x) { print(x) }
local cat = new Cat("猫"), count = 0, found«: StringBox | null» = null, 名«: StringBox» = cat.label()
local (whole«: IntegerBox», _) = split(7), data = JSONBox.parse("1"), twice = fn(x«: FloatBox») { x * 2 }
for i«: IntegerBox», half«: FloatBox» in halves(1, 2) { found = 名; count += twice(half).floor() }
"#;
    let text: String = hinted.split(['«', '»']).step_by(2).collect();
    let mut editor = Editor::on(&text);
    let mut ask = |start| {
        let range = json!({ "start": position(&text, start), "end": position(&text, text.len()) });
        let hints = editor.ask("inlayHint", A, "$", json!({ "range": range })).unwrap();
        let edit = |hint: &Value| {
            let range = json!({ "start": hint["position"], "end": hint["position"] });
            json!({ "range": range, "newText": format!("«{}»", hint["label"].as_str().unwrap()) })
        };
        editor.edited(A, &hints.as_array().unwrap().iter().map(edit).collect())
    };
    assert_eq!(ask(0), hinted);
    assert_eq!(ask(text.find("for i").unwrap()).matches('«').count(), 2);
}
