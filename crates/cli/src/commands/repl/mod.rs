//! `nyash repl`: reads entries, from a line editor or a pipe, and gives them to a [`Prompt`].

mod complete;
mod editor;
mod highlight;

use std::cell::RefCell;
use std::io::{self, IsTerminal};
use std::rc::Rc;

use clap::Args;
use nyash::kernel::READER_GONE;
use nyash::{Backend, Error, Halt, Host, Nyash, Prompt};

pub use self::editor::{Editor, Entry};
use crate::failure::{Failure, Outcome};
use crate::options::{Options, backend_parser};
use crate::running::show_statistics;
use crate::signals::AtStake;
use crate::stdio::StandardHost;
use crate::{signals, stdio};

pub const EXAMPLES: &str = "\
Examples:
  nyash repl                              Type code and see its values; `.help` lists the keys
  nyash repl --sandbox --timeout 5        No files or processes, and five seconds for each entry
  echo '6 * 7' | nyash repl               Read the entries from a pipe";

const COMMANDS: [&str; 3] = [".exit", ".help", ".reset"];

const HELP: &str = "\
.help     Show this
.reset    Forget every variable and declaration
.exit     Leave, as Ctrl-D does

Tab       Complete a name or a method
Up, Down  Go through the history; Ctrl-R searches it
Ctrl-C    Drop what is typed, or stop the code that is running

An entry goes on over several lines until its brackets are closed.
Variables stay, and a function or a box can be declared again.
";

// LLVM compiles only whole programs, so its flags are not offered.
#[derive(Args)]
#[command(mut_arg("backend", |flag| {
    flag.value_parser(backend_parser(Backend::ALL.into_iter().filter(|&backend| backend != Backend::Llvm)))
}))]
#[command(mut_arg("clang", |flag| flag.hide(true)))]
pub struct Arguments {
    #[command(flatten)]
    pub options: Options,
}

struct Repl<'a> {
    options: &'a Options,
    compiler: Nyash,
    host: Rc<StandardHost>,
    /// The editor looks into it to complete names.
    prompt: Rc<RefCell<Prompt>>,
    has_failed: bool,
}

pub fn main(options: &Options) -> Outcome {
    // A signal between entries ends the prompt as `.exit` does.
    let _guard = signals::put_off();
    let compiler = options.compiler()?;
    let host = Rc::new(StandardHost::new(options.limits.max_memory));
    let prompt = Rc::new(RefCell::new(compiler.prompt(host.clone(), options.limits.max_memory)?));
    let mut repl = Repl { options, compiler, host: host.clone(), prompt, has_failed: false };
    if !io::stdin().is_terminal() {
        let status = repl.run(|| read_entry(&host))?;
        return Ok(status.filter(|&status| status != 0).unwrap_or(repl.has_failed.into()));
    }
    signals::enter_terminal_prompt();
    let mut editor = Editor::new(repl.prompt.clone())?;
    stdio::print_error(concat!(
        "Nyash ",
        env!("CARGO_PKG_VERSION"),
        ". Type .help for help, or .exit to leave.\n"
    ));
    Ok(repl.run(|| editor.read_entry())?.unwrap_or(0))
}

/// Lines come through the host, so that code which reads stdin gets those that follow it.
fn read_entry(host: &StandardHost) -> Result<Option<String>, Failure> {
    let next = || loop {
        match host.read_line() {
            Err(_) if signals::is_dying() => return Ok(None),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            line => return line.map_err(|error| Failure::message(format!("cannot read stdin: {error}"))),
        }
    };
    let Some(mut entry) = next()? else { return Ok(None) };
    while goes_on(&entry)
        && let Some(line) = next()?
    {
        entry.extend(["\n", &line]);
    }
    Ok(Some(entry))
}

/// Whether the entry needs another line.
fn goes_on(entry: &str) -> bool {
    before_exit(entry).is_none() && Prompt::is_unfinished(entry)
}

/// The unfinished entry that a last line of `.exit` abandons. Inside a string or a comment, that line is only text.
fn before_exit(entry: &str) -> Option<&str> {
    let (before, _) = entry.rsplit_once('\n').filter(|(_, last)| last.trim() == ".exit")?;
    // Anywhere else, this character is a mistake.
    let is_in_text = Prompt::is_unfinished(&format!("{before}\n\u{1}"));
    (!is_in_text && Prompt::is_unfinished(before)).then_some(before)
}

impl Repl<'_> {
    /// Gives the status of an `exit`, if that is what ended it.
    fn run(
        &mut self,
        mut read_entry: impl FnMut() -> Result<Option<String>, Failure>,
    ) -> Result<Option<i32>, Failure> {
        let mut status = None;
        while status.is_none()
            && !signals::is_dying()
            && !stdio::has_lost_reader()
            && let Some(entry) = read_entry()?
            && !signals::is_dying()
        {
            match entry.trim() {
                "" => {}
                ".exit" => break,
                ".help" => stdio::print(HELP)?,
                ".reset" => status = self.reset(),
                word if word.strip_prefix('.').is_some_and(|name| name.chars().all(char::is_alphabetic)) => {
                    self.fail(Error::Setup(format!(
                        "no command `{word}`; there are {}",
                        COMMANDS.join(", ")
                    )));
                }
                _ if let Some(unfinished) = before_exit(&entry) => {
                    // As at the end of the input, this says why the entry does not run.
                    status = self.enter(unfinished)?;
                    break;
                }
                _ => status = self.enter(&entry)?,
            }
        }
        Ok(self.finish().or(status))
    }

    fn enter(&mut self, entry: &str) -> Result<Option<i32>, Failure> {
        let result = self.watched(|prompt| {
            let result = match prompt.enter(entry) {
                Err(Error::Exit(_)) if stdio::is_stopping() => Err(Error::Halted(Halt::Interrupted)),
                result => result,
            };
            show_statistics(prompt.jit_settings(), || prompt.jit_stats());
            result
        });
        match result {
            Ok(None) => {}
            Ok(Some(value)) if stdio::colours_output() => {
                stdio::print(&(highlight::highlight(&value) + "\n"))?
            }
            Ok(Some(value)) => stdio::print(&(value + "\n"))?,
            // The status is then 141, unless an entry has failed.
            Err(Error::Exit(READER_GONE)) if stdio::has_lost_reader() => {}
            Err(Error::Exit(status)) => return Ok(Some(status)),
            Err(Error::Halted(Halt::Interrupted)) if signals::is_dying() => {}
            // The terminal has echoed `^C`.
            Err(Error::Halted(Halt::Interrupted)) => stdio::print_error("\nInterrupted\n"),
            Err(error) => self.fail(error),
        }
        Ok(None)
    }

    /// The project file is read again. If that fails, the old session stays.
    fn reset(&mut self) -> Option<i32> {
        let fresh = self.compiler.prompt(self.host.clone(), self.options.limits.max_memory);
        let fresh = fresh.map_err(|error| self.fail(error)).ok()?;
        let status = self.finish();
        self.prompt.replace(fresh);
        status
    }

    /// Gives the status of an `exit` in a finaliser.
    fn finish(&mut self) -> Option<i32> {
        self.watched(Prompt::finish);
        self.has_failed |= self.prompt.borrow().has_reported();
        self.prompt.borrow().take_late_exit()
    }

    fn fail(&mut self, error: Error) {
        self.has_failed = true;
        stdio::report(&error.into());
    }

    /// Runs Nyash code within reach of Ctrl-C and the time limit.
    fn watched<R>(&self, work: impl FnOnce(&mut Prompt) -> R) -> R {
        let prompt = &mut *self.prompt.borrow_mut();
        let watch = signals::watch(prompt.interrupter(), self.options.limits.timeout, AtStake::Variables);
        let result = work(prompt);
        drop(watch);
        self.host.end_line();
        result
    }
}
