//! Each route of sorting against the standard library's stable sort.

use std::cell::{Cell, RefCell};

use nyash_kernel::{ErrorKind, Value};
use rand_pcg::Pcg32;
use rand_pcg::rand_core::SeedableRng;

use crate::support::{Library, below, integer};

fn keys(library: &Library, random: &mut Pcg32, kind: u64) -> Vec<Value> {
    let integers = [i64::MIN, -3, -1, 0, 1, 2, 1 << 53, (1 << 53) + 1, i64::MAX];
    let floats = [f64::NEG_INFINITY, -2.5, -1e-320, -0.0, 0.0, 1.0, 9007199254740992.0, f64::INFINITY];
    let pieces = ["", "\0", "a", "b", "é", "猫", "long prefix"];
    let key = |random: &mut Pcg32| match if kind == 3 { below(random, 2) as u64 } else { kind } {
        0 => integer(integers[below(random, integers.len())]),
        1 => floats[below(random, floats.len())].into(),
        _ => library.string(&[(); 3].map(|()| pieces[below(random, pieces.len())]).concat()),
    };
    (0..below(random, 90)).map(|_| key(random)).collect()
}

#[test]
fn every_route_is_stable_and_follows_the_operator() {
    let library = Library::new();
    for seed in 0..400 {
        let keys = keys(&library, &mut Pcg32::seed_from_u64(seed), seed % 4);
        let mut order: Vec<usize> = (0..keys.len()).collect();
        order.sort_by(|&a, &b| library.order(&keys[a], &keys[b]).unwrap().unwrap());
        let sorted = |array: Value, method, args: &[Value]| library.show(&library.call(&array, method, args));
        let expected_keys = library.show(&library.array(order.iter().map(|&index| keys[index].clone())));
        assert_eq!(sorted(library.array(keys.clone()), "sort", &[]), expected_keys, "seed {seed}");

        let (len, expected) = (keys.len(), format!("{order:?}"));
        library.on_call(move |session, args| {
            let key = |arg: usize| &keys[args[arg].as_integer().unwrap() as usize];
            Ok(if args.len() == 1 {
                key(0).clone()
            } else {
                integer(session.order(key(0), key(1))?.unwrap() as i64)
            })
        });
        let indices = || library.array((0..len).map(Value::from));
        assert_eq!(sorted(indices(), "sortBy", &[library.function(1)]), expected, "seed {seed}");
        assert_eq!(sorted(indices(), "sort", &[library.function(2)]), expected, "seed {seed}");
    }
}

#[test]
fn a_comparator_that_answers_at_random_loses_nothing() {
    let library = Library::new();
    let random = RefCell::new(Pcg32::seed_from_u64(1));
    library.on_call(move |_, _| Ok(integer(below(&mut random.borrow_mut(), 3) as i64 - 1)));
    for len in 0..120 {
        let array = library.array((0..len).map(|index| library.string(&format!("{index:03}"))));
        let before = library.show(&array);
        library.call(&array, "sort", &[library.function(2)]);
        assert_eq!(library.show(&library.call(&array, "sort", &[])), before);
    }
}

#[test]
fn an_error_at_any_comparison_leaves_the_array_as_it_was() {
    let library = Library::new();
    let array = library.array((0..30).map(|index| library.string(&format!("{:02}", index * 7 % 30))));
    let before = library.show(&array);
    for allowed in 0..80 {
        let left = Cell::new(allowed);
        library.on_call(move |session, args| match left.replace(left.get() - 1) {
            0 => Err(session.raise(ErrorKind::Value, "enough")),
            _ => Ok(integer(session.order(&args[0], &args[1])?.unwrap() as i64)),
        });
        assert_eq!(
            library.failure(library.call_method(&array, "sort", &[library.function(2)])),
            "ValueError: enough"
        );
        assert_eq!(library.show(&array), before);
    }
}

#[test]
fn array_keys_compare_element_by_element() {
    let library = Library::new();
    for seed in 0..200 {
        let random = &mut Pcg32::seed_from_u64(seed);
        let columns = [seed % 4, seed / 4 % 4, 2].map(|kind| keys(&library, random, kind));
        let count = columns.iter().map(Vec::len).min().unwrap();
        let mut key = |row: usize| {
            let len = if seed % 5 == 0 { below(random, 4) } else { 3 };
            Vec::from_iter(columns[..len].iter().map(|column| column[row].clone()))
        };
        let keys: Vec<Vec<Value>> = (0..count).map(&mut key).collect();
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by(|&a, &b| {
            let mut pairs = keys[a].iter().zip(&keys[b]).map(|(a, b)| library.order(a, b).unwrap().unwrap());
            pairs.find(|order| order.is_ne()).unwrap_or(keys[a].len().cmp(&keys[b].len()))
        });
        library
            .on_call(move |session, args| session.list(keys[args[0].as_integer().unwrap() as usize].clone()));
        let sorted =
            library.call(&library.array((0..count).map(Value::from)), "sortBy", &[library.function(1)]);
        assert_eq!(library.show(&sorted), format!("{order:?}"), "seed {seed}");
    }
}
