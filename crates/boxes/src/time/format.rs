//! Writes a time as POSIX's `strftime` does in the C locale. Each directive goes to `jiff` alone, since a few differ there.

use std::cell::LazyCell;
use std::fmt::Display;

use jiff::civil::DateTime;
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use nyash_kernel::{Outcome, Printer, Raised};

use super::{Moment, this, zone};
use crate::call::{Call, quoted};
use crate::collection::pace;

pub fn by_pattern(c: &Call) -> Outcome {
    let (pattern, moment) = (c.str(0)?, this(c));
    let time = moment.civil();
    let unusable = |reason: &dyn Display| {
        c.unusable(format_args!("cannot use the pattern {}: {reason}", quoted(pattern)))
    };
    let fields = LazyCell::new(|| {
        let mut fields = BrokenDownTime::from(time);
        fields.set_offset(Some(moment.offset()));
        fields.set_iana_time_zone(Some(moment.zone_name().to_owned()));
        fields
    });
    let config = Config::new().custom(PosixCustom::new());
    c.session.build_text(|printer| {
        let mut rest = pattern;
        for pass in 0.. {
            let Some(at) = rest.bytes().position(|byte| byte == b'%') else { break };
            pace(c.session, pass)?;
            printer.text(&rest[..at])?;
            let directive = &rest[at + 1..];
            let (flags, tail) =
                directive.split_at(directive.len() - directive.trim_start_matches(is_flag).len());
            // These ask for a locale's other forms, and the C locale has none.
            let mut tail = tail.strip_prefix(['E', 'O']).unwrap_or(tail).chars();
            let letter =
                tail.next().ok_or_else(|| unusable(&"it ends within a directive; `%%` is a percent sign"))?;
            rest = tail.as_str();
            if flags.is_empty() && common_directive(printer, time, letter)? {
                continue;
            }
            let shown = match (flags, letter) {
                ("", 's') => Ok(moment.unix_seconds().to_string()),
                ("", 'C') => fields.to_string_with_config(&config, "%02C"),
                (_, 'Z') => with_abbreviation(moment).to_string(format!("%{flags}Z")),
                _ => fields.to_string_with_config(&config, format!("%{flags}{letter}")),
            };
            printer.text(&shown.map_err(|error| unusable(&error))?)?;
        }
        printer.text(rest)
    })
}

/// `jiff` takes an abbreviation only from a zone's rules.
fn with_abbreviation(moment: &Moment) -> BrokenDownTime {
    let rules = match &moment.zone {
        Some(zone) => zone.rules().unwrap_or(TimeZone::fixed(moment.offset())),
        None => TimeZone::UTC,
    };
    BrokenDownTime::from(&zone::timestamp(moment.unix_seconds()).to_zoned_datetime(rules))
}

/// Writes it, if it is one that is just pairs of digits. Gives whether it was.
#[inline]
fn common_directive(printer: &mut Printer, time: DateTime, letter: char) -> Result<bool, Raised> {
    let (century, year) = ((time.year() / 100) as i8, (time.year() % 100) as i8);
    let pairs: &[(i8, &str)] = match letter {
        'Y' if century >= 10 => &[(century, ""), (year, "")],
        'F' if century >= 10 => &[(century, ""), (year, "-"), (time.month(), "-"), (time.day(), "")],
        'T' => &[(time.hour(), ":"), (time.minute(), ":"), (time.second(), "")],
        'm' => &[(time.month(), "")],
        'd' => &[(time.day(), "")],
        'H' => &[(time.hour(), "")],
        'M' => &[(time.minute(), "")],
        'S' => &[(time.second(), "")],
        _ => return Ok(false),
    };
    printer.reserve(3 * pairs.len())?;
    for &(number, after) in pairs {
        printer.out.extend([number / 10, number % 10].map(|digit| char::from(b'0' + digit as u8)));
        printer.out.push_str(after);
    }
    Ok(true)
}

/// Whether a character can come between a `%` and its letter.
fn is_flag(character: char) -> bool {
    character.is_ascii_digit() || matches!(character, '-' | '_' | '^' | '#' | ':' | '.')
}
