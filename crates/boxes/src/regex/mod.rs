//! RegexBox. Programs often make the same one in a loop or a function, so a session remembers the latest patterns.
//!
//! A short pattern can take megabytes, and more as it searches. So that this counts toward the memory limit, and only
//! once, a compiled pattern has a cell of its own, which no program sees and its boxes share.

mod backtrack;
mod class;
mod compiled;
#[cfg(feature = "fast-regex")]
mod dfa;
mod firsts;
mod paced;
mod program;
#[cfg(feature = "fast-regex")]
mod ranges;
mod steps;
mod syntax;
mod template;

use std::any::TypeId;
use std::cell::{Ref, RefCell};
use std::collections::VecDeque;
use std::ops::Range;

use compiled::Compiled;
use nyash_kernel::{
    Contents, Counted, ErrorKind, NyashBox, Of, Outcome, ProvidedClass, Provider, Raised, Signature, Storage,
    Tag, Value,
};
use regex_automata::PatternID;
use template::Piece;

use crate::call::{Call, clamp, method, position_or_minus_one};
use crate::class::LazyClass;
use crate::collection::try_collect;
use crate::gives;
use crate::scratch::CountedVec;

const REMEMBERED: usize = 16;
const GROUPS: Of = Of::List(&gives::TEXT_OR_NULL.result);
const NAMED: Of = Of::New { class: "MapBox", items: &gives::TEXT_OR_NULL.result, keys: &Of::Text };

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
            search(c, |regex, text| regex.is_match(c, text))
        }))
        .method(method("find", 1, gives::TEXT_OR_NULL, |c| {
            search(c, |regex, text| part(c, regex.find(c, text, 0)?))
        }))
        .method(method("findAll", 1, gives::TEXTS, |c| {
            search(c, |regex, text| {
                let found = matches(c, text, |from| regex.find(c, text, from));
                try_collect(c.session, 0, found.map(|found| part(c, Some(found?))))
            })
        }))
        .method(method("indexOf", 1..=2, gives::INTEGER, index_of))
        .method(method("captures", 1, Signature::gives(Of::Either(&[GROUPS, Of::Null])), |c| {
            search(c, |regex, text| match regex.capture(c, text, 0)? {
                Some(_) => groups(c, regex),
                None => Ok(Value::NULL),
            })
        }))
        .method(method("capturesAll", 1, Signature::gives(Of::List(&GROUPS)), |c| {
            search(c, |regex, text| {
                let found = matches(c, text, |from| regex.capture(c, text, from));
                try_collect(c.session, 0, found.map(|found| found.and_then(|_| groups(c, regex))))
            })
        }))
        .method(method("named", 1, Signature::gives(Of::Either(&[NAMED, Of::Null])), named))
        .method(method("replace / replaceAll", 2, gives::TEXT.calling(1, &[GROUPS]), |c| {
            if c.args[1].tag() == Tag::Function { replace_by_function(c) } else { replace(c) }
        }))
        .static_method(method("escape", 1, gives::TEXT, escape))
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
fn search<R>(c: &Call, run: impl FnOnce(&Compiled, &str) -> Result<R, Raised>) -> Result<R, Raised> {
    let cell = this(c);
    let found = run(compiled(&cell), c.str(0)?)?;
    if c.session.limits().max_memory != usize::MAX {
        c.session.set_footprint(&cell, compiled(&cell).footprint())?;
    }
    Ok(found)
}

/// The matches that do not overlap, of which an empty one never touches the one before. `find` gives the first from a byte
/// on. Each of many searches may scan the rest of the text, so this polls.
#[inline]
fn matches(
    c: &Call,
    text: &str,
    find: impl Fn(usize) -> Result<Option<Range<usize>>, Raised>,
) -> impl Iterator<Item = Result<Range<usize>, Raised>> {
    let mut last_end = None;
    let mut next = move || {
        c.session.poll()?;
        let mut found = find(last_end.unwrap_or(0))?;
        if let Some(Range { end, .. }) = found
            && last_end == Some(end)
        {
            found = if end < text.len() { find(text.ceil_char_boundary(end + 1))? } else { None };
        }
        if let Some(found) = &found {
            last_end = Some(found.end);
        }
        Ok(found)
    };
    std::iter::from_fn(move || next().transpose())
}

/// Those bytes of the first argument, or null.
#[inline]
fn part(c: &Call, bytes: Option<Range<usize>>) -> Outcome {
    bytes.map_or(Ok(Value::NULL), |bytes| c.session.slice_text(c.text(0)?, bytes))
}

/// Those of the latest match, the whole match first.
#[inline]
fn groups(c: &Call, regex: &Compiled) -> Outcome {
    let (source, groups) = (c.text(0)?, regex.groups.borrow());
    let (spans, _) = groups.slots().as_chunks();
    c.session.try_list(spans.iter().map(
        #[inline(always)]
        |span| match span {
            [Some(start), Some(end)] => c.session.slice_text(source, start.get()..end.get()),
            _ => Ok(Value::NULL),
        },
    ))
}

fn named(c: &Call) -> Outcome {
    search(c, |regex, text| {
        if regex.capture(c, text, 0)?.is_none() {
            return Ok(Value::NULL);
        }
        let groups = regex.groups.borrow();
        let mut pairs = CountedVec::with_capacity(c.session, 2 * groups.group_len())?;
        for (number, name) in groups.group_info().pattern_names(PatternID::ZERO).enumerate() {
            if let Some(name) = name {
                pairs.extend([
                    c.session.text(name)?,
                    part(c, groups.get_group(number).map(|span| span.range()))?,
                ]);
            }
        }
        c.session.map_of_pairs(&mut pairs, 0)
    })
}

fn index_of(c: &Call) -> Result<i64, Raised> {
    let source = c.text(0)?;
    let from =
        c.optional(1, Call::integer)?.map_or(0, |from| source.byte_offset(clamp(from, source.chars())));
    let found = search(c, |regex, text| regex.find(c, text, from))?;
    Ok(position_or_minus_one(found.map(|found| source.position(found.start))))
}

fn escape(c: &Call) -> Outcome {
    let text = c.str(0)?;
    c.session.build_text(|printer| {
        let mut written = 0;
        // All that have a meaning are ASCII.
        for (at, _) in
            text.bytes().enumerate().filter(|&(_, byte)| regex_syntax::is_meta_character(byte.into()))
        {
            printer.text(&text[written..at])?;
            printer.text("\\")?;
            written = at;
        }
        printer.text(&text[written..])
    })
}

fn split(c: &Call) -> Outcome {
    search(c, |regex, text| {
        let (end, mut start) = (text.len(), 0);
        let separators = matches(c, text, |from| regex.find(c, text, from)).chain([Ok(end..end)]);
        let parts = separators.map(|separator| {
            let separator = separator?;
            part(c, Some(std::mem::replace(&mut start, separator.end)..separator.start))
        });
        try_collect(c.session, 0, parts)
    })
}

fn replace(c: &Call) -> Outcome {
    c.str(0)?;
    let template = c.args[1].as_str().ok_or_else(|| c.wrong_type(1, "a string or a function"))?;
    search(c, |regex, text| {
        let parsed;
        let pieces: &[Piece] = if template.contains('$') {
            parsed = template::parse(c, template, regex.groups.borrow().group_info())?;
            &parsed
        } else {
            &[Piece::Text(template)]
        };
        let has_groups = pieces.iter().any(|piece| matches!(piece, Piece::Group(_)));
        let find = |from| if has_groups { regex.capture(c, text, from) } else { regex.find(c, text, from) };
        c.session.build_text(|printer| {
            let mut written = 0;
            for found in matches(c, text, find) {
                let found = found?;
                printer.text(&text[written..found.start])?;
                written = found.end;
                for piece in pieces {
                    printer.text(match *piece {
                        Piece::Text(piece) => piece,
                        Piece::Group(number) => {
                            regex.groups.borrow().get_group(number).map_or("", |span| &text[span])
                        }
                    })?;
                }
            }
            printer.text(&text[written..])
        })
    })
}

/// The function may search with this pattern too, so it gets a copy of the groups.
fn replace_by_function(c: &Call) -> Outcome {
    let (session, function) = (c.session, c.callback(1)?);
    search(c, |regex, text| {
        session.build_text(|printer| {
            let mut written = 0;
            for found in matches(c, text, |from| regex.capture(c, text, from)) {
                let found = found?;
                printer.text(&text[written..found.start])?;
                written = found.end;
                let output = Counted::new(session, printer.out.len())?;
                let replacement = function.call([&groups(c, regex)?])?;
                drop(output);
                if replacement.as_str().is_none() && replacement.as_number().is_none() {
                    let wanted = format!("`{}` needs a string or a number from its function", c.name);
                    return Err(session.raise(
                        ErrorKind::Type,
                        format!("{wanted}, not {}", session.type_name(&replacement)),
                    ));
                }
                printer.value(&replacement)?;
            }
            printer.text(&text[written..])
        })
    })
}
