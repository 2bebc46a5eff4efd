//! `nyash lsp`: the language server, on stdin and stdout.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, stdin, stdout};
use std::path::Path;

use clap::Args;
use nyash_os::Canonical;
use nyash_project::has_source_extension;
use nyash_tools::server::Listing;

use super::check::ProjectFlag;
use crate::failure::{Failure, Outcome};
use crate::sources::{self, Links};

/// Linux reads no more of a `#!` line.
const MAX_SHEBANG: u64 = 256;

pub const EXAMPLES: &str = "\
An editor starts this command.

Examples:
  -- In Neovim's init.lua
  vim.filetype.add({ extension = { nyash = 'nyash', hako = 'nyash' } })
  vim.lsp.config('nyash', { cmd = { 'nyash', 'lsp' }, filetypes = { 'nyash' } })
  vim.lsp.enable('nyash')";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    project: ProjectFlag,
    /// Has no effect; the protocol tells editors to pass it
    #[arg(long)]
    stdio: bool,
}

pub fn main(arguments: Arguments) -> Outcome {
    let (input, workspace) = (BufReader::new(stdin()), arguments.project.workspace());
    let was_shut_down = nyash_tools::server::serve(input, &mut stdout().lock(), workspace, &find_sources)
        .map_err(|error| Failure::message(format!("the language server cannot go on: {error}")))?;
    Ok((!was_shut_down).into())
}

/// A rename must reach every program that uses a name. So unlike the search of `nyash check`, this one also takes what
/// is hidden, and scripts without an extension.
fn find_sources(folder: &Path, is_deep: bool) -> Listing {
    let is_source = |path: &Path| has_source_extension(path) || path.extension().is_none() && is_script(path);
    let (mut listing, mut seen) = (Listing::default(), HashSet::new());
    let mut roots = vec![folder.to_owned()];
    if !is_deep && let Ok(entries) = folder.read_dir() {
        roots = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.is_file() && is_source(path))
            .collect();
    }
    while !roots.is_empty() {
        let found = sources::search(&roots, is_source, Links::Followed);
        listing.unreadable.extend(found.unreadable.into_iter().map(|each| each.message));
        for path in found.files {
            // A folder may show the names of its files, and nothing else.
            match path.metadata() {
                Ok(_) => listing.files.push(path),
                Err(error) => listing.unreadable.push(format!("cannot read {}: {error}", path.display())),
            }
        }
        roots = found.passed_over;
        roots.retain(|path| {
            let name = path.file_name().unwrap_or_default();
            let is_hidden = name.as_encoded_bytes().starts_with(b".") && name != ".git";
            is_hidden
                && (path.is_dir() || path.is_file() && is_source(path))
                && seen.insert(path.canonical().ok())
        });
    }
    listing
}

fn is_script(path: &Path) -> bool {
    let first_line = || BufReader::new(File::open(path).ok()?.take(MAX_SHEBANG)).lines().next()?.ok();
    path.is_file() && first_line().is_some_and(|line| line.starts_with("#!") && line.contains("nyash"))
}
