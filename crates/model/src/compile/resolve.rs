//! From what a search of the [namespace](crate::namespace) finds to one declaration, or to the error that says why not.

use std::sync::Arc;

use foldhash::HashSet;
use nyash_syntax::ast::Path;

use super::Compiler;
use super::methods::UNIVERSAL;
use crate::{Alias, BoxId, Declaration, Declared, Diagnostic, Referent, Sought, Span, Symbol, TypeTest};

/// An ambiguous name is shown with this many of its declarations.
const MAX_SHOWN: usize = 4;

/// A result whose error has not been reported yet.
pub(super) type Checked<T> = Result<T, Box<Diagnostic>>;

/// A name where it is used.
#[derive(Clone, Copy)]
pub(super) struct Name<'a> {
    pub text: &'a str,
    pub symbol: Symbol,
    pub span: Span,
}

impl Compiler {
    pub(super) fn name<'a>(&mut self, text: &'a str, span: Span) -> Name<'a> {
        Name { text, symbol: self.intern(text), span }
    }

    /// Adds to [`crate::Program::uses`].
    #[inline]
    pub(super) fn note(&mut self, span: Span, referent: Referent) {
        if self.is_for_tools {
            self.program.uses.push((span, referent));
        }
    }

    /// The one thing that a search for the name at `span` has found, if it has found any.
    pub(super) fn only(&mut self, found: &[Declaration], span: Span) -> Checked<Option<Declaration>> {
        found.iter().for_each(|&each| self.note(span, Referent::Declared(each)));
        match found {
            [] | [_] => Ok(found.first().copied()),
            _ => Err(self.ambiguous(found, span)),
        }
    }

    #[cold]
    fn ambiguous(&self, found: &[Declaration], span: Span) -> Box<Diagnostic> {
        let (program, first) = (&self.program, &found[0]);
        let second = found.iter().find(|other| other.home != first.home).unwrap_or(&found[1]);
        let (name, one, other) = (&program[first.name], program.file_of(first), program.file_of(second));
        let error =
            Diagnostic::error(span, format!("`{name}` is ambiguous: both {one} and {other} declare it"));
        let shown = &found[..found.len().min(MAX_SHOWN)];
        let error = shown.iter().fold(error, |error, each| error.with_secondary(each.span, "it may be this"));
        let spellings = shown.iter().filter_map(|each| program.qualified_name(span.file, each));
        let mut spellings: Vec<_> = spellings.map(|spelling| format!("`{spelling}`")).collect();
        spellings.dedup();
        Box::new(error.with_hint(match spellings.is_empty() {
            true => program.how_to_write(span.file, first),
            false => format!("write {}", spellings.join(" or ")),
        }))
    }

    /// Why a use of the path raises, if it starts with an alias whose file was not found.
    pub(super) fn fault_of_alias(&mut self, path: &Path) -> Option<String> {
        let first = path.alias.as_deref().unwrap_or(&path.ident);
        let name = self.intern(&first.name);
        let fault = self.program.alias(first.span.file, name)?.fault.clone();
        self.note(first.span, Referent::Alias);
        fault
    }

    pub(super) fn alias_named(&mut self, name: Name) -> Checked<Arc<Alias>> {
        let Some(alias) = self.program.alias(name.span.file, name.symbol).cloned() else {
            let known = self.program.aliases(name.span.file).map(|(alias, _)| &self.program[alias]);
            let hint = self.did_you_mean(name.text, known);
            let hint =
                hint.unwrap_or_else(|| format!("give a file that name with `using .. as {}`", name.text));
            return Err(Diagnostic::error(name.span, format!("no alias named `{}`", name.text))
                .with_hint(hint)
                .into());
        };
        self.note(name.span, Referent::Alias);
        match &alias.fault {
            Some(fault) => Err(Diagnostic::error(name.span, fault.clone()).into()),
            None => Ok(alias),
        }
    }

    /// What `prefix.name` means, where `prefix` is that alias.
    pub(super) fn qualified(
        &mut self,
        prefix: &str,
        alias: &Alias,
        name: Name,
        sought: Sought,
    ) -> Checked<Declaration> {
        let found = self.program.seek_through(alias, name.symbol, sought);
        self.require_public(&found, name)?;
        self.only(&found, name.span)?.ok_or_else(|| self.not_passed_on(prefix, alias, name, sought))
    }

    pub(super) fn require_public(&mut self, found: &[Declaration], name: Name) -> Checked<()> {
        let Some(&private) = found.first().filter(|first| first.is_private) else { return Ok(()) };
        self.note(name.span, Referent::Declared(private));
        let message = format!("`{}` is private to {}", name.text, self.program.file_of(&private));
        let error = Diagnostic::error(name.span, message).with_secondary(private.span, "declared here");
        let is_ours = self.program.namespace.share_package(name.span.file, private.home);
        let hint = is_ours.then(|| "remove `private` there to use it in other files".into());
        Err(Box::new(Diagnostic { hint, ..error }))
    }

    #[cold]
    pub(super) fn not_passed_on(
        &self,
        prefix: &str,
        alias: &Alias,
        name: Name,
        sought: Sought,
    ) -> Box<Diagnostic> {
        let (program, text) = (&self.program, name.text);
        let what = if sought == Sought::Type { "type " } else { "" };
        let mut error = Diagnostic::error(name.span, format!("`{prefix}` has no {what}`{text}`"));
        if let Some(&file) = alias.files.first() {
            error =
                error.with_label(format!("not in {}, nor in what that imports", program.sources.name(file)));
        }
        let passed_on = || self.compared_declarations().filter(|each| program.is_passed_on(alias, each));
        let of_static_box = passed_on().find_map(|each| match each.what {
            Declared::Box(id) if sought != Sought::Type && program[id].is_static => {
                let has_it = program[id].methods.named(text).next().is_some();
                has_it.then(|| format!("did you mean `{prefix}.{}.{text}`?", program[id].name))
            }
            _ => None,
        });
        let hint = of_static_box.or_else(|| program.out_of_reach(name.span.file, name.symbol, sought));
        let known = passed_on().map(|each| &program[each.name]).filter(|&known| known != text);
        Box::new(Diagnostic { hint: hint.or_else(|| self.did_you_mean(text, known)), ..error })
    }

    /// The box, interface or enum that a path names. With none, it is the library's or nobody's.
    pub(super) fn type_named(&mut self, path: &Path) -> Checked<Option<Declared>> {
        let name = self.name(&path.ident.name, path.ident.span);
        let found = match &path.alias {
            Some(prefix) => {
                let prefix = self.name(&prefix.name, prefix.span);
                let alias = self.alias_named(prefix)?;
                Some(self.qualified(prefix.text, &alias, name, Sought::Type)?)
            }
            None => self.only(&self.program.seek(name.span.file, name.symbol, Sought::Type), name.span)?,
        };
        Ok(found.map(|declaration| declaration.what))
    }

    /// The same after `new` or `from`, where an alias alone may stand for its static box.
    pub(super) fn box_named(&mut self, path: &Path) -> Checked<Option<Declared>> {
        let Name { symbol, span, .. } = self.name(&path.ident.name, path.ident.span);
        let is_a_box = || {
            let found = self.program.seek(span.file, symbol, Sought::Type);
            matches!(found[..], [Declaration { what: Declared::Box(_), .. }])
        };
        match self.program.alias(span.file, symbol).and_then(|alias| alias.static_box) {
            Some(id) if path.alias.is_none() && !is_a_box() => {
                self.note(span, Referent::Alias);
                Ok(Some(Declared::Box(id)))
            }
            _ => self.type_named(path),
        }
    }

    /// What a pattern or a `catch` tests for.
    pub(super) fn type_test(&mut self, path: &Path) -> Checked<TypeTest> {
        Ok(match self.type_named(path)?.and_then(|what| self.program.type_of(what)) {
            Some(id) if path.alias.is_some() => TypeTest::Declared(id),
            Some(id) => TypeTest::Either(id),
            None => TypeTest::Library(self.intern(&path.ident.name)),
        })
    }

    /// For a bare name that is no type in its file, nor of the library: where there is such a type, and how to reach it.
    pub(super) fn type_out_of_reach(&self, name: Symbol, span: Span) -> Option<String> {
        let is_library = || self.program.namespace.library.has_type(&self.program[name]);
        let has_namesakes = !self.program.namespace.named(name).is_empty();
        (has_namesakes && !is_library()).then(|| self.program.out_of_reach(span.file, name, Sought::Type))?
    }

    /// Whether a static box has a method, a property or a field of that name.
    pub(super) fn has_member(&mut self, id: BoxId, name: Symbol) -> bool {
        let (program, text) = (&self.program, &self.program[name]);
        if self.boxes[id.0 as usize].methods_named(text).next().is_some()
            || UNIVERSAL.iter().any(|method| method.0 == text)
        {
            return true;
        }
        // No box is laid out before all code has been lowered, so its fields are read from its text.
        let (mut unread, mut seen) = (vec![id], HashSet::default());
        while let Some(id) = unread.pop() {
            let scope = &mut self.boxes[id.0 as usize];
            let read = |&span: &Span| nyash_syntax::field_names(span, program.sources.text(span.file));
            if scope
                .field_names
                .get_or_insert_with(|| scope.texts.iter().flat_map(read).collect())
                .contains(text)
            {
                return true;
            }
            unread.extend(scope.declared_parents().filter(|&parent| seen.insert(parent)));
        }
        false
    }
}
