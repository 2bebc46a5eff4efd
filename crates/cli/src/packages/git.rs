//! Asks the user's `git` about a repository, so that their credentials, proxies and mirrors apply.
//!
//! Their settings for working trees do not: a commit gives the same bytes on every machine, and no hook or filter runs.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io};

use nyash_project::LoadError;
use nyash_project::packages::{Commit, Reference, Request, problem};

use super::{Result, cannot_write};

/// Inside a hook these are set, and would lead git to the user's own repository.
const REPOSITORY_VARIABLES: [&str; 9] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];
const SETTINGS: [&str; 7] = [
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.sparseCheckout=false",
    "core.symlinks=true",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
];
/// These outrank the package's own `.gitattributes`, and `core.autocrlf`.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";
/// How many tags or branches an error lists.
const MAX_LISTED: usize = 10;

pub struct Remote<'a> {
    pub request: &'a Request,
    address: OsString,
}

/// What git has printed: its answer, or why it has failed.
type Said = std::result::Result<String, String>;

impl<'a> Remote<'a> {
    /// A relative folder starts at the `project`'s.
    pub fn new(request: &'a Request, project: &Path) -> Self {
        let url = request.url();
        Self { request, address: if request.is_relative() { project.join(url).into() } else { url.into() } }
    }

    /// The commit that the tag or the branch names now.
    pub fn look_up(&self) -> Result<Commit> {
        let (flag, prefix, name) = match self.request.reference() {
            Reference::Tag(name) => (Some("--tags"), "refs/tags/", &**name),
            Reference::Branch(name) => (Some("--heads"), "refs/heads/", &**name),
            _ => (None, "", "HEAD"),
        };
        // Otherwise git would obey the settings of any repository that it finds around the working directory.
        let mut command = git(Some(Path::new("/dev/null")));
        command.arg("ls-remote").args(flag).arg("--").arg(&self.address).args(flag.is_none().then_some(name));
        let listing = run(&mut command)?.map_err(|said| self.unreachable(&said))?;
        let lines = listing.lines().filter_map(|line| line.split_once('\t'));
        let references: Vec<_> =
            lines.filter_map(|(hash, full)| Some((full.strip_prefix(prefix)?, hash))).collect();
        let commit_of = |name: &str| Commit::new(references.iter().find(|found| found.0 == name)?.1);
        // An annotated tag is listed twice, the second time with its commit.
        commit_of(&format!("{name}^{{}}")).or_else(|| commit_of(name)).ok_or_else(|| {
            let names = references.iter().map(|found| found.0).filter(|name| !name.ends_with("^{}"));
            let message = format!("{} has no {}", self.request.shown_url(), self.request.reference());
            problem(message, choices(flag.map(|_| names.collect()).unwrap_or_default()))
        })
    }

    /// Writes the tree of the commit whose hash is, or starts with, `wanted` into the folder `files`.
    pub fn export(&self, wanted: &str, scratch: &Path, files: &Path) -> Result<Commit> {
        if !Commit::new(wanted).map_or(Ok(false), |commit| self.fetch_alone(&commit, scratch))? {
            _ = fs::remove_dir_all(scratch);
            let flags = ["clone", "--quiet", "--bare", "--no-local", "--template=", "--"];
            run(git(None).args(flags).arg(&self.address).arg(scratch))?
                .map_err(|said| self.unreachable(&said))?;
        }
        let hash = run(git(Some(scratch)).args(["rev-parse", "--verify", &format!("{wanted}^{{commit}}")]))?;
        // A branch or a tag may be named like a hash.
        let commit =
            hash.ok().filter(|hash| hash.starts_with(wanted)).and_then(|hash| Commit::new(hash.trim()));
        let commit = commit.ok_or_else(|| {
            let advice = match self.request.reference() {
                Reference::Rev(_) => "give another `rev`, or more of its digits",
                _ => "if its history was rewritten, `nyash update` moves the lock to what it has now",
            };
            problem(format!("{} has no commit {wanted}", self.request.shown_url()), advice)
        })?;

        let info = scratch.join("info");
        let written = fs::create_dir_all(&info).and_then(|()| fs::write(info.join("attributes"), ATTRIBUTES));
        written.map_err(|error| cannot_write(&info, &error))?;
        let mut command = git(Some(scratch));
        command.env("GIT_WORK_TREE", files).args(["read-tree", "--reset", "-u", commit.as_str()]);
        run(&mut command)?
            .map_err(|said| problem(format!("git cannot write the files of {wanted}"), said))?;
        Ok(commit)
    }

    /// Gets one commit without its history, and gives whether it could. Some servers give only whole branches.
    fn fetch_alone(&self, commit: &Commit, scratch: &Path) -> Result<bool> {
        let mut init = git(None);
        init.env("GIT_DEFAULT_HASH", if commit.is_sha256() { "sha256" } else { "sha1" });
        init.args(["init", "--quiet", "--bare", "--template=", "--"]).arg(scratch);
        let mut fetch = git(Some(scratch));
        fetch
            .args(["fetch", "--quiet", "--depth=1", "--no-tags", "--"])
            .arg(&self.address)
            .arg(commit.as_str());
        Ok(run(&mut init)?.is_ok() && run(&mut fetch)?.is_ok())
    }

    fn unreachable(&self, said: &str) -> LoadError {
        let advice = "check the address and your access to it, then try again";
        problem(format!("cannot reach {}", self.request.shown_url()), format!("{said}\n{advice}"))
    }
}

fn choices(names: Vec<&str>) -> String {
    if names.is_empty() {
        return "name a `tag`, a `branch` or a `rev` that it has".into();
    }
    let shown = &names[names.len().saturating_sub(MAX_LISTED)..];
    let more = if shown.len() < names.len() { "..., " } else { "" };
    format!("name one that it has: {more}{}", printable(&shown.join(", ")))
}

/// A server chooses these words, which go to a terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn git(repository: Option<&Path>) -> Command {
    let mut command = Command::new("git");
    // The program's input is not git's. Git asks for a password on the terminal itself.
    command.stdin(Stdio::null());
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
    command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    command.args(repository.iter().flat_map(|folder| [OsStr::new("--git-dir"), folder.as_os_str()]));
    command
}

/// It fails only if git cannot start, or is killed.
fn run(command: &mut Command) -> Result<Said> {
    let output = command.output().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            problem("fetching needs `git`, which is not on the path", "install git, then try again")
        }
        _ => problem(format!("cannot run `git`: {error}"), "repair git, then try again"),
    })?;
    match output.status.code() {
        Some(0) => Ok(Ok(String::from_utf8_lossy(&output.stdout).into_owned())),
        Some(_) => {
            let said = String::from_utf8_lossy(&output.stderr);
            // After a blank line comes only git's general advice.
            let lines = said.trim().lines().take_while(|line| !line.is_empty());
            Ok(Err(Vec::from_iter(lines.map(|line| format!("git: {}", printable(line)))).join("\n")))
        }
        None => Err(problem(format!("git was ended by {}", output.status), "run `nyash fetch` to go on")),
    }
}
