//! Renames a declaration with its uses, or says why that could change what the program does.
//!
//! A rename is whole or refused. The edits are tried on a copy first. The new name must then have just the uses that the
//! old one had, which rules out every kind of clash and capture at once, and the checker must not miss the old one.

use std::path::{Path, PathBuf};

use nyash_syntax::lexer::{TokenKind, token_at};
use serde_json::{Map, Value, json};

use super::Answer;
use super::gaps::mentions;
use super::positions::Lines;
use super::references::{Found, Place, Query};
use super::view::View;
use crate::check::survey::{Meaning, Name};
use crate::check::{Effort, ROOT};
use crate::workspace::{Loaded, Workspace};

/// What the language calls without the program writing its name, as in `a[i]`, and what every value has.
const SPECIAL_METHODS: [&str; 20] = [
    "birth",
    "init",
    "pack",
    "fini",
    "main",
    "get",
    "set",
    "toString",
    "equals",
    "inspect",
    "typeName",
    "is",
    "as",
    "iterator",
    "compareTo",
    "+",
    "-",
    "*",
    "/",
    "%",
];
const SPECIAL_GLOBALS: [&str; 2] = ["main", "Main"];

pub fn prepare(view: &View, params: &Value) -> Answer {
    let (loaded, offset) = view.load_at(params)?;
    let name = name_at(&loaded, offset)?;
    plan(view, &loaded, name)?;
    Ok(view.location(&loaded, name.span)["range"].take())
}

pub fn rename(view: &View, params: &Value) -> Answer {
    let (loaded, offset) = view.load_at(params)?;
    let (name, new) = (name_at(&loaded, offset)?, params["newName"].as_str().unwrap_or_default());
    let token = token_at(new, 0);
    if token.kind != TokenKind::Name || token.range() != (0..new.len()) {
        return Err(format!("`{new}` is not a name that a program can declare"));
    }
    require_ordinary(name, new)?;
    let (query, found) = plan(view, &loaded, name)?;

    let (mut trial, mut changes) = (view.workspace.clone(), Vec::new());
    let (mut expected, mut again) = (Vec::<Place>::new(), query.clone());
    again.text = new.to_owned();
    for (path, text) in &found.texts {
        let (lines, mut edits, mut edited, mut copied) = (Lines::new(text), Vec::new(), String::new(), 0);
        for (bytes, occurrence) in found.in_file(path, name.text.len()) {
            let (before, after) = match name.meaning {
                _ if !occurrence.is_shorthand => (String::new(), String::new()),
                Meaning::Member { .. } => (String::new(), format!(": {}", name.text)),
                _ => (format!("{}: ", name.text), String::new()),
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
        trial.unsaved.insert(path.clone(), (edited + &text[copied..]).into());
        changes.push((path, edits));
    }

    let after = again.search(&trial, true);
    if let Some(error) = &after.obstacle {
        return Err(format!("the new name would cause an error at {error}"));
    }
    let fits_library = matches!(name.meaning, Meaning::Global(_))
        && after.occurrences.values().any(|each| each.may_be_library);
    if fits_library || !after.occurrences.keys().eq(&expected) {
        return Err(format!("`{new}` is in use, so other code would change its meaning"));
    }
    for root in &found.roots {
        let complaints = complaints_about(&trial, root, &name.text)?;
        if !complaints.is_empty()
            && complaints.len() > complaints_about(&view.workspace, root, &name.text)?.len()
        {
            return Err(format!("the rename would miss a use, at {}", complaints[0]));
        }
    }
    Ok(workspace_edit(view, changes))
}

/// The checker's findings that quote a name, in the program that starts at `root`.
fn complaints_about(workspace: &Workspace, root: &Path, name: &str) -> Result<Vec<String>, String> {
    let loaded = workspace.load(root)?;
    if loaded.analysis.survey.names.iter().all(|other| other.text != name) {
        return Ok(Vec::new());
    }
    let (sources, quoted) = (&loaded.analysis.program().sources, format!("`{name}`"));
    let all = loaded.analysis.diagnostics(Effort::QUICK).into_iter();
    let described = all.filter(|found| found.message.contains(&quoted)).map(|found| {
        let span = found.span();
        format!("{}:{}: {}", loaded.path(span.file).display(), sources.location(span).line, found.message)
    });
    Ok(described.collect())
}

/// Each open copy of a file gets its edits, or saving one would bring the old name back.
fn workspace_edit(view: &View, changes: Vec<(&PathBuf, Vec<Value>)>) -> Value {
    let (mut plain, mut versioned) = (Map::new(), Vec::new());
    for (path, edits) in changes {
        let mut targets: Vec<_> =
            view.copies(path).iter().map(|copy| (copy.uri.clone(), copy.version)).collect();
        if targets.is_empty() {
            targets.push((view.uri(path), None));
        }
        for (uri, version) in targets {
            versioned.push(json!({ "textDocument": { "uri": uri, "version": version }, "edits": edits }));
            plain.insert(uri, edits.clone().into());
        }
    }
    match view.setup.has_versioned_edits {
        true => json!({ "documentChanges": versioned }),
        false => json!({ "changes": plain }),
    }
}

/// The search reads one text for each file, so that must be the only one in which the name stands.
fn require_one_text(view: &View, query: &Query) -> Result<(), String> {
    let matters = |path: &Path| !query.is_local || path == query.place.0;
    view.documents.require_current(matters)?;
    for copy in view.documents.all().into_iter().filter(|copy| matters(&copy.path)) {
        let in_view = &view.workspace.unsaved[&copy.path];
        if copy.text != *in_view && (mentions(&copy.text, &query.text) || mentions(in_view, &query.text)) {
            return Err(format!(
                "{} is open twice, with different text; close one copy",
                copy.path.display()
            ));
        }
    }
    Ok(())
}

fn name_at(loaded: &Loaded, offset: u32) -> Result<&Name, String> {
    let name = loaded.analysis.survey.name_at(ROOT, offset).filter(|name| !name.text.is_empty());
    name.ok_or_else(|| "there is no name here".to_owned())
}

fn require_ordinary(name: &Name, text: &str) -> Result<(), String> {
    let special: &[&str] = match name.meaning {
        Meaning::Member { .. } => &SPECIAL_METHODS,
        Meaning::Global(_) => &SPECIAL_GLOBALS,
        _ => &[],
    };
    match special.contains(&text) {
        true => Err(format!("the language itself uses the name `{text}`")),
        false => Ok(()),
    }
}

fn plan(view: &View, loaded: &Loaded, name: &Name) -> Result<(Query, Found), String> {
    require_ordinary(name, &name.text)?;
    let query = Query::new(view, loaded, name);
    require_one_text(view, &query)?;
    let found = query.search(&view.workspace, true);
    if let Some((place, _)) = found.occurrences.iter().find(|occurrence| occurrence.1.is_fetched) {
        let place = describe(&found, place);
        return Err(format!("`{}` at {place} belongs to a fetched package, which is not edited", name.text));
    }
    if let Some(error) = &found.obstacle {
        return Err(format!("first fix the error at {error}"));
    }
    if !found.occurrences.values().any(|occurrence| occurrence.is_declaration) {
        return Err(format!("`{}` is not declared in this program", name.text));
    }
    if let Some((place, _)) = found.occurrences.iter().find(|occurrence| occurrence.1.may_be_library) {
        let place = describe(&found, place);
        let other = match name.meaning {
            Meaning::Global(_) => "a type or an error of the library",
            _ => "a library method or the key of a map",
        };
        return Err(format!("`{}` at {place} may also be {other}", name.text));
    }
    if let Some(place) = &found.spelt_at {
        return Err(format!("the string at {place} may stand for the type `{}`", name.text));
    }
    Ok((query, found))
}

fn describe(found: &Found, (path, offset): &(PathBuf, usize)) -> String {
    format!("{}:{}", path.display(), found.texts[path][..*offset].matches('\n').count() + 1)
}
