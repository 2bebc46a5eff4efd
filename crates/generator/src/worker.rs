//! Comparing in a child process, which is replaced when it dies. Each message is one line of JSON.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Engine, Fault, Kind, compare};

/// How long one engine may take. A program needs milliseconds, but the machine may be busy.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
enum Reply {
    Starting(Engine),
    Panicked(String),
    Done(Result<(), Fault>),
}

pub struct Worker {
    command: PathBuf,
    process: Option<Process>,
}

struct Process {
    child: Child,
    replies: Receiver<Reply>,
}

impl Worker {
    /// `command` must call [`serve`] when it is given the argument `serve`.
    pub fn new(command: impl Into<PathBuf>) -> Self {
        Self { command: command.into(), process: None }
    }

    /// The outer error is a failure to start the process or to reach it.
    pub fn compare(&mut self, source: &str, engines: &[Engine]) -> io::Result<Result<(), Fault>> {
        let mut process = self.process.take().map_or_else(|| Process::start(&self.command), Ok)?;
        let requests = process.child.stdin.as_mut().expect("it is piped");
        requests.write_all((serde_json::to_string(&(source, engines))? + "\n").as_bytes())?;
        let (mut engine, mut panics) = (Engine::Interpreter, String::new());
        let (kind, detail) = loop {
            match process.replies.recv_timeout(PATIENCE) {
                Ok(Reply::Starting(next)) => engine = next,
                Ok(Reply::Panicked(message)) => panics += &format!("\n{message}"),
                Ok(Reply::Done(Ok(()))) if panics.is_empty() => {
                    self.process = Some(process);
                    return Ok(Ok(()));
                }
                Ok(Reply::Done(Err(fault))) if panics.is_empty() => {
                    // After any other fault its heap may be corrupt, which the next program must not be blamed for.
                    self.process = (fault.kind == Kind::Refused).then_some(process);
                    return Ok(Err(fault));
                }
                Ok(Reply::Done(_)) => break (Kind::Crash, "a panic".to_owned()),
                Err(RecvTimeoutError::Timeout) => break (Kind::Hang, format!("no end after {PATIENCE:?}")),
                Err(RecvTimeoutError::Disconnected) => {
                    // A false claim is named there.
                    let last_words = io::read_to_string(process.child.stderr.take().expect("it is piped"))?;
                    break (Kind::Crash, format!("{}\n{last_words}", process.child.wait()?));
                }
            }
        };
        Ok(Err(Fault { engine, kind, detail: detail + &panics }))
    }
}

impl Process {
    fn start(command: &Path) -> io::Result<Self> {
        let mut child = Command::new(command)
            .arg("serve")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (lines, (sender, replies)) =
            (BufReader::new(child.stdout.take().expect("it is piped")).lines(), channel());
        std::thread::spawn(move || {
            let mut received = lines.map_while(|line| serde_json::from_str(&line.ok()?).ok());
            _ = received.try_for_each(|reply| sender.send(reply));
        });
        Ok(Self { child, replies })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// The child's side: answers the requests on stdin until it is closed.
pub fn serve() -> io::Result<()> {
    fn reply(reply: Reply) {
        // If the parent has gone, the next read ends the loop.
        _ = writeln!(io::stdout(), "{}", serde_json::json!(reply));
    }
    std::panic::set_hook(Box::new(|panic| reply(Reply::Panicked(panic.to_string()))));
    for request in io::stdin().lines() {
        let (source, engines): (String, Vec<Engine>) = serde_json::from_str(&request?)?;
        reply(Reply::Done(compare(&source, &engines, |engine| reply(Reply::Starting(engine)))));
    }
    Ok(())
}
