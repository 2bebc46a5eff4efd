//! Digits, padding and fixed decimals against the standard library's.

use nyash_kernel::Value;
use nyash_model::hir::{Align, FormatSpec};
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

#[test]
fn integers_of_each_length_are_written_and_read() {
    let l = Library::new();
    let powers = (0..19).map(|power| 10_i64.pow(power)).chain((0..63).map(|power| 1 << power));
    for number in powers.flat_map(|power| [power - 1, power, -power]).chain([i64::MIN, i64::MAX]) {
        let (value, digits) = (integer(number), number.to_string());
        let sign = if number < 0 { "-" } else { "" };
        let plain = FormatSpec::default();
        let format = |spec| l.format(&value, &spec);
        for (found, expected) in [
            (l.display(&value), digits.clone()),
            (l.join_two(&l.string("é"), &value), format!("é{number}")),
            (l.join(&[value.clone(), l.string("猫"), value.clone()]), format!("{number}猫{number}")),
            (l.fixed(&value, 200), format!("{number}.{}", "0".repeat(200))),
            (format(FormatSpec { zero: true, width: 6, ..plain }), format!("{number:06}")),
            (format(FormatSpec { zero: true, width: 161, ..plain }), format!("{number:0161}")),
            (format(FormatSpec { radix: Some(16), ..plain }), format!("{sign}{:x}", number.unsigned_abs())),
            (format(FormatSpec { radix: Some(2), ..plain }), format!("{sign}{:b}", number.unsigned_abs())),
        ] {
            let found = found.unwrap();
            assert!(found.as_text() == l.string(&expected).as_text(), "{} is not {expected}", l.show(&found));
            assert_eq!(found.as_text().unwrap().chars(), expected.chars().count());
        }
        assert_eq!(l.call(&l.string(&digits), "toInteger", &[]).as_integer(), Some(number));
    }
}

#[test]
fn each_width_is_filled() {
    let l = Library::new();
    for (value, shown) in
        [(integer(-7), "-7"), (l.string("é猫"), "é猫"), (l.string(""), ""), (2.5.into(), "2.5")]
    {
        for width in (0..40).chain(155..165) {
            for (fill, align, expected) in [
                ('*', Align::Left, format!("{shown:*<width$}")),
                ('*', Align::Centre, format!("{shown:*^width$}")),
                ('é', Align::Right, format!("{shown:é>width$}")),
            ] {
                let spec = FormatSpec {
                    fill: Some(fill),
                    align: Some(align),
                    width: width as u32,
                    ..FormatSpec::default()
                };
                let found = l.format(&value, &spec).unwrap();
                assert!(
                    found.as_text() == l.string(&expected).as_text(),
                    "{} is not {expected}",
                    l.show(&found)
                );
                assert_eq!(found.as_text().unwrap().chars(), expected.chars().count());
            }
        }
    }
}
