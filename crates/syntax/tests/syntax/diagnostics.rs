//! The text of syntax errors, and that one mistake gives one error.

use nyash_syntax::{SourceMap, dump, render};

use crate::{corpus, on_a_large_stack, parsed};

fn rendered(text: &str) -> Vec<String> {
    let mut sources = SourceMap::default();
    sources.add("main.nyash".into(), text.into());
    parsed(text).diagnostics.iter().map(|error| render(error, &sources, false)).collect()
}

/// The error of each program, which must have exactly one.
#[track_caller]
fn errors(programs: &[&str]) -> String {
    let each = programs.iter().map(|text| {
        let errors = rendered(text);
        assert_eq!(errors.len(), 1, "{text}\n{}", errors.concat());
        errors.concat()
    });
    each.collect::<Vec<_>>().join("\n")
}

#[test]
fn habits_from_other_languages() {
    let programs = [
        "class Dog {\n    speak() { }\n}",
        "box Dog extends Animal { }",
        "let x = 1",
        "var x = 1",
        "const X = 1",
        "box A { var n = 0 }",
        "def add(a, b) { return a + b }",
        "if a { } elif b { } else { }",
        "if a === b { }",
        "if a !== b { }",
        "i++\nprint(i)",
        "i--\nprint(i)",
        "items.map(x => x * 2)",
        "local add = (a, b) => { return a + b }",
        "items.map(lambda x: x)",
        "import math",
        "from math import sqrt",
        "if x > 0:\n    print(x)\nprint(0)",
        "for (let i = 0; i < n; i += 1) {\n    print(i)\n}",
        "switch x {\n    case 1: a\n}",
        "print(`sum`)",
        "print \"hello\"",
        "if x in items { }",
        "x := 1",
        "print([x * 2 for x in items if x > 0])",
        "local part = items[1:3]",
        "function f(a) -> T { }",
        "try { } catch (e: TypeError) { }",
        "function f() { yield* g() }",
        "function f() { yield from g() }",
        "function f() { return a, b }",
        "print（1)",
    ];
    insta::assert_snapshot!(errors(&programs));
}

#[test]
fn mistakes() {
    let programs = [
        "local match = 1",
        "if x = 1 { print(x) }",
        "f() = 1",
        "a?.b = 1",
        "print(9223372036854775808)",
        "print(12px)",
        "print(\"\\uD83D\")",
        "print(f\"{a ? b : c}\")",
        "print(f\"{a:.2g}\")",
        "print(f\"{a:>{}}\")",
        "print(f\"{a:{w:3}}\")",
        "print(f\"{a:{w}.}\")",
        "print(f\"{a\")",
        "print(f\"{}\")",
        "local x = c ?\n    a : b",
        "if r? { }",
        "local m = {1: 2}",
        "local m = %{\"a\": 2}",
        "local d = new Dog\nd.speak()",
        "match x { _ => return 1 }",
        "match x { _ => throw e }",
        "match x { 1 => a 2 => b }",
        "function f() { global G = 1 }",
        "box A { static n = 0 }",
        "box A { fini { close() } }",
        "box A {\n    return 1\n}",
        "local x = f() catch (e) { }",
        "if a { }\nprint(a)\nelse { }",
        "print(1 2)",
        "print(a.)",
    ];
    insta::assert_snapshot!(errors(&programs));
}

#[test]
fn things_left_open() {
    let programs = [
        "print(1\nprint(2)",
        "print([1, 2)\nprint(2)",
        "print(\"one)\nprint(2)",
        "print(\"one)\nprint(\"two\")\nprint(\"three\")",
        "/* note\nprint(1)",
        "function f() {\n    if a {\n        print(1)\n}\nprint(2)",
        "box A {\n    f() {\n        if a {\n    }\n}\nbox B { }",
        "function f() {\n}\n}",
        "local x = 1 +",
    ];
    insta::assert_snapshot!(errors(&programs));
}

#[test]
fn one_run_finds_every_error_and_keeps_the_rest() {
    let text = "box A {\n    f(a b) {\n        local = 1\n    }\n    g() {\n        print(1,\n            2 3,\n            4)\n        \
                if x = 1 {\n            y = * 2\n        } else {\n            z(\n        }\n        return 5\n    }\n}\n\
                match x {\n    1 => ,\n    2 => b\n}\nprint(6)\n";
    let parsed = parsed(text);
    let line = |offset: u32| text[..offset as usize].matches('\n').count() + 1;
    let lines: Vec<usize> = parsed.diagnostics.iter().map(|error| line(error.span().start)).collect();
    assert_eq!(lines, [2, 3, 7, 9, 10, 12, 18], "{}", rendered(text).concat());
    let kept =
        "box A {\n  function g() {\n    return 5\n  }\n}\n(match x {\n  2 => b\n})\n(chain print call(6))\n";
    assert_eq!(dump(&parsed.file), kept);
}

#[test]
fn a_prompt_can_tell_unfinished_input_from_wrong_input() {
    for text in [
        "if a {",
        "f(1,",
        "[",
        "1 +",
        "a.",
        "'text",
        "f\"a {b} c",
        "/* note",
        "box A",
        "box A { f() {",
        "c ? a",
    ] {
        assert!(parsed(text).unfinished, "{text}");
    }
    for text in ["", "a", "f(1))", "1 + * 2", "let x = [", "f() = ", "if a { ] ", "i++"] {
        assert!(!parsed(text).unfinished, "{text}");
    }
}

#[test]
fn a_comment_never_hides_what_an_editor_shows_as_the_next_line() {
    assert!(errors(&["// one\rprint(1)\r# two\r"]).contains("LF or CRLF"));
    assert_eq!(rendered("/* one\rtwo */ // three\r\r\nprint('\r') // four\r"), [""; 0]);
}

#[test]
fn half_typed_source_gives_errors_that_render() {
    on_a_large_stack(|| {
        let texts = corpus::sources().into_iter().filter_map(|path| std::fs::read_to_string(path).ok());
        for text in texts.filter(|text| text.len() < 3000) {
            for cut in (0..text.len()).step_by(37).map(|at| text.floor_char_boundary(at)) {
                let holed = [&text[..cut], &text[text.ceil_char_boundary(cut + 3)..]].concat();
                for broken in [&text[..cut], &text[cut..], &holed] {
                    assert!(rendered(broken).iter().all(|error| error.contains("main.nyash:")), "{broken}");
                }
            }
        }
    });
}
