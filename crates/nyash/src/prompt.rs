//! A session that takes its program entry by entry.
//!
//! The model appends each entry to the program, and the kernel keeps the heap and the globals. Each entry gets a new
//! engine, which is told what the heap holds, and proves its types from that and from the entry.

use std::rc::Rc;
use std::sync::Arc;

use nyash_kernel::{
    self as kernel, Callers, ExecutionSession, Host, Interrupter, JitSettings, JitStats, Limits,
    NyashRuntime, Pace,
};
use nyash_model::hir::Constant;
use nyash_model::{Compiler, FileId, Loader, Meaning};

use crate::backend::{SharedCode, engine};
use crate::console::Console;
use crate::error::OrError;
use crate::stack::on_large_stack;
use crate::{Backend, Error, Nyash, Result, Source};

/// Variables and declarations stay from one entry to the next, and neither an error nor an interrupt loses them.
///
/// Its boxes have no [`crate::Value`]s, so host functions can take and give only data.
pub struct Prompt {
    kernel: ExecutionSession,
    compiler: Compiler,
    loader: Box<dyn Loader>,
    backend: Backend,
    callers: Callers,
    entries: usize,
}

impl Nyash {
    /// A prompt that finds its project file and its imports from the working directory.
    pub fn prompt(&self, host: Rc<dyn Host>, max_memory: Option<usize>) -> Result<Prompt> {
        let place = Source::from("").in_working_directory();
        let project = self.project(&place)?;
        let setup = self.setup(&project).map_err(Error::Setup)?;
        let providers = setup.providers(&self.providers, None).map_err(Error::Setup)?;
        let runtime = providers.build(nyash_model::Program::default()).map_err(Error::Setup)?;
        let console = Console { custom: Some(host), defaults: project.env().to_vec(), ..Console::default() };
        let limits = Limits {
            max_memory: max_memory.unwrap_or(usize::MAX),
            interruptible: true,
            sandbox: self.sandbox,
        };
        let mut kernel = ExecutionSession::with_host(runtime.clone(), Rc::new(console), limits);
        kernel.set_jit_settings(self.jit);
        let engine =
            engine(self.backend, &SharedCode::new(runtime), &kernel, Callers::Anyone, Pace::Throughput)?;
        // SAFETY: it was made for this session, with an open world.
        unsafe { kernel.set_engine(engine) };
        Ok(Prompt {
            kernel,
            compiler: Compiler::new(setup.library(&self.providers)),
            loader: self.loader(&place, &project),
            backend: self.backend,
            callers: self.callers.max(Callers::Announced),
            entries: 0,
        })
    }
}

impl Prompt {
    /// Whether the only fault of the text is that it ends too soon.
    pub fn is_unfinished(text: &str) -> bool {
        on_large_stack(|| Ok(nyash_syntax::parse(FileId(0), text).unfinished)).unwrap_or(false)
    }

    /// Compiles and runs an entry, and waits for its tasks. If it ends in an expression that is not null, gives the value as `inspect()` shows it.
    pub fn enter(&mut self, text: &str) -> Result<Option<String>> {
        self.kernel.forget_interrupts();
        self.entries += 1;
        let entry = nyash_model::SourceFile::new(format!("<entry {}>", self.entries), text);
        let runtime = on_large_stack(|| {
            let added = self.compiler.add_entry(entry, &mut *self.loader);
            added.map_err(|errors| Error::compile(errors.sources, errors.diagnostics))?;
            Ok(self.kernel.runtime().extended(self.compiler.program().clone()))
        })?;
        self.go_on_with(runtime);
        let session = &self.kernel;
        let run = || {
            // The next entry has a new engine, so no task can outlast this one.
            let value = session.start(&[]).and_then(|value| session.join_tasks().map(|()| value));
            let shown = show(session, value.or_error(session)?)?;
            session.join_tasks().or_error(session)?;
            // The finaliser of that value may have called `exit`, or passed a limit.
            session.safepoint().or_error(session)?;
            Ok(shown)
        };
        let result = session.enter(|| {
            let result = run();
            session.cancel_tasks();
            let flushed = session.flush().or_error(session);
            Ok(result.and_then(|shown| flushed.map(|()| shown)))
        });
        result.or_error(session)?
    }

    /// Lets the finalisers run, which they would not after a halt.
    fn recover(&mut self) {
        self.kernel.forget_interrupts();
        self.go_on_with(self.kernel.runtime().clone());
    }

    /// This also lifts a halt.
    fn go_on_with(&mut self, runtime: Arc<NyashRuntime>) {
        let (code, backend) = (SharedCode::new(runtime.clone()), self.backend);
        let callers = if self.kernel.affords_census() { self.callers } else { Callers::Anyone };
        // SAFETY: the compiler only appends to its program, and the engine is made for that and told of the heap.
        unsafe {
            self.kernel.extend(runtime, |session| {
                engine(backend, &code, session, callers, Pace::Throughput)
                    .expect("this backend made the first engine")
            })
        };
        let engines = move |worker: &kernel::Session| {
            engine(backend, &code, worker, callers, Pace::Throughput).map_err(|error| error.to_string())
        };
        // SAFETY: they are made as this session's has been.
        unsafe { self.kernel.allow_workers(Arc::new(engines)) };
        self.kernel.announce_heap();
    }

    /// Ends the entry that is running, from any thread.
    pub fn interrupter(&self) -> Interrupter {
        self.kernel.interrupter()
    }

    pub fn jit_settings(&self) -> JitSettings {
        self.kernel.jit_settings()
    }

    /// The counters of the latest entry.
    pub fn jit_stats(&self) -> JitStats {
        self.kernel.jit_stats()
    }

    /// Whether an implicit finaliser has raised an error, or passed a limit at the end. That went to the host's stderr.
    pub fn has_reported(&self) -> bool {
        self.kernel.has_reported()
    }

    /// Releases every variable and runs the finalisers, as dropping the prompt does. No entry runs after that.
    pub fn finish(&mut self) {
        self.recover();
        self.kernel.finish();
        if let Some(halt) = self.kernel.halt() {
            self.kernel.report(&kernel::Failure::Halted(halt, Vec::new()));
        }
    }

    /// After [`Self::finish`], the status of an `exit` that one of those finalisers called.
    pub fn take_late_exit(&self) -> Option<i32> {
        self.kernel.take_late_exit()
    }

    /// The names that may follow `path` and a `.` or `::`, in order. With no path, those that may start an expression.
    /// It runs no code: a path leads only through variables and stored fields.
    pub fn completions(&self, path: &[&str]) -> Vec<String> {
        let runtime = self.kernel.runtime();
        let static_box = |id, fields| self.members(self.kernel.constant(Constant::StaticBox(id)), fields);
        let mut names = match self.compiler.meaning(path) {
            Some((Meaning::Global(id), fields)) => self.members(self.kernel.global(id), fields),
            Some((Meaning::StaticBox(id), fields)) => static_box(id, fields),
            Some((Meaning::Alias(Some(id), names), fields)) => [names, static_box(id, fields)].concat(),
            Some((Meaning::Type(names) | Meaning::Alias(None, names), [])) => names,
            Some(_) => Vec::new(),
            None => self.library_names(path),
        };
        if path.is_empty() {
            names.extend(self.compiler.visible_names());
            names.extend(runtime.registry().provided().map(|(name, _)| name));
        }
        names.sort_unstable();
        names.dedup();
        names.into_iter().map(String::from).collect()
    }

    fn members(&self, value: kernel::Value, fields: &[&str]) -> Vec<&str> {
        let last = fields.iter().try_fold(value, |value, name| {
            Some(self.kernel.public_fields(&value)?.into_iter().find(|field| field.0 == *name)?.1)
        });
        last.map_or_else(Vec::new, |value| self.kernel.runtime().member_names(value.class()))
    }

    /// The members of a library box, or the next parts of the library's dotted names.
    fn library_names(&self, path: &[&str]) -> Vec<&str> {
        let runtime = self.kernel.runtime();
        if let [name] = path
            && let Some(class) = runtime.registry().get_class(name)
        {
            return runtime.member_names(class);
        }
        let next_parts = runtime.registry().externs().filter_map(|function| {
            let mut parts = function.name.split('.');
            path.iter().all(|&given| parts.next() == Some(given)).then(|| parts.next())?
        });
        next_parts.collect()
    }
}

impl Drop for Prompt {
    fn drop(&mut self) {
        // The kernel finishes the session.
        self.recover();
    }
}

fn show(session: &kernel::Session, value: kernel::Value) -> Result<Option<String>> {
    if value.is_null() {
        return Ok(None);
    }
    Ok(session.inspect(&value).or_error(session)?.as_str().map(String::from))
}
