//! `nyash debug`: the debugger in a terminal.
//!
//! It speaks on stderr, so that stdout is the program's alone. Without a terminal it reads its commands through the program's host, so
//! each of the two gets the lines that follow what the other has taken.

mod dialogue;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use clap::{Args, ValueHint};
use nyash::{Host, Interrupter, Nyash, Observation, Source, WholeRun};
use nyash_debug::{Controls, Debugger, FrontEnd, Resume, Stop};

use self::dialogue::{Answer, COMMANDS, Dialogue};
use super::repl::{Editor, Entry};
use crate::failure::{Failure, Outcome};
use crate::options::in_project;
use crate::running::text;
use crate::signals::{self, AtStake, Watch};
use crate::stdio::{self, StandardHost};

pub const EXAMPLES: &str = "\
Examples:
  nyash debug report.nyash sales.csv      Stop at the first statement; `help` lists the commands
  nyash debug -x continue report.nyash    Run up to an `env.debug.stop()` or an uncaught error
  nyash debug -x 'break 12 if n > 3' -x continue report.nyash";

/// In the home folder.
const HISTORY_FILE: &str = ".nyash_debug_history";

#[derive(Args)]
pub struct Arguments {
    /// The program, then the arguments of its `main`
    #[arg(value_name = "FILE", required = true, trailing_var_arg = true, value_hint = ValueHint::FilePath)]
    file: Vec<OsString>,
    /// A command to carry out before any is read; may be given several times
    #[arg(short = 'x', long, value_name = "COMMAND")]
    execute: Vec<String>,
    /// The project file, in place of the nearest nyash.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Allow no files, processes, environment or shared libraries
    #[arg(long)]
    sandbox: bool,
    /// Load no shared libraries [env: NYASH_DISABLE_PLUGINS]
    #[arg(long)]
    no_plugins: bool,
}

struct Terminal {
    controls: Arc<Controls>,
    host: Rc<StandardHost>,
    editor: Option<RefCell<Editor>>,
    /// What Tab offers after a command.
    names: Rc<RefCell<Vec<String>>>,
    given: RefCell<VecDeque<String>>,
    /// What an empty line does.
    repeated: Cell<&'static str>,
    interrupter: RefCell<Option<Interrupter>>,
    watch: Cell<Option<Watch>>,
    has_quit: Cell<bool>,
}

pub fn main(arguments: Arguments, after_run: Option<&dyn Fn(&WholeRun)>) -> Outcome {
    let (file, words) = arguments.file.split_first().expect("the parser requires a file");
    let words = if words.first().is_some_and(|word| word == "--") { &words[1..] } else { words };
    let args = words.iter().map(text).collect::<Result<Vec<_>, _>>()?;
    let compiler = Nyash::new().sandbox(arguments.sandbox).fetcher(crate::packages::fetcher());
    let compiler = in_project(compiler, arguments.config.as_deref(), arguments.no_plugins);
    let program = compiler.observed(Observation::Frames).compile(Source::read(file)?)?;

    let controls = Arc::new(Controls::new(program.runtime().clone()));
    let names = Rc::<RefCell<Vec<String>>>::default();
    let _guard = signals::put_off();
    let editor = io::stdin().is_terminal().then(|| {
        signals::enter_debugger(controls.pause().clone());
        let names = names.clone();
        Editor::for_commands(HISTORY_FILE, move |before| complete(&names.borrow(), before)).map(RefCell::new)
    });
    let terminal = Rc::new(Terminal {
        controls: controls.clone(),
        host: Rc::new(StandardHost::new(None)),
        editor: editor.transpose()?,
        names,
        given: RefCell::new(arguments.execute.into()),
        repeated: Cell::new(""),
        interrupter: RefCell::default(),
        watch: Cell::default(),
        has_quit: Cell::new(false),
    });
    let debugger = Rc::new(Debugger::new(controls, terminal.clone(), true));
    let session = program.session_builder().host(terminal.host.clone()).args(args).observer(debugger);
    let session = session.build_whole_run()?;
    terminal.interrupter.replace(Some(session.interrupter()));

    terminal.watch();
    let status = session.run()?;
    terminal.watch.take();
    after_run.inspect(|after_run| after_run(&session));
    if terminal.has_quit.get() {
        return Ok(0);
    }
    if !terminal.controls.is_detached() {
        terminal.host.end_line();
        stdio::print_error(&format!("The program has ended with status {status}.\n"));
    }
    Ok(status)
}

fn complete(names: &[String], before: &str) -> (usize, Vec<String>) {
    let start = before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
    let commands = COMMANDS.iter().map(|command| command.name).filter(|_| before[..start].trim().is_empty());
    let names = names.iter().map(String::as_str).filter(|_| !before[..start].ends_with('.'));
    (
        start,
        commands.chain(names).filter(|name| name.starts_with(&before[start..])).map(String::from).collect(),
    )
}

impl Terminal {
    fn watch(&self) {
        let interrupter = self.interrupter.borrow().clone();
        self.watch.set(interrupter.map(|interrupter| signals::watch(interrupter, None, AtStake::CleanUp)));
    }

    fn read(&self) -> Result<Entry, Failure> {
        if let Some(given) = self.given.borrow_mut().pop_front() {
            return Ok(Entry::Text(given));
        }
        self.host.end_line();
        if let Some(editor) = &self.editor {
            // The editor has a handler of its own, by which a signal ends its read.
            self.watch.take();
            let entry = editor.borrow_mut().read("(debug) ");
            self.watch();
            return entry;
        }
        self.host.let_reads_block(true);
        match self.host.read_line() {
            Ok(line) => Ok(line.map_or(Entry::End, Entry::Text)),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(Entry::Dropped),
            Err(error) => Err(Failure::message(format!("cannot read stdin: {error}"))),
        }
    }

    /// Ends the program in good order, as SIGTERM does.
    fn quit(&self) {
        self.has_quit.set(true);
        for interrupter in self.interrupter.borrow().iter() {
            while !interrupter.try_signal(nyash_os::SIGTERM) {}
        }
    }
}

impl FrontEnd for Terminal {
    fn stopped(&self, stop: &Stop) -> Resume {
        let mut dialogue = Dialogue::new(stop, &self.controls);
        self.host.end_line();
        stdio::print_error(&dialogue.opening());
        while !signals::is_dying() {
            self.names.replace(dialogue.names());
            let line = match self.read().inspect_err(|failure| _ = stdio::report(failure)) {
                Ok(Entry::Text(line)) if line.trim().is_empty() => self.repeated.get().into(),
                Ok(Entry::Text(line)) => line,
                Ok(Entry::Dropped) => continue,
                Ok(Entry::End) | Err(_) => "quit".into(),
            };
            let (answer, repeated) = dialogue.answer(line.trim());
            self.repeated.set(repeated);
            self.host.end_line();
            match answer {
                Ok(Answer::Text(text)) => stdio::print_error(&text),
                Ok(Answer::Resume(resume)) => return resume,
                Ok(Answer::Detach) => break,
                Ok(Answer::Quit) => {
                    self.quit();
                    break;
                }
                Err(message) => stdio::print_error(&format!("error: {message}\n")),
            }
        }
        self.controls.detach();
        // So that Ctrl-C ends the program.
        self.controls.pause().store(true, SeqCst);
        Resume::Continue
    }
}
