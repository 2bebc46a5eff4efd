//! What can stand at the cursor.
//!
//! The word there is replaced by a marker, and the program is compiled, so the compiler and inference say what kind of
//! place it is. The editor filters the result by what has been typed.

use std::collections::BTreeMap;

use nyash_kernel::{Access, Callee, ClassId, ClassKind, arities};
use nyash_model::hir::FunctionKind;
use nyash_model::{BoxId, COMPILED_TYPES, Declaration, Declared, Sought, Span, TypeId};
use nyash_syntax::ast::Item;
use nyash_syntax::lexer::{KEYWORDS, TokenKind, token_at};
use serde_json::{Value, json};

use super::Answer;
use super::view::View;
use crate::check::insight::Operand;
use crate::check::survey::{Meaning, Name, Receiver};
use crate::check::{Analysis, ROOT, is_written};
use crate::manual;

/// With two underscores first, an unknown name is no compile error.
const MARKER: &str = "__cursor";

/// With the protocol's numbers.
#[derive(Clone, Copy)]
enum Kind {
    Method = 2,
    Function = 3,
    Field = 5,
    Variable = 6,
    Box = 7,
    Interface = 8,
    Group = 9,
    Enum = 13,
    Keyword = 14,
    Variant = 20,
}

pub fn complete(view: &View, params: &Value) -> Answer {
    let (before, after) = view.document.text.split_at(view.cursor(params)? as usize);
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let (head, tail) = (before.trim_end_matches(is_word), after.trim_start_matches(is_word));
    let is_number = before[head.len()..].starts_with(|first: char| first.is_ascii_digit());
    let starts_no_member = match params["context"]["triggerCharacter"].as_str() {
        Some(":") => !head.ends_with("::"),
        Some(".") => head.ends_with(".."),
        _ => false,
    };
    if is_number || starts_no_member {
        return Ok(json!([]));
    }

    // The parser drops a statement that is not whole, so what it still lacks is supplied.
    let closers = closers(head.rsplit('\n').next().unwrap_or_default());
    let mut endings = vec![String::new()];
    endings.extend(
        [("", ""), ("()", ""), ("", " {}"), ("", " => 0"), ("()", " => 0"), (" e", " {}")]
            .map(|(call, end)| [call, &closers, end].concat()),
    );
    endings.dedup();
    for ending in endings {
        let text = [head, MARKER, &ending, tail].concat();
        let analysis = view.workspace.load_text(&view.document.path, &text)?.analysis;
        if let Some(name) = analysis.survey.name_at(ROOT, head.len() as u32 + 1) {
            let mut list = List { analysis: &analysis, place: name.span, items: BTreeMap::new() };
            let before_path =
                name.prefix.as_ref().and_then(|alias| head.strip_suffix('.')?.strip_suffix(&**alias));
            list.fill(
                name,
                before_path
                    .unwrap_or(head)
                    .trim_end()
                    .strip_suffix("new")
                    .is_some_and(|rest| !rest.ends_with(is_word)),
            );
            return Ok(list.items.into_values().collect());
        }
    }
    Ok(json!([]))
}

/// What closes the parentheses and square brackets that a line has left open.
pub fn closers(line: &str) -> String {
    let tokens = std::iter::successors(Some(token_at(line, 0)), |last| Some(token_at(line, last.end)));
    let mut open = Vec::new();
    for token in tokens.take_while(|token| token.kind != TokenKind::End) {
        match token.kind {
            TokenKind::OpenParen => open.push(')'),
            TokenKind::OpenBracket => open.push(']'),
            TokenKind::CloseParen | TokenKind::CloseBracket => _ = open.pop(),
            _ => {}
        }
    }
    open.into_iter().rev().collect()
}

struct List<'a> {
    analysis: &'a Analysis,
    place: Span,
    items: BTreeMap<String, Value>,
}

impl<'a> List<'a> {
    fn fill(&mut self, name: &Name, follows_new: bool) {
        match &name.meaning {
            // A member's name and a top-level declaration both start with a word.
            Meaning::Member { .. } if name.header.is_some() => self.keywords(),
            _ if name.header.is_some() => {}
            _ if let Some(prefix) = &name.prefix => self.after_alias(prefix, name.is_type, follows_new),
            // The compiler takes any bare call for a method, in a box that has a library parent.
            Meaning::Member { receiver: Receiver::Me(_), site } if name.is_call && *site == name.span => {
                self.scope()
            }
            Meaning::Member { receiver: Receiver::Value, site } => self.of_value(*site),
            Meaning::Member { receiver: Receiver::Me(owner), .. } => self.of_type(*owner, true),
            Meaning::Member { receiver: Receiver::Type(owner), site } => {
                // The operation of `from Parent.method()` starts before the name.
                self.of_type(*owner, site.start < name.span.start)
            }
            Meaning::Member { receiver: Receiver::Library(owner), .. } => self
                .analysis
                .runtime
                .registry()
                .get_class(owner)
                .into_iter()
                .for_each(|class| self.members(class)),
            Meaning::Library(dotted) => self.library(dotted.strip_suffix(MARKER).unwrap_or(dotted)),
            Meaning::Variant(owner, _) => self.variants(*owner),
            _ if name.is_type => self.declarations(true, follows_new),
            _ => self.scope(),
        }
        // Only `from Parent.birth(..)` has a reason to call a constructor.
        if matches!(name.meaning, Meaning::Member { receiver: Receiver::Value | Receiver::Me(_), .. })
            && name.header.is_none()
        {
            self.items.remove("birth");
        }
    }

    /// The first of one label stays.
    fn add(&mut self, label: &str, kind: Kind, detail: &str, documentation: Option<&str>) {
        if label.contains(MARKER)
            || !label.starts_with(|first: char| first.is_alphabetic() || first == '_')
            || self.items.contains_key(label)
        {
            return;
        }
        let mut item = json!({ "label": label, "kind": kind as u8 });
        if !detail.is_empty() {
            item["detail"] = detail.split_whitespace().collect::<Vec<_>>().join(" ").into();
        }
        if let Some(text) = documentation {
            item["documentation"] = json!({ "kind": "markdown", "value": text });
        }
        self.items.insert(label.to_owned(), item);
    }

    fn holds_cursor(&self, span: Span) -> bool {
        span.file == ROOT && (span.start..=span.end).contains(&self.place.start)
    }

    /// The box inside which the cursor is.
    fn owner(&self) -> Option<BoxId> {
        let functions = self.analysis.program().functions.iter();
        functions
            .filter(|function| is_written(function) && self.holds_cursor(function.span))
            .find_map(|function| function.owner)
    }

    fn keywords(&mut self) {
        KEYWORDS.iter().for_each(|word| self.add(word, Kind::Keyword, "", None));
    }

    fn scope(&mut self) {
        let (analysis, program) = (self.analysis, self.analysis.program());
        let top_level = |item: &Item| matches!(item, Item::Stmt(_)) || !self.holds_cursor(item.span());
        // A declaration does not see the locals of the top level, whose scope is the rest of the file.
        let start = analysis
            .survey
            .tree(ROOT)
            .items
            .iter()
            .find(|item| !top_level(item))
            .map_or(0, |item| item.span().start);
        for local in &analysis.survey.locals {
            if self.holds_cursor(local.scope) && local.span.start >= start {
                self.add(analysis.text(local.span), Kind::Variable, "", None);
            }
        }
        self.declarations(false, false);
        self.library("");
        if let Some(owner) = self.owner() {
            for method in &program[owner].methods {
                self.add(&program[method.name], Kind::Method, &program[owner].name, None);
            }
        }
        self.keywords();
    }

    /// What a bare name may mean at the top level: the program's declarations, aliases, and the library's types.
    fn declarations(&mut self, only_types: bool, only_boxes: bool) {
        let program = self.analysis.program();
        for declaration in program.declarations().filter(|each| program.is_in_sight(ROOT, each)) {
            self.declaration(declaration, only_types, only_boxes);
        }
        for (name, alias) in program.aliases(ROOT) {
            self.add(
                &program[name],
                if alias.static_box.is_some() { Kind::Box } else { Kind::Group },
                "",
                None,
            );
        }
        // These are only tested for, and never made by name.
        let compiled = COMPILED_TYPES.into_iter().filter(|_| only_types && !only_boxes);
        for name in compiled.chain(self.analysis.runtime.registry().provided().map(|(name, _)| name)) {
            self.add(name, Kind::Box, "", manual::of_box(name).as_deref());
        }
    }

    fn declaration(&mut self, declaration: &Declaration, only_types: bool, only_boxes: bool) {
        let (analysis, Span { file, start, .. }) = (self.analysis, declaration.span);
        let (kind, detail) = match declaration.what {
            Declared::Box(_) => (Kind::Box, ""),
            Declared::Interface(_) if !only_boxes => (Kind::Interface, ""),
            Declared::Enum(_) if !only_boxes => (Kind::Enum, ""),
            Declared::Global(_) if !only_types => (Kind::Variable, "global"),
            Declared::Function(..) if !only_types => {
                let header = analysis.survey.name_at(file, start).and_then(|name| name.header);
                (Kind::Function, header.map_or("", |header| analysis.text(header)))
            }
            _ => return,
        };
        self.add(&analysis.program()[declaration.name], kind, detail, None);
    }

    /// The members of the box that has the alias's name, or that it denotes, come before what it passes on.
    fn after_alias(&mut self, prefix: &str, only_types: bool, only_boxes: bool) {
        let program = self.analysis.program();
        let Some((name, alias)) = program.aliases(ROOT).find(|&(name, _)| program[name] == *prefix) else {
            return;
        };
        let namesake = || program.type_of(program.seek(ROOT, name, Sought::Type).first()?.what);
        if let Some(owner) =
            alias.static_box.map(|id| program[id].own_type()).or_else(namesake).filter(|_| !only_types)
        {
            self.of_type(owner, false);
        }
        for declaration in program.declarations().filter(|each| program.is_passed_on(alias, each)) {
            self.declaration(declaration, only_types, only_boxes);
        }
    }

    fn variants(&mut self, owner: Option<TypeId>) {
        let program = self.analysis.program();
        for variant in program.variants.iter().filter(|each| owner == Some(each.enum_type)) {
            self.add(&program[variant.name], Kind::Variant, self.analysis.text(variant.span), None);
        }
    }

    /// What follows `prefix`, such as `env.` or `MathBox.`, in the names of the library's functions.
    fn library(&mut self, prefix: &str) {
        let runtime = &self.analysis.runtime;
        let registry = runtime.registry();
        for rest in registry.externs().filter_map(|function| function.name.strip_prefix(prefix)) {
            match rest.split_once('.') {
                Some((group, _)) => self.add(group, Kind::Group, "", None),
                None => self.add(rest, Kind::Function, "", manual::of_function(&format!("{prefix}{rest}"))),
            }
        }
        let owner = prefix.trim_end_matches('.');
        for method in registry.get_class(owner).map(|class| runtime.member_names(class)).unwrap_or_default() {
            let dotted = format!("{prefix}{method}");
            if arities().any(|arity| registry.get_extern(&dotted, arity).is_some()) {
                self.add(method, Kind::Function, owner, manual::of_function(&dotted));
            }
        }
    }

    /// A receiver that is not known may have any member.
    fn of_value(&mut self, site: Span) {
        let known = self.analysis.type_at(&[site], Operand::First).filter(|inferred| !inferred.is_open);
        let classes =
            known.map_or_else(|| self.analysis.runtime.classes().collect(), |inferred| inferred.classes);
        classes.into_iter().for_each(|class| self.members(class));
    }

    fn of_type(&mut self, owner: TypeId, has_instance: bool) {
        let (runtime, program) = (&self.analysis.runtime, self.analysis.program());
        let Declared::Box(id) = program[owner].what else { return };
        if has_instance || program[id].is_static {
            return self.members(runtime.box_class(id));
        }
        let statics =
            program.functions.iter().filter(|it| it.owner == Some(id) && it.kind == FunctionKind::Plain);
        for name in statics.filter_map(|function| function.name.rsplit('.').next()) {
            self.add(name, Kind::Function, &program[id].name, None);
        }
    }

    /// That of the method whose text is there.
    fn header(&self, method: Span) -> &'a str {
        let names = &self.analysis.survey.names;
        let first =
            names.partition_point(|name| (name.span.file, name.span.start) < (method.file, method.start));
        let header = names[first..]
            .iter()
            .take_while(|name| name.span.start < method.end)
            .find_map(|name| name.header);
        header.map_or("", |header| self.analysis.text(header))
    }

    /// Those that code at the cursor may use.
    fn members(&mut self, class: ClassId) {
        let (runtime, from) = (&self.analysis.runtime, self.owner());
        let owner = &runtime.class(class).name;
        if matches!(runtime.class(class).kind, ClassKind::Dead(_)) {
            return;
        }
        for name in runtime.member_names(class) {
            let mut callees = arities().map(|arity| runtime.resolve_method(class, name, arity, from));
            match callees.find(|callee| !matches!(callee, Callee::Missing | Callee::Field(_))) {
                Some(Callee::Declared(id)) if is_written(&runtime.program()[id]) => {
                    self.add(name, Kind::Method, self.header(runtime.program()[id].span), None)
                }
                Some(Callee::Parent(parent, _)) => {
                    let parent = &runtime.program()[parent.name];
                    self.add(name, Kind::Method, parent, manual::of_method(parent, name));
                }
                Some(_) => {
                    let text = manual::of_method(owner, name).or_else(|| manual::of_universal_method(name));
                    self.add(name, Kind::Method, owner, text);
                }
                None if runtime.resolve_field(class, name, from) == Access::Missing => {}
                None => self.add(name, Kind::Field, owner, None),
            }
        }
    }
}
