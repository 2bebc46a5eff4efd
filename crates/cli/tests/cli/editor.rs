//! Plays an editor to `nyash lsp`, over its stdin and stdout.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, Stdio};
use std::sync::mpsc::{self, Receiver};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use crate::hostile::unprivileged;
use crate::process::{Ended, Folder, PATIENCE, Running};

pub struct Editor {
    pub folder: Folder,
    server: Running,
    input: ChildStdin,
    inbox: Receiver<Value>,
    /// What the server has asked to be shown, while a request was waiting.
    pub shown: Vec<String>,
    /// Also the id of a request.
    version: i32,
    texts: BTreeMap<String, String>,
}

impl Editor {
    pub fn new(folder: Folder) -> Self {
        Self::start(folder, Some(""), json!({}))
    }

    /// `root` is the workspace, as a name in the folder.
    pub fn start(folder: Folder, root: Option<&str>, capabilities: Value) -> Self {
        let nyash = unprivileged(folder.nyash()).args(["lsp"]).env("XDG_CACHE_HOME", folder.path("cache"));
        let mut server = nyash.with(|command| command.stdin(Stdio::piped()).stdout(Stdio::piped())).spawn();
        let (input, mut output) =
            (server.child.stdin.take().unwrap(), BufReader::new(server.child.stdout.take().unwrap()));
        let (sender, inbox) = mpsc::channel();
        std::thread::spawn(move || while read(&mut output).is_some_and(|it| sender.send(it).is_ok()) {});
        let mut editor =
            Self { folder, server, input, inbox, shown: Vec::new(), version: 0, texts: BTreeMap::new() };
        let root = root.map(|name| editor.uri(name));
        editor.request("initialize", json!({ "rootUri": root, "capabilities": capabilities })).unwrap();
        editor.notify("initialized", json!({}));
        editor
    }

    /// With `a.nyash` open, and never saved.
    pub fn on(text: &str) -> Self {
        let mut editor = Self::new(Folder::new());
        editor.set("a.nyash", text);
        editor
    }

    pub fn uri(&self, name: &str) -> String {
        let path = self.folder.path("").canonicalize().unwrap().join(name).display().to_string();
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/.-_".contains(&byte);
        let bytes =
            path.bytes().map(|byte| if plain(byte) { (byte as char).into() } else { format!("%{byte:02X}") });
        if name.starts_with("untitled:") {
            name.into()
        } else {
            format!("file://{}", bytes.collect::<String>())
        }
    }

    pub fn text(&self, name: &str) -> String {
        self.texts.get(name).cloned().unwrap_or_else(|| self.folder.read(name))
    }

    pub fn send_raw(&mut self, payload: impl AsRef<[u8]>) {
        write!(self.input, "Content-Length: {}\r\n\r\n", payload.as_ref().len()).unwrap();
        self.input.write_all(payload.as_ref()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        Message::from(Notification::new(method.into(), params)).write(&mut self.input).unwrap();
    }

    fn receive(&self) -> Value {
        self.inbox.recv_timeout(PATIENCE).expect("the server has stopped")
    }

    pub fn request(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.version += 1;
        Message::from(Request::new(self.version.into(), method.into(), params))
            .write(&mut self.input)
            .unwrap();
        let mut response = self.next_response();
        assert_eq!(response["id"], self.version);
        match response["error"]["message"].as_str() {
            Some(message) => Err(message.to_owned()),
            None => Ok(response["result"].take()),
        }
    }

    pub fn next_response(&mut self) -> Value {
        loop {
            let message = self.receive();
            match message["method"].as_str() {
                None => return message,
                Some("window/showMessage") => self.shown.push(message["params"]["message"].to_string()),
                Some(_) => {}
            }
        }
    }

    /// Opens or changes a document, and gives the diagnostics for the new text.
    pub fn set(&mut self, name: &str, text: &str) -> Vec<Value> {
        self.version += 1;
        let (uri, version) = (self.uri(name), self.version);
        match self.texts.insert(name.into(), text.into()) {
            None => self.notify(
                "textDocument/didOpen",
                json!({ "textDocument": { "uri": uri, "languageId": "nyash", "version": version, "text": text } }),
            ),
            Some(_) => self.notify(
                "textDocument/didChange",
                json!({ "textDocument": { "uri": uri, "version": version }, "contentChanges": [{ "text": text }] }),
            ),
        }
        self.next_report(|report| report["uri"] == uri && report["version"] == version)
    }

    pub fn next_diagnostics(&self, name: &str) -> Vec<Value> {
        self.next_report(|report| report["uri"] == self.uri(name))
    }

    fn next_report(&self, wanted: impl Fn(&Value) -> bool) -> Vec<Value> {
        loop {
            let message = self.receive();
            let params = &message["params"];
            assert!(!params["message"].to_string().contains("bug"), "{params} for {:#?}", self.texts);
            if message["method"] == "textDocument/publishDiagnostics" && wanted(params) {
                return params["diagnostics"].as_array().unwrap().clone();
            }
        }
    }

    /// Asks about the first place in a document that looks like `around`, whose `$` is the cursor.
    pub fn ask(
        &mut self,
        method: &str,
        name: &str,
        around: &str,
        mut params: Value,
    ) -> Result<Value, String> {
        let text = self.text(name);
        let offset = text.find(&around.replace('$', "")).expect(around) + around.find('$').unwrap();
        params["textDocument"] = json!({ "uri": self.uri(name) });
        params["position"] = position(&text, offset);
        self.request(&format!("textDocument/{method}"), params)
    }

    /// The text of a file after some edits.
    pub fn edited(&self, name: &str, edits: &Value) -> String {
        let mut text = self.text(name);
        for edit in edits.as_array().into_iter().flatten().rev() {
            let [start, end] = ["start", "end"].map(|side| offset(&text, &edit["range"][side]));
            text.replace_range(start..end, edit["newText"].as_str().unwrap());
        }
        text
    }

    /// The line on which a range starts, with the range in `«»`.
    pub fn marked(&self, name: &str, range: &Value) -> String {
        let text = self.text(name);
        let [start, end] = ["start", "end"].map(|side| offset(&text, &range[side]));
        let (before, after) =
            (text[..start].rsplit('\n').next().unwrap(), text[end..].lines().next().unwrap_or(""));
        format!("{}«{}»{after}", before.trim_start(), &text[start..end])
    }

    pub fn leave(mut self) -> Ended {
        self.notify("exit", Value::Null);
        self.server.wait()
    }
}

/// `lsp_server` cannot read a response whose id is null, or long.
pub fn read(output: &mut impl BufRead) -> Option<Value> {
    let header: Vec<_> = output.lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = header.first()?.strip_prefix("Content-Length: ").unwrap().parse().unwrap();
    Some(serde_json::from_reader(output.take(length)).unwrap())
}

pub fn position(text: &str, offset: usize) -> Value {
    let line = text[..offset].rsplit('\n').next().unwrap();
    json!({ "line": text[..offset].matches('\n').count(), "character": line.encode_utf16().count() })
}

fn offset(text: &str, wanted: &Value) -> usize {
    (0..=text.len())
        .find(|&at| text.is_char_boundary(at) && position(text, at) == *wanted)
        .expect("a position in the text")
}
