//! One module for each subcommand.

pub mod build;
pub mod check;
pub mod completions;
pub mod dap;
pub mod debug;
pub mod dependencies;
pub mod doc;
pub mod fmt;
pub mod init;
pub mod lsp;
pub mod plugin;
pub mod repl;
pub mod run;
pub mod test;
