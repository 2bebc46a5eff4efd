//! MathBox. Its functions come from [`elementary`] and `libm`, never the system, so that they give the same bits on every machine.

use std::cmp::Ordering;
use std::f64::consts;

use nyash_kernel::{
    Intrinsic, NativeMethod, Of, Outcome, ProvidedClass, Provider, Raised, Signature, Storage, Unboxed, Value,
};

use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::elementary;
use crate::promise::Inlined;
use crate::{float, gives, integer};

const AN_OPERAND: Signature =
    Signature::gives(Of::Numbers(&Of::Either(&[Of::Arg(0), Of::Arg(1), Of::Arg(2)])));
/// Not the operand itself, but a number of its type.
const LIKE_THE_OPERAND: Signature = Signature::gives(Of::Numbers(&Of::Arg(0)));

pub fn provider() -> Provider {
    let class = LazyClass::new("MathBox", Storage::Stateless, methods);
    Provider::new("kernel:math@1.0").class(class)
}

/// The method that is that function.
macro_rules! unboxed {
    ($module:ident::$name:ident($($operand:ident),*)) => {{
        extern "C" fn function($($operand: f64),*) -> f64 {
            $module::$name($($operand),*)
        }
        unboxed!(@method $($operand)*)(stringify!($name), function)
    }};
    (@method $x:ident) => { unary };
    (@method $x:ident $y:ident) => { binary };
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .static_method(method("abs", 1, LIKE_THE_OPERAND, absolute).inlined_as(Intrinsic::Absolute))
        .static_method(
            method("min", 2, AN_OPERAND, |c| extreme(c, Ordering::Less)).inlined_as(Intrinsic::Minimum),
        )
        .static_method(
            method("max", 2, AN_OPERAND, |c| extreme(c, Ordering::Greater)).inlined_as(Intrinsic::Maximum),
        )
        .static_method(method("clamp", 3, AN_OPERAND, clamp).inlined_as(Intrinsic::Clamp))
        .static_method(method("sign", 1, LIKE_THE_OPERAND, sign).inlined_as(Intrinsic::Sign))
        .static_method(method("gcd", 2, gives::INTEGER, greatest_common_divisor))
        .static_method(rounding("floor", f64::floor).inlined_as(Intrinsic::Floor))
        .static_method(rounding("ceil", f64::ceil).inlined_as(Intrinsic::Ceiling))
        .static_method(rounding("round", f64::round).inlined_as(Intrinsic::Round))
        .static_method(
            method("sqrt", 1, gives::FLOAT, |c| c.number(0).map(f64::sqrt)).inlined_as(Intrinsic::SquareRoot),
        )
        .static_method(unboxed!(elementary::sin(x)))
        .static_method(unboxed!(elementary::cos(x)))
        .static_method(unboxed!(libm::tan(x)))
        .static_method(unboxed!(libm::asin(x)))
        .static_method(unboxed!(libm::acos(x)))
        .static_method(unboxed!(libm::atan(x)))
        .static_method(unboxed!(elementary::exp(x)))
        .static_method(unboxed!(elementary::log(x)))
        .static_method(unboxed!(libm::log10(x)))
        .static_method(unboxed!(libm::log2(x)))
        .static_method(unboxed!(libm::hypot(x, y)))
        .static_method(unboxed!(libm::atan2(y, x)))
        .static_method(unboxed!(elementary::pow(x, y)))
        .static_method(constant("pi / getPi", consts::PI))
        .static_method(constant("e / getE", consts::E))
}

fn unary(name: &'static str, function: extern "C" fn(f64) -> f64) -> NativeMethod {
    method(name, 1, gives::FLOAT, move |c| Ok(function(c.number(0)?)))
        .inlined_as(Intrinsic::Unboxed(Unboxed::of_float(function)))
}

fn binary(name: &'static str, function: extern "C" fn(f64, f64) -> f64) -> NativeMethod {
    method(name, 2, gives::FLOAT, move |c| Ok(function(c.number(0)?, c.number(1)?)))
        .inlined_as(Intrinsic::Unboxed(Unboxed::of_floats(function)))
}

fn constant(name: &'static str, value: f64) -> NativeMethod {
    method(name, 0, gives::FLOAT, move |_| Ok(value)).inlined_as(Intrinsic::FloatConstant(value.to_bits()))
}

fn rounding(name: &'static str, round: fn(f64) -> f64) -> NativeMethod {
    method(name, 1, gives::INTEGER, move |c| match c.args[0].as_integer() {
        Some(integer) => Ok(integer),
        None => float::to_integer(c.session, round(c.number(0)?)),
    })
}

fn absolute(c: &Call) -> Outcome {
    match c.args[0].as_integer() {
        Some(integer) => integer::absolute(c.session, integer).map(Value::from),
        None => Ok(c.number(0)?.abs().into()),
    }
}

/// The operand that lies on the `wanted` side of the other: the first if they are equal, and NaN if either is.
fn extreme(c: &Call, wanted: Ordering) -> Outcome {
    let (_, second) = (c.number(0)?, c.number(1)?);
    let second_wins = second.is_nan() || c.session.order(&c.args[1], &c.args[0])? == Some(wanted);
    Ok(c.args[usize::from(second_wins)].clone())
}

fn clamp(c: &Call) -> Outcome {
    (0..3).try_for_each(|at| c.number(at).map(drop))?;
    let order = |a: usize, b: usize| c.session.order(&c.args[a], &c.args[b]);
    if order(1, 2)?.is_none_or(Ordering::is_gt) {
        let shown = [c.session.display(&c.args[1])?, c.session.display(&c.args[2])?];
        let [least, most] = shown.each_ref().map(|text| text.as_str().unwrap_or_default());
        return Err(c.unusable(format_args!("needs its bounds in order, not {least} and {most}")));
    }
    let chosen = match order(0, 1)? {
        Some(Ordering::Less) => 1,
        _ if order(0, 2)? == Some(Ordering::Greater) => 2,
        _ => 0,
    };
    Ok(c.args[chosen].clone())
}

fn sign(c: &Call) -> Outcome {
    if let Some(integer) = c.args[0].as_integer() {
        return Ok(integer.signum().into());
    }
    let float = c.number(0)?;
    Ok(if float == 0.0 { float } else { float.signum() }.into())
}

/// By shifts and subtractions, which are faster than Euclid's divisions.
fn greatest_common_divisor(c: &Call) -> Result<i64, Raised> {
    let (mut a, mut b) = (c.integer(0)?.unsigned_abs(), c.integer(1)?.unsigned_abs());
    if a != 0 && b != 0 {
        let twos = (a | b).trailing_zeros();
        a >>= a.trailing_zeros();
        while b != 0 {
            b >>= b.trailing_zeros();
            (a, b) = (a.min(b), a.abs_diff(b));
        }
        a <<= twos;
    }
    // Only 2 ** 63 is negative as an integer, and raises here.
    integer::absolute(c.session, (a | b) as i64)
}
