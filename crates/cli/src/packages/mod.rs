//! Fetches a project's packages, and keeps its lock file.
//!
//! Every command does the same: it walks the project's dependencies, takes each git package's commit from the lock or else
//! from its repository, and sees that the cache has it. The new lock is what the walk met. Nothing of the project is written
//! until the whole walk has succeeded, and one command at a time works on a project.

pub mod edit;
mod git;
mod store;

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use nyash_project::packages::{Cache, Commit, Entry, Fetcher, Graph, Lock, Pin, Reference};
use nyash_project::{FILE_NAMES, LoadError, Project, shown};

use self::git::Remote;
use self::store::Draft;
use crate::draft::Replacement;
use crate::{signals, stdio};

pub type Result<T> = std::result::Result<T, LoadError>;

/// What a run calls when it lacks a package. A failure is remembered, since each `using` and each test file would wait
/// for it again.
pub fn fetcher() -> Fetcher {
    let failures = Mutex::new(HashMap::<PathBuf, LoadError>::new());
    Arc::new(move |file| {
        let mut failures = failures.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(error) = failures.get(file) {
            return Err(error.clone());
        }
        let fetch = || {
            let held = Held::open(file)?;
            held.save(None, &walk(&held.project, &held.lock, Damage::IsAnError)?.0)
        };
        fetch().inspect_err(|error| _ = failures.insert(file.to_owned(), error.clone()))
    })
}

/// The one that is named, or else that of the working directory.
pub fn project_here(config: Option<&Path>) -> Result<Project> {
    Ok(config.map_or_else(|| Project::find(None, None), Project::open)?)
}

/// A project that no other command changes while this lives.
pub struct Held {
    pub project: Project,
    pub lock: Lock,
    pub file: PathBuf,
    _turn: Option<File>,
}

impl Held {
    pub fn open(file: &Path) -> Result<Self> {
        let turn = take_turn(file.parent().unwrap_or(file))?;
        Ok(Self {
            project: Project::open(file)?,
            lock: Lock::of_project(file)?,
            file: file.into(),
            _turn: turn,
        })
    }

    /// Writes the project file if it has new bytes, and the lock file if it differs. If one cannot be written, neither is.
    pub fn save(&self, project_file: Option<Vec<u8>>, lock: &Lock) -> Result<()> {
        let mut lock = lock.clone();
        // A file of another name shares the lock with the folder's own project, whose pins must stay.
        if !FILE_NAMES.iter().any(|name| self.file.ends_with(name)) {
            lock.pins = self.lock.pins.clone().into_iter().chain(lock.pins).collect();
        }
        let lock_file = (lock != self.lock).then(|| edit::lock_text(&lock).into_bytes());
        let files = [(Lock::file_of(&self.file), lock_file), (self.file.clone(), project_file)];
        let _guard = signals::put_off();
        let mut ready = Vec::new();
        for (path, bytes) in files.iter().filter_map(|(path, bytes)| Some((path, bytes.as_ref()?))) {
            ready.push((path, Replacement::of(path, bytes).map_err(|error| cannot_write(path, &error))?));
        }
        ready.into_iter().try_for_each(|(path, new)| new.save().map_err(|error| cannot_write(path, &error)))
    }
}

/// Locks a folder. Some network file systems cannot, and work goes on without it there.
fn take_turn(folder: &Path) -> Result<Option<File>> {
    let Ok(turn) = File::open(folder) else { return Ok(None) };
    if let Err(TryLockError::WouldBlock) = turn.try_lock() {
        stdio::print_error("Waiting for another command that is fetching this project's packages\n");
        while turn.lock().is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {
            if signals::is_dying() {
                return Err(LoadError::new("the wait was interrupted"));
            }
        }
    }
    Ok(Some(turn))
}

fn cannot_write(path: &Path, error: &io::Error) -> LoadError {
    LoadError::new(format!("cannot write {}: {error}", shown(path)))
}

/// What a walk does about an entry of the cache that has been changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Damage {
    /// If it is noticed, for only the project files are read.
    IsAnError,
    IsRepaired,
}

/// Gets every package of a project, at the commit that is `pinned` if one is. Gives their pins, and their graph.
pub fn walk(project: &Project, pinned: &Lock, damage: Damage) -> Result<(Lock, Graph)> {
    let folder = project.source().map_or(Path::new("."), |file| file.folder());
    let (mut met, mut graph) = (Lock::default(), project.graph());
    graph.follow_all(&mut |name, request| {
        let cache = Cache::of_user()?;
        if let Some(commit) = met.commit(request) {
            return Ok(cache.entry(commit));
        }
        let commit = get(name, &Remote::new(request, folder), pinned.commit(request), &cache, damage)?;
        let entry = cache.entry(&commit);
        met.pins.insert(request.clone(), Pin { name: name.to_owned(), commit });
        Ok(entry)
    })?;
    Ok((met, graph))
}

/// Sees that the cache has one package, and gives its commit.
fn get(
    name: &str,
    remote: &Remote,
    pinned: Option<&Commit>,
    cache: &Cache,
    damage: Damage,
) -> Result<Commit> {
    let is_cached = |commit: &Commit| match damage {
        Damage::IsAnError => cache.entry(commit).exists(),
        Damage::IsRepaired => store::is_whole(&cache.entry(commit)),
    };
    let request = remote.request;
    if let Some(commit) = pinned.filter(|commit| is_cached(commit)) {
        return Ok(commit.clone());
    }
    stdio::print_error(&format!("Fetching {name} from {} ({})\n", request.shown_url(), request.reference()));
    let wanted = match (pinned, request.reference()) {
        (Some(commit), _) => commit.as_str().to_owned(),
        (None, Reference::Rev(start)) => start.clone(),
        (None, _) => match remote.look_up()? {
            commit if is_cached(&commit) => return Ok(commit),
            commit => commit.as_str().to_owned(),
        },
    };
    let draft = Draft::new(cache)?;
    let commit = remote.export(&wanted, &draft.scratch(), &Entry::files_in(&draft.entry()))?;
    draft.publish(&cache.entry(&commit))?;
    Ok(commit)
}
