//! The crossing from the VM into compiled code.

use nyash_kernel::{Outcome, Raised, Raw, Tag};
use nyash_mir::graph::BlockId;

/// An outcome in two registers: a value that the receiver owns, or the tag [`JitValue::RAISED`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct JitValue {
    pub tag: u64,
    pub bits: u64,
}

impl JitValue {
    pub const RAISED: u64 = Tag::ALL.len() as u64;

    /// # Safety
    /// It came from compiled code, and is converted once.
    #[inline(always)]
    pub unsafe fn into_outcome(self) -> Outcome {
        match Tag::ALL.get(self.tag as usize) {
            // SAFETY: by the contract, we own the value's count, and `Tag` numbers its variants as `ALL` does.
            Some(_) => Ok(unsafe {
                Raw { tag: std::mem::transmute::<u64, Tag>(self.tag), bits: self.bits }.into_value()
            }),
            None => Err(Raised),
        }
    }
}

impl From<Outcome> for JitValue {
    #[inline(always)]
    fn from(outcome: Outcome) -> Self {
        match outcome.map(|value| value.into_raw()) {
            Ok(Raw { tag, bits }) => Self { tag: tag as u64, bits },
            Err(Raised) => Self { tag: Self::RAISED, bits: 0 },
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TagSet(pub u16);

impl TagSet {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self((1 << Tag::ALL.len()) - 1);
    pub const NUMBERS: Self = Self::of(Tag::Integer).or(Self::of(Tag::Float));
    pub const COUNTED: Self = Self(Self::ALL.0 & !(Self::of(Tag::Text).0 - 1));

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

/// The tags that compiled code accepts in one input of a call, or in one home of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    pub position: u32,
    pub tags: TagSet,
}

/// Compiled code for a function or a loop.
pub struct Entry {
    guards: Box<[Guard]>,
    code: unsafe extern "C" fn(*mut Raw) -> JitValue,
}

impl Entry {
    /// # Safety
    /// `code` is the entry function of a unit with these guards, and outlives this.
    pub unsafe fn new(guards: Box<[Guard]>, code: *const u8) -> Self {
        // SAFETY: by the contract.
        Self {
            guards,
            code: unsafe {
                std::mem::transmute::<*const u8, unsafe extern "C" fn(*mut Raw) -> JitValue>(code)
            },
        }
    }

    /// # Safety
    /// `values` are the inputs of the function, or the frame of the loop, that this was compiled from.
    #[inline(always)]
    pub unsafe fn accepts(&self, values: *const Raw) -> bool {
        // SAFETY: a guard's position is an input, or a home that is in use at the loop's header.
        self.guards.iter().all(|guard| guard.tags.has(unsafe { (*values.add(guard.position as usize)).tag }))
    }

    /// # Safety
    /// It is a function's, and accepts the inputs, which belong to the session that it was linked for.
    #[inline(always)]
    pub unsafe fn call(&self, inputs: *const Raw) -> Outcome {
        // SAFETY: by the contract. A function only reads its inputs.
        unsafe { (self.code)(inputs.cast_mut()).into_outcome() }
    }

    /// Gives the block at which the VM goes on.
    ///
    /// # Safety
    /// It is a loop's, and accepts the frame, which belongs to the session that it was linked for.
    pub unsafe fn run_loop(&self, frame: *mut Raw) -> BlockId {
        // SAFETY: by the contract.
        BlockId(unsafe { (self.code)(frame) }.bits as u32)
    }
}
