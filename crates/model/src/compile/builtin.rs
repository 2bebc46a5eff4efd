//! What the compiler declares for itself, when a program first needs it: tuples, and the *prelude*, which has iterators and ranges.
//!
//! The prelude is written in Nyash, so that the optimiser inlines it like any other code. It is compiled in the middle of the body that
//! asks for it, in a namespace of its own, which is then dropped: no name of a program leads to it, and it has no place in a trace.

use std::mem::{replace, take};

use foldhash::HashMap;

use super::imports::ParsedFile;
use super::methods::BoxScope;
use super::{Compiler, body};
use crate::hir::{ExprKind, HIDDEN, ITERATOR, PULL};
use crate::namespace::Namespace;
use crate::walk::walk_block;
use crate::{
    Arities, BoxDeclaration, BoxId, Declared, DeclaredType, Field, FileId, FunctionId, Inherited, Iterators,
    Member, Package, Role, Span, TypeId, Variant, VariantId, library,
};

const SOURCE: &str = include_str!("prelude.nyash");

#[derive(Clone, Default)]
pub(super) struct Builtins {
    /// By their lengths.
    tuples: HashMap<usize, VariantId>,
    /// By their names.
    types: HashMap<&'static str, TypeId>,
    pub prelude: Option<Prelude>,
    /// The code at hand is the prelude's.
    pub is_compiling: bool,
}

/// Each is explained where the prelude declares it.
#[derive(Clone, Copy)]
pub(super) struct Prelude {
    pub iterators: Iterators,
    pub iterate: FunctionId,
    pub walk: FunctionId,
    pub entries: FunctionId,
    pub range: FunctionId,
    pub stepped_range: FunctionId,
    generator: BoxId,
    delegating: BoxId,
    streamed: BoxId,
}

/// The members of a generator that delegates, which the prelude's `_Delegating` explains. These fields are its last.
pub(super) const RESUME: &str = "#resume";
pub(super) const DELEGATION: [&str; 3] = ["#depth", "#held", "#child"];

/// What the box of one generator is like.
#[derive(Clone, Copy, Default)]
pub(super) struct GeneratorLayout {
    pub slots: u32,
    /// The slot of its state.
    pub state: u32,
    pub has_finaliser: bool,
    pub delegates: bool,
}

impl GeneratorLayout {
    /// The name by which the prelude knows a slot, if it does.
    fn name_of(self, slot: u32) -> Option<&'static str> {
        match (slot as usize + DELEGATION.len()).checked_sub(self.slots as usize) {
            _ if slot == self.state => Some("#state"),
            _ if slot == 0 => Some("#parent"),
            at => at.filter(|_| self.delegates).map(|at| DELEGATION[at]),
        }
    }
}

impl Compiler {
    pub(super) fn tuple(&mut self, length: usize) -> VariantId {
        let known = self.builtins.tuples.get(&length).copied();
        let id =
            known.unwrap_or_else(|| self.add_variant(library::TUPLE, &format!("{HIDDEN}{length}"), length));
        self.builtins.tuples.insert(length, id);
        id
    }

    pub(super) fn absent(&mut self) -> VariantId {
        let id = self.program.absent.unwrap_or_else(|| self.add_variant("#Marker", "#absent", 0));
        *self.program.absent.insert(id)
    }

    fn add_variant(&mut self, type_name: &'static str, name: &str, parts: usize) -> VariantId {
        let (enum_name, name) = (self.intern(type_name), self.intern(name));
        let types = &mut self.program.types;
        let enum_type = *self.builtins.types.entry(type_name).or_insert_with(|| {
            let id = TypeId(types.len() as u32);
            types.push(DeclaredType { name: enum_name, what: Declared::Enum(id) });
            id
        });
        let (span, parts, is_tuple) = (Span::default(), parts as u32, type_name == library::TUPLE);
        self.program.variants.push(Variant {
            enum_type,
            enum_name,
            name,
            span,
            parts,
            part_names: Vec::new(),
            is_tuple,
        });
        VariantId(self.program.variants.len() as u32 - 1)
    }

    pub(super) fn prelude(&mut self) -> Prelude {
        if self.builtins.prelude.is_none() {
            self.compile_prelude();
        }
        self.builtins.prelude.expect("it has just been compiled")
    }

    /// Lets providers give iterators, if the code so far names a method that does, and its type.
    pub(super) fn admit_provided_iterators(&mut self) {
        let program = &self.program;
        let types: Vec<_> = program.library_types.iter().map(|&name| &program[name]).collect();
        let is_named = |name: &str| program.names.find(name).is_some();
        let methods = program.namespace.library.methods.as_ref();
        if methods.is_some_and(|methods| methods.give_iterator(&types, &is_named)) {
            let Prelude { iterators, streamed, .. } = self.prelude();
            self.program.iterators = Some(Iterators { streamed: Some(streamed), ..iterators });
        }
    }

    #[inline(never)]
    fn compile_prelude(&mut self) {
        let file = FileId::default();
        let mut own = Namespace::default();
        own.library = self.program.namespace.library.clone();
        own.add_file(file, Package::default());
        let outer = (
            replace(&mut self.program.namespace, own),
            take(&mut self.entries),
            take(&mut self.is_for_tools),
        );
        let program = &self.program;
        let (functions, boxes, named) =
            (program.functions.len(), program.boxes.len(), program.named_functions.len());
        self.builtins.is_compiling = true;

        let parsed = nyash_syntax::parse(file, SOURCE);
        assert!(parsed.diagnostics.is_empty(), "the prelude has no errors");
        let files = [ParsedFile::without_imports(file, parsed.file)];
        let work = self.declare(&files);
        let parents_first = self.inherit_methods(&work);
        self.find_prelude();
        let own_fields = body::lower(self, &work, &parents_first, false);
        self.lay_out(&parents_first, own_fields);

        self.builtins.is_compiling = false;
        (self.program.namespace, self.entries, self.is_for_tools) = outer;
        self.program.named_functions.truncate(named);
        self.disguise(functions, boxes);
    }

    fn find_prelude(&mut self) {
        let mut find = |name| {
            let name = self.intern(name);
            self.program.namespace.named(name)[0].what
        };
        let [generator, delegating, streamed] =
            ["_Generator", "_Delegating", "_Streamed"].map(|name| match find(name) {
                Declared::Box(id) => id,
                _ => unreachable!("the prelude declares these boxes"),
            });
        let names = ["_walked", "_iterate", "_walk", "_entries", "_range", "_steppedRange"];
        let [walked, iterate, walk, entries, range, stepped_range] = names.map(|name| match find(name) {
            Declared::Function(id, _) => id,
            _ => unreachable!("the prelude declares these functions"),
        });
        let end = self.add_variant("#Marker", "#end", 0);
        let iterators = Iterators {
            pull: self.intern(PULL),
            end,
            iterator: self.intern(ITERATOR),
            walked,
            streamed: None,
        };
        self.program.iterators = Some(iterators);
        self.builtins.prelude = Some(Prelude {
            iterators,
            iterate,
            walk,
            entries,
            range,
            stepped_range,
            generator,
            delegating,
            streamed,
        });
    }

    /// Gives the functions and boxes from those on the names that programs know them by, and takes their places away.
    fn disguise(&mut self, functions: usize, boxes: usize) {
        let shown = |name: &str| if name.contains("Range") { library::RANGE } else { library::ITERATOR };
        for declaration in &mut self.program.boxes[boxes..] {
            (declaration.name, declaration.span) = (shown(&declaration.name).into(), Span::default());
            declaration.is_builtin = true;
        }
        for function in &mut self.program.functions[functions..] {
            if let Some((owner, method)) = function.name.split_once('.') {
                function.name = format!("{}.{method}", shown(owner));
            }
            function.span = Span::default();
            function.locals.iter_mut().for_each(|local| local.span = Span::default());
            walk_block(&mut function.body, &mut |expr, _| {
                expr.span = Span::default();
                if let ExprKind::Chain(_, links) = &mut expr.kind {
                    links.iter_mut().for_each(|link| link.span = Span::default());
                }
            });
        }
    }

    /// Declares the box of one generator. `close` is its `fini`.
    pub(super) fn declare_generator(
        &mut self,
        resume: FunctionId,
        close: FunctionId,
        layout: GeneratorLayout,
    ) -> BoxId {
        let GeneratorLayout { slots, has_finaliser, delegates, .. } = layout;
        let (id, prelude) = (BoxId(self.program.boxes.len() as u32), self.prelude());
        let (parent, resuming) =
            if delegates { (prelude.delegating, RESUME) } else { (prelude.generator, PULL) };
        let (span, takes) = (Span::default(), Arities::default());
        let mut methods = self.program[parent].methods.table.extend();
        for (name, function) in [(resuming, resume), ("fini", close)] {
            let name = self.intern(name);
            let method = Member { name, function, takes, private_to: None, role: Role::Ordinary, span };
            methods.set(self.program.names.shared(name), 0, method);
        }
        let mut fields = Inherited::default().extend();
        for slot in 0..slots {
            let shared = layout.name_of(slot);
            let name = self.intern(&shared.map_or_else(|| format!("{HIDDEN}{slot}"), str::to_owned));
            let field =
                Field { name, span, weak: false, hidden: true, private_to: shared.is_none().then_some(id) };
            fields.set(self.program.names.shared(name), 0, field);
        }
        let mut declaration = BoxDeclaration {
            name: library::ITERATOR.into(),
            is_builtin: true,
            conforms_to: self.program[parent].conforms_to.clone(),
            fields: fields.finish(),
            finaliser: has_finaliser.then_some(close),
            ..BoxDeclaration::default()
        };
        declaration.methods.table = methods.finish();
        self.program.boxes.push(declaration);
        self.boxes.push(BoxScope::default());
        id
    }
}
