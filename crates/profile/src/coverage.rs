//! How often each line has run, over any number of programs that share files.
//!
//! A line counts if a statement starts on it, and has run as often as the one of those that has run most.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use nyash_kernel::{NyashRuntime, Observer, ObserverMaker, Raised, Session};
use nyash_model::MarkId;

use crate::plain;

/// Counts the statements of one observed program, in all its sessions and their workers. Clones share the counts.
#[derive(Clone)]
pub struct Counter {
    runtime: Arc<NyashRuntime>,
    counts: Arc<[AtomicU64]>,
}

impl Counter {
    pub fn new(runtime: &Arc<NyashRuntime>) -> Self {
        Self { counts: runtime.program().marks.iter().map(|_| 0.into()).collect(), runtime: runtime.clone() }
    }
}

impl Observer for Counter {
    fn statement(&self, _: &Session, mark: MarkId) -> Result<(), Raised> {
        self.counts[mark.0 as usize].fetch_add(1, Relaxed);
        Ok(())
    }

    fn for_workers(&self) -> Option<Arc<ObserverMaker>> {
        let this = self.clone();
        Some(Arc::new(move || Rc::new(this.clone())))
    }
}

#[derive(Default)]
pub struct Coverage {
    /// By name, each statement's count by its line and its offset.
    files: BTreeMap<String, BTreeMap<(u32, u32), u64>>,
}

impl Coverage {
    /// Takes the counts of the files that are wanted, by name. Those of other packages never are.
    pub fn add(&mut self, counter: &Counter, is_wanted: impl Fn(&str) -> bool) {
        let program = counter.runtime.program();
        let mut marks: Vec<_> = program.marks.iter().map(|mark| mark.span).zip(&*counter.counts).collect();
        marks.sort_by_key(|&(span, _)| span);
        for marks in marks.chunk_by(|a, b| a.0.file == b.0.file) {
            let (file, sources) = (marks[0].0.file, &program.sources);
            if program.package(file).id == 0 && is_wanted(sources.name(file)) {
                let statements = self.files.entry(sources.name(file).into()).or_default();
                for &(span, count) in marks {
                    *statements.entry((sources.location(span).line, span.start)).or_default() +=
                        count.load(Relaxed);
                }
            }
        }
    }

    /// Each file's name, and the count of each of its lines.
    fn lines(&self) -> impl Iterator<Item = (String, Vec<(u32, u64)>)> {
        self.files.iter().map(|(name, statements)| {
            let mut lines: Vec<(u32, u64)> = Vec::new();
            for (&(line, _), &count) in statements {
                match lines.last_mut() {
                    Some(last) if last.0 == line => last.1 = last.1.max(count),
                    _ => lines.push((line, count)),
                }
            }
            (plain(name), lines)
        })
    }

    pub fn table(&self) -> String {
        const TOTAL: &str = "total";
        let Some(width) = self.lines().map(|(name, _)| name.chars().count().max(TOTAL.len())).max() else {
            return "coverage: there is no line to count\n".into();
        };
        let padded = |name: &str| name.to_owned() + &" ".repeat(width - name.chars().count());
        let row = |name: &str, reached: usize, all: usize, missed: &str| {
            // Rounded down, so that only all of it is 100%.
            let share = (1000 * reached / all) as f64 / 10.0;
            format!("{}  {all:6}  {reached:6}  {share:6.1}%  {missed}", padded(name)).trim_end().to_owned()
                + "\n"
        };
        let (mut out, mut sums) = (format!("{}   lines     ran    share  missed\n", padded("file")), (0, 0));
        for (name, lines) in self.lines() {
            out += &row(&name, reached(&lines), lines.len(), &missed(&lines));
            sums = (sums.0 + reached(&lines), sums.1 + lines.len());
        }
        out + &row(TOTAL, sums.0, sums.1, "")
    }

    /// A tracefile, as `genhtml` and editors read it.
    pub fn lcov(&self) -> String {
        let mut out = String::new();
        for (name, lines) in self.lines() {
            _ = writeln!(out, "TN:\nSF:{name}");
            lines.iter().for_each(|(line, count)| _ = writeln!(out, "DA:{line},{count}"));
            _ = writeln!(out, "LF:{}\nLH:{}\nend_of_record", lines.len(), reached(&lines));
        }
        out
    }
}

fn reached(lines: &[(u32, u64)]) -> usize {
    lines.iter().filter(|&&(_, count)| count > 0).count()
}

/// Such as `3, 10-14`. A range goes on over lines that have no statement.
fn missed(lines: &[(u32, u64)]) -> String {
    let ranges = lines.split(|&(_, count)| count > 0).filter_map(|run| match run {
        [] => None,
        [(only, _)] => Some(only.to_string()),
        [(first, _), .., (last, _)] => Some(format!("{first}-{last}")),
    });
    ranges.collect::<Vec<_>>().join(", ")
}
