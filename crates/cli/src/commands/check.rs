//! `nyash check`: reports what is wrong with programs, without running them.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use nyash_project::has_source_extension;
use nyash_syntax::{Diagnostic, SourceMap, Span};
use nyash_tools::check::Effort;
use nyash_tools::workspace::{Workspace, identity};
use serde_json::{Value, json};

use crate::environment::variable;
use crate::failure::{Failure, Outcome};
use crate::{sources, stdio};

pub const EXAMPLES: &str = "\
Examples:
  nyash check                     Check every source under the working directory
  nyash check report.nyash        Check one program, with the files that it uses
  nyash check --format json src   Write the findings to stdout for another tool";

#[derive(Args)]
pub struct Arguments {
    /// Files, and folders to search [default: the working directory]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to report
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    project: ProjectFlag,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// With the source lines, on stderr
    Text,
    /// One array, on stdout
    Json,
}

#[derive(Args)]
pub struct ProjectFlag {
    /// The project file, in place of the nearest nyash.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ProjectFlag {
    pub fn workspace(self) -> Workspace {
        let fallback_root = variable("NYASH_ROOT").map(PathBuf::from);
        Workspace { project_file: self.config, fallback_root, ..Workspace::default() }
    }
}

struct Finding {
    is_error: bool,
    /// In the chosen format.
    report: String,
}

impl Finding {
    fn new(found: &Diagnostic, sources: &SourceMap, format: Format) -> Self {
        let report = match format {
            Format::Text => nyash_syntax::render(found, sources, stdio::colours_errors()),
            Format::Json => to_json(found, sources).to_string(),
        };
        Self { is_error: found.is_error(), report }
    }

    fn unreadable(path: &Path, message: &str, format: Format) -> Self {
        Self::without_place(true, path, message, format)
    }

    fn without_place(is_error: bool, path: &Path, message: &str, format: Format) -> Self {
        let severity = if is_error { "error" } else { "warning" };
        let report = match format {
            Format::Text => format!("{severity}: {message}\n"),
            Format::Json => {
                json!({ "severity": severity, "file": path.to_string_lossy(), "message": message })
                    .to_string()
            }
        };
        Self { is_error, report }
    }
}

pub fn main(Arguments { paths, format, project }: Arguments) -> Outcome {
    let sources::Found { files, unreadable, .. } =
        sources::search(&paths, has_source_extension, sources::Links::Followed);
    if files.is_empty() && unreadable.is_empty() {
        return Err(Failure::message("there is no .nyash or .hako file to check".into()));
    }
    let mut findings: Vec<_> =
        unreadable.iter().map(|each| Finding::unreadable(&each.path, &each.message, format)).collect();
    let workspace = project.workspace();
    findings.extend(check_projects(&workspace, &files, format));
    let checked = nyash::kernel::on_large_stack(|| check(&workspace, &files, format))
        .map_err(|error| Failure::message(format!("cannot reserve a stack: {error}")))?;
    findings.extend(checked);

    let errors = findings.iter().filter(|finding| finding.is_error).count();
    let reports: Vec<_> = findings.iter().map(|finding| &*finding.report).collect();
    match format {
        Format::Json => stdio::print(&format!("[{}]\n", reports.join(",\n")))?,
        Format::Text => {
            let [files, errors, warnings] =
                [(files.len(), "file"), (errors, "error"), (reports.len() - errors, "warning")]
                    .map(|(count, what)| format!("{count} {what}{}", if count == 1 { "" } else { "s" }));
            let summary = format!("Checked {files}: {errors}, {warnings}\n");
            stdio::print_error(&[&reports[..], &[&summary]].concat().join("\n"));
        }
    }
    Ok((errors > 0).into())
}

/// The bad entries of the files' projects. They are only warnings, since using one is an error at its use.
fn check_projects(workspace: &Workspace, files: &[PathBuf], format: Format) -> Vec<Finding> {
    let (mut folders, mut projects, mut findings) = (HashSet::new(), HashSet::new(), Vec::new());
    for file in files.iter().filter(|file| folders.insert(identity(file).parent().map(Path::to_owned))) {
        // A project file that cannot be read is reported with its programs.
        let Ok(project) = workspace.project(file) else { continue };
        if !projects.insert(project.file().map(Path::to_owned)) {
            continue;
        }
        for warning in nyash::plugins::warnings(&project).into_iter().map(Ok).chain(project.warnings()) {
            findings.push(match warning {
                Ok(warning) => Finding::new(&warning.diagnostic, &warning.sources, format),
                Err(error) => Finding::without_place(false, &error.file, &error.to_string(), format),
            });
        }
    }
    findings
}

/// In the order of files and places. What several programs share is given once, as an error if it is one in any.
fn check(workspace: &Workspace, files: &[PathBuf], format: Format) -> Vec<Finding> {
    let mut findings = BTreeMap::<_, Finding>::new();
    workspace.each_program(files, |path, loaded| match loaded {
        Ok(loaded) => {
            for found in loaded.analysis.diagnostics(Effort::THOROUGH) {
                let Span { file, start, end } = found.span();
                let key = (loaded.path(file).to_owned(), start, end, found.message.clone());
                if findings.get(&key).is_none_or(|known| !known.is_error) {
                    let sources = &loaded.analysis.program().sources;
                    findings.insert(key, Finding::new(&found, sources, format));
                }
            }
        }
        Err(message) => {
            let finding = Finding::unreadable(path, &message, format);
            findings.entry((PathBuf::new(), 0, 0, message)).or_insert(finding);
        }
    });
    findings.into_values().collect()
}

fn to_json(found: &Diagnostic, sources: &SourceMap) -> Value {
    let span = found.span();
    let (start, end) = (sources.location(span), sources.location(Span { start: span.end, ..span }));
    json!({
        "severity": if found.is_error() { "error" } else { "warning" },
        "file": sources.name(span.file),
        "line": start.line,
        "column": start.column,
        "end_line": end.line,
        "end_column": end.column,
        "message": found.message,
        "label": Some(&found.primary.message).filter(|label| !label.is_empty()),
        "hint": found.hint,
        "notes": found.notes,
    })
}
