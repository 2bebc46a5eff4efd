//! `nyash-rust-host FILE sandbox|open SIZE`: an ordinary session with a function of the host's and limits, for `bench/run`.

use std::time::Duration;

use nyash::{Nyash, Source};

fn main() -> nyash::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [file, access, size] = &args[..] else { panic!("usage: nyash-rust-host FILE sandbox|open SIZE") };
    let size = size.clone();
    let nyash = Nyash::new().sandbox(access == "sandbox").function("benchmarkSize", move || size.clone());
    let program = nyash.compile(Source::read(file)?)?;
    let session = program.session_builder().timeout(Duration::from_secs(600)).max_memory(4 << 30).build()?;
    session.run::<()>()?;
    print!("{}", session.finish().output);
    Ok(())
}
