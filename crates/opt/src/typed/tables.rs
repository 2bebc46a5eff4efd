//! Reads and writes of a table, as a search for the key and then an access by position. Searches for one key can then
//! be shared, and a value that is read can be borrowed like a field.

use nyash_kernel::{Intrinsic, Tag};
use nyash_mir::Op;
use nyash_mir::graph::ValueId;
use nyash_model::Symbol;
use nyash_model::hir::{CompareOp, Constant};

use super::build::{Builder, Site, Use};
use super::{Kind, Typed, TypedValue};
use crate::infer::{ITEMS, KEYS};
use crate::types::Type;

impl Builder<'_> {
    /// Whether a call of a table's intrinsic is worth taking apart. The keys of a literal are new, so there it is not.
    pub(super) fn searches_inline(&self, site: Site, key: Use) -> bool {
        !site.is_cold
            && !self.solver.types.tags(key.1).has(Tag::Variant)
            && !self.map_literals.contains(&site.span)
    }

    /// `general` makes the whole call, and `ty` is its result's type.
    pub(super) fn table_call(
        &mut self,
        intrinsic: Intrinsic,
        args: &[Use],
        ty: Type,
        general: impl FnOnce(&mut Self) -> ValueId,
    ) -> ValueId {
        let (position, is_present) = self.find(args[0], args[1]);
        match intrinsic {
            Intrinsic::TableHas => is_present,
            Intrinsic::TableGet => self.either(
                is_present,
                Some(ty),
                |builder| builder.entry(args[0], position),
                |builder| match args.get(2) {
                    Some(&default) => builder.retain(default),
                    None => builder.null(),
                },
            ),
            _ => {
                let replace = |builder: &mut Self| {
                    let value = (builder.retain(args[2]), args[2].1);
                    builder.set_entry(args[0], position, value);
                    builder.null()
                };
                self.either(is_present, Some(ty), replace, general)
            }
        }
    }

    /// `table.name`, or with a value as the second operand, `table.name = value`.
    pub(super) fn entry_as_field(&mut self, site: Site, name: Symbol, args: &[Use]) -> ValueId {
        let key = self.constant(Constant::Text(name), Type::TEXT);
        let (position, is_present) = self.find(args[0], key);
        let present = |builder: &mut Self| match args.get(1) {
            Some(&value) => {
                builder.set_entry(args[0], position, value);
                ValueId(0)
            }
            None => builder.entry(args[0], position),
        };
        let absent = |builder: &mut Self| {
            // Reading what is not there raises.
            builder.block.into_iter().for_each(|block| builder.graph[block].cold = args.len() == 1);
            let outcome = builder.evaluate(site, args);
            builder.work(site, Kind::Mir(site.op), args, outcome)
        };
        self.either(is_present, site.op.result().map(|_| site.ty), present, absent)
    }

    /// The key's position, and whether it has one.
    fn find(&mut self, table: Use, key: Use) -> (Use, ValueId) {
        let position = (self.load(Kind::Find, &[table, key], table.1, KEYS, Type::INTEGER), Type::INTEGER);
        let args = [position, self.constant(Constant::Integer(0), Type::INTEGER)];
        (
            position,
            self.simple(Kind::Mir(Op::Compare(CompareOp::GreaterOrEqual)), &args, Some(TypedValue::ANSWER)),
        )
    }

    fn entry(&mut self, table: Use, position: Use) -> ValueId {
        let held = self.solver.read(table.1, ITEMS);
        self.load(Kind::Entry, &[table, position], table.1, ITEMS, held)
    }

    fn set_entry(&mut self, table: Use, position: Use, value: Use) {
        let held = self.solver.read(table.1, ITEMS);
        let op = Typed::new(Kind::SetEntry { held }, &[table.1, position.1, value.1]);
        let op = Typed { writes: self.writes_over(table.1, ITEMS, held), ..op };
        self.push(op, &[table.0, position.0, value.0], None, None, Default::default());
    }
}
