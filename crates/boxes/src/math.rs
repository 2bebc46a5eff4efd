//! MathBox. Its functions come from [`elementary`] and `libm`, never the system, so that they give the same bits on every machine.

use std::cmp::Ordering;
use std::f64::consts;

use nyash_kernel::{
    Intrinsic, NativeMethod, Of, Outcome, ProvidedClass, Provider, Signature, Storage, Unboxed, Value,
};

use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::elementary;
use crate::promise::Inlined;
use crate::{float, gives, integer};

const AN_OPERAND: Signature = Signature::gives(Of::Numbers(&Of::Either(&[Of::Arg(0), Of::Arg(1)])));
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
