//! RegexBox. Programs often make the same one in a loop or a function, so a session remembers the latest patterns.
//!
//! A short pattern can take megabytes, and more as it searches. So that this counts toward the memory limit, and only
//! once, a compiled pattern has a cell of its own, which no program sees and its boxes share.

use std::any::TypeId;
use std::cell::{Ref, RefCell};
use std::collections::VecDeque;
use std::ops::Range;

use nyash_kernel::{
    Contents, NyashBox, Of, Outcome, ProvidedClass, Provider, Raised, Signature, Storage, Value,
};
use regex_automata::meta::{BuildError, Cache, Regex};
use regex_automata::util::iter::Searcher;
use regex_automata::{Input, Match};

use crate::array::try_collect;
use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::gives;
use crate::scratch::{build_text, reserve_text};

const REMEMBERED: usize = 16;
/// The `regex` crate's bounds on an automaton and on the states that a search keeps. A memory limit may lower them.
const MAX_AUTOMATON: usize = 10 << 20;
const MAX_STATES: usize = 2 << 20;
/// What parsing may take for each byte of a pattern, and for each class of characters, such as `\w`.
const PARSING_PER_BYTE: usize = 512;
const PARSING_PER_CLASS: usize = 32 << 10;
/// What the engine takes for any pattern, and leaves out of its own figure.
const UNREPORTED: usize = 4 << 10;
const GROUPS: Signature = Signature::gives(Of::Either(&[Of::List(&gives::TEXT_OR_NULL.result), Of::Null]));

/// It holds the cell of a [`Compiled`].
#[derive(Default)]
struct Pattern(RefCell<Value>);

impl NyashBox for Pattern {
    const CONTENTS: Contents<Self> = crate::promise::contents(
        |this, tracer| tracer.visit(&this.0.borrow()),
        |this, release| release(this.0.take()),
    );
}

struct Compiled {
    source: String,
    regex: Regex,
    cache: RefCell<Cache>,
    /// Without the cache.
    footprint: usize,
}

impl NyashBox for Compiled {}

#[derive(Default)]
struct Latest(RefCell<VecDeque<Value>>);

impl Latest {
    /// Forgets the oldest patterns that do not fit in `room` bytes.
    fn remember(&self, cell: &Value, room: usize) {
        let (mut latest, mut total) = (self.0.borrow_mut(), 0);
        latest.truncate(REMEMBERED - 1);
        latest.push_front(cell.clone());
        latest.retain(|cell| {
            total += compiled(cell).footprint + cache_size(&compiled(cell).cache.borrow());
            total <= room
        });
    }
}

pub fn provider() -> Provider {
    let class = LazyClass::new("RegexBox", Storage::State(TypeId::of::<Pattern>()), methods);
    Provider::new("kernel:regex@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .constructor(method("RegexBox", 1, gives::fresh("RegexBox"), new))
        .method(method("test / isMatch", 1, gives::BOOL, |c| {
            search(c, |regex, cache, input| {
                Ok(regex.search_half_with(cache, &input.earliest(true)).is_some())
            })
        }))
        .method(method("find", 1, gives::TEXT_OR_NULL, |c| {
            search(c, |regex, cache, input| {
                part(c, regex.search_with(cache, &input).map(|found| found.range()))
            })
        }))
        .method(method("findAll", 1, gives::TEXTS, |c| {
            search(c, |regex, cache, input| {
                try_collect(c.session, 0, matches(c, regex, cache, input).map(|found| part(c, Some(found?))))
            })
        }))
        .method(method("captures", 1, GROUPS, captures))
        .method(method("replace / replaceAll", 2, gives::TEXT, replace))
        .method(method("split", 1, gives::TEXTS, split))
        .method(method("pattern", 0, gives::TEXT, |c| c.session.text(&compiled(&this(c)).source)))
}

fn this<'a>(c: &Call<'a>) -> Ref<'a, Value> {
    c.state::<Pattern>().0.borrow()
}

fn compiled(cell: &Value) -> &Compiled {
    cell.state().expect("it was made as a compiled pattern")
}

fn new(c: &Call) -> Outcome {
    let (source, pattern) = (c.str(0)?, c.session.native(Pattern::default())?);
    let latest = c.session.local(Latest::default);
    let known = latest.0.borrow().iter().find(|known| compiled(known).source == source).cloned();
    let cell = match known {
        Some(known) => known,
        None => {
            let cell = c.session.unnamed_box(compile(c, source)?);
            c.session.set_footprint(&cell, compiled(&cell).footprint)?;
            latest.remember(&cell, c.session.limits().max_memory / 8);
            cell
        }
    };
    pattern.state::<Pattern>().expect("it was made as a pattern").0.replace(cell);
    Ok(pattern)
}

fn compile(c: &Call, source: &str) -> Result<Compiled, Raised> {
    let classes: usize =
        ["[", r"\w", r"\W", r"\p", r"\P"].iter().map(|start| source.matches(start).count()).sum();
    let parsing = source.len().saturating_mul(PARSING_PER_BYTE);
    c.session.admit_text(parsing)?;
    c.session.admit(parsing.saturating_add(classes.saturating_mul(PARSING_PER_CLASS)))?;
    let limit = c.session.limits().max_memory;
    // There is one automaton for each direction, and each is made from a draft.
    let config = Regex::config()
        .nfa_size_limit(Some(MAX_AUTOMATON.min(limit / 8)))
        .hybrid_cache_capacity(MAX_STATES.min(limit / 32));
    let regex = Regex::builder()
        .configure(config)
        .build(source)
        .map_err(|error| c.unusable(format_args!("cannot use this pattern: {}", explain(&error))))?;
    // The slowest kind of search keeps the places of all the groups for each state of the automaton.
    c.session.admit(regex.memory_usage().saturating_mul(regex.captures_len()))?;
    let footprint = source.len() + regex.memory_usage() + UNREPORTED;
    Ok(Compiled { source: source.to_owned(), cache: regex.create_cache().into(), regex, footprint })
}

/// The engine's own figure leaves out the spare room in its tables, and the allocator's share of its many small states.
fn cache_size(cache: &Cache) -> usize {
    cache.memory_usage() * 4
}

fn explain(error: &BuildError) -> String {
    match (error.syntax_error(), error.size_limit()) {
        (Some(syntax), _) => syntax.to_string(),
        (_, Some(limit)) => format!("it compiles to more than {limit} bytes"),
        _ => error.to_string(),
    }
}

/// Lends what a search of the first argument needs, and then counts what the cache has grown to.
#[inline]
fn search<R>(
    c: &Call,
    run: impl FnOnce(&Regex, &mut Cache, Input) -> Result<R, Raised>,
) -> Result<R, Raised> {
    let cell = this(c);
    let Compiled { regex, cache, footprint, .. } = compiled(&cell);
    let mut cache = cache.borrow_mut();
    let found = run(regex, &mut cache, Input::new(c.str(0)?))?;
    if c.session.limits().max_memory != usize::MAX {
        c.session.set_footprint(&cell, footprint + cache_size(&cache))?;
    }
    Ok(found)
}

/// One search takes linear time, but each of many may scan the rest of the text, so this polls between them.
fn matches(
    c: &Call,
    regex: &Regex,
    cache: &mut Cache,
    input: Input,
) -> impl Iterator<Item = Result<Range<usize>, Raised>> {
    let all = Searcher::new(input).into_matches_iter(move |input| Ok(regex.search_with(cache, input)));
    all.infallible().map(|found: Match| c.session.poll().map(|()| found.range()))
}

/// Those bytes of the first argument, or null.
fn part(c: &Call, bytes: Option<Range<usize>>) -> Outcome {
    bytes.map_or(Ok(Value::NULL), |bytes| c.session.slice_text(c.text(0)?, bytes))
}

fn captures(c: &Call) -> Outcome {
    search(c, |regex, cache, input| {
        let mut groups = regex.create_captures();
        regex.search_captures_with(cache, &input, &mut groups);
        if !groups.is_match() {
            return Ok(Value::NULL);
        }
        let parts = groups.iter().map(|group| part(c, group.map(|span| span.range())));
        try_collect(c.session, groups.group_len(), parts)
    })
}

fn split(c: &Call) -> Outcome {
    search(c, |regex, cache, input| {
        let (end, mut start) = (input.end(), 0);
        let parts = matches(c, regex, cache, input).chain([Ok(end..end)]).map(|separator| {
            let separator = separator?;
            part(c, Some(std::mem::replace(&mut start, separator.end)..separator.start))
        });
        try_collect(c.session, 0, parts)
    })
}

fn replace(c: &Call) -> Outcome {
    let (session, text, template) = (c.session, c.str(0)?, c.str(1)?);
    let (references, mut written) = (template.matches('$').count(), 0);
    search(c, |regex, cache, input| {
        build_text(session, |printer| {
            let mut before =
                |found: Range<usize>| &text[std::mem::replace(&mut written, found.end)..found.start];
            if references == 0 {
                for found in matches(c, regex, cache, input) {
                    printer.text(before(found?))?;
                    printer.text(template)?;
                }
            } else {
                let (mut searcher, mut groups) = (Searcher::new(input), regex.create_captures());
                while let Some(found) = searcher.advance(|input| {
                    regex.search_captures_with(cache, input, &mut groups);
                    Ok(groups.get_match())
                }) {
                    session.poll()?;
                    printer.text(before(found.range()))?;
                    // No group is longer than the match.
                    reserve_text(
                        printer,
                        found.len().saturating_mul(references).saturating_add(template.len()),
                    )?;
                    groups.interpolate_string_into(text, template, &mut printer.out);
                }
            }
            printer.text(&text[written..])
        })
    })
}
