//! Cells that hold a provider's own state, in place.

use std::any::TypeId;

use super::layout::{GRAIN, HAS_FINALISER, NATIVE, NativeCell, STATE};
use crate::{ClassId, ErrorKind, NyashBox, Outcome, Raised, Raw, Session, Tag, Value};

impl Value {
    /// The state of a provider's box, if it is a `T`.
    #[inline]
    pub fn state<T: NyashBox>(&self) -> Option<&T> {
        let cell = self.raw().cell().cast::<NativeCell>();
        // SAFETY: `self` keeps the cell alive, and its state is only ever shared.
        unsafe {
            (self.tag() == Tag::Native && (*cell).state_type == TypeId::of::<T>())
                .then(|| &*(*cell).state.cast::<T>())
        }
    }

    pub fn as_native(&self) -> Option<&dyn NyashBox> {
        // SAFETY: as in `state`.
        (self.tag() == Tag::Native).then(|| unsafe { &*(*self.raw().cell().cast::<NativeCell>()).state })
    }
}

impl Session {
    /// A box of the class that declared `T` as its [`crate::Storage::State`].
    pub fn native<T: NyashBox>(&self, state: T) -> Outcome {
        match self.runtime().registry().class_of_state(TypeId::of::<T>()) {
            Some(class) => Ok(self.native_of(class, state)),
            None => Err(self.raise(ErrorKind::Name, "this result needs a box that no provider supplies")),
        }
    }

    /// A box of the given class.
    pub fn native_of<T: NyashBox>(&self, class: ClassId, state: T) -> Value {
        const { assert!(align_of::<T>() <= GRAIN && size_of::<T>() < 1 << 20, "put this state in a `Box`") };
        assert!(!class.is_builtin(), "the kernel stores {} itself", self.runtime().class(class).name);
        let finaliser =
            if self.runtime().class(class).behaviour.lifecycle().is_some() { HAS_FINALISER } else { 0 };
        let cell = self.allocate(STATE + size_of::<T>(), class.0, 0, NATIVE | finaliser).cast::<NativeCell>();
        // SAFETY: the cell is fresh, and large and aligned enough for the state.
        unsafe {
            let place = cell.byte_add(STATE).cast::<T>();
            place.write(state);
            (&raw mut (*cell).state).write(place);
            (&raw mut (*cell).state_type).write(TypeId::of::<T>());
            (&raw mut (*cell).footprint).write(0);
            Raw::of(Tag::Native, cell).into_value()
        }
    }

    /// Declares how many bytes a provider's box holds outside its cell. Call it before growing: it may refuse.
    pub fn set_footprint(&self, native: &Value, bytes: usize) -> Result<(), Raised> {
        if native.tag() != Tag::Native {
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
