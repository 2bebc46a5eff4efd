//! Both sides of the nesting limit, and chains that are not nesting.

use nyash_syntax::{MAX_NESTING, dump};

use crate::{on_a_large_stack, parsed};

const NESTS: &[(&str, &str)] = &[
    ("(", ")"),
    ("[", "]"),
    ("{ ", " }"),
    ("{a: ", "}"),
    ("f(", ")"),
    ("a[", "]"),
    ("-", ""),
    ("not ", ""),
    ("1 + -(", ")"),
    ("a ? ", " : b"),
    ("if a { ", " }"),
    ("if ", " { }"),
    ("fn() { return ", " }"),
    ("match a { _ => ", " }"),
    ("try { } catch { ", " }"),
    ("for i in a { ", " }"),
    ("function f() { ", " }"),
    ("f\"{ ", " }\""),
];

fn nest((open, close): (&str, &str), levels: usize) -> String {
    format!("{}1{}", open.repeat(levels), close.repeat(levels))
}

#[test]
fn nesting_has_a_limit() {
    on_a_large_stack(|| {
        for &shape in NESTS {
            assert_eq!(parsed(&nest(shape, MAX_NESTING)).diagnostics, [], "{shape:?}");
            for levels in [MAX_NESTING + 1, 100_000] {
                let messages: Vec<_> =
                    parsed(&nest(shape, levels)).diagnostics.into_iter().map(|error| error.message).collect();
                assert_eq!(messages, ["this is nested too deeply"], "{shape:?}");
            }
        }
    });
}

#[test]
fn broken_nesting_has_the_same_limit() {
    on_a_large_stack(|| {
        for open in
            ["if = { ", "box A { ", "{ box A { f() ", "local x: A<", "match a { A(", "{ global g = ", "f\"{a"]
        {
            assert!(!parsed(&open.repeat(100_000)).diagnostics.is_empty(), "{open}");
        }
    });
}

#[test]
fn chains_need_no_stack() {
    let links = [" + a", " * a - a", " and a", " ?? a", " |> f", " ? a : a", ".m()", "[0]", "(1)", "?.f"];
    let chains = links.iter().map(|link| ("a", *link)).chain([("if a { }", " else if a { }")]);
    for (first, link) in chains {
        let parsed = parsed(&format!("{first}{}", link.repeat(100_000)));
        assert_eq!((parsed.diagnostics.len(), parsed.file.items.len()), (0, 1), "{link}");
        assert!(dump(&parsed.file.clone()).len() > 200_000);
    }
}

#[test]
fn nodes_are_small() {
    assert!(size_of::<nyash_syntax::ast::Expr>() <= 48);
    assert!(size_of::<nyash_syntax::ast::Stmt>() <= 72);
}
