//! The manual as `nyash doc` shows it: whole sections as they are written, or the entries about one name.

use std::ops::Range;

use super::{EVERY_VALUE, FUNCTIONS, PAGES, SECTIONS, of_function, of_method, subjects, without_links};

/// The width at which an entry, which is kept as one line, is broken.
const WIDTH: usize = 100;
/// The section that lists the kinds of error.
const ERRORS: &str = "Errors of the runtime";
/// The headings under which the keywords are explained.
const KEYWORDS: &[(&str, &str)] = &[
    ("Values", "null void true false"),
    ("Expressions", "and or not step"),
    ("Blocks and lambdas", "fn"),
    ("Match", "match"),
    ("Statements", "local outbox global if else loop while for in break continue return"),
    (
        "Boxes and functions",
        "box function static flow interface implements public private init once birth_once",
    ),
    ("Members", "me this private"),
    ("Construction", "new birth pack"),
    ("Operators on boxes", "operator"),
    ("Delegation", "from override"),
    ("Enums", "enum"),
    ("Generators", "yield"),
    ("Lifetime", "fini"),
    ("Order of release", "fini"),
    ("Weak references and cycles", "weak"),
    ("Errors", "throw try catch cleanup finally"),
    ("What `using` means", "using include"),
    ("Starting a task", "nowait await"),
    ("WeakBox", "weak"),
];

pub struct Part {
    pub heading: &'static str,
    pub text: String,
}

struct Heading {
    name: &'static str,
    level: usize,
    /// Where its line is in the page.
    line: Range<usize>,
}

fn headings(page: &'static str) -> Vec<Heading> {
    let (mut found, mut in_code, mut start) = (Vec::new(), false, 0);
    for line in page.split_inclusive('\n') {
        in_code ^= line.starts_with("```");
        let level = line.len() - line.trim_start_matches('#').len();
        if level > 0 && !in_code {
            found.push(Heading { name: line[level..].trim(), level, line: start..start + line.len() });
        }
        start += line.len();
    }
    found
}

/// The headings of each page, under its title.
pub fn contents() -> Vec<Part> {
    let of_page = |page| {
        let names: Vec<_> = headings(page).iter().map(|heading| heading.name).collect();
        Part { heading: names[0], text: wrapped(&names[1..].join(", "), "") }
    };
    PAGES.into_iter().map(of_page).collect()
}

/// All that a name means: a keyword, a heading, a box without its `Box`, `Box.method`, a function, a method of any box, or a kind of error.
pub fn look_up(name: &str) -> Vec<Part> {
    let explaining = KEYWORDS.iter().filter(|row| row.1.split(' ').any(|word| word == name));
    let of_keyword: Vec<_> = explaining.flat_map(|row| sections(row.0, Extent::Opening)).collect();
    if !of_keyword.is_empty() {
        return of_keyword;
    }
    let found: Vec<_> = sections(name, Extent::Whole).chain(entries(name)).collect();
    let is_kind = || super::find(ERRORS, |subject| subject == name).is_some();
    if found.is_empty() && is_kind() { look_up(ERRORS) } else { found }
}

/// The name that a wrong one may be a slip for.
pub fn closest(name: &str) -> Option<String> {
    let mut known: Vec<String> = SECTIONS.iter().map(|section| section.0.to_owned()).collect();
    known.extend(KEYWORDS.iter().flat_map(|row| row.1.split(' ')).map(String::from));
    for (heading, entries) in SECTIONS.iter() {
        for subject in entries.iter().flat_map(|entry| subjects(entry)) {
            known.push(subject.to_owned());
            known.extend(heading.ends_with("Box").then(|| format!("{heading}.{subject}")));
        }
    }
    // Within a box that exists, only the method is in doubt.
    if let Some((owner, method)) = name.split_once('.')
        && let Some(owner) = box_named(owner)
    {
        let methods = known.iter().filter_map(|full| full.strip_prefix(owner)?.strip_prefix('.'));
        return Some(
            nyash_syntax::suggest(method, methods)
                .map_or(owner.to_owned(), |close| format!("{owner}.{close}")),
        );
    }
    let close = nyash_syntax::suggest(name, known.iter().map(String::as_str))?;
    (!look_up(close).is_empty()).then(|| close.to_owned())
}

fn is_heading_for(heading: &str, name: &str) -> bool {
    heading.eq_ignore_ascii_case(name)
        || heading.strip_suffix("Box").is_some_and(|short| short.eq_ignore_ascii_case(name))
}

fn box_named(name: &str) -> Option<&'static str> {
    SECTIONS
        .iter()
        .map(|section| section.0)
        .find(|heading| heading.ends_with("Box") && is_heading_for(heading, name))
}

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    /// With the sections inside it.
    Whole,
    /// Up to the next heading.
    Opening,
}

fn sections(name: &str, extent: Extent) -> impl Iterator<Item = Part> {
    PAGES.into_iter().filter_map(move |page| section(page, name, extent))
}

/// Code is indented in place of its fences.
fn section(page: &'static str, name: &str, extent: Extent) -> Option<Part> {
    let headings = headings(page);
    let at = headings.iter().position(|heading| is_heading_for(heading.name, name))?;
    let next =
        headings[at + 1..].iter().find(|next| extent == Extent::Opening || next.level <= headings[at].level);
    let (mut lines, mut in_code) = (Vec::new(), false);
    for line in page[headings[at].line.end..next.map_or(page.len(), |next| next.line.start)].trim().lines() {
        match line {
            _ if line.starts_with("```") => in_code = !in_code,
            _ if in_code => {
                lines.push(format!("    {}", line.replace("// expect: ", "// ")).trim_end().to_owned())
            }
            _ => lines.push(without_links(line)),
        }
    }
    Some(Part { heading: headings[at].name, text: lines.join("\n") })
}

fn entries(name: &str) -> Vec<Part> {
    let part = |heading, entries: &[&str]| {
        let items = entries.iter().map(|entry| wrapped(&format!("- {entry}"), "  "));
        (!entries.is_empty()).then(|| Part { heading, text: items.collect::<Vec<_>>().join("\n") })
    };
    let (owner, member) =
        match name.split_once('.').and_then(|(owner, method)| Some((box_named(owner)?, method))) {
            Some((owner, method)) => (Some(owner), method),
            None => (None, name),
        };
    let library = headings(PAGES[0]);
    let is_searched = |heading: &str| match owner {
        Some(owner) => heading == owner,
        None => {
            heading == EVERY_VALUE
                || heading.ends_with("Box")
                || library.iter().any(|known| known.name == heading)
        }
    };
    let is_about = |heading: &str, entry: &str| {
        subjects(entry).any(|subject| {
            subject.strip_prefix(heading).and_then(|rest| rest.strip_prefix('.')).unwrap_or(subject) == member
        })
    };
    let sections = SECTIONS.iter().filter(|section| is_searched(section.0));
    let found: Vec<_> = sections
        .filter_map(|(heading, entries)| {
            let about: Vec<_> =
                entries.iter().map(String::as_str).filter(|entry| is_about(heading, entry)).collect();
            part(*heading, &about)
        })
        .collect();
    let elsewhere = match owner {
        _ if !found.is_empty() => return found,
        Some(owner) => {
            [owner, EVERY_VALUE].into_iter().find_map(|heading| part(heading, &[of_method(heading, member)?]))
        }
        None => of_function(name).and_then(|entry| part(FUNCTIONS, &[entry])),
    };
    elsewhere.into_iter().collect()
}

fn wrapped(text: &str, indent: &str) -> String {
    let mut lines = Vec::<String>::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => line.extend([" ", word]),
            Some(_) => lines.push([indent, word].concat()),
            None => lines.push(word.to_owned()),
        }
    }
    lines.join("\n")
}
