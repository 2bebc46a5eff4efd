//! The methods that the language gives every value, unless its class has its own.

use nyash_model::hir::{FIRST_ONLY, FORMAT, FormatSpec, OWNS_CHILD, PASSES, POWER, STEPPED};

use crate::dispatch::slots_of;
use crate::{ErrorKind, Intrinsic, NativeMethod, Of, ProvidedClass, Raised, Session, Signature, Tag, Value};

pub(crate) fn methods() -> Vec<NativeMethod> {
    let (text, integer) = (Signature::gives(Of::Text), Signature::gives(Of::Integer));
    // SAFETY: each is one operation of the kernel, which does what its signature says.
    unsafe {
        vec![
            NativeMethod::trusted("toString", 0, |session, this, _| session.display(this))
                .with_signature(text.displaying()),
            // It calls no `toString`, but a host's box may call anything as it shows itself.
            NativeMethod::trusted("inspect", 0, |session, this, _| session.inspect(this))
                .with_signature(text.displaying()),
            NativeMethod::trusted("typeName", 0, |session, this, _| session.text(session.type_name(this)))
                .with_signature(text)
                .with_intrinsic(Intrinsic::TypeName),
            NativeMethod::trusted("equals", 1, |session, this, args| {
                session.equal(this, &args[0]).map(Value::from)
            })
            .with_signature(Signature::gives(Of::Bool))
            .with_intrinsic(Intrinsic::Equal),
            NativeMethod::trusted("is", 1, |session, this, args| {
                Ok(session.is(this, type_name(session, &args[0])?).into())
            })
            .with_signature(Signature::gives(Of::Bool))
            .with_intrinsic(Intrinsic::Is),
            NativeMethod::trusted("as", 1, |session, this, args| {
                let name = type_name(session, &args[0])?;
                if session.is(this, name) {
                    return Ok(this.clone());
                }
                Err(session.raise(
                    ErrorKind::Type,
                    format!("expected {name:.200}, found {}", session.type_name(this)),
                ))
            })
            .with_signature(Signature::gives(Of::Receiver)),
            NativeMethod::trusted("fini", 0, |session, this, _| session.finalise(this).map(Value::from))
                .with_signature(Signature::gives(Of::Null).finalising()),
            NativeMethod::trusted(FORMAT, 3, |session, this, args| {
                let spec = FormatSpec::unpack(this.as_integer().unwrap_or_default());
                session.format_sized(&args[0], spec, &args[1], &args[2])
            })
            .with_signature(text.displaying()),
            NativeMethod::trusted(POWER, 1, |session, this, args| session.power(this, &args[0]))
                .with_signature(integer),
            NativeMethod::trusted(PASSES, 3, |session, this, args| {
                session.passes(this, &args[0], &args[1], args[2].as_bool() == Some(true)).map(Value::from)
            })
            .with_signature(integer),
            NativeMethod::trusted(STEPPED, 1, |session, this, args| {
                Ok(session.range_bound(this)?.wrapping_add(session.range_bound(&args[0])?).into())
            })
            .with_signature(integer)
            .with_intrinsic(Intrinsic::WrappingAdd),
            NativeMethod::trusted(OWNS_CHILD, 0, |_, this, _| {
                let holders =
                    this.as_record().and_then(|slots| slots.holders_of(slots.len().checked_sub(1)?));
                Ok((holders == Some(1)).into())
            })
            .with_signature(Signature::gives(Of::Bool))
            .with_intrinsic(Intrinsic::OwnsLastSlot),
            NativeMethod::trusted(FIRST_ONLY, 0, |_, this, _| Ok(this.clone()))
                .with_signature(Signature::gives(Of::Receiver)),
        ]
    }
}

/// The class of variants that have parts. Its `equals` calls theirs, so no signature could tell the truth about it.
pub(crate) fn variant_with_parts() -> ProvidedClass {
    let equals = |session: &Session, this: &Value, args: &[Value]| {
        if this.class() != args[0].class() {
            return Ok(false.into());
        }
        let (left, right) = (slots_of(this), slots_of(&args[0]));
        session.nested(|| {
            for slot in 0..left.len() {
                if !session.equals(&left.get(slot), &right.get(slot))? {
                    return Ok(false.into());
                }
            }
            Ok(true.into())
        })
    };
    // SAFETY: it gives a bool.
    ProvidedClass::new("").method(unsafe { NativeMethod::trusted("equals", 1, equals) })
}

impl Session {
    /// `left.equals(right)`, for what holds the two. Unlike [`Self::equal`], it may run Nyash code.
    pub fn equals(&self, left: &Value, right: &Value) -> Result<bool, Raised> {
        self.poll()?;
        if left.tag() <= Tag::Text {
            return self.equal(left, right);
        }
        self.truth(&self.call_protocol(left, "equals", std::slice::from_ref(right))?)
    }
}

fn type_name<'a>(session: &Session, name: &'a Value) -> Result<&'a str, Raised> {
    name.as_str().ok_or_else(|| {
        session.raise(
            ErrorKind::Type,
            format!("a type is named by a string, not by {}", session.type_name(name)),
        )
    })
}
