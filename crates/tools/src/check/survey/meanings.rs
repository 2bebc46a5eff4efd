//! The compiler's answers about names, in the survey's terms. Nothing is resolved here.

use foldhash::HashMap;
use nyash_model::{BoxId, Declared, Program, Referent, Sought, Span, TypeId};
use nyash_syntax::ast::Ident;

use super::Meaning;

pub struct Meanings<'a> {
    program: &'a Program,
    uses: HashMap<Span, Vec<Referent>>,
    /// By the places of their names.
    declarations: HashMap<Span, Declared>,
}

impl<'a> Meanings<'a> {
    pub fn new(program: &'a Program, all: Vec<(Span, Referent)>) -> Self {
        let mut uses = HashMap::<_, Vec<_>>::default();
        all.into_iter().for_each(|(span, referent)| uses.entry(span).or_default().push(referent));
        // A box that is declared twice is in no namespace, but its code has been compiled.
        let boxes = (0..)
            .zip(&program.boxes)
            .filter(|(_, declared)| !declared.is_builtin)
            .map(|(id, declared)| (declared.span, Declared::Box(BoxId(id))));
        let declarations = program.declarations().map(|each| (each.span, each.what)).chain(boxes).collect();
        Self { program, uses, declarations }
    }

    pub fn referents(&self, place: Span) -> &[Referent] {
        self.uses.get(&place).map_or(&[], Vec::as_slice)
    }

    /// What a name in code means, unless it is a method or a function of the library.
    pub fn of(&self, name: &Ident) -> Meaning {
        let referents = self.referents(name.span);
        match referents.first() {
            Some(&Referent::Local(declaration)) => Meaning::Local(declaration),
            Some(Referent::Alias) => self.of_alias(name),
            _ => Meaning::Global(self.places(name.span)),
        }
    }

    /// The declarations or the variants that the name there may mean.
    pub fn places(&self, place: Span) -> Vec<Span> {
        let places = self.referents(place).iter().filter_map(|referent| match referent {
            Referent::Declared(declaration) => Some(declaration.span),
            Referent::Variant(id) => Some(self.program[*id].span),
            _ => None,
        });
        let mut places: Vec<_> = places.collect();
        places.sort();
        places.dedup();
        places
    }

    pub fn of_alias(&self, name: &Ident) -> Meaning {
        let symbol = self.program.names.find(&name.name);
        Meaning::Alias(symbol.and_then(|symbol| self.program.alias(name.span.file, symbol)?.static_box))
    }

    pub fn is_alias(&self, name: &Ident) -> bool {
        self.program
            .names
            .find(&name.name)
            .is_some_and(|symbol| self.program.alias(name.span.file, symbol).is_some())
    }

    /// A type in an annotation, which the compiler passes over.
    pub fn of_annotation(&self, prefix: Option<&Ident>, name: &Ident) -> Meaning {
        let (program, file) = (self.program, name.span.file);
        let found = program.names.find(&name.name).and_then(|name| match prefix {
            None => Some(program.seek(file, name, Sought::Type)),
            Some(prefix) => {
                let alias = program.alias(file, program.names.find(&prefix.name)?)?;
                Some(program.seek_through(alias, name, Sought::Type))
            }
        });
        Meaning::Global(found.iter().flatten().map(|each| each.span).collect())
    }

    /// The text in `x.is("Parser")`, which fits every type of that name.
    pub fn of_type_name(&self, text: &str) -> Meaning {
        let namesakes = self.program.names.find(text).map(|name| self.program.declarations_named(name));
        let types = namesakes.into_iter().flatten().filter(|each| each.what.is_type());
        Meaning::Global(types.map(|each| each.span).collect())
    }

    /// The type whose name is declared there.
    pub fn declared_type(&self, place: Span) -> Option<TypeId> {
        self.program.type_of(*self.declarations.get(&place)?)
    }

    pub fn type_of(&self, meaning: &Meaning) -> Option<TypeId> {
        match meaning {
            Meaning::Global(places) => self.declared_type(*places.first()?),
            Meaning::Alias(id) => Some(self.program[(*id)?].own_type()),
            _ => None,
        }
    }

    pub fn box_of(&self, id: TypeId) -> Option<BoxId> {
        match self.program[id].what {
            Declared::Box(id) => Some(id),
            _ => None,
        }
    }
}
