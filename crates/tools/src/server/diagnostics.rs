//! The checker's findings for one document.

use foldhash::HashMap;
use nyash_model::{Diagnostic, Span};
use serde_json::{Value, json};

use super::documents::Documents;
use super::positions::Lines;
use crate::check::{Effort, ROOT};
use crate::workspace::Loaded;

const ERROR: u8 = 1;
const WARNING: u8 = 2;

/// The parameters of `publishDiagnostics`.
pub fn check(documents: &mut Documents, uri: &str) -> Value {
    let document = &documents.open[uri];
    let (found, uses) = match documents.workspace.load(&document.path) {
        Ok(loaded) => (convert(documents, &loaded), loaded.paths),
        Err(message) => {
            let range = Lines::new("").range(0..0);
            (
                vec![json!({ "range": range, "severity": ERROR, "source": "nyash", "message": message })],
                Vec::new(),
            )
        }
    };
    let mut report = json!({ "uri": uri, "diagnostics": found });
    if let Some(document) = documents.open.get_mut(uri) {
        document.uses = uses;
        document.version.into_iter().for_each(|version| report["version"] = version.into());
    }
    report
}

/// An error in another file is shown at the `using` that leads there. Its warnings wait until it is opened.
fn convert(documents: &Documents, loaded: &Loaded) -> Vec<Value> {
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
            let location = json!({ "uri": documents.uri(loaded.path(span.file)), "range": range(span) });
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
