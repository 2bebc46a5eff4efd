//! What a bare name means, which depends on what follows it: a call, a member, or nothing.

use nyash_syntax::ast::Ident;

use super::spread::count;
use super::{Checked, Lowering, chain, constant};
use crate::compile::hints::{habit, habit_of_call, with_hint, wrong_arity};
use crate::compile::methods::UNIVERSAL;
use crate::compile::resolve::Name;
use crate::hir::{Constant, Expr, ExprKind, Fault, Link, LinkKind, Variable};
use crate::library::HOSTS;
use crate::{
    Arities, BoxId, Declaration, Declared, Diagnostic, FunctionId, Member, Referent, Role, Sought, Span,
};

impl Name<'_> {
    /// Whether a plugin might supply it, so that it is a mistake only when it is reached.
    fn may_be_provided(&self) -> bool {
        self.text.starts_with(char::is_uppercase) || self.text.starts_with("__")
    }
}

pub(super) fn functions_among(declarations: &[Declaration]) -> Vec<FunctionId> {
    let functions = declarations.iter().filter_map(|declaration| match declaration.what {
        Declared::Function(id, _) => Some(id),
        _ => None,
    });
    functions.collect()
}

/// Whether they are several functions, no two of which take the same number of arguments.
fn are_overloads(found: &[Declaration]) -> bool {
    let overloads_the_rest =
        |at: usize| found[at + 1..].iter().all(|other| other.what.overloads(found[at].what));
    found.len() > 1 && (0..found.len()).all(overloads_the_rest)
}

/// The number of arguments, if the links start with a call.
pub(super) fn arity_of_call(links: &[Link]) -> Option<usize> {
    match &links.first()?.kind {
        LinkKind::Call(args) => Some(count(args)),
        _ => None,
    }
}

/// Takes the call that the links start with. Gives its arguments, and its span from the name on.
pub(super) fn take_call(name: Name, links: &mut Vec<Link>) -> (Vec<Expr>, Span) {
    match links.remove(0) {
        Link { kind: LinkKind::Call(args), span } => (args, name.span.to(span)),
        _ => unreachable!("the links start with a call"),
    }
}

/// The variable that a declaration is.
pub(super) fn as_assignable(name: Name, what: Declared) -> Checked<Variable> {
    let Declared::Global(id) = what else {
        let message = format!("`{}` is {}, and cannot be assigned", name.text, what.describe());
        return Err(Diagnostic::error(name.span, message).into());
    };
    Ok(Variable::Global(id))
}

impl Lowering<'_> {
    /// The name at `place` with the links that follow it. `span` covers them all.
    #[inline(never)]
    pub(super) fn named(&mut self, text: &str, place: Span, mut links: Vec<Link>, span: Span) -> Expr {
        let name = self.compiler.name(text, place);
        let first = match (self.local_named(name, false), arity_of_call(&links)) {
            (Some(variable), _) => Ok(Expr { kind: ExprKind::Variable(variable), span: place }),
            (None, Some(arity)) => self.call(name, arity, &mut links),
            (None, None) => self.declaration(name, &mut links),
        };
        let first = first.unwrap_or_else(|error| self.refuse(*error));
        self.member_chain(first, links, span)
    }

    fn local_named(&mut self, name: Name, assigns: bool) -> Option<Variable> {
        if self.compiler.is_for_tools
            && let Some(place) = self.scopes.place_of(name.symbol)
        {
            self.compiler.note(name.span, Referent::Local(place));
        }
        self.scopes.resolve(name.symbol, assigns)
    }

    /// The variable that an assignment names, or nothing after an error.
    pub(super) fn assignable(&mut self, text: &str, span: Span) -> Option<Variable> {
        let name = self.compiler.name(text, span);
        if let Some(variable) = self.local_named(name, true) {
            return Some(variable);
        }
        let mut found = self.compiler.program.seek(span.file, name.symbol, Sought::Anything);
        found.dedup_by_key(|declaration| declaration.home);
        let variable = self.compiler.only(&found, span).and_then(|found| match found {
            Some(declaration) => as_assignable(name, declaration.what),
            None => Err(self.undeclared(name).into()),
        });
        let report = |mut error: Box<Diagnostic>| {
            error.hint.get_or_insert_with(|| format!("declare a variable with `local {text} = ..`"));
            self.compiler.report(*error);
        };
        variable.map_err(report).ok()
    }

    /// `me`, written or implied.
    #[inline(never)]
    pub(super) fn receiver(&mut self, span: Span) -> Expr {
        match (self.scopes.resolve(self.me, false), self.owner) {
            (Some(variable), _) => Expr { kind: ExprKind::Variable(variable), span },
            (None, None) => self.refuse(Diagnostic::error(span, "`me` is outside a box")),
            (None, Some(_)) => self.refuse(
                Diagnostic::error(span, "a static method has no `me`")
                    .with_hint("remove `static`, or take the box as a parameter"),
            ),
        }
    }

    /// `name(args)`: a declaration, a library function, or a method of the enclosing box.
    fn call(&mut self, name: Name, arity: usize, links: &mut Vec<Link>) -> Checked<Expr> {
        if name.text == "main" {
            self.entry.take_if(|entry| entry.owner.is_none());
        }
        let (namespace, file) = (&self.compiler.program.namespace, name.span.file);
        let found = self.compiler.program.seek(file, name.symbol, Sought::Call(arity));
        if found.is_empty() && self.compiler.builtins.is_compiling {
            return Ok(self.primitive_call(name, links));
        }
        if arity == Arities::UNKNOWN {
            return self.spreading_call(name, &found, links);
        }
        let method =
            self.owner.and_then(|owner| self.compiler.boxes[owner.0 as usize].method(name.text, arity));
        let can_call = |method: &Member| {
            (method.role == Role::Static || self.scopes.has(self.me)) && self.check_privacy(*method).is_ok()
        };
        match found.first() {
            Some(first)
                if first.home != namespace.home(file)
                    && method.is_none()
                    && self.inherits_from_library(name, arity) =>
            {
                self.compiler.note(name.span, Referent::Method);
                let (args, span) = take_call(name, links);
                return Ok(self.call_on_me(name, args, span));
            }
            Some(first) if first.home == namespace.home(file) || !method.as_ref().is_some_and(can_call) => {
                self.compiler.only(&found, name.span)?;
                return Ok(self.call_of(first.what, name, links));
            }
            None if namespace.library.takes(name.text, arity)
                || method.is_none() && namespace.library.has_function(name.text) =>
            {
                self.compiler.note(name.span, Referent::LibraryFunction);
                let (mut args, span) = take_call(name, links);
                return Ok(match name.text == "assert" && arity == 1 {
                    true => self.assertion(name.symbol, args.remove(0), span),
                    false => Expr { kind: ExprKind::Extern(name.symbol, args), span },
                });
            }
            _ => {}
        }
        let (args, span) = take_call(name, links);
        Ok(self.call_of_method(name, method, args, span))
    }

    /// The same where the number of arguments is not known, so that the name alone decides. `globals` are those that it may mean.
    #[inline(never)]
    fn spreading_call(
        &mut self,
        name: Name,
        globals: &[Declaration],
        links: &mut Vec<Link>,
    ) -> Checked<Expr> {
        let (program, file) = (&self.compiler.program, name.span.file);
        let (namespace, functions) = (&program.namespace, program.seek(file, name.symbol, Sought::Function));
        let scope = self.owner.map(|owner| &self.compiler.boxes[owner.0 as usize]);
        let has_me = self.scopes.has(self.me);
        let may_be_inherited = has_me && scope.is_some_and(|scope| !scope.library_ancestors.is_empty());
        let methods = scope.iter().flat_map(|scope| scope.methods_named(name.text));
        let methods: Vec<_> = methods
            .filter(|&method| (has_me || method.role == Role::Static) && self.check_privacy(method).is_ok())
            .collect();
        let is_library = namespace.library.has_function(name.text);
        let nearest = [globals, &functions].into_iter().filter(|found| !found.is_empty());
        let nearest = nearest
            .max_by_key(|found| (found[0].home == namespace.home(file), namespace.is_near(file, &found[0])));
        let found = nearest.filter(|found| {
            found[0].home == namespace.home(file)
                || methods.is_empty() && (!is_library || namespace.is_near(file, &found[0]))
        });
        if let Some(found @ [Declaration { what: Declared::Global(_), .. }, ..]) = found {
            return self.compiler.only(found, name.span).map(|_| self.call_of(found[0].what, name, links));
        }
        let (args, span) = take_call(name, links);
        if let Some(found) = found {
            return self.spreading_call_of(found, name, args, span);
        }
        self.compiler.note(name.span, if is_library { Referent::LibraryFunction } else { Referent::Method });
        Ok(match &methods[..] {
            _ if is_library => Expr { kind: ExprKind::Extern(name.symbol, args), span },
            [] if !may_be_inherited => self.unknown_function(name, args, span),
            [_, ..] if methods.iter().all(|method| method.role == Role::Static) => {
                self.call_among(&methods.iter().map(|method| method.function).collect::<Vec<_>>(), args, span)
            }
            _ => self.call_on_me(name, args, span),
        })
    }

    /// Of the functions that a search has found, which must not take the same number of arguments.
    pub(super) fn spreading_call_of(
        &mut self,
        found: &[Declaration],
        name: Name,
        args: Vec<Expr>,
        span: Span,
    ) -> Checked<Expr> {
        let only = self.compiler.only(found, name.span);
        if !are_overloads(found) {
            only?;
        }
        Ok(self.call_among(&functions_among(found), args, span))
    }

    /// Whether there is a `me`, which has that method from a parent in the library.
    fn inherits_from_library(&self, name: Name, arity: usize) -> bool {
        let program = &self.compiler.program;
        let mut ancestors =
            self.owner.iter().flat_map(|owner| &self.compiler.boxes[owner.0 as usize].library_ancestors);
        ancestors.any(|&ancestor| program.namespace.library.has_method(&program[ancestor], name.text, arity))
            && self.scopes.has(self.me)
    }

    fn call_on_me(&mut self, name: Name, args: Vec<Expr>, span: Span) -> Expr {
        let mut link = Link { kind: LinkKind::Method(name.symbol, args), span };
        self.lend_iterator(&mut link);
        chain(self.receiver(name.span), vec![link], span)
    }

    /// For what a search for a call has found. A global is called as any value is, so it leaves the links alone.
    pub(super) fn call_of(&mut self, what: Declared, name: Name, links: &mut Vec<Link>) -> Expr {
        match what {
            Declared::Function(id, _) => {
                let (args, span) = take_call(name, links);
                Expr { kind: ExprKind::Call(id, args), span }
            }
            _ => self.value_of(what, name, links),
        }
    }

    /// A bare call that means no function: a method, or else a mistake.
    fn call_of_method(&mut self, name: Name, method: Option<Member>, args: Vec<Expr>, span: Span) -> Expr {
        let compiler = &*self.compiler;
        let functions = compiler.program.seek(span.file, name.symbol, Sought::Function);
        let scope = self.owner.map(|owner| &compiler.boxes[owner.0 as usize]);
        let mut candidates = functions_among(&functions);
        candidates.extend(
            scope.iter().flat_map(|scope| scope.methods_named(name.text)).map(|method| method.function),
        );
        let is_implied = candidates.is_empty()
            && self.scopes.has(self.me)
            && (UNIVERSAL.contains(&(name.text, args.len()))
                || scope.is_some_and(|scope| !scope.library_ancestors.is_empty()));
        if method.is_some() || is_implied || functions.is_empty() && !candidates.is_empty() {
            self.compiler.note(name.span, Referent::Method);
        } else {
            functions.iter().for_each(|&each| self.compiler.note(name.span, Referent::Declared(each)));
        }
        match method {
            Some(method) if method.role == Role::Static => self.direct_call(method, args, span),
            Some(_) if !self.scopes.has(self.me) => {
                let message = format!("`{}` needs an instance, and a static method has no `me`", name.text);
                self.fail(Fault::Name, message, args, span)
            }
            method if method.is_some() || is_implied => self.call_on_me(name, args, span),
            _ if candidates.is_empty() => self.unknown_function(name, args, span),
            _ => self.wrong_call(name.text, &candidates, args, span),
        }
    }

    /// The call of a method that is known without asking the receiver. `inputs` are right for it.
    pub(super) fn direct_call(&mut self, method: Member, inputs: Vec<Expr>, span: Span) -> Expr {
        match self.check_privacy(method) {
            Ok(()) => Expr { kind: ExprKind::Call(method.function, inputs), span },
            Err(message) => self.fail(Fault::Name, message, inputs, span),
        }
    }

    pub(super) fn check_privacy(&self, method: Member) -> Result<(), String> {
        match method.private_to.is_none() || method.private_to == self.owner {
            true => Ok(()),
            false => Err(format!("`{}` is private", self.compiler.program[method.function].name)),
        }
    }

    /// A call that has the wrong number of arguments for each of the candidates.
    pub(super) fn wrong_call(
        &mut self,
        what: &str,
        candidates: &[FunctionId],
        args: Vec<Expr>,
        span: Span,
    ) -> Expr {
        let message =
            wrong_arity(what, args.len(), candidates.iter().map(|&id| self.compiler.program[id].takes));
        self.fail(Fault::Argument, message, args, span)
    }

    #[cold]
    fn unknown_function(&mut self, name: Name, args: Vec<Expr>, span: Span) -> Expr {
        let text = name.text;
        let hint = match self.compiler.program.seek(span.file, name.symbol, Sought::Type).first() {
            Some(Declaration { what: Declared::Box(_), .. }) => {
                Some(format!("make a box with `new {text}(..)`"))
            }
            None if text.ends_with("Box") => Some(format!("make a box with `new {text}(..)`")),
            _ => self.variant_hint(name).or_else(|| self.undeclared_among(name, habit_of_call).hint),
        };
        match hint {
            Some(_) => self.fail(Fault::Name, with_hint(format!("no function `{text}`"), hint), args, span),
            // The runtime knows the library's names, and may see a slip for one of those.
            None => Expr { kind: ExprKind::Extern(name.symbol, args), span },
        }
    }

    /// A name that is no local and is not called. It takes the first links if they are part of what it names.
    fn declaration(&mut self, name: Name, links: &mut Vec<Link>) -> Checked<Expr> {
        let found = self.compiler.program.seek(name.span.file, name.symbol, Sought::Anything);
        match self.through_alias(name, &found, links) {
            Some(expr) => expr,
            None if found.is_empty() => Ok(self.undeclared_value(name, links)),
            None => self.value_among(&found, name, links),
        }
    }

    /// For what a search has found, which is something.
    pub(super) fn value_among(
        &mut self,
        found: &[Declaration],
        name: Name,
        links: &mut Vec<Link>,
    ) -> Checked<Expr> {
        let only = self.compiler.only(found, name.span);
        if are_overloads(found) {
            let text = name.text;
            let message = format!(
                "`{text}` has several arities, so it is not a value; wrap a call in `fn(..) {{ .. }}`"
            );
            return Ok(self.fail(Fault::Name, message, Vec::new(), name.span));
        }
        only.map(|_| self.value_of(found[0].what, name, links))
    }

    fn value_of(&mut self, what: Declared, name: Name, links: &mut Vec<Link>) -> Expr {
        let Name { text, span, .. } = name;
        let message = match what {
            Declared::Global(id) => return Expr { kind: ExprKind::Variable(Variable::Global(id)), span },
            Declared::Function(id, _) => return constant(Constant::Function(id), span),
            Declared::Box(id) if self.compiler.program[id].is_static => {
                return constant(Constant::StaticBox(id), span);
            }
            Declared::Box(id) => return self.static_member(id, name, links),
            Declared::Enum(_) => format!("`{text}` is an enum; its values are written `{text}::Variant`"),
            Declared::Interface(_) => format!("`{text}` is an interface, not a value"),
        };
        self.fail(Fault::Name, message, Vec::new(), span)
    }

    /// `Dog.stray()` or `Dog.stray`, for a box that is not static.
    fn static_member(&mut self, id: BoxId, owner: Name, links: &mut Vec<Link>) -> Expr {
        let (name, args, span) = match links.first_mut() {
            Some(Link { kind: LinkKind::Method(name, args), span }) => {
                (*name, Some(std::mem::take(args)), *span)
            }
            Some(Link { kind: LinkKind::Field(name), span }) => (*name, None, *span),
            _ => {
                let message =
                    format!("`{0}` is a type, not a value; make one with `new {0}(..)`", owner.text);
                return self.fail(Fault::Name, message, Vec::new(), owner.span);
            }
        };
        links.remove(0);
        let (compiler, span) = (&*self.compiler, owner.span.to(span));
        let (scope, text) = (&compiler.boxes[id.0 as usize], &compiler.program[name]);
        if text == "main" && args.is_some() {
            self.entry.take_if(|entry| entry.owner == Some(id));
        }
        let full_name = format!("{}.{text}", owner.text);
        let found: Vec<_> = scope.methods_named(text).filter(|method| method.role == Role::Static).collect();
        let message = match (&found[..], args) {
            ([], args) => {
                let hint = match scope.methods_named(text).next() {
                    Some(_) => Some(format!("it needs an instance: `new {}(..).{text}(..)`", owner.text)),
                    None => compiler.did_you_mean(text, scope.method_names()),
                };
                let message = with_hint(format!("no static method `{text}` on {}", owner.text), hint);
                return self.fail(Fault::Name, message, args.unwrap_or_default(), span);
            }
            (_, Some(args)) if count(&args) == Arities::UNKNOWN => {
                return match found.iter().find(|&&method| self.check_privacy(method).is_err()) {
                    Some(&private) => self.direct_call(private, args, span),
                    None => self.call_among(
                        &found.iter().map(|method| method.function).collect::<Vec<_>>(),
                        args,
                        span,
                    ),
                };
            }
            (_, Some(args)) => {
                return match scope.method(text, args.len()).filter(|method| method.role == Role::Static) {
                    Some(method) => self.direct_call(method, args, span),
                    None => {
                        let candidates: Vec<_> = found.iter().map(|method| method.function).collect();
                        self.wrong_call(&full_name, &candidates, args, span)
                    }
                };
            }
            (&[method], None) => match self.check_privacy(method) {
                Ok(()) => return constant(Constant::Function(method.function), span),
                Err(message) => message,
            },
            (_, None) => format!("`{full_name}` has several arities, so it is not a value"),
        };
        self.fail(Fault::Name, message, Vec::new(), span)
    }

    /// The start of a call into the library, or else a mistake.
    fn undeclared_value(&mut self, name: Name, links: &mut Vec<Link>) -> Expr {
        let Name { text, symbol, span } = name;
        let is_out_of_reach = self.top_level_locals.contains_key(text);
        if let Some(hint) = self.compiler.type_out_of_reach(symbol, span).filter(|_| name.may_be_provided()) {
            return self.fail(Fault::Name, format!("no value named `{text}`; {hint}"), Vec::new(), span);
        }
        let is_host = HOSTS.contains(&text);
        if is_host || name.may_be_provided() {
            // Only the host's functions come in groups, as `env.console.log` does.
            let is_group = |link: &&Link| is_host && matches!(link.kind, LinkKind::Field(_));
            let groups = links.iter().take_while(is_group).count();
            if let Some(Link { kind: LinkKind::Method(..), .. }) = links.get(groups) {
                if !is_host {
                    self.compiler.use_library_type(symbol);
                }
                return self.library_call(name, links.drain(..=groups));
            }
        }
        let message = if is_host && !is_out_of_reach {
            format!("`{text}` is not a value; call one of its functions, such as `env.get(name)`")
        } else if self.compiler.program.namespace.library.has_function(text) && !is_out_of_reach {
            format!("`{text}` is a library function, which is not a value; write `fn(x) {{ {text}(x) }}`")
        } else if name.may_be_provided() {
            match (self.variant_hint(name).or_else(|| self.undeclared(name).hint), links.first()) {
                // Only the runtime knows the library's types, but none of them has anything but methods.
                (None, Some(&Link { kind: LinkKind::Field(member), .. })) => {
                    let member = &self.compiler.program[member];
                    format!(
                        "`{text}.{member}` is not a value; if `{member}` is a method of a library type, \
                         call it as `{text}.{member}()`"
                    )
                }
                (hint, _) => with_hint(format!("no value named `{text}`"), hint),
            }
        } else {
            let error = self.undeclared(name);
            return self.refuse(error);
        };
        self.fail(Fault::Name, message, Vec::new(), span)
    }

    /// `path` is any number of fields and then a method.
    fn library_call(&mut self, root: Name, path: impl Iterator<Item = Link>) -> Expr {
        let (mut name, mut args, mut span) = (root.text.to_owned(), Vec::new(), root.span);
        for link in path {
            span = span.to(link.span);
            if let LinkKind::Field(part) | LinkKind::Method(part, _) = link.kind {
                name.extend([".", &self.compiler.program[part]]);
            }
            if let LinkKind::Method(_, given) = link.kind {
                args = given;
            }
        }
        Expr { kind: ExprKind::Extern(self.intern(&name), args), span }
    }

    fn variant_hint(&self, name: Name) -> Option<String> {
        let program = &self.compiler.program;
        let path = Ident { name: name.text.into(), span: name.span }.into();
        let variant = self.variants_by_path(&path, name.symbol).next()?;
        Some(format!("did you mean `{}::{}`?", &program[program[variant].enum_name], name.text))
    }

    /// The error for a name that means nothing here, with the best guess at what was meant.
    #[cold]
    fn undeclared(&self, name: Name) -> Diagnostic {
        self.undeclared_among(name, habit)
    }

    fn undeclared_among(&self, name: Name, habit: fn(&str) -> Option<&'static str>) -> Diagnostic {
        let (compiler, text) = (&*self.compiler, name.text);
        let error = Diagnostic::error(name.span, format!("`{text}` is not declared"));
        let scope = self.owner.map(|owner| &compiler.boxes[owner.0 as usize]);
        if self.member_names.contains(&name.symbol)
            || scope.is_some_and(|scope| scope.methods_named(text).next().is_some())
        {
            return error.with_hint(format!("a member of this box is written `me.{text}`"));
        }
        if compiler.program.alias(name.span.file, name.symbol).is_some()
            && !self.top_level_locals.contains_key(text)
        {
            return error
                .with_hint(format!("`{text}` is an alias, which stands only before a dot: `{text}.name`"));
        }
        if let Some(&place) = self.top_level_locals.get(text).filter(|place| place.file == name.span.file) {
            let hint = match self.in_top_level {
                true => "a local exists only from the end of its declaration".to_owned(),
                false => {
                    format!("only top-level statements see their locals; declare it with `global {text}`")
                }
            };
            return error.with_secondary(place, "a top-level local is declared here").with_hint(hint);
        }
        let methods = scope.into_iter().flat_map(|scope| scope.method_names());
        let known = self.scopes.names().map(|known| &compiler.program[known]).chain(methods);
        let hint = compiler.program.out_of_reach(name.span.file, name.symbol, Sought::Anything);
        let hint = hint.or_else(|| habit(text).map(String::from));
        Diagnostic {
            hint: hint.or_else(|| {
                compiler.did_you_mean(text, known.chain(compiler.names_of(name.span.file, |_| true)))
            }),
            ..error
        }
    }
}
