//! Finds the uses of a name in every program of the workspace.
//!
//! Each name of that text is tied to the declarations that it may mean. A use that may mean two ties those together,
//! as a redefinition does, and the answer is all that hangs together with the name at the cursor.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::{Discriminant, discriminant};
use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use serde_json::{Value, json};

use super::Answer;
use super::gaps::Gap;
use super::positions::Lines;
use super::symbols::Resolver;
use super::view::View;
use crate::check::ROOT;
use crate::check::survey::{Meaning, Name};
use crate::workspace::{Loaded, Workspace};

/// A file, and the offset at which a name starts.
pub type Place = (PathBuf, usize);

#[derive(Clone)]
pub struct Query {
    pub text: String,
    pub place: Place,
    kind: Discriminant<Meaning>,
    /// Only its own file can use it.
    pub is_local: bool,
    /// The files whose programs may use it.
    files: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Occurrence {
    ties: HashSet<Place>,
    is_guess: bool,
    pub is_declaration: bool,
    /// It may be a member or a type of the library, or the key of a map.
    pub may_be_library: bool,
    /// It stands in a pattern such as `Rect { w }` or `{w}`, for both a variable and a member.
    pub is_shorthand: bool,
    /// Its file is a copy in the cache of packages.
    pub is_fetched: bool,
}

#[derive(Default)]
pub struct Found {
    pub occurrences: BTreeMap<Place, Occurrence>,
    /// The text of each file that has one.
    pub texts: BTreeMap<PathBuf, String>,
    /// The files that start the programs in which the name was met.
    pub roots: BTreeSet<PathBuf>,
    /// A string that spells the name of the type, in a program that may compare the two.
    pub spelt_at: Option<String>,
    /// An error that may hide some.
    pub obstacle: Option<String>,
}

pub fn references(view: &View, params: &Value) -> Answer {
    let (loaded, offset) = view.load_at(params)?;
    let Some(name) = loaded.analysis.survey.name_at(ROOT, offset) else { return Ok(Value::Null) };
    let mut found = Query::new(view, &loaded, name).search(&view.workspace, false);
    found
        .occurrences
        .retain(|_, each| !each.is_declaration || params["context"]["includeDeclaration"] != false);
    let mut locations = Vec::new();
    for (path, text) in &found.texts {
        let (uri, lines) = (view.uri(path), Lines::new(text));
        let ranges = found.in_file(path, name.text.len()).map(|(bytes, _)| lines.range(bytes));
        locations.extend(ranges.map(|range| json!({ "uri": uri, "range": range })));
    }
    Ok(locations.into())
}

impl Found {
    pub fn in_file(&self, path: &Path, length: usize) -> impl Iterator<Item = (Range<usize>, &Occurrence)> {
        let all = self.occurrences.range((path.to_owned(), 0)..(path.to_owned(), usize::MAX));
        all.map(move |(&(_, start), occurrence)| (start..start + length, occurrence))
    }
}

impl Query {
    pub fn new(view: &View, loaded: &Loaded, name: &Name) -> Self {
        let path = loaded.path(ROOT).to_owned();
        let is_local = matches!(name.meaning, Meaning::Local(_) | Meaning::Alias(_));
        let files = if is_local { vec![path.clone()] } else { view.all_files() };
        let place = (path, name.span.start as usize);
        Self { text: name.text.to_string(), place, kind: discriminant(&name.meaning), is_local, files }
    }

    /// Also visits the programs that are only used as libraries here, since a `using` leaves out their `main`.
    fn each_program(&self, workspace: &Workspace, mut visit: impl FnMut(&Path, Result<Loaded, String>)) {
        let mut files = self.files.clone();
        let mut listed: HashSet<_> = files.iter().cloned().collect();
        while !files.is_empty() {
            workspace.each_program(&std::mem::take(&mut files), |root, loaded| {
                if let Ok(loaded) = &loaded
                    && !self.is_local
                {
                    for file in loaded.analysis.program().sources.files() {
                        let path = loaded.path(file);
                        let is_fetched = loaded.analysis.program().package(file).is_fetched;
                        if !is_fetched && !loaded.analysis.is_library(file) && listed.insert(path.to_owned())
                        {
                            files.push(path.to_owned());
                        }
                    }
                }
                visit(root, loaded);
            });
        }
    }

    /// With `guesses_tie`, a use whose receiver is not known ties together all the members of that name.
    pub fn search(&self, workspace: &Workspace, guesses_tie: bool) -> Found {
        let (mut found, mut families, mut gaps) = (Found::default(), Vec::new(), Vec::new());
        let mut spellings = Vec::new();
        self.each_program(workspace, |root, loaded| match loaded {
            Ok(loaded) => {
                self.gather(&loaded, &mut found, &mut families);
                gaps.extend(Gap::of_program(workspace, &loaded, &self.text, self.is_local));
                spellings.extend(self.spelling(&loaded).map(|place| (place, loaded.paths)));
            }
            Err(error) => gaps.push(Gap::of_unloaded(workspace, root, error, &self.text)),
        });
        let has_strays = found.occurrences.values().any(|each| each.ties.is_empty() && !each.may_be_library);

        let mut wanted =
            found.occurrences.get(&self.place).map(|start| start.ties.clone()).unwrap_or_default();
        let uses =
            found.occurrences.values().filter(|each| guesses_tie || !each.is_guess).map(|each| &each.ties);
        let mut loose: Vec<_> = uses.chain(&families).collect();
        while let tied @ [_, ..] =
            &loose.extract_if(.., |ties| !ties.is_disjoint(&wanted)).collect::<Vec<_>>()[..]
        {
            wanted.extend(tied.iter().copied().flatten().cloned());
        }
        // A name that the program does not declare, such as `print`, goes with the others that it does not.
        found
            .occurrences
            .retain(|_, each| !each.ties.is_disjoint(&wanted) || each.ties.is_empty() && wanted.is_empty());

        let files: HashSet<_> = found.occurrences.keys().map(|place| &place.0).collect();
        found.texts.retain(|path, _| files.contains(path));
        found.obstacle = gaps.into_iter().find(|gap| gap.matters(&files, has_strays)).map(|gap| gap.error);
        let mut linked =
            spellings.into_iter().filter(|(_, paths)| paths.iter().any(|path| files.contains(path)));
        found.spelt_at = linked.next().map(|(place, _)| place);
        found
    }

    fn gather(&self, loaded: &Loaded, found: &mut Found, families: &mut Vec<HashSet<Place>>) {
        let analysis = &loaded.analysis;
        let namesakes = || analysis.survey.names.iter().filter(|name| name.text == *self.text);
        let names: Vec<_> = namesakes().filter(|name| discriminant(&name.meaning) == self.kind).collect();
        let others: HashSet<_> = namesakes()
            .filter(|name| discriminant(&name.meaning) != self.kind)
            .map(|name| name.span)
            .collect();
        let place = |name: &Name| (loaded.path(name.span.file).to_owned(), name.span.start as usize);
        if !names.is_empty() {
            found.roots.insert(loaded.path(ROOT).to_owned());
        }
        let resolver = Resolver::new(analysis, &self.text, &names);
        families.extend(
            resolver.families().filter(|all| all.len() > 1).map(|all| all.into_iter().map(place).collect()),
        );
        for name in names {
            let target = resolver.resolve(name);
            let text = || analysis.program().sources.text(name.span.file).to_owned();
            found.texts.entry(place(name).0).or_insert_with(text);
            let occurrence = found.occurrences.entry(place(name)).or_default();
            occurrence.is_declaration |=
                name.header.is_some() || target.nearest.iter().any(|it| it.span == name.span);
            occurrence.ties.extend(target.related.into_iter().map(place));
            occurrence.is_fetched |= analysis.program().package(name.span.file).is_fetched;
            occurrence.is_guess |= target.is_guess;
            occurrence.may_be_library |=
                !target.library.is_empty() || analysis.survey.library_tests.contains(&name.span);
            occurrence.is_shorthand = others.contains(&name.span);
        }
    }

    fn spelling(&self, loaded: &Loaded) -> Option<String> {
        let (program, survey) = (loaded.analysis.program(), &loaded.analysis.survey);
        if self.kind != discriminant(&Meaning::Global(Vec::new())) || !survey.reads_type_names {
            return None;
        }
        let (_, span) = survey.strings.iter().find(|(text, _)| *text == *self.text)?;
        let namesakes = program.declarations_named(program.names.find(&self.text)?);
        namesakes
            .iter()
            .any(|declared| declared.what.is_type())
            .then(|| format!("{}:{}", loaded.path(span.file).display(), program.sources.location(*span).line))
    }
}
