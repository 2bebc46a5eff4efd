//! Signature help: the parameters of the call around the cursor, and which of them is being given.
//!
//! The call is found by its tokens, since it is seldom whole yet. It is then closed, and the compiler and inference say what it calls.

use nyash_model::{Declared, Span};
use nyash_syntax::ast::Param;
use nyash_syntax::lexer::{TokenKind as T, token_at};
use serde_json::{Value, json};

use super::completion::closers;
use super::view::View;
use super::{Answer, hover, symbols};
use crate::check::nodes::Routine;
use crate::check::survey::{Meaning, Name};
use crate::check::{Analysis, ROOT};
use crate::manual;

struct ShownSignature {
    name: String,
    params: Vec<String>,
    documentation: String,
}

/// A bracket that is open at the cursor.
struct Open {
    /// Where the name before it ends, if it is the `(` of a call.
    name_end: Option<u32>,
    commas: usize,
}

pub fn help(view: &View, params: &Value) -> Answer {
    let (head, tail) = view.document.text.split_at(view.cursor(params)? as usize);
    let Some((name_end, given)) = call_around(head) else { return Ok(Value::Null) };
    let line = head[..name_end as usize].rfind('\n').map_or(0, |end| end + 1);
    let closers = closers(&head[line..]);
    for ending in
        [String::new(), closers.clone(), format!("{closers} {{}}"), format!("0{closers}"), "0".into()]
    {
        let analysis =
            view.workspace.load_text(&view.document.path, &[head, &ending, tail].concat())?.analysis;
        let Some(name) = analysis.survey.name_at(ROOT, name_end) else { continue };
        let signatures = if name.header.is_some() { Vec::new() } else { signatures(&analysis, name) };
        let Some(last) = signatures.len().checked_sub(1) else { break };
        let active =
            signatures.iter().position(|signature| signature.parameter(given).is_some()).unwrap_or(last);
        return Ok(json!({
            "activeSignature": active,
            "activeParameter": signatures[active].parameter(given).unwrap_or(given),
            "signatures": signatures.iter().map(|signature| signature.to_json(given)).collect::<Value>(),
        }));
    }
    Ok(Value::Null)
}

/// The end of the name of the innermost call that is open at the end of a text, and how many arguments come before that end.
fn call_around(text: &str) -> Option<(u32, usize)> {
    let (mut open, mut previous, mut token) = (Vec::<Open>::new(), token_at("", 0), token_at(text, 0));
    let mut blocks = Vec::new();
    while token.kind != T::End {
        match token.kind {
            // It is passed over as a plain string.
            T::FormatStart => token = token_at(text, token.start + 1),
            T::OpenParen | T::OpenBracket | T::OpenBrace | T::OpenMap => {
                // The body of a lambda is no longer about the call that it is given to.
                blocks.extend(
                    (token.kind == T::OpenBrace && previous.kind == T::CloseParen).then_some(open.len()),
                );
                let is_named = previous.kind == T::Name
                    || previous.kind.is_word() && text[..previous.start as usize].ends_with('.');
                let is_call = token.kind == T::OpenParen && is_named && previous.end == token.start;
                open.push(Open { name_end: is_call.then_some(previous.end), commas: 0 });
            }
            T::CloseParen | T::CloseBracket | T::CloseBrace => {
                open.pop();
                blocks.pop_if(|depth| *depth == open.len());
            }
            T::Comma => open.last_mut().into_iter().for_each(|innermost| innermost.commas += 1),
            _ => {}
        }
        (previous, token) = (token, token_at(text, token.end));
    }
    let inside = &open[blocks.last().copied().unwrap_or(0)..];
    inside.iter().rev().find_map(|bracket| Some((bracket.name_end?, bracket.commas)))
}

fn signatures(analysis: &Analysis, name: &Name) -> Vec<ShownSignature> {
    let target = symbols::declarations(analysis, name);
    let mut found = Vec::new();
    // The call may not have all of its arguments yet, so a function comes with its other arities.
    let declarations =
        if matches!(name.meaning, Meaning::Global(_)) { &target.related } else { &target.nearest };
    for declaration in declarations.iter().take(hover::MAX_SHOWN) {
        let documentation = hover::comment_above(analysis, declaration);
        found.extend(routines(analysis, declaration).into_iter().map(|routine| {
            let written =
                |param: &Param| analysis.text(param.span).split_whitespace().collect::<Vec<_>>().join(" ");
            let params = routine.signature.params.iter().map(written).collect();
            ShownSignature { name: name.text.to_string(), params, documentation: documentation.clone() }
        }));
    }
    let methods = target
        .library
        .iter()
        .map(|&class| manual::of_method(&analysis.runtime.class(class).name, &name.text));
    let mut entries: Vec<_> = methods.flatten().collect();
    entries.dedup();
    if target.nearest.is_empty() && entries.is_empty() {
        entries.extend(match &name.meaning {
            Meaning::Library(dotted) => manual::of_function(dotted),
            Meaning::Global(_) if name.is_type => manual::of_constructor(&name.text),
            Meaning::Member { .. } => manual::of_universal_method(&name.text),
            _ => None,
        });
    }
    for entry in entries.into_iter().take(hover::MAX_SHOWN) {
        let forms = manual::parameters(entry, &name.text).into_iter();
        found.extend(forms.map(|params| ShownSignature {
            name: name.text.to_string(),
            params,
            documentation: entry.into(),
        }));
    }
    found
}

/// The function that is declared there, or the constructors of the box.
fn routines<'a>(analysis: &'a Analysis, declaration: &Name) -> Vec<Routine<'a>> {
    let program = analysis.program();
    let births: Vec<Span> =
        match program.declarations().find(|each| each.span == declaration.span).map(|each| each.what) {
            Some(Declared::Box(id)) => {
                program[id].constructors.iter().map(|&birth| program[birth].span).collect()
            }
            _ => Vec::new(),
        };
    let mut files: Vec<_> = births.iter().chain([&declaration.span]).map(|span| span.file).collect();
    files.sort();
    files.dedup();
    let all = files.into_iter().flat_map(|file| analysis.nodes(file)).filter_map(|node| node.as_routine());
    all.filter(|routine| {
        births.contains(&routine.span) || routine.name.is_some_and(|name| name.span == declaration.span)
    })
    .collect()
}

impl ShownSignature {
    /// The one that takes the argument at that position.
    fn parameter(&self, position: usize) -> Option<usize> {
        let rest = self.params.iter().position(|param| param.starts_with("...") || param.ends_with("..."));
        Some(position.min(rest.unwrap_or(position))).filter(|&parameter| parameter < self.params.len())
    }

    /// A parameter is given by its offsets in the label, since its text may be part of another's.
    fn to_json(&self, position: usize) -> Value {
        let mut start = self.name.encode_utf16().count() + "(".len();
        let params = self.params.iter().map(|param| {
            let offsets = [start, start + param.encode_utf16().count()];
            start = offsets[1] + ", ".len();
            json!({ "label": offsets })
        });
        json!({
            "label": format!("{}({})", self.name, self.params.join(", ")),
            "parameters": params.collect::<Value>(),
            "activeParameter": self.parameter(position).unwrap_or(position),
            "documentation": { "kind": "markdown", "value": self.documentation },
        })
    }
}
