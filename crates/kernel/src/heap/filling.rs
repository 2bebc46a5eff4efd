//! Writing text whose length is known beforehand straight into its place.
//!
//! A draft that is written in small pieces and then copied is slow twice over: the copy's wide loads must wait until the
//! narrow stores have reached the cache. So numbers are measured first, and their digits go where they will stay.

use std::mem::MaybeUninit;

use wide::u8x16;

use super::Text;
use super::layout::PACKED;

/// The bytes that are still to be written. Those before them are UTF-8. Writing more than there are panics.
pub(crate) struct Filling<'a>(&'a mut [MaybeUninit<u8>]);

/// The last `len` digits of a number, with zeros before them if it has fewer.
#[derive(Clone, Copy)]
pub(crate) struct Digits {
    pub size: u64,
    /// Ten, or a power of two up to 16.
    pub radix: u8,
    pub len: usize,
}

/// A number as it is written.
#[derive(Clone, Copy)]
pub(crate) struct Numeral {
    pub is_negative: bool,
    pub whole: Digits,
    /// If there are none, there is no point either.
    pub decimals: Digits,
}

pub(crate) const POWERS_OF_TEN: [u64; 20] = {
    let mut powers = [1; 20];
    let mut at = 1;
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

const DIGIT_PAIRS: [[u8; 2]; 100] = {
    let mut pairs = [[0; 2]; 100];
    let mut pair = 0;
    while pair < 100 {
        pairs[pair as usize] = [b'0' + pair / 10, b'0' + pair % 10];
        pair += 1;
    }
    pairs
};

impl Digits {
    /// As many as the number needs.
    #[inline(always)]
    pub fn of(size: u64, radix: u8) -> Self {
        let bits = (size | 1).ilog2() + 1;
        let len = if radix == 10 {
            // 1233 / 4096 is just below the logarithm of 2, so this is the length or one less.
            let guess = bits as usize * 1233 / 4096;
            guess + usize::from(size | 1 >= POWERS_OF_TEN[guess])
        } else {
            bits.div_ceil(radix.ilog2()) as usize
        };
        Self { size, radix, len }
    }

    #[inline(always)]
    pub fn decimals(size: u64, len: usize) -> Self {
        Self { size, radix: 10, len }
    }
}

impl Numeral {
    #[inline(always)]
    pub fn integer(integer: i64, radix: u8) -> Self {
        let whole = Digits::of(integer.unsigned_abs(), radix);
        Self { is_negative: integer < 0, whole, decimals: Digits::decimals(0, 0) }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        usize::from(self.is_negative)
            + self.whole.len
            + usize::from(self.decimals.len > 0)
            + self.decimals.len
    }
}

impl<'a> Filling<'a> {
    /// Has `write` fill all of these bytes with UTF-8, or panics.
    #[inline(always)]
    pub(super) fn fill(bytes: &'a mut [MaybeUninit<u8>], write: impl FnOnce(&mut Self)) {
        let mut filling = Self(bytes);
        write(&mut filling);
        assert!(filling.0.is_empty(), "a text is as long as it was measured to be");
    }

    /// The same, at the end of a string that has room for `len` more bytes.
    #[inline(always)]
    pub fn append(string: &mut String, len: usize, write: impl FnOnce(&mut Filling)) {
        // SAFETY: the new length takes in just the bytes that have been filled with UTF-8.
        unsafe {
            let bytes = string.as_mut_vec();
            let end = bytes.len() + len;
            Filling::fill(&mut bytes.spare_capacity_mut()[..len], write);
            bytes.set_len(end);
        }
    }

    #[inline(always)]
    fn take(&mut self, len: usize) -> &'a mut [MaybeUninit<u8>] {
        self.0.split_off_mut(..len).expect("a text is as long as it was measured to be")
    }

    #[inline(always)]
    pub fn text(&mut self, text: &str) {
        // SAFETY: that many bytes have been taken.
        unsafe { copy_short(text, self.take(text.len()).as_mut_ptr().cast()) };
    }

    /// Copies of an ASCII character.
    #[inline(always)]
    pub fn repeated(&mut self, ascii: u8, count: usize) {
        const WORD: usize = 8;
        let byte = MaybeUninit::new(ascii & 0x7F);
        // Calling `memset` would take longer than these few stores.
        match self.take(count) {
            [] => {}
            bytes if count < WORD => {
                for at in 0..WORD - 1 {
                    bytes[at.min(count - 1)] = byte;
                }
            }
            bytes if count <= 2 * WORD => {
                bytes[..WORD].fill(byte);
                bytes[count - WORD..].fill(byte);
            }
            bytes => bytes.fill(byte),
        }
    }

    #[inline(always)]
    pub fn numeral(&mut self, numeral: &Numeral) {
        if numeral.is_negative {
            self.text("-");
        }
        self.digits(numeral.whole);
        if numeral.decimals.len > 0 {
            self.text(".");
            self.digits(numeral.decimals);
        }
    }

    #[inline(always)]
    fn digits(&mut self, Digits { mut size, radix, len }: Digits) {
        let bytes = self.take(len);
        if radix != 10 {
            for byte in bytes.iter_mut().rev() {
                byte.write(b"0123456789abcdef"[(size & u64::from(radix - 1)) as usize % 16]);
                size >>= radix.trailing_zeros();
            }
            return;
        }
        let (odd, pairs) = bytes.as_rchunks_mut();
        for pair in pairs.iter_mut().rev() {
            *pair = DIGIT_PAIRS[(size % 100) as usize].map(MaybeUninit::new);
            size /= 100;
        }
        if let [first] = odd {
            first.write(b'0' + (size % 10) as u8);
        }
    }
}

/// Appends to a string if it has the room, and gives whether it had.
#[inline(always)]
pub(crate) fn push_within_capacity(string: &mut String, text: &str) -> bool {
    let has_room = text.len() <= string.capacity() - string.len();
    if has_room {
        // SAFETY: there is room, and the new length takes in just the bytes of a whole `str`.
        unsafe {
            let bytes = string.as_mut_vec();
            let len = bytes.len();
            copy_short(text, bytes.as_mut_ptr().add(len));
            bytes.set_len(len + text.len());
        }
    }
    has_room
}

/// Appends a short text between quotes if JSON would escape none of it and the string has the room. Gives whether it has.
#[inline(always)]
pub(crate) fn push_plainly_quoted(string: &mut String, text: &Text) -> bool {
    let (Some(packed), len) = (text.packed(), text.as_str().len()) else { return false };
    let bytes = u8x16::from_array(packed.to_le_bytes());
    let equal = |byte| bytes.simd_eq(u8x16::splat(byte));
    let special = equal(b'"') | equal(b'\\') | bytes.simd_eq(bytes.min(u8x16::splat(b' ' - 1)));
    // The zeros that fill it up count as special.
    let is_plain = (special.to_bitmask() | 1 << PACKED).trailing_zeros() as usize == len;
    if !is_plain || string.capacity() - string.len() < PACKED + 2 {
        return false;
    }
    // SAFETY: there is room, and the new length takes in just the quotes and the bytes of a whole `str`.
    unsafe {
        let string = string.as_mut_vec();
        let (start, end) = (string.as_mut_ptr().add(string.len()), string.len() + len + 2);
        start.write(b'"');
        start.add(1).cast::<[u8; PACKED]>().write(bytes.to_array());
        start.add(1 + len).write(b'"');
        string.set_len(end);
    }
    true
}

/// Copies `text` and gives the end. Most pieces are a few bytes, for which a call of `memcpy` is the larger cost.
#[inline(always)]
pub(super) unsafe fn copy_short(text: &str, to: *mut u8) -> *mut u8 {
    let (from, len) = (text.as_ptr(), text.len());
    // SAFETY: the caller has room for `len` bytes, and both ends that are copied lie within them.
    unsafe {
        let both_ends = |size: usize| {
            to.copy_from_nonoverlapping(from, size);
            to.add(len - size).copy_from_nonoverlapping(from.add(len - size), size);
        };
        match len {
            0 => {}
            1 => *to = *from,
            2..4 => both_ends(2),
            4..8 => both_ends(4),
            8..=16 => both_ends(8),
            17..=32 => both_ends(16),
            33..=64 => both_ends(32),
            _ => to.copy_from_nonoverlapping(from, len),
        }
        to.add(len)
    }
}
