//! What a user may change at any time, from any thread: the breakpoints, the errors to stop at, and the request to pause.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use nyash_kernel::NyashRuntime;
use nyash_model::{FileId, MarkId, Program, Span};
use nyash_os::Canonical;
use nyash_syntax::Location;

use crate::evaluate::Expression;

pub struct Controls {
    runtime: Arc<NyashRuntime>,
    /// By [`FileId`].
    files: Vec<File>,
    /// By [`MarkId`]: whether it has a breakpoint, so that other statements take no lock.
    is_armed: Vec<AtomicBool>,
    pause: Arc<AtomicBool>,
    is_detached: AtomicBool,
    settings: Mutex<Settings>,
}

struct File {
    /// Without symbolic links, unless it is no file on disk.
    real_path: Option<PathBuf>,
    /// In the order of the text.
    marks: Vec<MarkId>,
}

#[derive(Default)]
struct Settings {
    breakpoints: BTreeMap<u32, Breakpoint>,
    latest: u32,
    errors: Errors,
}

/// Which errors stop the program where they are raised.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Errors {
    None,
    /// Those that no `catch` of their own task fits.
    #[default]
    Uncaught,
    All,
}

#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// The first statement that starts there or later.
    Place(FileId, Location),
    /// The first statement of each function of that name: `add`, `Person.greet` or `greet`.
    Function(&'a str),
}

#[derive(Clone)]
pub struct Breakpoint {
    pub id: u32,
    /// Of its first statement.
    pub place: Span,
    pub(crate) condition: Option<Arc<Expression>>,
    pub(crate) is_for_entry: bool,
    marks: Vec<MarkId>,
}

impl Breakpoint {
    pub fn condition(&self) -> Option<&str> {
        self.condition.as_ref().map(|condition| &*condition.text)
    }
}

impl Controls {
    /// The names of the program's files are taken from the present working directory.
    pub fn new(runtime: Arc<NyashRuntime>) -> Self {
        let program = runtime.program();
        let file =
            |id| File { real_path: Path::new(program.sources.name(id)).canonical().ok(), marks: Vec::new() };
        let mut files: Vec<_> = program.sources.files().map(file).collect();
        for (id, mark) in (0..).zip(&program.marks) {
            files[mark.span.file.0 as usize].marks.push(MarkId(id));
        }
        files.iter_mut().for_each(|file| file.marks.sort_by_key(|&id| program[id].span.start));
        Self {
            files,
            is_armed: program.marks.iter().map(|_| AtomicBool::new(false)).collect(),
            pause: Arc::default(),
            is_detached: AtomicBool::new(false),
            settings: Mutex::default(),
            runtime,
        }
    }

    pub fn program(&self) -> &Program {
        self.runtime.program()
    }

    pub fn file_at(&self, path: &Path) -> Option<FileId> {
        let wanted = Some(path.canonical().ok()?);
        self.program().sources.files().find(|id| self.files[id.0 as usize].real_path == wanted)
    }

    pub fn path_of(&self, file: FileId) -> Option<&Path> {
        self.files.get(file.0 as usize)?.real_path.as_deref()
    }

    /// The statements of a file from that place on.
    pub fn statements_from(&self, file: FileId, start: Location) -> impl Iterator<Item = Span> {
        self.marks_from(file, start).iter().map(|&id| self.program()[id].span)
    }

    fn marks_from(&self, file: FileId, start: Location) -> &[MarkId] {
        let (program, marks) = (self.program(), &self.files[file.0 as usize].marks);
        &marks[marks.partition_point(|&id| program.sources.location(program[id].span) < start)..]
    }

    fn marks_of(&self, target: Target) -> Result<Vec<MarkId>, String> {
        let program = self.program();
        match target {
            Target::Place(file, start) => match self.marks_from(file, start).first() {
                Some(&mark) => Ok(vec![mark]),
                None => Err(format!(
                    "{} has no statement from line {} on",
                    program.sources.name(file),
                    start.line
                )),
            },
            Target::Function(name) => {
                let mut first = BTreeMap::new();
                for &id in self.files.iter().flat_map(|file| &file.marks) {
                    let function = program[id].function;
                    let before = program[function].name.strip_suffix(name);
                    if before.is_some_and(|before| before.is_empty() || before.ends_with('.')) {
                        first.entry(function).or_insert(id);
                    }
                }
                if first.is_empty() {
                    return Err(format!("no function named `{name}` has a statement"));
                }
                Ok(first.into_values().collect())
            }
        }
    }

    /// A blank condition is none.
    pub fn add(&self, target: Target, condition: Option<&str>) -> Result<Breakpoint, String> {
        let marks = self.marks_of(target)?;
        let condition = condition.filter(|text| !text.trim().is_empty());
        let condition = condition.map(Expression::parse).transpose()?.map(Arc::new);
        let mut settings = self.settings();
        settings.latest += 1;
        marks.iter().for_each(|mark| self.is_armed[mark.0 as usize].store(true, SeqCst));
        let breakpoint = Breakpoint {
            id: settings.latest,
            place: self.program()[marks[0]].span,
            condition,
            is_for_entry: matches!(target, Target::Function(_)),
            marks,
        };
        settings.breakpoints.insert(breakpoint.id, breakpoint.clone());
        Ok(breakpoint)
    }

    /// Gives whether there was one. Its statements stay armed until they next run.
    pub fn remove(&self, id: u32) -> bool {
        self.settings().breakpoints.remove(&id).is_some()
    }

    pub fn breakpoints(&self) -> Vec<Breakpoint> {
        self.settings().breakpoints.values().cloned().collect()
    }

    pub(crate) fn breakpoints_at(&self, mark: MarkId) -> Vec<Breakpoint> {
        let is_armed = &self.is_armed[mark.0 as usize];
        if !is_armed.load(Relaxed) {
            return Vec::new();
        }
        let settings = self.settings();
        let found: Vec<_> =
            settings.breakpoints.values().filter(|each| each.marks.contains(&mark)).cloned().collect();
        is_armed.store(!found.is_empty(), SeqCst);
        found
    }

    pub fn errors(&self) -> Errors {
        self.settings().errors
    }

    pub fn stop_at(&self, errors: Errors) {
        self.settings().errors = errors;
    }

    /// Setting it, which a signal's handler may do, stops the program or breaks off an expression.
    pub fn pause(&self) -> &Arc<AtomicBool> {
        &self.pause
    }

    /// The program is not stopped again.
    pub fn detach(&self) {
        self.is_detached.store(true, SeqCst);
    }

    pub fn is_detached(&self) -> bool {
        self.is_detached.load(Relaxed)
    }

    fn settings(&self) -> MutexGuard<'_, Settings> {
        self.settings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
