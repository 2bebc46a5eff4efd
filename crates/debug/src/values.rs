//! How a value is shown, and the parts that it opens into. Nothing here runs the program's code or takes from its heap, and a summary
//! costs little however large the value is.

use std::ops::Range;

use nyash_kernel::{ClassId, ClassKind, Printer, Session, Tag, Value};
use nyash_model::BoxId;
use nyash_model::hir::{Function, FunctionKind, HIDDEN, is_hidden};

/// A summary takes no further part once it has this many bytes.
const WIDTH: usize = 72;
/// Parts that lie deeper than this are left out.
const DEPTH: usize = 3;
/// The characters of a string: alone, and as a part of something else.
const TEXT_ALONE: usize = 2000;
const TEXT_WITHIN: usize = 40;

/// A variable, a field or an item.
#[derive(Clone)]
pub struct Part {
    pub name: String,
    /// What follows its holder in an expression that reads it, if one can.
    pub access: Option<String>,
    pub value: Value,
}

impl Part {
    pub(crate) fn variable(name: &str, value: Value) -> Self {
        if is_hidden(name) {
            return Self::inner("an argument", value);
        }
        Self { name: name.into(), access: Some(name.into()), value }
    }

    fn field(name: &str, value: Value) -> Self {
        Self { name: name.into(), access: Some(format!(".{name}")), value }
    }

    fn item(key: impl std::fmt::Display, value: Value) -> Self {
        Self { name: format!("[{key}]"), access: Some(format!("[{key}]")), value }
    }

    pub(crate) fn inner(name: impl Into<String>, value: Value) -> Self {
        Self { name: name.into(), access: None, value }
    }
}

/// The value of a variable that may live in a cell.
pub(crate) fn variable(held: Value) -> Value {
    match held.as_record() {
        Some(cell) if held.class() == ClassId::VARIABLE => cell.get(0),
        _ => held,
    }
}

#[derive(Clone, Copy)]
pub struct Viewer<'a> {
    pub(crate) session: &'a Session,
}

impl<'a> Viewer<'a> {
    pub fn type_name(self, value: &Value) -> &'a str {
        self.session.type_name(value)
    }

    /// Whether the program declares its type, and it has not been finalised.
    pub fn is_declared(self, value: &Value) -> bool {
        let runtime = self.session.runtime();
        runtime.declared_box(value.class()).is_some() && !runtime.is_builtin_box(value.class())
    }

    /// How many items or entries it has, if it is a collection.
    pub fn length(self, value: &Value) -> Option<usize> {
        (value.as_list().map(|list| list.len()))
            .or_else(|| value.as_map().map(|map| map.len()))
            .or_else(|| value.bytes().map(|bytes| bytes.len()))
            .or_else(|| value.items().map(|items| items.len()))
    }

    pub fn items(self, value: &Value, positions: Range<usize>) -> Vec<Part> {
        let (start, count) = (positions.start, positions.len());
        if let Some(list) = value.as_list() {
            positions.map_while(|at| Some(Part::item(at, list.get(at)?))).collect()
        } else if let Some(map) = value.as_map() {
            map.iter().skip(start).take(count).map(|(key, value)| self.entry(&key, value)).collect()
        } else if let Some(bytes) = value.bytes() {
            positions.map_while(|at| Some(Part::item(at, i64::from(*bytes.get(at)?).into()))).collect()
        } else {
            let items = positions.zip(value.items().into_iter().flatten().skip(start));
            items.map(|(at, item)| Part::inner(format!("item {at}"), item)).collect()
        }
    }

    pub(crate) fn entry(self, key: &Value, value: Value) -> Part {
        let is_literal = key.tag() <= Tag::Text && key.as_str().is_none_or(|text| text.len() <= TEXT_ALONE);
        let part = Part::item(self.summary(key), value);
        Part { access: part.access.filter(|_| is_literal), ..part }
    }

    /// All its parts but its items. Private fields are among them.
    pub fn fields(self, value: &Value) -> Vec<Part> {
        let (session, program) = (self.session, self.session.program());
        let Some(record) = value.as_record() else {
            let held = if self.length(value).is_some() { Vec::new() } else { value.held() };
            let boxes = held.into_iter().filter(|held| !held.is_null()).enumerate();
            return boxes.map(|(at, held)| Part::inner(format!("part {at}"), held)).collect();
        };
        if let Some(id) = value.as_function() {
            return match program[id].kind {
                FunctionKind::Method => vec![Part::inner("me", record.capture(0))],
                _ => self.captured(&program[id], value),
            };
        }
        match session.runtime().class(value.class()).kind {
            ClassKind::Declared(ref declared) => self.slots(declared.id, value),
            ClassKind::Dead(_) => Vec::new(),
            ClassKind::Variant(id) => {
                let part = |slot: u32| match program[id].part_names.get(slot as usize) {
                    Some(&name) => Part::field(&program[name], record.get(slot)),
                    None if program[id].is_tuple => Part::item(slot, record.get(slot)),
                    None => Part::inner(format!("part {slot}"), record.get(slot)),
                };
                (0..record.len()).map(part).collect()
            }
            ClassKind::Provided(_) => match (value.as_error(), value.class()) {
                (Some((kind, message)), _) => {
                    vec![Part::inner("kind", kind), Part::inner("message", message)]
                }
                (_, ClassId::WEAK) => {
                    vec![Part {
                        access: Some(".upgrade()".into()),
                        ..Part::inner("target", session.upgrade(value))
                    }]
                }
                (_, ClassId::RESULT) => vec![Part::inner("content", record.get(0))],
                (_, ClassId::FUTURE) if value.is_ready() => vec![Part::inner("result", record.get(0))],
                _ => Vec::new(),
            },
        }
    }

    fn slots(self, id: BoxId, value: &Value) -> Vec<Part> {
        let (program, record) =
            (self.session.program(), value.as_record().expect("a declared box has slots"));
        let declaration = &program[id];
        let is_builtin = declaration.is_builtin;
        let generator =
            is_builtin.then(|| program.functions.iter().find(|each| each.generator == Some(id))).flatten();
        let mut parts = generator.map(|resume| self.captured(resume, value)).unwrap_or_default();
        let first = generator.map_or(0, |resume| 1 + resume.captures.len());
        for (slot, field) in (0..).zip(declaration.fields.iter()).skip(first) {
            let (name, held) = (&program[field.name], variable(record.get(slot)));
            let parent = declaration.library_parents.iter().find(|parent| parent.slot == slot);
            parts.push(match name.split_once(HIDDEN) {
                _ if !field.hidden => Part::field(name, held),
                _ if held.is_null() => continue,
                _ if let Some(parent) = parent => {
                    Part::inner(format!("from {}", &program[parent.name]), held)
                }
                _ if generator.is_some() => Part::inner("saved at its yield", held),
                _ if is_builtin => Part::inner(name.trim_start_matches(HIDDEN), held),
                // What a `once` member remembers.
                Some((_, purpose)) if purpose.starts_with("state") => continue,
                Some((member, _)) => Part::field(member.rsplit('.').next().unwrap_or(member), held),
                None => Part::inner(name, held),
            });
        }
        parts
    }

    /// As its own code names them.
    pub(crate) fn captures(self, function: &Function, closure: &Value) -> Vec<Part> {
        let (Some(record), program) = (closure.as_record(), self.session.program()) else {
            return Vec::new();
        };
        let captures = (0..).zip(&function.captures);
        captures
            .map(|(at, capture)| Part::variable(&program[capture.name], variable(record.capture(at))))
            .collect()
    }

    fn captured(self, function: &Function, closure: &Value) -> Vec<Part> {
        let parts = self.captures(function, closure).into_iter();
        parts.map(|part| Part::inner(format!("captured {}", part.name), part.value)).collect()
    }

    /// One line.
    pub fn summary(self, value: &Value) -> String {
        let mut out = String::new();
        self.write(value, 0, &mut out);
        out
    }

    fn write(self, value: &Value, depth: usize, out: &mut String) {
        let (session, program, name) = (self.session, self.session.program(), self.type_name(value));
        let class = session.runtime().class(value.class());
        if let Some(text) = value.as_text() {
            let most = if depth == 0 { TEXT_ALONE } else { TEXT_WITHIN };
            let (shown, rest) = text
                .as_str()
                .split_at(text.as_str().char_indices().nth(most).map_or(text.as_str().len(), |(at, _)| at));
            *out += &format!("{shown:?}");
            if !rest.is_empty() {
                *out += &format!("... {} characters", text.chars());
            }
        } else if !value.tag().is_counted() || class.behaviour.traits().is_ranked {
            let mut printer = Printer::new(session);
            printer.inspecting = true;
            _ = session.aside(|| printer.value(value));
            *out += &printer.out;
        } else if let Some(id) = value.as_function() {
            *out += &format!("function {}", program[id].name);
        } else if let Some(length) = self.length(value) {
            self.write_items(value, length, depth, out);
        } else if let Some((kind, message)) = value.as_error() {
            *out += &format!("{}: ", kind.as_str().unwrap_or_default().escape_debug());
            self.write(&message, depth, out);
        } else if value.class() == ClassId::WEAK {
            *out += "weak ";
            self.write(&session.upgrade(value), DEPTH, out);
        } else {
            let (name, has_names) = match class.kind {
                ClassKind::Dead(_) => return *out += &format!("{name} (finalised)"),
                ClassKind::Variant(id) if program[id].is_tuple => (String::new(), false),
                ClassKind::Variant(id) => {
                    let variant = &program[id];
                    let name = format!("{}::{}", &program[variant.enum_name], &program[variant.name]);
                    (name, !variant.part_names.is_empty())
                }
                _ if let Some(result) = value.as_result() => {
                    (if result.is_ok() { "Ok" } else { "Err" }.into(), false)
                }
                _ if !value.is_ready() => return *out += &format!("{name} (pending)"),
                _ if value.class() == ClassId::FUTURE => (name.into(), false),
                _ if self.is_declared(value) || name == nyash_model::RANGE => (name.into(), true),
                _ => return *out += name,
            };
            let fields = self.fields(value);
            *out += &name;
            if !fields.is_empty() {
                *out += if has_names { " { " } else { "(" };
                self.write_each(fields, depth, out, |field, out| {
                    if has_names {
                        *out += &format!("{}: ", field.name);
                    }
                    self.write(&field.value, depth + 1, out);
                });
                *out += if has_names { " }" } else { ")" };
            }
        }
    }

    fn write_items(self, value: &Value, length: usize, depth: usize, out: &mut String) {
        let is_map = value.as_map().is_some();
        if value.as_list().is_none() && !is_map {
            *out += &format!("{} ", self.type_name(value));
        }
        *out += if is_map { "{" } else { "[" };
        let is_whole = match value.as_map() {
            Some(map) => self.write_each(map.iter(), depth, out, |(key, value), out| {
                self.write(&key, depth + 1, out);
                *out += ": ";
                self.write(&value, depth + 1, out);
            }),
            None => self.write_each(self.items(value, 0..WIDTH), depth, out, |item, out| {
                self.write(&item.value, depth + 1, out);
            }),
        };
        if !is_whole {
            *out += &format!(" {length} in all");
        }
        *out += if is_map { "}" } else { "]" };
    }

    /// Gives whether there was room for all.
    fn write_each<T>(
        self,
        parts: impl IntoIterator<Item = T>,
        depth: usize,
        out: &mut String,
        write: impl Fn(T, &mut String),
    ) -> bool {
        for (at, part) in parts.into_iter().enumerate() {
            *out += if at == 0 { "" } else { ", " };
            if depth >= DEPTH || out.len() >= WIDTH {
                *out += "...";
                return false;
            }
            write(part, out);
        }
        true
    }
}
