//! `nyash.lock`, which pins each request of a project and of its packages to a commit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use nyash_model::LoadError;

use super::{Commit, Reference, Request, problem};
use crate::toml_file::{Fault, Item, TomlFile};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lock {
    pub pins: BTreeMap<Request, Pin>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pin {
    /// What the nearest package that asks for it calls it.
    pub name: String,
    pub commit: Commit,
}

impl Lock {
    /// The format that is written, and the newest that is read.
    pub const VERSION: u32 = 1;

    pub fn file_of(project_file: &Path) -> PathBuf {
        project_file.with_file_name("nyash.lock")
    }

    /// It is empty if there is no such file.
    pub fn of_project(project_file: &Path) -> Result<Self, LoadError> {
        let path = Self::file_of(project_file);
        if let Ok(false) = path.try_exists() {
            return Ok(Self::default());
        }
        let read = TomlFile::read(&path).and_then(|file| file.parse(Self::read));
        read.map_err(|error| damaged(error.to_string()))?.0
    }

    pub fn commit(&self, request: &Request) -> Option<&Commit> {
        self.pins.get(request).map(|pin| &pin.commit)
    }

    fn read(root: Item) -> Result<Self, LoadError> {
        let version = required(root, "version").map_err(damaged)?;
        match version.id().map_err(damaged)? {
            Self::VERSION => Self::read_pins(root).map_err(damaged),
            0 => Err(damaged(version.must_be("1 or more"))),
            newer => {
                let message = format!("this lock file is of format {newer}, which only a newer Nyash reads");
                Err(problem(version.fault(message), "upgrade Nyash"))
            }
        }
    }

    fn read_pins(root: Item) -> Result<Self, Fault> {
        let mut pins = BTreeMap::new();
        for table in root.optional("package", |array| array.items("an array of tables"))?.unwrap_or_default()
        {
            let (request, hash) = (Request::read(table)?, required(table, "commit")?);
            let commit = Commit::new(&hash.string()?).ok_or_else(|| hash.must_be("a whole hash"))?;
            if matches!(request.reference(), Reference::Rev(rev) if !commit.as_str().starts_with(rev)) {
                return Err(hash.must_be("the one that `rev` names"));
            }
            let pin = Pin { name: required(table, "name")?.string()?, commit: commit.clone() };
            if pins.insert(request, pin).is_some_and(|earlier: Pin| earlier.commit != commit) {
                return Err(hash.fault("this package is also locked to another commit"));
            }
        }
        Ok(Self { pins })
    }
}

fn required<'a>(table: Item<'a>, key: &str) -> Result<Item<'a>, Fault> {
    table.get(key).ok_or_else(|| table.fault(format!("`{key}` is missing")))
}

fn damaged(fault: Fault) -> LoadError {
    let advice =
        "restore the lock file from version control, or delete it and run `nyash fetch` to lock afresh";
    problem(format!("the lock file is damaged: {fault}"), advice)
}
