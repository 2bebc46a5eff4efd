//! Finds and parses the files of a program, and works out what the aliases of `using` denote.

use std::sync::Arc;

use nyash_syntax::ast::{self, Item, Member, Using};
use nyash_syntax::{DecodeError, Parsed};

use super::hints::with_hint;
use super::{Compiler, is_exported};
use crate::{Alias, BoxId, Diagnostic, FileId, LoadError, Loader, SourceFile, Span, is_path};

/// Older programs import the library by this name.
const STANDARD_LIBRARY: &str = "nyashstd";

pub(super) struct ParsedFile {
    pub id: FileId,
    pub tree: ast::File,
    /// One for each of the tree's `usings`.
    imports: Vec<Import>,
    /// Bodies may have been skipped, and the rest has no syntax error.
    is_outline: bool,
}

impl ParsedFile {
    pub fn without_imports(id: FileId, tree: ast::File) -> Self {
        Self { id, tree, imports: Vec::new(), is_outline: false }
    }
}

enum Import {
    File(FileId),
    /// It names no file, and a use of its alias raises with this message.
    Missing(String),
    Nothing,
}

impl Compiler {
    /// The files that are not merged yet, each after those it uses. So the root is last. With a `home`, it continues that file.
    pub(super) fn load(
        &mut self,
        root: SourceFile,
        home: Option<FileId>,
        loader: &mut dyn Loader,
    ) -> Vec<ParsedFile> {
        let root = self.parse(root, loader, |_| true);
        self.program.namespace.root = root.id;
        self.program.namespace.file_mut(root.id).home = home.unwrap_or(root.id);
        let (mut open, mut done) = (vec![root], Vec::new());
        while let Some(mut file) = open.pop() {
            let Some(using) = file.tree.usings.get(file.imports.len()) else {
                done.push(file);
                continue;
            };
            let (import, first_seen) =
                self.import(using, loader).unwrap_or_else(|error| (self.failed_import(using, error), None));
            if let Import::File(id) = import {
                let namespace = &mut self.program.namespace;
                let imports = &mut namespace.file_mut(namespace.home(file.id)).imports;
                imports.get_or_insert_with(id, || using.target.to_string());
            }
            file.imports.push(import);
            open.push(file);
            open.extend(first_seen);
        }
        done
    }

    fn import(
        &mut self,
        using: &Using,
        loader: &mut dyn Loader,
    ) -> Result<(Import, Option<ParsedFile>), LoadError> {
        if using.target == STANDARD_LIBRARY {
            return Ok((Import::Nothing, None));
        }
        let name = loader.find(&using.target, self.program.sources.name(using.span.file))?;
        if let Some(&id) = self.files.get(&name) {
            return Ok((Import::File(id), None));
        }
        let file = self.parse(SourceFile { bytes: loader.read(&name)?, name }, loader, is_exported);
        Ok((Import::File(file.id), Some(file)))
    }

    fn failed_import(
        &mut self,
        using: &Using,
        LoadError { message, note, is_deferred }: LoadError,
    ) -> Import {
        let notes = Vec::from_iter(note.clone());
        if !is_deferred {
            self.report(Diagnostic { notes, ..Diagnostic::error(using.target_span, message) });
            return Import::Nothing;
        }
        let warning = Diagnostic::warning(using.target_span, &*message)
            .with_label("a use of its alias raises NameError");
        self.program.warnings.push(Diagnostic { notes, ..warning });
        Import::Missing(with_hint(message, note))
    }

    /// `is_compiled` tells the items whose bodies will be read later.
    fn parse(
        &mut self,
        SourceFile { name, bytes }: SourceFile,
        loader: &dyn Loader,
        is_compiled: fn(&Item) -> bool,
    ) -> ParsedFile {
        let mut is_outline = false;
        let (id, tree) = match nyash_syntax::decode(&bytes) {
            Ok(text) => {
                drop(bytes);
                let id = self.program.sources.add(name.clone(), text);
                let text = self.program.sources.text(id);
                let outline = self.parses_bodies_late.then(|| nyash_syntax::parse_outline(id, text));
                let outline = outline.filter(|outline| is_sound(outline, text, is_compiled));
                is_outline = outline.is_some();
                let parsed = outline.unwrap_or_else(|| nyash_syntax::parse(id, text));
                self.diagnostics.extend(parsed.diagnostics.into_iter().filter(Diagnostic::is_error));
                (id, parsed.file)
            }
            Err(error @ DecodeError::OutOfMemory) => {
                let id = self.program.sources.add(name.clone(), String::new());
                self.report(Diagnostic::error(Span::new(id, 0, 0), error.to_string()));
                (id, ast::File::default())
            }
            Err(DecodeError::NotText(place)) => {
                // There is no text to quote, so blanks stand in for all that comes before the fault.
                let blanks = "\n".repeat(place.line as usize - 1) + &" ".repeat(place.column as usize - 1);
                let offset = blanks.len() as u32;
                let id = self.program.sources.add(name.clone(), blanks + "\u{FFFD}");
                let error = Diagnostic::error(Span::new(id, offset, offset + 3), "these bytes are not text");
                self.report(error.with_hint("save the file as UTF-8"));
                (id, ast::File::default())
            }
        };
        self.program.namespace.add_file(id, loader.package(&name));
        self.files.insert(name, id);
        ParsedFile { id, tree, imports: Vec::new(), is_outline }
    }

    /// The syntax errors that an outline has not seen. Only a parse of the whole file knows where a broken body ends.
    pub(super) fn errors_in_bodies(&self, file: &ParsedFile) -> Vec<Diagnostic> {
        if !file.is_outline {
            return Vec::new();
        }
        let parsed = nyash_syntax::parse(file.id, self.program.sources.text(file.id));
        parsed.diagnostics.into_iter().filter(Diagnostic::is_error).collect()
    }

    pub(super) fn declare_aliases(&mut self, file: &ParsedFile) {
        for (using, import) in file.tree.usings.iter().zip(&file.imports) {
            let (text, span) = match &using.alias {
                _ if matches!(import, Import::Nothing) => continue,
                Some(alias) => (&*alias.name, alias.span),
                None if is_path(&using.target) => continue,
                None => (using.target.rsplit('.').next().unwrap_or_default(), using.target_span),
            };
            let name = self.intern(text);
            let denoted = if let Import::File(id) = import { self.denoted_box(*id, text) } else { None };
            let aliases = &mut self.program.namespace.file_mut(file.id).aliases;
            let alias = Arc::make_mut(
                aliases.get_or_insert_with(name, || Arc::new(Alias { span, ..Alias::default() })),
            );
            match import {
                &Import::File(id) => {
                    alias.files.push(id);
                    alias.fault = None;
                }
                Import::Missing(fault) if alias.files.is_empty() => alias.fault = Some(fault.clone()),
                Import::Missing(_) | Import::Nothing => {}
            }
            let Some(meaning) = denoted else { continue };
            let (first, first_span) = (*alias.static_box.get_or_insert(meaning), alias.span);
            if first != meaning {
                let error = Diagnostic::error(span, format!("the alias `{text}` has two meanings"))
                    .with_label(format!("`{}` here", self.program[meaning].name))
                    .with_secondary(first_span, format!("`{}` here", self.program[first].name));
                self.report(error.with_hint("give one of them another name with `as`"));
            }
        }
    }

    fn denoted_box(&self, file: FileId, alias: &str) -> Option<BoxId> {
        let all = self.static_boxes.get(&file)?.iter().copied();
        let is_private = |id: BoxId| self.private_types.contains(&self.program[id].own_type());
        let mut candidates = all.filter(|&id| self.program[id].name != "Main" && !is_private(id));
        match candidates.clone().nth(1) {
            None => candidates.next(),
            Some(_) => candidates.find(|&id| self.program[id].name == alias),
        }
    }
}

/// Whether there is no syntax error in an outline, nor in the bodies that nothing will read later.
fn is_sound(outline: &Parsed, text: &str, is_compiled: fn(&Item) -> bool) -> bool {
    let parses = |function: &ast::Function| {
        function.skipped_at_depth.is_none() || nyash_syntax::parse_body(function, text).is_ok()
    };
    let mut left_out = outline.file.items.iter().filter(|item| !is_compiled(item));
    outline.diagnostics.is_empty()
        && left_out.all(|item| match item {
            Item::Function(function) => parses(function),
            Item::Box(declaration) => declaration.members.iter().all(|member| match member {
                Member::Method(method) => parses(method),
                _ => true,
            }),
            _ => true,
        })
}
