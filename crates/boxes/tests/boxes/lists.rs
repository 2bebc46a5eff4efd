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
