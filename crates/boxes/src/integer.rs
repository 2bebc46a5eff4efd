//! IntegerBox.

use nyash_kernel::{ErrorKind, Intrinsic, Outcome, ProvidedClass, Provider, Raised, Session, Storage};

use crate::call::{Call, OWN_RECEIVER, method};
use crate::class::LazyClass;
use crate::promise::Inlined;
use crate::{float, gives, string};

pub fn provider() -> Provider {
    let class = LazyClass::new("IntegerBox", Storage::Builtin, methods);
    Provider::new("kernel:integer@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .constructor(method("IntegerBox", 0..=1, gives::INTEGER, convert))
        .method(
            method("abs", 0, gives::INTEGER, |c| absolute(c.session, this(c)))
                .inlined_as(Intrinsic::Absolute),
        )
        .method(
            method("toInteger / floor / ceil / round", 0, gives::INTEGER, |c| Ok(this(c)))
                .inlined_as(Intrinsic::Truncate),
        )
        .method(method("toFloat", 0, gives::FLOAT, |c| Ok(this(c) as f64)).inlined_as(Intrinsic::ToFloat))
        .method(method("isNaN", 0, gives::BOOL, |_| Ok(false)).inlined_as(Intrinsic::IsNaN))
        .method(method("toString", 1, gives::TEXT, in_radix))
        .method(method("toFixed", 1, gives::TEXT, float::to_fixed))
        .method(method("toChar", 0, gives::TEXT, to_character).inlined_as(Intrinsic::Character))
        .method(method("floorDiv", 1, gives::INTEGER, floor_divide).inlined_as(Intrinsic::FloorDivide))
        .method(method("mod", 1, gives::INTEGER, modulo).inlined_as(Intrinsic::Modulo))
        .method(
            method("wrappingAdd", 1, gives::INTEGER, |c| Ok(this(c).wrapping_add(c.integer(0)?)))
                .inlined_as(Intrinsic::WrappingAdd),
        )
        .method(
            method("wrappingMul", 1, gives::INTEGER, |c| Ok(this(c).wrapping_mul(c.integer(0)?)))
                .inlined_as(Intrinsic::WrappingMultiply),
        )
}

fn this(c: &Call) -> i64 {
    c.this.as_integer().expect(OWN_RECEIVER)
}

fn convert(c: &Call) -> Result<i64, Raised> {
    let Some(value) = c.args.first() else { return Ok(0) };
    match (value.as_integer(), value.as_float(), value.as_str()) {
        (Some(integer), ..) => Ok(integer),
        (_, Some(float), _) => float::to_integer(c.session, float),
        (.., Some(text)) => string::parse_integer(c.session, text, 10),
        _ => Err(c.wrong_type(0, "a number or a string")),
    }
}

pub fn absolute(session: &Session, integer: i64) -> Result<i64, Raised> {
    let overflow = || session.raise(ErrorKind::Overflow, format!("abs({integer}) does not fit in 64 bits"));
    integer.checked_abs().ok_or_else(overflow)
}

fn floor_divide(c: &Call) -> Result<i64, Raised> {
    let (a, b) = (this(c), divisor(c)?);
    let overflow =
        || c.session.raise(ErrorKind::Overflow, format!("({a}).floorDiv({b}) does not fit in 64 bits"));
    let quotient = a.checked_div(b).ok_or_else(overflow)?;
    Ok(quotient - i64::from(was_rounded_up(a % b, b)))
}

fn modulo(c: &Call) -> Result<i64, Raised> {
    let b = divisor(c)?;
    let remainder = this(c).wrapping_rem(b);
    Ok(if was_rounded_up(remainder, b) { remainder + b } else { remainder })
}

fn divisor(c: &Call) -> Result<i64, Raised> {
    match c.integer(0)? {
        0 => Err(c.session.raise(ErrorKind::ZeroDivision, "division by zero")),
        divisor => Ok(divisor),
    }
}

/// Of the truncated quotient that left this remainder.
fn was_rounded_up(remainder: i64, divisor: i64) -> bool {
    remainder != 0 && (remainder < 0) != (divisor < 0)
}

fn in_radix(c: &Call) -> Outcome {
    const DIGITS: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyz";
    let (radix, mut rest) = (u64::from(c.radix(0)?), this(c).unsigned_abs());
    // The sign is what is left before the digits.
    let mut bytes = [b'-'; 65];
    let mut start = bytes.len();
    while rest > 0 || start == bytes.len() {
        start -= 1;
        bytes[start] = DIGITS[(rest % radix) as usize];
        rest /= radix;
    }
    c.session.text(&String::from_utf8_lossy(&bytes[start - usize::from(this(c) < 0)..]))
}

fn to_character(c: &Call) -> Outcome {
    match u32::try_from(this(c)).ok().and_then(char::from_u32) {
        Some(character) => Ok(c.session.character(Some(character))),
        None => Err(c.unusable(format_args!("needs the code point of a character, not {}", this(c)))),
    }
}
