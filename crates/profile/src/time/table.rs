//! A profile as text: time by function and by line.

use std::cmp::Reverse;
use std::fmt::Write;
use std::time::Duration;

use super::profile::{Function, Mode, Profile};
use crate::counted;

const MAX_FUNCTIONS: usize = 25;
const MAX_LINES: usize = 15;
/// A row needs this share of the time, in percent.
const LEAST_SHARE: f64 = 0.1;

impl Profile {
    pub fn table(&self) -> String {
        let cpu = self.cpu_time();
        let share = |time: Duration| 100.0 * time.div_duration_f64(cpu.max(Duration::from_nanos(1)));
        let samples = counted(self.samples, "sample", "samples");
        let mut out = format!("profile: {} of CPU time in {}, {samples}\n", shown(cpu), shown(self.elapsed));

        let mut functions: Vec<_> = self.functions.iter().zip(self.total_times()).collect();
        functions.retain(|&(_, total)| share(total) >= LEAST_SHARE);
        functions.sort_by_key(|&(function, total)| Reverse((function.own_time(), total)));
        out += "\n    self   total  self time  ran as    function\n";
        for &(function, total) in functions.iter().take(MAX_FUNCTIONS) {
            let (own, mode, title) = (function.own_time(), ran_as(function), function.title());
            _ = writeln!(
                out,
                "{:7.1}% {:6.1}% {:>10}  {mode:8}  {title}",
                share(own),
                share(total),
                shown(own)
            );
        }
        out += &rest(functions.iter().skip(MAX_FUNCTIONS).map(|(function, _)| share(function.own_time())));

        let mut lines: Vec<_> = self.lines.iter().filter(|line| share(line.time) >= LEAST_SHARE).collect();
        lines.sort_by_key(|line| Reverse(line.time));
        let places: Vec<_> =
            lines.iter().take(MAX_LINES).map(|line| format!("{}:{}", line.file, line.number)).collect();
        if let Some(width) = places.iter().map(|place| place.chars().count()).max() {
            out += "\n   share       time  line\n";
            for (line, place) in lines.iter().zip(places) {
                let padding = " ".repeat(width - place.chars().count());
                _ = writeln!(
                    out,
                    "{:7.1}% {:>10}  {place}{padding}  {}",
                    share(line.time),
                    shown(line.time),
                    line.text
                );
            }
        }
        out + &rest(lines.iter().skip(MAX_LINES).map(|line| share(line.time)))
    }

    /// By function, the time in which it was anywhere on the stack.
    fn total_times(&self) -> Vec<Duration> {
        let mut totals = vec![Duration::ZERO; self.functions.len()];
        for (stack, &time) in &self.stacks {
            let mut functions = stack.clone();
            functions.sort_unstable();
            functions.dedup();
            functions.into_iter().for_each(|function| totals[function] += time);
        }
        totals
    }
}

/// One row for all that a table has no room for.
fn rest(shares: impl ExactSizeIterator<Item = f64>) -> String {
    match shares.len() {
        0 => String::new(),
        count => format!("{:7.1}%  in {count} more\n", shares.fold(0.0, |sum, share| sum + share)),
    }
}

/// For most of its own time.
fn ran_as(function: &Function) -> &'static str {
    match function.own.iter().max_by_key(|&(_, time)| time).map(|(mode, _)| mode) {
        Some(Mode::Native) => "native",
        Some(Mode::Inlined) => "inlined",
        Some(Mode::Bytecode) => "bytecode",
        Some(Mode::Library) => "library",
        Some(Mode::Releasing | Mode::Runtime) | None => "",
    }
}

pub(super) fn shown(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 10.0.. => format!("{seconds:.2} s"),
        seconds @ 0.01.. => format!("{:.0} ms", seconds * 1000.0),
        seconds => format!("{:.1} ms", seconds * 1000.0),
    }
}
