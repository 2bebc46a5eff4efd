//! One module for each subcommand.

pub mod completions;
pub mod fmt;
pub mod repl;
pub mod run;
pub mod test;
