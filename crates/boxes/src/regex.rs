//! RegexBox. Programs often make the same one in a loop or a function, so a session remembers the latest patterns.

use std::any::TypeId;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use nyash_kernel::{NyashBox, Of, Outcome, ProvidedClass, Provider, Raised, Signature, Storage, Value};
use regex::{Match, Regex};

use crate::array::try_collect;
use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::gives;
use crate::scratch::{build_text, reserve_text};
use crate::string::part_of;

const REMEMBERED: usize = 16;
/// The `regex` crate does not say what a pattern takes, so this much is charged for each of its bytes.
const FOOTPRINT_PER_BYTE: usize = 512;
const GROUPS: Signature = Signature::gives(Of::Either(&[Of::List(&gives::TEXT_OR_NULL.result), Of::Null]));

struct Pattern(Rc<Regex>);

impl NyashBox for Pattern {}

#[derive(Default)]
struct Latest(RefCell<VecDeque<Rc<Regex>>>);

pub fn provider() -> Provider {
    let class = LazyClass::new("RegexBox", Storage::State(TypeId::of::<Pattern>()), methods);
    Provider::new("kernel:regex@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .constructor(method("RegexBox", 1, gives::fresh("RegexBox"), new))
        .method(method("test / isMatch", 1, gives::BOOL, |c| Ok(this(c).is_match(c.str(0)?))))
        .method(method("find", 1, gives::TEXT_OR_NULL, |c| matched(c, this(c).find(c.str(0)?))))
        .method(method("findAll", 1, gives::TEXTS, |c| {
            parts(c, this(c).find_iter(c.str(0)?).map(|found| found.as_str()))
        }))
        .method(method("captures", 1, GROUPS, |c| match this(c).captures(c.str(0)?) {
            Some(groups) => {
                try_collect(c.session, groups.len(), groups.iter().map(|group| matched(c, group)))
            }
            None => Ok(Value::NULL),
        }))
        .method(method("replace / replaceAll", 2, gives::TEXT, replace))
        .method(method("split", 1, gives::TEXTS, |c| parts(c, this(c).split(c.str(0)?))))
        .method(method("pattern", 0, gives::TEXT, |c| c.session.text(this(c).as_str())))
}

fn this<'a>(c: &Call<'a>) -> &'a Regex {
    &c.state::<Pattern>().0
}

fn new(c: &Call) -> Outcome {
    let source = c.str(0)?;
    let footprint = source.len().saturating_mul(FOOTPRINT_PER_BYTE);
    c.session.admit_text(footprint)?;
    let pattern = c.session.native(Pattern(compile(c, source)?))?;
    c.session.set_footprint(&pattern, footprint).map(|()| pattern)
}

fn compile(c: &Call, source: &str) -> Result<Rc<Regex>, Raised> {
    let latest = c.session.local(Latest::default);
    let mut latest = latest.0.borrow_mut();
    if let Some(known) = latest.iter().find(|known| known.as_str() == source) {
        return Ok(known.clone());
    }
    let regex = Rc::new(
        Regex::new(source).map_err(|error| c.unusable(format_args!("cannot use this pattern: {error}")))?,
    );
    latest.truncate(REMEMBERED - 1);
    latest.push_front(regex.clone());
    Ok(regex)
}

fn matched(c: &Call, found: Option<Match>) -> Outcome {
    found.map_or(Ok(Value::NULL), |found| c.session.slice_text(c.text(0)?, found.range()))
}

/// One search takes linear time, but each of many may scan the rest of the text, so this polls between them.
fn parts<'a>(c: &Call, parts: impl Iterator<Item = &'a str>) -> Outcome {
    let text = c.text(0)?;
    try_collect(
        c.session,
        0,
        parts.map(|part| c.session.poll().and_then(|()| part_of(c.session, text, part))),
    )
}

fn replace(c: &Call) -> Outcome {
    let (session, text, template) = (c.session, c.str(0)?, c.str(1)?);
    let references = template.matches('$').count();
    build_text(session, |printer| {
        let mut written = 0;
        let mut before = |found: Match| {
            session.poll().map(|()| &text[std::mem::replace(&mut written, found.end())..found.start()])
        };
        if references == 0 {
            for found in this(c).find_iter(text) {
                printer.text(before(found)?)?;
                printer.text(template)?;
            }
        } else {
            for groups in this(c).captures_iter(text) {
                let found = groups.get_match();
                printer.text(before(found)?)?;
                // No group is longer than the match.
                reserve_text(printer, found.len().saturating_mul(references).saturating_add(template.len()))?;
                groups.expand(template, &mut printer.out);
            }
        }
        printer.text(&text[written..])
    })
}
