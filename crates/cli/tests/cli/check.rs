//! `nyash check`. That it passes every correct program of the repository is tested in `programs`.

use std::fs;

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::once;
use crate::process::{Ended, Folder, repository};

const TODO: &str = "examples/todo.nyash";
const CALCULATOR: &str = "examples/calculator.nyash";
const NBODY: &str = "bench/nbody/main.nyash";
const GRAPH: &str = "bench/graph_search/main.nyash";
const TREES: &str = "bench/binary_trees/main.nyash";

/// A file, a piece of it, what takes its place, and the error that this must cause on that line.
const PLANTED: &[[&str; 4]] = &[
    [TODO, "scratch.path()", "scratch.paht()", "no method `paht` on TempDirBox"],
    [TODO, "store.finish(args[1]", "store.finnish(args[1]", "no method `finnish` on Store"],
    [TODO, "args.isEmpty()", "args.empty()", "no method `empty` on ArrayBox"],
    [TODO, "new Store(\"todo.json\")", "new Store()", "`new Store` takes 1 argument, not 0"],
    [TODO, "new Store(path).add", "new Stroe(path).add", "no box named `Stroe`"],
    [TODO, "store.finish(1)", "store.finish(store.first)", "no field `first` on Store"],
    [TODO, "store.list()", "store.tasks.length()", "`tasks` is private in Store"],
    [TODO, "env.console.error(", "env.console.err(", "no function `env.console.err`"],
    [CALCULATOR, "TOKEN.findAll(text)", "TOKEN.findAll()", "`RegexBox.findAll` takes 1 argument, not 0"],
    [CALCULATOR, "word.toFloat()", "word.toDouble()", "no method `toDouble` on StringBox"],
    [CALCULATOR, "me.at += 1", "me.position += 1", "no field `position` on Parser"],
    [CALCULATOR, "local expr = me.sum()", "local expr = me.sum(1)", "`Parser.sum` takes 0 arguments, not 1"],
    [CALCULATOR, "Token::Symbol(word)", "Token::Symbl(word)", "Symbl"],
    [NBODY, "b.mass * pull", "b.mas * pull", "no field `mas` on Body"],
    [NBODY, "a.vy = a.vy", "a.wy = a.vy", "no field `wy` on Body"],
    [NBODY, "math.sqrt(squared)", "math.sqroot(squared)", "no method `sqroot` on MathBox"],
    [NBODY, "advance(bodies, 0.01)", "advance(bodies)", "`advance` takes 2 arguments, not 1"],
    [NBODY, "loop(step < steps)", "loop(advance(bodies, steps))", "null is not a condition"],
    [NBODY, "n = bodies.length()", "n = bodies.lenght()", "no method `lenght` on ArrayBox"],
    [NBODY, "energy(bodies).toFixed(9)", "energy(bodies).toFixd(9)", "no method `toFixd` on FloatBox"],
    [NBODY, "local bodies = makeSystem()", "local bodies = makeSytem()", "no function `makeSytem`"],
    [GRAPH, "here.cost + road.cost", "here.cost + road.price", "no field `price` on Road"],
    [GRAPH, "connect(i, random.below(SIDE * SIDE), 60)", "connect(i, 60)", "takes 3 arguments, not 2"],
    [GRAPH, "!heap.isEmpty()", "heap", "Heap is not a condition"],
    [GRAPH, "!hops.has(road.to)", "!hops.set(road.to, 0)", "null is not a condition"],
    [GRAPH, "reached += towns.length()", "reached += towns", "cannot apply `+` to IntegerBox and ArrayBox"],
    [TREES, "count(tree.right)", "count(tree.rigth)", "no field `rigth` on Tree"],
    [TREES, "tree.left == null", "tree.left", "is not a condition"],
    [TREES, "count(kept)", "count(keep)", "`keep` is not declared"],
];

pub fn trials() -> Vec<Trial> {
    let planted = PLANTED.iter().enumerate().map(|(number, planted)| {
        Trial::test(format!("check::planted_{number}"), move || {
            finds_planted_mistake(planted);
            Ok(())
        })
    });
    let others = once![
        report_for_people,
        json_for_tools,
        lints,
        one_mistake_hides_no_other,
        mistakes_in_what_the_language_calls,
        doubtful_mistakes_are_warnings,
        a_flag_excuses_only_what_it_decides,
        libraries_are_checked_with_their_programs,
        runs_nothing_and_loads_no_library,
        names_that_lead_nowhere,
        goes_on_after_a_bad_file,
        files_as_they_are_saved,
        deep_nesting,
    ];
    planted.chain(others).collect()
}

fn findings(ended: &Ended) -> Vec<Value> {
    serde_json::from_str(&ended.stdout).unwrap_or_else(|_| panic!("{ended:#?}"))
}

/// Each finding of a folder as `FILE:LINE SEVERITY MESSAGE`.
fn summary(folder: &Folder) -> Vec<String> {
    let ended = folder.nyash().args(["check", "--format", "json"]).run();
    let found = findings(&ended);
    assert_eq!(ended.status, i32::from(found.iter().any(|finding| finding["severity"] == "error")));
    let line = |finding: &Value| {
        let [file, severity, message] =
            ["file", "severity", "message"].map(|key| finding[key].as_str().unwrap());
        format!("{file}:{} {severity} {message}", finding["line"])
    };
    found.iter().map(line).collect()
}

pub fn of_source(source: &str) -> Vec<String> {
    summary(&Folder::new().with("a.nyash", source))
}

fn finds_planted_mistake([file, right, wrong, message]: &[&str; 4]) {
    let source = fs::read_to_string(repository().join(file)).unwrap();
    let line = source[..source.find(right).expect("the file has changed")].matches('\n').count() + 1;
    let found = of_source(&source.replacen(right, wrong, 1));
    let is_it = |one: &String| one.starts_with(&format!("a.nyash:{line} error ")) && one.contains(message);
    assert!(matches!(&found[..], [one] if is_it(one)), "wanted {message:?} on line {line}: {found:#?}");
}

fn report_for_people() {
    let folder = Folder::new().with("report.nyash", "local rows = [], total\nprint(rows.lenght())\n");
    let ended = folder.nyash().args(["check", "report.nyash"]).run();
    assert_eq!((ended.status, &*ended.stdout), (1, ""));
    insta::assert_snapshot!(ended.stderr);
}

fn json_for_tools() {
    let folder = Folder::new().with("a.nyash", "print(\"猫🐱\".lenght())").with("good.nyash", "print(1)");
    let expected = json!({
        "severity": "error", "file": "a.nyash", "line": 1, "column": 12, "end_line": 1, "end_column": 20,
        "message": "no method `lenght` on StringBox", "label": "raises NameError", "hint": "did you mean `length`?",
        "notes": [],
    });
    let absent = json!({
        "severity": "error", "file": "nope.nyash",
        "message": "cannot read nope.nyash: No such file or directory (os error 2)",
    });
    let ended = folder.nyash().args(["check", "--format", "json", "nope.nyash", "."]).run();
    assert_eq!((ended.status, findings(&ended)), (1, vec![absent, expected]));
    folder.nyash().args(["check", "--format", "json", "good.nyash"]).run().prints("[]\n");
}

fn lints() {
    let source = "box Lock { fini() { print(0) } }
        function f(n, unused) {
            local written = 1, _held = 2, lock = new Lock(), captured = 3
            written = 2
            print(1 << n + 1, (1 << n) + 1, fn() { captured })
            if n { return 1 } else { throw 2 }
            print(3)
        }
        f(1, 2)
        box Job { id, func start() { } async stop() { } }";
    let expected = [
        "a.nyash:3 warning `written` is never used",
        "a.nyash:5 warning `<<` is mixed with `+` without parentheses",
        "a.nyash:7 warning this code is never reached",
        "a.nyash:10 warning `func` before a method means nothing",
        "a.nyash:10 warning `async` before a method declares a field",
    ];
    assert_eq!(of_source(source), expected);
}

fn one_mistake_hides_no_other() {
    let found = of_source("local a = [1]\na.psuh(2)\nprint(a.lenght())\nif null { }\nprint(new Nothing())");
    let lines: Vec<_> = found.iter().map(|finding| &finding[..15]).collect();
    assert_eq!(lines, [2, 3, 4, 5].map(|line| format!("a.nyash:{line} error")));
}

fn mistakes_in_what_the_language_calls() {
    let found = of_source("box B { x\n toString() { return me.y }\n fini() { me.close() } }\nprint(new B())");
    assert_eq!(found, ["a.nyash:2 error no field `y` on B", "a.nyash:3 error no method `close` on B"]);
}

fn doubtful_mistakes_are_warnings() {
    for source in [
        "try { [].nothing() } catch (e) { }",
        "function f() { [].nothing() }\ntry { f() } catch (NameError e) { }",
        "function f(g) { try { g() } catch (e) { } }\nf(fn() { new Absent() })",
        "box B { fini() { [].nothing() } }\ntry { new B().fini() } catch (e) { }",
        "box B { toString() { [].nothing() } }\ntry { print(new B()) } catch (e) { }",
        "function unused() { [].nothing() }\nprint(1)",
        "global DEBUG = false\nif DEBUG { new DebugBox() }",
        "local flag = [].length() > 0\nif flag { [].nothing() }",
        "local ok = [].length() == 0\nif ok { print(1) } else { new Absent() }",
        "local ok = [].length() == 0\nok or nothing()",
        "function f(x, verbose) { return verbose ? x.dump() : x }\nf(1, false)",
        "function f(mode) { match mode { \"a\" => 1, _ => nothing() } }\nf(\"a\")",
        "box B { level = 0\n go() { if me.level > 1 and [].isEmpty() { me.trace() } }\n trace() { me.log() }
            log() { new Absent() } }\nnew B().go()",
        "box Tracer { birth() { new Absent() } }\nfunction f(on) { if on { new Tracer() } }\nf(false)",
        "local last = null\nfor i in 0..1 { if i > 0 { last.length() } }",
        "try { print(1) } catch (e) { e.nothing() }",
        "function size(x, isText) { if isText { return x.length() } return 0 }\nprint(size(1, [].length() > 0))",
    ] {
        let folder = Folder::new().with("a.nyash", source);
        assert_eq!(folder.nyash().args(["a.nyash"]).run().status, 0, "{source}");
        assert!(
            matches!(&summary(&folder)[..], [one] if one.contains(" warning ")),
            "{source}: {:?}",
            summary(&folder)
        );
    }
}

fn a_flag_excuses_only_what_it_decides() {
    for source in [
        "function main(args) { local on = args.isEmpty(); if on { print(1) }; [].nothing() }",
        "function main(args) { local on = args.isEmpty(); if on { f() }; f() } function f() { [].nothing() }",
        "function main(args) { if args.length() > 1 { [].nothing() } }",
        "function main(args) { if args.nothing == 1 { print(1) } }",
        "function f(n) { if n > 0 { f(n - 1) }; [].nothing() }",
    ] {
        assert!(matches!(&of_source(source)[..], [one] if one.contains(" error no ")), "{source}");
    }
}

fn libraries_are_checked_with_their_programs() {
    let folder = Folder::new()
        .with("a/part.nyash", "function show() { print(TITLE.lenght()) }")
        .with("alone.nyash", "function f() { return new Absent() }")
        .with("one.nyash", "using \"a/part.nyash\"\nglobal TITLE = \"1\"\nprint(TITLE)")
        .with("two.nyash", "using \"a/part.nyash\"\nglobal TITLE = \"2\"\nshow()");
    let expected =
        ["a/part.nyash:1 error no method `lenght` on StringBox", "alone.nyash:1 error no box named `Absent`"];
    assert_eq!(summary(&folder), expected);
}

/// Loading this library would fail, since it is only text.
fn runs_nothing_and_loads_no_library() {
    let project = "[libraries.libbad]\npath = \"libbad.so\"\nboxes = [\"BadBox\"]\n[libraries.libbad.BadBox]\ntype_id = 7\n";
    let folder = Folder::new()
        .with("nyash.toml", project)
        .with("libbad.so", "no library")
        .with("a.nyash", "new FileBox(\"ran.txt\").write(1)\nnew BadBox(1, 2).anything().more()");
    assert_eq!(summary(&folder), [""; 0]);
    assert!(!folder.path("ran.txt").exists());
    folder.nyash().args(["a.nyash"]).run().fails(1, "libbad");
}

fn names_that_lead_nowhere() {
    let main = "using app.absent
        using \"./lib.nyash\"
        global EARLY = late(false), LATE = 1
        function late(reads) { return reads ? LATE : 0 }
        try { } catch (Oops e) { }
        absent.run()";
    let folder = Folder::new()
        .with("nyash.toml", "[module_roots]\napp = \"src\"")
        .with("lib.nyash", "private box Oops { }")
        .with("a.nyash", main);
    let expected = [
        "a.nyash:1 warning cannot find `app.absent`",
        "a.nyash:5 warning `Oops` is only a kind of error here, not a box",
        "a.nyash:6 error cannot find `app.absent`",
    ];
    assert_eq!(summary(&folder), expected);
    assert_eq!(
        of_source("global A = B, B = 1"),
        ["a.nyash:1 error the global `B` is read before its initialiser has run"]
    );
}

fn goes_on_after_a_bad_file() {
    let folder = Folder::new()
        .with("a.nyash", b"print(1)\n\xFF\xFF")
        .with("b.nyash", "using \"absent.nyash\"")
        .with("c/nyash.toml", "[modules")
        .with("c/c.nyash", "print(1)")
        .with("d.nyash", "print(1 +)");
    let found = summary(&folder);
    let wanted =
        ["nyash.toml:1", "a.nyash:2 error these bytes", "b.nyash:1 error cannot find", "d.nyash:1 error"];
    assert!(found.len() == 4 && found.iter().zip(wanted).all(|(one, part)| one.contains(part)), "{found:#?}");
    folder.nyash().args(["check", "absent.nyash"]).run().fails(1, "cannot read absent.nyash");
    Folder::new().nyash().args(["check"]).run().fails(1, "no .nyash or .hako file");
}

fn files_as_they_are_saved() {
    let text = "\u{FEFF}local 猫 = []\r\n猫.psuh(1)\r\n";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let folder = Folder::new().with("my files/a.nyash", text).with("my files/b.hako", utf16);
    let expected =
        ["a.nyash", "b.hako"].map(|name| format!("my files/{name}:2 error no method `psuh` on ArrayBox"));
    assert_eq!(summary(&folder), expected);
}

fn deep_nesting() {
    let nested = |depth| format!("print({}1{}.nothing())", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(of_source(&nested(1000)), ["a.nyash:1 error no method `nothing` on ArrayBox"]);
    assert!(of_source(&nested(100_000))[0].contains("nested"));
}
