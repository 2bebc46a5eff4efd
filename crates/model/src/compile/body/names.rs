//! What a bare name means, which depends on what follows it: a call, a member, or nothing.

use super::{Lowering, chain, constant};
use crate::compile::declare::Declared;
use crate::compile::hints::{habit, with_hint, wrong_arity};
use crate::compile::methods::UNIVERSAL;
use crate::hir::{Constant, Expr, ExprKind, Fault, Link, LinkKind, Variable};
use crate::{BareCall, BoxId, Diagnostic, FunctionId, Member, Role, Span, Symbol};

/// The names under which the host's functions are gathered.
const HOSTS: [&str; 2] = ["env", "hostbridge"];

/// A name where it is used.
#[derive(Clone, Copy)]
struct Name<'a> {
    text: &'a str,
    symbol: Symbol,
    span: Span,
}

impl Name<'_> {
    /// Whether a plugin might supply it, so that it is a mistake only when it is reached.
    fn may_be_provided(&self) -> bool {
        self.text.starts_with(char::is_uppercase) || self.text.starts_with("__")
    }
}

impl Lowering<'_> {
    /// The name at `place` with the links that follow it. `span` covers them all.
    #[inline(never)]
    pub(super) fn named(&mut self, text: &str, place: Span, mut links: Vec<Link>, span: Span) -> Expr {
        let name = Name { text, symbol: self.intern(text), span: place };
        let first = if let Some(variable) = self.variable(name.symbol, false) {
            Expr { kind: ExprKind::Variable(variable), span: place }
        } else if let Some(Link { kind: LinkKind::Call(args), span }) = links.first_mut() {
            let (args, span) = (std::mem::take(args), place.to(*span));
            links.remove(0);
            self.call(name, args, span)
        } else {
            self.declaration(name, &mut links)
        };
        self.member_chain(first, links, span)
    }

    fn variable(&mut self, name: Symbol, assigns: bool) -> Option<Variable> {
        self.scopes.resolve(name, assigns).or_else(|| match self.compiler.declared(name) {
            Some(&Declared::Global(id)) => Some(Variable::Global(id)),
            _ => None,
        })
    }

    /// The variable that an assignment names, or nothing after an error.
    pub(super) fn assignable(&mut self, text: &str, span: Span) -> Option<Variable> {
        let name = Name { text, symbol: self.intern(text), span };
        let variable = self.variable(name.symbol, true);
        if variable.is_none() {
            let error = match self.compiler.declared(name.symbol) {
                Some(what) => Diagnostic::error(
                    span,
                    format!("`{text}` is {}, and cannot be assigned", what.describe()),
                ),
                None => self.undeclared(name),
            };
            let hint =
                error.hint.clone().unwrap_or_else(|| format!("declare a variable with `local {text} = ..`"));
            self.compiler.report(error.with_hint(hint));
        }
        variable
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

    /// `name(args)`: a declared function, a library function, or a method of the enclosing box.
    fn call(&mut self, name: Name, mut args: Vec<Expr>, span: Span) -> Expr {
        let compiler = &*self.compiler;
        let functions = match compiler.declared(name.symbol) {
            Some(Declared::Functions(functions)) => &functions[..],
            _ => &[],
        };
        if name.text == "main" {
            self.entry.take_if(|entry| entry.owner.is_none());
        }
        if let Some(&function) =
            functions.iter().find(|&&id| compiler.program[id].arity as usize == args.len())
        {
            return Expr { kind: ExprKind::Call(function, args), span };
        }
        let is_declared = !functions.is_empty();
        if (self.is_library_function)(name.text) {
            if is_declared {
                self.compiler.program.bare_calls.push((name.span, BareCall::Library));
            }
            if name.text == "assert" && args.len() == 1 {
                return self.assertion(name.symbol, args.remove(0), span);
            }
            return Expr { kind: ExprKind::Extern(name.symbol, args), span };
        }
        let scope = self.owner.map(|owner| &compiler.boxes[owner.0 as usize]);
        let mut candidates = functions.to_vec();
        candidates.extend(
            scope.iter().flat_map(|scope| scope.methods_named(name.text)).map(|method| method.function),
        );
        let is_implied = candidates.is_empty()
            && self.scopes.has(self.me)
            && (UNIVERSAL.contains(&(name.text, args.len()))
                || scope.is_some_and(|scope| !scope.library_ancestors.is_empty()));
        let method = scope.and_then(|scope| scope.method(name.text, args.len()));
        if method.is_some() || is_implied || !is_declared && !candidates.is_empty() {
            self.compiler.program.bare_calls.push((name.span, BareCall::Method));
        }
        match method {
            Some(method) if method.role == Role::Static => self.direct_call(method, args, span),
            Some(_) if !self.scopes.has(self.me) => {
                let message = format!("`{}` needs an instance, and a static method has no `me`", name.text);
                self.fail(Fault::Name, message, args, span)
            }
            method if method.is_some() || is_implied => chain(
                self.receiver(name.span),
                vec![Link { kind: LinkKind::Method(name.symbol, args), span }],
                span,
            ),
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

    fn check_privacy(&self, method: Member) -> Result<(), String> {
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
            wrong_arity(what, args.len(), candidates.iter().map(|&id| self.compiler.program[id].arity));
        self.fail(Fault::Argument, message, args, span)
    }

    #[cold]
    fn unknown_function(&mut self, name: Name, args: Vec<Expr>, span: Span) -> Expr {
        let text = name.text;
        let hint = match self.compiler.declared(name.symbol) {
            Some(Declared::Box(_)) => Some(format!("make a box with `new {text}(..)`")),
            None if text.ends_with("Box") => Some(format!("make a box with `new {text}(..)`")),
            _ => self.variant_hint(name).or_else(|| self.undeclared(name).hint),
        };
        match hint {
            Some(_) => self.fail(Fault::Name, with_hint(format!("no function `{text}`"), hint), args, span),
            // The runtime knows the library's names, and may see a slip for one of those.
            None => Expr { kind: ExprKind::Extern(name.symbol, args), span },
        }
    }

    /// A name that is no variable and is not called. It takes the first links if they are part of what it names.
    fn declaration(&mut self, name: Name, links: &mut Vec<Link>) -> Expr {
        let Name { text, symbol, span } = name;
        if let Some(id) = self.compiler.alias(symbol, span) {
            return constant(Constant::StaticBox(id), span);
        }
        let message = match self.compiler.declared(symbol) {
            Some(&Declared::Box(id)) if self.compiler.program[id].is_static => {
                return constant(Constant::StaticBox(id), span);
            }
            Some(&Declared::Box(id)) => return self.static_member(id, name, links),
            Some(Declared::Functions(functions)) => match functions[..] {
                [function] => return constant(Constant::Function(function), span),
                _ => format!(
                    "`{text}` has several arities, so it is not a value; wrap a call in `fn(..) {{ .. }}`"
                ),
            },
            Some(Declared::Enum(_)) => {
                format!("`{text}` is an enum; its values are written `{text}::Variant`")
            }
            Some(other) => format!("`{text}` is {}, not a value", other.describe()),
            None => return self.undeclared_value(name, links),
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
        } else if (self.is_library_function)(text) && !is_out_of_reach {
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
        let &variant = self.compiler.unqualified_variants.get(&name.symbol)?.first()?;
        Some(format!("did you mean `{}::{}`?", &program[program[variant].enum_name], name.text))
    }

    /// The error for a name that means nothing here, with the best guess at what was meant.
    #[cold]
    fn undeclared(&self, name: Name) -> Diagnostic {
        let (compiler, text) = (&*self.compiler, name.text);
        let error = Diagnostic::error(name.span, format!("`{text}` is not declared"));
        let scope = self.owner.map(|owner| &compiler.boxes[owner.0 as usize]);
        if self.member_names.contains(&name.symbol)
            || scope.is_some_and(|scope| scope.methods_named(text).next().is_some())
        {
            return error.with_hint(format!("a member of this box is written `me.{text}`"));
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
        let hint = habit(text).map(String::from);
        Diagnostic {
            hint: hint.or_else(|| compiler.did_you_mean(text, known.chain(compiler.names_of(|_| true)))),
            ..error
        }
    }
}
