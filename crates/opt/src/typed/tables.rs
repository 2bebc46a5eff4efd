//! Reads and writes of a table, as a search for the key and then an access by position. Searches for one key can then
//! be shared, and a value that is read can be borrowed like a field.

use nyash_infer::{ITEMS, Type, record_keys};
use nyash_kernel::{Intrinsic, Tag, layout};
use nyash_mir::Op;
use nyash_mir::graph::ValueId;
use nyash_model::Symbol;
use nyash_model::hir::{CompareOp, Constant};

use super::build::{Builder, MirSite, NO_VALUE, Use};
use super::{Kind, TypedValue};

impl Builder<'_> {
    /// Whether a map literal with these operands can be made in one instruction.
    pub(super) fn is_record(&self, args: &[Use]) -> bool {
        let literals: Vec<_> = args.iter().map(|(value, _)| self.literals.get(value).copied()).collect();
        record_keys(&literals).is_some() && self.solver.runtime().own_map_class().is_some()
    }

    pub(super) fn make_map(&mut self, site: MirSite, args: &[Use]) -> ValueId {
        let class = self.solver.runtime().own_map_class().expect("only the kernel's own maps are records");
        let mut pairs = args.to_vec();
        for value in pairs.iter_mut().skip(1).step_by(2) {
            value.0 = self.retain(*value);
        }
        let map = self.simple(Kind::MakeMap(class), &pairs, Some(TypedValue::owned(site.ty)));
        self.new_maps.insert(map);
        map
    }

    /// A `get`, a `has` or a `set` of a literal key as the access to a slot, if the maps are fixed records. `general` makes the
    /// whole call, and `ty` is its result's type.
    pub(super) fn record_call(
        &mut self,
        intrinsic: Intrinsic,
        args: &[Use],
        ty: Type,
        general: impl Fn(&mut Self) -> ValueId,
    ) -> Option<ValueId> {
        let present = |builder: &mut Self, records: Use, slot| match intrinsic {
            Intrinsic::TableHas => builder.constant(Constant::Bool(true), Type::BOOL).0,
            Intrinsic::TableGet => builder.read_slot(records, slot),
            _ => {
                let value = (builder.retain(args[2]), args[2].1);
                builder.set(Some(records), slot, value);
                builder.null()
            }
        };
        let absent = |builder: &mut Self, _| match intrinsic {
            Intrinsic::TableHas => builder.constant(Constant::Bool(false), Type::BOOL).0,
            Intrinsic::TableGet => builder.default_of(args),
            _ => general(builder),
        };
        let key = *self.literals.get(&args[1].0)?;
        let positions = self.solver.positions_of_key(args[0].1, key)?;
        Some(self.by_position(args[0], key, &positions, Some(ty), &present, &absent))
    }

    /// Finds out which of those positions a fixed record has the key at. `present` is then given its slot.
    fn by_position(
        &mut self,
        (map, maps): Use,
        key: Symbol,
        positions: &[(usize, Type)],
        ty: Option<Type>,
        present: &dyn Fn(&mut Self, Use, u32) -> ValueId,
        absent: &dyn Fn(&mut Self, Use) -> ValueId,
    ) -> ValueId {
        let &[(position, records), ref others @ ..] = positions else { return absent(self, (map, maps)) };
        let there = |builder: &mut Self| present(builder, (map, records), layout::entry_slot(position));
        let rest = self.solver.types.difference(maps, records);
        if rest.is_never() {
            return there(self);
        }
        let args = [(map, maps), self.constant(Constant::Text(key), Type::TEXT)];
        let is_there = self.simple(Kind::HasKeyAt(position), &args, Some(TypedValue::ANSWER));
        self.either(is_there, ty, there, |builder| {
            builder.by_position((map, rest), key, others, ty, present, absent)
        })
    }

    /// What a `get` gives for a key that is absent.
    fn default_of(&mut self, args: &[Use]) -> ValueId {
        match args.get(2) {
            Some(&default) => self.retain(default),
            None => self.null(),
        }
    }

    /// Whether a call of a table's intrinsic is worth taking apart. Where it adds a key, the search would be made twice.
    pub(super) fn searches_inline(&self, site: MirSite, intrinsic: Intrinsic, args: &[Use]) -> bool {
        let adds_key = intrinsic == Intrinsic::TableSet && self.new_maps.contains(&args[0].0);
        !site.is_cold && !adds_key && !self.solver.types.tags(args[1].1).has(Tag::Variant)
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
                |builder| builder.default_of(args),
            ),
            Intrinsic::TableGetOrCall => {
                self.either(is_present, Some(ty), |builder| builder.entry(args[0], position), general)
            }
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
    pub(super) fn entry_as_field(&mut self, site: MirSite, name: Symbol, args: &[Use]) -> ValueId {
        let ty = site.op.result().map(|_| site.ty);
        let absent = |builder: &mut Self, map: Use| {
            // Reading what is not there raises.
            if let Some(block) = builder.block {
                builder.graph[block].cold |= args.len() == 1;
            }
            builder.general(site, &[&[map], &args[1..]].concat())
        };
        if let Some(positions) = self.solver.positions_of_key(args[0].1, name) {
            let present = |builder: &mut Self, records: Use, slot| match args.get(1) {
                Some(&value) => {
                    builder.set(Some(records), slot, value);
                    NO_VALUE
                }
                None => builder.read_slot(records, slot),
            };
            return self.by_position(args[0], name, &positions, ty, &present, &absent);
        }
        let key = self.constant(Constant::Text(name), Type::TEXT);
        let (position, is_present) = self.find(args[0], key);
        let present = |builder: &mut Self| match args.get(1) {
            Some(&value) => {
                builder.set_entry(args[0], position, value);
                NO_VALUE
            }
            None => builder.entry(args[0], position),
        };
        self.either(is_present, ty, present, |builder| absent(builder, args[0]))
    }

    /// The key's position, and whether it has one.
    fn find(&mut self, table: Use, key: Use) -> (Use, ValueId) {
        self.new_maps.remove(&table.0);
        let position = (self.load(Kind::Find, &[table, key], Type::INTEGER), Type::INTEGER);
        let args = [position, self.integer(0)];
        (
            position,
            self.simple(Kind::Mir(Op::Compare(CompareOp::GreaterOrEqual)), &args, Some(TypedValue::ANSWER)),
        )
    }

    fn entry(&mut self, table: Use, position: Use) -> ValueId {
        let held = self.solver.read(table.1, ITEMS);
        self.load(Kind::Entry, &[table, position], held)
    }

    fn set_entry(&mut self, table: Use, position: Use, value: Use) {
        let held = self.solver.read(table.1, ITEMS);
        self.simple(Kind::SetEntry { held }, &[table, position, value], None);
    }
}
