//! How an entry at the prompt differs from a file.
//!
//! - Its top-level locals are globals, so that they outlive it. It has no entry point, and yields its last value.
//! - It may declare again what an earlier entry declared. A variable, or a function of the same arity, keeps its id.
//!   A box or an enum gets a new one, since values of the old may be alive.
//! - The functions and methods of earlier entries that mention a name which it declares are lowered again, in place.
//!   So declarations can be typed in any order, and a corrected one takes effect everywhere.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use nyash_syntax::ast::{self, Ident, Item, Stmt, StmtKind};

use super::Compiler;
use super::declare::{Declared, Work};
use super::imports::ParsedFile;
use crate::Role;
use crate::{BoxId, CompileErrors, FileId, FunctionId, GlobalId, Loader, Source, Span, Symbol};

#[derive(Clone, Default)]
pub(super) struct Entries {
    files: HashSet<FileId>,
    latest: Option<FileId>,
    /// What the names that this entry declares again meant before it.
    replaced: HashMap<Symbol, Declared>,
    /// The functions and methods that can be lowered again.
    code: Vec<(FunctionId, Arc<ast::Function>)>,
}

impl Compiler {
    /// As [`Self::add`], for an entry at the prompt. One with errors changes nothing.
    pub fn add_entry(
        &mut self,
        entry: Source,
        loader: &mut dyn Loader,
        is_library_function: &dyn Fn(&str) -> bool,
    ) -> Result<(), CompileErrors> {
        let mut next = self.clone();
        next.names_compared.take();
        next.entries.replaced.clear();
        if next.entries.latest.is_some() {
            // The last entry's statements never run again, and need not be copied from now on.
            let start = &mut next.program.functions[next.program.start.0 as usize];
            start.body = Default::default();
        }
        let mut files = next.load(entry, loader);
        let root = files.last_mut().expect("the root is last");
        make_locals_global(root);
        next.entries.files.insert(root.id);
        let diagnostics = next.compile_files(&files, is_library_function);
        if !diagnostics.is_empty() {
            return Err(CompileErrors { sources: next.program.sources, diagnostics });
        }
        *self = next;
        Ok(())
    }

    /// The names that the next entry can use: declarations, and the aliases of `using`.
    pub fn visible_names(&self) -> impl Iterator<Item = &str> {
        let aliases = self.aliases.keys().filter(|key| Some(key.0) == self.entries.latest).map(|key| key.1);
        self.namespace.keys().copied().chain(aliases).map(|name| &self.program[name])
    }

    /// What one of those names means.
    pub fn meaning(&self, name: &str) -> Option<Meaning<'_>> {
        let name = self.program.names.find(name)?;
        let alias = self.entries.latest.and_then(|file| self.aliases.get(&(file, name)));
        match (self.declared(name), alias) {
            (Some(&Declared::Global(id)), _) => Some(Meaning::Global(id)),
            (_, Some(&(id, _))) | (Some(&Declared::Box(id)), _) if self.program[id].is_static => {
                Some(Meaning::StaticBox(id))
            }
            (Some(&Declared::Box(id)), _) => {
                let methods = self.boxes[id.0 as usize].methods.iter();
                let methods = methods.filter(|method| method.role == Role::Static);
                Some(Meaning::Type(methods.map(|method| &self.program[method.name]).collect()))
            }
            (Some(&Declared::Enum(position)), _) => {
                let variants = self.enums[position].iter();
                Some(Meaning::Type(variants.map(|&id| &self.program[self.program[id].name]).collect()))
            }
            _ => None,
        }
    }

    pub(super) fn is_entry(&self, file: FileId) -> bool {
        self.entries.files.contains(&file)
    }

    /// Whether a declaration at `new` may take the place of one at `old`. Those of imported files stay.
    pub(super) fn replaces(&self, new: Span, old: Span) -> bool {
        new.file != old.file && self.is_entry(new.file) && self.is_entry(old.file)
    }

    /// What `ident` takes the place of, if anything.
    pub(super) fn replaced_by(&self, ident: &Ident) -> Option<&Declared> {
        let &position = self.namespace.get(&self.program.names.find(&ident.name)?)?;
        let old = &self.declarations[position];
        self.replaces(ident.span, old.span).then_some(&old.what)
    }

    /// Drops all that leads from source to a declaration whose name now means something else.
    pub(super) fn forget(&mut self, name: Symbol, what: Declared) {
        match what {
            Declared::Enum(position) => {
                for &id in &self.enums[position] {
                    let variant = self.program[id].name;
                    self.variants.remove(&(name, variant));
                    let others = self.unqualified_variants.entry(variant).or_default();
                    others.retain(|&other| other != id);
                    if others.is_empty() {
                        self.unqualified_variants.remove(&variant);
                    }
                }
            }
            // To the old box and its children, the name must go on meaning the old box.
            Declared::Box(_) => {
                let is_old = |owner: BoxId| self.program[owner].conforms_to.contains(&name);
                self.entries.code.retain(|&(id, _)| !self.program[id].owner.is_some_and(is_old));
            }
            Declared::Global(_) | Declared::Functions(_) | Declared::Interface(_) => {}
        }
        self.entries.replaced.insert(name, what);
    }

    /// Gives a variable of this entry its earlier meaning, or none, until [`Self::reveal`].
    pub(super) fn hide(&mut self, name: Symbol) -> Option<(usize, Declared)> {
        let position = *self.namespace.get(&name)?;
        let new = self.declarations[position].what.clone();
        match self.entries.replaced.get(&name) {
            Some(old) => self.declarations[position].what = old.clone(),
            None => _ = self.namespace.remove(&name),
        }
        Some((position, new))
    }

    pub(super) fn reveal(&mut self, name: Symbol, hidden: Option<(usize, Declared)>) {
        if let Some((position, what)) = hidden {
            self.namespace.insert(name, position);
            self.declarations[position].what = what;
        }
    }

    /// An alias holds until an entry gives it another meaning, or declares its name.
    pub(super) fn inherit_aliases(&mut self, entry: FileId) {
        let previous = self.entries.latest.replace(entry);
        let inherited = self.aliases.iter().filter(|(key, _)| Some(key.0) == previous);
        let inherited: Vec<_> = inherited.map(|(key, &meaning)| (key.1, meaning)).collect();
        for (name, meaning) in inherited {
            if self.namespace.get(&name).is_none_or(|&at| self.declarations[at].span.file != entry) {
                self.aliases.entry((entry, name)).or_insert(meaning);
            }
        }
    }

    /// Keeps the entry's own functions and methods, and gives the earlier ones whose meaning it may have changed.
    pub(super) fn outdated_code(&mut self, work: &Work) -> Vec<(FunctionId, Arc<ast::Function>)> {
        let program = &self.program;
        let is_new = |span: Span| span.file >= work.root;
        let declarations = self.declarations.iter().filter(|known| is_new(known.span));
        let variants = program.variants.iter().filter(|known| is_new(known.span));
        let names = declarations.map(|known| known.name).chain(variants.map(|known| known.name));
        let functions = work.functions.iter().map(|(_, tree)| &*tree.name.name);
        let names: HashSet<_> = names.map(|name| &program[name]).chain(functions).collect();

        let code = &mut self.entries.code;
        code.retain(|(id, _)| !is_new(program[*id].span));
        let outdated = code.iter().filter(|(_, tree)| {
            let text = &program.sources.text(tree.span.file)[tree.body.span.range()];
            text.split(ends_word).any(|word| names.contains(word))
        });
        let outdated = outdated.cloned().collect();

        let all = work.functions.iter().chain(work.boxes.iter().flat_map(|declared| &declared.methods));
        let own = all.filter(|(_, tree)| tree.span.file == work.root);
        code.extend(own.map(|&(id, tree)| (id, Arc::new(tree.clone()))));
        outdated
    }
}

/// What a name stands for, to one who wants to know what may follow it.
pub enum Meaning<'a> {
    Global(GlobalId),
    StaticBox(BoxId),
    /// A box with its static methods, or an enum with its variants.
    Type(Vec<&'a str>),
}

fn ends_word(c: char) -> bool {
    c.is_whitespace() || (c.is_ascii_punctuation() && c != '_')
}

/// `local x = value` becomes `global x` and, where it stood, `x = value`.
fn make_locals_global(file: &mut ParsedFile) {
    let mut items = Vec::new();
    for item in std::mem::take(&mut file.tree.items) {
        match item {
            Item::Stmt(Stmt { kind: StmtKind::Local { variables, fini }, span }) => {
                for variable in variables {
                    items.extend(assigned_global(value_or_null(&variable), variable.name, span));
                }
                items.extend(fini.map(|handler| Item::Stmt(Stmt { kind: StmtKind::Fini(*handler), span })));
            }
            // The value is `{ nowait x = ..; x }`.
            Item::Stmt(Stmt { kind: StmtKind::Nowait(variable), span }) => {
                let name = variable.name.clone();
                let statements = [StmtKind::Nowait(variable), StmtKind::Expr(named(&name))];
                let block =
                    ast::Block { statements: statements.map(|kind| Stmt { kind, span }).into(), span };
                let value = ast::Expr { kind: ast::ExprKind::Block(Box::new(block)), span };
                items.extend(assigned_global(value, name, span));
            }
            // One that is declared again may hold a value.
            Item::Global(mut global) => {
                global
                    .variables
                    .iter_mut()
                    .for_each(|variable| variable.value = Some(value_or_null(variable)));
                items.push(Item::Global(global));
            }
            other => items.push(other),
        }
    }
    file.tree.items = items.into();
}

fn assigned_global(value: ast::Expr, name: Ident, span: Span) -> [Item; 2] {
    let assign = ast::Assign { target: named(&name), op: None, op_span: name.span, value };
    let variables = [ast::Variable { name, annotation: None, value: None }].into();
    [
        Item::Global(Box::new(ast::Global { variables, span })),
        Item::Stmt(Stmt { kind: StmtKind::Assign(Box::new(assign)), span }),
    ]
}

/// The name and the assignment, if the statement stands for a declaration. No assignment in source has that `op_span`.
pub(super) fn as_declaration(statement: &Stmt) -> Option<(&str, &ast::Assign)> {
    let StmtKind::Assign(assign) = &statement.kind else { return None };
    let ast::ExprKind::Name(name) = &assign.target.kind else { return None };
    (assign.op_span == assign.target.span).then_some((name, assign))
}

fn named(name: &Ident) -> ast::Expr {
    ast::Expr { kind: ast::ExprKind::Name(name.name.clone()), span: name.span }
}

fn value_or_null(variable: &ast::Variable) -> ast::Expr {
    variable.value.clone().unwrap_or(ast::Expr { kind: ast::ExprKind::Null, span: variable.name.span })
}
