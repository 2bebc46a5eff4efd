//! Tests of the command, and of every program in the repository on every engine.
//!
//! `cargo test -p nyash-cli -- vm::conformance/lifetime` runs the tests whose names hold that text.

mod build;
mod case;
mod check;
mod check_forms;
mod check_lints;
mod children;
mod command;
mod compiler;
mod coverage;
mod cycles;
mod dap;
mod dap_client;
mod databases;
mod debug;
mod editor;
#[path = "../../../nyash/tests/nyash/engines.rs"]
mod engines;
mod examples;
mod excerpts;
mod fmt;
mod held_writes;
mod hostile;
mod limits;
mod lsp;
mod lsp_edits;
mod lsp_forms;
mod lsp_names;
mod network;
mod packages;
mod plugins;
mod process;
mod profile;
mod programs;
mod projects;
mod prompt;
mod reports;
mod repositories;
mod scripts;
mod signals;
mod sizes;
mod streams;
mod tasks;
mod terminal;
mod test_runner;

use libtest_mimic::Trial;

/// With this as its first argument, the test binary is the command, and also checks the heap after the run.
const AS_COMMAND: &str = "as-command";

/// The trials of some functions that take nothing.
macro_rules! once {
    ($($test:ident),* $(,)?) => {
        [$(libtest_mimic::Trial::test(
            format!("{}::{}", module_path!().trim_start_matches("cli::"), stringify!($test)),
            || {
                $test();
                Ok(())
            },
        )),*]
    };
}

/// The trials of some functions that take an engine.
macro_rules! on_each_engine {
    ($($test:ident),* $(,)?) => {
        $crate::engines::ENGINES.iter().flat_map(|&engine| [$(libtest_mimic::Trial::test(
            format!("{}::{}::{}", engine.name, module_path!().trim_start_matches("cli::"), stringify!($test)),
            move || {
                $test(engine);
                Ok(())
            },
        )),*])
    };
}
use {on_each_engine, once};

fn main() {
    if std::env::args_os().nth(1).is_some_and(|first| first == AS_COMMAND) {
        nyash_cli::main(
            std::env::args_os().skip(1),
            Some(&|session| {
                assert_eq!(session.live_cells(), 0, "heap cells are alive after the run");
            }),
        );
    }
    let groups = [
        check::trials,
        check_forms::trials,
        check_lints::trials,
        lsp::trials,
        lsp_edits::trials,
        lsp_forms::trials,
        lsp_names::trials,
        command::trials,
        compiler::trials,
        excerpts::trials,
        plugins::trials,
        packages::trials,
        projects::trials,
        streams::trials,
        signals::trials,
        children::trials,
        reports::trials,
        limits::trials,
        sizes::trials,
        held_writes::trials,
        hostile::trials,
        programs::trials,
        databases::trials,
        network::trials,
        examples::trials,
        scripts::trials,
        build::trials,
        fmt::trials,
        prompt::trials,
        dap::trials,
        debug::trials,
        tasks::trials,
        test_runner::trials,
        profile::trials,
        cycles::trials,
        coverage::trials,
    ];
    let trials: Vec<Trial> = groups.into_iter().flat_map(|group| group()).collect();
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit()
}
