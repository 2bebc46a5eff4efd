//! TimeBox and DateTimeBox, in UTC. The clocks are the host's.

use std::any::TypeId;
use std::time::Duration;

use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::tz::{Offset, TimeZone};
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

struct Moment(Timestamp);

impl NyashBox for Moment {
    fn display(&self, _: &Value, printer: &mut Printer) -> Result<(), Raised> {
        printer.text(&self.0.to_string())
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
        .method(method("timestamp", 0, gives::INTEGER, |c| {
            Ok(this(c).as_nanosecond().div_euclid(1_000_000_000) as i64)
        }))
        .method(method("equals", 1, gives::BOOL, |c| {
            Ok(c.args[0].state::<Moment>().is_some_and(|other| other.0 == this(c)))
        }))
        .method(method("addDays", 1, MOMENT, |c| add(c, 24 * SECONDS_PER_HOUR)))
        .method(method("addHours", 1, MOMENT, |c| add(c, SECONDS_PER_HOUR)))
        .method(method("format", 1, gives::TEXT, format))
        .method(method("toISOString", 0, gives::TEXT, |c| c.session.display(c.this)))
}

fn this(c: &Call) -> Timestamp {
    c.state::<Moment>().0
}

fn unix_milliseconds(session: &Session) -> i64 {
    session.host().unix_time().as_millis().try_into().unwrap_or(i64::MAX)
}

fn moment(c: &Call, timestamp: Option<Timestamp>) -> Outcome {
    let beyond =
        || c.unusable(format_args!("would give a time outside {} to {:.0}", Timestamp::MIN, Timestamp::MAX));
    c.session.native(Moment(timestamp.ok_or_else(beyond)?))
}

fn now(c: &Call) -> Outcome {
    moment(c, Timestamp::from_millisecond(unix_milliseconds(c.session)).ok())
}

fn from_timestamp(c: &Call) -> Outcome {
    let seconds = c.number(0)?;
    // A float has too few digits for nanoseconds. Whole seconds are scaled apart from it, so that they stay exact.
    let fraction = (seconds.fract() * 1e6).round() as i64;
    let microseconds = (seconds as i64).saturating_mul(1_000_000).saturating_add(fraction);
    moment(c, Timestamp::from_microsecond(microseconds).ok().filter(|_| seconds.is_finite()))
}

fn parse(c: &Call) -> Outcome {
    let text = c.str(0)?;
    let unreadable = |error| {
        c.unusable(format_args!("needs a time like 2024-02-28T12:00:00Z, not {}: {error}", quoted(text)))
    };
    c.session.native(Moment(text.parse().map_err(unreadable)?))
}

fn field(name: &'static str, read: fn(DateTime) -> i64) -> NativeMethod {
    method(name, 0, gives::INTEGER, move |c| Ok(read(Offset::UTC.to_datetime(this(c)))))
}

fn add(c: &Call, unit_in_seconds: i64) -> Outcome {
    let seconds = c.integer(0)?.checked_mul(unit_in_seconds);
    moment(c, seconds.and_then(|seconds| this(c).checked_add(SignedDuration::from_secs(seconds)).ok()))
}

fn format(c: &Call) -> Outcome {
    /// What the widest field, such as `%255Y`, makes of each of its bytes.
    const GROWTH: usize = 51;
    let pattern = c.str(0)?;
    c.session.admit_text(pattern.len().saturating_mul(GROWTH))?;
    match strtime::format(pattern, &this(c).to_zoned_datetime(TimeZone::UTC)) {
        Ok(text) => c.session.keep_draft(&text),
        Err(error) => Err(c.unusable(format_args!("cannot use the pattern {}: {error}", quoted(pattern)))),
    }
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
