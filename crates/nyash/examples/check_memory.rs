//! Runs conformance cases on the VM and on the eager JIT, for `scripts/check-memory`.
//!
//! They share one process, since Valgrind takes longer to start than most cases take to run, and since only a host that
//! drops its sessions can be checked for leaks. What the cases print is left to `tests/conformance/run`.

use std::error::Error;

use nyash::{Backend, JitSettings, Nyash, Source};

fn main() -> Result<(), Box<dyn Error>> {
    let eager = JitSettings { threshold: 0, only: true, ..JitSettings::default() };
    let engines = [
        ("vm", Nyash::new().backend(Backend::Vm)),
        ("jit-eager", Nyash::new().backend(Backend::Jit).jit_settings(eager)),
    ];
    let paths = std::env::args_os().skip(1).map(std::fs::canonicalize).collect::<Result<Vec<_>, _>>()?;
    for path in paths {
        let text = String::from_utf8_lossy(&std::fs::read(&path)?).into_owned();
        let given = |mark| text.lines().filter_map(move |line| Some(line.split_once(mark)?.1));
        let input: String = given("// stdin: ").flat_map(|line| [line, "\n"]).collect();
        for (name, nyash) in &engines {
            println!("{} on {name}", path.display());
            let program = match nyash.compile(Source::read(&path)?) {
                // Some cases are about compile errors.
                Err(nyash::Error::Compile(_)) => continue,
                program => program?,
            };
            let folder = tempfile::tempdir()?;
            std::env::set_current_dir(&folder)?;
            let args = given("// args: ").flat_map(str::split_whitespace);
            let run = program.session_builder().args(args).input(&input).build_whole_run()?;
            run.run()?;
            assert_eq!(run.live_cells(), 0, "heap cells are alive after the run");
        }
    }
    Ok(())
}
