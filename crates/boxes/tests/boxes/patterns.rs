//! Where a run can be interrupted, long searches take another engine. It must find the same, and must stop.

use nyash_kernel::{Halt, Limits, Value};
use rand_pcg::Pcg32;
use rand_pcg::rand_core::SeedableRng;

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
