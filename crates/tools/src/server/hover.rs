//! What a name is: its declaration with the comment above it, its inferred type, or the manual's entry.

use nyash_model::{FunctionId, Span};
use serde_json::{Value, json};

use super::symbols::{self, Resolver};
use super::view::View;
use super::{Answer, manual};
use crate::check::insight::{Inferred, Operand};
use crate::check::survey::{Meaning, Name};
use crate::check::{Analysis, ROOT, Solution};

/// A receiver that is not known may fit many members.
const MAX_SHOWN: usize = 5;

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
    let (target, mut solution) = (symbols::declarations(analysis, name), None);
    let declared = target.nearest.iter().map(|declaration| {
        let line = heading(analysis, name, declaration, &mut solution);
        entry(&line, &comment_above(analysis, declaration))
    });
    let provided = target.library.iter().filter_map(|&class| {
        let owner = &analysis.runtime.class(class).name;
        Some(entry(
            &format!("{owner}.{}", name.text),
            manual::of_method(owner, &name.text).filter(|_| name.is_call)?,
        ))
    });
    let mut parts: Vec<_> = declared.chain(provided).take(MAX_SHOWN).collect();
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

/// A header holds no backtick outside its comments, and on one line none of those can end the block.
fn entry(code: &str, prose: &str) -> String {
    let code = code.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("```nyash\n{code}\n```\n{prose}").trim_end().to_owned()
}

fn typed(name: &str, inferred: Option<Inferred>) -> String {
    format!("{name}: {}", inferred.as_ref().map_or("any", |inferred| &inferred.text))
}

fn heading(analysis: &Analysis, name: &Name, declaration: &Name, solution: &mut Option<Solution>) -> String {
    let (program, header) = (analysis.program(), declaration.header.unwrap_or(declaration.span));
    let starts_there = |span: Span| (span.file, span.start) == (header.file, header.start);
    let function = (0..).map(FunctionId).zip(&program.functions).find(|(id, function)| {
        *id != program.start && starts_there(function.span) && !function.name.contains('<')
    });
    match (&declaration.meaning, function) {
        (Meaning::Global(_) | Meaning::Member { .. }, Some((id, function))) => {
            let (params, result) = solution.get_or_insert_with(|| analysis.solve()).insight.signature(id);
            let names =
                function.locals[function.inputs() - params.len()..].iter().map(|local| &program[local.name]);
            let params: Vec<_> =
                names.zip(params).map(|(name, inferred)| typed(name, Some(inferred))).collect();
            let keyword = if function.owner.is_none() { "function " } else { "" };
            typed(&format!("{keyword}{}({})", function.name, params.join(", ")), Some(result))
        }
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
fn comment_above(analysis: &Analysis, declaration: &Name) -> String {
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
