//! Types. A type is a set: some of null, bool, integer, float and text, and some *atoms*, each of which stands for many
//! cells: all boxes of a declared class, all closures of a lambda, or all collections made at one place.
//!
//! A set of atoms that outgrows [`MAX_ATOMS`] *overflows*: its atoms escape, and their tags stand for them. So no operation on
//! types takes long, and a table of thousands of literals costs only its own precision.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use nyash_kernel::{ClassId, ClassKind, NyashRuntime, Storage, Tag, TagSet};
use nyash_mir::graph::ValueId;
use nyash_model::FunctionId;
use smallvec::SmallVec;

use crate::Meter;

const MAX_ATOMS: usize = 256;
/// The number of the set that has overflowed. It has no atoms, and takes in any that it is joined with.
const OVERFLOWED: u32 = 1;
/// Looking at this many atoms is one unit of work.
const ATOMS_PER_UNIT: usize = 4;

pub type TypeList = SmallVec<[Type; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Atom(pub u32);

/// The instruction that makes a cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin(pub FunctionId, pub Option<ValueId>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// A declared box or a variant; or a provider's box that holds nothing, or whose origin is not known.
    Class(ClassId),
    Closure(FunctionId),
    /// A provider's box, a tuple or a shared variable. One instruction may make boxes inside each other, at several depths.
    Made {
        class: ClassId,
        origin: Origin,
        depth: u8,
    },
    /// An iterator whose second slot holds a cell of that atom.
    Keyed {
        class: ClassId,
        key: Atom,
    },
    /// Any box of a provider's class, or any tuple of one length, that has escaped.
    Escaped(ClassId),
    /// No cell, but something whose slots are tracked as a cell's are.
    Globals,
    Thrown,
    CallbackResults(Origin),
    /// What the host has been given, and what its functions have given back.
    HeldByHost,
    HostResults,
}

impl Shape {
    pub fn class(self) -> ClassId {
        match self {
            Self::Class(class)
            | Self::Made { class, .. }
            | Self::Keyed { class, .. }
            | Self::Escaped(class) => class,
            Self::Closure(_) => ClassId::FUNCTION,
            Self::Globals
            | Self::Thrown
            | Self::CallbackResults(_)
            | Self::HeldByHost
            | Self::HostResults => ClassId::VARIABLE,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Type {
    /// Above text, a tag here means any *foreign* cell with it: one that code we cannot see has made or been given.
    tags: TagSet,
    /// A set in [`Types`], where 0 is the empty one.
    atoms: u32,
}

impl Type {
    pub const NEVER: Self = Self::of_tags(TagSet::NONE);
    pub const NULL: Self = Self::of(Tag::Null);
    pub const BOOL: Self = Self::of(Tag::Bool);
    pub const INTEGER: Self = Self::of(Tag::Integer);
    pub const FLOAT: Self = Self::of(Tag::Float);
    pub const TEXT: Self = Self::of(Tag::Text);
    pub const ANY: Self = Self::of_tags(TagSet::ALL);

    pub const fn of(tag: Tag) -> Self {
        Self::of_tags(TagSet::of(tag))
    }

    pub const fn of_tags(tags: TagSet) -> Self {
        Self { tags, atoms: 0 }
    }

    pub fn is_never(self) -> bool {
        self == Self::NEVER
    }

    /// For null, bool, integer, float or text.
    pub fn has(self, tag: Tag) -> bool {
        self.tags.has(tag)
    }

    pub fn foreign(self) -> TagSet {
        self.tags.without(TagSet::PLAIN)
    }

    pub fn is_foreign(self) -> bool {
        self.foreign() != TagSet::NONE
    }

    /// Whether it has any cell but text.
    pub fn has_boxes(self) -> bool {
        self.atoms != 0 || self.is_foreign()
    }

    pub fn is_counted(self) -> bool {
        self.has_boxes() || self.has(Tag::Text)
    }

    pub fn without(self, tag: Tag) -> Self {
        Self { tags: self.tags.without(TagSet::of(tag)), ..self }
    }

    pub fn without_foreign(self) -> Self {
        Self::new(self.tags.and(TagSet::PLAIN), self.atoms)
    }

    /// A set that has overflowed is nothing without its tags.
    fn new(tags: TagSet, atoms: u32) -> Self {
        Self { tags, atoms: if atoms == OVERFLOWED && !tags.meets(TagSet::BOXES) { 0 } else { atoms } }
    }
}

/// The values of a type that have one class.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub class: ClassId,
    pub ty: Type,
}

/// The atoms, and the sets of them that types name.
pub struct Types {
    shapes: Vec<(Shape, Tag)>,
    atoms: HashMap<Shape, Atom>,
    sets: Vec<(Arc<[Atom]>, TagSet)>,
    numbers: HashMap<Arc<[Atom]>, u32>,
    unions: HashMap<(u32, u32), u32>,
    /// The atoms of the sets that have overflowed, which have yet to escape. `None` once nothing can escape any more.
    overflow: Option<Vec<Atom>>,
    pub(crate) max_atoms: usize,
    pub meter: Meter,
}

/// How the boxes of a class are stored.
pub fn tag_of(runtime: &NyashRuntime, class: ClassId) -> Tag {
    match &runtime.class(class).kind {
        _ if class <= ClassId::FUNCTION => Tag::ALL[class.0 as usize],
        ClassKind::Variant(_) => Tag::Variant,
        ClassKind::Provided(_) => match runtime.class(class).behaviour.traits().storage {
            Storage::Builtin | Storage::Stateless => Tag::Record,
            Storage::State(_) | Storage::Other => Tag::Native,
        },
        ClassKind::Declared(_) | ClassKind::Dead(_) => Tag::Record,
    }
}

impl Default for Types {
    fn default() -> Self {
        Self {
            shapes: Vec::new(),
            atoms: HashMap::default(),
            sets: vec![(Arc::default(), TagSet::NONE); OVERFLOWED as usize + 1],
            numbers: HashMap::default(),
            unions: HashMap::default(),
            overflow: Some(Vec::new()),
            max_atoms: MAX_ATOMS,
            meter: Meter::default(),
        }
    }
}

impl Types {
    /// The atom of a shape, and whether this has made it.
    pub fn intern(&mut self, runtime: &NyashRuntime, shape: Shape) -> (Atom, bool) {
        let fresh = Atom(self.shapes.len() as u32);
        let atom = *self.atoms.entry(shape).or_insert(fresh);
        if atom == fresh {
            self.shapes.push((shape, tag_of(runtime, shape.class())));
        }
        (atom, atom == fresh)
    }

    pub fn shape(&self, atom: Atom) -> Shape {
        self.shapes[atom.0 as usize].0
    }

    /// The type of some atoms, which are in order.
    pub fn of_atoms(&mut self, atoms: &[Atom]) -> Type {
        if atoms.is_empty() {
            return Type::NEVER;
        }
        let known = self.numbers.get(atoms).copied();
        let atoms = known.unwrap_or_else(|| {
            let tags = atoms
                .iter()
                .fold(TagSet::NONE, |tags, atom| tags.or(TagSet::of(self.shapes[atom.0 as usize].1)));
            let (set, number) = (Arc::<[Atom]>::from(atoms), self.sets.len() as u32);
            self.meter.charge(1 + set.len() / ATOMS_PER_UNIT);
            self.sets.push((set.clone(), tags));
            self.numbers.insert(set, number);
            number
        });
        Type { tags: TagSet::NONE, atoms }
    }

    pub fn atoms(&self, ty: Type) -> Arc<[Atom]> {
        let atoms = &self.sets[ty.atoms as usize].0;
        self.meter.charge(atoms.len() / ATOMS_PER_UNIT);
        atoms.clone()
    }

    pub fn tags(&self, ty: Type) -> TagSet {
        ty.tags.or(self.sets[ty.atoms as usize].1)
    }

    pub fn union(&mut self, a: Type, b: Type) -> Type {
        let pair = (a.atoms.min(b.atoms), a.atoms.max(b.atoms));
        let atoms = if pair.0 == 0 || pair.0 == pair.1 {
            pair.1
        } else if let Some(&known) = self.unions.get(&pair) {
            known
        } else {
            let atoms = self.merge(&[a, b]);
            self.unions.insert(pair, atoms);
            atoms
        };
        self.joined(&[a, b], atoms)
    }

    /// Unlike a fold of [`Self::union`], it makes no set on the way.
    pub fn union_all(&mut self, types: &[Type]) -> Type {
        match *types {
            [] => Type::NEVER,
            [only] => only,
            [a, b] => self.union(a, b),
            _ => {
                let atoms = self.merge(types);
                self.joined(types, atoms)
            }
        }
    }

    /// The union of some types, whose sets merge into `atoms`.
    fn joined(&self, types: &[Type], atoms: u32) -> Type {
        let tags = types.iter().map(|&ty| if atoms == OVERFLOWED { self.tags(ty) } else { ty.tags });
        Type { tags: tags.fold(TagSet::NONE, TagSet::or), atoms }
    }

    fn merge(&mut self, types: &[Type]) -> u32 {
        let mut sets: SmallVec<[u32; 8]> = types.iter().map(|ty| ty.atoms).filter(|&set| set != 0).collect();
        sets.sort_unstable();
        sets.dedup();
        if sets.len() < 2 {
            return sets.first().copied().unwrap_or(0);
        }
        let mut all: Vec<Atom> = sets.iter().flat_map(|&set| &*self.sets[set as usize].0).copied().collect();
        self.meter.charge(1 + all.len() / ATOMS_PER_UNIT);
        all.sort();
        all.dedup();
        match &mut self.overflow {
            Some(overflow) if sets[0] == OVERFLOWED || all.len() > self.max_atoms => {
                overflow.extend(all);
                OVERFLOWED
            }
            _ => self.of_atoms(&all).atoms,
        }
    }

    /// The atoms that have overflowed since this was last asked.
    pub(crate) fn take_overflow(&mut self) -> Vec<Atom> {
        self.overflow.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// From now on no set overflows. One that had is like any other without atoms, which the unions so far do not say.
    pub(crate) fn freeze(&mut self) {
        self.overflow = None;
        self.unions.clear();
    }

    /// The members of `ty` whose tag is one of `tags`, or for an atom, that `keep` chooses.
    pub fn filter(&mut self, ty: Type, tags: TagSet, mut keep: impl FnMut(Shape, Tag) -> bool) -> Type {
        let all = self.atoms(ty);
        let chosen = all
            .iter()
            .copied()
            .filter(|atom| keep(self.shapes[atom.0 as usize].0, self.shapes[atom.0 as usize].1));
        let kept: SmallVec<[Atom; 8]> = chosen.collect();
        Type::new(
            ty.tags.and(tags),
            if kept.len() == all.len() { ty.atoms } else { self.of_atoms(&kept).atoms },
        )
    }

    /// What is left of `a` without `b`. Foreign cells stay.
    pub fn difference(&mut self, a: Type, b: Type) -> Type {
        let gone = self.atoms(b);
        let kept: SmallVec<[Atom; 8]> =
            self.atoms(a).iter().copied().filter(|atom| gone.binary_search(atom).is_err()).collect();
        Type::new(a.tags.without(b.tags.and(TagSet::PLAIN)), self.of_atoms(&kept).atoms)
    }

    pub fn with_tags(&mut self, ty: Type, tags: TagSet) -> Type {
        if self.tags(ty).within(tags) { ty } else { self.filter(ty, tags, |_, tag| tags.has(tag)) }
    }

    /// Splits a type by class. Foreign cells are left out.
    pub fn cases(&mut self, ty: Type) -> SmallVec<[Case; 4]> {
        let values = ty
            .tags
            .and(TagSet::PLAIN)
            .iter()
            .map(|tag| Case { class: ClassId(tag as u32), ty: Type::of(tag) });
        let mut cases: SmallVec<_> = values.collect();
        let mut atoms: SmallVec<[Atom; 8]> = self.atoms(ty)[..].into();
        atoms.sort_by_key(|&atom| self.shape(atom).class());
        let groups: SmallVec<[&[Atom]; 4]> =
            atoms.chunk_by(|&a, &b| self.shape(a).class() == self.shape(b).class()).collect();
        cases.extend(
            groups
                .into_iter()
                .map(|group| Case { class: self.shape(group[0]).class(), ty: self.of_atoms(group) }),
        );
        cases
    }

    /// Joins the types that have one key, in the order in which the keys first come.
    pub fn group<K: Copy + Eq + Hash>(&mut self, keyed: &[(K, Type)]) -> SmallVec<[(K, Type); 4]> {
        if keyed.len() < 2 {
            return keyed.into();
        }
        self.meter.charge(keyed.len());
        let mut positions = HashMap::default();
        let mut groups = Vec::<(K, TypeList)>::new();
        for &(key, ty) in keyed {
            let position = *positions.entry(key).or_insert(groups.len());
            if position == groups.len() {
                groups.push((key, TypeList::new()));
            }
            groups[position].1.push(ty);
        }
        groups.into_iter().map(|(key, types)| (key, self.union_all(&types))).collect()
    }

    /// Such as `int|null|Point`.
    pub fn describe(&self, runtime: &NyashRuntime, ty: Type) -> String {
        const NAMES: [&str; 10] =
            ["null", "bool", "int", "float", "text", "list?", "function?", "record?", "variant?", "native?"];
        if ty.tags == TagSet::ALL {
            return "any".into();
        }
        let mut names: Vec<&str> = ty.tags.iter().map(|tag| NAMES[tag as usize]).collect();
        names.extend(self.atoms(ty).iter().map(|&atom| &*runtime.class(self.shape(atom).class()).name));
        names.dedup();
        if names.is_empty() { "never".into() } else { names.join("|") }
    }
}
