//! Values crossing between Rust and a session.
//!
//! Whatever `serde` can describe is copied, straight from or to the heap. A [`Value`] is passed by reference, and
//! [`Boxed`] moves a Rust value into a box of its registered class. The traits' methods take the kernel's types, so
//! they are sealed by a token that only this crate can make.

mod promise;
mod read;
mod write;

use nyash_kernel::{self as kernel, HostCode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Boxed, Error, Result, Value};

/// The session that a conversion works in.
#[derive(Clone, Copy)]
pub struct Within<'a>(pub(crate) &'a kernel::Session);

/// What can be handed to a program: any `Serialize` type, a [`Value`], or a [`Boxed`] one.
pub trait IntoNyash {
    #[doc(hidden)]
    fn into_nyash(self, within: Within) -> Result<kernel::Value>;

    /// The host's code that takes data and gives this type.
    #[doc(hidden)]
    fn promise() -> HostCode;
}

/// What can be taken from a program: any `DeserializeOwned` type, or a [`Value`].
pub trait FromNyash: Sized {
    #[doc(hidden)]
    fn from_nyash(value: &kernel::Value, within: Within) -> Result<Self>;

    /// Whether it is a copy, which keeps nothing of the value.
    #[doc(hidden)]
    fn is_data() -> bool;
}

impl<T: Serialize> IntoNyash for T {
    #[inline]
    fn into_nyash(self, Within(session): Within) -> Result<kernel::Value> {
        self.serialize(write::Writer { session, depth: 0 })
    }

    fn promise() -> HostCode {
        HostCode::Data(promise::of_type(typeid::of::<T>()))
    }
}

impl IntoNyash for Value {
    fn into_nyash(self, within: Within) -> Result<kernel::Value> {
        self.inside(within.0)
    }

    fn promise() -> HostCode {
        HostCode::References
    }
}

impl IntoNyash for &Value {
    fn into_nyash(self, within: Within) -> Result<kernel::Value> {
        self.inside(within.0)
    }

    fn promise() -> HostCode {
        HostCode::References
    }
}

impl<T: 'static> IntoNyash for Boxed<T> {
    fn into_nyash(self, within: Within) -> Result<kernel::Value> {
        self.into_box(within.0)
    }

    fn promise() -> HostCode {
        Self::PROMISE
    }
}

impl<T: DeserializeOwned> FromNyash for T {
    #[inline(always)]
    fn from_nyash(value: &kernel::Value, Within(session): Within) -> Result<Self> {
        T::deserialize(read::Reader { session, value, depth: 0, copied: &0.into() })
    }

    fn is_data() -> bool {
        true
    }
}

impl FromNyash for Value {
    fn from_nyash(value: &kernel::Value, within: Within) -> Result<Self> {
        Value::hold(within.0, value.clone())
    }

    fn is_data() -> bool {
        false
    }
}

/// The arguments of a call: a tuple, `()` for none, or a vector for a number that is only known at run time.
pub trait Arguments {
    #[doc(hidden)]
    fn pass<R>(self, within: Within, call: impl FnOnce(&[kernel::Value]) -> R) -> Result<R>;
}

impl<T: IntoNyash> Arguments for Vec<T> {
    fn pass<R>(self, within: Within, call: impl FnOnce(&[kernel::Value]) -> R) -> Result<R> {
        Ok(call(&self.into_iter().map(|value| value.into_nyash(within)).collect::<Result<Vec<_>>>()?))
    }
}

macro_rules! tuple_arguments {
    ($($type:ident $name:ident),*) => {
        impl<$($type: IntoNyash),*> Arguments for ($($type,)*) {
            #[inline(always)]
            fn pass<R>(self, _within: Within, call: impl FnOnce(&[kernel::Value]) -> R) -> Result<R> {
                let ($($name,)*) = self;
                Ok(call(&[$($name.into_nyash(_within)?),*]))
            }
        }
    };
}

/// Applies a macro to each list of up to eight types and names.
macro_rules! for_each_arity {
    ($apply:ident) => {
        for_each_arity!($apply: A a, B b, C c, D d, E e, F f, G g, H h);
    };
    ($apply:ident: $($type:ident $name:ident),*) => {
        $apply!($($type $name),*);
        for_each_arity!($apply, shorter: $($type $name),*);
    };
    ($apply:ident, shorter: ) => {};
    ($apply:ident, shorter: $_type:ident $_name:ident $(, $type:ident $name:ident)*) => {
        for_each_arity!($apply: $($type $name),*);
    };
}
pub(crate) use for_each_arity;

for_each_arity!(tuple_arguments);

/// The depth of what a container holds. The limit also ends the walk of data that contains itself.
fn deeper(session: &kernel::Session, depth: usize) -> Result<usize> {
    crate::error::OrError::or_error(session.poll(), session)?;
    if depth < kernel::MAX_DATA_DEPTH {
        return Ok(depth + 1);
    }
    let message = format!("data nested beyond {} levels cannot be converted", kernel::MAX_DATA_DEPTH);
    Err(Error::of_kind(kernel::ErrorKind::Value, message))
}
