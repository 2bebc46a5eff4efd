//! Lays out each box: its fields, properties and initialisers, with the inherited ones first.

use foldhash::{HashMap, HashSet};

use super::Compiler;
use super::methods::{Parent, distinct};
use crate::{BoxId, Diagnostic, Field, FunctionId, LibraryParent, MAX_SLOTS, Member, Span, Symbol};

/// What the text of one box adds to its parents.
#[derive(Default)]
pub(super) struct OwnFields {
    pub declared: Vec<Field>,
    /// Each `me.name = ..`.
    pub assigned: Vec<(Span, Symbol)>,
    pub properties: Vec<Member>,
}

#[derive(Default)]
struct Layout {
    fields: Vec<Field>,
    slots: HashMap<Symbol, usize>,
}

impl Layout {
    /// Adds a field, or gives the one that has its name.
    fn add(&mut self, field: Field) -> Option<&mut Field> {
        let slot = *self.slots.entry(field.name).or_insert(self.fields.len());
        if slot < self.fields.len() {
            return Some(&mut self.fields[slot]);
        }
        self.fields.push(field);
        None
    }

    /// A field that two boxes declare stays reachable from both, so it is private only if they agree.
    fn merge(&mut self, field: &Field) {
        if let Some(first) = self.add(field.clone()) {
            first.weak |= field.weak;
            first.private_to = first.private_to.filter(|_| first.private_to == field.private_to);
        }
    }
}

impl Compiler {
    pub(super) fn lay_out(&mut self, parents_first: &[BoxId], mut own: HashMap<BoxId, OwnFields>) {
        for &id in parents_first {
            self.lay_out_box(id, own.remove(&id).unwrap_or_default());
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

    fn lay_out_box(&mut self, id: BoxId, mut own: OwnFields) {
        let span = self.program[id].span;
        let (mut layout, mut library_parents, mut properties) =
            (Layout::default(), Vec::new(), own.properties);
        let mut inherited_properties = Vec::new();
        for parent in self.boxes[id.0 as usize].parents.clone() {
            match parent {
                Parent::Declared(parent) => {
                    self.program[parent].fields.iter().for_each(|field| layout.merge(field));
                    inherited_properties.extend_from_slice(&self.program[parent].properties);
                }
                Parent::Library(parent) => {
                    let name = self.parent_field(parent);
                    layout.add(Field { name, span, weak: false, hidden: true, private_to: None });
                }
            }
        }
        for name in self.boxes[id.0 as usize].library_ancestors.clone() {
            let slot = layout.slots.get(&self.parent_field(name));
            library_parents.extend(slot.map(|&slot| LibraryParent { name, slot: slot as u32 }));
        }

        let mut declared = Layout::default();
        for field in own.declared {
            let (weak, private_to) = (field.weak, field.private_to);
            if let Some(first) = declared.add(field) {
                first.weak |= weak;
                first.private_to = first.private_to.or(private_to);
            }
        }
        declared.fields.iter().for_each(|field| layout.merge(field));

        let mut computed: HashSet<_> = properties.iter().map(|property| property.name).collect();
        inherited_properties.retain(|property| {
            !declared.slots.contains_key(&property.name) && computed.insert(property.name)
        });
        properties.append(&mut inherited_properties);

        own.assigned.sort_unstable();
        for (span, name) in own.assigned.into_iter().filter(|(_, name)| !computed.contains(name)) {
            layout.add(Field { name, span, weak: false, hidden: false, private_to: None });
        }
        if layout.fields.len() > MAX_SLOTS {
            self.report(Diagnostic::error(span, format!("a box can have at most {MAX_SLOTS} fields")));
        }
        let declaration = &mut self.program.boxes[id.0 as usize];
        declaration.fields = layout.fields;
        declaration.properties = properties;
        declaration.library_parents = library_parents;
    }

    /// The hidden field that holds the instance of a library parent.
    fn parent_field(&mut self, parent: Symbol) -> Symbol {
        self.intern(&format!("{}#parent", &self.program[parent]))
    }
}
