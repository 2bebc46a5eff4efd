//! Breakpoints, and places in the source as the editor names them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use nyash_debug::{Controls, Errors, Target};
use nyash_syntax::{FileId, Location, Span};
use serde_json::{Value, json};

use super::launch::Launch;
use super::wire::{Reply, Request, as_u32, member};

/// Whether the editor counts lines, and columns, from 0. Its columns are in UTF-16.
#[derive(Clone, Copy, Default)]
pub struct Counting {
    lines_from_0: bool,
    columns_from_0: bool,
}

impl Counting {
    pub fn of(initialize: &Request) -> Result<Self, String> {
        let is_off = |name| initialize.optional(name, Value::as_bool).map(|flag| flag == Some(false));
        Ok(Self { lines_from_0: is_off("linesStartAt1")?, columns_from_0: is_off("columnsStartAt1")? })
    }
}

pub struct Debuggee {
    pub controls: Arc<Controls>,
    counting: Counting,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// An editor that is given another path to the same file opens that as a second one.
    spellings: HashMap<FileId, PathBuf>,
    /// A request replaces all those of its file or, without one, of functions.
    breakpoints: HashMap<Option<FileId>, Vec<u32>>,
}

impl Debuggee {
    pub fn new(launch: &Launch, counting: Counting) -> Self {
        let controls = Arc::new(Controls::new(launch.program.runtime().clone()));
        let spellings =
            controls.file_at(&launch.path).map(|root| (root, launch.path.clone())).into_iter().collect();
        Self { controls, counting, known: Mutex::new(Known { spellings, ..Known::default() }) }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn reply(&self, request: &Request) -> Reply {
        match &*request.command {
            "setBreakpoints" => {
                let (file, wanted) = (self.file(request)?, request.optional("breakpoints", Value::as_array)?);
                let wanted = wanted.map_or(&[][..], Vec::as_slice);
                let Some(file) = file else {
                    return Ok(
                        json!({ "breakpoints": vec![refused("this file is no part of the program"); wanted.len()] }),
                    );
                };
                Ok(self
                    .replace(Some(file), wanted, |each| Ok(Target::Place(file, self.location(file, each)?))))
            }
            "setFunctionBreakpoints" => {
                Ok(self.replace(None, request.required("breakpoints", Value::as_array)?, |each| {
                    Ok(Target::Function(member(each, "name", Value::as_str)?.ok_or("it has no `name`")?))
                }))
            }
            "setExceptionBreakpoints" => {
                let filters = request.required("filters", Value::as_array)?;
                if let Some(unknown) =
                    filters.iter().find(|&filter| filter != "raised" && filter != "uncaught")
                {
                    return Err(format!("there is no filter {unknown}"));
                }
                self.controls.stop_at(match &filters[..] {
                    [] => Errors::None,
                    _ if filters.iter().any(|filter| filter == "raised") => Errors::All,
                    _ => Errors::Uncaught,
                });
                Ok(Value::Null)
            }
            "breakpointLocations" => {
                let Some(file) = self.file(request)? else { return Ok(json!({ "breakpoints": [] })) };
                let start = self.location(file, &request.arguments)?;
                let last =
                    request.optional("endLine", as_u32)?.map_or(request.required("line", as_u32), Ok)?;
                let end = (last, request.optional("endColumn", as_u32)?.unwrap_or(u32::MAX));
                let mut places: Vec<_> = self
                    .controls
                    .statements_from(file, start)
                    .map(|span| self.position(span))
                    .take_while(|&at| at <= end)
                    .collect();
                places.dedup();
                let places =
                    places.into_iter().map(|(line, column)| json!({ "line": line, "column": column }));
                Ok(json!({ "breakpoints": places.collect::<Vec<_>>() }))
            }
            command => Err(format!("the request `{command}` is not supported")),
        }
    }

    fn file(&self, request: &Request) -> Result<Option<FileId>, String> {
        let path = member(request.required("source", Some)?, "path", Value::as_str)?.map(Path::new);
        let file = path.and_then(|path| self.controls.file_at(path));
        self.known().spellings.extend(file.zip(path.filter(|path| path.is_absolute()).map(Path::to_owned)));
        Ok(file)
    }

    fn replace<'a>(
        &self,
        group: Option<FileId>,
        wanted: &'a [Value],
        target: impl Fn(&'a Value) -> Result<Target<'a>, String>,
    ) -> Value {
        let mut ids = Vec::new();
        let answers = wanted.iter().map(|each| {
            let breakpoint = self.controls.add(target(each)?, member(each, "condition", Value::as_str)?)?;
            ids.push(breakpoint.id);
            Ok::<_, String>(self.placed(breakpoint.place, json!({ "id": breakpoint.id, "verified": true })))
        });
        let answers: Vec<_> =
            answers.map(|answer| answer.unwrap_or_else(|reason| refused(&reason))).collect();
        // The old ones go last, since the program may be running.
        let old = self.known().breakpoints.insert(group, ids);
        old.into_iter().flatten().for_each(|id| _ = self.controls.remove(id));
        json!({ "breakpoints": answers })
    }

    fn location(&self, file: FileId, given: &Value) -> Result<Location, String> {
        let line = member(given, "line", as_u32)?.ok_or("it has no `line`")?;
        let line = line.saturating_add(self.counting.lines_from_0.into()).max(1);
        let Some(column) = member(given, "column", as_u32)? else { return Ok(Location { line, column: 1 }) };
        let mut left = i64::from(column) - i64::from(!self.counting.columns_from_0);
        let text =
            self.controls.program().sources.text(file).lines().nth(line as usize - 1).unwrap_or_default();
        let before = text.chars().take_while(|character| {
            left -= character.len_utf16() as i64;
            left >= 0
        });
        Ok(Location { line, column: before.count() as u32 + 1 })
    }

    fn position(&self, place: Span) -> (u32, u32) {
        let sources = &self.controls.program().sources;
        let (Location { line, column }, text) = (sources.location(place), sources.text(place.file));
        let before =
            text[..text.floor_char_boundary(place.start as usize)].chars().rev().take(column as usize - 1);
        let units = before.map(char::len_utf16).sum::<usize>() as u32;
        (line - u32::from(self.counting.lines_from_0), units + u32::from(!self.counting.columns_from_0))
    }

    /// Adds the source, the line and the column to an object.
    pub fn placed(&self, place: Span, mut object: Value) -> Value {
        let (line, column) = self.position(place);
        (object["line"], object["column"]) = (line.into(), column.into());
        if let Some(path) = self
            .known()
            .spellings
            .get(&place.file)
            .map(PathBuf::as_path)
            .or(self.controls.path_of(place.file))
        {
            let name = path.file_name().unwrap_or_default();
            object["source"] = json!({ "name": name.to_string_lossy(), "path": path.to_string_lossy() });
        }
        object
    }
}

fn refused(reason: &str) -> Value {
    json!({ "verified": false, "message": reason, "reason": "failed" })
}
