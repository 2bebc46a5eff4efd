//! Plays an editor to `nyash dap`, and holds every message of the adapter's to the protocol's published schema.

use std::collections::VecDeque;
use std::io::{BufReader, Write};
use std::process::{ChildStdin, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};

use crate::editor::read;
use crate::process::{Folder, PATIENCE, Running};

static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../dap-schema/debugAdapterProtocol.json")).unwrap());

pub struct Client {
    pub folder: Folder,
    adapter: Running,
    input: ChildStdin,
    inbox: Receiver<Value>,
    sent: u64,
    received: u64,
    events: VecDeque<Value>,
    output: String,
    /// The one that has last stopped.
    pub task: Value,
}

impl Client {
    pub fn new(folder: Folder, initialize: Value) -> Self {
        let nyash = folder.nyash().args(["dap"]);
        let mut adapter = nyash.with(|command| command.stdin(Stdio::piped()).stdout(Stdio::piped())).spawn();
        let (input, mut output) =
            (adapter.child.stdin.take().unwrap(), BufReader::new(adapter.child.stdout.take().unwrap()));
        let (sender, inbox) = mpsc::channel();
        std::thread::spawn(move || while read(&mut output).is_some_and(|it| sender.send(it).is_ok()) {});
        let (events, output, task) = Default::default();
        let mut client = Self { folder, adapter, input, inbox, sent: 0, received: 0, events, output, task };
        client.ask("initialize", initialize);
        client
    }

    /// Of `main.nyash`, which is yet to start.
    pub fn launch(folder: Folder, mut arguments: Value) -> Self {
        let mut client = Self::new(folder, json!({ "adapterID": "nyash" }));
        arguments["program"] = json!(client.folder.path("main.nyash"));
        client.ask("launch", arguments);
        client.event("initialized");
        client
    }

    /// It has started, with a breakpoint on each line that ends in `// <`.
    pub fn on(source: &str) -> Self {
        let mut client = Self::launch(Folder::new().with("main.nyash", source), json!({}));
        let lines = (1..).zip(source.lines()).filter(|(_, text)| text.ends_with("// <"));
        client.break_at("main.nyash", lines.map(|(line, _)| json!({ "line": line })).collect());
        client.ask("configurationDone", json!({}));
        client
    }

    pub fn write(&mut self, body: &str) {
        write!(self.input, "Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    }

    pub fn send(&mut self, command: &str, arguments: Value) -> u64 {
        self.sent += 1;
        self.write(
            &json!({ "seq": self.sent, "type": "request", "command": command, "arguments": arguments })
                .to_string(),
        );
        self.sent
    }

    /// Gives a response, and keeps an event.
    #[track_caller]
    fn receive(&mut self) -> Option<Value> {
        let message = self
            .inbox
            .recv_timeout(PATIENCE)
            .unwrap_or_else(|_| panic!("no message after {:?}", self.events));
        conform(&message).unwrap_or_else(|fault| panic!("{fault} in {message}"));
        self.received += 1;
        assert_eq!(message["seq"], self.received);
        let text = || message["body"]["output"].as_str().unwrap();
        match (message["event"].as_str(), message["body"]["category"].as_str()) {
            (None, _) => return Some(message),
            (Some("output"), Some("stdout")) => self.output += text(),
            (Some("output"), Some(category)) => self.output += &format!("[{category}] {}", text()),
            _ => self.events.push_back(message),
        }
        None
    }

    #[track_caller]
    pub fn response(&mut self, seq: u64) -> Result<Value, String> {
        let response = std::iter::repeat_with(|| self.receive()).flatten().next().unwrap();
        assert_eq!(response["request_seq"], seq);
        if response["success"] == true {
            Ok(response["body"].clone())
        } else {
            Err(response["message"].as_str().unwrap().into())
        }
    }

    #[track_caller]
    pub fn request(&mut self, command: &str, arguments: Value) -> Result<Value, String> {
        let seq = self.send(command, arguments);
        self.response(seq)
    }

    #[track_caller]
    pub fn ask(&mut self, command: &str, arguments: Value) -> Value {
        self.request(command, arguments).unwrap()
    }

    /// The body of the next, which must be of that kind.
    #[track_caller]
    pub fn event(&mut self, kind: &str) -> Value {
        while self.events.is_empty() {
            assert_eq!(self.receive(), None);
        }
        let event = self.events.pop_front().unwrap();
        assert_eq!(event["event"], kind, "{event} after {:?}", self.output);
        event["body"].clone()
    }

    /// Since this was last asked.
    pub fn output(&mut self) -> String {
        std::mem::take(&mut self.output)
    }

    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        while !self.output.contains(text) {
            assert_eq!(self.receive(), None);
        }
    }

    #[track_caller]
    pub fn break_at(&mut self, file: &str, breakpoints: Value) -> Value {
        let source = json!({ "path": self.folder.path(file) });
        self.ask("setBreakpoints", json!({ "source": source, "breakpoints": breakpoints }))["breakpoints"]
            .take()
    }

    /// Waits for a stop, and gives its reason and its innermost frame, as in `step main:3`.
    #[track_caller]
    pub fn stopped(&mut self) -> String {
        let stop = self.event("stopped");
        self.task = stop["threadId"].clone();
        format!("{} {}", stop["reason"].as_str().unwrap(), self.stack()[0])
    }

    #[track_caller]
    pub fn go(&mut self, command: &str) -> String {
        self.ask(command, json!({ "threadId": self.task }));
        self.stopped()
    }

    fn frames(&mut self) -> Vec<Value> {
        self.ask("stackTrace", json!({ "threadId": self.task }))["stackFrames"].as_array().unwrap().clone()
    }

    pub fn stack(&mut self) -> Vec<String> {
        self.frames()
            .iter()
            .map(|frame| format!("{}:{}", frame["name"].as_str().unwrap(), frame["line"]))
            .collect()
    }

    pub fn frame(&mut self, number: usize) -> Value {
        self.frames()[number]["id"].take()
    }

    /// What a scope, a variable or a result opens into.
    #[track_caller]
    pub fn open(&mut self, holder: &Value) -> Vec<Value> {
        let arguments = json!({ "variablesReference": holder["variablesReference"] });
        self.ask("variables", arguments)["variables"].as_array().unwrap().clone()
    }

    pub fn scope(&mut self, frame: usize, scope: usize) -> Vec<Value> {
        let frame = self.frame(frame);
        let scopes = self.ask("scopes", json!({ "frameId": frame }));
        self.open(&scopes["scopes"][scope])
    }

    pub fn locals(&mut self, frame: usize) -> String {
        listed(&self.scope(frame, 0))
    }

    pub fn evaluate_in(&mut self, frame: usize, context: &str, expression: &str) -> Result<Value, String> {
        let frame = self.frame(frame);
        self.request("evaluate", json!({ "expression": expression, "frameId": frame, "context": context }))
    }

    /// The result, or else the error.
    pub fn evaluate(&mut self, expression: &str) -> String {
        self.evaluate_in(0, "repl", expression)
            .map_or_else(|error| error, |body| body["result"].as_str().unwrap().into())
    }

    /// Waits for the program's end, and gives its status and the rest of its output.
    #[track_caller]
    pub fn ended(mut self) -> (i64, String) {
        let status = self.event("exited")["exitCode"].as_i64().unwrap();
        self.event("terminated");
        (status, self.disconnect())
    }

    #[track_caller]
    pub fn finish(mut self) -> (i64, String) {
        self.ask("continue", json!({ "threadId": self.task }));
        self.ended()
    }

    #[track_caller]
    pub fn disconnect(mut self) -> String {
        self.ask("disconnect", json!({}));
        self.adapter.wait().prints("");
        self.output
    }

    /// As an editor that has crashed.
    pub fn vanish(self) -> Folder {
        drop(self.input);
        self.adapter.wait().prints("");
        self.folder
    }
}

pub fn listed(variables: &[Value]) -> String {
    let shown =
        |each: &Value| format!("{} = {}", each["name"].as_str().unwrap(), each["value"].as_str().unwrap());
    variables.iter().map(shown).collect::<Vec<_>>().join("; ")
}

/// Holds a message to the definition that has the name of its command or its event.
pub fn conform(message: &Value) -> Result<(), String> {
    let (name, kind) = match (message["event"].as_str(), message["command"].as_str()) {
        (Some(event), _) => (event, "Event"),
        (_, Some(command)) if message["success"] == true => (command, "Response"),
        _ => ("error", "Response"),
    };
    fits(
        message,
        &json!({ "$ref": format!("#/definitions/{}{}{kind}", name[..1].to_uppercase(), &name[1..]) }),
    )
}

/// It knows the keywords that the schema uses, and panics at any other.
fn fits(value: &Value, schema: &Value) -> Result<(), String> {
    for (keyword, rule) in schema.as_object().unwrap() {
        let rules = || rule.as_array().map_or(std::slice::from_ref(rule), Vec::as_slice).iter();
        let mut members = value.as_object().into_iter().flatten();
        let holds = match &**keyword {
            "$ref" => fits(value, SCHEMA.pointer(&rule.as_str().unwrap()[1..]).expect("a definition"))
                .map(|()| true)?,
            "allOf" => rules().try_for_each(|each| fits(value, each)).map(|()| true)?,
            "oneOf" => rules().filter(|each| fits(value, each).is_ok()).count() == 1,
            "type" => rules().any(|name| match name.as_str().unwrap() {
                "object" => value.is_object(),
                "array" => value.is_array(),
                "string" => value.is_string(),
                "boolean" => value.is_boolean(),
                "integer" => value.is_i64(),
                "number" => value.is_number(),
                _ => value.is_null(),
            }),
            "enum" => rules().any(|each| each == value),
            "required" => {
                !value.is_object() || rules().all(|name| value.get(name.as_str().unwrap()).is_some())
            }
            "properties" => members
                .try_for_each(|(name, member)| rule.get(name).map_or(Ok(()), |each| fits(member, each)))
                .map(|()| true)?,
            "additionalProperties" if rule.is_object() => {
                members.try_for_each(|(_, member)| fits(member, rule)).map(|()| true)?
            }
            "additionalProperties" => *rule == true,
            "items" => {
                value.as_array().into_iter().flatten().try_for_each(|item| fits(item, rule)).map(|()| true)?
            }
            "minimum" => !value.is_number() || value.as_f64() >= rule.as_f64(),
            "maximum" => !value.is_number() || value.as_f64() <= rule.as_f64(),
            "format" => *rule != "int32" || value.as_i64().is_none_or(|number| i32::try_from(number).is_ok()),
            "title" | "description" | "_enum" | "enumDescriptions" => true,
            _ => panic!("the schema has the keyword {keyword}"),
        };
        if !holds {
            return Err(format!("{value} breaks {keyword}: {rule}"));
        }
    }
    Ok(())
}
