//! Maps that serve as records. The atom of a literal whose keys are all strings has a slot, and so a type, for each key.
//!
//! **Invariant.** While such an atom is *fixed*, each of its maps has just the literal's keys, in its own cell and in the
//! literal's order. So a key's slot is also where its value lies, and compiled code reads it as it would a field. Each key is the
//! session's one cell for that literal, so its address tells records of several literals apart.
//!
//! **Why it holds.** Keys come and go only through a method whose signature `changes` the map. Any such call *loosens* the atom,
//! except a store under a literal key that it has. So does escaping. Every value is also in the slot [`ITEMS`], which is all
//! that a loose atom has, so loosening only widens what its readers have seen.

use nyash_kernel::layout::{MAX_INLINE_ENTRIES, entry_slot};
use nyash_mir::effects::{Effects, Slots};
use nyash_model::Symbol;
use smallvec::SmallVec;

use crate::solver::Phase;
use crate::{Atom, ITEMS, Solver, Type, TypeList};

pub(crate) struct Record {
    keys: Box<[Symbol]>,
    is_fixed: bool,
    /// The other literal keys that its maps are given, as far as a cell has room. None if they are given computed ones.
    later_keys: Option<Vec<Symbol>>,
}

/// The keys of a map literal whose operands are these string literals, if it can be a record.
pub fn record_keys(literals: &[Option<Symbol>]) -> Option<Box<[Symbol]>> {
    let keys: Box<[Symbol]> = literals.iter().step_by(2).copied().collect::<Option<_>>()?;
    let are_distinct = || (0..keys.len()).all(|at| !keys[..at].contains(&keys[at]));
    (keys.len() <= MAX_INLINE_ENTRIES && are_distinct()).then_some(keys)
}

impl Solver {
    pub(crate) fn map_literal(&mut self, operands: &[Type], literals: &[Option<Symbol>]) -> Type {
        let Some(class) = self.runtime().own_map_class() else { return self.foreign_call(operands) };
        let [keys, values] =
            [0, 1].map(|first| operands.iter().skip(first).step_by(2).copied().collect::<TypeList>());
        let [all_keys, all_values] = [&keys, &values].map(|types| self.types.union_all(types));
        let map = self.made_here(class, 0, all_values, all_keys);
        if let Some(keys) = record_keys(literals).filter(|_| self.phase == Phase::Solving) {
            let atom = self.types.atoms(map)[0];
            self.heap.atoms[atom.0 as usize].record.get_or_insert(Record {
                keys,
                is_fixed: true,
                later_keys: Some(Vec::new()),
            });
            for (position, value) in values.into_iter().enumerate() {
                self.fill(map, entry_slot(position), value);
            }
        }
        map
    }

    /// The slots that an atom has, or once had, for its keys.
    pub(crate) fn key_slots(&self, atom: Atom) -> impl Iterator<Item = u32> + use<> {
        (0..self.heap.atoms[atom.0 as usize].record.as_ref().map_or(0, |record| record.keys.len()))
            .map(entry_slot)
    }

    pub(crate) fn fixed_keys(&self, atom: Atom) -> &[Symbol] {
        match &self.heap.atoms[atom.0 as usize].record {
            Some(Record { keys, is_fixed: true, .. }) if !self.has_escaped(atom) => keys,
            _ => &[],
        }
    }

    fn position_of_key(&self, atom: Atom, key: Symbol) -> Option<usize> {
        self.fixed_keys(atom).iter().position(|&known| known == key)
    }

    /// If all these maps are fixed records: each position at which some have that key, and which those are.
    pub fn positions_of_key(&mut self, maps: Type, key: Symbol) -> Option<SmallVec<[(usize, Type); 4]>> {
        let atoms = self.types.atoms(maps);
        if maps.is_foreign() || atoms.iter().any(|&atom| self.fixed_keys(atom).is_empty()) {
            return None;
        }
        let having = atoms
            .iter()
            .filter_map(|&atom| Some((self.position_of_key(atom, key)?, self.types.of_atoms(&[atom]))));
        let having: Vec<_> = having.collect();
        Some(self.types.group(&having))
    }

    /// Takes the fixed records that lack a key out of `maps`, and gives whether there were any.
    pub(crate) fn take_records_without(&mut self, maps: &mut Type, key: Symbol) -> bool {
        let lacks =
            |atom: &Atom| !self.fixed_keys(*atom).is_empty() && self.position_of_key(*atom, key).is_none();
        let lacking: Vec<_> = self.types.atoms(*maps).iter().copied().filter(lacks).collect();
        if lacking.is_empty() {
            return false;
        }
        let taken = self.types.of_atoms(&lacking);
        // The reader of any key is woken if the record is loosened.
        self.read(taken, entry_slot(0));
        *maps = self.types.difference(*maps, taken);
        true
    }

    /// Takes the fixed records that have a key out of `maps`, and gives each with that key's slot.
    fn take_records(&mut self, maps: &mut Type, key: Symbol) -> Vec<(Type, u32)> {
        let atoms = self.types.atoms(*maps);
        let (records, slots): (Vec<_>, Vec<_>) = atoms
            .iter()
            .filter_map(|&atom| Some((atom, entry_slot(self.position_of_key(atom, key)?))))
            .unzip();
        let taken = self.types.of_atoms(&records);
        *maps = self.types.difference(*maps, taken);
        records.into_iter().map(|atom| self.types.of_atoms(&[atom])).zip(slots).collect()
    }

    /// What a key's value can be, or `absent` in a record that lacks it. `otherwise` answers for the maps that are no fixed records.
    pub(crate) fn read_key(
        &mut self,
        mut maps: Type,
        key: Symbol,
        absent: Type,
        otherwise: impl FnOnce(&mut Self, Type) -> Type,
    ) -> Type {
        let records = self.take_records(&mut maps, key);
        let mut values: TypeList =
            records.into_iter().map(|(record, slot)| self.read(record, slot)).collect();
        // If none has the key, `has` probably guards the read, and the checker would take a plain null for a mistake.
        if absent.is_never() || !values.is_empty() {
            values.extend(self.take_records_without(&mut maps, key).then_some(absent));
        }
        values.push(otherwise(self, maps));
        self.types.union_all(&values)
    }

    /// Stores under a key in the records that have it, and gives the other maps.
    pub(crate) fn write_key(&mut self, mut maps: Type, key: Symbol, value: Type) -> Type {
        for (record, slot) in self.take_records(&mut maps, key) {
            self.fill(record, slot, value);
            self.fill(record, ITEMS, value);
            self.note_effects(Effects::NONE.writing(Slots::Numbered(slot)).freeing(), &[record]);
        }
        self.note_key(maps, Some(key));
        maps
    }

    /// These maps may be given a key, which is that literal if there is one.
    pub(crate) fn note_key(&mut self, maps: Type, key: Option<Symbol>) {
        for &atom in self.types.atoms(maps).iter() {
            let Some(Record { keys, later_keys, .. }) = &mut self.heap.atoms[atom.0 as usize].record else {
                continue;
            };
            match (later_keys, key) {
                (Some(later), Some(key)) => {
                    let is_new = !keys.contains(&key) && !later.contains(&key);
                    later.extend((is_new && keys.len() + later.len() < MAX_INLINE_ENTRIES).then_some(key));
                }
                (later, _) => *later = None,
            }
        }
    }

    /// How many keys the maps of a literal are likely to gain, or 0 if that is not known. Nothing relies on it.
    pub fn later_keys(&self, maps: Type) -> usize {
        let known = |&atom: &Atom| self.heap.atoms[atom.0 as usize].record.as_ref()?.later_keys.as_ref();
        self.types
            .atoms(maps)
            .first()
            .filter(|&&atom| !self.has_escaped(atom))
            .and_then(known)
            .map_or(0, Vec::len)
    }

    /// These maps may gain or lose a key.
    pub(crate) fn loosen(&mut self, maps: Type) {
        if self.phase != Phase::Solving {
            return;
        }
        for &atom in self.types.atoms(maps).iter() {
            let record = self.heap.atoms[atom.0 as usize].record.as_mut();
            if record.is_some_and(|record| std::mem::take(&mut record.is_fixed)) {
                self.key_slots(atom).for_each(|slot| self.wake(atom, slot));
            }
        }
    }
}
