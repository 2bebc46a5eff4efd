//! The language server.
//!
//! It keeps nothing but the text of the open documents: each answer compiles the program afresh, so none can be out of
//! date. One thread reads messages and another handles them in order. Diagnostics wait until no message does, so a
//! burst of typing is checked once.
//!
//! `symbols` says what a name refers to, and `references` follows that through the workspace. Each other module is one
//! feature, or (`documents`, `view`, `gaps`, `positions`, `manual`) what the features read, or the `wire`.

mod completion;
mod diagnostics;
mod documents;
mod gaps;
mod hints;
mod hover;
mod outline;
mod positions;
mod references;
mod rename;
mod signatures;
mod symbols;
mod view;
mod wire;

use std::io::{self, BufRead, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};

use lsp_server::ErrorCode;
use serde_json::{Value, json};

use self::documents::Documents;
use self::positions::Lines;
pub use self::view::{FindSources, Listing};
use self::view::{Setup, View};
pub use self::wire::read_frame;
use self::wire::{Incoming, Refusal};
use crate::workspace::Workspace;

/// The result of a request, or why it failed in words for the user.
type Answer = Result<Value, String>;

const BUG: &str = "the server met a bug of its own; please report it with the file";

/// Serves one editor until it leaves, and says whether it asked for a shutdown first.
pub fn serve(
    mut input: impl BufRead + Send + 'static,
    output: &mut dyn Write,
    workspace: Workspace,
    find_sources: &FindSources,
) -> io::Result<bool> {
    let (sender, inbox) = mpsc::channel();
    std::thread::spawn(move || {
        while let Some(message) = wire::read(&mut input).transpose()
            && sender.send(message).is_ok()
        {}
    });
    let setup = Setup { workspace, find_sources, has_versioned_edits: false };
    let mut server = Server { output, setup, documents: Documents::default(), phase: Phase::New };
    nyash_kernel::on_large_stack(|| server.run(&inbox))??;
    Ok(server.phase == Phase::ShutDown)
}

struct Server<'a> {
    output: &'a mut dyn Write,
    setup: Setup<'a>,
    documents: Documents,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    New,
    Serving { can_watch_files: bool },
    ShutDown,
}

impl Server<'_> {
    fn run(&mut self, inbox: &Receiver<io::Result<Incoming>>) -> io::Result<()> {
        loop {
            let waiting = inbox.try_recv().ok();
            if waiting.is_none()
                && let Some(uri) = self.documents.take_unchecked().filter(|_| self.phase != Phase::ShutDown)
            {
                self.check(&uri)?;
                continue;
            }
            let Some(message) = waiting.or_else(|| inbox.recv().ok()) else { return Ok(()) };
            match message? {
                Incoming::Notification { method, .. } if method == "exit" => return Ok(()),
                Incoming::Notification { method, params } => self.take_notice(&method, params)?,
                Incoming::Request { id, method, params } => self.answer(id, &method, &params)?,
                Incoming::Unimportant => {}
                Incoming::Invalid { id, refusal } => self.send(wire::response(id, Err(refusal)))?,
                // Each change brings the whole text, so this heals.
                Incoming::Lost { uri, reason } => {
                    self.documents.distrust(uri.as_deref());
                    self.log(&format!("a message was skipped: {reason}"))?;
                }
                Incoming::Garbled { reason } => {
                    self.documents.distrust(None);
                    self.send(wire::response(Value::Null, Err((ErrorCode::ParseError, reason))))?;
                }
            }
        }
    }

    fn answer(&mut self, id: Value, method: &str, params: &Value) -> io::Result<()> {
        let mut unsearched = Vec::new();
        let result = match (self.phase, method) {
            (Phase::New, "initialize") => Ok(self.initialise(params)),
            (Phase::New, _) => Err((ErrorCode::ServerNotInitialized, "send `initialize` first".into())),
            (Phase::ShutDown, _) => Err((ErrorCode::InvalidRequest, "the server is shut down".into())),
            (_, "shutdown") => {
                self.phase = Phase::ShutDown;
                Ok(Value::Null)
            }
            _ => self.about_document(method, params, &mut unsearched),
        };
        if let Some(first) = unsearched.first().filter(|_| method != "textDocument/prepareRename") {
            let more = if unsearched.len() > 1 { ", among others" } else { "" };
            let message = format!("the search has left this out{more}: {first}");
            self.notify("window/showMessage", json!({ "type": 2, "message": message }))?;
        }
        self.send(wire::response(id, result))
    }

    fn about_document(
        &self,
        method: &str,
        params: &Value,
        unsearched: &mut Vec<String>,
    ) -> Result<Value, Refusal> {
        let handler = handler(method)
            .ok_or_else(|| (ErrorCode::MethodNotFound, format!("`{method}` is not supported")))?;
        let failed = |reason| (ErrorCode::RequestFailed, reason);
        let uri = params["textDocument"]["uri"].as_str().unwrap_or_default();
        let view = View::new(&self.setup, &self.documents, uri).map_err(failed)?;
        let answer = catch_unwind(AssertUnwindSafe(|| handler(&view, params)));
        *unsearched = view.unsearched.into_inner();
        answer.map_err(|_| (ErrorCode::InternalError, BUG.to_owned()))?.map_err(failed)
    }

    fn initialise(&mut self, params: &Value) -> Value {
        let can_watch_files =
            params["capabilities"]["workspace"]["didChangeWatchedFiles"]["dynamicRegistration"] == true;
        self.phase = Phase::Serving { can_watch_files };
        self.setup.has_versioned_edits =
            params["capabilities"]["workspace"]["workspaceEdit"]["documentChanges"] == true;
        self.documents.folders = match &params["workspaceFolders"] {
            Value::Null => params["rootUri"].as_str().and_then(positions::path_of).into_iter().collect(),
            list => folders(list),
        };
        json!({
            "serverInfo": { "name": "nyash", "version": env!("CARGO_PKG_VERSION") },
            "capabilities": {
                "textDocumentSync": { "openClose": true, "change": 1, "save": true },
                "completionProvider": { "triggerCharacters": [".", ":"] },
                "signatureHelpProvider": { "triggerCharacters": ["(", ","] },
                "hoverProvider": true,
                "inlayHintProvider": true,
                "definitionProvider": true,
                "referencesProvider": true,
                "renameProvider": { "prepareProvider": true },
                "documentSymbolProvider": true,
                "documentFormattingProvider": true,
                "workspace": { "workspaceFolders": { "supported": true, "changeNotifications": true } },
            },
        })
    }

    fn take_notice(&mut self, method: &str, params: Value) -> io::Result<()> {
        let Phase::Serving { can_watch_files } = self.phase else { return Ok(()) };
        let uri = params["textDocument"]["uri"].as_str().unwrap_or_default().to_owned();
        let version = params["textDocument"]["version"].as_i64();
        match method {
            "initialized" if can_watch_files => {
                let watchers =
                    ["**/*.{nyash,hako}", "**/*.toml"].map(|files| json!({ "globPattern": files }));
                let method = "workspace/didChangeWatchedFiles";
                let wish =
                    json!({ "id": method, "method": method, "registerOptions": { "watchers": watchers } });
                let params = json!({ "registrations": [wish] });
                self.send(json!({ "id": 0, "method": "client/registerCapability", "params": params }))?;
            }
            "textDocument/didOpen" if !uri.is_empty() => {
                self.documents.change(&uri, version, std::slice::from_ref(&params["textDocument"]))
            }
            "textDocument/didChange" => match params["contentChanges"].as_array() {
                _ if uri.is_empty() => self.documents.distrust(None),
                Some(changes) => self.documents.change(&uri, version, changes),
                None => self.documents.distrust(Some(&uri)),
            },
            "textDocument/didClose" => {
                self.documents.close(&uri);
                self.notify("textDocument/publishDiagnostics", json!({ "uri": uri, "diagnostics": [] }))?;
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => self.documents.recheck_all(),
            "workspace/didChangeWorkspaceFolders" => {
                let removed = folders(&params["event"]["removed"]);
                self.documents.folders.retain(|folder| !removed.contains(folder));
                self.documents.folders.extend(folders(&params["event"]["added"]));
            }
            _ => {}
        }
        Ok(())
    }

    fn check(&mut self, uri: &str) -> io::Result<()> {
        let Ok(view) = View::new(&self.setup, &self.documents, uri) else { return Ok(()) };
        match catch_unwind(AssertUnwindSafe(|| diagnostics::check(&view))) {
            Ok((report, uses)) => {
                self.documents.note_uses(uri, uses);
                self.notify("textDocument/publishDiagnostics", report)
            }
            Err(_) => self.log(&format!("{uri}: {BUG}")),
        }
    }

    fn log(&mut self, error: &str) -> io::Result<()> {
        self.notify("window/logMessage", json!({ "type": 1, "message": error }))
    }

    fn notify(&mut self, method: &str, params: Value) -> io::Result<()> {
        self.send(json!({ "method": method, "params": params }))
    }

    fn send(&mut self, message: Value) -> io::Result<()> {
        wire::write(self.output, message)
    }
}

fn handler(method: &str) -> Option<fn(&View, &Value) -> Answer> {
    Some(match method.strip_prefix("textDocument/")? {
        "completion" => completion::complete,
        "signatureHelp" => signatures::help,
        "hover" => hover::hover,
        "inlayHint" => hints::hints,
        "definition" => symbols::definition,
        "references" => references::references,
        "prepareRename" => rename::prepare,
        "rename" => rename::rename,
        "documentSymbol" => outline::outline,
        "formatting" => format,
        _ => return None,
    })
}

fn folders(list: &Value) -> Vec<PathBuf> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(|folder| positions::path_of(folder["uri"].as_str()?))
        .collect()
}

/// A document with a syntax error is left alone, as its diagnostics already say why.
fn format(view: &View, _: &Value) -> Answer {
    view.documents.require_current(|path| path == view.document.path)?;
    let text = &*view.document.text;
    let changed = crate::format::format(text).ok().filter(|formatted| formatted != text);
    let edit = changed
        .map(|formatted| json!({ "range": Lines::new(text).range(0..text.len()), "newText": formatted }));
    Ok(edit.into_iter().collect())
}
