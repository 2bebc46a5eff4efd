//! What each MIR operation does, by the kernel's general route. The VM and compiled code both fall back on this.

use nyash_kernel::{Outcome, Raw, Record, Session, Value, unchecked};
use nyash_model::hir::BinaryOp;

use crate::{Callable, Event, Expectation, Op, Place, Side, Test};

#[inline]
fn record(value: &Value) -> &Record {
    value.as_record().expect("the operation is only given values that have slots")
}

/// Gives null for an operation that has no result.
///
/// # Safety
/// The operation is the next of the running program. Its operands are alive, and the caller gives up a count on each one that the operation takes.
#[allow(clippy::unit_arg, reason = "`()` converts to null")]
#[inline] // So that it is compiled for speed with its callers, though this crate is compiled for size.
pub unsafe fn perform(session: &Session, op: &Op, operands: &[Raw]) -> Outcome {
    // SAFETY: by the contract. An operand that is taken is not used as a borrowed one.
    let (args, take) = unsafe { (Raw::as_values(operands), |raw: &Raw| raw.into_value()) };
    let (all, last) = (|| operands.iter().map(take), || take(&operands[operands.len() - 1]));
    let program = session.program();
    let cell = |place| match place {
        Place::SharedCapture(index) => record(&args[0]).capture(index),
        _ => args[0].clone(),
    };
    Ok(match *op {
        Op::Const(constant) => session.constant(constant),
        Op::Retain => args[0].clone(),
        Op::Release => drop(last()).into(),
        Op::Move => last(),
        Op::Assign => {
            drop(last());
            take(&operands[0])
        }
        Op::Load(Place::Global(id)) => session.global(id),
        Op::Load(Place::Capture(index)) => record(&args[0]).capture(index),
        Op::Load(place) => record(&cell(place)).get(0),
        Op::Store(Place::Global(id)) => session.set_global(id, last()).into(),
        // SAFETY: by the contract.
        Op::Store(place) => drop(unsafe { unchecked::replace_slot(record(&cell(place)), 0, last()) }).into(),
        // SAFETY: by the contract.
        Op::NewShared => unsafe { unchecked::shared_variable(session, last()) },

        Op::BinOp(op) => session.binary(op, &args[0], &args[1])?,
        Op::Compare(op) => session.compare(op, &args[0], &args[1])?.into(),
        Op::Unary(op) => session.unary(op, &args[0])?,
        Op::Truth => session.truth(&args[0])?.into(),
        Op::Is(Test::Null) => args[0].is_null().into(),
        Op::Is(Test::Type(test)) => session.runtime().passes(args[0].class(), test).into(),
        Op::Is(Test::Variant(id)) => (args[0].class() == session.runtime().variant_class(id)).into(),
        Op::Is(Test::Ok) => session.propagated(&args[0])?.is_ok().into(),
        Op::Is(Test::Selector(number)) => (args[0].as_integer() == Some(number.into())).into(),
        Op::Expect(Expectation::RangeBound) => session.range_bound(&args[0]).map(drop)?.into(),
        Op::Expect(Expectation::Order) => session.expect_order(&args[0]).map(drop)?.into(),
        Op::Expect(Expectation::Alive) => session.expect_alive(&args[0])?.into(),
        Op::Show(Some(Side::Left)) if args[0].is_null() => {
            session.binary(BinaryOp::Add, &args[0], &session.text("")?)?
        }
        Op::Show(Some(Side::Right)) if args[0].is_null() => {
            session.binary(BinaryOp::Add, &session.text("")?, &args[0])?
        }
        Op::Show(_) if !args[0].tag().is_counted() => args[0].clone(),
        Op::Show(_) => session.display(&args[0])?,
        Op::Format(ref spec) => session.format(&args[0], spec)?,
        Op::Join => session.join(args)?,

        // SAFETY: by the contract.
        Op::NewBox(id) => unsafe { unchecked::blank_box(session, id) },
        // SAFETY: by the contract.
        Op::Abandon => unsafe { unchecked::abandon(session, &args[0]) }.into(),
        Op::Construct(id) => session.ny_new_box(session.runtime().box_class(id), args)?,
        Op::NewProvided(name) => session.ny_new_box(session.provided_class(&program[name])?, args)?,
        // SAFETY: by the contract.
        Op::NewVariant(id) => unsafe { unchecked::variant(session, id, all()) },
        // SAFETY: by the contract.
        Op::Make(id) => unsafe { unchecked::builtin_box(session, id, all()) },
        Op::NewArray => {
            let mut elements = all();
            let array = session.array_literal(&mut elements);
            elements.for_each(drop);
            array?
        }
        Op::NewMap => session.map_literal(args)?,
        // SAFETY: by the contract.
        Op::NewClosure(id) => unsafe { unchecked::closure(session, id, all()) },
        Op::Part(slot) => record(&args[0]).get(slot),
        Op::Fill(slot) | Op::Vacate(slot) => {
            // SAFETY: by the contract.
            drop(unsafe { unchecked::replace_slot(record(&args[0]), slot, last()) }).into()
        }
        Op::GetField(selector) => session.get_field(&args[0], selector)?,
        Op::SetField(selector) => session.set_field(&args[0], selector, last())?.into(),

        // SAFETY: by the contract.
        Op::Call(id) => unsafe { unchecked::run_function(session, id, args) }?,
        Op::BoxCall(selector) => session.ny_call_method(&args[0], selector, &args[1..])?,
        Op::CallValue => session.call_value(&args[0], &args[1..])?,
        Op::ExternCall(name) => session.call_extern(&program[name], args)?,
        Op::ParentCall { parent, method } => session.call_parent(&args[0], parent, method, &args[1..])?,
        // SAFETY: by the contract.
        Op::Spread(callable) => unsafe { spread(session, callable, args) }?,

        Op::LoopKeys => session.loop_keys(&args[0])?,
        Op::LoopItems { with_keys } => session.loop_items(&args[0], with_keys)?,
        Op::SequenceLength => session.sequence_length(&args[0])?.into(),
        Op::SequenceItem => session.sequence_item(&args[0], operands[1].bits as i64)?,
        Op::Safepoint => session.safepoint()?.into(),

        Op::Throw => return Err(session.throw(last())),
        Op::Fail(fault, message) => return Err(session.raise(fault.into(), &program[message])),
        Op::NoMatch => return Err(session.no_match(&args[0])),
        Op::Refuse(fault, wanted) => return Err(session.misfit(fault.into(), &program[wanted], &args[0])),
        Op::ErrorFits(filter) => session.error_fits(filter).into(),
        Op::Catch => session.catch(),
        Op::SuspendError => session.suspend_error()?.into(),
        Op::ResumeError => (_ = session.resume_error()).into(),
        Op::SupersedeError => (_ = session.supersede_error()).into(),

        Op::Mark(id) => session.reach(id)?.into(),
        Op::Observe(event) => observe(session, event, args).into(),
    })
}

#[inline(never)]
fn observe(session: &Session, event: Event, args: &[Value]) {
    let Some(observer) = session.observer() else { return };
    match event {
        Event::Enter(extent) => observer.enter(session, extent, &args[0]),
        Event::Leave => observer.leave(session),
        Event::Assign(local) => observer.assign(session, local, &args[0]),
    }
}

/// # Safety
/// As for [`perform`].
#[inline(never)]
unsafe fn spread(session: &Session, callable: Callable, operands: &[Value]) -> Outcome {
    // SAFETY: by the contract, and no call takes an operand.
    session.spreading(operands, |args| unsafe {
        match callable {
            Callable::Function(id) => unchecked::call_function(session, id, args),
            _ => perform(session, &callable.op(), &args.iter().map(Value::raw).collect::<Vec<_>>()),
        }
    })
}
