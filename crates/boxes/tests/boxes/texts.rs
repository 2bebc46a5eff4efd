//! The storage of strings against a `String`. Texts are made from each other, so that they come to share buffers.

use nyash_kernel::Value;
use rand_pcg::Pcg32;
use rand_pcg::rand_core::SeedableRng;

use crate::support::{Library, below};

#[test]
fn a_text_agrees_with_a_string() {
    let library = Library::new();
    let pair = |model: String| (library.string(&model), model);
    for seed in 0..40 {
        let random = &mut Pcg32::seed_from_u64(seed);
        let letters = &["a", "\0", "z", "é", "猫", "😀"][..[3, 6][seed as usize % 2]];
        let mut texts: Vec<(Value, String)> = vec![pair(String::new()); 6];
        for step in 0..600 {
            let [(first, a), (second, b)] = [(); 2].map(|()| texts[below(random, texts.len())].clone());
            let (left, right) = (first.as_text().unwrap(), second.as_text().unwrap());
            assert_eq!((left.order(right), left == right), (a.cmp(&b), a == b), "seed {seed}, step {step}");

            let starts: Vec<usize> = a.char_indices().map(|(start, _)| start).chain([a.len()]).collect();
            let [from, to] = [(); 2].map(|()| below(random, starts.len()));
            for position in [from, from.saturating_sub(1), to, starts.len() - 1] {
                assert_eq!(left.byte_offset(position), starts[position], "seed {seed}, step {step}");
                assert_eq!(left.position(starts[position]), position, "seed {seed}, step {step}");
            }

            // These lengths are on both sides of packed text, and of text that fits its cell.
            let length = [0, 1, 2, 7, 15, 16, 17, 159, 161][below(random, 9)];
            let piece = letters[below(random, letters.len())].repeat(length);
            let (text, model) = match below(random, 11) {
                0 => pair(piece),
                1 if a.len() + b.len() < 4000 => (library.concat_text(left, right).unwrap(), a + &b),
                8 | 9 => (library.join_two(&library.string(&piece), &first).unwrap(), piece + &a),
                10 => {
                    let parts = [library.string(&piece), first.clone(), 7_i64.into()];
                    (library.join(&parts).unwrap(), piece + &a + "7")
                }
                2..4 => {
                    let end = if step % 2 == 0 { a.len() } else { starts[from.max(to)] };
                    let bytes = if step % 3 == 0 { 0 } else { starts[from.min(to)] }..end;
                    (library.slice_text(left, bytes.clone()).unwrap(), a[bytes].to_owned())
                }
                _ => (library.join(&[first.clone(), library.string(&piece)]).unwrap(), a + &piece),
            };
            assert_eq!(text.as_text().unwrap().chars(), model.chars().count());
            let replaced = below(random, texts.len());
            texts[replaced] = (text, model);
            assert!(
                texts.iter().all(|(text, model)| text.as_str() == Some(model)),
                "seed {seed}, step {step}"
            );
        }
    }
}

#[test]
fn searches_and_changes_agree_with_the_standard_library() {
    let l = Library::new();
    let random = &mut Pcg32::seed_from_u64(1);
    for round in 0..3000 {
        let letters = &["a", "B", ",", " ", "\0", "\x0B", "é", "\u{3000}"][..[6, 8][round % 2]];
        let mut draw =
            |len: usize| -> String { (0..len).map(|_| letters[below(random, letters.len())]).collect() };
        let model = draw(if round % 10 == 0 { 300 } else { round % 71 });
        let sought = draw(1 + round % 3);
        let model =
            if round % 30 == 0 { model.replacen(&sought, &"-".repeat(round % 200), 9) } else { model };
        let (text, args) = (l.string(&model), [l.string(&sought), l.string("<>")]);
        let position = model.find(&sought).map_or(-1, |offset| model[..offset].chars().count() as i64);
        let expected = [
            ("indexOf", 1, position.into()),
            ("startsWith", 1, model.starts_with(&sought).into()),
            ("endsWith", 1, model.ends_with(&sought).into()),
            ("split", 1, l.array(model.split(&sought).map(|part| l.string(part)))),
            ("replace", 2, l.string(&model.replace(&sought, "<>"))),
            ("trim", 0, l.string(model.trim())),
            ("reverse", 0, l.string(&model.chars().rev().collect::<String>())),
            ("toUpperCase", 0, l.string(&model.to_uppercase())),
            ("toLowerCase", 0, l.string(&model.to_lowercase())),
        ];
        for (method, arity, expected) in expected {
            let found = l.call(&text, method, &args[..arity]);
            assert_eq!(l.show(&found), l.show(&expected), "{model:?}.{method}({sought:?})");
            assert!(found.as_text() == expected.as_text());
        }
    }
}

#[test]
fn every_character_changes_case_as_unicode_says() {
    let l = Library::new();
    let all: String = ('\0'..=char::MAX).filter(|&character| character != 'Σ').collect();
    assert!(l.call(&l.string(&all), "toUpperCase", &[]).as_str() == Some(&all.to_uppercase()));
    assert!(l.call(&l.string(&all), "toLowerCase", &[]).as_str() == Some(&all.to_lowercase()));
    let ascii: String = ('\0'..='\x7F').collect();
    assert!(l.call(&l.string(&ascii), "toUpperCase", &[]).as_str() == Some(&ascii.to_uppercase()));
    assert!(l.call(&l.string(&ascii), "toLowerCase", &[]).as_str() == Some(&ascii.to_lowercase()));
}

#[test]
fn parts_of_each_length_are_cut_and_recognised() {
    let l = Library::new();
    for model in ["abcdefghijklmnopqrstuvwxyz0123456789\0\0", "aé猫😀bcdefghéé猫猫😀😀ijklmnopqrstuvw\0"]
    {
        let characters: Vec<char> = model.chars().collect();
        let text = l.string(model);
        let each = l.array(characters.iter().map(|character| l.string(&character.to_string())));
        assert_eq!(l.show(&l.call(&text, "split", &[l.string("")])), l.show(&each));
        for start in 0..=characters.len() {
            for end in start..=characters.len() {
                let part = l.call(&text, "slice", &[start.into(), end.into()]);
                let expected = String::from_iter(&characters[start..end]);
                assert!(part.as_text() == l.string(&expected).as_text(), "{expected:?}");
                assert_eq!(part.as_text().unwrap().chars(), end - start);
                let ends = ["startsWith", "endsWith"]
                    .map(|name| l.call(&text, name, std::slice::from_ref(&part)).as_bool());
                assert_eq!(
                    ends,
                    [model.starts_with(&expected), model.ends_with(&expected)].map(Some),
                    "{expected:?}"
                );
                // The zeros that fill up a short text are no part of it.
                let longer = [l.string(&format!("{expected}\0"))];
                assert_eq!(l.call(&part, "startsWith", &longer).as_bool(), Some(false));
            }
        }
    }
}
