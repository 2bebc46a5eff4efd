//! The counted heap. Most of the kernel's unsafe code is here.
//!
//! A cell lives while its count is above zero. The release that takes the last count runs the cell's finaliser, if it
//! has one, and then releases what the cell held ([`release`]). A finaliser is ordinary code: it may allocate, raise,
//! release more cells, or store `me` somewhere. Counts cannot free cycles, so [`cycles`] finds those.
//!
//! No reference into a cell's mutable part is ever handed out: reads clone, and writes give back the old value.

mod blocks;
mod bytes;
mod census;
mod chunks;
mod cycles;
mod elements;
mod filling;
mod garbage;
pub mod layout;
mod list;
mod map;
mod native;
mod pages;
mod pairs;
mod prefetch;
mod record;
mod release;
mod rows;
mod sweep;
mod table;
mod text;
mod text_buffer;
mod weak;

pub use bytes::Bytes;
pub(crate) use filling::{
    Digits, Filling, Numeral, POWERS_OF_TEN, push_plainly_quoted, push_within_capacity,
};
pub use garbage::Garbage;
pub(crate) use garbage::GarbageWatcher;
pub use list::List;
pub use map::Map;
pub use pages::Counted;
pub(crate) use pages::Heap;
pub use record::Record;
pub use release::destroy;
pub use table::Table;
pub(crate) use table::whole;
pub use text::Text;
