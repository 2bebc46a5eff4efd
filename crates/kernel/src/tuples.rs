//! TupleBox. The tuples of one length are a variant, which gives them their `==`, their hash and their layout.

use std::cmp::Ordering;

use nyash_model::hir::COMPARE_TO;

use crate::dispatch::slots_of;
use crate::protocol::method::{GET, LENGTH, SET};
use crate::{
    ClassId, ClassKind, ErrorKind, Intrinsic, Iteration, NativeMethod, NyashRuntime, Of, Outcome,
    ProvidedClass, Raised, Session, Signature, Value, universal,
};

const PARTS: Of = Of::Items(&Of::Receiver);

pub(crate) fn class() -> ProvidedClass {
    let get = |session: &Session, this: &Value, args: &[Value]| {
        let refusal = |found: &str| format!("a position in a tuple is an integer, not {found}");
        let position = args[0].as_integer().ok_or_else(|| session.refuse(refusal, &args[0]))?;
        Ok(usize::try_from(position)
            .ok()
            .and_then(|position| parts(this).get(position))
            .cloned()
            .unwrap_or_default())
    };
    let set = |session: &Session, _: &Value, _: &[Value]| {
        Err(session.raise(ErrorKind::Type, "a tuple cannot be changed; make another, or use an array"))
    };
    let compare = |session: &Session, this: &Value, args: &[Value]| {
        Ok(session.order(this, &args[0])?.map_or(f64::NAN.into(), |order| (order as i64).into()))
    };
    // SAFETY: each does what its signature says, and a tuple's items are its parts.
    let methods = unsafe {
        [
            NativeMethod::trusted(GET, 1, get)
                .with_signature(Signature::gives(Of::Either(&[PARTS, Of::Null])))
                .with_intrinsic(Intrinsic::TuplePart),
            NativeMethod::trusted(SET, 2, set).with_signature(Signature::gives(Of::Null)),
            NativeMethod::trusted(LENGTH, 0, |_, this, _| Ok((parts(this).len() as i64).into()))
                .with_signature(Signature::gives(Of::Integer))
                .with_intrinsic(Intrinsic::TupleLength),
            NativeMethod::trusted("toArray", 0, |session, this, _| session.list(parts(this).iter().cloned()))
                .with_signature(Signature::gives(Of::List(&PARTS))),
            NativeMethod::trusted(COMPARE_TO, 1, compare).with_signature(
                Signature::gives(Of::Either(&[Of::Integer, Of::Float]))
                    .ordering(Of::Either(&[Of::Receiver, Of::Arg(0)])),
            ),
        ]
    };
    methods
        .into_iter()
        .fold(universal::variant_with_parts(), ProvidedClass::method)
        .with_iteration(Iteration::Indexed)
}

fn parts(tuple: &Value) -> &[Value] {
    slots_of(tuple).parts()
}

impl NyashRuntime {
    #[inline]
    pub fn is_tuple(&self, class: ClassId) -> bool {
        matches!(self.class(class).kind, ClassKind::Variant(id) if self.program()[id].is_tuple)
    }
}

impl Session {
    /// `(first, second)`
    #[inline]
    pub fn pair(&self, first: Value, second: Value) -> Outcome {
        let id = self.program().pair.ok_or_else(|| self.no_provider())?;
        Ok(self.variant(id, [first, second].into_iter()))
    }

    /// The parts of a tuple.
    #[inline]
    pub fn as_tuple<'v>(&self, value: &'v Value) -> Option<&'v [Value]> {
        self.runtime().is_tuple(value.class()).then(|| parts(value))
    }

    /// Part by part, and then the shorter first.
    pub(crate) fn order_of_tuples(
        &self,
        left: &[Value],
        right: &[Value],
    ) -> Result<Option<Ordering>, Raised> {
        self.nested(|| {
            for (left, right) in left.iter().zip(right) {
                match self.order(left, right)? {
                    Some(Ordering::Equal) => {}
                    order => return Ok(order),
                }
            }
            Ok(Some(left.len().cmp(&right.len())))
        })
    }
}
