//! Finds the uses of a name in every program of the workspace.
//!
//! Each name of that text is tied to the declarations that it may mean. A use that may mean two ties those together,
//! as a redefinition does, and the answer is all that hangs together with the name at the cursor.

use std::collections::BTreeMap;
use std::mem::{Discriminant, discriminant};
use std::ops::Range;
use std::path::PathBuf;

use foldhash::HashSet;
use serde_json::{Value, json};

use super::Answer;
use super::documents::Documents;
use super::positions::Lines;
use super::symbols::Resolver;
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
    /// The files whose programs may use it.
    files: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Occurrence {
    ties: HashSet<Place>,
    is_guess: bool,
    pub is_declaration: bool,
    /// It may be a member of the library, or the key of a map.
    pub may_be_library: bool,
    /// It stands in a pattern such as `Rect { w }`, for both a variable and a part.
    pub is_shorthand: bool,
}

#[derive(Default)]
pub struct Found {
    pub occurrences: BTreeMap<Place, Occurrence>,
    /// The text of each file that has one.
    pub texts: BTreeMap<PathBuf, String>,
    /// A compile error that may hide some.
    pub obstacle: Option<String>,
}

pub fn references(documents: &Documents, params: &Value) -> Answer {
    let (loaded, offset) = documents.load_at(params)?;
    let Some(name) = loaded.analysis.survey.name_at(ROOT, offset) else { return Ok(Value::Null) };
    let mut found = Query::new(documents, &loaded, name)?.search(&documents.workspace, false);
    found
        .occurrences
        .retain(|_, each| !each.is_declaration || params["context"]["includeDeclaration"] != false);
    let mut locations = Vec::new();
    for (path, text) in &found.texts {
        let (uri, lines) = (documents.uri(path), Lines::new(text));
        let ranges = found.in_file(path, name.text.len()).map(|(bytes, _)| lines.range(bytes));
        locations.extend(ranges.map(|range| json!({ "uri": uri, "range": range })));
    }
    Ok(locations.into())
}

impl Found {
    pub fn in_file(
        &self,
        path: &std::path::Path,
        length: usize,
    ) -> impl Iterator<Item = (Range<usize>, &Occurrence)> {
        let all = self.occurrences.range((path.to_owned(), 0)..(path.to_owned(), usize::MAX));
        all.map(move |(&(_, start), occurrence)| (start..start + length, occurrence))
    }
}

impl Query {
    pub fn new(documents: &Documents, loaded: &Loaded, name: &Name) -> Result<Self, String> {
        let path = loaded.path(ROOT).to_owned();
        let files = match name.meaning {
            Meaning::Local(_) | Meaning::Alias(_) => vec![path.clone()],
            _ => documents.all_files()?,
        };
        let place = (path, name.span.start as usize);
        Ok(Self { text: name.text.to_string(), place, kind: discriminant(&name.meaning), files })
    }

    /// With `guesses_tie`, a use whose receiver is not known ties together all the members of that name.
    pub fn search(&self, workspace: &Workspace, guesses_tie: bool) -> Found {
        let (mut found, mut families, mut obstacles) = (Found::default(), Vec::new(), Vec::new());
        workspace.each_program(&self.files, |_, loaded| {
            if let Ok(loaded) = loaded {
                self.gather(&loaded, &mut found, &mut families);
                obstacles.extend(self.obstacle(&loaded).map(|obstacle| (obstacle, loaded.paths)));
            }
        });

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
        let mut relevant =
            obstacles.into_iter().filter(|(_, paths)| paths.iter().any(|path| files.contains(path)));
        found.obstacle = relevant.next().map(|obstacle| obstacle.0);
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
            occurrence.is_guess |= target.is_guess;
            occurrence.may_be_library |= !target.library.is_empty();
            occurrence.is_shorthand = others.contains(&name.span);
        }
    }

    fn obstacle(&self, loaded: &Loaded) -> Option<String> {
        let (sources, mut seen) = (&loaded.analysis.program().sources, HashSet::default());
        let mut first_of_files =
            loaded.analysis.compile_errors.iter().filter(|error| seen.insert(error.span().file));
        let error = first_of_files.find(|error| sources.text(error.span().file).contains(&self.text))?;
        let span = error.span();
        Some(format!(
            "{}:{}: {}",
            loaded.path(span.file).display(),
            sources.location(span).line,
            error.message
        ))
    }
}
