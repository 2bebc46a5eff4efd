//! Names in an annotation or a `catch` that mean no type. A run passes over the first, and never enters the second.

use nyash_kernel::{ClassId, ErrorKind};
use nyash_model::COMPILED_TYPES;
use nyash_syntax::ast::{Expr, ExprKind, Ident, Type};
use nyash_syntax::lexer::{TokenKind, token_at};
use nyash_syntax::{Diagnostic, Span, suggest};

use super::{Linter, tokens};
use crate::check::mistakes::MAX_GUESSES;
use crate::check::nodes::Node;

/// These fit every value. The first is how the tools show a type that they do not know.
const ANY: [&str; 3] = ["any", "Any", "Box"];
/// The kind in a `catch` that fits every error.
const ANY_ERROR: &str = "Error";

impl<'a> Linter<'a> {
    pub(super) fn unknown_types(&mut self, node: Node) {
        match node {
            Node::Annotation(annotation) => self.unknown_in(annotation, |_| true),
            // `Circle(radius)` only says what the part is for.
            Node::Part(part) => self.unknown_in(part, |name| name.starts_with(char::is_uppercase)),
            Node::Expr(Expr { kind: ExprKind::Try(tree), .. }) => {
                for kind in
                    tree.catches.iter().flat_map(|catch| &catch.kind).filter(|kind| kind.alias.is_none())
                {
                    self.found.extend(self.unknown_kind(&kind.ident));
                }
            }
            _ => {}
        }
    }

    fn unknown_in(&mut self, annotation: &Type, is_meant_as_type: fn(&str) -> bool) {
        for place in self.bare_names(annotation) {
            let name = self.analysis.text(place);
            let is_known = ANY.contains(&name) || self.is_library_type(name) || self.is_generic(name, place);
            if is_meant_as_type(name) && !is_known && self.is_undeclared(place) {
                let warning = Diagnostic::warning(place, format!("no type is named `{name}`"));
                let near = suggest(name, self.types().take_while(|_| self.found.len() < MAX_GUESSES))
                    .or_else(|| self.abbreviated(name));
                self.found
                    .push(Diagnostic { hint: near.map(|near| format!("did you mean `{near}`?")), ..warning });
            }
        }
    }

    /// The kind of an error is any string, so one that the program spells may be thrown.
    fn unknown_kind(&self, Ident { name, span }: &Ident) -> Option<Diagnostic> {
        let (survey, program) = (&self.analysis.survey, self.analysis.program());
        let kinds = || ErrorKind::ALL.iter().map(|kind| kind.name()).chain([ANY_ERROR]);
        if kinds().any(|kind| name == kind)
            || self.is_library_type(name)
            || !self.is_undeclared(*span)
            || survey.keys.contains(name)
            || program.warnings.iter().any(|warning| warning.span() == *span)
        {
            return None;
        }
        let spelt = survey.strings.iter().map(|(text, _)| &**text);
        let near = suggest(name, self.types().chain(spelt).chain(kinds().map(|kind| -> &str { kind })));
        let hint = match near {
            Some(near) => format!("did you mean `{near}`?"),
            None if self.is_partial => return None,
            None => "`catch (e)` takes every error".into(),
        };
        Some(
            Diagnostic::warning(*span, format!("no type or kind of error is named `{name}`")).with_hint(hint),
        )
    }

    /// The places of the names in it that have no dot on either side.
    fn bare_names(&self, Type { span, .. }: &Type) -> Vec<Span> {
        let text = self.analysis.program().sources.text(span.file);
        let is_dot = |kind| matches!(kind, TokenKind::Dot | TokenKind::ColonColon);
        let mut previous = TokenKind::End;
        let names = tokens(text, span.start..span.end).filter(|token| {
            let follows_dot = is_dot(std::mem::replace(&mut previous, token.kind));
            token.kind == TokenKind::Name && !follows_dot && !is_dot(token_at(text, token.end).kind)
        });
        names.map(|token| Span::new(span.file, token.start, token.end)).collect()
    }

    /// Whether a declaration around `place` lists the name between `<` and `>`.
    pub(super) fn is_generic(&self, name: &str, place: Span) -> bool {
        let holds = |scope: Span| scope.file == place.file && (scope.start..scope.end).contains(&place.start);
        let mut around = self.generics.iter().filter(|(_, scope)| holds(*scope));
        around.any(|(list, _)| self.bare_names(list).into_iter().any(|each| self.analysis.text(each) == name))
    }

    /// As in a pattern, the `Box` may be left out.
    pub(super) fn is_library_type(&self, name: &str) -> bool {
        self.library_types().any(|full| full == name || full.strip_suffix("Box") == Some(name))
    }

    fn library_types(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let provided = self.analysis.runtime.registry().provided().map(|(name, _)| name);
        provided.chain(ClassId::BUILTIN_NAMES).chain(COMPILED_TYPES)
    }

    fn types(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let program = self.analysis.program();
        let declared = program.declarations().filter(|each| each.what.is_type());
        declared.map(|each| &program[each.name]).chain(self.library_types())
    }

    /// The library's type that starts like `int`, `str` or `bool`.
    fn abbreviated(&self, name: &str) -> Option<&'a str> {
        self.library_types()
            .filter(|full| name.len() > 2 && full.to_lowercase().starts_with(&name.to_lowercase()))
            .min()
    }
}
