//! What a host does to a program's sessions.
//!
//! A script travels inside its program, as comments that each hold one [`Step`] in JSON. So it is printed, sent and shrunk
//! like any other lines, and a step that has lost what it needs only raises an error, on every engine.

use serde::{Deserialize, Serialize};

const HEADING: &str = "// host: ";

/// The sessions that take the step, by their numbers, when they take it, and what it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Step(pub Vec<usize>, pub When, pub Action);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum When {
    /// So many times, from outside the program.
    Now(u32),
    /// Once, from inside the host's code, after that has let so many *ticks* go by. A tick is a call of `hostTick`, or the
    /// `Drop` of a `HostSentry`.
    AtTick(u32),
}

/// Each gives a value, which another action may take.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Action {
    Data(serde_json::Value),
    Call(String, Vec<Action>),
    /// The top-level function of that name and arity.
    Function(String, usize),
    CallValue(Box<Action>, Vec<Action>),
    Send(Box<Action>, String, Vec<Action>),
    New(String, Vec<Action>),
    Global(String),
    SetGlobal(String, Box<Action>),
    Get(Box<Action>, String),
    Set(Box<Action>, String, Box<Action>),
    Display(Box<Action>),
    /// Holds a value under a name, in place of any other.
    Keep(String, Box<Action>),
    Kept(String),
    /// From now on `hostValue()` gives this, and so do `hostData()` and `hostInteger()`, as far as they can.
    Answer(Box<Action>),
    /// Gives the tasks a turn, and gives whether any is left.
    Poll,
}

impl Step {
    pub fn to_comment(&self) -> String {
        format!("{HEADING}{}", serde_json::json!(self))
    }
}

/// It is empty for a program that only runs from start to end.
pub(crate) fn script_of(source: &str) -> serde_json::Result<Vec<Step>> {
    source
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix(HEADING))
        .map(serde_json::from_str)
        .collect()
}

pub fn is_driven(source: &str) -> bool {
    source.contains(HEADING)
}
