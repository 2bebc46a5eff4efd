//! Gives the two programs a digest of their sources, and links them at a fixed address on Linux.

use std::env::var;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

use walkdir::WalkDir;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=SOURCES_DIGEST={:x}", digest_of_workspace()?);
    // Relocating their tables would otherwise take a quarter of the time of a short run, and a tenth of a built executable's size.
    let has = |name, part| var(name).is_ok_and(|value| value.contains(part));
    if has("TARGET", "linux-gnu") && !has("CARGO_CFG_TARGET_FEATURE", "crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    Ok(())
}

/// In the repository, sources change while versions stay. A package has no such neighbours, and its version settles its sources.
fn digest_of_workspace() -> io::Result<u64> {
    if !Path::new("../kernel/src").is_dir() {
        return Ok(0);
    }
    let mut hasher = DefaultHasher::new();
    for member in WalkDir::new("..").min_depth(1).max_depth(1).sort_by_file_name() {
        let sources = member?.path().join("src");
        if !sources.is_dir() {
            continue;
        }
        println!("cargo::rerun-if-changed={}", sources.display());
        for entry in WalkDir::new(sources).sort_by_file_name() {
            let entry = entry?;
            let is_source = entry.path().extension().is_some_and(|end| end == "rs" || end == "nyash");
            if is_source && entry.file_type().is_file() {
                fs::read(entry.path())?.hash(&mut hasher);
            }
        }
    }
    Ok(hasher.finish())
}
