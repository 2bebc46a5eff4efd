//! The checker's findings for one document.

use std::path::PathBuf;

use foldhash::HashMap;
use nyash_model::{Diagnostic, Span};
use serde_json::{Value, json};

use super::positions::Lines;
use super::view::View;
use crate::check::{Effort, ROOT};
use crate::workspace::Loaded;

const ERROR: u8 = 1;
const WARNING: u8 = 2;

/// The parameters of `publishDiagnostics`, and the files of the document's program.
pub fn check(view: &View) -> (Value, Vec<PathBuf>) {
    let document = view.document;
    let (found, uses) = match view.workspace.load(&document.path) {
        Ok(loaded) => (convert(view, &loaded), loaded.paths),
        Err(message) => {
            let range = Lines::new("").range(0..0);
            (
                vec![json!({ "range": range, "severity": ERROR, "source": "nyash", "message": message })],
                Vec::new(),
            )
        }
    };
    let mut report = json!({ "uri": document.uri, "diagnostics": found });
    if let Some(version) = document.version {
        report["version"] = version.into();
    }
    (report, uses)
}

/// An error in another file is shown at the `using` that leads there. Its warnings wait until it is opened.
fn convert(view: &View, loaded: &Loaded) -> Vec<Value> {
    let sources = &loaded.analysis.program().sources;
    let mut lines = HashMap::default();
    let mut range = |span: Span| {
        lines.entry(span.file).or_insert_with(|| Lines::new(sources.text(span.file))).range(span.range())
    };
    let all = loaded
        .analysis
        .diagnostics(Effort::QUICK)
        .into_iter()
        .filter(|found| found.span().file == ROOT || found.is_error());
    let converted = all.map(|found| {
        let (mut span, mut message) = (found.span(), words(&found));
        let mut related: Vec<_> = found.secondary.iter().map(|label| (label.span, &*label.message)).collect();
        if span.file != ROOT {
            related.insert(0, (span, &found.message));
            let name = loaded.path(span.file).file_name().unwrap_or_default().display();
            message = format!("in {name}:{}: {message}", sources.location(span).line);
            // Files are numbered as a search in depth meets them.
            let earlier = loaded.imports.iter().filter(|import| import.1 <= span.file);
            span = earlier.max_by_key(|import| import.1).map(|import| import.0).unwrap_or_default();
        }
        let related = related.into_iter().map(|(span, message)| {
            let location = json!({ "uri": view.uri(loaded.path(span.file)), "range": range(span) });
            json!({ "location": location, "message": message })
        });
        json!({
            "relatedInformation": related.collect::<Value>(),
            "range": range(span),
            "severity": if found.is_error() { ERROR } else { WARNING },
            "source": "nyash",
            "message": message,
        })
    });
    converted.collect()
}

fn words(found: &Diagnostic) -> String {
    let lines =
        [&found.message].into_iter().chain(&found.hint).chain([&found.primary.message]).chain(&found.notes);
    lines.filter(|line| !line.is_empty()).cloned().collect::<Vec<_>>().join("\n")
}
