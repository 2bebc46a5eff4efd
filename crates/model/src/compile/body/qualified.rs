//! What an alias means in an expression, where it competes with all else that has its name.
//!
//! Before `.x` it is a namespace, unless the name means something else that has an `x`: the static box that the alias denotes,
//! or a box of the alias's name. A global of that name hides it, as a local does, unless the global is in a file that this
//! one does not import.

use std::sync::Arc;

use nyash_syntax::ast::Ident;

use super::names::{arity_of_call, as_assignable, functions_among, take_call};
use super::{Checked, Lowering, constant};
use crate::compile::hints::with_hint;
use crate::compile::resolve::Name;
use crate::hir::{Constant, Expr, Fault, Link, LinkKind, Variable};
use crate::{Alias, Arities, BoxId, Declaration, Declared, Referent, Role, Sought, Span, Symbol};

enum AliasUse {
    Namespace(Arc<Alias>),
    StaticBox(BoxId),
    /// Its file was not found, for this reason.
    Missing(String),
}

impl Lowering<'_> {
    /// Nothing, unless the name is an alias here. It could also mean the `namesakes`.
    pub(super) fn through_alias(
        &mut self,
        name: Name,
        namesakes: &[Declaration],
        links: &mut Vec<Link>,
    ) -> Option<Checked<Expr>> {
        let member = match links.first().map(|link| &link.kind) {
            Some(&LinkKind::Field(member) | &LinkKind::Method(member, _)) => Some(member),
            _ => None,
        };
        let alias_use = self.alias_use(name, namesakes, member)?;
        self.compiler.note(name.span, Referent::Alias);
        Some(match alias_use {
            AliasUse::Namespace(alias) => self.qualified(name.text, &alias, member?, links),
            AliasUse::StaticBox(id) => Ok(constant(Constant::StaticBox(id), name.span)),
            AliasUse::Missing(fault) => Ok(self.fail(Fault::Name, fault, Vec::new(), name.span)),
        })
    }

    /// The global that `prefix.member = ..` assigns, unless that is a field.
    pub(super) fn qualified_target(
        &mut self,
        prefix: &str,
        place: Span,
        member: &Ident,
    ) -> Option<Checked<Variable>> {
        let (prefix, name) =
            (self.compiler.name(prefix, place), self.compiler.name(&member.name, member.span));
        if self.scopes.has(prefix.symbol) {
            return None;
        }
        let namesakes = self.compiler.program.seek(place.file, prefix.symbol, Sought::Anything);
        let AliasUse::Namespace(alias) = self.alias_use(prefix, &namesakes, Some(name.symbol))? else {
            return None;
        };
        self.compiler.note(place, Referent::Alias);
        let found = self.compiler.qualified(prefix.text, &alias, name, Sought::Anything);
        Some(found.and_then(|declaration| as_assignable(name, declaration.what)))
    }

    fn alias_use(
        &mut self,
        name: Name,
        namesakes: &[Declaration],
        member: Option<Symbol>,
    ) -> Option<AliasUse> {
        let (program, file) = (&self.compiler.program, name.span.file);
        let alias = program.alias(file, name.symbol)?.clone();
        let has_other_meaning = !namesakes.is_empty() || program.namespace.library.has_members(name.text);
        if let Some(fault) = &alias.fault {
            return (!has_other_meaning).then(|| AliasUse::Missing(fault.clone()));
        }
        // The usual case, `A.method()`, needs no search.
        if let (Some(id), Some(member), []) = (alias.static_box, member, namesakes)
            && program.namespace.named(member).is_empty()
        {
            return Some(AliasUse::StaticBox(id));
        }
        let is_passed_on =
            member.is_some_and(|member| !program.seek_through(&alias, member, Sought::Anything).is_empty());
        if let Some(global) = namesakes.iter().find(|each| matches!(each.what, Declared::Global(_))) {
            let is_near = program.namespace.is_near(file, global);
            let in_static_box = alias.static_box.zip(member);
            if is_near
                || !(is_passed_on
                    || in_static_box.is_some_and(|(id, member)| self.compiler.has_member(id, member)))
            {
                return None;
            }
        }
        let owner = alias.static_box.or(match *namesakes {
            [Declaration { what: Declared::Box(id), .. }] => Some(id),
            _ => None,
        });
        let is_namespace = member.is_some_and(|member| match owner {
            Some(id) if self.compiler.program[id].is_static => {
                is_passed_on && !self.compiler.has_member(id, member)
            }
            Some(id) => {
                let mut methods =
                    self.compiler.boxes[id.0 as usize].methods_named(&self.compiler.program[member]);
                methods.all(|method| is_passed_on && method.role != Role::Static)
            }
            None => is_passed_on || !has_other_meaning,
        });
        if is_namespace {
            Some(AliasUse::Namespace(alias))
        } else {
            alias.static_box.map(AliasUse::StaticBox)
        }
    }

    /// The first link is `.member` or `.member(..)`. From there on, the member is treated as a bare name is.
    fn qualified(
        &mut self,
        prefix: &str,
        alias: &Alias,
        member: Symbol,
        links: &mut Vec<Link>,
    ) -> Checked<Expr> {
        let text = self.compiler.program.names.shared(member).clone();
        let Link { kind, span: whole } = links.remove(0);
        let name = Name {
            text: &text,
            symbol: member,
            span: Span { end: whole.start + text.len() as u32, ..whole },
        };
        if let LinkKind::Method(_, args) = kind {
            links.insert(0, Link { kind: LinkKind::Call(args), span: whole });
        }
        let arity = arity_of_call(links);
        let seek = |sought| self.compiler.program.seek_through(alias, member, sought);
        let callees = arity.map(|arity| seek(Sought::Call(arity))).unwrap_or_default();
        let found = if callees.is_empty() { seek(Sought::Anything) } else { callees.clone() };
        self.compiler.require_public(&found, name)?;
        let Some(first) = found.first() else {
            return Err(self.compiler.not_passed_on(prefix, alias, name, Sought::Anything));
        };
        if arity.is_none() {
            return self.value_among(&found, name, links);
        }
        if arity == Some(Arities::UNKNOWN) && matches!(first.what, Declared::Function(..)) {
            let (args, span) = take_call(name, links);
            return self.spreading_call_of(&found, name, args, span);
        }
        let only = self.compiler.only(&found, name.span);
        if !callees.is_empty() {
            return only.map(|_| self.call_of(first.what, name, links));
        }
        let ((args, span), path) = (take_call(name, links), format!("{prefix}.{text}"));
        Ok(match &functions_among(&found)[..] {
            [] => {
                let hint =
                    matches!(first.what, Declared::Box(_)).then(|| format!("make one with `new {path}(..)`"));
                let message = format!("`{path}` is {}, not a function", first.what.describe());
                self.fail(Fault::Name, with_hint(message, hint), args, span)
            }
            functions => self.wrong_call(&path, functions, args, span),
        })
    }
}
