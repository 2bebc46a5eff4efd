//! A set of tags, as one bit for each.

use serde::{Deserialize, Serialize};

use crate::Tag;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TagSet(pub u16);

impl TagSet {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self((1 << Tag::ALL.len()) - 1);
    pub const NUMBERS: Self = Self::of(Tag::Integer).or(Self::of(Tag::Float));
    pub const COUNTED: Self = Self(Self::ALL.0 & !(Self::of(Tag::Text).0 - 1));
    /// The cells that are not text: those that have an identity or hold other values.
    pub const BOXES: Self = Self::COUNTED.without(Self::of(Tag::Text));
    /// Null, bools, numbers and text.
    pub const PLAIN: Self = Self::ALL.without(Self::BOXES);
    /// The cells that have slots.
    pub const RECORDS: Self = Self::of(Tag::Function).or(Self::of(Tag::Record)).or(Self::of(Tag::Variant));

    pub const fn of(tag: Tag) -> Self {
        Self(1 << tag as u16)
    }

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline]
    pub const fn has(self, tag: Tag) -> bool {
        self.0 >> tag as u16 & 1 != 0
    }

    pub const fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub const fn within(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Tag> {
        Tag::ALL.into_iter().filter(move |&tag| self.has(tag))
    }

    /// Its one member, if it has just one.
    pub fn only(self) -> Option<Tag> {
        self.iter().next().filter(|_| self.0.is_power_of_two())
    }
}
