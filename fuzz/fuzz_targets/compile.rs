//! Any bytes give either errors that can be shown, or a program whose every function lowers to MIR that verifies.

#![no_main]

use std::sync::LazyLock;

use nyash_kernel::{NyashRuntimeBuilder, on_large_stack};
use nyash_mir::{MirModule, print};
use nyash_model::{NoImports, SourceFile};

static LIBRARY: LazyLock<NyashRuntimeBuilder> = LazyLock::new(|| {
    nyash_boxes::providers().into_iter().fold(NyashRuntimeBuilder::new(), NyashRuntimeBuilder::with_factory)
});

libfuzzer_sys::fuzz_target!(|source: &[u8]| on_large_stack(|| compile(source)).unwrap());

fn compile(source: &[u8]) {
    let source = SourceFile::new("main.nyash", source);
    let program = match nyash_model::compile(source, &mut NoImports, LIBRARY.library()) {
        Ok(program) => program,
        Err(errors) => return assert!(errors.to_string().contains("main.nyash")),
    };
    let module = MirModule::new(LIBRARY.build(program).unwrap());
    for function in module.ids().map(|id| module.function(id)) {
        if let Err(fault) = function.verify() {
            panic!("{fault} in\n{}", print::function(module.runtime().program(), function));
        }
    }
}
