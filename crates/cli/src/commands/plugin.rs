//! `nyash plugin list` and `nyash plugin verify`, for the project of the working directory.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use nyash::plugins::{Check, Selection, Verdict};
use nyash::{Nyash, Source};

use crate::failure::Outcome;
use crate::{options, stdio};

pub const EXAMPLES: &str = "\
Examples:
  nyash plugin list                       Show which provider each type has here
  nyash plugin verify                     Check every library that the project file names
  nyash plugin verify ./libcounter.so     Check one library";

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// The project file, in place of the nearest nyash.toml
    #[arg(long, value_name = "FILE", global = true)]
    config: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Action {
    /// Show each type with its provider
    List,
    /// Load plugins, and check their descriptors, lifecycle and required methods
    Verify {
        /// A library's name in the project file, or its path (default: all)
        #[arg(value_name = "LIB")]
        library: Option<String>,
    },
}

pub fn main(arguments: Arguments) -> Outcome {
    let nyash = options::in_project(Nyash::new(), arguments.config.as_deref(), false);
    let here = Source::from("").in_working_directory();
    match arguments.action {
        Action::List => list(nyash.providers(&here)?),
        Action::Verify { library } => report(nyash.verify_plugins(&here, library.as_deref())?),
    }
}

fn list(selections: Vec<Selection>) -> Outcome {
    let row = |Selection { type_name, provider, library }| {
        let file = library.map(|found| found.map_or_else(|why| why, |file| file.display().to_string()));
        [type_name, provider, file.unwrap_or_default()]
    };
    stdio::print(&table(selections.into_iter().map(row).collect()))?;
    Ok(0)
}

fn report(checks: Vec<Check>) -> Outcome {
    let count = |verdict| checks.iter().filter(|check| check.verdict == verdict).count();
    let (passed, failed) = (count(Verdict::Passed), count(Verdict::Failed));
    let summary = match checks.len() {
        0 => "no shared library is configured\n".into(),
        _ => format!("{passed} passed, {failed} failed\n"),
    };
    let row = |Check { provider, type_name, verdict, finding }| {
        let verdict = match verdict {
            Verdict::Passed => "ok",
            Verdict::Note => "note",
            Verdict::Failed => "FAIL",
        };
        [verdict.into(), provider, type_name, finding]
    };
    stdio::print(&(table(checks.into_iter().map(row).collect()) + &summary))?;
    Ok((failed > 0).into())
}

/// Rows with their columns lined up.
fn table<const N: usize>(rows: Vec<[String; N]>) -> String {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells =
            row.iter().zip(widths).map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.len()));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
