//! The plugin tables of a project file, and the `nyash_box.toml` that may lie beside a library.
//!
//! Other tables and keys are ignored. A bad entry becomes a [`Fault`] of the smallest thing that it is about (a method,
//! a box, a type or a library), and is raised only when a program uses that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use nyash_os::rights::{self, User};
use nyash_project::{Fault, Item, TomlFile, Warning, is_shared_library};
use serde::{Deserialize, Serialize};

/// What a project file says about plugins. Making one loads nothing; the default says nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plugins {
    pub(crate) tables: Tables,
    pub(crate) keeps_builtin_types: bool,
    /// The libraries that had no file, once that is [settled](Self::settle).
    pub(crate) absent_libraries: Option<BTreeSet<String>>,
    /// The project file, or the executable that carries these tables. Relative paths start beside it, and its owner may
    /// own libraries.
    #[serde(skip)]
    anchor: PathBuf,
    #[serde(skip)]
    is_shipped: bool,
}

impl Plugins {
    /// Reads the text of the project file at `file`, which need not exist any more.
    pub fn parse(text: &str, file: &Path) -> Result<Self, String> {
        Ok(Self::read(&TomlFile::new(file.to_owned(), text.to_owned()))?.0)
    }

    /// Also gives the bad entries.
    pub fn read(file: &TomlFile) -> Result<(Self, Vec<Warning>), String> {
        let (tables, warnings) = file.parse(Tables::read).map_err(|error| error.to_string())?;
        Ok((Self { tables, anchor: file.path().to_owned(), ..Self::default() }, warnings))
    }

    /// Seeks libraries only relative to a built executable: a folder of the machine that built it may be anybody's on
    /// the one that runs it.
    pub fn shipped_with(self, executable: &Path) -> Self {
        Self { anchor: executable.to_owned(), is_shipped: true, ..self }
    }

    /// Loads no shared library, whatever the policy says.
    pub fn static_only(mut self) -> Self {
        self.tables.policy = Ok(Policy::StaticOnly);
        self
    }

    /// Adds boxes, but replaces none that is linked in, and loads only what a program names.
    pub fn keeping_builtin_types(self) -> Self {
        Self { keeps_builtin_types: true, ..self }
    }

    /// The files that a library may be, in order.
    pub(crate) fn places(&self, path: &Path) -> Vec<PathBuf> {
        let file = path.with_extension(std::env::consts::DLL_EXTENSION);
        let bare = PathBuf::from(file.file_name().unwrap_or_default());
        let mut places = vec![file];
        places.extend(self.tables.search_paths.iter().map(|folder| folder.join(&bare)));
        if self.is_shipped {
            places.retain(|place| place.is_relative() && *place != bare);
            places.insert(0, bare);
        }
        let folder = self.anchor.parent().unwrap_or(&self.anchor);
        places.iter().filter_map(|place| std::path::absolute(folder.join(place)).ok()).collect()
    }

    pub(crate) fn trusted_owner(&self) -> Option<User> {
        rights::owner_of(&self.anchor)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tables {
    pub types: BTreeMap<String, Result<TypeTable, Fault>>,
    /// `[verify.required_methods]`, which adds to those of `types`.
    pub required_methods: BTreeMap<String, Result<Vec<String>, Fault>>,
    pub providers: BTreeMap<String, ProviderTable>,
    pub policy: Result<Policy, Fault>,
    pub libraries: BTreeMap<String, LibraryTable>,
    pub box_types: BTreeMap<String, Result<u32, Fault>>,
    pub search_paths: Vec<PathBuf>,
    /// Any of these may be why a library is not found.
    pub search_faults: Vec<Fault>,
    /// Any of these may be why a box has no provider.
    pub nameless_faults: Vec<Fault>,
}

impl Default for Tables {
    fn default() -> Self {
        Self {
            types: BTreeMap::new(),
            required_methods: BTreeMap::new(),
            providers: BTreeMap::new(),
            policy: Ok(Policy::PluginFirst),
            libraries: BTreeMap::new(),
            box_types: BTreeMap::new(),
            search_paths: Vec::new(),
            search_faults: Vec::new(),
            nameless_faults: Vec::new(),
        }
    }
}

impl Tables {
    fn read(root: Item) -> Self {
        let mut tables = Self::default();
        let faults = &mut tables.nameless_faults;
        tables.types = by_key(root.entries_of("types", faults), TypeTable::read);
        tables.providers = by_key(root.entries_of("providers", faults), ProviderTable::read);
        tables.box_types = by_key(root.entries_of("box_types", faults), Item::id);
        tables.libraries =
            by_key(root.entries_of("libraries", faults), |item| LibraryTable::read(item, faults));
        // What else is wrong with `[using]` is the business of the project's modules.
        let packages = root.get("using").filter(|using| using.is_table()).map(Item::entries);
        for package in packages.into_iter().flatten().flatten().filter(|&item| is_shared_library(item)) {
            let library = LibraryTable::read_package(package, faults);
            tables.libraries.entry(package.key.to_owned()).or_insert(library);
        }
        if let Some(verify) = root.get("verify") {
            tables.required_methods = by_key(verify.entries_of("required_methods", faults), method_names);
        }
        if let Some(policy) = root.get("policy") {
            tables.policy = Policy::read(policy);
        }
        if let Some(paths) = root.get("plugin_paths") {
            tables.search_faults.extend(paths.entries().err());
            let folders = paths.strings_of("search_paths", &mut tables.search_faults);
            tables.search_paths = folders.into_iter().map(PathBuf::from).collect();
        }
        tables
    }

    pub fn is_empty(&self) -> bool {
        self.types.is_empty()
            && self.required_methods.is_empty()
            && self.providers.is_empty()
            && self.libraries.is_empty()
            && self.nameless_faults.is_empty()
    }

    pub fn allows_override(&self, name: &str) -> bool {
        matches!(self.types.get(name), Some(Ok(TypeTable { allow_override: true, .. })))
    }
}

fn by_key<'a, T>(entries: Vec<Item<'a>>, mut read: impl FnMut(Item<'a>) -> T) -> BTreeMap<String, T> {
    entries.into_iter().map(|item| (item.key.to_owned(), read(item))).collect()
}

fn owned(strings: Vec<&str>) -> Vec<String> {
    strings.into_iter().map(String::from).collect()
}

/// An array of names, or a table that has one under `methods`.
fn method_names(entry: Item) -> Result<Vec<String>, Fault> {
    let names = entry.get("methods").unwrap_or(entry).items("an array of strings")?;
    names.into_iter().map(Item::string).collect()
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TypeTable {
    pub provider: Option<String>,
    pub allow_override: bool,
    pub required_methods: Vec<String>,
}

impl TypeTable {
    fn read(table: Item) -> Result<Self, Fault> {
        table.entries()?;
        let mut faults = Vec::new();
        let required_methods = owned(table.strings_of("required_methods", &mut faults));
        let provider = table.optional("provider", Item::string)?;
        let allow_override = table.optional("allow_override", Item::boolean)?.unwrap_or(false);
        faults.pop().map_or(Ok(Self { provider, allow_override, required_methods }), Err)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ProviderTable {
    /// One without a path is linked in.
    pub path: Option<Result<String, Fault>>,
    pub crate_name: Option<Result<String, Fault>>,
    pub overrides: bool,
}

impl ProviderTable {
    fn read(table: Item) -> Self {
        let path = table.entries().and_then(|_| table.optional("path", Item::string)).transpose();
        let crate_name = table.get("crate").map(Item::string);
        match table.optional("override", Item::boolean) {
            Ok(overrides) => Self { path, crate_name, overrides: overrides.unwrap_or(false) },
            // It may have been meant to, so every type that it could take must hear of the fault.
            Err(fault) => Self { path: Some(Err(fault)), crate_name, overrides: true },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Policy {
    PluginFirst,
    Compatible,
    StaticOnly,
}

impl Policy {
    fn read(table: Item) -> Result<Self, Fault> {
        table.entries()?;
        let Some(factory) = table.get("factory") else { return Ok(Self::PluginFirst) };
        match &*factory.string()? {
            "plugin-first" => Ok(Self::PluginFirst),
            "compat_plugin_first" => Ok(Self::Compatible),
            "static_only" => Ok(Self::StaticOnly),
            other => Err(factory
                .must_be(&format!("`plugin-first`, `compat_plugin_first` or `static_only`, not `{other}`"))),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LibraryTable {
    pub boxes: Vec<String>,
    /// Whether it also has the boxes that its `nyash_box.toml` provides.
    pub has_described_boxes: bool,
    pub path: Result<String, Fault>,
    pub settings: BoxTables,
}

impl LibraryTable {
    fn read(table: Item, faults: &mut Vec<Fault>) -> Self {
        if let Err(fault) = table.entries() {
            faults.push(fault.clone());
            return Self::at(Err(fault));
        }
        let boxes = table.get("boxes").map(|_| owned(table.strings_of("boxes", faults)));
        let path = table.get("path").map_or_else(|| Ok(table.key.to_owned()), Item::string);
        // A library that has no file cannot say which boxes it would have had.
        faults.extend(path.clone().err().filter(|_| boxes.is_none()));
        let has_described_boxes = boxes.is_none();
        Self { boxes: boxes.unwrap_or_default(), has_described_boxes, path, settings: box_tables(table) }
    }

    /// `[using.<name>]` with `kind = "dylib"`, whose `bid` names one of its boxes.
    fn read_package(table: Item, faults: &mut Vec<Fault>) -> Self {
        let no_path = || Err(table.fault(format!("`{}` needs the `path` of its library", table.key)));
        let path = table.get("path").map_or_else(no_path, Item::string);
        let named = table.optional("bid", Item::string).map_err(|fault| faults.push(fault)).ok().flatten();
        faults.extend(path.clone().err().filter(|_| named.is_none()));
        Self { boxes: Vec::from_iter(named), settings: box_tables(table), ..Self::at(path) }
    }

    /// One of which only the place is known.
    pub fn at(path: Result<String, Fault>) -> Self {
        Self { boxes: Vec::new(), has_described_boxes: true, path, settings: BoxTables::new() }
    }
}

pub(crate) type BoxTables = BTreeMap<String, Result<BoxTable, Fault>>;

/// The tables of boxes lie among other keys, and are told from them by what they hold.
fn box_tables(table: Item) -> BoxTables {
    let mut entries = table.entries().unwrap_or_default();
    entries.retain(|item| ["type_id", "singleton", "methods"].iter().any(|key| item.get(key).is_some()));
    by_key(entries, BoxTable::read)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct BoxTable {
    pub type_id: Option<u32>,
    pub singleton: bool,
    pub methods: BTreeMap<String, Result<MethodTable, Fault>>,
}

impl BoxTable {
    fn read(table: Item) -> Result<Self, Fault> {
        let methods =
            by_key(table.optional("methods", Item::entries)?.unwrap_or_default(), MethodTable::read);
        let type_id = table.optional("type_id", Item::id)?;
        Ok(Self { type_id, singleton: table.optional("singleton", Item::boolean)?.unwrap_or(false), methods })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MethodTable {
    pub method_id: Option<u32>,
    /// For each argument, the width that is declared for it.
    pub widths: Vec<Option<Width>>,
    pub returns_result: Option<bool>,
}

/// How an integer is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Width {
    I32,
    I64,
    /// I32 if it fits.
    Least,
}

impl MethodTable {
    fn read(table: Item) -> Result<Self, Fault> {
        if !table.is_table() {
            return Err(table.must_be("a table such as `{ method_id = 1 }`"));
        }
        let args = table.optional("args", |args| args.items("an array"))?.unwrap_or_default();
        let width = |arg: Item| match arg.get("kind")?.as_str()? {
            "int" | "i32" => Some(Width::I32),
            "i64" => Some(Width::I64),
            _ => None,
        };
        Ok(Self {
            method_id: table.get("method_id").or(table.get("id")).map(Item::id).transpose()?,
            widths: args.into_iter().map(width).collect(),
            returns_result: table.optional("returns_result", Item::boolean)?,
        })
    }
}

/// `nyash_box.toml`
#[derive(Debug, Default)]
pub(crate) struct Manifest {
    pub provides: Vec<String>,
    pub boxes: BoxTables,
    /// Any of these may be why it provides no box of some name.
    pub faults: Vec<Fault>,
}

impl Manifest {
    /// It is empty if there is no such file.
    pub fn beside(library: &Path) -> Result<Self, String> {
        let file = library.with_file_name("nyash_box.toml");
        if !file.exists() {
            return Ok(Self::default());
        }
        let parsed = TomlFile::read(&file).and_then(|file| file.parse(Self::read));
        parsed.map(|(manifest, _)| manifest).map_err(|error| error.to_string())
    }

    fn read(root: Item) -> Self {
        let mut faults = Vec::new();
        let provides = root.get("provides").map(|provides| owned(provides.strings_of("boxes", &mut faults)));
        Self { provides: provides.unwrap_or_default(), boxes: box_tables(root), faults }
    }
}
