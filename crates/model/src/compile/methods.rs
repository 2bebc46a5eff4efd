//! Works out each box's ancestors, methods and constructors, and checks `override` and interfaces.

use std::collections::BTreeMap;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use nyash_syntax::ast::{self, Path, Text};

use super::Compiler;
use super::declare::{BoxWork, Work};
use super::hints::arguments;
use super::resolve::Checked;
use crate::hir::{COMPARE_TO, FunctionKind};
use crate::{
    Arities, BoxId, Declared, Diagnostic, FunctionId, Inherited, Member, Members, Role, Span, Symbol, TypeId,
};

const OPERATORS: [&str; 5] = ["+", "-", "*", "/", "%"];

/// A box lists its ancestors, and a search for a member may visit each, so a line of them costs the square of its length.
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
    pub methods: Inherited<Member>,
    /// Its own come first.
    pub constructors: Vec<FunctionId>,
    pub library_ancestors: Vec<Symbol>,
    /// Its declaration, and the methods that are declared outside it.
    pub texts: Vec<Span>,
    /// The fields and properties in those, once they have been asked for.
    pub field_names: Option<HashSet<Text>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Parent {
    Declared(BoxId),
    Library(Symbol),
}

/// A method's name and arity.
type Key = (Symbol, u32);

type OwnMethods = BTreeMap<Key, Member>;

/// What all the boxes with one list of declared parents have in common, which is worked out for the first.
type Families = HashMap<Vec<BoxId>, Family>;

#[derive(Default)]
struct Family {
    methods: Inherited<Member>,
    /// The methods that two parents define differently.
    disputed: BTreeMap<Key, (Member, Member)>,
    /// For each interface that has been asked about, those of its methods that the parents do not give.
    unmet: HashMap<TypeId, Vec<(Key, Span)>>,
}

impl BoxScope {
    pub fn of_text(declaration: Span) -> Self {
        Self { texts: vec![declaration], ..Self::default() }
    }

    pub fn method(&self, name: &str, arity: usize) -> Option<Member> {
        self.methods.accepting(name, arity).copied()
    }

    pub fn methods_named(&self, name: &str) -> impl Iterator<Item = Member> + use<'_> {
        self.methods.members_named(name).copied()
    }

    /// For hints. A name may come several times.
    pub fn method_names(&self) -> impl Iterator<Item = &str> {
        self.methods.history().map(|entry| &*entry.name)
    }

    pub fn declared_parents(&self) -> impl Iterator<Item = BoxId> {
        self.parents.iter().filter_map(|parent| match parent {
            Parent::Declared(id) => Some(*id),
            Parent::Library(_) => None,
        })
    }
}

/// The own method that takes that many arguments.
fn own_method(own: &OwnMethods, (name, arity): Key) -> Option<&Member> {
    own.get(&(name, arity))
        .or_else(|| own.get(&(name, Arities::ENDLESS)))
        .filter(|method| method.takes.accepts(arity as usize))
}

/// Keeps the first of each.
pub(super) fn distinct<T: Copy + Eq + Hash>(mut items: Vec<T>) -> Vec<T> {
    if items.len() > 1 {
        let mut seen = HashSet::default();
        items.retain(|&item| seen.insert(item));
    }
    items
}

/// It takes time for the smaller of the two.
fn common_keys<K: Copy + Ord, A, B>(first: &BTreeMap<K, A>, second: &BTreeMap<K, B>) -> Vec<K> {
    if first.len() <= second.len() {
        first.keys().copied().filter(|key| second.contains_key(key)).collect()
    } else {
        second.keys().copied().filter(|key| first.contains_key(key)).collect()
    }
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
        let mut families = Families::default();
        let mut order = Vec::with_capacity(work.boxes.len());
        // Each entry is a box and how many of its parents are done.
        let mut stack: Vec<_> = (0..work.boxes.len()).rev().map(|position| (position, 0)).collect();
        while let Some((position, next)) = stack.pop() {
            if states[position] == State::Done {
                continue;
            }
            states[position] = State::Open;
            let child = &work.boxes[position];
            let Some(path) = child.tree.parents.get(next) else {
                self.complete(child, &mut families);
                states[position] = State::Done;
                order.push(child.id);
                continue;
            };
            let parent = self.parent_named(path).map_err(|error| self.report(*error)).ok();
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
                    self.report(Diagnostic::error(path.span(), message).with_label("through this parent"));
                }
                _ => parent.into_iter().for_each(|parent| self.adopt(child.id, parent, path.span())),
            }
            stack.push((position, next + 1));
        }
        order
    }

    fn parent_named(&mut self, path: &Path) -> Checked<Parent> {
        let (name, span) = (self.intern(&path.ident.name), path.span());
        let of_file = self.program.namespace.own(span.file, name).first().map(|own| own.what);
        let (message, hint) = match self.box_named(path)?.or(of_file) {
            Some(Declared::Box(id)) => return Ok(Parent::Declared(id)),
            Some(other) => (
                format!("a parent must be a box, but `{path}` is {}", other.describe()),
                matches!(other, Declared::Interface(_)).then(|| format!("write `implements {path}`")),
            ),
            None => match self.type_out_of_reach(name, span) {
                None => return Ok(Parent::Library(name)),
                hint => (format!("no box named `{path}`"), hint),
            },
        };
        Err(Box::new(Diagnostic { hint, ..Diagnostic::error(span, message) }))
    }

    fn interface_named(&mut self, path: &Path) -> Checked<TypeId> {
        let (name, span) = (self.intern(&path.ident.name), path.span());
        let hint = match self.type_named(path)? {
            Some(Declared::Interface(id)) => return Ok(id),
            Some(Declared::Box(_)) => Some(format!("it is a box; to inherit, write `from {path}`")),
            _ => self.type_out_of_reach(name, span).or_else(|| {
                let known = self.names_of(span.file, |what| matches!(what, Declared::Interface(_)));
                self.did_you_mean(&path.ident.name, known)
            }),
        };
        Err(Box::new(Diagnostic { hint, ..Diagnostic::error(span, format!("no interface named `{path}`")) }))
    }

    fn adopt(&mut self, child: BoxId, parent: Parent, span: Span) {
        let generations = match parent {
            Parent::Declared(id) => self.boxes[id.0 as usize].generations + 1,
            Parent::Library(name) => {
                self.use_library_type(name);
                1
            }
        };
        if generations > MAX_GENERATIONS {
            let message = format!("a box can have at most {MAX_GENERATIONS} generations of ancestors");
            return self.report(Diagnostic::error(span, message));
        }
        let scope = &mut self.boxes[child.0 as usize];
        scope.generations = scope.generations.max(generations);
        scope.parents.push(parent);
    }

    /// Fills in a box whose parents are complete.
    fn complete(&mut self, work: &BoxWork, families: &mut Families) {
        let mut scope = std::mem::take(&mut self.boxes[work.id.0 as usize]);
        let mut conforms_to = vec![self.program[work.id].own_type()];
        for &parent in &scope.parents {
            let id = match parent {
                Parent::Declared(id) => id,
                Parent::Library(name) => {
                    scope.library_ancestors.push(name);
                    continue;
                }
            };
            let parent = &self.boxes[id.0 as usize];
            conforms_to.extend(&self.program[id].conforms_to);
            scope.library_ancestors.extend(&parent.library_ancestors);
            scope.constructors.extend(&parent.constructors);
        }
        let mut interfaces = Vec::new();
        for path in &work.tree.interfaces {
            match self.interface_named(path) {
                Ok(id) => interfaces.push((id, path)),
                Err(error) => self.report(*error),
            }
        }
        conforms_to.extend(interfaces.iter().map(|interface| interface.0));
        self.program.boxes[work.id.0 as usize].conforms_to = distinct(conforms_to);
        scope.library_ancestors = distinct(scope.library_ancestors);

        let parents = scope.declared_parents().collect();
        let family = families.entry(parents).or_insert_with_key(|parents| self.family(parents));
        scope.methods = family.methods.clone();
        let own = self.own_methods(work, &scope);
        for (key, (first, second)) in family.disputed.iter().filter(|(key, _)| !own.contains_key(key)) {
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
        for (id, path) in interfaces {
            self.check_interface(id, path, &own, &scope, family);
        }
        let mut methods = scope.methods.extend();
        for (&(name, arity), &method) in &own {
            let text = self.program.names.shared(name);
            methods.set(text, arity, method);
            // An inherited method with a rest keeps the calls that are too short for this one.
            if let Some(old) = scope.methods.get(text, arity).filter(|_| arity == Arities::ENDLESS) {
                let is_free = |&arity: &u32| {
                    scope.methods.get(text, arity).is_none() && !own.contains_key(&(name, arity))
                };
                (old.value.takes.least..method.takes.least)
                    .filter(is_free)
                    .for_each(|arity| methods.set(text, arity, old.value));
            }
        }
        scope.methods = methods.finish();
        self.publish_methods(work.id, &scope);
        self.boxes[work.id.0 as usize] = scope;
    }

    /// Of the parents that have a method, the first gives it. The largest table is shared, and the others are copied.
    fn family(&self, parents: &[BoxId]) -> Family {
        let tables: Vec<_> = parents.iter().map(|parent| &self.boxes[parent.0 as usize].methods).collect();
        let Some((largest_at, largest)) = tables.iter().enumerate().max_by_key(|(_, table)| table.len())
        else {
            return Family::default();
        };
        let mut rivals = BTreeMap::<_, Vec<_>>::new();
        for (_, table) in tables.iter().enumerate().filter(|&(order, _)| order != largest_at) {
            for entry in table.not_shared_with(largest) {
                rivals.entry((entry.value.name, entry.arity)).or_default().push(entry.value);
            }
        }
        let mut methods = largest.extend();
        let mut disputed = BTreeMap::new();
        for name in distinct(rivals.keys().map(|key| key.0).collect()) {
            disputed.extend(self.disputes_with_rests(name, &tables));
        }
        for ((name, arity), mut rivals) in rivals {
            let text = self.program.names.shared(name);
            if largest.get(text, arity).is_some() {
                // Any of the others may share it with the largest, and so have been passed over.
                rivals = tables.iter().filter_map(|table| Some(table.get(text, arity)?.value)).collect();
            }
            let first = rivals[0];
            methods.set(text, arity, first);
            for method in rivals {
                if first.function != method.function && [first.role, method.role] == [Role::Ordinary; 2] {
                    disputed.insert((name, arity), (first, method));
                }
            }
        }
        Family { methods: methods.finish(), disputed, unmet: HashMap::default() }
    }

    /// Where one parent has a method for that many arguments, and another takes them with a rest.
    fn disputes_with_rests(
        &self,
        name: Symbol,
        tables: &[&Inherited<Member>],
    ) -> Vec<(Key, (Member, Member))> {
        let (text, mut found) = (self.program.names.shared(name), Vec::new());
        for table in tables {
            let Some(rest) = table.get(text, Arities::ENDLESS).map(|entry| entry.value) else { continue };
            let others = tables.iter().flat_map(|other| other.named(text)).filter(|other| {
                table.get(text, other.arity).is_none()
                    && rest.takes.accepts(other.arity as usize)
                    && rest.function != other.value.function
                    && [rest.role, other.value.role] == [Role::Ordinary; 2]
            });
            found.extend(others.map(|other| ((name, other.arity), (rest, other.value))));
        }
        found
    }

    /// `inherited` holds only what comes from the parents.
    fn own_methods(&mut self, work: &BoxWork, inherited: &BoxScope) -> OwnMethods {
        let has_birth = work.methods.iter().any(|(_, method)| method.name.name == "birth");
        let has_older_constructors = !has_birth && !work.tree.is_static;
        let promised = self.promised(work);
        let mut own = OwnMethods::new();
        for &(function, tree) in &work.methods {
            let (name, takes) = (&*tree.name.name, self.program[function].takes);
            let is_older = matches!(name, "pack" | "init") || name == work.tree.name.name;
            let role = match name {
                _ if self.program[function].kind == FunctionKind::Plain => Role::Static,
                "birth" => Role::Birth,
                _ if is_older && has_older_constructors => Role::OlderConstructor,
                "fini" if takes.least == 0 && !self.builtins.is_compiling => Role::Finaliser,
                _ => Role::Ordinary,
            };
            let private_to = tree.is_private.then_some(work.id);
            let method =
                Member { name: self.intern(name), function, takes, private_to, role, span: tree.name.span };
            let mut namesakes = own.range((method.name, takes.least)..=(method.name, Arities::ENDLESS));
            if let Some((_, first)) = namesakes.find(|(_, other)| other.takes.overlaps(takes)) {
                self.report_twice(&tree.name, first.span);
                continue;
            }
            let keys = self.keys_of(method, inherited);
            self.check_role(tree, method);
            self.check_override(&promised, tree, &keys, method, inherited);
            self.note_operator(method);
            own.extend(keys.into_iter().map(|key| (key, method)));
        }
        own
    }

    /// Where a method stands in the table. One with a rest also takes the place of each inherited one whose arguments it accepts.
    fn keys_of(&self, method: Member, inherited: &BoxScope) -> Vec<Key> {
        let Member { name, takes, function, .. } = method;
        let fixed = self.program[function].arity - u32::from(takes.has_rest());
        let mut arities: Vec<_> = (takes.least..=fixed).collect();
        if takes.has_rest() {
            let replaced = inherited.methods.named(&self.program[name]).into_iter().map(|entry| entry.arity);
            arities.extend(replaced.filter(|&arity| arity > fixed).chain([Arities::ENDLESS]));
        }
        arities.into_iter().map(|arity| (name, arity)).collect()
    }

    fn check_role(&mut self, tree: &ast::Function, method: Member) {
        self.check_yields(tree, method.role.is_constructor() || method.role == Role::Finaliser);
        if method.role == Role::Finaliser && !tree.signature.params.is_empty() {
            let error =
                Diagnostic::error(tree.name.span, "a `fini` that needs no arguments has no parameters");
            self.report(error.with_hint("remove them, or choose another name"));
        }
    }

    /// The language itself calls `main`, and any other that `is_implicit`. It would run none of a generator.
    pub(super) fn check_yields(&mut self, tree: &ast::Function, is_implicit: bool) {
        let name = &*tree.name.name;
        if tree.signature.yields && (is_implicit || name == "main") {
            let error = Diagnostic::error(
                tree.name.span,
                format!("`{name}` cannot `yield`, since nothing takes its items"),
            );
            self.report(error.with_hint("move that part to another function or method"));
        }
    }

    fn note_operator(&mut self, Member { name, takes, .. }: Member) {
        let arity = match &self.program[name] {
            name if OPERATORS.contains(&name) => takes.least,
            COMPARE_TO if takes.accepts(1) => 1,
            _ => return,
        };
        if !self.program.operators.contains(&(name, arity)) {
            self.program.operators.push((name, arity));
        }
    }

    fn check_override(
        &mut self,
        promised: &HashSet<Key>,
        tree: &ast::Function,
        keys: &[Key],
        Member { role, takes, .. }: Member,
        inherited: &BoxScope,
    ) {
        let name = &*tree.name.name;
        let is_exempt = role.is_constructor() || role == Role::Finaliser;
        let is_promised = |&(promised, arity): &Key| promised == keys[0].0 && takes.accepts(arity as usize);
        match keys.iter().find_map(|key| inherited.method(name, key.1 as usize)) {
            Some(old) if old.role == Role::Ordinary && !is_exempt && !tree.is_override => {
                let hint = match OPERATORS.contains(&name) {
                    true => format!("write `override operator {name}`"),
                    false => format!("write `override {name}`, or choose another name"),
                };
                let error =
                    Diagnostic::error(tree.name.span, format!("`{name}` redefines an inherited method"))
                        .with_secondary(old.span, "inherited from here")
                        .with_hint(hint);
                self.report(error);
            }
            None if tree.is_override
                && !keys
                    .iter()
                    .any(|&key| self.may_be_provided(key, inherited) || promised.contains(&key))
                && !(takes.has_rest() && promised.iter().any(is_promised))
                && (!role.is_constructor() || inherited.constructors.is_empty()) =>
            {
                let hint = match inherited.methods_named(name).next() {
                    Some(other) => Some(format!(
                        "the inherited `{name}` takes {}, so this is another method",
                        arguments(other.takes)
                    )),
                    None => {
                        let known = inherited.method_names();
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
    fn may_be_provided(&self, (name, arity): Key, scope: &BoxScope) -> bool {
        !scope.library_ancestors.is_empty() || UNIVERSAL.contains(&(&self.program[name], arity as usize))
    }

    /// What the box's interfaces list, as far as its overriding methods may be meant for that.
    fn promised(&mut self, work: &BoxWork) -> HashSet<Key> {
        let mut overriding = BTreeMap::new();
        let mut has_rest = false;
        for &(function, method) in work.methods.iter().filter(|(_, method)| method.is_override) {
            let (name, function) = (self.intern(&method.name.name), &self.program[function]);
            has_rest |= function.takes.has_rest();
            overriding.extend((function.takes.least..=function.arity).map(|arity| ((name, arity), ())));
        }
        let mut promised = HashSet::default();
        for id in self.program[work.id].conforms_to.iter().filter(|_| !overriding.is_empty()) {
            if let Some(interface) = self.interfaces.get(id) {
                promised.extend(if has_rest {
                    interface.keys().copied().collect()
                } else {
                    common_keys(interface, &overriding)
                });
            }
        }
        promised
    }

    /// The box's own come before the inherited. Among its own, `pack` wins, and then `init`.
    fn constructors(&self, own: &OwnMethods, inherited: &[FunctionId]) -> Vec<FunctionId> {
        let mut own: Vec<_> = own.iter().filter(|(_, method)| method.role.is_constructor()).collect();
        own.sort_by_key(|((name, _), _)| (&self.program[*name] != "pack", &self.program[*name] != "init"));
        let mut arities = HashSet::default();
        let all = own.iter().map(|(_, method)| method.function).chain(inherited.iter().copied());
        all.filter(|&function| arities.insert(self.program[function].takes)).collect()
    }

    fn check_interface(
        &mut self,
        id: TypeId,
        path: &Path,
        own: &OwnMethods,
        inherited: &BoxScope,
        family: &mut Family,
    ) {
        let required = &self.interfaces[&id];
        let is_static = |method: &Member| method.role == Role::Static;
        let unmet = family.unmet.entry(id).or_insert_with(|| {
            let is_unmet = |&((name, arity), _): &(Key, Span)| {
                inherited.method(&self.program[name], arity as usize).as_ref().is_none_or(is_static)
            };
            required.iter().map(|(&key, &span)| (key, span)).filter(is_unmet).collect()
        });
        let absent = unmet.iter().copied().filter(|&(key, _)| own_method(own, key).is_none());
        let made_static = common_keys(required, own).into_iter().filter(|key| is_static(&own[key]));
        let made_static = made_static.map(|key| (key, required[&key]));
        let missing = absent.chain(made_static).find(|&(key, _)| !self.may_be_provided(key, inherited));
        if let Some(((name, arity), span)) = missing {
            let (name, arguments) = (&self.program[name], arguments(Arities::exactly(arity as usize)));
            let message = format!("`{path}` needs a method `{name}` that takes {arguments}");
            self.report(Diagnostic::error(path.span(), message).with_secondary(span, "required here"));
        }
    }

    fn publish_methods(&mut self, id: BoxId, scope: &BoxScope) {
        let declaration = &mut self.program.boxes[id.0 as usize];
        declaration.methods = Members { table: scope.methods.clone(), of_static_box: declaration.is_static };
        if !declaration.is_static {
            let finaliser = scope.method("fini", 0).filter(|method| method.role == Role::Finaliser);
            declaration.finaliser = finaliser.map(|method| method.function);
            declaration.constructors.clone_from(&scope.constructors);
        }
    }
}
