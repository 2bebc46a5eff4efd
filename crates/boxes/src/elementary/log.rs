//! The natural logarithm, within 0.53 ULP.
//!
//! With x = 2^k · z, and v close to 1/z, log x = k log 2 - log v + log(1 + r), where r = zv - 1. The table
//! has a v for each 256th from 1 to 2. It is nine bits long, which makes r exact. As |r| < 1/256, the series
//! of log(1 + r) can end at r⁷. Around x = 1 the first two terms cancel exactly, so nothing is lost there.

use super::round_to;
use super::wide::{self, Wide};

const INDEX_BITS: u32 = 8;
const ROWS: usize = 1 << INDEX_BITS;

/// The bits of a float's fraction that lie below the index.
const REST_BITS: u32 = 52 - INDEX_BITS;

/// The high parts of logarithms end at this binary place, so that k log 2 - log v is exact for any k.
const PLACES: u32 = 42;
const LN_2: Wide = wide::LN_2.split_at(PLACES);

#[derive(Clone, Copy)]
struct Row {
    v: f64,
    /// r, for the row's first z.
    start: f64,
    /// -log v.
    log: Wide,
}

static TABLE: [Row; ROWS] = {
    let mut table = [Row { v: 0.0, start: 0.0, log: Wide::ONE }; ROWS];
    let width = 1.0 / ROWS as f64;
    let mut index = 0;
    while index < ROWS {
        let z = 1.0 + index as f64 * width;
        // Just above x = 1, v must be 1 to cancel. Just below, it rounds to 1/2 by itself.
        let v = if index == 0 { 1.0 } else { round_to(1.0 / (z + width / 2.0), INDEX_BITS + 1) };
        let log = Wide::log(v).times(-1.0).split_at(PLACES);
        table[index] = Row { v, start: z * v - 1.0, log };
        index += 1;
    }
    table
};

#[inline]
pub fn log(x: f64) -> f64 {
    if !is_ordinary(x) {
        return libm::log(x);
    }
    let terms = Terms::of(x);
    let high = terms.coarse + terms.r;
    high + terms.beyond(high)
}

/// Whether `x` is positive, finite and not subnormal.
#[inline]
pub fn is_ordinary(x: f64) -> bool {
    (1..0x7ff).contains(&(x.to_bits() >> 52))
}

/// A logarithm as terms that are not yet added. Their sum is within 2^-66 of the truth.
pub struct Terms {
    /// The high part of k log 2 - log v.
    pub coarse: f64,
    pub r: f64,
    /// The low part of k log 2 - log v.
    fine: f64,
    /// log(1 + r) - r.
    curve: f64,
}

impl Terms {
    /// For an ordinary `x`.
    #[inline]
    pub fn of(x: f64) -> Terms {
        let bits = x.to_bits();
        let k = f64::from((bits >> 52) as i32 - 1023);
        let row = &TABLE[(bits >> REST_BITS) as usize % ROWS];
        let into_row = f64::from_bits(1f64.to_bits() | (bits % (1 << REST_BITS))) - 1.0;
        let r = row.start + row.v * into_row;
        let r2 = r * r;
        let early = r2 * (r * (1.0 / 3.0) - 0.5);
        let late = (r * 0.2 - 0.25) + r2 * (r * (1.0 / 7.0) - 1.0 / 6.0);
        Terms {
            coarse: k * LN_2.high + row.log.high,
            r,
            fine: k * LN_2.low + row.log.low,
            curve: early + (r2 * r2) * late,
        }
    }

    /// The logarithm less `high`, which is `coarse + r` cut to 26 bits or more.
    #[inline]
    pub fn beyond(&self, high: f64) -> f64 {
        (((self.coarse - high) + self.r) + self.fine) + self.curve
    }
}
