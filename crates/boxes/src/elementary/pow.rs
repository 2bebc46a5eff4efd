//! Powers, within 0.6 ULP.
//!
//! x^y = e^(y log x). The exponential magnifies any error in the product, so both factors are cut in two: the
//! product of their upper halves is exact, and the rest is small. Squares and square roots are one operation.

use super::exp::{self, exp_of_sum};
use super::log::{self, Terms};
use super::{nearest, upper_half};

/// A larger exponent would magnify the logarithm's error until it showed.
const MAX_EXPONENT: f64 = 1024.0;

#[inline]
pub fn pow(x: f64, y: f64) -> f64 {
    if y == 2.0 { x * x } else { any_power(x, y) }
}

fn any_power(x: f64, y: f64) -> f64 {
    if log::is_ordinary(x) && y.abs() <= MAX_EXPONENT {
        if y == 0.5 { x.sqrt() } else { positive_power(x, y) }
    } else {
        unusual_power(x, y)
    }
}

#[inline(never)]
fn unusual_power(x: f64, y: f64) -> f64 {
    let (whole, bits) = nearest(y);
    if log::is_ordinary(-x) && y.abs() <= MAX_EXPONENT && y == whole {
        let sign = if bits % 2 == 0 { 1.0 } else { -1.0 };
        sign * positive_power(-x, y)
    } else {
        libm::pow(x, y)
    }
}

#[inline(always)]
fn positive_power(x: f64, y: f64) -> f64 {
    let log = Terms::of(x);
    let linear = log.coarse + log.r;
    let estimate = y * (linear - 0.5 * log.r * log.r);
    if estimate.abs() >= exp::LIMIT {
        return libm::pow(x, y);
    }
    let log_high = upper_half(linear);
    let y_high = upper_half(y);
    let low = (y - y_high) * log_high + y * log.beyond(log_high);
    exp_of_sum(y_high * log_high, low, estimate)
}
