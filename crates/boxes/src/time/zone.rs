//! Time zones. Their rules are the system's, so that they are as new as it is. A sandbox, and a system without any, has the copy
//! that is linked in. A build without the feature `system` has neither, and asks its host.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use nyash_kernel::{Raised, Session};

use super::SECONDS_PER_DAY;
use crate::call::{Call, quoted};
use crate::system::outside_sandbox;

pub const UTC: &str = "UTC";
const LOCAL: &str = "local";
/// Longer than the name of any zone.
const MAX_NAME: usize = 64;
/// More than there are zones. But a name has many spellings, since its case does not matter.
const MAX_KNOWN: usize = 1024;

/// Any but UTC, for which there is `None`.
#[derive(Clone)]
pub struct Zone {
    pub name: Box<str>,
    #[cfg(feature = "system")]
    rules: TimeZone,
}

/// Those that a session has looked up, by the names that it used.
#[derive(Default)]
struct Known(RefCell<BTreeMap<Box<str>, Rc<Zone>>>);

pub fn named(c: &Call, name: &str) -> Result<Option<Rc<Zone>>, Raised> {
    if name.eq_ignore_ascii_case(UTC) {
        return Ok(None);
    }
    let known = c.session.local(Known::default);
    if let Some(zone) = known.0.borrow().get(name) {
        return Ok(Some(zone.clone()));
    }
    if name == LOCAL {
        outside_sandbox(c.session, LOCAL)?;
    }
    let found = if name.len() <= MAX_NAME { Zone::look_up(c.session, name)? } else { None };
    let zone = Rc::new(found.ok_or_else(|| {
        c.unusable(format_args!(
            r#"needs a zone like "Europe/Paris", "UTC" or "local", not {}"#,
            quoted(name)
        ))
    })?);
    let mut known = known.0.borrow_mut();
    if known.len() == MAX_KNOWN {
        known.clear();
    }
    known.insert(name.into(), zone.clone());
    Ok(Some(zone))
}

/// The nearest that `jiff` has. It lacks only the first and the last day of the calendar.
pub fn timestamp(unix_seconds: i64) -> Timestamp {
    let seconds = unix_seconds.clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
    Timestamp::from_second(seconds).expect("it has been clamped")
}

#[cfg(feature = "system")]
impl Zone {
    fn look_up(session: &Session, name: &str) -> Result<Option<Self>, Raised> {
        let rules = if name == LOCAL {
            let variable = crate::env::variable(session, "TZ")?;
            let chosen = variable.as_ref().and_then(|value| value.as_str()).map(str::as_bytes);
            // As for the C library, a system that names no zone is in UTC.
            match TimeZone::try_system_with_tz_env(chosen) {
                Err(_) if chosen.is_none() => Ok(TimeZone::UTC),
                Err(error) => {
                    let message = format!("the variable `TZ` names no zone: {error}");
                    return Err(session.raise(nyash_kernel::ErrorKind::Value, message));
                }
                found => found,
            }
        } else if session.limits().sandbox {
            jiff::tz::TimeZoneDatabase::bundled().get(name)
        } else {
            jiff::tz::db().get(name)
        };
        let rules = rules.ok().filter(|rules| !rules.is_unknown());
        Ok(rules.map(|rules| Self { name: rules.iana_name().unwrap_or(name).into(), rules }))
    }

    /// The seconds by which its clocks are ahead of UTC.
    #[inline]
    pub fn offset_at(&self, _: &Session, unix_seconds: i64) -> i32 {
        self.rules.to_offset(timestamp(unix_seconds)).seconds()
    }

    /// If they are known, and so have abbreviations.
    pub fn rules(&self) -> Option<TimeZone> {
        Some(self.rules.clone())
    }
}

#[cfg(not(feature = "system"))]
impl Zone {
    fn look_up(session: &Session, name: &str) -> Result<Option<Self>, Raised> {
        Ok(session.host().zone_offset(name, 0).map(|_| Self { name: name.into() }))
    }

    pub fn offset_at(&self, session: &Session, unix_seconds: i64) -> i32 {
        let offset = session.host().zone_offset(&self.name, unix_seconds);
        offset.filter(|&offset| i64::from(offset).abs() < SECONDS_PER_DAY).unwrap_or(0)
    }

    pub fn rules(&self) -> Option<TimeZone> {
        None
    }
}

impl Zone {
    /// The offset to take from what its clocks show. Where they skip or repeat a time, it is the one from before the change.
    pub fn offset_of_clock(&self, session: &Session, clock_seconds: i64) -> i32 {
        let assuming = |offset: i32| self.offset_at(session, clock_seconds - i64::from(offset));
        let before = self.offset_at(session, clock_seconds - SECONDS_PER_DAY);
        let after = assuming(before);
        if after == before || assuming(after) == after { after } else { before }
    }
}
