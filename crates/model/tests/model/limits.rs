//! Both sides of each limit, and programs that would exhaust memory if some pass were not linear.

use nyash_model::MAX_SLOTS;

use crate::{compile_with, errors, program};

fn repeated(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

#[track_caller]
fn assert_limit(limit: usize, message: &str, text: impl Fn(usize) -> String) {
    program(&text(limit));
    let refused = errors(&text(limit + 1));
    assert!(refused.diagnostics[0].message.contains(message), "{refused}");
}

#[test]
fn fields() {
    assert_limit(MAX_SLOTS, "fields", |n| format!("box A {{ {} }}", repeated(n, |i| format!("f{i} = 1\n"))));
}

#[test]
fn parts() {
    assert_limit(MAX_SLOTS, "parts", |n| format!("enum E {{ A({}) }}", "T, ".repeat(n)));
}

#[test]
fn captures() {
    assert_limit(MAX_SLOTS, "capture", |n| {
        let uses = repeated(n, |i| format!("v{}, ", n - 1 - i));
        format!("{} print(fn() {{ [{uses}] }})", repeated(n, |i| format!("local v{i}\n")))
    });
}

#[test]
fn generations() {
    assert_limit(1024, "generations", |n| {
        repeated(n, |i| format!("box B{i} from B{} {{ }}\n", i + 1)) + &format!("box B{n} {{ }}")
    });
}

#[test]
fn alternatives_that_bind_cannot_multiply_without_bound() {
    let nested = format!("{} 0 {}", "match 1 { A(x) | B(x) => ".repeat(40), "}".repeat(40));
    let wide = format!("match 1 {{ V({}) => 0 }}", repeated(40, |i| format!("A(x{i}) | B(x{i}), ")));
    for text in [nested, format!("enum E {{ V({}) }} {wide}", "T, ".repeat(40))] {
        assert!(errors(&text).diagnostics[0].message.contains("too many alternatives"));
    }
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    let errors = errors(&repeated(20_000, |i| format!("local known{i} = unknown{i}\n")));
    assert_eq!(errors.diagnostics.len(), 100);
    assert_eq!(errors.diagnostics[99].notes, ["19900 more errors are not shown"]);
}

#[test]
fn a_box_may_override_the_methods_of_many_interfaces() {
    let interfaces = repeated(20_000, |i| format!("interface I{i} {{ m{i}() }}\n"));
    let names = repeated(20_000, |i| format!(", I{i}"));
    let methods = repeated(20_001, |i| format!("override m{i}() {{ }}\n"));
    let found = errors(&format!("{interfaces} box A implements {} {{ {methods} }}", &names[2..])).diagnostics;
    assert!(matches!(&found[..], [only] if only.message == "`m20000` has nothing to override"), "{found:?}");
}

#[test]
fn a_long_pipeline_needs_no_deep_stack() {
    let program = program(&format!("function f(x) {{ }} print(1 {})", "|> f ".repeat(100_000)));
    assert_eq!(program[program.start].locals.len(), 2);
}

/// An editor compiles text that is half written, so every pass must bear what the parser makes of it.
#[test]
fn any_piece_of_a_program_may_be_missing() {
    let text = "using a as A global g = 1 interface I { f(a) } enum E { A(T), B { x, y } } function main(args) { }
        box P from MapBox { private p = 1 once o: T => 2 birth(a) { from MapBox.birth() } f(a) { me.q = a } }
        static box C from P implements I { override f(a) { return from P.f(a)? } } static function P.s() { }
        local l = fn(n) { match n { A(x) | B { x, y: _ } if x => l(x) |> C.f(), T(t) => f\"{t:>3}\", _ => E::A(g) } }
        for k, v in %{1 => [2]} { try { l.m(l?.n)[k] += v; break } catch (X e) { nowait w = new P(e) } cleanup { } }";
    let files = [("a", "static box Z { }")];
    compile_with(text, &files).unwrap();
    for width in [1, 3, 9] {
        for start in 0..text.len() - width {
            if let Err(errors) = compile_with(&[&text[..start], &text[start + width..]].concat(), &files) {
                assert!(errors.to_string().contains("main.nyash:"));
            }
        }
    }
}
