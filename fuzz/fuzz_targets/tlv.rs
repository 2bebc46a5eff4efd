//! Any bytes, as a plugin's reply or as a message, give an error or values that encode to the same values again.

#![no_main]

use nyash_plugin_sdk::tlv::{self, Entry, Writer};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match tlv::decode_reply(bytes) {
        Ok(entry) => {
            let encoded = reply(entry);
            assert!(encoded.len() <= bytes.len().max(tlv::HEADERS));
            // Bytes are compared, since a NaN differs from itself.
            assert_eq!(reply(tlv::decode_reply(&encoded).unwrap()), encoded);
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
    if let Ok(entries) = tlv::decode(bytes) {
        let encoded = message(&entries);
        assert!(bytes.is_empty() || encoded.len() == bytes.len());
        assert_eq!(message(&tlv::decode(&encoded).unwrap()), encoded);
        if let [only] = entries[..] {
            assert_eq!(tlv::decode_reply(bytes).map(reply), Ok(reply(only)));
        }
    }
});

fn reply(entry: Entry) -> Vec<u8> {
    let mut bytes = Vec::new();
    tlv::encode_reply(entry, &mut bytes);
    bytes
}

fn message(entries: &[Entry]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes);
    entries.iter().for_each(|&entry| writer.push(entry).unwrap());
    bytes
}
