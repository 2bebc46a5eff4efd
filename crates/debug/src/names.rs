//! What a name means in a user's expression. It is what the compiler would have made of it in that frame, except that nothing is private.

use nyash_kernel::{Callee, ErrorKind, Outcome, Raised, Value};
use nyash_model::hir::{Constant, Function, FunctionKind};
use nyash_model::{Alias, BoxId, Declared, FunctionId, Sought};
use nyash_syntax::ast::{self, Expr, Link, LinkKind};

use crate::evaluate::Scope;

/// The name after the dot that the links start with, and its arguments if it is called.
fn first_member(links: &[Link]) -> Option<(&str, Option<&[Expr]>)> {
    match &links.first()?.kind {
        LinkKind::Field { name, .. } => Some((&name.name, None)),
        LinkKind::Method { name, args, .. } => Some((&name.name, Some(args))),
        _ => None,
    }
}

impl Scope<'_> {
    pub fn unknown(&self, name: &str) -> Raised {
        let program = self.session.program();
        let declared = program.declarations().map(|declaration| &program[declaration.name]);
        let locals = (self.locals)();
        let hint = nyash_syntax::suggest(name, locals.iter().map(|part| &*part.name).chain(declared));
        let hint = match hint.filter(|&hint| hint != name) {
            Some(hint) => format!("; did you mean `{hint}`?"),
            None if self.function.kind == FunctionKind::Lambda => {
                "; a lambda keeps only the variables that its code names".into()
            }
            None => String::new(),
        };
        self.session.raise(ErrorKind::Name, format!("no value named `{name}` here{hint}"))
    }

    pub fn local(&self, name: &str) -> Option<Value> {
        (self.locals)().into_iter().find(|part| part.name == name).map(|part| part.value)
    }

    /// What a name means, perhaps after an alias. If the file does not see it, any one declaration of that name will do.
    pub fn declared(&self, alias: Option<&str>, name: &str, sought: Sought) -> Option<Declared> {
        let (program, file) = (self.session.program(), self.function.span.file);
        let name = program.names.find(name)?;
        let found = match alias {
            Some(alias) => {
                program.seek_through(program.alias(file, program.names.find(alias)?)?, name, sought)
            }
            None => program.seek(file, name, sought),
        };
        match (found.first(), program.declarations_named(name)) {
            (Some(first), _) => Some(first.what),
            (None, [only]) if alias.is_none() && sought == Sought::Anything => Some(only.what),
            _ => None,
        }
    }

    pub fn declared_path(&self, path: &ast::Path) -> Option<Declared> {
        self.declared(path.alias.as_ref().map(|alias| &*alias.name), &path.ident.name, Sought::Type)
    }

    fn value_of(&self, name: &str, what: Declared) -> Outcome {
        let session = self.session;
        match what {
            Declared::Global(id) => Ok(session.global(id)),
            Declared::Function(id, _) => Ok(session.constant(Constant::Function(id))),
            Declared::Box(id) if session.program()[id].is_static => {
                Ok(session.constant(Constant::StaticBox(id)))
            }
            _ => Err(session.raise(ErrorKind::Name, format!("`{name}` is a type, not a value"))),
        }
    }

    /// What a name means with the links that follow it. It takes those that are part of that.
    pub fn named(&self, name: &str, links: &mut &[Link]) -> Outcome {
        if let Some(value) = self.local(name) {
            return Ok(value);
        }
        if let Some(LinkKind::Call(args)) = links.first().map(|link| &link.kind) {
            *links = &links[1..];
            return self.bare_call(name, &self.arguments(args)?);
        }
        let (program, what) = (self.session.program(), self.declared(None, name, Sought::Anything));
        let alias = program.names.find(name).and_then(|name| program.alias(self.function.span.file, name));
        if let Some(alias) = alias.filter(|_| !matches!(what, Some(Declared::Global(_)))) {
            if let Some((member, args)) = first_member(links)
                && let Some(any) = self.declared(Some(name), member, Sought::Anything)
                && !self.box_has(alias, what, member)
            {
                *links = &links[1..];
                let Some(args) = args else { return self.with_members(member, any, links) };
                let callee = self.declared(Some(name), member, Sought::Call(args.len())).unwrap_or(any);
                return self.session.call_value(&self.value_of(member, callee)?, &self.arguments(args)?);
            } else if let Some(id) = alias.static_box {
                return self.value_of(name, Declared::Box(id));
            }
        }
        match what {
            Some(what) => self.with_members(name, what, links),
            None => self.library_call(name, links),
        }
    }

    /// Whether the static box that an alias denotes, or else a box of the alias's name, takes `.member` for itself.
    fn box_has(&self, alias: &Alias, namesake: Option<Declared>, member: &str) -> bool {
        let program = self.session.program();
        match alias.static_box.map(Declared::Box).or(namesake) {
            Some(Declared::Box(id)) if program[id].is_static => {
                let declaration = &program[id];
                declaration.methods.named(member).chain(declaration.properties.named(member)).next().is_some()
                    || declaration.fields.iter().any(|field| program[field.name] == *member)
            }
            Some(Declared::Box(id)) => self.static_method(id, member, None).is_some(),
            _ => false,
        }
    }

    /// An ordinary box is no value, so it takes the first link as its static method.
    fn with_members(&self, name: &str, what: Declared, links: &mut &[Link]) -> Outcome {
        match (what, first_member(links)) {
            (Declared::Box(id), Some((member, args))) if !self.session.program()[id].is_static => {
                *links = &links[1..];
                let method = self.static_method(id, member, args.map(<[Expr]>::len));
                let method = method.or_else(|| self.static_method(id, member, None));
                let method = method.ok_or_else(|| self.unknown(&format!("{name}.{member}")))?;
                match args {
                    Some(args) => self.session.call_value(&method, &self.arguments(args)?),
                    None => Ok(method),
                }
            }
            _ => self.value_of(name, what),
        }
    }

    /// That of the box itself, or else of its nearest ancestor.
    fn static_method(&self, id: BoxId, name: &str, arity: Option<usize>) -> Option<Value> {
        let program = self.session.program();
        let nearness = |function: &Function| {
            let owner = &program[function.owner.filter(|_| function.kind == FunctionKind::Plain)?];
            let fits = function.name.strip_prefix(&owner.name)?.strip_prefix('.')? == name
                && arity.is_none_or(|arity| function.takes.accepts(arity))
                && program[id].conforms_to.contains(owner.conforms_to.first()?);
            fits.then_some(owner.conforms_to.len())
        };
        let fitting =
            (0..).zip(program.functions.iter()).filter_map(|(at, each)| Some((nearness(each)?, at)));
        Some(self.session.constant(Constant::Function(FunctionId(fitting.max()?.1))))
    }

    /// A function of this file comes before a method of the box around, and that before a function of another file.
    fn bare_call(&self, name: &str, args: &[Value]) -> Outcome {
        let (session, program, runtime) = (self.session, self.session.program(), self.session.runtime());
        let (file, owner, arity) = (self.function.span.file, self.function.owner, args.len());
        let found = program
            .names
            .find(name)
            .and_then(|name| program.seek(file, name, Sought::Call(arity)).first().copied());
        let is_settled = match found {
            Some(found) => found.span.file == file,
            None => runtime.registry().get_extern(name, arity).is_some(),
        };
        if let Some(owner) = owner.filter(|_| !is_settled) {
            if let Some(method) = self.static_method(owner, name, Some(arity)) {
                return session.call_value(&method, args);
            }
            // Neither a child's method nor one that every value has hides a function.
            let may_be_meant = found.is_none()
                || program[owner].methods.get(name, arity).is_some()
                || !program[owner].library_parents.is_empty();
            if let Some(me) = self.local("me").filter(|_| may_be_meant)
                && !matches!(runtime.resolve_method(me.class(), name, arity, Some(owner)), Callee::Missing)
            {
                return self.call(&me, name, args);
            }
        }
        let unfit = || self.declared(None, name, Sought::Anything).filter(|_| !is_settled);
        match found.map(|found| found.what).or_else(unfit) {
            Some(what) => session.call_value(&self.value_of(name, what)?, args),
            None => session.call_extern(name, args),
        }
    }

    /// `MathBox.sqrt(x)` or `env.console.log(x)`
    fn library_call(&self, root: &str, links: &mut &[Link]) -> Outcome {
        let (registry, mut path) = (self.session.runtime().registry(), format!("{root}."));
        let is_known =
            registry.get_class(root).is_some() || registry.externs().any(|each| each.name.starts_with(&path));
        while let Some(link) = links.split_off_first().filter(|_| is_known) {
            match &link.kind {
                LinkKind::Field { name, .. } => path += &format!("{}.", name.name),
                LinkKind::Method { name, args, .. } => {
                    return self.session.call_extern(&(path + &name.name), &self.arguments(args)?);
                }
                _ => break,
            }
        }
        Err(self.unknown(root))
    }
}
