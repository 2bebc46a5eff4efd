//! What a Nyash program cannot check of the library. Its behaviour is in `tests/conformance/library`.

mod hosts;
mod limits;
mod lists;
mod maps;
mod signatures;
mod sorting;
mod support;
mod texts;
