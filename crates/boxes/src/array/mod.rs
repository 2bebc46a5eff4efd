//! ArrayBox, on the kernel's lists. A callback may change the array, so methods hold positions and never references.

mod reshape;

use std::cmp::Ordering;

use nyash_kernel::{
    Callback, Each, ErrorKind, Intrinsic, Iteration, List, Of, Outcome, ProvidedClass, Provider, Raised,
    Session, Signature, Storage, Value,
};
use nyash_model::hir::BinaryOp;

use crate::call::{
    Call, OWN_RECEIVER, clamp_from_end, method, position_or_minus_one, to_index, to_index_from_end,
};
use crate::class::LazyClass;
use crate::collection::{all, new_list, position, try_collect};
use crate::gives::{self, ITEMS};
use crate::holders::{HOLDERS, as_array, list_of};
use crate::promise::Inlined;
use crate::sort;

pub const EACH: &[Of] = &[ITEMS];
const REORDERS: Signature = Signature::gives(Of::Receiver).changing();
const BY_KEY: Signature = gives::ITEM_OR_NULL.calling(0, EACH).ordering(Of::CallbackResult);
const FOLDED: Of = Of::Either(&[Of::Arg(0), Of::CallbackResult]);
const BOTH: Signature = Signature::gives(Of::List(&Of::Either(&[ITEMS, Of::Items(&Of::Arg(0))])));

pub fn provider() -> Provider {
    let class = LazyClass::new("ArrayBox", Storage::Builtin, methods).with_iteration(Iteration::Indexed);
    Provider::new("kernel:array@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    let class = class
        .constructor(
            method("ArrayBox", 0, Signature::gives(Of::List(&Of::Nothing)), |c| {
                c.session.list_with_capacity(0)
            })
            .inlined_as(Intrinsic::NewList),
        )
        .constructor(method("ArrayBox", 2, Signature::gives(Of::List(&Of::Arg(1))), |c| {
            let count = c.count(0)?;
            new_list(c.session, count, |list| list.push_many(&c.args[1], count))
        }))
        .method(
            method("length / size / len", 0, gives::INTEGER, |c| Ok(this(c).len()))
                .inlined_as(Intrinsic::ListLength),
        )
        .method(
            method("isEmpty", 0, gives::BOOL, |c| Ok(this(c).is_empty())).inlined_as(Intrinsic::ListIsEmpty),
        )
        .method(
            method("get", 1, gives::ITEM_OR_NULL, |c| element(c, to_index(c.integer(0)?)))
                .inlined_as(Intrinsic::ListGet),
        )
        .method(method("set", 2, gives::NULL.storing(Of::Arg(1)), set).inlined_as(Intrinsic::ListSet))
        .method(
            method("push", 1, gives::NULL.storing(Of::Arg(0)), |c| this(c).push(c.args[0].clone()))
                .inlined_as(Intrinsic::ListPush),
        )
        .method(
            method("pop", 0, gives::ITEM_OR_NULL.changing(), |c| {
                let last = this(c).pop();
                this(c).trim();
                Ok(last.unwrap_or_default())
            })
            .inlined_as(Intrinsic::ListPop),
        )
        .method(
            method("at", 1, gives::ITEM_OR_NULL, |c| {
                element(c, to_index_from_end(c.integer(0)?, this(c).len()))
            })
            .inlined_as(Intrinsic::ListAt),
        )
        .method(method("first", 0, gives::ITEM_OR_NULL, |c| element(c, 0)).inlined_as(Intrinsic::ListFirst))
        .method(
            method("last", 0, gives::ITEM_OR_NULL, |c| element(c, to_index_from_end(-1, this(c).len())))
                .inlined_as(Intrinsic::ListLast),
        )
        .method(method("insert", 2, gives::NULL.storing(Of::Arg(1)), insert))
        .method(method("remove", 1, Signature::gives(ITEMS).changing(), |c| {
            let position = c.integer(0)?;
            let removed = this(c).remove(to_index(position));
            this(c).trim();
            removed.ok_or_else(|| c.outside(position, this(c).len()))
        }))
        .method(method("clear / fini", 0, gives::NULL.changing(), clear))
        .method(method("indexOf", 1, gives::INTEGER, |c| index_of(c).map(position_or_minus_one)))
        .method(method("contains", 1, gives::BOOL, |c| Ok(index_of(c)?.is_some())))
        .method(method("copy", 0, gives::LIST_OF_ITEMS, copy))
        .method(method("slice", 1..=2, gives::LIST_OF_ITEMS, |c| {
            let positions = c.range(this(c).len(), clamp_from_end)?;
            new_list(c.session, positions.len(), |list| list.extend_from(this(c), positions))
        }))
        .method(method("concat", 1, BOTH, |c| {
            let (first, second) = (this(c), c.list(0)?);
            new_list(c.session, first.len() + second.len(), |list| {
                [first, second].into_iter().try_for_each(|part| list.extend_from(part, 0..part.len()))
            })
        }))
        .method(method("join", 1, gives::TEXT.displaying(), join))
        .method(method("reverse", 0, REORDERS, |c| {
            this(c).reverse();
            Ok(c.this.clone())
        }))
        .method(method("sort", 0, REORDERS.ordering(ITEMS), |c| {
            sort::by_value(c.session, this(c)).map(|()| c.this.clone())
        }))
        .method(method("sort", 1, REORDERS.calling(0, &[ITEMS, ITEMS]), |c| {
            sort::by_comparator(c.session, this(c), &c.callback(0)?).map(|()| c.this.clone())
        }))
        .method(method("sortBy", 1, REORDERS.calling(0, EACH).ordering(Of::CallbackResult), |c| {
            sort::by_key(c.session, this(c), &c.callback(0)?).map(|()| c.this.clone())
        }))
        .method(
            method("map", 1, Signature::gives(Of::List(&Of::CallbackResult)).calling(0, EACH), |c| {
                let function = c.callback(0)?;
                try_collect(c.session, this(c).len(), this(c).iter().map(|item| function.call([&item])))
            })
            .inlined_as(Intrinsic::ListEach(Each::Map)),
        )
        .method(
            method("filter", 1, gives::LIST_OF_ITEMS.calling(0, EACH), |c| {
                try_collect(c.session, 0, accepted(c)?)
            })
            .inlined_as(Intrinsic::ListEach(Each::Filter)),
        )
        .method(
            method("reduce", 2, Signature::gives(FOLDED).calling(1, &[FOLDED, ITEMS]), |c| {
                let function = c.callback(1)?;
                this(c).iter().try_fold(c.args[0].clone(), |folded, item| function.call([&folded, &item]))
            })
            .inlined_as(Intrinsic::ListEach(Each::Fold)),
        )
        .method(
            method("forEach", 1, gives::NULL.calling(0, EACH), |c| {
                let function = c.callback(0)?;
                this(c).iter().try_for_each(|item| function.call([&item]).map(drop))
            })
            .inlined_as(Intrinsic::ListEach(Each::Visit)),
        )
        .method(
            method("find", 1, gives::ITEM_OR_NULL.calling(0, EACH), |c| {
                accepted(c)?.next().unwrap_or(Ok(Value::NULL))
            })
            .inlined_as(Intrinsic::ListEach(Each::Find)),
        )
        .method(
            method("findIndex", 1, gives::INTEGER.calling(0, EACH), |c| {
                first_tested(c, true).map(position_or_minus_one)
            })
            .inlined_as(Intrinsic::ListEach(Each::FindIndex)),
        )
        .method(
            method("any", 1, gives::BOOL.calling(0, EACH), |c| Ok(first_tested(c, true)?.is_some()))
                .inlined_as(Intrinsic::ListEach(Each::Any)),
        )
        .method(
            method("all", 1, gives::BOOL.calling(0, EACH), |c| Ok(first_tested(c, false)?.is_none()))
                .inlined_as(Intrinsic::ListEach(Each::All)),
        )
        .method(method("sum", 0, Signature::gives(Of::Either(&[Of::Integer, Of::Numbers(&ITEMS)])), sum))
        .method(method("min", 0, gives::ITEM_OR_NULL.ordering(ITEMS), |c| extreme(c, Ordering::Less)))
        .method(method("max", 0, gives::ITEM_OR_NULL.ordering(ITEMS), |c| extreme(c, Ordering::Greater)))
        .method(
            method("minBy", 1, BY_KEY, |c| extreme_by_key(c, Ordering::Less))
                .inlined_as(Intrinsic::ListEach(Each::Least)),
        )
        .method(
            method("maxBy", 1, BY_KEY, |c| extreme_by_key(c, Ordering::Greater))
                .inlined_as(Intrinsic::ListEach(Each::Greatest)),
        )
        .method(
            method("count", 1, gives::INTEGER.calling(0, EACH), |c| {
                accepted(c)?.try_fold(0_i64, |count, item| item.map(|_| count + 1))
            })
            .inlined_as(Intrinsic::ListEach(Each::Count)),
        )
        .method(method("extend", 1, gives::NULL.storing(Of::Items(&Of::Arg(0))), |c| {
            let items = as_array(c.session, &c.args[0])?.ok_or_else(|| c.wrong_type(0, HOLDERS))?;
            this(c).extend_from(list_of(&items), 0..list_of(&items).len())
        }))
        .method(method("fill", 1, gives::NULL.storing(Of::Arg(0)), fill))
        .method(method(
            "binarySearch",
            1,
            gives::INTEGER.ordering(Of::Either(&[ITEMS, Of::Arg(0)])),
            binary_search,
        ))
        .method(method("equals", 1, None, same_elements));
    reshape::methods(class)
}

#[inline]
pub fn this<'a>(c: &Call<'a>) -> &'a List {
    c.this.as_list().expect(OWN_RECEIVER)
}

#[inline]
fn element(c: &Call, index: usize) -> Outcome {
    Ok(this(c).get(index).unwrap_or_default())
}

fn set(c: &Call) -> Result<(), Raised> {
    let (list, position) = (this(c), c.integer(0)?);
    if to_index(position) >= list.len() {
        return insert(c);
    }
    drop(list.replace(to_index(position), c.args[1].clone()));
    Ok(())
}

fn insert(c: &Call) -> Result<(), Raised> {
    let (list, position) = (this(c), c.integer(0)?);
    if to_index(position) > list.len() {
        return Err(c.outside(position, list.len()));
    }
    list.insert(to_index(position), c.args[1].clone())
}

/// The array is empty before a finaliser runs, which takes a copy. Plain values have none, so they need no copy.
fn clear(c: &Call) -> Result<(), Raised> {
    let list = this(c);
    list.pop_plain();
    c.session.admit(list.len() * size_of::<Value>())?;
    let _released = list.take()?;
    list.trim();
    Ok(())
}

/// As in [`clear`], the old elements go last.
fn fill(c: &Call) -> Result<(), Raised> {
    let (list, len) = (this(c), this(c).len());
    c.session.admit(len * size_of::<Value>())?;
    list.pop_plain();
    let _released = list.take()?;
    list.push_many(&c.args[0], len)
}

#[inline]
pub fn copy(c: &Call) -> Outcome {
    new_list(c.session, this(c).len(), |list| list.extend_from(this(c), 0..this(c).len()))
}

/// The first position whose element is not less than the argument.
fn binary_search(c: &Call) -> Result<usize, Raised> {
    let (list, sought) = (this(c), &c.args[0]);
    let (mut start, mut end) = (0, list.len());
    while start < end {
        let middle = start.midpoint(end);
        let is_less = match list.get(middle) {
            Some(item) if let Some((a, b)) = item.as_integer().zip(sought.as_integer()) => a < b,
            Some(item) => sort::compare(c.session, &item, sought)?.is_lt(),
            None => false,
        };
        (start, end) = if is_less { (middle + 1, end) } else { (start, middle) };
    }
    Ok(start)
}

fn index_of(c: &Call) -> Result<Option<usize>, Raised> {
    this(c).position(c.session, &c.args[0])
}

fn join(c: &Call) -> Outcome {
    let separator = c.str(0)?;
    c.session.build_text(|printer| {
        this(c).iter().enumerate().try_for_each(|(index, item)| {
            if index > 0 && !separator.is_empty() {
                printer.text(separator)?;
            }
            match item.as_str() {
                Some(text) => printer.text(text),
                None => printer.value(&item),
            }
        })
    })
}

#[inline(always)]
fn test(session: &Session, predicate: &Callback<1>, item: &Value) -> Result<bool, Raised> {
    let answer = predicate.call([item])?;
    answer.as_bool().map_or_else(|| session.truth(&answer), Ok)
}

/// The elements for which the callback holds, each tested only when it is asked for.
fn accepted(c: &Call) -> Result<impl Iterator<Item = Outcome>, Raised> {
    let predicate = c.callback(0)?;
    let tested =
        move |item| test(c.session, &predicate, &item).map(|holds| holds.then_some(item)).transpose();
    Ok(this(c).iter().filter_map(tested))
}

/// The first position at which the callback's answer is the `wanted` one.
fn first_tested(c: &Call, wanted: bool) -> Result<Option<usize>, Raised> {
    let predicate = c.callback(0)?;
    position(this(c).iter(), |item| Ok(test(c.session, &predicate, &item)? == wanted))
}

fn sum(c: &Call) -> Outcome {
    let (summed, mut whole) = this(c).sum_of_integers();
    let mut items = this(c).iter_from(summed);
    let mut total = loop {
        let Some(item) = items.next() else { return Ok(whole.into()) };
        match item.as_integer().map(|integer| whole.checked_add(integer)) {
            Some(Some(total)) => whole = total,
            // This raises the operator's own error.
            Some(None) => return c.session.binary(BinaryOp::Add, &whole.into(), &item),
            None => break whole as f64 + summand(c, &item)?,
        }
    };
    for item in items {
        total += summand(c, &item)?;
    }
    Ok(total.into())
}

#[inline]
fn summand(c: &Call, item: &Value) -> Result<f64, Raised> {
    item.as_number().ok_or_else(|| {
        c.session.raise(ErrorKind::Type, format!("`sum` adds numbers, not {}", c.session.type_name(item)))
    })
}

/// The first element that has none on the `wanted` side of it, or NaN if there is one.
#[inline(always)]
fn extreme(c: &Call, wanted: Ordering) -> Outcome {
    let list = this(c);
    let mut best = list.get(0).unwrap_or_default();
    let mut index = 1;
    while index < list.len() {
        if let Some(integer) = best.as_integer() {
            best = extreme_of_run(list, &mut index, integer, Value::as_integer, wanted).into();
        } else if let Some(float) = best.as_float() {
            let ordered = |item: &Value| item.as_float().filter(|float| !float.is_nan());
            best = extreme_of_run(list, &mut index, float, ordered, wanted).into();
        }
        let Some(item) = list.get(index) else { break };
        c.session.poll()?;
        if c.session.order(&item, &best)?.map_or_else(|| sort::is_nan(&item), |order| order == wanted) {
            best = item;
        }
        index += 1;
    }
    Ok(best)
}

/// The first element whose key has none on the `wanted` side of it.
fn extreme_by_key(c: &Call, wanted: Ordering) -> Outcome {
    let (function, mut items) = (c.callback(0)?, this(c).iter());
    let Some(mut best) = items.next() else { return Ok(Value::NULL) };
    let mut best_key = function.call([&best])?;
    for item in items {
        let key = function.call([&item])?;
        let order = match key.as_integer().zip(best_key.as_integer()) {
            Some((key, best)) => key.cmp(&best),
            None => sort::compare_keys(c.session, &key, &best_key)?,
        };
        if order == wanted {
            (best, best_key) = (item, key);
        }
    }
    Ok(best)
}

/// Goes on from an index for as long as the elements are numbers of one type.
#[inline(always)]
fn extreme_of_run<T: PartialOrd>(
    list: &List,
    index: &mut usize,
    mut best: T,
    read: impl Fn(&Value) -> Option<T>,
    wanted: Ordering,
) -> T {
    while let Some(number) = list.get(*index).and_then(|item| read(&item)) {
        if number.partial_cmp(&best) == Some(wanted) {
            best = number;
        }
        *index += 1;
    }
    best
}

fn same_elements(c: &Call) -> Result<bool, Raised> {
    let Some(other) = c.args[0].as_list().filter(|other| other.len() == this(c).len()) else {
        return Ok(false);
    };
    c.session.nested(|| {
        let start = this(c).equal_numbers(other);
        all(this(c).iter_from(start).zip(other.iter_from(start)), |(left, right)| {
            c.session.equals(&left, &right)
        })
    })
}
