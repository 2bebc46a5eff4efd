//! The storage of arrays against a `Vec`.

use nyash_kernel::Value;
use rand_pcg::Pcg32;
use rand_pcg::rand_core::SeedableRng;

use crate::support::{Library, below, integer};

#[test]
fn a_list_agrees_with_a_vec() {
    let library = Library::new();
    // Every other element is a cell, so a lost count is a leak.
    let element = |n: usize| match n % 2 {
        0 => integer(n as i64),
        _ => library.string(&format!("{n:02}")),
    };
    let number = |value: Value| match value.as_str() {
        Some(digits) => digits.parse::<usize>().unwrap(),
        None => value.as_integer().unwrap() as usize,
    };
    for seed in 0..60 {
        let random = &mut Pcg32::seed_from_u64(seed);
        // These first lengths give a list each kind of room in its cell.
        let mut model: Vec<usize> = (0..[0, 1, 5, 16, 17][seed as usize % 5]).collect();
        let array = library.array(model.iter().map(|&n| element(n)));
        let list = array.as_list().unwrap();
        for step in 0..1500 {
            // Spells in which it grows, serves as a queue, and shrinks.
            let adds = below(random, 10) < [8, 5, 2][(step / 150 + seed as usize) % 3];
            let (at, count) = (below(random, model.len() + 1), below(random, 12));
            match (adds, below(random, 40)) {
                (true, 0) => {
                    list.push_many(&element(step), count).unwrap();
                    model.resize(model.len() + count, step);
                }
                (true, 1) => {
                    let positions = at..model.len().min(at + count);
                    list.extend_from(list, positions.clone()).unwrap();
                    model.extend_from_within(positions);
                }
                (true, 2) if at < model.len() => {
                    assert_eq!(
                        number(list.replace(at, element(step))),
                        std::mem::replace(&mut model[at], step)
                    );
                }
                (true, choice @ 3..20) => {
                    let at = if choice < 10 { at } else { 0 };
                    list.insert(at, element(step)).unwrap();
                    model.insert(at, step);
                }
                (true, _) => {
                    list.push(element(step)).unwrap();
                    model.push(step);
                }
                (false, 0) if count == 0 => {
                    assert!(list.take().unwrap().into_iter().map(number).eq(model.drain(..)))
                }
                (false, 1) => {
                    list.reverse();
                    model.reverse();
                }
                (false, 2..8) => assert_eq!(list.pop().map(number), model.pop()),
                (false, choice) => {
                    let at = if choice < 14 { at } else { 0 };
                    assert_eq!(list.remove(at).map(number), (at < model.len()).then(|| model.remove(at)));
                }
            }
            list.trim();
            if step % 10 == 0 {
                assert_eq!(list.iter().map(number).collect::<Vec<_>>(), model, "seed {seed}, step {step}");
            }
        }
    }
}

/// One element differs from the rest, on each side of where a block or a stretch ends.
#[test]
fn whole_rows_are_searched_and_compared_as_single_elements_are() {
    let l = Library::new();
    let texts =
        ["", "a", "name", "name\0", "猫", "sixteen bytes ..", "seventeen bytes ."].map(|text| l.string(text));
    let floats = [0.0, -0.0, 1.0, 1.5, f64::NAN].map(Value::from);
    let integers = [0, 1, -1, 1 << 32, (1 << 32) + 1, 1.5_f64.to_bits().cast_signed()].map(integer);
    let values: Vec<Value> = [&texts[..], &floats, &integers, &[Value::NULL, true.into()]].concat();
    for usual in &values {
        for odd in &values {
            for (len, at) in
                [(1, 0), (4, 3), (16, 15), (17, 16), (128, 127), (129, 128), (300, 130), (300, 299)]
            {
                let plain = l.array(vec![usual.clone(); len]);
                let array = l.call(&plain, "copy", &[]);
                array.as_list().unwrap().replace(at, odd.clone());
                let holds = |items: &Value| {
                    items.as_list().unwrap().iter().position(|item| l.equal(&item, odd).unwrap())
                };
                let case = format!("{} at {at} of {len} times {}", l.show(odd), l.show(usual));
                for items in [&plain, &array] {
                    let found = l.call(items, "indexOf", std::slice::from_ref(odd));
                    assert_eq!(found.as_integer(), Some(holds(items).map_or(-1, |at| at as i64)), "{case}");
                }
                let are_equal = l.equal(usual, odd).unwrap() && (len == 1 || l.equal(usual, usual).unwrap());
                assert_eq!(l.call(&array, "equals", &[plain]).as_bool(), Some(are_equal), "{case}");
                l.call(&array, "clear", &[]);
                assert!(array.as_list().unwrap().is_empty());
            }
        }
    }
}

#[test]
fn a_sum_overflows_where_adding_in_order_would() {
    let l = Library::new();
    let edges =
        [0, 7, -7, (1 << 48) - 1, 1 << 48, -(1 << 48), -(1 << 48) - 1, 1 << 56, i64::MAX - 900, i64::MIN];
    for usual in edges {
        for odd in edges {
            for (len, at) in [(1, 0), (128, 127), (129, 128), (300, 0), (40_000, 200)] {
                let mut model = vec![usual; len];
                model[at] = odd;
                let sum = l.call_method(&l.array(model.iter().copied().map(integer)), "sum", &[]);
                match model.into_iter().try_fold(0, i64::checked_add) {
                    Some(total) => assert_eq!(sum.unwrap().as_integer(), Some(total)),
                    None => assert!(l.failure(sum).starts_with("OverflowError")),
                }
            }
        }
    }
    let mixed = l.array((0..200).map(integer).chain([0.5.into()]));
    assert_eq!(l.call(&mixed, "sum", &[]).as_float(), Some(19900.5));
}
