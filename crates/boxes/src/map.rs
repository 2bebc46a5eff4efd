//! MapBox, on the kernel's maps.

use std::any::TypeId;

use nyash_kernel::{
    ErrorKind, Intrinsic, Iteration, Map, Of, Outcome, ProvidedClass, Provider, Raised, Session, Signature,
    Storage, Table, Tag, Value,
};
use nyash_model::hir::FIRST_ONLY;

use crate::call::{Call, OWN_RECEIVER, method};
use crate::class::LazyClass;
use crate::collection::{all, try_collect};
use crate::gives::{self, ITEMS};
use crate::holders::{as_array, list_of};
use crate::promise::Inlined;

const KEYS: Of = Of::Keys(&Of::Receiver);
const COPY: Signature = Signature::gives(Of::New { class: "MapBox", items: &ITEMS, keys: &KEYS });
const PAIRS: Signature = Signature::gives(Of::List(&Of::List(&Of::Either(&[KEYS, ITEMS]))));
const PARTS: Of = Of::Items(&Of::Items(&Of::Arg(0)));
const OF_PAIRS: Signature = Signature::gives(Of::New { class: "MapBox", items: &PARTS, keys: &PARTS });
const MERGED: Signature = Signature::gives(Of::New {
    class: "MapBox",
    items: &Of::Either(&[ITEMS, Of::Items(&Of::Arg(0))]),
    keys: &Of::Either(&[KEYS, Of::Keys(&Of::Arg(0))]),
});
const MAPPED: Signature =
    Signature::gives(Of::New { class: "MapBox", items: &Of::CallbackResult, keys: &KEYS })
        .calling(0, &[ITEMS]);
const GOT_OR_SET: Signature = Signature::gives(Of::Either(&[ITEMS, Of::CallbackResult]))
    .calling(1, &[])
    .storing(Of::CallbackResult)
    .storing_keys(Of::Arg(0));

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
        .constructor(method("MapBox", 1, OF_PAIRS, of_pairs))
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
        .method(method("getOrSet", 2, GOT_OR_SET, get_or_set).inlined_as(Intrinsic::TableGetOrCall))
        .method(method("copy", 0, COPY, copy))
        .method(method("merge", 1, MERGED, merge))
        .method(method("mapValues", 1, MAPPED, map_values))
        .method(method("filter", 1, COPY.calling(0, &[KEYS, ITEMS]), filter))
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

fn copy(c: &Call) -> Outcome {
    let copy = c.session.map_with_room(this(c).len())?;
    table_of(&copy).copy_from(c.session, &copy, this(c)).map(|()| copy)
}

fn of_pairs(c: &Call) -> Outcome {
    let session = c.session;
    let pairs = as_array(session, &c.args[0])?.ok_or_else(|| c.wrong_type(0, "an array of pairs"))?;
    let map = session.map_with_room(list_of(&pairs).len())?;
    for pair in list_of(&pairs).iter() {
        session.poll()?;
        let parts = match (session.as_tuple(&pair), pair.as_list()) {
            (Some([key, value]), _) => Some((key.clone(), value.clone())),
            (_, Some(list)) if list.len() == 2 => list.get(0).zip(list.get(1)),
            _ => None,
        };
        let misfit = || session.misfit(ErrorKind::Type, "an entry is a tuple or an array of two", &pair);
        let (key, value) = parts.ok_or_else(misfit)?;
        table_of(&map).insert(session, &map, &key, &value)?;
    }
    Ok(map)
}

fn get_or_set(c: &Call) -> Outcome {
    if c.args[1].tag() != Tag::Function {
        return Err(c.wrong_type(1, "a function"));
    }
    if let Some(value) = this(c).get(c.session, &c.args[0])? {
        return Ok(value);
    }
    let value = c.callback(1)?.call([])?;
    this(c).insert(c.session, c.this, &c.args[0], &value)?;
    Ok(value)
}

fn merge(c: &Call) -> Outcome {
    let other = c.args[0].as_map().ok_or_else(|| c.wrong_type(0, "a map"))?;
    let merged = copy(c)?;
    for (key, value) in other.iter() {
        c.session.poll()?;
        table_of(&merged).insert(c.session, &merged, &key, &value)?;
    }
    Ok(merged)
}

/// This and the next walk a copy, which the function cannot change.
fn map_values(c: &Call) -> Outcome {
    let (function, mapped) = (c.callback(0)?, copy(c)?);
    for (key, value) in table_of(&mapped).iter() {
        table_of(&mapped).insert(c.session, &mapped, &key, &function.call([&value])?)?;
    }
    Ok(mapped)
}

fn filter(c: &Call) -> Outcome {
    let (session, test, kept) = (c.session, c.callback(0)?, empty_map(c.session)?);
    let (keys, values) = (this(c).list_of_keys(session)?, this(c).list_of_values(session)?);
    for (key, value) in list_of(&keys).iter().zip(list_of(&values).iter()) {
        if session.truth(&test.call([&key, &value])?)? {
            table_of(&kept).insert(session, &kept, &key, &value)?;
        }
    }
    Ok(kept)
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

/// A map whose keys a program reads by name, as `about.size`.
#[cfg(feature = "system")]
pub fn record<const N: usize>(session: &Session, entries: [(&str, Value); N]) -> Outcome {
    let map = session.map_with_room(N)?;
    for (key, value) in entries {
        table_of(&map).insert(session, &map, &session.key_text(key)?, &value)?;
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
