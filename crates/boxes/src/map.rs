//! MapBox, on the kernel's maps.

use std::any::TypeId;

use nyash_kernel::{
    Intrinsic, Iteration, Map, Of, Outcome, ProvidedClass, Provider, Raised, Session, Signature, Storage,
    Table, Value,
};
use nyash_model::hir::FIRST_ONLY;

use crate::array::try_collect;
use crate::call::{Call, OWN_RECEIVER, method};
use crate::class::LazyClass;
use crate::collection::all;
use crate::gives::{self, ITEMS};
use crate::promise::Inlined;

const KEYS: Of = Of::Keys(&Of::Receiver);
const COPY: Signature = Signature::gives(Of::New { class: "MapBox", items: &ITEMS, keys: &KEYS });
const PAIRS: Signature = Signature::gives(Of::List(&Of::List(&Of::Either(&[KEYS, ITEMS]))));

pub fn provider() -> Provider {
    let class = LazyClass::new("MapBox", Storage::State(TypeId::of::<Map>()), methods)
        .with_entries()
        .with_iteration(Iteration::Entries);
    Provider::new("kernel:map@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .constructor(
            method("MapBox", 0, gives::fresh("MapBox"), |c| empty_map(c.session))
                .inlined_as(Intrinsic::NewMap),
        )
        .method(
            method("get", 1, gives::ITEM_OR_NULL, |c| {
                Ok(this(c).get(c.session, &c.args[0])?.unwrap_or_default())
            })
            .inlined_as(Intrinsic::TableGet),
        )
        .method(
            method("get", 2, Signature::gives(Of::Either(&[ITEMS, Of::Arg(1)])), |c| {
                Ok(this(c).get(c.session, &c.args[0])?.unwrap_or_else(|| c.args[1].clone()))
            })
            .inlined_as(Intrinsic::TableGet),
        )
        .method(
            method("set", 2, gives::NULL.storing(Of::Arg(1)).storing_keys(Of::Arg(0)), |c| {
                this(c).insert(c.session, c.this, &c.args[0], &c.args[1]).map(drop)
            })
            .inlined_as(Intrinsic::TableSet),
        )
        .method(
            method("has", 1, gives::BOOL, |c| this(c).has(c.session, &c.args[0]))
                .inlined_as(Intrinsic::TableHas),
        )
        .method(
            method("size / length / len", 0, gives::INTEGER, |c| Ok(this(c).len()))
                .inlined_as(Intrinsic::TableLength),
        )
        .method(
            method("isEmpty", 0, gives::BOOL, |c| Ok(this(c).is_empty())).inlined_as(Intrinsic::TableIsEmpty),
        )
        .method(method("remove / delete", 1, gives::ITEM_OR_NULL.changing(), |c| {
            Ok(this(c).remove(c.session, c.this, &c.args[0])?.map_or(Value::NULL, |(_, value)| value))
        }))
        .method(method("clear / fini", 0, gives::NULL.changing(), |c| {
            this(c).clear(c.session, c.this);
            Ok(())
        }))
        .method(method("copy", 0, COPY, |c| {
            let copy = c.session.map_with_room(this(c).len())?;
            table_of(&copy).copy_from(c.session, &copy, this(c)).map(|()| copy)
        }))
        .method(
            method("keys", 0, Signature::gives(Of::List(&KEYS)), |c| this(c).list_of_keys(c.session))
                .inlined_as(Intrinsic::TableKeys),
        )
        .method(
            method("values", 0, gives::LIST_OF_ITEMS, |c| this(c).list_of_values(c.session))
                .inlined_as(Intrinsic::TableValues),
        )
        .method(method("entries", 0, PAIRS, |c| {
            try_collect(
                c.session,
                this(c).len(),
                this(c).iter().map(|(key, value)| c.session.list([key, value])),
            )
        }))
        .method(method(FIRST_ONLY, 0, COPY, |c| new_map(c.session, this(c).iter().take(1))))
        .method(method("equals", 1, None, same_entries))
}

#[inline]
fn this<'a>(c: &Call<'a>) -> &'a Table {
    c.this.as_map().expect(OWN_RECEIVER)
}

pub fn empty_map(session: &Session) -> Outcome {
    session.map_with_room(0)
}

/// The table of what [`empty_map`] or [`Session::map_with_room`] gave.
pub fn table_of(map: &Value) -> &Table {
    map.as_map().expect("it was made as a map")
}

fn same_entries(c: &Call) -> Result<bool, Raised> {
    let Some(other) = c.args[0].as_map().filter(|other| other.len() == this(c).len()) else {
        return Ok(false);
    };
    c.session.nested(|| {
        all(this(c).iter(), |(key, value)| {
            other.get(c.session, &key)?.map_or(Ok(false), |other| c.session.equals(&value, &other))
        })
    })
}

/// A MapBox of these keys and values. A key that comes again keeps its place and takes the later value.
pub fn new_map(session: &Session, entries: impl IntoIterator<Item = (Value, Value)>) -> Outcome {
    let map = empty_map(session)?;
    for (key, value) in entries {
        table_of(&map).insert(session, &map, &key, &value)?;
    }
    Ok(map)
}

/// The keys and values of a MapBox in their order, or `None` for any other value.
pub fn map_entries(map: &Value) -> Option<impl Iterator<Item = (Value, Value)>> {
    map.as_map().map(Table::iter)
}

/// The value of a key in a MapBox, or `None` if it is absent or this is no MapBox.
pub fn map_get(session: &Session, map: &Value, key: &Value) -> Result<Option<Value>, Raised> {
    map.as_map().map_or(Ok(None), |map| map.get(session, key))
}
