//! The tables of a project file that give names to source files. Paths are kept as they are written, but for a
//! manifest's, which are absolute.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::toml_file::{Fault, Item, TomlFile, Warning};

/// A bad entry keeps its name, so that a `using` of it is an error and does not find some other file.
type Named<T> = HashMap<String, Result<T, Fault>>;

#[derive(Clone, Debug, Default)]
pub struct Modules {
    /// Those that follow the default ones.
    pub search_roots: Vec<PathBuf>,
    pub aliases: Named<String>,
    pub bundles: Named<Bundle>,
    /// The entries of `[using]` that are shared libraries, and so have no source.
    pub libraries: Vec<String>,
    pub files: Named<PathBuf>,
    /// The manifests of the workspace, which are read only when a name is sought.
    pub members: Vec<PathBuf>,
    /// Folders by the prefix of the names in them.
    pub roots: Named<PathBuf>,
    /// The faults that belong to no name. Any of them may be why a name is not found.
    pub nameless_faults: Vec<Fault>,
}

/// `[using.<name>]`
#[derive(Clone, Debug)]
pub struct Bundle {
    /// A source file or a folder.
    pub path: PathBuf,
    pub main: Option<String>,
}

impl Modules {
    pub fn read(root: Item) -> Self {
        let mut modules = Self::default();
        let faults = &mut modules.nameless_faults;
        modules.aliases.extend(flattened(root.entries_of("aliases", faults), Item::string));
        modules.roots.extend(flattened(root.entries_of("module_roots", faults), as_written));

        let mut files = root.entries_of("modules", faults);
        for workspace in files.extract_if(.., |item| item.key == "workspace" && item.get("members").is_some())
        {
            modules.members.extend(workspace.strings_of("members", faults).iter().map(PathBuf::from));
            let others = workspace.entries().into_iter().flatten().filter(|item| item.key != "members");
            let others = flattened(others.collect(), as_written).into_iter();
            modules.files.extend(others.map(|(name, file)| (format!("workspace.{name}"), file)));
        }
        modules.files.extend(flattened(files, as_written));

        for item in root.entries_of("using", faults) {
            if is_shared_library(item) {
                modules.libraries.push(item.key.to_owned());
            } else if let Some(path) = item.get("path").filter(|_| item.key != "aliases") {
                let bundle = match (as_written(path), item.optional("main", Item::string)) {
                    (Ok(path), Ok(main)) => Ok(Bundle { path, main }),
                    (Err(fault), _) | (_, Err(fault)) => Err(fault),
                };
                modules.bundles.insert(item.key.to_owned(), bundle);
            }
        }
        if let Some(using) = root.get("using") {
            modules.search_roots.extend(using.strings_of("paths", faults).iter().map(PathBuf::from));
            modules.aliases.extend(flattened(using.entries_of("aliases", faults), Item::string));
        }
        modules
    }

    /// Adds a member's exports, where no other entry has the name. Gives the faults in it, unless it is not TOML.
    pub fn read_manifest(&mut self, file: &TomlFile) -> Result<Vec<Warning>, crate::ProjectError> {
        file.parse(|root| self.add_exports(root)).map(|((), warnings)| warnings)
    }

    fn add_exports(&mut self, root: Item) {
        let name = match root.get("module").and_then(|module| module.get("name")) {
            Some(name) => name.string(),
            None => Err(root.fault("a member of the workspace needs `name` under `[module]`")),
        };
        let exports = flattened(root.entries_of("exports", &mut self.nameless_faults), Item::path);
        match name {
            Ok(name) => {
                for (key, file) in exports {
                    self.files.entry(format!("{name}.{key}")).or_insert(file);
                }
            }
            Err(fault) => self.nameless_faults.push(fault),
        }
    }
}

fn as_written(item: Item) -> Result<PathBuf, Fault> {
    item.string().map(PathBuf::from)
}

/// Whether an entry of `[using]` is a plugin, which is configured as `[libraries]` are.
pub fn is_shared_library(entry: Item) -> bool {
    entry.key != "aliases" && entry.get("kind").and_then(Item::as_str) == Some("dylib")
}

/// The values of some entries, and of the tables among them, under their dotted names.
fn flattened<'a, T>(
    entries: Vec<Item<'a>>,
    read: fn(Item<'a>) -> Result<T, Fault>,
) -> Vec<(String, Result<T, Fault>)> {
    let mut pending: Vec<_> = entries.into_iter().map(|item| (item.key.to_owned(), item)).collect();
    let mut found = Vec::new();
    while let Some((name, item)) = pending.pop() {
        if item.is_table() {
            let inner = item.entries().into_iter().flatten();
            pending.extend(inner.map(|item| (format!("{name}.{}", item.key), item)));
        } else {
            found.push((name, read(item)));
        }
    }
    found
}
