//! Finds a Rust that can compile for WebAssembly. The user's own comes first, if it has the target. Next is
//! conda-forge's, which micromamba installs under `target/` without touching the user's. Last, rustup adds the target.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Result, TARGET, root, run};

const CONDA_RUST: &str = "1.96.0";

pub fn cargo() -> Result<Command> {
    let mut cargo = Command::new(env!("CARGO"));
    if has_target() {
        return Ok(cargo);
    }
    if Command::new("micromamba").arg("--version").output().is_ok() {
        let prefix = root().join(format!("target/rust-{CONDA_RUST}"));
        install(&prefix)?;
        cargo.env("RUSTC", prefix.join("bin/rustc"));
    } else {
        run(Command::new("rustup").args(["target", "add", TARGET])).map_err(|reason| {
            format!("{reason}\nRust lacks the target {TARGET}. Add it, or install micromamba.")
        })?;
    }
    Ok(cargo)
}

fn has_target() -> bool {
    let asked = Command::new("rustc").args(["--print", "target-libdir", "--target", TARGET]).output();
    asked.is_ok_and(|answer| Path::new(String::from_utf8_lossy(&answer.stdout).trim_end()).is_dir())
}

fn install(prefix: &Path) -> Result {
    // Written last, so that an installation that was cut short starts again.
    let finished = prefix.join("installed");
    if finished.exists() {
        return Ok(());
    }
    eprintln!("Installing Rust {CONDA_RUST} from conda-forge in {}", prefix.display());
    _ = fs::remove_dir_all(prefix);
    run(Command::new("micromamba")
        .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .args([format!("rust={CONDA_RUST}"), format!("rust-std-{TARGET}={CONDA_RUST}")]))?;
    fs::write(&finished, "").map_err(|error| format!("cannot write {}: {error}", finished.display()))
}
