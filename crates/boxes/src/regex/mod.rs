//! RegexBox. Programs often make the same one in a loop or a function, so a session remembers the latest patterns.
//!
//! A short pattern can take megabytes, and more as it searches. So that this counts toward the memory limit, and only
//! once, a compiled pattern has a cell of its own, which no program sees and its boxes share.

mod compiled;
#[cfg(feature = "fast-regex")]
mod dfa;
mod paced;
mod syntax;
mod template;

use std::any::TypeId;
use std::cell::{Ref, RefCell};
use std::collections::VecDeque;
use std::ops::Range;

use compiled::Compiled;
use nyash_kernel::{
    Contents, NyashBox, Of, Outcome, ProvidedClass, Provider, Raised, Signature, Storage, Value,
};
use regex_automata::util::captures::Captures;
use regex_automata::util::iter::Searcher;
use regex_automata::{Input, Match};
use template::Piece;

use crate::array::try_collect;
use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::gives;
use crate::scratch::build_text;

const REMEMBERED: usize = 16;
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

#[derive(Default)]
struct Latest(RefCell<VecDeque<Value>>);

impl Latest {
    /// Forgets the oldest patterns that do not fit in `room` bytes.
    fn remember(&self, cell: &Value, room: usize) {
        let (mut latest, mut total) = (self.0.borrow_mut(), 0);
        latest.truncate(REMEMBERED - 1);
        latest.push_front(cell.clone());
        latest.retain(|cell| {
            total += compiled(cell).footprint();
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
            search(c, |regex, input| regex.is_match(c, input))
        }))
        .method(method("find", 1, gives::TEXT_OR_NULL, |c| {
            search(c, |regex, input| part(c, regex.find(c, &input)?.map(|found| found.range())))
        }))
        .method(method("findAll", 1, gives::TEXTS, |c| {
            search(c, |regex, input| {
                try_collect(c.session, 0, matches(c, regex, input).map(|found| part(c, Some(found?))))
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
            let cell = c.session.unnamed_box(Compiled::new(c, source)?);
            c.session.set_footprint(&cell, compiled(&cell).footprint())?;
            latest.remember(&cell, c.session.limits().max_memory / 8);
            cell
        }
    };
    pattern.state::<Pattern>().expect("it was made as a pattern").0.replace(cell);
    Ok(pattern)
}

/// Lends what a search of the first argument needs, and then counts what the pattern has grown to.
#[inline]
fn search<R>(c: &Call, run: impl FnOnce(&Compiled, Input) -> Result<R, Raised>) -> Result<R, Raised> {
    let cell = this(c);
    let found = run(compiled(&cell), Input::new(c.str(0)?))?;
    if c.session.limits().max_memory != usize::MAX {
        c.session.set_footprint(&cell, compiled(&cell).footprint())?;
    }
    Ok(found)
}

/// The next of the matches that do not overlap. Each of many searches may scan the rest of the text, so this polls.
#[inline]
fn advance(
    c: &Call,
    searcher: &mut Searcher,
    mut find: impl FnMut(&Input) -> Result<Option<Match>, Raised>,
) -> Result<Option<Range<usize>>, Raised> {
    let mut searched = c.session.poll();
    let found = searcher.advance(|input| {
        let found = searched.and_then(|()| find(input));
        searched = found.map(drop);
        Ok(found.unwrap_or(None))
    });
    searched.map(|()| found.map(|found| found.range()))
}

fn matches(c: &Call, regex: &Compiled, input: Input) -> impl Iterator<Item = Result<Range<usize>, Raised>> {
    let mut searcher = Searcher::new(input);
    std::iter::from_fn(move || advance(c, &mut searcher, |input| regex.find(c, input)).transpose())
}

/// Those bytes of the first argument, or null.
fn part(c: &Call, bytes: Option<Range<usize>>) -> Outcome {
    bytes.map_or(Ok(Value::NULL), |bytes| c.session.slice_text(c.text(0)?, bytes))
}

fn captures(c: &Call) -> Outcome {
    search(c, |regex, input| {
        let mut groups = Captures::all(regex.groups().clone());
        if regex.capture(c, &input, &mut groups)?.is_none() {
            return Ok(Value::NULL);
        }
        let parts = groups.iter().map(|group| part(c, group.map(|span| span.range())));
        try_collect(c.session, groups.group_len(), parts)
    })
}

fn split(c: &Call) -> Outcome {
    search(c, |regex, input| {
        let (end, mut start) = (input.end(), 0);
        let parts = matches(c, regex, input).chain([Ok(end..end)]).map(|separator| {
            let separator = separator?;
            part(c, Some(std::mem::replace(&mut start, separator.end)..separator.start))
        });
        try_collect(c.session, 0, parts)
    })
}

fn replace(c: &Call) -> Outcome {
    let (text, template) = (c.str(0)?, c.str(1)?);
    search(c, |regex, input| {
        build_text(c.session, |printer| {
            let mut written = 0;
            let mut before =
                |found: Range<usize>| &text[std::mem::replace(&mut written, found.end)..found.start];
            if template.contains('$') {
                let pieces = template::parse(c, template, regex.groups())?;
                let mut groups = Captures::all(regex.groups().clone());
                let mut searcher = Searcher::new(input);
                while let Some(found) =
                    advance(c, &mut searcher, |input| regex.capture(c, input, &mut groups))?
                {
                    printer.text(before(found))?;
                    for piece in pieces.iter() {
                        printer.text(match *piece {
                            Piece::Text(piece) => piece,
                            Piece::Group(number) => groups.get_group(number).map_or("", |span| &text[span]),
                        })?;
                    }
                }
            } else {
                for found in matches(c, regex, input) {
                    printer.text(before(found?))?;
                    printer.text(template)?;
                }
            }
            printer.text(&text[written..])
        })
    })
}
