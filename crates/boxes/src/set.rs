//! SetBox: the table of a map, with keys alone.

use std::any::TypeId;

use nyash_kernel::{
    Contents, Intrinsic, Iteration, NyashBox, Of, Outcome, Packed, Portable, Printer, ProvidedClass,
    Provider, Raised, Session, Signature, Storage, Table, Value,
};
use nyash_model::hir::FIRST_ONLY;

use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::collection::all;
use crate::gives::{self, ITEMS};
use crate::promise::Inlined;

const GIVEN: Of = Of::Items(&Of::Arg(0));
/// Bytes that take longer to compare than a poll takes.
const LONG_TEXT: usize = 1024;
const SUBSET: Signature = gives::holding("SetBox", &ITEMS);

#[derive(Default)]
#[repr(transparent)]
struct Set(Table);

impl Set {
    fn members(&self) -> impl Iterator<Item = Value> {
        self.0.iter().map(|(member, _)| member)
    }
}

impl NyashBox for Set {
    const CONTENTS: Contents<Self> =
        crate::promise::contents(|this, tracer| this.0.trace(tracer), |this, release| this.0.drain(release));

    fn display(&self, this: &Value, printer: &mut Printer) -> Result<(), Raised> {
        printer.container(this, "Set{", "}", self.members(), |printer, member| printer.value(&member))
    }

    fn items(&self) -> Option<Vec<Value>> {
        Some(self.members().collect())
    }

    fn pack(&self, _: &Session, held: &mut Vec<Value>) -> Packed {
        held.extend(self.members());
        Ok(Some(Box::new(PackedSet)))
    }
}

struct PackedSet;

impl Portable for PackedSet {
    fn unpack(&self, session: &Session) -> Outcome {
        session.native(Set::default())
    }

    fn fill(&self, session: &Session, this: &Value, held: &[Value]) -> Result<(), Raised> {
        add_all(session, this.clone(), held.iter().cloned()).map(drop)
    }
}

pub fn provider() -> Provider {
    let class = LazyClass::new("SetBox", Storage::State(TypeId::of::<Set>()), methods)
        .with_iteration(Iteration::Members);
    Provider::new("kernel:set@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .constructor(method("SetBox", 0, gives::fresh("SetBox"), |c| c.session.native(Set::default())))
        .constructor(method("SetBox", 1, gives::holding("SetBox", &GIVEN), |c| {
            new_set(c.session, c.list(0)?.iter())
        }))
        .method(method("add", 1, gives::BOOL.storing(Of::Arg(0)), |c| {
            Ok(this(c).0.insert(c.session, c.this, &c.args[0], &Value::NULL)?.is_none())
        }))
        .method(
            method("has", 1, gives::BOOL, |c| this(c).0.has(c.session, &c.args[0]))
                .inlined_as(Intrinsic::TableHas),
        )
        .method(method("remove", 1, gives::BOOL.changing(), |c| {
            Ok(this(c).0.remove(c.session, c.this, &c.args[0])?.is_some())
        }))
        .method(
            method("size / length / len", 0, gives::INTEGER, |c| Ok(this(c).0.len()))
                .inlined_as(Intrinsic::TableLength),
        )
        .method(
            method("isEmpty", 0, gives::BOOL, |c| Ok(this(c).0.is_empty()))
                .inlined_as(Intrinsic::TableIsEmpty),
        )
        .method(method("clear / fini", 0, gives::NULL.changing(), |c| {
            this(c).0.clear(c.session, c.this);
            Ok(())
        }))
        .method(
            method("values", 0, gives::LIST_OF_ITEMS, |c| this(c).0.list_of_keys(c.session))
                .inlined_as(Intrinsic::TableKeys),
        )
        .method(method("union", 1, gives::holding("SetBox", &Of::Either(&[ITEMS, GIVEN])), |c| {
            let (other, union) = (other(c)?, c.session.native(Set::default())?);
            table_of(&union).copy_from(c.session, &union, &this(c).0)?;
            add_all(c.session, union, other.members())
        }))
        .method(method("intersect", 1, SUBSET, |c| subset(c, true)))
        .method(method("difference", 1, SUBSET, |c| subset(c, false)))
        .method(method(FIRST_ONLY, 0, SUBSET, |c| new_set(c.session, this(c).members().take(1))))
        // Members compare with `==`, so unlike other collections' `equals` this one calls no Nyash code.
        .method(method("equals", 1, gives::BOOL, |c| match c.args[0].state::<Set>() {
            Some(other) if other.0.len() == this(c).0.len() => {
                all(this(c).members(), |member| other.0.has(c.session, &member))
            }
            _ => Ok(false),
        }))
}

#[inline]
fn this<'a>(c: &Call<'a>) -> &'a Set {
    c.state()
}

/// False for what is no SetBox.
pub fn has_member(session: &Session, set: &Value, member: &Value) -> Result<bool, Raised> {
    set.state::<Set>().map_or(Ok(false), |set| set.0.has(session, member))
}

fn other<'a>(c: &Call<'a>) -> Result<&'a Set, Raised> {
    c.args[0].state().ok_or_else(|| c.wrong_type(0, "a SetBox"))
}

/// The members that the argument has too, or those that it lacks.
fn subset(c: &Call, shared: bool) -> Outcome {
    let (session, other, subset) = (c.session, other(c)?, c.session.native(Set::default())?);
    table_of(&subset).copy_some_from(session, &subset, &this(c).0, |member| {
        pace(session, member)?;
        Ok(other.0.has(session, member)? == shared)
    })?;
    Ok(subset)
}

fn new_set(session: &Session, members: impl Iterator<Item = Value>) -> Outcome {
    add_all(session, session.native(Set::default())?, members)
}

fn table_of(set: &Value) -> &Table {
    &set.state::<Set>().expect("it was made as a set").0
}

fn add_all(session: &Session, set: Value, members: impl Iterator<Item = Value>) -> Outcome {
    let table = table_of(&set);
    for member in members {
        pace(session, &member)?;
        table.insert(session, &set, &member, &Value::NULL)?;
    }
    Ok(set)
}

/// Finding a member may compare two long strings.
#[inline]
fn pace(session: &Session, member: &Value) -> Result<(), Raised> {
    if member.as_str().is_some_and(|text| text.len() > LONG_TEXT) { session.poll() } else { Ok(()) }
}

/// The members of a SetBox in their order, or `None` for any other value.
pub fn set_members(set: &Value) -> Option<impl Iterator<Item = Value>> {
    set.state().map(Set::members)
}
