//! Reads and writes of a table, as a search for the key and then an access by position. Searches for one key can then
//! be shared, and a value that is read can be borrowed like a field.

use nyash_kernel::{Intrinsic, Tag};
use nyash_mir::Op;
use nyash_mir::graph::{Terminator, ValueId, Values};
use nyash_mir::verify::Ownership;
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
        let null = |builder: &mut Self| builder.constant(Constant::Null, Type::NULL).0;
        match intrinsic {
            Intrinsic::TableHas => is_present,
            Intrinsic::TableGet => self.either(
                is_present,
                Some(ty),
                |builder| builder.entry(args[0], position),
                |builder| match args.get(2) {
                    Some(&default) => builder.retain(default),
                    None => null(builder),
                },
            ),
            _ => {
                let replace = |builder: &mut Self| {
                    let value = (builder.retain(args[2]), args[2].1);
                    builder.set_entry(args[0], position, value);
                    null(builder)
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
        let answer = TypedValue { ty: Type::BOOL, ownership: Ownership::Bool };
        (position, self.simple(Kind::Mir(Op::Compare(CompareOp::GreaterOrEqual)), &args, Some(answer)))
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

    /// Goes one of two ways, which meet again. Each gives a value if there is a type for it.
    fn either(
        &mut self,
        condition: ValueId,
        ty: Option<Type>,
        then: impl FnOnce(&mut Self) -> ValueId,
        otherwise: impl FnOnce(&mut Self) -> ValueId,
    ) -> ValueId {
        let [yes, no, merge] = [(); 3].map(|()| self.graph.add_block());
        let result = ty.map(|ty| self.graph.add_param(merge, TypedValue::owned(ty)));
        let mut is_merged = false;
        let mut finish = |builder: &mut Self, value: ValueId| {
            is_merged |= builder.block.is_some();
            builder.terminate(Terminator::Jump(merge, result.map(|_| value).into_iter().collect::<Values>()));
        };
        self.terminate(Terminator::Branch(condition, yes, no));
        self.block = Some(yes);
        let value = then(self);
        finish(self, value);
        self.block = Some(no);
        let value = otherwise(self);
        finish(self, value);
        self.block = is_merged.then_some(merge);
        result.unwrap_or(ValueId(0))
    }
}
