//! Renames a declaration with its uses, or says why that could change what the program does.
//!
//! The edits are tried on a copy first. The new name must then have just the uses that the old one had, which rules out
//! every kind of clash and capture at once.

use std::path::PathBuf;

use nyash_syntax::lexer::{TokenKind, token_at};
use serde_json::{Map, Value, json};

use super::Answer;
use super::documents::Documents;
use super::positions::Lines;
use super::references::{Found, Place, Query};
use crate::check::ROOT;
use crate::check::survey::{Meaning, Name};
use crate::workspace::Loaded;

/// What the language calls without the program writing its name, as in `a[i]`.
const SPECIAL_METHODS: [&str; 9] =
    ["birth", "init", "pack", "fini", "main", "toString", "equals", "get", "set"];
const SPECIAL_GLOBALS: [&str; 2] = ["main", "Main"];

pub fn prepare(documents: &Documents, params: &Value) -> Answer {
    let (loaded, offset) = documents.load_at(params)?;
    let name = name_at(&loaded, offset)?;
    plan(documents, &loaded, name)?;
    Ok(documents.location(&loaded, name.span)["range"].take())
}

pub fn rename(documents: &Documents, params: &Value) -> Answer {
    let (loaded, offset) = documents.load_at(params)?;
    let (name, new) = (name_at(&loaded, offset)?, params["newName"].as_str().unwrap_or_default());
    let token = token_at(new, 0);
    if token.kind != TokenKind::Name || token.range() != (0..new.len()) {
        return Err(format!("`{new}` is not a name that a program can declare"));
    }
    require_ordinary(name, new)?;
    let (query, found) = plan(documents, &loaded, name)?;

    let (mut trial, mut changes) = (documents.workspace.clone(), Map::new());
    let (mut expected, mut again) = (Vec::<Place>::new(), query.clone());
    again.text = new.to_owned();
    for (path, text) in &found.texts {
        documents.require_current(path)?;
        let (lines, mut edits, mut edited, mut copied) = (Lines::new(text), Vec::new(), String::new(), 0);
        for (bytes, occurrence) in found.in_file(path, name.text.len()) {
            let (before, after) = match name.meaning {
                _ if !occurrence.is_shorthand => (String::new(), String::new()),
                Meaning::Local(_) => (format!("{}: ", name.text), String::new()),
                _ => (String::new(), format!(": {}", name.text)),
            };
            edited.extend([&text[copied..bytes.start], &before]);
            expected.push((path.clone(), edited.len()));
            if (path, bytes.start) == (&query.place.0, query.place.1) {
                again.place.1 = edited.len();
            }
            edited.extend([new, &after]);
            copied = bytes.end;
            edits.push(json!({ "range": lines.range(bytes), "newText": format!("{before}{new}{after}") }));
        }
        trial.unsaved.insert(path.clone(), edited + &text[copied..]);
        changes.insert(documents.uri(path), edits.into());
    }

    let after = again.search(&trial, true);
    if let Some(error) = &after.obstacle {
        return Err(format!("the new name would cause an error at {error}"));
    }
    if !after.occurrences.keys().eq(&expected) {
        return Err(format!("`{new}` is in use, so other code would change its meaning"));
    }
    Ok(json!({ "changes": changes }))
}

fn name_at(loaded: &Loaded, offset: u32) -> Result<&Name, String> {
    let name = loaded.analysis.survey.name_at(ROOT, offset).filter(|name| !name.text.is_empty());
    name.ok_or_else(|| "there is no name here".to_owned())
}

fn require_ordinary(name: &Name, text: &str) -> Result<(), String> {
    let special: &[&str] = match name.meaning {
        Meaning::Member { .. } => &SPECIAL_METHODS,
        Meaning::Global => &SPECIAL_GLOBALS,
        _ => &[],
    };
    match special.contains(&text) {
        true => Err(format!("the language itself uses the name `{text}`")),
        false => Ok(()),
    }
}

fn plan(documents: &Documents, loaded: &Loaded, name: &Name) -> Result<(Query, Found), String> {
    require_ordinary(name, &name.text)?;
    let query = Query::new(documents, loaded, name)?;
    let found = query.search(&documents.workspace, true);
    if let Some(error) = &found.obstacle {
        return Err(format!("first fix the error at {error}"));
    }
    if !found.occurrences.values().any(|occurrence| occurrence.is_declaration) {
        return Err(format!("`{}` is not declared in this program", name.text));
    }
    if let Some((place, _)) = found.occurrences.iter().find(|occurrence| occurrence.1.may_be_library) {
        let place = describe(&found, place);
        return Err(format!("`{}` at {place} may also be a library method or the key of a map", name.text));
    }
    Ok((query, found))
}

fn describe(found: &Found, (path, offset): &(PathBuf, usize)) -> String {
    format!("{}:{}", path.display(), found.texts[path][..*offset].matches('\n').count() + 1)
}
