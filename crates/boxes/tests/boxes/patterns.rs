//! Short searches backtrack, and where a run can be interrupted, long ones are paced. Both must find what the automata do,
//! and must stop.

use nyash_kernel::{Halt, Limits, Value};
use rand_pcg::Pcg32;
use rand_pcg::rand_core::SeedableRng;
use regex_automata::meta::Regex;
use regex_automata::util::syntax;

use crate::support::{Library, StillHost, below};

fn interruptible(max_memory: usize) -> Library {
    Library::with(StillHost::default(), Limits { interruptible: true, max_memory, ..Limits::default() })
}

fn regex(library: &Library, pattern: &str) -> Value {
    library.make("RegexBox", &[library.string(pattern)]).unwrap()
}

fn random_text(letters: &[&str], len: usize, seed: u64) -> String {
    let random = &mut Pcg32::seed_from_u64(seed);
    (0..len).map(|_| letters[below(random, letters.len())]).collect()
}

#[test]
fn a_paced_search_finds_what_the_fast_one_does() {
    let patterns = [
        r"(a|ab)(c|bcd)?",
        r"\b(\w+?)(b*)\b",
        r"(a*)*",
        r"(?m)^(.*?)(é+)?$",
        r"(?s)(?:(a)|(b)|.)*",
        r"(\B)|(é)",
        r"(?i)(A[^ ]{2,5}?)+C",
        r"()z",
    ];
    // With little memory, these patterns have no DFA, so the simulation does it all.
    let libraries = [Library::new(), interruptible(usize::MAX), interruptible(8 << 20)];
    for (seed, pattern) in (0..).zip(patterns) {
        // The alternative never matches. It makes the pattern so wide that the text counts as long.
        let pattern = format!("(?:{pattern})|#{{10000}}");
        let text = random_text(&["a", "b", "c", "d", " ", "é", "\n", "\r\n"], 1500, seed);
        let [fast, paced, simulated] = libraries.each_ref().map(|l| {
            let (regex, args) = (regex(l, &pattern), [l.string(&text), l.string("<$0|$1>")]);
            let found =
                ["test", "find", "findAll", "captures", "split"].map(|name| l.call(&regex, name, &args[..1]));
            l.show(&l.array(found.into_iter().chain([l.call(&regex, "replace", &args)])))
        });
        assert!(fast == paced && fast == simulated, "{pattern}");
    }
}

#[test]
fn one_long_search_notices_an_interrupt() {
    for method in ["test", "find", "captures"] {
        let l = interruptible(usize::MAX);
        let (regex, text) = (regex(&l, "[ab]*a[ab]{5000}c"), l.string(&random_text(&["a", "b"], 1 << 20, 1)));
        l.interrupter().interrupt(Halt::Timeout);
        assert_eq!(l.failure(l.call_method(&regex, method, &[text])), Halt::Timeout.to_string(), "{method}");
    }
}

#[test]
fn a_pattern_that_would_outlast_a_time_limit_is_refused() {
    let l = interruptible(64 << 20);
    let in_one_class = format!("(?i)[{}]", r"\p{Any}".repeat(100));
    for pattern in [r"(?i)\p{Any}".repeat(1500), r"(?i:[\s\S])".repeat(100), in_one_class] {
        let failure = l.failure(l.make("RegexBox", &[l.string(&pattern)]));
        assert!(failure.contains("too long to compile"), "{failure}");
    }
    for pattern in [r"^\w{1,255}$".to_owned(), r"(?i)[\p{L}\p{N}._-]+|".repeat(20), "(?i)[a-z]?".repeat(500)]
    {
        assert_eq!(l.call(&regex(&l, &pattern), "test", &[l.string("abc")]).as_bool(), Some(true));
    }
}

fn random_pattern(random: &mut Pcg32, depth: usize) -> String {
    let atoms =
        ["a", "b", "ab", "é", " ", ".", r"\w", r"\S", r"\d", "[^a]", "[^é]", "[ab]", "(?i:A)", "(?s:.)"];
    let looks = ["^", "$", r"\b", r"\B", "(?m:^)", "(?m:$)", ""];
    let counts = ["", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{0}", "{1,3}", "{2,}", "{0,2}?"];
    let mut pattern = String::new();
    for _ in 0..=below(random, 3) {
        pattern += &match below(random, if depth == 0 { 6 } else { 10 }) {
            0 => format!("(?:{})", looks[below(random, looks.len())]),
            1..6 => atoms[below(random, atoms.len())].to_owned(),
            6 | 7 => format!("({})", random_pattern(random, depth - 1)),
            _ => format!("(?:{}|{})", random_pattern(random, depth - 1), random_pattern(random, depth - 1)),
        };
        pattern += counts[below(random, counts.len())];
    }
    pattern
}

#[test]
fn backtracking_finds_what_the_automata_do() {
    let l = Library::new();
    let config = Regex::config().auto_prefilter(false).onepass(false).hybrid(false).backtrack(false);
    for seed in 0..1500 {
        let pattern = random_pattern(&mut Pcg32::seed_from_u64(seed), 2);
        let mut builder = Regex::builder();
        let model =
            builder.configure(config.clone()).syntax(syntax::Config::new().crlf(true)).build(&pattern);
        let (model, regex) = (model.unwrap(), regex(&l, &pattern));
        for len in [0, 1, 3, 8, 30, 400] {
            let text = random_text(&["a", "a", "b", "1", " ", "é", "猫", "\r\n"], len, seed + len as u64);
            let part = |span: Option<regex_automata::Span>| {
                span.map_or(Value::NULL, |span| l.string(&text[span.range()]))
            };
            let all: Vec<_> = model.captures_iter(&text).collect();
            let first = all.first().map_or(Value::NULL, |groups| l.array(groups.iter().map(part)));
            let between = l.array(model.split(&text).map(|span| part(Some(span))));
            let expected = l.array([(!all.is_empty()).into(), first, between]);
            let found = ["test", "captures", "split"].map(|name| l.call(&regex, name, &[l.string(&text)]));
            assert_eq!(l.show(&l.array(found)), l.show(&expected), "{pattern} in {text:?}");
        }
    }
}

#[test]
fn a_search_that_backtracking_cannot_finish_is_still_answered() {
    let l = Library::new();
    let long = "a".repeat(20_000);
    for (pattern, text, found) in [
        ("(a+)+b|a{3}c", format!("{}c", &long[..60]), "aaac"),
        ("[^b]*b", format!("{long}b"), &format!("{long}b")),
        ("([^b]*)b([^b]*)b", format!("{}bb", "猫".repeat(9000)), &format!("{}bb", "猫".repeat(9000))),
        ("b+", format!("{long}bb"), "bb"),
    ] {
        let regex = regex(&l, pattern);
        // After a few such searches, it no longer tries.
        for _ in 0..40 {
            assert!(l.call(&regex, "find", &[l.string(&text)]).as_str() == Some(found), "{pattern}");
        }
    }
}

#[test]
fn rows_of_fields_are_found_as_the_automata_find_them() {
    let l = Library::new();
    let classes = [r"\d", r"\w", r"\S", "[^,]", "[^a,]", ".", "[^é]", "[a-c1-3x-z!#%]", "[é猫]", r"[\x00-b]"];
    let counts = ["+", "+", "*", "{2}", "{1,3}", "{2,}", "?"];
    let ends = [",", ",", " ", "1", "é", "\0", ", and then é ", ""];
    let pieces = ["1", "1", "22", "a", "x%", "é", "猫", "٣", "123456789012345", "abcabcabcabcabcabc"];
    let config = Regex::config().auto_prefilter(false).onepass(false).hybrid(false).backtrack(false);
    let mut matched = 0;
    for seed in 0..500 {
        let random = &mut Pcg32::seed_from_u64(seed);
        let mut pick = |choices: &[&'static str]| choices[below(random, choices.len())];
        let fields: Vec<_> =
            (0..2 + seed % 3).map(|_| [pick(&classes), pick(&counts), pick(&ends)]).collect();
        let row: String = fields.iter().map(|[class, count, end]| format!("({class}{count}){end}")).collect();
        let pattern = pick(&["ROW", "^ROW", "ROW$", "(?:ROW)+", "(?:ROW|1)"]).replace("ROW", &row);
        let syntax = syntax::Config::new().crlf(true);
        let model = Regex::builder().configure(config.clone()).syntax(syntax).build(&pattern).unwrap();
        let regex = regex(&l, &pattern);
        for _ in 0..40 {
            let text: String =
                fields.iter().flat_map(|[.., end]| [pick(&pieces), pick(&["", "", "1", "a"]), end]).collect();
            let first = model.captures_iter(&text).next().map_or(Value::NULL, |groups| {
                l.array(
                    groups.iter().map(|span| span.map_or(Value::NULL, |span| l.string(&text[span.range()]))),
                )
            });
            matched += usize::from(!first.is_null());
            let found = l.call(&regex, "captures", &[l.string(&text)]);
            assert_eq!(l.show(&found), l.show(&first), "{pattern:?} in {text:?}");
        }
    }
    assert!(matched > 1000, "only {matched} texts matched");
}
