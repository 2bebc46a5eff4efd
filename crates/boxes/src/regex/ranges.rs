//! A few ranges of bytes, as a test of sixteen bytes at once.

use regex_syntax::hir::ClassUnicode;
use wide::bytemuck::cast;
use wide::i8x16;

use super::firsts::Firsts;

const WIDTH: usize = 16;
/// They hold all of `\w` in ASCII.
const MOST: usize = 4;

/// The bytes from one to another, which may go round from 255 to 0.
#[derive(Clone, Copy)]
struct Range {
    /// Adding this makes its first byte the least signed one, and its last one `last`.
    shift: i8x16,
    last: i8x16,
}

pub struct Ranges {
    ranges: [Range; MOST],
    is_single: bool,
}

impl Ranges {
    /// The largest ranges of a class, if it has a member in ASCII. They have either all the bytes beyond ASCII or none, so a
    /// byte that stops them starts a character.
    pub fn within(class: &ClassUnicode) -> Option<Self> {
        let mut spans: Vec<(u8, u8)> = Vec::new();
        for range in class.iter().take_while(|range| range.start().is_ascii()) {
            let first = range.start() as u8;
            let last = if range.end() == char::MAX { u8::MAX } else { range.end().min('\x7F') as u8 };
            match spans.first_mut() {
                Some(lowest @ &mut (0, _)) if last == u8::MAX => {
                    *lowest = (first, lowest.1.wrapping_sub(first))
                }
                _ => spans.push((first, last - first)),
            }
        }
        spans.sort_by_key(|&(_, more)| u8::MAX - more);
        (!spans.is_empty()).then(|| Self::new(&spans))
    }

    /// Ranges that have these bytes, and few others.
    fn around(bytes: &Firsts) -> Self {
        let mut runs: Vec<[u8; 2]> = Vec::new();
        for byte in (0..=u8::MAX).filter(|&byte| bytes.has(byte)) {
            match runs.last_mut() {
                Some([_, last]) if *last + 1 == byte => *last = byte,
                _ => runs.push([byte; 2]),
            }
        }
        while runs.len() > MOST
            && let Some(nearest) = (1..runs.len()).min_by_key(|&at| runs[at][0] - runs[at - 1][1])
        {
            runs[nearest - 1][1] = runs.remove(nearest)[1];
        }
        Self::new(&Vec::from_iter(runs.into_iter().map(|[first, last]| (first, last - first))))
    }

    /// A span is its first byte and how many more it has. With none, the ranges have just the byte 0.
    fn new(spans: &[(u8, u8)]) -> Self {
        let ranges = std::array::from_fn(|index| {
            let (first, more) = spans.get(index).or(spans.first()).copied().unwrap_or_default();
            let splat = |byte: u8| i8x16::splat(byte.cast_signed());
            Range { shift: splat(0x80_u8.wrapping_sub(first)), last: splat(more ^ 0x80) }
        });
        Self { ranges, is_single: spans.len() <= 1 }
    }

    /// A bit for each byte that is in no range.
    #[inline(always)]
    fn stops(&self, bytes: [u8; WIDTH]) -> u32 {
        let outside = |range: &Range| (cast::<_, i8x16>(bytes) + range.shift).simd_gt(range.last);
        let [a, b, c, d] = &self.ranges;
        let bits = |outside: i8x16| outside.to_bitmask();
        if self.is_single {
            bits(outside(a))
        } else {
            bits((outside(a) & outside(b)) & (outside(c) & outside(d)))
        }
    }

    /// The first place from `at` on whose byte is in no range, or the end, or some place past `reach`. In a text that is too
    /// short to be tested, it stays where it is.
    #[inline(always)]
    pub fn skip(&self, text: &[u8], mut at: usize, reach: usize) -> usize {
        let Some(&last) = text.last_chunk::<WIDTH>() else { return at };
        while let Some(&bytes) = text[at..].first_chunk() {
            let stops = self.stops(bytes);
            if stops != 0 {
                return at + stops.trailing_zeros() as usize;
            }
            at += WIDTH;
            if at > reach {
                return at;
            }
        }
        at + ((self.stops(last) | 1 << WIDTH) >> (at + WIDTH - text.len())).trailing_zeros() as usize
    }
}

/// The first two bytes of every match, and of a few other texts.
pub struct Starts {
    firsts: Ranges,
    seconds: Ranges,
}

impl Starts {
    pub fn new(firsts: &Firsts, seconds: &Firsts) -> Self {
        Self { firsts: Ranges::around(firsts), seconds: Ranges::around(seconds) }
    }

    /// A bit for each of the first sixteen bytes that starts such a pair.
    #[inline(always)]
    fn hits(&self, bytes: &[u8; WIDTH + 1]) -> u32 {
        let ([firsts @ .., _], [_, seconds @ ..]) = (*bytes, *bytes);
        (self.firsts.stops(firsts) | self.seconds.stops(seconds)) ^ u32::from(u16::MAX)
    }

    /// The first such pair from `at` on, which is inside, or else the last byte. In a text that is too short to be tested, it
    /// stays where it is.
    #[inline(always)]
    pub fn skip(&self, text: &[u8], mut at: usize) -> usize {
        let Some(last) = text.last_chunk() else { return at };
        while let Some(bytes) = text[at..].first_chunk() {
            let hits = self.hits(bytes);
            if hits != 0 {
                return at + hits.trailing_zeros() as usize;
            }
            at += WIDTH;
        }
        at + ((self.hits(last) | 1 << WIDTH) >> (at + WIDTH + 1 - text.len())).trailing_zeros() as usize
    }
}
