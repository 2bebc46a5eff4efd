//! RandomBox. The generator and each way of drawing from it are fixed here, so a seed means the same on every machine.

use std::any::TypeId;
use std::cell::RefCell;

use nyash_kernel::{
    Intrinsic, NyashBox, Of, Outcome, ProvidedClass, Provider, Raised, Signature, Storage, Unboxed,
};
use rand_pcg::Pcg32;
use rand_pcg::rand_core::{Rng, SeedableRng};

use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::promise::Inlined;
use crate::scratch::CountedVec;
use crate::{buffer, gives, secure};

const GIVEN: Of = Of::Items(&Of::Arg(0));

struct Random(RefCell<Pcg32>);

impl NyashBox for Random {}

pub fn provider() -> Provider {
    let class = LazyClass::new("RandomBox", Storage::State(TypeId::of::<Random>()), methods);
    Provider::new("kernel:random@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .constructor(method("RandomBox", 0..=1, gives::fresh("RandomBox"), |c| {
            let seed = c
                .optional(0, Call::integer)?
                .map_or_else(|| c.session.host().random_seed(), i64::cast_unsigned);
            c.session.native(Random(Pcg32::seed_from_u64(seed).into()))
        }))
        .method(method("seed", 1, gives::NULL, |c| {
            c.state::<Random>().0.replace(Pcg32::seed_from_u64(c.integer(0)?.cast_unsigned()));
            Ok(())
        }))
        .method(
            method("random", 0, gives::FLOAT, |c| Ok(fraction(c.state())))
                .inlined_as(Intrinsic::Unboxed(Unboxed::of_state(fraction))),
        )
        .method(method("randInt", 2, gives::INTEGER, integer))
        .method(method("randBool", 0, gives::BOOL, |c| Ok(up_to(c, 1) == 1)))
        .method(method("choice", 1, Signature::gives(GIVEN), choice))
        .method(method("shuffle", 1, Signature::gives(Of::List(&GIVEN)), shuffle))
        .static_method(method("secureBytes", 1, buffer::FRESH, secure::bytes))
        .static_method(method("uuid", 0, gives::TEXT, secure::uuid))
}

/// From 0 up to 1, in steps of the last bit of 0.5.
extern "C" fn fraction(random: &Random) -> f64 {
    let bits = random.0.borrow_mut().next_u64() >> (u64::BITS - f64::MANTISSA_DIGITS);
    bits as f64 / (1u64 << f64::MANTISSA_DIGITS) as f64
}

fn bits(c: &Call) -> u64 {
    c.state::<Random>().0.borrow_mut().next_u64()
}

/// From 0 to `most`, each as likely: the high half of a product, drawn again when its low half shows a bias.
fn up_to(c: &Call, most: u64) -> u64 {
    let Some(count) = most.checked_add(1) else { return bits(c) };
    loop {
        let product = u128::from(bits(c)) * u128::from(count);
        if product as u64 >= count || product as u64 >= count.wrapping_neg() % count {
            return (product >> 64) as u64;
        }
    }
}

fn integer(c: &Call) -> Result<i64, Raised> {
    let (low, high) = (c.integer(0)?, c.integer(1)?);
    if low > high {
        return Err(c.unusable(format_args!("needs the low end first, not {low} and then {high}")));
    }
    Ok(low.wrapping_add_unsigned(up_to(c, high.abs_diff(low))))
}

fn choice(c: &Call) -> Outcome {
    let list = c.list(0)?;
    let chosen = list.len().checked_sub(1).and_then(|last| list.get(up_to(c, last as u64) as usize));
    chosen.ok_or_else(|| c.unusable("needs an array that is not empty"))
}

fn shuffle(c: &Call) -> Outcome {
    let list = c.list(0)?;
    let mut items = CountedVec::collect(c.session, list.len(), list.iter())?;
    (1..items.len()).rev().for_each(|last| items.swap(last, up_to(c, last as u64) as usize));
    c.session.list(items.drain(..))
}
