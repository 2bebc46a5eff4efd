//! `nyash completions SHELL`

use clap::{Args, Command};
use clap_complete::Shell;

use crate::failure::Outcome;
use crate::stdio;

pub const EXAMPLES: &str = "\
Examples:
  source <(nyash completions bash)        In ~/.bashrc
  source <(nyash completions zsh)         In ~/.zshrc, after compinit
  nyash completions fish > ~/.config/fish/completions/nyash.fish";

#[derive(Args)]
pub struct Arguments {
    /// The shell to write it for
    shell: Shell,
}

pub fn main(arguments: &Arguments, mut command: Command) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, "nyash", &mut script);
    stdio::print(&script)?;
    Ok(0)
}
