//! The functions that compiled code calls. Every argument is a 64-bit integer, in the C convention, or for those that
//! return two, in that of [`nyash_os::returning_pairs`].
//!
//! Most take the session first, which the back end adds to the arguments that are listed here. Each trusts its caller, which
//! passes live values, and sites that a [`crate::Linker`] made.
#![allow(clippy::undocumented_unsafe_blocks, reason = "the reason above holds for each")]

use nyash_kernel::layout::Header;
use nyash_kernel::{Outcome, Raised, Raw, Session, Table, Tag, Value, unchecked};
use nyash_mir::perform;
use nyash_model::{FunctionId, Span};
use serde::{Deserialize, Serialize};

use crate::linker::{LinkedSite, Shortcut};
use crate::{Claim, JitValue};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Helper {
    /// `(site, operands)`: does the site's operation on an array of values. On failure, adds its place to the trace.
    Perform,
    /// `(site, tag, bits)`, `(site, tag, bits, tag, bits)`: the same, with the operands in registers.
    PerformOne,
    PerformTwo,
    /// As `Perform`, for an operation that may end the world. If it does, its result takes a detour.
    PerformWatched,
    /// `(function, position, homes)`: has the VM run the rest of a function. Its result takes a detour.
    Resume,
    /// `()`: the result of a detour, or else the error.
    EndDetour,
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
    /// `(size)`: a cell with a count of 1, when the free list has none.
    Allocate,
    /// `(place, list, count)`: makes room for that many more elements.
    Reserve,
    /// `(class, entries)`: an empty map with room for those in its cell.
    NewMap,
    /// `(text, text)`: a number with the sign of their order.
    OrderText,
    /// `(table, tag, bits)`: the position of a key that is no variant, or -1.
    Find,
    /// `(table, bits)`: the same, for a key that is known to be a text or an integer.
    FindText,
    FindInteger,
    /// As `Perform`, for a read of one character. It gives the session's own string of that, borrowed.
    Character,
    /// `(claim, tag, bits)`: ends the process unless the claim holds, since the code that follows would be unsafe.
    Check,
}

impl Helper {
    pub fn takes_session(self) -> bool {
        !matches!(self, Self::Destroy | Self::Release | Self::OrderText)
    }

    /// How many integers it takes besides the session, and how many it returns. Two are a [`JitValue`].
    pub fn signature(self) -> (usize, usize) {
        match self {
            Self::Perform | Self::PerformWatched | Self::Character => (2, 2),
            Self::Resume => (3, 0),
            Self::EndDetour => (0, 2),
            Self::PerformOne | Self::Reserve => (3, 2),
            Self::PerformTwo | Self::JoinTwo => (5, 2),
            Self::Locate | Self::Destroy => (1, 0),
            Self::Release => (2, 0),
            Self::Attend => (1, 2),
            Self::Allocate => (1, 1),
            Self::OrderText | Self::NewMap | Self::FindText | Self::FindInteger => (2, 1),
            Self::Find => (3, 1),
            Self::Check => (3, 0),
        }
    }

    pub fn address(self) -> usize {
        (match self {
            Self::Perform => perform_many as *const (),
            Self::PerformOne => perform_one as *const (),
            Self::PerformTwo => perform_two as *const (),
            Self::PerformWatched => perform_watched as *const (),
            Self::Resume => resume as *const (),
            Self::EndDetour => end_detour as *const (),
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
fn located(session: &Session, site: &LinkedSite, outcome: Outcome) -> JitValue {
    outcome.map_err(|Raised| session.locate(site.key.span)).into()
}

#[inline(always)]
unsafe fn perform_at(session: &Session, site: &LinkedSite, operands: &[Raw]) -> JitValue {
    unsafe {
        let args = Raw::as_values(operands);
        if let Some(method) = &site.method {
            return located(session, site, method(session, args.get_unchecked(0), args.get_unchecked(1..)));
        }
        let outcome = match &site.shortcut {
            Shortcut::Function(function) => function(session, &Value::NULL, args),
            Shortcut::New(class) => session.ny_new_box(*class, args),
            Shortcut::Call(function) => unchecked::run_function(session, *function, args),
            Shortcut::Kernel(function) => function(session, args),
            Shortcut::None => perform(session, &site.key.op, operands),
        };
        located(session, site, outcome)
    }
}

nyash_os::returning_pairs! {
    unsafe fn perform_many(session: &Session, site: &LinkedSite, operands: *const Raw) -> JitValue {
        unsafe { perform_at(session, site, std::slice::from_raw_parts(operands, site.key.operands as usize)) }
    }

    unsafe fn perform_one(session: &Session, site: &LinkedSite, tag: Tag, bits: u64) -> JitValue {
        unsafe { perform_at(session, site, &[Raw { tag, bits }]) }
    }

    unsafe fn perform_two(
        session: &Session,
        site: &LinkedSite,
        tag: Tag,
        bits: u64,
        second_tag: Tag,
        second_bits: u64,
    ) -> JitValue {
        unsafe { perform_at(session, site, &[Raw { tag, bits }, Raw { tag: second_tag, bits: second_bits }]) }
    }

    unsafe fn perform_watched(session: &Session, site: &LinkedSite, operands: *const Raw) -> JitValue {
        let world = session.world();
        let result = unsafe { perform_many(session, site, operands) };
        if session.world() == world {
            return result;
        }
        unsafe { result.into_outcome().and_then(|result| Err(unchecked::detour(session, result))).into() }
    }

    unsafe fn end_detour(session: &Session) -> JitValue {
        unchecked::end_detour(session).into()
    }

    unsafe fn join_two(
        session: &Session,
        site: &LinkedSite,
        tag: Tag,
        bits: u64,
        second_tag: Tag,
        second_bits: u64,
    ) -> JitValue {
        let (left, right) = (Raw { tag, bits }, Raw { tag: second_tag, bits: second_bits });
        located(session, site, unsafe { session.join_two(left.as_value(), right.as_value()) })
    }

    unsafe fn attend(session: &Session, site: &LinkedSite) -> JitValue {
        located(session, site, session.attend().map(Value::from))
    }

    unsafe fn reserve(session: &Session, place: &Span, list: u64, count: usize) -> JitValue {
        let list = Raw { tag: Tag::List, bits: list };
        let reserved = unsafe { list.as_value() }.as_list().map_or(Ok(()), |list| list.reserve(count));
        reserved.map(Value::from).map_err(|Raised| session.locate(*place)).into()
    }

    unsafe fn character(session: &Session, site: &LinkedSite, operands: *const Raw) -> JitValue {
        unsafe {
            let operands = std::slice::from_raw_parts(operands, site.key.operands as usize);
            let (text, position) = (operands[0].as_value().as_text(), operands[1].as_value().as_integer());
            let inside = text.zip(position).and_then(|(text, position)| text.char_at(position.try_into().ok()?));
            let character = inside.map_or_else(
                || {
                    Ok(perform_many(session, site, operands.as_ptr())
                        .into_outcome()?
                        .as_str()
                        .and_then(|text| text.chars().next()))
                },
                |character| Ok(Some(character)),
            );
            character.map(|character| session.kept_character(character).into_value()).into()
        }
    }
}

unsafe extern "C" fn resume(session: &Session, function: u64, position: u64, homes: *mut Raw) {
    if let Ok(result) = unsafe { unchecked::resume(session, FunctionId(function as u32), position, homes) } {
        _ = unsafe { unchecked::detour(session, result) };
    }
}

extern "C" fn locate(session: &Session, place: &Span) {
    _ = session.locate(*place);
}

unsafe extern "C" fn check(session: &Session, claim: &Claim, tag: u64, bits: u64) {
    if let Some(refutation) = unsafe { claim.refutation(session, tag, bits) } {
        eprintln!("internal error: a false claim {}: {refutation}", claim.place);
        std::process::abort();
    }
}

unsafe extern "C" fn release(tag: Tag, bits: u64) {
    unsafe { Raw { tag, bits }.release() }
}

unsafe extern "C" fn allocate(session: &Session, size: usize) -> *mut Header {
    unsafe { unchecked::allocate(session, size, 0, 0, 0) }
}

unsafe extern "C" fn new_map(session: &Session, class: u64, entries: usize) -> u64 {
    unsafe { unchecked::empty_map(session, nyash_kernel::ClassId(class as u32), entries) }.into_raw().bits
}

unsafe extern "C" fn order_text(left: u64, right: u64) -> i64 {
    let [left, right] = [left, right].map(|bits| Raw { tag: Tag::Text, bits });
    let texts = unsafe { left.as_value().as_text().zip(right.as_value().as_text()) };
    texts.map_or(0, |(left, right)| left.order(right) as i64)
}

unsafe extern "C" fn find_text(session: &Session, table: u64, bits: u64) -> i64 {
    let key = Raw { tag: Tag::Text, bits };
    let found = unsafe { key.as_value() }
        .as_text()
        .and_then(|key| unsafe { table_at(table) }.glance_for_text(session, key));
    found.map_or_else(|| unsafe { find(session, table, Tag::Text, bits) }, position)
}

unsafe extern "C" fn find_integer(session: &Session, table: u64, bits: u64) -> i64 {
    let found = unsafe { table_at(table) }.glance_for_integer(session, bits as i64);
    found.map_or_else(|| unsafe { find(session, table, Tag::Integer, bits) }, position)
}

#[inline(never)]
unsafe extern "C" fn find(session: &Session, table: u64, tag: Tag, bits: u64) -> i64 {
    let key = Raw { tag, bits };
    position(unsafe { table_at(table).find(session, key.as_value()) }.ok().flatten())
}

#[inline(always)]
unsafe fn table_at<'a>(cell: u64) -> &'a Table {
    unsafe { Table::of(Raw { tag: Tag::Native, bits: cell }) }
}

#[inline(always)]
fn position(found: Option<usize>) -> i64 {
    found.map_or(-1, |at| at as i64)
}
