//! The text of compile errors, and of the mistakes that raise when they are reached.

use nyash_model::hir::{ExprKind, Statement};
use nyash_model::{NoImports, SourceFile};

use crate::{compile_with, errors, library, program};

/// The error of each program, which must have exactly one.
#[track_caller]
fn each_error(programs: &[&str]) -> String {
    let each = programs.iter().map(|text| {
        let errors = errors(text);
        assert_eq!(errors.diagnostics.len(), 1, "{errors}");
        errors.render(false)
    });
    each.collect::<Vec<_>>().join("\n")
}

#[test]
fn variables() {
    let programs = [
        "local total = 1\nprint(totla)",
        "count = 1",
        "local limit = 3\nfunction check() { return limit }",
        "print(later)\nlocal later = 1",
        "local a = 1\nlocal a = 2",
        "function f(a, a) { }",
        "function f() { }\nf = 1",
        "box Dog {\n    name\n    speak() { return name }\n}",
        "box Dog { speak() { return self.name } }",
        "local nothing = nil",
        "console.log(1)",
        "print(me)",
        "box Dog { static stray() { return me } }",
    ];
    insta::assert_snapshot!(each_error(&programs));
}

#[test]
fn ways_out() {
    let programs = [
        "break",
        "loop { local skip = fn() { continue } }",
        "loop { try { } cleanup { break } }",
        "function f() { fini { return 1 } }",
        "function f(r) { fini { print(r?) } }",
        "box A { x = { return 1 } }",
    ];
    insta::assert_snapshot!(each_error(&programs));
}

#[test]
fn declarations() {
    let programs = [
        "box A { }\nenum A { B }",
        "function f(a) { }\nfunction f(b) { }",
        "box A {\n    f(a) { }\n    f(b) { }\n}",
        "box A {\n    x\n    x: IntegerBox => 1\n}",
        "enum E { A, A }",
        "box Dog { }\nstatic function Dgo.stray() { }",
        "box Hen from Egg { }\nbox Egg from Hen { }",
        "interface Speaks { speak() }\nbox A from Speaks { }",
        "interface Speaks { speak() }\nbox A implements Speak { }",
        "interface Speaks { speak() }\nbox A implements Speaks { speak(loudly) { } }",
        "box A { speak() { } }\nbox B from A { speak() { } }",
        "box A { speak() { } }\nbox B from A { override speak(loudly) { } }",
        "box A { override tostring() { } }",
        "box A { f() { } }\nbox B { f() { } }\nbox C from A, B { }",
        "box Base { f() { } }\nbox B from Base { g() { from Bsae.f() } }",
    ];
    insta::assert_snapshot!(each_error(&programs));
}

#[test]
fn patterns() {
    let shape = "enum Shape { Empty, Circle(FloatBox), Rect { w, h } }\n";
    let programs = [
        "match 1 { Empty => 0 }",
        "match 1 { Empty => 0, Circle(r) => 1, other if true => 2 }",
        "match 1 { Empty => 0, Circle(a, b) => 1, Rect { w, h } => 2 }",
        "match 1 { Rect { w } => w, _ => 0 }",
        "match 1 { Shape::Cirle(r) => r, _ => 0 }",
        "match 1 { Rcet { w, h } => w, _ => 0 }",
        "match 1 { Circle(r) | Empty => 0, _ => 0 }",
        "match 1 { Rect { w: a, h: a } => a, _ => 0 }",
    ];
    let programs = programs.map(|text| format!("{shape}{text}"));
    insta::assert_snapshot!(each_error(&programs.each_ref().map(String::as_str)));
}

#[test]
fn files() {
    let files = [("a", "static box A { }"), ("b", "static box B { }"), ("broken", "local a =")];
    let programs = ["using absent\nprint(echo)", "using a as X\nusing b as X", "using broken\nprint(echo)"];
    let mut all = Vec::from(programs.map(|text| compile_with(text, &files).unwrap_err().render(false)));
    for bytes in [&b"print(1)\nprint(\"caf\xe9\")"[..], b"using a"] {
        let errors = nyash_model::compile(SourceFile::new("main.nyash", bytes), &mut NoImports, library());
        all.push(errors.unwrap_err().render(false));
    }
    insta::assert_snapshot!(all.join("\n"));
}

#[test]
fn names_of_other_files() {
    let files = [
        (
            "./a",
            "box Parser { }\nprivate function helper() { }\nenum Token { Rule }\nstatic box One { go() { } }\nstatic box Two { }",
        ),
        ("./b", "box Parser { }"),
        ("./c", "using ./a\nusing ./b"),
    ];
    let programs = [
        "using ./a as A\nusing ./b as B\nnew Parser()",
        "using ./a\nusing ./b\nnew Parser()",
        "using ./c\nnew Parser()",
        "using ./c as C\nnew C.Parser()",
        "using ./a as A\nA.helper()",
        "using ./a\nprint(helper)",
        "using ./a as A\nnew A.Parsr()",
        "using ./a as A\nA.go()",
        "using ./a as A\nA.Parser = 1",
        "using ./a as Alias\nbox B from Alais.Parser { }",
        "using ./a as A\nbox Parser from A.Parser { f() { from Parser.f() } }",
    ];
    let all = programs.map(|text| compile_with(text, &files).unwrap_err().render(false));
    insta::assert_snapshot!(all.join("\n"));
}

#[test]
fn all_errors_come_in_one_run_and_in_order() {
    let errors = errors("print(a)\nfunction f() { break }\nbox A implements B { }\nbox A { }");
    let lines: Vec<_> =
        errors.diagnostics.iter().map(|error| errors.sources.location(error.span()).line).collect();
    assert_eq!(lines, [1, 2, 3, 4]);
}

#[test]
fn mistakes_that_raise_when_reached() {
    let declarations =
        "box Dog { bark() { } static stray() { } } static box One { } enum E { A(X), B { x, y } }
        function add(a) { } function add(a, b) { }";
    let mistakes = [
        "None",
        "True",
        "Dog",
        "Dog()",
        "Dog.bark()",
        "Dog.stary()",
        "Dog.stray(1)",
        "new One(1)",
        "new E()",
        "add()",
        "add",
        "dad(1)",
        "len(1)",
        "print",
        "env",
        "A(1)",
        "E.A",
        "E::C",
        "E::A",
        "E::B { x: 1 }",
        "Dog::stray()",
        "MathBox.pi",
        "Dogg.stray",
    ];
    let messages = mistakes.map(|mistake| {
        let program = program(&format!("{declarations}\n{mistake}"));
        let Some(Statement::Expr(mut expr)) = program[program.start].body.statements.last().cloned() else {
            panic!()
        };
        if let ExprKind::Chain(first, _) = expr.kind {
            expr = *first;
        }
        let ExprKind::Fail { kind, message, .. } = expr.kind else { panic!("{mistake} gave {expr:?}") };
        format!("{mistake}\n    {kind:?}: {}", &program[message])
    });
    insta::assert_snapshot!(messages.join("\n"));
}
