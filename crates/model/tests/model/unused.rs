//! Which declarations a run can do without.

use nyash_model::{SourceFile, compile_and_find_unused, excerpt};

use crate::{Files, library};

/// The names that start with `gone` must be just those that are found unused. Each `|` is a line end.
#[track_caller]
fn check(main: &str, lib: &str) {
    let [main, lib] = [main, lib].map(|text| text.replace(" | ", "\n"));
    let root = SourceFile::new("main.nyash", &*main);
    let (program, unused) =
        compile_and_find_unused(root, &mut Files(&[("lib.nyash", &lib)]), library(), 0).unwrap();
    let unused = unused.unwrap();
    for declaration in program.declarations() {
        let (name, place) = (&program[declaration.name], declaration.span);
        let is_unused =
            unused.iter().any(|span| span.file == place.file && span.range().contains(&place.range().start));
        assert_eq!(is_unused, name.to_lowercase().starts_with("gone"), "{name}");
    }
}

#[test]
fn names_lead_from_the_statements_and_globals() {
    check(
        "function a() { b() } | function b() {} | function gone() { a(); gone2() } | function gone2() {} | a()",
        "",
    );
    check(
        "box Base {} | interface I {} | box B from Base implements I {} | box Gone {} | global g = new B()",
        "",
    );
    check("function é() {} | function gone() {} | print(f'→{é()}')", "");
    check("enum E { One, Two } | enum Gone { Three } | print(match 1 { One => 1, _ => 2 })", "");
}

#[test]
fn a_method_outside_its_box_goes_with_it() {
    check("box B {} | static function B.m() { a() } | function a() {} | print(new B())", "");
    check("box Gone {} | static function Gone.m() { gone() } | function gone() {}", "");
}

#[test]
fn what_acts_unasked_stays() {
    check("static box S { n = a() } | function a() {} | static box Gone { n; m() {} }", "");
    check("box B { n = 1 } | static box S from B {} | static box T { birth_once n => 1 }", "");
    check("static box App { main() { a() } } | function a() {} | function gone() {}", "");
    check("function a() { using 'lib.nyash' }", "global g = b() | function b() {} | function gone() {}");
    check("function a() { local yield } | function gone() {} | function b() { yield(1) } | b()", "");
}

#[test]
fn static_boxes_under_an_alias_stay_or_go_together() {
    check("using 'lib.nyash' as L | L.m()", "static box S { m() {} } | function gone() {}");
    check("using 'lib.nyash' as L | S.m()", "static box S { m() {} } | static box T {}");
    check("using 'lib.nyash' as L", "static box Gone { m() {} } | static box Gone2 {} | print(Gone.m())");
}

#[test]
fn what_an_error_would_show_stays() {
    check("function total() {} | function gone() {} | totl()", "");
    check("box Point {} | box Gone {} | print(new Poimt())", "");
    check("function a() {}; print(1) | function gone() {}", "");
}

#[test]
fn an_excerpt_keeps_places_and_statements_apart() {
    let text = "a\nbox B {\n}\n- b";
    assert_eq!(excerpt(text, std::iter::once(2..11)).as_deref(), Some("a\n;\n\n- b"));
    assert_eq!(excerpt(text, [2..11, 5..6]), None);
    assert_eq!(excerpt(text, std::iter::once(2..99)), None);
}
