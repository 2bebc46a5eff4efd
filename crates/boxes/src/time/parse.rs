//! Reads a time, as RFC 3339 has it or by a pattern.

use std::fmt::Display;

use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use nyash_kernel::Outcome;

use super::{EPOCH, moment, on_clock, zone};
use crate::call::{Call, quoted};

/// An error of `jiff`'s holds copies of the text and the pattern.
const MAX_TEXT: usize = 1024;

/// From RFC 3339, or from a date alone.
pub fn of_text(c: &Call, text: &str) -> Outcome {
    let unreadable = |reason: &dyn Display| {
        c.unusable(format_args!("needs a time like 2024-02-28T12:00:00Z, not {}: {reason}", quoted(text)))
    };
    if text.len() > MAX_TEXT {
        return Err(unreadable(&"it is too long"));
    }
    let pieces = Pieces::parse(text).map_err(|error| unreadable(&error))?;
    let (time, offset) = match (pieces.time(), pieces.to_numeric_offset()) {
        (Some(time), Some(offset)) => (time, offset),
        (Some(_), None) => return Err(unreadable(&"it has neither a `Z` nor an offset")),
        (None, _) if pieces.time_zone_annotation().is_some() => {
            return Err(unreadable(&"it has a zone but no time of day"));
        }
        (None, _) => (Time::MIN, Offset::UTC),
    };
    moment(c, since_epoch(pieces.date().to_datetime(time), offset), None)
}

/// `parse(text, pattern, [zone])`
pub fn by_pattern(c: &Call) -> Outcome {
    let (text, pattern) = (c.str(0)?, c.str(1)?);
    let given = c.optional(2, Call::str)?.map_or(Ok(None), |name| zone::named(c, name))?;
    let unreadable = |reason: &dyn Display| {
        c.unusable(format_args!("cannot read {} as {}: {reason}", quoted(text), quoted(pattern)))
    };
    if text.len().max(pattern.len()) > MAX_TEXT {
        return Err(unreadable(&"it is too long"));
    }
    let fields = BrokenDownTime::parse(pattern, text).map_err(|error| unreadable(&error))?;
    let zone = match fields.iana_time_zone() {
        Some(name) => zone::named(c, name)?,
        None => given,
    };
    if let Some(timestamp) = fields.timestamp() {
        return moment(c, Some(timestamp.as_duration()), zone);
    }
    // `%Y` takes any number of digits, and would put `30.3.24` in the first century.
    if let Some(year @ 0..1000) = fields.year().or(fields.iso_week_year())
        && !text.contains(&format!("{year:04}"))
    {
        return Err(unreadable(&"its year has fewer than four digits; `%y` reads two"));
    }
    let clock = fields.to_datetime().map_err(|error| unreadable(&error))?;
    match fields.offset() {
        Some(offset) => moment(c, since_epoch(clock, offset), zone),
        None => on_clock(c, Some(clock.duration_since(EPOCH)), zone),
    }
}

fn since_epoch(clock: DateTime, offset: Offset) -> Option<SignedDuration> {
    clock.duration_since(EPOCH).checked_sub(SignedDuration::from_secs(offset.seconds().into()))
}
