//! FloatBox.

use nyash_kernel::{ErrorKind, Intrinsic, Outcome, ProvidedClass, Provider, Raised, Session, Storage};

use crate::call::{Call, OWN_RECEIVER, method};
use crate::class::LazyClass;
use crate::promise::Inlined;
use crate::{gives, string};

pub fn provider() -> Provider {
    let class = LazyClass::new("FloatBox", Storage::Builtin, methods);
    Provider::new("kernel:float@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .constructor(method("FloatBox", 0..=1, gives::FLOAT, convert))
        .method(method("abs", 0, gives::FLOAT, |c| Ok(this(c).abs())).inlined_as(Intrinsic::Absolute))
        .method(method("toFloat", 0, gives::FLOAT, |c| Ok(this(c))).inlined_as(Intrinsic::ToFloat))
        .method(
            method("toInteger", 0, gives::INTEGER, |c| to_integer(c.session, this(c)))
                .inlined_as(Intrinsic::Truncate),
        )
        .method(
            method("floor", 0, gives::INTEGER, |c| to_integer(c.session, this(c).floor()))
                .inlined_as(Intrinsic::Floor),
        )
        .method(
            method("ceil", 0, gives::INTEGER, |c| to_integer(c.session, this(c).ceil()))
                .inlined_as(Intrinsic::Ceiling),
        )
        .method(
            // MinGW's own rounds the float just under 0.5 up.
            method("round", 0, gives::INTEGER, |c| to_integer(c.session, libm::round(this(c))))
                .inlined_as(Intrinsic::Round),
        )
        .method(method("toFixed", 1, gives::TEXT, to_fixed))
        .method(method("isNaN", 0, gives::BOOL, |c| Ok(this(c).is_nan())).inlined_as(Intrinsic::IsNaN))
}

fn this(c: &Call) -> f64 {
    c.this.as_float().expect(OWN_RECEIVER)
}

fn convert(c: &Call) -> Result<f64, Raised> {
    let Some(value) = c.args.first() else { return Ok(0.0) };
    match value.as_str() {
        Some(text) => string::parse_float(c.session, text),
        None => value.as_number().ok_or_else(|| c.wrong_type(0, "a number or a string")),
    }
}

/// Truncates toward zero.
#[inline]
pub fn to_integer(session: &Session, float: f64) -> Result<i64, Raised> {
    const LEAST: f64 = i64::MIN as f64;
    if (LEAST..-LEAST).contains(&float) {
        Ok(float as i64)
    } else {
        Err(session.raise(ErrorKind::Value, format!("{float:?} does not fit in an integer")))
    }
}

pub fn to_fixed(c: &Call) -> Outcome {
    c.session.fixed(c.this, c.integer(0)?)
}
