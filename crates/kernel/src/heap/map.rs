//! The storage of maps: a [`Table`] whose first entries lie in the cell itself.
//!
//! So a small map is one allocation, like a box. As long as it gains and loses no key, each value stays at one offset from
//! the cell, where compiled code reads it as it would a field.

use std::any::TypeId;

use super::layout::{INLINE_ENTRIES, MAP, MAX_INLINE_ENTRIES, NativeCell, STATE, TableEntry};
use crate::protocol::method;
use crate::{
    ClassId, Contents, Intrinsic, NyashBox, NyashRuntime, Outcome, Printer, Raised, Raw, Session, Table,
    Value,
};

/// The room in a map that starts empty.
const FIRST_ROOM: usize = 4;

/// The state of a MapBox. Its provider adds the methods.
#[repr(transparent)]
pub struct Map(Table);

impl NyashBox for Map {
    // SAFETY: the table owns just its keys and values, and these only pass that on.
    const CONTENTS: Contents<Self> =
        unsafe { Contents::new(|this, tracer| this.0.trace(tracer), |this, release| this.0.drain(release)) };

    fn display(&self, this: &Value, printer: &mut Printer) -> Result<(), Raised> {
        printer.container(this, "{", "}", self.0.iter(), |printer, (key, value)| {
            printer.value(&key)?;
            printer.text(": ")?;
            printer.value(&value)
        })
    }
}

impl Value {
    #[inline]
    pub fn as_map(&self) -> Option<&Table> {
        self.state::<Map>().map(|map| &map.0)
    }
}

impl NyashRuntime {
    /// The class of `{}`, if its provider has promised that `new` only makes an empty [`Map`].
    pub fn own_map_class(&self) -> Option<ClassId> {
        let class = self.registry().get_class("MapBox")?;
        let is_promised = || self.class(class).behaviour.constructor_intrinsic(0) == Some(Intrinsic::NewMap);
        (Some(class) == self.registry().class_of_state(TypeId::of::<Map>()) && is_promised()).then_some(class)
    }
}

impl Session {
    /// An empty map, which reserves room for about that many entries.
    #[inline]
    pub fn map_with_room(&self, entries: usize) -> Outcome {
        match self.map_class {
            Some(class) => Ok(self.empty_map(class, entries)),
            None => Err(self.no_provider()),
        }
    }

    #[inline]
    pub(crate) fn empty_map(&self, class: ClassId, entries: usize) -> Value {
        let room = match entries {
            0 => FIRST_ROOM,
            1..=MAX_INLINE_ENTRIES => entries,
            _ => 0,
        };
        let cell = self.allocate(INLINE_ENTRIES + room * size_of::<TableEntry>(), class.0, room as u16, MAP);
        // SAFETY: the cell is fresh, with room for the state and then for that many entries.
        unsafe {
            let table = Table::inline(cell.byte_add(INLINE_ENTRIES).cast(), room);
            NativeCell::fill(cell.cast(), Map(table))
        }
    }

    /// `{k: v, ..}`, from each key and then its value. If a provider with storage of its own has taken MapBox, it is built by
    /// `new` and `set`.
    pub fn map_literal(&self, pairs: &[Value]) -> Outcome {
        let (pairs, _) = pairs.as_chunks::<2>();
        let Some(class) = *self.literal_map_class.get_or_init(|| self.runtime().own_map_class()) else {
            let map = self.ny_new_box(self.provided_class("MapBox")?, &[])?;
            for pair in pairs {
                self.call_method(&map, method::SET, pair)?;
            }
            return Ok(map);
        };
        let map = self.empty_map(class, pairs.len());
        // SAFETY: it has just been made as a map, and outlives the loop.
        let table = unsafe { Table::of(map.raw()) };
        for [key, value] in pairs {
            table.insert(self, &map, key, value)?;
        }
        Ok(map)
    }

    /// Frees what a map has outside its cell, once its keys and values have been released.
    #[inline]
    pub(super) unsafe fn free_entries(&self, cell: *mut NativeCell) {
        // SAFETY: the caller passes a map without a count.
        unsafe {
            self.discharge((*cell).footprint);
            (*cell.byte_add(STATE).cast::<Table>()).forget_entries();
        }
    }
}

/// Each key of a map and then its value.
#[inline]
pub(super) unsafe fn contents_of(cell: *mut NativeCell) -> impl Iterator<Item = Raw> {
    // SAFETY: the caller passes a map, which does not change while the result is used.
    unsafe { (*cell.byte_add(STATE).cast::<Table>()).contents() }
}
