//! Cells with a fixed number of slots: declared boxes, variants, closures, shared variables, errors and results.

use nyash_model::{BoxId, FunctionId, VariantId};

use super::layout::{FIRST_CAPTURE, HAS_FINALISER, IS_OK, WEAKLY_HELD, slot_offset};
use super::release::slots;
use crate::{Class, ClassId, Raw, Session, Storage, Tag, Value};

/// A view of a value that has slots.
#[repr(transparent)]
pub struct Record(Value);

#[allow(clippy::len_without_is_empty)]
impl Record {
    #[inline]
    pub fn len(&self) -> u32 {
        // SAFETY: the view keeps the cell alive.
        unsafe { (*self.0.raw().cell()).slots.into() }
    }

    #[inline]
    pub fn get(&self, slot: u32) -> Value {
        // SAFETY: the view keeps the cell, and so the slot's value, alive.
        unsafe { slots(self.0.raw().cell())[slot as usize].retain().into_value() }
    }

    /// The parts of a variant. Any other record has none that stay as they are.
    #[inline]
    pub(crate) fn parts(&self) -> &[Value] {
        // SAFETY: the view keeps the cell alive, and nothing writes to a variant.
        if self.0.tag() == Tag::Variant { unsafe { Raw::as_values(slots(self.0.raw().cell())) } } else { &[] }
    }

    /// The count of the declared box in a slot, unless a weak reference may lead to it too.
    pub(crate) fn holders_of(&self, slot: u32) -> Option<u64> {
        // SAFETY: the view keeps the cell, and so the slot's value, alive.
        unsafe {
            let held = slots(self.0.raw().cell())[slot as usize];
            (held.tag == Tag::Record && (*held.cell()).flags & WEAKLY_HELD == 0).then(|| (*held.cell()).count)
        }
    }

    /// For a future that turns out to hold an error.
    pub(crate) fn ask_for_finaliser(&self) {
        // SAFETY: the view keeps the cell alive.
        unsafe { (*self.0.raw().cell()).flags |= HAS_FINALISER }
    }

    /// Stores a value and gives the old one.
    #[inline]
    pub(crate) fn replace(&self, slot: u32, value: Value) -> Value {
        // SAFETY: the slot owns a count, which is exchanged for another.
        unsafe {
            std::mem::replace(&mut slots(self.0.raw().cell())[slot as usize], value.into_raw()).into_value()
        }
    }

    /// What a closure took from the function around it. A shared variable is a record of one slot.
    #[inline]
    pub fn capture(&self, index: u32) -> Value {
        self.get(FIRST_CAPTURE + index)
    }
}

impl Value {
    #[inline]
    pub fn as_record(&self) -> Option<&Record> {
        let has_slots = matches!(self.tag(), Tag::Function | Tag::Record | Tag::Variant);
        // SAFETY: `Record` is a transparent wrapper.
        has_slots.then(|| unsafe { &*(self as *const Value).cast::<Record>() })
    }

    /// The function of a closure.
    #[inline]
    pub fn as_function(&self) -> Option<FunctionId> {
        let closure = self.as_record().filter(|_| self.tag() == Tag::Function)?;
        // SAFETY: every closure has its function's number in its first slot.
        Some(FunctionId(unsafe { (*closure.0.raw().cell().add(1).cast::<Raw>()).bits } as u32))
    }

    /// The `Ok` or `Err` of a ResultBox.
    #[inline(always)]
    pub fn as_result(&self) -> Option<Result<Value, Value>> {
        let result = self.as_record().filter(|_| self.class() == ClassId::RESULT)?;
        Some(if result.get(IS_OK).as_bool() == Some(true) { Ok(result.get(0)) } else { Err(result.get(0)) })
    }
}

impl Session {
    /// `values` must not run Nyash code.
    #[inline(always)]
    pub(crate) fn record(
        &self,
        tag: Tag,
        class: ClassId,
        flags: u16,
        mut values: impl ExactSizeIterator<Item = Value>,
    ) -> Value {
        let len = u16::try_from(values.len()).expect("the model limits the number of slots");
        let cell = self.allocate(slot_offset(len.into()), class.0, len, flags);
        // SAFETY: the cell is fresh, and each of its slots is written.
        unsafe {
            for slot in 0..len as usize {
                cell.add(1).cast::<Raw>().add(slot).write(values.next().unwrap_or_default().into_raw());
            }
            Raw::of(tag, cell).into_value()
        }
    }

    /// A declared box with null fields, on which nothing has run yet.
    #[inline]
    pub(crate) fn blank_box(&self, id: BoxId) -> Value {
        self.declared_box(id, std::iter::empty())
    }

    /// The same, but its first fields are those.
    #[inline(always)]
    pub(crate) fn declared_box(&self, id: BoxId, mut first: impl Iterator<Item = Value>) -> Value {
        let declaration = &self.program()[id];
        let flags = if declaration.finaliser.is_some() && !declaration.is_static { HAS_FINALISER } else { 0 };
        let fields = (0..declaration.fields.len()).map(|_| first.next().unwrap_or_default());
        self.record(Tag::Record, self.runtime().box_class(id), flags, fields)
    }

    /// An instance of a provider's class whose storage is [`Storage::Stateless`]. It panics for any other.
    pub fn stateless_box(&self, class: ClassId) -> Value {
        let Class { name, behaviour, .. } = self.runtime().class(class);
        assert!(behaviour.traits().storage == Storage::Stateless, "{name} is not stateless");
        self.record(Tag::Record, class, 0, std::iter::empty())
    }

    #[inline]
    pub(crate) fn variant(&self, id: VariantId, parts: impl ExactSizeIterator<Item = Value>) -> Value {
        self.record(Tag::Variant, self.runtime().variant_class(id), 0, parts)
    }

    /// A lambda with its captures, a method with its receiver, or a plain function with nothing.
    #[inline]
    pub(crate) fn closure(
        &self,
        function: FunctionId,
        mut captures: impl ExactSizeIterator<Item = Value>,
    ) -> Value {
        let id = Value::from(i64::from(function.0));
        let slots = (0..captures.len() + 1)
            .map(|i| if i == 0 { id.clone() } else { captures.next().unwrap_or_default() });
        self.record(Tag::Function, ClassId::FUNCTION, 0, slots)
    }

    /// The cell of a variable that closures share. Its one slot is the variable.
    #[inline]
    pub(crate) fn shared_variable(&self, value: Value) -> Value {
        self.record(Tag::Record, ClassId::VARIABLE, 0, [value].into_iter())
    }

    #[inline(always)]
    pub fn result(&self, result: Result<Value, Value>) -> Value {
        let is_ok = result.is_ok();
        let (Ok(value) | Err(value)) = result;
        let cell = self.allocate(slot_offset(2), ClassId::RESULT.0, 2, 0);
        // SAFETY: the cell is fresh, and both its slots are written.
        unsafe {
            cell.add(1).cast::<[Raw; 2]>().write([value.into_raw(), Raw::bool(is_ok)]);
            Raw::of(Tag::Record, cell).into_value()
        }
    }
}
