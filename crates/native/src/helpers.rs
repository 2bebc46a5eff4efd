//! The functions that compiled code calls. Every argument is a 64-bit integer, in the C convention.
//!
//! Each trusts its caller, which passes live values, and sites that a [`crate::Linker`] made for a live session.
#![allow(clippy::undocumented_unsafe_blocks, reason = "the reason above holds for each")]

use nyash_kernel::layout::Header;
use nyash_kernel::{Outcome, Raised, Raw, Session, Table, Tag, Value};
use nyash_mir::perform;
use nyash_model::Span;
use serde::{Deserialize, Serialize};

use crate::linker::{InSession, Shortcut, Site};
use crate::{Claim, JitValue};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Helper {
    /// `(site, operands)`: does the site's operation on an array of values. On failure, adds its place to the trace.
    Perform,
    /// `(site, tag, bits)`, `(site, tag, bits, tag, bits)`: the same, with the operands in registers.
    PerformOne,
    PerformTwo,
    /// As `PerformTwo`, for a `+` with text on one side and no null.
    JoinTwo,
    /// `(place)`: adds it to the trace.
    Locate,
    /// `(site)`: a safepoint that has work to do.
    Attend,
    /// `(cell)`: its count has reached zero.
    Destroy,
    /// `(tag, bits)`: a whole release, for code that should be small.
    Release,
    /// `(session, size)`: a cell with a count of 1, when the free list has none.
    Allocate,
    /// `(place, list, count)`: makes room for that many more elements.
    Reserve,
    /// `(session, class, entries)`: an empty map with room for those in its cell.
    NewMap,
    /// `(text, text)`: a number with the sign of their order.
    OrderText,
    /// `(session, table, tag, bits)`: the position of a key that is no variant, or -1.
    Find,
    /// `(session, table, bits)`: the same, for a key that is known to be a text or an integer.
    FindText,
    FindInteger,
    /// As `Perform`, for a read of one character. It gives the session's own string of that, borrowed.
    Character,
    /// `(claim, tag, bits)`: ends the process unless the claim holds, since the code that follows would be unsafe.
    Check,
}

impl Helper {
    /// How many integers it takes, and how many it returns. Two are a [`JitValue`].
    pub fn signature(self) -> (usize, usize) {
        match self {
            Self::Perform | Self::Character => (2, 2),
            Self::PerformOne | Self::Reserve => (3, 2),
            Self::PerformTwo | Self::JoinTwo => (5, 2),
            Self::Locate | Self::Destroy => (1, 0),
            Self::Release => (2, 0),
            Self::Attend => (1, 2),
            Self::Allocate | Self::OrderText => (2, 1),
            Self::NewMap | Self::FindText | Self::FindInteger => (3, 1),
            Self::Find => (4, 1),
            Self::Check => (3, 0),
        }
    }

    pub fn address(self) -> usize {
        (match self {
            Self::Perform => perform_many as *const (),
            Self::PerformOne => perform_one as *const (),
            Self::PerformTwo => perform_two as *const (),
            Self::JoinTwo => join_two as *const (),
            Self::Locate => locate as *const (),
            Self::Attend => attend as *const (),
            Self::Destroy => nyash_kernel::destroy as *const (),
            Self::Release => release as *const (),
            Self::Allocate => allocate as *const (),
            Self::NewMap => new_map as *const (),
            Self::OrderText => order_text as *const (),
            Self::Reserve => reserve as *const (),
            Self::Find => find as *const (),
            Self::FindText => find_text as *const (),
            Self::FindInteger => find_integer as *const (),
            Self::Character => character as *const (),
            Self::Check => check as *const (),
        }) as usize
    }
}

#[inline(always)]
unsafe fn located(site: &Site, run: impl FnOnce(&Session) -> Outcome) -> JitValue {
    let session = unsafe { &*site.session };
    run(session).map_err(|Raised| session.locate(site.key.span)).into()
}

#[inline(always)]
unsafe fn perform_at(site: &Site, operands: &[Raw]) -> JitValue {
    unsafe {
        let args = Raw::as_values(operands);
        if let Some(method) = site.method {
            return located(site, |session| {
                (*method)(session, args.get_unchecked(0), args.get_unchecked(1..))
            });
        }
        located(site, |session| match site.shortcut {
            Shortcut::Function(function) => (*function)(session, &Value::NULL, args),
            Shortcut::New(class) => session.ny_new_box(class, args),
            Shortcut::Join => session.join(args),
            Shortcut::None => perform(session, &site.key.op, operands),
        })
    }
}

unsafe extern "C" fn perform_many(site: &Site, operands: *const Raw) -> JitValue {
    unsafe { perform_at(site, std::slice::from_raw_parts(operands, site.key.operands as usize)) }
}

unsafe extern "C" fn perform_one(site: &Site, tag: Tag, bits: u64) -> JitValue {
    unsafe { perform_at(site, &[Raw { tag, bits }]) }
}

unsafe extern "C" fn perform_two(
    site: &Site,
    tag: Tag,
    bits: u64,
    second_tag: Tag,
    second_bits: u64,
) -> JitValue {
    unsafe { perform_at(site, &[Raw { tag, bits }, Raw { tag: second_tag, bits: second_bits }]) }
}

unsafe extern "C" fn join_two(
    site: &Site,
    tag: Tag,
    bits: u64,
    second_tag: Tag,
    second_bits: u64,
) -> JitValue {
    let (left, right) = (Raw { tag, bits }, Raw { tag: second_tag, bits: second_bits });
    unsafe { located(site, |session| session.join_two(left.as_value(), right.as_value())) }
}

unsafe extern "C" fn locate(place: &InSession<Span>) {
    _ = unsafe { &*place.session }.locate(place.subject);
}

unsafe extern "C" fn check(claim: &InSession<Claim>, tag: u64, bits: u64) {
    if let Some(refutation) = unsafe { claim.subject.refutation(&*claim.session, tag, bits) } {
        eprintln!("internal error: a false claim {}: {refutation}", claim.subject.place);
        std::process::abort();
    }
}

unsafe extern "C" fn attend(site: &Site) -> JitValue {
    unsafe { located(site, |session| session.attend().map(Value::from)) }
}

unsafe extern "C" fn release(tag: Tag, bits: u64) {
    unsafe { Raw { tag, bits }.release() }
}

unsafe extern "C" fn allocate(session: &Session, size: usize) -> *mut Header {
    unsafe { nyash_kernel::unchecked::allocate(session, size, 0, 0, 0) }
}

unsafe extern "C" fn reserve(place: &InSession<Span>, list: u64, count: usize) -> JitValue {
    let (session, list) = (unsafe { &*place.session }, Raw { tag: Tag::List, bits: list });
    let reserved = unsafe { list.as_value() }.as_list().map_or(Ok(()), |list| list.reserve(count));
    reserved.map(Value::from).map_err(|Raised| session.locate(place.subject)).into()
}

unsafe extern "C" fn new_map(session: &Session, class: u64, entries: usize) -> u64 {
    unsafe { nyash_kernel::unchecked::empty_map(session, nyash_kernel::ClassId(class as u32), entries) }
        .into_raw()
        .bits
}

unsafe extern "C" fn order_text(left: u64, right: u64) -> i64 {
    let [left, right] = [left, right].map(|bits| Raw { tag: Tag::Text, bits });
    let texts = unsafe { left.as_value().as_text().zip(right.as_value().as_text()) };
    texts.map_or(0, |(left, right)| left.order(right) as i64)
}

unsafe extern "C" fn character(site: &Site, operands: *const Raw) -> JitValue {
    unsafe {
        let (session, operands) =
            (&*site.session, std::slice::from_raw_parts(operands, site.key.operands as usize));
        let (text, position) = (operands[0].as_value().as_text(), operands[1].as_value().as_integer());
        let inside = text.zip(position).and_then(|(text, position)| text.char_at(position.try_into().ok()?));
        let character = inside.map_or_else(
            || {
                Ok(perform_many(site, operands.as_ptr())
                    .into_outcome()?
                    .as_str()
                    .and_then(|text| text.chars().next()))
            },
            |character| Ok(Some(character)),
        );
        character.map(|character| session.kept_character(character).into_value()).into()
    }
}

unsafe extern "C" fn find_text(session: &Session, table: u64, bits: u64) -> i64 {
    unsafe { find(session, table, Tag::Text, bits) }
}

unsafe extern "C" fn find_integer(session: &Session, table: u64, bits: u64) -> i64 {
    unsafe { find(session, table, Tag::Integer, bits) }
}

#[inline(always)]
unsafe extern "C" fn find(session: &Session, table: u64, tag: Tag, bits: u64) -> i64 {
    let (table, key) = (Raw { tag: Tag::Native, bits: table }, Raw { tag, bits });
    unsafe { Table::of(table).find(session, key.as_value()) }.ok().flatten().map_or(-1, |at| at as i64)
}
