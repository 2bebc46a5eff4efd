//! The flags that say how programs are compiled and run, and the variables that stand for some of them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use nyash::{Backend, JitSettings, Nyash, Program, SessionBuilder};

use crate::environment::variable;
use crate::failure::Failure;
use crate::stdio::StandardHost;

#[derive(Args)]
pub struct Options {
    /// The engine that runs the program
    #[arg(long, value_name = "NAME", default_value = "jit", value_parser = backend_parser(Backend::ALL))]
    pub backend: Backend,
    /// The clang that compiles through LLVM, in place of `clang` or `clang-NN` on the path
    #[arg(long, value_name = "PATH")]
    pub clang: Option<PathBuf>,
    /// The project file, in place of the nearest nyash.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Skip the optimiser
    #[arg(long)]
    pub no_optimize: bool,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub jit: JitFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// End the run after this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub timeout: Option<Duration>,
    /// End the run when it needs more than this, such as 64M or 2G
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub max_memory: Option<usize>,
    /// Allow no files, processes, environment or shared libraries
    #[arg(long)]
    pub sandbox: bool,
    /// Load no shared libraries [env: NYASH_DISABLE_PLUGINS]
    #[arg(long)]
    pub no_plugins: bool,
}

#[derive(Args, Default)]
#[command(next_help_heading = "JIT")]
pub struct JitFlags {
    /// Entries or loop passes before a function is compiled [env: NYASH_JIT_THRESHOLD]
    #[arg(long, value_name = "N")]
    jit_threshold: Option<u32>,
    /// Make it an error when a function fails to compile [env: NYASH_JIT_ONLY]
    #[arg(long)]
    jit_only: bool,
    /// Make compiled code test each type that inference claims, and poison freed boxes
    #[arg(long)]
    jit_check: bool,
    /// Infer only what would hold if a host could call in
    #[arg(long)]
    jit_open_world: bool,
    /// Show each compiled function's signature and size [env: NYASH_JIT_DUMP]
    #[arg(long)]
    jit_dump: bool,
    /// Show the JIT's counters after the run [env: NYASH_JIT_STATS]
    #[arg(long)]
    jit_stats: bool,
    /// The same, as JSON [env: NYASH_JIT_STATS_JSON]
    #[arg(long)]
    jit_stats_json: bool,
}

impl Options {
    /// A compiler with the standard library, set up as the flags say.
    pub fn compiler(&self) -> Result<Nyash, Failure> {
        let nyash = Nyash::new()
            .backend(self.backend)
            .jit_settings(JitSettings { optimize: !self.no_optimize, ..self.jit.settings()? })
            .sandbox(self.limits.sandbox)
            .fetcher(crate::packages::fetcher());
        let nyash = self.clang.iter().fold(nyash, Nyash::clang);
        Ok(in_project(nyash, self.config.as_deref(), self.limits.no_plugins))
    }

    /// A session on the process's own streams. Its time limit is the job of [`crate::signals::watch`].
    pub fn session(&self, program: &Program) -> SessionBuilder {
        let session = program.session_builder().host(Rc::new(StandardHost::new(self.limits.max_memory)));
        let session = session.max_memory(self.limits.max_memory.unwrap_or(usize::MAX));
        if self.limits.timeout.is_some() { session.interruptible() } else { session }
    }
}

impl JitFlags {
    fn settings(&self) -> Result<JitSettings, Failure> {
        let default = JitSettings::default();
        let threshold = match (self.jit_threshold, variable("NYASH_JIT_THRESHOLD")) {
            (Some(threshold), _) => threshold,
            (None, Some(text)) => text.to_string_lossy().parse().map_err(|error| {
                Failure::Usage(format!("invalid value {text:?} for NYASH_JIT_THRESHOLD: {error}"))
            })?,
            (None, None) => default.threshold,
        };
        Ok(JitSettings {
            threshold,
            only: self.jit_only || is_on("NYASH_JIT_ONLY"),
            check_proofs: self.jit_check,
            open_world: self.jit_open_world,
            dump: self.jit_dump || is_on("NYASH_JIT_DUMP"),
            stats: self.jit_stats || is_on("NYASH_JIT_STATS"),
            stats_json: self.jit_stats_json || is_on("NYASH_JIT_STATS_JSON"),
            ..default
        })
    }
}

/// Tells a compiler where its project file is, and whether it may load the libraries that are named there.
pub fn in_project(nyash: Nyash, config: Option<&Path>, no_plugins: bool) -> Nyash {
    let mut nyash = nyash.plugins(!no_plugins && !is_on("NYASH_DISABLE_PLUGINS"));
    if let Some(file) = config {
        nyash = nyash.project_file(file);
    }
    if let Some(folder) = variable("NYASH_ROOT") {
        nyash = nyash.fallback_root(folder);
    }
    nyash
}

fn is_on(name: &str) -> bool {
    let is_off =
        |value: &OsString| ["0", "false", "no", "off"].iter().any(|off| value.eq_ignore_ascii_case(off));
    variable(name).is_some_and(|value| !is_off(&value))
}

pub fn backend_parser(offered: impl IntoIterator<Item = Backend>) -> impl TypedValueParser<Value = Backend> {
    PossibleValuesParser::new(offered.into_iter().map(Backend::name)).try_map(|name| name.parse::<Backend>())
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("expected a number of seconds above 0, such as 2 or 0.5")
}

fn parse_size(text: &str) -> Result<usize, &'static str> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text).ok();
    let bytes = bytes.and_then(|bytes| usize::try_from(bytes).ok());
    bytes.filter(|&bytes| bytes > 0).ok_or("expected a size above 0, such as 500K, 64M or 2G")
}
