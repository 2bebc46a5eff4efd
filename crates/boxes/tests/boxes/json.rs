//! Parsing and writing JSON against `serde_json`, on random documents and on damaged ones.

use rand_pcg::Pcg32;
use rand_pcg::rand_core::SeedableRng;

use crate::support::{Library, below, integer};

fn pick<'a>(random: &mut Pcg32, choices: &[&'a str]) -> &'a str {
    choices[below(random, choices.len())]
}

fn string(random: &mut Pcg32) -> String {
    let pieces = [
        "a",
        "b",
        "eight by",
        "é",
        "猫",
        "😀",
        "\x7F",
        r"\n",
        r#"\""#,
        r"\\",
        r"\/",
        r"\b\f\r\t",
        r"\u0001",
        r"\ud83d\uDE00",
    ];
    let contents: String = (0..below(random, 5)).map(|_| pick(random, &pieces)).collect();
    format!("\"{contents}\"")
}

fn number(random: &mut Pcg32) -> String {
    let whole =
        ["0", "7", "120", "999999999999999", "9007199254740993", "999999999999999999", "9223372036854775807"];
    let fraction = ["", "", ".0", ".1", ".25", ".299999999999999", ".000000000000000000001"];
    let exponent = ["", "", "", "e2", "E+17", "e-320", "e290"];
    [&["", "-"][..], &whole, &fraction, &exponent].map(|choices| pick(random, choices)).concat()
}

fn document(random: &mut Pcg32, depth: usize) -> String {
    let len = [0, 1, 3, 9, 17][below(random, 5)];
    let value = match below(random, if depth == 0 { 5 } else { 9 }) {
        0 => pick(random, &["true", "false", "null"]).to_owned(),
        1 | 2 => number(random),
        3 | 4 => string(random),
        5 | 6 => format!("[{}]", Vec::from_iter((0..len).map(|_| document(random, depth - 1))).join(",")),
        _ => {
            let entries = (0..len).map(|_| format!("{}:{}", string(random), document(random, depth - 1)));
            format!("{{{} }}", Vec::from_iter(entries).join(", "))
        }
    };
    let spaces = ["", "", " ", "\r\n\t", "\n                   "];
    [pick(random, &spaces), &value, pick(random, &spaces)].concat()
}

fn damage(random: &mut Pcg32, text: &mut String) {
    let start = text.floor_char_boundary(below(random, text.len()));
    let end = text.ceil_char_boundary(start + below(random, 3));
    let strays =
        ["", "", ",", "\"", "\\", "]", "}", ":", "0", "-", ".", "e", "\0", "\n", r"\ud800", r"\udc00"];
    text.replace_range(start..end, pick(random, &strays));
}

#[test]
fn json_is_read_and_written_as_serde_does() {
    let l = Library::new();
    let options = [("bigIntegers", "float"), ("repeatedKeys", "last")];
    let options =
        nyash_boxes::new_map(&l, options.map(|(name, word)| (l.string(name), l.string(word)))).unwrap();
    for seed in 0..6000 {
        let random = &mut Pcg32::seed_from_u64(seed);
        let mut text = document(random, seed as usize % 3);
        if seed % 2 == 0 {
            damage(random, &mut text);
        }
        let parsed = l.call_extern("JSONBox.parse", &[l.string(&text), options.clone()]);
        let Ok(mut model) = serde_json::from_str::<serde_json::Value>(&text) else {
            assert!(l.failure(parsed).starts_with("ValueError: invalid JSON at line"), "{text}");
            continue;
        };
        round_big_integers(&mut model);
        let value = parsed.unwrap_or_else(|_| panic!("{text}: {:?}", l.take_failure()));
        for (indent, expected) in [(0, format!("{model}")), (2, format!("{model:#}"))] {
            let written = l.call_extern("JSONBox.stringify", &[value.clone(), integer(indent)]).unwrap();
            assert_eq!(written.as_str().unwrap(), expected, "{text}");
            assert_eq!(written.as_text().unwrap().chars(), expected.chars().count());
        }
    }
}

/// Objects of a few kinds, so that their keys are guessed, rightly and wrongly, within a text and from the one before.
#[test]
fn records_are_read_as_serde_does() {
    let l = Library::new();
    let long = "k".repeat(44);
    let keys = ["id", "i", "id ", r"i\u0064", "名前", "", &long];
    for seed in 0..400 {
        let random = &mut Pcg32::seed_from_u64(seed);
        let (indent, colon) = (pick(random, &["", "\n  ", "\n    "]), pick(random, &[":", ": ", " :  "]));
        let mut record = |index: usize| {
            let len = [0, 1, 3, 3, 3, 12, 13, 64, 65][below(random, 9)];
            let members = (0..len).map(|at| {
                let key = if below(random, 9) == 0 {
                    pick(random, &keys).to_owned()
                } else {
                    format!("{}{at}", keys[at % 5])
                };
                let value =
                    [index.to_string(), format!(r#""w{index}""#), r#"{"id":[{"id":1,"id":2}]}"#.to_owned()];
                format!(r#"{indent}"{key}"{colon}{}"#, value[below(random, 3)])
            });
            format!("{{{}{indent}}}", Vec::from_iter(members).join(","))
        };
        // The first is so long that it gets more room for its words.
        let mut text =
            format!("[{}]", Vec::from_iter((0..if seed == 0 { 1500 } else { 8 }).map(&mut record)).join(","));
        if seed % 2 == 1 {
            damage(random, &mut text);
        }
        let parsed = l.call_extern("JSONBox.parse", &[l.string(&text)]);
        match serde_json::from_str::<serde_json::Value>(&text) {
            Ok(model) => {
                let written = l.call_extern("JSONBox.stringify", &[parsed.unwrap()]).unwrap();
                assert_eq!(written.as_str().unwrap(), model.to_string(), "{text}");
            }
            Err(_) => assert!(l.failure(parsed).starts_with("ValueError: invalid JSON at line"), "{text}"),
        }
    }
}

/// `serde_json` has integers up to twice as large.
fn round_big_integers(value: &mut serde_json::Value) {
    match value {
        serde_json::Value::Array(elements) => elements.iter_mut().for_each(round_big_integers),
        serde_json::Value::Object(entries) => entries.values_mut().for_each(round_big_integers),
        _ if value.is_u64() && !value.is_i64() => *value = value.as_f64().into(),
        _ => {}
    }
}

#[test]
fn a_fault_is_named_with_its_place() {
    let l = Library::new();
    for (text, fault) in [
        ("", "line 1, column 1: expected a value, but the text ends"),
        ("\u{FEFF}[1,]", "line 1, column 4: trailing comma"),
        (r#"{"a":1, }"#, "line 1, column 9: trailing comma"),
        ("[1 2]", "line 1, column 4: expected `,` or `]`"),
        ("{\n a: 1}", "line 2, column 2: expected a key in double quotes"),
        (r#"{"猫" 1}"#, "line 1, column 6: expected `:`"),
        (r#""open"#, "line 1, column 6: expected a closing quote, but the text ends"),
        (r#""\x""#, "line 1, column 2: invalid escape"),
        (r#""\ud800!""#, "line 1, column 2: this escape is only half of a surrogate pair"),
        ("-01", "line 1, column 2: a number cannot have a leading zero"),
        ("[1e999]", "line 1, column 2: number out of range"),
        ("1 2", "line 1, column 3: trailing characters"),
    ] {
        let failure = l.failure(l.call_extern("JSONBox.parse", &[l.string(text)]));
        assert_eq!(failure, format!("ValueError: invalid JSON at {fault}"));
    }
}
