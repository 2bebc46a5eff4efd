//! `nyash plugin verify`. Unlike the verification before a run, it runs the plugin: it makes an instance of each box
//! and finalises it. It calls no other method, since no name promises that there is no effect: `get` may send a request.

use std::path::Path;
use std::sync::Arc;

use nyash_kernel::BoxFactory;
use nyash_os::Canonical;

use crate::Plugins;
use crate::abi::Status;
use crate::config::LibraryTable;
use crate::port::{Buffers, Fault, Port};
use crate::select::{Choice, Selector};
use crate::source::{LibraryEntry, Role};
use crate::tlv::Entry;

/// One finding about one box.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    pub provider: String,
    pub type_name: String,
    pub verdict: Verdict,
    pub finding: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    /// Programs will run, but something is unchecked or out of date.
    Note,
    Failed,
}

type Finding = (Verdict, String);

impl Plugins {
    /// Checks every configured library, or the one with that id or file. A file that is not configured needs a
    /// `nyash_box.toml` to name its boxes.
    pub fn verify(&self, linked: &[Arc<dyn BoxFactory>], only: Option<&str>) -> Result<Vec<Check>, String> {
        let selector = Selector::new(self, linked);
        let file = only.and_then(|only| Path::new(only).canonical().ok());
        let is_wanted = |source: &LibraryEntry| {
            let found = source.find().ok().and_then(|found| found.canonical().ok());
            only.is_none_or(|only| source.id == only) || file.is_some() && file == found
        };
        let wanted: Vec<_> =
            selector.sources.0.iter().enumerate().filter(|(_, source)| is_wanted(source)).collect();
        if let (Some(only), true) = (only, wanted.is_empty()) {
            return self.verify_file(only, file.as_deref());
        }
        let mut checks = Vec::new();
        for (index, source) in wanted {
            let before = checks.len();
            for name in source.names() {
                let choice = selector.choose(name, true);
                let is_chosen = matches!(choice, Ok(Some(Choice::Dynamic(chosen))) if chosen == index);
                if source.role != Role::Library && !is_chosen && source.exports(name) == Ok(false) {
                    continue;
                }
                let mut findings = examine(source, name);
                if source.port(name).is_ok() {
                    findings.push(match choice.and(selector.verify(name, Choice::Dynamic(index))) {
                        Ok(()) => (Verdict::Passed, "required methods".into()),
                        Err(message) => (Verdict::Failed, message),
                    });
                }
                checks.extend(label(source, name, findings));
            }
            if checks.len() == before {
                checks.extend(label(
                    source,
                    "",
                    vec![(Verdict::Note, "the configuration takes no box from it".into())],
                ));
            }
        }
        Ok(checks)
    }

    fn verify_file(&self, name: &str, file: Option<&Path>) -> Result<Vec<Check>, String> {
        let file = file.ok_or_else(|| format!("{name} is neither a configured library nor a file"))?;
        let source =
            LibraryEntry::new(self, name, Role::Library, &LibraryTable::at(Ok(file.display().to_string())));
        let checks: Vec<_> =
            source.names().flat_map(|name| label(&source, name, examine(&source, name))).collect();
        if checks.is_empty() {
            return Err(format!(
                "{name} is not configured, and no `nyash_box.toml` beside it names its boxes"
            ));
        }
        Ok(checks)
    }
}

fn label(source: &LibraryEntry, name: &str, findings: Vec<Finding>) -> Vec<Check> {
    let check =
        |(verdict, finding)| Check { provider: source.id.clone(), type_name: name.into(), verdict, finding };
    findings.into_iter().map(check).collect()
}

fn examine(source: &LibraryEntry, name: &str) -> Vec<Finding> {
    let port = match source.port(name) {
        Ok(port) => port,
        Err(message) => return vec![(Verdict::Failed, message.clone())],
    };
    let mut findings =
        vec![(Verdict::Passed, if port.gate.is_v1() { "v1 entry" } else { "descriptor" }.into())];
    for method in port.listed_methods() {
        findings.extend(port.bad_entry(method).map(|fault| (Verdict::Note, fault.clone())));
        if let (Some(own), Some(listed)) = (port.gate.resolve(method), port.listed_id(method))
            && own != listed
        {
            findings.push((
                Verdict::Note,
                format!("`{method}` is method {own}; the configured {listed} is ignored"),
            ));
        }
    }
    exercise(port, &mut findings);
    findings
}

fn exercise(port: &Port, findings: &mut Vec<Finding>) {
    if let Some(fault) = port.bad_entry("birth") {
        return findings.push((Verdict::Failed, fault.clone()));
    }
    let mut buffers = Buffers::default();
    let mut arguments = buffers.arguments();
    // A type of plain values is always born from one.
    let sample = match &*port.name {
        "StringBox" => Some(Entry::String("nyash")),
        "IntegerBox" => port.birth_plan().integer_entry(0, 1),
        "FloatBox" => Some(Entry::F64(1.0)),
        "BoolBox" => Some(Entry::Bool(true)),
        _ => None,
    };
    _ = sample.map(|entry| arguments.push(entry));
    let id = match port.birth(&mut buffers) {
        Ok(id) => id,
        Err(fault @ Fault::Status(Status::BAD_ARGUMENTS, _)) => {
            return findings.push((Verdict::Note, format!("not run: without arguments, `birth` {fault}")));
        }
        Err(fault) => return findings.push((Verdict::Failed, format!("`birth` {fault}"))),
    };
    findings.push(match port.fini(&mut buffers, id) {
        Ok(()) => (Verdict::Passed, "birth and fini".into()),
        Err(fault) => (Verdict::Failed, format!("`fini` {fault}")),
    });
}
