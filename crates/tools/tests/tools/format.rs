//! The formatter keeps the program and its comments, settles in one pass, and has the style in the snapshots.

use std::path::{Path, PathBuf};

use nyash_syntax::lexer::{TokenKind, token_at};
use nyash_syntax::{FileId, decode, dump, parse};
use nyash_tools::format::format;

fn on_a_large_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(64 << 20).spawn(test).unwrap().join().unwrap();
}

fn parses(text: &str) -> bool {
    parse(FileId(0), text).diagnostics.is_empty()
}

/// Every source of the repository that parses.
fn sources() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap();
    let sources: Vec<_> = walkdir::WalkDir::new(root)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !matches!(entry.file_name().to_str(), Some("target" | ".git" | "node_modules")))
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "nyash" || extension == "hako"))
        .filter_map(|path| decode(&std::fs::read(&path).unwrap()).ok().map(|text| (path, text)))
        .filter(|(_, text)| parses(text))
        .collect();
    assert!(sources.len() > 200);
    sources
}

/// The tree and the comments.
fn contents(text: &str) -> (String, Vec<&str>) {
    let parsed = parse(FileId(0), text);
    (dump(&parsed.file), parsed.comments.iter().map(|comment| text[comment.range()].trim_end()).collect())
}

#[track_caller]
fn checked(text: &str) -> String {
    let once = format(text).unwrap_or_else(|errors| panic!("{}:\n{text}", errors[0].message));
    assert_eq!(contents(&once), contents(text));
    let twice = format(&once).unwrap();
    let same = once.lines().zip(twice.lines()).take_while(|(a, b)| a == b).count();
    let around =
        |text: &str| text.lines().skip(same.saturating_sub(3)).take(8).collect::<Vec<_>>().join("\n");
    assert!(once == twice, "a second pass changed\n{}\ninto\n{}", around(&once), around(&twice));
    once
}

#[test]
fn every_source_keeps_its_tree_and_comments() {
    on_a_large_stack(|| {
        for (path, text) in sources() {
            println!("{}", path.display());
            checked(&text);
        }
    });
}

/// For each comment that follows code on its line, the last character of that code that is no separator or operator.
fn ends_before_comments(text: &str) -> Vec<char> {
    let last_letter = |comment: &nyash_syntax::Span| {
        let line = text[..comment.start as usize].rsplit('\n').next()?;
        line.trim_end_matches([' ', '\t', ',', ';', '+', '-', '*', '&', '|']).chars().next_back()
    };
    parse(FileId(0), text).comments.iter().filter_map(last_letter).collect()
}

#[test]
fn a_comment_stays_at_the_end_of_its_statement() {
    on_a_large_stack(|| {
        for (path, text) in sources() {
            let formatted = format(&text).unwrap();
            assert_eq!(ends_before_comments(&formatted), ends_before_comments(&text), "{}", path.display());
        }
    });
    let long = format!("print(1, 2) // {}\n", "long ".repeat(30).trim_end());
    assert_eq!(checked(&long), long);
}

#[test]
fn comments_and_line_breaks_may_stand_between_any_tokens() {
    const INSERTS: &[&str] = &[
        " /* a */ ",
        "/* b */",
        " // c\n",
        "\n# d\n",
        "\n\n// e\n\n",
        " /* f\n g */ ",
        "\n/* h */ ",
        " /* i */\n",
        "\n",
        "\n\n",
        " ; ",
    ];
    on_a_large_stack(|| {
        let mut random = fastrand::Rng::with_seed(7);
        let mut tried = 0;
        for (path, mut text) in sources().into_iter().filter(|(_, text)| text.len() < 4000) {
            println!("{}", path.display());
            for _ in 0..4 {
                let tokens = std::iter::successors(Some(token_at(&text, 0)), |token| {
                    (token.kind != TokenKind::End).then(|| token_at(&text, token.end))
                });
                let mut places: Vec<u32> = tokens.map(|token| token.start).collect();
                places.retain(|_| random.u8(..12) == 0);
                for place in places.into_iter().rev() {
                    let mut changed = text.clone();
                    changed.insert_str(place as usize, INSERTS[random.usize(..INSERTS.len())]);
                    if parses(&changed) {
                        text = changed;
                        tried += 1;
                    }
                }
                checked(&text);
            }
        }
        assert!(tried > 5000);
    });
}

#[test]
fn layout_never_changes_the_meaning() {
    for text in [
        "local a = b; (c)\nlocal d = e; [f]\nlocal g = h; -i",
        "local a = b; - /* sign */ c",
        "local a = b\n-/* sign */c",
        "local a = fn(x); { a }",
        "local a = { ; }",
        "local a = E::V; {b: 1}",
        "run(); catch(e); { }",
        "box A { n = 0, or(x) { } override, speak() { } method, path }",
        "function f(r) { print(r? .size(), r? ?, r?\n[0], r?\n- 1) }",
        "function f(r) { if r?\n{ return\n1 } }",
        "function f(r) { for i in r? ..3 { } }",
        "function f(r, box) { r?\nbox.close(); return box }",
        "local x: A<B<C> >= 1",
        "using ./a/b.hako as B; using 'c'; box A { using d.e; x }",
        "match x { 1 => { a }, -1 => {}, _ => 2 }",
        "function f(r) { for i in r? ..=3 step (r?) { } }",
        "local r = 0..3; step = 1\nif r { r = 0..3; step(2) }\nbox A { r = 0..3, step = 1 }",
        "function f(a) { yield; -a; yield; (a); yield; {a} = a; [a, ...] = a\n}",
        "%{'a' => x} = m; {b: x.y[0]} = m",
        "print(-2 ** - 2 ** 2, 1 .. 2, 1.0 .. -2, [... 1 .. 2])",
        "print(- -1, 1 - -1, 1 .abs(), -9223372036854775808)",
    ] {
        checked(text);
    }
}

#[test]
fn older_spellings_are_kept() {
    let text = "box A {\n    func send(box) { return externcall \"host.send\"(box, 1) }\n}\n";
    assert_eq!(checked(&text.replace("func ", "func   ").replace("call ", "call")), text);
}

#[test]
fn mixed_line_ends_settle_in_one_pass() {
    assert_eq!(checked("\nprint(r'a\r\nb')"), "print(r'a\r\nb')\r\n");
    assert_eq!(checked("\r\n/* a\nb */\r\nc"), "/* a\nb */\nc\n");
    assert_eq!(checked("a\r\nprint('b\nc')\nd"), "a\r\nprint('b\nc')\r\nd\r\n");
}

#[test]
fn line_ends_are_kept_and_the_last_is_added() {
    assert_eq!(
        checked("if a {\r\nb // c\r\n\r\n'd\r\ne'}"),
        "if a {\r\n    b // c\r\n\r\n    'd\r\ne'\r\n}\r\n"
    );
    assert_eq!(checked(""), "");
    assert_eq!(checked("\n\n// only\n\n"), "// only\n");
}

#[test]
fn a_syntax_error_is_refused() {
    let errors = format("local = 1\nprint(").unwrap_err();
    assert_eq!(errors.len(), 2);
}

#[test]
fn long_chains_need_no_stack() {
    for (first, link) in [("a", " + a"), ("a", ".b()"), ("if a { }", " else if a { b }")] {
        assert!(checked(&format!("{first}{}", link.repeat(20_000))).lines().count() >= 20_000);
    }
}

#[test]
fn style() {
    insta::assert_snapshot!(checked(include_str!("untidy.txt")));
}
