//! How an entry at the prompt differs from a file.
//!
//! - Its top-level locals are globals, so that they outlive it. It has no entry point, and yields its last value.
//! - All entries share their declarations, imports and aliases, as one file does.
//! - It may declare again what an earlier entry declared. A variable, or a function of the same arity, keeps its id.
//!   A box or an enum gets a new one, since values of the old may be alive.
//! - The functions and methods of earlier entries that mention a name or an alias which it gives are lowered again, in
//!   place. So declarations can be typed in any order, and a corrected one takes effect everywhere.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use nyash_syntax::ast::{self, Ident, Item, Stmt, StmtKind};

use super::Compiler;
use super::declare::Work;
use super::imports::ParsedFile;
use crate::{
    BoxId, Candidates, CompileErrors, Declaration, Declared, FileId, FunctionId, GlobalId, Loader, Role,
    Sought, SourceFile, Span, Symbol, TypeId,
};

#[derive(Clone, Default)]
pub(super) struct Entries {
    files: HashSet<FileId>,
    latest: Option<FileId>,
    /// What the names that this entry declares again meant before it.
    replaced: HashMap<Symbol, Candidates>,
    /// The functions and methods that can be lowered again.
    code: Vec<(FunctionId, Arc<ast::Function>)>,
}

impl Compiler {
    /// As [`Self::add`], for an entry at the prompt. One with errors changes nothing.
    pub fn add_entry(&mut self, entry: SourceFile, loader: &mut dyn Loader) -> Result<(), CompileErrors> {
        let mut next = self.clone();
        next.names_compared.take();
        next.entries.replaced.clear();
        if next.entries.latest.is_some() {
            // Of the last entry only the initialisers may run again, in a worker. The rest need not be copied from now on.
            let (start, length) = (next.program.start, std::mem::take(&mut next.initialisers.length));
            let body = &mut next.program.functions[start.0 as usize].body;
            body.statements.truncate(length);
            body.value = None;
            next.program.earlier_starts.extend((length > 0).then_some(start));
        }
        let home = next.entries.latest.map(|latest| next.program.namespace.home(latest));
        let mut files = next.load(entry, home, loader);
        let root = files.last_mut().expect("the root is last");
        make_locals_global(root);
        next.entries.files.insert(root.id);
        let diagnostics = next.compile_files(&files);
        if !diagnostics.is_empty() {
            return Err(CompileErrors { sources: next.program.sources, diagnostics });
        }
        next.guard_early_reads();
        *self = next;
        Ok(())
    }

    /// The names that the next entry can use: declarations, and the aliases of `using`.
    pub fn visible_names(&self) -> impl Iterator<Item = &str> {
        let program = &self.program;
        let names = self.entries.latest.into_iter().flat_map(move |file| {
            let declared = program.declarations().filter(move |each| program.is_in_sight(file, each));
            declared.map(|each| each.name).chain(program.aliases(file).map(|(name, _)| name))
        });
        names.map(|name| &program[name])
    }

    /// What a path such as `Md.Parser.x` starts with, if that is one of those names, and the rest of the path.
    pub fn meaning<'p>(&self, path: &'p [&'p str]) -> Option<(Meaning<'_>, &'p [&'p str])> {
        let (program, file) = (&self.program, self.entries.latest?);
        let (name, mut rest) = (program.names.find(path.first()?)?, &path[1..]);
        let mut found = program.seek(file, name, Sought::Anything).first().map(|first| first.what);
        if let Some(alias) = program.alias(file, name).filter(|_| !matches!(found, Some(Declared::Global(_))))
        {
            let passed_on = program.declarations().filter(|each| program.is_passed_on(alias, each));
            let Some(&member) = rest.first() else {
                let mut names: Vec<_> = passed_on.map(|each| &program[each.name]).collect();
                names.extend(found.into_iter().flat_map(|namesake| self.names_after(namesake)));
                return Some((Meaning::Alias(alias.static_box, names), rest));
            };
            match passed_on.into_iter().find(|each| program[each.name] == *member) {
                Some(declaration) => (found, rest) = (Some(declaration.what), &rest[1..]),
                None => found = alias.static_box.map(Declared::Box),
            }
        }
        let meaning = match found? {
            Declared::Global(id) => Meaning::Global(id),
            Declared::Box(id) if program[id].is_static => Meaning::StaticBox(id),
            what @ (Declared::Box(_) | Declared::Enum(_)) => Meaning::Type(self.names_after(what)),
            Declared::Function(..) | Declared::Interface(_) => return None,
        };
        Some((meaning, rest))
    }

    /// The static methods of a box, or the variants of an enum.
    fn names_after(&self, what: Declared) -> Vec<&str> {
        let program = &self.program;
        match what {
            Declared::Box(id) => {
                let methods =
                    self.boxes[id.0 as usize].methods.iter().filter(|method| method.role == Role::Static);
                methods.map(|method| &program[method.name]).collect()
            }
            Declared::Enum(id) => self.enums[&id].iter().map(|&id| &program[program[id].name]).collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn is_entry(&self, file: FileId) -> bool {
        self.entries.files.contains(&file)
    }

    /// Whether a declaration at `new` may take the place of one at `old`.
    pub(super) fn replaces(&self, new: Span, old: Span) -> bool {
        new.file != old.file && self.is_entry(new.file) && self.is_entry(old.file)
    }

    /// What earlier entries have declared under the name of `ident`.
    pub(super) fn replaced_by(&self, ident: &Ident) -> impl Iterator<Item = Declared> {
        let name = self.is_entry(ident.span.file).then(|| self.program.names.find(&ident.name)).flatten();
        let own = name.into_iter().flat_map(|name| self.program.namespace.own(ident.span.file, name));
        own.filter(|old| self.replaces(ident.span, old.span)).map(|old| old.what)
    }

    /// Drops all that leads from source to declarations whose name now means something else. It meant `before`.
    pub(super) fn forget(&mut self, name: Symbol, replaced: &[Declaration], before: Candidates) {
        for declaration in replaced {
            match declaration.what {
                Declared::Enum(id) => self.forget_variants(id),
                // To the old box and its children, the name must go on meaning the old box.
                Declared::Box(id) => {
                    let old = self.program[id].own_type();
                    let is_old = |owner: BoxId| self.program[owner].conforms_to.contains(&old);
                    self.entries.code.retain(|&(id, _)| !self.program[id].owner.is_some_and(is_old));
                }
                Declared::Global(_) | Declared::Function(..) | Declared::Interface(_) => {}
            }
        }
        self.entries.replaced.insert(name, before);
    }

    fn forget_variants(&mut self, owner: TypeId) {
        for &id in &self.enums[&owner] {
            let name = self.program[id].name;
            self.variants.remove(&(owner, name));
            self.unqualified_variants.entry(name).or_default().retain(|&other| other != id);
        }
    }

    /// Gives a variable of this entry its earlier meaning, or none, until [`Self::reveal`].
    pub(super) fn hide(&mut self, name: Symbol, entry: FileId) -> Candidates {
        let hidden = Candidates::from_slice(self.program.namespace.own(entry, name));
        let earlier = self.entries.replaced.get(&name).cloned().unwrap_or_default();
        self.program.namespace.set_own(entry, name, earlier);
        hidden
    }

    pub(super) fn reveal(&mut self, name: Symbol, entry: FileId, hidden: Candidates) {
        self.program.namespace.set_own(entry, name, hidden);
    }

    /// An alias holds until an entry gives it another meaning, or declares its name.
    pub(super) fn inherit_aliases(&mut self, entry: FileId) {
        self.entries.latest = Some(entry);
        let namespace = &mut self.program.namespace;
        let (home, mut aliases) =
            (namespace.home(entry), std::mem::take(&mut namespace.file_mut(entry).aliases));
        for (name, alias) in namespace.file(home).aliases.iter() {
            if namespace.own(entry, name).iter().all(|declared| declared.span.file != entry) {
                aliases.get_or_insert_with(name, || alias.clone());
            }
        }
        namespace.file_mut(home).aliases = aliases;
    }

    /// Keeps the entry's own functions and methods, and gives the earlier ones whose meaning it may have changed.
    pub(super) fn outdated_code(&mut self, work: &Work) -> Vec<(FunctionId, Arc<ast::Function>)> {
        let program = &self.program;
        let is_new = |span: Span| span.file >= work.root;
        let declarations = program.declarations().filter(|known| is_new(known.span));
        let variants = program.variants.iter().filter(|known| is_new(known.span));
        let names = declarations.map(|known| known.name).chain(variants.map(|known| known.name));
        let aliases =
            program.aliases(work.root).filter(|(_, alias)| is_new(alias.span)).map(|(name, _)| name);
        let names: HashSet<_> = names.chain(aliases).map(|name| &program[name]).collect();

        let code = &mut self.entries.code;
        code.retain(|(id, _)| !is_new(program[*id].span));
        let outdated = code.iter().filter(|(_, tree)| {
            let text = &program.sources.text(tree.span.file)[tree.name.span.to(tree.span).range()];
            let text = &text[tree.name.span.range().len()..];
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
    /// An alias, with the static box that it denotes and the names that it passes on.
    Alias(Option<BoxId>, Vec<&'a str>),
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
                for ast::Variable { name, value, .. } in variables {
                    let value = value_or_null(value, name.span());
                    match name {
                        ast::Binder::Name(name) => items.extend(assigned_global(value, name, span)),
                        ast::Binder::Pattern(ref pattern) => {
                            items.extend(name.names().into_iter().map(|name| global(name.clone(), span)));
                            let unpack = ast::Unpack { pattern: (**pattern).clone(), value };
                            items.push(Item::Stmt(Stmt { kind: StmtKind::Unpack(Box::new(unpack)), span }));
                        }
                    }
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
                global.variables.iter_mut().for_each(|variable| {
                    variable.value = Some(value_or_null(variable.value.take(), variable.name.span))
                });
                items.push(Item::Global(global));
            }
            other => items.push(other),
        }
    }
    file.tree.items = items.into();
}

fn assigned_global(value: ast::Expr, name: Ident, span: Span) -> [Item; 2] {
    let assign = ast::Assign { target: named(&name), op: None, op_span: name.span, value };
    [global(name, span), Item::Stmt(Stmt { kind: StmtKind::Assign(Box::new(assign)), span })]
}

fn global(name: Ident, span: Span) -> Item {
    let variables = [ast::Variable { name, annotation: None, value: None }].into();
    Item::Global(Box::new(ast::Global { is_private: false, variables, span }))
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

fn value_or_null(value: Option<ast::Expr>, span: Span) -> ast::Expr {
    value.unwrap_or(ast::Expr { kind: ast::ExprKind::Null, span })
}
