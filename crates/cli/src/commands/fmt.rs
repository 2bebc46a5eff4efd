//! `nyash fmt`: gives each file to the formatter, and saves the result as the file was saved.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use clap::Args;
use nyash::CompileErrors;
use nyash_project::has_source_extension;
use nyash_syntax::SourceMap;

use crate::failure::{Failure, Outcome};
use crate::sources::Links;
use crate::{draft, signals, sources, stdio};

pub const EXAMPLES: &str = "\
Examples:
  nyash fmt                               Format every source under the working directory
  nyash fmt --check src                   List the files that would change, and fail if there are any
  nyash fmt - < draft.nyash               Format stdin to stdout";

const STDIN: &str = "<stdin>";

#[derive(Args)]
pub struct Arguments {
    /// Files, folders to search, or `-` for stdin [default: the working directory]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Change nothing; list the files that are not formatted, and fail if there are any
    #[arg(long)]
    check: bool,
}

pub fn main(arguments: &Arguments) -> Outcome {
    if arguments.paths.iter().any(|path| path == Path::new("-")) {
        return arguments.format_stdin();
    }
    let files = sources::search(&arguments.paths, has_source_extension, Links::PassedOver).whole()?.files;
    if files.is_empty() {
        return Err(Failure::message("found no `.nyash` or `.hako` file to format".into()));
    }
    let statuses = files
        .iter()
        .map(|file| arguments.format_file(file).unwrap_or_else(|failure| stdio::report(&failure)));
    Ok(statuses.fold(0, i32::max))
}

impl Arguments {
    fn format_stdin(&self) -> Outcome {
        if self.paths.len() > 1 {
            return Err(Failure::Usage("`-` cannot go with other paths".into()));
        }
        let before = stdio::read_all().map_err(|error| cannot("read", STDIN, &error))?;
        let after = formatted(STDIN, &before)?;
        if !self.check {
            stdio::print(&after)?;
        } else if after != before {
            stdio::print(&format!("{STDIN}\n"))?;
            return Ok(1);
        }
        Ok(0)
    }

    fn format_file(&self, path: &Path) -> Outcome {
        let name = path.to_string_lossy();
        if !path.is_file() {
            return Err(Failure::message(format!("cannot format {name}: it is not a regular file")));
        }
        let before = fs::read(path).map_err(|error| cannot("read", &name, &error))?;
        let after = formatted(&name, &before)?;
        if after == before {
            return Ok(0);
        }
        if !self.check {
            replace(path, &after).map_err(|error| cannot("write", &name, &error))?;
        }
        stdio::print(&format!("{name}\n"))?;
        Ok(self.check.into())
    }
}

fn cannot(verb: &str, name: &str, error: &dyn std::error::Error) -> Failure {
    Failure::message(format!("cannot {verb} {name}: {error}"))
}

/// The result has the encoding of `bytes`, and their byte order mark.
fn formatted(name: &str, bytes: &[u8]) -> Result<Vec<u8>, Failure> {
    let text = nyash_syntax::decode(bytes).map_err(|error| cannot("format", name, &error))?;
    let result = nyash::kernel::on_large_stack(|| nyash_tools::format::format(&text));
    let text = result.map_err(|error| cannot("format", name, &error))?.map_err(|diagnostics| {
        let mut sources = SourceMap::default();
        sources.add(name.to_owned(), text);
        nyash::Error::Compile(Box::new(CompileErrors { sources, diagnostics }))
    })?;
    Ok(draft::encoded_like(bytes, &text))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let _guard = signals::put_off();
    draft::Replacement::of(path, bytes)?.save()
}
