//! ArrayBox's methods that make a collection of another shape or order, and leave the array as it is.

use nyash_kernel::{ErrorKind, List, Of, Outcome, ProvidedClass, Raised, Signature, Tag, Value};

use super::{EACH, copy, this};
use crate::call::{Call, method};
use crate::collection::{new_list, pace, try_collect};
use crate::gives::{self, ITEMS};
use crate::holders::{HOLDERS, as_array, list_of};
use crate::map::{empty_map, table_of};
use crate::sort;

const FLATTENED: Signature = Signature::gives(Of::List(&Of::Items(&Of::CallbackResult)));
const ZIPPED: Signature = Signature::gives(Of::List(&Of::Pair(&ITEMS, &Of::Items(&Of::Arg(0)))));
const NUMBERED: Signature = Signature::gives(Of::List(&Of::Pair(&Of::Integer, &ITEMS)));
const GROUPS: Signature =
    Signature::gives(Of::New { class: "MapBox", items: &Of::List(&ITEMS), keys: &Of::CallbackResult });

pub fn methods(class: ProvidedClass) -> ProvidedClass {
    let sorted = gives::LIST_OF_ITEMS;
    class
        .method(method("flatMap", 1, FLATTENED.calling(0, EACH), flat_map))
        .method(method("zip", 1, ZIPPED, |c| {
            let others = as_array(c.session, &c.args[0])?.ok_or_else(|| c.wrong_type(0, HOLDERS))?;
            let (left, right) = (this(c), list_of(&others));
            let pairs = left.iter().zip(right.iter()).map(|(left, right)| c.session.pair(left, right));
            try_collect(c.session, left.len().min(right.len()), pairs)
        }))
        .method(method("enumerate", 0, NUMBERED, |c| {
            let pairs = this(c).iter().enumerate().map(|(index, item)| c.session.pair(index.into(), item));
            try_collect(c.session, this(c).len(), pairs)
        }))
        .method(method("chunks", 1, Signature::gives(Of::List(&Of::List(&ITEMS))), chunks))
        .method(method("groupBy", 1, GROUPS.calling(0, EACH), group_by))
        .method(method("unique", 0, gives::LIST_OF_ITEMS, unique))
        .method(method("reversed", 0, gives::LIST_OF_ITEMS, |c| {
            changed_copy(c, |list| {
                list.reverse();
                Ok(())
            })
        }))
        .method(method("sorted", 0, sorted.ordering(ITEMS), |c| {
            changed_copy(c, |list| sort::by_value(c.session, list))
        }))
        .method(method("sorted", 1, sorted.calling(0, &[ITEMS, ITEMS]), |c| {
            changed_copy(c, |list| sort::by_comparator(c.session, list, &c.callback(0)?))
        }))
        .method(method("sortedBy", 1, sorted.calling(0, EACH).ordering(Of::CallbackResult), |c| {
            changed_copy(c, |list| sort::by_key(c.session, list, &c.callback(0)?))
        }))
}

fn changed_copy(c: &Call, change: impl FnOnce(&List) -> Result<(), Raised>) -> Outcome {
    let array = copy(c)?;
    change(list_of(&array)).map(|()| array)
}

fn flat_map(c: &Call) -> Outcome {
    let function = c.callback(0)?;
    new_list(c.session, this(c).len(), |list| {
        this(c).iter().try_for_each(|item| {
            let answer = function.call([&item])?;
            let Some(items) = as_array(c.session, &answer)? else {
                let wanted = format!("the function of `flatMap` gives {HOLDERS}");
                return Err(c.session.misfit(ErrorKind::Type, &wanted, &answer));
            };
            list.extend_from(list_of(&items), 0..list_of(&items).len())
        })
    })
}

fn chunks(c: &Call) -> Outcome {
    let (list, size) = (this(c), c.integer(0)?);
    if size < 1 {
        return Err(c.unusable(format_args!("needs a size of 1 or more, not {size}")));
    }
    let size = c.count(0)?;
    let chunks = (0..list.len()).step_by(size).map(|start| {
        let len = size.min(list.len() - start);
        new_list(c.session, len, |chunk| chunk.extend_from(list, start..start + len))
    });
    try_collect(c.session, list.len().div_ceil(size), chunks)
}

fn group_by(c: &Call) -> Outcome {
    let (session, function, groups) = (c.session, c.callback(0)?, empty_map(c.session)?);
    for item in this(c).iter() {
        let key = function.call([&item])?;
        match table_of(&groups).get(session, &key)? {
            Some(group) => list_of(&group).push(item)?,
            None => drop(table_of(&groups).insert(session, &groups, &key, &session.list([item])?)?),
        }
    }
    Ok(groups)
}

fn unique(c: &Call) -> Outcome {
    let (session, seen) = (c.session, empty_map(c.session)?);
    new_list(session, 0, |list| {
        for (index, item) in this(c).iter().enumerate() {
            // Finding an item may compare two long strings.
            if item.tag() == Tag::Text {
                session.poll()?
            } else {
                pace(session, index)?
            }
            if sort::is_nan(&item) || table_of(&seen).insert(session, &seen, &item, &Value::NULL)?.is_none() {
                list.push(item)?;
            }
        }
        Ok(())
    })
}
