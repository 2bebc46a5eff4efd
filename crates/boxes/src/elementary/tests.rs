use std::f64::consts::{E, FRAC_PI_2, LN_2, LN_10, PI};

use fastrand::Rng;

use super::{cos, exp, log, pow, sin};

type Function = fn(f64) -> f64;

/// Each function of one argument, with its name and its twin in `libm`.
const UNARY: [(&str, Function, Function); 4] =
    [("exp", exp, libm::exp), ("log", log, libm::log), ("sin", sin, libm::sin), ("cos", cos, libm::cos)];

/// How many floats apart two results are. All NaNs count as one.
fn distance(a: f64, b: f64) -> u64 {
    if a.is_nan() && b.is_nan() { 0 } else { a.to_bits().abs_diff(b.to_bits()) }
}

fn around(random: &mut Rng, centre: f64, radius: f64) -> f64 {
    centre + radius * (2.0 * random.f64() - 1.0)
}

fn check_unary(x: f64) {
    for (name, ours, theirs) in UNARY {
        assert!(distance(ours(x), theirs(x)) <= 1, "{name}({x:e})");
    }
}

fn check_pow(x: f64, y: f64) {
    assert!(distance(pow(x, y), libm::pow(x, y)) <= 1, "pow({x:e}, {y:e})");
}

#[test]
fn functions_of_one_argument_are_within_one_ulp_of_libm() {
    let mut random = Rng::with_seed(1);
    for _ in 0..10_000 {
        for (centre, radius) in [(0.0, 1e-4), (1.0, 0.01), (0.0, 7.0), (0.0, 760.0), (0.0, 2e6)] {
            check_unary(around(&mut random, centre, radius));
        }
        check_unary(f64::from_bits(random.u64(..)));
    }
}

#[test]
fn sine_and_cosine_stay_accurate_near_their_zeros() {
    let mut random = Rng::with_seed(2);
    for _ in 0..2_000 {
        let zero = f64::from(random.i32(-700_000..700_000) >> random.u32(..20)) * FRAC_PI_2;
        for radius in [0.0, 1e-9, 1e-4, 0.03] {
            check_unary(around(&mut random, zero, radius));
        }
    }
}

#[test]
fn powers_are_within_one_ulp_of_libm() {
    let mut random = Rng::with_seed(3);
    for _ in 0..20_000 {
        check_pow(around(&mut random, 50.0, 50.0), around(&mut random, 0.0, 200.0));
        check_pow(around(&mut random, 1.0, 0.01), around(&mut random, 0.0, 2000.0));
        check_pow(around(&mut random, 0.0, 3.0), f64::from(random.i32(-1100..1100)));
        check_pow(f64::from_bits(random.u64(..)), around(&mut random, 0.0, 2.0));
    }
}

#[test]
fn powers_that_a_float_can_hold_are_exact() {
    for base in (-100..=100i64).filter(|base| base.abs() > 1) {
        for n in 0..=(1i64 << 53).ilog(base.abs()) {
            assert_eq!(pow(base as f64, n.into()), base.pow(n) as f64, "pow({base}, {n})");
        }
        assert_eq!(pow(base.pow(2) as f64, 0.5), base.abs() as f64);
        assert_eq!(pow(base.pow(4) as f64, 0.75), base.abs().pow(3) as f64);
    }
    for n in -1074..1024 {
        assert_eq!(pow(2.0, n.into()), libm::ldexp(1.0, n), "pow(2, {n})");
    }
}

#[test]
fn simple_powers_equal_their_plain_forms() {
    let mut random = Rng::with_seed(4);
    for _ in 0..10_000 {
        let x = f64::from_bits(random.u64(..f64::INFINITY.to_bits()));
        assert_eq!([pow(x, 0.0), pow(x, 0.5), pow(x, 1.0), pow(x, 2.0)], [1.0, x.sqrt(), x, x * x]);
        assert_eq!(pow(1.0, x), 1.0);
    }
}

#[test]
fn familiar_values_come_out_as_written() {
    assert_eq!([exp(0.0), exp(1.0)], [1.0, E]);
    assert_eq!([log(E), log(2.0), log(10.0)], [1.0, LN_2, LN_10]);
    assert_eq!([sin(FRAC_PI_2), cos(0.0), cos(PI)], [1.0, 1.0, -1.0]);
    for n in -22..=22 {
        assert_eq!(Ok(pow(10.0, n.into())), format!("1e{n}").parse());
    }
}

#[test]
fn special_arguments_give_what_libm_gives() {
    let sizes = [0.0, 5e-324, f64::MIN_POSITIVE, 1e300, f64::MAX, f64::INFINITY, f64::NAN];
    for special in sizes.into_iter().flat_map(|size| [size, -size]) {
        for (name, ours, theirs) in UNARY {
            assert_eq!(distance(ours(special), theirs(special)), 0, "{name}({special:e})");
        }
        for other in sizes.into_iter().chain([0.5, 1.0, 2.0, 3.0]).flat_map(|size| [size, -size]) {
            check_pow(special, other);
            check_pow(other, special);
        }
    }
    assert_eq!(log(1.0).to_bits(), 0);
    assert!(pow(-8.0, 1.0 / 3.0).is_nan());
}

/// These were worked out to 200 bits.
#[test]
fn pinned_results_are_correctly_rounded() {
    assert_eq!(exp(-0.3), 0.7408182206817179);
    assert_eq!(exp(12.5), 268337.2865208745);
    assert_eq!(exp(-650.25), 3.9811921806329143e-283);
    assert_eq!(log(0.999), -0.0010005003335835344);
    assert_eq!(log(7.0), 1.9459101490553132);
    assert_eq!(log(1e300), 690.7755278982137);
    assert_eq!(pow(1.05, 30.0), 4.321942375150668);
    assert_eq!(pow(0.7, 0.3), 0.8985234417906397);
    assert_eq!(pow(123.456, -7.89), 3.1475216724926214e-17);
    assert_eq!(sin(1.0), 0.8414709848078965);
    assert_eq!(sin(-22.0), 0.008851309290403876);
    assert_eq!(sin(987654.321), 0.41010067223544866);
    assert_eq!(cos(1.0), 0.5403023058681398);
    assert_eq!(cos(11.0), 0.004425697988050785);
    assert_eq!(cos(-0.01), 0.9999500004166653);
}
