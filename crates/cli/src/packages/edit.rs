//! The TOML that the command writes: a changed project file, and the lock file.

use std::path::Path;

use nyash_project::packages::Lock;
use nyash_project::{LoadError, Project, TomlFile, shown};
use toml_edit::{ArrayOfTables, Decor, DocumentMut, InlineTable, Item, RawString, Table, value};

use super::Result;
use crate::draft;

const DEPENDENCIES: &str = "dependencies";

/// A project file that is being changed. It keeps its comments, layout, line ends and encoding.
pub struct Editor<'a> {
    path: &'a Path,
    old: Vec<u8>,
    has_crlf: bool,
    document: DocumentMut,
}

impl<'a> Editor<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let cannot =
            |error: &dyn std::error::Error| LoadError::new(format!("cannot edit {}: {error}", shown(path)));
        let old = std::fs::read(path).map_err(|error| cannot(&error))?;
        let file = TomlFile::decode(path, &old)?;
        let document = file.text().replace("\r\n", "\n").parse().map_err(|error| cannot(&error))?;
        Ok(Self { path, old, has_crlf: file.text().contains("\r\n"), document })
    }

    /// Adds a dependency with these keys, or gives them to the one that has the name.
    pub fn set<'k>(
        &mut self,
        name: &str,
        keys: impl IntoIterator<Item = (&'static str, &'k str)>,
    ) -> Result<()> {
        if !self.document.contains_key(DEPENDENCIES) {
            // What follows the last entry stays before the new table.
            let end = text(Some(self.document.trailing())).trim_end().to_owned();
            let is_first = self.document.is_empty() && end.is_empty();
            let gap = if is_first {
                ""
            } else if end.is_empty() {
                "\n"
            } else {
                "\n\n"
            };
            let mut table = Table::new();
            table.decor_mut().set_prefix(end + gap);
            self.document.set_trailing("");
            self.document.insert(DEPENDENCIES, table.into());
        }
        let Some(table) = self.document[DEPENDENCIES].as_table_like_mut() else {
            return Err(LoadError::new(format!("{}: `{DEPENDENCIES}` must be a table", shown(self.path))));
        };
        let new = InlineTable::from_iter(keys);
        match table.get_mut(name) {
            Some(Item::Table(old)) => {
                old.retain(|key, _| new.contains_key(key));
                new.into_iter().for_each(|(key, new)| assign(&mut old[&key], value(new)));
            }
            Some(old) => assign(old, value(new)),
            None => _ = table.insert(name, value(new)),
        }
        Ok(())
    }

    /// The comments on the lines above it stay, since they may be about its neighbours too.
    pub fn remove(&mut self, name: &str) {
        let Some(item) = self.document.get_mut(DEPENDENCIES) else { return };
        if let Some(table) = item.as_table_mut() {
            let values = table.get_values();
            let own_lines =
                values.iter().filter(|(keys, _)| keys[0].get() == name).filter_map(|(keys, _)| keys.last());
            let above: String = own_lines.map(|key| text(key.leaf_decor().prefix())).collect();
            let above = above.trim_end();
            if !above.is_empty() {
                let line = line_before(table, Some(name));
                line.set_suffix(format!("{}\n{above}", text(line.suffix())));
            }
        }
        if let Some(Item::Table(removed)) = item.as_table_like_mut().and_then(|table| table.remove(name)) {
            self.keep_comments_above(&removed);
        }
    }

    /// They go to the heading that followed it, or else to the end.
    fn keep_comments_above(&mut self, removed: &Table) {
        let above = text(removed.decor().prefix());
        if removed.is_dotted() || above.trim().is_empty() {
            return;
        }
        let mut later = Vec::new();
        each_table(&mut self.document, &mut |table| later.push(table.position()));
        let Some(next) = later.into_iter().filter(|&position| position > removed.position()).min() else {
            let end = format!("{above}{}", text(Some(self.document.trailing())));
            return self.document.set_trailing(end);
        };
        each_table(&mut self.document, &mut |table| {
            if table.position() == next {
                let both = format!("{above}{}", text(table.decor().prefix()));
                table.decor_mut().set_prefix(both);
            }
        });
    }

    /// The project as it now is, and the bytes of its file.
    pub fn finish(self) -> Result<(Project, Vec<u8>)> {
        let text = self.document.to_string();
        let text = if self.has_crlf { text.replace('\n', "\r\n") } else { text };
        let bytes = draft::encoded_like(&self.old, &text);
        Ok((Project::of(TomlFile::new(self.path.to_owned(), text))?, bytes))
    }
}

fn text(raw: Option<&RawString>) -> &str {
    raw.and_then(RawString::as_str).unwrap_or_default()
}

/// Visits the tables under this one that have a heading.
fn each_table(parent: &mut Table, visit: &mut dyn FnMut(&mut Table)) {
    for (_, item) in parent.iter_mut() {
        let tables = match item {
            Item::Table(table) => vec![table],
            Item::ArrayOfTables(array) => array.iter_mut().collect(),
            _ => continue,
        };
        for table in tables {
            if !table.is_implicit() && !table.is_dotted() {
                visit(table);
            }
            each_table(table, visit);
        }
    }
}

/// It keeps the comment that follows the old value.
fn assign(old: &mut Item, mut new: Item) {
    if let (Some(old), Some(new)) = (old.as_value(), new.as_value_mut()) {
        *new.decor_mut() = old.decor().clone();
    }
    *old = new;
}

/// What surrounds the last value before the key `end`, or else the table's heading.
fn line_before<'t>(table: &'t mut Table, end: Option<&str>) -> &'t mut Decor {
    let is_line = |item: &Item| item.is_value() || item.as_table().is_some_and(Table::is_dotted);
    let earlier = table.iter().take_while(|(key, _)| Some(*key) != end).filter(|(_, item)| is_line(item));
    let Some(key) = earlier.last().map(|(key, _)| key.to_owned()) else { return table.decor_mut() };
    match &mut table[&key] {
        Item::Value(value) => value.decor_mut(),
        Item::Table(dotted) => line_before(dotted, None),
        _ => unreachable!("it was chosen for being a line"),
    }
}

/// In the order of the addresses, so that a change of one package changes few lines.
pub fn lock_text(lock: &Lock) -> String {
    let tables = lock.pins.iter().map(|(request, pin)| {
        let keys = [("name", &*pin.name)].into_iter().chain(request.keys());
        Table::from_iter(keys.chain([("commit", pin.commit.as_str())]))
    });
    let mut document = DocumentMut::new();
    document["version"] = value(i64::from(Lock::VERSION));
    document["package"] = ArrayOfTables::from_iter(tables).into();
    format!(
        "# Nyash writes this file. Keep it under version control, and move it on with `nyash update`.\n{document}"
    )
}
