//! What the optimiser is told of a Rust type's values.
//!
//! Only the standard library's own types are known, by their identity. Any other `Serialize` may write what it likes,
//! and differently each time, so it gives foreign data.

use std::any::TypeId;

use nyash_kernel::Of;

/// The id is one that ignores lifetimes, from the crate `typeid`.
pub(super) fn of_type(id: TypeId) -> Of {
    macro_rules! known {
        ($($of:ident: $($type:ty),*;)*) => {
            [$($(
                (TypeId::of::<$type>(), Of::$of),
                (TypeId::of::<Option<$type>>(), Of::Either(&[Of::$of, Of::Null])),
                (TypeId::of::<Vec<$type>>(), Of::List(&Of::$of)),
                (TypeId::of::<Option<Vec<$type>>>(), Of::Either(&[Of::List(&Of::$of), Of::Null])),
            )*)*]
        };
    }
    const KNOWN: &[(TypeId, Of)] = &known! {
        Null: ();
        Bool: bool;
        Integer: i8, i16, i32, i64, isize, u8, u16, u32, u64, usize;
        Float: f32, f64;
        Text: char, &str, String;
    };
    KNOWN.iter().find(|known| known.0 == id).map_or(Of::Foreign, |known| known.1)
}
