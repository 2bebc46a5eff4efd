//! What a project asks of git.
//!
//! The text may be a stranger's, and goes to `git` as arguments. So these types are made only from text that git cannot
//! take for an option, a pattern or a program to run, and only a [`Commit`] ever becomes part of a path.

use std::fmt;
use std::path::Path;

use crate::toml_file::{Fault, Item};

/// For any other scheme, git runs a program of that name.
const SCHEMES: [&str; 6] = ["https", "http", "ssh", "git+ssh", "git", "file"];
/// Git's own shortest.
const SHORTEST_REV: usize = 4;
/// Of SHA-1 and SHA-256, in hexadecimal digits.
const HASH_LENGTHS: [usize; 2] = [40, 64];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Request {
    url: String,
    reference: Reference,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reference {
    DefaultBranch,
    Branch(String),
    Tag(String),
    /// A commit's hash, or its start.
    Rev(String),
}

/// A whole hash, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Commit(String);

impl Request {
    /// Fails with the reason.
    pub fn new(url: &str, reference: Reference) -> Result<Self, String> {
        if !is_url(url) {
            let kinds = "an https, http, ssh, git or file URL, `user@host:path` or a folder";
            return Err(format!("{url:?} is not the address of a repository, which is {kinds}"));
        }
        let reference = match reference {
            Reference::Rev(rev) if is_hex(&rev) && (SHORTEST_REV..=HASH_LENGTHS[1]).contains(&rev.len()) => {
                Reference::Rev(rev.to_ascii_lowercase())
            }
            Reference::Rev(rev) => {
                return Err(format!("{rev:?} is not the hash of a commit; give a name as `tag` or `branch`"));
            }
            Reference::Branch(name) | Reference::Tag(name) if !is_reference_name(&name) => {
                return Err(format!("{name:?} cannot be the name of a tag or a branch"));
            }
            reference => reference,
        };
        Ok(Self { url: url.to_owned(), reference })
    }

    /// The keys `git`, `tag`, `branch` and `rev` of a table, which the project file and the lock file share.
    pub(crate) fn read(table: Item) -> Result<Self, Fault> {
        let url = table.get("git").ok_or_else(|| table.fault(format!("`{}` needs `git`", table.key)))?;
        let named = [
            table.optional("tag", Item::string)?.map(Reference::Tag),
            table.optional("branch", Item::string)?.map(Reference::Branch),
            table.optional("rev", Item::string)?.map(Reference::Rev),
        ];
        let mut named = named.into_iter().flatten();
        let reference = named.next().unwrap_or(Reference::DefaultBranch);
        if named.next().is_some() {
            return Err(
                table.fault(format!("`{}` may have only one of `tag`, `branch` and `rev`", table.key))
            );
        }
        Self::new(&url.string()?, reference).map_err(|reason| table.fault(reason))
    }

    /// The keys and values that it is read from.
    pub fn keys(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [("git", &*self.url)].into_iter().chain(self.reference.key())
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn reference(&self) -> &Reference {
        &self.reference
    }

    /// As git has it, that is when no colon comes before the first slash.
    pub fn is_folder(&self) -> bool {
        !self.url.split('/').next().unwrap_or_default().contains(':')
    }

    pub fn is_relative(&self) -> bool {
        self.is_folder() && !self.url.starts_with('/')
    }

    pub(crate) fn is_on_this_machine(&self) -> bool {
        self.is_folder() || self.url.starts_with("file://")
    }

    /// With a relative folder that starts at `from`, made to start at `to`. Both are canonical.
    pub fn rebased(&self, from: &Path, to: &Path) -> Self {
        if !self.is_relative() {
            return self.clone();
        }
        let folder = crate::relative(&from.join(&self.url), to);
        let url = if folder.starts_with("..") { folder } else { Path::new(".").join(folder) };
        Self { url: url.to_string_lossy().into_owned(), ..self.clone() }
    }

    /// Without any password or token, for messages.
    pub fn shown_url(&self) -> String {
        let Some((scheme @ ("http" | "https"), rest)) = self.url.split_once("://") else {
            return self.url.clone();
        };
        let host = rest.split('/').next().unwrap_or_default().rfind('@').map_or(0, |at| at + 1);
        format!("{scheme}://{}", &rest[host..])
    }
}

impl Reference {
    fn key(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::DefaultBranch => None,
            Self::Branch(name) => Some(("branch", name)),
            Self::Tag(name) => Some(("tag", name)),
            Self::Rev(hash) => Some(("rev", hash)),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.key() {
            Some((key, value)) => write!(f, "{key} `{value}`"),
            None => f.write_str("default branch"),
        }
    }
}

impl Commit {
    pub fn new(hash: &str) -> Option<Self> {
        (is_hex(hash) && HASH_LENGTHS.contains(&hash.len())).then(|| Self(hash.to_ascii_lowercase()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// For messages.
    pub fn short(&self) -> &str {
        &self.0[..10]
    }

    pub fn is_sha256(&self) -> bool {
        self.0.len() == HASH_LENGTHS[1]
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Git also runs a program for `name::address`.
fn is_url(url: &str) -> bool {
    let is_scheme = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    let is_known = match url.split_once(':').filter(|(scheme, _)| is_scheme(scheme)) {
        Some((scheme, rest)) if rest.starts_with("//") => SCHEMES.contains(&scheme),
        Some((_, rest)) => !rest.starts_with(':'),
        None => true,
    };
    is_known && !url.is_empty() && !url.starts_with('-') && !url.contains(char::is_control)
}

/// Those rules of `git check-ref-format` that keep a name from meaning something else.
fn is_reference_name(name: &str) -> bool {
    let is_special = |c: char| c.is_control() || " ~^:?*[\\".contains(c);
    !name.is_empty() && !name.contains(is_special) && !name.contains("..") && !name.contains("@{")
}
