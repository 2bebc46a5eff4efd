//! Looks names up in the manual, which is the one source of the library's documentation.
//!
//! The pages are linked into this crate's folder, and `cargo package` puts copies in place of the links.

mod reading;

use std::sync::LazyLock;

pub use self::reading::{Part, closest, contents, look_up};

const PAGES: [&str; 5] = [
    include_str!("../../manual/library.md"),
    include_str!("../../manual/language.md"),
    include_str!("../../manual/modules.md"),
    include_str!("../../manual/tasks.md"),
    include_str!("../../manual/network.md"),
];
const FUNCTIONS: &str = "Functions and host calls";
const EVERY_VALUE: &str = "Methods of every value";
/// A box, and the one whose section describes the rest of its methods.
const SHARED_METHODS: [(&str, &str); 1] = [("RangeBox", "IteratorBox")];

/// Each heading, with the list items, paragraphs and table rows under it.
static SECTIONS: LazyLock<Vec<(&str, Vec<String>)>> = LazyLock::new(|| {
    let mut sections = Vec::<(_, Vec<String>)>::new();
    let (mut in_code, mut continues) = (false, false);
    for line in PAGES.iter().flat_map(|page| page.lines()) {
        in_code ^= line.starts_with("```");
        let is_prose = !in_code && !line.is_empty() && !line.starts_with(['#']) && !line.starts_with("```");
        if !in_code && line.starts_with('#') {
            sections.push((line.trim_start_matches(['#', ' ']), Vec::new()));
        } else if is_prose && let Some((_, entries)) = sections.last_mut() {
            match (line.strip_prefix("- "), line.strip_prefix("| "), entries.last_mut()) {
                (Some(item), ..) => entries.push(item.to_owned()),
                (_, Some(row), _) => entries.push(row.trim_end_matches([' ', '|']).replace(" | ", ": ")),
                (.., Some(entry)) if continues => entry.extend([" ", line.trim()]),
                _ => entries.push(line.to_owned()),
            }
        }
        continues = is_prose;
    }
    sections.iter_mut().flat_map(|section| &mut section.1).for_each(|entry| *entry = without_links(entry));
    sections
});

/// An editor could not follow them.
fn without_links(entry: &str) -> String {
    let link = entry
        .split_once("](")
        .and_then(|(left, right)| Some((left.rsplit_once('[')?, right.split_once(')')?.1)));
    link.map_or_else(
        || entry.to_owned(),
        |((before, words), after)| [before, words, &without_links(after)].concat(),
    )
}

fn entries(heading: &str) -> &'static [String] {
    SECTIONS.iter().find(|section| section.0 == heading).map_or(&[], |section| &section.1)
}

/// The names in code that an entry describes, as opposed to those that it mentions in parentheses.
fn subjects(entry: &str) -> impl Iterator<Item = &str> {
    let (mut pieces, mut depth) = (entry.split('`'), 0);
    let codes = std::iter::from_fn(move || {
        let prose = pieces.next()?;
        depth += prose.matches('(').count() as isize - prose.matches(')').count() as isize;
        pieces.next().map(|code| (depth, code))
    });
    codes
        .filter(|code| code.0 == 0)
        .flat_map(|code| code.1.split('(').next().unwrap_or_default().split(" / "))
}

fn find(heading: &str, wanted: impl Fn(&str) -> bool) -> Option<&'static str> {
    entries(heading).iter().find(|entry| subjects(entry).any(&wanted)).map(String::as_str)
}

pub fn of_box(name: &str) -> Option<String> {
    let items: Vec<_> = entries(name).iter().map(|entry| format!("- {entry}")).collect();
    (name.ends_with("Box") && !items.is_empty()).then(|| items.join("\n"))
}

pub fn of_method(owner: &str, name: &str) -> Option<&'static str> {
    let own = find(owner, |subject| subject.rsplit('.').next() == Some(name));
    own.or_else(|| of_method(SHARED_METHODS.iter().find(|pair| pair.0 == owner)?.1, name))
}

pub fn of_constructor(owner: &str) -> Option<&'static str> {
    find(owner, |subject| subject.strip_prefix("new ") == Some(owner))
}

/// The parameters of each form in which an entry shows a call of that name.
pub fn parameters(entry: &str, name: &str) -> Vec<Vec<String>> {
    let forms = entry.split('`').skip(1).step_by(2).filter_map(|code| {
        let (names, params) =
            code.strip_suffix(')').and_then(|call| call.split_once('(')).unwrap_or((code, ""));
        let is_it = names.split(" / ").any(|each| each.rsplit(['.', ' ']).next() == Some(name));
        is_it.then(|| params.split(", ").filter(|param| !param.is_empty()).map(String::from).collect())
    });
    let mut forms: Vec<_> = forms.collect();
    forms.dedup();
    forms
}

pub fn of_universal_method(name: &str) -> Option<&'static str> {
    of_method(EVERY_VALUE, name)
}

/// For `print`, `env.console.log` or `MathBox.sqrt`.
pub fn of_function(name: &str) -> Option<&'static str> {
    find(FUNCTIONS, |subject| subject == name).or_else(|| {
        // A group's name is written once, before the first of its functions.
        let (group, function) = name.rsplit_once('.')?;
        let in_group =
            find(FUNCTIONS, |subject| subject.rsplit_once('.').is_some_and(|parts| parts.0 == group));
        in_group
            .filter(|entry| subjects(entry).any(|subject| subject == function))
            .or_else(|| of_method(group, function))
    })
}
