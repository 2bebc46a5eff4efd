//! What a DeadlockError says.
//!
//! Only an error on its way out learns of the calls that it leaves, so the message can say no more than where each task began. But an
//! error that ends the run has the tasks cancelled before it is reported, and the report has the calls that they were cancelled in.

use nyash_model::{Program, Span};

use crate::errors::describe;
use crate::{ErrorKind, Raised, Session};

/// So many tasks are named, each with so many of its innermost calls.
const MAX_SHOWN: usize = 20;
const MAX_CALLS: usize = 5;

/// The latest of a session.
#[derive(Default)]
pub(super) struct Deadlock {
    message: String,
    /// Those of the message.
    lines: Vec<Line>,
}

struct Line {
    text: String,
    /// The number of the task that it is about, or 0.
    task: u64,
    calls: Vec<Span>,
}

impl Deadlock {
    fn render(&self, program: &Program) -> String {
        let mut text = "every task waits, and nothing can wake one".to_owned();
        for line in &self.lines {
            text += &format!("\n  {}", line.text);
            for call in describe(program, &line.calls).iter().take(MAX_CALLS) {
                text += &format!("\n    {call}");
            }
        }
        text
    }
}

impl Session {
    #[cold]
    pub(super) fn raise_deadlock(&self) -> Raised {
        let (table, program) = (self.tasks.table.borrow(), self.program());
        let (all, mut deadlock) = (table.latest_first(), Deadlock::default());
        let mut add = |task, text| deadlock.lines.push(Line { text, task, calls: Vec::new() });
        if let Some(wait) = table.main.wait {
            add(0, format!("the main task waits {}", wait.what));
        }
        for task in all.iter().rev().take(MAX_SHOWN).map(|&id| &table.others[id as usize]) {
            let who = match task.function {
                Some(id) => {
                    format!("the task that began {}", describe(program, &[program[id].span]).concat())
                }
                None => "a task of the library".to_owned(),
            };
            add(task.serial, format!("{who} waits {}", task.wait.map_or("", |wait| wait.what)));
        }
        if all.len() > MAX_SHOWN {
            add(0, format!("... and {} more", all.len() - MAX_SHOWN));
        }
        drop(table);
        let message = deadlock.render(program);
        self.tasks.deadlock.replace(Deadlock { message: message.clone(), ..deadlock });
        self.raise(ErrorKind::Deadlock, message)
    }

    /// The running task has been cancelled, and has left those calls.
    pub(super) fn note_cancelled_in(&self, calls: &[Span]) {
        let (task, mut deadlock) = (self.task_number(), self.tasks.deadlock.borrow_mut());
        if let Some(line) = deadlock.lines.iter_mut().find(|line| line.task == task) {
            line.calls = calls.to_vec();
        }
    }

    /// An error's message as a report shows it.
    pub(crate) fn with_places_of_waits(&self, message: String) -> String {
        let deadlock = self.tasks.deadlock.borrow();
        if !message.is_empty() && message == deadlock.message {
            deadlock.render(self.program())
        } else {
            message
        }
    }
}
