//! The words in which every system is asked.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

#[derive(Clone, Copy)]
pub enum Direction {
    In,
    Out,
}

/// What happens if the last name of a path is a link.
#[derive(Clone, Copy)]
pub enum Link {
    Followed,
    Refused,
}

/// What a name in a folder has turned out to be.
pub enum Found<Folder> {
    Folder(Folder),
    /// A link to a folder too.
    Other,
    Nothing,
}

/// A program to start.
pub struct Launch<'a> {
    pub program: &'a str,
    pub arguments: Vec<OsString>,
    /// All that it gets.
    pub variables: Vec<(OsString, OsString)>,
    pub folder: Option<&'a str>,
    /// Of its stdin, stdout and stderr.
    pub routes: [Route; 3],
}

/// Where one of a child's streams leads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Pipe,
    /// To the same stream of this process.
    Ours,
    /// To the null device. Only for stdin.
    Nowhere,
    /// To the child's stdout. Only for stderr.
    Output,
}

/// How a child is told to end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dismissal {
    /// As by SIGTERM.
    Polite,
    /// As by SIGKILL.
    Forced,
}

/// The numbers of signals, which Windows borrows.
pub const SIGHUP: i32 = 1;
pub const SIGINT: i32 = 2;
pub const SIGTERM: i32 = 15;

/// A request that this process end.
#[derive(Clone, Copy)]
pub struct Signal {
    pub number: i32,
    /// The id of a process, or 0 for the system.
    pub sender: u32,
    pub at: Instant,
}

/// One of this process's streams, numbered as their descriptors are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standard {
    Input,
    Output,
    Error,
}

pub trait Canonical {
    /// As [`Path::canonicalize`], in a form that starts as the working directory does, and that people can read.
    fn canonical(&self) -> io::Result<PathBuf>;
}

impl Canonical for Path {
    fn canonical(&self) -> io::Result<PathBuf> {
        crate::paths::canonical(self)
    }
}

/// The spelling under which a variable is kept, if that is not this one. Windows ignores the case of its name.
#[inline]
pub fn respelt_variable(name: &str) -> Option<String> {
    (cfg!(windows) && name.contains(|c: char| c.is_ascii_lowercase())).then(|| name.to_ascii_uppercase())
}
