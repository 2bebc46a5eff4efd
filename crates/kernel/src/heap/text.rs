//! The storage of strings: UTF-8, with the number of characters and a cached hash.
//!
//! Short text lives in its cell. Long text is a stretch of a shared [`TextBuffer`], and so are its large parts. `a + b`
//! writes in place when the longer of the two reaches that end of the buffer's contents. So a loop that adds to either
//! end of a text, or takes from it, is linear wherever the text is stored.

use std::cmp::Ordering;
use std::ops::Range;

use super::filling::{Filling, copy_short};
use super::layout::{CharacterCell, EMPTY_TEXT, Header, PACKED, TextCell};
use super::text_buffer::{STRIDE, TextBuffer, skip};
use crate::{ClassId, Outcome, Raised, Raw, Session, Tag, Value};

/// Longer text goes to a buffer.
const MAX_INLINE: usize = 160;
/// A text's length is kept in 32 bits.
const MAX_LEN: usize = u32::MAX as usize;
/// A part of up to this many bytes is always copied, unless it is a good share of its buffer.
const SMALL_PART: usize = 1024;
/// Text is added at the front of one that is this many times as long, rather than the other way round.
const DOMINANCE: usize = 8;

/// What follows the fixed part of a long text's cell.
#[derive(Clone, Copy)]
struct Stretch {
    buffer: *mut TextBuffer,
    /// The buffer's number for the text's first character.
    first: usize,
}

/// A view of a string.
#[repr(transparent)]
pub struct Text(Value);

impl Value {
    #[inline(always)]
    pub fn as_text(&self) -> Option<&Text> {
        // SAFETY: `Text` is a transparent wrapper.
        (self.tag() == Tag::Text).then(|| unsafe { &*(self as *const Value).cast::<Text>() })
    }

    #[inline(always)]
    pub fn as_str(&self) -> Option<&str> {
        self.as_text().map(Text::as_str)
    }
}

impl Text {
    #[inline(always)]
    fn cell(&self) -> *mut TextCell {
        self.0.raw().cell().cast()
    }

    #[inline(always)]
    pub fn as_str(&self) -> &str {
        // SAFETY: the view keeps the bytes alive. They were copied from a `str` and never change.
        unsafe {
            let bytes = std::slice::from_raw_parts((*self.cell()).bytes, (*self.cell()).len as usize);
            std::str::from_utf8_unchecked(bytes)
        }
    }

    /// The length in characters.
    #[inline(always)]
    pub fn chars(&self) -> usize {
        // SAFETY: the view keeps the cell alive.
        unsafe { (*self.cell()).chars as usize }
    }

    #[inline(always)]
    pub fn is_ascii(&self) -> bool {
        self.chars() == self.as_str().len()
    }

    /// The bytes of a short text as a little-endian number.
    #[inline(always)]
    pub(crate) fn packed(&self) -> Option<u128> {
        // SAFETY: such a text follows its cell at once, and is filled up to that size.
        (self.as_str().len() <= PACKED)
            .then(|| u128::from_le_bytes(unsafe { self.cell().add(1).cast::<[u8; PACKED]>().read() }))
    }

    /// [`PACKED`] bytes from `start` on. Those past the end of the text are zeros.
    #[inline(always)]
    fn window(&self, start: usize) -> u128 {
        let from = start.min(self.as_str().len().saturating_sub(PACKED));
        // SAFETY: a text has that many bytes, or is filled up to them.
        let bytes = unsafe { (*self.cell()).bytes.add(from).cast::<[u8; PACKED]>().read() };
        u128::from_le_bytes(bytes).unbounded_shr(8 * (start - from) as u32)
    }

    #[inline(always)]
    fn stretch(&self) -> Option<Stretch> {
        // SAFETY: long text keeps it after the cell's fixed part.
        (self.as_str().len() > MAX_INLINE).then(|| unsafe { self.cell().add(1).cast::<Stretch>().read() })
    }

    /// Where a long text starts in its buffer.
    #[inline(always)]
    fn start_in(&self, buffer: *mut TextBuffer) -> usize {
        self.as_str().as_ptr().addr() - TextBuffer::bytes(buffer).addr()
    }

    /// The bytes and the characters of the buffer's contents that come before a long text.
    #[inline(always)]
    fn preceding(&self, Stretch { buffer, first }: Stretch) -> (usize, usize) {
        // SAFETY: the view keeps the buffer alive.
        unsafe { (self.start_in(buffer) - (*buffer).start, first.wrapping_sub((*buffer).first)) }
    }

    /// If no other text uses its buffer, makes a long text all of the contents. Gives whether it has.
    #[inline]
    fn claim(&self, Stretch { buffer, first }: Stretch) -> bool {
        let start = self.start_in(buffer);
        // SAFETY: the view keeps the buffer alive, and nothing else uses its header meanwhile.
        let buffer = unsafe { &mut *buffer };
        if buffer.texts == 1 {
            buffer.narrow(start..start + self.as_str().len(), first);
        }
        buffer.texts == 1
    }

    /// Whether adding `bytes` at the front of this text is better than adding this text to them.
    #[inline(always)]
    pub(crate) fn dominates(&self, bytes: usize) -> bool {
        let len = self.as_str().len();
        bytes <= len / DOMINANCE && (bytes == 0 || len > MAX_INLINE)
    }

    /// Where the character at `position` starts, or the length in bytes past the last one.
    #[inline]
    pub fn byte_offset(&self, position: usize) -> usize {
        if position >= self.chars() {
            self.as_str().len()
        } else if self.is_ascii() {
            position
        } else {
            self.seek(position)
        }
    }

    #[inline]
    pub fn char_at(&self, position: usize) -> Option<char> {
        self.as_str()[self.byte_offset(position)..].chars().next()
    }

    /// The position of the character that starts at a byte offset.
    pub fn position(&self, byte_offset: usize) -> usize {
        if self.is_ascii() {
            return byte_offset;
        }
        let (before, after) = self.as_str().split_at(byte_offset);
        match self.stretch() {
            _ if after.len() <= MAX_INLINE => self.chars() - after.chars().count(),
            Some(stretch) if before.len() > MAX_INLINE => {
                let (bytes, chars) = self.preceding(stretch);
                // SAFETY: the view keeps the buffer alive, and nothing else uses the index meanwhile.
                let (contents, index) = unsafe { TextBuffer::indexed(stretch.buffer) };
                index.position(contents, bytes + byte_offset) - chars
            }
            _ => before.chars().count(),
        }
    }

    /// The ends need no index, which a text that changes there would have to build again each time.
    fn seek(&self, position: usize) -> usize {
        let (text, from_end) = (self.as_str(), self.chars() - position);
        match self.stretch() {
            _ if from_end <= STRIDE => {
                (0..from_end).fold(text.len(), |at, _| text.floor_char_boundary(at - 1))
            }
            Some(stretch) if position >= STRIDE => {
                let (bytes, chars) = self.preceding(stretch);
                // SAFETY: the view keeps the buffer alive, and nothing else uses the index meanwhile.
                let (contents, index) = unsafe { TextBuffer::indexed(stretch.buffer) };
                index.byte_offset(contents, chars + position) - bytes
            }
            _ => skip(text, 0, position),
        }
    }
}

impl PartialEq for Text {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.cell() == other.cell()
            || self.as_str().len() == other.as_str().len()
                && match self.packed() {
                    Some(packed) => Some(packed) == other.packed(),
                    None => self.as_str() == other.as_str(),
                }
    }
}

impl Text {
    #[inline]
    pub fn starts_with(&self, part: &Text) -> bool {
        self.has_at(0, part)
    }

    #[inline]
    pub fn ends_with(&self, part: &Text) -> bool {
        self.has_at(self.as_str().len().saturating_sub(part.as_str().len()), part)
    }

    /// Whether the part lies at that byte, which is inside or at the end.
    #[inline(always)]
    fn has_at(&self, start: usize, part: &Text) -> bool {
        let (rest, len) = (&self.as_str().as_bytes()[start..], part.as_str().len());
        match part.packed() {
            Some(packed) => (len <= rest.len()) & (self.window(start) & packed_mask(len) == packed),
            None => rest.starts_with(part.as_str().as_bytes()),
        }
    }

    /// By code points, as `<` orders strings.
    #[inline(always)]
    pub fn order(&self, other: &Self) -> Ordering {
        let [a, b] = [self, other].map(|text| text.window(0).swap_bytes());
        a.cmp(&b).then_with(|| match self.as_str().len().min(other.as_str().len()) {
            ..PACKED => self.as_str().len().cmp(&other.as_str().len()),
            _ => self.as_str().cmp(other.as_str()),
        })
    }
}

impl Session {
    pub(crate) fn prepare_characters(&self) {
        for code in 0..=EMPTY_TEXT {
            let (cell, len) = (self.character_cell(code), u32::from(code != EMPTY_TEXT));
            // SAFETY: the session is in its final place, and no value refers to these cells yet.
            unsafe {
                let header = Header { count: 1, class: ClassId::TEXT.0, slots: 0, flags: 0 };
                (*cell).bytes[0] = code as u8 & 0x7F;
                (*cell).text = TextCell { header, bytes: (&raw const (*cell).bytes).cast(), len, chars: len };
            }
        }
    }

    #[inline(always)]
    fn character_cell(&self, index: usize) -> *mut CharacterCell {
        self.heap.characters.get().cast::<CharacterCell>().wrapping_add(index)
    }

    #[inline(always)]
    pub fn text(&self, text: &str) -> Outcome {
        if text.len() <= MAX_INLINE {
            return Ok(self.inline_text(text, count_chars(text)));
        }
        self.long_copy(text)
    }

    /// The string of some bytes, if they are UTF-8.
    #[inline]
    pub fn text_of_utf_8(&self, bytes: &[u8]) -> Option<Outcome> {
        if bytes.len() <= MAX_INLINE && is_ascii(bytes) {
            // SAFETY: ASCII is UTF-8.
            return Some(Ok(self.inline_text(unsafe { str::from_utf8_unchecked(bytes) }, bytes.len())));
        }
        str::from_utf8(bytes).ok().map(|text| self.text(text))
    }

    /// The string of `len` bytes and `chars` characters that `write` gives, if it is of a length to be made in its own cell.
    #[inline(always)]
    pub(crate) fn filled_text(
        &self,
        len: usize,
        chars: usize,
        write: impl FnOnce(&mut Filling),
    ) -> Option<Value> {
        if !(2..=MAX_INLINE).contains(&len) {
            return None;
        }
        // SAFETY: the cell is fresh, with room for `len` bytes, which are all written before it becomes a value.
        unsafe {
            let cell = self.inline_cell(len, chars);
            Filling::fill(std::slice::from_raw_parts_mut(cell.add(1).cast(), len), write);
            Some(Raw::of(Tag::Text, cell).into_value())
        }
    }

    /// The caller writes the bytes, of which there are from 2 to [`MAX_INLINE`].
    #[inline(always)]
    fn inline_cell(&self, len: usize, chars: usize) -> *mut TextCell {
        let cell = self.allocate(size_of::<TextCell>() + len, ClassId::TEXT.0, 0, 0).cast::<TextCell>();
        // SAFETY: the cell is fresh, and its size has been rounded up to hold packed text.
        unsafe {
            let bytes = cell.add(1).cast::<u8>();
            ((*cell).bytes, (*cell).len, (*cell).chars) = (bytes, len as u32, chars as u32);
            bytes.write_bytes(0, PACKED);
        }
        cell
    }

    #[inline(never)]
    fn long_copy(&self, text: &str) -> Outcome {
        self.buffered_text([&[text], &[]], text.len(), count_chars(text), [0; 2])
    }

    /// A copy of text that fits its cell.
    #[inline(never)]
    fn inline_text(&self, text: &str, chars: usize) -> Value {
        self.short_text(text, &[], text.len(), chars)
    }

    /// The parts as one string.
    #[inline]
    pub fn text_of_parts(&self, parts: &[&str]) -> Outcome {
        self.text_of(parts, parts.iter().copied().map(count_chars).sum())
    }

    /// The string of `len` bytes that `write` puts in place of zeros. It panics unless they are ASCII.
    pub fn ascii_text(&self, len: usize, write: &mut dyn FnMut(&mut [u8]) -> Result<(), Raised>) -> Outcome {
        if len <= MAX_INLINE {
            let bytes = &mut [0; MAX_INLINE][..len];
            write(bytes)?;
            assert!(is_ascii(bytes));
            // SAFETY: ASCII is UTF-8.
            return Ok(self.inline_text(unsafe { str::from_utf8_unchecked(bytes) }, len));
        }
        self.admit_text(len)?;
        let buffer = TextBuffer::new(self, 0, len)?;
        let text = self.long_text(Stretch { buffer, first: 0 }, 0, len, len);
        // SAFETY: the buffer is fresh, with room for `len` bytes. Nothing reads the text unless they are ASCII.
        let bytes = unsafe {
            (*buffer).end = len;
            TextBuffer::bytes(buffer).write_bytes(0, len);
            std::slice::from_raw_parts_mut(TextBuffer::bytes(buffer), len)
        };
        write(bytes)?;
        assert!(bytes.is_ascii());
        Ok(text)
    }

    /// A text of ASCII with each byte changed, eight at a time. The top bit of each byte that `change` gives is dropped.
    #[inline]
    pub fn map_ascii(&self, text: &Text, change: impl Fn(u64) -> u64) -> Outcome {
        let change = |word| change(word) & u64::from_ne_bytes([0x7F; 8]);
        let (source, len) = (text.as_str().as_bytes(), text.as_str().len());
        if let Some(packed) = text.packed() {
            let changed = u128::from(change(packed as u64)) | u128::from(change((packed >> 64) as u64)) << 64;
            return Ok(self.packed_text(changed & packed_mask(len), len, len));
        }
        let copy = self.text_of(&[text.as_str()], len)?;
        // SAFETY: text of this length is fresh, so nothing else sees its bytes. They all become ASCII.
        let bytes = unsafe {
            std::slice::from_raw_parts_mut((*copy.raw().cell().cast::<TextCell>()).bytes.cast_mut(), len)
        };
        let write =
            |(to, from): (&mut [u8; 8], &[u8; 8])| *to = change(u64::from_le_bytes(*from)).to_le_bytes();
        bytes.as_chunks_mut().0.iter_mut().zip(source.as_chunks().0).for_each(write);
        write(bytes.last_chunk_mut().zip(source.last_chunk()).expect("it is too long to be packed"));
        Ok(copy)
    }

    /// The session's own string of one character, or of none. It is alive until the run has ended.
    #[inline]
    pub fn kept_character(&self, character: Option<char>) -> Raw {
        let Some(character) = character.filter(|character| !character.is_ascii()) else {
            return Raw::of(
                Tag::Text,
                self.character_cell(character.map_or(EMPTY_TEXT, |ascii| ascii as usize)),
            );
        };
        let make = || self.short_text(character.encode_utf8(&mut [0; 4]), &[], character.len_utf8(), 1);
        self.characters.borrow_mut().entry(character).or_insert_with(make).raw()
    }

    /// The string of one character, or of none.
    #[inline]
    pub fn character(&self, character: Option<char>) -> Value {
        match character {
            None => self.packed_text(0, 0, 0),
            Some(ascii @ ..'\u{80}') => self.packed_text(ascii as u128, 1, 1),
            Some(other) => self.inline_text(other.encode_utf8(&mut [0; 4]), 1),
        }
    }

    /// The characters between two positions, which must be in order and at most the length.
    #[inline]
    pub fn substring(&self, text: &Text, positions: Range<usize>) -> Outcome {
        assert!(positions.start <= positions.end && positions.end <= text.chars());
        let bytes = text.byte_offset(positions.start)..text.byte_offset(positions.end);
        self.part_of(text, bytes, Some(positions))
    }

    /// The text between two byte offsets, which must lie between characters.
    #[inline(always)]
    pub fn slice_text(&self, text: &Text, bytes: Range<usize>) -> Outcome {
        self.part_of(text, bytes, None)
    }

    /// `positions` are those of the same characters, if they are known.
    #[inline(always)]
    fn part_of(&self, text: &Text, bytes: Range<usize>, positions: Option<Range<usize>>) -> Outcome {
        let start = bytes.start;
        let part = match text.is_ascii() {
            // SAFETY: any bytes of ASCII are UTF-8.
            true => unsafe { str::from_utf8_unchecked(&text.as_str().as_bytes()[bytes]) },
            false => &text.as_str()[bytes],
        };
        if part.len() <= PACKED {
            let window = match text.as_str().as_bytes()[start..].first_chunk() {
                Some(&bytes) => u128::from_le_bytes(bytes),
                None => text.window(start),
            };
            let packed = window & packed_mask(part.len());
            let chars = if text.is_ascii() { part.len() } else { packed_chars(packed, part.len()) };
            return Ok(self.packed_text(packed, part.len(), chars));
        }
        let positions = if text.is_ascii() { Some(start..start + part.len()) } else { positions };
        if part.len() <= MAX_INLINE {
            return Ok(
                self.inline_text(part, positions.map_or_else(|| count_chars(part), |known| known.len()))
            );
        }
        self.copy_or_share(text, start, part, positions)
    }

    /// A small part is copied, lest it pin a large buffer. Once twice the buffer has been copied in that way, as by a
    /// loop that takes the rest from each position, its parts are shared instead.
    #[inline(never)]
    fn copy_or_share(
        &self,
        text: &Text,
        start: usize,
        part: &str,
        positions: Option<Range<usize>>,
    ) -> Outcome {
        if let Some(Stretch { buffer, first }) = text.stretch() {
            // SAFETY: the view keeps the buffer alive.
            let (capacity, copied) = unsafe { ((*buffer).capacity, (*buffer).copied) };
            if part.len() >= capacity / 4 || part.len() > SMALL_PART && copied / 2 > capacity {
                let positions =
                    positions.unwrap_or_else(|| text.position(start)..text.position(start + part.len()));
                let stretch = Stretch { buffer, first: first.wrapping_add(positions.start) };
                return Ok(self.long_text(
                    stretch,
                    text.start_in(buffer) + start,
                    part.len(),
                    positions.len(),
                ));
            }
            if part.len() > SMALL_PART {
                // SAFETY: as above.
                unsafe { (*buffer).copied = copied.saturating_add(part.len()) };
            }
        }
        self.text_of(&[part], positions.map_or_else(|| count_chars(part), |known| known.len()))
    }

    #[inline(always)]
    pub fn concat_text(&self, left: &Text, right: &Text) -> Outcome {
        let (head, len) = (left.as_str().len(), left.as_str().len() + right.as_str().len());
        if len > PACKED {
            if head == 0 {
                return Ok(right.0.clone());
            }
            if right.dominates(head) {
                return self.prepend_text(&[left.as_str()], left.chars(), right);
            }
            return self.append_text(left, &[right.as_str()], right.chars());
        }
        let packed = left.window(0) | right.window(0).unbounded_shl(8 * head as u32);
        Ok(self.packed_text(packed, len, left.chars() + right.chars()))
    }

    /// `text` followed by `rest`, which has `chars` characters in all.
    #[inline(always)]
    pub(crate) fn append_text(&self, text: &Text, rest: &[&str], chars: usize) -> Outcome {
        let (head, chars) = (text.as_str(), text.chars() + chars);
        let len = head.len().saturating_add(total_len(rest));
        if len == head.len() {
            return Ok(text.0.clone());
        }
        if len <= MAX_INLINE {
            return Ok(self.short_text(head, rest, len, chars));
        }
        let mut spare = len / 8;
        if let Some(stretch @ Stretch { buffer, .. }) = text.stretch() {
            let start = text.start_in(buffer);
            // SAFETY: the view keeps the buffer alive, and the room is checked before it is written.
            unsafe {
                if start + head.len() == (*buffer).end || text.claim(stretch) {
                    if len <= (*buffer).capacity - start {
                        rest.iter().for_each(|part| TextBuffer::append(buffer, part));
                        return Ok(self.long_text(stretch, start, len, chars));
                    }
                    spare = len;
                }
            }
        }
        self.buffered_text([&[head], rest], len, chars, [0, spare])
    }

    /// `before`, which has `chars` characters in all, followed by `text`.
    #[inline(never)]
    fn prepend_text(&self, before: &[&str], chars: usize, text: &Text) -> Outcome {
        let added = total_len(before);
        if added == 0 {
            return Ok(text.0.clone());
        }
        let (len, all_chars) = (added.saturating_add(text.as_str().len()), chars + text.chars());
        if len <= MAX_INLINE {
            return self.text_of(&[&before.concat(), text.as_str()], all_chars);
        }
        if let Some(stretch @ Stretch { buffer, first }) = text.stretch() {
            let start = text.start_in(buffer);
            // SAFETY: the view keeps the buffer alive, and the room is checked before it is written.
            unsafe {
                if added <= start && (start == (*buffer).start || text.claim(stretch)) {
                    TextBuffer::prepend(buffer, before, chars);
                    let stretch = Stretch { buffer, first: first.wrapping_sub(chars) };
                    return Ok(self.long_text(stretch, start - added, len, all_chars));
                }
            }
        }
        self.buffered_text([before, &[text.as_str()]], len, all_chars, [len / 8; 2])
    }

    /// The parts joined, which have `chars` characters in all.
    #[inline]
    pub(crate) fn text_of(&self, parts: &[&str], chars: usize) -> Outcome {
        let len = total_len(parts);
        if len <= MAX_INLINE {
            Ok(self.short_text("", parts, len, chars))
        } else {
            self.buffered_text([parts, &[]], len, chars, [0; 2])
        }
    }

    #[inline(always)]
    fn packed_text(&self, packed: u128, len: usize, chars: usize) -> Value {
        // SAFETY: a preallocated text is always alive, and a fresh cell has room for the packed bytes.
        unsafe {
            if len <= 1 {
                let cell = self.character_cell(if len == 0 { EMPTY_TEXT } else { packed as usize });
                return Raw::of(Tag::Text, cell).retain().into_value();
            }
            let cell =
                self.allocate(size_of::<TextCell>() + PACKED, ClassId::TEXT.0, 0, 0).cast::<TextCell>();
            cell.add(1).cast::<[u8; PACKED]>().write(packed.to_le_bytes());
            ((*cell).bytes, (*cell).len, (*cell).chars) = (cell.add(1).cast(), len as u32, chars as u32);
            Raw::of(Tag::Text, cell).into_value()
        }
    }

    #[inline(always)]
    fn short_text(&self, head: &str, rest: &[&str], len: usize, chars: usize) -> Value {
        // SAFETY: a preallocated text is always alive. A fresh cell has room for `len` bytes, the sum of the parts.
        unsafe {
            if len <= 1 {
                let code = head.bytes().chain(rest.iter().flat_map(|part| part.bytes())).next();
                let cell = self.character_cell(code.map_or(EMPTY_TEXT, usize::from));
                return Raw::of(Tag::Text, cell).retain().into_value();
            }
            let cell = self.inline_cell(len, chars);
            let mut end = copy_short(head, cell.add(1).cast());
            rest.iter().for_each(|part| end = copy_short(part, end));
            Raw::of(Tag::Text, cell).into_value()
        }
    }

    /// The parts in a buffer of their own, with `spare` bytes before and after them.
    #[inline(never)]
    fn buffered_text(&self, parts: [&[&str]; 2], len: usize, chars: usize, spare: [usize; 2]) -> Outcome {
        self.admit_text(len)?;
        let front = spare[0].min(MAX_LEN - len);
        let buffer = TextBuffer::new(self, front, (front + len).saturating_add(spare[1]).min(MAX_LEN))?;
        for part in parts.into_iter().flatten() {
            // SAFETY: there is room for `len` bytes, the sum of the parts.
            unsafe { TextBuffer::append(buffer, part) };
        }
        Ok(self.long_text(Stretch { buffer, first: 0 }, front, len, chars))
    }

    /// The text that starts at that offset of its buffer.
    fn long_text(&self, stretch: Stretch, start: usize, len: usize, chars: usize) -> Value {
        let size = size_of::<TextCell>() + size_of::<Stretch>();
        let cell = self.allocate(size, ClassId::TEXT.0, 0, 0).cast::<TextCell>();
        // SAFETY: the cell is fresh, and callers pass a stretch of a live buffer.
        unsafe {
            let bytes = TextBuffer::bytes(stretch.buffer).add(start);
            ((*cell).bytes, (*cell).len, (*cell).chars) = (bytes, len as u32, chars as u32);
            cell.add(1).cast::<Stretch>().write(stretch);
            (*stretch.buffer).texts += 1;
            Raw::of(Tag::Text, cell).into_value()
        }
    }

    /// Refuses, before it is built, a text of `len` bytes that could not be kept.
    pub fn admit_text(&self, len: usize) -> Result<(), Raised> {
        if len > MAX_LEN { Err(self.out_of_memory(len)) } else { self.admit(len) }
    }

    /// The same for text that is put together outside the heap and then copied, so exists twice for a moment.
    pub fn admit_draft(&self, len: usize) -> Result<(), Raised> {
        self.admit_text(len)?;
        self.admit_beside(len, len)
    }

    /// The string of such a draft, whose buffer may have filled up since it last asked for room.
    #[inline]
    pub fn keep_draft(&self, draft: &str) -> Outcome {
        if draft.len() > MAX_INLINE {
            self.admit_draft(draft.len())?;
        }
        self.text(draft)
    }

    pub(crate) fn hash_preallocated_texts(&self) {
        for index in 0..=EMPTY_TEXT {
            // SAFETY: a preallocated text is always alive.
            unsafe { _ = self.hash(Raw::of(Tag::Text, self.character_cell(index)).as_value()) };
        }
    }

    /// The text's hash, computed once.
    #[inline(always)]
    pub(crate) fn text_hash(&self, text: &Text) -> u32 {
        // SAFETY: text keeps its hash in place of `slots` and `flags`.
        unsafe {
            let hash = (&raw mut (*text.cell()).header.slots).cast::<u32>();
            if *hash == 0 {
                *hash = self.hasher.text(text);
            }
            *hash
        }
    }

    #[inline(always)]
    pub(super) unsafe fn free_text(&self, cell: *mut TextCell) {
        // SAFETY: the caller passes a text without a count.
        unsafe {
            if (*cell).len as usize > MAX_INLINE {
                TextBuffer::release(cell.add(1).cast::<Stretch>().read().buffer, self);
            }
            self.free(cell.cast());
        }
    }
}

#[inline(always)]
fn total_len(parts: &[&str]) -> usize {
    parts.iter().fold(0, |len, part| len.saturating_add(part.len()))
}

#[inline]
fn count_chars(text: &str) -> usize {
    if is_ascii(text.as_bytes()) { text.len() } else { text.chars().count() }
}

/// The standard library's test takes the last few bytes one by one, and most texts have only a few.
#[inline(always)]
fn is_ascii(bytes: &[u8]) -> bool {
    let all = match (bytes.last_chunk(), bytes.len()) {
        (Some(&last), ..=MAX_INLINE) => {
            let words = bytes.as_chunks().0.iter();
            words.fold(u64::from_ne_bytes(last), |all, &word| all | u64::from_ne_bytes(word))
        }
        _ => return bytes.is_ascii(),
    };
    all & u64::from_ne_bytes([0x80; 8]) == 0
}

/// The bits of the first `len` bytes of packed text.
#[inline(always)]
fn packed_mask(len: usize) -> u128 {
    const MASKS: [u128; PACKED + 1] = {
        let mut masks = [0; PACKED + 1];
        let mut len = 1;
        while len <= PACKED {
            masks[len] = u128::MAX >> (8 * (PACKED - len));
            len += 1;
        }
        masks
    };
    MASKS[len]
}

/// The characters among the first `len` bytes of packed text, whose other bytes are zeros.
#[inline(always)]
fn packed_chars(packed: u128, len: usize) -> usize {
    const TOP_BITS: u128 = u128::from_le_bytes([0x80; PACKED]);
    // A byte that goes on from the one before starts with the bits 10.
    if packed & TOP_BITS == 0 {
        len
    } else {
        len - (packed & !(packed << 1) & TOP_BITS).count_ones() as usize
    }
}
