//! What the parser makes of valid source.

use nyash_syntax::dump;

use crate::parsed;

/// The dump, on one line.
#[track_caller]
fn tree(text: &str) -> String {
    let parsed = parsed(text);
    assert_eq!(parsed.diagnostics, [], "{text}");
    dump(&parsed.file)
        .lines()
        .map(str::trim)
        .collect::<Vec<_>>()
        .join("; ")
        .replace("{; ", "{ ")
        .replace("; }", " }")
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(tree(text), *expected, "{text}");
    }
}

#[test]
fn a_type_may_follow_an_alias_and_a_declaration_may_be_private() {
    for text in [
        "private static box A from M.P implements M.I { }",
        "private function f() { }",
        "private enum E { }",
        "private interface I { }",
        "static function M.A.f() { }",
    ] {
        assert!(tree(text).starts_with(text.trim_end_matches(['{', ' ', '}'])), "{}", tree(text));
    }
    for text in
        ["new M.A()", "from M.A.f()", "M.E::V(1).x", "match x { M.A(a) => 1 }", "try { } catch (M.A e) { }"]
    {
        assert!(tree(text).contains("M.A") || tree(text).contains("M.E::V"), "{}", tree(text));
    }
}

#[test]
fn operators_bind_by_precedence() {
    check(&[
        ("a - b + c * d", "(a - b + (c * d))"),
        ("a + b << c * d", "(a + (b << (c * d)))"),
        ("a ?? b or c and d == e < f | g ^ h & i", "(a ?? (b || (c && (d == (e < (f | (g ^ (h & i))))))))"),
        ("not a == b and !c == d", "((Not (a == b)) && ((Not c) == d))"),
        ("a ? b : c ? d : e |> f(1) |> g", "(pipe (? a => b, c => d else e) (chain f call(1)) g)"),
        ("-a.b * await c()", "((Negate (chain a .b)) * (Await (chain c call())))"),
        ("a--b", "(a - (Negate b))"),
        ("-9223372036854775808 - -1", "(-9223372036854775808 - (Negate 1))"),
        ("x = (y += 1)", "(= x (paren (+= y 1)))"),
    ]);
}

#[test]
fn a_question_mark_is_postfix_when_no_expression_follows_on_its_line() {
    check(&[
        ("r? + 1", "((chain r ?) + 1)"),
        ("r?\nx", "(chain r ?); x"),
        ("r?.m()?.f", "(chain r ?.m() ?.f)"),
        ("c\n? -1\n: 1", "(? c => (Negate 1) else 1)"),
    ]);
}

#[test]
fn line_breaks_matter_only_in_braces() {
    check(&[
        ("a\n(b)\n[c]\n-d\n- e", "a; (paren b); [c]; ((Negate d) - e)"),
        ("[a\n(b)\n[c]\n-d]", "[((chain a call(b) index(c)) - d)]"),
        ("a /*\n*/ (b)", "a; (paren b)"),
        ("a.b\n(c)", "(chain a .b); (paren c)"),
        ("return\n1 return 2", "return; 1; return 2"),
        ("if a { b } [c]", "(if a => { b }); [c]"),
        ("match a { _ => b }.c", "(chain (match a { _ => b }) .c)"),
        ("match a { 0 => { b } -1 => c }", "(match a { 0 => { b }; -1 => c })"),
    ]);
}

#[test]
fn braces_open_a_map_or_a_block() {
    check(&[
        ("x = {}", "(= x %{})"),
        ("{}", "{}"),
        ("fn() { {new: 1} }", "(fn () { %{\"new\" => 1} })"),
        ("x = { y }", "(= x { y })"),
        ("x\n%{1 => 2}", "x; %{1 => 2}"),
        ("if x == E::V { y } z = E::V { y: 1 }", "(if (x == E::V) => { y }); (= z E::V{y => 1})"),
    ]);
}

#[test]
fn unreserved_keywords_are_names() {
    let words = "from fn method cleanup catch finally try throw while for in weak await global outbox nowait include \
                 enum interface flow fini init once override let var const class def import lambda elif as";
    for word in words.split(' ') {
        let text = format!(
            "local {word} = 1\n{word} = {word} - 1\n{word}.a({word}[0])\nif {word} {{ }}\n{word} += 1"
        );
        let expected = format!(
            "local {word} = 1; (= {word} ({word} - 1)); (chain {word} .a((chain {word} index(0)))); \
             (if {word} => {{}}); (+= {word} 1)"
        );
        assert_eq!(tree(&text), expected);
    }
    check(&[
        ("return fn(x)", "return (chain fn call(x))"),
        ("if fn(x) { y }", "(if (chain fn call(x)) => { y })"),
        ("c ? fn(x) : y", "(? c => (chain fn call(x)) else y)"),
        ("fn(x: A<B, C>): D<E, F> { x }", "(fn (x: A<B, C>): D<E, F> { x })"),
        (
            "box A { method\npath\nonce\ncleanup() { } }",
            "box A { field method; field path; field once; function cleanup() {} }",
        ),
    ]);
}

#[test]
fn literals_have_their_values() {
    check(&[
        (
            "[1_000, 0xFF, 0b101, 1.5, 1e9, 2.5e-3, 1.e]",
            "[1000, 255, 5, 1.5, 1000000000.0, 0.0025, (chain 1 .e)]",
        ),
        (r#"'\u0041\u{1F600}\uD83D\uDE00\/\d\users'"#, r#""A😀😀/\\d\\users""#),
        ("['a\r\nb', r'\\n\r\n', r##\"a\"#b\"##]", r##"["a\nb", "\\n\n", "a\"#b"]"##),
        (
            r#"f"{{{a["}"]}}} {b:*^08,.2x}{c::>3}{f'{d}'}""#,
            r#"(format "{" {(chain a index("}"))} "} " {b:*^08,.2x} {c::>3} {(format {d})})"#,
        ),
    ]);
}

#[test]
fn every_using_is_listed() {
    let text = "using a.b_c as B; using ./my-lib/é.hako // c\nusing \"x y.nyash\" as X\ninclude 'old'\n\
                box A { using ../up.hako\n f() { using /abs/p.hako } }";
    let parsed = parsed(text);
    assert_eq!(parsed.diagnostics, []);
    let targets: Vec<&str> = parsed.file.usings.iter().map(|using| using.target.as_str()).collect();
    assert_eq!(targets, ["a.b_c", "./my-lib/é.hako", "x y.nyash", "old", "../up.hako", "/abs/p.hako"]);
}

#[test]
fn comments_are_kept() {
    let text = "#!a\r\nx /* b */ = '// no' // c\nf\"{y:#>3} # no\" /* d\n*/";
    let comments: Vec<&str> = parsed(text).comments.iter().map(|span| &text[span.range()]).collect();
    assert_eq!(comments, ["#!a", "/* b */", "// c", "/* d\n*/"]);
}

#[test]
fn declarations_and_statements() {
    let parsed = parsed(
        "global LIMIT: IntegerBox = 10, other
        fn add<T>(a, b: T): T { return a + b }
        static function Dog.stray() { }
        interface box Speaks { speak(), listen(to) }
        box Dog from Animal, Pet<T> interface Speaks {
            name, age: IntegerBox = 0
            init { tricks weak owner } private { a } public { b: T }
            private secret
            label: StringBox { this.name }
            once id: IntegerBox { next() } catch { 0 }
            birth_once tag: StringBox => 'dog'
            override method speak() { from Animal.speak() } cleanup { done() }
            static function new() { }
        }
        flow Counter { }
        enum Shape { Empty, Circle(FloatBox), Rect { w: FloatBox, h: FloatBox } }
        @a = 1 outbox b local c = open() fini { c.close() }
        nowait f = work()
        loop { break } loop(a) { continue } while a { } loop(i in 0..n + 1) { } for k, v in m { }
        { function inner() { } fini { throw e } }
        risky() catch (TypeError e) { } catch (e) { } finally { }
        match v { 0 | -1.5 => a, IntegerBox(n) if n < 0 => b, Shape::Rect { w, h: _ } => c, Empty => d }",
    );
    assert_eq!(parsed.diagnostics, []);
    insta::assert_snapshot!(dump(&parsed.file));
}
