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
    Contents, NyashBox, Of, Outcome, ProvidedClass, Provider, Raised, Signature, Storage, Value,
};
use template::Piece;

use crate::array::try_collect;
use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::gives;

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

fn captures(c: &Call) -> Outcome {
    search(c, |regex, text| {
        if regex.capture(c, text, 0)?.is_none() {
            return Ok(Value::NULL);
        }
        let (source, groups) = (c.text(0)?, regex.groups.borrow());
        let (spans, _) = groups.slots().as_chunks();
        c.session.try_list(spans.iter().map(
            #[inline(always)]
            |span| match span {
                [Some(start), Some(end)] => c.session.slice_text(source, start.get()..end.get()),
                _ => Ok(Value::NULL),
            },
        ))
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
    let template = c.str(1)?;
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
