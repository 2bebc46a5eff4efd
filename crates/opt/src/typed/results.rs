//! Results as records of two slots, so that the passes treat them like any other box.

use nyash_infer::{ITEMS, Type};
use nyash_kernel::{ClassId, Tag, layout};
use nyash_mir::Op;
use nyash_mir::graph::ValueId;
use nyash_model::hir::{CompareOp, Constant};

use super::build::{Builder, Use};
use super::{Kind, TypedValue};

impl Builder<'_> {
    pub(super) fn new_result(&mut self, content: Use, is_ok: bool, ty: Type) -> ValueId {
        let slots = [(self.retain(content), content.1), self.constant(Constant::Bool(is_ok), Type::BOOL)];
        self.make(ty, Tag::Record, ClassId::RESULT, 0, &slots)
    }

    pub(super) fn result_is(&mut self, result: Use, is_ok: bool) -> ValueId {
        let found = (self.get(Some(result), layout::IS_OK, Type::BOOL), Type::BOOL);
        let args = [found, self.constant(Constant::Bool(is_ok), Type::BOOL)];
        self.simple(Kind::Mir(Op::Compare(CompareOp::Equal)), &args, Some(TypedValue::ANSWER))
    }

    pub(super) fn result_content(&mut self, result: Use, is_ok: bool, ty: Type) -> ValueId {
        let holds = self.result_is(result, is_ok);
        self.either(holds, Some(ty), |builder| builder.read_slot(result, ITEMS), Self::null)
    }
}
