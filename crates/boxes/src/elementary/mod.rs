//! Fast `exp`, `log`, `pow`, `sin` and `cos` that give the same bits on every machine.
//!
//! Each finds a point near its argument in a table, and covers the rest of the way with a few terms of a
//! Taylor series. They use only operations that IEEE 754 defines to the bit, and never a fused multiply-add,
//! which some machines lack. Rare arguments, such as NaN, a subnormal or a huge angle, go to `libm`.
//!
//! Each result is the sum of a large part and a small one, and only that last addition rounds by much. So the
//! error is little over half a unit in the last place (ULP), and a result that a float can hold is exact.
//! The brackets matter: they keep sums exact, and let the processor work on several terms at once.

mod exp;
mod log;
mod pow;
mod sine;
#[cfg(test)]
mod tests;
mod wide;

pub use exp::exp;
pub use log::log;
pub use pow::pow;
pub use sine::{cos, sin};

/// Adding this to a float below 2^51 rounds it to an integer, which the low bits of the sum then hold.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// The integer nearest to `x`, as a float and as bits whose low 51 are its two's complement.
#[inline]
fn nearest(x: f64) -> (f64, u64) {
    let sum = x + ROUNDER;
    (sum - ROUNDER, sum.to_bits())
}

/// The multiple of 2^-`places` nearest to `x`.
#[inline]
const fn round_to(x: f64, places: u32) -> f64 {
    let rounder = ROUNDER / (1u64 << places) as f64;
    (x + rounder) - rounder
}

/// The first 26 significant bits of `x`. The product of two such floats is exact.
#[inline]
const fn upper_half(x: f64) -> f64 {
    f64::from_bits(x.to_bits() & (u64::MAX << 27))
}
