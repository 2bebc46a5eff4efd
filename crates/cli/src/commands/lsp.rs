//! `nyash lsp`: the language server, on stdin and stdout.

use std::io::{BufReader, stdin, stdout};
use std::path::PathBuf;

use clap::Args;

use super::check::ProjectFlag;
use crate::failure::{Failure, Outcome};
use crate::sources;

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
    let find_sources = |folders: &[PathBuf]| {
        let found = sources::search(folders, nyash_project::has_source_extension, sources::Links::PassedOver);
        found.whole().map(|found| found.files).map_err(|failure| failure.to_string())
    };
    let (input, workspace) = (BufReader::new(stdin()), arguments.project.workspace());
    let was_shut_down = nyash_tools::server::serve(input, &mut stdout().lock(), workspace, &find_sources)
        .map_err(|error| Failure::message(format!("the language server cannot go on: {error}")))?;
    Ok((!was_shut_down).into())
}
