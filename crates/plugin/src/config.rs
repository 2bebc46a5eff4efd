//! The plugin tables of a project file, and the `nyash_box.toml` that may lie beside a library.
//!
//! Existing files hold many other tables and keys, which are all ignored.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

/// What a project file says about plugins. Making one loads nothing; the default says nothing.
#[derive(Clone, Debug, Default)]
pub struct Plugins {
    pub(crate) tables: Tables,
    /// Where relative paths start.
    pub(crate) folder: PathBuf,
    /// Where libraries are sought before anywhere else.
    pub(crate) first_folder: Option<PathBuf>,
}

impl Plugins {
    /// Reads the text of the project file at `file`, which need not exist any more.
    pub fn parse(text: &str, file: &Path) -> Result<Self, String> {
        let in_file = |error: String| format!("{}: {}", file.display(), error.trim_end());
        let mut tables: Tables = toml::from_str(text).map_err(|error| in_file(error.to_string()))?;
        for (id, library) in &mut tables.libraries {
            library.settings = box_tables(&library.rest, &format!("libraries.\"{id}\".")).map_err(in_file)?;
        }
        Ok(Self { tables, folder: file.parent().unwrap_or(file).to_owned(), first_folder: None })
    }

    /// Seeks each library in `folder` first, as a built executable does in its own.
    pub fn looking_first_in(self, folder: &Path) -> Self {
        Self { first_folder: Some(folder.to_owned()), ..self }
    }

    /// Loads no shared library, whatever the policy says.
    pub fn static_only(mut self) -> Self {
        self.tables.policy.factory = Policy::StaticOnly;
        self
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Tables {
    pub types: BTreeMap<String, TypeTable>,
    pub providers: BTreeMap<String, ProviderTable>,
    pub policy: PolicyTable,
    pub libraries: BTreeMap<String, LibraryTable>,
    pub box_types: BTreeMap<String, u32>,
    pub plugin_paths: PathsTable,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub(crate) struct TypeTable {
    pub provider: Option<String>,
    pub allow_override: bool,
    pub required_methods: Vec<String>,
}

/// One without a path is linked in.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub(crate) struct ProviderTable {
    pub path: Option<PathBuf>,
    #[serde(rename = "override")]
    pub overrides: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub(crate) struct PolicyTable {
    pub factory: Policy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum Policy {
    #[default]
    #[serde(rename = "plugin-first")]
    PluginFirst,
    #[serde(rename = "compat_plugin_first")]
    Compatible,
    #[serde(rename = "static_only")]
    StaticOnly,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub(crate) struct PathsTable {
    pub search_paths: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub(crate) struct LibraryTable {
    pub boxes: Option<Vec<String>>,
    pub path: Option<PathBuf>,
    #[serde(flatten)]
    rest: toml::Table,
    #[serde(skip)]
    pub settings: BTreeMap<String, BoxTable>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub(crate) struct BoxTable {
    pub type_id: Option<u32>,
    pub singleton: bool,
    pub methods: BTreeMap<String, MethodTable>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "a table such as `{ method_id = 1 }`")]
pub(crate) struct MethodTable {
    #[serde(alias = "id")]
    pub method_id: Option<u32>,
    pub args: Vec<Argument>,
    pub returns_result: Option<bool>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub(crate) enum Argument {
    Typed { kind: String },
    Untyped(IgnoredAny),
}

impl Argument {
    pub fn is_i32(&self) -> bool {
        matches!(self, Self::Typed { kind } if kind == "int" || kind == "i32")
    }
}

/// `nyash_box.toml`
#[derive(Debug, Default)]
pub(crate) struct Manifest {
    pub provides: Vec<String>,
    pub boxes: BTreeMap<String, BoxTable>,
}

impl Manifest {
    /// It is empty if there is no such file.
    pub fn beside(library: &Path) -> Result<Self, String> {
        let file = library.with_file_name("nyash_box.toml");
        if !file.exists() {
            return Ok(Self::default());
        }
        Self::read(&file).map_err(|error| format!("{}: {}", file.display(), error.to_string().trim_end()))
    }

    fn read(file: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        let tables: toml::Table = toml::from_str(&nyash_syntax::decode(&std::fs::read(file)?)?)?;
        let provides = tables.get("provides").and_then(|provides| provides.get("boxes"));
        let provides = provides.map(|boxes| convert(boxes, "provides.boxes")).transpose()?;
        Ok(Self { provides: provides.unwrap_or_default(), boxes: box_tables(&tables, "")? })
    }
}

/// The tables of boxes lie among other keys, and are told from them by what they hold.
fn box_tables(tables: &toml::Table, prefix: &str) -> Result<BTreeMap<String, BoxTable>, String> {
    let is_box =
        |table: &toml::Value| ["type_id", "singleton", "methods"].iter().any(|key| table.get(key).is_some());
    let boxes = tables.iter().filter(|(_, table)| is_box(table));
    boxes.map(|(name, table)| Ok((name.clone(), convert(table, &format!("[{prefix}{name}]"))?))).collect()
}

fn convert<T: DeserializeOwned>(value: &toml::Value, place: &str) -> Result<T, String> {
    value.clone().try_into().map_err(|error| format!("{place}: {}", error.to_string().replace('\n', " ")))
}
