//! Spreads a program over several files.
//!
//! The declarations are cut into runs, and the files are imported so that the runs keep their order. The globals are
//! then set as they would be in one file.

use super::Writer;
use crate::draft::line;
use crate::files::{HEADING, MAIN_FILE};

impl Writer {
    pub(super) fn in_files(&mut self, declarations: &[String], main: &str) -> String {
        let (mut rest, mut files) = (declarations, String::new());
        // The files that nothing imports yet.
        let mut pending: Vec<String> = Vec::new();
        for index in 0..self.random.u32(1..4) {
            let (run, others) = rest.split_at(self.random.usize(..=rest.len()));
            rest = others;
            let name = format!("part{index}.{}", self.one_of(["nyash", "hako"]));
            files += &format!("{HEADING}{name}\n");
            if self.chance(50) {
                files += &imports(&std::mem::take(&mut pending));
            }
            if self.chance(20) {
                files += &imports(&[MAIN_FILE.to_owned()]);
            }
            files += &run.concat();
            if self.chance(30) {
                files += &line("print(\"left out\")\nfunction main() { print(\"left out\") }");
            }
            pending.push(name);
        }
        let (uses, modules) = if self.chance(60) { self.namesakes() } else { Default::default() };
        format!("{}{}{uses}{main}{files}{modules}", imports(&pending), rest.concat())
    }
}

fn imports(names: &[String]) -> String {
    names.iter().map(|name| line(format!("using \"./{name}\""))).collect()
}
