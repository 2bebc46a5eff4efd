//! Cells that hold a provider's own state, in place.

use std::any::TypeId;
use std::cell::Ref;

use super::layout::{GRAIN, HAS_FINALISER, NATIVE, NativeCell, STATE};
use super::pages::owner;
use crate::{
    Class, ClassId, ClassKind, ErrorKind, NyashBox, Outcome, Packed, Printer, Raised, Raw, Session, Storage,
    Tag, Tracer, Value,
};

/// A [`NyashBox`] whose type is forgotten.
pub trait State {
    fn trace(&self, visit: &mut dyn FnMut(&Value));
    fn drain(&self, release: &mut dyn FnMut(Value));
    fn display(&self, this: &Value, printer: &mut Printer) -> Result<(), Raised>;
    fn bytes(&self) -> Option<Ref<'_, [u8]>>;
    fn items(&self) -> Option<Vec<Value>>;
    fn rank(&self) -> Option<i128>;
    fn pack(&self, session: &Session, held: &mut Vec<Value>) -> Packed;
}

impl<T: NyashBox> State for T {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        (T::CONTENTS.trace)(self, &mut Tracer(visit));
    }

    fn drain(&self, release: &mut dyn FnMut(Value)) {
        (T::CONTENTS.drain)(self, release);
    }

    fn display(&self, this: &Value, printer: &mut Printer) -> Result<(), Raised> {
        NyashBox::display(self, this, printer)
    }

    fn bytes(&self) -> Option<Ref<'_, [u8]>> {
        NyashBox::bytes(self)
    }

    fn items(&self) -> Option<Vec<Value>> {
        NyashBox::items(self)
    }

    fn rank(&self) -> Option<i128> {
        NyashBox::rank(self)
    }

    fn pack(&self, session: &Session, held: &mut Vec<Value>) -> Packed {
        NyashBox::pack(self, session, held)
    }
}

pub struct StateType {
    id: TypeId,
    view: fn(*mut u8) -> *mut dyn State,
}

impl NativeCell {
    /// # Safety
    /// The cell is alive.
    #[inline]
    pub(super) unsafe fn state(cell: *mut Self) -> *mut dyn State {
        // SAFETY: by the contract.
        unsafe { ((*cell).state_type.view)(cell.byte_add(STATE).cast()) }
    }

    /// # Safety
    /// The cell is fresh, and large enough for the state.
    #[inline(always)]
    pub(super) unsafe fn fill<T: NyashBox>(cell: *mut Self, state: T) -> Value {
        const { assert!(align_of::<T>() <= GRAIN && size_of::<T>() < 1 << 20, "put this state in a `Box`") };
        // SAFETY: by the contract.
        unsafe {
            cell.byte_add(STATE).cast::<T>().write(state);
            let state_type = &const { StateType { id: TypeId::of::<T>(), view: |place| place.cast::<T>() } };
            (&raw mut (*cell).state_type).write(state_type);
            (&raw mut (*cell).footprint).write(0);
            Raw::of(Tag::Native, cell).into_value()
        }
    }
}

impl Value {
    /// The state of a provider's box, if it is a `T`.
    #[inline]
    pub fn state<T: NyashBox>(&self) -> Option<&T> {
        let cell = self.raw().cell().cast::<NativeCell>();
        // SAFETY: `self` keeps the cell alive, and its state is only ever shared.
        unsafe {
            (self.tag() == Tag::Native && (*cell).state_type.id == TypeId::of::<T>())
                .then(|| &*cell.byte_add(STATE).cast::<T>())
        }
    }

    pub(crate) fn as_native(&self) -> Option<&dyn State> {
        // SAFETY: as in `state`.
        (self.tag() == Tag::Native).then(|| unsafe { &*NativeCell::state(self.raw().cell().cast()) })
    }
}

impl Session {
    /// A box of the class that declared `T` as its [`Storage::State`].
    pub fn native<T: NyashBox>(&self, state: T) -> Outcome {
        match self.runtime().registry().class_of_state(TypeId::of::<T>()) {
            Some(class) => Ok(self.native_cell(class, state)),
            None => Err(self.no_provider()),
        }
    }

    #[cold]
    pub(crate) fn no_provider(&self) -> Raised {
        self.raise(ErrorKind::Name, "this result needs a box that no provider supplies")
    }

    /// A box of a provider's class. It panics unless that class's storage allows a `T`.
    pub fn native_of<T: NyashBox>(&self, class: ClassId, state: T) -> Value {
        let Class { name, kind, behaviour } = self.runtime().class(class);
        let fits = [Storage::Other, Storage::State(TypeId::of::<T>())].contains(&behaviour.traits().storage);
        assert!(fits && matches!(kind, ClassKind::Provided(_)), "{name} cannot hold this state");
        self.native_cell(class, state)
    }

    /// A box without methods, for state that several of a provider's boxes share and that counts toward the limit.
    pub fn unnamed_box<T: NyashBox>(&self, state: T) -> Value {
        self.native_cell(ClassId::UNNAMED, state)
    }

    /// Whether a value may be used in this session: it has no cell, or one of this session's.
    #[inline]
    pub fn owns(&self, value: &Value) -> bool {
        let cell = value.raw().cell();
        if value.as_str().is_some_and(|text| text.len() <= 1) {
            // These are not in pages, but inside their session.
            let session = std::ptr::from_ref(self);
            return (session..session.wrapping_add(1)).contains(&cell.cast_const().cast());
        }
        // SAFETY: `value` keeps the cell alive.
        !value.tag().is_counted() || std::ptr::eq(unsafe { owner(cell) }, self)
    }

    fn native_cell<T: NyashBox>(&self, class: ClassId, state: T) -> Value {
        let lifecycle = self.runtime().class(class).behaviour.lifecycle();
        if lifecycle.is_some_and(|hooks| !hooks.only_frees()) {
            self.has_made_clean_up.set(true);
        }
        let finaliser = if lifecycle.is_some() { HAS_FINALISER } else { 0 };
        let cell = self.allocate(STATE + size_of::<T>(), class.0, 0, NATIVE | finaliser).cast::<NativeCell>();
        // SAFETY: it has just been made for this state.
        unsafe { NativeCell::fill(cell, state) }
    }

    /// Declares how many bytes a provider's box holds outside its cell. Call it before growing: it may refuse.
    pub fn set_footprint(&self, native: &Value, bytes: usize) -> Result<(), Raised> {
        if native.tag() != Tag::Native || !self.owns(native) {
            return Ok(());
        }
        let cell = native.raw().cell().cast::<NativeCell>();
        // SAFETY: `native` keeps the cell alive.
        unsafe {
            self.admit(bytes.saturating_sub((*cell).footprint))?;
            self.discharge(std::mem::replace(&mut (*cell).footprint, bytes));
        }
        self.charge(bytes);
        Ok(())
    }
}
