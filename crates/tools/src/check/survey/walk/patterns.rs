//! The names in a pattern: the variables that it binds or assigns, and the keys, types and variants that it asks for.

use nyash_model::{Referent, Span};
use nyash_syntax::ast::{self, ExprKind, Ident, Parts, Path, PatternKind};

use super::{Meaning, Receiver, Walk};

impl Walk<'_> {
    pub(super) fn pattern(&mut self, pattern: &ast::Pattern, scope: Span, wants_use: bool) {
        match &pattern.kind {
            PatternKind::Wildcard => {}
            PatternKind::Literal(literal) => {
                if let ExprKind::String(text) = &literal.kind {
                    self.out.strings.push((text.clone(), literal.span));
                }
            }
            PatternKind::Binding(name) => match self.meanings.of(name) {
                shared @ Meaning::Local(_) => self.name(name, shared).is_write = true,
                _ => {
                    self.declare_local(name, scope, wants_use);
                    self.out.locals.last_mut().expect("it has just been declared").is_part = true;
                }
            },
            PatternKind::Rest(rest) => rest.iter().for_each(|rest| self.pattern(rest, scope, wants_use)),
            PatternKind::Keys(parts) => parts.iter().for_each(|(key, part)| {
                self.pattern(part, scope, wants_use);
                self.key(key);
            }),
            PatternKind::Target(target) => self.target(target, target.span, true),
            PatternKind::Alternatives(all) | PatternKind::Sequence { parts: all, .. } => {
                all.iter().for_each(|pattern| self.pattern(pattern, scope, wants_use))
            }
            PatternKind::Named(named) => {
                let Path { alias, ident } = &named.name;
                let written = named.enum_name.as_ref().and_then(|owner| self.type_name(owner));
                let owner = self.meanings.referents(ident.span).iter().find_map(|referent| match referent {
                    Referent::Variant(id) => Some(self.runtime.program()[*id].enum_type),
                    _ => None,
                });
                if owner.is_some() || named.enum_name.is_some() {
                    self.qualified(
                        alias.as_deref(),
                        ident,
                        Meaning::Variant(written, self.meanings.places(ident.span)),
                    );
                } else if let Some(variable) = self.compared_variable(ident) {
                    self.qualified(alias.as_deref(), ident, variable);
                } else {
                    self.tested_type(&named.name);
                }
                match &named.parts {
                    Parts::None => {}
                    Parts::Positional(parts) => {
                        parts.iter().for_each(|part| self.pattern(part, scope, wants_use))
                    }
                    Parts::Named(parts) => parts.iter().for_each(|(name, part)| {
                        self.pattern(part, scope, wants_use);
                        self.part(owner, name);
                    }),
                }
            }
        }
    }

    /// What a capitalised name in a pattern means, if that is no type.
    fn compared_variable(&self, name: &Ident) -> Option<Meaning> {
        let meaning = self.meanings.of(name);
        let is_resolved = !self.meanings.referents(name.span).is_empty();
        (is_resolved && self.meanings.type_of(&meaning).is_none()).then_some(meaning)
    }

    /// A key in a pattern may name a field, also from inside quotes.
    fn key(&mut self, key: &Ident) {
        let span = match key.span.range().len().checked_sub(key.name.len()) {
            Some(0) => key.span,
            Some(2) => Span::new(key.span.file, key.span.start + 1, key.span.end - 1),
            _ => return,
        };
        self.name(
            &Ident { span, ..key.clone() },
            Meaning::Member { receiver: Receiver::Value, site: key.span },
        );
    }
}
