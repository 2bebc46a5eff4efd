//! The format itself.

use nyash_plugin::tlv::{self, Entry, Error, Writer};

const ENTRIES: [Entry; 9] = [
    Entry::Bool(true),
    Entry::I32(-2),
    Entry::I64(i64::MIN),
    Entry::F32(1.5),
    Entry::F64(-0.25),
    Entry::String("猫"),
    Entry::Bytes(&[0, 255]),
    Entry::Handle { type_id: 6, instance_id: 9 },
    Entry::Void,
];

fn encode(entries: &[Entry]) -> Vec<u8> {
    let mut message = Vec::new();
    let mut writer = Writer::new(&mut message);
    entries.iter().for_each(|&entry| writer.push(entry).unwrap());
    message
}

#[test]
fn messages_have_the_bytes_of_the_interface() {
    assert_eq!(encode(&[]), [1, 0, 0, 0]);
    assert_eq!(
        encode(&[Entry::String("hi"), Entry::Handle { type_id: 6, instance_id: 9 }]),
        [1, 0, 2, 0, 6, 0, 2, 0, b'h', b'i', 8, 0, 8, 0, 6, 0, 0, 0, 9, 0, 0, 0]
    );
    assert_eq!(tlv::decode(&encode(&ENTRIES)).unwrap(), ENTRIES);
}

#[test]
fn a_message_refuses_what_its_sizes_cannot_say() {
    let (bytes, mut message) = (vec![0; 65_536], Vec::new());
    let mut writer = Writer::new(&mut message);
    assert_eq!(writer.push(Entry::Bytes(&bytes)), Err(Error::PayloadTooLong(65_536)));
    assert_eq!(writer.push(Entry::Bytes(&bytes[1..])), Ok(()));
    (1..65_535).for_each(|_| writer.push(Entry::Void).unwrap());
    assert_eq!(writer.push(Entry::Void), Err(Error::TooManyEntries));
    assert_eq!(tlv::decode(&message).unwrap().len(), 65_535);
}

#[test]
fn a_message_that_is_cut_or_padded_is_an_error() {
    let whole = encode(&ENTRIES);
    for len in 1..whole.len() {
        assert!(matches!(tlv::decode(&whole[..len]), Err(Error::Truncated { .. })), "{len}");
    }
    assert_eq!(tlv::decode(&[whole, vec![0]].concat()), Err(Error::TrailingBytes(1)));
}

#[test]
fn any_one_wrong_byte_gives_an_error_or_a_message_of_the_same_length() {
    let whole = encode(&ENTRIES);
    for (at, byte) in (0..whole.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
        let mut changed = whole.clone();
        changed[at] = byte;
        if let Ok(entries) = tlv::decode(&changed) {
            assert_eq!(encode(&entries).len(), whole.len());
        }
        if let Ok(entry) = tlv::decode_reply(&changed) {
            assert!(encode(&[entry]).len() <= whole.len());
        }
    }
}
