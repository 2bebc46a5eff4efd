//! The tables of a project file that give names to source files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use toml::de::DeTable;

use crate::ProjectError;
use crate::toml_file::TomlFile;

#[derive(Clone, Debug, Default)]
pub struct Modules {
    /// Those that follow the default ones.
    pub search_roots: Vec<PathBuf>,
    pub aliases: HashMap<String, String>,
    pub packages: HashMap<String, Package>,
    pub files: HashMap<String, PathBuf>,
    /// The manifests of the workspace, which are read only when a name is sought.
    pub members: Vec<PathBuf>,
    /// Folders by the prefix of the names in them.
    pub roots: HashMap<String, PathBuf>,
}

/// `[using.<name>]`
#[derive(Clone, Debug)]
pub struct Package {
    /// A source file or a folder.
    pub path: PathBuf,
    pub main: Option<String>,
}

impl Modules {
    pub fn read(file: &TomlFile, root: &DeTable) -> Result<Self, ProjectError> {
        let in_folder = |(name, path): (String, &str)| (name, file.folder().join(path));
        let owned = |(name, target): (String, &str)| (name, target.to_owned());
        let mut modules = Self {
            aliases: file.flattened(root, "aliases")?.into_iter().map(owned).collect(),
            files: file.flattened(root, "modules")?.into_iter().map(in_folder).collect(),
            roots: file.flattened(root, "module_roots")?.into_iter().map(in_folder).collect(),
            ..Self::default()
        };
        if let Some(using) = file.table(root, "using")? {
            modules.search_roots = file.paths(using, "paths")?;
            modules.aliases.extend(file.flattened(using, "aliases")?.into_iter().map(owned));
        }
        for (name, item) in file.entries(root, "using")?.into_iter().filter(|(name, _)| *name != "aliases") {
            if let Some(path) = item.get_ref().get("path") {
                let main = item.get_ref().get("main").map(|main| file.string("main", main)).transpose()?;
                let package = Package { path: file.path("path", path)?, main: main.map(String::from) };
                modules.packages.insert(name.to_owned(), package);
            }
        }
        let workspace = file.table(root, "modules")?.and_then(|table| table.get("workspace"));
        if let Some(workspace) = workspace.and_then(|workspace| workspace.get_ref().as_table()) {
            modules.members = file.paths(workspace, "members")?;
        }
        Ok(modules)
    }

    /// Adds a member's exports, where no other entry has the name.
    pub fn read_manifest(&mut self, path: &Path) -> Result<(), ProjectError> {
        let file = TomlFile::read(path)?;
        let root = file.parse()?;
        let Some(name) = file.table(&root, "module")?.and_then(|module| module.get("name")) else {
            return Err(ProjectError::new(path, "a member of the workspace needs `name` under `[module]`"));
        };
        let name = file.string("name", name)?;
        for (key, export) in file.flattened(&root, "exports")? {
            self.files.entry(format!("{name}.{key}")).or_insert_with(|| file.folder().join(export));
        }
        Ok(())
    }
}
