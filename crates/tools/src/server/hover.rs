//! What a name is: its declaration with the comment above it, its inferred type, or the manual's entry.

use foldhash::HashSet;
use nyash_model::{FunctionId, Span};
use nyash_syntax::ast::{Binder, Param};
use serde_json::{Value, json};

use super::Answer;
use super::symbols::{self, Resolver};
use super::view::View;
use crate::check::insight::{Inferred, Operand};
use crate::check::nodes::Routine;
use crate::check::survey::{Meaning, Name};
use crate::check::{Analysis, Effort, ROOT};
use crate::manual;

/// A receiver that is not known may fit many members.
pub const MAX_SHOWN: usize = 5;

pub fn hover(view: &View, params: &Value) -> Answer {
    let (loaded, offset) = view.load_at(params)?;
    let Some(name) = loaded.analysis.survey.name_at(ROOT, offset) else { return Ok(Value::Null) };
    let parts = describe(&loaded.analysis, name);
    if parts.is_empty() {
        return Ok(Value::Null);
    }
    let range = view.location(&loaded, name.span)["range"].take();
    Ok(json!({ "contents": { "kind": "markdown", "value": parts.join("\n\n---\n\n") }, "range": range }))
}

fn describe(analysis: &Analysis, name: &Name) -> Vec<String> {
    let target = symbols::declarations(analysis, name);
    let declared = target.nearest.iter().map(|declaration| {
        let line = heading(analysis, name, declaration);
        entry(&line, &comment_above(analysis, declaration))
    });
    let provided = target.library.iter().filter_map(|&class| {
        let owner = &analysis.runtime.class(class).name;
        Some(entry(
            &format!("{owner}.{}", name.text),
            manual::of_method(owner, &name.text).filter(|_| name.is_call)?,
        ))
    });
    let mut parts: Vec<_> = declared.take(MAX_SHOWN).chain(provided).collect();
    // Iterators have many classes of one name.
    let mut seen = HashSet::default();
    parts.retain(|part| seen.insert(part.clone()));
    parts.truncate(MAX_SHOWN);
    if parts.is_empty() {
        parts.extend(match &name.meaning {
            Meaning::Global(_) => manual::of_box(&name.text)
                .or_else(|| manual::of_function(&name.text).map(String::from))
                .map(|text| entry(&name.text, &text)),
            Meaning::Library(dotted) => manual::of_function(dotted).map(|text| entry(dotted, text)),
            Meaning::Member { .. } if name.is_call => {
                manual::of_universal_method(&name.text).map(|text| entry(&name.text, text))
            }
            Meaning::Member { site, .. } => analysis
                .type_at(&[*site], Operand::Value)
                .map(|found| entry(&typed(&name.text, Some(found)), "")),
            _ => None,
        });
    }
    parts
}

/// On one line, no backtick in a comment or a default can end the block.
fn entry(code: &str, prose: &str) -> String {
    let code = code.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("```nyash\n{code}\n```\n{prose}").trim_end().to_owned()
}

fn typed(name: &str, inferred: Option<Inferred>) -> String {
    format!("{name}: {}", inferred.as_ref().map_or("any", |inferred| &inferred.text))
}

fn heading(analysis: &Analysis, name: &Name, declaration: &Name) -> String {
    let (program, header) = (analysis.program(), declaration.header.unwrap_or(declaration.span));
    let routines = analysis.nodes(header.file).into_iter().filter_map(|node| node.as_routine());
    let mut named = routines.filter(|routine| !routine.is_lambda);
    let routine = named.find(|routine| routine.name.is_some_and(|own| own.span.end == declaration.span.end));
    match (&declaration.meaning, routine.and_then(|routine| Some((routine, analysis.compiled()(&routine)?))))
    {
        (meaning, Some((routine, id))) => match meaning {
            Meaning::Member { .. } => signature(analysis, &program[id].name, routine, id),
            _ => signature(analysis, &format!("function {}", declaration.text), routine, id),
        },
        _ if header != declaration.span => analysis.text(header).to_owned(),
        (Meaning::Local(_), _) => {
            typed(&format!("local {}", name.text), value_type(analysis, name, declaration))
        }
        (Meaning::Global(_), _) => {
            typed(&format!("global {}", name.text), value_type(analysis, name, declaration))
        }
        (Meaning::Member { receiver, .. }, _) => {
            let owner = receiver.owner().map_or("", |id| &program[program[id].name]);
            typed(&format!("{owner}.{}", name.text), value_type(analysis, name, declaration))
        }
        _ => name.text.to_string(),
    }
}

/// The parameters as they are written, with the types that they come to have in place of any annotations.
fn signature(analysis: &Analysis, title: &str, routine: Routine, id: FunctionId) -> String {
    let params = &routine.signature.params;
    let names: Vec<_> = params.iter().filter_map(|param| Some(param.binder.as_name()?.span)).collect();
    let mut solution = analysis.solve(Effort::THOROUGH, &names);
    let (given, result) = solution.insight.signature(id);
    let shown = params.iter().zip(given).map(|(Param { binder, default, is_rest, .. }, given)| {
        let held = match binder {
            Binder::Name(name) => solution.type_of_variable(&[name.span]),
            Binder::Pattern(_) => Some(given).filter(|given| given.is_open || !given.classes.is_empty()),
        };
        let default = default.iter().map(|default| format!(" = {}", analysis.text(default.span)));
        let dots = if *is_rest { "..." } else { "" };
        [dots.into(), typed(analysis.text(binder.span()), held)]
            .into_iter()
            .chain(default)
            .collect::<String>()
    });
    typed(&format!("{title}({})", shown.collect::<Vec<_>>().join(", ")), Some(result))
}

/// What a variable or a field holds at a use, or anywhere if `name` is its declaration.
fn value_type(analysis: &Analysis, name: &Name, declaration: &Name) -> Option<Inferred> {
    let mut uses = vec![name];
    if name.span == declaration.span {
        uses = analysis.survey.names.iter().filter(|other| other.text == name.text).collect();
        let resolver = Resolver::new(analysis, &name.text, &uses);
        uses.retain(|other| {
            let target = resolver.resolve(other);
            !target.is_guess && target.related.iter().any(|related| related.span == name.span)
        });
    }
    let site = |name: &Name| if let Meaning::Member { site, .. } = name.meaning { site } else { name.span };
    analysis.type_at(&uses.into_iter().map(site).collect::<Vec<_>>(), Operand::Value)
}

/// The `//` lines just above a declaration that is the first of its line, as plain text.
pub fn comment_above(analysis: &Analysis, declaration: &Name) -> String {
    let Some(Span { file, start, .. }) = declaration.header else { return String::new() };
    let before = &analysis.program().sources.text(file)[..start as usize];
    let (above, lead) = before.rsplit_once('\n').unwrap_or_default();
    if !lead
        .chars()
        .all(|character| character.is_whitespace() || character.is_alphabetic() || character == '@')
    {
        return String::new();
    }
    let comments = above.rsplit('\n').map_while(|line| line.trim().strip_prefix("//"));
    let mut lines: Vec<_> = comments.map(|comment| comment.trim_start_matches('/').trim()).collect();
    lines.reverse();
    let escaped = |character| "\\<>[]*#&".contains(character).then_some('\\').into_iter().chain([character]);
    lines.join("\n").chars().flat_map(escaped).collect()
}
