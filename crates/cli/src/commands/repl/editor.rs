//! The line editor of the prompt and the debugger, and its history file.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io::{self, ErrorKind, IsTerminal};
use std::path::PathBuf;
use std::rc::Rc;

use nyash::Prompt;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Context, Helper};

use super::complete::complete;
use super::highlight::highlight;
use crate::failure::Failure;
use crate::style::{self, paint};
use crate::{signals, stdio};

/// In the home folder.
const HISTORY_FILE: &str = ".nyash_history";
const HISTORY_LENGTH: usize = 1000;

pub struct Editor {
    inner: rustyline::Editor<Language, FileHistory>,
    history_file: Option<PathBuf>,
}

pub enum Entry {
    Text(String),
    /// By Ctrl-C.
    Dropped,
    /// After Ctrl-D.
    End,
}

/// Given the text before the cursor: where its last word starts, and what that may become.
type Completion = dyn Fn(&str) -> (usize, Vec<String>);

impl Editor {
    pub fn new(prompt: Rc<RefCell<Prompt>>) -> Result<Self, Failure> {
        Self::with(HISTORY_FILE, Box::new(move |before| complete(&prompt.borrow(), before)), super::goes_on)
    }

    /// For entries of one line, with a history file of that name in the home folder.
    pub fn for_commands(
        history: &str,
        complete: impl Fn(&str) -> (usize, Vec<String>) + 'static,
    ) -> Result<Self, Failure> {
        Self::with(history, Box::new(complete), |_| false)
    }

    fn with(history: &str, complete: Box<Completion>, goes_on: fn(&str) -> bool) -> Result<Self, Failure> {
        // With stdout in a file or a pipe, what is typed must still be seen.
        let behavior = if io::stdout().is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm };
        let config = Config::builder().completion_type(CompletionType::List).behavior(behavior);
        let config = config.max_history_size(HISTORY_LENGTH).map_err(unusable)?.build();
        let mut inner = rustyline::Editor::with_config(config).map_err(unusable)?;
        inner.set_helper(Some(Language { complete, goes_on, colours: stdio::colours_output() }));
        let mut editor = Self { inner, history_file: std::env::home_dir().map(|home| home.join(history)) };
        editor.with_history_file(|inner, file| match inner.load_history(file) {
            Err(ReadlineError::Io(error)) if error.kind() == ErrorKind::NotFound => Ok(()),
            loaded => loaded,
        });
        Ok(editor)
    }

    /// Gives nothing after Ctrl-D.
    pub fn read_entry(&mut self) -> Result<Option<String>, Failure> {
        Ok(match self.read("> ")? {
            Entry::Text(entry) => Some(entry),
            Entry::Dropped => Some(String::new()),
            Entry::End => None,
        })
    }

    pub fn read(&mut self, prompt: &str) -> Result<Entry, Failure> {
        match self.inner.readline(prompt) {
            Err(_) if signals::is_dying() => Ok(Entry::End),
            Ok(entry) => {
                self.inner.add_history_entry(&entry).map_err(unusable)?;
                self.with_history_file(|inner, file| inner.append_history(file));
                Ok(Entry::Text(entry))
            }
            Err(ReadlineError::Eof) => Ok(Entry::End),
            Err(ReadlineError::Interrupted) => Ok(Entry::Dropped),
            Err(ReadlineError::Io(error)) if error.kind() == ErrorKind::InvalidData => {
                stdio::print_error("error: the terminal sent bytes that are not UTF-8\n");
                Ok(Entry::Dropped)
            }
            Err(error) => Err(unusable(error)),
        }
    }

    /// After a failure the file is left alone, and the history lasts only as long as the process.
    fn with_history_file(
        &mut self,
        work: impl FnOnce(&mut rustyline::Editor<Language, FileHistory>, &PathBuf) -> rustyline::Result<()>,
    ) {
        if let Some(file) = &self.history_file
            && let Err(error) = work(&mut self.inner, file)
        {
            stdio::print_error(&format!("warning: cannot keep the history in {}: {error}\n", file.display()));
            self.history_file = None;
        }
    }
}

fn unusable(error: ReadlineError) -> Failure {
    Failure::message(format!("cannot use the terminal: {error}"))
}

/// What the editor needs to know of Nyash.
struct Language {
    complete: Box<Completion>,
    goes_on: fn(&str) -> bool,
    colours: bool,
}

impl Helper for Language {}

impl Hinter for Language {
    type Hint = String;
}

impl Completer for Language {
    type Candidate = String;

    fn complete(&self, text: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        Ok((self.complete)(&text[..cursor]))
    }
}

impl Validator for Language {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if (self.goes_on)(context.input()) {
            ValidationResult::Incomplete
        } else {
            ValidationResult::Valid(None)
        })
    }
}

impl Highlighter for Language {
    fn highlight<'a>(&self, text: &'a str, _: usize) -> Cow<'a, str> {
        if self.colours { highlight(text).into() } else { text.into() }
    }

    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        paint(style::HEADING, prompt).into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        self.colours && kind != CmdKind::MoveCursor
    }
}
