//! TimeBox and DateTimeBox. The clocks are the host's.

mod format;
mod parse;
mod zone;

use std::any::TypeId;
use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use jiff::SignedDuration;
use jiff::civil::{self, Date, DateTime};
use jiff::tz::Offset;
use nyash_kernel::{
    Intrinsic, NativeMethod, NyashBox, Outcome, Packed, Portable, Printer, ProvidedClass, Provider, Raised,
    Session, Signature, Storage, Unboxed, Value,
};

pub use self::parse::of_text;
use self::zone::Zone;
use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::gives;
use crate::promise::Inlined;

const MOMENT: Signature = gives::fresh("DateTimeBox");
const SECONDS_PER_DAY: i64 = 86_400;

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
/// The first second of the year -9999, and the one after the last of 9999.
const MOMENTS: Range<SignedDuration> =
    SignedDuration::from_secs(-377_705_116_800)..SignedDuration::from_secs(253_402_300_800);

/// It lies within [`MOMENTS`], and so does its clock. A `Timestamp` would end before the last day of 9999, which databases use
/// for "never".
struct Moment {
    since_epoch: SignedDuration,
    zone: Option<Rc<Zone>>,
    /// The seconds by which its zone is then ahead of UTC.
    offset: i32,
    /// Most moments are only compared and added to, so the calendar waits until it is asked.
    civil: OnceCell<DateTime>,
}

impl Moment {
    /// What its zone's clocks show, as the time since they showed the epoch.
    #[inline]
    fn clock(&self) -> SignedDuration {
        self.since_epoch.saturating_add(SignedDuration::from_secs(self.offset.into()))
    }

    #[inline]
    fn civil(&self) -> DateTime {
        *self.civil.get_or_init(|| EPOCH.checked_add(self.clock()).expect("a moment is within the calendar"))
    }

    fn unix_seconds(&self) -> i64 {
        whole_seconds(self.since_epoch)
    }

    fn offset(&self) -> Offset {
        Offset::from_seconds(self.offset).expect("no zone is further from UTC")
    }

    fn zone_name(&self) -> &str {
        self.zone.as_ref().map_or(zone::UTC, |zone| &zone.name)
    }
}

/// Rounded down.
#[inline]
fn whole_seconds(duration: SignedDuration) -> i64 {
    duration.as_secs() - i64::from(duration.subsec_nanos() < 0)
}

struct PackedMoment {
    since_epoch: SignedDuration,
    zone: Option<Zone>,
    offset: i32,
}

impl Portable for PackedMoment {
    fn unpack(&self, session: &Session) -> Outcome {
        let (since_epoch, zone, offset) = (self.since_epoch, self.zone.clone().map(Rc::new), self.offset);
        session.native(Moment { since_epoch, zone, offset, civil: OnceCell::new() })
    }
}

impl NyashBox for Moment {
    fn pack(&self, _: &Session, _: &mut Vec<Value>) -> Packed {
        let (since_epoch, zone, offset) = (self.since_epoch, self.zone.as_deref().cloned(), self.offset);
        Ok(Some(Box::new(PackedMoment { since_epoch, zone, offset })))
    }

    fn rank(&self) -> Option<i128> {
        Some(self.since_epoch.as_nanos())
    }

    fn display(&self, _: &Value, printer: &mut Printer) -> Result<(), Raised> {
        let (civil, sign, minutes) =
            (self.civil(), if self.offset < 0 { '-' } else { '+' }, self.offset.abs() / 60);
        printer.text(&match self.zone {
            None => format!("{civil}Z"),
            // RFC 3339 cannot write the offsets with seconds that zones had long ago.
            Some(_) if self.offset % 60 != 0 => format!("{}Z", EPOCH.saturating_add(self.since_epoch)),
            Some(_) => format!("{civil}{sign}{:02}:{:02}", minutes / 60, minutes % 60),
        })
    }
}

pub fn provider() -> Provider {
    let time = LazyClass::new("TimeBox", Storage::Stateless, time_methods);
    let date_time = LazyClass::new("DateTimeBox", Storage::State(TypeId::of::<Moment>()), date_time_methods);
    Provider::new("kernel:time@1.0").class(time).class(date_time.ranked()).function(method(
        "env.now_ms",
        0,
        gives::INTEGER,
        |c| Ok(unix_milliseconds(c.session)),
    ))
}

fn time_methods(class: ProvidedClass) -> ProvidedClass {
    class
        .static_method(method("now", 0, MOMENT, now))
        .static_method(method("fromTimestamp", 1, MOMENT, |c| moment(c, seconds(c)?, None)))
        .static_method(method("parse", 1, MOMENT, |c| of_text(c, c.str(0)?)))
        .static_method(method("parse", 2..=3, MOMENT, parse::by_pattern))
        .static_method(method("sleep", 1, gives::NULL.waiting(), sleep))
}

/// The method that reads an integer from a moment.
macro_rules! field {
    ($name:literal, |$moment:ident| $read:expr) => {{
        extern "C" fn read($moment: &Moment) -> i64 {
            $read.into()
        }
        field($name, read)
    }};
}

fn date_time_methods(class: ProvidedClass) -> ProvidedClass {
    class
        .constructor(method("DateTimeBox", 0, MOMENT, now))
        .method(field!("year", |moment| moment.civil().year()))
        .method(field!("month", |moment| moment.civil().month()))
        .method(field!("day", |moment| moment.civil().day()))
        .method(field!("hour", |moment| moment.civil().hour()))
        .method(field!("minute", |moment| moment.civil().minute()))
        .method(field!("second", |moment| moment.civil().second()))
        .method(field!("millisecond", |moment| moment.civil().millisecond()))
        .method(field!("weekday", |moment| moment.civil().weekday().to_monday_one_offset()))
        .method(field!("timestamp", |moment| moment.unix_seconds()))
        .method(method("zone", 0, gives::TEXT, |c| c.session.text(this(c).zone_name())))
        .method(method("inZone", 1, MOMENT, |c| {
            moment(c, Some(this(c).since_epoch), zone::named(c, c.str(0)?)?)
        }))
        .method(method("compareTo", 1, gives::INTEGER, |c| Ok(this(c).since_epoch.cmp(&other(c)?) as i64)))
        .method(method("secondsUntil", 1, gives::FLOAT, |c| {
            Ok((other(c)? - this(c).since_epoch).as_secs_f64())
        }))
        .method(method("equals", 1, gives::BOOL, |c| {
            Ok(c.args[0].state::<Moment>().is_some_and(|other| other.since_epoch == this(c).since_epoch))
        }))
        .method(method("addSeconds", 1, MOMENT, |c| add(c, seconds(c)?)))
        .method(method("addMinutes", 1, MOMENT, |c| add(c, units(c, 60)?)))
        .method(method("addHours", 1, MOMENT, |c| add(c, units(c, 3600)?)))
        .method(method("addDays", 1, MOMENT, |c| add_on_clock(c, units(c, SECONDS_PER_DAY)?)))
        .method(method("addMonths", 1, MOMENT, |c| add_on_clock(c, months(c, 1)?)))
        .method(method("addYears", 1, MOMENT, |c| add_on_clock(c, months(c, 12)?)))
        .method(method("format", 1, gives::TEXT, format::by_pattern))
        .method(method("toISOString", 0, gives::TEXT, |c| c.session.display(c.this)))
}

fn this<'a>(c: &Call<'a>) -> &'a Moment {
    c.state()
}

fn other(c: &Call) -> Result<SignedDuration, Raised> {
    c.args[0].state::<Moment>().map(|other| other.since_epoch).ok_or_else(|| c.wrong_type(0, "a DateTimeBox"))
}

fn field(name: &'static str, read: extern "C" fn(&Moment) -> i64) -> NativeMethod {
    method(name, 0, gives::INTEGER, move |c| Ok(read(this(c))))
        .inlined_as(Intrinsic::Unboxed(Unboxed::integer_of_state(read)))
}

fn unix_milliseconds(session: &Session) -> i64 {
    session.host().unix_time().as_millis().try_into().unwrap_or(i64::MAX)
}

fn now(c: &Call) -> Outcome {
    moment(c, Some(SignedDuration::from_millis(unix_milliseconds(c.session))), None)
}

/// Here and below, there is no duration if it has overflowed.
#[inline]
fn within_calendar(c: &Call, duration: Option<SignedDuration>) -> Result<SignedDuration, Raised> {
    let duration = duration.filter(|duration| MOMENTS.contains(duration));
    duration.ok_or_else(|| c.unusable("would give a time outside the years -9999 to 9999"))
}

#[inline]
fn moment(c: &Call, since_epoch: Option<SignedDuration>, zone: Option<Rc<Zone>>) -> Outcome {
    let since_epoch = within_calendar(c, since_epoch)?;
    let offset = zone.as_ref().map_or(0, |zone| zone.offset_at(c.session, whole_seconds(since_epoch)));
    let moment = Moment { since_epoch, zone, offset, civil: OnceCell::new() };
    if offset != 0 {
        within_calendar(c, Some(moment.clock()))?;
    }
    c.session.native(moment)
}

/// The moment with that [`Moment::clock`].
#[inline]
fn on_clock(c: &Call, clock: Option<SignedDuration>, zone: Option<Rc<Zone>>) -> Outcome {
    let Some(rules) = &zone else { return moment(c, clock, None) };
    let clock = within_calendar(c, clock)?;
    let offset = rules.offset_of_clock(c.session, whole_seconds(clock));
    moment(c, clock.checked_sub(SignedDuration::from_secs(offset.into())), zone)
}

#[inline]
fn add(c: &Call, distance: Option<SignedDuration>) -> Outcome {
    moment(c, distance.and_then(|distance| this(c).since_epoch.checked_add(distance)), this(c).zone.clone())
}

#[inline]
fn add_on_clock(c: &Call, distance: Option<SignedDuration>) -> Outcome {
    // The later of a repeated time must not become the earlier.
    if this(c).zone.is_none() || distance == Some(SignedDuration::ZERO) {
        return add(c, distance);
    }
    on_clock(c, distance.and_then(|distance| this(c).clock().checked_add(distance)), this(c).zone.clone())
}

/// The argument, as seconds that may have a fraction.
fn seconds(c: &Call) -> Result<Option<SignedDuration>, Raised> {
    if let Some(seconds) = c.args[0].as_integer() {
        return Ok(Some(SignedDuration::from_secs(seconds)));
    }
    let seconds = c.number(0)?;
    // A float has too few digits for nanoseconds. Whole seconds are scaled apart from it, so that they stay exact.
    let fraction = (seconds.fract() * 1e6).round() as i64;
    let microseconds = (seconds as i64).saturating_mul(1_000_000).saturating_add(fraction);
    Ok(seconds.is_finite().then_some(SignedDuration::from_micros(microseconds)))
}

#[inline]
fn units(c: &Call, seconds_in_each: i64) -> Result<Option<SignedDuration>, Raised> {
    Ok(c.integer(0)?.checked_mul(seconds_in_each).map(SignedDuration::from_secs))
}

/// How far the calendar moves from this date, to the same day of the month or else to its last.
fn months(c: &Call, months_in_each: i64) -> Result<Option<SignedDuration>, Raised> {
    let date = this(c).civil().date();
    let month = i64::from(date.year()) * 12 + i64::from(date.month() - 1);
    Ok(c.integer(0)?.checked_mul(months_in_each).and_then(|count| {
        let month = month.checked_add(count)?;
        let first =
            Date::new(month.div_euclid(12).try_into().ok()?, month.rem_euclid(12) as i8 + 1, 1).ok()?;
        let day = Date::new(first.year(), first.month(), date.day().min(first.days_in_month())).ok()?;
        Some(day.duration_since(date))
    }))
}

fn sleep(c: &Call) -> Result<(), Raised> {
    let duration = c.duration(0)?;
    if !c.session.others_could_run() {
        c.session.flush()?;
    }
    c.session.sleep(duration)
}

/// How the text formats write a DateTimeBox. It is `None` for any other value.
pub fn rfc_3339(session: &Session, value: &Value) -> Result<Option<String>, Raised> {
    let Some(moment) = value.state::<Moment>() else { return Ok(None) };
    if moment.civil().year() < 0 {
        let message = "RFC 3339 has no form for a time before the year 0";
        return Err(session.raise(nyash_kernel::ErrorKind::Value, message));
    }
    Ok(session.display(value)?.as_str().map(str::to_owned))
}
