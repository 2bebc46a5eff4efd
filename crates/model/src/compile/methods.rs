//! Works out each box's ancestors, methods and constructors, and checks `override` and interfaces.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::hash::Hash;

use foldhash::HashSet;
use nyash_syntax::ast::{self, Ident};

use super::Compiler;
use super::declare::{BoxWork, Declared, Work};
use super::hints::arguments;
use crate::hir::FunctionKind;
use crate::{BoxId, Diagnostic, FunctionId, Member, Span, Symbol};

/// A box lists all that it inherits, so a line of ancestors takes space quadratic in its length.
const MAX_GENERATIONS: usize = 1024;

/// The methods that every value has.
pub(super) const UNIVERSAL: [(&str, usize); 6] =
    [("toString", 0), ("equals", 1), ("inspect", 0), ("typeName", 0), ("is", 1), ("as", 1)];

/// What code inside a box, and its children, need to know of it.
#[derive(Clone, Default)]
pub(super) struct BoxScope {
    pub parents: Vec<Parent>,
    generations: usize,
    /// By name and arity: its own and the inherited, static ones and constructors too.
    pub methods: BTreeMap<(Symbol, u32), Method>,
    /// One for each arity.
    pub constructors: Vec<FunctionId>,
    pub library_ancestors: Vec<Symbol>,
}

#[derive(Clone, Copy)]
pub(super) enum Parent {
    Declared(BoxId),
    Library(Symbol),
}

#[derive(Clone, Copy)]
pub(super) struct Method {
    pub function: FunctionId,
    pub private_to: Option<BoxId>,
    pub role: Role,
    /// The place of its name.
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Ordinary,
    /// It takes no `me`.
    Static,
    Constructor,
    Finaliser,
}

impl BoxScope {
    pub fn method(&self, name: Symbol, arity: usize) -> Option<Method> {
        self.methods.get(&(name, arity as u32)).copied()
    }

    pub fn methods_named(&self, name: Symbol) -> impl Iterator<Item = Method> {
        self.methods.range((name, 0)..=(name, u32::MAX)).map(|(_, &method)| method)
    }

    pub fn declared_parents(&self) -> impl Iterator<Item = BoxId> {
        self.parents.iter().filter_map(|parent| match parent {
            Parent::Declared(id) => Some(*id),
            Parent::Library(_) => None,
        })
    }
}

/// Keeps the first of each.
pub(super) fn distinct<T: Copy + Eq + Hash>(mut items: Vec<T>) -> Vec<T> {
    if items.len() > 1 {
        let mut seen = HashSet::default();
        items.retain(|&item| seen.insert(item));
    }
    items
}

impl Compiler {
    /// Gives the new boxes, each after its parents.
    pub(super) fn inherit_methods(&mut self, work: &Work) -> Vec<BoxId> {
        #[derive(Clone, Copy, PartialEq)]
        enum State {
            Waiting,
            Open,
            Done,
        }
        let mut states = vec![State::Waiting; work.boxes.len()];
        let mut order = Vec::with_capacity(work.boxes.len());
        // Each entry is a box and how many of its parents are done.
        let mut stack: Vec<_> = (0..work.boxes.len()).rev().map(|position| (position, 0)).collect();
        while let Some((position, next)) = stack.pop() {
            if states[position] == State::Done {
                continue;
            }
            states[position] = State::Open;
            let child = &work.boxes[position];
            let Some(ident) = child.tree.parents.get(next) else {
                self.complete(child);
                states[position] = State::Done;
                order.push(child.id);
                continue;
            };
            let parent = self.parent_named(ident);
            let new_parent = match parent {
                Some(Parent::Declared(id)) => work.position(id),
                _ => None,
            };
            match new_parent.map(|parent| (parent, states[parent])) {
                Some((parent, State::Waiting)) => {
                    stack.extend([(position, next), (parent, 0)]);
                    continue;
                }
                Some((_, State::Open)) => {
                    let message = format!("`{}` is its own ancestor", child.tree.name.name);
                    self.report(Diagnostic::error(ident.span, message).with_label("through this parent"));
                }
                _ => parent.into_iter().for_each(|parent| self.adopt(child.id, parent, ident)),
            }
            stack.push((position, next + 1));
        }
        order
    }

    fn parent_named(&mut self, ident: &Ident) -> Option<Parent> {
        let name = self.intern(&ident.name);
        match (self.declared(name), self.alias(name, ident.span)) {
            (Some(&Declared::Box(id)), _) | (None, Some(id)) => Some(Parent::Declared(id)),
            (None, None) => Some(Parent::Library(name)),
            (Some(other), _) => {
                let message = format!("a parent must be a box, but `{}` is {}", ident.name, other.describe());
                let hint = matches!(other, Declared::Interface(_))
                    .then(|| format!("write `implements {}`", ident.name));
                self.report(Diagnostic { hint, ..Diagnostic::error(ident.span, message) });
                None
            }
        }
    }

    fn adopt(&mut self, child: BoxId, parent: Parent, ident: &Ident) {
        let generations = match parent {
            Parent::Declared(id) => self.boxes[id.0 as usize].generations + 1,
            Parent::Library(name) => {
                self.use_library_type(name);
                1
            }
        };
        if generations > MAX_GENERATIONS {
            let message = format!("a box can have at most {MAX_GENERATIONS} generations of ancestors");
            return self.report(Diagnostic::error(ident.span, message));
        }
        let scope = &mut self.boxes[child.0 as usize];
        scope.generations = scope.generations.max(generations);
        scope.parents.push(parent);
    }

    /// Fills in a box whose parents are complete.
    fn complete(&mut self, work: &BoxWork) {
        let mut scope = std::mem::take(&mut self.boxes[work.id.0 as usize]);
        let mut conforms_to = vec![self.intern(&work.tree.name.name)];
        let mut disputed = BTreeMap::new();
        for &parent in &scope.parents {
            let id = match parent {
                Parent::Declared(id) => id,
                Parent::Library(name) => {
                    scope.library_ancestors.push(name);
                    conforms_to.push(name);
                    continue;
                }
            };
            let parent = &self.boxes[id.0 as usize];
            conforms_to.extend(&self.program[id].conforms_to);
            scope.library_ancestors.extend(&parent.library_ancestors);
            scope.constructors.extend(&parent.constructors);
            for (&key, &method) in &parent.methods {
                let first = *scope.methods.entry(key).or_insert(method);
                if first.function != method.function && [first.role, method.role] == [Role::Ordinary; 2] {
                    disputed.insert(key, (first, method));
                }
            }
        }
        conforms_to.extend(work.tree.interfaces.iter().map(|interface| self.intern(&interface.name)));
        self.program.boxes[work.id.0 as usize].conforms_to = distinct(conforms_to);
        scope.library_ancestors = distinct(scope.library_ancestors);

        let own = self.own_methods(work, &scope);
        for (key, (first, second)) in disputed.into_iter().filter(|(key, _)| !own.contains_key(key)) {
            let name = &self.program[key.0];
            let error =
                Diagnostic::error(work.tree.name.span, format!("two parents define `{name}` differently"))
                    .with_secondary(first.span, "one is here")
                    .with_secondary(second.span, "the other is here")
                    .with_hint(format!(
                        "declare `override {name}` here, and choose with `from Parent.{name}(..)`"
                    ));
            self.report(error);
        }
        scope.constructors = self.constructors(&own, &scope.constructors);
        scope.methods.extend(own);
        for interface in &work.tree.interfaces {
            self.check_interface(interface, &scope);
        }
        self.publish_methods(work.id, &scope);
        self.boxes[work.id.0 as usize] = scope;
    }

    /// `inherited` holds only what comes from the parents.
    fn own_methods(&mut self, work: &BoxWork, inherited: &BoxScope) -> BTreeMap<(Symbol, u32), Method> {
        let has_birth = work.methods.iter().any(|(_, method)| method.name.name == "birth");
        let has_older_constructors = !has_birth && !work.tree.is_static;
        let overrides = work.methods.iter().any(|(_, method)| method.is_override);
        let promised = if overrides { self.promised(work.id) } else { HashSet::default() };
        let mut own = BTreeMap::<_, Method>::new();
        for &(function, tree) in &work.methods {
            let (name, arity) = (&*tree.name.name, tree.signature.params.len() as u32);
            let is_older = matches!(name, "pack" | "init") || name == work.tree.name.name;
            let role = match name {
                _ if self.program[function].kind == FunctionKind::Plain => Role::Static,
                _ if name == "birth" || is_older && has_older_constructors => Role::Constructor,
                "fini" if arity == 0 => Role::Finaliser,
                _ => Role::Ordinary,
            };
            let private_to = tree.is_private.then_some(work.id);
            let method = Method { function, private_to, role, span: tree.name.span };
            match own.entry((self.intern(name), arity)) {
                Entry::Occupied(first) => self.report_twice(&tree.name, first.get().span),
                Entry::Vacant(entry) => {
                    self.check_override(&promised, tree, *entry.key(), role, inherited);
                    entry.insert(method);
                }
            }
        }
        own
    }

    fn check_override(
        &mut self,
        promised: &HashSet<(Symbol, u32)>,
        tree: &ast::Function,
        key: (Symbol, u32),
        role: Role,
        inherited: &BoxScope,
    ) {
        let name = &*tree.name.name;
        let is_exempt = matches!(role, Role::Constructor | Role::Finaliser);
        match inherited.methods.get(&key) {
            Some(old) if old.role == Role::Ordinary && !is_exempt && !tree.is_override => {
                let error =
                    Diagnostic::error(tree.name.span, format!("`{name}` redefines an inherited method"))
                        .with_secondary(old.span, "inherited from here")
                        .with_hint(format!("write `override {name}`, or choose another name"));
                self.report(error);
            }
            None if tree.is_override
                && !self.may_be_provided(key, inherited)
                && !promised.contains(&key)
                && (role != Role::Constructor || inherited.constructors.is_empty()) =>
            {
                let hint = match inherited.methods_named(key.0).next() {
                    Some(other) => {
                        let arity = self.program[other.function].arity as usize;
                        Some(format!(
                            "the inherited `{name}` takes {}, so this is another method",
                            arguments(arity)
                        ))
                    }
                    None => {
                        let known = inherited.methods.keys().map(|key| &self.program[key.0]);
                        self.did_you_mean(name, known.chain(UNIVERSAL.map(|method| method.0)))
                    }
                };
                let error = Diagnostic::error(tree.name.span, format!("`{name}` has nothing to override"));
                self.report(error.with_hint(hint.unwrap_or_else(|| "remove `override`".into())));
            }
            _ => {}
        }
    }

    /// Whether the box may have the method without declaring it. Only a run knows those of a library parent.
    fn may_be_provided(&self, (name, arity): (Symbol, u32), scope: &BoxScope) -> bool {
        !scope.library_ancestors.is_empty() || UNIVERSAL.contains(&(&self.program[name], arity as usize))
    }

    /// The methods that the box's interfaces list.
    fn promised(&self, owner: BoxId) -> HashSet<(Symbol, u32)> {
        let interfaces =
            self.program[owner].conforms_to.iter().filter_map(|&name| match self.declared(name) {
                Some(&Declared::Interface(id)) => Some(&self.interfaces[id]),
                _ => None,
            });
        interfaces.flat_map(BTreeMap::keys).copied().collect()
    }

    /// For each arity, the box's own before the inherited. Among its own, `pack` wins, and then `init`.
    fn constructors(
        &self,
        own: &BTreeMap<(Symbol, u32), Method>,
        inherited: &[FunctionId],
    ) -> Vec<FunctionId> {
        let mut own: Vec<_> = own.iter().filter(|(_, method)| method.role == Role::Constructor).collect();
        own.sort_by_key(|((name, _), _)| (&self.program[*name] != "pack", &self.program[*name] != "init"));
        let mut arities = HashSet::default();
        let all = own.iter().map(|(_, method)| method.function).chain(inherited.iter().copied());
        all.filter(|&function| arities.insert(self.program[function].arity)).collect()
    }

    fn check_interface(&mut self, ident: &Ident, scope: &BoxScope) {
        let name = self.intern(&ident.name);
        let Some(&Declared::Interface(id)) = self.declared(name) else {
            let hint = match self.declared(name) {
                Some(Declared::Box(_)) => {
                    Some(format!("it is a box; to inherit, write `from {}`", ident.name))
                }
                _ => self
                    .did_you_mean(&ident.name, self.names_of(|what| matches!(what, Declared::Interface(_)))),
            };
            let error = Diagnostic::error(ident.span, format!("no interface named `{}`", ident.name));
            return self.report(Diagnostic { hint, ..error });
        };
        let missing = self.interfaces[id].iter().find(|&(&(name, arity), _)| {
            scope.method(name, arity as usize).is_none_or(|method| method.role == Role::Static)
                && !self.may_be_provided((name, arity), scope)
        });
        if let Some((&(name, arity), &span)) = missing {
            let (name, arguments) = (&self.program[name], arguments(arity as usize));
            let message = format!("`{}` needs a method `{name}` that takes {arguments}", ident.name);
            self.report(Diagnostic::error(ident.span, message).with_secondary(span, "required here"));
        }
    }

    fn publish_methods(&mut self, id: BoxId, scope: &BoxScope) {
        let declaration = &mut self.program.boxes[id.0 as usize];
        for (&(name, _), &Method { function, private_to, role, .. }) in &scope.methods {
            match role {
                Role::Static => {}
                Role::Finaliser if !declaration.is_static => declaration.finaliser = Some(function),
                Role::Constructor if !declaration.is_static && &self.program.names[name] == "birth" => {}
                _ => declaration.methods.push(Member { name, function, private_to }),
            }
        }
        if !declaration.is_static {
            declaration.constructors.clone_from(&scope.constructors);
        }
    }
}
