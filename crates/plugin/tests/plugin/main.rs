//! Programs run against real shared libraries, on every backend. The C fixtures are compiled here with `cc`.

mod calls;
#[path = "../../../nyash/tests/nyash/engines.rs"]
mod engines;
mod examples;
mod hosts;
mod instances;
mod loading;
mod providers;
mod support;
mod tlv;
