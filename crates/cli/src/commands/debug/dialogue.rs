//! The commands of one stop, and their answers as text.

use std::ops::Range;
use std::path::Path;

use nyash::Span;
use nyash::kernel::Value;
use nyash_debug::{
    Breakpoint, Care, Controls, Errors, Frame, Part, Reason, Resume, Step, Stop, Target, TaskId,
};
use nyash_syntax::{FileId, Location};

/// So many items, frames or tasks are listed at once.
const PAGE: usize = 40;
/// The lines that `list` shows on each side.
const CONTEXT: u32 = 5;

pub struct Command {
    pub name: &'static str,
    short: &'static str,
    /// In square brackets if it may be left out.
    operand: &'static str,
    help: &'static str,
}

const fn command(
    name: &'static str,
    short: &'static str,
    operand: &'static str,
    help: &'static str,
) -> Command {
    Command { name, short, operand, help }
}

pub const COMMANDS: [Command; 22] = [
    command("continue", "c", "", "Run on; Ctrl-C pauses"),
    command("next", "n", "", "Run to the next line of this call"),
    command("step", "s", "", "Run to the next line, also into a call"),
    command("finish", "f", "", "Run until this call returns"),
    command(
        "break",
        "b",
        "[PLACE [if COND]]",
        "Stop at LINE, FILE:LINE or FUNCTION; alone, list the breakpoints",
    ),
    command("delete", "d", "NUMBER", "Remove a breakpoint"),
    command("catch", "", "all|uncaught|none", "Choose the errors to stop at"),
    command("where", "bt", "", "Show the calls"),
    command("up", "", "", "Look at the caller"),
    command("down", "", "", "Look at the callee"),
    command("frame", "", "NUMBER", "Look at that call"),
    command("task", "", "[NUMBER]", "Look at that task; alone, list the tasks"),
    command("list", "l", "[LINE]", "Show the source"),
    command("locals", "", "", "Show the variables of the call"),
    command("globals", "", "", "Show the globals and the static boxes"),
    command("print", "p", "EXPRESSION", "Show its value, as does any line that is no command"),
    command("open", "o", "EXPRESSION", "Show its fields and items"),
    command("more", "", "", "Show the next page of items, calls or tasks"),
    command("holders", "", "EXPRESSION", "Show what keeps that box alive"),
    command("detach", "", "", "Run to the end without stopping"),
    command("quit", "q", "", "End the program, with its clean-up, as Ctrl-D does"),
    command("help", "h", "", "Show this"),
];

pub enum Answer {
    Text(String),
    Resume(Resume),
    Detach,
    Quit,
}

#[derive(Clone)]
enum Listing {
    Items(Value),
    Frames,
    Tasks,
}

pub struct Dialogue<'a> {
    stop: &'a Stop<'a>,
    controls: &'a Controls,
    task: TaskId,
    frames: Vec<Frame<'a>>,
    selected: usize,
    /// What `more` goes on with, and from where.
    rest: Option<(Listing, usize)>,
}

impl<'a> Dialogue<'a> {
    pub fn new(stop: &'a Stop<'a>, controls: &'a Controls) -> Self {
        let frames = stop.frames(stop.task).unwrap_or_default();
        Self { stop, controls, task: stop.task, frames, selected: 0, rest: None }
    }

    pub fn opening(&self) -> String {
        let why = match &self.stop.reason {
            Reason::Entry | Reason::Step => String::new(),
            Reason::Pause => "\nPaused\n".into(),
            Reason::Asked => "Stopped by env.debug.stop()\n".into(),
            Reason::Breakpoints(ids) => ids.iter().map(|id| format!("Breakpoint {id}\n")).collect(),
            Reason::BadCondition(id, message) => {
                format!("The condition of breakpoint {id} has failed: {message}\n")
            }
            Reason::Error { error, is_caught, .. } => {
                format!(
                    "{} {}\n",
                    if *is_caught { "Raised" } else { "Uncaught" },
                    self.stop.viewer().summary(error)
                )
            }
        };
        why + &self.here()
    }

    pub fn names(&self) -> Vec<String> {
        let locals = self.frame().map(|frame| self.stop.locals(frame.id)).unwrap_or_default();
        locals.into_iter().chain(self.stop.globals()).map(|part| part.name).collect()
    }

    /// With what an empty line does next.
    pub fn answer(&mut self, line: &str) -> (Result<Answer, String>, &'static str) {
        let (word, operand) = line.split_once(char::is_whitespace).map_or((line, ""), |(a, b)| (a, b.trim()));
        let named = COMMANDS.iter().find(|command| word == command.name || word == command.short);
        // `n + 1` is an expression.
        let (name, operand) = match named.filter(|command| operand.is_empty() || !command.operand.is_empty())
        {
            _ if line.is_empty() => return (Ok(Answer::Text(String::new())), ""),
            Some(command) if operand.is_empty() && command.operand.starts_with(char::is_alphabetic) => {
                return (Err(format!("`{}` needs {}", command.name, command.operand)), "");
            }
            Some(command) => (command.name, operand),
            None => ("", line),
        };
        let step = |step| Answer::Resume(Resume::Step(step, self.frame().ok().map(|frame| frame.id)));
        let answer = match name {
            "continue" => Answer::Resume(Resume::Continue),
            "next" => step(Step::Over),
            "step" => step(Step::In),
            "finish" => step(Step::Out),
            "detach" => Answer::Detach,
            "quit" => Answer::Quit,
            _ => {
                self.rest.take_if(|_| name != "more");
                let text = self.tell(name, operand).map(Answer::Text);
                return (text, if self.rest.is_some() { "more" } else { "" });
            }
        };
        (Ok(answer), name)
    }

    fn tell(&mut self, name: &str, operand: &str) -> Result<String, String> {
        let (stop, viewer) = (self.stop, self.stop.viewer());
        let number =
            || operand.parse::<u32>().map_err(|_| format!("`{name}` needs a number, not `{operand}`"));
        Ok(match name {
            "break" if operand.is_empty() => or_else(
                self.controls.breakpoints().iter().map(|each| self.describe(each)).collect(),
                "No breakpoints",
            ),
            "break" => self.describe(&self.add_breakpoint(operand)?),
            "delete" if self.controls.remove(number()?) => String::new(),
            "delete" => return Err(format!("there is no breakpoint {operand}")),
            "catch" => {
                self.controls.stop_at(match operand {
                    "all" => Errors::All,
                    "uncaught" => Errors::Uncaught,
                    "none" => Errors::None,
                    _ => return Err(format!("`catch` needs all, uncaught or none, not `{operand}`")),
                });
                String::new()
            }
            "where" => self.page(Listing::Frames, 0),
            "up" => self.select(self.selected + 1, "this is the outermost call")?,
            "down" => self.select(self.selected.wrapping_sub(1), "this is the innermost call")?,
            "frame" => self.select(number()? as usize, "there is no such call; `where` lists them")?,
            "task" if operand.is_empty() => self.page(Listing::Tasks, 0),
            "task" => {
                self.frames = stop.frames(number()?).ok_or("there is no such task; `task` lists them")?;
                (self.task, self.selected) = (number()?, 0);
                self.here()
            }
            "list" => {
                let place = self.frame()?.place;
                let line = if operand.is_empty() { self.line_of(place) } else { number()? };
                let lines = line.saturating_sub(CONTEXT).max(1)..line.saturating_add(CONTEXT + 1);
                or_else(self.source(place, lines), "The file has no such line")
            }
            "locals" => or_else(self.parts(stop.locals(self.frame()?.id)), "No variables"),
            "globals" => or_else(self.parts(stop.globals()), "No globals"),
            "print" => viewer.summary(&self.evaluate(operand)?) + "\n",
            "open" => {
                let value = self.evaluate(operand)?;
                let parts = self.parts(viewer.fields(&value)) + &self.page(Listing::Items(value.clone()), 0);
                or_else(parts, &viewer.summary(&value))
            }
            "more" => {
                let (listing, start) = self.rest.take().ok_or("there is no more")?;
                self.page(listing, start)
            }
            "holders" => stop.holders(&self.evaluate(operand)?).join("\n") + "\n",
            "help" => {
                let line = |Command { name, short, operand, help }: &Command| {
                    let names =
                        if short.is_empty() { (*name).to_owned() } else { format!("{name}, {short}") };
                    format!("{:<29}{help}\n", format!("{names} {operand}"))
                };
                COMMANDS.iter().map(line).collect::<String>()
                    + "\nAn empty line repeats a step, or shows the next page.\n"
            }
            _ => {
                let hint = |message| match nyash_syntax::suggest(
                    operand.split(' ').next().unwrap_or_default(),
                    COMMANDS.map(|each| each.name),
                ) {
                    Some(command) if !operand.starts_with(command) => {
                        format!("{message}\nThere is a command `{command}`; `help` lists them all")
                    }
                    _ => message,
                };
                viewer.summary(&self.evaluate(operand).map_err(hint)?) + "\n"
            }
        })
    }

    fn frame(&self) -> Result<Frame<'a>, String> {
        self.frames
            .get(self.selected)
            .copied()
            .ok_or_else(|| "this task is in none of the program's code".into())
    }

    fn select(&mut self, number: usize, refusal: &str) -> Result<String, String> {
        self.frames.get(number).ok_or(refusal)?;
        self.selected = number;
        Ok(self.here())
    }

    fn evaluate(&self, text: &str) -> Result<Value, String> {
        self.stop.evaluate(self.frame().ok().map(|frame| frame.id), text, Care::MayRunCode)
    }

    fn add_breakpoint(&self, operand: &str) -> Result<Breakpoint, String> {
        let (place, condition) =
            operand.split_once(" if ").map_or((operand, None), |(a, b)| (a.trim(), Some(b)));
        let (file, line) = place.rsplit_once(':').map_or((None, place), |(file, line)| (Some(file), line));
        let target = match (file, line.parse()) {
            (Some(file), Ok(line)) => Target::Place(self.file_named(file)?, Location { line, column: 1 }),
            (None, Ok(line)) => Target::Place(self.frame()?.place.file, Location { line, column: 1 }),
            (Some(_), Err(_)) => return Err(format!("`{line}` is not the number of a line")),
            (None, Err(_)) => Target::Function(place),
        };
        self.controls.add(target, condition)
    }

    /// By its path, or by the end of that.
    fn file_named(&self, name: &str) -> Result<FileId, String> {
        let sources = &self.stop.program().sources;
        let alike: Vec<_> =
            sources.files().filter(|&id| Path::new(sources.name(id)).ends_with(name)).collect();
        match (self.controls.file_at(Path::new(name)), &alike[..]) {
            (Some(file), _) | (None, &[file]) => Ok(file),
            (None, []) => Err(format!("the program has no file {name}")),
            (None, all) => Err(format!(
                "{name} may be {}",
                all.iter().map(|&id| sources.name(id)).collect::<Vec<_>>().join(" or ")
            )),
        }
    }

    fn describe(&self, breakpoint: &Breakpoint) -> String {
        let condition = breakpoint.condition().map(|text| format!(" if {text}")).unwrap_or_default();
        format!("Breakpoint {} at {}{condition}\n", breakpoint.id, self.place(breakpoint.place))
    }

    fn line_of(&self, place: Span) -> u32 {
        self.stop.program().sources.location(place).line
    }

    fn place(&self, place: Span) -> String {
        format!("{}:{}", self.stop.program().sources.name(place.file), self.line_of(place))
    }

    fn call(&self, frame: &Frame) -> String {
        format!("{} ({})", frame.name, self.place(frame.place))
    }

    fn here(&self) -> String {
        let Ok(frame) = self.frame() else { return "in none of the program's code\n".into() };
        let task = if self.task == nyash_debug::MAIN_TASK {
            String::new()
        } else {
            format!(" in task {}", self.task)
        };
        let line = self.line_of(frame.place);
        format!("at {}{task}\n{}", self.call(&frame), self.source(frame.place, line..line + 1))
    }

    fn source(&self, place: Span, lines: Range<u32>) -> String {
        let (text, current) = (self.stop.program().sources.text(place.file), self.line_of(place));
        let shown = lines.clone().zip(text.lines().skip(lines.start as usize - 1)).map(|(number, line)| {
            // A control character in the source is no command for the terminal.
            let line = line.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}");
            format!("{}{number:>4}  {line}", mark(number == current)).trim_end().to_owned() + "\n"
        });
        shown.collect()
    }

    fn parts(&self, parts: Vec<Part>) -> String {
        parts
            .iter()
            .map(|part| format!("{} = {}\n", part.name, self.stop.viewer().summary(&part.value)))
            .collect()
    }

    fn page(&mut self, listing: Listing, start: usize) -> String {
        let (stop, end) = (self.stop, start + PAGE);
        let (mut text, total) = match &listing {
            Listing::Items(value) => {
                (self.parts(stop.viewer().items(value, start..end)), stop.viewer().length(value).unwrap_or(0))
            }
            Listing::Frames => {
                let line = |(number, frame)| {
                    format!("{}{number:>3}  {}\n", mark(number == self.selected), self.call(frame))
                };
                (self.frames.iter().enumerate().skip(start).take(PAGE).map(line).collect(), self.frames.len())
            }
            Listing::Tasks => {
                let tasks = stop.tasks();
                let lines = tasks.iter().skip(start).take(PAGE).map(|task| {
                    let frames = stop.frames(task.id).unwrap_or_default();
                    let place =
                        frames.first().map(|frame| format!(", at {}", self.call(frame))).unwrap_or_default();
                    format!("{}{:>3}  {}{place}\n", mark(task.id == self.task), task.id, task.name)
                });
                (lines.collect(), tasks.len())
            }
        };
        if total > end {
            text += &format!("... and {} more; `more` shows them\n", total - end);
            self.rest = Some((listing, end));
        }
        text
    }
}

fn mark(is_current: bool) -> char {
    if is_current { '>' } else { ' ' }
}

fn or_else(text: String, otherwise: &str) -> String {
    if text.is_empty() { format!("{otherwise}\n") } else { text }
}
