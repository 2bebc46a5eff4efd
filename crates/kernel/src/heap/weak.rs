//! Weak references. A cell has at most one WeakBox at a time, so two made from the same box are `==` by identity.
//!
//! The WeakBox keeps its target's tag and address as two integers, which are cleared when the target is freed.

use nyash_model::hir::UnaryOp;

use super::layout::{FINALISED, HAS_FINALISER, Header, WEAKLY_HELD};
use super::release::slots;
use crate::protocol::{self, refusal};
use crate::{ClassId, Outcome, Raw, Session, Tag, Value};

impl Session {
    /// `weak target`
    pub fn weaken(&self, target: &Value) -> Outcome {
        if target.is_null() || target.class() == ClassId::WEAK {
            return Ok(target.clone());
        }
        if !protocol::operands_of(UnaryOp::Weak).has(target.tag()) {
            return Err(self.refuse(|found| refusal::operand(UnaryOp::Weak, found), target));
        }
        let cell = target.raw().cell();
        let known = self.heap.weak_boxes.borrow().get(&cell).copied();
        // SAFETY: `target` is alive, and the table lists only live WeakBoxes.
        unsafe {
            if let Some(weak) = known {
                return Ok(Raw::of(Tag::Record, weak).retain().into_value());
            }
            let parts = [target.tag() as i64, target.raw().bits as i64].map(Value::from);
            let weak = self.record(Tag::Record, ClassId::WEAK, HAS_FINALISER, parts.into_iter());
            (*cell).flags |= WEAKLY_HELD;
            self.heap.weak_boxes.borrow_mut().insert(cell, weak.raw().cell());
            Ok(weak)
        }
    }

    /// The box that a WeakBox refers to, or null once that is finalised.
    pub fn upgrade(&self, weak: &Value) -> Value {
        if weak.class() != ClassId::WEAK {
            return Value::NULL;
        }
        // SAFETY: a WeakBox's address is cleared before its target is freed.
        unsafe {
            match target_of(weak.raw().cell()) {
                Some(target) if (*target.cell()).flags & FINALISED == 0 => target.retain().into_value(),
                _ => Value::NULL,
            }
        }
    }

    pub(super) unsafe fn forget_weak_target(&self, target: *mut Header) {
        if let Some(weak) = self.heap.weak_boxes.borrow_mut().remove(&target) {
            // SAFETY: the table lists only live WeakBoxes.
            unsafe { slots(weak).fill(Raw::NULL) }
        }
    }

    pub(super) unsafe fn forget_weak_box(&self, weak: *mut Header) {
        // SAFETY: the caller passes a live WeakBox, whose target is alive if it has one.
        unsafe {
            if let Some(target) = target_of(weak) {
                (*target.cell()).flags &= !WEAKLY_HELD;
                self.forget_weak_target(target.cell());
            }
        }
    }
}

unsafe fn target_of(weak: *mut Header) -> Option<Raw> {
    // SAFETY: the caller passes a live WeakBox.
    let &mut [tag, address] = (unsafe { slots(weak) }) else { return None };
    (tag.tag == Tag::Integer).then(|| Raw { tag: Tag::ALL[tag.bits as usize], bits: address.bits })
}
