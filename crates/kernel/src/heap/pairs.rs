//! Making a map at once from keys and values that have been gathered, as a reader of data does.
//!
//! A small map whose keys are distinct strings is written as compiled code writes a literal: entry after entry into its cell,
//! with no search and no change of a count.

use super::layout::{INLINE_ENTRIES, MAX_INLINE_ENTRIES, TABLE_USED, TableEntry};
use crate::{Outcome, Raw, Session, Tag, Value};

impl Session {
    /// Takes each key and then its value, from `first` on. A key that comes again keeps its place and takes the later value.
    #[inline(always)]
    pub fn map_of_pairs(&self, pairs: &mut Vec<Value>, first: usize) -> Outcome {
        let (taken, []) = pairs[first..].as_chunks() else { panic!("each key has a value") };
        let map = self.map_with_room(taken.len())?;
        if taken.len() > MAX_INLINE_ENTRIES {
            return self.insert_pairs(map, pairs, first);
        }
        let cell = map.raw().cell();
        let entries = cell.wrapping_byte_add(INLINE_ENTRIES).cast::<TableEntry>();
        // One bit for each hash so far, which tells most new keys from all the earlier ones.
        let mut seen = 0_u64;
        // SAFETY: the fresh cell has room for that many entries. They count only once all are written, and then the map
        // has the counts that the vector forgets.
        unsafe {
            for (at, [key, value]) in taken.iter().enumerate() {
                let Some(text) = key.as_text() else { return self.insert_pairs(map, pairs, first) };
                let hash = self.text_hash(text);
                let bit = 1 << (hash % u64::BITS);
                if seen & bit != 0 && (0..at).any(|earlier| (*entries.add(earlier)).hash == hash) {
                    return self.insert_pairs(map, pairs, first);
                }
                seen |= bit;
                let Raw { bits, .. } = key.raw();
                entries.add(at).write(TableEntry { hash, tag: Tag::Text as u32, bits, value: value.words() });
            }
            cell.byte_add(TABLE_USED).cast::<u32>().write(taken.len() as u32);
            pairs.set_len(first);
        }
        Ok(map)
    }

    #[inline(never)]
    fn insert_pairs(&self, map: Value, pairs: &mut Vec<Value>, first: usize) -> Outcome {
        let table = map.as_map().expect("it was made as a map");
        for [key, value] in pairs[first..].as_chunks().0 {
            table.insert(self, &map, key, value)?;
        }
        pairs.truncate(first);
        Ok(map)
    }
}
