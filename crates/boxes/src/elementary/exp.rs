//! The exponential, within 0.52 ULP.
//!
//! With x = k · (log 2)/512 + r, e^x = 2^(k/512) · e^r. The low bits of k pick a root of two from the table,
//! and the others add to its exponent. As |r| < 0.0007, the series of e^r can end at r⁴.

use super::nearest;
use super::wide::{LN_2, Wide};

const INDEX_BITS: u32 = 9;
const STEPS: usize = 1 << INDEX_BITS;

/// Its high part is short, so that the product with any k is exact.
const STEP: Wide = LN_2.over(STEPS as f64).split_at(42);

/// Within this distance of zero, e^x is far from overflow and from the subnormals.
pub const LIMIT: f64 = 700.0;

#[derive(Clone, Copy)]
struct Root {
    /// The bits of 2^(index/512), less the index where adding the shifted k will put it.
    bits: u64,
    /// What rounding took from the root, as a fraction of it.
    error: f64,
}

static ROOTS: [Root; STEPS] = {
    let ratio = LN_2.over(STEPS as f64).exp();
    let mut roots = [Root { bits: 0, error: 0.0 }; STEPS];
    let mut root = Wide::ONE;
    let mut index = 0;
    while index < STEPS {
        let bits = root.high.to_bits() - ((index as u64) << (52 - INDEX_BITS));
        roots[index] = Root { bits, error: root.low / root.high };
        root = root.mul(ratio);
        index += 1;
    }
    roots
};

#[inline]
pub fn exp(x: f64) -> f64 {
    // Unlike adding 0.0, adding -0.0 changes nothing, and so compiles to nothing.
    if x.abs() < LIMIT { exp_of_sum(x, -0.0, x) } else { libm::exp(x) }
}

/// e^(`high` + `low`), for a `low` below 0.01. The table is searched by `estimate`, which the caller may have
/// sooner: it is within 0.00001 of the sum, and within `LIMIT` of zero.
#[inline]
pub fn exp_of_sum(high: f64, low: f64, estimate: f64) -> f64 {
    let (k, k_bits) = nearest(estimate * (STEPS as f64 / LN_2.high));
    let r = (high - k * STEP.high) + (low - k * STEP.low);
    let root = &ROOTS[k_bits as usize % STEPS];
    let scale = f64::from_bits(root.bits.wrapping_add(k_bits << (52 - INDEX_BITS)));
    let r2 = r * r;
    let curve = (0.5 + r * (1.0 / 6.0)) + r2 * (1.0 / 24.0);
    scale + (scale * (r + root.error) + (scale * r2) * curve)
}
