//! Enters the declarations of all files in the namespace, before any code is looked at.

use std::collections::BTreeMap;

use foldhash::HashMap;
use nyash_syntax::ast::{self, Ident, Item, Member, Parts, Path};

use super::Compiler;
use super::imports::ParsedFile;
use super::methods::BoxScope;
use crate::hir::{Body, Function, FunctionKind};
use crate::{
    Arities, BoxDeclaration, BoxId, Candidates, Declaration, Declared, DeclaredType, Diagnostic, FileId,
    FunctionId, Global, GlobalId, MAX_SLOTS, Span, Static, Symbol, TypeId, Variant, VariantId,
};

/// The place of each method, by its name and arity.
pub(super) type Interface = BTreeMap<(Symbol, u32), Span>;

/// What has been declared and is still to be compiled.
#[derive(Default)]
pub(super) struct Work<'a> {
    pub root: FileId,
    /// The root's statements.
    pub statements: Vec<&'a ast::Stmt>,
    pub functions: Vec<(FunctionId, &'a ast::Function)>,
    /// The last of the program's boxes, in the order of their ids.
    pub boxes: Vec<BoxWork<'a>>,
    /// The globals from this one on have no value from an earlier root.
    pub first_global: GlobalId,
    /// Step 1 of the run. Only a global has a value.
    pub statics: Vec<(Static, Option<&'a ast::Expr>)>,
}

pub(super) struct BoxWork<'a> {
    pub id: BoxId,
    pub tree: &'a ast::BoxDecl,
    /// Its own, including those declared at the top level as `static function Box.name()`.
    pub methods: Vec<(FunctionId, &'a ast::Function)>,
}

impl Work<'_> {
    /// Where a box is in `boxes`, unless an earlier root declared it.
    pub fn position(&self, id: BoxId) -> Option<usize> {
        id.0.checked_sub(self.boxes.first()?.id.0).map(|position| position as usize)
    }
}

impl Compiler {
    pub(super) fn declare<'a>(&mut self, files: &'a [ParsedFile]) -> Work<'a> {
        let mut work = Work { root: files[files.len() - 1].id, ..Work::default() };
        work.first_global = GlobalId(self.program.globals.len() as u32);
        let mut detached_methods = Vec::new();
        for file in files {
            let is_root = file.id == work.root;
            for item in file.tree.items.iter().filter(|item| is_root || is_exported(item)) {
                match item {
                    Item::Stmt(statement) => work.statements.push(statement),
                    Item::Global(global) => {
                        for variable in &global.variables {
                            self.declare_global(variable, global.is_private, &mut work);
                        }
                    }
                    Item::Function(function) => match &function.owner {
                        Some(owner) => detached_methods.push((owner, &**function)),
                        None => work.functions.push((self.declare_function(function), function)),
                    },
                    Item::Box(tree) => self.declare_box(tree, &mut work),
                    Item::Interface(interface) => self.declare_interface(interface),
                    Item::Enum(tree) => self.declare_enum(tree),
                }
            }
        }
        files.iter().for_each(|file| self.declare_aliases(file));
        if self.is_entry(work.root) {
            self.inherit_aliases(work.root);
        }
        for (owner, method) in detached_methods {
            self.attach_method(owner, method, &mut work);
        }
        self.program.statics.extend(work.statics.iter().map(|entry| entry.0));
        work
    }

    /// Gives a function its id. Its code comes later.
    pub(super) fn reserve_function(
        &mut self,
        name: String,
        span: Span,
        kind: FunctionKind,
        owner: Option<BoxId>,
        params: &[ast::Param],
    ) -> FunctionId {
        let (arity, takes) = (params.len() as u32, Arities::of(params));
        let (locals, captures, body) = (Vec::new(), Vec::new(), Body::default());
        let function =
            Function { name, span, kind, owner, arity, takes, generator: None, locals, captures, body };
        self.program.functions.push(function);
        FunctionId(self.program.functions.len() as u32 - 1)
    }

    fn enter(&mut self, ident: &Ident, what: Declared, is_private: bool) {
        let (name, span) = (self.intern(&ident.name), ident.span);
        let namespace = &self.program.namespace;
        let new = Declaration { name, span, what, is_private, home: namespace.home(span.file) };
        let before = Candidates::from_slice(namespace.own(span.file, name));
        let (mut kept, clashing): (Candidates, Candidates) =
            before.iter().copied().partition(|old| old.what.overloads(what));
        if let Some(first) = clashing.iter().find(|old| !self.replaces(span, old.span)) {
            return self.report_twice(ident, first.span);
        }
        if !clashing.is_empty() {
            self.forget(name, &clashing, before);
        }
        kept.push(new);
        self.program.namespace.set_own(span.file, name, kept);
    }

    /// At the prompt, a type that is declared again keeps its id, so that the values which are alive still fit its name.
    fn declare_type(
        &mut self,
        ident: &Ident,
        is_private: bool,
        what: impl FnOnce(TypeId) -> Declared,
    ) -> TypeId {
        let replaced = self.replaced_by(ident).find_map(|old| self.program.type_of(old));
        let id = replaced.unwrap_or(TypeId(self.program.types.len() as u32));
        let declared = DeclaredType { name: self.intern(&ident.name), what: what(id) };
        self.enter(ident, declared.what, is_private);
        match self.program.types.get_mut(id.0 as usize) {
            Some(old) => *old = declared,
            None => self.program.types.push(declared),
        }
        self.private_types.extend(is_private.then_some(id));
        id
    }

    fn declare_global<'a>(&mut self, variable: &'a ast::Variable, is_private: bool, work: &mut Work<'a>) {
        let replaced = self.replaced_by(&variable.name).next();
        let id = match replaced {
            Some(Declared::Global(id)) => id,
            _ => {
                let name = self.intern(&variable.name.name);
                self.program.globals.push(Global { name, span: variable.name.span });
                GlobalId(self.program.globals.len() as u32 - 1)
            }
        };
        self.enter(&variable.name, Declared::Global(id), is_private);
        work.statics.push((Static::Global(id), variable.value.as_ref()));
    }

    fn declare_function(&mut self, tree: &ast::Function) -> FunctionId {
        let (name, params) = (self.intern(&tree.name.name), &tree.signature.params);
        let takes = Arities::of(params);
        self.check_yields(tree, false);
        let replaced = self.replaced_by(&tree.name).find_map(|old| match old {
            Declared::Function(id, took)
                if took == takes && self.program[id].arity as usize == params.len() =>
            {
                Some(id)
            }
            _ => None,
        });
        let id = replaced.unwrap_or_else(|| {
            let id = self.reserve_function(
                tree.name.name.to_string(),
                tree.span,
                FunctionKind::Plain,
                None,
                params,
            );
            self.program.named_functions.push((name, id));
            id
        });
        self.program.functions[id.0 as usize].span = tree.span;
        self.enter(&tree.name, Declared::Function(id, takes), tree.is_private);
        id
    }

    fn declare_box<'a>(&mut self, tree: &'a ast::BoxDecl, work: &mut Work<'a>) {
        let id = BoxId(self.program.boxes.len() as u32);
        let conforms_to = vec![self.declare_type(&tree.name, tree.is_private, |_| Declared::Box(id))];
        let (name, span, is_static) = (tree.name.name.to_string(), tree.name.span, tree.is_static);
        self.program.boxes.push(BoxDeclaration {
            name,
            span,
            is_static,
            conforms_to,
            ..BoxDeclaration::default()
        });
        self.boxes.push(BoxScope::of_text(tree.span));
        if is_static {
            self.static_boxes.entry(span.file).or_default().push(id);
            work.statics.push((Static::Fields(id), None));
        }
        let methods = tree.members.iter().filter_map(|member| match member {
            Member::Method(method) => Some((self.reserve_method(id, method), &**method)),
            _ => None,
        });
        work.boxes.push(BoxWork { id, tree, methods: methods.collect() });
    }

    fn reserve_method(&mut self, owner: BoxId, tree: &ast::Function) -> FunctionId {
        let is_plain = (tree.is_static || tree.owner.is_some()) && !self.program[owner].is_static;
        let kind = if is_plain { FunctionKind::Plain } else { FunctionKind::Method };
        let name = format!("{}.{}", self.program[owner].name, tree.name.name);
        self.reserve_function(name, tree.span, kind, Some(owner), &tree.signature.params)
    }

    fn attach_method<'a>(&mut self, owner: &Path, method: &'a ast::Function, work: &mut Work<'a>) {
        let span = owner.span();
        let (message, hint) = match self.type_named(owner) {
            Err(error) => return self.report(*error),
            Ok(Some(Declared::Box(id))) => match work.position(id) {
                _ if !self.program.namespace.share_package(span.file, self.program[id].span.file) => (
                    format!("`{owner}` belongs to another package, and cannot gain a method"),
                    Some("declare a function, or a box that derives from it".into()),
                ),
                Some(position) => {
                    self.boxes[id.0 as usize].texts.push(method.span);
                    return work.boxes[position].methods.push((self.reserve_method(id, method), method));
                }
                None => (
                    format!("`{owner}` is complete, and cannot gain a method"),
                    Some("declare the box again, with the method inside it".into()),
                ),
            },
            Ok(_) => {
                let name = self.intern(&owner.ident.name);
                let boxes = self.names_of(span.file, |what| matches!(what, Declared::Box(_)));
                let hint = self
                    .type_out_of_reach(name, span)
                    .or_else(|| self.did_you_mean(&owner.ident.name, boxes));
                (format!("there is no declaration of a box `{owner}` to add this method to"), hint)
            }
        };
        self.report(Diagnostic { hint, ..Diagnostic::error(span, message) });
    }

    fn declare_interface(&mut self, tree: &ast::Interface) {
        let id = self.declare_type(&tree.name, tree.is_private, Declared::Interface);
        let methods = tree.methods.iter();
        let methods = methods.map(|method| {
            ((self.intern(&method.name.name), method.signature.params.len() as u32), method.span)
        });
        let methods = methods.collect();
        self.interfaces.insert(id, methods);
    }

    fn declare_enum(&mut self, tree: &ast::Enum) {
        let enum_type = self.declare_type(&tree.name, tree.is_private, Declared::Enum);
        let (enum_name, mut members) = (self.program[enum_type].name, Vec::new());
        for variant in &tree.variants {
            let (id, name) = (VariantId(self.program.variants.len() as u32), self.intern(&variant.name.name));
            let known = *self.variants.entry((enum_type, name)).or_insert(id);
            if known != id {
                self.report_twice(&variant.name, self.program[known].span);
                continue;
            }
            let (parts, part_names) = match &variant.parts {
                Parts::None => (0, Vec::new()),
                Parts::Positional(types) => (types.len(), Vec::new()),
                Parts::Named(parts) => (parts.len(), self.part_names(parts)),
            };
            let span = variant.name.span;
            if parts > MAX_SLOTS {
                self.report(Diagnostic::error(span, format!("a variant can have at most {MAX_SLOTS} parts")));
            }
            self.program.variants.push(Variant {
                enum_type,
                enum_name,
                name,
                span,
                parts: parts as u32,
                part_names,
                is_tuple: false,
            });
            self.unqualified_variants.entry(name).or_default().push(id);
            members.push(id);
        }
        self.enums.insert(enum_type, members);
    }

    fn part_names(&mut self, parts: &[ast::Part]) -> Vec<Symbol> {
        let mut seen = HashMap::default();
        let names = parts.iter().map(|part| {
            let name = self.intern(&part.name.name);
            if let Some(first) = seen.insert(name, part.name.span) {
                self.report_twice(&part.name, first);
            }
            name
        });
        names.collect()
    }
}

/// An imported file leaves out what would make it a program of its own.
pub fn is_exported(item: &Item) -> bool {
    match item {
        Item::Stmt(_) => false,
        Item::Box(declaration) => declaration.name.name != "Main",
        Item::Function(function) => match &function.owner {
            Some(owner) => owner.ident.name != "Main",
            None => function.name.name != "main",
        },
        Item::Global(_) | Item::Interface(_) | Item::Enum(_) => true,
    }
}
