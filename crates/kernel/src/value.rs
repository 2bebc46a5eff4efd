//! A value is 16 bytes: a tag and a payload. Null, bools and numbers are immediate; the rest point to a counted cell.
//!
//! [`Value`] owns a count. [`Raw`] is the same bits without ownership, for engines that count for themselves.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};

use crate::ClassId;
use crate::heap::{self, layout::Header};

/// How a value is stored. Up to `Function`, a tag is also the number of the value's class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u64)]
pub enum Tag {
    Null,
    Bool,
    Integer,
    Float,
    Text,
    List,
    Function,
    /// Slots compared by identity: a declared box, an error, a result, a future or a shared variable.
    Record,
    /// Slots compared by value: an enum's variant.
    Variant,
    /// A provider's own state.
    Native,
}

impl Tag {
    pub const ALL: [Tag; 10] = {
        use Tag::*;
        [Null, Bool, Integer, Float, Text, List, Function, Record, Variant, Native]
    };

    #[inline(always)]
    pub fn is_counted(self) -> bool {
        self as u64 >= Tag::Text as u64
    }
}

/// The bits of a value. Null's payload means nothing; a bool's is 0 or 1.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Raw {
    pub tag: Tag,
    pub bits: u64,
}

impl Raw {
    pub const NULL: Raw = Raw { tag: Tag::Null, bits: 0 };

    #[inline(always)]
    pub const fn bool(value: bool) -> Raw {
        Raw { tag: Tag::Bool, bits: value as u64 }
    }

    #[inline(always)]
    pub const fn integer(value: i64) -> Raw {
        Raw { tag: Tag::Integer, bits: value as u64 }
    }

    #[inline(always)]
    pub const fn float(value: f64) -> Raw {
        Raw { tag: Tag::Float, bits: value.to_bits() }
    }

    #[inline(always)]
    pub fn cell(self) -> *mut Header {
        self.bits as usize as *mut Header
    }

    #[inline(always)]
    pub(crate) fn of<T>(tag: Tag, cell: *mut T) -> Raw {
        Raw { tag, bits: cell as usize as u64 }
    }

    /// Copies a value as two words, since one wide load of two recent narrow stores would stall.
    ///
    /// # Safety
    /// There is a value at that place.
    #[inline(always)]
    pub unsafe fn load(place: *const Raw) -> Raw {
        // SAFETY: by the contract.
        unsafe {
            Raw {
                tag: (&raw const (*place).tag).read_volatile(),
                bits: (&raw const (*place).bits).read_volatile(),
            }
        }
    }

    /// # Safety
    /// The value is alive.
    #[inline(always)]
    pub unsafe fn retain(self) -> Raw {
        if self.tag.is_counted() {
            // SAFETY: a live counted value points to a cell.
            unsafe { (*self.cell()).count += 1 }
        }
        self
    }

    /// # Safety
    /// The caller owns a count on the value, and gives it up.
    #[inline(always)]
    pub unsafe fn release(self) {
        if self.tag.is_counted() {
            // SAFETY: the caller's count keeps the cell alive until here.
            unsafe {
                let cell = self.cell();
                (*cell).count -= 1;
                if (*cell).count == 0 {
                    heap::destroy(cell);
                }
            }
        }
    }

    /// # Safety
    /// The caller owns a count on the value, which passes to the result.
    #[inline(always)]
    pub unsafe fn into_value(self) -> Value {
        Value { tag: self.tag, bits: self.bits, one_thread: PhantomData }
    }

    /// # Safety
    /// The value stays alive while the result is used.
    #[inline(always)]
    pub unsafe fn as_value(&self) -> &Value {
        // SAFETY: the two types have one layout, and a reference is never dropped.
        unsafe { &*(self as *const Raw).cast() }
    }

    /// # Safety
    /// The values stay alive while the result is used.
    #[inline(always)]
    pub unsafe fn as_values(raws: &[Raw]) -> &[Value] {
        // SAFETY: as in `as_value`.
        unsafe { std::slice::from_raw_parts(raws.as_ptr().cast(), raws.len()) }
    }
}

/// A value, and one count on its cell if it has one. It belongs to the session that made it.
#[repr(C)]
pub struct Value {
    tag: Tag,
    bits: u64,
    one_thread: PhantomData<*const ()>,
}

impl Value {
    pub const NULL: Value = Value { tag: Tag::Null, bits: 0, one_thread: PhantomData };

    #[inline(always)]
    pub fn tag(&self) -> Tag {
        self.tag
    }

    #[inline(always)]
    pub fn raw(&self) -> Raw {
        Raw { tag: self.tag, bits: self.bits }
    }

    /// [`Self::raw`], for a value that has just been written and is only to be copied.
    #[inline(always)]
    pub(crate) fn words(&self) -> Raw {
        // SAFETY: the two types have one layout.
        unsafe { Raw::load((self as *const Value).cast()) }
    }

    /// The bits, and with them the duty to release.
    #[inline(always)]
    pub fn into_raw(self) -> Raw {
        ManuallyDrop::new(self).raw()
    }

    #[inline(always)]
    pub fn class(&self) -> ClassId {
        if self.tag.is_counted() {
            // SAFETY: `self` keeps the cell alive.
            ClassId(unsafe { (*self.raw().cell()).class })
        } else {
            ClassId(self.tag as u32)
        }
    }

    #[inline(always)]
    pub fn is_null(&self) -> bool {
        self.tag == Tag::Null
    }

    #[inline(always)]
    pub fn as_bool(&self) -> Option<bool> {
        (self.tag == Tag::Bool).then_some(self.bits != 0)
    }

    #[inline(always)]
    pub fn as_integer(&self) -> Option<i64> {
        (self.tag == Tag::Integer).then_some(self.bits as i64)
    }

    #[inline(always)]
    pub fn as_float(&self) -> Option<f64> {
        (self.tag == Tag::Float).then_some(f64::from_bits(self.bits))
    }

    /// A float, or an integer as the nearest float.
    #[inline(always)]
    pub fn as_number(&self) -> Option<f64> {
        self.as_float().or_else(|| self.as_integer().map(|n| n as f64))
    }

    /// The address of its cell: equal for two values exactly when they are one box.
    #[inline(always)]
    pub fn identity(&self) -> Option<usize> {
        self.tag.is_counted().then_some(self.bits as usize)
    }

    /// Calls `call` with `first` and `rest` as one slice, without touching their counts.
    #[inline(always)]
    pub fn with_first<R>(first: &Value, rest: &[Value], call: impl FnOnce(&[Value]) -> R) -> R {
        #[cold]
        fn gather(first: &Value, rest: &[Value]) -> Vec<Raw> {
            std::iter::once(first).chain(rest).map(Value::words).collect()
        }
        // No `SmallVec`: where the caller knows the length, this comes down to a few stores.
        let mut few = [MaybeUninit::uninit(); 8];
        let raws: &[Raw] = if let Some(room) = few.get_mut(..=rest.len()) {
            room[0].write(first.words());
            room[1..].iter_mut().zip(rest).for_each(|(place, value)| _ = place.write(value.words()));
            // SAFETY: each has just been written.
            unsafe { room.assume_init_ref() }
        } else {
            &gather(first, rest)
        };
        // SAFETY: the borrows of `first` and `rest` outlast the call.
        call(unsafe { Raw::as_values(raws) })
    }
}

impl Clone for Value {
    #[inline(always)]
    fn clone(&self) -> Value {
        // SAFETY: `self` is alive, and the new count goes to the result.
        unsafe { self.raw().retain().into_value() }
    }
}

impl Drop for Value {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `self` owns a count.
        unsafe { self.raw().release() }
    }
}

impl Default for Value {
    fn default() -> Value {
        Value::NULL
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:?}({:#x})", self.tag, self.bits)
    }
}

macro_rules! immediates {
    ($($source:ty => |$x:pat_param| $raw:expr;)*) => {$(
        impl From<$source> for Value {
            #[inline(always)]
            fn from($x: $source) -> Value {
                let Raw { tag, bits } = $raw;
                Value { tag, bits, one_thread: PhantomData }
            }
        }
    )*};
}

immediates! {
    () => |()| Raw::NULL;
    bool => |x| Raw::bool(x);
    i64 => |x| Raw::integer(x);
    usize => |x| Raw::integer(x as i64);
    f64 => |x| Raw::float(x);
}
