//! Decoding, places, rendering and suggestions.

use nyash_syntax::{DecodeError, Diagnostic, FileId, Location, SourceMap, Span, decode, render, suggest};

fn map(text: &str) -> SourceMap {
    let mut sources = SourceMap::default();
    sources.add("main.nyash".into(), text.into());
    sources
}

fn span_of(text: &str, part: &str) -> Span {
    let start = text.find(part).unwrap() as u32;
    Span::new(FileId(0), start, start + part.len() as u32)
}

#[test]
fn byte_order_marks_are_honoured() {
    let text = "猫 😀\r\nb";
    let units = || format!("\u{FEFF}{text}").encode_utf16().collect::<Vec<u16>>().into_iter();
    assert_eq!(decode(format!("\u{FEFF}{text}").as_bytes()).unwrap(), text);
    assert_eq!(decode(&units().flat_map(u16::to_le_bytes).collect::<Vec<u8>>()).unwrap(), text);
    assert_eq!(decode(&units().flat_map(u16::to_be_bytes).collect::<Vec<u8>>()).unwrap(), text);
}

#[test]
fn undecodable_bytes_have_a_place() {
    assert_eq!(decode(b"a\n\xC3\xA9\xFF"), Err(DecodeError::NotText(Location { line: 2, column: 2 })));
    assert_eq!(decode(b"\xFF\xFEa\0b"), Err(DecodeError::NotText(Location { line: 1, column: 2 })));
}

#[test]
fn columns_count_characters() {
    let text = "a\r\n猫😀 here\n";
    assert_eq!(map(text).location(span_of(text, "here")), Location { line: 2, column: 4 });
}

#[test]
fn labels_hints_and_notes_are_rendered() {
    let text = "box A {\n    one() { }\n\n\n\n\n\n\n    two(\n        \u{1B}猫\n    ) { }\n}";
    let error = Diagnostic::error(span_of(text, "two").to(span_of(text, "\n    )")), "TypeError: no good")
        .with_label("here")
        .with_secondary(span_of(text, "one"), "and here")
        .with_hint("try this")
        .with_note("in A.two\nin main");
    insta::assert_snapshot!(render(&error, &map(text), false));
    assert!(render(&error, &map(text), true).contains("\u{1B}["));
}

#[test]
fn a_long_line_is_cut_around_the_fault() {
    let text = format!("\n{0}fault{0}", "é ".repeat(50_000));
    let output = render(&Diagnostic::error(span_of(&text, "fault"), "wrong"), &map(&text), false);
    assert!(output.contains("main.nyash:2:100001") && output.len() < 600, "{output}");
    let column = |mark| output.lines().find_map(|line| line.split_once(mark)).unwrap().0.chars().count();
    assert_eq!(column("fault"), column("^^^^^"));
}

#[test]
fn a_place_outside_the_sources_still_renders() {
    let error = Diagnostic::error(Span::new(FileId(0), 50, 60), "wrong");
    assert_eq!(render(&error, &SourceMap::default(), false), "error: wrong\n");
    assert!(render(&error, &map("ab"), false).contains("main.nyash:1:3"));
}

#[test]
fn only_close_names_are_suggested() {
    let names = ["length", "push", "pop", "toString", "x"];
    assert_eq!(suggest("lenght", names), Some("length"));
    assert_eq!(suggest("tostring", names), Some("toString"));
    assert_eq!(suggest("psh", names), Some("push"));
    assert_eq!(suggest("y", names), None);
    assert_eq!(suggest("remove", names), None);
}
