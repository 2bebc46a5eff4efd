//! The libraries that a configuration names. Each is found and loaded when one of its boxes is first wanted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use nyash_os::rights::{self, User};
use nyash_project::Fault;

use crate::Plugins;
use crate::config::{BoxTable, LibraryTable, Manifest};
use crate::library::Library;
use crate::port::Port;

/// A `[libraries]` entry, or a `[providers]` entry with a path.
pub(crate) struct LibraryEntry {
    pub id: String,
    pub role: Role,
    /// The files that it may be, in order.
    places: Result<Vec<PathBuf>, Fault>,
    /// Why there may have been more places.
    search_faults: Vec<Fault>,
    /// Why it may list fewer boxes than it was meant to.
    pub listing_faults: Vec<Fault>,
    trusted_owner: Option<User>,
    /// For a provider, each type that it might export.
    boxes: BTreeMap<String, Slot>,
    is_absent: OnceLock<bool>,
    loaded: OnceLock<Result<Loaded, String>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Library,
    Provider { overrides: bool },
}

struct Slot {
    configured: Result<BoxTable, Fault>,
    port: OnceLock<Result<Arc<Port>, String>>,
}

struct Loaded {
    library: &'static Library,
    manifest: Manifest,
}

/// All the sources of one runtime: libraries in the order of their names, then providers.
pub(crate) struct Sources(pub Vec<LibraryEntry>);

impl LibraryEntry {
    pub fn new(plugins: &Plugins, id: &str, role: Role, table: &LibraryTable) -> Self {
        let LibraryTable { boxes, has_described_boxes, path, settings } = table;
        let mut source = Self {
            id: id.into(),
            role,
            places: path.as_ref().map(|path| plugins.places(Path::new(path))).map_err(Fault::clone),
            search_faults: plugins.tables.search_faults.clone(),
            listing_faults: Vec::new(),
            trusted_owner: plugins.trusted_owner(),
            boxes: BTreeMap::new(),
            is_absent: OnceLock::new(),
            loaded: OnceLock::new(),
        };
        if let Some(absent) = &plugins.absent_libraries {
            source.is_absent = absent.contains(id).into();
        }
        let described = if *has_described_boxes { source.described_boxes() } else { Vec::new() };
        for name in boxes.iter().cloned().chain(described) {
            let configured = settings.get(&name).cloned().unwrap_or_else(|| Ok(BoxTable::default()));
            let configured = configured.and_then(|table| match plugins.tables.box_types.get(&name) {
                Some(id) if table.type_id.is_none() => Ok(BoxTable { type_id: Some(id.clone()?), ..table }),
                _ => Ok(table),
            });
            source.boxes.insert(name, Slot { configured, port: OnceLock::new() });
        }
        source
    }

    fn described_boxes(&mut self) -> Vec<String> {
        let Ok(library) = self.find() else { return Vec::new() };
        let manifest = Manifest::beside(library)
            .unwrap_or_else(|fault| Manifest { faults: vec![fault], ..Manifest::default() });
        self.listing_faults = manifest.faults;
        manifest.provides
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.boxes.keys().map(String::as_str)
    }

    pub fn lists(&self, name: &str) -> bool {
        self.boxes.contains_key(name)
    }

    /// Whether the project file's entries for a box that it lists are good.
    pub fn is_well_configured(&self, name: &str) -> bool {
        self.boxes[name].configured.is_ok()
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded.get().is_some()
    }

    /// Whether it has no file, and no bad entry can be why.
    pub fn is_absent(&self) -> bool {
        let is_well_placed = || self.places.is_ok() && self.search_faults.is_empty();
        *self.is_absent.get_or_init(|| is_well_placed() && self.find().is_err())
    }

    pub fn find(&self) -> Result<&Path, String> {
        let places = self.places.as_ref()?;
        places.iter().map(PathBuf::as_path).find(|place| place.is_file()).ok_or_else(|| {
            let tried: Vec<_> = places.iter().map(|place| place.display().to_string()).collect();
            let faults: String =
                self.search_faults.iter().map(|fault| format!("; passed over {fault}")).collect();
            format!("the library was not found; tried {}{faults}", tried.join(", "))
        })
    }

    fn load(&self) -> Result<&Loaded, &String> {
        let load = || {
            let path = self.find()?;
            rights::check_writers(path, self.trusted_owner)
                .map_err(|reason| format!("{} is native code, and {reason}", path.display()))?;
            Ok(Loaded { manifest: Manifest::beside(path)?, library: Library::load(path)? })
        };
        self.loaded.get_or_init(load).as_ref()
    }

    pub fn cannot_load(&self, name: &str, cause: &str) -> String {
        format!("cannot load {name} from {}: {cause}", self.id)
    }

    /// It loads the library.
    pub fn exports(&self, name: &str) -> Result<bool, String> {
        let loaded = self.load().map_err(|cause| self.cannot_load(name, cause))?;
        Ok(loaded.library.exports(name, self.type_id(name)))
    }

    /// What the project file says, or else the `nyash_box.toml` of a library that is loaded.
    fn type_id(&self, name: &str) -> Option<u32> {
        let described = || self.loaded.get()?.as_ref().ok()?.manifest.boxes.get(name)?.as_ref().ok()?.type_id;
        self.boxes.get(name)?.configured.as_ref().ok()?.type_id.or_else(described)
    }

    /// It loads the library, and checks the descriptor. The source lists the box.
    pub fn port(&self, name: &str) -> Result<&Arc<Port>, &String> {
        let slot = &self.boxes[name];
        let bind = || {
            let configured = slot.configured.clone()?;
            let Loaded { library, manifest } = self.load()?;
            let type_id = self.type_id(name);
            Ok(Arc::new(Port {
                name: name.into(),
                library: self.id.clone(),
                type_id,
                gate: library.gate(name, type_id)?,
                configured,
                described: manifest.boxes.get(name).cloned().transpose()?.unwrap_or_default(),
            }))
        };
        slot.port.get_or_init(|| bind().map_err(|cause: String| self.cannot_load(name, &cause))).as_ref()
    }

    fn with_type_id(&self, type_id: u32) -> impl Iterator<Item = (&Self, &str)> {
        self.names().filter(move |name| self.type_id(name) == Some(type_id)).map(move |name| (self, name))
    }
}

impl Sources {
    pub fn new(plugins: &Plugins) -> Self {
        let tables = &plugins.tables;
        let libraries =
            tables.libraries.iter().map(|(id, table)| LibraryEntry::new(plugins, id, Role::Library, table));
        let providers = tables.providers.iter().filter_map(|(id, provider)| {
            let role = Role::Provider { overrides: provider.overrides };
            let boxes = tables.types.keys().cloned().collect();
            let table = LibraryTable {
                boxes,
                has_described_boxes: false,
                ..LibraryTable::at(provider.path.clone()?)
            };
            Some(LibraryEntry::new(plugins, id, role, &table))
        });
        Self(libraries.chain(providers).collect())
    }

    /// The `[libraries]` entries that list a box, with their places.
    pub fn libraries_of(&self, name: &str) -> impl Iterator<Item = (usize, &LibraryEntry)> {
        self.0
            .iter()
            .enumerate()
            .filter(move |(_, source)| source.role == Role::Library && source.lists(name))
    }

    /// The box that a returned handle means. Type ids are compiled into plugins, and so collide or are 0: this is a
    /// match in the receiver's library, or the only match elsewhere, or else the receiver's own type.
    pub fn port_of_handle<'a>(
        &'a self,
        receiver: &'a Arc<Port>,
        type_id: u32,
    ) -> Result<&'a Arc<Port>, &'a String> {
        if receiver.type_id == Some(type_id) {
            return Ok(receiver);
        }
        let is_own = |source: &&LibraryEntry| source.id == receiver.library;
        let sibling = self.0.iter().filter(is_own).flat_map(|source| source.with_type_id(type_id)).next();
        let only_other = || {
            let mut matches = self.0.iter().flat_map(|source| source.with_type_id(type_id));
            matches.next().filter(|_| matches.next().is_none())
        };
        sibling.or_else(only_other).map_or(Ok(receiver), |(source, name)| source.port(name))
    }
}
