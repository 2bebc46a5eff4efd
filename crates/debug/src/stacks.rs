//! The calls, variables and `catch`es of each task, as the program reports them.
//!
//! They are kept apart from the VM's frames, so a task that waits, or a call under a finaliser or a library method, is like any other.
//! No value here has a count. [`nyash_kernel::Observer`] promises that each is alive for as long as it is listed.

use foldhash::HashMap;
use nyash_kernel::{Extent, Raw, Session, Value};
use nyash_model::hir::LocalId;
use nyash_model::{FunctionId, MarkId, TypeTest};

/// Tasks are numbered in the order in which they start.
pub type TaskId = u32;
pub const MAIN_TASK: TaskId = 1;

#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub function: FunctionId,
    /// Its latest statement.
    pub mark: Option<MarkId>,
    /// Tells it from every other call.
    pub serial: u64,
    closure: Raw,
    /// Where its entries start.
    first: usize,
}

enum Entry {
    Call,
    Variable(LocalId, Raw),
    /// With the number of statements that had run before it.
    Catch(Option<TypeTest>, u64),
}

#[derive(Default)]
pub(crate) struct Stack {
    pub task: TaskId,
    /// Outermost first.
    pub calls: Vec<Call>,
    entries: Vec<Entry>,
}

pub(crate) struct Stacks {
    /// That of the task which was last heard of, and the kernel's number for that task.
    running: Stack,
    number: u64,
    others: HashMap<u64, Stack>,
    latest_task: TaskId,
    calls: u64,
    statements: u64,
}

impl Default for Stacks {
    fn default() -> Self {
        Self {
            running: Stack { task: MAIN_TASK, ..Stack::default() },
            number: 0,
            others: HashMap::default(),
            latest_task: MAIN_TASK,
            calls: 0,
            statements: 0,
        }
    }
}

impl Stacks {
    pub fn running(&mut self, session: &Session) -> &mut Stack {
        let number = session.task_number();
        if number != self.number {
            let next = self.others.remove(&number).unwrap_or_else(|| {
                // The protocol's ids have 31 bits.
                self.latest_task = self.latest_task % i32::MAX as u32 + 1;
                Stack { task: self.latest_task, ..Stack::default() }
            });
            let last = std::mem::replace(&mut self.running, next);
            if self.number == 0 || !last.entries.is_empty() {
                self.others.insert(self.number, last);
            }
            self.number = number;
        }
        &mut self.running
    }

    /// The running task first, and then the others by age.
    pub fn all(&self) -> Vec<&Stack> {
        let mut all: Vec<_> = [&self.running].into_iter().chain(self.others.values()).collect();
        all[1..].sort_unstable_by_key(|stack| stack.task);
        all
    }

    pub fn of(&self, task: TaskId) -> Option<&Stack> {
        [&self.running].into_iter().chain(self.others.values()).find(|stack| stack.task == task)
    }

    /// Gives the call that the statement is in, as it was before.
    pub fn reach(&mut self, session: &Session, mark: MarkId) -> Option<Call> {
        self.statements += 1;
        let call = self.running(session).calls.last_mut()?;
        Some(std::mem::replace(call, Call { mark: Some(mark), ..*call }))
    }

    pub fn enter(&mut self, session: &Session, extent: Extent, value: &Value) {
        self.calls += 1;
        let (serial, statements) = (self.calls, self.statements);
        let stack = self.running(session);
        let first = stack.entries.len();
        stack.entries.push(match extent {
            Extent::Call(function) => {
                stack.calls.push(Call { function, mark: None, serial, closure: value.raw(), first });
                Entry::Call
            }
            Extent::Variable(local) => Entry::Variable(local, value.raw()),
            Extent::Catch(filter) => Entry::Catch(filter, statements),
        });
    }

    /// Gives the call that has ended, if it was one.
    pub fn leave(&mut self, session: &Session) -> Option<Call> {
        let stack = self.running(session);
        let entry = stack.entries.pop()?;
        stack.calls.pop_if(|_| matches!(entry, Entry::Call))
    }

    pub fn assign(&mut self, session: &Session, local: LocalId, value: &Value) {
        let held = self.running(session).entries.iter_mut().rev().find_map(|entry| match entry {
            Entry::Variable(known, held) if *known == local => Some(held),
            _ => None,
        });
        *held.expect("a variable is entered before it is assigned") = value.raw();
    }

    /// Whether a `catch` of the running task fits the error under way.
    pub fn will_catch(&mut self, session: &Session) -> bool {
        let fits = |entry: &Entry| matches!(entry, Entry::Catch(filter, _) if session.error_fits(*filter));
        self.running(session).entries.iter().rev().any(fits)
    }

    /// Whether that error is one that the compiler's own code catches, as `assert` does to word its message. Any `try` of the
    /// program's has a statement inside.
    pub fn is_internal_error(&mut self, session: &Session) -> bool {
        let statements = self.statements;
        matches!(
            self.running(session).entries.last(),
            Some(&Entry::Catch(filter, before)) if before == statements && session.error_fits(filter)
        )
    }
}

impl Stack {
    /// Those of the call at that depth, oldest first.
    pub fn variables(&self, depth: usize) -> Vec<(LocalId, Value)> {
        let end = self.calls.get(depth + 1).map_or(self.entries.len(), |inner| inner.first);
        let variables = self.entries[self.calls[depth].first..end].iter().filter_map(|entry| match entry {
            Entry::Variable(local, value) => Some((*local, retained(*value))),
            _ => None,
        });
        variables.collect()
    }

    /// Null, unless that call is of a lambda.
    pub fn closure(&self, depth: usize) -> Value {
        retained(self.calls[depth].closure)
    }
}

fn retained(listed: Raw) -> Value {
    // SAFETY: it is still listed.
    unsafe { listed.retain().into_value() }
}
