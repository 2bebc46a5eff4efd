//! From a name to its declarations. For a member, that goes through the types that inference gives its receiver.

use foldhash::HashMap;
use nyash_kernel::{ClassId, ClassKind};
use nyash_model::{BoxDeclaration, Declared, Span, TypeId};
use serde_json::Value;

use super::Answer;
use super::view::View;
use crate::check::survey::{Meaning, Name, Receiver};
use crate::check::{Analysis, ROOT, ReceiverType};

/// Resolves names that all have one text.
pub struct Resolver<'a> {
    analysis: &'a Analysis,
    /// Those that are not members.
    declarations: Vec<&'a Name>,
    /// The members, by their box, interface or enum. The first assignment stands for a field that is not listed.
    members: HashMap<TypeId, Vec<&'a Name>>,
    receivers: HashMap<Span, ReceiverType>,
}

#[derive(Default)]
pub struct Target<'a> {
    /// The declarations that the name may mean.
    pub nearest: Vec<&'a Name>,
    /// Those, and the ones that they redefine.
    pub related: Vec<&'a Name>,
    /// The library's classes whose member it may be.
    pub library: Vec<ClassId>,
    /// The receiver is not known, so this is every member of that name.
    pub is_guess: bool,
}

impl<'a> Resolver<'a> {
    /// For the `names` that will be asked about.
    pub fn new(analysis: &'a Analysis, text: &str, names: &[&Name]) -> Self {
        let (mut declarations, mut members) = (Vec::new(), HashMap::<_, Vec<_>>::default());
        let written = || analysis.survey.names.iter().filter(|name| name.is_write && name.text == text);
        for name in written().filter(|name| name.header.is_some()) {
            match &name.meaning {
                Meaning::Member { receiver: Receiver::Type(owner), .. } => {
                    members.entry(*owner).or_default().push(name)
                }
                _ => declarations.push(name),
            }
        }
        for name in written() {
            if let Meaning::Member { receiver: Receiver::Me(owner), .. } = &name.meaning {
                members.entry(*owner).or_insert_with(|| vec![name]);
            }
        }
        let sites = names.iter().filter_map(|name| match name.meaning {
            Meaning::Member { receiver: Receiver::Value, site } => Some(site),
            _ => None,
        });
        Self { analysis, declarations, members, receivers: analysis.receivers(&sites.collect::<Vec<_>>()) }
    }

    pub fn resolve(&self, name: &Name) -> Target<'a> {
        let declares = |other: &&Name| match (&name.meaning, &other.meaning) {
            (Meaning::Alias(_), Meaning::Alias(_)) => name.span.file == other.span.file,
            (Meaning::Global(places) | Meaning::Variant(_, places), _) => places.contains(&other.span),
            (meaning, declared) => meaning == declared,
        };
        let mut target = Target::default();
        match &name.meaning {
            Meaning::Member { receiver: Receiver::Value, site } => self.of_value(name, *site, &mut target),
            Meaning::Member { receiver: Receiver::Type(owner), .. } => {
                self.of_type(name, *owner, &mut target)
            }
            Meaning::Member { receiver: Receiver::Library(owner), .. } => {
                target.library.extend(self.library_class(owner, name))
            }
            Meaning::Member { receiver: Receiver::Me(owner), .. } => {
                self.of_type(name, *owner, &mut target);
                let mut heirs = Target::default();
                for heir in
                    self.analysis.program().boxes.iter().filter(|heir| heir.conforms_to.contains(owner))
                {
                    self.of_box(name, heir, &mut heirs);
                }
                target.related = heirs.related;
                if target.nearest.is_empty() {
                    target.nearest = heirs.nearest;
                }
            }
            _ => {
                target.nearest = self.declarations.iter().copied().filter(declares).collect();
                // The arities of a function in one file go together.
                let is_beside = |other: &&Name| {
                    let is_global = |name: &Name| matches!(name.meaning, Meaning::Global(_));
                    let mut nearest = target.nearest.iter();
                    is_global(other)
                        && nearest.any(|near| is_global(near) && near.span.file == other.span.file)
                };
                target.related = self
                    .declarations
                    .iter()
                    .copied()
                    .filter(|other| declares(other) || is_beside(other))
                    .collect();
            }
        }
        target.nearest.sort_by_key(|name| name.span);
        target.nearest.dedup_by_key(|name| name.span);
        target
    }

    /// For each box, the declarations that are one member to it, such as a parent's method that fulfils an interface.
    pub fn families(&self) -> impl Iterator<Item = Vec<&'a Name>> {
        self.analysis
            .program()
            .boxes
            .iter()
            .map(|declared| self.inherited(declared).flatten().copied().collect())
    }

    fn inherited(&self, declared: &'a BoxDeclaration) -> impl Iterator<Item = &Vec<&'a Name>> {
        declared.conforms_to.iter().filter_map(|owner| self.members.get(owner))
    }

    fn of_value(&self, name: &Name, site: Span, target: &mut Target<'a>) {
        let runtime = &self.analysis.runtime;
        let receiver = self.receivers.get(&site);
        let Some(known) = receiver.filter(|receiver| !receiver.inferred.is_open) else {
            // A value that a run gets from outside, as from JSON, may well be a map.
            let may_be_map = receiver.is_some_and(|receiver| receiver.is_reached);
            let compiled = runtime.classes().filter(|&class| self.is_compiled(class));
            let provided = runtime.registry().provided().map(|(_, class)| class).chain(compiled);
            target.library = provided.filter(|&class| self.provides(class, name, may_be_map)).collect();
            target.library.sort();
            target.nearest = self.members.values().flatten().copied().collect();
            target.related.clone_from(&target.nearest);
            return target.is_guess = true;
        };
        for &class in &known.inferred.classes {
            match &runtime.class(class).kind {
                ClassKind::Declared(declared) if !self.is_compiled(class) => {
                    self.of_box(name, &runtime.program()[declared.id], target)
                }
                ClassKind::Dead(id) => self.of_box(name, &runtime.program()[*id], target),
                ClassKind::Variant(id) if !self.is_compiled(class) => {
                    self.of_type(name, runtime.program()[*id].enum_type, target)
                }
                _ => target.library.extend(self.provides(class, name, true).then_some(class)),
            }
        }
    }

    fn of_type(&self, name: &Name, owner: TypeId, target: &mut Target<'a>) {
        let program = self.analysis.program();
        if let Declared::Box(id) = program[owner].what {
            return self.of_box(name, &program[id], target);
        }
        let members = self.members.get(&owner).into_iter().flatten();
        target.nearest.extend(members.clone());
        target.related.extend(members);
    }

    fn of_box(&self, name: &Name, declared: &'a BoxDeclaration, target: &mut Target<'a>) {
        let listed = self.inherited(declared).find(|members| members[0].header.is_some());
        target.nearest.extend(listed.or_else(|| self.inherited(declared).last()).into_iter().flatten());
        // A library parent gets the calls whose arity the box lacks, even if it has the name.
        let mut parents = declared.library_parents.iter().map(|parent| &self.analysis.program()[parent.name]);
        target.library.extend(parents.find_map(|parent| self.library_class(parent, name)));
        target.related.extend(self.inherited(declared).flatten());
    }

    /// Tuples, iterators and ranges are the library's too, although the compiler declares them.
    fn is_compiled(&self, class: ClassId) -> bool {
        let runtime = &self.analysis.runtime;
        runtime.is_tuple(class) || runtime.declared_box(class).is_some() && runtime.is_builtin_box(class)
    }

    fn library_class(&self, owner: &str, name: &Name) -> Option<ClassId> {
        self.analysis.runtime.registry().get_class(owner).filter(|&class| self.provides(class, name, false))
    }

    fn provides(&self, class: ClassId, name: &Name, with_entries: bool) -> bool {
        let class = &self.analysis.runtime.class(class).behaviour;
        with_entries && class.traits().has_entries
            || name.is_call && class.method_names().contains(&&*name.text)
    }
}

pub fn definition(view: &View, params: &Value) -> Answer {
    let (loaded, offset) = view.load_at(params)?;
    let analysis = &loaded.analysis;
    let import = loaded.imports.iter().find(|import| (import.0.start..=import.0.end).contains(&offset));
    let places = match (import, analysis.survey.name_at(ROOT, offset)) {
        (Some(&(_, file)), _) => vec![Span::new(file, 0, 0)],
        (_, Some(name)) if name.meaning == Meaning::Alias(None) => {
            let program = analysis.program();
            let alias = program.names.find(&name.text).and_then(|alias| program.alias(ROOT, alias));
            alias.iter().flat_map(|alias| &alias.files).map(|&file| Span::new(file, 0, 0)).collect()
        }
        (_, Some(name)) => {
            declarations(analysis, name).nearest.iter().map(|declaration| declaration.span).collect()
        }
        (None, None) => Vec::new(),
    };
    Ok(places.into_iter().map(|span| view.location(&loaded, span)).collect())
}

/// What one name stands for, seeing through an alias.
pub fn declarations<'a>(analysis: &'a Analysis, name: &Name) -> Target<'a> {
    let name = &match name.meaning {
        Meaning::Alias(Some(id)) => Name {
            text: analysis.program()[id].name.as_str().into(),
            meaning: Meaning::Global(vec![analysis.program()[id].span]),
            ..name.clone()
        },
        _ => name.clone(),
    };
    Resolver::new(analysis, &name.text, &[name]).resolve(name)
}
