//! Lays out each box: its fields, properties and initialisers, with the inherited ones first.

use std::sync::Arc;

use foldhash::HashMap;

use super::Compiler;
use super::methods::{Parent, distinct};
use crate::inherited::Extension;
use crate::{
    BoxId, Diagnostic, Field, FunctionId, Inherited, LibraryParent, MAX_SLOTS, Member, Role, Span, Symbol,
};

/// What the text of one box adds to its parents.
#[derive(Default)]
pub(super) struct OwnFields {
    pub declared: Vec<Field>,
    /// Each `me.name = ..`.
    pub assigned: Vec<(Span, Symbol)>,
    pub properties: Vec<Member>,
}

/// What a list of parents gives.
struct Layout {
    fields: Inherited<Field>,
    properties: Inherited<Member>,
}

impl Compiler {
    pub(super) fn lay_out(&mut self, parents_first: &[BoxId], mut own: HashMap<BoxId, OwnFields>) {
        // Boxes with one list of parents share all that they inherit.
        let mut families = HashMap::default();
        for &id in parents_first {
            let parents = self.boxes[id.0 as usize].parents.clone();
            let inherited = families.entry(parents).or_insert_with_key(|parents| self.inherit(parents));
            self.lay_out_box(id, inherited, own.remove(&id).unwrap_or_default());
        }
    }

    /// Puts the parents' initialisers before each box's own.
    pub(super) fn inherit_initialisers(&mut self, parents_first: &[BoxId]) {
        for &id in parents_first {
            let all = self.boxes[id.0 as usize].declared_parents().chain([id]);
            let all: Vec<FunctionId> = all.flat_map(|id| &self.program[id].initialisers).copied().collect();
            self.program.boxes[id.0 as usize].initialisers = distinct(all);
        }
    }

    fn inherit(&mut self, parents: &[Parent]) -> Layout {
        let (mut fields, mut properties) = (Vec::new(), Vec::new());
        for &parent in parents {
            match parent {
                Parent::Declared(id) => {
                    fields.push(self.program[id].fields.clone());
                    properties.push(self.program[id].properties.table.clone());
                }
                Parent::Library(name) => {
                    let name = self.parent_field(name);
                    let field =
                        Field { name, span: Span::default(), weak: false, hidden: true, private_to: None };
                    let mut only = Inherited::default().extend();
                    only.set(self.program.names.shared(name), 0, field);
                    fields.push(only.finish());
                }
            }
        }
        Layout { fields: joined(&fields, merge_field), properties: joined(&properties, merge_property) }
    }

    fn lay_out_box(&mut self, id: BoxId, inherited: &Layout, mut own: OwnFields) {
        let (mut fields, mut properties) = (inherited.fields.extend(), inherited.properties.extend());
        let mut library_parents = Vec::new();
        for name in self.boxes[id.0 as usize].library_ancestors.clone() {
            let field = self.parent_field(name);
            let found = inherited.fields.locate(&self.program[field], 0);
            library_parents.extend(found.map(|(slot, _)| LibraryParent { name, slot }));
        }

        let names = &self.program.names;
        for field in once_each(own.declared) {
            merge_field(&mut fields, names.shared(field.name), field);
            if let Some(property) = property(&properties, &names[field.name]) {
                properties.set(names.shared(field.name), 0, Member { role: Role::Hidden, ..property });
            }
        }
        for property in own.properties {
            properties.set(names.shared(property.name), 0, property);
        }
        own.assigned.sort_unstable();
        for (span, name) in own.assigned {
            let text = names.shared(name);
            if property(&properties, text).is_none() && fields.get(text, 0).is_none() {
                fields.set(text, 0, Field { name, span, weak: false, hidden: false, private_to: None });
            }
        }

        let declaration = &mut self.program.boxes[id.0 as usize];
        declaration.fields = fields.finish();
        declaration.properties.table = properties.finish();
        declaration.library_parents = library_parents;
        if declaration.fields.len() > MAX_SLOTS {
            let message = format!("a box can have at most {MAX_SLOTS} fields");
            self.report(Diagnostic::error(self.program[id].span, message));
        }
    }

    /// The hidden field that holds the instance of a library parent.
    fn parent_field(&mut self, parent: Symbol) -> Symbol {
        self.intern(&format!("{}#parent", &self.program[parent]))
    }
}

/// Adds a member to a table that may have one of its name.
type Merge<T> = fn(&mut Extension<T>, &Arc<str>, T);

/// The parents' tables in their order. It shares the largest, unless an earlier one has a name in common with that.
fn joined<T: Copy>(tables: &[Inherited<T>], merge: Merge<T>) -> Inherited<T> {
    let Some(largest) = (0..tables.len()).max_by_key(|&index| tables[index].len()) else {
        return Inherited::default();
    };
    let front = match &tables[..largest] {
        [] => Inherited::default(),
        [first, others @ ..] => appended(first, others, merge),
    };
    match tables[largest].after(&front) {
        Some(both) => appended(&both, &tables[largest + 1..], merge),
        None => appended(&front, &tables[largest..], merge),
    }
}

fn appended<T: Copy>(first: &Inherited<T>, others: &[Inherited<T>], merge: Merge<T>) -> Inherited<T> {
    let mut all = first.extend();
    for entry in others.iter().flat_map(|other| other.not_shared_with(first)) {
        merge(&mut all, &entry.name, entry.value);
    }
    all.finish()
}

/// A field that two boxes declare stays reachable from both, so it is private only if they agree.
fn merge_field(fields: &mut Extension<Field>, name: &Arc<str>, field: Field) {
    let first = fields.get(name, 0).map(|entry| entry.value);
    let merged = first.map_or(field, |first| Field {
        weak: first.weak || field.weak,
        private_to: first.private_to.filter(|_| first.private_to == field.private_to),
        ..first
    });
    if first != Some(merged) {
        fields.set(name, 0, merged);
    }
}

fn merge_property(properties: &mut Extension<Member>, name: &Arc<str>, later: Member) {
    if property(properties, name).is_none() {
        properties.set(name, 0, later);
    }
}

fn property(properties: &Extension<Member>, name: &str) -> Option<Member> {
    Some(properties.get(name, 0)?.value).filter(|property| property.role != Role::Hidden)
}

/// A field that one box names twice is weak, or private, if it is so either time.
fn once_each(declared: Vec<Field>) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut positions = HashMap::default();
    for field in declared {
        let position = *positions.entry(field.name).or_insert(fields.len());
        if position == fields.len() {
            fields.push(field);
        }
        let first = &mut fields[position];
        first.weak |= field.weak;
        first.private_to = first.private_to.or(field.private_to);
    }
    fields
}
