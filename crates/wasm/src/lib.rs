//! Nyash for JavaScript. `web/src/nyash.ts` is the other half, and the one that users see.
//!
//! An instance of the module serves one request and is then thrown away, so no trap or runaway program can spoil the
//! next. JavaScript calls [`nyash_serve`], which receives the source and then the request as JSON, and sends one JSON
//! reply: `{"value": ...}`, or `{"error": REPORT}`. Only bytes and numbers cross the boundary, all in `js`.

mod host;
mod js;

use std::rc::Rc;
use std::sync::Arc;

use nyash::{Error, Form, Nyash, Result, Source, Stream};
use nyash_syntax::{Diagnostic, SourceMap, Span};
use serde_json::{Value as Json, json};

/// More underlines than this help nobody, and finding each one's column takes a pass over its line.
const MAX_DIAGNOSTICS: usize = 100;

#[unsafe(no_mangle)]
pub extern "C" fn nyash_serve() {
    std::panic::set_hook(Box::new(|panic| js::write(Stream::Error, format!("{panic}\n").as_bytes())));
    let source = js::receive();
    let request = serde_json::from_slice(&js::receive()).expect("a request is JSON");
    js::reply(&match serve(source, &request) {
        Ok(value) => json!({ "value": value }),
        Err(error) => json!({ "error": error.report(false) }),
    });
}

fn serve(bytes: Vec<u8>, request: &Json) -> Result<Json> {
    let name = request["name"].as_str().unwrap_or_default();
    let source = Source::new(name, &*bytes);
    let dump = |form| compiler().compile(source.clone())?.dump(form).map(Json::from);
    match request["action"].as_str().unwrap_or_default() {
        "run" => run(source, request).map(Json::from),
        "check" => check(source),
        "format" => format(name, &bytes).map(Json::from),
        "dump ast" => source.dump_ast().map(Json::from),
        "dump joinir" => dump(Form::JoinIr),
        "dump mir" => dump(Form::Mir),
        "dump bytecode" => dump(Form::Bytecode),
        other => Err(Error::Setup(format!("cannot {other}"))),
    }
}

fn compiler() -> Nyash {
    Nyash::new().with_factory(Arc::new(nyash_boxes::canvas_provider("browser:canvas@1.0", host::draw)))
}

fn run(source: Source, request: &Json) -> Result<i32> {
    let args = request["args"].as_array().into_iter().flatten().filter_map(Json::as_str);
    let host = host::JavaScript::new(request["stdin"].as_str().unwrap_or_default());
    let max_memory = request["maxMemory"].as_f64().map_or(usize::MAX, |bytes| bytes as usize);
    let session = compiler().compile(source)?.session_builder();
    session.args(args).host(Rc::new(host)).max_memory(max_memory).build_whole_run()?.run()
}

fn check(source: Source) -> Result<Json> {
    match compiler().compile(source) {
        Ok(_) => Ok(json!([])),
        Err(Error::Compile(errors)) => {
            let first = errors.diagnostics.iter().take(MAX_DIAGNOSTICS);
            Ok(first.map(|diagnostic| describe(diagnostic, &errors.sources)).collect())
        }
        Err(other) => Err(other),
    }
}

fn describe(diagnostic: &Diagnostic, sources: &SourceMap) -> Json {
    let span = diagnostic.span();
    let [start, end] = [span.start, span.end].map(|start| {
        let at = sources.location(Span { start, ..span });
        json!({ "line": at.line, "column": at.column })
    });
    let severity = if diagnostic.is_error() { "error" } else { "warning" };
    let Diagnostic { message, hint, .. } = diagnostic;
    json!({ "severity": severity, "message": message, "hint": hint, "start": start, "end": end })
}

fn format(name: &str, bytes: &[u8]) -> Result<String> {
    let text = nyash_syntax::decode(bytes).map_err(|at| Error::Setup(format!("{name}: {at}")))?;
    nyash_tools::format::format(&text).map_err(|diagnostics| {
        let mut sources = SourceMap::default();
        sources.add(name.to_owned(), text);
        Error::Compile(Box::new(nyash::CompileErrors { sources, diagnostics }))
    })
}
