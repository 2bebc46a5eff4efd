//! A call with many classes of receiver, through a table of their methods.
//!
//! **Invariant.** The instance that a table has for a class was made for a receiver of that class and for the site's other
//! operands, and all of a table's instances have the same machine types.
//!
//! **Why it is sound.** Looking a class up is the test that the case would have had. A finalised box has another class, which is
//! in no table.
//!
//! ```text
//! if x is A { A.f(x) } else if x is B { B.f(x) } else ..    →    code = LookUp x; if code != 0 { CallAt code (x) } else ..
//! ```

use nyash_infer::{BodyId, Locations, Target, Type, TypeList};
use nyash_kernel::{Tag, TagSet};
use nyash_mir::Op;
use nyash_mir::graph::ValueId;
use nyash_model::hir::CompareOp;

use super::build::{Builder, MirSite, Use, types_of};
use super::{Kind, TypedValue};
use crate::Heat;
use crate::low::{self, Machine, MethodTable};

/// With fewer methods, tests are as small, and let them be inlined.
const FEWEST: usize = 5;
/// A table may have this many words for each method.
const MAX_SPREAD: usize = 64;

/// A table, and what a call through it does.
pub(super) struct Tabled {
    number: u32,
    pub receivers: Type,
    result: Type,
    writes: Locations,
}

impl Builder<'_> {
    /// Takes the cases that a table can serve out of `cases`, if there are enough of them.
    pub(super) fn table_of(&mut self, cases: &mut Vec<(Target, Type)>, args: &[Use]) -> Option<Tabled> {
        let warm = |builder: &Self, &(target, ty): &(Target, Type)| match target {
            Target::Declared(function) if matches!(builder.heat(function), Heat::Warm(_)) => {
                let is_exact = builder.solver.runtime().program()[function].takes_as_written(args.len() - 1);
                (is_exact
                    && builder.is_within(ty, TagSet::of(Tag::Record))
                    && !builder.solver.is_opaque(function))
                .then_some(function)
            }
            _ => None,
        };
        if self.callees.tables.is_none() || cases.iter().filter_map(|case| warm(self, case)).count() < FEWEST
        {
            return None;
        }
        let (mut methods, mut rest, mut model) = (Vec::new(), Vec::new(), None);
        let (mut receivers, mut results, mut writes) = (TypeList::new(), TypeList::new(), Locations::NONE);
        for &case in cases.iter() {
            let Some(function) = warm(self, &case) else {
                rest.push(case);
                continue;
            };
            let mut inputs = types_of(args);
            inputs[0] = case.1;
            let id = self.solver.solve(BodyId { function, looped: None }, &inputs);
            let tags: Vec<_> =
                self.solver.instance(id).params.iter().map(|&ty| self.solver.types.tags(ty)).collect();
            if low::signature(self.solver, id).payload != Machine::I64
                || *model.get_or_insert(tags.clone()) != tags
            {
                rest.push(case);
                continue;
            }
            let atoms = self.solver.types.atoms(case.1);
            methods.extend(atoms.iter().map(|&atom| (self.solver.types.shape(atom).class(), id)));
            receivers.push(case.1);
            results.push(self.solver.instance(id).result);
            writes |= self.solver.function_writes(function);
        }
        methods.sort_unstable_by_key(|method| method.0);
        methods.dedup();
        let table = MethodTable(methods);
        if receivers.len() < FEWEST || table.classes().len() > MAX_SPREAD * table.0.len() {
            return None;
        }
        *cases = rest;
        let tables = self.callees.tables.as_mut()?;
        let number = tables.iter().rposition(|known| *known == table).unwrap_or_else(|| {
            tables.push(table);
            tables.len() - 1
        });
        let [receivers, result] = [receivers, results].map(|types| self.solver.types.union_all(&types));
        Some(Tabled { number: number as u32, receivers, result, writes })
    }

    /// The address for a receiver, and whether it has one.
    pub(super) fn look_up(&mut self, tabled: &Tabled, receiver: Use) -> (Use, ValueId) {
        let address = (self.load(Kind::LookUp(tabled.number), &[receiver], Type::INTEGER), Type::INTEGER);
        let args = [address, self.integer(0)];
        (address, self.simple(Kind::Mir(Op::Compare(CompareOp::NotEqual)), &args, Some(TypedValue::ANSWER)))
    }

    pub(super) fn call_at(&mut self, site: MirSite, tabled: &Tabled, address: Use, args: &[Use]) -> ValueId {
        let args = [&[address, (args[0].0, tabled.receivers)], &args[1..]].concat();
        self.work(site, Kind::CallAt(tabled.number), &args, (tabled.result, tabled.writes))
    }
}
