//! Sine and cosine, within 0.53 ULP.
//!
//! With x = a + r, where a is a whole number of 256ths of a turn, sin x = sin a · cos r + cos a · sin r. The
//! table goes all the way round, so no branch asks for the quadrant, and the cosine is the sine a quarter of
//! a turn later. The bulk of the result, sin a + r cos a, is made exact by cutting its parts short. As
//! |r| < 0.013, the series for what remains can end at r⁷.

use super::wide::{PI, Wide};
use super::{nearest, round_to, upper_half};

const STEPS: usize = 256;
const QUARTER: usize = STEPS / 4;
const STEP: Wide = PI.over((STEPS / 2) as f64);

/// A smaller angle has under 2^26 steps, so that their product with either half of `STEP.high` is exact.
const MAX_ANGLE: f64 = 1e6;

/// The errors before the last addition are absolute, and would show in a smaller result.
const MIN_RESULT: f64 = 1e-5;

/// r and cos a are cut at this binary place, and sin a at twice it.
const PLACES: u32 = 25;

#[derive(Clone, Copy)]
struct Point {
    sin: Wide,
    cos: Wide,
}

static CIRCLE: [Point; STEPS] = {
    let mut circle = [Point { sin: Wide::ONE, cos: Wide::ONE }; STEPS];
    let mut index = 0;
    while index < STEPS {
        // Folding into the first quadrant makes the table exactly symmetric.
        let folded = QUARTER - (index % (2 * QUARTER)).abs_diff(QUARTER);
        let sign = if index < 2 * QUARTER { 1.0 } else { -1.0 };
        let sin = STEP.times(sign * folded as f64).sin();
        circle[index].sin = sin.split_at(2 * PLACES);
        circle[(index + 3 * QUARTER) % STEPS].cos = sin.split_at(PLACES);
        index += 1;
    }
    circle
};

#[inline]
pub fn sin(x: f64) -> f64 {
    shifted_sine(x, 0).unwrap_or_else(|| libm::sin(x))
}

#[inline]
pub fn cos(x: f64) -> f64 {
    shifted_sine(x, QUARTER).unwrap_or_else(|| libm::cos(x))
}

/// The sine of `x` plus `shift` steps, unless it would be inaccurate.
#[inline(always)]
fn shifted_sine(x: f64, shift: usize) -> Option<f64> {
    let (k, k_bits) = nearest(x * (1.0 / STEP.high));
    let Point { sin, cos } = CIRCLE[(k_bits as usize).wrapping_add(shift) % STEPS];
    let step_upper = upper_half(STEP.high);
    let rough = (x - k * step_upper) - k * (STEP.high - step_upper);
    let r = rough - k * STEP.low;
    let r_high = round_to(rough, PLACES);
    let r_low = (rough - r_high) - k * STEP.low;

    let slope = cos.high + cos.low;
    let bulk = sin.high + cos.high * r_high;
    let linear = (sin.low + cos.low * r_high) + slope * r_low;

    // Each even term of the series shares a factor with the odd term after it.
    let r2 = r * r;
    let rise = slope * r;
    let second = sin.high * -0.5 + rise * (-1.0 / 6.0);
    let fourth = sin.high * (1.0 / 24.0) + rise * (1.0 / 120.0);
    let sixth = sin.high * (-1.0 / 720.0) + rise * (-1.0 / 5040.0);
    let result = bulk + ((linear + r2 * second) + (r2 * r2) * (fourth + r2 * sixth));
    (x.abs() < MAX_ANGLE && result.abs() > MIN_RESULT).then_some(result)
}
