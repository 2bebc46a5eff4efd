//! Numbers of about 100 bits, each the sum of two floats, from which the compiler works out the tables.

use super::{round_to, upper_half};

pub const LN_2: Wide = Wide::log(2.0);

/// Machin's formula: π/4 = 4 atan(1/5) - atan(1/239).
pub const PI: Wide = {
    let first = Wide::ONE.over(5.0).odd_series(-1.0);
    let second = Wide::ONE.over(239.0).odd_series(-1.0);
    first.times(16.0).add(second.times(-4.0))
};

/// A series ends at the first term below this.
const NEGLIGIBLE: f64 = 1e-34;

#[derive(Clone, Copy)]
pub struct Wide {
    pub high: f64,
    pub low: f64,
}

impl Wide {
    pub const ONE: Wide = Wide::new(1.0);

    pub const fn new(x: f64) -> Wide {
        Wide { high: x, low: 0.0 }
    }

    /// The same number, with a high part that is a multiple of 2^-`places`.
    pub const fn split_at(self, places: u32) -> Wide {
        let high = round_to(self.high, places);
        Wide { high, low: (self.high - high) + self.low }
    }

    /// The exact sum: the rounded one, and what rounding lost.
    const fn sum(a: f64, b: f64) -> Wide {
        let high = a + b;
        let from_b = high - a;
        Wide { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    const fn add(self, other: Wide) -> Wide {
        let sum = Wide::sum(self.high, other.high);
        Wide::sum(sum.high, sum.low + (self.low + other.low))
    }

    pub const fn mul(self, other: Wide) -> Wide {
        let (a, b) = (upper_half(self.high), upper_half(other.high));
        let (a_rest, b_rest) = (self.high - a, other.high - b);
        let high = self.high * other.high;
        let lost = (a * b - high) + a * b_rest + a_rest * b + a_rest * b_rest;
        Wide::sum(high, lost + (self.high * other.low + self.low * other.high))
    }

    pub const fn times(self, factor: f64) -> Wide {
        self.mul(Wide::new(factor))
    }

    pub const fn over(self, divisor: f64) -> Wide {
        let quotient = self.high / divisor;
        let remainder = self.add(Wide::new(quotient).times(-divisor));
        Wide::sum(quotient, remainder.high / divisor)
    }

    pub const fn exp(self) -> Wide {
        let mut sum = Wide::ONE;
        let mut term = self;
        let mut n = 1.0;
        while term.high.abs() > NEGLIGIBLE {
            sum = sum.add(term);
            n += 1.0;
            term = term.mul(self).over(n);
        }
        sum
    }

    pub const fn sin(self) -> Wide {
        let square = self.mul(self);
        let mut sum = Wide::new(0.0);
        let mut term = self;
        let mut n = 1.0;
        while term.high.abs() > NEGLIGIBLE {
            sum = sum.add(term);
            n += 2.0;
            term = term.mul(square).over(n * (1.0 - n));
        }
        sum
    }

    /// log x = 2 atanh((x - 1) / (x + 1)), for an `x` so short that `x + 1` is exact.
    pub const fn log(x: f64) -> Wide {
        Wide::new(x - 1.0).over(x + 1.0).odd_series(1.0).times(2.0)
    }

    /// x ± x³/3 + x⁵/5 ± …, which is atanh for a `sign` of 1, and atan for -1.
    const fn odd_series(self, sign: f64) -> Wide {
        let ratio = self.mul(self).times(sign);
        let mut sum = Wide::new(0.0);
        let mut power = self;
        let mut n = 1.0;
        while power.high.abs() > NEGLIGIBLE {
            sum = sum.add(power.over(n));
            n += 2.0;
            power = power.mul(ratio);
        }
        sum
    }
}
