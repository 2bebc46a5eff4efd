//! `cargo xtask web`: builds the WebAssembly module and the playground into `target/web/`.

mod toolchain;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

const USAGE: &str = "usage: cargo xtask web [--serve [PORT]]

Writes the WebAssembly module and the playground to target/web/.
--serve then serves that folder on 127.0.0.1, at port 8000 by default.";

const TARGET: &str = "wasm32-unknown-unknown";
/// Rust's own stack in the module's memory: the kernel's share, and room for source that is nested to the limit.
const STACK_BYTES: usize = 8 << 20;

type Result<T = ()> = std::result::Result<T, String>;

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let done = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["web"] => build(),
        ["web", "--serve"] => build().and_then(|()| serve("8000")),
        ["web", "--serve", port] if port.parse::<u16>().is_ok() => build().and_then(|()| serve(port)),
        [.., "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    done.inspect_err(|reason| eprintln!("error: {reason}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in crates/")
}

fn build() -> Result {
    // Fetching a tool chain leaves a core free.
    let page = std::thread::spawn(build_page);
    let module = build_module();
    page.join().expect("it does not panic").and(module)?;
    let (built, site) = (root().join("target/wasm").join(TARGET).join("web"), root().join("target/web"));
    fs::copy(built.join("nyash_wasm.wasm"), site.join("nyash.wasm"))
        .map_err(|error| format!("cannot copy the module to {}: {error}", site.display()))?;
    println!("Wrote {}", site.display());
    Ok(())
}

fn build_module() -> Result {
    run(toolchain::cargo()?
        .args(["rustc", "--locked", "--package", "nyash-wasm", "--crate-type", "cdylib", "--profile", "web"])
        .args(["--target", TARGET, "--target-dir", "target/wasm"])
        .args(["--", &format!("-Clink-arg=-zstack-size={STACK_BYTES}")])
        .current_dir(root()))
}

fn build_page() -> Result {
    let modified = |file| root().join(file).metadata().and_then(|file| file.modified()).ok();
    if modified("web/node_modules/.package-lock.json") < modified("web/package-lock.json") {
        run(npm().args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"]))?;
    }
    run(npm().args(["run", "--silent", "build"]))
}

fn serve(port: &str) -> Result {
    run(npm().args(["run", "--silent", "serve", "--", port]))
}

fn npm() -> Command {
    let mut npm = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
    npm.current_dir(root().join("web"));
    npm
}

fn run(command: &mut Command) -> Result {
    let program = command.get_program().display().to_string();
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{program}` failed ({status})")),
        Err(error) => Err(format!("cannot run `{program}`, which this task needs: {error}")),
    }
}
