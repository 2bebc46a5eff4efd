//! Links the two programs at a fixed address on Linux. Relocating their tables would otherwise take a quarter of the time
//! of a short run, and a tenth of a built executable's size.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let has = |name, part| var(name).is_ok_and(|value| value.contains(part));
    if has("TARGET", "linux-gnu") && !has("CARGO_CFG_TARGET_FEATURE", "crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
