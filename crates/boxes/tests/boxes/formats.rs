//! Fixed decimals against the standard library's.

use nyash_kernel::Value;
use rand_pcg::Pcg32;
use rand_pcg::rand_core::{Rng, SeedableRng};

use crate::support::{Library, below, integer};

#[test]
fn fixed_decimals_are_rounded_exactly() {
    let l = Library::new();
    let random = &mut Pcg32::seed_from_u64(1);
    let edges = [0.0, -0.0, 0.5, 1.5, 2.5, -0.001, 0.125, 9.995, 5e-324, 4503599627370495.5, 1e300, f64::NAN];
    let drawn: Vec<f64> = (0..6000)
        .map(|draw| match draw % 3 {
            0 => f64::from_bits(random.next_u64()),
            1 => below(random, 1 << 20) as f64 / 1024.0,
            _ => -(random.next_u64() as f64) / 10_f64.powi(below(random, 40) as i32),
        })
        .collect();
    for float in edges.into_iter().chain(drawn) {
        for digits in [0, 1, 2, 3, 9, 18, 19, 20] {
            let fixed = l.call(&Value::from(float), "toFixed", &[integer(digits as i64)]);
            assert_eq!(fixed.as_str().unwrap(), format!("{float:.digits$}"), "{float:e}");
        }
    }
}
