//! MathBox. Its functions come from `libm`, so that they give the same bits on every machine.

use std::cmp::Ordering;
use std::f64::consts;

use nyash_kernel::{
    Intrinsic, NativeMethod, Of, Outcome, ProvidedClass, Provider, Signature, Storage, Value,
};

use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::promise::Inlined;
use crate::{float, gives, integer};

const AN_OPERAND: Signature = Signature::gives(Of::Either(&[Of::Arg(0), Of::Arg(1)]));
/// Not the operand itself, but a number of its type.
const LIKE_THE_OPERAND: Signature = Signature::gives(Of::Arg(0));

pub fn provider() -> Provider {
    let class = LazyClass::new("MathBox", Storage::Stateless, methods);
    Provider::new("kernel:math@1.0").class(class)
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
        .static_method(rounding("ceil", f64::ceil))
        .static_method(rounding("round", f64::round))
        .static_method(unary("sqrt", f64::sqrt).inlined_as(Intrinsic::SquareRoot))
        .static_method(unary("sin", libm::sin))
        .static_method(unary("cos", libm::cos))
        .static_method(unary("tan", libm::tan))
        .static_method(unary("asin", libm::asin))
        .static_method(unary("acos", libm::acos))
        .static_method(unary("atan", libm::atan))
        .static_method(unary("exp", libm::exp))
        .static_method(unary("log", libm::log))
        .static_method(unary("log10", libm::log10))
        .static_method(method("atan2", 2, gives::FLOAT, |c| Ok(libm::atan2(c.number(0)?, c.number(1)?))))
        .static_method(method("pow", 2, gives::FLOAT, |c| Ok(libm::pow(c.number(0)?, c.number(1)?))))
        .static_method(method("pi / getPi", 0, gives::FLOAT, |_| Ok(consts::PI)))
        .static_method(method("e / getE", 0, gives::FLOAT, |_| Ok(consts::E)))
}

fn unary(name: &'static str, function: fn(f64) -> f64) -> NativeMethod {
    method(name, 1, gives::FLOAT, move |c| c.number(0).map(function))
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
