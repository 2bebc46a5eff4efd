//! TimeBox and DateTimeBox, in UTC. The clocks are the host's.

use std::any::TypeId;
use std::cell::{LazyCell, OnceCell};
use std::fmt::Display;
use std::ops::Range;
use std::time::Duration;

use jiff::civil::{self, DateTime};
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::fmt::temporal::Pieces;
use jiff::{SignedDuration, Timestamp};
use nyash_kernel::{
    NativeMethod, NyashBox, Outcome, Printer, ProvidedClass, Provider, Raised, Session, Signature, Storage,
    Value,
};

use crate::call::{Call, method, quoted};
use crate::class::LazyClass;
use crate::gives;

/// How long a wait may keep the session from noticing an interrupt.
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);
const MOMENT: Signature = gives::fresh("DateTimeBox");
const SECONDS_PER_HOUR: i64 = 3600;

const MAX_TIME_TEXT: usize = 1024;
const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
/// The first second of the year -9999, and the one after the last of 9999.
const MOMENTS: Range<SignedDuration> =
    SignedDuration::from_secs(-377_705_116_800)..SignedDuration::from_secs(253_402_300_800);

/// In UTC. A `Timestamp` would end before the last day of 9999, which databases use for "never".
struct Moment {
    since_epoch: SignedDuration,
    /// Most moments are only compared and added to, so the calendar waits until it is asked.
    civil: OnceCell<DateTime>,
}

impl Moment {
    #[inline]
    fn civil(&self) -> DateTime {
        *self
            .civil
            .get_or_init(|| EPOCH.checked_add(self.since_epoch).expect("a moment is within the calendar"))
    }

    /// Rounded down.
    fn unix_seconds(&self) -> i64 {
        self.since_epoch.as_secs() - i64::from(self.since_epoch.subsec_nanos() < 0)
    }
}

impl NyashBox for Moment {
    fn display(&self, _: &Value, printer: &mut Printer) -> Result<(), Raised> {
        printer.text(&format!("{}Z", self.civil()))
    }
}

pub fn provider() -> Provider {
    let time = LazyClass::new("TimeBox", Storage::Stateless, time_methods);
    let date_time = LazyClass::new("DateTimeBox", Storage::State(TypeId::of::<Moment>()), date_time_methods);
    Provider::new("kernel:time@1.0").class(time).class(date_time).function(method(
        "env.now_ms",
        0,
        gives::INTEGER,
        |c| Ok(unix_milliseconds(c.session)),
    ))
}

fn time_methods(class: ProvidedClass) -> ProvidedClass {
    class
        .static_method(method("now", 0, MOMENT, now))
        .static_method(method("fromTimestamp", 1, MOMENT, from_timestamp))
        .static_method(method("parse", 1, MOMENT, parse))
        .static_method(method("sleep", 1, gives::NULL, sleep))
}

fn date_time_methods(class: ProvidedClass) -> ProvidedClass {
    class
        .constructor(method("DateTimeBox", 0, MOMENT, now))
        .method(field("year", |civil| civil.year().into()))
        .method(field("month", |civil| civil.month().into()))
        .method(field("day", |civil| civil.day().into()))
        .method(field("hour", |civil| civil.hour().into()))
        .method(field("minute", |civil| civil.minute().into()))
        .method(field("second", |civil| civil.second().into()))
        .method(method("timestamp", 0, gives::INTEGER, |c| Ok(this(c).unix_seconds())))
        .method(method("equals", 1, gives::BOOL, |c| {
            Ok(c.args[0].state::<Moment>().is_some_and(|other| other.since_epoch == this(c).since_epoch))
        }))
        .method(method("addDays", 1, MOMENT, |c| add(c, 24 * SECONDS_PER_HOUR)))
        .method(method("addHours", 1, MOMENT, |c| add(c, SECONDS_PER_HOUR)))
        .method(method("format", 1, gives::TEXT, format))
        .method(method("toISOString", 0, gives::TEXT, |c| c.session.display(c.this)))
}

fn this<'a>(c: &Call<'a>) -> &'a Moment {
    c.state()
}

fn unix_milliseconds(session: &Session) -> i64 {
    session.host().unix_time().as_millis().try_into().unwrap_or(i64::MAX)
}

/// The moment that long after the epoch. There is no distance if it has overflowed.
#[inline]
fn moment(c: &Call, distance: Option<SignedDuration>) -> Outcome {
    match distance.filter(|distance| MOMENTS.contains(distance)) {
        Some(since_epoch) => c.session.native(Moment { since_epoch, civil: OnceCell::new() }),
        None => Err(c.unusable("would give a time outside the years -9999 to 9999")),
    }
}

fn now(c: &Call) -> Outcome {
    moment(c, Some(SignedDuration::from_millis(unix_milliseconds(c.session))))
}

fn from_timestamp(c: &Call) -> Outcome {
    let seconds = c.number(0)?;
    // A float has too few digits for nanoseconds. Whole seconds are scaled apart from it, so that they stay exact.
    let fraction = (seconds.fract() * 1e6).round() as i64;
    let microseconds = (seconds as i64).saturating_mul(1_000_000).saturating_add(fraction);
    moment(c, seconds.is_finite().then_some(SignedDuration::from_micros(microseconds)))
}

fn parse(c: &Call) -> Outcome {
    let text = c.str(0)?;
    let unreadable = |reason: &dyn Display| {
        c.unusable(format_args!("needs a time like 2024-02-28T12:00:00Z, not {}: {reason}", quoted(text)))
    };
    // An error of `jiff`'s holds copies of the text.
    if text.len() > MAX_TIME_TEXT {
        return Err(unreadable(&"it is too long"));
    }
    let pieces = Pieces::parse(text).map_err(|error| unreadable(&error))?;
    let time = pieces.time().ok_or_else(|| unreadable(&"it has no time of day"))?;
    let offset =
        pieces.to_numeric_offset().ok_or_else(|| unreadable(&"it has neither a `Z` nor an offset"))?;
    let local = pieces.date().to_datetime(time).duration_since(EPOCH);
    moment(c, local.checked_sub(SignedDuration::from_secs(offset.seconds().into())))
}

fn field(name: &'static str, read: impl Fn(DateTime) -> i64 + Send + Sync + 'static) -> NativeMethod {
    method(name, 0, gives::INTEGER, move |c| Ok(read(this(c).civil())))
}

fn add(c: &Call, unit_in_seconds: i64) -> Outcome {
    let distance = c.integer(0)?.checked_mul(unit_in_seconds).map(SignedDuration::from_secs);
    moment(c, distance.and_then(|distance| this(c).since_epoch.checked_add(distance)))
}

/// As POSIX's `strftime` in the C locale. Each directive goes to `jiff` alone, since a few differ there.
fn format(c: &Call) -> Outcome {
    let (pattern, time) = (c.str(0)?, this(c).civil());
    let unusable = |reason: &dyn Display| {
        c.unusable(format_args!("cannot use the pattern {}: {reason}", quoted(pattern)))
    };
    let fields = LazyCell::new(|| {
        let mut fields = BrokenDownTime::from(time);
        fields.set_offset(Some(jiff::tz::Offset::UTC));
        fields.set_iana_time_zone(Some("UTC".to_owned()));
        fields
    });
    let config = Config::new().custom(PosixCustom::new());
    c.session.build_text(|printer| {
        let mut rest = pattern;
        while let Some((text, directive)) = rest.split_once('%') {
            c.session.poll()?;
            printer.text(text)?;
            let (flags, tail) =
                directive.split_at(directive.len() - directive.trim_start_matches(is_flag).len());
            // These ask for a locale's other forms, and the C locale has none.
            let mut tail = tail.strip_prefix(['E', 'O']).unwrap_or(tail).chars();
            let letter =
                tail.next().ok_or_else(|| unusable(&"it ends within a directive; `%%` is a percent sign"))?;
            rest = tail.as_str();
            if let Some(number) = plain_field(time, letter).filter(|_| flags.is_empty()) {
                printer.text(if number < 10 { "0" } else { "" })?;
                printer.value(&number.into())?;
                continue;
            }
            let shown = match (flags, letter) {
                ("", 's') => Ok(this(c).unix_seconds().to_string()),
                ("", 'C') => fields.to_string_with_config(&config, "%02C"),
                // Only an instant has a zone, and that of every instant is UTC.
                (_, 'Z') => BrokenDownTime::from(Timestamp::UNIX_EPOCH).to_string(format!("%{flags}Z")),
                _ => fields.to_string_with_config(&config, format!("%{flags}{letter}")),
            };
            printer.text(&shown.map_err(|error| unusable(&error))?)?;
        }
        printer.text(rest)
    })
}

/// The number of a common directive that is written with two digits or more.
fn plain_field(time: DateTime, letter: char) -> Option<i64> {
    Some(match letter {
        'Y' if time.year() >= 1000 => time.year().into(),
        'm' => time.month().into(),
        'd' => time.day().into(),
        'H' => time.hour().into(),
        'M' => time.minute().into(),
        'S' => time.second().into(),
        _ => return None,
    })
}

/// Whether a character can come between a `%` and its letter.
fn is_flag(character: char) -> bool {
    character.is_ascii_digit() || "-_^#:.".contains(character)
}

fn sleep(c: &Call) -> Result<(), Raised> {
    let (host, milliseconds) = (c.session.host(), c.number(0)?);
    let Ok(duration) = Duration::try_from_secs_f64(milliseconds / 1000.0) else {
        return Err(c.unusable(format_args!("cannot wait for {milliseconds} milliseconds")));
    };
    c.session.flush()?;
    let end = host.monotonic_time().saturating_add(duration);
    loop {
        c.session.poll()?;
        match end.saturating_sub(host.monotonic_time()) {
            Duration::ZERO => return Ok(()),
            left => host.sleep(left.min(POLL_INTERVAL)),
        }
    }
}
