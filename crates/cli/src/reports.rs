//! The flags that report on a run when it has ended, however it does.

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use clap::Args;
use nyash::{Backend, NyashRuntime, Program, SessionBuilder};
use nyash_profile::{Counter, Coverage, Cycles, Profile, Profiler};

use crate::coverage::CoverageFlags;
use crate::failure::Failure;
use crate::report_file::ReportFile;
use crate::{signals, stdio};

#[derive(Args)]
#[command(next_help_heading = "Looking inside a run")]
pub struct ReportFlags {
    /// Show the CPU time of each function and line after the run
    #[arg(long, conflicts_with = "CoverageFlags")]
    profile: bool,
    /// The same, and write a flame graph (.svg) or a file for speedscope (.json)
    #[arg(long, value_name = "FILE", value_parser = parse_output, conflicts_with = "CoverageFlags")]
    profile_output: Option<Output>,
    /// Name the boxes whose `fini` waited for the collector, and the fields of their cycles
    #[arg(long, conflicts_with = "CoverageFlags")]
    report_cycles: bool,
    #[command(flatten)]
    pub coverage: CoverageFlags,
}

#[derive(Clone)]
struct Output {
    path: PathBuf,
    render: fn(&Profile) -> String,
    /// What every such file begins with.
    start: &'static str,
}

fn parse_output(name: &str) -> Result<Output, &'static str> {
    let (render, start): (fn(&Profile) -> String, _) = match Path::new(name).extension() {
        Some(extension) if extension.eq_ignore_ascii_case("svg") => (Profile::flame_graph, "<svg"),
        Some(extension) if extension.eq_ignore_ascii_case("json") => {
            (Profile::speedscope, r#"{"$schema":"https://www.speedscope.app/"#)
        }
        _ => {
            return Err(
                "expected a name that ends in `.svg`, for a flame graph, or in `.json`, for speedscope",
            );
        }
    };
    Ok(Output { path: name.into(), render, start })
}

/// Those that a run is to end with.
pub struct Reports {
    runtime: Arc<NyashRuntime>,
    profiler: Option<Profiler>,
    /// Why the system would not sample a thread.
    refusal: OnceLock<io::Error>,
    output: Option<(Output, ReportFile)>,
    cycles: Option<Cycles>,
    coverage: Option<(ReportFile, Counter)>,
    /// It is locked while they are written.
    is_written: Mutex<bool>,
}

impl ReportFlags {
    pub fn any(&self) -> bool {
        self.profiles() || self.report_cycles || self.coverage.is_on()
    }

    fn profiles(&self) -> bool {
        self.profile || self.profile_output.is_some()
    }

    /// The program has no session yet.
    pub fn start(&self, program: &Program, backend: Backend) -> Result<Arc<Reports>, Failure> {
        if self.profiles() && !matches!(backend, Backend::Jit | Backend::Vm) {
            return Err(Failure::Usage(format!(
                "a profile needs the backend `jit` or `vm`, not `{backend}`"
            )));
        }
        let with_file =
            |output: Output| ReportFile::new(&output.path, output.start).map(|file| (output, file));
        Ok(Arc::new(Reports {
            runtime: program.runtime().clone(),
            output: self.profile_output.clone().map(with_file).transpose()?,
            profiler: self.profiles().then(|| Profiler::new(program)),
            refusal: OnceLock::new(),
            cycles: self.report_cycles.then(Cycles::default),
            coverage: self.coverage.file()?.map(|file| (file, Counter::new(program.runtime()))),
            is_written: Mutex::new(false),
        }))
    }
}

impl Reports {
    pub fn follow(self: &Arc<Self>, session: SessionBuilder) -> SessionBuilder {
        if let Some((_, counter)) = &self.coverage {
            return session.observer(Rc::new(counter.clone()));
        }
        let this = self.clone();
        session.preparing(move |session| {
            if let Some(cycles) = &this.cycles {
                cycles.follow(session);
            }
            if let Some(Err(error)) = this.profiler.as_ref().map(|profiler| profiler.follow(session)) {
                _ = this.refusal.set(error);
            }
        })
    }

    /// Runs the session that it follows, and then writes them.
    pub fn after(self: Arc<Self>, run: impl FnOnce() -> Result<i32, Failure>) -> Result<i32, Failure> {
        let cannot_start = |error: &io::Error| Failure::message(format!("cannot profile the run: {error}"));
        self.refusal.get().map_or(Ok(()), |error| Err(cannot_start(error)))?;
        let _guard = signals::put_off();
        if self.profiler.is_some() {
            let this = self.clone();
            signals::before_forced_end(move || _ = this.write().map_err(|failure| stdio::report(&failure)))
                .map_err(|error| cannot_start(&error))?;
        }
        let status = run()?;
        // The guard may end the process, so a failure is told first.
        Ok(self.write().map_or_else(|failure| stdio::report(&failure), |()| status))
    }

    fn write(&self) -> Result<(), Failure> {
        let mut is_written = self.is_written.lock().unwrap_or_else(PoisonError::into_inner);
        if std::mem::replace(&mut is_written, true) {
            return Ok(());
        }
        if let Some(cycles) = &self.cycles {
            stdio::print_error(&cycles.report(&self.runtime));
        }
        if let Some((lcov, counter)) = &self.coverage {
            let mut coverage = Coverage::default();
            coverage.add(counter, |_| true);
            stdio::print_error(&coverage.table());
            lcov.write(&coverage.lcov())?;
        }
        let Some(profile) = self.profiler.as_ref().map(Profiler::profile) else { return Ok(()) };
        stdio::print_error(&profile.table());
        if let Some(error) = self.refusal.get() {
            stdio::print_error(&format!("note: a worker could not be sampled: {error}\n"));
        }
        let Some((output, file)) = &self.output else { return Ok(()) };
        file.write(&(output.render)(&profile))
    }
}
