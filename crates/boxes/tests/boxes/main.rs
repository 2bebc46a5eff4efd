//! What a Nyash program cannot check of the library. Its behaviour is in `tests/conformance/library`.

mod files;
mod formats;
mod hosts;
mod json;
mod limits;
mod lists;
mod maps;
mod network;
mod paths;
mod patterns;
mod signatures;
mod sorting;
mod support;
mod texts;
mod trees;
