//! Enters the declarations of all files in the global namespace, before any code is looked at.

use std::collections::BTreeMap;

use foldhash::HashMap;
use nyash_syntax::ast::{self, Ident, Item, Member, Parts};

use super::Compiler;
use super::imports::ParsedFile;
use super::methods::BoxScope;
use crate::hir::{Body, Function, FunctionKind};
use crate::{
    BoxDeclaration, BoxId, Diagnostic, FileId, FunctionId, Global, GlobalId, MAX_SLOTS, Span, Static, Symbol,
    Variant, VariantId,
};

#[derive(Clone)]
pub(super) struct Declaration {
    pub name: Symbol,
    pub span: Span,
    pub what: Declared,
}

#[derive(Clone)]
pub(super) enum Declared {
    Global(GlobalId),
    /// One for each arity.
    Functions(Vec<FunctionId>),
    Box(BoxId),
    Interface(usize),
    Enum(usize),
}

impl Declared {
    pub fn describe(&self) -> &'static str {
        match self {
            Self::Global(_) => "a global variable",
            Self::Functions(_) => "a function",
            Self::Box(_) => "a box",
            Self::Interface(_) => "an interface",
            Self::Enum(_) => "an enum",
        }
    }
}

/// The place of each method, by its name and arity.
pub(super) type Interface = BTreeMap<(Symbol, u32), Span>;

pub(super) type Enum = Vec<VariantId>;

/// What has been declared and is still to be compiled.
#[derive(Default)]
pub(super) struct Work<'a> {
    pub root: FileId,
    /// The root's statements.
    pub statements: Vec<&'a ast::Stmt>,
    pub functions: Vec<(FunctionId, &'a ast::Function)>,
    /// The last of the program's boxes, in the order of their ids.
    pub boxes: Vec<BoxWork<'a>>,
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
        let mut detached_methods = Vec::new();
        for file in files {
            let is_root = file.id == work.root;
            for item in file.tree.items.iter().filter(|item| is_root || is_exported(item)) {
                match item {
                    Item::Stmt(statement) => work.statements.push(statement),
                    Item::Global(global) => {
                        global.variables.iter().for_each(|variable| self.declare_global(variable, &mut work));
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
        arity: usize,
    ) -> FunctionId {
        let (locals, captures, body) = (Vec::new(), Vec::new(), Body::default());
        let function = Function { name, span, kind, owner, arity: arity as u32, locals, captures, body };
        self.program.functions.push(function);
        FunctionId(self.program.functions.len() as u32 - 1)
    }

    fn enter(&mut self, ident: &Ident, what: Declared) -> Symbol {
        let name = self.intern(&ident.name);
        let position = *self.namespace.entry(name).or_insert(self.declarations.len());
        let declaration = Declaration { name, span: ident.span, what };
        match self.declarations.get(position) {
            Some(first) if self.replaces(ident.span, first.span) => {
                let old = std::mem::replace(&mut self.declarations[position], declaration);
                self.forget(name, old.what);
            }
            Some(first) => self.report_twice(ident, first.span),
            None => self.declarations.push(declaration),
        }
        name
    }

    fn declare_global<'a>(&mut self, variable: &'a ast::Variable, work: &mut Work<'a>) {
        let id = match self.replaced_by(&variable.name) {
            Some(&Declared::Global(id)) => id,
            _ => {
                let name = self.intern(&variable.name.name);
                self.program.globals.push(Global { name, span: variable.name.span });
                GlobalId(self.program.globals.len() as u32 - 1)
            }
        };
        self.enter(&variable.name, Declared::Global(id));
        work.statics.push((Static::Global(id), variable.value.as_ref()));
    }

    fn declare_function(&mut self, tree: &ast::Function) -> FunctionId {
        let (name, arity) = (self.intern(&tree.name.name), tree.signature.params.len());
        if let Some(id) = self.replaced_function(name, tree) {
            self.program.functions[id.0 as usize].span = tree.span;
            return id;
        }
        let id =
            self.reserve_function(tree.name.name.to_string(), tree.span, FunctionKind::Plain, None, arity);
        self.program.named_functions.push((name, id));
        match self.namespace.get(&name).map(|&position| &mut self.declarations[position].what) {
            Some(Declared::Functions(overloads)) => {
                let mut others = overloads.iter().map(|&other| &self.program[other]);
                match others.find(|other| other.arity as usize == arity).map(|other| other.span) {
                    Some(first) => self.report_twice(&tree.name, Span { end: first.start, ..first }),
                    None => overloads.push(id),
                }
            }
            _ => _ = self.enter(&tree.name, Declared::Functions(vec![id])),
        }
        id
    }

    fn replaced_function(&self, name: Symbol, tree: &ast::Function) -> Option<FunctionId> {
        let Declared::Functions(overloads) = self.declared(name)? else { return None };
        overloads.iter().copied().find(|&id| {
            let old = &self.program[id];
            old.arity as usize == tree.signature.params.len() && self.replaces(tree.span, old.span)
        })
    }

    fn declare_box<'a>(&mut self, tree: &'a ast::BoxDecl, work: &mut Work<'a>) {
        let id = BoxId(self.program.boxes.len() as u32);
        self.enter(&tree.name, Declared::Box(id));
        let (name, span, is_static) = (tree.name.name.to_string(), tree.name.span, tree.is_static);
        self.program.boxes.push(BoxDeclaration { name, span, is_static, ..BoxDeclaration::default() });
        self.boxes.push(BoxScope::default());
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
        self.reserve_function(name, tree.span, kind, Some(owner), tree.signature.params.len())
    }

    fn attach_method<'a>(&mut self, owner: &Ident, method: &'a ast::Function, work: &mut Work<'a>) {
        let name = self.intern(&owner.name);
        if let Some(&Declared::Box(id)) = self.declared(name)
            && let Some(position) = work.position(id)
        {
            return work.boxes[position].methods.push((self.reserve_method(id, method), method));
        }
        if let Some(Declared::Box(_)) = self.replaced_by(owner) {
            let error = Diagnostic::error(
                owner.span,
                format!("`{}` is complete, and cannot gain a method", owner.name),
            );
            return self.report(error.with_hint("declare the box again, with the method inside it"));
        }
        let message = format!("there is no declaration of a box `{}` to add this method to", owner.name);
        let hint = self.did_you_mean(&owner.name, self.program.boxes.iter().map(|known| &*known.name));
        self.report(Diagnostic { hint, ..Diagnostic::error(owner.span, message) });
    }

    fn declare_interface(&mut self, tree: &ast::Interface) {
        self.enter(&tree.name, Declared::Interface(self.interfaces.len()));
        let methods = tree.methods.iter();
        let methods = methods.map(|method| {
            ((self.intern(&method.name.name), method.signature.params.len() as u32), method.span)
        });
        let methods = methods.collect();
        self.interfaces.push(methods);
    }

    fn declare_enum(&mut self, tree: &ast::Enum) {
        let enum_name = self.enter(&tree.name, Declared::Enum(self.enums.len()));
        let (first, mut members) = (self.program.variants.len() as u32, Vec::new());
        for variant in &tree.variants {
            let (id, name) = (VariantId(self.program.variants.len() as u32), self.intern(&variant.name.name));
            let known = *self.variants.entry((enum_name, name)).or_insert(id);
            if known != id {
                // An earlier enum of the same name has been reported already.
                if known.0 >= first {
                    self.report_twice(&variant.name, self.program[known].span);
                }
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
            self.program.variants.push(Variant { enum_name, name, span, parts: parts as u32, part_names });
            self.unqualified_variants.entry(name).or_default().push(id);
            members.push(id);
        }
        self.enums.push(members);
    }

    fn part_names(&mut self, parts: &[ast::Param]) -> Vec<Symbol> {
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
            Some(owner) => owner.name != "Main",
            None => function.name.name != "main",
        },
        Item::Global(_) | Item::Interface(_) | Item::Enum(_) => true,
    }
}
