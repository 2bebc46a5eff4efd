//! The language server.
//!
//! It keeps nothing but the text of the open documents: each answer compiles the program afresh, so none can be out of
//! date. One thread reads messages and another handles them in order. Diagnostics wait until no message does, so a
//! burst of typing is checked once.
//!
//! `symbols` says what a name refers to, and `references` follows that through the workspace. Each other module is one
//! feature, or (`documents`, `positions`, `manual`) what the features read.

mod completion;
mod diagnostics;
mod documents;
mod hover;
mod manual;
mod outline;
mod positions;
mod references;
mod rename;
mod symbols;

use std::io::{self, BufRead, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};

use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value, json};

use self::documents::Documents;
pub use self::documents::FindSources;
use self::positions::Lines;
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
        while let Some(message) = Message::read(&mut input).transpose()
            && sender.send(message).is_ok()
        {}
    });
    let mut server = Server { output, documents: Documents::new(workspace, find_sources), phase: Phase::New };
    nyash_kernel::on_large_stack(|| server.run(&inbox))??;
    Ok(server.phase == Phase::ShutDown)
}

struct Server<'a> {
    output: &'a mut dyn Write,
    documents: Documents<'a>,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    New,
    Serving { can_watch_files: bool },
    ShutDown,
}

impl Server<'_> {
    fn run(&mut self, inbox: &Receiver<io::Result<Message>>) -> io::Result<()> {
        loop {
            let waiting = inbox.try_recv().ok();
            if waiting.is_none()
                && let Some(uri) = self.documents.take_unchecked().filter(|_| self.phase != Phase::ShutDown)
            {
                self.check(&uri)?;
                continue;
            }
            match waiting.or_else(|| inbox.recv().ok()) {
                None => return Ok(()),
                Some(Ok(Message::Notification(notice))) if notice.method == "exit" => return Ok(()),
                Some(Ok(Message::Notification(notice))) => self.take_notice(notice)?,
                Some(Ok(Message::Request(request))) => self.answer(request)?,
                Some(Ok(Message::Response(_))) => {}
                // Such as a document with half of a surrogate pair. Each change brings the whole text, so this heals.
                Some(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    self.documents.distrust();
                    self.log(&format!("a message was skipped: {:.200}", error.to_string()))?;
                }
                Some(Err(error)) => return Err(error),
            }
        }
    }

    fn answer(&mut self, Request { id, method, params }: Request) -> io::Result<()> {
        let result = match (self.phase, &*method) {
            (Phase::New, "initialize") => Ok(self.initialise(&params)),
            (Phase::New, _) => Err((ErrorCode::ServerNotInitialized, "send `initialize` first".into())),
            (Phase::ShutDown, _) => Err((ErrorCode::InvalidRequest, "the server is shut down".into())),
            (_, "shutdown") => {
                self.phase = Phase::ShutDown;
                Ok(Value::Null)
            }
            _ => match handler(&method) {
                Some(handler) => match catch_unwind(AssertUnwindSafe(|| handler(&self.documents, &params))) {
                    Ok(answer) => answer.map_err(|reason| (ErrorCode::RequestFailed, reason)),
                    Err(_) => Err((ErrorCode::InternalError, BUG.into())),
                },
                None => Err((ErrorCode::MethodNotFound, format!("`{method}` is not supported"))),
            },
        };
        self.send(match result {
            Ok(result) => Response { id, response_result: Ok(result) },
            Err((code, message)) => Response::new_err(id, code as i32, message),
        })
    }

    fn initialise(&mut self, params: &Value) -> Value {
        let can_watch_files =
            params["capabilities"]["workspace"]["didChangeWatchedFiles"]["dynamicRegistration"] == true;
        self.phase = Phase::Serving { can_watch_files };
        self.documents.folders = match &params["workspaceFolders"] {
            Value::Null => params["rootUri"].as_str().and_then(positions::path_of).into_iter().collect(),
            list => folders(list),
        };
        json!({
            "serverInfo": { "name": "nyash", "version": env!("CARGO_PKG_VERSION") },
            "capabilities": {
                "textDocumentSync": { "openClose": true, "change": 1, "save": true },
                "completionProvider": { "triggerCharacters": [".", ":"] },
                "hoverProvider": true,
                "definitionProvider": true,
                "referencesProvider": true,
                "renameProvider": { "prepareProvider": true },
                "documentSymbolProvider": true,
                "documentFormattingProvider": true,
                "workspace": { "workspaceFolders": { "supported": true, "changeNotifications": true } },
            },
        })
    }

    fn take_notice(&mut self, Notification { method, mut params }: Notification) -> io::Result<()> {
        let Phase::Serving { can_watch_files } = self.phase else { return Ok(()) };
        let uri = params["textDocument"]["uri"].as_str().unwrap_or_default().to_owned();
        match &*method {
            "initialized" if can_watch_files => {
                let watchers =
                    ["**/*.{nyash,hako}", "**/*.toml"].map(|files| json!({ "globPattern": files }));
                let method = "workspace/didChangeWatchedFiles";
                let wish =
                    json!({ "id": method, "method": method, "registerOptions": { "watchers": watchers } });
                self.send(Request::new(
                    0.into(),
                    "client/registerCapability".into(),
                    json!({ "registrations": [wish] }),
                ))?;
            }
            "textDocument/didOpen" | "textDocument/didChange" => {
                let (version, changes) =
                    (params["textDocument"]["version"].as_i64(), params["contentChanges"].as_array());
                let place = changes.map_or("/textDocument/text".into(), |changes| {
                    format!("/contentChanges/{}/text", changes.len().saturating_sub(1))
                });
                if let Some(Value::String(text)) = params.pointer_mut(&place).map(Value::take) {
                    self.documents.set(uri, version, text);
                }
            }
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
        match catch_unwind(AssertUnwindSafe(|| diagnostics::check(&mut self.documents, uri))) {
            Ok(report) => self.notify("textDocument/publishDiagnostics", report),
            Err(_) => self.log(&format!("{uri}: {BUG}")),
        }
    }

    fn log(&mut self, error: &str) -> io::Result<()> {
        self.notify("window/logMessage", json!({ "type": 1, "message": error }))
    }

    fn notify(&mut self, method: &str, params: Value) -> io::Result<()> {
        self.send(Notification { method: method.into(), params })
    }

    fn send(&mut self, message: impl Into<Message>) -> io::Result<()> {
        message.into().write(&mut self.output)
    }
}

fn handler(method: &str) -> Option<fn(&Documents, &Value) -> Answer> {
    Some(match method.strip_prefix("textDocument/")? {
        "completion" => completion::complete,
        "hover" => hover::hover,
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
fn format(documents: &Documents, params: &Value) -> Answer {
    let document = documents.get(params)?;
    documents.require_current(&document.path)?;
    let text = documents.text(document);
    let changed = crate::format::format(text).ok().filter(|formatted| formatted != text);
    let edit = changed
        .map(|formatted| json!({ "range": Lines::new(text).range(0..text.len()), "newText": formatted }));
    Ok(edit.into_iter().collect())
}
