mod corpus;
mod diagnostics;
mod grammar;
mod limits;
mod source;

use nyash_syntax::{FileId, Parsed, parse};

fn parsed(text: &str) -> Parsed {
    parse(FileId(0), text)
}

/// Runs a test on a stack like the one that the command gives the parser.
fn on_a_large_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(64 << 20).spawn(test).unwrap().join().unwrap();
}
