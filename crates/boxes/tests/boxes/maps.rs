//! Maps and sets against a list of pairs that is searched from the start.

use nyash_boxes::{map_entries, map_get, new_map, set_members};
use nyash_kernel::Value;
use rand_pcg::Pcg32;
use rand_pcg::rand_core::SeedableRng;

use crate::support::{Library, below, integer};

/// Keys of every kind. Some integers come again as floats, and each string is made afresh.
fn key(library: &Library, boxes: &[Value], random: &mut Pcg32, variety: usize) -> Value {
    let number = below(random, variety);
    match below(random, 12) {
        0..4 => integer(number as i64 - 2),
        4 => (number as f64 / 2.0 - 1.0).into(),
        5 => boxes[number % boxes.len()].clone(),
        6 => library.string(&format!("{}{number}", "猫".repeat(60))),
        _ => library.string(&number.to_string()),
    }
}

#[test]
fn maps_and_sets_agree_with_a_list_of_pairs() {
    let library = Library::new();
    let boxes = [Value::NULL, true.into(), false.into(), (-0.0).into(), library.array([]), library.array([])];
    for seed in 0..48 {
        let random = &mut Pcg32::seed_from_u64(seed);
        let variety = [1, 3, 8, 100][seed as usize % 4];
        let (mut map, set) = (library.make("MapBox", &[]).unwrap(), library.make("SetBox", &[]).unwrap());
        let mut model: Vec<(Value, i64)> = Vec::new();
        // Some tables start as a run of integers, as one that stands in for an array does.
        for number in 0..[0, 0, 40][seed as usize % 3] {
            library.call(&map, "set", &[integer(number), integer(-1)]);
            library.call(&set, "add", &[integer(number)]);
            model.push((integer(number), -1));
        }
        for step in 0..2000 {
            // Spells of growth and of shrinking take a table back and forth across its thresholds.
            let growing = (step / 250 + seed as i64 / 12) % 2 == 0;
            let key = match below(random, 2) {
                // The newest key leaves no hole.
                0 if seed % 7 == 3 && !model.is_empty() => model[model.len() - 1].0.clone(),
                0 if !growing && !model.is_empty() => model[below(random, model.len())].0.clone(),
                // Others keep to integers that lie close together, but for a stray one now and then.
                _ if seed % 5 == 4 && below(random, 200) != 0 => {
                    let start = [-20, step / 4, i64::MAX - 99, i64::MIN][seed as usize / 5 % 4];
                    integer(start + below(random, 100) as i64)
                }
                _ => key(&library, &boxes, random, variety),
            };
            let found = model.iter().position(|entry| library.equal(&entry.0, &key).unwrap());
            let (old, key_only) = (found.map(|at| model[at].1), std::slice::from_ref(&key));
            assert_eq!(library.call(&map, "get", key_only).as_integer(), old, "seed {seed}, step {step}");
            assert_eq!(library.call(&set, "has", key_only).as_bool(), Some(old.is_some()));
            match below(random, 1000) {
                0 => {
                    library.call(&map, "clear", &[]);
                    library.call(&set, "clear", &[]);
                    model.clear();
                }
                1..10 => map = library.call(&map, "copy", &[]),
                choice if (choice < 850) == growing => {
                    library.call(&map, "set", &[key.clone(), integer(step)]);
                    assert_eq!(library.call(&set, "add", key_only).as_bool(), Some(old.is_none()));
                    match found {
                        Some(at) => model[at].1 = step,
                        None => model.push((key, step)),
                    }
                }
                _ => {
                    assert_eq!(library.call(&map, "remove", key_only).as_integer(), old);
                    assert_eq!(library.call(&set, "remove", key_only).as_bool(), Some(old.is_some()));
                    found.map(|at| model.remove(at));
                }
            }
            assert_eq!(library.call(&map, "size", &[]).as_integer(), Some(model.len() as i64));
            if step % 25 == 0 {
                let expected: Vec<_> = model.iter().map(|(key, value)| (library.show(key), *value)).collect();
                let entries = map_entries(&map)
                    .unwrap()
                    .map(|(key, value)| (library.show(&key), value.as_integer().unwrap()));
                assert_eq!(entries.collect::<Vec<_>>(), expected, "seed {seed}, step {step}");
                let members = set_members(&set).unwrap().map(|member| library.show(&member));
                assert!(members.eq(expected.into_iter().map(|entry| entry.0)), "seed {seed}, step {step}");
            }
        }
    }
}

#[test]
fn rust_builds_and_reads_maps() {
    let library = Library::new();
    let entries = [("b", 1), ("a", 2), ("b", 3)].map(|(key, value)| (library.string(key), integer(value)));
    let map = new_map(&library, entries).unwrap();
    assert_eq!(library.show(&map), r#"{"b": 3, "a": 2}"#);
    assert_eq!(map_get(&library, &map, &library.string("a")).unwrap().unwrap().as_integer(), Some(2));
    assert!(map_get(&library, &map, &library.string("c")).unwrap().is_none());
    assert!(map_entries(&library.array([])).is_none());
}

#[test]
fn cycles_through_keys_values_and_members_are_collected() {
    let library = Library::new();
    let before = library.live_cells();
    for as_key in [false, true] {
        let (map, set) = (library.make("MapBox", &[]).unwrap(), library.make("SetBox", &[]).unwrap());
        library.call(&set, "add", std::slice::from_ref(&map));
        library.call(&map, "set", &if as_key { [set, Value::NULL] } else { [Value::NULL, set] });
    }
    assert_eq!(library.live_cells(), before + 4);
    library.collect_cycles();
    assert_eq!(library.live_cells(), before);
}
