//! A program with its answers beside it, in the comments that `tests/conformance/README.md` describes.

use crate::process::Ended;

#[derive(Clone, Default)]
pub struct Case {
    pub args: Vec<String>,
    pub stdin: String,
    pub stdout: String,
    pub is_compile_error: bool,
    status: i32,
    /// Parts of stderr. Without any of these or of `names`, it is not looked at.
    stderr: Vec<String>,
    /// Whole words of stderr: a kind, a place.
    names: Vec<String>,
}

/// A line's code, and the name and text of its directive.
fn split(line: &str) -> (&str, Option<(&str, &str)>) {
    let found = line.match_indices("// ").find_map(|(start, _)| {
        let comment = &line[start + 3..];
        let directive = match comment.split_once(':') {
            Some((name @ ("expect" | "exit" | "error" | "stderr" | "args" | "stdin"), text)) => {
                (name, text.strip_prefix(' ').unwrap_or(text))
            }
            _ if comment.trim_end() == "compile error" => ("compile error", ""),
            _ => return None,
        };
        Some((&line[..start], Some(directive)))
    });
    found.unwrap_or((line, None))
}

impl Case {
    pub fn parse(file_name: &str, source: &str) -> Self {
        let mut case = Self::default();
        for (number, line) in (1..).zip(source.lines()) {
            let place = || format!("{file_name}:{number}");
            match split(line).1 {
                Some(("expect", text)) => case.stdout.extend([text, "\n"]),
                Some(("stdin", text)) => case.stdin.extend([text, "\n"]),
                Some(("exit", text)) => case.status = text.trim().parse().expect("an exit status"),
                Some(("error", kind)) => (case.status, case.names) = (1, vec![kind.trim().into(), place()]),
                Some(("stderr", text)) => case.stderr.push(text.into()),
                Some(("args", text)) => {
                    case.args.extend(shlex::split(text).expect("arguments as in a shell"))
                }
                Some(_) => (case.is_compile_error, case.status, case.names) = (true, 1, vec![place()]),
                None => {}
            }
        }
        case
    }

    /// Whether an error is meant to reach stderr.
    pub fn is_faulty(&self) -> bool {
        !self.names.is_empty() || self.status != 0 && !self.stderr.is_empty()
    }

    pub fn check(&self, ended: &Ended) -> Result<(), String> {
        self.mismatch(ended)
            .map_or(Ok(()), |reason| Err(format!("{reason}\nstderr:\n{:.3000}", ended.stderr)))
    }

    fn mismatch(&self, ended: &Ended) -> Option<String> {
        if ended.status < 0 || ended.stderr.contains("panicked at") {
            return Some(format!("the run crashed, with status {}", ended.status));
        }
        if ended.stdout != self.stdout {
            let (mut wanted, mut got) =
                (self.stdout.split_inclusive('\n'), ended.stdout.split_inclusive('\n'));
            let (number, wanted, got) =
                (1..).map(|n| (n, wanted.next(), got.next())).find(|at| at.1 != at.2)?;
            return Some(format!("stdout line {number}: expected {wanted:?}, got {got:?}"));
        }
        if ended.status != self.status {
            return Some(format!("expected exit {}, got {}", self.status, ended.status));
        }
        // A report quotes the source line, and a quoted expectation must not fulfil itself.
        let stderr = ended.stderr.lines().map(|line| split(line).0).collect::<Vec<_>>().join("\n");
        let has_word = |word: &str| {
            let mut rests = stderr.match_indices(word).map(|(start, _)| &stderr[start + word.len()..]);
            rests.any(|rest| !rest.starts_with(char::is_alphanumeric))
        };
        let parts = self.stderr.iter().filter(|part| !stderr.contains(*part));
        let mut missing = parts.chain(self.names.iter().filter(|name| !has_word(name)));
        missing.next().map(|text| format!("stderr lacks {text:?}"))
    }
}
