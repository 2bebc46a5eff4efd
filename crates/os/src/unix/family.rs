//! The processes that a child has started, directly or not, as Linux's `/proc` shows them.
//!
//! A process group of its own would be simpler, but would cut the child off from the terminal, and from a supervisor that
//! kills our group. So a member is a process whose parent is one, or an orphan that still writes to the child's pipes.

use std::fs;
use std::os::unix::fs::MetadataExt;

use libc::ino_t;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// A member that we may not stop could start others for ever.
const MAX_SEARCHES: usize = 16;

#[derive(Clone, Copy)]
struct Process {
    id: Pid,
    parent: Pid,
    /// In ticks since the system started. It tells the process from a later one with the same id.
    born: u64,
    has_ended: bool,
}

impl Process {
    /// See `proc_pid_stat(5)`.
    fn read(id: Pid) -> Option<Self> {
        let line = fs::read(format!("/proc/{id}/stat")).ok()?;
        // The name, which is the second field, may hold any bytes.
        let after_name = str::from_utf8(line.rsplit(|&byte| byte == b')').next()?).ok()?;
        let field = |number: usize| after_name.split_whitespace().nth(number - 3);
        Some(Self {
            id,
            parent: Pid::from_raw(field(4)?.parse().ok()?),
            born: field(22)?.parse().ok()?,
            has_ended: matches!(field(3)?, "Z" | "X"),
        })
    }

    fn is_alive(&self) -> bool {
        Self::read(self.id).is_some_and(|now| now.born == self.born && !now.has_ended)
    }

    fn writes_to(&self, pipes: &[String]) -> bool {
        let Ok(descriptors) = fs::read_dir(format!("/proc/{}/fd", self.id)) else { return false };
        descriptors.flatten().any(|link| {
            fs::read_link(link.path())
                .is_ok_and(|target| pipes.iter().any(|pipe| target.as_os_str() == &**pipe))
                && link.metadata().is_ok_and(|link| link.mode() & 0o200 != 0)
        })
    }
}

pub struct Family {
    /// None where `/proc` does not show our child, and then no other is found.
    child: Option<Process>,
    /// As the links in `/proc` name them.
    pipes: Vec<String>,
    /// Without the child.
    members: Vec<Process>,
}

impl Family {
    pub(super) fn of(child: Pid, pipes: Vec<ino_t>) -> Self {
        let mut family = Self {
            child: Process::read(child).filter(|child| child.parent == Pid::this()),
            pipes: pipes.iter().map(|inode| format!("pipe:[{inode}]")).collect(),
            members: Vec::new(),
        };
        family.search();
        family
    }

    pub fn is_alive(&mut self) -> bool {
        self.members.iter().any(Process::is_alive) || self.search()
    }

    /// Stops every member.
    pub(super) fn freeze(&mut self) {
        self.search();
        for _ in 0..MAX_SEARCHES {
            self.signal(Signal::SIGSTOP);
            if !self.search() {
                break;
            }
        }
    }

    pub(super) fn signal(&self, signal: Signal) {
        for member in self.members.iter().filter(|member| member.is_alive()) {
            // It has just ended, or is another user's.
            _ = kill(member.id, signal);
        }
    }

    /// Gives whether it has found a new member.
    fn search(&mut self) -> bool {
        let (Some(child), Ok(entries)) = (self.child, fs::read_dir("/proc")) else { return false };
        let ids = entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mut others: Vec<_> = ids.filter_map(|id| Process::read(Pid::from_raw(id))).collect();
        self.members.retain(Process::is_alive);
        // An older process is never a member, though a server such as ssh's may have been lent a pipe.
        others.retain(|other| {
            let is_known = other.id == child.id || self.members.iter().any(|member| member.id == other.id);
            other.born >= child.born && !other.has_ended && other.id != Pid::this() && !is_known
        });
        let known = self.members.len();
        self.members.extend(others.extract_if(.., |other| other.writes_to(&self.pipes)));
        let mut parents: Vec<_> = self.members.iter().map(|member| member.id).collect();
        if child.is_alive() {
            parents.push(child.id);
        }
        while let Some(parent) = parents.pop() {
            for found in others.extract_if(.., |other| other.parent == parent) {
                parents.push(found.id);
                self.members.push(found);
            }
        }
        self.members.len() > known
    }
}
