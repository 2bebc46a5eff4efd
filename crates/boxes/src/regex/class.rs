//! A class of characters, and taking a run of its members.
//!
//! Where a run ends is what a processor cannot guess. So sixteen bytes are tested at once against the class's largest ranges,
//! with no branch for each. From the byte that stops them on, characters are looked up in the whole class.

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use super::firsts::Firsts;
#[cfg(feature = "fast-regex")]
use super::ranges::Ranges;

pub struct Characters {
    /// Its members in ASCII.
    ascii: [bool; 256],
    others: Box<[ClassUnicodeRange]>,
    #[cfg(feature = "fast-regex")]
    ranges: Option<Ranges>,
}

impl Characters {
    pub fn new(class: &ClassUnicode) -> Self {
        let mut ascii = [false; 256];
        for range in class.iter().take_while(|range| range.start().is_ascii()) {
            ascii[range.start() as usize..=(range.end() as usize).min(0x7F)].fill(true);
        }
        let others: Box<[_]> = class.iter().copied().filter(|range| !range.end().is_ascii()).collect();
        Self {
            ascii,
            others,
            #[cfg(feature = "fast-regex")]
            ranges: Ranges::within(class),
        }
    }

    pub fn footprint(&self) -> usize {
        size_of_val(&*self.others)
    }

    pub fn firsts(&self) -> Firsts {
        let lead = |character: char| character.encode_utf8(&mut [0; 4]).as_bytes()[0];
        let mut firsts = Firsts::of(|byte| byte < 0x80 && self.ascii[byte]);
        for range in &self.others {
            firsts.add(lead(range.start().max('\u{80}'))..=lead(range.end()));
        }
        firsts
    }

    pub fn is_ascii(&self) -> bool {
        self.others.is_empty()
    }

    /// The place after the character there, if that is a member.
    #[inline(always)]
    pub fn take(&self, text: &str, at: usize) -> Option<usize> {
        match *text.as_bytes().get(at)? {
            byte if self.ascii[usize::from(byte)] => Some(at + 1),
            ..0x80 => None,
            _ => self.take_other(text, at),
        }
    }

    #[inline(never)]
    fn take_other(&self, text: &str, at: usize) -> Option<usize> {
        let character = text[at..].chars().next()?;
        let range = self.others.get(self.others.partition_point(|range| range.end() < character))?;
        (range.start() <= character).then(|| at + character.len_utf8())
    }

    /// The place after all the members that start there. Past `reach` it may stop short, even within a character.
    #[inline(always)]
    pub fn take_all(&self, text: &str, mut at: usize, reach: usize) -> usize {
        #[cfg(feature = "fast-regex")]
        if let Some(ranges) = &self.ranges {
            at = ranges.skip(text.as_bytes(), at, reach);
        }
        while at <= reach
            && let Some(next) = self.take(text, at)
        {
            at = next;
        }
        at
    }
}
