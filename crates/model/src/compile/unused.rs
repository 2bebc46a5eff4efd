//! Finds the top-level declarations that a run of the program cannot reach.
//!
//! **Invariant:** the program without them compiles, and a run from start to end does the same. That is not so for a host or a
//! plugin, which may ask for anything by name.
//!
//! A declaration is reached only by a name of its own, unless it acts by being there. So this starts from the statements, the globals
//! and those that do act, and keeps every declaration whose name is a *word* of what is kept. Words in strings and comments count
//! too, as do those of the messages of mistakes, which may hint at a declaration.

use foldhash::HashMap;
use nyash_syntax::ast::{self, Item, Member, PropertyKind, StmtKind};

use super::imports::ParsedFile;
use super::{Compiler, is_exported};
use crate::{FileId, Span};

struct Part<'a> {
    span: Span,
    /// What keeping it keeps too.
    texts: [&'a str; 2],
    is_kept: bool,
}

impl Compiler {
    /// In the order of the text. Each span has whole lines but for blanks, and may cover several declarations.
    pub(super) fn unused(&self, files: &[ParsedFile]) -> Vec<Span> {
        let (program, aliases) = (&self.program, self.aliases_by_file(files));
        let (mut parts, mut by_name) = (Vec::new(), HashMap::<&str, Vec<usize>>::default());
        let mut unread: Vec<&str> = self.mistakes.iter().map(|&message| &program[message]).collect();
        unread.extend(self.boxes_hinted_at());
        for file in files {
            let (text, is_root) = (program.sources.text(file.id), file.id == program.namespace.root);
            for item in &file.tree.items {
                let (span, is_compiled) = (item.span(), is_root || is_exported(item));
                let is_import = matches!(item, Item::Stmt(ast::Stmt { kind: StmtKind::Using(_), .. }));
                let own = if is_compiled && !is_import { &text[span.range()] } else { "" };
                // What an alias denotes depends on all the static boxes of its file, so they stay or go together.
                let is_static = matches!(item, Item::Box(declaration) if declaration.is_static);
                let aliases = aliases.get(&file.id).filter(|_| is_static).map_or(&[][..], |names| names);
                // A declaration of `yield` anywhere changes what the word means in its file.
                let word = text[span.range()].contains("yield").then_some("yield");
                for name in names(item).into_iter().chain(aliases.iter().copied()).chain(word) {
                    by_name.entry(name).or_default().push(parts.len());
                }
                let texts = [own, aliases.first().copied().unwrap_or_default()];
                let is_kept =
                    is_compiled && acts(item) || imports_in(&file.tree, span) || !has_own_lines(text, span);
                unread.extend(texts.iter().filter(|_| is_kept));
                parts.push(Part { span, texts, is_kept });
            }
        }
        while let Some(text) = unread.pop() {
            for place in words(text).filter_map(|word| by_name.remove(word)).flatten() {
                if !std::mem::replace(&mut parts[place].is_kept, true) {
                    unread.extend(parts[place].texts);
                }
            }
        }
        if self.has_given_up_hints() {
            // With less code, it might give more.
            return Vec::new();
        }
        let runs = parts.chunk_by(|a, b| a.is_kept == b.is_kept && a.span.file == b.span.file);
        runs.filter(|run| !run[0].is_kept).map(|run| run[0].span.to(run[run.len() - 1].span)).collect()
    }

    /// For a name that is taken to be the library's and is not, the run's error suggests a box.
    fn boxes_hinted_at(&self) -> impl Iterator<Item = &str> {
        let program = &self.program;
        let missing = program.library_types.iter().map(|&name| &program[name]);
        let missing = missing.filter(|name| !program.namespace.library.has_type(name));
        let declared = program.boxes.iter().filter(|declared| !declared.is_builtin);
        let mut boxes: Vec<_> = declared.map(|declared| &*declared.name).collect();
        boxes.sort_unstable();
        missing.filter_map(move |name| self.nearest(name, boxes.iter().copied()))
    }

    fn aliases_by_file(&self, files: &[ParsedFile]) -> HashMap<FileId, Vec<&str>> {
        let mut found = HashMap::<_, Vec<_>>::default();
        for (name, alias) in files.iter().flat_map(|file| self.program.aliases(file.id)) {
            alias.files.iter().for_each(|&file| found.entry(file).or_default().push(&self.program[name]));
        }
        for names in found.values_mut() {
            names.sort_unstable();
            names.dedup();
        }
        found
    }
}

/// Those by which code can reach it.
fn names(item: &Item) -> Vec<&str> {
    match item {
        Item::Function(function) => {
            vec![&function.owner.as_ref().map_or(&function.name, |owner| &owner.ident).name]
        }
        Item::Box(declaration) => vec![&declaration.name.name],
        Item::Interface(interface) => vec![&interface.name.name],
        Item::Enum(declaration) => {
            let variants = declaration.variants.iter().map(|variant| &variant.name);
            variants.chain([&declaration.name]).map(|ident| &*ident.name).collect()
        }
        Item::Global(_) | Item::Stmt(_) => Vec::new(),
    }
}

/// Whether it may run, or decide the entry point, though nothing names it.
fn acts(item: &Item) -> bool {
    let is_implied = |function: &ast::Function| matches!(&*function.name.name, "main" | "birth" | "fini");
    match item {
        Item::Global(_) | Item::Stmt(_) => true,
        Item::Interface(_) | Item::Enum(_) => false,
        Item::Function(function) => is_implied(function),
        Item::Box(declaration) if !declaration.is_static => declaration.name.name == "Main",
        Item::Box(declaration) => {
            !declaration.parents.is_empty()
                || declaration.members.iter().any(|member| match member {
                    Member::Field(field) => field.value.is_some(),
                    Member::Fields { fields, .. } => fields.iter().any(|field| field.value.is_some()),
                    Member::Property(property) => property.kind == PropertyKind::BirthOnce,
                    Member::Method(method) => is_implied(method),
                    Member::Using(_) => true,
                })
        }
    }
}

fn imports_in(file: &ast::File, span: Span) -> bool {
    let first = file.usings.partition_point(|using| using.span.start < span.start);
    file.usings.get(first).is_some_and(|using| using.span.start < span.end)
}

/// Otherwise, to take it out would change the columns of other code, or the line that an error shows.
fn has_own_lines(text: &str, span: Span) -> bool {
    let before = text[..span.start as usize].trim_end_matches([' ', '\t']);
    let after = text[span.end as usize..].trim_start_matches([' ', '\t', '\r']);
    (before.is_empty() || before.ends_with('\n')) && (after.is_empty() || after.starts_with('\n'))
}

/// Among them is every name that the lexer would find.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = |c: char| match c.is_ascii() {
        true => !c.is_ascii_alphanumeric() && c != '_',
        false => c.is_whitespace() || c == '\u{FEFF}',
    };
    text.split(parts).filter(|word| !word.is_empty())
}

/// A file's text without those of its spans, in order, that [`super::compile_and_find_unused`] gave. All else keeps its line and column.
/// There is none if they do not fit the text.
pub fn excerpt(text: &str, unused: impl IntoIterator<Item = std::ops::Range<usize>>) -> Option<String> {
    let (mut excerpt, mut done) = (String::new(), 0);
    for range in unused {
        excerpt += text.get(done..range.start)?;
        // Or the statements on its two sides might read as one.
        excerpt.push(';');
        let lines = text.get(range.clone())?.bytes().filter(|&byte| byte == b'\n').count();
        excerpt += &"\n".repeat(lines);
        done = range.end;
    }
    Some(excerpt + &text[done..])
}
