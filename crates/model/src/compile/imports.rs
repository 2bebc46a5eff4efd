//! Finds and parses the files of a program, and works out what the aliases of `using` denote.

use nyash_syntax::ast::{self, Item, Member, Using};
use nyash_syntax::{DecodeError, Parsed};

use super::{Compiler, is_exported};
use crate::{BoxId, Diagnostic, FileId, LoadError, Loader, Source, Span, is_path};

/// Older programs import the library by this name.
const STANDARD_LIBRARY: &str = "nyashstd";

pub(super) struct ParsedFile {
    pub id: FileId,
    pub tree: ast::File,
    /// The file that each of the tree's `usings` names, if any.
    imports: Vec<Option<FileId>>,
    /// Bodies may have been skipped, and the rest has no syntax error.
    is_outline: bool,
}

impl Compiler {
    /// The files that are not merged yet, each after those it uses. So the root is last.
    pub(super) fn load(&mut self, root: Source, loader: &mut dyn Loader) -> Vec<ParsedFile> {
        let (mut open, mut done) = (vec![self.parse(root, |_| true)], Vec::new());
        while let Some(mut file) = open.pop() {
            let Some(using) = file.tree.usings.get(file.imports.len()) else {
                done.push(file);
                continue;
            };
            let (id, first_seen) = self.import(using, loader).unwrap_or_else(|error| {
                let diagnostic = Diagnostic::error(using.target_span, error.message);
                self.report(Diagnostic { notes: Vec::from_iter(error.note), ..diagnostic });
                (None, None)
            });
            file.imports.push(id);
            open.push(file);
            open.extend(first_seen);
        }
        done
    }

    fn import(
        &mut self,
        using: &Using,
        loader: &mut dyn Loader,
    ) -> Result<(Option<FileId>, Option<ParsedFile>), LoadError> {
        if using.target == STANDARD_LIBRARY {
            return Ok((None, None));
        }
        let name = loader.find(&using.target, self.program.sources.name(using.span.file))?;
        if let Some(&id) = self.files.get(&name) {
            return Ok((Some(id), None));
        }
        let file = self.parse(Source { bytes: loader.read(&name)?, name }, is_exported);
        Ok((Some(file.id), Some(file)))
    }

    /// `is_compiled` tells the items whose bodies will be read later.
    fn parse(&mut self, Source { name, bytes }: Source, is_compiled: fn(&Item) -> bool) -> ParsedFile {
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

    pub(super) fn declare_aliases(&mut self, files: &[ParsedFile]) {
        for file in files {
            for (using, imported) in file.tree.usings.iter().zip(&file.imports) {
                let (alias, span) = match &using.alias {
                    Some(alias) => (&*alias.name, alias.span),
                    None if is_path(&using.target) => continue,
                    None => (using.target.rsplit('.').next().unwrap_or_default(), using.target_span),
                };
                let Some(meaning) = imported.and_then(|id| self.denoted_box(id, alias)) else { continue };
                let name = self.intern(alias);
                let (first, first_span) = *self.aliases.entry((file.id, name)).or_insert((meaning, span));
                if first != meaning {
                    let error = Diagnostic::error(span, format!("the alias `{alias}` has two meanings"))
                        .with_label(format!("`{}` here", self.program[meaning].name))
                        .with_secondary(first_span, format!("`{}` here", self.program[first].name));
                    self.report(error.with_hint("give one of them another name with `as`"));
                }
            }
        }
    }

    fn denoted_box(&self, file: FileId, alias: &str) -> Option<BoxId> {
        let all = self.static_boxes.get(&file)?.iter().copied();
        let mut candidates = all.filter(|&id| self.program[id].name != "Main");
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
